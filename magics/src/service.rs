//! The notebook's state, as a service on a thread of its own.

use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use sarek::assist::{Completeness, Completions};
use spoc_engine::Config;
use spoc_runtime::Interrupt;
use spoc_runtime::platform::PrivateListener;

use crate::activity::Activity;
use crate::assist::{self, Assisted};
use crate::cell::{Cell, CellError, Ending, bug, catching_bugs};
use crate::client::{Client, Exports, Link, RustCell, RustEnding};
use crate::notebook::Notebook;
use crate::output::Output;
use crate::screen::Screen;
use spoc_runtime::Start;
use std::os::fd::AsFd;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// The runtime is told that it is idle after this long. Cells that are run in a row come sooner, and so reuse each
/// other's memory.
const IDLE_AFTER: Duration = Duration::from_secs(2);
/// A cell waits once this many of its events are unread, so that it cannot print faster than its reader reads.
const EVENTS_IN_FLIGHT: usize = 256;

#[derive(Debug)]
pub enum Event {
    Output(Output),
    /// This is sent once a second while the cell runs.
    Progress {
        activity: String,
        elapsed: Duration,
    },
    Ended(Result<Ending, CellError>),
}

type Job = Box<dyn FnOnce(Result<(&mut Notebook, &mut Client), CellError>) + Send>;

/// Sends jobs to the notebook's thread. Sending `None` ends the thread.
#[derive(Clone)]
struct Jobs(Sender<Option<Job>>);

pub struct Service {
    jobs: Jobs,
    interrupt: Interrupt,
    thread: Option<JoinHandle<()>>,
}

impl Jobs {
    /// Runs `question` on the notebook's thread, and returns a channel for its answer. If the notebook fails, the
    /// channel closes with no answer.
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
    pub fn start(config: Config, interrupt: &Interrupt) -> std::io::Result<Service> {
        let (jobs, inbox) = mpsc::channel();
        let its_interrupt = interrupt.clone();
        let builder = std::thread::Builder::new().name("notebook".into()).stack_size(sarek::limits::STACK_BYTES);
        let thread = builder.spawn(move || serve(&inbox, config, &its_interrupt)).map_err(|error| {
            std::io::Error::other(format!(
                "cannot reserve 1 GiB of addresses for a stack ({error}); see `ulimit -v` and `ulimit -d`"
            ))
        })?;
        Ok(Service { jobs: Jobs(jobs), interrupt: interrupt.clone(), thread: Some(thread) })
    }

    /// Starts the drivers in the background.
    pub fn warm_up(&self) {
        self.jobs.ask(|notebook, _| notebook.warm_up());
    }

    /// Makes the ranks of the job that this process belongs to the device `mpi`.
    pub fn join_job(&self, socket: UnixStream) -> Result<(), String> {
        let join = move |notebook: &mut Notebook, _: &mut Client| {
            let joined = notebook.engine.state.runtime.start_cluster(Start::Join, Some(socket.as_fd()));
            joined.map(drop).map_err(|error| error.to_string())
        };
        self.jobs.ask(join).recv().map_err(|error| error.to_string())?
    }

    /// Serves a client program on this socket, until the program ends.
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

    /// Finds the completions at `cursor`, which is an offset in bytes.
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

    /// Lists Rust's variables that hold a vector or kernel whose name Sarek has since given to something else.
    pub fn stale_variables(&self) -> Vec<String> {
        self.jobs.ask(|notebook, client| client.stale_variables(notebook)).recv().unwrap_or_default()
    }

    pub fn begin_rust_cell(&self, cell: RustCell) {
        self.jobs.ask(|notebook, client| client.begin_cell(cell, notebook));
    }

    /// Ends a Rust cell. Returns the notes about its vectors that the user should see if it was cut short.
    pub fn end_rust_cell(&self, ending: RustEnding) -> Vec<String> {
        self.jobs.ask(move |notebook, client| client.end_cell(ending, notebook)).recv().unwrap_or_default()
    }

    /// Returns the animation of a cell's frames, if it drew any. Call this after each cell, in either language.
    pub fn finish_plots(&self, wants_pictures: bool) -> Result<Option<Output>, CellError> {
        let finish = move |notebook: &mut Notebook, _: &mut Client| {
            let drawing = notebook.easel.get_mut().finish(wants_pictures);
            drawing.map(|drawing| drawing.map(Output::from)).map_err(|error| CellError::new(error.message))
        };
        self.jobs.ask(finish).recv().unwrap_or(Ok(None))
    }

    pub fn execute(&self, cell: Cell) -> Execution {
        let (events, received) = mpsc::sync_channel(EVENTS_IN_FLIGHT);
        let outputs = events.clone();
        // A failed send is ignored, so that the cell still runs when nobody is listening.
        let screen = Screen::new(cell.wants_pictures, move |output| drop(outputs.send(Event::Output(output))));
        let activity = screen.activity.clone();
        activity.set("starting the devices".into());
        // If the thread is gone, the execution ends with an error that says so.
        let _ = self.jobs.0.send(Some(Box::new(move |state| {
            let ending = state.and_then(|(notebook, _)| catching_bugs(|| notebook.execute(&cell, &screen)));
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

fn serve(inbox: &Receiver<Option<Job>>, config: Config, interrupt: &Interrupt) {
    let (mut notebook, mut client) = (Notebook::new(config, interrupt), Client::default());
    loop {
        let next = inbox.recv_timeout(IDLE_AFTER).or_else(|_| {
            let _ = catch_unwind(AssertUnwindSafe(|| {
                notebook.iter_mut().for_each(|own| own.engine.state.runtime.fall_idle())
            }));
            inbox.recv()
        });
        let Ok(Some(job)) = next else { return };
        let state = notebook.as_mut().map(|notebook| (notebook, &mut client)).map_err(|error| bug(&error.message));
        let _ = catch_unwind(AssertUnwindSafe(|| job(state)));
    }
}

/// A running cell.
pub struct Execution {
    events: Receiver<Event>,
    activity: Activity,
    started: Instant,
    next_progress: Instant,
}

impl Execution {
    /// Waits for the next event, and returns `None` if none comes within `patience`. The last event is `Ended`.
    pub fn wait(&mut self, patience: Duration) -> Option<Event> {
        let now = Instant::now();
        if now >= self.next_progress {
            self.next_progress = now + PROGRESS_INTERVAL;
            return Some(Event::Progress { activity: self.activity.describe(), elapsed: now - self.started });
        }
        match self.events.recv_timeout(patience.min(self.next_progress - now)) {
            Ok(event) => Some(event),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Event::Ended(Err(bug("the notebook's thread has ended")))),
        }
    }
}
