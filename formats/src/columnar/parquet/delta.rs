//! Checking a page in the encoding `DELTA_BYTE_ARRAY`, where each value repeats a prefix of the one before.
//!
//! Such a page has a list of the prefixes' lengths, and then one of the suffixes' lengths. The crate allocates as many
//! items as each list claims, and copies each prefix however long it is.

use super::varint::{signed, unsigned};

/// Returns `None` unless both lists have at most `most_values` items, and no prefix is longer than `width`.
pub(super) fn check(mut page: &[u8], most_values: u64, width: i64) -> Option<()> {
    let page = &mut page;
    let (in_a_block, miniblocks, count) = header(page, most_values)?;
    let in_a_miniblock = in_a_block.checked_div(miniblocks).filter(|count| *count > 0)?;
    let (mut prefix, mut left) = (signed(page)?, count.saturating_sub(1));
    // A block has its least difference and the width of each miniblock. Each miniblock has what to add to the least.
    while left > 0 {
        let least = signed(page)?;
        for bits in page.split_off(..miniblocks as usize)?.iter().map(|bits| usize::from(*bits)) {
            let here = left.min(in_a_miniblock);
            if here == 0 {
                break;
            }
            let packed = page.split_off(..bits.checked_mul(in_a_miniblock as usize)?.div_ceil(8))?;
            for first in (0..here as usize).map(|at| at * bits) {
                let more =
                    (first..first + bits).rfold(0, |all, at| all << 1 | i64::from(packed[at / 8] >> (at % 8) & 1));
                prefix = prefix.checked_add(least)?.checked_add(more).filter(|own| (0..=width).contains(own))?;
            }
            left -= here;
        }
    }
    header(page, most_values).map(drop)
}

/// Reads the number of items in a block, of miniblocks in a block, and of items in the list.
pub(super) fn header(page: &mut &[u8], most_values: u64) -> Option<(u64, u64, u64)> {
    Some((unsigned(page)?, unsigned(page)?, unsigned(page).filter(|count| *count <= most_values)?))
}
