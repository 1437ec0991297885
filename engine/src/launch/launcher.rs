//! The context in which one cell's launches are made.

use std::collections::HashSet;
use std::rc::Rc;

use sarek::lower::Checks;
use sarek::{Diagnostic, Name, Span};
use spoc_runtime::{DeviceInfo, Kind};

use super::cache::KernelCache;
use super::fault::LoopTrip;
use super::repeat::Repeat;
use crate::error::Result;
use crate::front_end::{Event, FrontEnd, Progress};
use crate::options::Options;
use crate::state::State;
use crate::tape::Tape;

pub(crate) struct Launcher<'a> {
    pub state: &'a mut State,
    pub kernels: &'a mut KernelCache,
    pub front_end: &'a dyn FrontEnd,
    pub options: &'a Options,
    /// The number of the running phrase, which each launch's record carries.
    pub phrase: usize,
    /// Whether code is only being timed. If so, the front end is told only of warnings, progress and generated code.
    pub is_muted: bool,
    /// Whether the launches are spoc's own, for a plot or a measurement. Those are always timed, and never checked or
    /// profiled.
    pub is_unrecorded: bool,
    /// The device that the options ask for, once it has been looked up.
    pub device: Option<Rc<DeviceInfo>>,
    /// The generated code that has been reported already, so that none is shown twice.
    pub(super) emitted: HashSet<String>,
    pub watching: Watching,
    pub progress: Progress,
    /// The user's loops that are running, the outermost first.
    pub trips: Vec<LoopTrip>,
    /// The trip that is being recorded.
    pub tape: Option<Tape>,
    /// Is there while the latest launch is wanted, and holds that if it can be repeated.
    pub latest: Option<Option<Repeat>>,
}

/// What `check` and `profile` have seen so far in a cell.
#[derive(Default)]
pub(crate) struct Watching {
    /// The calls of `run` that have launched, each with its kernel's name. Only a call's first launch is profiled and
    /// pictured.
    pub seen: HashSet<(Span, Name)>,
    pub launches_checked: u64,
    pub warned: HashSet<Span>,
}

impl<'a> Launcher<'a> {
    pub fn new(
        state: &'a mut State,
        kernels: &'a mut KernelCache,
        front_end: &'a dyn FrontEnd,
        options: &'a Options,
    ) -> Launcher<'a> {
        Launcher {
            state,
            kernels,
            front_end,
            options,
            phrase: 0,
            is_muted: false,
            is_unrecorded: false,
            device: None,
            emitted: HashSet::new(),
            watching: Watching::default(),
            progress: Progress::default(),
            trips: vec![],
            tape: None,
            latest: None,
        }
    }

    /// Returns the device for work that does not name one.
    pub fn default_device(&mut self, span: Span) -> Result<Rc<DeviceInfo>> {
        let selector = if self.options.check { Some(Kind::Cpu.name()) } else { self.options.device.as_deref() };
        let device = match (&self.device, selector) {
            (Some(found), _) => found.clone(),
            (None, Some(selector)) => {
                let found = self.state.ask(span, |runtime| runtime.catalogue.find(selector))?;
                self.device.insert(found).clone()
            }
            (None, None) => self.state.ask(span, |runtime| runtime.selected())?,
        };
        // Vectors are made where the launches will run.
        Ok(if self.options.index_checks == Checks::Off {
            self.state.runtime.catalogue.isolated(&device)
        } else {
            device
        })
    }

    pub fn is_timed(&self) -> bool {
        self.options.is_timed || self.is_unrecorded
    }

    pub fn report(&self, event: Event) {
        if !self.is_muted {
            self.report_even_if_muted(event);
        }
    }

    pub fn report_even_if_muted(&self, event: Event) {
        self.front_end.report(event, &self.state.sources);
    }

    pub fn report_activity(&self, activity: String) {
        self.report_even_if_muted(Event::Activity(activity));
    }

    /// Reports the warnings that have not been given before.
    pub fn warn(&mut self, warnings: &[Diagnostic]) {
        for warning in warnings {
            if warning.labels.first().is_none_or(|label| self.state.warned.insert(label.span)) {
                self.report_even_if_muted(Event::Warning(warning));
            }
        }
    }

    /// Reports what kernels in C had printed by the last sync.
    pub fn report_printed(&mut self) {
        let printed = self.state.runtime.take_printed();
        if !printed.is_empty() {
            self.report(Event::Printed(printed));
        }
    }
}
