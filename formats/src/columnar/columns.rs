//! What each column holds, and which columns to load.

use std::io;

use sarek::ScalarType;
use sarek::diagnostic::nearest;

use crate::csv::folded;
use crate::error::{invalid, quoted, quoted_list};
use crate::times;

pub(super) const DURATIONS: &str = "durations or periods";
pub(super) const NESTED: &str = "lists or records";
pub(super) const BYTES: &str = "binary data";

/// The formats' crates read a schema by recursion, so a deeper one could overflow the stack.
pub(super) const DEEPEST_NESTING: usize = 100;

pub(super) fn nested_too_deep<T>() -> io::Result<T> {
    invalid(format!("its columns nest more than {DEEPEST_NESTING} deep"))
}

/// What the stored values of a column stand for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Number(ScalarType),
    Decimal {
        scale: i32,
    },
    /// Seconds since 1970, with `scale` digits after the point.
    Time {
        scale: i32,
    },
    Days,
    Text,
}

pub(super) struct Column {
    pub name: String,
    /// An error says what it holds that cannot be loaded.
    pub meaning: Result<Meaning, &'static str>,
    /// Whether pandas keeps the labels of its rows here.
    pub is_index: bool,
}

impl Column {
    fn has_numbers(&self) -> bool {
        matches!(self.meaning, Ok(Meaning::Number(_) | Meaning::Decimal { .. }))
    }

    pub fn has_times(&self) -> bool {
        matches!(self.meaning, Ok(Meaning::Time { .. } | Meaning::Days))
    }

    /// Refuses a column that cannot be loaded as this type, or as text if `as_text`.
    pub fn check(&self, ty: ScalarType, as_text: bool) -> io::Result<()> {
        let content = match self.meaning {
            Err(content) => format!("{content}, which cannot be loaded"),
            Ok(Meaning::Text) if !as_text => "text; `load_names` and `~codes` load it".into(),
            _ if self.has_times() && as_text => "dates or times, not text".into(),
            _ if self.has_times()
                && let Err(why) = times::check_type(ty) =>
            {
                format!("dates or times, {why}")
            }
            Ok(_) => return Ok(()),
        };
        invalid(format!("its column {} holds {content}", quoted(self.shown_name())))
    }

    pub fn shown_name(&self) -> &str {
        if self.name.is_empty() { "\"\"" } else { &self.name }
    }
}

fn listed(columns: &[Column], is_wanted: impl Fn(&Column) -> bool) -> String {
    quoted_list(columns.iter().filter(|column| is_wanted(column)).map(Column::shown_name))
}

/// Chooses every column of numbers but an index, and says which are left out.
pub(super) fn numeric(columns: &[Column], notes: &mut Vec<String>) -> io::Result<Vec<usize>> {
    let is_loaded = |column: &Column| column.has_numbers() && !column.is_index;
    let chosen: Vec<_> = (0..columns.len()).filter(|at| is_loaded(&columns[*at])).collect();
    if columns.is_empty() {
        return invalid("it has no columns");
    } else if chosen.is_empty() {
        return invalid(format!("it has no columns of numbers, only {}", listed(columns, |_| true)));
    }
    if columns.iter().any(|column| !column.has_numbers()) {
        let others = listed(columns, |column| !column.has_numbers());
        notes.push(format!("has the numeric columns {}; left out {others}", listed(columns, is_loaded)));
    }
    for index in columns.iter().filter(|column| column.is_index && column.has_numbers()).take(4) {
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
        [at] => Ok(at),
        [] => {
            let near = nearest(wanted, columns.iter().map(|column| &*column.name));
            let near = near.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            invalid(format!("it has no column `{wanted}`, only {}{near}", listed(columns, |_| true)))
        }
        _ => invalid(format!("it has several columns called `{wanted}`")),
    }
}
