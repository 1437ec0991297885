//! The words that mark a row as a total or an average.

use super::rows::Row;

const TOTAL: &[&str] =
    &["total", "totals", "subtotal", "totale", "totaal", "totalt", "gesamt", "insgesamt", "Итого", "合計", "合计"];
/// Words that may mark a total, but are just as often the names of ordinary rows.
const SUMMARY: &[&str] =
    &["sum", "summe", "summa", "suma", "somme", "overall", "average", "avg", "mean", "median", "Σ"];
const LONGEST_LABEL: usize = 40;

/// How strongly a cell's text suggests a total, from the weakest to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Label {
    Summary,
    /// The cell has "total" among other words, as in `Total 2024`, but also `Total Recall`.
    MentionsTotal,
    Total,
}

pub(super) fn label_in(cell: &str) -> Option<Label> {
    if cell.len() > LONGEST_LABEL {
        return None;
    }
    let mut words = cell.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let (first, last) = (words.next()?, words.next_back());
    let is_among = |list: &[&str], word: &str| list.iter().any(|own| own.eq_ignore_ascii_case(word));
    match last {
        None if is_among(TOTAL, first) => Some(Label::Total),
        None => (is_among(SUMMARY, first) || is_among(&["all"], first)).then_some(Label::Summary),
        Some(last) if is_among(TOTAL, last) && is_among(&["grand", "sub"], first) => Some(Label::Total),
        Some(last) if is_among(TOTAL, first) || is_among(TOTAL, last) => Some(Label::MentionsTotal),
        Some(_) => is_among(&["sum", "summe"], first).then_some(Label::Summary),
    }
}

pub(super) fn label_of<'a>(row: &Row<'a>) -> Option<(Label, &'a str)> {
    row.cells.iter().filter_map(|cell| Some((label_in(cell)?, *cell))).max()
}
