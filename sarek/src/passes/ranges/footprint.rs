//! Which elements of its vectors some of a launch's blocks can touch.
//!
//! With every size known, the analysis can afford to be sharper than a proof is: it relates a quotient to its remainder,
//! and keeps the two ends of an index that wraps around apart.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::linear::{Atom, Interval, Linear};
use super::{Analysis, Purpose, Truth, Value};
use crate::ScalarType;
use crate::ir::tiles::{Sides, Window};
use crate::ir::{Atomic, BufferId, Kernel, ParamId, Space, VarId, each_statement};
use crate::scalar::Op;

/// What a block does to an element, as far as it matters to other blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Way {
    Read,
    /// It reads atomically, and so may be waiting for another block's write.
    Watch,
    Store,
    /// An atomic operation whose old value is not used, so that the order does not matter.
    Combine(Op),
    /// An atomic operation that depends on what other blocks have done.
    Exclusive,
}

/// Elements that may be touched. They are counted from the start of the vector's storage, and may reach past its end.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    /// Its place among the kernel's vectors.
    pub vector: usize,
    pub elements: Range<u64>,
    pub way: Way,
}

#[derive(Default)]
pub(super) struct Footprint {
    accesses: Vec<(BufferId, Interval, Way)>,
    used: BTreeSet<VarId>,
    pub tile_sides: Vec<Sides>,
    /// The atoms that lie in one of two ranges, and not between them.
    splits: HashMap<Atom, [Interval; 2]>,
    pub is_unreachable: bool,
}

impl Way {
    pub fn writes(self) -> bool {
        !matches!(self, Way::Read | Way::Watch)
    }
}

/// `values` has the integers that `footprint_params` names. `blocks` is not empty along any axis.
pub fn footprint(kernel: &Kernel, values: &[(ParamId, i128)], grid: [u32; 3], blocks: &[Range<u32>; 3]) -> Vec<Access> {
    let mut analysis = Analysis::of(kernel, values, Purpose::Footprint, Some((grid, blocks)));
    analysis.footprint.tile_sides = kernel.tiles.iter().map(|tile| tile.sides).collect();
    each_statement(&kernel.body, &mut |stmt| {
        stmt.exprs().iter().for_each(|expr| expr.each_variable(&mut |own| _ = analysis.footprint.used.insert(own)));
    });
    analysis.block(&mut kernel.body.clone());

    let index = |end: i128| end.clamp(0, i64::MAX.into()) as u64;
    let of_vectors =
        analysis.footprint.accesses.into_iter().filter(|(buffer, ..)| kernel[*buffer].space == Space::Vector);
    let access = |(buffer, Interval { low, high }, way)| Access {
        vector: kernel.vector_number(buffer),
        elements: index(low)..index(high + 1),
        way,
    };
    of_vectors.map(access).filter(|own| !own.elements.is_empty()).collect()
}

impl Analysis {
    pub(super) fn seeks_footprint(&self) -> bool {
        self.purpose == Purpose::Footprint
    }

    pub(super) fn way_of(&self, operation: Atomic, old: VarId) -> Way {
        match operation {
            Atomic::Load => Way::Watch,
            Atomic::Store => Way::Store,
            _ if self.footprint.used.contains(&old) => Way::Exclusive,
            Atomic::Exchange => Way::Store,
            Atomic::CompareExchange => Way::Exclusive,
            Atomic::Add | Atomic::Sub => Way::Combine(Op::Add),
            Atomic::Min => Way::Combine(Op::Min),
            Atomic::Max => Way::Combine(Op::Max),
            Atomic::And => Way::Combine(Op::And),
            Atomic::Or => Way::Combine(Op::Or),
            Atomic::Xor => Way::Combine(Op::Xor),
        }
    }

    pub(super) fn touch(&mut self, buffer: BufferId, index: &Linear, way: Way) {
        if self.seeks_footprint() && !self.footprint.is_unreachable {
            let cases = self.cases(index);
            self.footprint.accesses.extend(cases.into_iter().map(|range| (buffer, range, way)));
        }
    }

    pub(super) fn touch_window(&mut self, window: &mut Window, sides: Sides, way: Way) {
        let mut range = |expr| {
            let sum = self.integer(expr);
            self.known.range(&sum).within(ScalarType::I64)
        };
        let Window { start, sizes, matrix, origin, .. } = window;
        let (first, matrix) = (range(&mut start.index), range(matrix));
        let (sizes, origin) = (sizes.each_mut().map(&mut range), origin.each_mut().map(&mut range));
        let [rows, columns] = [0, 1].map(|axis| {
            Interval::new(
                origin[axis].low.max(0),
                (origin[axis].high + i128::from(sides[axis])).min(sizes[axis].high) - 1,
            )
        });
        if rows.low <= rows.high && columns.low <= columns.high && !self.footprint.is_unreachable {
            let index = |end: fn(Interval) -> i128| {
                let row = end(matrix).max(0) * end(sizes[0]) + end(rows);
                row.saturating_mul(end(sizes[1])).saturating_add(end(first) + end(columns)).min(i64::MAX.into())
            };
            self.footprint.accesses.push((
                start.buffer,
                Interval::new(index(|own| own.low), index(|own| own.high)),
                way,
            ));
        }
    }

    /// One range in which the sum lies, or two.
    pub(super) fn cases(&mut self, sum: &Linear) -> Vec<Interval> {
        let split = sum.heaviest(|atom| self.footprint.splits.contains_key(&atom));
        let Some(atom) = split else { return vec![self.known.range(sum)] };
        let mut case = |range: Interval| {
            let (mark, own) = (self.known.mark(), Linear::from(atom));
            let bounds = self.known.range(&own);
            self.known.assume_within(&own, range);
            let found = self.known.range(sum);
            self.known.forget_since(mark);
            (bounds.low <= range.high && range.low <= bounds.high).then_some(found)
        };
        self.footprint.splits[&atom].into_iter().filter_map(&mut case).collect()
    }

    /// A value that lies in one of these ranges. The widest gap between them is remembered.
    pub(super) fn one_of(&mut self, ty: ScalarType, mut cases: Vec<Interval>) -> Value {
        cases.sort_by_key(|own| own.low);
        let hull = |some: &[Interval]| some.iter().copied().reduce(Interval::union);
        let Some(all) = hull(&cases).filter(|own| own.fits(ty)) else { return self.within(ty, Interval::of(ty)) };
        let halves = (1..cases.len()).filter_map(|at| Some([hull(&cases[..at])?, hull(&cases[at..])?]));
        let value = self.known.atom(all);
        if let Some(split) = halves.max_by_key(|[a, b]| b.low - a.high).filter(|[a, b]| b.low > a.high + 1) {
            self.footprint.splits.extend(value.heaviest(|_| true).map(|atom| (atom, split)));
        }
        Value::Integer(value)
    }

    pub(super) fn sharp_select(&mut self, ty: ScalarType, condition: Truth, yes: &Linear, no: &Linear) -> Value {
        let (Some(if_true), Some(if_false)) = (&condition.if_true, &condition.if_false) else {
            return Value::Integer(if condition.if_true.is_some() { yes } else { no }.clone());
        };
        let mut cases = vec![];
        for (facts, sum) in [(if_true, yes), (if_false, no)] {
            let mark = self.known.mark();
            facts.iter().for_each(|fact| self.known.assume(fact));
            cases.extend(self.cases(sum));
            self.known.forget_since(mark);
        }
        self.one_of(ty, cases)
    }

    /// `None` leaves the operation to the ordinary rules.
    pub(super) fn sharp_arithmetic(&mut self, op: Op, ty: ScalarType, a: &Linear, b: &Linear) -> Option<Value> {
        let (x, by) = (self.known.range(a), b.as_constant());
        let is_below = self.known.proves(&b.minus(a));
        let exact = match op {
            Op::Min | Op::Max if is_below || self.known.proves(&a.minus(b)) => {
                if is_below == (op == Op::Min) { a } else { b }.clone()
            }
            Op::Min | Op::Max => {
                let facts = [b.minus(a), a.minus(b)].map(|fact| Some(vec![fact]));
                let [if_true, if_false] = facts;
                let (first, second) = if op == Op::Min { (a, b) } else { (b, a) };
                let result = self.sharp_select(ty, Truth { if_true, if_false }, first, second).integer()?.clone();
                for bound in [a, b] {
                    self.known.assume(&if op == Op::Min { bound.minus(&result) } else { result.minus(bound) });
                }
                result
            }
            Op::Rem if by? > x.high.max(-x.low) => a.clone(),
            _ if x.low < 0 || !x.fits(ty) => return None,
            Op::Div | Op::UnsignedDiv if by? > 0 => self.quotient(a, by?)?,
            Op::Lsr | Op::Asr => self.quotient(a, 1 << (by? as u32 & (ty.bits() - 1)))?,
            Op::Rem | Op::UnsignedRem if by? > 0 => return self.remainder(ty, a, by?),
            Op::And if by? >= 0 && (by? + 1).count_ones() == 1 => return self.remainder(ty, a, by? + 1),
            Op::And if by? < 0 && (-by?).count_ones() == 1 => self.quotient(a, -by?)?.scaled(-by?)?,
            _ => return None,
        };
        Some(Value::Integer(exact))
    }

    fn quotient(&mut self, natural: &Linear, by: i128) -> Option<Linear> {
        let (whole, rest) = natural.divided(by);
        let left_over = self.known.range(&rest);
        if left_over.low.div_euclid(by) == left_over.high.div_euclid(by) {
            return Some(whole.shifted(left_over.low.div_euclid(by)));
        }
        let (range, identity) = (self.known.range(natural), vec![natural.clone(), Linear::constant(by)]);
        if range.low / by == range.high / by {
            return Some(Linear::constant(range.low / by));
        }
        let range = Interval::new(range.low / by, range.high / by);
        let quotient = self.bounded(Some((Op::Div, identity)), ScalarType::U64, range).integer()?.clone();
        if let Some(multiple) = quotient.scaled(by) {
            self.known.assume_within(&natural.minus(&multiple), Interval::new(0, by - 1));
        }
        Some(quotient)
    }

    fn remainder(&mut self, ty: ScalarType, natural: &Linear, by: i128) -> Option<Value> {
        let (Interval { low, high }, quotient) = (self.known.range(natural), self.quotient(natural, by)?);
        let rest = natural.minus(&quotient.scaled(by)?);
        if high / by == low / by + 1 && high - low + 1 < by {
            Some(self.one_of(ty, vec![Interval::new(low % by, by - 1), Interval::new(0, high % by)]))
        } else {
            let range = self.known.range(&rest);
            (range.low >= 0 && range.high < by && rest.is_small()).then_some(Value::Integer(rest))
        }
    }
}
