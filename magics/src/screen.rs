//! Where a running cell's outputs go.

use std::cell::RefCell;

use crate::activity::Activity;
use crate::output::Output;

pub struct Screen {
    sink: Box<dyn Fn(Output) + Send>,
    pub activity: Activity,
    pub wants_pictures: bool,
    /// The definitions that have not been shown yet, each with its phrase's number. Consecutive ones are shown as one
    /// output.
    definitions: RefCell<Vec<(usize, String)>>,
}

impl Screen {
    pub fn new(wants_pictures: bool, sink: impl Fn(Output) + Send + 'static) -> Screen {
        Screen { sink: Box::new(sink), activity: Activity::default(), wants_pictures, definitions: RefCell::default() }
    }

    pub fn show(&self, output: Output) {
        self.flush();
        (self.sink)(output);
    }

    pub fn show_definition(&self, phrase: usize, line: String) {
        self.definitions.borrow_mut().push((phrase, line));
    }

    /// Drops the waiting lines of this phrase and the later ones, whose definitions a fault has undone.
    pub fn withdraw_definitions(&self, from_phrase: usize) {
        self.definitions.borrow_mut().retain(|(phrase, _)| *phrase < from_phrase);
    }

    pub fn flush(&self) {
        let lines: Vec<_> = self.definitions.take().into_iter().map(|(_, line)| line).collect();
        if !lines.is_empty() {
            (self.sink)(Output::Shown(lines.join("\n").into()));
        }
    }
}
