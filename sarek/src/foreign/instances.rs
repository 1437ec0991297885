//! Finds the arguments with which a source uses its templates.

use std::collections::{HashMap, HashSet};

use super::constant::evaluate;
use super::items::{Item, Kind};
use super::tokens::{Token, has, in_angles, lex, separated, until};

/// For each template. Every instance of a kernel has to be compiled.
pub(super) const MOST_INSTANCES: usize = 64;
/// It bounds the search, in tokens read.
const MOST_WORK: usize = 1 << 22;
const LONGEST_ARGUMENT: usize = 16;

/// What each parameter of a template, or each local constant or alias, stands for.
pub(super) type Bindings<'a> = Vec<(&'a str, Vec<Token<'a>>)>;

pub(super) struct Instances<'i, 't, 'a> {
    templates: HashMap<&'a str, &'i Item<'t, 'a>>,
    /// The names that mean something outside every function, and the constants among them.
    is_global: &'i dyn Fn(&str) -> bool,
    constants: &'i HashMap<&'a str, i64>,
    texts: &'a typed_arena::Arena<String>,
    found: HashMap<&'a str, Vec<Bindings<'a>>>,
    seen: HashSet<(&'a str, String)>,
    waiting: Vec<(&'i Item<'t, 'a>, Bindings<'a>)>,
    /// The templates that have more than `MOST_INSTANCES`.
    crowded: HashSet<&'a str>,
}

pub(super) fn spelled(tokens: &[Token]) -> String {
    tokens.iter().map(|token| token.text).collect::<Vec<_>>().join(" ").replace("- ", "-")
}

pub(super) fn substituted<'a>(tokens: &[Token<'a>], bindings: &Bindings<'a>) -> Vec<Token<'a>> {
    let replaced = |token: &Token<'a>| match bindings.iter().rev().find(|(name, _)| *name == token.text) {
        Some((_, value)) => value.iter().map(|own| Token { text: own.text, ..token.clone() }).collect(),
        None => vec![token.clone()],
    };
    tokens.iter().flat_map(replaced).collect()
}

/// Pairs a template's parameters with these arguments, and with its defaults after them. `settle` may change or refuse each.
pub(super) fn bound<'a>(
    template: &Item<'_, 'a>,
    arguments: Vec<Vec<Token<'a>>>,
    settle: impl Fn(Vec<Token<'a>>) -> Option<Vec<Token<'a>>>,
) -> Option<Bindings<'a>> {
    let (mut bindings, mut arguments) = (vec![], arguments.into_iter());
    for parameter in template.template.iter().flatten() {
        let (declared, _, default) = until(parameter, &["="]);
        let value = settle(arguments.next().unwrap_or_else(|| substituted(default, &bindings)))?;
        bindings.push((declared.get(1..)?.last().map_or("", |own| own.text), value));
    }
    arguments.next().is_none().then_some(bindings)
}

/// The types for which one of PyTorch's macros compiles its argument.
fn dispatched_types(tokens: &[Token]) -> &'static [&'static str] {
    match tokens.iter().find_map(|token| token.text.strip_prefix("AT_DISPATCH_")) {
        None => &[],
        Some(kinds) if kinds.starts_with("INTEGRAL") => &["int", "long"],
        Some(_) => &["float", "double"],
    }
}

impl<'i, 't, 'a> Instances<'i, 't, 'a> {
    pub fn in_items(
        items: &'i [Item<'t, 'a>],
        constants: &'i HashMap<&'a str, i64>,
        is_global: &'i dyn Fn(&str) -> bool,
        texts: &'a typed_arena::Arena<String>,
    ) -> Instances<'i, 't, 'a> {
        let functions = || items.iter().filter(|item| item.kind == Kind::Function);
        let is_template =
            |item: &&Item| item.body.is_some() && item.template.as_ref().is_some_and(|own| !own.is_empty());
        let templates = functions().filter(is_template).filter_map(|item| Some((item.name()?.text, item))).collect();
        let (found, seen, waiting, crowded) = Default::default();
        let mut own = Instances { templates, is_global, constants, texts, found, seen, waiting, crowded };
        for item in functions() {
            let Some(name) = item.name().map(|token| token.text) else { continue };
            if is_template(&item) {
                own.add(name, vec![]);
            } else if item.starts_with(&["template"]) || item.template.is_some() {
                own.add_declared(name, item);
            }
        }
        for item in items.iter().filter(|item| item.starts_with(&["template"])).take(MOST_INSTANCES) {
            own.add_class(item, items);
        }
        // A template's own constants may be all that a launch in it needs.
        own.waiting.extend(functions().rev().map(|item| (item, vec![])));
        let mut work = 0;
        while let Some((item, bindings)) = own.waiting.pop().filter(|_| work < MOST_WORK) {
            let Some((body, _)) = item.body.filter(|_| item.kind == Kind::Type || item.is_for_the_host()) else {
                continue;
            };
            let with_type = |ty| [&bindings[..], &[("scalar_t", lex(ty, 0, 0))]].concat();
            for bindings in dispatched_types(body).iter().copied().map(with_type).chain([bindings.clone()]) {
                work += own.search(body, bindings);
            }
        }
        own
    }

    pub fn of(&self, name: &str) -> &[Bindings<'a>] {
        self.found.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn is_crowded(&self, name: &str) -> bool {
        self.crowded.contains(name)
    }

    /// For an explicit instance or a specialisation, whose parameters may show the types that it does not list.
    fn add_declared(&mut self, name: &'a str, item: &Item<'t, 'a>) {
        let Some(template) = self.templates.get(name).copied() else { return };
        let after_name = until(until(&item.heading, &["("]).0, &[name]).2;
        let listed = after_name.get(1..).and_then(in_angles).map(|(own, _)| own).unwrap_or_default();
        let pairs: Vec<_> = separated(template.parameters()).into_iter().zip(separated(item.parameters())).collect();
        let deduced = |parameter: &&[Token<'a>]| {
            let name = until(parameter, &["="]).0.last()?.text;
            let (_, given) = pairs.iter().find(|(own, _)| has(own, &[name]))?;
            let words = given.iter().take_while(|token| !matches!(token.text, "*" | "["));
            Some(words.filter(|token| token.text != "const" && (self.is_global)(token.text)).cloned().collect())
        };
        let unlisted = template.template.iter().flatten().skip(listed.len()).map_while(deduced);
        let arguments = listed.iter().map(|own| own.to_vec()).chain(unlisted).collect();
        self.add(name, arguments);
    }

    /// For `template class Solver<float>;`, whose members may launch kernels.
    fn add_class(&mut self, instance: &Item<'t, 'a>, items: &'i [Item<'t, 'a>]) -> Option<()> {
        let [_, keyword, class, _, list @ ..] = &instance.heading[..] else { return None };
        let (arguments, _) = in_angles(list).filter(|_| matches!(keyword.text, "class" | "struct"))?;
        let has_members = |item: &&Item| match item.kind {
            Kind::Function => has(until(&item.heading, &["("]).0, &[class.text]),
            _ => item.name().is_some_and(|name| name.text == class.text),
        };
        for item in items.iter().filter(has_members) {
            let bindings = bound(item, arguments.iter().map(|own| own.to_vec()).collect(), |own| self.settled(own));
            self.waiting.extend(bindings.map(|own| (item, own)));
        }
        Some(())
    }

    /// Gives the work that it took.
    fn search(&mut self, body: &[Token<'a>], mut bindings: Bindings<'a>) -> usize {
        let mut work = body.len();
        for (position, token) in body.iter().enumerate() {
            let rest = &body[position + 1..];
            let statement = || until(&rest[..rest.len().min(4 * LONGEST_ARGUMENT)], &[";"]).0;
            let definitions = match token.text {
                "const" | "constexpr" | "using" => separated(statement())
                    .into_iter()
                    .map(|own| until(own, &["="]))
                    .map(|(name, _, value)| (name.last(), value))
                    .collect(),
                "typedef" => Vec::from_iter(statement().split_last().map(|(name, value)| (Some(name), value))),
                name if self.templates.contains_key(name) && rest.first().is_some_and(|next| next.text == "<") => {
                    if let Some((arguments, _)) = in_angles(&rest[1..]) {
                        self.add(name, arguments.into_iter().map(|own| substituted(own, &bindings)).collect());
                    }
                    work += bindings.len();
                    continue;
                }
                _ => continue,
            };
            for (name, value) in definitions.into_iter().filter(|_| work < MOST_WORK) {
                let value = self.settled(substituted(value, &bindings));
                bindings.extend(name.map(|own| own.text).zip(value));
            }
            work += bindings.len();
        }
        work
    }

    /// An argument in its simplest form, unless it means nothing outside its function.
    fn settled(&self, argument: Vec<Token<'a>>) -> Option<Vec<Token<'a>>> {
        if let Some(value) = evaluate(&argument, &|name| self.constants.get(name).copied()) {
            return Some(lex(self.texts.alloc(value.to_string()), 0, 0));
        }
        let is_known =
            |own: &Token| !own.is_word() || matches!(own.text, "true" | "false") || (self.is_global)(own.text);
        ((1..=LONGEST_ARGUMENT).contains(&argument.len()) && argument.iter().all(is_known)).then_some(argument)
    }

    fn add(&mut self, name: &'a str, arguments: Vec<Vec<Token<'a>>>) -> Option<()> {
        let template = *self.templates.get(name)?;
        let bindings = bound(template, arguments, |own| self.settled(own))?;
        let key = bindings.iter().map(|(_, value)| spelled(value)).collect::<Vec<_>>().join(",");
        if self.seen.insert((name, key)) {
            let all = self.found.entry(name).or_default();
            if all.len() == MOST_INSTANCES {
                self.crowded.insert(name);
            } else {
                all.push(bindings.clone());
                self.waiting.push((template, bindings));
            }
        }
        Some(())
    }
}
