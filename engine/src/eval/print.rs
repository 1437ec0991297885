//! `print` and `printf` in host code. Each waits for the devices first, so that nothing is printed after a fault.

use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Span, format};

use super::evaluator::Evaluator;
use crate::error::Result;
use crate::front_end::Event;
use crate::value::{TypedVector, text};

const ELEMENTS_PRINTED_AT_A_TIME: u64 = 4096;

impl Evaluator<'_, '_> {
    fn write(&mut self, text: String, span: Span) -> Result<()> {
        self.runtime(span, |runtime| runtime.sync())?;
        self.launcher.report_printed();
        self.launcher.report(Event::Printed(text));
        Ok(())
    }

    pub(super) fn print(&mut self, value: &Value, ty: &Type, span: Span) -> Result<()> {
        let Some(TypedVector { data, element }) = TypedVector::of(value) else {
            return self.write(text(value, ty) + "\n", span);
        };
        self.runtime(span, |runtime| runtime.sync())?;
        let starts = (0..data.length()).step_by(ELEMENTS_PRINTED_AT_A_TIME as usize);
        for part in starts.filter_map(|start| data.part(start, ELEMENTS_PRINTED_AT_A_TIME.min(data.length() - start))) {
            self.step(span)?;
            let bytes = self.runtime(span, |runtime| runtime.peek(&part))?;
            let line = |index| text(&element.decode(&bytes[index * element.size..]), &element.ty) + "\n";
            self.write((0..part.length() as usize).map(line).collect(), span)?;
        }
        Ok(())
    }

    pub(super) fn printf(&mut self, values: Vec<Value>, span: Span) -> Result<()> {
        let mut values = values.into_iter();
        let Some(Value::Text(template)) = values.next() else {
            return Err(Diagnostic::bug("a `printf` with no format").into());
        };
        self.write(format::render(&template, values), span)
    }
}
