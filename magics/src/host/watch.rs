//! Launching under `--check` and `--profile`.

use std::collections::HashSet;

use sarek::diagnostic::Severity;
use sarek::{Diagnostic, Name, ScalarType, Span};
use spoc_runtime::{Error, Finding, Goal, Kind, Watch};

use super::launch::{Origin, Request};
use super::{Host, HostError, Ran};
use crate::delayed::Placement;
use crate::watch::{Profile, Watched};
use crate::{Flags, Output, plot};

const MOST_THREADS_PICTURED: u64 = 256;

/// What a cell has watched so far.
#[derive(Default)]
pub(crate) struct Watching {
    /// Each `run`, with its kernel. Only its first launch is profiled and pictured.
    seen: HashSet<(Span, Name)>,
    checked: u64,
    warned: HashSet<Span>,
}

impl Watching {
    /// For the end of a cell that has succeeded.
    pub fn summary(&self, flags: &Flags) -> Vec<Output> {
        let launches = format!("{} launch{}", self.checked, if self.checked == 1 { "" } else { "es" });
        let found =
            if !self.warned.is_empty() { "no error" } else { "no race, divergent barrier or uninitialised read" };
        let checked = flags.check.then(|| Output::Shown(format!("--check found {found} in {launches}").into()));
        let idle = (flags.profile && self.seen.is_empty()).then(|| {
            Output::Warning("warning: `--profile` is for kernels that `run` launches, and this cell had none".into())
        });
        checked.into_iter().chain(idle).collect()
    }
}

impl Host<'_, '_> {
    pub(super) fn launch(&mut self, request: &Request, origin: Origin) -> Ran<()> {
        let Flags { check, profile, .. } = *self.session.flags;
        if self.is_apart || !check && !profile {
            return self.queue_launch(request, origin, None).map(drop);
        }
        let is_first =
            !request.span.is_library() && self.session.watching.seen.insert((request.span, request.name.clone()));
        let lists_touches = is_first && request.shape.threads() <= MOST_THREADS_PICTURED;
        if profile && is_first {
            self.runtime(request.span, |runtime| runtime.sync())?;
            match self.profile(request, lists_touches && !check) {
                // The real launch fails in the same way, with the effects that it would have had.
                Err(HostError::Runtime(Error::Fault(_), _)) => {}
                other => other?,
            }
        }
        if check {
            self.check(request, origin, lists_touches)
        } else {
            self.queue_launch(request, origin, None).map(drop)
        }
    }

    pub(super) fn warn_if_profiling(&mut self, span: Span) {
        if self.session.flags.profile && self.session.watching.seen.insert((span, Name::default())) {
            let warning = Diagnostic::warning(span, "`--profile` cannot see inside code in C");
            self.session.warn(&[warning.note("`%%bench` can time it")]);
        }
    }

    /// Launches on the selected device, which is the built-in CPU. What it saw comes even if the launch fails.
    fn watch(&mut self, request: &Request, origin: Origin, watch: Watch) -> Ran<(Option<Watched>, Ran<()>)> {
        let launched = self.queue_launch(request, origin, Some(watch))?;
        let ended = self.runtime(request.span, |runtime| runtime.sync());
        let (shape, span) = (request.shape, self.user_span(request.span));
        let seen = launched.zip(self.session.notebook.runtime.take_observed());
        Ok((seen.map(|(launched, observed)| Watched { launched, shape, span, observed }), ended))
    }

    fn show_accesses(&mut self, watched: &Watched) -> Ran<()> {
        if !watched.observed.touches.is_empty() {
            let screen = &mut self.session.screen;
            screen.show(Output::Shown(plot::panels(&watched.access_charts(), screen.wants_pictures)?));
        }
        Ok(())
    }

    fn check(&mut self, request: &Request, origin: Origin, lists_touches: bool) -> Ran<()> {
        let (watched, ended) = self.watch(request, origin, Watch { goal: Goal::Check, lists_touches })?;
        let Some(mut watched) = watched else { return ended };
        self.session.watching.checked += 1;
        if ended.is_err() {
            // A thread that has failed or been stopped leaves its part of an array unwritten.
            watched.observed.findings.retain(|finding| matches!(finding, Finding::Race { .. }));
        } else if origin != Origin::Run && &*request.name == "scatter" {
            // Among equal indices, any one may win.
            watched.observed.findings.clear();
        }
        self.show_accesses(&watched)?;
        let found = watched.diagnostics(&self.session.notebook.sources).into_iter();
        let (errors, warnings): (Vec<_>, Vec<_>) = found.partition(|own| own.is_error() && ended.is_ok());
        for warning in warnings {
            let warning = Diagnostic { severity: Severity::Warning, ..warning };
            if self.session.watching.warned.insert(warning.labels[0].span) {
                self.session.screen.insist(Output::Warning(warning.render(&self.session.notebook.sources)));
            }
        }
        if errors.is_empty() { ended } else { Err(HostError::Source(errors)) }
    }

    fn profile(&mut self, request: &Request, lists_touches: bool) -> Ran<()> {
        let span = request.span;
        let (entry, _) = self.compiled(request, false)?;
        if !self.kernels.compiled[entry].instance.native_spans.is_empty() {
            self.warn_if_profiling(span);
            return Ok(());
        }
        self.session.screen.activity.set(format!("profiling {}", request.name));
        let mut program = None;
        let once = |this: &mut Self| {
            this.queue_launch(request, Origin::Run, None).map(|own| program = own.map(|own| own.program))
        };
        let milliseconds = self.measure_repeats(span, once)?.median();
        let Some(program) = program else { return Ok(()) };
        let occupancy = self.runtime(span, |runtime| runtime.occupancy(&program))?;

        let cpu = self.runtime(span, |runtime| runtime.catalogue.find(Kind::Cpu.name()))?;
        let count = |this: &mut Self| this.watch(request, Origin::Run, Watch { goal: Goal::Count, lists_touches });
        let ((watched, ended), _) =
            self.placed(Placement { device: Some(cpu), queue: 0 }, |this| this.apart(span, count))?;
        let Some(watched) = ended.map(|()| watched)? else { return Ok(()) };

        let [single, double] = watched.flops(&self.session.notebook.sources);
        let peaks = self.peaks(if double > single { ScalarType::F64 } else { ScalarType::F32 }, span)?;
        let device = self.runtime(span, |runtime| runtime.selected())?;
        let profile = Profile { watched, device, milliseconds, occupancy, peaks };
        for display in profile.displays(&self.session.notebook.sources, self.session.screen.wants_pictures)? {
            self.session.screen.show(if display.html.is_some() {
                Output::Listing(display)
            } else {
                Output::Shown(display)
            });
        }
        self.show_accesses(&profile.watched)
    }
}
