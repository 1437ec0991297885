//! Finds the kernels in C source, and the types that their parameters name.

use super::declaration::{CType, Declared, Types, Understood, sarek_name};
use super::tokens::{Token, preprocess, separated, until};
use super::{Entry, Parameter};
use crate::ir::FloatMode;
use crate::print::Dialect;
use crate::types::{Member, Type};
use crate::{Diagnostic, Name, ScalarType, Span, limits};

const ATTRIBUTES: &[&str] =
    &["__attribute__", "__launch_bounds__", "__cluster_dims__", "__maxnreg__", "__align__", "alignas"];

/// A kernel, or why Sarek cannot launch it.
pub type Found = Result<Entry, (Name, Diagnostic)>;

/// `text` is all of the source that `code` is in. `record` gives the type for a struct's name and members.
pub fn kernels_in(
    text: &str,
    code: Span,
    dialect: Dialect,
    floats: FloatMode,
    record: &mut dyn FnMut(Name, Vec<Member>) -> Type,
) -> Result<Vec<Found>, Diagnostic> {
    let predefined: &[&str] = match dialect {
        Dialect::Cuda => &["__CUDACC__", "__CUDACC_RTC__", "__CUDA_ARCH__", "__cplusplus"],
        Dialect::OpenCl => &["__OPENCL_VERSION__", "cl_khr_fp64"],
    };
    let tokens = preprocess(&text[..code.end as usize], code.start as usize, predefined);
    let mut depth = 0_usize;
    for token in &tokens {
        depth = depth.saturating_add_signed(token.nesting());
        if depth > limits::NESTING {
            let message = format!("this is nested more than {} deep, which is the limit", limits::NESTING);
            return Err(Diagnostic::error(Span::new(code.source, token.place.clone()), message));
        }
    }
    let types = Types { dialect, namespaces: vec![], named: Default::default(), constants: Default::default() };
    let mut reader = Reader { types, code, floats, record, found: vec![] };
    let mut rest = &tokens[..];
    while !rest.is_empty() {
        rest = reader.item(rest);
    }
    Ok(reader.found)
}

struct Reader<'a, 'r> {
    types: Types<'a>,
    code: Span,
    floats: FloatMode,
    record: &'r mut dyn FnMut(Name, Vec<Member>) -> Type,

    found: Vec<Found>,
}

/// Also gives the alignment that they ask for; 0 for `packed`.
fn without_attributes<'a>(mut tokens: &[Token<'a>]) -> (Vec<Token<'a>>, usize) {
    let (mut plain, mut alignment) = (vec![], 1);
    while let Some((first, rest)) = tokens.split_first() {
        tokens = rest;
        if !ATTRIBUTES.contains(&first.text) {
            plain.push(first.clone());
            continue;
        }
        let (inside, _, rest) = until(tokens.get(1..).unwrap_or_default(), &[")"]);
        let says = |word: &str| [first].into_iter().chain(inside).any(|token| token.text.contains(word));
        let number = inside.iter().find_map(|token| token.text.parse().ok()).filter(|_| says("align"));
        alignment = if says("packed") { 0 } else { number.unwrap_or(alignment) };
        tokens = rest;
    }
    (plain, alignment)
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
    /// Gives what follows it.
    fn item<'t>(&mut self, tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
        let (attributed, mark, rest) = until(tokens, &[";", "{", "}"]);
        let (heading, alignment) = without_attributes(attributed);
        let words: Vec<_> = heading.iter().map(|token| token.text).collect();
        match (mark, &words[..]) {
            ("}", _) => drop(self.types.namespaces.pop()),
            ("{", ["namespace", path @ ..]) => self.types.namespaces.push(path.concat()),
            ("{", ["extern", "\"C\""]) => self.types.namespaces.push(String::new()),
            (
                "{",
                ["typedef", kind @ ("struct" | "class" | "enum"), own @ ..]
                | [kind @ ("struct" | "class" | "enum"), own @ ..],
            ) if !words.contains(&"(") => {
                let (body, _, rest) = until(rest, &["}"]);
                let (after, _, rest) = until(rest, &[";"]);
                let (after, later_alignment) = without_attributes(after);
                let alias = after.first().map(|token| token.text).filter(|_| words[0] == "typedef");
                let names: Vec<_> =
                    alias.into_iter().chain(own.iter().copied().find(|word| *word != "class")).collect();
                let ty = match *kind {
                    "enum" => self.enumeration(&heading),
                    _ if own.contains(&":") => Err("has a type with a base".into()),
                    _ if alignment == 0 || later_alignment == 0 => Err("is a packed struct".into()),
                    _ => self.structure(&names, body, alignment.max(later_alignment)),
                };
                names.into_iter().for_each(|name| self.types.define(name, ty.clone()));
                return rest;
            }
            ("{", _) => {
                let (body, _, after) = until(rest, &["}"]);
                let closing = rest.get(body.len()).filter(|brace| brace.is_written_out);
                self.function(&heading, required_block(attributed, &self.types), closing);
                return after;
            }
            (_, ["typedef", ..]) => self.alias(None, &heading[1..]),
            (_, ["using", name, "=", ..]) => self.alias(Some(name), &heading[3..]),
            _ if words.contains(&"const") || words.contains(&"constexpr") => {
                let value = self.types.evaluate(until(&heading, &["="]).2);
                self.types.constants.extend(self.types.read(&heading, None).name.zip(value));
            }
            _ => {}
        }
        rest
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

    fn function(&mut self, heading: &[Token<'a>], block: Option<[u64; 3]>, closing: Option<&Token>) {
        let marks: &[&str] =
            if self.types.dialect == Dialect::Cuda { &["__global__"] } else { &["__kernel", "kernel"] };
        let (qualifiers, _, rest) = until(heading, marks);
        if let ([.., name], _, rest) = until(rest, &["("]) {
            let closing_brace = closing.map(|brace| brace.place.start as u32);
            let entry = self.entry(name, qualifiers, until(rest, &[")"]).0).map(|entry| Entry {
                block,
                closing_brace,
                ..entry
            });
            self.found.push(entry.map_err(|error| (name.text.into(), error)));
        }
    }

    fn entry(&self, name: &Token, qualifiers: &[Token], list: &[Token<'a>]) -> Result<Entry, Diagnostic> {
        let span_of = |first: &Token, last: &Token| Span::new(self.code.source, first.place.start..last.place.end);
        let (span, kernel) = (span_of(name, name), name.text);
        if let Some(keyword) = qualifiers.iter().find(|token| token.text == "template") {
            let error = Diagnostic::error(span_of(keyword, keyword), "a template cannot be launched from Sarek");
            return Err(error.note("make it a `__device__` function, and call an instance of it from a plain kernel"));
        }
        let mut parameters = vec![];
        for tokens in separated(list).into_iter().filter(|tokens| !matches!(tokens, [only] if only.text == "void")) {
            let span = tokens.first().zip(tokens.last()).map_or(span, |(first, last)| span_of(first, last));
            let declared = self.types.read(tokens, None);
            let (ty, passing, is_arithmetic) = self.types.parameter(&declared).map_err(|why| {
                let which = declared.name.map_or((parameters.len() + 1).to_string(), |name| format!("`{name}`"));
                Diagnostic::error(span, format!("parameter {which} of `{kernel}` {why}"))
                    .note("a kernel takes numbers, structs of them, and pointers to either")
            })?;
            let ty = with_own_generic(&ty, parameters.len() as u32);
            parameters.push(Parameter { name: declared.name.map(Name::from), span, ty, passing, is_arithmetic });
        }
        let path = self.types.path(kernel);
        let (dialect, floats, code) = (self.types.dialect, self.floats, self.code);
        Ok(Entry {
            dialect,
            floats,
            code,
            path,
            name: sarek_name(kernel),
            span,
            parameters,
            block: None,
            closing_brace: None,
        })
    }
}
