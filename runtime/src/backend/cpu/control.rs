//! Branches, loops and the ends of threads, as changes to the mask.

use std::sync::atomic::Ordering;

use sarek::Scalar;
use sarek::ir::SiteId;
use sarek::ir::status::{Fault, ROW_SHIFT};
use sarek::scalar::Lane;

use super::form::Form;
use super::form::Linear;
use super::lanes::view_mut;
use super::machine::Machine;
use super::program::Compute;
use super::program::{Reg, Step};
use super::register::{Mask, by_width};
use sarek::scalar::Op;

/// As on a GPU, a block that is about to fail gets the time to do so, and the lowest thread's fault is the one seen.
const TRIPS_BETWEEN_POLLS: u32 = 4096;

impl Machine<'_> {
    /// Runs `inside` with a copy of the mask, which it may narrow.
    pub(super) fn narrowing(&mut self, inside: impl FnOnce(&mut Self)) {
        self.depth += 1;
        if self.masks.len() == self.depth {
            self.masks.push(Mask::default());
        }
        let (outer, inner) = self.masks.split_at_mut(self.depth);
        inner[0].copy_from(&outer[self.depth - 1]);
        inside(self);
        self.depth -= 1;
    }

    fn keep_where(&mut self, condition: Reg, wanted: bool) {
        let (mask, condition) = (&mut self.masks[self.depth], &self.registers[condition]);
        match condition.form {
            Form::Uniform(bits) if (bits != 0) == wanted => {}
            Form::Uniform(_) => (mask.span, mask.count) = (0..0, 0),
            _ => mask.keep(condition.lanes(), wanted),
        }
    }

    pub(super) fn end_active_threads(&mut self) {
        let Mask { mut lanes, span, .. } = std::mem::take(&mut self.masks[self.depth]);
        lanes[..span.start].fill(0);
        lanes[span.end..].fill(0);
        self.masks[..self.depth].iter_mut().for_each(|outer| outer.keep(&lanes, false));
        self.masks[self.depth].lanes = lanes;
    }

    #[inline(never)]
    pub(super) fn conditional(&mut self, condition: Reg, then: &[Step], otherwise: &[Step]) {
        if let Form::Uniform(bits) = self.registers[condition].form {
            return self.run(if bits != 0 { then } else { otherwise });
        }
        // The first branch may set the condition's variable, but only in its own lanes.
        let others = (!otherwise.is_empty()).then(|| self.registers[condition].lanes::<u8>()[..self.width].to_vec());
        self.narrowing(|this| {
            this.keep_where(condition, true);
            this.run(then);
        });
        if let Some(flags) = others {
            self.narrowing(|this| {
                this.masks[this.depth].keep(&flags, false);
                this.run(otherwise);
            });
        }
    }

    /// Where lanes that count up are compared with one number, the mask is narrowed with no look at any lane.
    #[inline(never)]
    pub(super) fn run_in_range(&mut self, comparison: &Compute, then: &[Step]) -> Option<()> {
        let ([left, right], Mask { span, count, .. }) =
            ([0, 1].map(|at| &self.registers[comparison.operands[at]]), self.mask());
        let (Form::Linear(own @ Linear { across: 1, .. }), Form::Uniform(_)) = (left.form, right.form) else {
            return None;
        };
        (*count == span.len() && (self.shape.rows == 1 || own.down as usize == self.shape.columns)).then_some(())?;
        own.extent(left.ty, self.shape)?;

        let equal = i128::from(right.form.linear(right.ty)?.first) - i128::from(own.first);
        let lane = |at: i128| at.clamp(span.start as i128, span.end as i128) as usize;
        let range = if comparison.op == Some(Op::Eq) { lane(equal)..lane(equal + 1) } else { span.start..lane(equal) };
        if range == *span {
            self.run(then);
        } else if !range.is_empty() {
            self.narrowing(|this| {
                let mask = &mut this.masks[this.depth];
                mask.lanes[mask.span.start..range.start].fill(0);
                mask.lanes[range.end..mask.span.end].fill(0);
                (mask.count, mask.span) = (range.len(), range);
                this.run(then);
            });
        }
        Some(())
    }

    /// Whether any lane is left to make another trip.
    fn goes_on(&mut self) -> bool {
        self.trips_since_poll = (self.trips_since_poll + 1) % TRIPS_BETWEEN_POLLS;
        let has_failed = || self.grid.first_failed.load(Ordering::Relaxed) != u64::MAX;
        if self.grid.is_stopped() || self.trips_since_poll == 0 && has_failed() {
            self.end_block();
        }
        self.mask().count > 0
    }

    pub(super) fn end_block(&mut self) {
        self.masks[..=self.depth].iter_mut().for_each(|mask| (mask.span, mask.count) = (0..0, 0));
    }

    #[inline(never)]
    pub(super) fn while_loop(&mut self, header: &[Step], condition: Reg, body: &[Step]) {
        self.narrowing(|this| {
            while this.goes_on() {
                this.run(header);
                if this.mask().count > 0 {
                    this.keep_where(condition, true);
                }
                this.run(body);
            }
        });
    }

    #[inline(never)]
    pub(super) fn for_loop(&mut self, counter: Reg, bounds: [Reg; 3], downward: bool, body: &[Step]) {
        let (ty, sign) = (self.registers[bounds[0]].ty, if downward { -1 } else { 1 });
        let forms = bounds.map(|bound| self.registers[bound].form);
        let is_uniform = forms.iter().all(|form| matches!(form, Form::Uniform(_)));
        if !is_uniform {
            bounds.into_iter().for_each(|bound| self.materialise(bound));
        }
        let lanes = if is_uniform { 0..1 } else { 0..self.width };
        // Each lane's first value, signed step and number of trips.
        let plans = lanes.map(|lane| {
            let [first, last, step] = bounds.map(|bound| self.registers[bound].get(lane).to_i64());
            let runs = if downward { first >= last } else { first <= last };
            let trips = if runs { (first.abs_diff(last) / step.max(1) as u64).saturating_add(1) } else { 0 };
            (first, step.wrapping_mul(sign), trips)
        });
        let plans: Vec<_> = plans.collect();
        self.narrowing(|this| {
            let (mut trip, mut next_exit) = (0_u64, 0);
            loop {
                if trip == next_exit {
                    next_exit = plans.iter().map(|(.., trips)| *trips).filter(|trips| *trips > trip).min().unwrap_or(0);
                    if next_exit == 0 {
                        return;
                    } else if !is_uniform {
                        let staying: Vec<_> = plans.iter().map(|(.., trips)| u8::from(*trips > trip)).collect();
                        this.masks[this.depth].keep(&staying, true);
                    }
                }
                if !this.goes_on() {
                    return;
                }
                let value = |(first, step, _): &(i64, i64, u64)| {
                    Scalar::integer(ty, first.wrapping_add(step.wrapping_mul(trip as i64))).bits
                };
                let register = &mut this.registers[counter];
                let short = match forms {
                    [Form::Uniform(_), _, Form::Uniform(_)] => Some(Form::Uniform(value(&plans[0]))),
                    [Form::Linear(first), _, Form::Uniform(_)] => {
                        Form::from_terms(ty, [value(&plans[0]) as i64, first.across.into(), first.down.into()])
                    }
                    _ => None,
                };
                match short {
                    Some(form) => register.set(ty, form),
                    None => {
                        let mut lines = register.lend(this.width);
                        by_width!(ty, L => {
                            let lanes = view_mut::<L>(&mut lines, &(0..this.width)).iter_mut();
                            lanes.zip(&plans).for_each(|(out, plan)| *out = L::from_raw(value(plan)));
                        });
                        register.scatter(ty, lines);
                    }
                }
                this.run(body);
                trip += 1;
            }
        });
    }

    #[inline(never)]
    pub(super) fn check(&mut self, holds: Reg, site: SiteId, details: &[Reg]) {
        if self.registers[holds].form == Form::Uniform(1) {
            return;
        }
        self.narrowing(|this| {
            this.keep_where(holds, false);
            if this.mask().count == 0 {
                return;
            }
            let lane = this.mask().span.start;
            details.iter().for_each(|detail| this.materialise(*detail));
            let mut all = details.iter().map(|detail| this.registers[*detail].get(lane).to_i64());
            let details = [(); 2].map(|()| all.next().unwrap_or(0));
            let element = all.reduce(|row, column| row << ROW_SHIFT | column).map(|own| own as u64);
            let thread = this.thread_number(lane);
            let fault = Fault { launch: this.grid.launch.number, site, thread, details, element };
            this.fault = this.fault.into_iter().chain([fault]).min_by_key(Fault::rank);
            this.grid.first_failed.fetch_min(this.block.0, Ordering::Relaxed);
            this.end_active_threads();
        });
    }
}
