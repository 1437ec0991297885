//! A vector that is to be saved.

use std::io;

use sarek::ScalarType;
use sarek::element::Element;
use sarek::types::Type;

use crate::error::invalid;

/// The elements of a vector, as they lie in memory.
#[derive(Clone, Copy)]
pub struct Values<'a> {
    pub element: &'a Element,
    pub shape: &'a [u64],
    pub bytes: &'a [u8],
}

impl Values<'_> {
    /// The rows and columns, with the leading axes folded into the rows. `None` if there is only one axis.
    pub(crate) fn matrix(&self) -> Option<(u64, u64)> {
        let (cols, leading) = self.shape.split_last().filter(|(_, leading)| !leading.is_empty())?;
        Some((leading.iter().product(), *cols))
    }

    /// How many elements make one row of a table: a row of a matrix of numbers, and otherwise one. A row is flat, so
    /// elements with nested parts are refused.
    pub(crate) fn in_a_table_row(&self) -> io::Result<u64> {
        let ty = &self.element.ty;
        if ty.components().is_some_and(|parts| parts.iter().any(|part| part.scalar().is_none())) {
            return invalid(format!("a row holds numbers, and `{ty}` has other parts; save it as .npy"));
        }
        Ok(self.matrix().filter(|_| ty.scalar().is_some()).map_or(1, |(_, cols)| cols))
    }
}

/// The type of both parts, if this is a record that files hold as a complex number.
pub(crate) fn complex_part(ty: &Type) -> Option<ScalarType> {
    let [re, im] = &ty.declared()?.members[..] else { return None };
    let is_complex = (&*re.name, &*im.name) == ("re", "im") && re.ty == im.ty;
    re.ty.scalar().filter(|part| is_complex && part.is_float() && !part.is_narrow_float())
}
