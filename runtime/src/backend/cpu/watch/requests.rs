//! What one warp's access costs on a GPU. Each function takes the address of every active lane.

use crate::Requests;

pub const SECTOR_BYTES: usize = 32;
const BANKS: usize = 32;
const BANK_BYTES: usize = 4;

fn distinct(addresses: &[usize], unit: usize) -> impl Iterator<Item = usize> {
    let mut units = [usize::MAX; 32];
    units.iter_mut().zip(addresses).for_each(|(own, address)| *own = address / unit);
    units.sort_unstable();
    (0..addresses.len()).filter(move |at| *at == 0 || units[*at] != units[at - 1]).map(move |at| units[at])
}

pub fn global(addresses: &[usize], bytes: usize) -> Requests {
    let sectors = distinct(addresses, SECTOR_BYTES).count();
    // A row that starts in the middle of a sector takes one more, and a warp of a 2-D block often has two rows.
    let fair = (addresses.len() * bytes).div_ceil(SECTOR_BYTES) + 2;
    Requests { count: 1, transactions: sectors as u64, excess: sectors.saturating_sub(fair) as u64 }
}

/// A bank gives one word at a time, to any number of lanes. Values of two words go half a warp at a time, and
/// `in_first_half` of the addresses are that half's.
pub fn shared(addresses: &[usize], in_first_half: usize, bytes: usize) -> Requests {
    let (first, second) = addresses.split_at(if bytes > BANK_BYTES { in_first_half } else { 0 });
    let turns = [first, second].map(|together| {
        let mut words = [0; BANKS];
        distinct(together, BANK_BYTES).for_each(|word| words[word % BANKS] += 1);
        words.into_iter().max().unwrap_or(0_u64)
    });
    Requests { count: 1, transactions: turns.iter().sum(), excess: turns.iter().map(|own| own.saturating_sub(1)).sum() }
}

pub fn collisions(addresses: &[usize]) -> u64 {
    (addresses.len() - distinct(addresses, 1).count()) as u64
}
