//! Going on in a child of `fork`, which has none of its parent's threads and must leave its workers and memory alone.

use std::mem::{forget, replace, take};

use crate::{Error, Runtime, Side};

impl Runtime {
    /// The vectors that the host has are kept, each as a copy of its own. Those that only a device has are lost.
    pub fn go_on_after_fork(&mut self) -> Result<(), Error> {
        self.catalogue.forget_links();
        self.devices.iter_mut().for_each(|slot| forget((slot.device.take(), take(&mut slot.memory))));
        forget((self.nvrtc.take(), take(&mut self.host_memory), self.dropped.take()));
        (self.launches, self.unreported) = (0, vec![]);
        let (mut borrowed, all) = (vec![], self.all_storage());
        for storage in &all {
            let copies = &mut *storage.copies.borrow_mut();
            let mut holders = take(&mut copies.current_on).into_iter();
            let is_in_host_memory = holders.any(|holder| self.devices[holder].info.limits.uses_host_memory);
            let home = copies.home.as_ref().filter(|home| home.owner.is_some() && home.address.side == Side::Host);
            let home = home.filter(|home| !home.is_withdrawn).map(|home| home.address.start);
            borrowed.extend(home.map(|start| (storage, start)));
            copies.host_is_current = home.is_none() && (copies.host_is_current || is_in_host_memory);
            match &mut copies.host {
                // Other code has its address, so it stays where it is.
                Some(host) if copies.host_is_current && copies.home.is_some() => {
                    copies.home.iter_mut().for_each(|home| home.owner = Some(Box::new(())));
                    borrowed.push((storage, host.memory.pointer() as u64));
                    forget(copies.host.take());
                    copies.host_is_current = false;
                }
                Some(host) if copies.host_is_current => {
                    let mut own = self.host_memory.zeros(host.extent.bytes)?;
                    own.memory.bytes_mut().copy_from_slice(host.memory.bytes());
                    forget(replace(host, own));
                }
                host => forget(host.take()),
            }
        }
        let cpu = self.device_at(Side::Host)?;
        for (storage, start) in borrowed {
            let device_id = self.ready_device(&cpu)?;
            storage.copies.borrow_mut().home.iter_mut().for_each(|home| home.device = Some(device_id));
            self.lend_to(device_id, storage, start)?;
        }
        Ok(())
    }
}
