//! `execute_request`: a cell goes to the notebook's service, and what has no magic goes on to Rust.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use jupyter_protocol::{ErrorOutput, ExecuteInput, ExecutionCount};
use serde::Deserialize;
use serde_json::{Value, json};
use spoc_magics::{Cell, CellError, Config, Flags, Output, PlainText, Service, question};
use spoc_runtime::Interrupt;

use crate::front::{self, Front};
use crate::history::History;
use crate::jupyter::JupyterRequest;
use crate::publish::Publisher;
use crate::rust::Rust;

pub struct Executor {
    interrupt: Interrupt,
    pub service: Service,
    pub rust: Rust,
    pub history: History,
    count: usize,
}

#[derive(Deserialize)]
struct Asked {
    code: String,
    silent: bool,
    store_history: bool,
    allow_stdin: bool,
    stop_on_error: bool,
    user_expressions: BTreeMap<String, String>,
}

fn described(CellError { message, rendered, .. }: CellError) -> ErrorOutput {
    let ename = if message.starts_with("interrupted") { "Interrupted" } else { "Error" }.into();
    ErrorOutput { ename, evalue: message, traceback: rendered.lines().map(String::from).collect() }
}

fn error_reply(ErrorOutput { ename, evalue, traceback }: ErrorOutput) -> Value {
    json!({ "status": "error", "ename": ename, "evalue": evalue, "traceback": traceback })
}

impl Executor {
    pub fn new(interrupt: &Interrupt) -> Result<Executor> {
        let service = Service::start(Config::default(), interrupt)?;
        service.warm_up();
        let rust = Rust::new(&service, interrupt)?;
        Ok(Executor { interrupt: interrupt.clone(), service, rust, history: History::default(), count: 0 })
    }

    /// An interrupt that came while nothing ran is not for the request that follows.
    pub fn begin_request(&self) {
        self.interrupt.clear();
    }

    pub fn abort(&self, request: &JupyterRequest) {
        request.reply_with(json!({ "status": "aborted", "execution_count": self.count }));
    }

    /// If the cell fails and the client wants to stop there, calls `abandon_queue` before it replies.
    pub fn execute(&mut self, request: &JupyterRequest, abandon_queue: impl FnOnce()) {
        let defaults = json!({
            "silent": false, "store_history": true, "allow_stdin": false, "stop_on_error": true, "user_expressions": {},
        });
        let asked: Asked = match request.content(defaults) {
            Ok(asked) => asked,
            Err(error) => return request.refuse(&error.to_string()),
        };
        let is_stored = asked.store_history && !asked.silent;
        self.count += usize::from(is_stored);
        let mut publisher = Publisher::new(request, ExecutionCount(self.count), asked.silent);
        publisher.allows_input = asked.allow_stdin;
        publisher.send(ExecuteInput { code: asked.code.clone(), execution_count: ExecutionCount(self.count) });
        let outcome = self.run(format!("cell {}", self.count), asked.code.clone(), &mut publisher);
        if is_stored {
            let result = publisher.result.as_ref().and_then(|result| result.data.get("text/plain")?.as_str());
            self.history.record(self.count, asked.code, result.map(String::from));
        }
        let mut reply = match outcome.map_err(described) {
            Ok(()) => {
                let page = |text| json!({ "source": "page", "data": { "text/plain": text }, "start": 0 });
                let payload: Vec<_> = publisher.pages.iter().map(page).collect();
                let expressions =
                    asked.user_expressions.into_iter().map(|(name, code)| (name, self.evaluate(request, code)));
                json!({ "status": "ok", "payload": payload, "user_expressions": expressions.collect::<Value>() })
            }
            Err(error) => {
                publisher.send(error.clone());
                if asked.stop_on_error && !asked.silent {
                    abandon_queue();
                }
                error_reply(error)
            }
        };
        reply["execution_count"] = self.count.into();
        request.reply_with(reply);
    }

    fn evaluate(&mut self, request: &JupyterRequest, code: String) -> Value {
        let mut publisher = Publisher::new(request, ExecutionCount(self.count), true);
        match self.run("a user expression".into(), code, &mut publisher).map(|()| publisher.result.unwrap_or_default())
        {
            Ok(result) => json!({ "status": "ok", "data": result.data, "metadata": result.metadata }),
            Err(error) => error_reply(described(error)),
        }
    }

    fn run(&mut self, name: String, text: String, publisher: &mut Publisher) -> Result<(), CellError> {
        let (part, flags, plain_text) = (0..text.len(), Flags::default(), PlainText::HandedBack);
        let cell = Cell { name, text, part, plain_text, flags, wants_pictures: true, variables: vec![] };
        let outcome =
            front::run(&self.service, cell, &mut Running { service: &self.service, rust: &mut self.rust, publisher });
        publisher.finish();
        self.rust.release(&self.service.stale_variables());
        outcome
    }
}

struct Running<'a, 'b> {
    service: &'a Service,
    rust: &'a mut Rust,
    publisher: &'a mut Publisher<'b>,
}

impl Front for Running<'_, '_> {
    fn show(&mut self, output: Output) -> Result<(), CellError> {
        self.publisher.output(output);
        Ok(())
    }

    fn tick(&mut self, progress: Option<(&str, Duration)>) {
        progress.into_iter().for_each(|(activity, elapsed)| self.publisher.progress(activity, elapsed));
        self.publisher.flush_if_due();
    }

    fn run_plain(&mut self, cell: &Cell, part: Range<usize>) -> Result<Duration, CellError> {
        let code = &cell.text[part.clone()];
        let is_comment =
            |line: &&str| line.is_empty() || ["//", "#", "(*"].iter().any(|opening| line.starts_with(opening));
        let is_path = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || "_:.!".contains(c));
        if code.lines().map(str::trim).find(|line| !is_comment(line)).is_some_and(|line| line.starts_with("%%")) {
            return Err(CellError::new("a cell magic must come first in its cell, before any comment".into()));
        } else if let Some(name) = question(code).filter(is_path) {
            let help = self.rust.inspect(self.service, name, 0..name.len(), name.trim_end_matches('!').len());
            self.publisher.pages.push(help.ok_or_else(|| CellError::new(format!("`{name}` is not defined")))?);
            return Ok(Duration::ZERO);
        }
        self.rust.execute(self.service, cell, part, self.publisher)
    }

    fn reset(&mut self) {
        self.rust.reset();
    }

    fn variables(&self) -> Vec<(String, String)> {
        self.rust.variables.clone()
    }
}
