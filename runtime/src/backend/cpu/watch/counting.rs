//! A profile's counters, and which blocks they are taken from.

use std::collections::HashSet;

use sarek::ir::{MarkId, Space};

use super::requests::{self, SECTOR_BYTES};
use crate::backend::cpu::program::Access;
use crate::backend::cpu::register::{Mask, Register};
use crate::{Counters, Use};

/// In marks passed by one warp. No block starts after the first figure, and one is abandoned at the second.
const ENOUGH_WORK: u64 = 1 << 24;
const TOO_MUCH_WORK: u64 = 1 << 28;
const WORK_OF_AN_ACCESS: u64 = 24;

#[derive(Default)]
pub struct Counting {
    pub counters: Vec<Counters>,
    /// A buffer, whether it was written, and a sector of it.
    pub sectors: HashSet<(usize, bool, usize)>,
    work: u64,
}

/// Every block once, so that any first few are spread over the grid: the stride is near the golden section.
pub fn spread(blocks: u64) -> impl Iterator<Item = u64> {
    fn common_divisor(a: u64, b: u64) -> u64 {
        if b == 0 { a } else { common_divisor(b, a % b) }
    }
    let stride =
        ((blocks as f64 * 0.618_033_988_75) as u64..).find(|own| common_divisor(*own, blocks) == 1).unwrap_or(1);
    (0..blocks).map(move |turn| (u128::from(turn) * u128::from(stride) % u128::from(blocks)) as u64)
}

/// Gives the active lanes of each warp that has any.
fn each_warp(mask: &Mask, mut visit: impl FnMut(&[usize])) {
    let (mut lanes, mut count) = ([0; 32], 0);
    for lane in mask.active() {
        if count > 0 && lanes[0] / 32 != lane / 32 {
            visit(&lanes[..std::mem::take(&mut count)]);
        }
        lanes[count] = lane;
        count += 1;
    }
    visit(&lanes[..count]);
}

impl Counting {
    pub fn has_enough(&self) -> bool {
        self.work > ENOUGH_WORK
    }

    pub fn has_too_much(&self) -> bool {
        self.work > TOO_MUCH_WORK
    }

    fn of(&mut self, mark: MarkId) -> &mut Counters {
        self.counters.resize(self.counters.len().max(mark.0 as usize + 1), Counters::default());
        &mut self.counters[mark.0 as usize]
    }

    pub fn reach(&mut self, mark: MarkId, mask: &Mask, condition: Option<&[u8]>) {
        let (counters, span) = (self.of(mark), &mask.span);
        let before = counters.warps;
        for start in (span.start / 32 * 32..span.end).step_by(32) {
            let warp = start.max(span.start)..(start + 32).min(span.end);
            let active = &mask.lanes[warp.clone()];
            let lanes: u8 = active.iter().sum();
            let taking =
                condition.map_or(0, |flags| active.iter().zip(&flags[warp]).map(|(lane, flag)| lane & flag).sum());
            counters.warps += u64::from(lanes > 0);
            counters.lanes += u64::from(lanes);
            counters.lanes_taking += u64::from(taking);
            counters.divergent_warps += u64::from(0 < taking && taking < lanes);
        }
        self.work += counters.warps - before;
    }

    /// `buffer` is its space, and the size of an element.
    pub fn access(
        &mut self,
        mark: MarkId,
        how: Use,
        access: &Access,
        buffer: (Space, usize),
        mask: &Mask,
        index: &Register,
    ) {
        let (bytes, writes) = (access.ty.bytes(), matches!(how, Use::Write | Use::AtomicWrite));
        each_warp(mask, |lanes| {
            let mut addresses = [0; 32];
            for (address, lane) in addresses.iter_mut().zip(lanes) {
                *address = (index.get(*lane).bits as usize).wrapping_mul(buffer.1).wrapping_add(access.offset);
            }
            let addresses = &addresses[..lanes.len()];
            self.work += WORK_OF_AN_ACCESS;
            if buffer.0 == Space::Vector {
                let runs = addresses.chunk_by(|a, b| a / SECTOR_BYTES == b / SECTOR_BYTES);
                self.sectors.extend(runs.map(|run| (access.buffer, writes, run[0] / SECTOR_BYTES)));
            }
            let counters = self.of(mark);
            match buffer.0 {
                Space::Vector if writes => counters.stores += requests::global(addresses, bytes),
                Space::Vector => counters.loads += requests::global(addresses, bytes),
                Space::Shared(_) => {
                    counters.shared += requests::shared(addresses, lanes.partition_point(|lane| lane % 32 < 16), bytes)
                }
                Space::Local(_) => {}
            }
            counters.collisions += if how == Use::AtomicWrite { requests::collisions(addresses) } else { 0 };
        });
    }
}
