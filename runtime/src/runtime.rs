//! The runtime: selecting a device, starting its worker, and tidying up between cells.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::{Rc, Weak};

use crate::device::Device;
use crate::device_memory::{DeviceMemory, KEPT_EMPTY_BYTES};
use crate::host_memory::HostMemory;
use crate::link::{Broken, Link};
use crate::placement::DeviceId;
use crate::protocol::{Command, Failure, Reply};
use crate::recording::Recording;
use crate::trial::Trial;
use crate::vector::{Copies, Storage};
use crate::{
    Catalogue, DeviceInfo, Error, Hosting, Interrupt, Kind, Observed, Placement, StorageId, Timings, Vector, platform,
};

/// A device that has been used, with what lasts from one of its workers to the next.
pub(crate) struct Slot {
    pub info: Rc<DeviceInfo>,
    /// `None` while it has no worker.
    pub device: Option<Device>,
    pub memory: DeviceMemory,
}

impl Slot {
    pub fn open_device(&self) -> Option<&Device> {
        self.device.as_ref().filter(|device| !device.is_opening)
    }
}

/// These only ever rise, so that a caller can tell what a stretch of its code has done.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub launches: u64,
    /// The times that the host has waited, or has dealt with a vector's contents.
    pub interventions: u64,
    /// The waits that have ended in an error, after which some launches may not have run.
    pub failed_waits: u64,
}

pub struct Runtime {
    pub catalogue: Catalogue,
    /// A device keeps its position here.
    pub(crate) devices: Vec<Slot>,
    pub(crate) host_memory: HostMemory,
    pub(crate) selected: Option<Rc<DeviceInfo>>,
    pub(crate) was_selected: bool,
    /// What `SPOC_DEVICE` says.
    default_selector: Option<String>,
    pub(crate) nvrtc: Option<Link>,
    pub(crate) storage: HashMap<StorageId, Weak<Storage>>,
    pub(crate) dropped: Rc<RefCell<Vec<(StorageId, Copies)>>>,
    /// The vectors with homes that have been copied elsewhere, and those that have been swapped with one.
    pub(crate) away: BTreeMap<StorageId, Rc<Storage>>,
    pub(crate) swapped: Vec<Vector>,
    pub(crate) serial: u64,
    /// Since every device was last idle.
    pub(crate) launches: u32,
    /// Errors that arose where they could not be returned. The next sync returns them.
    pub(crate) unreported: Vec<Error>,
    /// The innermost last.
    pub(crate) trials: Vec<Trial>,
    /// For the notebook to take. Each is given once.
    pub warnings: Vec<String>,
    warned: HashSet<String>,
    pub(crate) cells_ended: u64,
    pub(crate) recording: Option<Recording>,
    pub counts: Counts,
}

impl Runtime {
    pub fn new(hosting: Hosting, interrupt: &Interrupt) -> Runtime {
        platform::allow_many_descriptors();
        Runtime {
            catalogue: Catalogue::new(hosting, interrupt),
            devices: vec![],
            host_memory: HostMemory::default(),
            selected: None,
            was_selected: false,
            default_selector: std::env::var("SPOC_DEVICE").ok().filter(|selector| !selector.is_empty()),
            nvrtc: None,
            storage: HashMap::new(),
            dropped: Rc::default(),
            away: BTreeMap::new(),
            swapped: vec![],
            serial: 0,
            launches: 0,
            unreported: vec![],
            trials: vec![],
            warnings: vec![],
            warned: HashSet::new(),
            cells_ended: 0,
            recording: None,
            counts: Counts::default(),
        }
    }

    /// Starts the drivers and the default device, so that the first cell need not.
    pub fn warm_up(&mut self) -> Result<(), Error> {
        Kind::ALL.into_iter().try_for_each(|kind| self.catalogue.start(kind))?;
        let selected = self.selected()?;
        let device_id = self.id_of(&selected);
        self.start_worker(device_id)
    }

    /// The device that the user has chosen, or else the best one.
    pub fn selected(&mut self) -> Result<Rc<DeviceInfo>, Error> {
        let info = match (&self.selected, &self.default_selector) {
            (Some(info), _) => return Ok(info.clone()),
            (None, None) => {
                let (best, warnings) = self.catalogue.best()?;
                warnings.into_iter().for_each(|warning| self.warn_once(warning));
                best
            }
            (None, Some(selector)) => self.catalogue.find(selector).map_err(|error| match error {
                Error::Refused(why) => Error::Refused(format!("SPOC_DEVICE: {why}")),
                other => other,
            })?,
        };
        Ok(self.selected.insert(info).clone())
    }

    pub fn select(&mut self, device: Rc<DeviceInfo>) {
        (self.selected, self.was_selected) = (Some(device), true);
    }

    /// Whether the user has said which device to use.
    pub fn has_a_chosen_device(&self) -> bool {
        self.was_selected || self.default_selector.is_some()
    }

    /// `None` unless the selected device has been started.
    pub(crate) fn selected_id(&self) -> Option<DeviceId> {
        let selected = self.selected.as_ref()?;
        self.devices.iter().position(|slot| Rc::ptr_eq(&slot.info, selected) && slot.device.is_some())
    }

    fn id_of(&mut self, info: &Rc<DeviceInfo>) -> DeviceId {
        self.devices.iter().position(|slot| Rc::ptr_eq(&slot.info, info)).unwrap_or_else(|| {
            self.devices.push(Slot { info: info.clone(), device: None, memory: DeviceMemory::default() });
            self.devices.len() - 1
        })
    }

    /// Starts a worker in the background, unless the device has one.
    pub(crate) fn start_worker(&mut self, device_id: DeviceId) -> Result<(), Error> {
        if self.devices[device_id].device.is_none() {
            let info = self.devices[device_id].info.clone();
            self.serial += 1;
            self.devices[device_id].device =
                Some(Device::open(info.clone(), self.catalogue.worker_for(&info)?, self.serial));
            self.start_compiler(&info)?;
        }
        Ok(())
    }

    /// Waits until the device is ready for work.
    pub(crate) fn ready_device(&mut self, info: &Rc<DeviceInfo>) -> Result<DeviceId, Error> {
        let device_id = self.id_of(info);
        if self.devices[device_id].device.as_ref().is_some_and(|device| device.has_abandoned_work) {
            self.replace_worker(device_id)?;
        }
        self.wake(device_id).map(|()| device_id)
    }

    /// Waits until the device has a worker that knows of every vector in its memory.
    pub(crate) fn wake(&mut self, device_id: DeviceId) -> Result<(), Error> {
        self.start_worker(device_id)?;
        if !self.device(device_id)?.is_opening {
            return Ok(());
        }
        let opened = self.on(device_id, |device| device.link.receive())?.map_err(refusal);
        let restored = opened.and_then(|_| self.restore_slabs(device_id));
        match restored {
            Ok(()) => self.device(device_id)?.is_opening = false,
            Err(_) => self.devices[device_id].device = None,
        }
        restored
    }

    pub(crate) fn device(&mut self, device_id: DeviceId) -> Result<&mut Device, Error> {
        self.devices[device_id].device.as_mut().ok_or(Error::VectorLost)
    }

    pub(crate) fn open_devices(&self) -> impl Iterator<Item = (DeviceId, &Device)> {
        self.devices.iter().enumerate().filter_map(|(device_id, slot)| Some((device_id, slot.open_device()?)))
    }

    pub(crate) fn running_devices(&mut self) -> impl Iterator<Item = &mut Device> {
        self.devices.iter_mut().filter_map(|slot| slot.device.as_mut())
    }

    pub(crate) fn warn_once(&mut self, warning: String) {
        if self.warned.insert(warning.clone()) {
            self.warnings.push(warning);
        }
    }

    /// Readies the device, and has the commands that follow go on that queue.
    pub(crate) fn enter(&mut self, placement: &Placement) -> Result<DeviceId, Error> {
        let device_id = self.ready_device(&placement.device)?;
        self.release_dropped()?;
        self.on(device_id, |device| device.use_queue(placement.queue)).map(|()| device_id)
    }

    /// Talks to a device's worker, and tidies up if that turns out to be gone.
    pub(crate) fn on<T>(
        &mut self,
        device_id: DeviceId,
        talk: impl FnOnce(&mut Device) -> Result<T, Broken>,
    ) -> Result<T, Error> {
        talk(self.device(device_id)?).map_err(|broken| self.reset_device(device_id, broken))
    }

    pub(crate) fn call(&mut self, device_id: DeviceId, command: Command) -> Result<Reply, Error> {
        self.on(device_id, |device| device.link.call(command))
    }

    /// A device's loss must be told even when another error comes first, so the next sync tells it.
    pub(crate) fn first_error(&mut self, first: Result<(), Error>, second: Result<(), Error>) -> Result<(), Error> {
        match (first, second) {
            (Err(first), Err(loss @ Error::DeviceLost(_))) => {
                self.unreported.push(loss);
                Err(first)
            }
            (first, second) => first.and(second),
        }
    }

    /// Tries every open device, and gives the first error.
    pub(crate) fn each_device(
        &mut self,
        mut visit: impl FnMut(&mut Self, DeviceId) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut result = Ok(());
        for device_id in 0..self.devices.len() {
            if self.devices[device_id].open_device().is_some() {
                let visited = visit(self, device_id);
                result = self.first_error(result, visited);
            }
        }
        result
    }

    /// Sends what is waiting to be batched, before the caller turns to something slow.
    pub fn submit(&mut self) -> Result<(), Error> {
        self.release_dropped()?;
        self.each_device(|runtime, device_id| runtime.on(device_id, |device| device.link.flush()))
    }

    /// As `submit`. It also renews the safeguards that a loop has worn out.
    pub fn end_phrase(&mut self) -> Result<(), Error> {
        self.release_dropped()?;
        self.each_device(|runtime, device_id| runtime.on(device_id, Device::end_phrase))
    }

    /// What kernels in C had printed by the last sync.
    pub fn take_printed(&mut self) -> String {
        self.running_devices().map(|device| std::mem::take(&mut device.printed)).collect()
    }

    /// What the last sync brought of a watched launch.
    pub fn take_observed(&mut self) -> Option<Observed> {
        self.running_devices().find_map(|device| device.observed.take())
    }

    /// Exchanges each device's record of kernels and new vectors for another, which may start empty.
    pub fn swap_record(&mut self, others: &mut Vec<Timings>) {
        others.resize(self.devices.len(), Timings::default());
        for (device, other) in
            self.devices.iter_mut().zip(others).filter_map(|(slot, other)| Some((slot.device.as_mut()?, other)))
        {
            std::mem::swap(&mut device.timings.kernels, &mut other.kernels);
            std::mem::swap(&mut device.timings.traffic, &mut other.traffic);
            std::mem::swap(&mut device.timings.vectors_made, &mut other.vectors_made);
            std::mem::swap(&mut device.timings.bytes_made, &mut other.bytes_made);
        }
    }

    pub fn has_pending_launches(&self) -> bool {
        self.open_devices().any(|(_, device)| !device.pending.is_empty())
    }

    /// Gives the timings of each device that ran a kernel, and starts afresh.
    pub fn end_cell(&mut self) -> Vec<Timings> {
        self.tidy_up(|memory| memory.retired_bytes() > KEPT_EMPTY_BYTES);
        let devices = self.running_devices();
        let timings =
            devices.map(|open| Timings { device: open.info.name.clone(), ..std::mem::take(&mut open.timings) });
        timings.filter(|timings| !timings.kernels.is_empty()).map(Timings::without_stale_storage).collect()
    }

    /// For when nothing has been asked for a while: other programs get the memory that was being kept for reuse.
    pub fn fall_idle(&mut self) {
        if !self.has_pending_launches() && !self.is_in_trial() {
            self.tidy_up(DeviceMemory::has_slack);
        }
    }

    /// Any error is told by the next sync.
    fn tidy_up(&mut self, should_give_back: impl Fn(&DeviceMemory) -> bool) {
        self.cells_ended += 1;
        let mut result = self.release_dropped().and_then(|()| self.empty_pools());
        for device_id in 0..self.devices.len() {
            let slot = &self.devices[device_id];
            let is_running = slot.open_device().is_some_and(|device| !device.pending.is_empty());
            if result.is_ok() && !is_running && should_give_back(&slot.memory) {
                result = self.give_back_memory(device_id);
            }
        }
        let ended =
            result.and_then(|()| self.each_device(|runtime, device_id| runtime.on(device_id, Device::end_cell)));
        self.recycle_host_memory();
        self.unreported.extend(ended.err().filter(|error| !matches!(error, Error::Interrupted { .. })));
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
