//! The runtime: selecting a device, launching on it, waiting for it, and outliving it.

use std::any::Any;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::{Rc, Weak};

use sarek::Scalar;

use crate::device::{Device, Pending};
use crate::link::{Broken, Link};
use crate::protocol::{Answer, Failure, QueuedLaunch, Reply, Request};
use crate::trial::Trial;
use crate::vector::{Copies, Storage, footprint};
use crate::{
    Catalogue, DeviceInfo, Error, ForeignLaunch, Interrupt, Kind, Loss, Observed, Program, Queue, StorageId, Timings,
    Vector, Watch, platform,
};

/// Bounds the record of launches, and how long a fault goes unnoticed in a loop.
const MOST_PENDING: u32 = 1 << 15;

pub struct Launch<'a> {
    pub program: &'a Program,
    pub grid: [u32; 3],
    /// Each with whether the kernel writes to it.
    pub vectors: &'a [(&'a Vector, bool)],
    pub scalars: Vec<Scalar>,
    pub foreign: Option<ForeignLaunch>,
    /// For code with marks.
    pub watch: Option<Watch>,
    /// The bytes that it moves, if known.
    pub traffic: Option<u64>,
    /// It runs with no bounds checks.
    pub may_crash: bool,
    /// Comes back with its fault.
    pub tag: Rc<dyn Any>,
}

pub struct Runtime {
    pub catalogue: Catalogue,
    pub(crate) interrupt: Interrupt,
    /// A device keeps its place, which is empty while it has no worker.
    pub(crate) devices: Vec<(Rc<DeviceInfo>, Option<Device>)>,
    selected: Option<Rc<DeviceInfo>>,
    /// Stands in for the selected one.
    pub device_for_now: Option<Rc<DeviceInfo>>,
    /// What `SPOC_DEVICE` says.
    default_selector: Option<String>,
    pub(crate) nvrtc: Option<Link>,
    pub(crate) storage: HashMap<StorageId, Weak<Storage>>,
    pub(crate) dropped: Rc<RefCell<Vec<(StorageId, Copies)>>>,
    pub(crate) serial: u64,
    /// For the launches and transfers that follow, on whichever device.
    pub queue: Queue,
    /// Timing a launch costs about as much as the launch.
    pub times_launches: bool,
    /// Since every device was last idle.
    pub(crate) launches: u32,
    pub(crate) untold: Vec<Error>,
    /// The innermost last.
    pub(crate) trials: Vec<Trial>,
    /// For the notebook to take. Each is given once.
    pub warnings: Vec<String>,
    pub(crate) warned: HashSet<String>,
    /// Once this cell has had a launch that could cost the worker: what the host held just before it, and still does.
    pub(crate) saved: Option<HashSet<StorageId>>,
}

impl Runtime {
    pub fn new(interrupt: &Interrupt) -> Runtime {
        platform::allow_many_descriptors();
        Runtime {
            catalogue: Catalogue::new(interrupt),
            interrupt: interrupt.clone(),
            devices: vec![],
            selected: None,
            device_for_now: None,
            default_selector: std::env::var("SPOC_DEVICE").ok().filter(|selector| !selector.is_empty()),
            nvrtc: None,
            storage: HashMap::new(),
            dropped: Rc::default(),
            serial: 0,
            queue: 0,
            times_launches: true,
            launches: 0,
            untold: vec![],
            trials: vec![],
            warnings: vec![],
            warned: HashSet::new(),
            saved: None,
        }
    }

    /// Starts the drivers and the default device, so that the first cell need not.
    pub fn warm_up(&mut self) -> Result<(), Error> {
        Kind::ALL.into_iter().try_for_each(|kind| self.catalogue.start(kind))?;
        let info = self.selected()?;
        self.start_device(&info).map(drop)
    }

    pub fn selected(&mut self) -> Result<Rc<DeviceInfo>, Error> {
        let info = match (self.device_for_now.as_ref().or(self.selected.as_ref()), &self.default_selector) {
            (Some(info), _) => return Ok(info.clone()),
            (None, None) => self.catalogue.best()?,
            (None, Some(selector)) => self.catalogue.find(selector).map_err(|error| match error {
                Error::Refused(why) => Error::Refused(format!("SPOC_DEVICE: {why}")),
                other => other,
            })?,
        };
        Ok(self.selected.insert(info).clone())
    }

    /// `None` goes back to the default. Gives what was selected before.
    pub fn select(&mut self, device: Option<Rc<DeviceInfo>>) -> Option<Rc<DeviceInfo>> {
        std::mem::replace(&mut self.selected, device)
    }

    pub(crate) fn selected_place(&self) -> Option<usize> {
        let selected = self.selected.as_ref()?;
        self.devices.iter().position(|(info, device)| Rc::ptr_eq(info, selected) && device.is_some())
    }

    fn start_device(&mut self, info: &Rc<DeviceInfo>) -> Result<usize, Error> {
        let place = self.devices.iter().position(|(known, _)| Rc::ptr_eq(known, info)).unwrap_or_else(|| {
            self.devices.push((info.clone(), None));
            self.devices.len() - 1
        });
        if self.devices[place].1.is_none() {
            self.serial += 1;
            self.devices[place].1 =
                Some(Device::open(info.clone(), self.catalogue.worker_for(info.kind)?, self.serial));
            self.start_compiler(info)?;
        }
        Ok(place)
    }

    /// The selected device's place, once it is ready for work.
    pub(crate) fn ready_device(&mut self) -> Result<usize, Error> {
        let info = self.selected()?;
        let place = self.start_device(&info)?;
        if self.device(place)?.is_clogged && self.evacuate(place)? {
            self.devices[place].1 = None;
            self.start_device(&info)?;
        }
        if std::mem::take(&mut self.device(place)?.is_opening)
            && let Err(failure) = self.on(place, |device| device.link.receive())?
        {
            self.devices[place].1 = None;
            return Err(refusal(failure));
        }
        Ok(place)
    }

    pub(crate) fn device(&mut self, place: usize) -> Result<&mut Device, Error> {
        self.devices[place].1.as_mut().ok_or(Error::VectorLost)
    }

    pub(crate) fn open_devices(&self) -> impl Iterator<Item = (usize, &Device)> {
        let all = self.devices.iter().enumerate();
        all.filter_map(|(place, (_, device))| Some((place, device.as_ref().filter(|device| !device.is_opening)?)))
    }

    /// Readies a device for work on the current queue.
    pub(crate) fn enter_queue(&mut self, place: usize) -> Result<(), Error> {
        let queue = self.queue;
        self.on(place, |device| device.use_queue(queue))
    }

    /// Talks to a device's worker, and tidies up if that turns out to be gone.
    pub(crate) fn on<T>(
        &mut self,
        place: usize,
        talk: impl FnOnce(&mut Device) -> Result<T, Broken>,
    ) -> Result<T, Error> {
        talk(self.device(place)?).map_err(|broken| self.bury(place, broken))
    }

    pub(crate) fn call(&mut self, place: usize, request: &Request) -> Result<Reply, Error> {
        self.on(place, |device| device.link.call(request))
    }

    fn bury(&mut self, place: usize, broken: Broken) -> Error {
        let Some(device) = self.devices[place].1.take() else { return Error::VectorLost };
        let name = &device.info.name;
        let cause = match broken {
            Broken::Unresponsive => format!("interrupted: {name} did not stop when asked, so it was reset"),
            Broken::Ended(cause) => format!("{name} failed, and was reset: {cause}"),
        };
        let first_unfinished = device.pending.first().map(|launch| launch.tag.clone());
        let mut loss = Loss { cause, first_unfinished, ..Loss::default() };
        let in_host_memory = device.info.limits.uses_host_memory;
        if in_host_memory {
            loss.partly_written = device.pending_writes();
        }
        for storage in self.storage.values().filter_map(Weak::upgrade) {
            let copies = &mut *storage.copies.borrow_mut();
            let was_only_there = copies.is_only_on(place);
            copies.current_on.retain(|holder| *holder != place);
            if was_only_there {
                copies.host_is_current = copies.host.is_some();
                match copies.host {
                    None => loss.lost.push(storage.id),
                    Some(_) if in_host_memory => {}
                    Some(_) if self.saved.as_ref().is_some_and(|saved| saved.contains(&storage.id)) => {
                        loss.restored.push(storage.id)
                    }
                    Some(_) => loss.rolled_back.push(storage.id),
                }
            }
        }
        Error::DeviceLost(Box::new(loss))
    }

    /// Queues a launch on the device for which its program was loaded.
    pub fn launch(&mut self, launch: Launch) -> Result<(), Error> {
        let Launch { program, grid, vectors, scalars, foreign, watch, traffic, may_crash, tag } = launch;
        let place = program.place;
        if self.device(place)?.serial != program.worker {
            return Err(Error::Refused("this kernel was loaded before its device was reset".into()));
        }
        vectors.iter().try_for_each(|(vector, _)| vector.storage().admit(true))?;
        vectors.iter().filter(|(_, is_written)| *is_written).try_for_each(|(vector, _)| self.protect(vector))?;
        if self.saved.is_none() && (may_crash || program.may_run_long && !self.can_stop(place)?) {
            self.save_from(place)?;
        }
        // A kernel in C would not skip itself after a failed check.
        if foreign.is_some() && self.open_devices().any(|(_, device)| device.may_have_failed) {
            self.sync()?;
        }
        let block = foreign.as_ref().map_or(program.threads_per_block, |own| own.block.iter().product::<u32>().into());
        self.release_dropped()?;
        self.enter_queue(place)?;
        let mut writes = vec![];
        for (vector, is_written) in vectors {
            let id = vector.storage_id();
            let is_uploading = |_: usize, device: &Device| device.uploads.contains(&id);
            if *is_written
                && self.devices[place].0.limits.uses_host_memory
                && self.open_devices().any(|(at, own)| is_uploading(at, own))
            {
                self.sync_where(is_uploading, None)?;
            }
            self.bring_to(place, &vector.storage())?;
        }
        for storage in vectors.iter().filter(|(_, is_written)| *is_written).map(|(vector, _)| vector.storage()) {
            storage.copies.borrow_mut().written_on(place, self.serial);
            writes.push(storage.id);
        }
        self.launches += 1;
        let (number, queue, is_timed) = (self.launches, self.queue, self.times_launches);
        self.on(place, |device| {
            let time = device.timings.kernel(&device.program_names[program.id]);
            time.launches += 1;
            time.footprint += traffic.unwrap_or_else(|| footprint(vectors.iter().map(|(vector, _)| *vector)));
            time.bytes = time.bytes.zip(traffic).map(|(earlier, more)| earlier + more);
            device.may_have_failed |= program.can_fail;
            device.may_have_strayed |= may_crash;
            device.pending.push(Pending { number, queue, tag, writes });
            device.queue(&Request::Launch(QueuedLaunch {
                program: program.id,
                number,
                grid,
                is_timed,
                threads: grid.iter().fold(block, |all, size| all.saturating_mul((*size).into())),
                vectors: vectors.iter().map(|(vector, is_written)| (vector.storage_id(), *is_written)).collect(),
                scalars,
                foreign,
                watch,
            }))
        })?;
        if number >= MOST_PENDING { self.sync() } else { Ok(()) }
    }

    fn can_stop(&mut self, place: usize) -> Result<bool, Error> {
        if self.device(place)?.can_stop.is_none() {
            self.sync_device(place)?;
            let answer = self.call(place, &Request::CanStop)?;
            self.device(place)?.can_stop = Some(matches!(answer, Ok(Answer::Flag(true))));
        }
        Ok(self.device(place)?.can_stop == Some(true))
    }

    /// A device's loss must be told even when another error comes first, so the next sync tells it.
    pub(crate) fn first_error(&mut self, first: Result<(), Error>, second: Result<(), Error>) -> Result<(), Error> {
        match (first, second) {
            (Err(first), Err(loss @ Error::DeviceLost(_))) => {
                self.untold.push(loss);
                Err(first)
            }
            (first, second) => first.and(second),
        }
    }

    /// Tries every open device, and gives the first error.
    pub(crate) fn each_device(
        &mut self,
        mut visit: impl FnMut(&mut Self, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut result = Ok(());
        for place in 0..self.devices.len() {
            if self.devices[place].1.as_ref().is_some_and(|device| !device.is_opening) {
                let visited = visit(self, place);
                result = self.first_error(result, visited);
            }
        }
        result
    }

    /// Sends what is waiting to be batched, before the caller turns to something slow.
    pub fn submit(&mut self) -> Result<(), Error> {
        self.release_dropped()?;
        self.each_device(|runtime, place| runtime.on(place, |device| device.link.flush()))
    }

    /// What kernels in C had printed by the last sync.
    pub fn take_printed(&mut self) -> String {
        self.devices.iter_mut().filter_map(|(_, device)| Some(std::mem::take(&mut device.as_mut()?.printed))).collect()
    }

    /// What the last sync brought of a watched launch.
    pub fn take_observed(&mut self) -> Option<Observed> {
        self.devices.iter_mut().find_map(|(_, device)| device.as_mut()?.observed.take())
    }

    /// Exchanges each device's record of kernels and new vectors for another, which may start empty.
    pub fn swap_record(&mut self, others: &mut Vec<Timings>) {
        others.resize(self.devices.len(), Timings::default());
        for (device, other) in
            self.devices.iter_mut().zip(others).filter_map(|((_, own), other)| Some((own.as_mut()?, other)))
        {
            std::mem::swap(&mut device.timings.kernels, &mut other.kernels);
            std::mem::swap(&mut device.timings.vectors_made, &mut other.vectors_made);
            std::mem::swap(&mut device.timings.bytes_made, &mut other.bytes_made);
        }
    }

    pub fn has_pending_launches(&self) -> bool {
        self.devices.iter().any(|(_, device)| device.as_ref().is_some_and(|device| !device.pending.is_empty()))
    }

    /// Gives the timings of each device that ran a kernel, and starts afresh.
    pub fn end_cell(&mut self) -> Vec<Timings> {
        (self.saved, self.times_launches) = (None, true);
        let released = self.release_dropped().and_then(|()| self.empty_pools()).and_then(|()| self.submit());
        self.untold.extend(released.err());
        let devices = self.devices.iter_mut().filter_map(|(_, device)| device.as_mut());
        let timings =
            devices.map(|open| Timings { device: open.info.name.clone(), ..std::mem::take(&mut open.timings) });
        timings.filter(|timings| !timings.kernels.is_empty()).collect()
    }
}

pub(crate) fn refusal(failure: Failure) -> Error {
    match failure {
        Failure::Refused(why) | Failure::Fatal(why) => Error::Refused(why),
        Failure::OutOfMemory { .. } => Error::Refused("the device is out of memory".into()),
        Failure::Abandoned => Error::interrupted(),
        Failure::Rejected(log) => Error::Rejected(log),
    }
}
