//! Serves the crate `spoc-client`: the notebook's Rust cells, or a program that has started `spoc serve`.

mod convert;
mod handles;
mod launch;
mod link;
mod names;
mod requests;

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::sync::Arc;

pub(crate) use convert::anonymous;
use handles::Handles;
use launch::Launcher;
pub(crate) use link::Link;

use names::Names;
pub use names::{Export, ExportKind, Exports, RustCell};
use sarek::{Diagnostic, Span};
use spoc_client::wire::{self, Datum, Reply, Request};

use crate::cell::Session;
use crate::notebook::Notebook;
use crate::output::Screen;
use crate::service::catching_bugs;
use crate::{CellError, Flags, Output};

#[derive(Clone, Copy, PartialEq)]
pub enum RustEnding {
    Ran,
    /// It ran in part, and Rust may have forgotten variables.
    Failed,
    /// Rust's variables are as they were before it.
    Undone,
    /// Rust has no variables any more.
    Lost,
}

/// All that spoc keeps for its one client.
#[derive(Default)]
pub(crate) struct Client {
    link: Option<Arc<Link>>,
    handles: Handles,
    names: Names,
    launcher: Launcher,
    /// A queued request's error, until it is told. Launches are skipped meanwhile.
    failure: Option<String>,
    /// The texts that it has had run, so that a loop adds each to the sources once.
    texts: HashMap<String, Span>,
    /// The runtime's moment when the cell began.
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
            *self = Client { began: self.began, ..Client::default() };
            let _ = notebook.runtime.submit();
        }
    }

    pub fn serve(&mut self, link: &Arc<Link>, requests: Vec<Request>, notebook: &mut Notebook) {
        let (mut screen, flags) = (screen(Some(link.clone())), Flags::default());
        let mut session = Session::new(notebook, &mut screen, &flags);
        for request in requests {
            match request {
                Request::Hello(version, resumed) => link.send(&self.greet(link, version, resumed), None),
                // It comes from a process that has been replaced.
                _ if !self.is_on(link) => {}
                _ => self.answer(link, request, &mut session),
            }
        }
        if let Err(error) = session.notebook.runtime.submit() {
            let errors = session.explain(crate::host::HostError::Runtime(error, Span::NOWHERE));
            self.failure.get_or_insert(CellError::of(&errors, &session.notebook.sources).rendered);
            link.set_failed(true);
        }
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
        let is_bookkeeping =
            matches!(request, Request::Release(_) | Request::CellBegins | Request::Publish(..) | Request::CellEnds(_));
        if self.failure.is_none() || is_bookkeeping {
            let done = catching_bugs(|| {
                self.perform(request, session).map_err(|errors| CellError::of(&errors, &session.notebook.sources))
            });
            match done {
                Ok((reply, file)) if wants_answer && self.failure.is_none() => {
                    return link.send(&reply, file.as_ref().map(AsFd::as_fd));
                }
                Ok(_) => {}
                Err(error) => {
                    self.failure.get_or_insert(error.rendered);
                    self.launcher = Launcher::default();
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
        self.names.exports(&mut notebook.globals, &self.handles)
    }

    pub fn stale_variables(&self, notebook: &Notebook) -> Vec<String> {
        self.names.stale(&notebook.globals, &self.handles)
    }

    pub fn begin_cell(&mut self, cell: RustCell, notebook: &mut Notebook) {
        self.began = notebook.runtime.moment();
        self.names.begin_cell(cell, &notebook.globals);
    }

    /// Gives what the user should know of the vectors, if the cell was cut short.
    pub fn end_cell(&mut self, ending: RustEnding, notebook: &mut Notebook) -> Vec<String> {
        self.names.end_cell(ending, &mut notebook.globals);
        let (mut screen, flags) = (screen(None), Flags::default());
        let mut session = Session::new(notebook, &mut screen, &flags);
        let written = session.written_since(self.began).map(|names| format!("{names} may be partly updated"));
        let errors = session.conclude(Ok(()), Span::NOWHERE).err().unwrap_or_default();
        let news = errors.into_iter().filter(|error| error.message != "interrupted");
        let notes = news
            .flat_map(|Diagnostic { message, notes, .. }| [message].into_iter().chain(notes))
            .chain(written)
            .collect();
        if ending == RustEnding::Lost {
            *self = Client::default();
        }
        self.launcher = Launcher::default();
        notebook.runtime.end_cell();
        notes
    }
}
