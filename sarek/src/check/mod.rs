//! Name resolution and Hindley–Milner inference, a phrase at a time.

mod annotation;
mod application;
mod block;
mod call;
mod constant;
mod conversion;
mod coverage;
mod data;
mod derived;
mod expression;
mod field;
mod files;
mod foreign;
mod function;
mod labels;
mod lists;
mod matching;
mod mismatch;
mod names;
mod opens;
mod pattern;
mod place;
mod recursion;
mod reinterpret;
mod scope;
mod survey;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

pub use constant::Constant;
use derived::PendingResult;
pub use files::{FileUse, StoredArray, widened_by_load};
pub use names::current;
use reinterpret::Reinterpretation;
use scope::Scope;
pub use survey::{ModuleReader, Sight, Survey};

use crate::globals::{Definition, Globals, Meaning, NamesUsed, Recipe};
use crate::namespace::{Namespace, Origin};
use crate::source::SourceId;
use crate::syntax::Literal;
use crate::syntax::ast::{self, ExprKind, Item, ModuleBody, Mutability};
use crate::tree::{Node, NodeKind, Pattern, Slot};
use crate::types::unify::Unifier;
use crate::types::{Class, Type};
use crate::value::Value;
use crate::{Diagnostic, Name, ScalarType, Span, builtins, limits, syntax};

type Checked<T> = Result<T, Diagnostic>;

pub enum Phrase {
    /// It is declared already.
    Type(Name),
    /// An `open` or a module's other name, which has taken effect already.
    Done,
    /// A function or a bare literal: there is nothing to run.
    Define(Definition, Option<Recipe>),
    /// Host code, whose value is bound to `pattern`.
    Run { value: Node, pattern: Pattern, frame_size: usize, defines: Vec<Defined> },
}

/// A name that a phrase defines, and where its value will be.
pub struct Defined {
    pub name: Name,
    pub span: Span,
    pub ty: Type,
    pub mutability: Mutability,
    pub slot: Slot,
    pub constant: Option<Constant>,
}

impl Defined {
    /// A record goes in a mutable, so that a later phrase can set its fields.
    pub fn holding(self, value: Value) -> Definition {
        let Defined { name, span, ty, mutability, .. } = self;
        let is_record = ty.declared().is_some_and(|declared| !declared.is_variant);
        let value = if is_record && mutability == Mutability::Fixed { Value::mutable(value) } else { value };
        Definition { name, span, ty, mutability, meaning: Meaning::Value(value) }
    }
}

/// The path and the `~name` in a phrase of the form `let v = load "file"`. That array decides `v`'s type.
pub fn loaded_file<'a>(item: &'a Item, globals: &Globals) -> Option<(&'a ast::Expr, Option<&'a ast::Expr>)> {
    let Item::Let(binding) = item else { return None };
    let ExprKind::Apply { callee, arguments } = &binding.value.kind else { return None };
    let is_load =
        matches!(&callee.kind, ExprKind::Name(name) if &*globals.namespace.find_value(name, globals) == "load");
    let is_hidden = globals.entries.contains_key("load") && globals.namespace.can_see("load");
    let is_plain = matches!(binding.pattern.kind, ast::PatternKind::Name(_)) && !is_hidden;
    let (path, name) = files::path_and_name(arguments)?;
    (is_load && is_plain && arguments.len() == 1 + usize::from(name.is_some())).then_some((path, name))
}

/// `known` is the phrase's type, where the caller has learnt it from a file.
pub fn phrase(item: &Item, globals: &mut Globals, known: Option<Type>) -> Result<Phrase, Vec<Diagnostic>> {
    let mut checker = Checker::new(globals, None);
    let checked = checker.phrase(item, known);
    globals.file_use = checker.file_use();
    checked
}

pub fn expression(expr: &ast::Expr, globals: &mut Globals) -> Result<Phrase, Vec<Diagnostic>> {
    let mut checker = Checker::new(globals, None);
    let checked = checker.with_all_errors(|checker| checker.host_code(None, expr, None));
    globals.file_use = checker.file_use();
    checked
}

/// The type of a name whose definition failed.
fn anything() -> Type {
    Type::Generic(u32::MAX, Class::ANY)
}

/// A top level that knows the built-ins and nothing else.
pub fn initial_globals() -> Checked<Globals> {
    globals_with(builtins::LIBRARY)
}

/// For tests that change the library.
pub fn globals_with(library: &str) -> Checked<Globals> {
    let mut globals = Globals::default();
    let (items, errors) = syntax::parse(SourceId::LIBRARY, library, 0);
    errors.into_iter().try_for_each(Err)?;
    for item in &items {
        if let Phrase::Define(definition, _) =
            phrase(item, &mut globals, None).map_err(|mut errors| errors.remove(0))?
        {
            globals.library.insert(definition.name.clone(), Rc::new(definition));
        }
    }
    globals.library_types = globals.types.iter().map(|(name, (ty, _))| (name.clone(), ty.clone())).collect();
    Ok(globals)
}

fn owners(namespace: &Namespace, globals: &Globals, member: &str) -> Vec<Type> {
    namespace.owners(member, globals).into_iter().cloned().collect()
}

fn unannotated(expr: &ast::Expr) -> &ExprKind {
    match &expr.kind {
        ExprKind::Annotated(inner, _) => unannotated(inner),
        other => other,
    }
}

fn is_fixed_name(binding: &ast::Binding) -> bool {
    binding.mutability == Mutability::Fixed && binding.pattern.name().is_some()
}

/// Only these are generic. Any other value is computed once, at one type.
fn is_function(binding: &ast::Binding) -> bool {
    is_fixed_name(binding) && matches!(unannotated(&binding.value), ExprKind::Function(_))
}

fn is_definition(binding: &ast::Binding) -> bool {
    let is_literal = matches!(unannotated(&binding.value), ExprKind::Literal(_));
    is_function(binding) || is_literal && is_fixed_name(binding)
}

struct Checker<'a> {
    globals: &'a mut Globals,
    namespace: Namespace,
    /// The modules that a `let open` around the code has opened, the innermost last.
    opened: Vec<(Name, Span)>,
    /// The top-level lists whose types this phrase may decide.
    undecided: Vec<(Rc<Definition>, Type)>,
    types: Unifier,
    /// The phrase's own, then one for each enclosing function.
    scopes: Vec<Scope>,
    /// `'a` in annotations means one type throughout a phrase.
    type_variables: HashMap<Name, Type>,
    /// The top-level function being checked.
    defining: Option<Name>,
    /// What that name meant before, once it has been used.
    previous: Option<Rc<Definition>>,
    /// When checking a function again: how its names were resolved at first.
    written: Option<&'a NamesUsed>,
    used: NamesUsed,
    /// Those after which the check went on.
    errors: Vec<Diagnostic>,
    /// Where plain `let`s bind records whose fields are set.
    changed_in_place: HashSet<Span>,
    /// Those whose width is not decided yet.
    reinterpretations: Vec<Reinterpretation>,
    /// Those whose operands' type is not known yet.
    derived: Vec<PendingResult>,
    /// A `kern` may be checked twice, but not one within it as well.
    is_trying_a_kern: bool,
    cursor: Option<u32>,
    sight: Option<Sight>,
}

impl<'a> Checker<'a> {
    fn new(globals: &'a mut Globals, written: Option<&'a NamesUsed>) -> Checker<'a> {
        Checker {
            namespace: globals.namespace.clone(),
            globals,
            opened: vec![],
            undecided: vec![],
            types: Unifier::default(),
            scopes: vec![Scope::default()],
            type_variables: HashMap::new(),
            defining: None,
            previous: None,
            written,
            used: NamesUsed::default(),
            errors: vec![],
            changed_in_place: HashSet::new(),
            reinterpretations: vec![],
            derived: vec![],
            is_trying_a_kern: false,
            cursor: None,
            sight: None,
        }
    }

    fn with_all_errors<T>(&mut self, check: impl FnOnce(&mut Self) -> Checked<T>) -> Result<T, Vec<Diagnostic>> {
        check(self).map_err(|last| {
            let mut errors = std::mem::take(&mut self.errors);
            errors.retain(|_| !self.types.overflowed());
            errors.push(last);
            errors.into_iter().map(|error| self.note_hidden(error)).collect()
        })
    }

    fn phrase(&mut self, item: &Item, known: Option<Type>) -> Result<Phrase, Vec<Diagnostic>> {
        self.with_all_errors(|checker| match item {
            Item::Let(binding) if is_definition(binding) => {
                let definition = checker.definition(binding)?;
                let names = || NamesUsed { files: checker.file_use(), ..checker.used.clone() };
                let recipe =
                    || Recipe { binding: binding.clone(), names: names().into(), namespace: checker.namespace.clone() };
                let recipe = matches!(definition.meaning, Meaning::Function(_)).then(recipe);
                Ok(Phrase::Define(definition, recipe))
            }
            Item::Let(binding) => checker.host_code(Some(binding), &binding.value, known),
            Item::Do(expr) => checker.host_code(None, expr, None),
            Item::Type(declaration) => {
                checker.declare_type(declaration).map(|()| Phrase::Type(checker.namespace.full_name(&declaration.name)))
            }
            Item::External(external) => {
                let name = checker.namespace.full_name(&external.name);
                Ok(Phrase::Define(Definition { name, ..checker.external(external)? }, None))
            }
            Item::Open(path, span) => {
                checker.module(path, *span).map(|module| checker.globals.open(module)).map(|()| Phrase::Done)
            }
            Item::Need(path, span) => checker.module(path, *span).map(|_| Phrase::Done),
            Item::Module(ast::Module { name, body: ModuleBody::Alias(path, span), .. }) => {
                let alias = Origin::Alias(checker.module(path, *span)?);
                checker.globals.add_module(checker.namespace.full_name(name), |_| alias);
                Ok(Phrase::Done)
            }
            Item::Module(_) => Err(Diagnostic::bug("a module's phrases are checked one by one")),
        })
    }

    /// Ends the inference of a phrase.
    fn conclude<T>(&mut self, checked: Checked<T>, span: Span) -> Checked<T> {
        let checked = self.within_limits(checked, span)?;
        self.errors.pop().map_or(Ok(()), Err)?;
        if self.types.has_records_since(0) {
            let solved = self.types.solve_records(&|field| owners(&self.namespace, self.globals, field));
            solved.map_err(|demand| self.unmet(&demand))?;
        }
        self.settle_reinterpretations(0)?;
        self.settle_derived(0)?;
        Ok(checked)
    }

    fn definition(&mut self, binding: &ast::Binding) -> Checked<Definition> {
        let (span, mutability) = (binding.pattern.span, Mutability::Fixed);
        let name = binding.pattern.name().ok_or_else(|| Diagnostic::bug("a definition with no name"))?;
        let name = self.namespace.full_name(name);
        self.defining = Some(name.clone());
        let checked = self.generic_value(binding);
        let mut node = self.conclude(checked, span)?.0;
        if let NodeKind::Literal(literal) = node.kind {
            let ty = self.types.finish(&node.ty);
            literal.at(ty.scalar().unwrap_or_else(|| widest(literal)), node.span)?;
            return Ok(Definition { name, span, ty, mutability, meaning: Meaning::Literal(literal) });
        }
        self.finish(&mut node)?;
        self.decide_lists(true);
        let NodeKind::Lambda(mut lambda) = node.kind else {
            return Err(Diagnostic::bug("a definition of no known kind"));
        };
        Rc::get_mut(&mut lambda).into_iter().for_each(|own| own.name = Some(name.clone()));
        Ok(Definition { name, span, ty: node.ty, mutability, meaning: Meaning::Function(lambda) })
    }

    fn host_code(&mut self, binding: Option<&ast::Binding>, expr: &ast::Expr, known: Option<Type>) -> Checked<Phrase> {
        let checked = self.bound_value(binding, expr, known);
        let (pattern, mut value) = self.conclude(checked, expr.span)?;
        // A conversion inside a phrase does not change the type that later phrases see.
        self.types.keep_widths(&value.ty);
        self.finish(&mut value)?;
        self.decide_lists(binding.is_some());
        let scope = &self.scopes[0];
        let defines = scope
            .in_order()
            .map(|local| Defined {
                name: self.namespace.full_name(&local.name),
                span: local.span,
                ty: binding.and_then(lists::undecided_type).unwrap_or_else(|| self.types.finish(&local.ty)),
                mutability: local.mutability,
                slot: local.slot,
                constant: local.constant,
            })
            .collect();
        Ok(Phrase::Run { value, pattern, frame_size: scope.frame_size, defines })
    }

    fn within_limits<T>(&self, checked: Checked<T>, span: Span) -> Checked<T> {
        if self.types.overflowed() {
            let message = format!("a type here has more than {} parts, which is the limit", limits::TYPE_SIZE);
            return Err(Diagnostic::error(span, message));
        }
        checked
    }

    /// Gives every node its final type.
    fn finish(&self, node: &mut Node) -> Checked<()> {
        node.ty = self.within_limits(Ok(self.types.finish(&node.ty)), node.span)?;
        match (&mut node.kind, node.ty.scalar()) {
            (NodeKind::Lambda(lambda), _) => Rc::get_mut(lambda).into_iter().for_each(|own| own.ty = node.ty.clone()),
            (NodeKind::Literal(literal), Some(ty)) => drop(literal.at(ty, node.span)?),
            _ => {}
        }
        node.children_mut().into_iter().try_for_each(|child| self.finish(child))
    }
}

/// The type that has the best chance of holding a literal.
fn widest(literal: Literal) -> ScalarType {
    match literal {
        Literal::Float { .. } => ScalarType::F64,
        Literal::Integer { value, .. } if value > i64::MAX.into() => ScalarType::U64,
        Literal::Integer { .. } | Literal::Bool(_) => ScalarType::I64,
    }
}
