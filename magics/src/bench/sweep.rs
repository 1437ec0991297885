//! The flag `--sweep`, which gives a name a series of values.

use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

pub(super) const MOST_SETTINGS: usize = 1000;

#[derive(Clone, Debug)]
pub(crate) struct Sweep {
    pub name: String,
    /// The values that the name takes. There is at least one.
    pub values: Vec<Value>,
}

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub number: f64,
    /// `literal` is the value as Sarek code, and `shown` is how tables and charts show it.
    pub literal: String,
    pub shown: String,
}

impl Value {
    /// Writes the `let` that gives `name` this value. A whole number that is too large for an `int32` becomes an
    /// `int64`.
    pub fn definition(&self, name: &str) -> String {
        let is_wide = self.literal.parse::<i64>().is_ok_and(|value| i32::try_from(value).is_err());
        format!("let {name} = {}{}\n", self.literal, if is_wide { "L" } else { "" })
    }
}

fn whole(text: &str) -> Result<i64, String> {
    text.trim().replace('_', "").parse().map_err(|_| format!("`{text}` is not a whole number"))
}

fn power(base: i64, exponent: i64) -> Result<Value, String> {
    let value = u32::try_from(exponent).ok().and_then(|exponent| base.checked_pow(exponent));
    let value = value.ok_or_else(|| format!("{base}^{exponent} is not an `int64`"))?;
    Ok(Value { shown: format!("{base}^{exponent}"), ..integer(value) })
}

fn integer(value: i64) -> Value {
    Value { number: value as f64, literal: value.to_string(), shown: value.to_string() }
}

fn values(part: &str) -> Result<Vec<Value>, String> {
    let range = |first: &str, last: &str| {
        let (first, last) = (whole(first)?, whole(last)?);
        match last.abs_diff(first) {
            _ if first > last => Err(format!("`{part}` runs downward")),
            span if span >= MOST_SETTINGS as u64 => {
                Err(format!("`{part}` has more than {MOST_SETTINGS} values; powers are written `2^10..2^20`"))
            }
            _ => Ok(first..=last),
        }
    };
    let (first, last) = part.split_once("..").unwrap_or((part, part));
    match (first.split_once('^'), last.split_once('^')) {
        (Some((base, first)), Some((again, last))) if whole(base)? == whole(again)? => {
            range(first, last)?.map(|exponent| power(whole(base)?, exponent)).collect()
        }
        (None, None)
            if whole(part).is_err()
                && let Some(number) = part.trim().parse().ok().filter(|own: &f64| own.is_finite()) =>
        {
            Ok(vec![Value { number, literal: format!("{number:?}"), shown: part.trim().into() }])
        }
        (None, None) => Ok(range(first, last)?.map(integer).collect()),
        _ => Err(format!("both ends of `{part}` must be powers of one base, or neither")),
    }
}

impl FromStr for Sweep {
    type Err = String;

    fn from_str(text: &str) -> Result<Sweep, String> {
        static FORM: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"^\s*([a-z_][A-Za-z0-9_']*)\s*=(.+)$").ok());
        let parts = FORM.as_ref().and_then(|form| form.captures(text));
        let (_, [name, list]) = parts.ok_or("a sweep is written `n=2^10..2^20`, `k=1..8` or `b=64,128`")?.extract();
        let all = list.split(',').take(MOST_SETTINGS + 1).map(values).collect::<Result<Vec<_>, _>>()?;
        Ok(Sweep { name: name.into(), values: all.concat() })
    }
}

/// Lists every combination of the sweeps' values, as a position in each sweep. The last sweep varies fastest.
pub(super) fn settings(sweeps: &[Sweep]) -> Result<Vec<Vec<usize>>, String> {
    let mut all = vec![vec![]];
    for (number, sweep) in sweeps.iter().enumerate() {
        if sweeps[..number].iter().any(|earlier| earlier.name == sweep.name) {
            return Err(format!("`{}` is swept twice", sweep.name));
        } else if all.len() * sweep.values.len() > MOST_SETTINGS {
            return Err(format!("these sweeps have more than {MOST_SETTINGS} settings, which is the limit"));
        }
        all =
            all.iter().flat_map(|start| (0..sweep.values.len()).map(move |at| [&start[..], &[at]].concat())).collect();
    }
    Ok(all)
}
