//! A column of text, as numbers: each cell's place in a list of names.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, PoisonError};

use icu_normalizer::ComposingNormalizerBorrowed;
use sarek::diagnostic::nearest;
use sarek::limits::LIST_LENGTH;
use sarek::{Scalar, ScalarType};

use crate::error::quoted;

pub(crate) const LONGEST_NAME: usize = 1 << 16;
const MOST_BYTES_OF_NAMES: usize = 1 << 30;
/// A longer list is not searched for a name like the one that is absent.
const MOST_NAMES_COMPARED: usize = 10_000;

pub enum Names<'a> {
    /// Each cell loads as its place in this list.
    Given(HashMap<Cow<'a, str>, usize>),
    /// Each cell loads as 0, and its text is kept.
    Gathered(Mutex<Found>),
}

#[derive(Default)]
pub struct Found {
    names: BTreeSet<String>,
    bytes: usize,
}

impl<'a> Names<'a> {
    /// A name that is repeated has its first place.
    pub fn given(list: impl Iterator<Item = &'a str>) -> Names<'a> {
        let mut places = HashMap::new();
        list.enumerate().for_each(|(place, name)| _ = places.entry(composed(name)).or_insert(place));
        Names::Given(places)
    }

    pub fn gathered() -> Names<'a> {
        Names::Gathered(Mutex::default())
    }

    /// The names that were gathered, in order.
    pub fn found(self) -> BTreeSet<String> {
        let Names::Gathered(found) = self else { return BTreeSet::new() };
        found.into_inner().unwrap_or_else(PoisonError::into_inner).names
    }

    /// An error is worded as the end of a sentence about the cell.
    pub(crate) fn code(&self, text: &str, ty: ScalarType) -> Result<Scalar, String> {
        if text.len() > LONGEST_NAME {
            return Err(format!("and a name has at most {LONGEST_NAME} bytes"));
        } else if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err("which is not UTF-8; save the file in that encoding".into());
        }
        let text = &*composed(text);
        match self {
            Names::Given(places) => {
                let place = *places.get(text).ok_or_else(|| absent(text, places))?;
                let code = Scalar::integer(ScalarType::I64, place as i64).convert(ty);
                (code.to_f64() == place as f64)
                    .then_some(code)
                    .ok_or_else(|| format!("whose code {place} is no `{ty}`"))
            }
            Names::Gathered(found) => {
                let mut found = found.lock().unwrap_or_else(PoisonError::into_inner);
                if !found.names.contains(text) {
                    found.bytes += text.len();
                    found.names.insert(text.into());
                }
                if found.names.len() > LIST_LENGTH || found.bytes > MOST_BYTES_OF_NAMES {
                    return Err(format!("and a column has at most {LIST_LENGTH} names, of 1 GiB in all"));
                }
                Ok(Scalar::zero(ty))
            }
        }
    }
}

/// Some systems write `é` as two characters.
fn composed(text: &str) -> Cow<'_, str> {
    ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

fn absent(text: &str, places: &HashMap<Cow<str>, usize>) -> String {
    let known: BTreeSet<_> =
        places.keys().map(|name| &**name).filter(|_| places.len() <= MOST_NAMES_COMPARED).collect();
    let near = nearest(text, known).map(|name| format!("; the list has {}", quoted(name)));
    format!("which is not in `~codes`{}", near.unwrap_or_default())
}
