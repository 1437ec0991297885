//! The notebook's state, as a service on a thread of its own.

use std::ops::Range;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use sarek::assist::{Completeness, Completions};
use sarek::{Diagnostic, Sources};
use spoc_runtime::Interrupt;
use spoc_runtime::platform::PrivateListener;

use crate::client::{Client, Link};
use crate::notebook::Notebook;
use crate::output::{Activity, Screen};
use crate::{Assisted, Exports, Flags, Output, RustCell, RustEnding, assist};

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// A cell that prints faster than its reader reads waits for it.
const EVENTS_IN_FLIGHT: usize = 256;
const MOST_ERRORS_SHOWN: usize = 10;

#[derive(Clone)]
pub struct Cell {
    /// For errors: `cell 3`, or a file's name.
    pub name: String,
    pub text: String,
    /// The bytes of it to run.
    pub part: Range<usize>,
    pub plain_text: PlainText,
    /// Added to the cell's own.
    pub flags: Flags,
    pub wants_pictures: bool,
    /// The names and types that the caller's own language has.
    pub variables: Vec<(String, String)>,
}

/// What text with no magic is.
#[derive(Clone, Copy, PartialEq)]
pub enum PlainText {
    Sarek,
    /// The caller's own language.
    HandedBack,
}

#[derive(Debug)]
pub enum Event {
    Output(Output),
    /// Comes each second while the cell runs.
    Progress {
        activity: String,
        elapsed: Duration,
    },
    Ended(Result<Ending, CellError>),
}

#[derive(Debug)]
pub enum Ending {
    Done,
    /// Plain text starts at this byte, after some line magics.
    HandedBack(usize),
    /// These bytes are to be run and timed, and then what follows them is to be run.
    Timed(Range<usize>),
    /// Sarek has forgotten its names. The cell goes on from this byte.
    Reset(usize),
}

#[derive(Debug)]
pub struct CellError {
    pub message: String,
    /// With source lines and carets.
    pub rendered: String,
}

impl CellError {
    pub fn of(errors: &[Diagnostic], sources: &Sources) -> CellError {
        let mut rendered: Vec<_> = errors.iter().take(MOST_ERRORS_SHOWN).map(|error| error.render(sources)).collect();
        rendered.extend(
            errors
                .get(MOST_ERRORS_SHOWN..)
                .filter(|rest| !rest.is_empty())
                .map(|rest| format!("… and at least {} more", rest.len())),
        );
        let message = errors.first().map(|error| error.message.clone()).unwrap_or_default();
        CellError { message, rendered: rendered.join("\n\n") }
    }

    pub fn note(self, text: String) -> CellError {
        CellError { rendered: format!("{}\n  = {text}", self.rendered), ..self }
    }

    /// An error with no place in the source.
    pub fn new(message: String) -> CellError {
        CellError { rendered: format!("error: {message}"), message }
    }
}

type Job = Box<dyn FnOnce(Result<(&mut Notebook, &mut Client), CellError>) + Send>;

/// The way to the notebook's thread, which `None` ends.
#[derive(Clone)]
struct Jobs(Sender<Option<Job>>);

pub struct Service {
    jobs: Jobs,
    interrupt: Interrupt,
    thread: Option<JoinHandle<()>>,
}

impl Jobs {
    /// The channel closes unanswered if the notebook fails.
    fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Notebook, &mut Client) -> T + Send + 'static,
    ) -> Receiver<T> {
        let (answer, answered) = mpsc::channel();
        let job: Job =
            Box::new(move |state| drop(state.map(|(notebook, client)| answer.send(question(notebook, client)))));
        let _ = self.0.send(Some(job));
        answered
    }

    fn serve_client(&self, socket: UnixStream, interrupt: Interrupt, wants_pictures: bool) -> std::io::Result<()> {
        Link::attend(socket, interrupt, wants_pictures, |link, requests| {
            let link = link.clone();
            self.ask(move |notebook, client| match requests {
                Some(requests) => client.serve(&link, requests, notebook),
                None => client.disconnect(&link, notebook),
            })
        })
    }
}

impl Service {
    pub fn start(interrupt: &Interrupt) -> std::io::Result<Service> {
        let (jobs, inbox) = mpsc::channel();
        let its_interrupt = interrupt.clone();
        let builder = std::thread::Builder::new().name("notebook".into()).stack_size(sarek::limits::STACK_BYTES);
        let thread = builder.spawn(move || serve(&inbox, &its_interrupt))?;
        Ok(Service { jobs: Jobs(jobs), interrupt: interrupt.clone(), thread: Some(thread) })
    }

    /// Starts the drivers in the background.
    pub fn warm_up(&self) {
        self.jobs.ask(|notebook, _| notebook.warm_up());
    }

    /// Serves a program, until it ends.
    pub fn serve_client(&self, socket: UnixStream) -> std::io::Result<()> {
        self.jobs.serve_client(socket, self.interrupt.clone(), false)
    }

    /// Serves Rust cells in the background.
    pub fn listen(&self, listener: PrivateListener) {
        let (jobs, interrupt) = (self.jobs.clone(), self.interrupt.clone());
        std::thread::spawn(move || {
            for socket in listener.incoming() {
                let (jobs, interrupt) = (jobs.clone(), interrupt.clone());
                std::thread::spawn(move || jobs.serve_client(socket, interrupt, true));
            }
        });
    }

    /// `cursor` counts bytes.
    pub fn complete(&self, text: String, cursor: usize) -> Assisted<Completions> {
        self.jobs.ask(move |notebook, _| notebook.complete(&text, cursor)).recv().unwrap_or(Ok(Completions::default()))
    }

    pub fn inspect(&self, text: String, cursor: usize) -> Assisted<Option<String>> {
        self.jobs.ask(move |notebook, _| notebook.inspect(&text, cursor)).recv().unwrap_or(Ok(None))
    }

    pub fn help(&self, name: String) -> Option<String> {
        self.jobs.ask(move |notebook, _| notebook.help(&name)).recv().unwrap_or_default()
    }

    pub fn completeness(&self, text: String) -> Assisted<Completeness> {
        self.jobs.ask(move |_, _| assist::completeness(&text)).recv().unwrap_or(Ok(Completeness::Invalid))
    }

    pub fn exports(&self) -> Exports {
        self.jobs.ask(|notebook, client| client.exports(notebook)).recv().unwrap_or_default()
    }

    /// Rust's variables that hold on to something whose name Sarek has reused.
    pub fn stale_variables(&self) -> Vec<String> {
        self.jobs.ask(|notebook, client| client.stale_variables(notebook)).recv().unwrap_or_default()
    }

    pub fn begin_rust_cell(&self, cell: RustCell) {
        self.jobs.ask(|notebook, client| client.begin_cell(cell, notebook));
    }

    /// Gives what the user should know of the vectors, if the cell was cut short.
    pub fn end_rust_cell(&self, ending: RustEnding) -> Vec<String> {
        self.jobs.ask(move |notebook, client| client.end_cell(ending, notebook)).recv().unwrap_or_default()
    }

    /// After a cell of either language: the animation that its frames make.
    pub fn finish_plots(&self, wants_pictures: bool) -> Result<Option<Output>, CellError> {
        let finish = move |notebook: &mut Notebook, _: &mut Client| {
            notebook.easel.finish(wants_pictures).map_err(|error| CellError::new(error.message))
        };
        self.jobs.ask(finish).recv().unwrap_or(Ok(None))
    }

    pub fn execute(&self, cell: Cell) -> Execution {
        let (events, received) = mpsc::sync_channel(EVENTS_IN_FLIGHT);
        let outputs = events.clone();
        // With nobody listening, the cell still has its effects.
        let mut screen = Screen::new(cell.wants_pictures, move |output| drop(outputs.send(Event::Output(output))));
        let activity = screen.activity.clone();
        activity.set("starting the devices".into());
        // If the thread is gone, the execution ends with an error that says so.
        let _ = self.jobs.0.send(Some(Box::new(move |state| {
            let ending = state.and_then(|(notebook, _)| catching_bugs(|| notebook.execute(&cell, &mut screen)));
            screen.flush();
            let _ = events.send(Event::Ended(ending));
        })));
        let started = Instant::now();
        Execution { events: received, activity, started, next_progress: started + PROGRESS_INTERVAL }
    }
}

/// Stops what is running, and waits for the workers to end.
impl Drop for Service {
    fn drop(&mut self) {
        self.interrupt.raise();
        let _ = self.jobs.0.send(None);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn serve(inbox: &Receiver<Option<Job>>, interrupt: &Interrupt) {
    let (mut notebook, mut client) = (Notebook::new(interrupt), Client::default());
    while let Ok(Some(job)) = inbox.recv() {
        let state = notebook.as_mut().map(|notebook| (notebook, &mut client)).map_err(|error| bug(&error.message));
        let _ = catch_unwind(AssertUnwindSafe(|| job(state)));
    }
}

/// A panic would be a bug, but it must not cost the user their notebook.
pub(crate) fn catching_bugs<T>(work: impl FnOnce() -> Result<T, CellError>) -> Result<T, CellError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(bug(text.unwrap_or("a panic")))
    })
}

fn bug(what: &str) -> CellError {
    CellError::new(Diagnostic::bug(what).message)
}

/// A running cell.
pub struct Execution {
    events: Receiver<Event>,
    activity: Activity,
    started: Instant,
    next_progress: Instant,
}

impl Execution {
    /// The next event, or `None` after `patience`. The last one is `Ended`.
    pub fn wait(&mut self, patience: Duration) -> Option<Event> {
        let now = Instant::now();
        if now >= self.next_progress {
            self.next_progress = now + PROGRESS_INTERVAL;
            return Some(Event::Progress { activity: self.activity.get(), elapsed: now - self.started });
        }
        match self.events.recv_timeout(patience.min(self.next_progress - now)) {
            Ok(event) => Some(event),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Event::Ended(Err(bug("the notebook's thread has ended")))),
        }
    }
}
