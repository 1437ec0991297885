//! The status buffer of 32-bit words, through which kernels are stopped and report faults.
//!
//! Launches are numbered from 1. A launch skips itself if `STOP` is below its number, and a
//! running one leaves its loops if `STOP` is not above it. So an earlier launch on another queue runs to its end.

use serde::{Deserialize, Serialize};

use super::SiteId;

/// The first launch that failed, or `INTERRUPTED`.
pub const STOP: usize = 0;
/// The lowest thread that has reported. Only a lower one adds a record, so there are few.
pub const LOWEST_THREAD: usize = 1;
pub const RECORD_COUNT: usize = 2;
pub const FIRST_RECORD: usize = 4;
pub const RECORD_WORDS: usize = 10;
pub const MOST_RECORDS: usize = 256;
pub const WORDS: usize = FIRST_RECORD + RECORD_WORDS * MOST_RECORDS;

pub const NO_ELEMENT: i64 = -1;
/// An element's row is reported above its column, in one number.
pub const ROW_SHIFT: i64 = 32;

pub const CLEAR: u32 = u32::MAX;
pub const INTERRUPTED: u32 = 0;
pub const CLEAR_HEADER: [u32; FIRST_RECORD] = [CLEAR, u32::MAX, 0, 0];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub launch: u32,
    pub site: SiteId,
    /// Counted block by block; x runs fastest, in the grid and in a block.
    pub thread: u64,
    pub details: [i64; 2],
    /// That of a skeleton's result, if the check has one.
    pub element: Option<u64>,
}

impl Fault {
    /// Orders faults so that the one reported is the same on every device.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.launch, self.thread)
    }

    /// Reads what `report_fault` wrote.
    pub fn first_in(status: &[u32]) -> Option<Fault> {
        let wide = |low: u32, high: u32| i64::from(high) << 32 | i64::from(low);
        let records = status[FIRST_RECORD..WORDS].chunks_exact(RECORD_WORDS).take(status[RECORD_COUNT] as usize);
        let faults = records.map(|r| Fault {
            launch: r[0],
            site: SiteId(r[1]),
            thread: wide(r[2], r[3]) as u64,
            details: [wide(r[4], r[5]), wide(r[6], r[7])],
            element: wide(r[8], r[9]).try_into().ok(),
        });
        faults.min_by_key(Fault::rank)
    }
}
