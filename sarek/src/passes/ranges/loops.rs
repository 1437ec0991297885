//! What holds on every trip of a loop, and how many trips there can be.

use super::linear::{Interval, Linear};
use super::{Analysis, Purpose, Value};
use crate::ir::{Expr, ExprKind, For, Stmt, VarId, each_statement};
use crate::passes::counted::{Counted, counted};
use crate::scalar::Op;

/// A launch's sizes only decide whether a loop is shorter than this, so that most sizes share their code.
const FEW_TRIPS: u32 = 256;

impl Analysis {
    /// Gives each variable that a loop sets a value that holds on every trip.
    pub(super) fn widen(&mut self, assigned: &[VarId], the_loop: &Stmt) {
        let mut growing = vec![];
        each_statement(std::slice::from_ref(the_loop), &mut |stmt| match stmt {
            Stmt::Assign(variable, value) if shrinks(*variable, value) => {}
            _ => growing.extend(stmt.assigned()),
        });
        growing.sort();
        for variable in assigned {
            let ty = self.types[variable.0];
            let entry = self.variables[variable.0].integer().map(|sum| self.known.range(sum));
            let shrinking =
                entry.filter(|entry| entry.low >= 0 && entry.fits(ty) && growing.binary_search(variable).is_err());
            self.variables[variable.0] =
                self.within(ty, shrinking.map_or(Interval::of(ty), |e| Interval { low: 0, ..e }));
        }
    }

    fn note_trips(&self, most_trips: &mut Option<u32>, trips: i128) {
        let Ok(trips) = u32::try_from(trips.max(0)) else { return };
        let rounded = if trips <= FEW_TRIPS { FEW_TRIPS } else { u32::MAX };
        let trips = if self.purpose == Purpose::OneLaunch { rounded } else { trips };
        *most_trips = Some(most_trips.map_or(trips, |known| known.min(trips)));
    }

    pub(super) fn for_loop(&mut self, the_loop: &mut For, assigned: &[VarId]) {
        let ty = the_loop.first.ty;
        let [first, last, step] =
            [&mut the_loop.first, &mut the_loop.last, &mut the_loop.step].map(|e| self.integer(e));
        let (least, greatest) = if the_loop.downward { (&last, &first) } else { (&first, &last) };
        let stride = if the_loop.downward { Linear::default().minus(&step) } else { step.clone() };
        let distance = self.known.range(&greatest.minus(least)).high.clamp(0, u64::MAX.into());
        let trips = distance / self.known.range(&step).low.max(1) + 1;
        if self.known.range(&last.plus(&stride)).fits(ty) {
            self.note_trips(&mut the_loop.most_trips, trips);
        }

        // With a known step, the counter may stop short of `last`.
        let stepped = stride.as_constant().filter(|stride| stride.abs() > 1).and_then(|stride| {
            let trip = self.known.atom(Interval::new(0, (trips - 1).min(i64::MAX.into())));
            Some(first.plus(&trip.scaled(stride)?)).filter(Linear::is_small)
        });
        let counter = stepped.unwrap_or_else(|| self.known.atom(Interval::of(ty)));
        let facts = Some(vec![counter.minus(least), greatest.minus(&counter)]);
        self.variables[the_loop.counter.0] = Value::Integer(counter);
        self.arm(&facts, &mut the_loop.body, assigned);
    }

    pub(super) fn while_loop(&mut self, the_loop: &mut Stmt, assigned: &[VarId]) {
        let induction = counted(the_loop).and_then(|own| Some((own.variable, self.induction(own)?)));
        self.widen(assigned, the_loop);
        let Stmt::While { header, condition, most_trips, body } = the_loop else { unreachable!("this is a `while`") };
        if let Some((variable, (value, trips))) = induction {
            self.variables[variable.0] = Value::Integer(value);
            self.note_trips(most_trips, trips);
        }
        self.block(header);
        let truth = self.truth(condition);
        self.arm(&truth.if_true, body, assigned);
        self.assume(&truth.if_false);
    }

    /// The variable's value at each test, and the most trips, if it is sure to reach its limit and not wrap.
    fn induction(
        &mut self,
        Counted { variable, test, mut limit, change, mut amount, .. }: Counted,
    ) -> Option<(Linear, i128)> {
        let ty = limit.ty;
        let sums = [self.variables[variable.0].integer()?.clone(), self.integer(&mut limit), self.integer(&mut amount)];
        let [entry, limit, amount] = sums.each_ref().map(|sum| self.known.range(sum).within(ty));
        let (change, amount) = match change {
            Op::Shl | Op::Lsr | Op::Asr => {
                let power = 1_i128 << (sums[2].as_constant()? as u32 & (ty.bits() - 1));
                (if change == Op::Shl { Op::Mul } else { Op::Div }, Interval::new(power, power))
            }
            _ => (change, amount),
        };
        // The extremes of what passes the test.
        let (top, bottom) = (limit.high - i128::from(test == Op::Lt), limit.low + i128::from(test == Op::Gt));
        let doublings = |ratio: i128| i128::from(ratio.max(1).ilog2());
        let (furthest, further_trips) = match (test, change) {
            (Op::Lt | Op::Le, Op::Add) if amount.low > 0 => (top + amount.high, (top - entry.low) / amount.low),
            (Op::Lt | Op::Le, Op::Mul) if amount.low > 1 && entry.low > 0 => {
                (top.max(1) * amount.high, doublings(top / entry.low))
            }
            (Op::Gt | Op::Ge, Op::Sub) if amount.low > 0 => (bottom - amount.high, (entry.high - bottom) / amount.low),
            (Op::Gt | Op::Ge, Op::Div | Op::UnsignedDiv) if amount.low > 1 && bottom > 0 => {
                (0, doublings(entry.high / bottom))
            }
            _ => return None,
        };
        let range = Some(entry.union(Interval::new(furthest, furthest))).filter(|range| range.fits(ty))?;
        let value = self.known.atom(range);
        let rises = matches!(test, Op::Lt | Op::Le);
        self.known.assume(&if rises { value.minus(&sums[0]) } else { sums[0].minus(&value) });
        Some((value, further_trips + 1))
    }
}

/// Whether `variable := value` keeps a variable that is not negative between 0 and what it was.
fn shrinks(variable: VarId, value: &Expr) -> bool {
    let ExprKind::Op { op: Op::Div | Op::UnsignedDiv | Op::Lsr | Op::Asr, operands, .. } = &value.kind else {
        return false;
    };
    operands[0].kind == ExprKind::Var(variable) && operands[1].constant().is_some_and(|by| by.to_i128() > 0)
}
