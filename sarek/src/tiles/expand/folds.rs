//! Reductions and scans. Each step combines the pairs of elements that differ in one bit, first within a thread, then
//! across a warp's lanes, and last through shared memory.

use super::super::bits::{add, int, is, masked, times, xor};
use super::super::layout::{Bit, COLUMN, LANE_BITS, Layout};
use super::super::placement::for_folding;
use super::Expander;
use super::registers::Held;
use crate::ir::tiles::{Fold, Folding};
use crate::ir::{Effects, Expr, Stmt, Warp};
use crate::lower::{from_words, words_of};
use crate::scalar::Op;

/// One pass through shared memory brings each thread at most `2^this` values in all, and at most 16 for each of its own.
const MOST_GATHERED_BITS: usize = 7;

/// The scalars of a tile of tuples, which all have one layout.
type Values = Vec<Held>;

impl Expander<'_> {
    pub(super) fn fold(&mut self, fold: &Fold) -> u32 {
        let (plan, first) = (self.plan, fold.ins[0]);
        let layout = for_folding(fold, plan.source[first].sides, plan.layouts.get(&first), plan.thread_bits);
        let values = fold.ins.iter().map(|tile| {
            let held = self.held(*tile, &layout);
            self.in_layout(held, &layout)
        });
        let values = values.collect();
        let (results, is_agreed) = match fold.folding {
            Folding::Reduce(axis) => self.reduce(fold, values, axis),
            Folding::Scan => (self.scan(fold, values), false),
        };
        for (tile, result) in fold.outs.iter().zip(results) {
            self.copy_to(*tile, &result);
            self.agreed.extend(is_agreed.then_some(*tile));
        }
        if fold.body.iter().any(|stmt| stmt.holds(Effects::LOOPS)) { u32::MAX } else { 1 }
    }

    /// Makes values in this layout, by the fold's function of what `operands` gives for each register.
    fn combine(&mut self, fold: &Fold, layout: &Layout, operands: impl FnOnce(&Expr) -> [Vec<Expr>; 2]) -> Values {
        let results: Values = fold
            .ins
            .iter()
            .map(|tile| self.new_registers("folded", self.plan.source[*tile].ty, layout.clone()))
            .collect();
        self.for_elements(&fold.body, layout.count(), self.unrolling(), |_, number| {
            (operands(number).concat(), vec![], results.iter().map(|held| held.at(number.clone())).collect())
        });
        results
    }

    /// Also gives whether all threads have computed the result from the same bits.
    fn reduce(&mut self, fold: &Fold, mut values: Values, axis: usize) -> (Values, bool) {
        let mut is_agreed = false;
        loop {
            let layout = values[0].layout.clone();
            let in_threads = || {
                layout
                    .threads
                    .iter()
                    .enumerate()
                    .filter_map(|(at, bit)| Some((at, bit.filter(|bit| bit.axis == axis)?)))
            };
            if let Some(bit) = layout.registers.iter().copied().filter(|bit| bit.axis == axis).min() {
                let rest = layout.keeping(|own| own != bit);
                values = self.combine(fold, &rest, |number| halves(&values, bit, number, &rest));
            } else if let Some((at, bit)) = in_threads().next().filter(|(at, _)| self.can_shuffle(*at)) {
                let [mut lower, mut upper] = [values.clone(), self.shuffled(&values, at)];
                if !fold.commutes {
                    [lower, upper] = [self.chosen(at, &upper, &lower), self.chosen(at, &lower, &upper)];
                }
                let rest = layout.keeping(|own| own != bit);
                (values, is_agreed) =
                    (self.combine(fold, &rest, |number| [&lower, &upper].map(|own| read(own, number, &rest))), false);
            } else if in_threads().next().is_some() {
                let count = MOST_GATHERED_BITS.saturating_sub(layout.registers.len()).clamp(1, 4);
                let bits: Vec<_> = in_threads().take(count).map(|(_, bit)| bit).collect();
                (values, is_agreed) = (self.gathered(values, &bits), true);
            } else if fold.start.is_empty() {
                return (values, is_agreed);
            } else {
                return (
                    self.combine(fold, &layout, |number| [fold.start.clone(), read(&values, number, &layout)]),
                    is_agreed,
                );
            }
        }
    }

    fn can_shuffle(&self, thread_bit: usize) -> bool {
        self.plan.target.is_cuda() && thread_bit < LANE_BITS
    }

    /// What the lane has whose number differs in this bit.
    fn shuffled(&mut self, values: &Values, lane_bit: usize) -> Values {
        self.note("shfl");
        let source = self.named("partner", xor(self.lane(), int(1 << lane_bit)));
        let shuffle = |held: &Held| {
            let received = self.new_registers("received", held.ty, held.layout.clone());
            self.set_each(&received, |this, number| {
                let (own, is_narrow) = (held.at(number.clone()).load(held.ty), held.ty.bits() < 32);
                let value = this.named("sent", if is_narrow { words_of(own).remove(0) } else { own });
                let result = this.kernel.declare("received", value.ty, false);
                this.emit(Stmt::Warp(result, Warp::Shuffle { value, source: source.clone() }));
                if is_narrow { from_words(held.ty, &[this.kernel.read(result)], 0) } else { this.kernel.read(result) }
            });
            received
        };
        values.iter().map(shuffle).collect()
    }

    /// The first values in the threads that have this bit set, and the second in the others.
    fn chosen(&mut self, thread_bit: usize, if_set: &Values, if_clear: &Values) -> Values {
        self.selected(&is(masked(self.thread.clone(), 1 << thread_bit), 0), if_clear, if_set)
    }

    fn selected(&mut self, condition: &Expr, yes: &Values, no: &Values) -> Values {
        let select = |(yes, no): (&Held, &Held)| {
            let (result, order) = (self.new_registers("chosen", yes.ty, yes.layout.clone()), &yes.layout.registers);
            self.set_each(&result, |_, number| {
                Expr::op(Op::Select, [condition.clone(), yes.read(number, order), no.read(number, order)])
            });
            result
        };
        yes.iter().zip(no).map(select).collect()
    }

    /// Brings each thread the values of the threads that differ from it in these bits.
    fn gathered(&mut self, values: Values, bits: &[Bit]) -> Values {
        let mut layout = values[0].layout.keeping(|bit| !bits.contains(&bit));
        layout.registers.extend(bits);
        values.into_iter().map(|held| self.in_threads_of(held, &layout)).collect()
    }

    /// Each thread scans its own run of a row. The threads then find what comes before their runs, and add that in.
    fn scan(&mut self, fold: &Fold, values: Values) -> Values {
        let layout = values[0].layout.clone();
        let (run, rows) =
            (1 << layout.run(), layout.keeping(|bit| bit.axis != COLUMN || !layout.registers.contains(&bit)));
        let scanned = if run > 1 { self.scan_runs(fold, &values, run) } else { values };
        let last = |held: &Held| {
            let total = self.new_registers("run_total", held.ty, rows.clone());
            self.set_each(&total, |_, number| {
                held.at(add(held.register(number, &rows.registers), int(run - 1))).load(held.ty)
            });
            total
        };
        let mut total: Values = scanned.iter().map(last).collect();

        // `before` means something only once a bit of the thread's place in its row has been found set.
        let (mut before, mut seen) = (total.clone(), 0);
        for (at, bit) in
            layout.threads.iter().enumerate().filter_map(|(at, bit)| Some((at, bit.filter(|bit| bit.axis == COLUMN)?)))
        {
            let [lower, upper] = self.pair(&total, at, bit);
            let longer = self.combine(fold, &rows, |number| [&lower, &before].map(|own| read(own, number, &rows)));
            let longer = self.selected(&is(masked(self.thread.clone(), seen), 0), &lower, &longer);
            before = self.chosen(at, &longer, &before);
            total = self.combine(fold, &rows, |number| [&lower, &upper].map(|own| read(own, number, &rows)));
            seen |= 1 << at;
        }
        let started = self.combine(fold, &rows, |number| [fold.start.clone(), read(&before, number, &rows)]);
        let is_first = is(masked(self.thread.clone(), seen), 0);
        self.combine(fold, &layout, |number| {
            let earlier = fold.start.iter().zip(read(&started, number, &layout));
            let earlier = earlier.map(|(start, own)| Expr::op(Op::Select, [is_first.clone(), start.clone(), own]));
            [earlier.collect(), read(&scanned, number, &layout)]
        })
    }

    fn scan_runs(&mut self, fold: &Fold, values: &Values, run: u32) -> Values {
        let copy = |held: &Held| {
            let copy = self.new_registers("scanned", held.ty, held.layout.clone());
            self.convert(held, &copy);
            copy
        };
        let scanned: Values = values.iter().map(copy).collect();
        self.each(scanned[0].layout.count() / run, |this, row| {
            this.for_elements(&fold.body, run - 1, this.unrolling(), |_, column| {
                let earlier = add(times(row, run), column.clone());
                let places = |register: Expr| scanned.iter().map(move |held| held.at(register.clone()));
                let own = add(earlier.clone(), int(1));
                let both = places(earlier).chain(places(own.clone())).zip(scanned.iter().cycle());
                (both.map(|(place, held)| place.load(held.ty)).collect(), vec![], places(own).collect())
            });
        });
        scanned
    }

    /// The values of the two threads that differ in one bit, the lower one's first. They keep the layout that they had.
    fn pair(&mut self, values: &Values, thread_bit: usize, bit: Bit) -> [Values; 2] {
        if self.can_shuffle(thread_bit) {
            let other = self.shuffled(values, thread_bit);
            return [self.chosen(thread_bit, &other, values), self.chosen(thread_bit, values, &other)];
        }
        let (layout, both) = (values[0].layout.clone(), self.gathered(values.clone(), &[bit]));
        [0, 1].map(|half| {
            let copy = |(number, held): (usize, &Held)| {
                let own = self.new_registers("half", held.ty, layout.clone());
                self.set_each(&own, |_, register| halves(&both, bit, register, &layout)[half][number].clone());
                own
            };
            both.iter().enumerate().map(copy).collect()
        })
    }
}

fn read(values: &Values, number: &Expr, order: &Layout) -> Vec<Expr> {
    values.iter().map(|held| held.read(number, &order.registers)).collect()
}

/// The two elements that differ in a bit of the registers, and otherwise are at this place.
fn halves(values: &Values, bit: Bit, number: &Expr, order: &Layout) -> [Vec<Expr>; 2] {
    let half = |held: &Held, is_upper: u32| {
        let register = add(held.register(number, &order.registers), int(is_upper * held.layout.register_image(bit)));
        held.at(register).load(held.ty)
    };
    [0, 1].map(|is_upper| values.iter().map(|held| half(held, is_upper)).collect())
}
