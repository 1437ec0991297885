//! A vector of several axes as text: the corners of its first and last slices, in rows and columns.

use sarek::Sizes;
use sarek::format::one_line;
use sarek::types::Type;
use sarek::value::Value;
use spoc_engine::value::{TypedVector, text};

use super::summary::indices_shown;

/// An axis is shown whole up to the first number. A longer one shows the second number of indices at each end.
const COLUMNS: (u64, u64) = (12, 4);
const ROWS_OF_A_MATRIX: (u64, u64) = (12, 4);
const ROWS_OF_A_SLICE: (u64, u64) = (7, 3);
const MOST_SLICES: u64 = 8;
/// The lines that the slices and their labels may take together.
const MOST_LINES: u64 = 32;
/// Wider rows would wrap in a notebook, so they lose more of their columns.
const WIDEST_ROW: usize = 100;
/// Two elements of this width still fit in a row.
const WIDEST_ELEMENT: usize = 45;
const BETWEEN_COLUMNS: &str = "  ";

/// The indices that are shown of a vector with several axes and at least one element. The axes before the last two are
/// folded into one, of slices. `None` stands for the indices that are left out.
pub(super) struct Corners {
    sizes: Sizes,
    /// The numbers of rows and columns that a slice has.
    shape: [u64; 2],
    slices: Vec<Option<u64>>,
    rows: Vec<Option<u64>>,
    columns: Vec<Option<u64>>,
}

impl Corners {
    pub fn of(sizes: Sizes) -> Option<Corners> {
        let &shape = sizes.axes().last_chunk().filter(|_| sizes.length() > 0)?;
        let slices = sizes.length() / (shape[0] * shape[1]);
        let rows = indices_shown(shape[0], if slices == 1 { ROWS_OF_A_MATRIX } else { ROWS_OF_A_SLICE });
        let most_slices = (MOST_LINES / (rows.len() as u64 + 1)).clamp(1, MOST_SLICES);
        let slices = indices_shown(slices, (most_slices, most_slices / 2));
        Some(Corners { sizes, shape, slices, rows, columns: indices_shown(shape[1], COLUMNS) })
    }

    /// The flat indices of the elements that `lines` needs, in order.
    pub fn places(&self) -> Vec<u64> {
        let [height, width] = self.shape;
        let rows = self.slices.iter().flatten().flat_map(|at| self.rows.iter().flatten().map(move |r| at * height + r));
        rows.flat_map(|row| self.columns.iter().flatten().map(move |column| row * width + column)).collect()
    }

    /// Lays out the elements at `places`.
    pub fn lines(&self, elements: &[Value], ty: &Type) -> Vec<String> {
        let mut elements = elements.iter().map(|value| Entry::of(value, ty));
        let mut table = vec![];
        for row in self.slices.iter().flatten().flat_map(|_| &self.rows) {
            let mut entry = |column: &Option<u64>| row.and(*column).and_then(|_| elements.next());
            table.push(self.columns.iter().map(|column| entry(column).unwrap_or(Entry::left_out(ty))).collect());
        }
        let mut rows = fitted(table, ty).into_iter();

        let mut lines = vec![];
        for slice in &self.slices {
            match slice {
                Some(slice) => lines.extend(self.label(*slice).into_iter().chain(rows.by_ref().take(self.rows.len()))),
                None => lines.push("…".into()),
            }
        }
        lines
    }

    /// Names a slice by its leading indices, as in "(3, 5, :, :)". A matrix needs no label.
    fn label(&self, slice: u64) -> Option<String> {
        let position = self.sizes.position(slice * self.shape[0] * self.shape[1]);
        let leading: String = position[..position.len() - 2].iter().map(|index| format!("{index}, ")).collect();
        (!leading.is_empty()).then(|| format!("({leading}:, :)"))
    }
}

/// The names of a record's fields are given once, in the heading, so that more elements fit in a row.
pub(super) fn heading(vector: &TypedVector) -> String {
    let Some(record) = vector.element.ty.declared().filter(|own| !own.is_variant) else { return vector.heading() };
    let names: Vec<_> = record.members.iter().map(|field| &*field.name).collect();
    format!("{}, each ({})", vector.heading(), names.join(", "))
}

/// An element's text, split where its column lines up. That is after a number's whole part, and before anything else.
#[derive(Clone)]
struct Entry([String; 2]);

impl Entry {
    fn of(value: &Value, ty: &Type) -> Entry {
        let whole = match ty.declared().filter(|own| !own.is_variant) {
            Some(record) => {
                let fields = value.parts().iter().zip(&record.members).map(|(part, field)| text(part, &field.ty));
                format!("({})", fields.collect::<Vec<_>>().join(", "))
            }
            None => text(value, ty),
        };
        Entry::split(&one_line(&whole, WIDEST_ELEMENT), ty)
    }

    fn left_out(ty: &Type) -> Entry {
        Entry::split("…", ty)
    }

    fn split(whole: &str, ty: &Type) -> Entry {
        let at = match ty.scalar() {
            Some(number) if number.is_float() => whole.find(['.', 'e']).unwrap_or(whole.len()),
            Some(_) => whole.len(),
            None => 0,
        };
        Entry([whole[..at].into(), whole[at..].into()])
    }
}

/// Writes a table's rows, and leaves out its middle columns until they fit.
fn fitted(mut table: Vec<Vec<Entry>>, ty: &Type) -> Vec<String> {
    loop {
        let (rows, columns) = (aligned(&table), table[0].len());
        if columns <= 2 || rows.iter().all(|row| row.chars().count() <= WIDEST_ROW) {
            return rows;
        }
        let ends = ((columns - 2) / 2).max(1);
        for row in &mut table {
            row.splice(ends..columns - ends, [Entry::left_out(ty)]);
        }
        if columns == 3 {
            return aligned(&table);
        }
    }
}

fn aligned(table: &[Vec<Entry>]) -> Vec<String> {
    let widest = |column: usize, part: usize| table.iter().map(|row| row[column].0[part].chars().count()).max();
    let widths: Vec<_> = (0..table[0].len()).map(|at| [0, 1].map(|part| widest(at, part).unwrap_or(0))).collect();
    let padded = |(Entry([before, after]), [left, right]): (&Entry, &[usize; 2])| {
        format!("{BETWEEN_COLUMNS}{before:>left$}{after:<right$}")
    };
    table.iter().map(|row| row.iter().zip(&widths).map(padded).collect::<String>().trim_end().into()).collect()
}
