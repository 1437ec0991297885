//! Conversions. An argument whose type nothing else decides must not lose digits to a 32-bit default on its way in.

use std::rc::Rc;

use super::annotation::Variables;
use super::constant::{Constant, names_a_type};
use super::{Checked, Checker};
use crate::builtins::{Action, Attribute, Builtin, DeviceAction, HostAction, Spelling};
use crate::globals::{Definition, Meaning};
use crate::scalar::{Op, evaluate};
use crate::syntax::Literal;
use crate::syntax::ast::{Expr, Mutability};
use crate::tree::{Call, Node, NodeKind};
use crate::types::{Class, Head, Type};
use crate::value::Value;
use crate::{Diagnostic, Scalar, ScalarType, builtins};

/// Above this, a `float32` lacks some whole numbers.
const GREATEST_EXACT_FLOAT32: f64 = (1 << f32::MANTISSA_DIGITS) as f64;

/// Whether a wider type would give the built-in another meaning or more memory, and not merely more digits.
pub(super) fn keeps_its_width(builtin: &Builtin) -> bool {
    builtin.attributes.contains(&Attribute::KeepsWidth)
        || matches!(
            builtin.action,
            Action::Constant(builtins::Constant::MaxInt | builtins::Constant::MinInt)
                | Action::Op(Op::Clz | Op::Popcount | Op::Lsr)
                | Action::Host(HostAction::Zeros)
                | Action::Device(DeviceAction::Shared | DeviceAction::Local)
        )
}

/// Whether a conversion to `target` must take the constant's 64-bit value.
fn takes_wide_value(constant: &Constant, target: ScalarType) -> bool {
    let Constant { wide, narrow, is_bare, .. } = *constant;
    let has_overflowed = narrow.is_none_or(|narrow| narrow.to_i128() != wide.to_i128());
    match (wide.ty.is_float(), target.is_float()) {
        (true, true) => target != ScalarType::F32,
        // Small quotients stay `float32`, where `int (0.3 /. 0.1)` is 3 and not 2.
        (true, false) => is_bare || wide.to_f64().abs() > GREATEST_EXACT_FLOAT32,
        (false, true) => has_overflowed,
        (false, false) => has_overflowed && !ScalarType::I32.holds_all_of(target),
    }
}

/// A node for a value that the checker has computed, in the place of `written`.
fn computed(value: Scalar, uses_top_level: bool, written: &Node) -> Node {
    let (ty, span, fixed, double) = (Type::Scalar(value.ty), written.span, Some(value.ty), value.to_f64());
    let kind = if uses_top_level || !double.is_finite() {
        // A top-level value is an input of a kernel, and not a part of its code.
        let (name, meaning) = (written.name().cloned().unwrap_or("constant".into()), Value::Scalar(value));
        let meaning = Meaning::Value(meaning);
        NodeKind::Global(Rc::new(Definition { name, span, ty: ty.clone(), mutability: Mutability::Fixed, meaning }))
    } else if value.ty.is_float() {
        NodeKind::Literal(Literal::Float { single: double as f32, double, fixed })
    } else {
        NodeKind::Literal(Literal::Integer { value: value.to_i128(), is_pattern: false, fixed })
    };
    Node { kind, ty, span }
}

impl Checker<'_> {
    pub(super) fn conversion(&mut self, spelling: &Spelling, value: &Expr, wanted: &Type) -> Checked<(NodeKind, Type)> {
        // One level deeper, a type that only the argument can see is told from one that it shares.
        let level = self.types.level();
        self.types.enter_definition();
        let checked = self.converted_value(spelling, value);
        self.types.return_to(level);
        let (mut argument, result) = checked?;

        let target = self.types.head(&result).scalar().or(self.types.head(wanted).scalar());
        let is_open = !spelling.signature.split("->").next().is_some_and(names_a_type);
        if let Some(target) = target.filter(|_| is_open) {
            self.widen(&mut argument, value, target);
        }
        Ok((NodeKind::Call(Call { builtin: spelling.builtin, arguments: vec![argument], labels: vec![None] }), result))
    }

    /// Gives the checked argument, and the type of the result.
    fn converted_value(&mut self, spelling: &Spelling, value: &Expr) -> Checked<(Node, Type)> {
        let signature = self.signature(&spelling.signature, &mut Variables::new())?;
        let Some([parameter, result]) = signature.parts(Head::Function) else {
            return Err(Diagnostic::bug("a conversion that is no function"));
        };
        if spelling.prefers_float {
            self.types.constrain(result, Class::ANY.preferring_float());
        }
        Ok((self.check(value, parameter)?, result.clone()))
    }

    fn widen(&mut self, argument: &mut Node, value: &Expr, target: ScalarType) {
        match self.constant(value) {
            Some(constant) if takes_wide_value(&constant, target) => {
                if constant.narrow.is_none() {
                    // A local name in the constant may stand for a literal that only this type can hold.
                    self.types.unify(&argument.ty, &Type::Scalar(constant.wide.ty));
                }
                if let Some(converted) = evaluate(Op::Convert(target), &[constant.wide]) {
                    *argument = computed(converted, constant.uses_top_level, argument);
                }
            }
            Some(_) => {}
            None if target.bits() == 64 && self.types.is_of_a_deeper_level(&argument.ty) => {
                self.types.constrain(&argument.ty, Class::ANY.widening_floats().widening_integers());
            }
            // A shared integer type may be that of a loop or an index, which should stay narrow.
            None if target.bits() == 64 => self.types.constrain(&argument.ty, Class::ANY.widening_floats()),
            None => {}
        }
    }
}
