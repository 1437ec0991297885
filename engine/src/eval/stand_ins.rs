//! The small launches that do the host's part of a recorded trip, where the host would have to wait for the device.

use sarek::deferred::Source;
use sarek::element::Element;
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{ScalarType, Span};

use super::evaluator::Evaluator;
use super::numbers::Fetch;
use crate::error::Result;
use crate::value::{TypedVector, scalar};

/// Each takes a launch, so with more of them a replay would be slower than the interpreter.
const MOST_ELEMENTS_READ: usize = 8;

impl Evaluator<'_, '_> {
    /// In a recording, the device works out a formula that would otherwise grow. Any other value is left as it is.
    pub(super) fn worked_out(&mut self, leaf: &Value, span: Span) -> Result<Value> {
        match leaf {
            Value::Deferred(number) if matches!(number.source(), Source::Op { .. }) && self.is_recording() => {
                let (ty, device) = (Type::Scalar(number.ty), self.launcher.default_device(span)?);
                let copy = self.library_call("carried_number", vec![(ty.clone(), leaf.clone())], device, span)?;
                Ok(self.deferred_element(&copy, &Element::new(&ty)))
            }
            other => Ok(other.clone()),
        }
    }

    /// Reads a vector's element. In a recording it stays on the device, since a replay could not wait for it.
    pub(super) fn read_element(&mut self, element: TypedVector, span: Span) -> Result<Value> {
        if !span.is_library() && self.is_recording() {
            let device = self.launcher.default_device(span)?;
            if let Some(tape) = self.launcher.tape.as_mut().filter(|tape| tape.elements_read < MOST_ELEMENTS_READ)
                && self.launcher.state.runtime.is_at_hand(&element.data, &device)
            {
                tape.elements_read += 1;
                let (ty, vector) =
                    (Type::buffer(Head::VectorSpace, element.element.ty.clone()), element.clone().into_value());
                let copy = self.library_call("element_read", vec![(ty, vector)], device, span)?;
                return Ok(self.deferred_element(&copy, &element.element));
            }
        }
        Ok(element.element.decode(&self.read_a_number(span, |runtime| runtime.peek(&element.data))?))
    }

    /// Whether a condition holds. In a recording, the device is made to test one that it has, provided that nothing has
    /// changed yet: if the test fails in a replay, the interpreter makes that trip from its start.
    pub(super) fn is_true(&mut self, condition: Value, span: Span) -> Result<bool> {
        let can_start_again = |this: &Self| {
            this.launcher.tape.as_ref().is_some_and(|tape| tape.can_start_again(&this.launcher.state.runtime))
        };
        if !(condition.on_a_device().is_some() && self.is_recording() && can_start_again(self)) {
            return Ok(scalar(&self.known(condition, span)?)?.is_true());
        }
        let (reads, truth) = (self.reads_of_numbers, Type::Scalar(ScalarType::Bool));
        let (expected, device) = (self.fetch(&condition, Fetch::AsACopy, span)?, self.launcher.default_device(span)?);
        self.library_call("loop_condition", vec![(truth.clone(), condition), (truth, expected.clone())], device, span)?;
        if let Some(tape) = &mut self.launcher.tape {
            tape.interventions += self.reads_of_numbers - reads;
            tape.note_condition(&self.launcher.state.runtime);
        }
        Ok(scalar(&expected)?.is_true())
    }
}
