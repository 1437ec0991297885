//! What the ranks are told to do, and what they answer.

use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use sarek::ir::Kernel;
use serde::{Deserialize, Serialize};

use crate::protocol::{ProgramId, QueuedLaunch, Replay};
use crate::{DeviceInfo, StorageId};

/// How to get ranks.
#[derive(Debug, Serialize, Deserialize)]
pub enum Start {
    Launch {
        ranks: u32,
        /// A program and its first arguments. With none, it is `mpirun`.
        launcher: Vec<String>,
        /// The selector of each rank's device.
        on: Option<String>,
        timeout: Duration,
    },
    /// This process is rank 0 of a job already. The command comes with a socket to it.
    Join,
}

/// A `Start`, with the program that is to be each rank.
pub type Starting = (Start, Vec<OsString>);

/// How a cluster may share out a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sharing {
    /// Its blocks are dealt out. It is refused if they depend on one another's atomics.
    Dealt,
    /// In that case, the ranks take turns instead.
    DealtOrInTurn,
    /// It also gives the same result each time, so every rank may run a small one for itself.
    Repeatable,
    /// Every rank runs all of it, on vectors of which each has its own version.
    OnEachRank,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Allocate(StorageId, u64),
    Free(StorageId),
    Clear(StorageId),
    Launch(QueuedLaunch),
    /// Bytes for a place that `Overwrite` has readied.
    Put(StorageId, u64, Vec<u8>),
    /// The rest are answered.
    Load(ProgramId, Kernel),
    Overwrite(StorageId, Range<u64>),
    Get(StorageId, Range<u64>),
    Copy(StorageId, StorageId),
    Replay(Replay),
    Finish,
    Drain,
    TakeFault,
    Task(Task),
}

/// Work that only a cluster has. A vector *of each rank* has the same length on all, but not the same contents.
#[derive(Debug, Serialize, Deserialize)]
pub enum Task {
    /// These two are not answered. This one frees the memory that has been taken for copies which are out of date.
    Trim,
    /// Frees the memory of a vector whose contents are of no more use.
    Discard(StorageId),
    Census,
    Stop,
    /// Gives each rank its own piece of a range, in order. The pieces past its end are zeros.
    Split {
        from: StorageId,
        range: Range<u64>,
        to: StorageId,
    },
    /// Puts the ranks' vectors end to end, until `to` is full. `counts` has an `int64` for each, with the number of its
    /// elements that are taken; otherwise all are.
    Join {
        from: StorageId,
        counts: Option<StorageId>,
        element_bytes: u64,
        to: StorageId,
    },
    /// Adds up the ranks' `int64`s.
    Total(StorageId),
    /// Piece `j` of rank `i`'s vector becomes piece `i` of rank `j`'s.
    Transpose {
        from: StorageId,
        to: StorageId,
    },
    /// Each rank has `count` keys in rising order, which are unsigned integers. Every vector has an element for each key,
    /// which goes to the rank where that key would be if all were in order. Equal keys keep their order.
    Deal {
        keys: StorageId,
        count: u64,
        vectors: Vec<[StorageId; 2]>,
    },
    ReadFile {
        to: StorageId,
        place: FilePlace,
    },
    WriteFile {
        from: StorageId,
        range: Range<u64>,
        place: FilePlace,
    },
    /// Changes a few bytes where they are.
    Change(StorageId, u64, Vec<u8>),
}

/// A place in a file that the ranks are to open for themselves.
#[derive(Debug, Serialize, Deserialize)]
pub struct FilePlace {
    pub path: PathBuf,
    pub offset: u64,
    /// These two tell it from another file that a rank's host has under that name. A new file has no time.
    pub length: u64,
    pub modified: Option<SystemTime>,
}

impl Task {
    pub fn wants_answer(&self) -> bool {
        !matches!(self, Task::Trim | Task::Discard(_))
    }
}

impl Order {
    pub fn wants_answer(&self) -> bool {
        use Order::*;
        match self {
            Allocate(..) | Free(_) | Clear(_) | Launch(_) | Put(..) => false,
            Load(..) | Overwrite(..) | Get(..) | Copy(..) | Replay(_) | Finish | Drain | TakeFault => true,
            Task(task) => task.wants_answer(),
        }
    }
}

/// The first thing that rank 0 says, once it has given its version.
#[derive(Debug, Serialize, Deserialize)]
pub struct Greeting {
    pub device: DeviceInfo,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    pub host: String,
    pub process: u32,
    /// Its selector on that host, and its name.
    pub device: [String; 2],
    pub bytes_in_use: u64,
}

/// What has passed between ranks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Traffic {
    /// For each rank, the milliseconds in its kernels, and those in which it has sent, received or waited for others.
    pub times: Vec<[f64; 2]>,
    /// Of vectors' elements, over all the ranks that received them. What goes to every rank counts once for each.
    pub bytes: u64,
    pub messages: u64,
    /// The times that every rank has said whether all is well.
    pub votes: u64,
    pub copies: Vec<WholeCopy>,
}

/// A vector that a kernel's indices could not be shown to need only a part of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WholeCopy {
    /// `None` once its memory has gone to another vector.
    pub storage: Option<StorageId>,
    /// Its name in the kernel.
    pub name: String,
    pub kernel: String,
    pub bytes: u64,
    pub times: u64,
    pub milliseconds: f64,
}

impl Traffic {
    pub fn add(&mut self, later: Traffic) {
        self.times.resize(self.times.len().max(later.times.len()), [0.0; 2]);
        self.times.as_flattened_mut().iter_mut().zip(later.times.as_flattened()).for_each(|(own, more)| *own += more);
        (self.bytes, self.messages) = (self.bytes + later.bytes, self.messages + later.messages);
        self.votes += later.votes;
        later.copies.into_iter().for_each(|copy| self.add_copy(copy));
    }

    pub fn add_copy(&mut self, copy: WholeCopy) {
        let is_alike =
            |own: &&mut WholeCopy| (&own.name, &own.kernel, own.bytes) == (&copy.name, &copy.kernel, copy.bytes);
        match self.copies.iter_mut().find(is_alike) {
            Some(own) => {
                *own = WholeCopy {
                    times: own.times + copy.times,
                    milliseconds: own.milliseconds + copy.milliseconds,
                    ..copy
                }
            }
            None => self.copies.push(copy),
        }
    }

    /// The rank that has spent longest in its kernels.
    pub fn slowest(&self) -> usize {
        (0..self.times.len()).rev().max_by(|a, b| self.times[*a][0].total_cmp(&self.times[*b][0])).unwrap_or(0)
    }
}
