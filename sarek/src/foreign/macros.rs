//! C's macros, and their expansion.

use std::collections::HashMap;

use typed_arena::Arena;

use super::tokens::{Token, separated, until};

/// Macros can double at each step. Past these limits, they are left as they are.
const MOST_EXPANDED_TOKENS: usize = 1 << 20;
const DEEPEST_EXPANSION: usize = 64;

#[derive(Clone)]
struct Macro<'a> {
    parameters: Option<Vec<&'a str>>,
    body: Vec<Token<'a>>,
}

pub(super) struct Macros<'a> {
    /// `None` for one of the compiler's own, whose value is not known here.
    defined: HashMap<&'a str, Option<Macro<'a>>>,
    texts: &'a Arena<String>,
    budget: usize,
    /// The macros that are being expanded, with an empty name for each argument that is.
    within: Vec<&'a str>,
}

impl<'a> Macros<'a> {
    pub fn new(predefined: &[&'a str], texts: &'a Arena<String>) -> Macros<'a> {
        let defined = predefined.iter().map(|name| (*name, None)).collect();
        Macros { defined, texts, budget: MOST_EXPANDED_TOKENS, within: vec![] }
    }

    pub fn has(&self, name: &str) -> bool {
        self.defined.contains_key(name)
    }

    pub fn define(&mut self, name: &Token<'a>, mut body: &[Token<'a>]) {
        let mut parameters = None;
        if body.first().is_some_and(|next| next.text == "(" && next.place.start == name.place.end) {
            let (list, _, rest) = until(&body[1..], &[")"]);
            let name_of =
                |own: &[Token<'a>]| own.first().filter(|own| own.is_word()).map_or("__VA_ARGS__", |own| own.text);
            (parameters, body) = (Some(separated(list).into_iter().map(name_of).collect()), rest);
        }
        self.defined.insert(name.text, Some(Macro { parameters, body: body.to_vec() }));
    }

    pub fn undefine(&mut self, name: &str) {
        self.defined.remove(name);
    }

    pub fn expanded(&mut self, mut tokens: &[Token<'a>]) -> Vec<Token<'a>> {
        let mut out = vec![];
        while let Some(first) = tokens.split_off_first() {
            let Some((body, rest)) = self.replacement(first, tokens) else {
                out.push(first.clone());
                continue;
            };
            let last = tokens[..tokens.len() - rest.len()].last().unwrap_or(first);
            let (file, place) = (first.file, first.place.start..last.place.end.max(first.place.end));
            let at_the_use = |own| Token { file, place: place.clone(), is_written_out: false, ..own };
            out.extend(self.expanded_within(first.text, &body).into_iter().map(at_the_use));
            tokens = rest;
        }
        out
    }

    fn expanded_within(&mut self, name: &'a str, tokens: &[Token<'a>]) -> Vec<Token<'a>> {
        self.within.push(name);
        let out = self.expanded(tokens);
        self.within.pop();
        out
    }

    fn spend(&mut self, tokens: usize) -> Option<()> {
        self.budget = self.budget.saturating_sub(tokens + 1);
        (self.budget > 0).then_some(())
    }

    /// What a use of a macro stands for, and the tokens after the use.
    fn replacement<'t>(
        &mut self,
        name: &Token<'a>,
        rest: &'t [Token<'a>],
    ) -> Option<(Vec<Token<'a>>, &'t [Token<'a>])> {
        let own = self.defined.get(name.text)?.as_ref().filter(|_| self.budget > 0)?;
        if self.within.len() >= DEEPEST_EXPANSION || self.within.contains(&name.text) {
            return None;
        }
        let Macro { parameters, body } = own.clone();
        self.spend(body.len())?;
        let Some(parameters) = parameters else { return Some((self.substituted(&body, &HashMap::new())?, rest)) };
        let (mut list, _, rest) = until(rest.split_first().filter(|(next, _)| next.text == "(")?.1, &[")"]);
        self.spend(list.len())?;
        let mut arguments = HashMap::new();
        for (number, parameter) in (1..).zip(&parameters) {
            let (own, _, later) = until(list, if number < parameters.len() { &[","] } else { &[] });
            arguments.insert(*parameter, own);
            list = later;
        }
        Some((self.substituted(&body, &arguments)?, rest))
    }

    fn substituted(&mut self, body: &[Token<'a>], arguments: &HashMap<&str, &[Token<'a>]>) -> Option<Vec<Token<'a>>> {
        let mut out: Vec<Token> = vec![];
        for (position, token) in body.iter().enumerate().filter(|(_, token)| !matches!(token.text, "#" | "##")) {
            let text_at = |at: usize| body.get(at).map_or("", |own| own.text);
            let (before, after) = (text_at(position.wrapping_sub(1)), text_at(position + 1));
            let mut own = match arguments.get(token.text) {
                None => vec![token.clone()],
                Some(_) if before == "#" => vec![Token { text: "\"\"", ..token.clone() }],
                Some(argument) if before == "##" || after == "##" => argument.to_vec(),
                Some(argument) => self.expanded_within("", argument),
            };
            self.spend(own.len())?;
            if let (Some(left), "##", false) = (out.last_mut().filter(|left| left.is_word()), before, own.is_empty()) {
                left.text = self.texts.alloc([left.text, own.remove(0).text].concat());
                self.spend(left.text.len())?;
            }
            out.append(&mut own);
        }
        Some(out)
    }
}
