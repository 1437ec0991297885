//! Local names, their slots, and what each function captures.

use std::collections::{HashMap, HashSet};

use super::{Checker, Constant};
use crate::syntax::ast::Mutability;
use crate::tree::{Capture, Node, NodeKind, Pattern, Slot, Statement};
use crate::types::Type;
use crate::{Name, Span};

#[derive(Clone)]
pub(super) struct Local {
    pub name: Name,
    pub span: Span,
    pub slot: Slot,
    pub ty: Type,
    pub mutability: Mutability,
    /// For a function written here: its parameters, for messages.
    pub parameters: Vec<(Pattern, Span)>,
    /// Not a parameter, and not bound by a `match`.
    pub is_let: bool,
    /// What a plain `let` gave it, if that is a constant or a literal string.
    pub constant: Option<Constant>,
    pub text: Option<Name>,
}

impl Local {
    /// It gets its slot when it is declared.
    pub fn fixed(name: &Name, span: Span, ty: &Type) -> Local {
        let (name, ty) = (name.clone(), ty.clone());
        Local {
            name,
            span,
            slot: 0,
            ty,
            mutability: Mutability::Fixed,
            parameters: vec![],
            is_let: false,
            constant: None,
            text: None,
        }
    }
}

/// The names of one function.
#[derive(Default)]
pub(super) struct Scope {
    pub is_kernel: bool,
    pub frame_size: usize,
    pub captures: Vec<Capture>,
    /// Of plain `let`s whose fields are set.
    pub changed_slots: HashSet<Slot>,
    /// The last of each list hides the others.
    visible: HashMap<Name, Vec<Local>>,
    declared: Vec<Name>,
}

impl Scope {
    pub fn for_function(is_kernel: bool) -> Scope {
        Scope { is_kernel, ..Scope::default() }
    }

    pub fn mark(&self) -> usize {
        self.declared.len()
    }

    /// Forgets the names declared since `mark`, and gives them.
    pub fn leave(&mut self, mark: usize) -> Vec<Local> {
        self.declared.drain(mark..).filter_map(|name| self.visible.get_mut(&name)?.pop()).collect()
    }

    pub fn get(&self, name: &str) -> Option<&Local> {
        self.visible.get(name)?.last()
    }

    pub fn in_order(&self) -> impl Iterator<Item = &Local> {
        self.declared.iter().filter_map(|name| self.get(name))
    }

    fn add(&mut self, local: Local) -> Local {
        let local = Local { slot: self.frame_size, ..local };
        self.frame_size += 1;
        self.visible.entry(local.name.clone()).or_default().push(local.clone());
        local
    }
}

impl Checker<'_> {
    pub(super) fn scope(&mut self) -> &mut Scope {
        let innermost = self.scopes.len() - 1;
        &mut self.scopes[innermost]
    }

    pub(super) fn declare(&mut self, local: Local) -> Pattern {
        let Local { slot, name, mutability, .. } = self.scope().add(local);
        self.scope().declared.push(name.clone());
        Pattern::Bind { slot, name, mutable: mutability != Mutability::Fixed }
    }

    /// Finds a local, and has each function between here and its owner capture it.
    pub(super) fn local(&mut self, name: &str) -> Option<Local> {
        let owner = self.scopes.iter().rposition(|scope| scope.get(name).is_some())?;
        let mut local = self.scopes[owner].get(name)?.clone();
        for scope in &mut self.scopes[owner + 1..] {
            let outer = local.slot;
            local = scope.add(local);
            scope.captures.push(Capture { name: local.name.clone(), outer, inner: local.slot });
        }
        Some(local)
    }

    /// A slot that no name reaches.
    pub(super) fn reserve(&mut self, name: &str, ty: &Type, span: Span) -> Temporary {
        self.scope().frame_size += 1;
        Temporary { slot: self.scope().frame_size - 1, name: name.into(), ty: ty.clone(), span }
    }

    /// Evaluates a node once, among `statements`.
    pub(super) fn temporary(
        &mut self,
        value: Node,
        name: &str,
        mutable: bool,
        statements: &mut Vec<Statement>,
    ) -> Temporary {
        let place = self.reserve(name, &value.ty, value.span);
        statements.push(Statement { pattern: place.pattern(mutable), value });
        place
    }
}

pub(super) struct Temporary {
    slot: Slot,
    name: Name,
    ty: Type,
    span: Span,
}

impl Temporary {
    pub fn pattern(&self, mutable: bool) -> Pattern {
        Pattern::Bind { slot: self.slot, name: self.name.clone(), mutable }
    }

    pub fn read(&self) -> Node {
        let kind = NodeKind::Local { slot: self.slot, name: self.name.clone(), is_generic: false };
        Node { kind, ty: self.ty.clone(), span: self.span }
    }
}
