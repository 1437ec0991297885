//! Divides C and C++ into its declarations, and says what each one is.

use super::tokens::{Token, has, in_angles, separated, until};

const ATTRIBUTES: &[&str] =
    &["__attribute__", "__declspec", "__launch_bounds__", "__cluster_dims__", "__maxnreg__", "__align__", "alignas"];
const ON_THE_DEVICE: &[&str] = &["__device__", "__global__", "__constant__", "__managed__", "__shared__", "constexpr"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// A namespace, or `extern "C" {`.
    Opening,
    Closing,
    /// A struct, a class, a union or an enum, with its body.
    Type,
    /// `typedef`, `using`, or another name for a namespace.
    Alias,
    Function,
    Variable,
}

pub(super) struct Item<'t, 'a> {
    pub kind: Kind,
    pub tokens: &'t [Token<'a>],
    /// The parameters of its `template <…>`, if it has one.
    pub template: Option<Vec<&'t [Token<'a>]>>,
    /// What comes after that and before its body, without attributes.
    pub heading: Vec<Token<'a>>,
    /// What its attributes ask for; 0 for `packed`.
    pub alignment: usize,
    /// What is between its braces, and what follows them.
    pub body: Option<(&'t [Token<'a>], &'t [Token<'a>])>,
}

/// Also gives the alignment that they ask for; 0 for `packed`.
pub(super) fn without_attributes<'a>(mut tokens: &[Token<'a>]) -> (Vec<Token<'a>>, usize) {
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

/// What follows `public:` or its like, if that comes first.
pub(super) fn after_access<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    let [access, colon, rest @ ..] = tokens else { return None };
    (colon.text == ":" && ["public", "protected", "private"].contains(&access.text)).then_some(rest)
}

/// For a file, or the body of a struct.
pub(super) fn items_in<'t, 'a>(mut tokens: &'t [Token<'a>]) -> Vec<Item<'t, 'a>> {
    let mut items = vec![];
    while !tokens.is_empty() {
        if let Some(rest) = after_access(tokens) {
            tokens = rest;
        } else {
            tokens = &tokens[items.push_mut(first_item(tokens)).tokens.len()..];
        }
    }
    items
}

fn first_item<'t, 'a>(tokens: &'t [Token<'a>]) -> Item<'t, 'a> {
    let (mut template, mut rest) = (None, tokens);
    while let [keyword, open, list @ ..] = rest
        && (keyword.text, open.text) == ("template", "<")
        && let Some((parameters, after)) = in_angles(list)
    {
        (template, rest) = (Some(parameters), after);
    }
    let (attributed, mark, mut rest) = until(rest, &[";", "{", "}"]);
    let (heading, alignment) = without_attributes(attributed);
    let (kind, mut body) = (kind_of(&heading, mark), None);
    if mark == "{" && kind != Kind::Opening {
        let (mut inside, _, mut after) = until(rest, &["}"]);
        // A constructor's initialisers may have braces too.
        while kind == Kind::Function && after.first().is_some_and(|next| matches!(next.text, "," | "{")) {
            (inside, _, after) = until(until(after, &["{"]).2, &["}"]);
        }
        let (ending, _, later) = if kind == Kind::Function { (&after[..0], "", after) } else { until(after, &[";"]) };
        (body, rest) = (Some((inside, ending)), later);
    }
    Item { kind, tokens: &tokens[..tokens.len() - rest.len()], template, heading, alignment, body }
}

fn kind_of(heading: &[Token], mark: &str) -> Kind {
    let words: Vec<_> = heading.iter().map(|token| token.text).collect();
    let (before, first_mark, inside) = until(heading, &["(", "="]);
    // `dim3 block(16, 16)` is a variable, and so is `float (*f)(float)`.
    let starts_a_list = |next: &Token| next.is_word() || matches!(next.text, ")" | "::" | "[");
    let is_called = first_mark == "(" && (mark == "{" || inside.first().is_some_and(starts_a_list));
    match (mark, &words[..]) {
        ("}", _) => Kind::Closing,
        ("{", ["namespace", ..] | ["inline", "namespace", ..] | ["extern", "\"C\"" | "\"C++\""]) => Kind::Opening,
        ("{", _) if first_mark.is_empty() && has(heading, &["struct", "class", "union", "enum"]) => Kind::Type,
        (_, ["typedef" | "using" | "namespace", ..] | ["struct" | "class" | "union", _]) => Kind::Alias,
        _ if is_called || has(before, &["operator"]) => Kind::Function,
        _ => Kind::Variable,
    }
}

/// The last word of a declarator, outside brackets and the arguments of templates.
fn last_name<'t, 'a>(mut tokens: &'t [Token<'a>]) -> Option<&'t Token<'a>> {
    let mut name = None;
    while let Some(token) = tokens.split_off_first() {
        match token.text {
            "<" if let Some((_, rest)) = in_angles(tokens) => tokens = rest,
            "(" if tokens.first().is_some_and(|next| next.text == "*") => {
                return tokens.iter().find(|own| own.is_word());
            }
            "(" | "[" | "=" | ":" => break,
            _ if token.is_word() && token.text != "final" => name = Some(token),
            _ => {}
        }
    }
    name
}

impl<'a> Item<'_, 'a> {
    pub fn name(&self) -> Option<&Token<'a>> {
        last_name(&self.heading)
    }

    pub fn starts_with(&self, words: &[&str]) -> bool {
        self.heading.iter().map(|token| token.text).take(words.len()).eq(words.iter().copied())
    }

    pub fn is_kernel(&self) -> bool {
        self.kind == Kind::Function && has(&self.heading, &["__global__"])
    }

    /// A function's list of parameters.
    pub fn parameters(&self) -> &[Token<'a>] {
        until(until(&self.heading, &["("]).2, &[")"]).0
    }

    /// Whether a kernel could not use it.
    pub fn is_for_the_host(&self) -> bool {
        let declarator = until(&self.heading, &["(", "="]).0;
        let is_constant = has(declarator, &["const"]) && !has(declarator, &["*", "string", "vector", "dim3"]);
        match self.kind {
            _ if has(&self.heading, ON_THE_DEVICE) || self.heading.is_empty() => false,
            Kind::Function if self.starts_with(&["static_assert"]) => false,
            Kind::Function if self.body.is_none() => !is_constant && !has(&self.heading, &["default", "delete"]),
            Kind::Function => true,
            Kind::Variable => !is_constant && !self.starts_with(&["static_assert"]),
            _ => false,
        }
    }

    /// The words by which other code could come to need it.
    pub fn handles(&self) -> Vec<&'a str> {
        let names = |list| separated(list).into_iter().filter_map(last_name).map(|token| token.text);
        match (self.kind, self.body) {
            // An operator is used by way of its operands' types.
            _ if has(&self.heading, &["operator"]) => {
                self.heading.iter().filter(|token| token.is_word()).map(|token| token.text).collect()
            }
            (Kind::Type, Some((body, ending))) => {
                let cases = if has(&self.heading, &["enum"]) { body } else { &[] };
                let own =
                    self.name().map(|token| token.text).filter(|own| !matches!(*own, "struct" | "enum" | "union"));
                own.into_iter().chain(names(cases)).chain(names(ending)).collect()
            }
            // A member that is defined outside its class goes with the class.
            (Kind::Function, _) => {
                let declarator = until(&self.heading, &["("]).0;
                let scope =
                    declarator.iter().rposition(|token| token.text == "::").filter(|at| at + 3 >= declarator.len());
                let class = scope.and_then(|at| last_name(&declarator[..at]));
                self.name().into_iter().chain(class).map(|token| token.text).collect()
            }
            _ if has(&self.heading, &["<"]) => self.name().into_iter().map(|token| token.text).collect(),
            _ => names(&self.heading).collect(),
        }
    }
}
