//! Finds the kernels in C source, and reads their parameters.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use typed_arena::Arena;

use super::declaration::{Types, sarek_name};
use super::definitions::{Definitions, name_of_instance};
use super::instances::{Bindings, Instances, MOST_INSTANCES, spelled, substituted};
use super::items::{Item, Kind};
use super::preprocess::Unit;
use super::tokens::{Token, has, separated, until};
use super::{Entry, Parameter, Settings, numbers};
use crate::print::Dialect;
use crate::types::{Member, Type};
use crate::{Diagnostic, Name};

/// A kernel, or why Sarek cannot launch it.
pub type Found = Result<Entry, (Name, Diagnostic)>;

pub(super) fn kernels_in<'a>(
    unit: &Unit<'a>,
    items: &[Item<'_, 'a>],
    settings: &Rc<Settings>,
    record: &mut dyn FnMut(Name, Vec<Member>) -> Type,
    texts: &'a Arena<String>,
) -> Vec<Found> {
    let (namespaces, named, constants) = Default::default();
    let types = Types { dialect: settings.dialect, namespaces, named, constants };
    let defined = Definitions::new(types, record, texts);
    let mut reader = Reader { defined, unit, settings, found: vec![], templates: vec![] };
    items.iter().enumerate().for_each(|(number, item)| reader.item(number, item));

    let constants = reader.defined.types.constants.clone();
    let declared: HashSet<_> = items.iter().filter(|item| !item.is_for_the_host()).flat_map(Item::handles).collect();
    let is_global = |word: &str| declared.contains(word) || numbers::is_spelling(word);
    let instances = Instances::in_items(items, &constants, &is_global, texts);
    for (number, namespaces) in std::mem::take(&mut reader.templates) {
        reader.defined.types.namespaces = namespaces;
        reader.template(&items[number], &instances);
    }
    without_overloads(reader.found)
}

fn without_overloads(mut found: Vec<Found>) -> Vec<Found> {
    let mut by_path = HashMap::<_, Vec<_>>::new();
    for own in &found {
        let (path, span) = match own {
            Ok(entry) => (entry.path.clone(), Some(entry.span)),
            Err((path, _)) => (path.to_string(), None),
        };
        by_path.entry(path).or_default().push(span);
    }
    for own in &mut found {
        if let Ok(entry) = own
            && by_path[&entry.path].len() > 1
        {
            let error = Diagnostic::error(entry.span, format!("there are two kernels named `{}`", entry.path));
            *own = Err((entry.path.as_str().into(), error.note("give each its own name")));
        }
    }
    found
}

struct Reader<'a, 'r> {
    defined: Definitions<'r, 'a>,
    unit: &'r Unit<'a>,
    settings: &'r Rc<Settings>,
    found: Vec<Found>,
    /// The kernels that are templates, by their places among the items, with their namespaces.
    templates: Vec<(usize, Vec<String>)>,
}

/// Lets a parameter that takes several types choose among them whatever the others do.
fn with_own_generic(ty: &Type, parameter: u32) -> Type {
    ty.replace_generics(&mut |_, generic| match generic {
        Type::Generic(_, class) => Type::Generic(parameter, *class),
        other => other.clone(),
    })
}

fn required_block(heading: &[Token], types: &Types) -> Option<[u64; 3]> {
    let start = heading.iter().position(|token| token.text == "reqd_work_group_size")?;
    let sizes = separated(until(heading.get(start + 2..)?, &[")"]).0).into_iter();
    sizes.map(|size| types.evaluate(size)?.try_into().ok()).collect::<Option<Vec<u64>>>()?.try_into().ok()
}

impl<'a, 'r> Reader<'a, 'r> {
    fn item(&mut self, number: usize, item: &'r Item<'r, 'a>) {
        let (heading, is_template) = (&item.heading, item.template.is_some());
        let words: Vec<_> = heading.iter().map(|token| token.text).collect();
        let marks: &[&str] =
            if self.defined.types.dialect == Dialect::Cuda { &["__global__"] } else { &["__kernel", "kernel"] };
        match (item.kind, &words[..], item.body) {
            (Kind::Closing, ..) => drop(self.defined.types.namespaces.pop()),
            (Kind::Opening, ["namespace", path @ ..] | ["inline", "namespace", path @ ..], _) => {
                self.defined.types.namespaces.push(path.concat())
            }
            (Kind::Opening, ..) => self.defined.types.namespaces.push(String::new()),
            (Kind::Function, _, Some(_)) if has(until(heading, &["("]).0, marks) => match &item.template {
                None => self.kernel(item, &vec![], true),
                Some(parameters) if parameters.is_empty() => {}
                Some(_) => self.templates.push((number, self.defined.types.namespaces.clone())),
            },
            (Kind::Type | Kind::Alias, ..) => self.defined.learn(item),
            (Kind::Variable, ..) if !is_template && has(heading, &["const", "constexpr"]) => {
                for (name, _, value) in separated(heading).into_iter().map(|own| until(own, &["="])) {
                    let value = self.defined.types.evaluate(value);
                    self.defined.types.constants.extend(name.last().map(|own| own.text).zip(value));
                }
            }
            _ => {}
        }
    }

    fn template(&mut self, item: &Item<'_, 'a>, instances: &Instances<'_, '_, 'a>) {
        let Some(name) = item.name() else { return };
        let (all, span, kernel) = (instances.of(name.text), self.unit.span(name, name), name.text);
        let has_defaults = item.template.iter().flatten().all(|parameter| has(parameter, &["="]));
        for (number, bindings) in all.iter().enumerate() {
            self.kernel(item, bindings, number == 0 && (has_defaults || all.len() == 1));
        }
        let error = if all.is_empty() {
            Diagnostic::error(span, format!("`{kernel}` is a template, and this code names no instance of it"))
        } else if instances.is_crowded(kernel) {
            Diagnostic::error(span, format!("only the first {MOST_INSTANCES} instances of `{kernel}` are defined"))
        } else {
            return;
        };
        let advice = format!("to choose an instance, add `template __global__ void {kernel}<…>(…);`");
        self.found.push(Err((self.defined.types.path(kernel).into(), error.note(advice))));
    }

    /// Unless it keeps its plain name, an instance is named for its arguments, as `add_float_4` is.
    fn kernel(&mut self, item: &Item<'_, 'a>, bindings: &Bindings<'a>, has_plain_name: bool) {
        let Some(name) = item.name() else { return };
        let (span, kernel) = (self.unit.span(name, name), name.text);
        let arguments: Vec<_> = bindings.iter().map(|(_, value)| spelled(value)).collect();
        let list = if arguments.is_empty() { String::new() } else { format!("<{}>", arguments.join(", ")) };
        let path = self.defined.types.path(kernel) + &list;
        let name = if has_plain_name { sarek_name(kernel) } else { name_of_instance(&format!("{kernel}{list}")) };

        let parameters = match self.parameters(kernel, &substituted(item.parameters(), bindings)) {
            Ok(parameters) => parameters,
            Err(error) => return self.found.push(Err((path.into(), error))),
        };
        let brace = item.tokens.last().filter(|own| own.text == "}" && own.is_written_out && own.file == 0);
        let (closing_brace, block) =
            (brace.map(|own| own.place.start as u32), required_block(item.tokens, &self.defined.types));
        let (settings, code) = (self.settings.clone(), self.unit.code);
        self.found.push(Ok(Entry { settings, code, path, name, span, parameters, block, closing_brace }));
    }

    fn parameters(&mut self, kernel: &str, list: &[Token<'a>]) -> Result<Vec<Parameter>, Diagnostic> {
        let (list, mut parameters) = (self.defined.with_instances(list), vec![]);
        for tokens in separated(&list).into_iter().filter(|tokens| !matches!(tokens, [only] if only.text == "void")) {
            let span = tokens.first().zip(tokens.last()).map_or(self.unit.code, |(a, b)| self.unit.span(a, b));
            let declared = self.defined.types.read(tokens, None);
            let (ty, passing, is_arithmetic) = self.defined.types.parameter(&declared).map_err(|why| {
                let which = declared.name.map_or((parameters.len() + 1).to_string(), |name| format!("`{name}`"));
                Diagnostic::error(span, format!("parameter {which} of `{kernel}` {why}"))
                    .note("a kernel takes numbers, structs of them, pointers to either, and in CUDA C structs of such pointers")
            })?;
            let ty = with_own_generic(&ty, parameters.len() as u32);
            parameters.push(Parameter { name: declared.name.map(Name::from), span, ty, passing, is_arithmetic });
        }
        Ok(parameters)
    }
}
