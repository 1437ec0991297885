//! The local variables of one call.

use sarek::tree::{Node, Pattern};
use sarek::types::{Instantiation, Type};
use sarek::value::Value;
use sarek::{Diagnostic, ScalarType};

use crate::error::Result;

pub(super) struct Frame<'a> {
    pub slots: Vec<Value>,
    /// What the type variables of a generic function stand for in this call.
    pub types: &'a Instantiation,
}

impl Frame<'_> {
    pub fn type_of(&self, node: &Node) -> Type {
        self.types.apply(&node.ty)
    }

    pub fn scalar_type_of(&self, node: &Node) -> Result<ScalarType> {
        let ty = node.ty.scalar().or_else(|| self.type_of(node).scalar());
        Ok(ty.ok_or_else(|| Diagnostic::bug("a number whose type is not known").label(node.span, ""))?)
    }

    pub fn bind(&mut self, pattern: &Pattern, value: Value) {
        match pattern {
            Pattern::Ignore => {}
            Pattern::Bind { slot, mutable: true, .. } => self.slots[*slot] = Value::mutable(value),
            Pattern::Bind { slot, .. } => self.slots[*slot] = value,
            Pattern::Tuple(patterns) => {
                patterns.iter().zip(value.parts()).for_each(|(pattern, part)| self.bind(pattern, part.clone()))
            }
        }
    }
}
