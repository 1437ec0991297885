//! `bits_of_float` and `float_of_bits`, whose two sides must have one width.

use super::{Checked, Checker};
use crate::types::Type;
use crate::{ScalarType, Span};

pub(super) struct Reinterpretation {
    sides: [Type; 2],
    span: Span,
}

fn floats_of_width(bits: u32) -> impl Iterator<Item = ScalarType> {
    ScalarType::ALL.into_iter().filter(move |ty| ty.is_float() && ty.bits() == bits)
}

impl Checker<'_> {
    /// Decides the types now if their width leaves only one float, and otherwise when the definition ends. By then,
    /// `map bits_of_float v` has met `v`.
    pub(super) fn reinterpretation(&mut self, from: &Type, to: &Type, wanted: &Type, span: Span) -> Checked<()> {
        let known = self.scalars_among([from, wanted]);
        let own = Reinterpretation { sides: [from.clone(), to.clone()], span };
        if known.iter().any(|ty| floats_of_width(ty.bits()).count() == 1) {
            return self.match_widths(&own, &known);
        }
        self.reinterpretations.push(own);
        Ok(())
    }

    /// Decides those that were put off since there were `mark` of them.
    pub(super) fn settle_reinterpretations(&mut self, mark: usize) -> Checked<()> {
        let mut waiting = self.reinterpretations.split_off(mark);
        while !waiting.is_empty() {
            // Deciding one may give another its width, so one whose width is unknown goes last.
            let informed = waiting.iter().position(|own| !self.scalars_among(own.sides.each_ref()).is_empty());
            let next = waiting.remove(informed.unwrap_or(0));
            self.match_widths(&next, &self.scalars_among(next.sides.each_ref()))?;
        }
        Ok(())
    }

    fn scalars_among(&self, types: [&Type; 2]) -> Vec<ScalarType> {
        types.into_iter().filter_map(|ty| self.types.head(ty).scalar()).collect()
    }

    /// Gives both sides the width of whichever is known, and 32 bits if neither is.
    fn match_widths(
        &mut self,
        Reinterpretation { sides, span }: &Reinterpretation,
        known: &[ScalarType],
    ) -> Checked<()> {
        let candidates = known.iter().filter_map(|ty| floats_of_width(ty.bits()).next());
        let float = candidates.max_by_key(|ty| ty.bits()).unwrap_or(ScalarType::F32);
        for side in sides {
            let is_float = self.types.finish(side).scalar().is_some_and(ScalarType::is_float);
            let own = known.iter().copied().find(|ty| ty.bits() == float.bits() && ty.is_float() == is_float);
            let usual = if is_float { float } else { float.bit_pattern() };
            self.require(side, &Type::Scalar(own.unwrap_or(usual)), *span)?;
        }
        Ok(())
    }
}
