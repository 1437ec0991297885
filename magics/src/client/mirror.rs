//! Whether a variable of Rust's still stands for Sarek's definition of its name.

use std::rc::Rc;

use sarek::Name;
use sarek::globals::{Definition, Globals, Meaning};
use sarek::value::Value;
use spoc_client::wire::Datum;
use spoc_engine::value::TypedVector;

use super::convert::copied_datum;
use super::handles::Handles;

/// A variable and a definition, as they were when they last agreed.
#[derive(Clone)]
pub(super) struct Mirror {
    /// What Rust's variable held.
    pub datum: Datum,
    pub serial: Option<u64>,
    /// The definition, if it is of a number or a record. A vector's is not kept, because that would stop it being
    /// freed.
    pub definition: Option<Rc<Definition>>,
    /// What the definition held, if it is a mutable. This may be a rounded form of `datum`.
    contents: Option<Datum>,
}

/// What a mutable holds, if it is a number or a record.
fn contents(definition: &Definition) -> Option<Datum> {
    let Meaning::Value(mutable @ Value::Mutable(_)) = &definition.meaning else { return None };
    copied_datum(&mutable.current(), &definition.ty)
}

impl Mirror {
    pub fn new(name: &Name, datum: Datum, globals: &Globals) -> Mirror {
        let definition = globals.get(name).filter(|_| !matches!(datum, Datum::Held(_))).cloned();
        Mirror {
            datum,
            serial: globals.serial_of(name),
            contents: definition.as_deref().and_then(contents),
            definition,
        }
    }

    /// Whether Sarek has neither redefined the name nor assigned to it since the two agreed.
    pub fn is_current(&self, name: &Name, globals: &Globals, handles: &Handles) -> bool {
        let holds_the_same = |definition: &Rc<Definition>| match (&definition.meaning, &self.datum) {
            (Meaning::Value(mutable @ Value::Mutable(_)), Datum::Held(handle)) => {
                let (held, now) = (handles.get(*handle).ok().and_then(|held| held.vector()), mutable.current());
                held.zip(TypedVector::of(&now)).is_none_or(|(held, now)| std::ptr::eq(held, now))
            }
            _ => contents(definition).zip(self.contents.as_ref()).is_none_or(|(now, then)| now.is_same(then)),
        };
        self.serial == globals.serial_of(name) && globals.get(name).is_none_or(holds_the_same)
    }

    /// Whether Rust's variable has exactly Sarek's value, so that the next cell need not import it. That is not so if a
    /// mutable rounded Rust's number, or if the handle is gone.
    pub fn is_exact(&self, name: &Name, globals: &Globals, handles: &Handles) -> bool {
        let is_narrower = matches!(self.contents, Some(Datum::Float16(_) | Datum::BFloat16(_) | Datum::Float32(_)));
        let is_rounded = matches!(self.datum, Datum::Float64(_)) && is_narrower;
        let is_gone = matches!(self.datum, Datum::Held(handle) if handles.get(handle).is_err());
        self.is_current(name, globals, handles) && !is_rounded && !is_gone
    }
}
