//! The labels of `load` that say how a table is laid out.

use sarek::Scalar;
use sarek::value::Value;
use spoc_engine::Result;
use spoc_engine::value::{Argument, Arguments};
use spoc_formats::csv::Options;

/// The labels that choose columns, which suit every table, and those that suit only a table in text.
pub(super) const OF_COLUMNS: [&str; 2] = ["column", "columns"];
pub(super) const OF_TEXT: [&str; 9] =
    ["separator", "decimal", "skip", "footer", "comment", "header", "units", "totals", "quotes"];

pub(super) fn options(arguments: &Arguments) -> Result<Options<'static>> {
    let character = |label: &str, is_allowed: fn(u8) -> bool, allowed: &str| {
        let Some(given) = arguments.label(label) else { return Ok(None) };
        match *given.text()?.as_bytes() {
            [own] if is_allowed(own) => Ok(Some(own)),
            _ => Err(given.error(format!("`~{label}` takes {allowed}"))),
        }
    };
    let lines = |label| arguments.label(label).map(Argument::size).transpose();
    let answer = |label| arguments.label(label).map(|given| given.scalar().map(Scalar::is_true)).transpose();
    Ok(Options {
        columns: columns(arguments)?,
        names: None,
        separator: character("separator", |own| !b"\"\r\n".contains(&own), "one character, such as \";\" or \"\\t\"")?,
        decimal: character("decimal", |own| b".,".contains(&own), "\".\" or \",\"")?.map(char::from),
        skip: lines("skip")?.unwrap_or(0),
        footer: lines("footer")?,
        comment: arguments.label("comment").map(Argument::text).transpose()?.map(|start| start.to_string()),
        header: answer("header")?,
        units: answer("units")?,
        totals: answer("totals")?,
        quotes: answer("quotes")?,
    })
}

pub(super) fn columns(arguments: &Arguments) -> Result<Vec<String>> {
    let mut columns = vec![];
    for given in OF_COLUMNS.into_iter().filter_map(|label| arguments.label(label)) {
        let name = |part: &Value| if let Value::Text(name) = part { Some(name.to_string()) } else { None };
        let names: Option<Vec<_>> = match given.value {
            Value::List(_) => given.value.elements().flat_map(Value::parts).map(name).collect(),
            other => other.parts().iter().map(name).collect(),
        };
        let names = names.filter(|own| !own.is_empty() && columns.is_empty());
        columns = names.ok_or_else(|| given.error("give either `~column:\"x\"` or `~columns:[\"x\"; \"y\"]`"))?;
    }
    Ok(columns)
}
