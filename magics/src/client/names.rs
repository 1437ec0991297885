//! Keeps Rust's variables and Sarek's definitions in step, so that the two languages share one namespace.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use sarek::globals::{Definition, Globals, Meaning};
use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Name, ScalarType, Span, check};
use spoc_client::wire::Datum;
use spoc_engine::anonymous;

use super::convert::{value_at, wire_type};
use super::exports::{Export, ExportKind, Exports, RustCell, RustEnding, exported_type};
use super::following::Following;
use super::handles::{Handles, Held};
use super::journal::Journal;
use super::mirror::Mirror;

/// The value of a Rust variable that is about to become a Sarek definition.
struct Shared {
    datum: Datum,
    definition: Rc<Definition>,
    following: Option<Following>,
}

#[derive(Default)]
pub(super) struct Names {
    mirrors: HashMap<Name, Mirror>,
    /// The Sarek definitions that a later Rust item of the same name hides from Rust, each with its serial.
    hidden: HashMap<Name, Option<u64>>,
    before_cell: HashMap<Name, Mirror>,
    journal: Journal,
    /// Rust's assignments and drops that have not been applied to Sarek yet. They wait until they are needed, because a
    /// definition discards every prepared launch, which would slow a loop that swaps two vectors.
    assigned: HashMap<Name, Shared>,
    dropped: HashSet<Name>,
    /// The names that Rust has borrowed mutably.
    pub withheld: Vec<String>,
    /// The variables that Rust still had at the end of the cell.
    left: Option<HashSet<Name>>,
}

impl Shared {
    fn new(name: &Name, datum: Datum, globals: &mut Globals, handles: &Handles) -> Result<Shared, Diagnostic> {
        let following = if let Datum::Held(handle) = datum { handles.get(handle)?.following.clone() } else { None };
        Ok(Shared { definition: handles.definition_of(name, &datum, globals)?, datum, following })
    }
}

/// Whether some code uses `name`, directly or through functions. `is_named` says which names the code mentions.
fn is_used(name: &str, is_named: &dyn Fn(&str) -> bool, globals: &Globals) -> bool {
    let (mut unvisited, mut seen): (Vec<_>, _) = (globals.users_of(name).collect(), HashSet::new());
    while let Some(user) = unvisited.pop() {
        if is_named(user) {
            return true;
        }
        unvisited.extend(globals.users_of(user).filter(|next| seen.insert(*next)));
    }
    is_named(name)
}

/// These methods pass Sarek's changes to Rust.
impl Names {
    /// Lists Rust's variables that hold a vector or kernel whose name Sarek has since given to something else.
    pub fn stale(&self, globals: &Globals, handles: &Handles) -> Vec<String> {
        let holds_one =
            |name: &String| matches!(self.mirrors[&name[..]].datum, Datum::Held(own) if handles.get(own).is_ok());
        self.outdated(globals, handles).map(|name| name.to_string()).filter(holds_one).collect()
    }

    /// Lists Rust's variables whose names Sarek has redefined or assigned to.
    pub fn changed(&self, globals: &Globals, handles: &Handles) -> Vec<String> {
        let defined = self.outdated(globals, handles).filter(|name| globals.serial_of(name).is_some());
        defined.map(|name| name.to_string()).collect()
    }

    fn outdated(&self, globals: &Globals, handles: &Handles) -> impl Iterator<Item = &Name> {
        self.mirrors.iter().filter(|(name, own)| !own.is_current(name, globals, handles)).map(|(name, _)| name)
    }

    pub fn exports(&self, globals: &mut Globals, handles: &Handles) -> Exports {
        let is_news = |name: &&Name| {
            !self.mirrors.get(*name).is_some_and(|own| own.is_exact(name, globals, handles))
                && self.hidden.get(*name) != Some(&globals.serial_of(name))
        };
        let names: Vec<_> = globals.names().filter(|name| !name.contains('.')).filter(is_news).cloned().collect();
        let values = names.into_iter().filter_map(|name| {
            let kind = check::current(&name, globals).and_then(|own| ExportKind::of(&own));
            let kind = kind.or(self.mirrors.contains_key(&name).then_some(ExportKind::Opaque))?;
            Some(Export { name: name.to_string(), kind })
        });
        let values = values.collect();
        Exports {
            values,
            records: globals.types().filter(|ty| ty.declared().is_some()).filter_map(wire_type).collect(),
        }
    }

    pub fn import(&mut self, name: Name, globals: &mut Globals, handles: &mut Handles) -> Result<Datum, Diagnostic> {
        self.mirrors.remove(&name);
        let datum = self.latest(&name, globals, handles)?;
        self.agree(name, datum.clone(), globals);
        Ok(datum)
    }

    pub fn latest(&self, name: &Name, globals: &mut Globals, handles: &mut Handles) -> Result<Datum, Diagnostic> {
        let unknown = || Diagnostic::unplaced(format!("`{name}` is not defined"));
        let (definition, serial) = (check::current(name, globals).ok_or_else(unknown)?, globals.serial_of(name));
        let mut ty = exported_type(&definition);
        // A literal must not reach an `f64` by way of a `float32`.
        if matches!(definition.meaning, Meaning::Literal(_))
            && definition.ty.scalar().is_none()
            && ty.scalar().is_some_and(ScalarType::is_float)
            && self.mirrors.get(name).is_some_and(|own| matches!(own.datum, Datum::Float64(_)))
        {
            ty = Type::Scalar(ScalarType::F64);
        }
        Ok(match value_at(&definition, &ty, Span::NOWHERE)? {
            Value::Function(_) | Value::Foreign(_) => {
                let definition = Rc::new(Definition { name: name.clone(), ..(*definition).clone() });
                Datum::Held(handles.keep(Held { definition, serial, following: Following::named(name, globals) }))
            }
            vector @ Value::Vector(_) => {
                Datum::Held(handles.hold(Rc::new(Definition { name: name.clone(), ..anonymous(vector, ty) })))
            }
            other => handles.datum_of(&other, &ty),
        })
    }

    /// Records that Rust's variable now holds `datum`, and agrees with Sarek's current value. The handle 0 refers to
    /// nothing, and so never agrees.
    pub fn agree(&mut self, name: Name, datum: Datum, globals: &Globals) {
        let mut mirror = Mirror::new(&name, datum, globals);
        mirror.serial = mirror.serial.filter(|_| mirror.datum != Datum::Held(0));
        self.dropped.remove(&name);
        self.mirrors.insert(name, mirror);
    }

    /// Undoes Sarek's change to a name, when Rust's variable cannot take the new value.
    pub fn revert(&mut self, name: Name, globals: &mut Globals, handles: &Handles) {
        let Some(Mirror { datum, serial, definition, .. }) = self.mirrors.remove(&name) else { return };
        if serial != globals.serial_of(&name) {
            globals.undefine(&name);
            definition.into_iter().for_each(|former| drop(globals.define(former, None)));
        }
        self.publish(name, datum, globals, handles);
    }
}

/// These methods pass Rust's changes to Sarek.
impl Names {
    /// Makes `name` stand for Rust's value in Sarek at once.
    pub fn publish(&mut self, name: Name, datum: Datum, globals: &mut Globals, handles: &Handles) {
        self.assign(name.clone(), datum, globals, handles);
        self.settle(&name, globals, handles);
    }

    /// Records that Rust has assigned to `name`. If that needs a new definition, it waits until some code uses the
    /// name.
    pub fn assign(&mut self, name: Name, datum: Datum, globals: &mut Globals, handles: &Handles) {
        self.dropped.remove(&name);
        self.journal.rebind(&name, globals);
        // A Sarek mutable stays a mutable. It is set in place, so that whatever has captured it sees the new value.
        if let Some(old) = globals.get(&name).cloned()
            && let Meaning::Value(Value::Mutable(mutable)) = &old.meaning
            && (takes_number(&old.ty, &datum) || handles.type_of(&datum, globals, &mut 0).is_ok_and(|ty| ty == old.ty))
            && let Ok(value) = handles.value_of(&datum, &old.ty, Span::NOWHERE)
        {
            self.journal.assign(&name, mutable, value);
            self.assigned.remove(&name);
            return self.agree(name, datum, globals);
        }
        match Shared::new(&name, datum, globals, handles) {
            Ok(shared) => drop(self.assigned.insert(name, shared)),
            // This fails only for a vector that is gone, so the name counts as dropped.
            Err(_) => drop(self.dropped.insert(name)),
        }
    }

    /// Removes `name` from Sarek, unless Sarek has changed it since Rust did.
    pub fn unbind(&mut self, name: Name, globals: &mut Globals, handles: &Handles) {
        self.dropped.insert(name.clone());
        self.settle(&name, globals, handles);
    }

    /// Records that Rust has dropped a vector or a kernel, so that the names for it are removed later.
    pub fn release(&mut self, handle: u64) {
        let released = Datum::Held(handle);
        let mirrored =
            self.mirrors.iter().filter(|(name, own)| own.datum == released && !self.assigned.contains_key(*name));
        let assigned = self.assigned.iter().filter(|(_, own)| own.datum == released);
        self.dropped.extend(mirrored.map(|(name, _)| name).chain(assigned.map(|(name, _)| name)).cloned());
    }

    /// Whether a change to one of Rust's variables could matter to a kernel.
    pub fn can_affect(&self, kernel: &Held, globals: &Globals) -> bool {
        // A kernel that was computed may have captured any mutable.
        let is_computed =
            kernel.following.is_none() && !matches!(kernel.definition.meaning, Meaning::Value(Value::Foreign(_)));
        is_computed || self.mirrors.keys().any(|name| is_used(name, &|own| kernel.mentions(own), globals))
    }

    /// Whether `prepare` has anything to do.
    pub fn has_pending_changes(&self) -> bool {
        !(self.assigned.is_empty() && self.dropped.is_empty() && self.withheld.is_empty())
    }

    /// Applies Rust's waiting changes to the names that some code can reach. Fails if the code can reach a name that
    /// Rust has borrowed mutably.
    pub fn prepare(
        &mut self,
        is_named: &dyn Fn(&str) -> bool,
        globals: &mut Globals,
        handles: &Handles,
    ) -> Result<(), Diagnostic> {
        if let Some(name) = self.withheld.iter().find(|name| is_used(name, is_named, globals)) {
            let error = Diagnostic::unplaced(format!("Sarek cannot use `{name}` while Rust has borrowed it mutably"));
            return Err(error.note(format!("assign to `{name}` itself, or pass its value as an argument")));
        }
        let waiting = self.assigned.keys().chain(&self.dropped);
        let due: Vec<_> = waiting.filter(|name| is_used(name, is_named, globals)).cloned().collect();
        due.iter().for_each(|name| self.settle(name, globals, handles));
        Ok(())
    }

    pub fn settle_all(&mut self, globals: &mut Globals, handles: &Handles) {
        for name in self.assigned.keys().chain(&self.dropped).cloned().collect::<Vec<_>>() {
            self.settle(&name, globals, handles);
        }
    }

    fn settle(&mut self, name: &Name, globals: &mut Globals, handles: &Handles) {
        let is_dropped = self.dropped.remove(name);
        let current = |mirrors: &HashMap<Name, Mirror>, globals: &Globals| {
            mirrors.get(name).filter(|own| own.is_current(name, globals, handles)).map(|own| own.datum.clone())
        };
        if let Some(Shared { datum, mut definition, following }) = self.assigned.remove(name)
            && !current(&self.mirrors, globals).is_some_and(|known| known.is_same(&datum))
        {
            // A record is put in a mutable, as Sarek's own `let` does, so that its fields can be set.
            if let (Datum::Record(..), Meaning::Value(record)) = (&datum, &definition.meaning) {
                let meaning = Meaning::Value(Value::mutable(record.clone()));
                definition = Rc::new(Definition { meaning, ..(*definition).clone() });
            }
            let replaced = match following.filter(|own| own.locals.is_empty()) {
                Some(Following { recipe, .. }) => globals.define_by_recipe(name.clone(), recipe),
                None => globals.define(definition, None),
            };
            self.journal.note_definition(replaced, globals);
            self.agree(name.clone(), datum, globals);
        }
        if is_dropped && current(&self.mirrors, globals).is_some() {
            self.journal.unbind(name, globals);
        }
    }

    pub fn share_all(&mut self, variables: Vec<(String, Datum)>, globals: &mut Globals, handles: &Handles) {
        self.settle_all(globals, handles);
        self.left = Some(variables.iter().map(|(name, _)| name[..].into()).collect());
        for (name, datum) in variables {
            // A variable that Rust has not changed is skipped, because Sarek may have a later value for it.
            if !self.mirrors.get(&name[..]).is_some_and(|mirror| mirror.datum.is_same(&datum)) {
                self.publish(name.into(), datum, globals, handles);
            }
        }
    }

    pub fn begin_cell(&mut self, cell: RustCell, globals: &Globals) {
        (self.before_cell, self.left) = (self.mirrors.clone(), None);
        // Drops between cells are ignored. They are only of vectors whose names Sarek has redefined.
        self.dropped.clear();
        cell.opaque.iter().for_each(|name| drop(self.mirrors.remove(&name[..])));
        self.hidden.extend(cell.items.iter().map(|name| (name[..].into(), globals.serial_of(name))));
    }

    pub fn end_cell(&mut self, ending: RustEnding, globals: &mut Globals, handles: &Handles) {
        self.settle_all(globals, handles);
        let (before, mut journal) = (std::mem::take(&mut self.before_cell), std::mem::take(&mut self.journal));
        if ending == RustEnding::Undone {
            self.mirrors = before;
            return journal.undo(globals);
        }
        journal.rebind_all(globals);
        if let Some(left) = self.left.take() {
            for (name, mirror) in self.mirrors.extract_if(|name, _| !left.contains(name)) {
                // After a failure, a variable may be missing although nothing moved it.
                if ending == RustEnding::Ran && mirror.is_current(&name, globals, handles) {
                    globals.undefine(&name);
                }
            }
        }
    }
}

fn takes_number(ty: &Type, datum: &Datum) -> bool {
    ty.scalar().is_some_and(|ty| match datum {
        Datum::Integer(_) => ty.is_integer(),
        other => ty.is_float() && matches!(other, Datum::Float64(_)),
    })
}
