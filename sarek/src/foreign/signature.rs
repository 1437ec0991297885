//! Finds the kernels in C source, and the types that their parameters name.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use typed_arena::Arena;

use super::declaration::{CType, Declared, Types, Understood, sarek_name};
use super::instances::{Bindings, Instances, MOST_INSTANCES, spelled, substituted};
use super::items::{Item, Kind, without_attributes};
use super::preprocess::Unit;
use super::tokens::{Token, has, separated, until};
use super::{Entry, Parameter, Settings, numbers};
use crate::print::Dialect;
use crate::types::{Member, Type};
use crate::{Diagnostic, Name, ScalarType};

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
    let mut reader = Reader { types, unit, settings, record, found: vec![], templates: vec![] };
    items.iter().enumerate().for_each(|(number, item)| reader.item(number, item));

    let constants = reader.types.constants.clone();
    let declared: HashSet<_> = items.iter().filter(|item| !item.is_for_the_host()).flat_map(Item::handles).collect();
    let is_global = |word: &str| declared.contains(word) || numbers::is_spelling(word);
    let instances = Instances::in_items(items, &constants, &is_global, texts);
    for (number, namespaces) in std::mem::take(&mut reader.templates) {
        reader.types.namespaces = namespaces;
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
    types: Types<'a>,
    unit: &'r Unit<'a>,
    settings: &'r Rc<Settings>,
    record: &'r mut dyn FnMut(Name, Vec<Member>) -> Type,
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

impl<'a> Reader<'a, '_> {
    fn item(&mut self, number: usize, item: &Item<'_, 'a>) {
        let (heading, is_template) = (&item.heading, item.template.is_some());
        let words: Vec<_> = heading.iter().map(|token| token.text).collect();
        let marks: &[&str] =
            if self.types.dialect == Dialect::Cuda { &["__global__"] } else { &["__kernel", "kernel"] };
        match (item.kind, &words[..], item.body) {
            (Kind::Closing, ..) => drop(self.types.namespaces.pop()),
            (Kind::Opening, ["namespace", path @ ..] | ["inline", "namespace", path @ ..], _) => {
                self.types.namespaces.push(path.concat())
            }
            (Kind::Opening, ..) => self.types.namespaces.push(String::new()),
            (Kind::Function, _, Some(_)) if has(until(heading, &["("]).0, marks) => match &item.template {
                None => self.found.extend(self.kernel(item, &vec![], true)),
                Some(parameters) if parameters.is_empty() => {}
                Some(_) => self.templates.push((number, self.types.namespaces.clone())),
            },
            _ if is_template => {}
            (
                Kind::Type,
                ["typedef", kind @ ("struct" | "class" | "enum"), own @ ..]
                | [kind @ ("struct" | "class" | "enum"), own @ ..],
                Some((body, after)),
            ) => {
                let (after, later_alignment) = without_attributes(after);
                let alias = after.first().map(|token| token.text).filter(|_| words[0] == "typedef");
                let names: Vec<_> =
                    alias.into_iter().chain(own.iter().copied().find(|word| *word != "class")).collect();
                let ty = match *kind {
                    "enum" => self.enumeration(heading),
                    _ if own.contains(&":") => Err("has a type with a base".into()),
                    _ if item.alignment == 0 || later_alignment == 0 => Err("is a packed struct".into()),
                    _ => self.structure(&names, body, item.alignment.max(later_alignment)),
                };
                names.into_iter().for_each(|name| self.types.define(name, ty.clone()));
            }
            (Kind::Alias, ["typedef", ..], _) => self.alias(None, &heading[1..]),
            (Kind::Alias, ["using", name, "=", ..], _) => self.alias(Some(name), &heading[3..]),
            (Kind::Variable, ..) if has(heading, &["const", "constexpr"]) => {
                for (name, _, value) in separated(heading).into_iter().map(|own| until(own, &["="])) {
                    let value = self.types.evaluate(value);
                    self.types.constants.extend(name.last().map(|own| own.text).zip(value));
                }
            }
            _ => {}
        }
    }

    fn alias(&mut self, name: Option<&'a str>, tokens: &[Token<'a>]) {
        let declared = self.types.read(tokens, None);
        // As a parameter an array is a pointer, and elsewhere it is not.
        let ty = if declared.is_array() { Err("is an array".into()) } else { self.types.stored(&declared) };
        if let Some(name) = name.or(declared.name) {
            self.types.define(name, ty.map_err(|why| format!("has a typedef's type, which {why}")));
        }
    }

    fn enumeration(&self, heading: &[Token<'a>]) -> Understood<CType> {
        let base = match until(heading, &[":"]).2 {
            [] => CType::number(Type::Scalar(ScalarType::I32)),
            base => self.types.stored(&self.types.read(base, None))?,
        };
        Ok(base.enumerated())
    }

    fn structure(&mut self, names: &[&str], mut body: &[Token<'a>], alignment: usize) -> Understood<CType> {
        let (own, mut members) = (names.first().copied().unwrap_or_default(), vec![]);
        while !body.is_empty() {
            if let [access, colon, rest @ ..] = body
                && colon.text == ":"
                && ["public", "protected", "private"].contains(&access.text)
            {
                body = rest;
                continue;
            }
            let (line, mark, rest) = until(body, &[";", "{"]);
            body = if mark == "{" { until(rest, &["}"]).2 } else { rest };
            let (method, opening, inside) = until(line, &["(", "="]);
            let is_method = opening == "(" && inside.first().is_none_or(|next| next.text != "*");
            let (line, member_alignment) = without_attributes(line);
            if mark == "{" && !is_method || member_alignment != 1 {
                return Err(format!("is a `{own}`, whose layout spoc cannot read"));
            } else if is_method
                || method.first().is_none_or(|first| ["static", "typedef", "using"].contains(&first.text))
            {
                continue;
            }
            let mut earlier: Option<Declared> = None;
            for tokens in separated(&line) {
                let declared = self.types.read(tokens, earlier.as_ref());
                if names.iter().any(|name| declared.points_to(name)) {
                    return Err(format!("has the recursive type `{own}`"));
                }
                let name = declared.name.unwrap_or("_");
                let blame = |why| format!("is a `{own}`, whose `{name}` {why}");
                members.push((name, self.types.stored(&declared).map_err(blame)?));
                earlier = Some(declared);
            }
        }
        CType::record(&members, alignment, |members| (self.record)(sarek_name(own), members))
    }

    fn template(&mut self, item: &Item<'_, 'a>, instances: &Instances<'_, '_, 'a>) {
        let Some(name) = item.name() else { return };
        let (all, span, kernel) = (instances.of(name.text), self.unit.span(name, name), name.text);
        let has_defaults = item.template.iter().flatten().all(|parameter| has(parameter, &["="]));
        for (number, bindings) in all.iter().enumerate() {
            self.found.extend(self.kernel(item, bindings, number == 0 && (has_defaults || all.len() == 1)));
        }
        let error = if all.is_empty() {
            Diagnostic::error(span, format!("`{kernel}` is a template, and this code names no instance of it"))
        } else if instances.is_crowded(kernel) {
            Diagnostic::error(span, format!("only the first {MOST_INSTANCES} instances of `{kernel}` are defined"))
        } else {
            return;
        };
        let advice = format!("to choose an instance, add `template __global__ void {kernel}<…>(…);`");
        self.found.push(Err((self.types.path(kernel).into(), error.note(advice))));
    }

    /// Unless it keeps its plain name, an instance is named for its arguments, as `add_float_4` is.
    fn kernel(&self, item: &Item<'_, 'a>, bindings: &Bindings<'a>, has_plain_name: bool) -> Option<Found> {
        let name = item.name()?;
        let (span, kernel) = (self.unit.span(name, name), name.text);
        let arguments: Vec<_> = bindings.iter().map(|(_, value)| spelled(value)).collect();
        let list = if arguments.is_empty() { String::new() } else { format!("<{}>", arguments.join(", ")) };
        let path = self.types.path(kernel) + &list;
        let words =
            list.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|word| !word.is_empty() && !has_plain_name);
        let name =
            sarek_name(&words.fold(kernel.to_string(), |name, word| format!("{name}_{}", word.replace('-', "minus"))));

        let parameters = match self.parameters(kernel, &substituted(item.parameters(), bindings)) {
            Ok(parameters) => parameters,
            Err(error) => return Some(Err((path.into(), error))),
        };
        let brace = item.tokens.last().filter(|own| own.text == "}" && own.is_written_out && own.file == 0);
        let (closing_brace, block) =
            (brace.map(|own| own.place.start as u32), required_block(item.tokens, &self.types));
        let (settings, code) = (self.settings.clone(), self.unit.code);
        Some(Ok(Entry { settings, code, path, name, span, parameters, block, closing_brace }))
    }

    fn parameters(&self, kernel: &str, list: &[Token<'a>]) -> Result<Vec<Parameter>, Diagnostic> {
        let mut parameters = vec![];
        for tokens in separated(list).into_iter().filter(|tokens| !matches!(tokens, [only] if only.text == "void")) {
            let span = tokens.first().zip(tokens.last()).map_or(self.unit.code, |(a, b)| self.unit.span(a, b));
            let declared = self.types.read(tokens, None);
            let (ty, passing, is_arithmetic) = self.types.parameter(&declared).map_err(|why| {
                let which = declared.name.map_or((parameters.len() + 1).to_string(), |name| format!("`{name}`"));
                Diagnostic::error(span, format!("parameter {which} of `{kernel}` {why}"))
                    .note("a kernel takes numbers, structs of them, and pointers to either")
            })?;
            let ty = with_own_generic(&ty, parameters.len() as u32);
            parameters.push(Parameter { name: declared.name.map(Name::from), span, ty, passing, is_arithmetic });
        }
        Ok(parameters)
    }
}
