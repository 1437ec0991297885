//! Which variables a cell invalidates by redefining a type.
//!
//! Rust tells types apart by name, so evcxr would read a variable of the old `struct` as if it were of the new one.

use std::collections::HashMap;

use ra_ap_syntax::ast::{self, HasName};
use ra_ap_syntax::{AstNode, SyntaxKind, SyntaxNode, SyntaxToken};

use super::mentions::{enclosing, tokens};

/// The tokens of an item that can affect how a value lies in memory.
pub type Layout = Vec<String>;

/// By the item's name.
#[derive(Default)]
pub struct Layouts(HashMap<String, Layout>);

fn affects_layout(token: &SyntaxToken) -> bool {
    let is_irrelevant = |node: &SyntaxNode| {
        let parent = node.parent().and_then(|list| list.parent()).map(|own| own.kind());
        match node.kind() {
            SyntaxKind::ATTR => !tokens(node).any(|own| own.text() == "repr"),
            SyntaxKind::VISIBILITY | SyntaxKind::IMPL => true,
            // A trait's methods make its table, but their bodies do not.
            SyntaxKind::FN => parent != Some(SyntaxKind::TRAIT),
            SyntaxKind::BLOCK_EXPR => node.parent().is_some_and(|own| own.kind() == SyntaxKind::FN),
            _ => false,
        }
    };
    token.text() != "," && !enclosing(token).iter().any(is_irrelevant)
}

impl Layouts {
    pub fn of(body: &SyntaxNode) -> Layouts {
        use SyntaxKind::{CONST, ENUM, MODULE, STRUCT, TRAIT, TYPE_ALIAS, UNION};
        let items = body
            .children()
            .filter(|own| matches!(own.kind(), STRUCT | ENUM | UNION | TYPE_ALIAS | CONST | TRAIT | MODULE));
        let layout = |item: SyntaxNode| {
            let name = ast::AnyHasName::cast(item.clone())?.name()?.to_string();
            Some((name, tokens(&item).filter(affects_layout).map(|token| token.to_string()).collect()))
        };
        Layouts(items.filter_map(layout).collect())
    }

    pub fn insert(&mut self, name: String, layout: Layout) {
        self.0.insert(name, layout);
    }

    pub fn extend(&mut self, later: &Layouts) {
        self.0.extend(later.0.clone());
    }

    /// The variables, given with their types, that are made of something that `later` changes.
    pub fn outdated<'a>(&self, later: &Layouts, variables: &'a [(String, String)]) -> Vec<&'a str> {
        let is_changed = |name: &&String| later.0.get(*name).is_some_and(|new| *new != self.0[*name]);
        let mut changed: Vec<_> = self.0.keys().filter(is_changed).collect();
        let mut visited = 0;
        while let Some(&part) = changed.get(visited) {
            let is_new = |name: &&String| self.0[*name].contains(part) && !changed.contains(name);
            let wholes: Vec<_> = self.0.keys().filter(is_new).collect();
            changed.extend(wholes);
            visited += 1;
        }
        // The last name of a path is not the item of that name at the top.
        let is_outdated = |ty: &str| {
            let paths = ty.split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':');
            let mut heads = paths.filter_map(|path| path.trim_start_matches("crate::").split("::").next());
            heads.any(|head| changed.iter().any(|name| *name == head))
        };
        variables.iter().filter(|(_, ty)| is_outdated(ty)).map(|(name, _)| &name[..]).collect()
    }
}
