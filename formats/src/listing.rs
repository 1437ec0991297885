//! Choosing one array from a file that has several, and listing them when that fails.

use std::{fmt, io};

use sarek::diagnostic::{counted, nearest};
use sarek::format::one_line;

use crate::error::invalid;

const MOST_LISTED: usize = 24;
const LONGEST_NAME_SHOWN: usize = 120;
/// The name that `np.savez` gives to its first array that has none.
const DEFAULT_NAME: &str = "arr_0";

/// An error that comes with a list, which belongs under its message.
#[derive(Debug)]
pub struct Listed {
    message: String,
    pub lines: Vec<String>,
}

impl fmt::Display for Listed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Listed {}

/// Quotes an array's name. These are often long, and differ only near the end.
pub(crate) fn quoted_name(name: &str) -> String {
    format!("`{}`", one_line(name, LONGEST_NAME_SHOWN))
}

/// Describes an array, as in "float32, 2 × 3".
pub(crate) fn described(ty: &str, shape: &[u64]) -> String {
    let sizes: Vec<_> = shape.iter().take(32).map(u64::to_string).collect();
    format!("{}, {}", one_line(ty, 60), if shape.is_empty() { "one value".into() } else { sizes.join(" × ") })
}

/// Makes an error that lists the arrays at these positions in `names`.
fn listed(message: String, names: &[String], shown: &[usize], mut describe: impl FnMut(usize) -> String) -> io::Error {
    let line = |at: &usize| format!("{}: {}", quoted_name(&names[*at]), describe(*at));
    let mut lines: Vec<_> = shown.iter().take(MOST_LISTED).map(line).collect();
    if shown.len() > MOST_LISTED {
        lines.push(format!("and {} more; a part of a name lists the arrays that have it", shown.len() - MOST_LISTED));
    }
    io::Error::other(Listed { message, lines })
}

fn ask_for_a_name(names: &[String], describe: impl FnMut(usize) -> String) -> io::Error {
    let message = format!("it has {}, so `~name` must say which one is meant", counted(names.len(), "array"));
    listed(message, names, &Vec::from_iter(0..names.len()), describe)
}

/// Finds the position of the array to load. With no name, that is the file's only array.
pub(crate) fn to_load(
    names: &[String],
    wanted: Option<&str>,
    describe: impl FnMut(usize) -> String,
) -> io::Result<usize> {
    let wanted = match (wanted, names) {
        (_, []) => return invalid("it has no arrays"),
        (None, [_]) => return Ok(0),
        (None, _) => return Err(ask_for_a_name(names, describe)),
        (Some(wanted), _) => wanted,
    };
    if let Some(found) = names.iter().position(|name| name == wanted) {
        return Ok(found);
    }

    // A model's names often differ from those in its source by a prefix, such as `transformer.`.
    let (all, folded) = (0..names.len(), wanted.to_lowercase());
    let is_related =
        |at: &usize| names[*at].to_lowercase().contains(&folded) || wanted.ends_with(&format!(".{}", names[*at]));
    let related: Vec<_> = all.clone().filter(is_related).collect();
    let near = match related[..] {
        [] => nearest(wanted, names.iter().map(|name| &**name)),
        [only] => Some(&*names[only]),
        _ => None,
    };
    let advice = near.map(|name| format!("; did you mean {}?", quoted_name(name))).unwrap_or_default();
    let message = format!("it has no array {}{advice}", quoted_name(wanted));
    Err(listed(message, names, &if related.is_empty() { all.collect() } else { related }, describe))
}

/// Chooses the name to save an array under. With no name, `save` replaces only an array that was saved with none.
pub(crate) fn to_save(
    names: &[String],
    given: Option<&str>,
    describe: impl FnMut(usize) -> String,
) -> io::Result<String> {
    match (given, names) {
        (Some(given), _) => Ok(given.into()),
        (None, []) => Ok(DEFAULT_NAME.into()),
        (None, [only]) if only == DEFAULT_NAME => Ok(only.clone()),
        (None, _) => Err(ask_for_a_name(names, describe)),
    }
}

/// Refuses to add an array to a file that cannot be read, because its other arrays would be lost.
pub(crate) fn cannot_keep<T>(error: io::Error) -> io::Result<T> {
    invalid(format!("the file that is there was left as it is, because {error}; delete it, or choose another name"))
}
