//! Passing a request's outputs to Python.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use spoc_magics::{Display, Output, Screen};

/// Of a call, which shows nothing until it ends.
const MOST_OUTPUTS_KEPT: usize = 1000;
const MOST_TEXT_KEPT: usize = 64 << 20;

pub static WANTS_PICTURES: AtomicBool = AtomicBool::new(false);

pub fn wants_pictures() -> bool {
    WANTS_PICTURES.load(Relaxed)
}

#[derive(Clone, Default)]
pub struct Kept(Arc<Mutex<Vec<Output>>>);

impl Kept {
    pub fn take(&self) -> Vec<Output> {
        std::mem::take(&mut self.0.lock())
    }

    fn add(&self, output: Output) {
        let mut all = self.0.lock();
        if let Output::Drawing(number, _) = output {
            all.retain(|earlier| !matches!(earlier, Output::Drawing(own, _) if *own == number));
        }
        let count = all.len();
        match (all.last_mut(), output) {
            (Some(Output::Printed(earlier)), Output::Printed(text)) if earlier.len() < MOST_TEXT_KEPT => {
                *earlier += &text
            }
            (Some(Output::Printed(_)), Output::Printed(_)) => {
                all.resize_with(MOST_OUTPUTS_KEPT, || Output::Printed(String::new()));
                all.push(too_much());
            }
            (_, output) if count < MOST_OUTPUTS_KEPT => all.push(output),
            _ if count == MOST_OUTPUTS_KEPT => all.push(too_much()),
            _ => {}
        }
    }
}

fn too_much() -> Output {
    Output::Warning("… the rest of this call's output is not shown".into())
}

pub fn keeping_screen() -> (Screen, Kept) {
    let kept = Kept::default();
    let its_own = kept.clone();
    (Screen::new(false, move |output| its_own.add(output)), kept)
}

/// `sink` is an `Outputs` of `_display.py`.
pub fn deliver(sink: &Bound<PyAny>, output: Output) -> PyResult<()> {
    let display = |Display { text, html, picture }, number: Option<u64>| {
        let picture = picture.map(|own| (PyBytes::new(sink.py(), &own.png), own.width, own.height));
        sink.call_method1("display", (text, html, picture, number))
    };
    match output {
        Output::Printed(text) => sink.call_method1("printed", (text,)),
        Output::Warning(text) => sink.call_method1("warned", (text,)),
        Output::Help(text) => display(text.into(), None),
        Output::Listing(shown) | Output::Shown(shown) | Output::Value(shown) => display(shown, None),
        Output::Drawing(number, shown) => display(shown, Some(number)),
    }
    .map(drop)
}
