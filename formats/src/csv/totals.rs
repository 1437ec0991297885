//! Rows that sum up other rows. One is left out only if its label and its numbers both say so.

use std::collections::HashSet;
use std::io;

use super::body::Body;
use super::columns::Columns;
use super::labels::{Label, label_of};
use super::numbers::parsed;
use crate::error::{invalid, quoted};

/// A labelled total may be off by this share, since the values may have been rounded after they were added.
const LABELLED_TOLERANCE: f64 = 1e-3;
const UNLABELLED_TOLERANCE: f64 = 1e-9;
/// A row is suspected if this share of its numbers match the sums. Its other columns may hold a year or an average.
const SUSPICIOUS_SHARE: f64 = 0.5;

#[derive(Clone, Copy, Default)]
struct Sum {
    value: f64,
    /// How many values were added. Zeros are not counted, since they make a chance match no less likely.
    terms: u64,
}

/// The sum of each numeric column over some rows.
#[derive(Clone)]
struct Sums(Vec<Sum>);

impl Sums {
    fn add(&mut self, numbers: &[Option<f64>]) {
        for (sum, number) in self.0.iter_mut().zip(numbers.iter().map(|own| own.unwrap_or(0.0))) {
            *sum = Sum { value: sum.value + number, terms: sum.terms + u64::from(number != 0.0) };
        }
    }

    /// Returns the share of a row's numbers that equal their column's sum, from 0 to 1. It is 0 unless a matching sum
    /// has at least `least_terms` terms.
    fn share_equal(&self, numbers: &[Option<f64>], tolerance: f64, least_terms: u64) -> f64 {
        let pairs = self.0.iter().zip(numbers).filter_map(|(sum, number)| Some((sum, (*number)?)));
        let telling = pairs.filter(|(sum, number)| sum.terms > 0 || *number != 0.0);
        let equal = telling.clone().filter(|(sum, number)| (sum.value - number).abs() <= tolerance * sum.value.abs());
        let is_evidence = equal.clone().any(|(sum, _)| sum.terms >= least_terms && sum.value != 0.0);
        if is_evidence { equal.count() as f64 / telling.count() as f64 } else { 0.0 }
    }
}

/// A row that may be a total.
struct Suspect<'a> {
    line: u64,
    text: &'a str,
    /// Whether the row is certainly a total, provided that it is the last row.
    is_proved: bool,
    /// Whether the row is suspect wherever it is. If not, it is suspect only as the last row.
    is_suspect_anywhere: bool,
}

fn suspects<'a>(body: &Body<'a>, columns: &Columns, decimal: char) -> io::Result<Vec<Suspect<'a>>> {
    let none = Sums(vec![Sum::default(); columns.numeric.len()]);
    // `section` sums the rows since the last total, which is what a subtotal covers.
    let (mut all, mut section) = (none.clone(), none.clone());
    let (mut found, mut labels, mut numbers) = (Vec::<Suspect>::new(), HashSet::new(), vec![]);
    let (mut every_row_has_a_start, mut has_ordinary_rows) = (true, false);
    let drops_all = body.options.totals == Some(true);
    body.each(|row| {
        numbers.clear();
        let number = |column: &usize| Some(parsed(row.cell(*column), decimal)?.0).filter(|own| own.is_finite());
        numbers.extend(columns.numeric.iter().map(number));
        if numbers.iter().all(Option::is_none) {
            return Ok(());
        }
        found.pop_if(|earlier| !earlier.is_suspect_anywhere);
        let suspect = Suspect { line: row.line, text: row.text, is_proved: false, is_suspect_anywhere: false };
        let label = columns.has_total_labels.then(|| label_of(row)).flatten();
        has_ordinary_rows |= label.is_none_or(|(label, _)| label != Label::Total);
        if let Some((label, cell)) = label {
            let [of_all, of_section] = [&all, &section].map(|sums| sums.share_equal(&numbers, LABELLED_TOLERANCE, 2));
            let is_suspect_anywhere = label == Label::Total || of_all.max(of_section) >= SUSPICIOUS_SHARE || drops_all;
            // A label that ordinary rows have had already is only the name of a category.
            if labels.insert(cell) && all.0.iter().any(|sum| sum.terms > 0) || is_suspect_anywhere {
                found.push(Suspect {
                    is_proved: of_all == 1.0 && label > Label::Summary,
                    is_suspect_anywhere,
                    ..suspect
                });
            }
            if is_suspect_anywhere {
                section = none.clone();
                return Ok(());
            }
        } else {
            // In the rows 1, 2 and 3, the last equals the sum by chance. So a row with its own name needs more rows
            // above it to be suspected.
            let lacks_its_start = row.cell(0).is_empty() && every_row_has_a_start;
            if (lacks_its_start || columns.has_text)
                && all.share_equal(&numbers, UNLABELLED_TOLERANCE, if lacks_its_start { 2 } else { 3 })
                    >= SUSPICIOUS_SHARE
            {
                found.push(suspect);
            }
        }
        every_row_has_a_start &= !row.cell(0).is_empty();
        all.add(&numbers);
        section.add(&numbers);
        Ok(())
    })?;
    Ok(if has_ordinary_rows { found } else { vec![] })
}

/// Finds the rows of totals to leave out, and returns their lines in order. It fails if a row could be a total or data.
pub(super) fn find(body: &Body, columns: &Columns, decimal: char) -> io::Result<Vec<u64>> {
    if body.options.totals == Some(false) {
        return Ok(vec![]);
    }
    match &suspects(body, columns, decimal)?[..] {
        all if body.options.totals == Some(true) => Ok(all.iter().map(|own| own.line).collect()),
        [] => Ok(vec![]),
        [only] if only.is_proved && !body.has_numbers_after(only.line) => Ok(vec![only.line]),
        [first, ..] => invalid(format!(
            "line {}, {}, could be a total or data; `~totals:true` leaves out totals, and `~totals:false` loads every row",
            first.line,
            quoted(first.text)
        )),
    }
}
