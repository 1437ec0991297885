//! Finds races, and reads of what nothing has written.
//!
//! Only a barrier orders two threads, and only within their block. Blocks run one after another, so to find a rival for
//! any later access it is enough to keep, for each scalar and each way of using it, one access by the first block, or two
//! by different threads since the last barrier.

use std::collections::HashSet;

use sarek::ir::{MarkId, Space};

use super::shadow::Shadow;
use crate::protocol::QueuedLaunch;
use crate::{Finding, Touch, Use};

const MOST_FINDINGS: usize = 256;

#[derive(Clone, Copy, Default)]
struct Cell {
    /// Counted from 1, so that 0 is none.
    block: u32,
    barriers: u32,
    marks: [MarkId; 2],
    lanes: [u16; 2],
    /// Whether writes have stored different values: since that barrier, and at all.
    has_varied: [bool; 2],
}

enum Memory {
    /// No thread writes to it.
    Constant,
    /// The first buffer that has the same storage.
    Global(usize),
    /// For each scalar, the latest block to have written it. In a local array each lane has its own.
    Shared(Vec<u32>),
    Local(Vec<u32>),
}

pub struct Races {
    shadow: Shadow<Cell>,
    memories: Vec<Memory>,
    threads_per_block: u64,
    block: u32,
    barriers: u32,
    /// The marks of each finding, and whether it is harmless.
    known: HashSet<(MarkId, Option<MarkId>, bool)>,
    pub findings: Vec<Finding>,
}

/// One lane's access to a scalar.
pub struct Visit {
    pub touch: Touch,
    pub lane: usize,
    pub scalar: usize,
    /// The old value plays no part.
    pub overwrites: bool,
    pub changes_value: bool,
}

fn rivals(how: Use) -> &'static [Use] {
    match how {
        Use::Read => &[Use::Write, Use::AtomicWrite],
        Use::Write => &[Use::Read, Use::Write, Use::AtomicRead, Use::AtomicWrite],
        Use::AtomicRead => &[Use::Write],
        Use::AtomicWrite => &[Use::Read, Use::Write],
    }
}

impl Races {
    /// `buffers` has each one's space, and the scalars in an element.
    pub fn new(buffers: &[(Space, usize)], launch: &QueuedLaunch, threads_per_block: usize) -> Races {
        let vectors = (0..buffers.len()).filter(|buffer| buffers[*buffer].0 == Space::Vector);
        let vectors: Vec<_> = vectors.zip(&launch.vectors).collect();
        let memory = |(buffer, (space, scalars)): (usize, &(Space, usize))| match *space {
            Space::Shared(length) => Memory::Shared(vec![0; length as usize * scalars]),
            Space::Local(length) => Memory::Local(vec![0; length as usize * scalars * threads_per_block]),
            Space::Vector => {
                let storage = vectors.iter().find(|(own, _)| *own == buffer).map(|(_, (storage, _))| storage);
                let mut written = vectors.iter().filter(|(_, (own, is_written))| *is_written && Some(own) == storage);
                written.next().map_or(Memory::Constant, |(first, _)| Memory::Global(*first))
            }
        };
        Races {
            shadow: Shadow::new(buffers.len() * 4),
            memories: buffers.iter().enumerate().map(memory).collect(),
            threads_per_block: threads_per_block as u64,
            block: 0,
            barriers: 0,
            known: HashSet::new(),
            findings: vec![],
        }
    }

    pub fn has_forgotten(&self) -> bool {
        self.shadow.has_forgotten
    }

    pub fn watches(&self, buffer: usize) -> bool {
        !matches!(self.memories[buffer], Memory::Constant)
    }

    pub fn begin_block(&mut self) {
        (self.block, self.barriers) = (self.block.wrapping_add(1).max(1), 0);
    }

    pub fn pass_barrier(&mut self) {
        self.barriers = self.barriers.wrapping_add(1);
    }

    pub fn report(&mut self, finding: Finding) {
        let key = match finding {
            Finding::Race { earlier, later, stores_the_same } => (later.mark, Some(earlier.mark), stores_the_same),
            Finding::Uninitialised(Touch { mark, .. }) | Finding::DivergentBarrier { mark, .. } => (mark, None, false),
        };
        // Harmless ones must leave room for the others.
        if self.findings.len() < MOST_FINDINGS >> usize::from(key.2) && self.known.insert(key) {
            self.findings.push(finding);
        }
    }

    pub fn visit(&mut self, visit: &Visit) {
        let (written_by, is_local) = match &mut self.memories[visit.touch.buffer] {
            Memory::Constant => return,
            &mut Memory::Global(first) => return self.compete(visit, first, true),
            Memory::Shared(blocks) => (&mut blocks[visit.scalar], false),
            Memory::Local(blocks) => (&mut blocks[visit.scalar * self.threads_per_block as usize + visit.lane], true),
        };
        if visit.overwrites {
            *written_by = self.block;
        } else if *written_by != self.block {
            self.report(Finding::Uninitialised(visit.touch));
        }
        if !is_local {
            self.compete(visit, visit.touch.buffer, false);
        }
    }

    fn compete(&mut self, visit: &Visit, memory: usize, is_global: bool) {
        let (later, lane, now) = (visit.touch, visit.lane as u16, (self.block, self.barriers));
        let is_from_afar = |cell: &Cell| is_global && cell.block != 0 && cell.block != now.0;
        for &how in rivals(later.how) {
            let Some(cell) = self.shadow.get(memory * 4 + how as usize, visit.scalar) else { continue };
            let is_rival =
                |slot: &usize| is_from_afar(cell) || (cell.block, cell.barriers) == now && cell.lanes[*slot] != lane;
            if let Some(slot) = (0..2).find(is_rival) {
                let thread = u64::from(cell.block - 1) * self.threads_per_block + u64::from(cell.lanes[slot]);
                let has_varied = visit.changes_value || cell.has_varied[usize::from(is_from_afar(cell))];
                let stores_the_same = [how, later.how] == [Use::Write; 2] && !has_varied;
                let earlier = Touch { mark: cell.marks[slot], thread, how, ..later };
                self.report(Finding::Race { earlier, later, stores_the_same });
            }
        }
        let cell = self.shadow.entry(memory * 4 + later.how as usize, visit.scalar);
        let has_ever_varied = cell.has_varied[1] || cell.block != 0 && visit.changes_value;
        if is_from_afar(cell) {
            cell.has_varied[1] = has_ever_varied;
        } else if (cell.block, cell.barriers) == now {
            cell.has_varied = [cell.has_varied[0] || visit.changes_value, has_ever_varied];
            if cell.lanes[0] != lane {
                (cell.lanes[1], cell.marks[1]) = (lane, later.mark);
            }
        } else {
            let (marks, lanes, has_varied) = ([later.mark; 2], [lane; 2], [false, has_ever_varied]);
            *cell = Cell { block: now.0, barriers: now.1, marks, lanes, has_varied };
        }
    }
}
