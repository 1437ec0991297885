//! Atomics. The lanes take their turns in order, which the library's `filter` and `sort` rely on.

use std::iter::repeat;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::SeqCst};

use sarek::ir::Atomic;
use sarek::scalar::{Lane, Width};

use super::form::Form;
use super::lanes::{Routine, view_mut};
use super::machine::Machine;
use super::memory::Field;
use super::program::{Access, Reg};
use super::register::by_width;

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn atomic<L: Lane>(
        &mut self,
        out: Reg,
        access: &Access,
        operation: Atomic,
        combine: &Routine,
        operands: [Reg; 2],
    ) {
        let region = self.regions[access.buffer];
        let Some(mut field) = region.field::<L>(access) else {
            return self.registers[out].set(access.ty, Form::Uniform(0));
        };
        if operation == Atomic::Add && access.ty.is_integer() && !region.is_vector {
            return self.add_in_turn(out, access, field, operands[0]);
        }
        [access.index, operands[0], operands[1]].into_iter().for_each(|operand| self.materialise(operand));
        let mut lines = self.registers[out].lend(self.width);
        let (olds, index) = (view_mut::<L>(&mut lines, &(0..self.width)), &self.registers[access.index]);
        let [firsts, lasts] = operands.map(|operand| self.registers[operand].lanes::<L>());
        for lane in self.mask().active() {
            let Some(place) = field.get(index.get(lane).bits, lane) else { continue };
            let (first, last) = (firsts[lane].to_raw(), lasts[lane].to_raw());
            let updated = |old| match operation {
                Atomic::Exchange | Atomic::Store => last,
                Atomic::CompareExchange if old == first => last,
                Atomic::CompareExchange | Atomic::Load => old,
                Atomic::Add | Atomic::Sub | Atomic::Min | Atomic::Max | Atomic::And | Atomic::Or | Atomic::Xor => {
                    (combine.once)(old, last, last)
                }
            };
            olds[lane] = match region.is_vector {
                true => L::from_raw(update_atomically(place, updated)),
                false => std::mem::replace(place, L::from_raw(updated(place.to_raw()))),
            };
        }
        self.registers[out].scatter(access.ty, lines);
    }

    /// Adds the same integer in a block's own array for each lane, when nothing wants the old values.
    #[inline(never)]
    pub(super) fn count<L: Lane>(&mut self, access: &Access, amount: u64) {
        let Some(mut field) = self.regions[access.buffer].field::<L>(access) else { return };
        self.materialise(access.index);
        let add = |place: &mut L, amount: u64| *place = L::from_raw(place.to_raw().wrapping_add(amount));
        let index = &self.registers[access.index];
        by_width!(index.ty, I => field.visit(index.lanes::<I>(), self.mask(), repeat(amount), add));
    }

    #[inline(never)]
    pub(super) fn accumulate<L: Lane + std::ops::AddAssign>(&mut self, access: &Access, amount: Reg) {
        let Some(mut field) = self.regions[access.buffer].field::<L>(access) else { return };
        [access.index, amount].into_iter().for_each(|operand| self.materialise(operand));
        let (amounts, index) =
            (&self.registers[amount].lanes::<L>()[self.mask().span.clone()], &self.registers[access.index]);
        by_width!(index.ty, I => field.visit(index.lanes::<I>(), self.mask(), amounts, |place, amount| *place += *amount));
    }

    /// Adds integers in a block's own array.
    fn add_in_turn<L: Lane>(&mut self, out: Reg, access: &Access, mut field: Field<L>, amount: Reg) {
        self.materialise(amount);
        let (span, mut lines) = (self.mask().span.clone(), self.registers[out].lend(self.width));
        let add = |place: &mut L, (old, amount): (&mut L, &L)| {
            *old = std::mem::replace(place, L::from_raw(place.to_raw().wrapping_add(amount.to_raw())));
        };
        match self.registers[access.index].form {
            Form::Uniform(index)
                if self.mask().count == span.len()
                    && let Some(place) = field.get(index, 0) =>
            {
                let (amounts, mut total) = (&self.registers[amount].lanes::<L>()[span.clone()], *place);
                view_mut(&mut lines, &span).iter_mut().zip(amounts).for_each(|item| add(&mut total, item));
                *place = total;
            }
            _ => {
                self.materialise(access.index);
                let (amounts, index) =
                    (&self.registers[amount].lanes::<L>()[span.clone()], &self.registers[access.index]);
                let items = view_mut(&mut lines, &span).iter_mut().zip(amounts);
                by_width!(index.ty, I => field.visit(index.lanes::<I>(), self.mask(), items, add));
            }
        }
        self.registers[out].scatter(access.ty, lines);
    }
}

/// Gives the old bits.
fn update_atomically<L: Lane>(place: &mut L, updated: impl Fn(u64) -> u64) -> u64 {
    let place = std::ptr::from_mut(place);
    // SAFETY: the place is valid, and aligned to its size, which is the atomic's.
    unsafe {
        match L::WIDTH {
            Width::W8 => {
                AtomicU8::from_ptr(place.cast()).update(SeqCst, SeqCst, |old| updated(old.into()) as u8).into()
            }
            Width::W16 => {
                AtomicU16::from_ptr(place.cast()).update(SeqCst, SeqCst, |old| updated(old.into()) as u16).into()
            }
            Width::W32 => {
                AtomicU32::from_ptr(place.cast()).update(SeqCst, SeqCst, |old| updated(old.into()) as u32).into()
            }
            Width::W64 => AtomicU64::from_ptr(place.cast()).update(SeqCst, SeqCst, updated),
        }
    }
}
