//! evcxr, on a thread of its own.

use std::os::unix::process::CommandExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use evcxr::{CommandContext, EvalContext};
use spoc_magics::CellError;

use super::relay::RELAY_ARGUMENT;
use super::repair::repair;
use super::supervisor::Controls;
use super::workspace::{folder, write_client};
use super::{identity, isolation};

type Job = Box<dyn FnOnce(Result<&mut CommandContext>) + Send>;

pub struct Engine(Sender<Job>);

fn open(supervisor: &str) -> Result<CommandContext> {
    for tool in ["cargo", "rustc"] {
        which::which(tool)
            .ok()
            .with_context(|| format!("`{tool}` is not on the PATH; install Rust with rustup (https://rustup.rs)"))?;
    }
    let mut relay = Command::new(std::env::current_exe()?);
    relay.args([RELAY_ARGUMENT, supervisor]).process_group(0);
    let (mut context, _) = EvalContext::with_subprocess_command(relay)?;
    context.set_preserve_vars_on_panic(true);
    Ok(CommandContext::with_eval_context(context))
}

fn run_prelude(context: &mut CommandContext) -> Result<()> {
    let client = write_client().context("cannot write the client crate")?;
    let (wrapper, client) = (identity::install_wrapper(&folder()?)?, serde_json::json!(client));
    // evcxr makes room for `?` at the first that it meets. In a last expression, that would cost the value its display.
    let code = "use spoc_client::prelude::*; spoc_client::notebook::attach(); spoc_client::Result::Ok(())?;";
    let wrapping = format!(":build_env RUSTC_WORKSPACE_WRAPPER={}", wrapper.display());
    let prelude = format!("{wrapping}\n:dep spoc_client = {{ path = {client} }}\n{code}");
    let outcome = context.execute(&prelude);
    identity::conclude(outcome.is_ok());
    outcome.map(drop).map_err(|error| anyhow!("the client crate does not build: {error}"))
}

/// Has rust-analyzer ask cargo about the dependencies again, which it does whenever the manifest changes.
pub fn refresh_analysis(context: &mut CommandContext) {
    let other_manifest = ":opt z\n1";
    let _ = context.completions(other_manifest, other_manifest.len());
}

impl Engine {
    /// evcxr starts with the first job.
    pub fn new(supervisor: String, controls: Arc<Controls>) -> std::io::Result<Engine> {
        let (jobs, inbox) = mpsc::channel::<Job>();
        std::thread::Builder::new().stack_size(sarek::limits::STACK_BYTES).spawn(move || {
            let mut opened = None;
            for job in inbox {
                // The toolchain may be installed while the kernel runs, so each job tries again.
                let work = AssertUnwindSafe(|| job(ready(&mut opened, &supervisor, &controls)));
                if catch_unwind(work).is_err() {
                    opened = None;
                }
            }
        })?;
        Ok(Engine(jobs))
    }

    pub fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut CommandContext) -> T + Send + 'static,
    ) -> Answer<T> {
        let (answer, answered) = mpsc::channel();
        let _ = self.0.send(Box::new(move |context| drop(answer.send(context.map(question)))));
        Answer(answered)
    }
}

pub struct Answer<T>(Receiver<Result<T>>);

impl<T> Answer<T> {
    pub fn poll(&self, patience: Duration) -> Option<Result<T, CellError>> {
        let answer = match self.0.recv_timeout(patience) {
            Ok(answer) => answer.map_err(|why| format!("Rust cells cannot run: {why:#}. `%%sarek` cells need no Rust")),
            Err(RecvTimeoutError::Disconnected) => {
                Err("evcxr failed and was restarted; Rust's definitions are lost".into())
            }
            Err(RecvTimeoutError::Timeout) => return None,
        };
        Some(answer.map_err(CellError::new))
    }
}

fn ready<'a>(
    opened: &'a mut Option<CommandContext>,
    supervisor: &str,
    controls: &Controls,
) -> Result<&'a mut CommandContext> {
    let context = match opened {
        Some(context) => context,
        None => {
            controls.is_fresh.store(true, SeqCst);
            opened.insert(isolation::start_evcxr(&folder()?, || open(supervisor)).inspect_err(|_| repair())?)
        }
    };
    if controls.is_fresh.load(SeqCst) {
        // The first try may be what shows evcxr that its runner is gone.
        let mut attempt = || run_prelude(context).inspect_err(|_| repair());
        attempt().or_else(|_| attempt())?;
        controls.is_fresh.store(false, SeqCst);
    }
    Ok(context)
}
