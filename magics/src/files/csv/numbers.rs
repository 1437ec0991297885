//! Numbers as people and spreadsheets write them.

use std::borrow::Cow;

const MISSING: &[&str] = &["", "-", ".", "?", "na", "n/a", "#n/a", "null", "none"];

pub(super) fn is_missing(cell: &str) -> bool {
    cell.len() <= 4 && MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// As Rust reads numbers, if it is one with this decimal mark. Digits may be grouped in threes.
pub(super) fn plain(cell: &str, decimal: char) -> Option<Cow<'_, str>> {
    if (decimal == '.' || !cell.contains('.')) && cell.parse::<f64>().is_ok() {
        return Some(cell.into());
    }
    let cell = cell.replace('\u{2212}', "-");
    let digits = cell.trim_start_matches(['-', '+']);
    let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
    let groups: Vec<_> = whole.split([',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}']).collect();
    let is_grouped =
        (1..=3).contains(&groups[0].len()) && !whole.starts_with('0') && groups[1..].iter().all(|own| own.len() == 3);
    let text = format!("{}{}.{fraction}", &cell[..cell.len() - digits.len()], groups.concat());
    let text = text.trim_end_matches('.');
    ((groups.len() == 1 || is_grouped) && text.parse::<f64>().is_ok()).then(|| text.to_string().into())
}

/// Which decimal marks a cell could have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Text,
    /// It has no mark.
    Either,
    Only(char),
    /// Such as `1,234`, which is another number with each.
    Ambiguous,
}

pub(super) fn reading(cell: &str) -> Reading {
    match (plain(cell, '.'), plain(cell, ',')) {
        (Some(_), Some(_)) if cell.contains(['.', ',']) => Reading::Ambiguous,
        (Some(_), Some(_)) => Reading::Either,
        (Some(_), None) => Reading::Only('.'),
        (None, Some(_)) => Reading::Only(','),
        (None, None) => Reading::Text,
    }
}

pub(super) fn is_number(cell: &str) -> bool {
    reading(cell) != Reading::Text
}

/// Such as `$12.50`, `(20)`, `<0.1` or a spreadsheet's `#DIV/0!`: no number, but no title or unit either.
pub(super) fn stands_for_a_number(cell: &str) -> bool {
    if cell.starts_with('#') {
        cell.ends_with(['!', '?'])
    } else {
        is_number(cell.trim_matches(|c: char| !c.is_alphanumeric()))
    }
}
