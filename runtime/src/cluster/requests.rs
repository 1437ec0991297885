//! What the runtime can ask of a cluster, beyond what it can ask of any device.

use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::PathBuf;
use std::rc::Rc;

use super::orders::{FilePlace, Member, Start, Task};
use crate::link::Broken;
use crate::placement::DeviceId;
use crate::protocol::{Answer, Command};
use crate::runtime::refusal;
use crate::{DeviceInfo, Error, Placement, Runtime, StorageId, Vector, platform};

fn range_of(vector: &Vector) -> std::ops::Range<u64> {
    vector.byte_range().start as u64..vector.byte_range().end as u64
}

/// The ranks may have another working directory, and the file a temporary name.
fn place_in(file: &File, offset: u64, is_new: bool) -> std::io::Result<FilePlace> {
    let (path, found): (PathBuf, _) =
        (std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?, file.metadata()?);
    Ok(FilePlace { path, offset, length: found.len(), modified: found.modified().ok().filter(|_| !is_new) })
}

impl Runtime {
    /// `socket` is for `Start::Join`.
    pub fn start_cluster(&mut self, start: Start, socket: Option<BorrowedFd>) -> Result<Rc<DeviceInfo>, Error> {
        if self.catalogue.cluster().is_some() {
            return Err(Error::Refused("a cluster is running already; `%cluster stop` ends it".into()));
        }
        let mut link = self.catalogue.new_link(None)?;
        link.grace = crate::device::CLUSTER_GRACE;
        let reply =
            link.send(Command::StartCluster((start, platform::rank_program()?)), socket).and_then(|()| link.receive());
        let device = match reply {
            Ok(Ok(Answer::Devices(mut devices))) if link.stops == 0 && !devices.is_empty() => {
                Rc::new(devices.remove(0))
            }
            Ok(Err(failure)) => return Err(refusal(failure)),
            Ok(Ok(_)) | Err(Broken::Unresponsive) => return Err(Error::interrupted()),
            Err(Broken::Ended(cause)) => return Err(Error::Refused(cause)),
        };
        self.catalogue.add_cluster(device.clone(), link);
        self.ready_device(&device).map(|_| device)
    }

    fn cluster_id(&mut self) -> Result<DeviceId, Error> {
        let cluster = self.catalogue.find(crate::Kind::Mpi.name())?;
        self.ready_device(&cluster)
    }

    fn ask_cluster(&mut self, task: Task) -> Result<Answer, Error> {
        let device_id = self.cluster_id()?;
        self.device(device_id)?.is_busy = true;
        self.call(device_id, Command::Cluster(task))?.map_err(refusal)
    }

    pub fn census(&mut self) -> Result<Vec<Member>, Error> {
        self.release_dropped().and_then(|()| self.empty_pools())?;
        Ok(if let Answer::Members(all) = self.ask_cluster(Task::Census)? { all } else { vec![] })
    }

    /// The vectors that would be lost with the cluster.
    pub fn only_on_the_cluster(&mut self) -> Result<Vec<StorageId>, Error> {
        let device_id = self.cluster_id()?;
        self.release_dropped()?;
        let all = self.all_storage().into_iter();
        Ok(all
            .filter(|own| own.copies.borrow().is_only_on(device_id) && own.bytes.get() > 0)
            .map(|own| own.id)
            .collect())
    }

    /// Brings the vectors that only the ranks hold to the host first, except those that are `abandoned`.
    pub fn stop_cluster(&mut self, abandoned: &[StorageId]) -> Result<(), Error> {
        let device_id = self.cluster_id()?;
        for storage in self.all_storage().into_iter().filter(|own| own.copies.borrow().is_only_on(device_id)) {
            if abandoned.contains(&storage.id) {
                // An older copy would pass for the vector.
                storage.copies.borrow_mut().current_on.clear();
            } else {
                self.bring_to_host(&storage)?;
            }
        }
        self.ask_cluster(Task::Stop)?;
        self.reset_device(device_id, Broken::Ended(String::new()));
        Ok(())
    }

    /// Waits for the work so far, and then for a task that reads some vectors and fills others.
    fn collective(&mut self, task: Task, read: &[&Vector], filled: &[&Vector]) -> Result<Answer, Error> {
        let device_id = self.cluster_id()?;
        // The ranks need their memory for what is about to arrive.
        self.release_dropped().and_then(|()| self.empty_pools())?;
        read.iter()
            .try_for_each(|own| own.storage().admit(false).and_then(|()| self.bring_to(device_id, &own.storage())))?;
        self.sync()?;
        let bytes = read.iter().chain(filled).map(|own| own.storage_bytes()).sum();
        self.device(device_id)?.allow_for_transfer(bytes);
        let answer = self.ask_cluster(task)?;
        filled.iter().for_each(|own| own.storage().copies.borrow_mut().written_on(device_id, self.serial));
        Ok(answer)
    }

    /// The vector's contents must not be used again.
    pub fn discard_on_ranks(&mut self, vector: &Vector) -> Result<(), Error> {
        let device_id = self.cluster_id()?;
        self.counts.interventions += 1;
        self.on(device_id, |device| device.enqueue(Command::Cluster(Task::Discard(vector.storage_id()))))
    }

    /// These five are the tasks of the same names.
    pub fn split_among_ranks(&mut self, from: &Vector, to: &Vector) -> Result<(), Error> {
        let task = Task::Split { from: from.storage_id(), range: range_of(from), to: to.storage_id() };
        self.collective(task, &[from], &[to]).map(drop)
    }

    pub fn join_from_ranks(&mut self, from: &Vector, counts: Option<&Vector>, to: &Vector) -> Result<(), Error> {
        let (counts, element_bytes) = (counts.map(Vector::storage_id), range_of(to).end / to.length().max(1));
        let task = Task::Join { from: from.storage_id(), counts, element_bytes, to: to.storage_id() };
        self.collective(task, &[from], &[to]).map(drop)
    }

    pub fn total_over_ranks(&mut self, counts: &Vector) -> Result<(), Error> {
        self.collective(Task::Total(counts.storage_id()), &[counts], &[counts]).map(drop)
    }

    pub fn transpose_among_ranks(&mut self, from: &Vector, to: &Vector) -> Result<(), Error> {
        self.collective(Task::Transpose { from: from.storage_id(), to: to.storage_id() }, &[from], &[to]).map(drop)
    }

    pub fn deal_among_ranks(&mut self, keys: &Vector, pairs: &[[&Vector; 2]]) -> Result<(), Error> {
        let vectors = pairs.iter().map(|pair| pair.map(Vector::storage_id)).collect();
        let (task, filled): (_, Vec<_>) = (
            Task::Deal { keys: keys.storage_id(), count: keys.length(), vectors },
            pairs.iter().map(|[_, to]| *to).collect(),
        );
        self.collective(task, &[keys], &filled).map(drop)
    }

    /// Whether the vector's contents are on a cluster, and nowhere else.
    pub fn is_only_on_ranks(&self, vector: &Vector) -> bool {
        self.only_holder(vector).is_some_and(|own| self.devices[own].info.limits.ranks.is_some())
    }

    /// Changes a small part of a vector that `is_only_on_ranks`, and leaves the rest there.
    pub(crate) fn change_on_ranks<T>(
        &mut self,
        part: &Vector,
        change: impl FnOnce(&mut [u8]) -> T,
    ) -> Result<T, Error> {
        let mut bytes = self.peek(part)?;
        let result = change(&mut bytes);
        self.collective(Task::Change(part.storage_id(), range_of(part).start, bytes), &[], &[part]).map(|_| result)
    }

    /// Has each rank read its part of a vector from a file. It is `None` if some rank cannot open that file.
    pub fn read_on_ranks(
        &mut self,
        cluster: &Placement,
        (file, offset): (&File, u64),
        element_bytes: usize,
        length: u64,
    ) -> Result<Option<Vector>, Error> {
        let vector = self.vector_on_device(cluster, element_bytes, length, false)?;
        let task = Task::ReadFile { to: vector.storage_id(), place: place_in(file, offset, false)? };
        Ok(matches!(self.collective(task, &[], &[&vector])?, Answer::Flag(true)).then_some(vector))
    }

    /// Has each rank write its part of a vector to a new file, which is long enough. Says whether all could open it.
    pub fn write_on_ranks(&mut self, vector: &Vector, file: &File, offset: u64) -> Result<bool, Error> {
        let task = Task::WriteFile {
            from: vector.storage_id(),
            range: range_of(vector),
            place: place_in(file, offset, true)?,
        };
        Ok(matches!(self.collective(task, &[vector], &[])?, Answer::Flag(true)))
    }
}
