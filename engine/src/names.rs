//! Finds the names by which the user knows some vectors, for messages.

use std::collections::BTreeSet;
use std::fmt::Display;

use sarek::value::Value;
use sarek::{Diagnostic, Name, Span};
use spoc_runtime::{Error, Loss, StorageId};

use crate::State;
use crate::value::TypedVector;

const MOST_NAMES: usize = 12;
pub(crate) const PARTLY_UPDATED: &str = "may be partly updated";

/// Quotes up to `most` names, and counts the rest.
pub(crate) fn first_few(names: impl ExactSizeIterator<Item: Display>, most: usize) -> String {
    let more = if names.len() > most { format!(" and {} more", names.len() - most) } else { String::new() };
    names.take(most).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ") + &more
}

pub(crate) fn listed(names: impl IntoIterator<Item = Name>) -> Option<String> {
    let names: BTreeSet<_> = names.into_iter().collect();
    (!names.is_empty()).then(|| first_few(names.iter(), MOST_NAMES))
}

pub(crate) fn effects_of(loss: &Loss) -> Vec<(&Vec<StorageId>, &'static str)> {
    vec![
        (&loss.partly_written, PARTLY_UPDATED),
        (&loss.restored, "went back to before this cell's first launch that was unchecked or could end in a reset"),
        (&loss.rolled_back, "went back to when the host last had a copy of it"),
        (&loss.lost, "did not survive the reset, and must be made again"),
    ]
}

fn holds(value: &Value, storage: &[StorageId]) -> bool {
    match value {
        Value::Tuple(parts) => parts.iter().any(|part| holds(part, storage)),
        Value::List(_) => value.elements().any(|element| holds(element, storage)),
        other => TypedVector::of(other).is_some_and(|vector| storage.contains(&vector.data.storage_id())),
    }
}

impl State {
    pub(crate) fn names_of(&self, storage: &[StorageId]) -> impl Iterator<Item = Name> {
        self.globals.values().filter(|(_, value)| holds(value, storage)).map(|(name, _)| name.clone())
    }

    /// Gives `None` if none of them has a name.
    pub fn listed_names_of(&self, storage: &[StorageId]) -> Option<String> {
        listed(self.names_of(storage))
    }

    pub(crate) fn notes_on(&self, effects: Vec<(&Vec<StorageId>, &str)>) -> Vec<String> {
        let note = |(storage, effect): (&Vec<_>, _)| Some(format!("{} {effect}", self.listed_names_of(storage)?));
        effects.into_iter().filter_map(note).collect()
    }

    /// For an error that comes between cells, when there is nothing to undo.
    pub fn describe(&self, error: &Error, span: Span) -> Diagnostic {
        let mut diagnostic = Diagnostic::error(span, error.to_string());
        if let Error::DeviceLost(loss) = error {
            diagnostic.notes.extend(loss.suspicion.clone().into_iter().chain(self.notes_on(effects_of(loss))));
        }
        diagnostic
    }
}
