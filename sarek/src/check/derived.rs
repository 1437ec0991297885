//! Functions such as `matmul` and `mean`, whose result's type follows from their operands'.

use super::{Checked, Checker};
use crate::builtins::Derivation;
use crate::ir::tiles::total_type;
use crate::types::{Class, Type};
use crate::{Diagnostic, ScalarType, Span};

pub(super) struct PendingResult {
    operand: Type,
    result: Type,
    derivation: Derivation,
    span: Span,
}

impl Checker<'_> {
    /// Decides the result's type now if the operands' is known, and otherwise when the definition ends.
    pub(super) fn derive(&mut self, operand: &Type, result: &Type, derivation: Derivation, span: Span) -> Checked<()> {
        let own = PendingResult { operand: operand.clone(), result: result.clone(), derivation, span };
        match self.known_operand(&own) {
            Some(known) => return self.decide_result(&own, known),
            None => self.derived.push(own),
        }
        Ok(())
    }

    /// An average has the same type for all integers, so it need not wait to learn which these are.
    fn known_operand(&self, own: &PendingResult) -> Option<ScalarType> {
        match self.types.snapshot(&own.operand) {
            Type::Generic(_, class) if own.derivation == Derivation::Average => {
                class.intersect(Class::REAL).is_none().then_some(ScalarType::I32)
            }
            known => known.scalar(),
        }
    }

    /// Decides those that were put off since there were `mark` of them. Generic code is checked when it is lowered.
    pub(super) fn settle_derived(&mut self, mark: usize) -> Checked<()> {
        for own in self.derived.split_off(mark) {
            match [self.known_operand(&own), self.types.head(&own.result).scalar()] {
                [Some(known), _] => self.decide_result(&own, known)?,
                [None, Some(ScalarType::I32)] => self.types.constrain(&own.operand, Class::INTEGER),
                _ if own.derivation != Derivation::TileProduct => self.require(&own.result, &own.operand, own.span)?,
                _ => {
                    self.types.constrain(&own.operand, Class::ANY.preferring_float());
                    self.types.constrain(&own.result, Class::ANY.preferring_float());
                }
            }
        }
        Ok(())
    }

    fn decide_result(&mut self, own: &PendingResult, operand: ScalarType) -> Checked<()> {
        let result = match own.derivation {
            Derivation::Product | Derivation::Average if operand.is_float() => operand,
            Derivation::Product | Derivation::TileProduct => total_type(operand),
            Derivation::Average => ScalarType::F64,
        };
        if self.types.unify(&own.result, &Type::Scalar(result)) {
            return Ok(());
        }
        let what = if own.derivation == Derivation::Average { "an average" } else { "a product" };
        let wanted = self.show(&own.result);
        Err(Diagnostic::error(
            own.span,
            format!("{what} of `{operand}` gives `{result}`, and `{wanted}` is needed here"),
        ))
    }
}
