//! Numbers that stay on the device until host code needs them, and the arithmetic on them.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use sarek::deferred::{Deferred, Source};
use sarek::element::{Element, build};
use sarek::ir::FloatMode;
use sarek::scalar::Op;
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, ScalarType, Span};
use spoc_runtime::Runtime;

use super::evaluator::Evaluator;
use super::usage::Reach;
use crate::error::Result;
use crate::launch::{KernelCall, Launcher};
use crate::value::{Delayed, TypedVector, compute, scalar};

/// Every thread of a kernel does a number's arithmetic, and each formula is compiled anew, so a longer one is fetched.
const MOST_OPERATIONS: usize = 8;

/// What becomes of a number that is fetched.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fetch {
    /// It is an ordinary number from then on.
    ForGood,
    /// Kernels go on loading it, as they will when they are replayed.
    AsACopy,
}

fn operations_in(value: &Value) -> usize {
    match value.on_a_device().map(|number| number.source()) {
        Some(Source::Op { operands, .. }) => 1 + operands.iter().map(operations_in).sum::<usize>(),
        _ => 0,
    }
}

fn is_an_assigned_formula(value: &Value) -> bool {
    value.on_a_device().is_some_and(|number| number.earlier.get().is_some()) && operations_in(value) > 0
}

fn type_of(value: &Value) -> Result<ScalarType> {
    if let Value::Deferred(number) = value { Ok(number.ty) } else { Ok(scalar(value)?.ty) }
}

pub(super) fn has_function(value: &Value) -> bool {
    matches!(value, Value::Function(_)) || matches!(value, Value::Tuple(parts) if parts.iter().any(has_function))
}

/// Replaces the numbers that have become ordinary.
pub(super) fn plain(value: &Value) -> Value {
    value.map_leaves(Value::current)
}

impl Evaluator<'_, '_> {
    pub(super) fn operation(&mut self, op: Op, values: &[Value], span: Span) -> Result<Value> {
        if !values.iter().any(|value| matches!(value, Value::Deferred(_))) {
            return compute(op, values, span);
        }
        // A formula that builds on a mutable's would have a new form in each trip of a loop, and each form is compiled.
        if self.launcher.tape.is_none() {
            for value in values.iter().filter(|value| is_an_assigned_formula(value)) {
                self.fetch(value, Fetch::ForGood, span)?;
            }
        }
        let ty = op.result(type_of(&values[values.len() - 1])?);
        if values.iter().any(|value| value.on_a_device().is_some()) && self.device_can_do(op, values, ty, span)? {
            let is_short = |operands: &[Value]| operands.iter().map(operations_in).sum::<usize>() < MOST_OPERATIONS;
            let mut operands: Rc<[Value]> = values.iter().map(Value::current).collect();
            if !is_short(&operands) {
                operands = operands.iter().map(|operand| self.worked_out(operand, span)).collect::<Result<_>>()?;
            }
            if is_short(&operands) {
                return Ok(self.defer(ty, Source::Op { op, operands, span }));
            }
        }
        let known = values.iter().map(|value| self.fetch(value, Fetch::ForGood, span));
        let result = compute(op, &known.collect::<Result<Vec<_>>>()?, span)?;
        Ok(match &mut self.launcher.tape {
            Some(tape) if values.iter().any(|value| tape.follows(value)) => {
                tape.follow_result(op, values, span, result)
            }
            _ => result,
        })
    }

    /// Whether the cell's device would give the same bits as the host, and could not fail.
    fn device_can_do(&mut self, op: Op, values: &[Value], result: ScalarType, span: Span) -> Result<bool> {
        let (ty, device) = (type_of(&values[0])?, self.launcher.default_device(self.user_span(span))?);
        Ok(op.is_exactly_specified(ty)
            && !(op.is_shift() || op == Op::Rem || op == Op::Pow || op.needs_nonzero_divisor(ty))
            && self.launcher.options.floats != FloatMode::Fast
            && device.limits.strict_floats
            && (device.limits.float64 || ![ty, result].contains(&ScalarType::F64)))
    }

    fn defer(&mut self, ty: ScalarType, source: Source) -> Value {
        let number = Deferred::new(ty, source);
        self.register(&number);
        Value::Deferred(number)
    }

    fn register(&mut self, number: &Rc<Deferred>) {
        self.on_devices.retain(|own| own.upgrade().is_some_and(|own| own.is_on_a_device()));
        if !self.on_devices.iter().any(|own| own.as_ptr() == Rc::as_ptr(number)) {
            self.on_devices.push(Rc::downgrade(number));
        }
    }

    pub(super) fn numbers_on_devices(&self) -> Vec<Rc<Deferred>> {
        self.on_devices.iter().filter_map(Weak::upgrade).filter(|own| own.is_on_a_device()).collect()
    }

    /// The only element of a vector that nothing will write to, as numbers that stay where they are.
    pub(super) fn deferred_element(&mut self, vector: &Value, element: &Element) -> Value {
        let mut fields = 0;
        build(&element.ty, &mut Scalar::zero).map_leaves(|leaf| {
            // A `unit` takes no room in an element.
            let Some(Scalar { ty, .. }) = leaf.scalar() else { return Value::Unit };
            fields += 1;
            self.defer(ty, Source::Field { vector: vector.clone(), field: fields - 1 })
        })
    }

    /// Gives a value in which host code can look at every number, except for those that a function has captured.
    pub(super) fn known(&mut self, value: Value, span: Span) -> Result<Value> {
        if !value.has_deferred() {
            return Ok(value);
        }
        value.try_map_leaves(&mut |leaf| {
            self.launcher.tape.iter_mut().for_each(|tape| tape.expect(leaf));
            self.fetch(leaf, Fetch::ForGood, span)
        })
    }

    pub(super) fn off_the_device(&mut self, leaf: &Value, span: Span) -> Result<Value> {
        if leaf.on_a_device().is_some() { self.fetch(leaf, Fetch::ForGood, span) } else { Ok(leaf.clone()) }
    }

    pub(super) fn fetch_all(&mut self, span: Span) -> Result<()> {
        let numbers = self.numbers_on_devices().into_iter().map(Value::Deferred);
        numbers.into_iter().try_for_each(|number| self.fetch(&number, Fetch::ForGood, span).map(drop))
    }

    pub(super) fn fetch(&mut self, value: &Value, how: Fetch, span: Span) -> Result<Value> {
        let Value::Deferred(number) = value else { return Ok(value.clone()) };
        match number.source() {
            Source::Known(value) | Source::Followed { value, .. } => Ok(value),
            Source::Field { vector, field } => {
                if let Some(id) = Delayed::pending_id(&vector) {
                    self.run_total(id, how == Fetch::ForGood)?;
                }
                let scalars = match number.known() {
                    Some(known) => return Ok(known),
                    None => self.fetch_element(&vector, how, span)?,
                };
                Ok(Value::Scalar(scalars[field]))
            }
            Source::Op { op, operands, span: at } => {
                let operands = operands.iter().map(|operand| self.fetch(operand, how, span));
                let result = compute(op, &operands.collect::<Result<Vec<_>>>()?, at)?;
                if how == Fetch::ForGood {
                    number.become_known(result.clone());
                }
                Ok(result)
            }
        }
    }

    pub(super) fn fetch_element(&mut self, vector: &Value, how: Fetch, span: Span) -> Result<Vec<Scalar>> {
        let stored = TypedVector::of(vector).ok_or_else(|| Diagnostic::bug("a total that was never computed"))?;
        let bytes = self.read_a_number(span, |runtime| runtime.patiently(|runtime| runtime.fetch(&stored.data)))?;
        let scalars: Vec<_> = stored.element.scalars(&bytes).collect();
        for number in self.numbers_on_devices().into_iter().filter(|_| how == Fetch::ForGood) {
            if let Source::Field { vector, field } = number.source()
                && TypedVector::of(&vector).is_some_and(|own| own.data.region() == stored.data.region())
            {
                number.become_known(Value::Scalar(scalars[field]));
            }
        }
        Ok(scalars)
    }

    /// Calls the runtime for a wait that a loop may be able to do without, once it is recorded.
    pub(super) fn read_a_number(
        &mut self,
        span: Span,
        read: impl FnOnce(&mut Runtime) -> Result<Vec<u8>, spoc_runtime::Error>,
    ) -> Result<Vec<u8>> {
        let before = self.launcher.state.runtime.counts.interventions;
        let bytes = self.runtime(span, read);
        self.reads_of_numbers += self.launcher.state.runtime.counts.interventions - before;
        bytes
    }

    /// Fetches the numbers that a launch may read, and says whether there were any.
    pub(super) fn fetch_for(&mut self, call: &KernelCall) -> Result<bool> {
        let numbers = if self.on_devices.is_empty() { vec![] } else { Reach::of(call.values).numbers };
        numbers.iter().try_for_each(|number| self.fetch(number, Fetch::ForGood, call.user_span).map(drop))?;
        Ok(!numbers.is_empty())
    }

    /// If `lower` fails, it is tried again with the numbers fetched. An array's size, for one, must be known at launch.
    pub(super) fn lowering<T>(&mut self, call: &KernelCall, lower: impl Fn(&mut Launcher) -> Result<T>) -> Result<T> {
        match lower(self.launcher) {
            Err(_) if self.fetch_for(call)? => lower(self.launcher),
            outcome => outcome,
        }
    }

    /// Sets a mutable, which may outlive a phrase that fails. So each of its numbers notes a value to fall back on.
    pub(super) fn set_mutable(&mut self, mutable: &Rc<RefCell<Value>>, value: Value, span: Span) -> Result<Value> {
        if has_function(&value) && !span.is_library() {
            self.fetch_all(span)?;
        }
        if value.has_deferred() {
            self.note_earlier(&mutable.borrow(), &value);
        }
        self.launcher.tape.iter_mut().for_each(|tape| tape.changed.add_mutable(mutable));
        Ok(mutable.replace(value))
    }

    fn note_earlier(&mut self, old: &Value, new: &Value) {
        if let Value::Tuple(parts) = new {
            old.parts().iter().zip(parts.iter()).for_each(|(old, new)| self.note_earlier(old, new));
        } else if let Some(number) = new.on_a_device() {
            let earlier = match old {
                Value::Deferred(old) => old.on_the_host().and_then(|own| own.scalar()).or(old.earlier.get()),
                _ => old.scalar(),
            };
            number.earlier.set(earlier.or(Some(Scalar::zero(number.ty))));
            self.register(number);
        }
    }
}
