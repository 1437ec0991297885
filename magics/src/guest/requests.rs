//! The guest, and what every request to it does before and after its own work.

use sarek::{Diagnostic, Span};
use spoc_engine::{Config, Error, Options, Result, Session};
use spoc_runtime::{Hosting, Interrupt, Side};

use super::datum::{Datum, Stream};
use super::forms::Forms;
use super::names::Names;
use super::values::Values;
use crate::cell::{CellError, catching_bugs};
use crate::front_end::Presenter;
use crate::notebook::Notebook;
use crate::screen::Screen;

/// An interrupt cannot cut short the return of arrays to their homes, but each one costs a try.
const TRIES_TO_GO_HOME: usize = 8;

/// Its thread needs a stack of `sarek::limits::STACK_BYTES`.
pub struct Guest {
    pub(super) notebook: Notebook,
    pub(super) values: Values,
    pub(super) names: Names,
    pub(super) forms: Forms,
}

/// How a request is to be carried out.
#[derive(Clone, Copy)]
pub struct Manner<'a> {
    pub screen: &'a Screen,
    pub stream: Option<Stream>,
    /// Whether the caller has just looked at the arrays that Sarek has kept, and revoked those that have gone.
    pub are_leases_checked: bool,
}

pub(super) const FOR_CALLS: Options = Options { is_timed: false, ..Options::USUAL };

impl Guest {
    pub fn new(interrupt: &Interrupt) -> Result<Guest, CellError> {
        let notebook = Notebook::new(Config { hosting: Hosting::Embedded, ..Config::default() }, interrupt);
        let notebook = notebook.map_err(|error| CellError::new(error.message))?;
        Ok(Guest { notebook, values: Values::default(), names: Names::default(), forms: Forms::default() })
    }

    /// Whatever becomes of `work`, each of the caller's arrays then holds what Sarek has written to it.
    pub(super) fn request<T>(
        &mut self,
        manner: Manner,
        work: impl FnOnce(&mut Guest) -> Result<T, CellError>,
    ) -> Result<T, CellError> {
        let runtime = &mut self.notebook.engine.state.runtime;
        let failed_waits = runtime.counts.failed_waits;
        self.values.arrays.begin(runtime, manner.are_leases_checked);
        let entered = manner.stream.map_or(Ok(()), |own| runtime.use_stream(own.device, Some(own.handle)));
        let outcome =
            entered.map_err(|error| CellError::new(error.to_string())).and_then(|()| catching_bugs(|| work(self)));

        let state = &mut self.notebook.engine.state;
        let mut left = Ok(());
        for _ in 0..TRIES_TO_GO_HOME {
            if !state.runtime.has_vectors_away() {
                break;
            }
            state.interrupt.clear();
            left = left.and(state.runtime.go_home());
        }
        if let Some(Stream { device, lasts: false, .. }) = manner.stream {
            left = left.and(state.runtime.use_stream(device, None));
        }
        self.values.arrays.end();
        left = left.and(state.runtime.release_dropped());
        let has_skipped_launches = state.runtime.counts.failed_waits > failed_waits;
        let outcome = outcome.and_then(|done| left.map(|()| done).map_err(|error| CellError::new(error.to_string())));
        outcome.map_err(|error| CellError { has_skipped_launches, ..error })
    }

    /// Runs `work` in a session. If `must_wait` says so afterwards, or there is an error, it waits for the devices.
    pub(super) fn in_session<T>(
        &mut self,
        screen: &Screen,
        options: &Options,
        must_wait: impl FnOnce(&spoc_runtime::Runtime) -> bool,
        work: impl FnOnce(&mut Session, &mut Values, &mut Forms) -> Result<T>,
    ) -> Result<T, CellError> {
        let Notebook { engine, easel } = &mut self.notebook;
        let presenter = Presenter { screen, easel };
        let mut session = engine.session(&presenter, options);
        let outcome = match work(&mut session, &mut self.values, &mut self.forms) {
            Ok(done) if !must_wait(&session.state().runtime) => Ok(done),
            ran => session.conclude(ran, Span::NOWHERE),
        };
        outcome.map_err(|errors| CellError::of(&errors, &engine.state.sources))
    }

    /// Waits for all the work so far, and gives the error of any that failed.
    pub fn wait(&mut self, manner: Manner) -> Result<(), CellError> {
        self.request(manner, |guest| guest.in_session(manner.screen, &FOR_CALLS, |_| true, |_, _, _| Ok(())))
    }

    /// Whether some work may not have ended.
    pub fn has_queued_work(&self) -> bool {
        self.notebook.engine.state.runtime.has_pending_launches()
    }

    /// Where the caller would get at a vector soonest.
    pub fn side_of(&self, handle: u64) -> Side {
        self.values.side_of(&mut [Datum::Held(handle)].iter(), &self.notebook.engine.state).unwrap_or(Side::Host)
    }

    /// Gives a vector that is the same as this one, or a copy of it, with a home on that side. On a GPU, `reader` is the
    /// stream that is to see the work so far, if the caller has named one.
    pub fn expose(
        &mut self,
        handle: u64,
        side: Side,
        copies: bool,
        reader: Option<u64>,
        manner: Manner,
    ) -> Result<Datum, CellError> {
        let expose = |session: &mut Session, values: &mut Values, _: &mut Forms| {
            let (state, held) = (session.state(), values.get(handle)?);
            let mut vector = held.vector().ok_or_else(|| Diagnostic::bug("this is no vector"))?.clone();
            let (ty, own_side) = (held.definition.ty.clone(), state.runtime.side_of(&vector.data));
            let exposed = state.ask(Span::NOWHERE, |runtime| {
                // A vector keeps its place, where its next use is likely to be.
                if copies || side != own_side {
                    vector.data = runtime.copied_to(&vector.data, side)?;
                }
                runtime.expose(&vector.data, side)?;
                if side == Side::Host { runtime.sync() } else { runtime.share_with_stream(&vector.data, reader) }
            });
            exposed.and_then(|()| values.datum_of(&vector.into_value(), &ty, Some(side), state))
        };
        self.request(manner, |guest| guest.in_session(manner.screen, &FOR_CALLS, |own| own.must_be_awaited(), expose))
    }

    /// Shows a value as the last expression of a cell is shown.
    pub fn show(&mut self, handle: u64, manner: Manner) -> Result<(), CellError> {
        let show = |session: &mut Session, values: &mut Values, _: &mut Forms| {
            let definition = &values.get(handle)?.definition;
            let ty = definition.type_for_callers();
            let value = crate::client::value_at(definition, &ty, Span::NOWHERE).map_err(Error::from)?;
            session.show(&value, &ty, None, Span::NOWHERE)
        };
        self.request(manner, |guest| guest.in_session(manner.screen, &FOR_CALLS, |_| true, show))
    }

    /// The caller has dropped these handles.
    pub fn release(&mut self, handles: impl IntoIterator<Item = u64>) {
        for handle in handles {
            if self.values.held.remove(&handle).is_some_and(|held| held.vector().is_none()) {
                self.forms.forget(handle);
            }
        }
        // The next wait tells of any error.
        let _ = self.notebook.engine.state.runtime.release_dropped();
    }

    /// Gives the memory that was being kept for reuse to the rest of the process.
    pub fn fall_idle(&mut self) {
        self.notebook.engine.forget_old_kernels();
        self.notebook.engine.state.runtime.fall_idle();
    }

    /// Must be called in a child of `fork`, before anything else.
    pub fn go_on_after_fork(&mut self) -> Result<(), CellError> {
        self.notebook.engine.state.runtime.go_on_after_fork().map_err(|error| CellError::new(error.to_string()))
    }
}
