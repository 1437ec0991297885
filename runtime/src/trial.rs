//! Work that must leave no trace. During a trial, an older vector is given a stand-in before it is first written. Its own
//! storage is never touched, so putting that back needs no device, and cannot fail or be interrupted.

use std::rc::Rc;

use crate::protocol::Command;
use crate::vector::Storage;
use crate::{Error, Placement, Runtime, Vector};

/// A few times the largest caches.
const FLUSHED_ON_A_GPU: u64 = 256 << 20;
const FLUSHED_ELSEWHERE: u64 = 64 << 20;
/// They keep it busy while the host prepares the work. On an idle GPU, a kernel's time would include its launch.
const FLUSHES_ON_A_GPU: u32 = 4;

pub(crate) struct Trial {
    began: u64,
    placement: Placement,
    stand_ins: Vec<StandIn>,
    /// Written to empty the device's caches.
    ballast: Option<Vector>,
}

#[derive(Clone)]
struct StandIn {
    vector: Vector,
    original: Rc<Storage>,
    copy: Rc<Storage>,
}

impl Runtime {
    /// `placement` is where the work is expected to run.
    pub fn begin_trial(&mut self, placement: Placement) {
        let began = self.moment();
        self.trials.push(Trial { began, placement, stand_ins: vec![], ballast: None });
    }

    pub fn is_in_trial(&self) -> bool {
        !self.trials.is_empty()
    }

    pub fn end_trial(&mut self) {
        for StandIn { vector, original, .. } in self.trials.pop().into_iter().flat_map(|trial| trial.stand_ins) {
            vector.set_storage(original);
        }
    }

    /// Queues what gives the stand-ins their first contents again, and then empties the device's caches.
    pub fn restart_trial(&mut self) -> Result<(), Error> {
        let Some(Trial { placement, stand_ins, ballast, .. }) = self.trials.last() else { return Ok(()) };
        let (placement, stand_ins, ballast) = (placement.clone(), stand_ins.clone(), ballast.clone());
        for StandIn { vector, original, copy } in stand_ins {
            self.copy(&placement, &original, &copy)?;
            vector.set_storage(copy);
        }
        let bytes = if placement.device.is_gpu { FLUSHED_ON_A_GPU } else { FLUSHED_ELSEWHERE };
        let ballast = ballast.map_or_else(|| self.vector_on_device(&placement, 1, bytes, false), Ok)?;
        let device_id = self.enter(&placement)?;
        for _ in 0..if placement.device.is_gpu { FLUSHES_ON_A_GPU } else { 1 } {
            self.clear_on(device_id, &ballast.storage())?;
        }
        self.trials.last_mut().into_iter().for_each(|trial| trial.ballast = Some(ballast.clone()));
        Ok(())
    }

    /// Gives the vector a stand-in, if it needs one, before a write or a swap. That is made where the writer runs, or for
    /// the host's writes where the trial does.
    pub fn protect(&mut self, vector: &Vector, writer: Option<&Placement>) -> Result<(), Error> {
        let original = vector.storage();
        if let Some(trial) = self.trials.last().filter(|trial| original.born < trial.began) {
            let placement = writer.unwrap_or(&trial.placement).clone();
            let copy = self.vector_on_device(&placement, 1, original.bytes.get(), false)?.storage();
            self.copy(&placement, &original, &copy)?;
            vector.set_storage(copy.clone());
            let stand_in = StandIn { vector: vector.clone(), original, copy };
            self.trials.last_mut().into_iter().for_each(|trial| trial.stand_ins.push(stand_in.clone()));
        }
        Ok(())
    }

    pub(crate) fn copy(&mut self, placement: &Placement, from: &Storage, to: &Storage) -> Result<(), Error> {
        let (device_id, bytes) = (self.enter(placement)?, from.bytes.get());
        self.bring_to(device_id, from)?;
        self.note_leaving(to);
        self.allocate_on(device_id, to, true)?;
        to.copies.borrow_mut().written_on(device_id, self.serial);
        self.on(device_id, |device| {
            device.allow_for_transfer(bytes / 2);
            if bytes == 0 {
                Ok(())
            } else {
                device.enqueue(Command::Copy { from: from.id, to: to.id, bytes: bytes as usize })
            }
        })
    }
}
