//! One cell's outputs as Jupyter messages. They are sent in batches, and a flood is cut off.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use jupyter_protocol::{
    ClearOutput, DisplayData, ExecuteResult, ExecutionCount, JupyterMessageContent, Media, MediaType, Stdio,
    StreamContent, Transient, UpdateDisplayData,
};
use serde_json::{Map, Value, json};
use spoc_magics::{Display, Output, Picture};

use crate::jupyter::{JupyterRequest, size};

pub const BATCH_TIME: Duration = Duration::from_millis(50);
const MOST_TEXT_BYTES: usize = 1 << 20;
const MOST_DISPLAYS: usize = 200;
/// It leaves room for a display's metadata and for the notes on what did not fit.
const MOST_BUNDLE_BYTES: usize = size::MOST_CONTENT_BYTES - (16 << 10);
/// Past so many changes between the two streams, text joins its stream's latest message.
const MOST_BATCHED: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

/// One thing in several forms, by MIME type.
#[derive(Clone, Default)]
pub struct Bundle {
    pub data: Map<String, Value>,
    pub metadata: Map<String, Value>,
}

pub struct Publisher<'a> {
    pub request: &'a JupyterRequest,
    count: ExecutionCount,
    is_silent: bool,
    pub allows_input: bool,
    batch: Vec<JupyterMessageContent>,
    last_flush: Instant,
    /// Since the output was last cleared.
    text_bytes: usize,
    displays: usize,
    /// The display that shows progress, once there is one.
    progress: Option<String>,
    /// The display of each plot, by its number.
    drawings: HashMap<u64, String>,
    pub result: Option<Bundle>,
    /// For the front end's pager.
    pub pages: Vec<String>,
}

impl Bundle {
    /// Jupyter wants a JSON type's content as JSON, and any other as a string.
    pub fn of(forms: impl IntoIterator<Item = (String, String)>) -> Bundle {
        let as_json = |(mime_type, content): (String, String)| {
            let parsed = mime_type.ends_with("json").then(|| serde_json::from_str(&content).ok()).flatten();
            (mime_type, parsed.unwrap_or(content.into()))
        };
        Bundle { data: forms.into_iter().map(as_json).collect(), metadata: Map::new() }
    }

    /// Makes its largest forms smaller, or drops them, until it fits in a message. Gives a note on each.
    fn fit(&mut self) -> Vec<String> {
        let (mut notes, mut may_scale) = (vec![], true);
        while let bytes = self.data.values().map(size::of).sum::<usize>()
            && bytes > MOST_BUNDLE_BYTES
            && let Some(largest) = self.data.iter().max_by_key(|(_, form)| size::of(form)).map(|(kind, _)| kind.clone())
            && let Some(mut form) = self.data.shift_remove(&largest)
        {
            self.metadata.shift_remove(&largest);
            let is_picture = ["image/png", "image/jpeg"].contains(&&*largest) && std::mem::take(&mut may_scale);
            let outcome = if let Some(picture) = form.as_str().filter(|_| is_picture).and_then(scaled_to_fit) {
                self.data.insert("image/png".into(), BASE64_STANDARD.encode(picture.png).into());
                format!("is scaled down to {} × {} pixels", picture.width, picture.height)
            } else if largest == "text/plain" && size::of(&form) > MOST_TEXT_BYTES {
                size::shorten(&mut form, MOST_TEXT_BYTES);
                self.data.insert(largest.clone(), form);
                "is cut short".into()
            } else {
                "is not shown".into()
            };
            let mebibytes = bytes as f64 / f64::from(1 << 20);
            notes.push(format!(
                "note: a display of {mebibytes:.1} MiB does not fit in one message, so its {largest} {outcome}\n"
            ));
        }
        if !notes.is_empty() {
            self.data.entry("text/plain").or_insert_with(|| notes.concat().trim_end().into());
        }
        notes
    }

    fn media(&self) -> Media {
        Media::new(self.data.clone().into_iter().map(MediaType::Other).collect())
    }
}

fn scaled_to_fit(base64: &str) -> Option<Picture> {
    spoc_magics::scaled_to_fit(&BASE64_STANDARD.decode(base64.split_whitespace().collect::<String>()).ok()?)
}

impl From<Display> for Bundle {
    fn from(Display { text, html, picture }: Display) -> Bundle {
        let mut bundle = Bundle::of(
            [("text/plain".into(), text.clone())].into_iter().chain(html.map(|html| ("text/html".into(), html))),
        );
        if let Some(picture) = picture {
            bundle.data.insert("image/png".into(), BASE64_STANDARD.encode(picture.png).into());
            bundle
                .metadata
                .insert("image/png".into(), json!({ "width": picture.width, "height": picture.height, "alt": text }));
        }
        bundle
    }
}

impl<'a> Publisher<'a> {
    pub fn new(request: &'a JupyterRequest, count: ExecutionCount, is_silent: bool) -> Publisher<'a> {
        Publisher {
            request,
            count,
            is_silent,
            allows_input: false,
            batch: vec![],
            last_flush: Instant::now(),
            text_bytes: 0,
            displays: 0,
            progress: None,
            drawings: HashMap::new(),
            result: None,
            pages: vec![],
        }
    }

    pub fn send(&mut self, content: impl Into<JupyterMessageContent>) {
        self.batch.push(content.into());
        self.flush();
    }

    pub fn flush(&mut self) {
        self.last_flush = Instant::now();
        self.batch.drain(..).filter(|_| !self.is_silent).for_each(|content| self.request.publish(content));
    }

    pub fn flush_if_due(&mut self) {
        if self.last_flush.elapsed() > BATCH_TIME {
            self.flush();
        }
    }

    fn queue(&mut self, content: impl Into<JupyterMessageContent>) {
        self.batch.push(content.into());
    }

    pub fn text(&mut self, stream: Stream, text: &str) {
        let shown = &text[..text.floor_char_boundary(MOST_TEXT_BYTES.saturating_sub(self.text_bytes))];
        self.text_bytes += text.len();
        let reach = if self.batch.len() < MOST_BATCHED { 1 } else { 2 };
        let recent = self.batch.iter_mut().rev().take(reach).map_while(|content| match content {
            JupyterMessageContent::StreamContent(own) => Some(own),
            _ => None,
        });
        match recent.filter(|own| matches!(own.name, Stdio::Stdout) == (stream == Stream::Out)).last() {
            Some(own) => own.text += shown,
            None if shown.is_empty() => {}
            None if stream == Stream::Out => self.queue(StreamContent::stdout(shown)),
            None => self.queue(StreamContent::stderr(shown)),
        }
    }

    pub fn output(&mut self, output: Output) {
        match output {
            Output::Printed(text) => self.text(Stream::Out, &text),
            Output::Warning(text) => self.text(Stream::Err, &(text + "\n")),
            Output::Help(text) => self.pages.push(text),
            Output::Listing(display) | Output::Shown(display) => self.display(display.into(), None),
            Output::Drawing(number, display) => {
                let id = self.drawings.remove(&number);
                let id = self.show_in_place(display.into(), id);
                self.drawings.insert(number, id);
            }
            Output::Value(display) => self.result(display.into()),
        }
    }

    /// A front end shows only a display's richest form, so the notes go beside it, unless they are all that is left.
    fn fitted(&mut self, mut bundle: Bundle) -> Bundle {
        let notes = bundle.fit().concat();
        let is_all_notes = bundle.data.values().all(|form| form == notes.trim_end());
        if !notes.is_empty() && !is_all_notes {
            self.queue(StreamContent::stderr(&notes));
        }
        bundle
    }

    pub fn display(&mut self, bundle: Bundle, display_id: Option<String>) {
        self.displays += 1;
        if self.displays <= MOST_DISPLAYS {
            let bundle = self.fitted(bundle);
            let transient = display_id.is_some().then_some(Transient { display_id });
            self.queue(DisplayData { data: bundle.media(), metadata: bundle.metadata, transient });
        }
    }

    /// A cell has one; any more are displays.
    pub fn result(&mut self, bundle: Bundle) {
        if self.result.is_some() {
            return self.display(bundle, None);
        }
        let bundle = self.fitted(bundle);
        let (data, metadata) = (bundle.media(), bundle.metadata.clone());
        // `None` would be sent as `null`, which the protocol does not allow.
        self.queue(ExecuteResult {
            execution_count: self.count,
            data,
            metadata,
            transient: Some(Transient::default()),
        });
        self.result = Some(bundle);
    }

    /// Only the last update in a batch is sent.
    pub fn update(&mut self, bundle: &Bundle, id: &str) {
        self.batch.retain(|content| {
            !matches!(content, JupyterMessageContent::UpdateDisplayData(own) if own.transient.display_id.as_deref() == Some(id))
        });
        let bundle = self.fitted(bundle.clone());
        let update = UpdateDisplayData::new(bundle.media(), id);
        self.queue(UpdateDisplayData { metadata: bundle.metadata, ..update });
    }

    /// What it would erase is not sent, and no longer counts.
    pub fn clear(&mut self, wait: bool) {
        self.batch.retain(|content| matches!(content, JupyterMessageContent::UpdateDisplayData(_)));
        (self.text_bytes, self.displays) = (0, 0);
        self.drawings.clear();
        self.queue(ClearOutput { wait });
    }

    /// A front end that is reloaded may keep this for good, so it must stay true.
    pub fn progress(&mut self, activity: &str, elapsed: Duration) {
        let bundle = Bundle::of([("text/plain".into(), format!("as of {} s: {activity}", elapsed.as_secs()))]);
        let id = self.progress.take();
        self.progress = Some(self.show_in_place(bundle, id));
    }

    /// Makes a display or updates it, and gives its id.
    fn show_in_place(&mut self, bundle: Bundle, id: Option<String>) -> String {
        let Some(id) = id else {
            let id = uuid::Uuid::new_v4().to_string();
            self.display(bundle, Some(id.clone()));
            return id;
        };
        self.update(&bundle, &id);
        id
    }

    /// Clears the progress, and says what was cut off.
    pub fn finish(&mut self) {
        if let Some(id) = self.progress.take() {
            self.update(&Bundle::default(), &id);
        }
        let limits = [(self.text_bytes, MOST_TEXT_BYTES, "bytes of text"), (self.displays, MOST_DISPLAYS, "displays")];
        for (made, most, what) in limits.into_iter().filter(|(made, most, _)| made > most) {
            self.queue(StreamContent::stderr(&format!(
                "\n… {} more {what} are not shown: a cell shows at most {most}\n",
                made - most
            )));
        }
        self.flush();
    }
}
