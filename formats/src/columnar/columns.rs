//! What each column holds, and which columns to load.

use std::io;

use sarek::ScalarType;
use sarek::diagnostic::nearest;

use crate::csv::folded;
use crate::error::{invalid, quoted, quoted_list};

pub(super) const TEXT: &str = "text";
pub(super) const TIMES: &str = "dates or times";
pub(super) const NESTED: &str = "lists or records";
pub(super) const BYTES: &str = "binary data";

/// The formats' crates read a schema by recursion, so a deeper one could overflow the stack.
pub(super) const DEEPEST_NESTING: usize = 100;

pub(super) fn nested_too_deep<T>() -> io::Result<T> {
    invalid(format!("its columns nest more than {DEEPEST_NESTING} deep"))
}

/// What the stored values of a column of numbers stand for.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Number(ScalarType),
    Decimal { scale: i32 },
}

pub(super) struct Column {
    pub name: String,
    /// What it holds, if that is not numbers.
    pub other_content: Option<&'static str>,
    /// Whether pandas keeps the labels of its rows here.
    pub is_index: bool,
}

impl Column {
    pub fn shown_name(&self) -> &str {
        if self.name.is_empty() { "\"\"" } else { &self.name }
    }
}

fn listed(columns: &[Column], is_wanted: impl Fn(&Column) -> bool) -> String {
    quoted_list(columns.iter().filter(|column| is_wanted(column)).map(Column::shown_name))
}

/// Chooses every column of numbers but an index, and says which are left out.
pub(super) fn numeric(columns: &[Column], notes: &mut Vec<String>) -> io::Result<Vec<usize>> {
    let is_loaded = |column: &Column| column.other_content.is_none() && !column.is_index;
    let chosen: Vec<_> = (0..columns.len()).filter(|at| is_loaded(&columns[*at])).collect();
    if columns.is_empty() {
        return invalid("it has no columns");
    } else if chosen.is_empty() {
        return invalid(format!("it has no columns of numbers, only {}", listed(columns, |_| true)));
    }
    if columns.iter().any(|column| column.other_content.is_some()) {
        let others = listed(columns, |column| column.other_content.is_some());
        notes.push(format!("has the numeric columns {}; left out {others}", listed(columns, is_loaded)));
    }
    for index in columns.iter().filter(|column| column.is_index && column.other_content.is_none()).take(4) {
        let label = quoted(&format!("~column:{:?}", index.name));
        notes.push(format!("has the index of a pandas table, left out; {label} loads it"));
    }
    Ok(chosen)
}

/// Finds the column with this name. An exact match wins over one that ignores case.
pub(super) fn named(columns: &[Column], wanted: &str) -> io::Result<usize> {
    let matching =
        |is_match: &dyn Fn(&str) -> bool| Vec::from_iter((0..columns.len()).filter(|at| is_match(&columns[*at].name)));
    let exact = matching(&|name| name == wanted);
    match (if exact.is_empty() { matching(&|name| folded(name) == folded(wanted)) } else { exact })[..] {
        [at] => match columns[at].other_content {
            None => Ok(at),
            Some(content) => invalid(format!("its column `{wanted}` holds {content}, and only numbers can be loaded")),
        },
        [] => {
            let near = nearest(wanted, columns.iter().map(|column| &*column.name));
            let near = near.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            invalid(format!("it has no column `{wanted}`, only {}{near}", listed(columns, |_| true)))
        }
        _ => invalid(format!("it has several columns called `{wanted}`")),
    }
}
