//! `complete_request`, `inspect_request` and `is_complete_request`.

use jupyter_protocol::{CompleteReply, CompleteRequest, InspectReply, IsCompleteRequest, Media, MediaType};
use sarek::assist::{Completeness, Completions};
use serde_json::json;

use crate::execute::Executor;
use crate::jupyter::JupyterRequest;
use crate::rust;

/// The code, and the cursor in bytes. Jupyter counts code points.
fn code_and_cursor(request: &JupyterRequest) -> serde_json::Result<(String, usize)> {
    let CompleteRequest { code, cursor_pos } = request.content(json!({ "cursor_pos": usize::MAX }))?;
    let cursor = code.char_indices().nth(cursor_pos).map_or(code.len(), |(at, _)| at);
    Ok((code, cursor))
}

impl Executor {
    pub fn complete(&mut self, request: &JupyterRequest) -> serde_json::Result<()> {
        let (code, cursor) = code_and_cursor(request)?;
        let in_rust = |start| self.rust.complete(&self.service, &code, start..code.len(), cursor);
        let Completions { range, candidates } = self.service.complete(code.clone(), cursor).unwrap_or_else(in_rust);
        let [cursor_start, cursor_end] = [range.start, range.end].map(|at| code[..at].chars().count());
        let described = candidates.iter().map(|own| {
            json!({ "start": cursor_start, "end": cursor_end, "text": own.text, "type": own.kind, "signature": own.signature })
        });
        let metadata = [("_jupyter_types_experimental".to_string(), described.collect())].into_iter().collect();
        let matches = candidates.into_iter().map(|own| own.text).collect();
        request.reply(CompleteReply { matches, cursor_start, cursor_end, metadata, ..CompleteReply::default() });
        Ok(())
    }

    pub fn inspect(&mut self, request: &JupyterRequest) -> serde_json::Result<()> {
        let (code, cursor) = code_and_cursor(request)?;
        let in_rust = |start| self.rust.inspect(&self.service, &code, start..code.len(), cursor);
        let help = self.service.inspect(code.clone(), cursor).unwrap_or_else(in_rust);
        let (found, data) = (help.is_some(), Media::new(help.into_iter().map(MediaType::Plain).collect()));
        request.reply(InspectReply { found, data, ..InspectReply::default() });
        Ok(())
    }

    pub fn is_complete(&mut self, request: &JupyterRequest) -> serde_json::Result<()> {
        let IsCompleteRequest { code } = request.content(json!({}))?;
        let last_line = code.lines().last().unwrap_or_default();
        let indent = &last_line[..last_line.len() - last_line.trim_start().len()];
        request.reply_with(
            match self.service.completeness(code.clone()).unwrap_or_else(|start| rust::completeness(&code[start..])) {
                Completeness::Complete => json!({ "status": "complete" }),
                Completeness::Invalid => json!({ "status": "invalid" }),
                Completeness::Incomplete => json!({ "status": "incomplete", "indent": indent }),
            },
        );
        Ok(())
    }
}
