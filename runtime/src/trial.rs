//! Work that must leave no trace. During a trial, an older vector is given a stand-in before it is first written. Its own
//! storage is never touched, so putting that back needs no device, and cannot fail or be interrupted.

use std::rc::Rc;

use crate::protocol::Request;
use crate::vector::Storage;
use crate::{Error, Runtime, Vector};

/// A few times the largest caches.
const FLUSHED_ON_A_GPU: u64 = 256 << 20;
const FLUSHED_ELSEWHERE: u64 = 64 << 20;

pub(crate) struct Trial {
    began: u64,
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
    pub fn begin_trial(&mut self) {
        let began = self.moment();
        self.trials.push(Trial { began, stand_ins: vec![], ballast: None });
    }

    pub fn is_in_trial(&self) -> bool {
        !self.trials.is_empty()
    }

    pub fn end_trial(&mut self) {
        for StandIn { vector, original, .. } in self.trials.pop().into_iter().flat_map(|trial| trial.stand_ins) {
            vector.set_storage(original);
        }
    }

    /// Queues what gives the stand-ins their first contents again, and then empties the selected device's caches.
    pub fn restart_trial(&mut self) -> Result<(), Error> {
        let Some(Trial { stand_ins, ballast, .. }) = self.trials.last() else { return Ok(()) };
        let (stand_ins, ballast) = (stand_ins.clone(), ballast.clone());
        for StandIn { vector, original, copy } in stand_ins {
            self.copy(&original, &copy)?;
            vector.set_storage(copy);
        }
        let bytes = if self.selected()?.is_gpu { FLUSHED_ON_A_GPU } else { FLUSHED_ELSEWHERE };
        let ballast = ballast.map_or_else(|| self.vector_on_device(1, bytes, false), Ok)?;
        let place = self.ready_device()?;
        self.enter_queue(place)?;
        self.clear_on(place, &ballast.storage())?;
        self.trials.last_mut().into_iter().for_each(|trial| trial.ballast = Some(ballast.clone()));
        Ok(())
    }

    /// Before a write to a vector, or a swap.
    pub fn protect(&mut self, vector: &Vector) -> Result<(), Error> {
        let original = vector.storage();
        if self.trials.last().is_some_and(|trial| original.born < trial.began) {
            let copy = self.vector_on_device(1, original.bytes.get(), false)?.storage();
            self.copy(&original, &copy)?;
            vector.set_storage(copy.clone());
            let stand_in = StandIn { vector: vector.clone(), original, copy };
            self.trials.last_mut().into_iter().for_each(|trial| trial.stand_ins.push(stand_in.clone()));
        }
        Ok(())
    }

    /// On the selected device.
    fn copy(&mut self, from: &Storage, to: &Storage) -> Result<(), Error> {
        let (place, bytes) = (self.ready_device()?, from.bytes.get());
        self.enter_queue(place)?;
        self.bring_to(place, from)?;
        self.allocate_on(place, to, false)?;
        to.copies.borrow_mut().written_on(place, self.serial);
        self.on(place, |device| {
            device.allow_for_transfer(bytes / 2);
            if bytes == 0 {
                Ok(())
            } else {
                device.queue(&Request::Copy { from: from.id, to: to.id, bytes: bytes as usize })
            }
        })
    }
}
