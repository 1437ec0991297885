//! Launches that the built-in CPU watches, to find races or to count what each line does.

use sarek::Diagnostic;
use sarek::diagnostic::Severity;
use spoc_runtime::{Finding, Goal, Watch};

use super::call::Origin;
use super::findings::diagnostics;
use super::launcher::Launcher;
use super::queue::Prepared;
use crate::error::{Error, Result};
use crate::front_end::{Event, Watched};

impl Launcher<'_> {
    /// Runs a launch under watch, and waits for it. Returns what was observed, even if the launch failed, and how it
    /// ended.
    pub fn watch(&mut self, prepared: Prepared, watch: Watch) -> Result<(Option<Watched>, Result<()>)> {
        // The picture of accesses has a row for each thread, and a kernel on tiles has none of its own.
        let lists_touches = watch.lists_touches && !prepared.lowered.instance.has_tiles();
        self.enqueue(&prepared, Some(Watch { lists_touches, ..watch }))?;
        let Prepared { call, lowered, leaves } = prepared;
        let ended = self.state.ask(call.user_span, |runtime| runtime.sync());
        let (instance, shape, span) = (lowered.instance.clone(), call.shape, call.user_span);
        let observed = self.state.runtime.take_observed();
        Ok((observed.map(|observed| Watched { instance, leaves, shape, span, observed }), ended))
    }

    pub fn report_accesses(&self, watched: &Watched) {
        if !watched.observed.touches.is_empty() {
            self.report(Event::Accesses(watched));
        }
    }

    /// Runs a launch, and fails if it has a race, a divergent barrier or an uninitialised read.
    pub fn check(&mut self, prepared: Prepared, lists_touches: bool) -> Result<()> {
        let races_by_design = matches!(prepared.call.origin, Origin::Skeleton { races_by_design: true, .. });
        let (watched, ended) = self.watch(prepared, Watch { goal: Goal::Check, lists_touches })?;
        let Some(mut watched) = watched else { return ended };
        self.watching.launches_checked += 1;
        if ended.is_err() {
            // Only races count after a failure, because a thread that failed or was stopped leaves its part of an array
            // unwritten.
            watched.observed.findings.retain(|finding| matches!(finding, Finding::Race { .. }));
        } else if races_by_design {
            watched.observed.findings.retain(|finding| !matches!(finding, Finding::Race { .. }));
        }
        self.report_accesses(&watched);

        // After a fault, the findings are shown as warnings, since they may explain the fault.
        let found = diagnostics(&watched, &self.state.sources).into_iter();
        let (errors, warnings): (Vec<_>, Vec<_>) = found.partition(|own| own.is_error() && ended.is_ok());
        for warning in warnings {
            if self.watching.warned.insert(warning.labels[0].span) {
                self.report_even_if_muted(Event::Warning(&Diagnostic { severity: Severity::Warning, ..warning }));
            }
        }
        if errors.is_empty() { ended } else { Err(Error::Source(errors)) }
    }
}
