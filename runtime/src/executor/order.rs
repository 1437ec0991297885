//! Orders the work of different queues by the vectors that it touches. With one queue it asks nothing of the device.

use std::collections::HashMap;

use crate::StorageId;
use crate::backend::{Backend, Outcome};
use crate::protocol::Queue;

/// A run of work on one queue, numbered since the device was last idle. The back end marks the end of each.
type Stretch = usize;

#[derive(Default)]
struct Uses {
    write: Option<Stretch>,
    /// The latest use on each queue since the last write, including that write itself.
    all: Vec<Stretch>,
}

#[derive(Default)]
pub struct Order {
    current: Queue,
    /// The queue of each stretch that has ended.
    ended: Vec<Queue>,
    uses: HashMap<StorageId, Uses>,
}

impl Order {
    fn queue_of(&self, stretch: Stretch) -> Queue {
        self.ended.get(stretch).copied().unwrap_or(self.current)
    }

    pub fn enter(&mut self, backend: &mut dyn Backend, queue: Queue) -> Outcome<()> {
        if queue != self.current {
            backend.switch(queue)?;
            self.ended.push(std::mem::replace(&mut self.current, queue));
        }
        Ok(())
    }

    /// Makes the current queue wait for whatever must come before this use.
    pub fn admit(&mut self, backend: &mut dyn Backend, storage: StorageId, writes: bool) -> Outcome<()> {
        let Uses { write, mut all } = self.uses.remove(&storage).unwrap_or_default();
        let (now, is_elsewhere) = (self.ended.len(), |stretch: &Stretch| self.queue_of(*stretch) != self.current);
        let has_waited = !all.iter().all(is_elsewhere);
        all.retain(is_elsewhere);
        if writes {
            all.drain(..).try_for_each(|stretch| backend.wait_for(stretch))?;
        } else if let Some(stretch) = write.filter(|_| !has_waited) {
            backend.wait_for(stretch)?;
        }
        all.push(now);
        self.uses.insert(storage, Uses { write: if writes { Some(now) } else { write }, all });
        Ok(())
    }

    /// Frees storage on the queue that last used it, so that no other queue is held up.
    pub fn free(&mut self, backend: &mut dyn Backend, storage: StorageId) -> Outcome<()> {
        if let Some(last) = self.uses.get(&storage).and_then(|uses| uses.all.last().copied()) {
            self.enter(backend, self.queue_of(last))?;
            self.admit(backend, storage, true)?;
            self.uses.remove(&storage);
        }
        backend.free(storage)
    }

    /// Forgets every use. Call this once the device is idle.
    pub fn forget(&mut self) {
        self.ended.clear();
        self.uses.clear();
    }
}
