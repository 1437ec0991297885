//! Phrases that another language runs for their value. They report no definitions or timings.

use std::rc::Rc;

use sarek::globals::{Definition, Meaning};
use sarek::syntax::ast::Mutability;
use sarek::tree::{Node, NodeKind};
use sarek::types::Type;
use sarek::value::Value;
use sarek::{Diagnostic, Span};

use super::cell::{Caller, Session};
use super::parsing::parse;

/// Wraps a value and its type in a definition that has no name.
pub fn anonymous(value: Value, ty: Type) -> Definition {
    Definition {
        name: "".into(),
        span: Span::NOWHERE,
        ty,
        mutability: Mutability::Fixed,
        meaning: Meaning::Value(value),
    }
}

/// Wraps an expression's value in a definition. A named kernel keeps its own definition, so that it stays generic.
pub(super) fn as_definition(value: Value, node: &Node) -> Rc<Definition> {
    match (&node.kind, &value) {
        (NodeKind::Global(definition), Value::Function(_) | Value::Foreign(_)) => definition.clone(),
        _ => Rc::new(anonymous(value, node.ty.clone())),
    }
}

impl Session<'_> {
    /// Runs phrases with `locals` in scope. If the last phrase is an expression, returns its value, both as it is and
    /// wrapped in a definition.
    pub fn evaluate(
        &mut self,
        code: Span,
        locals: Vec<Rc<Definition>>,
    ) -> Result<Option<(Value, Rc<Definition>)>, Vec<Diagnostic>> {
        let (items, warnings) = parse(code, &self.launcher.state.sources)?;
        let globals = &mut self.launcher.state.globals;
        let hidden: Vec<_> =
            locals.iter().map(|own| (globals.define(own.clone(), None), globals.serial_of(&own.name))).collect();

        let mut inner = Session { caller: Some(Caller { locals, result: None }), ..self.nested(self.launcher.options) };
        let outcome =
            inner.run_phrases(&items, &warnings, code).map(|()| inner.caller.and_then(|caller| caller.result));

        // Restore the names that the locals hid, except those that the phrases have redefined.
        let globals = &mut self.launcher.state.globals;
        for (replaced, serial) in hidden.into_iter().rev() {
            if globals.serial_of(&replaced.name) == serial {
                globals.restore(replaced);
            }
        }
        self.forget_old_kernels();
        outcome
    }
}
