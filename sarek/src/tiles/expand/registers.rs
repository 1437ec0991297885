//! Tiles in registers, and moving them from one layout to another.

use super::super::bits::{add, is, masked, spread};
use super::super::layout::{Bit, Layout, addresses_between};
use super::Expander;
use super::shared::{Direction, Part, View};
use crate::ScalarType;
use crate::ir::{Buffer, BufferId, Expr, Place, Space, Stmt, TileId};

/// A thread's share of a tile, as a local array.
#[derive(Clone)]
pub(super) struct Held {
    pub array: BufferId,
    pub ty: ScalarType,
    pub layout: Layout,
}

impl Held {
    pub fn at(&self, register: Expr) -> Place {
        Place { buffer: self.array, index: register, field: 0 }
    }

    /// The register of the element that has this number in another order of bits. Bits that this tile lacks are ignored.
    pub fn register(&self, number: &Expr, order: &[Bit]) -> Expr {
        spread(number, &order.iter().map(|bit| self.layout.register_image(*bit)).collect::<Vec<_>>())
    }

    pub fn read(&self, number: &Expr, order: &[Bit]) -> Expr {
        self.at(self.register(number, order)).load(self.ty)
    }

    pub fn transposed(&self) -> Held {
        Held { layout: self.layout.transposed(), ..self.clone() }
    }
}

impl Expander<'_> {
    pub(super) fn new_registers(&mut self, name: &str, ty: ScalarType, layout: Layout) -> Held {
        let buffer = Buffer::new(name, crate::layout::Layout::Scalar(ty), Space::Local(layout.count()));
        self.kernel.buffers.push(Buffer { is_written: true, ..buffer });
        Held { array: BufferId(self.kernel.buffers.len() - 1), ty, layout }
    }

    /// The registers that the plan gives a tile.
    pub(super) fn home(&mut self, tile: TileId) -> Held {
        if !self.in_registers.contains_key(&tile) {
            let own = &self.plan.source[tile];
            let held = self.new_registers(&own.name, own.ty, self.plan.layouts[&tile].clone());
            self.in_registers.insert(tile, held);
        }
        self.in_registers[&tile].clone()
    }

    /// A tile in the threads where this layout has it, though perhaps in other registers. It may be a smaller tile.
    pub(super) fn held(&mut self, tile: TileId, wanted: &Layout) -> Held {
        let own = &self.plan.source[tile];
        let wanted = wanted.within(own.sides);
        let Some(view) = self.in_shared.get(&tile).cloned() else {
            return self.in_threads_of(self.in_registers[&tile].clone(), &wanted);
        };
        let held = self.new_registers(&own.name, own.ty, wanted);
        self.transfer(&view, &held, Direction::Read, Part::whole());
        held
    }

    pub(super) fn in_threads_of(&mut self, from: Held, wanted: &Layout) -> Held {
        if from.layout.threads == wanted.threads {
            return from;
        }
        let to = self.new_registers("moved", from.ty, wanted.clone());
        self.through_shared(&from, &to);
        to
    }

    pub(super) fn in_layout(&mut self, from: Held, wanted: &Layout) -> Held {
        if from.layout == *wanted {
            return from;
        }
        let to = self.new_registers("moved", from.ty, wanted.clone());
        self.convert(&from, &to);
        to
    }

    pub(super) fn copy_to(&mut self, tile: TileId, from: &Held) {
        let to = self.home(tile);
        self.convert(from, &to);
    }

    pub(super) fn convert(&mut self, from: &Held, to: &Held) {
        if from.layout.threads != to.layout.threads {
            self.through_shared(from, to);
        } else if from.array != to.array {
            self.set_each(to, |_, number| from.read(number, &to.layout.registers).convert(to.ty));
        }
    }

    pub(super) fn set_each(&mut self, held: &Held, element: impl FnOnce(&mut Self, &Expr) -> Expr) {
        self.each(held.layout.count(), |this, number| {
            let value = element(this, &number);
            this.emit(Stmt::Store(held.at(number), value));
        });
    }

    /// A tile that is larger than the scratch memory goes in rounds.
    fn through_shared(&mut self, from: &Held, to: &Held) {
        let (bytes, mut inside) = (from.ty.bytes() as u32, from.layout.all_bits().collect::<Vec<_>>());
        // Rounds are told apart by the bits that cost least: those of registers, so that every thread works in each.
        let in_registers = |bit: &Bit| [from, to].iter().filter(|own| own.layout.registers.contains(bit)).count();
        inside.sort_by_key(|bit| (bit.place >= 3, in_registers(bit), bit.place));
        let room = (self.plan.memory.scratch.len() as u32 / bytes).ilog2() as usize;
        let chosen_by = inside.split_off(room.min(inside.len()));
        self.is_cramped |= chosen_by.len() > 2;

        let start = self.scratch(bytes << inside.len(), from.ty);
        let addresses = addresses_between([&from.layout, &to.layout], inside, bytes);
        let view = View { ty: from.ty, start, addresses, panels: None };
        self.each(1 << chosen_by.len(), |this, round| {
            for (held, direction) in [(from, Direction::Write), (to, Direction::Read)] {
                this.barrier();
                this.transfer(&view, held, direction, Part::only(&chosen_by, round.clone()));
            }
        });
    }

    /// What the bits of this thread's number add up to.
    pub(super) fn of_thread(&self, layout: &Layout, image: impl Fn(Bit) -> u32) -> Expr {
        spread(&self.thread, &layout.threads.iter().map(|bit| bit.map_or(0, &image)).collect::<Vec<_>>())
    }

    /// The row or column of the element in one of this thread's registers.
    pub(super) fn coordinate(&self, layout: &Layout, register: &Expr, axis: usize) -> Expr {
        add(self.of_thread(layout, |bit| bit.along(axis)), of_register(layout, register, |bit| bit.along(axis)))
    }

    /// Of the threads that hold the same elements, whether this is the one that writes them.
    pub(super) fn is_owner(&self, layout: &Layout) -> Expr {
        is(masked(self.thread.clone(), layout.spare_threads()), 0)
    }
}

/// What the bits of a register's number add up to.
pub(super) fn of_register(layout: &Layout, register: &Expr, image: impl Fn(Bit) -> u32) -> Expr {
    spread(register, &layout.registers.iter().copied().map(image).collect::<Vec<_>>())
}
