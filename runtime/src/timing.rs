//! Where a cell's time went on one device, in milliseconds.

#[derive(Clone, Debug, Default)]
pub struct Timings {
    pub device: String,
    pub compile: f64,
    pub upload: Transfer,
    pub download: Transfer,
    /// On the device, those for partial results included.
    pub vectors_made: u64,
    pub bytes_made: u64,
    /// How often the host has waited for launches, and how many launches were replayed.
    pub waits: u64,
    pub replayed: u64,
    /// The waits that were for a replay.
    pub replays: u64,
    /// The time of the replayed batches that has not been shared out among their kernels yet.
    pub(crate) in_batches: f64,
    /// In the order of their first launches.
    pub kernels: Vec<KernelTime>,
    /// On a cluster, whose kernels' times are those of its slowest rank.
    pub traffic: Option<crate::Traffic>,
    /// The storage that has gone from one vector to another, there.
    pub(crate) reused: std::collections::HashSet<crate::StorageId>,
}

#[derive(Clone, Debug, Default)]
pub struct Transfer {
    pub milliseconds: f64,
    pub bytes: u64,
}

#[derive(Clone, Debug)]
pub struct KernelTime {
    pub name: String,
    pub launches: u64,
    pub milliseconds: f64,
    /// If the traffic of every launch is known.
    pub bytes: Option<u64>,
    /// Where the traffic is not known, each of a launch's vectors counts once.
    pub footprint: u64,
}

impl KernelTime {
    pub(crate) fn count(&mut self, launches: u64, traffic: Option<u64>, footprint: u64) {
        self.launches += launches;
        self.footprint += launches * footprint;
        self.bytes = self.bytes.zip(traffic).map(|(earlier, each)| earlier + launches * each);
    }
}

impl Timings {
    pub(crate) fn without_stale_storage(mut self) -> Timings {
        let copies = self.traffic.iter_mut().flat_map(|own| &mut own.copies);
        copies.for_each(|copy| _ = copy.storage.take_if(|own| self.reused.contains(own)));
        self
    }

    pub(crate) fn kernel(&mut self, name: &str) -> &mut KernelTime {
        let position = self.kernels.iter().position(|kernel| kernel.name == name).unwrap_or_else(|| {
            self.kernels.push(KernelTime {
                name: name.into(),
                launches: 0,
                milliseconds: 0.0,
                bytes: Some(0),
                footprint: 0,
            });
            self.kernels.len() - 1
        });
        &mut self.kernels[position]
    }
}
