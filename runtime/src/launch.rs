//! Queueing a launch, with the moves and the safeguards that must come before it.

use std::any::Any;
use std::rc::Rc;
use std::time::Instant;

use sarek::Scalar;

use crate::Sharing;
use crate::device::{Device, Pending};
use crate::placement::DeviceId;
use crate::protocol::{Command, QueuedLaunch, Work};
use crate::recording::{Account, Recorded};
use crate::{Error, ForeignLaunch, Placement, Program, Queue, Runtime, Vector, Watch, footprint};

/// Bounds the record of launches, and how long a fault goes unnoticed in a loop.
const MOST_PENDING: u32 = 1 << 15;

pub struct Launch<'a> {
    pub program: &'a Program,
    pub queue: Queue,
    pub grid: [u32; 3],
    /// Each with whether the kernel writes to it.
    pub vectors: &'a [(&'a Vector, bool)],
    pub scalars: Vec<Scalar>,
    pub foreign: Option<ForeignLaunch>,
    /// For code with marks.
    pub watch: Option<Watch>,
    pub sharing: Sharing,
    /// The bytes that it moves, if known.
    pub traffic: Option<u64>,
    /// Nothing checks where it writes.
    pub may_stray: bool,
    /// Timing a launch costs about as much as the launch.
    pub is_timed: bool,
    /// Comes back with its fault.
    pub tag: Rc<dyn Any>,
}

impl Runtime {
    pub fn is_loaded(&self, program: &Program) -> bool {
        self.open_devices().any(|(id, device)| id == program.device_id && device.serial == program.worker)
    }

    /// Queues a launch on the device for which its program was loaded.
    pub fn launch(&mut self, launch: Launch) -> Result<(), Error> {
        let device_id = launch.program.device_id;
        if self.device(device_id)?.serial != launch.program.worker {
            return Err(Error::Refused("this kernel was loaded before its device was reset".into()));
        }
        self.bring_arguments(device_id, &launch)?;
        self.safeguard(device_id, &launch)?;

        let Launch {
            program,
            queue,
            grid,
            vectors,
            scalars,
            foreign,
            watch,
            sharing,
            traffic,
            may_stray,
            is_timed,
            tag,
        } = launch;
        let block = foreign.as_ref().map_or(program.threads_per_block, |own| own.block.iter().product::<u32>().into());
        let (mut writes, mut blank, is_cluster) = (vec![], vec![], self.devices[device_id].info.limits.ranks.is_some());
        for storage in vectors.iter().filter(|(_, is_written)| *is_written).map(|(vector, _)| vector.storage()) {
            blank.extend((is_cluster && storage.copies.borrow().is_blank).then_some(storage.id));
            storage.copies.borrow_mut().written_on(device_id, self.serial);
            writes.push(storage.id);
        }
        self.launches += 1;
        self.counts.launches += 1;
        let number = self.launches;
        let queued = QueuedLaunch {
            program: program.id,
            number,
            grid,
            is_timed,
            may_stray,
            threads: grid.iter().fold(block, |all, size| all.saturating_mul((*size).into())),
            vectors: vectors.iter().map(|(vector, is_written)| (vector.storage_id(), *is_written)).collect(),
            scalars,
            sharing,
            blank,
            foreign,
            watch,
        };
        let footprint = traffic.unwrap_or_else(|| footprint(vectors.iter().map(|(vector, _)| *vector)));
        let account = Account { tag, traffic, footprint };
        self.record(device_id, || Recorded { work: Work::Launch(queued.clone()), account: Some(account.clone()) })?;
        self.on(device_id, |device| {
            device.timings.kernel(&device.program_names[program.id]).count(1, traffic, footprint);
            device.may_have_failed |= program.can_fail;
            device.may_have_strayed |= may_stray;
            device.milestones.has_new_launches = true;
            device.running_since.get_or_insert_with(Instant::now);
            writes.iter().for_each(|storage| device.note_change(*storage));
            if !may_stray {
                device.unconfirmed.add_work(queue);
            }
            device.pending.push(Pending { number, queue, tag: account.tag, writes, is_done: false });
            device.enqueue(Command::Launch(queued))
        })?;
        if number >= MOST_PENDING { self.sync() } else { Ok(()) }
    }

    fn bring_arguments(
        &mut self,
        device_id: DeviceId,
        Launch { vectors, foreign, queue, .. }: &Launch,
    ) -> Result<(), Error> {
        vectors.iter().try_for_each(|(vector, _)| vector.storage().admit(true))?;
        if self.is_in_trial() {
            let placement = Placement { device: self.devices[device_id].info.clone(), queue: *queue };
            let mut written = vectors.iter().filter(|(_, is_written)| *is_written);
            written.try_for_each(|(vector, _)| self.protect(vector, Some(&placement)))?;
        }
        let mut written = vectors.iter().filter(|(_, is_written)| *is_written);
        written.try_for_each(|(vector, _)| vector.storage().admit_write())?;
        // A kernel in C would not skip itself after a failed check.
        if foreign.is_some() && self.open_devices().any(|(_, device)| device.may_have_failed) {
            self.sync()?;
        }
        self.release_dropped()?;
        self.on(device_id, |device| device.use_queue(*queue))?;
        for (vector, is_written) in *vectors {
            let id = vector.storage_id();
            let is_uploading = |_: usize, device: &Device| device.uploads.contains(&id);
            if *is_written
                && self.devices[device_id].info.limits.uses_host_memory
                && self.open_devices().any(|(at, own)| is_uploading(at, own))
            {
                self.sync_where(is_uploading, None)?;
            }
            self.bring_to(device_id, &vector.storage())?;
        }
        Ok(())
    }
}
