//! One rank's share of a launch: it fetches what it needs, runs its blocks, and delivers what others are owed.

use std::rc::Rc;

use sarek::Scalar;
use sarek::ir::SiteId;
use sarek::ir::status::Fault;
use sarek::passes::Offset;

use super::deal::{Blocks, Deal, Dealer, Dealing, KnownStep, Program, Slot, Terms};
use super::team::Team;
use crate::StorageId;
use crate::backend::{Outcome, held};
use crate::cluster::needs::{common, hull};
use crate::cluster::orders::{Sharing, WholeCopy};
use crate::protocol::{Failure, QueuedLaunch};
use crate::runtime::refusal;

const MOST_DEALS: usize = 1024;
const MOST_STEPS: usize = 64;
/// Before moving more than this, the ranks make sure that none has been stopped.
const MOST_BYTES_UNASKED: u64 = 1 << 20;
/// Fewer threads than this take less time than the two extra launches that would let them overlap an exchange.
const LEAST_THREADS_OVERLAPPED: u64 = 1 << 15;

/// A launch, with what this rank knows of it.
struct Job<'a> {
    launch: &'a QueuedLaunch,
    program: &'a Program,
    terms: &'a Terms,
    /// For each slot.
    storage: &'a [StorageId],
}

impl Team {
    pub(super) fn run(&mut self, launch: &QueuedLaunch) -> Outcome<()> {
        if self.is_halted {
            return Ok(());
        }
        let program = held(&mut self.programs, launch.program)?.clone();
        let (terms, storage) = self.terms_of(launch, &program)?;
        let job = Job { launch, program: &program, terms: &terms, storage: &storage };
        match &*self.dealing(&job) {
            Ok(deals) => deals.iter().enumerate().try_for_each(|(turn, deal)| self.run_deal(&job, deal, turn == 0)),
            Err(vector) => {
                let details = [*vector as i64, 0];
                self.not_dealt =
                    Some(Fault { launch: launch.number, site: SiteId::NOT_DEALT, thread: 0, details, element: None });
                self.is_halted = true;
                Ok(())
            }
        }
    }

    fn terms_of(&mut self, launch: &QueuedLaunch, program: &Program) -> Outcome<(Terms, Vec<StorageId>)> {
        let (mut storage, mut slots, mut bytes) = (vec![], vec![], vec![]);
        for (own, is_written) in &launch.vectors {
            let slot = storage.iter().position(|known| known == own).unwrap_or(storage.len());
            if slot == storage.len() {
                storage.push(*own);
                bytes.push(self.part(*own)?.directory.bytes);
            }
            slots.push((slot, *is_written));
        }
        let deciding = program.deciding.iter().filter(|_| launch.sharing != Sharing::OnEachRank);
        let values = deciding.map(|param| (*param, launch.scalars[param.0].to_i128())).collect();
        let is_blank = storage.iter().map(|own| launch.blank.contains(own)).collect();
        Ok((Terms { grid: launch.grid, sharing: launch.sharing, values, slots, bytes, is_blank }, storage))
    }

    /// Every rank forgets at the same moment, since making a deal takes them all.
    fn dealing(&mut self, Job { launch, program, terms, .. }: &Job) -> Rc<Dealing> {
        if self.deals.len() >= MOST_DEALS {
            self.deals.clear();
        }
        let dealer = Dealer { world: self.world, program, terms };
        self.deals.entry((launch.program, (*terms).clone())).or_insert_with(|| Rc::new(dealer.dealing())).clone()
    }

    fn step_for(&mut self, job: &Job, slot: &Slot, storage: StorageId, is_kept: bool) -> Outcome<KnownStep> {
        let (before, mut steps) = (self.directory(storage)?, slot.steps.borrow_mut());
        if steps.len() >= MOST_STEPS {
            steps.clear();
        }
        let known = steps.entry((Rc::as_ptr(&before), is_kept)).or_insert_with(|| {
            let element_bytes = job.program.vectors[slot.vector].1.size().max(1) as u64;
            let start = if is_kept { &*before } else { &before.emptied() };
            let step = start.step(&slot.needs, element_bytes, is_kept, self.world.rank);
            let after = self.interned(step.after.clone());
            Rc::new((before.clone(), step, after))
        });
        Ok(known.clone())
    }

    fn run_deal(&mut self, job: &Job, deal: &Deal, is_first: bool) -> Outcome<()> {
        if self.is_halted {
            return Ok(());
        }
        let is_kept = |storage| !(is_first && job.launch.blank.contains(storage));
        let slots = || job.storage.iter().zip(&deal.slots);
        let steps =
            slots().map(|(own, slot)| self.step_for(job, slot, *own, is_kept(own))).collect::<Outcome<Vec<_>>>()?;

        let grows = steps.iter().any(|own| own.1.grows);
        let contested =
            deal.slots.iter().flat_map(|own| &own.needs.contests).map(|own| own.range.end - own.range.start);
        let moved: u64 = steps.iter().map(|own| own.1.bytes_moved).chain(contested).sum();
        if self.world.size > 1 && (grows || moved > MOST_BYTES_UNASKED) && self.vote_to_halt()? {
            return Ok(());
        }
        if grows {
            let changes: Vec<_> =
                job.storage.iter().zip(&steps).map(|(own, step)| (*own, &*step.2, is_kept(own))).collect();
            if let Err(why) = self.rewindow(&changes)? {
                (self.refused, self.is_halted) = (Some((job.launch.number, why)), true);
                return Ok(());
            }
        }

        let (mut parcels, mut contests, mut copies, earlier) = (vec![], vec![], vec![], self.communication);
        for ((storage, slot), known) in slots().zip(&steps) {
            let ((_, step, after), (name, layout)) = (&**known, &job.program.vectors[slot.vector]);
            self.take_step(*storage, step, after.clone(), &mut parcels)?;
            self.part(*storage)?.was_repeated |= deal.is_repeated && !slot.needs.written[0].is_empty();
            contests.extend(slot.needs.contests.iter().map(|own| (*storage, layout, own)));
            if let Some(bytes) = slot.copied_whole.filter(|_| step.bytes_moved > 0) {
                copies.push((*storage, name, bytes, step.bytes_moved as f64 / moved as f64));
            }
        }

        let overlaps = !parcels.is_empty() && contests.is_empty() && self.can_overlap(job, deal, &steps);
        let flight = self.begin_exchange(parcels)?;
        if overlaps {
            let [before, interior, after] = deal.blocks.in_three();
            self.start(job, deal, &interior)?;
            self.end_exchange(flight)?;
            [before, after].iter().try_for_each(|rim| self.start(job, deal, rim))?;
        } else {
            self.end_exchange(flight)?;
            let originals = self.originals(&contests)?;
            self.start(job, deal, &deal.blocks)?;
            self.deliver(&contests, originals)?;
        }

        for (storage, name, bytes, share) in copies {
            let (name, kernel) = (name.clone(), job.program.kernel.name.clone());
            let milliseconds = (self.communication - earlier).as_secs_f64() * 1e3 * share;
            self.traffic.add_copy(WholeCopy { storage: Some(storage), name, kernel, bytes, times: 1, milliseconds });
        }

        // No rank may start a later launch until it knows that this one has passed on all.
        if job.program.can_fail && self.world.size > 1 {
            self.threads_before = u64::from(deal.blocks.along.start)
                * deal.blocks.layer()
                * u64::from(job.program.kernel.threads_per_block());
            self.vote_to_halt()?;
        }
        Ok(())
    }

    /// Whether the interior's blocks can run while the messages travel. A fault's thread could not then be told.
    fn can_overlap(&self, Job { launch, program, terms, .. }: &Job, deal: &Deal, steps: &[KnownStep]) -> bool {
        let [_, interior, _] = deal.blocks.in_three();
        let threads = launch.threads / u64::from(launch.grid[interior.axis]) * interior.along.len() as u64;
        if program.can_fail || deal.is_repeated || threads < LEAST_THREADS_OVERLAPPED {
            return false;
        }
        let accesses =
            deal.interior.get_or_init(|| Dealer { world: self.world, program, terms }.accesses(interior.along));
        accesses.iter().zip(steps).all(|(own, known)| {
            known.1.moves.iter().all(|moved| {
                let is_sent = moved.from == self.world.rank;
                own.iter().all(|(range, way)| common(range, &moved.range).is_empty() || is_sent && !way.writes())
            })
        })
    }

    /// Gives a launch with this rank's windows in the place of its vectors.
    fn localised(&mut self, job: &Job, deal: &Deal, blocks: &Blocks) -> Outcome<QueuedLaunch> {
        let Job { launch, program, terms, storage } = job;
        let mut own = QueuedLaunch { grid: blocks.ranges().map(|own| own.len() as u32), ..(*launch).clone() };
        own.threads = launch.threads / u64::from(launch.grid[blocks.axis]) * blocks.along.len() as u64;

        let mut starts = Vec::with_capacity(own.vectors.len());
        for ((id, _), (slot, _)) in own.vectors.iter_mut().zip(&terms.slots) {
            let first = hull(&deal.slots[*slot].needs.touched[self.world.rank]).map(|own| own.start);
            let window = self.part(storage[*slot]).map(|part| part.window(first?).cloned())?;
            let (range, allocation) = window.map_or_else(|| self.nowhere().map(|id| (0..0, id)), Ok)?;
            *id = allocation;
            starts.push(range.start);
        }
        own.scalars.extend(program.offsets.iter().map(|(offset, ty)| {
            let value = match *offset {
                Offset::FirstBlock(axis) => blocks.ranges()[axis].start.into(),
                Offset::GridSize(axis) => launch.grid[axis].into(),
                Offset::FirstElement(vector) => starts[vector] / program.vectors[vector].1.size().max(1) as u64,
            };
            Scalar::integer(*ty, value as i64)
        }));
        Ok(own)
    }

    /// The memory for a vector that this rank's blocks do not touch.
    fn nowhere(&mut self) -> Outcome<StorageId> {
        let id = self.nowhere.map_or_else(|| self.local.allocate(0).map_err(Failure::Fatal), Ok)?;
        Ok(*self.nowhere.insert(id))
    }

    fn start(&mut self, job: &Job, deal: &Deal, blocks: &Blocks) -> Outcome<()> {
        if blocks.along.is_empty() || self.alarm.is_raised() {
            return Ok(());
        }
        let own = self.localised(job, deal, blocks)?;
        match self.local.backend.launch(&own) {
            Err(failure) if !matches!(failure, Failure::Fatal(_)) => {
                self.refused.get_or_insert((own.number, format!("on rank {}, {}", self.world.rank, refusal(failure))));
                self.alarm.raise_here();
                self.alarm.sound();
                Ok(())
            }
            other => other,
        }
    }

    /// For a rank that is alone: the launch as its device would take it, if nothing has to be done first.
    pub(super) fn ready_launch(&mut self, launch: &QueuedLaunch) -> Option<QueuedLaunch> {
        let mut own = launch.clone();
        for (id, _) in &mut own.vectors {
            let part = self.parts.get(id)?;
            part.directory.held[0].get(&0).filter(|held| held.end == part.directory.bytes)?;
            *id = part.window(0)?.1;
        }
        Some(own)
    }
}
