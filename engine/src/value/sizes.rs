//! The sizes of vectors: when they are allowed, when two agree, and how the library sees them.

use sarek::limits::AXES;
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, ScalarType, Sizes, Span};

use crate::error::{Error, Result};

/// Fails if the sizes are beyond the limits on a shape.
pub fn checked_sizes(axes: &[u64], span: Span) -> Result<Sizes> {
    Sizes::new(axes).map_err(|message| Error::bad_call(Diagnostic::error(span, message)))
}

/// Checks that two vectors can be paired element by element, and returns the sizes that they share. If one is the other
/// with its leading axes folded into one, as a flat vector always is, it takes the other's shape.
pub fn common_sizes([first, second]: [Sizes; 2], span: Span) -> Result<Sizes> {
    let differ_in = |what: &str| {
        let message = format!("these vectors differ in {what}: {} and {}", first.in_words(), second.in_words());
        Diagnostic::error(span, message)
    };
    if first.folds_into(&second) {
        Ok(first)
    } else if second.folds_into(&first) {
        Ok(second)
    } else if first.length() != second.length() {
        Err(Error::bad_call(differ_in("length")))
    } else {
        let remedies =
            if first.rank().max(second.rank()) > 2 { "`view` or `permute`" } else { "`reshape` or `transpose`" };
        let advice = format!("if that is meant, give one the other's shape with {remedies}");
        Err(Error::bad_call(differ_in("shape").note(advice)))
    }
}

pub(crate) fn size_value(size: u64) -> Value {
    Value::Scalar(Scalar::integer(ScalarType::I64, size as i64))
}

/// Converts sizes to the library's tuple: the length, and then six axes, of which the leading ones are -1 if absent.
pub(crate) fn sizes_value(sizes: Sizes) -> Value {
    let absent = std::iter::repeat_n(u64::MAX, AXES - sizes.rank());
    Value::Tuple(
        [sizes.length()].into_iter().chain(absent).chain(sizes.axes().iter().copied()).map(size_value).collect(),
    )
}

/// Undoes `sizes_value`.
pub(crate) fn sizes_in(value: &Value) -> Result<Sizes> {
    let axes: [_; AXES] = std::array::from_fn(|at| value.parts()[1 + at].scalar().map_or(u64::MAX, |size| size.bits));
    let absent = axes.iter().take_while(|size| **size == u64::MAX).count();
    Sizes::new(&axes[absent..]).map_err(|why| Diagnostic::bug(why).into())
}
