//! What a device has been asked to do, but has not been seen to finish. If its worker ends, this is what is in doubt.

use std::collections::HashMap;

use crate::{Queue, StorageId};

/// What gives a device's copy of a vector its first contents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fill {
    Zeros,
    Upload,
}

#[derive(Default)]
pub(crate) struct Unconfirmed {
    fills: HashMap<StorageId, (Fill, Queue)>,
    /// A bit for each queue that has a fill or a checked launch, and for each that has an upload.
    queues_with_work: u32,
    queues_with_uploads: u32,
}

impl Unconfirmed {
    pub fn add_fill(&mut self, storage: StorageId, fill: Fill, queue: Queue) {
        self.fills.insert(storage, (fill, queue));
        self.add_work(queue);
        self.queues_with_uploads |= u32::from(fill == Fill::Upload) << queue;
    }

    pub fn add_work(&mut self, queue: Queue) {
        self.queues_with_work |= 1 << queue;
    }

    pub fn has_work(&self, queue: Queue) -> bool {
        self.queues_with_work >> queue & 1 != 0
    }

    pub fn has_upload(&self, queue: Queue) -> bool {
        self.queues_with_uploads >> queue & 1 != 0
    }

    pub fn fill_of(&self, storage: StorageId) -> Option<Fill> {
        self.fills.get(&storage).map(|(fill, _)| *fill)
    }

    pub fn forget_fill(&mut self, storage: StorageId) {
        self.fills.remove(&storage);
    }

    pub fn confirm(&mut self, queue: Queue) {
        self.fills.retain(|_, (_, own)| *own != queue);
        self.queues_with_work &= !(1 << queue);
        self.queues_with_uploads &= !(1 << queue);
    }
}
