//! The built-in `assert_close`, which compares two vectors within a tolerance.

use sarek::{Diagnostic, Scalar, ScalarType};

use super::evaluator::Evaluator;
use crate::error::Result;
use crate::value::{Argument, Arguments, text};

/// The relative tolerance and the absolute one, where they are not given. For a float, the first allows at least two
/// steps from 1 to the next float above it. Integers must match exactly.
fn tolerances(ty: ScalarType, [relative, absolute]: [Option<f64>; 2]) -> [f64; 2] {
    let defaults =
        if ty.is_float() { [f64::max(1e-5, 4.0 * (1.0 - Scalar::below_one(ty).to_f64())), 1e-6] } else { [0.0; 2] };
    [relative.unwrap_or(defaults[0]), absolute.unwrap_or(defaults[1])]
}

/// Returns how far `got` is outside the tolerances, or `None` if it is within them.
fn excess(got: Scalar, want: Scalar, [relative, absolute]: [f64; 2]) -> Option<f64> {
    let distance = match (got.to_f64(), want.to_f64()) {
        _ if !got.ty.is_float() => got.to_i128().abs_diff(want.to_i128()) as f64,
        (got, want) if got == want => return None,
        (got, want) if got.is_finite() && want.is_finite() => (got - want).abs(),
        _ => return Some(f64::INFINITY),
    };
    let allowed = absolute + relative * want.to_f64().abs();
    if distance <= allowed { None } else { Some(distance - allowed) }
}

impl Evaluator<'_, '_> {
    pub(super) fn assert_close(&mut self, arguments: &Arguments) -> Result<()> {
        let (got, want, span) = (arguments.positional[0].vector()?, arguments.positional[1].vector()?, arguments.span);
        let (sizes, wanted_sizes) = (got.sizes(), want.sizes());
        let fold_alike = sizes.folds_into(&wanted_sizes) || wanted_sizes.folds_into(&sizes);
        if !fold_alike || sizes.matrix() != wanted_sizes.matrix() {
            return self.fail(Diagnostic::error(
                span,
                format!("the shapes differ: got {}, wanted {}", sizes.in_words(), wanted_sizes.in_words()),
            ));
        }
        let [relative, absolute] = ["rtol", "atol"].map(|label| arguments.label(label).map(Argument::scalar));
        let given = [relative.transpose()?, absolute.transpose()?].map(|tolerance| tolerance.map(Scalar::to_f64));
        let element = &got.element;
        let by_field: Vec<_> = element.fields.iter().map(|field| tolerances(field.ty, given)).collect();
        let compare = |[got, want]: [&[u8]; 2]| {
            let (mut count, mut worst) = (0, None::<(usize, f64)>);
            let pairs = got.chunks_exact(element.size.max(1)).zip(want.chunks_exact(element.size.max(1)));
            for (index, (got, want)) in pairs.enumerate() {
                let numbers = element.scalars(got).zip(element.scalars(want)).zip(&by_field);
                let excesses = numbers.filter_map(|((got, want), own)| excess(got, want, *own));
                if let Some(excess) = excesses.reduce(f64::max) {
                    count += 1;
                    worst = worst.filter(|(_, most)| *most >= excess).or(Some((index, excess)));
                }
            }
            worst.map(|(index, _)| {
                (
                    count,
                    index as u64,
                    [got, want].map(|all| text(&element.decode(&all[index * element.size..]), &element.ty)),
                )
            })
        };
        let Some((count, index, [found, wanted])) =
            self.runtime(span, |runtime| runtime.read_all([&got.data, &want.data], compare))?
        else {
            return Ok(());
        };
        let place = match sizes.position(index)[..] {
            [index] => format!("index {index}"),
            [row, column] => format!("row {row}, column {column}"),
            _ => sizes.position_text(index),
        };
        let error = Diagnostic::error(
            span,
            format!("{count} of {} {} not close", sizes.in_words(), if count == 1 { "is" } else { "are" }),
        );
        self.fail(error.note(format!("the worst is at {place}: got {found}, wanted {wanted}")))
    }
}
