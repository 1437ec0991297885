//! Calling a kernel as it was last called, but for its numbers and the addresses of its arrays.

use std::sync::atomic::Ordering::Relaxed;

use sarek::value::Value;
use sarek::{ScalarType, Sizes};
use spoc_engine::value::TypedVector;
use spoc_engine::{Repeat, Result, State};
use spoc_runtime::Runtime;

use super::datum::{Call, Datum, ElementType};
use super::values::number;

pub(super) struct Shortcut {
    /// Its vectors are its own. Between calls they are withdrawn, and keep no array alive.
    repeat: Repeat,
    slots: Vec<Slot>,
    labels: Vec<String>,
    device: Option<String>,
}

enum Slot {
    /// A larger one may have another type.
    Integer,
    Float,
    Array(ElementType, Sizes),
    /// Labels shape the launch, so they must not change.
    Label(i128),
}

/// The code may rely on it. An empty vector has no address to change.
fn are_apart(leaves: &[Value]) -> bool {
    let vectors = || leaves.iter().filter_map(TypedVector::of).map(|own| &own.data);
    vectors().enumerate().all(|(at, a)| a.length() > 0 && vectors().take(at).all(|b| !a.region().overlaps(&b.region())))
}

impl Shortcut {
    /// For a call that has just made this launch, and moved none of its arrays.
    pub fn of(call: &Call, mut repeat: Repeat, runtime: &mut Runtime) -> Option<Shortcut> {
        let positional = call.arguments.len() - call.labels.len();
        let slot = |(at, datum): (usize, &Datum)| match (datum, at < positional) {
            (Datum::Integer(value), false) => Some(Slot::Label(*value)),
            (Datum::Integer(value), true) if ScalarType::I32.holds(*value) => Some(Slot::Integer),
            (Datum::Float(_), true) => Some(Slot::Float),
            (Datum::Array(array), true) => Some(Slot::Array(array.element.clone(), array.sizes)),
            _ => None,
        };
        let slots = call.arguments.iter().enumerate().map(slot).collect::<Option<_>>()?;
        (are_apart(&repeat.leaves) && !runtime.has_a_chosen_device()).then_some(())?;
        for (datum, leaf) in call.arguments.iter().zip(&mut repeat.leaves) {
            let Datum::Array(array) = datum else { continue };
            let element = TypedVector::of(leaf)?.element.clone();
            // SAFETY: it is withdrawn at once.
            let data =
                unsafe { runtime.borrow(array.address(), element.size, array.sizes.length(), Box::new(())) }.ok()?;
            runtime.withdraw(&data);
            *leaf = TypedVector { data: data.reshaped(array.sizes).unwrap_or(data), element }.into_value();
        }
        Some(Shortcut { repeat, slots, labels: call.labels.clone(), device: call.device.clone() })
    }

    /// Says whether the call suits it, and so has been made.
    pub fn take(&mut self, call: &Call, state: &mut State) -> Result<bool> {
        let is_alike = (&call.labels, &call.device, call.arguments.len())
            == (&self.labels, &self.device, self.slots.len())
            && !state.runtime.has_a_chosen_device()
            && self.fill(call, &mut state.runtime).is_some();
        let launched =
            if is_alike { state.ask(self.repeat.span, |runtime| self.repeat.launch(runtime)) } else { Ok(()) };
        for (at, leaf) in self.repeat.leaves.iter().enumerate() {
            TypedVector::of(leaf).iter().for_each(|own| state.runtime.withdraw(&own.data));
            if is_alike && let Some(Datum::Array(array)) = call.arguments.get(at) {
                array.lease.is_written.fetch_or(self.repeat.writes(at), Relaxed);
            }
        }
        launched.map(|()| is_alike)
    }

    fn fill(&mut self, call: &Call, runtime: &mut Runtime) -> Option<()> {
        for (at, (slot, datum)) in self.slots.iter().zip(&call.arguments).enumerate() {
            match (slot, datum, self.repeat.leaves.get_mut(at)) {
                (Slot::Label(own), Datum::Integer(given), _) if own == given => {}
                (Slot::Integer, Datum::Integer(given), _) if !ScalarType::I32.holds(*given) => return None,
                (Slot::Integer, Datum::Integer(_), Some(Value::Scalar(own)))
                | (Slot::Float, Datum::Float(_), Some(Value::Scalar(own))) => {
                    *own = number(datum, own.ty, self.repeat.span)?.ok()?;
                }
                (Slot::Array(element, sizes), Datum::Array(array), Some(leaf))
                    if (element, sizes) == (&array.element, &array.sizes) =>
                {
                    // SAFETY: the call holds the array's lease, and `take` withdraws the vector again.
                    unsafe { runtime.borrow_again(&TypedVector::of(leaf)?.data, array.address()) }?;
                }
                _ => return None,
            }
        }
        (are_apart(&self.repeat.leaves) && self.repeat.holds(runtime)).then_some(())
    }
}
