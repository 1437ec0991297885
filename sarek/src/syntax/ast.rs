//! What the user wrote, with sugar removed.

use std::rc::Rc;

use super::Literal;
use crate::ir::Unroll;
use crate::{Name, Span};

#[derive(Debug)]
pub enum Item {
    Let(Rc<Binding>),
    Do(Expr),
    /// Only ever a phrase.
    Type(TypeDeclaration),
    /// Only ever a phrase.
    External(External),
    /// Only ever a phrase.
    Module(Module),
    Open(Name, Span),
    /// The next phrase names this module, whose file may have to be read first.
    Need(Name, Span),
}

#[derive(Debug)]
pub struct Module {
    pub name: Name,
    pub span: Span,
    pub body: ModuleBody,
}

#[derive(Debug)]
pub enum ModuleBody {
    Items(Vec<Item>),
    Alias(Name, Span),
}

/// `external name : ty = "stem" "entry"`
#[derive(Debug)]
pub struct External {
    pub name: Name,
    pub span: Span,
    pub ty: TypeExpr,
    pub stem: Name,
    pub entry: Name,
}

#[derive(Debug)]
pub struct TypeDeclaration {
    pub name: Name,
    pub span: Span,
    pub body: TypeBody,
}

#[derive(Debug)]
pub enum TypeBody {
    Alias(TypeExpr),
    Record(Vec<MemberDeclaration>),
    Variant(Vec<MemberDeclaration>),
}

#[derive(Debug)]
pub struct MemberDeclaration {
    pub name: Name,
    pub span: Span,
    pub is_mutable: bool,
    pub ty: Option<TypeExpr>,
}

/// A field of a record, or of a record pattern. The span is the name's.
#[derive(Debug)]
pub struct Labelled<T> {
    pub name: Name,
    pub span: Span,
    pub value: T,
}

#[derive(Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

impl Item {
    pub fn span(&self) -> Span {
        match self {
            Item::Let(binding) => binding.pattern.span.to(binding.value.span),
            Item::Do(expr) => expr.span,
            Item::Type(declaration) => declaration.span,
            Item::External(external) => external.span,
            Item::Module(module) => module.span,
            Item::Open(_, span) | Item::Need(_, span) => *span,
        }
    }
}

#[derive(Debug)]
pub struct Binding {
    pub mutability: Mutability,
    pub pattern: Pattern,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mutability {
    Fixed,
    Mutable,
    /// A mutable that `!` reads.
    Ref,
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum ExprKind {
    Literal(Literal),
    Text(Name),
    /// Text in C.
    Native(Name),
    /// What the user has yet to type, when a cell is read up to a cursor.
    Missing,
    Name(Name),
    /// A name that no local hides.
    TopLevel(Name),
    /// `!x`: reads a `ref`, and negates anything else.
    Bang(Box<Expr>),
    /// A built-in that no definition can hide. A dotted one makes `float32` the default type.
    Operator {
        name: &'static str,
        dotted: bool,
    },
    /// `()` is the empty tuple.
    Tuple(Vec<Expr>),
    Vector(Vec<Expr>),
    List(Vec<Expr>),
    Function(Box<Function>),
    Apply {
        callee: Box<Expr>,
        arguments: Vec<Argument>,
    },
    /// A run of `let … in` and `;`, kept flat so that a long body is not a deep tree.
    Block(Vec<Item>, Box<Expr>),
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    While {
        condition: Box<Expr>,
        body: Box<Expr>,
    },
    For(Box<For>),
    ForEach {
        pattern: Pattern,
        list: Box<Expr>,
        body: Box<Expr>,
    },
    Index {
        target: Box<Expr>,
        indices: Vec<Expr>,
    },
    Assign {
        place: Box<Expr>,
        value: Box<Expr>,
    },
    Annotated(Box<Expr>, TypeExpr),
    Record {
        base: Option<Box<Expr>>,
        fields: Vec<Labelled<Expr>>,
    },
    Field(Box<Labelled<Expr>>),
    Match {
        subject: Box<Expr>,
        arms: Vec<Arm>,
    },
}

#[derive(Debug)]
pub struct Function {
    pub is_kernel: bool,
    /// By which the body of a `let rec` calls it.
    pub own_name: Option<Name>,
    /// From `pragma ["sarek.inline N"]`.
    pub inline_depth: Option<usize>,
    /// Runs before the body, and cannot see the parameters.
    pub prologue: Vec<Item>,
    pub parameters: Vec<Parameter>,
    pub body: Expr,
}

#[derive(Debug)]
pub struct Parameter {
    pub pattern: Pattern,
    pub label: Option<ParameterLabel>,
}

#[derive(Debug)]
pub struct ParameterLabel {
    pub name: Name,
    /// With one, the parameter is optional.
    pub default: Option<Expr>,
}

impl From<Pattern> for Parameter {
    fn from(pattern: Pattern) -> Parameter {
        Parameter { pattern, label: None }
    }
}

impl Function {
    pub fn new(is_kernel: bool, parameters: Vec<Parameter>, body: Expr) -> Function {
        Function { is_kernel, own_name: None, inline_depth: None, prologue: vec![], parameters, body }
    }
}

#[derive(Debug)]
pub struct For {
    pub counter: Pattern,
    pub first: Expr,
    pub last: Expr,
    pub step: Option<Expr>,
    pub downward: bool,
    pub unroll: Option<Unroll>,
    pub body: Expr,
}

#[derive(Debug)]
pub struct Argument {
    pub label: Option<(Name, Span)>,
    pub value: Expr,
}

#[derive(Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum PatternKind {
    Wildcard,
    Name(Name),
    Tuple(Vec<Pattern>),
    Annotated(Box<Pattern>, TypeExpr),
    Literal(Literal),
    Constructor(Name, Option<Box<Pattern>>),
    Record(Vec<Labelled<Pattern>>),
    Text(Name),
    EmptyList,
    /// The first element, and the rest.
    Link(Box<[Pattern; 2]>),
    Either(Vec<Pattern>),
}

impl Pattern {
    fn parts(&self) -> Vec<&Pattern> {
        match &self.kind {
            PatternKind::Tuple(parts) | PatternKind::Either(parts) => parts.iter().collect(),
            PatternKind::Annotated(inner, _) | PatternKind::Constructor(_, Some(inner)) => vec![inner],
            PatternKind::Link(parts) => parts.iter().collect(),
            PatternKind::Record(fields) => fields.iter().map(|field| &field.value).collect(),
            _ => vec![],
        }
    }

    /// Each name in it, as often as it is written.
    pub fn names(&self) -> Vec<(&Name, Span)> {
        match &self.kind {
            PatternKind::Name(name) => vec![(name, self.span)],
            _ => self.parts().into_iter().flat_map(Pattern::names).collect(),
        }
    }

    pub fn binds_in_a_choice(&self) -> bool {
        match &self.kind {
            PatternKind::Either(_) => !self.names().is_empty(),
            _ => self.parts().into_iter().any(Pattern::binds_in_a_choice),
        }
    }

    /// The name, if the pattern is just that, annotated or not.
    pub fn name(&self) -> Option<&Name> {
        match &self.kind {
            PatternKind::Name(name) => Some(name),
            PatternKind::Annotated(inner, _) => inner.name(),
            _ => None,
        }
    }
}

#[derive(Debug)]
pub struct TypeExpr {
    pub kind: TypeExprKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum TypeExprKind {
    Wildcard,
    Variable(Name),
    /// `float32`, or `float32 vector`.
    Named(Name, Option<Box<TypeExpr>>),
    Tuple(Vec<TypeExpr>),
    Function(Box<TypeExpr>, Box<TypeExpr>),
    Kernel(Vec<TypeExpr>),
}

impl TypeExpr {
    /// Where it names the type `name`, if it does.
    pub fn mention(&self, name: &str) -> Option<Span> {
        match &self.kind {
            TypeExprKind::Wildcard | TypeExprKind::Variable(_) => None,
            TypeExprKind::Named(own, None) => (**own == *name).then_some(self.span),
            TypeExprKind::Named(_, Some(element)) => element.mention(name),
            TypeExprKind::Tuple(parts) | TypeExprKind::Kernel(parts) => {
                parts.iter().find_map(|part| part.mention(name))
            }
            TypeExprKind::Function(from, to) => from.mention(name).or_else(|| to.mention(name)),
        }
    }
}
