//! Printing and plotting. Each waits for the devices first, so that nothing shows after a fault.

use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Name, Span, format};

use super::call::Arguments;
use super::{Host, Ran};
use crate::plot::{Captions, Chart, Ticks, vectors};
use crate::statistics::Numbers;
use crate::vector::TypedVector;
use crate::{Output, show};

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

    pub(super) fn plot(&mut self, arguments: &Arguments) -> Ran<()> {
        let subject = arguments.positional[0];
        let [title, x, y] = ["title", "xlabel", "ylabel"].map(|label| arguments.label(label).map(|text| text.text()));
        let captions = Captions { title: title.or(subject.node.name().cloned()), x, y };
        let vector = subject.vector()?;
        if vector.element.ty.scalar().is_none() {
            let message = format!(
                "`plot` draws numbers, and the elements of {} are `{}`",
                subject.described(),
                vector.element.ty
            );
            return self.fail(Diagnostic::error(subject.node.span, message));
        }
        self.draw(vector, &captions, arguments.span)
    }

    fn draw(&mut self, vector: &TypedVector, captions: &Captions, span: Span) -> Ran<()> {
        let Some(ty) = vector.element.ty.scalar() else { return Ok(()) };
        let (length, shape) =
            (vector.data.length() as usize, vector.data.shape().map(|(rows, cols)| [rows as usize, cols as usize]));
        let reduce = |bytes: &[u8]| match shape.filter(|_| length > 0).map(|own| (own, vectors::cells_for_image(own))) {
            Some((shape, cells)) => vectors::image(&Numbers { ty, bytes }.cells(shape, cells), shape, cells),
            None => {
                vectors::line(&Numbers { ty, bytes }.cells([1, length], [1, vectors::cells_for_line(length)]), length)
            }
        };
        let series = vec![self.runtime(span, |runtime| runtime.read(&vector.data, reduce))?];
        let chart = Chart { captions: captions.clone(), ticks: [Ticks::Whole, Ticks::Any], series, ..Chart::default() };
        self.session.screen.show(Output::Shown(chart.display(self.session.screen.wants_pictures)?));
        Ok(())
    }

    /// The value of a cell's last expression.
    pub fn show_value(&mut self, value: &Value, ty: &Type, name: Option<&Name>, span: Span) -> Ran<()> {
        self.runtime(span, |runtime| runtime.sync())?;
        let shown = match (value, TypedVector::of(value)) {
            (Value::Unit, _) => return Ok(()),
            (_, Some(vector)) => {
                self.runtime(span, |runtime| runtime.read(&vector.data, |bytes| show::summary(vector, bytes)))?
            }
            (Value::Function(_) | Value::Foreign(_), _) => format!("{} : {}", show::text(value, ty), ty).into(),
            _ => show::text(value, ty).into(),
        };
        self.session.screen.show(Output::Value(shown));
        let captions = Captions { title: name.cloned(), x: None, y: None };
        TypedVector::of(value).map_or(Ok(()), |vector| self.draw(vector, &captions, span))
    }
}
