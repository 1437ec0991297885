//! The cells that have run since the kernel started, for `history_request`.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::json;
use wildmatch::WildMatch;

use crate::jupyter::JupyterRequest;

/// Nothing is kept from earlier runs, so there is only this one.
const SESSION: i64 = 1;

#[derive(Default)]
pub struct History(Vec<Entry>);

struct Entry {
    line: usize,
    code: String,
    result: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "hist_access_type", rename_all = "lowercase")]
enum Access {
    Tail,
    Range { session: i64, start: usize, stop: Option<usize> },
    Search { pattern: String, unique: bool },
}

#[derive(Deserialize)]
struct Asked {
    #[serde(flatten)]
    access: Access,
    output: bool,
    n: Option<usize>,
}

impl History {
    pub fn record(&mut self, line: usize, code: String, result: Option<String>) {
        self.0.push(Entry { line, code, result });
    }

    pub fn answer(&self, request: &JupyterRequest) -> serde_json::Result<()> {
        let defaults = json!({ "hist_access_type": "tail", "output": false, "session": 0, "start": 0, "pattern": "*", "unique": false });
        let Asked { access, output, n } = request.content(defaults)?;
        let mut seen = HashSet::new();
        let latest_first = self.0.iter().rev().filter(|entry| match &access {
            Access::Tail => true,
            Access::Range { session, start, stop } => {
                [0, SESSION].contains(session) && (*start..stop.unwrap_or(usize::MAX)).contains(&entry.line)
            }
            Access::Search { pattern, unique } => {
                WildMatch::new(pattern).matches(&entry.code) && (seen.insert(&entry.code) || !unique)
            }
        });
        let row = |Entry { line, code, result }: &Entry| {
            json!([SESSION, line, if output { json!([code, result]) } else { json!(code) }])
        };
        let mut rows: Vec<_> = latest_first.take(n.unwrap_or(usize::MAX)).map(row).collect();
        rows.reverse();
        request.reply_with(json!({ "status": "ok", "history": rows }));
        Ok(())
    }
}
