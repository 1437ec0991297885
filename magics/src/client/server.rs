//! The conversation with a client: its greeting, its queued requests and their errors, and the ends of its cells.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::sync::Arc;

use sarek::{Diagnostic, Span};
use spoc_client::wire::{self, Datum, Reply, Request};
use spoc_engine::Session;

use super::exports::{Exports, RustCell, RustEnding};
use super::handles::Handles;
use super::launch::CheckedLaunches;
use super::link::Link;
use super::names::Names;
use crate::cell::{CellError, catching_bugs};
use crate::flags::Flags;
use crate::notebook::Notebook;
use crate::output::Output;
use crate::screen::Screen;

/// All that spoc keeps for its one client.
#[derive(Default)]
pub(crate) struct Client {
    pub(super) link: Option<Arc<Link>>,
    pub(super) handles: Handles,
    pub(super) names: Names,
    pub(super) launches: CheckedLaunches,
    /// The error of a queued request, which is kept until the client can be told. Launches are skipped meanwhile.
    failure: Option<String>,
    /// The Sarek code that the client has run, so that a loop adds each text to the sources only once.
    pub(super) texts: HashMap<String, Span>,
    /// The value of `Runtime::moment` when the cell began.
    began: u64,
}

fn screen(link: Option<Arc<Link>>) -> Screen {
    Screen::new(link.as_ref().is_some_and(|link| link.wants_pictures), move |output| {
        let json = || serde_json::json!(output).to_string();
        let reply = match &output {
            Output::Printed(text) => Reply::Printed(text.clone()),
            Output::Warning(text) | Output::Help(text) => Reply::Warning(text.clone()),
            Output::Listing(shown) | Output::Shown(shown) | Output::Drawing(_, shown) | Output::Value(shown) => {
                Reply::Shown(shown.text.clone(), json())
            }
        };
        link.iter().for_each(|link| link.send(&reply, None));
    })
}

impl Client {
    fn is_on(&self, link: &Arc<Link>) -> bool {
        self.link.as_ref().is_some_and(|own| Arc::ptr_eq(own, link))
    }

    pub fn disconnect(&mut self, link: &Arc<Link>, notebook: &mut Notebook) {
        if self.is_on(link) {
            self.names.end_cell(RustEnding::Lost, &mut notebook.engine.state.globals, &self.handles);
            *self = Client { began: self.began, ..Client::default() };
            notebook.with_session(&screen(None), &Flags::default(), |mut session| session.forget_old_kernels());
            let _ = notebook.engine.state.runtime.submit();
        }
    }

    pub fn serve(&mut self, link: &Arc<Link>, requests: Vec<Request>, notebook: &mut Notebook) {
        notebook.with_session(&screen(Some(link.clone())), &Flags::default(), |mut session| {
            for request in requests {
                match request {
                    Request::Hello(version, resumed) => link.send(&self.greet(link, version, resumed), None),
                    // Requests from a process that has been replaced are ignored.
                    _ if !self.is_on(link) => {}
                    _ => self.answer(link, request, &mut session),
                }
            }
            if let Err(error) = session.state().ask(Span::NOWHERE, |runtime| runtime.submit()) {
                let errors = session.explain(error);
                self.failure.get_or_insert(CellError::of(&errors, &session.state().sources).rendered);
                link.set_failed(true);
            }
        });
    }

    fn greet(&mut self, link: &Arc<Link>, version: u64, resumed: bool) -> Reply {
        if version != wire::VERSION {
            return Reply::Failed("error: this program and `spoc` are of different versions; build it again".into());
        } else if resumed {
            self.handles.roll_back();
        } else {
            *self = Client::default();
        }
        (self.link, self.failure) = (Some(link.clone()), None);
        Reply::Value(Datum::Tuple(vec![]))
    }

    fn answer(&mut self, link: &Link, request: Request, session: &mut Session) {
        let wants_answer = request.wants_answer();
        if self.failure.is_none() || request.is_notice() || matches!(request, Request::CellEnds(_)) {
            let done = catching_bugs(|| {
                self.perform(request, session).map_err(|errors| CellError::of(&errors, &session.state().sources))
            });
            match done {
                Ok((reply, file)) if wants_answer && self.failure.is_none() => {
                    return link.send(&reply, file.as_ref().map(AsFd::as_fd));
                }
                Ok(_) => {}
                Err(error) => {
                    self.failure.get_or_insert(error.rendered);
                    self.launches = CheckedLaunches::default();
                }
            }
        }
        if let Some(failure) = &self.failure {
            link.set_failed(!wants_answer);
            if wants_answer {
                link.send(&Reply::Failed(failure.clone()), None);
                self.failure = None;
            }
        }
    }

    pub fn exports(&self, notebook: &mut Notebook) -> Exports {
        self.names.exports(&mut notebook.engine.state.globals, &self.handles)
    }

    pub fn stale_variables(&self, notebook: &Notebook) -> Vec<String> {
        self.names.stale(&notebook.engine.state.globals, &self.handles)
    }

    pub fn begin_cell(&mut self, cell: RustCell, notebook: &mut Notebook) {
        self.began = notebook.engine.state.runtime.moment();
        self.names.begin_cell(cell, &notebook.engine.state.globals);
    }

    /// Ends a Rust cell. Returns the notes about its vectors that the user should see if it was cut short.
    pub fn end_cell(&mut self, ending: RustEnding, notebook: &mut Notebook) -> Vec<String> {
        self.names.end_cell(ending, &mut notebook.engine.state.globals, &self.handles);
        let (written, errors) = notebook.with_session(&screen(None), &Flags::default(), |mut session| {
            session.forget_old_kernels();
            (session.written_since(self.began), session.conclude(Ok(()), Span::NOWHERE).err().unwrap_or_default())
        });
        let written = written.map(|names| format!("{names} may be partly updated"));
        let news = errors.into_iter().filter(|error| error.message != "interrupted");
        let notes = news
            .flat_map(|Diagnostic { message, notes, .. }| [message].into_iter().chain(notes))
            .chain(written)
            .collect();
        if ending == RustEnding::Lost {
            *self = Client::default();
        }
        self.launches = CheckedLaunches::default();
        notebook.engine.state.runtime.end_cell();
        notes
    }
}
