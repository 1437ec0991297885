//! From type expressions, in annotations and in built-ins' signatures, to types.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::{Checked, Checker};
use crate::syntax::ast::{TypeExpr, TypeExprKind};
use crate::types::{Class, Head, Type};
use crate::{Diagnostic, Name, ScalarType, Span, limits, syntax};

/// The variables of one use of a built-in.
pub(super) type Variables = HashMap<Name, Type>;

impl Checker<'_> {
    pub(super) fn annotation(&mut self, written: &TypeExpr) -> Checked<Type> {
        let mut variables = std::mem::take(&mut self.type_variables);
        let ty = self.read_type(written, &mut variables);
        self.type_variables = variables;
        ty
    }

    pub(super) fn signature(&mut self, text: &str, variables: &mut Variables) -> Checked<Type> {
        thread_local! {
            /// Each use of a built-in needs its signature, and the library alone has thousands of uses.
            static PARSED: RefCell<HashMap<String, Rc<TypeExpr>>> = RefCell::default();
        }
        let parsed = PARSED.with_borrow_mut(|known| match known.get(text) {
            Some(parsed) => Ok(parsed.clone()),
            None => syntax::parse_type(text).map(|new| known.entry(text.into()).or_insert(Rc::new(new)).clone()),
        })?;
        self.read_type(&parsed, variables)
    }

    fn read_type(&mut self, written: &TypeExpr, variables: &mut Variables) -> Checked<Type> {
        let mut compound = |head, parts: &mut dyn Iterator<Item = &TypeExpr>| {
            let parts: Checked<Vec<_>> = parts.map(|part| self.read_type(part, variables)).collect();
            Ok(Type::compound(head, parts?))
        };
        match &written.kind {
            TypeExprKind::Tuple(parts) => compound(Head::Tuple, &mut parts.iter()),
            TypeExprKind::Kernel(parts) => compound(Head::Kernel, &mut parts.iter()),
            TypeExprKind::Function(from, to) => compound(Head::Function, &mut [&**from, &**to].into_iter()),
            TypeExprKind::Wildcard => Ok(self.types.fresh(Class::ANY)),
            TypeExprKind::Variable(name) => Ok(self.variable(name, Class::ANY, variables)),
            TypeExprKind::Named(name, None) => self.named_type(name, written.span, variables),
            TypeExprKind::Named(name, Some(element)) if &**name == "list" => {
                compound(Head::List, &mut [&**element].into_iter())
            }
            TypeExprKind::Named(name, Some(element)) => {
                let space = match &**name {
                    "vector" => Some(Type::compound(Head::VectorSpace, [])),
                    "array" => Some(Type::compound(Head::ArraySpace, [])),
                    "buffer" if written.span.is_library() => Some(self.types.fresh(Class::SPACE)),
                    "tile" => None,
                    _ => return Err(unknown_type(name, written.span)),
                };
                let (ty, data) = (self.read_type(element, variables)?, self.types.fresh(Class::DATA));
                self.require(&ty, &data, element.span)?;
                Ok(match space {
                    Some(space) => Type::compound(Head::Buffer, [space, ty]),
                    None => Type::compound(Head::Tile, [ty]),
                })
            }
        }
    }

    fn variable(&mut self, name: &Name, class: Class, variables: &mut Variables) -> Type {
        // A variable that a local function made generic is no longer the phrase's to share.
        let known = variables.get(name).filter(|ty| !matches!(self.types.head(ty), Type::Generic(..))).cloned();
        known.unwrap_or_else(|| variables.entry(name.clone()).insert_entry(self.types.fresh(class)).get().clone())
    }

    fn named_type(&mut self, name: &Name, span: Span, variables: &mut Variables) -> Checked<Type> {
        let class = Class::named(name.trim_end_matches(char::is_numeric)).filter(|_| span.is_library());
        if let Some(class) = class {
            return Ok(self.variable(name, class, variables));
        }
        if **name == *"sizes" && span.is_library() {
            return Ok(Type::compound(Head::Tuple, vec![Type::Scalar(ScalarType::I64); 1 + limits::AXES]));
        }
        let of_the_library = self.globals.library_types.get(name).filter(|_| span.is_library());
        let found = self
            .built_in_type(name)
            .or_else(|| of_the_library.or(self.namespace.find_type(name, self.globals)).cloned());
        found.ok_or_else(|| match crate::slips::foreign_type(name) {
            Some(own) => Diagnostic::error(span, format!("`{name}` is not a type")).note(format!("write `{own}`")),
            None => unknown_type(name, span)
                .suggest(name, self.globals.type_names().chain(ScalarType::ALL.map(ScalarType::name))),
        })
    }

    pub(super) fn built_in_type(&self, name: &str) -> Option<Type> {
        match name {
            "int" => Some(Type::Scalar(ScalarType::I32)),
            "float" => Some(Type::Scalar(ScalarType::F32)),
            "unit" => Some(Type::unit()),
            "string" => Some(Type::compound(Head::Text, [])),
            _ => ScalarType::ALL.into_iter().find(|scalar| scalar.name() == name).map(Type::Scalar),
        }
    }
}

fn unknown_type(name: &str, span: Span) -> Diagnostic {
    let scalars: String = ScalarType::ALL.iter().map(|ty| format!("`{ty}`, ")).collect();
    Diagnostic::error(span, format!("`{name}` is not a type")).note(format!(
        "the built-in types are {scalars}`unit`, `string`, `t * u`, `t list`, `t vector`, `t array` and `t tile`"
    ))
}
