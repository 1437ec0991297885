//! Printing, and showing a value. Each waits for the devices first, so that nothing shows after a fault.

use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Name, Scalar, ScalarType, Span, format};
use spoc_runtime::Vector;

use super::plot::can_be_drawn;
use super::{Host, Ran};
use crate::vector::TypedVector;
use crate::{Display, Output, show};

const ELEMENTS_PRINTED_AT_A_TIME: u64 = 4096;

impl Host<'_, '_> {
    fn write(&mut self, text: String, span: Span) -> Ran<()> {
        self.runtime(span, |runtime| runtime.sync())?;
        self.session.show_printed();
        self.session.screen.show(Output::Printed(text));
        Ok(())
    }

    pub(super) fn print(&mut self, value: &Value, ty: &Type, span: Span) -> Ran<()> {
        let Some(TypedVector { data, element }) = TypedVector::of(value) else {
            return self.write(show::text(value, ty) + "\n", span);
        };
        self.runtime(span, |runtime| runtime.sync())?;
        let starts = (0..data.length()).step_by(ELEMENTS_PRINTED_AT_A_TIME as usize);
        for part in starts.filter_map(|start| data.part(start, ELEMENTS_PRINTED_AT_A_TIME.min(data.length() - start))) {
            self.step(span)?;
            let bytes = self.runtime(span, |runtime| runtime.peek(&part))?;
            let line = |index| show::text(&element.decode(&bytes[index * element.size..]), &element.ty) + "\n";
            self.write((0..part.length() as usize).map(line).collect(), span)?;
        }
        Ok(())
    }

    pub(super) fn printf(&mut self, values: Vec<Value>, span: Span) -> Ran<()> {
        let mut values = values.into_iter();
        let Some(Value::Text(text)) = values.next() else {
            return Err(Diagnostic::bug("a `printf` with no format").into());
        };
        self.write(format::render(&text, values), span)
    }

    /// The value of a cell's last expression.
    pub fn show_value(&mut self, value: &Value, ty: &Type, name: Option<&Name>, span: Span) -> Ran<()> {
        self.runtime(span, |runtime| runtime.sync())?;
        let shown = match (value, TypedVector::of(value)) {
            (Value::Unit, _) => return Ok(()),
            (_, Some(vector)) => self.summary(vector, span)?,
            (Value::Function(_) | Value::Foreign(_), _) => format!("{} : {}", show::text(value, ty), ty).into(),
            _ => show::text(value, ty).into(),
        };
        self.session.screen.show(Output::Value(shown));
        TypedVector::of(value)
            .filter(|vector| can_be_drawn(vector))
            .map_or(Ok(()), |vector| self.draw(vector, name, span))
    }

    fn summary(&mut self, vector: &TypedVector, span: Span) -> Ran<Display> {
        let TypedVector { data, element } = vector;
        if element.is_rgba() && can_be_drawn(vector) {
            return Ok(show::heading(vector).into());
        }
        let line = element.ty.scalar().map(|ty| self.statistics_line(vector, ty, span)).transpose()?.flatten();
        let mut ends = vec![];
        for index in show::indices_shown(data.length()) {
            let mut fetch =
                |own: (u64, Vector)| self.runtime(span, |runtime| Ok((own.0, element.decode(&runtime.peek(&own.1)?))));
            ends.push(index.and_then(|index| Some((index, data.part(index, 1)?))).map(&mut fetch).transpose()?);
        }
        Ok(show::summary(vector, &ends, line))
    }

    fn statistics_line(&mut self, vector: &TypedVector, ty: ScalarType, span: Span) -> Ran<Option<String>> {
        let found = self.statistics(vector, false, span)?;
        let near = |end: f64| if ty.is_float() { Scalar::float(ty, end) } else { Scalar::integer(ty, end as i64) };
        let mut ends = [found.low, found.high].map(near);
        // A float64 cannot hold every int64.
        if ty == ScalarType::I64 && found.low.abs().max(found.high.abs()) >= (1_u64 << f64::MANTISSA_DIGITS) as f64 {
            let exact = |bytes: &[u8]| {
                let all = bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes);
                [all.clone().min(), all.max()].map(|end| Scalar::integer(ty, end.unwrap_or(0)))
            };
            ends = self.runtime(span, |runtime| runtime.read(&vector.data, exact))?;
        }
        Ok(show::statistics_line(&found, ends))
    }
}
