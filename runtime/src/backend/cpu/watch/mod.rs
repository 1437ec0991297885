//! Running code with marks, on one core, for `--check` and `--profile`.

mod counting;
mod races;
mod requests;
mod shadow;

use std::collections::HashSet;

use counting::Counting;
use races::{Races, Visit};
use requests::SECTOR_BYTES;
use sarek::ir::status::Fault;
use sarek::ir::{MarkId, Space};

use super::machine::{Grid, Machine};
use super::program::{Access, Program, Reg};
use crate::{Finding, Goal, Observed, Touch, Use, Watch};

const MOST_TOUCHES: usize = 1 << 16;

pub enum Event {
    Reach {
        condition: Option<Reg>,
    },
    Barrier,
    /// Comes before the access itself. `stored` is the value of a plain store.
    Access {
        access: Access,
        how: Use,
        overwrites: bool,
        stored: Option<Reg>,
    },
}

enum Judge {
    Races(Races),
    Counting(Counting),
}

pub struct Watcher {
    judge: Judge,
    touches: Option<HashSet<Touch>>,
}

pub fn run(program: &Program, grid: &Grid, watch: Watch) -> (Option<Fault>, Observed) {
    let mut machine = Machine::new(program, grid);
    let judge = match watch.goal {
        Goal::Check => {
            let buffers: Vec<_> =
                program.buffers.iter().map(|(space, _)| *space).zip(program.scalars.clone()).collect();
            Judge::Races(Races::new(&buffers, grid.launch, machine.threads_per_block()))
        }
        Goal::Count => Judge::Counting(Counting::default()),
    };
    machine.watcher = Some(Box::new(Watcher { judge, touches: watch.lists_touches.then(HashSet::new) }));
    let is_in_order = watch.goal == Goal::Check || program.blocks_may_wait || program.has_atomics_in_loops;
    let mut observed = Observed { has_fence: program.has_fence, ..Observed::default() };
    for (next, far) in (0..).zip(counting::spread(grid.blocks)) {
        match machine.watcher.as_mut().map(|watcher| &mut watcher.judge) {
            Some(Judge::Counting(counting)) if counting.has_enough() => break,
            Some(Judge::Races(races)) => races.begin_block(),
            _ => {}
        }
        if !machine.run_block(if is_in_order { next } else { far }) {
            break;
        }
        observed.blocks_run += 1;
    }
    let Some(Watcher { judge, touches }) = machine.watcher.take().map(|boxed| *boxed) else { return (None, observed) };
    observed.touches = touches.into_iter().flatten().collect();
    observed.has_more_touches = observed.touches.len() >= MOST_TOUCHES;
    match judge {
        Judge::Races(races) => {
            (machine.fault, Observed { has_forgotten: races.has_forgotten(), findings: races.findings, ..observed })
        }
        // The real launch reports its own faults.
        Judge::Counting(counting) => {
            let mut footprints: Vec<_> = machine.regions.iter().map(|region| [(0, region.bytes() as u64); 2]).collect();
            for (buffer, writes, _) in &counting.sectors {
                footprints[*buffer][usize::from(*writes)].0 += SECTOR_BYTES as u64;
            }
            let vectors =
                footprints.into_iter().zip(&program.buffers).filter(|(_, (space, _))| *space == Space::Vector);
            let footprints = vectors.flat_map(|(both, _)| both).collect();
            (
                None,
                Observed { is_cut_short: counting.has_too_much(), footprints, counters: counting.counters, ..observed },
            )
        }
    }
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn watch(&mut self, mark: MarkId, event: &Event) {
        let Some(mut watcher) = self.watcher.take() else { return };
        match (event, &mut watcher.judge) {
            (Event::Reach { .. }, Judge::Counting(counting)) if counting.has_too_much() => self.end_active_threads(),
            (Event::Reach { condition }, Judge::Counting(counting)) => {
                condition.iter().for_each(|flags| self.materialise(*flags));
                counting.reach(mark, self.mask(), condition.map(|flags| self.registers[flags].lanes()))
            }
            (Event::Barrier, Judge::Races(races)) => self.meet(mark, races),
            (Event::Access { access, how, overwrites, stored }, judge) => {
                [access.index].iter().chain(stored).for_each(|register| self.materialise(*register));
                let (index, buffer) = (&self.registers[access.index], self.program.buffers[access.buffer]);
                let touches = self.mask().active().map(|lane| {
                    (
                        lane,
                        Touch {
                            mark,
                            thread: self.thread_number(lane),
                            how: *how,
                            buffer: access.buffer,
                            index: index.get(lane).bits,
                        },
                    )
                });
                let is_listed =
                    |all: &&mut HashSet<_>| all.len() < MOST_TOUCHES && !matches!(buffer.0, Space::Local(_));
                if let Some(all) = watcher.touches.as_mut().filter(is_listed) {
                    all.extend(touches.clone().map(|(_, touch)| touch));
                }
                match judge {
                    Judge::Counting(counting) => counting.access(mark, *how, access, buffer, self.mask(), index),
                    Judge::Races(races) if races.watches(access.buffer) => {
                        let region = self.regions[access.buffer];
                        for (lane, touch) in touches.filter(|(_, touch)| region.has(touch.index)) {
                            // Stored at once, so that the next lane's value is compared with this one's.
                            let store =
                                |value: Reg| region.replace(access, touch.index, lane, self.registers[value].get(lane));
                            let scalar = touch.index as usize * self.program.scalars[access.buffer] + access.field;
                            let changes_value = stored.is_some_and(store);
                            let lane = if self.program.has_tiles { 0 } else { lane };
                            races.visit(&Visit { touch, lane, scalar, overwrites: *overwrites, changes_value });
                        }
                    }
                    Judge::Races(_) => {}
                }
            }
            _ => {}
        }
        self.watcher = Some(watcher);
    }

    /// Threads that have ended are not waited for.
    fn meet(&self, mark: MarkId, races: &mut Races) {
        let (here, live) = (self.mask(), &self.masks[0]);
        if here.count < live.count
            && let Some(lane) = live.active().find(|lane| !here.span.contains(lane) || here.lanes[*lane] == 0)
        {
            let absent = self.block.0 * self.width as u64 + lane as u64;
            races.report(Finding::DivergentBarrier { mark, arrived: here.count, live: live.count, absent });
        }
        races.pass_barrier();
    }
}
