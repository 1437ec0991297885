//! Which top-level definition a written name stands for.
//!
//! A module's members are top-level definitions with full names, such as `Stats.mean`. So functions follow them, and are
//! checked again when a module is read again, exactly as for any other name.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use crate::globals::Globals;
use crate::types::Type;
use crate::{Name, builtins};

#[derive(Clone, Debug)]
pub enum Origin {
    Cell,
    /// With the full name of the module that it stands for.
    Alias(Name),
    File(Rc<ModuleFile>),
}

#[derive(Debug)]
pub struct ModuleFile {
    pub path: PathBuf,
    /// As it was when it was read.
    pub text: String,
    /// The modules in other files that it names.
    pub needs: BTreeSet<Name>,
    /// The `Globals::revision` after its last phrase.
    pub read_at: u64,
}

/// Where a phrase stands.
#[derive(Clone, Debug, Default)]
pub struct Namespace {
    /// The full name of the module that holds it.
    module: Option<Name>,
    /// A file sees none of the notebook's names.
    is_in_a_file: bool,
    /// The full name of each, with the `Globals::revision` at which it was opened.
    opened: Vec<(Name, u64)>,
    /// Names of built-ins that stand for these full names instead.
    pub stand_ins: Vec<(Name, Name)>,
}

/// A member's name within its module.
pub fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

pub fn module_of(name: &str) -> Option<&str> {
    Some(name.rsplit_once('.')?.0)
}

pub fn is_within(name: &str, module: &str) -> bool {
    name.strip_prefix(module).is_some_and(|rest| rest.starts_with('.'))
}

pub fn is_constructor(name: &str) -> bool {
    last_part(name).starts_with(char::is_uppercase)
}

impl Namespace {
    pub fn of_file(module: Name) -> Namespace {
        Namespace { module: Some(module), is_in_a_file: true, ..Namespace::default() }
    }

    /// That of a module which is defined here.
    pub fn inner(&self, module: &str) -> Namespace {
        Namespace { module: Some(self.full_name(module)), ..self.clone() }
    }

    pub fn module(&self) -> Option<&Name> {
        self.module.as_ref()
    }

    /// For something that is defined here.
    pub fn full_name(&self, name: &str) -> Name {
        self.module.as_ref().map_or(name.into(), |module| format!("{module}.{name}").into())
    }

    pub(crate) fn open(&mut self, module: Name, revision: u64) {
        self.opened.retain(|(own, _)| *own != module);
        self.opened.push((module, revision));
    }

    /// The innermost first.
    fn enclosing(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(self.module.as_deref(), |module| module_of(module))
    }

    /// The modules whose members need no prefix here.
    pub fn unprefixed(&self) -> impl Iterator<Item = &str> {
        self.enclosing().chain(self.opened.iter().rev().map(|(module, _)| &**module))
    }

    pub(crate) fn can_see(&self, full_name: &str) -> bool {
        !self.is_in_a_file || full_name.contains('.')
    }

    /// The full name of a module, if it has been defined or is built in.
    pub fn find_module(&self, path: &str, globals: &Globals) -> Option<Name> {
        let known = |full: &str| match globals.modules.get(full)? {
            Origin::Alias(target) => Some(target.clone()),
            Origin::Cell | Origin::File(_) => Some(Name::from(full)),
        };
        let mut parts = path.split('.');
        let root = parts.next()?;
        let is_visible = !self.is_in_a_file || matches!(globals.modules.get(root), Some(Origin::File(_)));
        let nested = self.unprefixed().find_map(|outer| known(&format!("{outer}.{root}")));
        match nested.or_else(|| known(root).filter(|_| is_visible)) {
            Some(root) => parts.try_fold(root, |outer, part| known(&format!("{outer}.{part}"))),
            None => builtins::is_any_module(path).then(|| path.into()),
        }
    }

    /// The full name that a written one stands for: the latest, of those in sight. `serial` tells when a full name was
    /// defined, if it was. With no such name, this gives the written one.
    fn find(&self, name: &Name, globals: &Globals, serial: impl Fn(&str) -> Option<u64>) -> Name {
        if let Some((path, member)) = name.rsplit_once('.') {
            return self.find_module(path, globals).map_or(name.clone(), |module| format!("{module}.{member}").into());
        }
        let member = |module: &str| Name::from(format!("{module}.{name}"));
        let own = self.enclosing().map(member).chain([name.clone()]).filter(|full| self.can_see(full));
        let opened = self.opened.iter().map(|(module, when)| (*when, member(module)));
        let candidates = own.filter_map(|full| Some((serial(&full)?, full)));
        candidates.chain(opened.filter(|(_, full)| serial(full).is_some())).max().map_or(name.clone(), |(_, full)| full)
    }

    pub fn find_value(&self, name: &Name, globals: &Globals) -> Name {
        let found = self.find(name, globals, |full| globals.serial_of(full).or(builtins::find(full).map(|_| 0)));
        let stand_in = self.stand_ins.iter().find(|(own, _)| *own == found && globals.serial_of(own).is_none());
        stand_in.map_or(found, |(_, full)| full.clone())
    }

    pub(crate) fn find_type<'g>(&self, name: &Name, globals: &'g Globals) -> Option<&'g Type> {
        let full = self.find(name, globals, |full| Some(globals.types.get(full)?.1));
        globals.type_named(&full).filter(|_| self.can_see(&full)).or(globals.library_types.get(name))
    }

    /// The types that have this field or constructor, the latest first. Those of other modules come after the rest.
    pub(crate) fn owners<'g>(&self, member: &str, globals: &'g Globals) -> Vec<&'g Type> {
        let wanted = module_of(member).map(|path| self.find_module(path, globals));
        let name = |ty: &'g Type| ty.declared().map_or("", |own| &*own.name);
        let mut owners: Vec<_> = globals.owners(last_part(member)).collect();
        owners.retain(|ty| match &wanted {
            Some(module) => module.is_some() && module_of(name(ty)) == module.as_deref(),
            None => self.can_see(name(ty)) || globals.library_types.values().any(|own| own == *ty),
        });
        owners.sort_by_key(|ty| module_of(name(ty)).is_some_and(|module| self.unprefixed().all(|own| own != module)));
        owners
    }
}
