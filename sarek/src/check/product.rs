//! `matmul` and `Tile.matmul`, whose result's type follows from their operands'.

use super::{Checked, Checker};
use crate::ir::tiles::total_type;
use crate::types::{Class, Type};
use crate::{Diagnostic, ScalarType, Span};

pub(super) struct PendingProduct {
    operand: Type,
    result: Type,
    keeps_floats: bool,
    span: Span,
}

impl Checker<'_> {
    /// Decides the result's type now if the operands' is known, and otherwise when the definition ends.
    pub(super) fn product(&mut self, operand: &Type, result: &Type, keeps_floats: bool, span: Span) -> Checked<()> {
        let own = PendingProduct { operand: operand.clone(), result: result.clone(), keeps_floats, span };
        match self.types.head(operand).scalar() {
            Some(known) => return self.decide_product(&own, known),
            None => self.products.push(own),
        }
        Ok(())
    }

    /// Decides those that were put off since there were `mark` of them. Generic code is checked when it is lowered.
    pub(super) fn settle_products(&mut self, mark: usize) -> Checked<()> {
        for own in self.products.split_off(mark) {
            match [&own.operand, &own.result].map(|ty| self.types.head(ty).scalar()) {
                [Some(known), _] => self.decide_product(&own, known)?,
                [None, Some(ScalarType::I32)] => self.types.constrain(&own.operand, Class::INTEGER),
                _ if own.keeps_floats => self.require(&own.result, &own.operand, own.span)?,
                _ => {
                    self.types.constrain(&own.operand, Class::ANY.preferring_float());
                    self.types.constrain(&own.result, Class::ANY.preferring_float());
                }
            }
        }
        Ok(())
    }

    fn decide_product(&mut self, own: &PendingProduct, operand: ScalarType) -> Checked<()> {
        let result = if own.keeps_floats && operand.is_float() { operand } else { total_type(operand) };
        if self.types.unify(&own.result, &Type::Scalar(result)) {
            return Ok(());
        }
        let wanted = self.show(&own.result);
        Err(Diagnostic::error(
            own.span,
            format!("a product of `{operand}` gives `{result}`, and `{wanted}` is needed here"),
        ))
    }
}
