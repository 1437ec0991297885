//! Reads the types that a source defines: structs, enums, typedefs, and the instances of templates of those.

use std::collections::HashMap;

use typed_arena::Arena;

use super::declaration::{CType, Declared, Types, Understood, sarek_name};
use super::instances::{bound, spelled, substituted};
use super::items::{Item, Kind, after_access, without_attributes};
use super::tokens::{Token, in_angles, separated, until};
use super::{accessors, numbers};
use crate::types::{Member, Type};
use crate::{Name, ScalarType};

/// Templates can name ever larger instances, so these bound the nesting of instances, and the bytes read for them all.
const DEEPEST_INSTANCE: usize = 16;
const MOST_WORK: usize = 1 << 22;

pub(super) struct Definitions<'i, 'a> {
    pub types: Types<'a>,
    record: &'i mut dyn FnMut(Name, Vec<Member>) -> Type,
    /// Each template of a type, with its specialisations.
    templates: HashMap<&'a str, Vec<&'i Item<'i, 'a>>>,
    texts: &'a Arena<String>,
    depth: usize,
    work: usize,
}

/// A name for an instance of a template, such as `add_float_4`.
pub(super) fn name_of_instance(path: &str) -> Name {
    let words = path.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).filter(|word| !word.is_empty());
    sarek_name(&words.collect::<Vec<_>>().join("_").replace('-', "minus"))
}

/// The arguments in the heading of a specialisation.
fn specialised_for<'t, 'a>(item: &'t Item<'_, 'a>) -> Option<Vec<&'t [Token<'a>]>> {
    let list = until(until(&item.heading, &["=", ":"]).0, &["<"]).2;
    Some(in_angles(list)?.0)
}

/// Parts each `>>` that closes two lists.
fn with_single_angles<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    let mut depth = 0;
    let parted = |token: &Token<'a>| {
        depth += token.nesting();
        if (token.text, depth) == (">>", 0) {
            vec![Token { text: ">", ..token.clone() }; 2]
        } else {
            vec![token.clone()]
        }
    };
    tokens.iter().flat_map(parted).collect()
}

impl<'i, 'a> Definitions<'i, 'a> {
    pub fn new(
        types: Types<'a>,
        record: &'i mut dyn FnMut(Name, Vec<Member>) -> Type,
        texts: &'a Arena<String>,
    ) -> Definitions<'i, 'a> {
        Definitions { types, record, templates: HashMap::new(), texts, depth: 0, work: 0 }
    }

    /// For an item that is a type or an alias.
    pub fn learn(&mut self, item: &'i Item<'i, 'a>) {
        let words: Vec<_> = item.heading.iter().map(|token| token.text).collect();
        match (&words[..], item.body) {
            (["struct" | "class", name, ..], Some(_)) | (["using", name, "=", ..], _) if item.template.is_some() => {
                self.templates.entry(name).or_default().push(item)
            }
            _ if item.template.is_some() => {}
            (
                ["typedef", kind @ ("struct" | "class" | "enum"), own @ ..]
                | [kind @ ("struct" | "class" | "enum"), own @ ..],
                Some((body, after)),
            ) => {
                let alias = without_attributes(after).0.first().map(|own| own.text).filter(|_| words[0] == "typedef");
                let names: Vec<_> =
                    alias.into_iter().chain(own.iter().copied().find(|word| *word != "class")).collect();
                let ty =
                    if *kind == "enum" { self.enumeration(&item.heading) } else { self.structure(item, &names, body) };
                names.into_iter().for_each(|name| self.types.define(name, ty.clone()));
            }
            _ if item.kind == Kind::Alias => {
                self.alias(&item.heading).into_iter().for_each(|(name, ty)| self.types.define(name, ty))
            }
            _ => {}
        }
    }

    /// Reads a `typedef` or a `using`.
    fn alias(&mut self, tokens: &[Token<'a>]) -> Option<(&'a str, Understood<CType>)> {
        let (name, tokens) = match tokens {
            [first, rest @ ..] if first.text == "typedef" => (None, rest),
            [first, name, sign, rest @ ..] if (first.text, sign.text) == ("using", "=") => (Some(name.text), rest),
            _ => return None,
        };
        let tokens = self.with_instances(tokens);
        let declared = self.types.read(&tokens, None);
        let ty = self.types.stored(&declared).map_err(|why| format!("has a typedef's type, which {why}"));
        Some((name.or(declared.name)?, ty))
    }

    fn enumeration(&self, heading: &[Token<'a>]) -> Understood<CType> {
        let base = match until(heading, &[":"]).2 {
            [] => CType::number(Type::Scalar(ScalarType::I32)),
            base => self.types.stored(&self.types.read(base, None))?,
        };
        Ok(base.enumerated())
    }

    fn structure(&mut self, item: &Item, names: &[&str], body: &[Token<'a>]) -> Understood<CType> {
        let own = names.first().copied().unwrap_or_default();
        self.types.namespaces.push(own.into());
        let members = self.members(own, names, body);
        self.types.namespaces.pop();
        let later_alignment = item.body.map_or(1, |(_, after)| without_attributes(after).1);
        if until(&item.heading, &[":"]).1 == ":" {
            return Err("has a type with a base".into());
        } else if item.alignment == 0 || later_alignment == 0 {
            return Err("is a packed struct".into());
        }
        let alignment = item.alignment.max(later_alignment);
        CType::record(&members?, alignment, |members| (self.record)(name_of_instance(own), members))
    }

    /// Also defines the struct's own typedefs.
    fn members(&mut self, own: &str, names: &[&str], mut body: &[Token<'a>]) -> Understood<Vec<(&'a str, CType)>> {
        let mut members = vec![];
        while !body.is_empty() {
            if let Some(rest) = after_access(body) {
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
            } else if let Some((name, ty)) = self.alias(&line) {
                self.types.named.insert(self.types.path(name), ty);
                continue;
            } else if is_method
                || method.first().is_none_or(|first| ["static", "typedef", "using"].contains(&first.text))
            {
                continue;
            }
            let mut earlier: Option<Declared> = None;
            for tokens in separated(&self.with_instances(&line)) {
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
        Ok(members)
    }

    /// Defines each instance of a known template that these tokens name, and makes its name one word.
    pub fn with_instances(&mut self, tokens: &[Token<'a>]) -> Vec<Token<'a>> {
        let tokens = with_single_angles(tokens);
        let (mut done, mut rest) = (Vec::<Token>::new(), &tokens[..]);
        while let Some(token) = rest.split_off_first() {
            let list = rest.split_first().filter(|(next, _)| next.text == "<").and_then(|(_, own)| in_angles(own));
            let Some((text, after)) = list.and_then(|(own, after)| Some((self.instance(token.text, &own)?, after)))
            else {
                done.push(token.clone());
                continue;
            };
            // Templates are known by their plain names.
            while done.pop_if(|last| last.text == "::").is_some() {
                done.pop_if(|last| last.is_word() && !numbers::is_spelling(last.text) && last.text != "const");
            }
            done.push(Token { text, ..token.clone() });
            rest = after;
        }
        done
    }

    /// Gives the name that it now has.
    fn instance(&mut self, name: &str, arguments: &[&[Token<'a>]]) -> Option<&'a str> {
        let is_known = self.templates.contains_key(name) || accessors::is_accessor(name);
        if !is_known || self.depth == DEEPEST_INSTANCE || self.work > MOST_WORK {
            return None;
        }
        let list: Vec<_> = arguments.iter().map(|own| spelled(own)).collect();
        let path: &str = self.texts.alloc(format!("{name}<{}>", list.join(", ")));
        self.work += path.len();
        self.depth += 1;
        let ty = match self.templates.get(name).cloned() {
            Some(forms) => self.instantiate(path, &forms, arguments),
            None => Some(accessors::read(name, arguments, &self.types)),
        };
        self.depth -= 1;
        self.types.named.insert(self.types.path(path), ty?);
        Some(path)
    }

    fn instantiate(
        &mut self,
        path: &str,
        forms: &[&'i Item<'i, 'a>],
        arguments: &[&[Token<'a>]],
    ) -> Option<Understood<CType>> {
        let (special, general): (Vec<_>, Vec<_>) = forms.iter().partition(|own| specialised_for(own).is_some());
        let general: &Item = general.first().copied().or(special.first().copied())?;
        self.work += forms.iter().map(|own| own.tokens.len()).sum::<usize>();
        // Choosing among partial specialisations takes a C++ compiler.
        if special.iter().any(|own: &&Item| own.template.as_ref().is_some_and(|list| !list.is_empty())) {
            return None;
        }
        let bindings = bound(general, arguments.iter().map(|own| own.to_vec()).collect(), Some);
        let all: Vec<_> = bindings.iter().flatten().map(|(_, value)| &value[..]).collect();
        let arguments = if bindings.is_some() { &all } else { arguments };
        let is_for = |item: &&Item<'_, 'a>, are_alike: &dyn Fn(&[Token<'a>], &[Token<'a>]) -> bool| {
            specialised_for(item).is_some_and(|own| own.iter().zip(arguments).all(|(a, b)| are_alike(a, b)))
        };
        let chosen = None
            .or_else(|| special.iter().copied().find(|own| is_for(own, &|a, b| spelled(a) == spelled(b))))
            .or_else(|| special.iter().copied().find(|own| is_for(own, &|a, b| self.mean_the_same(a, b))));
        let (item, bindings) = chosen.map(|own| (own, vec![])).or_else(|| Some((general, bindings.clone()?)))?;
        let text = substituted(item.body.map_or(&item.heading, |(body, _)| body), &bindings);
        self.work += text.len();
        if item.body.is_some() { Some(self.structure(item, &[path], &text)) } else { Some(self.alias(&text)?.1) }
    }

    fn mean_the_same(&self, a: &[Token<'a>], b: &[Token<'a>]) -> bool {
        let meaning = |tokens| {
            let ty = self.types.stored(&self.types.read(tokens, None)).ok().map(|own| own.ty);
            (self.types.evaluate(tokens), ty)
        };
        spelled(a) == spelled(b) || meaning(a) != (None, None) && meaning(a) == meaning(b)
    }
}
