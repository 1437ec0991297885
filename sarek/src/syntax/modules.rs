//! `module` and `open`, and the modules that a phrase needs.

use std::collections::HashSet;

use super::ast::{Item, Module, ModuleBody};
use super::lexer::{Lexeme, Token};
use super::parser::{Parsed, Parser};
use crate::{Name, Span, builtins};

impl Parser<'_> {
    fn module_name(&mut self) -> Parsed<(Name, Span)> {
        match self.peek() {
            Token::Name(name) if name.starts_with(char::is_uppercase) => Ok((name.clone(), self.advance())),
            _ => Err(self.unexpected("a module's name")),
        }
    }

    /// After `open`. SPOC's modules are always open, and so is one that `let module` has made.
    pub fn open(&mut self) -> Parsed<Vec<Item>> {
        let (name, span) = self.module_name()?;
        Ok(if builtins::is_module(&name) || self.modules.contains(&name) {
            vec![]
        } else {
            vec![Item::Open(name, span)]
        })
    }

    /// After SPOC's `let module`. It is opened at once.
    pub fn local_module(&mut self) -> Parsed<Vec<Item>> {
        let (name, _) = self.module_name()?;
        self.expect("=")?;
        if !self.is("struct") && builtins::is_module(&name) {
            return self.open();
        }
        let opening = self.expect("struct")?;
        let mut items = vec![];
        while self.at_declaration() {
            items.extend(self.declaration()?);
            self.eat(";;");
        }
        self.close("end", opening)?;
        self.modules.push(name);
        Ok(items)
    }

    /// `module M = struct … end` or `module M = Other`, as a phrase.
    pub fn top_level_module(&mut self) -> Parsed<Vec<Item>> {
        let (keyword, (name, span)) = (self.advance(), self.module_name()?);
        if name.contains('.') {
            return Err(crate::Diagnostic::error(span, "a new module's name cannot have a dot in it"));
        }
        self.expect("=")?;
        let body = if self.eat("struct") {
            let (opening, items) = (self.previous(), self.nested(Self::phrases_up_to_end)?);
            self.close("end", opening)?;
            ModuleBody::Items(items)
        } else {
            match self.module_name()? {
                (target, _) if builtins::is_module(&target) && builtins::is_module(&name) => return Ok(vec![]),
                (target, span) => ModuleBody::Alias(target, span),
            }
        };
        Ok(vec![Item::Module(Module { name, span: keyword.to(self.previous()), body })])
    }

    /// `M.f` is `f`, for a module that `let module` has made.
    pub fn unqualified(&self, path: &Name) -> Name {
        let member = path.split_once('.').filter(|(module, _)| self.modules.iter().any(|own| **own == **module));
        member.map_or_else(|| path.clone(), |(_, name)| name.into())
    }

    /// The modules that a phrase's tokens name. Those within a `struct` belong to its own phrases.
    pub fn needs(&self, lexemes: &[Lexeme], items: &[Item]) -> Vec<Item> {
        let (mut structs, mut named) = (vec![], vec![]);
        for item in items {
            match item {
                Item::Module(Module { body: ModuleBody::Alias(target, span), .. }) => named.push((target, *span)),
                Item::Module(module) => structs.push(module.span.start..module.span.end),
                _ => {}
            }
        }
        for (at, Lexeme { token, span, .. }) in lexemes.iter().enumerate() {
            let is = |at: usize, symbol| lexemes.get(at).is_some_and(|own| own.token == Token::Symbol(symbol));
            if let Token::Name(name) = token
                && name.starts_with(char::is_uppercase)
                && (name.contains('.') || is(at.wrapping_sub(1), "open") || is(at + 1, ".") && is(at + 2, "("))
                && !structs.iter().any(|own| own.contains(&span.start))
            {
                named.push((name, *span));
            }
        }
        let defined = items.iter().filter_map(|item| if let Item::Module(own) = item { Some(&own.name) } else { None });
        let mut known: HashSet<&str> = self.modules.iter().chain(defined).map(|name| &**name).collect();
        let roots = named.into_iter().filter_map(|(name, span)| Some((name.split('.').next()?, span)));
        let needed = roots.filter(|(root, _)| !builtins::is_any_module(root) && known.insert(root));
        needed.map(|(root, span)| Item::Need(root.into(), span)).collect()
    }
}
