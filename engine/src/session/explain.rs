//! The end of a cell: waiting for the devices, and turning what went wrong into errors in the user's terms.

use std::any::Any;

use sarek::{Diagnostic, Span};
use spoc_runtime::Error as RuntimeError;

use super::cell::Session;
use super::journal::Undone;
use crate::error::{Error, Result};
use crate::front_end::Event;
use crate::launch::{LaunchRecord, log_excerpt};
use crate::names::{PARTLY_UPDATED, effects_of, listed};

impl Session<'_> {
    /// Waits for the devices, and explains any error. A device's error wins over the one in `ran`, because its launch
    /// came before whatever stopped the host.
    pub fn conclude<T>(&mut self, ran: Result<T>, last_phrase: Span) -> Result<T, Vec<Diagnostic>> {
        self.launcher.report_activity("waiting for the device".into());
        let span = if let Err(Error::Runtime(_, span)) = &ran { *span } else { last_phrase };
        let synced = self.launcher.state.ask(span, |runtime| runtime.sync());
        self.launcher.report_printed();
        for warning in std::mem::take(&mut self.launcher.state.runtime.warnings) {
            self.launcher.report(Event::Notice(format!("warning: {warning}")));
        }
        let outcome = match (ran, synced) {
            (Err(earlier @ Error::Runtime(RuntimeError::Fault(_) | RuntimeError::DeviceLost(_), _)), _) => Err(earlier),
            (ran, synced) => synced.and(ran),
        };
        let outcome = outcome.map_err(|error| self.explain(error));
        self.journal.commit();
        outcome
    }

    /// Turns an error into diagnostics that say what it has done to the user's vectors. After a fault, this also undoes
    /// the later definitions.
    pub fn explain(&mut self, error: Error) -> Vec<Diagnostic> {
        let (mut error, span) = match error {
            Error::Source(diagnostics) => return diagnostics,
            Error::BadCall(diagnostic) => return vec![diagnostic.called_from(&[])],
            Error::WrongDevice(diagnostic) => return vec![*diagnostic],
            Error::Runtime(RuntimeError::Compiler(diagnostic), _) => return vec![diagnostic],
            Error::Runtime(RuntimeError::Rejected(log), span) => {
                let bug = Diagnostic::bug("the device's compiler rejected generated code").label(span, "");
                return vec![bug.note(log_excerpt(&log))];
            }
            Error::Runtime(error, span) => (error, span),
        };
        // A loop that was interrupted between two launches has left its vectors partly updated too.
        if let RuntimeError::Interrupted { partly_written } = &mut error {
            partly_written.extend(self.launcher.state.runtime.written_since(self.phrase_began));
        }
        let mut diagnostic = Diagnostic::error(span, error.to_string());
        let partly = PARTLY_UPDATED;
        let (culprit, effects) = match &error {
            RuntimeError::Fault(failed) => (
                Some(&failed.tag),
                vec![
                    (&failed.partly_written, partly),
                    (&failed.skipped_writes, "missed later launches, which were skipped"),
                ],
            ),
            RuntimeError::Interrupted { partly_written } => (None, vec![(partly_written, partly)]),
            RuntimeError::DeviceLost(loss) => {
                diagnostic.notes.extend(loss.suspicion.clone());
                (loss.first_unfinished.as_ref(), effects_of(loss))
            }
            RuntimeError::Lent(storage) => (None, vec![(storage, "cannot be used until then")]),
            RuntimeError::ReadOnly(storage) => (None, vec![(storage, "cannot be written; work on a copy of it")]),
            RuntimeError::Withdrawn(storage) => (None, vec![(storage, "must be given again")]),
            _ => (None, vec![]),
        };
        let launch = culprit.and_then(|tag| (&**tag as &dyn Any).downcast_ref::<LaunchRecord>());
        if let (RuntimeError::Fault(failed), Some(launch)) = (&error, launch) {
            diagnostic = match &failed.cause {
                Ok(fault) => launch.describe(fault, &self.launcher.state.sources),
                Err(why) => Diagnostic::error(launch.span, why),
            };
        }
        let undone = launch.map(|launch| self.undo_from(launch.phrase)).unwrap_or_default();

        // A trial's effects are about to be dropped, so they are mentioned only if the device was lost with its
        // vectors.
        if !self.launcher.state.runtime.is_in_trial() || matches!(error, RuntimeError::DeviceLost(_)) {
            diagnostic.notes.extend(self.launcher.state.notes_on(effects));
            diagnostic.notes.extend(undone);
        }
        diagnostic.labels.retain(|label| label.span != Span::NOWHERE);
        vec![diagnostic]
    }

    /// Lists the names of the vectors that have been written since `moment`, which comes from `Runtime::moment`.
    pub fn written_since(&self, moment: u64) -> Option<String> {
        self.launcher.state.listed_names_of(&self.launcher.state.runtime.written_since(moment))
    }

    /// Undoes the changes of this phrase and the later ones, and returns notes that say what was undone.
    fn undo_from(&mut self, phrase: usize) -> Vec<String> {
        self.launcher.report_even_if_muted(Event::Undone { from_phrase: phrase });
        let Undone { defined, assigned } = self.journal.undo_from(phrase, &mut self.launcher.state.globals);
        let defined = listed(defined).map(|names| format!("these definitions were undone: {names}"));
        defined
            .into_iter()
            .chain(listed(assigned).map(|names| format!("{names} went back to before the launch's phrase")))
            .collect()
    }
}
