//! Going on after a device's worker has ended, by accident or because it is worn out.

use std::rc::{Rc, Weak};
use std::time::Duration;

use crate::device::Device;
use crate::link::Broken;
use crate::placement::DeviceId;
use crate::unconfirmed::Fill;
use crate::vector::Storage;
use crate::{Error, Loss, Runtime};

/// No driver's watchdog is less patient than this.
const SHORTEST_WATCHDOG: Duration = Duration::from_secs(1);

impl Runtime {
    /// Ends the worker, and works out what has become of each vector.
    pub(crate) fn reset_device(&mut self, device_id: DeviceId, broken: Broken) -> Error {
        let Some(device) = self.devices[device_id].device.take() else { return Error::VectorLost };
        let first_unfinished = device.unfinished().next().map(|launch| launch.tag.clone());
        let mut loss = Loss { first_unfinished, ..explain(&device, broken) };
        let (written, in_host_memory) = (device.unfinished_writes(), device.info.limits.uses_host_memory);
        for storage in self.all_storage() {
            let (id, is_written) = (storage.id, written.contains(&storage.id));
            let (fill, is_in_slab) = (device.unconfirmed.fill_of(id), self.devices[device_id].memory.holds(id));
            if fill == Some(Fill::Zeros) && !is_written {
                self.undo_fill(device_id, &storage, Fill::Zeros);
                continue;
            } else if is_in_slab && fill != Some(Fill::Upload) {
                loss.partly_written.extend(is_written.then_some(id));
                continue;
            }
            let copies = &mut *storage.copies.borrow_mut();
            if copies.abandon_copy_on(device_id) {
                let was_saved = device.safeguard.as_ref().is_some_and(|safeguard| safeguard.saved.contains(&id));
                match copies.host {
                    None => loss.lost.push(id),
                    Some(_) if in_host_memory => loss.partly_written.extend(is_written.then_some(id)),
                    Some(_) if was_saved => loss.restored.push(id),
                    Some(_) => loss.rolled_back.push(id),
                }
            }
        }
        if device.info.limits.ranks.is_some() {
            self.catalogue.remove_cluster();
            if self.selected.take_if(|own| Rc::ptr_eq(own, &device.info)).is_some() {
                self.was_selected = false;
                loss.suspicion =
                    Some("the default device is selected again; `%cluster start` makes a new cluster".into());
            }
        }
        let was_open = !device.is_opening;
        self.dismiss(device_id, device);
        // A new context takes a third of a second, which can pass while the user reads the error.
        if was_open && !self.devices[device_id].memory.is_empty() {
            let _ = self.start_worker(device_id);
        }
        Error::DeviceLost(Box::new(loss))
    }

    /// A worker that has died while idle, and took nothing with it, is no reason for the next cell to fail.
    pub fn forget_dead_workers(&mut self) {
        for device_id in 0..self.devices.len() {
            let Some(device) = self.devices[device_id].device.as_mut() else { continue };
            if device.info.limits.ranks.is_none()
                && device.unfinished().next().is_none()
                && !device.link.is_alive()
                && self.all_storage().iter().all(|storage| !storage.copies.borrow().is_only_on(device_id))
            {
                self.reset_device(device_id, Broken::Ended(String::new()));
            }
        }
    }

    /// The device's copy may never have been filled, so the vector goes back to what it was to be filled with.
    pub(crate) fn undo_fill(&mut self, device_id: DeviceId, storage: &Storage, fill: Fill) {
        let copies = &mut *storage.copies.borrow_mut();
        if copies.abandon_copy_on(device_id) && fill == Fill::Zeros {
            copies.host = self.host_memory.zeros(storage.bytes.get()).ok();
            copies.host_is_current = copies.host.is_some();
        }
    }

    /// Gives a healthy device a new worker, unless some vectors have nowhere to wait meanwhile.
    pub(crate) fn replace_worker(&mut self, device_id: DeviceId) -> Result<(), Error> {
        self.sync()?;
        let mut leaving = self.all_storage();
        leaving.retain(|storage| !self.devices[device_id].memory.holds(storage.id));
        for storage in leaving.iter().filter(|storage| storage.copies.borrow().is_only_on(device_id)) {
            match self.bring_to_host(storage) {
                Err(Error::OutOfMemory { .. }) => return Ok(()),
                other => other?,
            }
        }
        leaving.iter().for_each(|storage| _ = storage.copies.borrow_mut().abandon_copy_on(device_id));
        let Some(mut old) = self.devices[device_id].device.take() else { return Ok(()) };
        let (timings, printed) = (std::mem::take(&mut old.timings), std::mem::take(&mut old.printed));
        self.dismiss(device_id, old);
        self.start_worker(device_id)?;
        let new = self.device(device_id)?;
        (new.timings, new.printed) = (timings, printed);
        Ok(())
    }

    /// Waits for the worker's process to end. Its kernels end with it, so the memory that it had kept can go too.
    fn dismiss(&mut self, device_id: DeviceId, mut device: Device) {
        let spares = std::mem::take(&mut device.spares);
        drop(device);
        spares.iter().for_each(|spare| self.devices[device_id].memory.retire(spare.id));
        // With no worker to tell, this cannot fail.
        let _ = self.recycle_slabs(device_id, 0);
    }

    pub(crate) fn all_storage(&self) -> Vec<Rc<Storage>> {
        self.storage.values().filter_map(Weak::upgrade).collect()
    }
}

fn explain(device: &Device, broken: Broken) -> Loss {
    let name = &device.info.name;
    let cause = match broken {
        Broken::Unresponsive if device.info.limits.ranks.is_some() => {
            return Loss {
                cause: "interrupted: the ranks did not stop when asked, so the cluster was ended".into(),
                ..Loss::default()
            };
        }
        Broken::Ended(cause) if device.info.limits.ranks.is_some() => format!("the cluster has ended: {cause}"),
        Broken::Unresponsive => {
            let cause = format!("interrupted: {name} did not stop when asked, so it was reset");
            return Loss { cause, ..Loss::default() };
        }
        Broken::Ended(cause) => format!("{name} failed, and was reset: {cause}"),
    };
    let running = device.running_since.map(|since| since.elapsed());
    let suspicion = running.filter(|time| device.info.limits.has_watchdog && *time >= SHORTEST_WATCHDOG).map(|time| {
        format!(
            "the likely cause is the driver's watchdog, which ends long kernels; these had run for {:.1} s. \
             Split the work into shorter launches, with `flush ()` between them",
            time.as_secs_f64()
        )
    });
    Loss { cause, suspicion, ..Loss::default() }
}
