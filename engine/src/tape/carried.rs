//! What one trip of a loop hands to the next: the mutables that it assigns, and the vectors that it swaps.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use sarek::deferred::{Deferred, Source};
use sarek::element::Element;
use sarek::value::Value;
use sarek::{Name, Scalar, ScalarType};
use spoc_runtime::{Round, VectorMark};

use crate::value::TypedVector;

/// A trip that goes through a longer list has too many launches to be replayed anyway.
const MOST_IN_A_LIST: usize = 256;

/// It keeps nothing alive, so what a trip has made for itself is gone from it when the trip ends.
#[derive(Default)]
pub(crate) struct Carried {
    mutables: Vec<Weak<RefCell<Value>>>,
    swapped: Vec<VectorMark>,
}

/// All that is carried between two trips, except for the values of the host's numbers.
#[derive(Clone, PartialEq)]
pub(crate) struct Snapshot {
    mutables: Vec<Held>,
    swapped: Vec<VectorMark>,
}

#[derive(Clone, PartialEq)]
enum Held {
    Number,
    Vector(Stored),
    /// A number in a vector on the device.
    Field(Stored, usize, ScalarType),
    Text(Name),
    Tuple(Vec<Held>),
    /// With its numbers, which are not followed.
    List(Vec<Held>, Vec<Scalar>),
}

#[derive(Clone)]
struct Stored(VectorMark, Element);

impl PartialEq for Stored {
    fn eq(&self, other: &Stored) -> bool {
        self.0 == other.0 && self.1.ty == other.1.ty
    }
}

impl Stored {
    fn of(vector: &Value) -> Option<Stored> {
        TypedVector::of(vector).map(|own| Stored(own.data.mark(), own.element.clone()))
    }

    fn rebuilt(&self, round: &Round) -> Option<Value> {
        Some(TypedVector { data: round.vector_at(&self.0)?, element: self.1.clone() }.into_value())
    }
}

impl Held {
    /// It is `None` for a function, and for arithmetic that has not been done yet.
    fn of(value: &Value, numbers: &mut Vec<Value>) -> Option<Held> {
        Some(match value {
            Value::Deferred(number) if let Source::Field { vector, field } = number.source() => {
                Held::Field(Stored::of(&vector)?, field, number.ty)
            }
            Value::Deferred(number) if number.is_on_a_device() => return None,
            Value::Scalar(_) | Value::Wrapped(..) | Value::Deferred(_) => {
                numbers.push(value.current());
                Held::Number
            }
            Value::Vector(_) => Held::Vector(Stored::of(value)?),
            Value::Text(text) => Held::Text(text.clone()),
            Value::Unit | Value::Tuple(_) => {
                Held::Tuple(value.parts().iter().map(|part| Held::of(part, numbers)).collect::<Option<_>>()?)
            }
            Value::List(_) if value.list_length() <= MOST_IN_A_LIST => {
                let mut own = vec![];
                let elements = value.elements().map(|element| Held::of(element, &mut own)).collect::<Option<_>>()?;
                Held::List(elements, own.iter().filter_map(Value::scalar).collect())
            }
            Value::List(_) | Value::Function(_) | Value::Foreign(_) | Value::Mutable(_) => return None,
        })
    }

    fn add_marks(&self, marks: &mut Vec<VectorMark>) {
        match self {
            Held::Vector(stored) | Held::Field(stored, ..) => marks.push(stored.0.clone()),
            Held::Tuple(parts) | Held::List(parts, _) => parts.iter().for_each(|part| part.add_marks(marks)),
            Held::Number | Held::Text(_) => {}
        }
    }

    fn rebuilt(&self, round: &Round, numbers: &mut dyn Iterator<Item = Value>) -> Option<Value> {
        Some(match self {
            Held::Number => numbers.next()?,
            Held::Vector(stored) => stored.rebuilt(round)?,
            Held::Field(stored, field, ty) => {
                Value::Deferred(Deferred::new(*ty, Source::Field { vector: stored.rebuilt(round)?, field: *field }))
            }
            Held::Text(text) => Value::Text(text.clone()),
            Held::List(elements, own) => {
                let mut own = own.iter().copied().map(Value::Scalar);
                let elements = elements.iter().map(|element| element.rebuilt(round, &mut own));
                Value::list(elements.collect::<Option<Vec<_>>>()?.into_iter())
            }
            Held::Tuple(parts) => {
                Value::tuple(parts.iter().map(|part| part.rebuilt(round, numbers)).collect::<Option<_>>()?)
            }
        })
    }
}

impl Carried {
    pub fn add_mutable(&mut self, mutable: &Rc<RefCell<Value>>) {
        self.forget_the_dead();
        let mutable = Rc::downgrade(mutable);
        if !self.mutables.iter().any(|own| own.ptr_eq(&mutable)) {
            self.mutables.push(mutable);
        }
    }

    pub fn add_swapped(&mut self, vector: VectorMark) {
        self.forget_the_dead();
        if !self.swapped.iter().any(|own| own.shares_a_vector_with(&vector)) {
            self.swapped.push(vector);
        }
    }

    fn forget_the_dead(&mut self) {
        self.mutables.retain(|own| own.strong_count() > 0);
        self.swapped.retain(|own| own.vector().is_some());
    }

    fn count(&self) -> usize {
        self.mutables.len() + self.swapped.len()
    }

    /// Adds what a trip has changed, and says whether this is as it was.
    pub fn absorb(&mut self, changed: &Carried) -> bool {
        let before = self.count();
        self.forget_the_dead();
        let alive = self.count();
        changed.mutables().for_each(|mutable| self.add_mutable(&mutable));
        changed.swapped.iter().filter(|own| own.vector().is_some()).for_each(|own| self.add_swapped(own.clone()));
        before == alive && alive == self.count()
    }

    pub fn is_empty(&self) -> bool {
        self.swapped.is_empty() && self.mutables().next().is_none()
    }

    pub fn mutables(&self) -> impl Iterator<Item = Rc<RefCell<Value>>> {
        self.mutables.iter().filter_map(Weak::upgrade)
    }

    /// Also gives the host's numbers in the mutables, in order.
    pub fn snapshot(&self) -> Option<(Snapshot, Vec<Value>)> {
        let mut numbers = vec![];
        let mutables = self.mutables().map(|own| Held::of(&own.borrow(), &mut numbers)).collect::<Option<_>>()?;
        let swapped = self.swapped.iter().map(|own| Some(own.vector()?.mark())).collect::<Option<_>>()?;
        Some((Snapshot { mutables, swapped }, numbers))
    }
}

impl Snapshot {
    pub fn marks(&self) -> Vec<VectorMark> {
        let mut marks = self.swapped.clone();
        self.mutables.iter().for_each(|held| held.add_marks(&mut marks));
        marks
    }

    /// Gives the swapped vectors the memory that they had, and returns what each mutable must hold.
    pub fn restore(&self, round: &Round, numbers: Vec<Value>) -> Option<Vec<Value>> {
        self.swapped.iter().try_for_each(|mark| round.swap_back(mark))?;
        let mut numbers = numbers.into_iter();
        self.mutables.iter().map(|held| held.rebuilt(round, &mut numbers)).collect()
    }
}
