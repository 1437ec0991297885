//! Rust cells. evcxr builds each one, and a runner of spoc's own loads it:
//!
//! ```text
//! engine (evcxr) ⇄ relay ⇄ supervisor ⇄ runner ⇄ the notebook's service
//! ```

mod assist;
mod compilers;
mod engine;
mod errors;
mod execute;
mod identity;
mod isolation;
mod layouts;
mod linked;
mod mentions;
mod printed;
mod process;
mod records;
mod relay;
mod repair;
mod runner;
mod supervisor;
mod syntax;
mod transcript;
mod watches;
mod workspace;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use engine::Engine;
use evcxr::CommandContext;
pub use identity::serve_if_wrapper;
pub use isolation::restore_environment;
use linked::Scope;
pub use relay::{RELAY_ARGUMENT, serve_as_relay};
pub use runner::{RUNNER_ARGUMENT, serve_as_runner};
use spoc_magics::{CellError, Service};
use spoc_runtime::Interrupt;
use spoc_runtime::platform::PrivateListener;
use supervisor::{Controls, Event, Supervisor};
pub use syntax::completeness;
pub use workspace::Workspace;

const POLL_TIME: Duration = Duration::from_millis(1);
/// A cell that prints faster than its output is read waits for it.
const EVENTS_IN_FLIGHT: usize = 64;

pub struct Rust {
    engine: Engine,
    controls: Arc<Controls>,
    events: Receiver<Event>,
    typed: Sender<Option<String>>,
    interrupt: Interrupt,
    is_warm: bool,
    scope: Scope,
    /// Names and types.
    pub variables: Vec<(String, String)>,
}

impl Rust {
    pub fn new(notebook: &Service, interrupt: &Interrupt) -> std::io::Result<Rust> {
        let [service, supervisor] = [(); 2].map(|()| format!("spoc-{}", uuid::Uuid::new_v4()));
        notebook.listen(PrivateListener::bind(&service)?);
        let (relays, controls) = (PrivateListener::bind(&supervisor)?, Arc::<Controls>::default());
        let ((told, events), (typed, to_type)) = (mpsc::sync_channel(EVENTS_IN_FLIGHT), mpsc::channel());
        let its_controls = controls.clone();
        std::thread::spawn(move || {
            Supervisor { service, controls: its_controls, events: told, typed: to_type }.serve(&relays)
        });
        let (engine, interrupt) = (Engine::new(supervisor, controls.clone())?, interrupt.clone());
        Ok(Rust {
            engine,
            controls,
            events,
            typed,
            interrupt,
            is_warm: false,
            scope: Scope::default(),
            variables: vec![],
        })
    }

    /// Starts evcxr in the background, once.
    pub fn warm_up(&mut self) {
        if !std::mem::replace(&mut self.is_warm, true) {
            self.engine.ask(|_| ());
        }
    }

    /// For a question that runs none of the user's code. An interrupt ends the wait, but not the work.
    fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut CommandContext) -> T + Send + 'static,
        mut meanwhile: impl FnMut(),
    ) -> Result<T, CellError> {
        let answer = self.engine.ask(question);
        while !self.interrupt.is_raised() {
            let answer = answer.poll(POLL_TIME);
            self.events.try_iter().for_each(drop);
            match answer {
                Some(answer) => return answer,
                None => meanwhile(),
            }
        }
        Err(CellError::new("interrupted before the cell ran".into()))
    }

    /// Has these variables let go of their vectors.
    pub fn release(&self, variables: &[String]) {
        variables.iter().for_each(|name| self.controls.order(&format!("redefined {name}")));
    }

    /// Forgets the variables.
    fn restart(&mut self) {
        self.variables.clear();
        // Behind any start that is under way.
        let controls = self.controls.clone();
        self.engine.ask(move |_| {
            controls.order("exit");
            controls.is_fresh.store(true, SeqCst);
        });
    }

    /// Forgets variables, items and dependencies.
    pub fn reset(&mut self) {
        (self.scope, self.variables) = Default::default();
        let controls = self.controls.clone();
        self.engine.ask(move |context| {
            controls.is_fresh.store(true, SeqCst);
            context.execute(":clear").is_ok()
        });
    }
}
