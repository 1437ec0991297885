//! Top-level names. Functions follow the current definition of each name that they use:
//! a redefinition makes its users stale, and they are checked again when next needed.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use crate::check::{Constant, FileUse, StoredArray};
use crate::foreign::admits;
use crate::namespace::{Namespace, Origin, is_within};
use crate::syntax::{Literal, ast};
use crate::tree::Lambda;
use crate::types::{Declared, Head, Member, Type};
use crate::value::{Closure, Value};
use crate::{Name, Span};

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: Name,
    pub span: Span,
    pub ty: Type,
    pub mutability: ast::Mutability,
    pub meaning: Meaning,
}

impl Definition {
    /// Only a literal shows as its default instance.
    pub fn shown_type(&self) -> Type {
        if self.ty.parts(Head::Kernel).is_some() { self.ty.clone() } else { self.type_for_callers() }
    }

    /// For code in another language, to which a kernel has its default instance too.
    pub fn type_for_callers(&self) -> Type {
        let stays_generic = self.ty.parts(Head::Function).is_some() || matches!(self.meaning, Meaning::Value(_));
        if stays_generic { self.ty.clone() } else { self.ty.default_instance() }
    }
}

#[derive(Clone, Debug)]
pub enum Meaning {
    Function(Rc<Lambda>),
    /// A name for a bare literal takes its type from each use.
    Literal(Literal),
    Value(Value),
}

/// What it takes to check a function again, with each name resolved as when it was written.
#[derive(Debug)]
pub struct Recipe {
    pub(crate) binding: Rc<ast::Binding>,
    pub(crate) names: Box<NamesUsed>,
    pub(crate) namespace: Namespace,
}

impl Recipe {
    pub fn uses(&self, name: &str) -> bool {
        self.names.globals.contains(name)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct NamesUsed {
    pub globals: BTreeSet<Name>,
    pub builtins: HashSet<Name>,
    /// For each name that stood for a module's member, by where it starts.
    pub full_names: HashMap<(u32, Name), Name>,
    /// What the function's own name meant before it.
    pub previous: Option<Previous>,
    pub files: FileUse,
}

#[derive(Clone, Debug)]
pub(crate) enum Previous {
    Value(Rc<Definition>),
    /// It too follows the current definitions of what it uses.
    Function(Rc<Recipe>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    /// `None` while stale.
    pub checked: Option<Rc<Definition>>,
    pub recipe: Option<Rc<Recipe>>,
    pub span: Span,
    /// Later definitions have greater numbers.
    pub serial: u64,
    /// For a value that was computed from literals alone.
    pub constant: Option<Constant>,
    /// For a function, as of its latest check.
    pub files: FileUse,
}

#[derive(Clone, Default)]
pub struct Globals {
    pub(crate) entries: HashMap<Name, Entry>,
    /// The functions that use each name.
    users: HashMap<Name, BTreeSet<Name>>,
    serial: u64,
    /// Each with the `revision` at which it was declared.
    pub(crate) types: HashMap<Name, (Type, u64)>,
    /// By their full names.
    pub modules: HashMap<Name, Origin>,
    /// Where the next phrase stands.
    pub namespace: Namespace,
    /// The latest last. Those that a later one hides stay, since values of them may.
    declared: Vec<Type>,
    /// The same, by the names of their fields and constructors.
    owners: HashMap<Name, Vec<Type>>,
    pub(crate) library: HashMap<Name, Rc<Definition>>,
    /// Its types, which keep their meaning in the built-ins' signatures if the user declares others of those names.
    pub(crate) library_types: HashMap<Name, Type>,
    /// The element type that each array in a file had when it was last looked at, if it had one.
    file_types: HashMap<StoredArray, Option<Type>>,
    /// What the phrase that was checked last does with files.
    pub(crate) file_use: FileUse,
}

/// What a definition replaced. Holding it keeps the old value alive.
pub struct Replaced {
    pub name: Name,
    entry: Option<Entry>,
}

impl Globals {
    pub fn define(&mut self, definition: Rc<Definition>, recipe: Option<Recipe>) -> Replaced {
        let name = definition.name.clone();
        let entry = Entry {
            span: definition.span,
            checked: Some(definition),
            constant: None,
            files: recipe.as_ref().map(|recipe| recipe.names.files.clone()).unwrap_or_default(),
            recipe: recipe.map(Rc::new),
            serial: self.serial + 1,
        };
        let mut entry = self.replace(&name, Some(entry));
        if let Some(old) = entry.as_mut().filter(|old| old.recipe.is_some()) {
            old.checked = None;
        }
        Replaced { name, entry }
    }

    /// Says that the value that was just defined under this name is a constant, which a conversion may widen.
    pub fn note_constant(&mut self, name: &str, constant: Option<Constant>) {
        self.entries.get_mut(name).into_iter().for_each(|entry| entry.constant = constant);
    }

    pub(crate) fn constant_in(&self, definition: &Rc<Definition>) -> Option<Constant> {
        let entry = self.entries.get(&definition.name)?;
        entry.constant.filter(|_| entry.checked.as_ref().is_some_and(|own| Rc::ptr_eq(own, definition)))
    }

    /// What the phrase that was checked last does with files, whether or not it had errors.
    pub fn take_file_use(&mut self) -> FileUse {
        std::mem::take(&mut self.file_use)
    }

    pub(crate) fn file_type(&self, array: &StoredArray) -> Option<&Type> {
        self.file_types.get(array)?.as_ref()
    }

    pub(crate) fn has_looked_at(&self, array: &StoredArray) -> bool {
        self.file_types.contains_key(array)
    }

    /// Returns whether the type has changed, which makes the functions that load the array stale.
    pub fn set_file_type(&mut self, array: StoredArray, element: Option<Type>) -> bool {
        let has_changed = self.file_type(&array) != element.as_ref();
        if has_changed {
            self.serial += 1;
            let loaders = self.entries.values_mut().filter(|entry| entry.files.loaded.contains(&array));
            loaders.for_each(|entry| entry.checked = None);
        }
        self.file_types.insert(array, element);
        has_changed
    }

    pub fn recipe_of(&self, name: &str) -> Option<Rc<Recipe>> {
        self.entries.get(name)?.recipe.clone()
    }

    /// Gives a function another name. It is checked when it is first needed.
    pub fn define_by_recipe(&mut self, name: Name, recipe: Rc<Recipe>) -> Replaced {
        let span = recipe.binding.pattern.span;
        let (recipe, serial) = (Some(recipe), self.serial + 1);
        let entry = Entry { span, checked: None, recipe, serial, constant: None, files: FileUse::default() };
        let mut entry = self.replace(&name, Some(entry));
        entry.iter_mut().filter(|old| old.recipe.is_some()).for_each(|old| old.checked = None);
        Replaced { name, entry }
    }

    /// Repeating a declaration gives the same type again.
    pub(crate) fn declare_type(&mut self, name: &Name, ty: Type) {
        let is_same =
            |old: &Type| *old == ty || old.declared().zip(ty.declared()).is_some_and(|(old, new)| **old == **new);
        let repeated = self.type_named(name).filter(|old| is_same(old)).cloned();
        self.declared.extend(repeated.is_none().then(|| ty.clone()));
        let ty = repeated.unwrap_or(ty);
        for member in ty.declared().into_iter().flat_map(|own| &own.members) {
            let owners = self.owners.entry(member.name.clone()).or_default();
            owners.retain(|owner| *owner != ty);
            owners.push(ty.clone());
        }
        self.serial += 1;
        self.types.insert(name.clone(), (ty, self.serial));
    }

    /// For a struct in C: the latest record with these fields, which is declared if there is none. A member that takes
    /// either sign then gets its default.
    pub fn record_like(&mut self, name: Name, members: Vec<Member>) -> Type {
        let suits = |(wanted, field): (&Member, &Member)| wanted.name == field.name && admits(&wanted.ty, &field.ty);
        let is_alike = |ty: &&Type| {
            let fields = ty.declared().map(|own| &own.members);
            fields.is_some_and(|fields| fields.len() == members.len() && members.iter().zip(fields).all(suits))
        };
        if let Some(known) = self.types().find(is_alike) {
            return known.clone();
        }
        let members = members.into_iter().map(|member| Member { ty: member.ty.default_instance(), ..member });
        let ty = Type::Declared(Declared::new(name.clone(), false, members.collect()));
        self.declare_type(&name, ty.clone());
        ty
    }

    /// The latest first.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.declared.iter().rev()
    }

    /// The types that have this field or constructor, the latest first.
    pub(crate) fn owners(&self, member: &str) -> impl Iterator<Item = &Type> {
        self.owners.get(member).into_iter().flatten().rev()
    }

    pub(crate) fn type_names(&self) -> impl Iterator<Item = &str> {
        self.types.keys().map(|name| &**name)
    }

    pub(crate) fn type_named(&self, name: &str) -> Option<&Type> {
        Some(&self.types.get(name)?.0)
    }

    pub fn undefine(&mut self, name: &Name) {
        self.replace(name, None);
    }

    /// Gives a top-level mutable, which is an empty list, the type that a later phrase has decided on.
    pub(crate) fn retype(&mut self, definition: &Rc<Definition>, ty: Type) {
        let entry = self.entries.get_mut(&definition.name);
        if let Some(checked) = entry.and_then(|own| own.checked.as_mut()).filter(|own| Rc::ptr_eq(own, definition)) {
            *checked = Rc::new(Definition { ty, ..(**definition).clone() });
        }
    }

    pub(crate) fn open(&mut self, module: Name) {
        self.serial += 1;
        self.namespace.open(module, self.serial);
    }

    /// Empties a module, and makes the next phrases its own. Gives the namespace to go back to.
    pub fn begin_module(&mut self, inside: Namespace) -> Namespace {
        if let Some(module) = inside.module() {
            let members: Vec<_> = self.names().filter(|name| is_within(name, module)).cloned().collect();
            members.iter().for_each(|member| self.undefine(member));
            self.modules.retain(|name, _| name != module && !is_within(name, module));
        }
        std::mem::replace(&mut self.namespace, inside)
    }

    /// `origin` is given the new `revision`.
    pub fn add_module(&mut self, name: Name, origin: impl FnOnce(u64) -> Origin) {
        self.serial += 1;
        self.modules.insert(name, origin(self.serial));
    }

    /// The names that these use, however indirectly, with themselves.
    pub fn reached_from(&self, names: impl IntoIterator<Item = Name>) -> BTreeSet<Name> {
        let (mut reached, mut unvisited) = (BTreeSet::new(), Vec::from_iter(names));
        while let Some(name) = unvisited.pop() {
            let recipe = self.recipe_of(&name).filter(|_| !reached.contains(&name));
            unvisited.extend(recipe.iter().flat_map(|recipe| recipe.names.globals.iter().cloned()));
            reached.insert(name);
        }
        reached
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.entries.keys()
    }

    /// Tells a name's definition from any other.
    pub fn serial_of(&self, name: &str) -> Option<u64> {
        self.entries.get(name).map(|entry| entry.serial)
    }

    /// Changes whenever the meaning of some name does.
    pub fn revision(&self) -> u64 {
        self.serial
    }

    pub fn restore(&mut self, replaced: Replaced) {
        self.replace(&replaced.name, replaced.entry);
    }

    fn replace(&mut self, name: &Name, entry: Option<Entry>) -> Option<Entry> {
        let used = |entry: &Option<Entry>| {
            let recipe = entry.as_ref().and_then(|entry| entry.recipe.as_ref());
            recipe.map(|recipe| recipe.names.globals.clone()).unwrap_or_default()
        };
        self.serial += 1;
        let old = self.entries.remove(name);
        for used in used(&old) {
            self.users.entry(used).or_default().remove(name);
        }
        for used in used(&entry) {
            self.users.entry(used).or_default().insert(name.clone());
        }
        self.entries.extend(entry.map(|entry| (name.clone(), entry)));
        // If the new definition closes a cycle, this reaches it too.
        self.invalidate_users(name);
        old
    }

    fn invalidate_users(&mut self, name: &Name) {
        let mut changed = vec![name.clone()];
        while let Some(name) = changed.pop() {
            for user in self.users.get(&name).into_iter().flatten() {
                if self.entries.get_mut(user).and_then(|entry| entry.checked.take()).is_some() {
                    changed.push(user.clone());
                }
            }
        }
    }

    /// The newest definition that a function has come to follow since it was written.
    pub(crate) fn followed_by(&self, function: &Name) -> Option<(&Name, Span)> {
        let reached = self.reached_from([function.clone()]);
        let entries = reached.into_iter().filter_map(|name| self.entries.get_key_value(&name));
        entries
            .max_by_key(|(_, entry)| entry.serial)
            .filter(|(name, _)| *name != function)
            .map(|(name, entry)| (name, entry.span))
    }

    /// Its latest checked form. `None` too for a function that a redefinition has made stale.
    pub fn get(&self, name: &str) -> Option<&Rc<Definition>> {
        self.entries.get(name)?.checked.as_ref()
    }

    pub fn users_of(&self, name: &str) -> impl Iterator<Item = &Name> {
        self.users.get(name).into_iter().flatten()
    }

    /// Each top-level mutable, with what it holds now.
    pub fn mutables(&self) -> Vec<(Rc<RefCell<Value>>, Value)> {
        let held = |entry: &Entry| match &entry.checked.as_ref()?.meaning {
            Meaning::Value(Value::Mutable(cell)) => Some((cell.clone(), cell.borrow().clone())),
            _ => None,
        };
        self.entries.values().filter_map(held).collect()
    }

    /// A function of the library, for arguments of these types.
    pub fn library_function(&self, name: &str, parameters: Vec<Type>) -> Option<Value> {
        let Meaning::Function(lambda) = &self.library.get(name)?.meaning else { return None };
        let mut rest = &lambda.ty;
        parameters.iter().for_each(|_| rest = rest.parts(Head::Function).map_or(rest, |parts| &parts[1]));
        let ty = Type::function(parameters.into_iter(), rest.default_instance());
        Some(Value::Function(Rc::new(Closure::global(lambda, &ty))))
    }

    /// Each top-level value with its name.
    pub fn values(&self) -> impl Iterator<Item = (&Name, Value)> {
        self.entries.iter().filter_map(|(name, entry)| match &entry.checked.as_ref()?.meaning {
            Meaning::Value(value) => Some((name, value.current())),
            _ => None,
        })
    }
}
