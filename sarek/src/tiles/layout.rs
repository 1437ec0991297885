//! Where a tile's elements are, as linear maps over bits.
//!
//! A side is a power of two, so an element's row and column are strings of bits. A layout in registers says which of
//! those bits each bit of a register's number stands for, and each bit of a thread's. A layout in shared memory says
//! what each of them adds to the address. One algorithm then serves every pair of layouts. The idea is from Zhou and
//! others, "Linear Layouts" (2025).

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use crate::ir::tiles::Sides;

pub(super) const ROW: usize = 0;
pub(super) const COLUMN: usize = 1;
pub(super) const LANE_BITS: usize = 5;
/// The widest access of one thread, and the width of all the banks of shared memory.
pub(super) const ACCESS_BYTES: u32 = 16;
pub(super) const BANK_BYTES: u32 = 128;

/// One bit of an element's row or column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bit {
    pub axis: usize,
    pub place: u32,
}

pub(super) fn bits(axis: usize, places: Range<u32>) -> impl DoubleEndedIterator<Item = Bit> + Clone {
    places.map(move |place| Bit { axis, place })
}

pub(super) fn bits_of(sides: Sides, axis: usize) -> impl DoubleEndedIterator<Item = Bit> + Clone {
    bits(axis, 0..sides[axis].ilog2())
}

impl Bit {
    pub fn transposed(self) -> Bit {
        Bit { axis: 1 - self.axis, ..self }
    }

    /// What it adds to the place along an axis.
    pub fn along(self, axis: usize) -> u32 {
        u32::from(self.axis == axis) << self.place
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Layout {
    pub registers: Vec<Bit>,
    /// The lanes' bits come first. Threads that differ only in a bit with `None` hold the same elements.
    pub threads: Vec<Option<Bit>>,
}

impl Layout {
    /// Suits memory. A thread has up to `2^run` neighbours and a warp has the next ones, while warps prefer whole rows.
    pub fn blocked(sides: Sides, thread_bits: usize, run: u32) -> Layout {
        let for_each_thread = (sides[ROW] * sides[COLUMN]).ilog2().saturating_sub(thread_bits as u32);
        Layout::blocked_fully(sides, thread_bits, run.min(for_each_thread))
    }

    /// The same, but it leaves threads idle rather than shorten the runs.
    pub fn blocked_fully(sides: Sides, thread_bits: usize, run: u32) -> Layout {
        let mut rest: Vec<_> = bits_of(sides, COLUMN).chain(bits_of(sides, ROW)).collect();
        let mut registers: Vec<_> = rest.drain(..run.min(sides[COLUMN].ilog2()) as usize).collect();
        let mut threads: Vec<_> = rest.drain(..LANE_BITS.min(thread_bits).min(rest.len())).map(Some).collect();
        while threads.len() < thread_bits {
            let next = rest.iter().position(|bit| bit.axis == ROW).or((!rest.is_empty()).then_some(0));
            threads.push(next.map(|at| rest.remove(at)));
        }
        registers.extend(rest);
        Layout { registers, threads }
    }

    /// Suits a fold that must keep its order: each thread has one unbroken part of each of its lines.
    pub fn ordered(sides: Sides, thread_bits: usize, axis: usize) -> Layout {
        let mut rest: Vec<_> = bits_of(sides, axis).chain(bits_of(sides, 1 - axis)).collect();
        let own = rest.len().saturating_sub(thread_bits).min(sides[axis].ilog2() as usize);
        let mut registers: Vec<_> = rest.drain(..own).collect();
        let threads = (0..thread_bits).map(|_| (!rest.is_empty()).then(|| rest.remove(0))).collect();
        registers.extend(rest);
        Layout { registers, threads }
    }

    /// The number of elements that each thread holds.
    pub fn count(&self) -> u32 {
        1 << self.registers.len()
    }

    pub fn all_bits(&self) -> impl Iterator<Item = Bit> {
        self.registers.iter().chain(self.threads.iter().flatten()).copied()
    }

    pub fn lanes(&self) -> &[Option<Bit>] {
        &self.threads[..self.threads.len().min(LANE_BITS)]
    }

    pub fn keeping(&self, is_kept: impl Fn(Bit) -> bool) -> Layout {
        Layout {
            registers: self.registers.iter().copied().filter(|bit| is_kept(*bit)).collect(),
            threads: self.threads.iter().map(|bit| bit.filter(|bit| is_kept(*bit))).collect(),
        }
    }

    /// The layout in which a smaller tile stretches to this one with no traffic between threads.
    pub fn within(&self, sides: Sides) -> Layout {
        self.keeping(|bit| 1 << bit.place < sides[bit.axis])
    }

    pub fn transposed(&self) -> Layout {
        Layout {
            registers: self.registers.iter().map(|bit| bit.transposed()).collect(),
            threads: self.threads.iter().map(|bit| bit.map(Bit::transposed)).collect(),
        }
    }

    /// What a bit adds to a register's number.
    pub fn register_image(&self, bit: Bit) -> u32 {
        self.registers.iter().position(|own| *own == bit).map_or(0, |at| 1 << at)
    }

    /// The bits of a thread's number that choose no element.
    pub fn spare_threads(&self) -> u32 {
        self.threads.iter().zip(0..).map(|(bit, at)| u32::from(bit.is_none()) << at).sum()
    }

    /// A thread's first `2^run` registers are neighbours in a row.
    pub fn run(&self) -> u32 {
        self.registers.iter().zip(bits(COLUMN, 0..32)).take_while(|(own, wanted)| **own == *wanted).count() as u32
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = |bit: &Option<Bit>| bit.map_or("-".into(), |bit| format!("{}{}", ['r', 'c'][bit.axis], bit.place));
        let list = |bits: &[Option<Bit>]| bits.iter().map(name).collect::<Vec<_>>().join(" ");
        let registers: Vec<_> = self.registers.iter().copied().map(Some).collect();
        let (lanes, warps) = self.threads.split_at(self.lanes().len());
        write!(f, "registers [{}], lanes [{}], warps [{}]", list(&registers), list(lanes), list(warps))
    }
}

/// What each bit adds to an address in shared memory, in elements and without carries.
pub(super) type Addresses = BTreeMap<Bit, u32>;

/// The layout in shared memory that TMA, `wgmma` and `ldmatrix` all take. A tile is cut into panels that are at most as
/// wide as the banks. Within a panel, each row's pieces of 16 bytes are swizzled, so that a column covers every bank.
#[derive(Clone, Copy, Debug)]
pub(super) struct Panels {
    pub sides: Sides,
    pub element_bytes: u32,
    /// The axis along which elements are neighbours.
    pub along: usize,
}

impl Panels {
    pub fn row_bytes(self) -> u32 {
        BANK_BYTES.min(self.sides[self.along] * self.element_bytes)
    }

    pub fn panel_bytes(self) -> u32 {
        self.row_bytes() * self.sides[1 - self.along]
    }

    pub fn transposed(self) -> Panels {
        Panels { sides: [self.sides[1], self.sides[0]], along: 1 - self.along, ..self }
    }

    pub fn addresses(self) -> Addresses {
        let (width, swizzled) = (self.row_bytes(), (self.row_bytes() / ACCESS_BYTES).saturating_sub(1));
        let address = |bit: Bit| {
            let plain = match self.element_bytes << bit.place {
                _ if bit.axis != self.along => width << bit.place,
                bytes if bytes < width => bytes,
                bytes => bytes / width * self.panel_bytes(),
            };
            (plain ^ (((plain / BANK_BYTES) & swizzled) * ACCESS_BYTES)) / self.element_bytes
        };
        bits_of(self.sides, ROW).chain(bits_of(self.sides, COLUMN)).map(|bit| (bit, address(bit))).collect()
    }
}

/// Addresses for these bits, through which one layout is written and another read. Each side gets wide accesses if both
/// can have them, and its lanes are spread over the banks.
pub(super) fn addresses_between(layouts: [&Layout; 2], mut order: Vec<Bit>, element_bytes: u32) -> Addresses {
    let (most_run, bank_bits) = ((ACCESS_BYTES / element_bytes).ilog2(), (BANK_BYTES / element_bytes).ilog2());
    let runs = layouts.map(|own| own.run().min(most_run));
    order.sort_by_key(|bit| (bit.axis == ROW, bit.place));
    let mut addresses: Addresses = order.into_iter().zip((0..).map(|at| 1 << at)).collect();
    let first_free = runs[0].max(runs[1]).max((4 / element_bytes).max(1).ilog2());
    for layout in layouts {
        let lanes: Vec<_> = layout.lanes().iter().flatten().filter(|bit| addresses.contains_key(bit)).collect();
        let taken = lanes.iter().fold(0, |taken, bit| taken | addresses[bit]);
        let mut free = (first_free..bank_bits).filter(|bank| taken >> bank & 1 == 0);
        for bit in lanes {
            if addresses[bit].trailing_zeros() >= bank_bits
                && let Some(bank) = free.next()
            {
                addresses.entry(*bit).and_modify(|address| *address |= 1 << bank);
            }
        }
    }
    addresses
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shapes() -> impl Iterator<Item = Sides> {
        (0..9).flat_map(|rows| (0..9).map(move |columns| [1 << rows, 1 << columns]))
    }

    fn all_of(sides: Sides) -> Vec<Bit> {
        bits_of(sides, ROW).chain(bits_of(sides, COLUMN)).collect()
    }

    /// Whether the map is one to one, and onto the first addresses.
    fn is_a_permutation(addresses: &Addresses) -> bool {
        let mut all = vec![0];
        for image in addresses.values() {
            all = all.iter().flat_map(|address| [*address, address ^ image]).collect();
        }
        all.sort();
        all.into_iter().eq(0..1 << addresses.len())
    }

    #[test]
    fn a_layout_has_each_bit_once() {
        for (sides, thread_bits) in shapes().flat_map(|sides| [0, 5, 8].map(|count| (sides, count))) {
            let ordered = [ROW, COLUMN].map(|axis| Layout::ordered(sides, thread_bits, axis));
            for layout in ordered.into_iter().chain([0, 3].map(|run| Layout::blocked(sides, thread_bits, run))) {
                let mut own: Vec<_> = layout.all_bits().collect();
                own.sort();
                assert_eq!((own, layout.threads.len()), (all_of(sides), thread_bits));
            }
        }
    }

    #[test]
    fn no_two_elements_share_an_address() {
        for (sides, element_bytes) in
            shapes().filter(|[r, c]| r * c <= 4096).flat_map(|own| [1, 2, 4, 8].map(|b| (own, b)))
        {
            assert!(is_a_permutation(&Panels { sides, element_bytes, along: COLUMN }.addresses()));
            let turned = Layout::blocked([sides[1], sides[0]], 7, 2).transposed();
            let between = addresses_between([&Layout::blocked(sides, 7, 2), &turned], all_of(sides), element_bytes);
            assert!(is_a_permutation(&between), "{sides:?} {element_bytes}");
        }
    }
}
