//! Tiles in shared memory, and the one way in which they move to and from registers.

use super::super::bits::{add, int, masked, spread, times, xor};
use super::super::layout::{ACCESS_BYTES, Addresses, Bit, COLUMN, Layout, Panels};
use super::super::{Misfit, TensorCores};
use super::Expander;
use super::builder::pointer;
use super::registers::{Held, of_register};
use crate::ScalarType;
use crate::ir::{Buffer, BufferId, Expr, Place, Ptx, Space, Stmt, TileId};
use crate::scalar::Op;

#[derive(Clone)]
pub(super) struct View {
    pub ty: ScalarType,
    /// In elements.
    pub start: Expr,
    pub addresses: Addresses,
    /// What `addresses` came from, if `wgmma` may read it.
    pub panels: Option<Panels>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Read,
    Write,
}

/// The part of a tile that a transfer moves.
pub(super) struct Part<'a> {
    /// The bits that the registers' layout has and the view lacks. Only elements in which they spell `number` move.
    chosen_by: &'a [Bit],
    /// The bits that the view has and the layout lacks, which spell `number` for every element.
    fixed: &'a [Bit],
    number: Expr,
}

impl<'a> Part<'a> {
    pub fn whole() -> Part<'a> {
        Part::only(&[], int(0))
    }

    pub fn only(chosen_by: &'a [Bit], number: Expr) -> Part<'a> {
        Part { chosen_by, fixed: &[], number }
    }

    pub fn at(fixed: &'a [Bit], number: Expr) -> Part<'a> {
        Part { chosen_by: &[], fixed, number }
    }
}

impl View {
    pub fn of_panels(ty: ScalarType, start: Expr, panels: Panels) -> View {
        View { ty, start, addresses: panels.addresses(), panels: Some(panels) }
    }

    pub fn transposed(&self) -> View {
        let addresses = self.addresses.iter().map(|(bit, address)| (bit.transposed(), *address)).collect();
        View { addresses, panels: self.panels.map(Panels::transposed), ..self.clone() }
    }

    pub fn address(&self, bit: Bit) -> u32 {
        self.addresses.get(&bit).copied().unwrap_or(0)
    }

    /// Whether these bits, in order, count through aligned runs of neighbours.
    fn has_run(&self, bits: &[Option<Bit>]) -> bool {
        let is_in_order = bits.iter().zip(0..).all(|(bit, at)| bit.is_some_and(|bit| self.address(bit) == 1 << at));
        let mut others = self.addresses.iter().filter(|(bit, _)| !bits.contains(&Some(**bit)));
        is_in_order && others.all(|(_, address)| address.trailing_zeros() as usize >= bits.len())
    }
}

/// How one instruction moves some of each thread's first registers.
struct Access {
    instruction: Option<Ptx>,
    register_bits: usize,
    /// What each bit of a thread's number adds to the address that it gives.
    threads: Vec<Option<Bit>>,
}

impl<'a> Expander<'a> {
    pub(super) fn shared_place(&mut self, ty: ScalarType, index: Expr) -> Place {
        let buffers = &mut self.kernel.buffers;
        let buffer = *self.overlays.entry(ty).or_insert_with(|| {
            let buffer = Buffer::new(&format!("shared_{ty}"), crate::layout::Layout::Scalar(ty), Space::Shared(0));
            buffers.push(Buffer { is_written: true, is_overlay: true, ..buffer });
            BufferId(buffers.len() - 1)
        });
        Place { buffer, index, field: 0 }
    }

    /// Claims the start of the scratch memory, and gives its index among elements of this type.
    pub(super) fn scratch(&mut self, bytes: u32, ty: ScalarType) -> Expr {
        let room = &self.plan.memory.scratch;
        if bytes > room.len() as u32 {
            let (needed, limit) = (room.start + bytes, self.plan.target.shared_bytes);
            let problem = format!("these tiles need {needed} bytes of shared memory, and the limit is {limit}");
            let sites = vec![(self.site, format!("this needs {bytes} bytes"))];
            self.misfit.get_or_insert(Misfit { problem, sites, advice: "use smaller tiles, or fewer `~stages`" });
        }
        self.shared_end = self.shared_end.max(room.start + bytes);
        self.note_shared(bytes);
        self.note("barrier");
        int(room.start / ty.bytes() as u32)
    }

    /// Where a load lies in one slot of its ring.
    pub(super) fn view_in_ring(&mut self, tile: TileId, slot: Expr) -> View {
        let (own, ring) = (&self.plan.source[tile], &self.plan.memory.rings[self.plan.memory.ring_of[&tile]]);
        let element_bytes = own.ty.bytes() as u32;
        self.note_shared(ring.slots * ring.slot_bytes);
        let start =
            self.named("slot", add(int(ring.start / element_bytes), times(slot, ring.slot_bytes / element_bytes)));
        View::of_panels(own.ty, start, Panels { sides: own.sides, element_bytes, along: COLUMN })
    }

    /// Gives a function from what the registers' bits add to an address, to the place.
    pub(super) fn addressing(
        &mut self,
        view: &View,
        threads: &[Option<Bit>],
    ) -> impl Fn(&mut Self, Expr) -> Place + use<'a> {
        let images: Vec<_> = threads.iter().map(|bit| bit.map_or(0, |bit| view.address(bit))).collect();
        let contested = images.iter().fold(0, |all, image| all | image);
        let (own, start, ty) = (self.named("own", spread(&self.thread, &images)), view.start.clone(), view.ty);
        // Where the thread's part has no bits, adding is the same as `xor`, and an instruction can add a constant for free.
        move |this: &mut Self, rest: Expr| {
            let rest = this.named("rest", rest);
            let mixed = xor(own.clone(), masked(rest.clone(), contested));
            this.shared_place(ty, add(add(start.clone(), mixed), masked(rest, !contested & i32::MAX as u32)))
        }
    }

    pub(super) fn transfer(&mut self, view: &View, held: &Held, direction: Direction, part: Part) {
        let layout = &held.layout;
        let by_matrices = self.by_matrices(view, layout, direction).filter(|_| part.chosen_by.is_empty());
        let Access { instruction, register_bits, threads } = by_matrices.unwrap_or_else(|| self.by_runs(view, layout));
        if !matches!(instruction, Some(Ptx::Matrices { .. })) {
            let verb = if direction == Direction::Read { "ld" } else { "st" };
            self.note(format!("{verb}.shared.b{}", view.ty.bits() << register_bits));
        }
        let place_of = self.addressing(view, &threads);
        let fixed = spread(&part.number, &part.fixed.iter().map(|bit| view.address(*bit)).collect::<Vec<_>>());
        let chosen = |bit: Bit| part.chosen_by.iter().position(|own| *own == bit).map_or(0, |at| 1 << at);
        let takes_part = if direction == Direction::Write { self.is_owner(layout) } else { Expr::bool(true) };

        self.when(takes_part, |this| {
            this.each(layout.count() >> register_bits, |this, number| {
                let register = this.named("first", times(number, 1 << register_bits));
                let round = add(this.of_thread(layout, chosen), of_register(layout, &register, chosen));
                let is_chosen =
                    if part.chosen_by.is_empty() { Expr::bool(true) } else { Expr::op(Op::Eq, [round, part.number]) };
                this.when(is_chosen, |this| {
                    let place = place_of(this, xor(of_register(layout, &register, |bit| view.address(bit)), fixed));
                    let own = held.at(register);
                    match (instruction, direction) {
                        (None, Direction::Read) => this.emit(Stmt::Store(own, place.load(view.ty))),
                        (None, Direction::Write) => this.emit(Stmt::Store(place, own.load(view.ty))),
                        (Some(wide @ Ptx::Move(_)), Direction::Write) => this.ptx(wide, [pointer(place), pointer(own)]),
                        (Some(instruction), _) => this.ptx(instruction, [pointer(own), pointer(place)]),
                    }
                });
            });
        });
    }

    fn by_runs(&self, view: &View, layout: &Layout) -> Access {
        let most =
            if self.plan.target.is_cuda() { (ACCESS_BYTES / view.ty.bytes() as u32).ilog2() as usize } else { 0 };
        let registers: Vec<_> = layout.registers.iter().copied().map(Some).take(most).collect();
        let register_bits = (1..=registers.len()).rfind(|count| view.has_run(&registers[..*count])).unwrap_or(0);
        let instruction = (register_bits > 0).then(|| Ptx::Move((view.ty.bytes() as u32) << register_bits));
        Access { instruction, register_bits, threads: layout.threads.clone() }
    }

    /// `ldmatrix` moves up to four matrices of eight rows of 16 bytes. Each lane gives one row's address, and gets one
    /// word of each matrix.
    fn by_matrices(&self, view: &View, layout: &Layout, direction: Direction) -> Option<Access> {
        let is_store = direction == Direction::Write;
        let is_there = self.plan.target.has(if is_store { TensorCores::Hopper } else { TensorCores::Turing });
        let packed = (4 / view.ty.bytes()).checked_ilog2().filter(|_| is_there)? as usize;
        let registers: Vec<_> = layout.registers.iter().copied().map(Some).collect();
        let ((word, further), (lanes, warps)) = (registers.split_at_checked(packed)?, layout.threads.split_at(5));
        lanes.iter().all(Option::is_some).then_some(())?;

        let (across, down) = ([word, &lanes[..2]].concat(), lanes[2..].to_vec());
        let is_transposed = !view.has_run(&across);
        (!is_transposed || packed == 1 && view.has_run(&down)).then_some(())?;
        let matrices = &further[..further.len().min(2)];
        let threads =
            [if is_transposed { &across } else { &down }, matrices, &[None; 2][matrices.len()..], warps].concat();
        let instruction = Ptx::Matrices { count: 1 << matrices.len(), is_transposed, is_store };
        Some(Access { instruction: Some(instruction), register_bits: packed + matrices.len(), threads })
    }
}
