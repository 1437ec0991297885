//! SPOC's two spellings, classic and PPX, rewritten to the plain forms. Nothing behind the parser knows of them.

use std::rc::Rc;

use super::ast::{Argument, Binding, Expr, ExprKind, Item, Mutability, Pattern, PatternKind, TypeExpr, TypeExprKind};
use super::expression::{apply, operator};
use super::lexer::Token;
use super::parser::{Parsed, Parser};
use crate::{Diagnostic, Span};

const DECLARATIONS: &[&str] = &["let", "let%kernel", "let%shared", "let%superstep", "open", "type", "module"];

fn is_named(expr: &Expr, names: &[&str]) -> bool {
    matches!(&expr.kind, ExprKind::Name(name) if names.contains(&name.rsplit('.').next().unwrap_or_default()))
}

/// `let x = mut e` and `let x = ref e`.
pub(super) fn mutable_value(value: Expr) -> (Mutability, Expr) {
    match value.kind {
        ExprKind::Apply { callee, mut arguments } if is_named(&callee, &["mut", "ref"]) && arguments.len() == 1 => {
            (if is_named(&callee, &["ref"]) { Mutability::Ref } else { Mutability::Mutable }, arguments.remove(0).value)
        }
        _ => (Mutability::Fixed, value),
    }
}

/// `create_array n Shared`, `create_array n Local`, `snd [%kernel …]` and `get_global_id 0`.
pub(super) fn plain_application(application: Expr) -> Parsed<Expr> {
    let Expr { kind: ExprKind::Apply { callee, mut arguments }, span } = application else { return Ok(application) };
    let kind = match &arguments[..] {
        [_, space] if is_named(&callee, &["create_array"]) && is_named(&space.value, &["Shared", "Local"]) => {
            let name = if is_named(&space.value, &["Local"]) { "local" } else { "shared" };
            apply(operator(name, false, callee.span), [arguments.remove(0).value])
        }
        // In OCaml, a kernel is a pair whose second part holds the code.
        [Argument { value: Expr { kind: ExprKind::Function(function), .. }, .. }]
            if function.is_kernel && is_named(&callee, &["snd"]) =>
        {
            arguments.remove(0).value.kind
        }
        [axis]
            if is_named(&callee, &["get_global_id"])
                && let ExprKind::Literal(literal) = axis.value.kind =>
        {
            let axis = literal.integer().and_then(|axis| ["global_idx_x", "global_idx_y", "global_idx_z"].get(axis));
            operator(axis.ok_or_else(|| Diagnostic::error(span, "the axis is 0, 1 or 2"))?, false, span).kind
        }
        _ => ExprKind::Apply { callee, arguments },
    };
    Ok(Expr { kind, span })
}

/// `Spoc.Vector.vfloat32` and its kin.
pub(super) fn vector_type(path: &str, span: Span) -> Option<TypeExprKind> {
    let element = match path.strip_prefix("Spoc.").unwrap_or(path).strip_prefix("Vector.v")? {
        "char" => "uint8",
        element => element,
    };
    let element = TypeExpr { kind: TypeExprKind::Named(element.into(), None), span };
    Some(TypeExprKind::Named("vector".into(), Some(Box::new(element))))
}

impl Parser<'_> {
    pub fn at_declaration(&self) -> bool {
        DECLARATIONS.iter().any(|keyword| self.is(keyword))
    }

    /// Any form of `let`, up to its `in`.
    pub fn declaration(&mut self) -> Parsed<Vec<Item>> {
        let keyword = self.advance();
        Ok(match (self.previous_token(), self.peek()) {
            (Token::Symbol("type"), _) => self.type_declaration().map(|()| vec![])?,
            (Token::Symbol("open"), _) => self.open()?,
            (Token::Symbol("let"), Token::Symbol("open")) => {
                self.advance();
                self.open()?
            }
            (Token::Symbol("module"), _) => self.nested(Self::local_module)?,
            (Token::Symbol("let"), Token::Symbol("module")) => {
                self.advance();
                self.nested(Self::local_module)?
            }
            (Token::Symbol("let%shared"), _) => vec![self.shared_array(keyword)?],
            (Token::Symbol("let%superstep"), _) => {
                self.simple_pattern()?;
                self.expect("=")?;
                let nothing = Expr { kind: ExprKind::Tuple(vec![]), span: keyword };
                let barrier = Expr { kind: apply(operator("block_barrier", false, keyword), [nothing]), span: keyword };
                vec![Item::Do(self.nested(Self::sequence)?), Item::Do(barrier)]
            }
            (keyword, _) => self.bindings(*keyword == Token::Symbol("let%kernel"))?,
        })
    }

    /// `let%shared (t : float32) = 256l`, where the type is the element's.
    fn shared_array(&mut self, keyword: Span) -> Parsed<Item> {
        let mut pattern = self.simple_pattern()?;
        if let PatternKind::Annotated(name, element) = pattern.kind {
            let (span, kind) = (element.span, TypeExprKind::Named("array".into(), Some(Box::new(element))));
            pattern = Pattern { kind: PatternKind::Annotated(name, TypeExpr { kind, span }), ..pattern };
        }
        self.expect("=")?;
        let size = match self.nested(Self::sequence)? {
            Expr { kind: ExprKind::Tuple(parts), span } if parts.is_empty() => operator("block_dim_x", false, span),
            size => size,
        };
        let value = Expr { span: keyword.to(size.span), kind: apply(operator("shared", false, keyword), [size]) };
        Ok(Item::Let(Rc::new(Binding { mutability: Mutability::Fixed, pattern, value })))
    }

    /// `[%kernel DECLS fun a b -> e]`, after its opening.
    pub fn ppx_kernel(&mut self, opening: Span) -> Parsed<ExprKind> {
        let mut inner = self.sequence()?;
        self.close("]", opening)?;
        let mut prologue = vec![];
        loop {
            match inner.kind {
                ExprKind::Block(items, last) => {
                    prologue.extend(items);
                    inner = *last;
                }
                ExprKind::Function(mut function) => {
                    (function.is_kernel, function.prologue) = (true, prologue);
                    return Ok(ExprKind::Function(function));
                }
                _ => return Err(Diagnostic::error(inner.span, "`[%kernel …]` must end in `fun a b -> …`")),
            }
        }
    }

    /// `[%global g]`, after its opening.
    pub fn ppx_global(&mut self, opening: Span) -> Parsed<ExprKind> {
        let Token::Name(name) = self.peek() else { return Err(self.unexpected("a top-level name")) };
        self.advance();
        self.close("]", opening)?;
        Ok(ExprKind::TopLevel(name.clone()))
    }
}
