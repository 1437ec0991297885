//! The Jupyter protocol. It knows no language.

mod iopub;
pub mod size;
mod sockets;
mod wire;

use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};

use jupyter_protocol::{InputRequest, JupyterMessageContent, Status};
use serde::de::DeserializeOwned;
pub use sockets::{Handlers, open};
use tokio::sync::mpsc::UnboundedSender;
use wire::{Incoming, Outgoing};

/// A request whose signature is good, with the means to answer it.
pub struct JupyterRequest {
    message: Incoming,
    replies: UnboundedSender<Outgoing>,
    outlets: Arc<Outlets>,
}

struct Outlets {
    iopub: UnboundedSender<Outgoing>,
    stdin: UnboundedSender<Outgoing>,
    answers: Mutex<Receiver<Incoming>>,
}

impl JupyterRequest {
    /// Such as `execute_request`.
    pub fn kind(&self) -> &str {
        &self.message.kind
    }

    /// Clients leave optional fields out, so `defaults` supplies them.
    pub fn content<T: DeserializeOwned>(&self, mut defaults: serde_json::Value) -> serde_json::Result<T> {
        let given: serde_json::Map<_, _> = serde_json::from_slice(&self.message.content)?;
        given.into_iter().filter(|(_, value)| !value.is_null()).for_each(|(name, value)| defaults[name] = value);
        serde_json::from_value(defaults)
    }

    // A send fails only once the kernel is shutting down.
    pub fn publish(&self, content: impl Into<JupyterMessageContent>) {
        let _ = self.outlets.iopub.send(Outgoing::broadcast(content.into(), Some(&self.message)));
    }

    pub fn reply(&self, content: impl Into<JupyterMessageContent>) {
        let _ = self.replies.send(Outgoing::reply(content.into(), &self.message));
    }

    /// For a reply of which `jupyter_protocol` has no faithful type.
    pub fn reply_with(&self, content: serde_json::Value) {
        if let Some(stem) = self.kind().strip_suffix("_request") {
            let _ = self.replies.send(Outgoing::untyped_reply(format!("{stem}_reply"), content, &self.message));
        }
    }

    /// Asks this request's client for a line, which `typed` gives once it has come.
    pub fn ask_for_input(&self, prompt: String, password: bool) {
        // Answers to questions that were given up.
        while self.typed().is_some() {}
        let _ = self.outlets.stdin.send(Outgoing::reply(InputRequest { prompt, password }.into(), &self.message));
    }

    pub fn typed(&self) -> Option<String> {
        let answer = self.outlets.answers.lock().ok()?.try_iter().find(|message| message.kind == "input_reply")?;
        let content: serde_json::Value = serde_json::from_slice(&answer.content).unwrap_or_default();
        Some(content["value"].as_str().unwrap_or_default().into())
    }

    /// For a request that cannot be understood: its client must not be left waiting.
    pub fn refuse(&self, why: &str) {
        self.reply_with(
            serde_json::json!({ "status": "error", "ename": "BadRequest", "evalue": why, "traceback": [] }),
        );
    }

    pub fn or_refuse(&self, handled: serde_json::Result<()>) {
        handled.unwrap_or_else(|error| self.refuse(&error.to_string()));
    }

    /// Runs `handle` between the statuses `busy` and `idle`.
    pub fn while_busy<T>(&self, handle: impl FnOnce() -> T) -> T {
        self.publish(Status::busy());
        let result = handle();
        self.publish(Status::idle());
        result
    }
}
