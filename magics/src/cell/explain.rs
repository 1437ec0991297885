//! From what a device reported to an error in the user's terms, undoing definitions on the way.

use std::any::Any;
use std::collections::BTreeSet;

use sarek::builtins::Measure;
use sarek::diagnostic::counted;
use sarek::ir::status::Fault;
use sarek::lower::Failure;
use sarek::{Diagnostic, Name, Sources, Span};
use spoc_runtime::{Error, StorageId};

use super::{Change, Session};
use crate::host::{HostError, LaunchRecord};
use crate::vector::TypedVector;

const MOST_NAMES: usize = 12;

fn listed(names: impl IntoIterator<Item = Name>) -> Option<String> {
    let names: BTreeSet<_> = names.into_iter().collect();
    let quoted: Vec<_> = names.iter().take(MOST_NAMES).map(|name| format!("`{name}`")).collect();
    let more = if names.len() > MOST_NAMES { format!(" and {} more", names.len() - MOST_NAMES) } else { String::new() };
    (!names.is_empty()).then(|| quoted.join(", ") + &more)
}

impl Session<'_> {
    pub fn explain(&mut self, error: HostError) -> Vec<Diagnostic> {
        let (mut error, span) = match error {
            HostError::Source(diagnostics) => return diagnostics,
            HostError::Unsuited(diagnostic) => return vec![*diagnostic],
            HostError::Runtime(Error::Compiler(diagnostic), _) => return vec![diagnostic],
            HostError::Runtime(Error::Rejected(log), span) => {
                let bug = Diagnostic::bug("the device's compiler rejected generated code").label(span, "");
                return vec![bug.note(crate::foreign::log::excerpt(&log))];
            }
            HostError::Runtime(error, span) => (error, span),
        };
        // A loop that is stopped between two launches has not finished with its vectors either.
        if let Error::Interrupted { partly_written } = &mut error {
            partly_written.extend(self.notebook.runtime.written_since(self.phrase_began));
        }
        let mut diagnostic = Diagnostic::error(span, error.to_string());
        let partly = "may be partly updated";
        let (culprit, effects) = match &error {
            Error::Fault(failed) => (
                Some(&failed.tag),
                vec![
                    (&failed.partly_written, partly),
                    (&failed.skipped_writes, "missed later launches, which were skipped"),
                ],
            ),
            Error::Interrupted { partly_written } => (None, vec![(partly_written, partly)]),
            Error::DeviceLost(loss) => {
                let effects = vec![
                    (&loss.partly_written, partly),
                    (
                        &loss.restored,
                        "went back to before this cell's first launch that was unchecked or could not be stopped",
                    ),
                    (&loss.rolled_back, "went back to when the host last read or wrote it"),
                    (&loss.lost, "did not survive the reset, and must be made again"),
                ];
                (loss.first_unfinished.as_ref(), effects)
            }
            Error::Lent(storage) => (None, vec![(storage, "cannot be used until then")]),
            _ => (None, vec![]),
        };
        let launch = culprit.and_then(|tag| (&**tag as &dyn Any).downcast_ref::<LaunchRecord>());
        if let (Error::Fault(failed), Some(launch)) = (&error, launch) {
            diagnostic = match &failed.cause {
                Ok(fault) => describe_fault(fault, launch, &self.notebook.sources),
                Err(why) => Diagnostic::error(launch.span, why),
            };
        }
        let undone = launch.map(|launch| self.undo_from(launch.phrase)).unwrap_or_default();

        // A trial's effects are about to be dropped, unless the device took the vectors with it.
        if !self.notebook.runtime.is_in_trial() || matches!(error, Error::DeviceLost(_)) {
            for (storage, effect) in effects {
                diagnostic.notes.extend(listed(self.names_of(storage)).map(|names| format!("{names} {effect}")));
            }
            diagnostic.notes.extend(undone);
        }
        diagnostic.labels.retain(|label| label.span != Span::NOWHERE);
        vec![diagnostic]
    }

    /// The names of the vectors that have been written since a moment of the runtime's.
    pub fn written_since(&self, moment: u64) -> Option<String> {
        listed(self.names_of(&self.notebook.runtime.written_since(moment)))
    }

    /// Gives the notes that say what it undid.
    fn undo_from(&mut self, phrase: usize) -> Vec<String> {
        self.screen.definitions.retain(|(own, _)| *own < phrase);
        let (mut defined, mut assigned) = (vec![], vec![]);
        while let Some((_, change)) = self.undo.pop_if(|(own, _)| *own >= phrase) {
            match change {
                Change::Defined(replaced) => {
                    defined.push(replaced.name.clone());
                    self.notebook.globals.restore(replaced);
                }
                Change::Assigned(name, mutable, old) => {
                    assigned.push(name);
                    mutable.replace(old);
                }
            }
        }
        let defined = listed(defined).map(|names| format!("these definitions were undone: {names}"));
        defined
            .into_iter()
            .chain(listed(assigned).map(|names| format!("{names} went back to before the launch's phrase")))
            .collect()
    }

    fn names_of(&self, storage: &[StorageId]) -> Vec<Name> {
        fn holds(value: &sarek::value::Value, storage: &[StorageId]) -> bool {
            match value {
                sarek::value::Value::Tuple(parts) => parts.iter().any(|part| holds(part, storage)),
                other => TypedVector::of(other).is_some_and(|vector| storage.contains(&vector.data.storage_id())),
            }
        }
        self.notebook
            .globals
            .values()
            .filter(|(_, value)| holds(value, storage))
            .map(|(name, _)| name.clone())
            .collect()
    }
}

fn describe_fault(fault: &Fault, launch: &LaunchRecord, sources: &Sources) -> Diagnostic {
    let Some(site) = launch.instance.as_ref().and_then(|instance| instance.sites.get(fault.site.0 as usize)) else {
        return Diagnostic::error(launch.span, "this launch wrote over the memory through which kernels report faults");
    };
    let ((block, thread), rank) = (launch.shape.locate(fault.thread), launch.shape.rank());
    let mut error = site.error(fault.details);
    if launch.shows_thread {
        error = error.caption(format!("in {}", launch.shape.name_thread(fault.thread)));
    }
    if error.labels.is_empty() {
        error = error.label(launch.span, "");
    }

    // The commonest slip: the index is the thread's own, and the launch was rounded up to whole blocks.
    let [index, bound] = fault.details;
    let own_axis = (0..rank).find(|axis| {
        index == i64::from(block[*axis]) * i64::from(launch.shape.block[*axis]) + i64::from(thread[*axis])
    });
    if let (Failure::Index { name, along }, Some(axis)) = (&site.failure, own_axis.filter(|_| launch.shows_thread)) {
        let indices =
            sources.snippet(site.span).split_once(".(").and_then(|(_, rest)| rest.strip_suffix(')')).unwrap_or("i");
        let (first, second) = indices.split_once(',').unwrap_or((indices, indices));
        let (written, measure, unit) = match along {
            Measure::Length => (indices, "length", "element"),
            Measure::Rows => (first, "rows", "row"),
            Measure::Cols => (second, "cols", "column"),
        };
        let (threads, places) = (counted(launch.shape.threads_along(axis), "thread"), counted(bound, unit));
        error = error.note(format!(
            "{threads} ran for {places}; guard the access with `if {} < {measure} {name}`",
            written.trim()
        ));
    }
    let at = sources.excerpt(launch.span);
    error.note(format!("launched at {}, line {}", at.source_name, at.line_number))
}
