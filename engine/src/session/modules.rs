//! Running a module's phrases, and reading a module's file when it is first needed or has been edited.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use sarek::globals::Globals;
use sarek::limits::MODULE_DEPTH;
use sarek::namespace::{ModuleFile, Namespace, Origin};
use sarek::source::SourceId;
use sarek::syntax::ast::{Item, TypeBody};
use sarek::{Diagnostic, Name, Span, syntax};

use super::cell::{Reading, Session};
use super::parsing::parse;
use crate::error::{Error, Result};
use crate::front_end::Event;
use crate::module_files::{file_names, read_module};

fn file_of<'a>(module: &str, globals: &'a Globals) -> Option<&'a Rc<ModuleFile>> {
    if let Origin::File(file) = globals.modules.get(module)? { Some(file) } else { None }
}

/// Whether its file has changed, or that of a module which it needs. Those in `seen` are not looked at again.
fn is_outdated<'a>(module: &'a Name, globals: &'a Globals, seen: &mut HashSet<&'a Name>) -> bool {
    let Some(file) = file_of(module, globals).filter(|_| seen.insert(module)) else { return false };
    let is_newer = |needed: &Name| file_of(needed, globals).is_some_and(|own| own.read_at > file.read_at);
    !read_module(&file.path).is_ok_and(|text| text == file.text)
        || file.needs.iter().any(|needed| is_newer(needed) || is_outdated(needed, globals, seen))
}

/// Whether the file has been edited, and now defines one of these names.
fn has_gained(file: &ModuleFile, names: &HashSet<Name>) -> bool {
    let Some(text) = read_module(&file.path).ok().filter(|text| *text != file.text) else { return false };
    syntax::parse(SourceId::DRAFT, &text, 0).0.iter().any(|item| match item {
        Item::Let(binding) => binding.pattern.names().iter().any(|(name, _)| names.contains(*name)),
        Item::Type(declaration) => {
            let (TypeBody::Record(members) | TypeBody::Variant(members)) = &declaration.body else {
                return names.contains(&declaration.name);
            };
            members.iter().map(|own| &own.name).chain([&declaration.name]).any(|name| names.contains(name))
        }
        Item::External(external) => names.contains(&external.name),
        Item::Do(_) | Item::Module(_) | Item::Open(..) | Item::Need(..) => false,
    })
}

impl Session<'_> {
    /// Sees to it that a module which code at `span` names is there, and up to date.
    pub(super) fn need(&mut self, name: &Name, span: Span) -> Result<()> {
        let globals = &self.launcher.state.globals;
        let found = globals.namespace.find_module(name, globals);
        if found.is_none() && globals.modules.contains_key(name) {
            let message = format!("`{name}` is a module of the notebook, which a module in a file does not see");
            return Err(Diagnostic::error(span, message).into());
        }
        let module = found.as_ref().map_or(&**name, |full| full.split('.').next().unwrap_or(full)).into();
        if found.is_none() || is_outdated(&module, globals, &mut HashSet::new()) {
            self.read(&module, span)?;
        }
        self.reading.last_mut().into_iter().for_each(|own| _ = own.needs.insert(module.clone()));
        Ok(())
    }

    /// Does the same for the modules that code uses through an `open`, or through a function of the notebook.
    pub(super) fn refresh_modules_behind(&mut self, code: Span) -> Result<()> {
        let state = &self.launcher.state;
        let globals = &state.globals;
        if !self.reading.is_empty() || globals.modules.is_empty() {
            return Ok(());
        }
        let names: HashSet<_> = syntax::names_in(state.sources.snippet(code)).collect();
        let reached = globals.reached_from(names.iter().map(|name| globals.namespace.find_value(name, globals)));
        let named = reached.iter().filter_map(|name| Some(name.split_once('.')?.0));
        let opened = globals
            .namespace
            .unprefixed()
            .filter(|own| file_of(own, globals).is_some_and(|own| has_gained(own, &names)));
        let modules: BTreeSet<Name> =
            named.filter(|own| file_of(own, globals).is_some()).chain(opened).map(Name::from).collect();
        modules.iter().try_for_each(|module| self.need(module, code))
    }

    fn read(&mut self, module: &Name, span: Span) -> Result<()> {
        let path = self.path_of(module, span)?;
        let shown = path.display().to_string();
        let text = read_module(&path).map_err(|error| Error::with_file(&error, "read", &shown, span))?;
        let code = Span::new(self.launcher.state.sources.add(&shown, &text), 0..text.len());
        let needed_here = |mut errors: Vec<Diagnostic>| {
            errors
                .iter_mut()
                .take(1)
                .for_each(|first| *first = first.clone().label(span, format!("`{module}` is needed here")));
            Error::Source(errors)
        };
        let (items, warnings) = parse(code, &self.launcher.state.sources).map_err(needed_here)?;
        self.warn(&warnings);
        self.settle(span)?;
        self.reading.push(Reading { module: module.clone(), path: path.clone(), needs: BTreeSet::new() });
        let outcome = self.run_within(Namespace::of_file(module.clone()), &items, span);
        let needs = self.reading.pop().map(|own| own.needs).unwrap_or_default();
        outcome.map_err(needed_here)?;
        self.state()
            .globals
            .add_module(module.clone(), |read_at| Origin::File(Rc::new(ModuleFile { path, text, needs, read_at })));
        if self.caller.is_none() {
            self.launcher.report(Event::ModuleRead { phrase: self.launcher.phrase, name: module, path: &shown });
        }
        Ok(())
    }

    fn path_of(&self, module: &Name, span: Span) -> Result<PathBuf> {
        if let Some(first) = self.reading.iter().position(|own| own.module == *module) {
            let circle = self.reading[first..].iter().chain([&self.reading[first]]);
            let files: Vec<_> = circle.map(|own| format!("`{}`", own.path.display())).collect();
            let error = Diagnostic::error(span, format!("these modules form a circle: {}", files.join(" needs ")));
            return Err(error
                .note("move what they share to another file; within a module, its own names take no prefix")
                .into());
        } else if self.reading.len() == MODULE_DEPTH {
            let message = format!("modules need one another more than {MODULE_DEPTH} deep, which is the limit");
            return Err(Diagnostic::error(span, message).into());
        }
        let (state, needed_by) = (&self.launcher.state, self.reading.last().map(|own| own.path.as_path()));
        let earlier = file_of(module, &state.globals).map(|own| own.path.clone()).filter(|path| path.is_file());
        earlier.or_else(|| state.config.module_path(module, needed_by)).ok_or_else(|| {
            let whole = |folder: PathBuf| std::path::absolute(folder.join(".")).unwrap_or(folder).display().to_string();
            let mut folders: Vec<_> = state.config.folders_for(needed_by).into_iter().map(whole).collect();
            folders.dedup();
            let known = state.globals.modules.keys().map(|name| &**name).chain(sarek::builtins::OWN_MODULES);
            Diagnostic::error(span, format!("there is no module `{module}`"))
                .note(format!("there is no file `{}` in {}", file_names(module)[0], folders.join(" or ")))
                .note("`SPOC_PATH` lists more folders to look in")
                .suggest(module, known.filter(|own| *own != &**module))
                .into()
        })
    }

    /// `module name = struct items end`
    pub(super) fn define_module(&mut self, name: &Name, items: &[Item], span: Span) -> Result<()> {
        self.settle(span)?;
        let namespace = &self.launcher.state.globals.namespace;
        let (full_name, inside) = (namespace.full_name(name), namespace.inner(name));
        self.run_within(inside, items, span).map_err(Error::Source)?;
        self.state().globals.add_module(full_name, |_| Origin::Cell);
        Ok(())
    }

    /// Makes the earlier phrases final, so that a fault of theirs is not taken for the module's.
    fn settle(&mut self, span: Span) -> Result<()> {
        self.state().ask(span, |runtime| runtime.sync()).map(|()| self.journal.commit())
    }

    /// A module is replaced whole, or not at all.
    fn run_within(&mut self, inside: Namespace, items: &[Item], span: Span) -> Result<(), Vec<Diagnostic>> {
        let before = self.state().globals.clone();
        let outside = self.state().globals.begin_module(inside);
        let ran = items.iter().enumerate().try_for_each(|(at, item)| self.run_phrase(item, &items[at + 1..]));
        let outcome = self.conclude(ran, span);
        self.state().globals.namespace = outside;
        if outcome.is_err() {
            self.state().globals = before;
            self.launcher.report(Event::Undone { from_phrase: self.launcher.phrase });
        }
        outcome
    }
}
