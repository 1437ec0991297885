//! Chooses what NVRTC is to see of a file that was written for nvcc: its kernels, and what they need.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::items::{Item, Kind, items_in};
use super::preprocess::{Directive, Unit};
use super::tokens::{Token, has};
use super::{Skipped, supplied};

const TOOLKIT_NAMESPACES: &[&str] = &["std", "cuda", "nvcuda", "cooperative_groups", "wmma", "cg"];

pub(super) struct Selection<'t, 'a> {
    pub dropped: Vec<&'t [Token<'a>]>,
    pub kept: Vec<&'t [Token<'a>]>,
    /// The words of the kept code.
    pub words: BTreeSet<&'a str>,
    /// The names that it declares outside functions.
    pub declared: HashSet<&'a str>,
    pub skipped: Skipped,
}

/// The members of a type that only the host can call.
fn host_members<'t, 'a>(item: &Item<'t, 'a>) -> Vec<&'t [Token<'a>]> {
    let members = item.body.filter(|_| item.kind == Kind::Type).map(|(body, _)| items_in(body)).unwrap_or_default();
    let within = |member: &Item<'t, 'a>| match member.kind {
        Kind::Function if member.is_for_the_host() => vec![member.tokens],
        _ => host_members(member),
    };
    members.iter().flat_map(within).collect()
}

/// What is left of some tokens without these stretches of them, which are in order.
fn without<'t, 'a>(mut tokens: &'t [Token<'a>], stretches: &[&'t [Token<'a>]]) -> Vec<&'t [Token<'a>]> {
    let mut left = vec![];
    for stretch in stretches {
        let start = stretch.first().and_then(|first| tokens.element_offset(first)).unwrap_or_default();
        left.push(&tokens[..start]);
        tokens = &tokens[start + stretch.len()..];
    }
    left.push(tokens);
    left
}

fn skipped_in(unit: &Unit, items: &[Item]) -> Skipped {
    let mut skipped = Skipped::default();
    let for_the_host = items.iter().filter(|item| item.is_for_the_host() && item.body.is_some());
    let functions = for_the_host.filter(|item| item.kind == Kind::Function).filter_map(Item::name);
    // The source's own come before its headers'.
    let (own, in_headers): (Vec<_>, Vec<_>) = functions.partition(|name| name.file == 0);
    let mut seen = HashSet::new();
    skipped
        .functions
        .extend(own.iter().chain(&in_headers).filter(|own| seen.insert(own.text)).map(|own| own.text.into()));
    for (_, directive) in unit.files.iter().flat_map(|file| &file.directives) {
        if let Directive::IncludeOther { name, is_quoted, is_active: true } = *directive
            && !supplied::stands_in_for(name)
            && supplied::sign_of_use(name).is_none()
            && seen.insert(name)
        {
            if is_quoted { &mut skipped.missing } else { &mut skipped.headers }.push(name.into());
        }
    }
    skipped
}

/// `wanted` has the words in the names of the kernels, with the arguments of their templates.
pub(super) fn select<'t, 'a>(unit: &Unit<'a>, items: &[Item<'t, 'a>], wanted: &[&'a str]) -> Selection<'t, 'a> {
    let skipped = skipped_in(unit, items);
    // Code that is all for the device is kept whole, so that a mistake in an unused part is still an error.
    let is_whole = skipped.is_empty();
    let namespaces = items.iter().filter(|item| item.kind == Kind::Opening).flat_map(|item| &item.heading);
    let namespaces: HashSet<_> = namespaces.map(|token| token.text).chain(TOOLKIT_NAMESPACES.iter().copied()).collect();

    let kernels: HashSet<_> = wanted.iter().collect();
    let (mut waiting, mut by_handle) = (vec![], HashMap::<_, Vec<_>>::new());
    for (number, item) in items.iter().enumerate() {
        match item.kind {
            Kind::Opening | Kind::Closing => waiting.push(number),
            // Naming an instance is enough to make it.
            _ if item.is_for_the_host() || item.is_kernel() && item.starts_with(&["template"]) => {}
            _ if is_whole => waiting.push(number),
            _ if item.starts_with(&["using", "namespace"]) => {
                waiting.extend(item.heading.get(2).filter(|name| namespaces.contains(name.text)).map(|_| number))
            }
            // A header's idea of a kernel may be out of date.
            _ if item.is_kernel() && item.body.is_none() && item.template.is_none() => {}
            // Code may well have a variable with the name of a kernel that it does not use.
            _ if item.is_kernel() && item.name().is_some_and(|name| !kernels.contains(&name.text)) => {}
            _ => item.handles().into_iter().for_each(|handle| by_handle.entry(handle).or_default().push(number)),
        }
    }

    let (dropped, kept, words, declared) = Default::default();
    let (mut own, mut is_kept) = (Selection { dropped, kept, words, declared, skipped }, vec![false; items.len()]);
    let mut new: Vec<_> = unit.doubtful.iter().chain(wanted).copied().collect();
    loop {
        for word in new.drain(..).filter(|word| own.words.insert(word)) {
            waiting.extend(by_handle.remove(word).unwrap_or_default());
        }
        let Some(number) = waiting.pop() else { break };
        if !std::mem::replace(&mut is_kept[number], true) {
            let (item, members) = (&items[number], host_members(&items[number]));
            let parts = without(item.tokens, &members);
            new.extend(parts.iter().copied().flatten().filter(|token| token.is_word()).map(|token| token.text));
            own.declared.extend(item.handles().into_iter().filter(|_| !has(&item.heading, &["operator", "std"])));
            own.kept.extend(parts);
            own.dropped.extend(members);
        }
    }
    let on_the_host = items.iter().filter(|item| item.is_for_the_host()).flat_map(|item| item.tokens);
    let on_the_host: HashSet<_> = on_the_host.map(|token| token.text).collect();
    let is_global = |item: &&Item| {
        item.kind == Kind::Variable && has(&item.heading, &["__constant__", "__device__", "__managed__"])
    };
    let globals = items
        .iter()
        .filter(is_global)
        .filter(|item| !has(&item.heading, &["const", "constexpr"]))
        .flat_map(Item::handles);
    own.skipped
        .unset
        .extend(globals.filter(|name| own.words.contains(name) && on_the_host.contains(name)).map(String::from));
    own.dropped.extend(items.iter().zip(is_kept).filter(|(_, is_kept)| !is_kept).map(|(item, _)| item.tokens));
    own
}
