//! The host's arithmetic in one trip.

use sarek::scalar::Op;
use sarek::value::Value;
use sarek::{Scalar, Span};

use crate::value::compute;

pub(super) enum Operand {
    Step(usize),
    Constant(Value),
}

pub(super) enum Step {
    Counter,
    /// One of the numbers in the loop's mutables, at the start of the trip.
    Carried(usize),
    Op(Op, Vec<Operand>, Span),
    /// The trip is like the recorded one only if this step has this value.
    Expect(usize, Scalar),
}

/// A scalar of a launch that takes its value from a step.
pub(super) struct Varying {
    pub work: usize,
    pub position: usize,
    pub step: usize,
}

#[derive(Default)]
pub(super) struct Script {
    pub steps: Vec<Step>,
    /// In the order of the launches.
    pub varying: Vec<Varying>,
    /// The numbers in the loop's mutables at the end of the trip.
    pub carried: Vec<Operand>,
}

impl Script {
    /// Advances `numbers` by a trip, and adds its launches' scalars to `scalars`. If the trip would differ from the
    /// recorded one, or fail, it gives `None` and changes neither. `values` is only room to work in.
    pub fn run(
        &self,
        counter: Option<Scalar>,
        numbers: &mut Vec<Value>,
        scalars: &mut Vec<Scalar>,
        values: &mut Vec<Value>,
    ) -> Option<()> {
        let read = |values: &[Value], operand: &Operand| match operand {
            Operand::Step(step) => values[*step].clone(),
            Operand::Constant(value) => value.clone(),
        };
        values.clear();
        for step in &self.steps {
            values.push(match step {
                Step::Counter => Value::Scalar(counter?),
                Step::Carried(position) => numbers[*position].clone(),
                Step::Op(op, operands, span) => {
                    let room: [_; 3] =
                        std::array::from_fn(|at| operands.get(at).map_or(Value::Unit, |own| read(values, own)));
                    compute(*op, &room[..operands.len()], *span).ok()?
                }
                Step::Expect(step, wanted) => (values[*step].scalar()? == *wanted).then_some(Value::Unit)?,
            });
        }
        scalars.extend(self.varying.iter().filter_map(|own| values[own.step].scalar()));
        numbers.clear();
        numbers.extend(self.carried.iter().map(|operand| read(values, operand)));
        Some(())
    }
}
