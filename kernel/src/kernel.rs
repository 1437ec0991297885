//! The kernel: which request gets which reply, and when it ends.

use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use jupyter_protocol::{
    CodeMirrorMode, CommClose, CommOpen, InterruptReply, KernelInfoReply, LanguageInfo, ReplyStatus, ShutdownReply,
    ShutdownRequest,
};
use rustix::process::{Pid, test_kill_process};
use serde_json::json;
use spoc_runtime::Interrupt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::UnboundedSender;

use crate::execute::Executor;
use crate::jupyter::{self, Handlers, JupyterRequest};
use crate::rust::Workspace;

/// evcxr takes seconds of a core to start, so it waits for a lull, or for the first Rust cell.
const LULL: Duration = Duration::from_secs(1);

/// What any thread needs to answer a control request.
#[derive(Clone)]
struct Controls {
    interrupt: Interrupt,
    shutdown: UnboundedSender<()>,
}

pub fn serve(connection_file: &Path) -> Result<()> {
    let _workspace = Workspace::prepare()?;
    let (shutdown, mut shutdown_requests) = tokio::sync::mpsc::unbounded_channel();
    let controls = Controls { interrupt: Interrupt::default(), shutdown };
    let (shell, requests) = mpsc::channel();
    let executor = Executor::new(&controls.interrupt)?;
    let [for_shell, for_control] = [controls.clone(), controls.clone()];
    let shell_thread = std::thread::Builder::new().stack_size(sarek::limits::STACK_BYTES);
    shell_thread.spawn(move || serve_shell(&requests, executor, &for_shell))?;
    let handlers = Handlers {
        shell: Box::new(move |request| drop(shell.send(request))),
        control: Box::new(move |request| request.while_busy(|| answer(&request, &for_control))),
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let (mut interrupts, mut terminations) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        jupyter::open(connection_file, handlers).await?;
        loop {
            tokio::select! {
                _ = interrupts.recv() => controls.interrupt.raise(),
                _ = terminations.recv() => break,
                _ = shutdown_requests.recv() => break,
                () = jupyter_has_ended() => break,
            }
        }
        controls.interrupt.raise();
        // The last messages get a moment to leave.
        tokio::time::sleep(Duration::from_millis(50)).await;
        Ok(())
    })
}

async fn jupyter_has_ended() {
    let parent = std::env::var("JPY_PARENT_PID").ok().and_then(|id| Pid::from_raw(id.parse::<i32>().ok()?.max(0)));
    // In a container the id may name no process from the start.
    let parent = parent.filter(|parent| test_kill_process(*parent).is_ok());
    while parent.is_none_or(|parent| test_kill_process(parent).is_ok()) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn serve_shell(requests: &Receiver<JupyterRequest>, mut executor: Executor, controls: &Controls) {
    // The requests that were waiting when a cell failed.
    let mut abandoned = Vec::new().into_iter();
    loop {
        let (request, is_abandoned) = match abandoned.next() {
            Some(request) => (request, true),
            None => match requests.recv_timeout(LULL) {
                Ok(request) => (request, false),
                Err(RecvTimeoutError::Timeout) => {
                    executor.rust.warm_up();
                    continue;
                }
                Err(RecvTimeoutError::Disconnected) => return,
            },
        };
        executor.begin_request();
        request.while_busy(|| match request.kind() {
            "execute_request" if is_abandoned => executor.abort(&request),
            "execute_request" => {
                executor.execute(&request, || abandoned = requests.try_iter().collect::<Vec<_>>().into_iter())
            }
            "complete_request" => request.or_refuse(executor.complete(&request)),
            "inspect_request" => request.or_refuse(executor.inspect(&request)),
            "is_complete_request" => request.or_refuse(executor.is_complete(&request)),
            "history_request" => request.or_refuse(executor.history.answer(&request)),
            _ => answer(&request, controls),
        });
    }
}

fn answer(request: &JupyterRequest, controls: &Controls) {
    let status = ReplyStatus::Ok;
    match request.kind() {
        "kernel_info_request" => request.reply(kernel_info()),
        "interrupt_request" => {
            controls.interrupt.raise();
            request.reply(InterruptReply::new());
        }
        "shutdown_request" => {
            let restart =
                request.content(json!({ "restart": false })).is_ok_and(|asked: ShutdownRequest| asked.restart);
            request.reply(ShutdownReply { restart, status, error: None });
            let _ = controls.shutdown.send(());
        }

        "comm_info_request" => request.reply_with(json!({ "status": "ok", "comms": {} })),
        // There are no targets, so the protocol has each one closed at once.
        "comm_open" if let Ok(CommOpen { comm_id, .. }) = request.content(json!({ "data": {} })) => {
            request.publish(CommClose { comm_id, data: Default::default() });
        }
        other => request.refuse(&format!("spoc does not take `{other}` here")),
    }
}

fn kernel_info() -> KernelInfoReply {
    let version = env!("CARGO_PKG_VERSION");
    KernelInfoReply {
        status: ReplyStatus::Ok,
        protocol_version: "5.3".into(),
        implementation: "spoc".into(),
        implementation_version: version.into(),
        language_info: LanguageInfo {
            name: "rust".into(),
            version: String::new(),
            mimetype: Some("text/rust".into()),
            file_extension: Some(".rs".into()),
            pygments_lexer: Some("rust".into()),
            codemirror_mode: Some(CodeMirrorMode::Simple("rust".into())),
            nbconvert_exporter: Some("script".into()),
        },
        banner: format!("spoc {version}: Rust cells, and GPU kernels in %%sarek cells. %devices lists the hardware."),
        help_links: vec![],
        debugger: false,
        error: None,
    }
}
