//! Keeps a kernel that Rust holds up to date with the names that it uses, even if the kernel has no name in Sarek or
//! has lost it.

use std::rc::Rc;

use sarek::check::{self, Phrase};
use sarek::globals::{Definition, Globals, Recipe};
use sarek::syntax::ast::{Binding, ExprKind, Item, Mutability, Pattern, PatternKind};
use sarek::{Sources, Span};
use spoc_engine::parse;

/// What a kernel with no name is called in messages.
pub(super) const UNNAMED: &str = "the_kernel";

#[derive(Clone)]
pub(super) struct Following {
    pub recipe: Rc<Recipe>,
    /// The local definitions that `sarek_with` gave the kernel.
    pub locals: Vec<Rc<Definition>>,
}

impl Following {
    pub fn named(name: &str, globals: &Globals) -> Option<Following> {
        globals.recipe_of(name).map(|recipe| Following { recipe, locals: vec![] })
    }

    /// Makes the recipe for a kernel or function that is written out at the end of `code`. Returns `None` if the code
    /// ends with anything else.
    pub fn written(code: Span, locals: Vec<Rc<Definition>>, globals: &Globals, sources: &Sources) -> Option<Following> {
        let Item::Do(value) = parse(code, sources).ok()?.0.pop()? else { return None };
        matches!(value.kind, ExprKind::Function(_)).then_some(())?;
        let pattern = Pattern { kind: PatternKind::Name(UNNAMED.into()), span: value.span };
        let (binding, mut scratch) = (Binding { mutability: Mutability::Fixed, pattern, value }, globals.clone());
        locals.iter().for_each(|local| drop(scratch.define(local.clone(), None)));
        let Phrase::Define(_, recipe) = check::phrase(&Item::Let(Rc::new(binding)), &mut scratch, None).ok()? else {
            return None;
        };
        Some(Following { recipe: Rc::new(recipe?), locals })
    }

    pub fn uses(&self, name: &str) -> bool {
        self.recipe.uses(name) && self.locals.iter().all(|local| *local.name != *name)
    }
}
