//! The messages between the runtime and an executor. They hold no pointers, except those that are only for an
//! executor in the same process.

use std::path::PathBuf;

use sarek::Scalar;
use sarek::ir::status::Fault;
use sarek::ir::{FloatMode, Kernel, TensorMap};
use sarek::print::Source;
use sarek::tiles::Schedule;
use serde::{Deserialize, Serialize};

use crate::cluster::orders::{Member, Sharing, Starting, Task, Traffic};
use crate::info::CudaTarget;
use crate::slabs::{Extent, SlabId};
use crate::{DeviceInfo, ForeignLaunch, Kind, Observed, StorageId, Watch};

pub type ProgramId = usize;
/// Work on one queue of a device is done in order. Between queues, only the vectors that it touches order it.
pub type Queue = u8;
pub const QUEUES: Queue = 32;

/// The places in the host's memory to which a GPU's kernels write small results.
pub const RESULT_SLOTS: usize = 32;
pub const RESULT_BYTES: usize = 128;

/// Putting a vector out of a launch's reach costs far more than a launch. So a loop that keeps needing the vector back
/// does it only this many times.
pub const MOST_GUARDS_IN_A_PHRASE: u32 = 4;

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    List(Kind),
    Nvrtc(NvrtcJob),
    WarmNvrtc(CudaTarget),
    Open {
        kind: Kind,
        index: usize,
        is_gpu: bool,
    },
    /// Is answered with the device, which needs no other opening.
    StartCluster(Starting),
    Cluster(Task),
    Load(ProgramId, Code),
    /// Whether a running kernel sees the stop flag.
    CanStop,
    Occupancy(ProgramId),
    /// Comes with the slab in which the host's copy of this storage lies.
    Attach(StorageId, Extent),
    /// For a device that has no slabs.
    Allocate(StorageId, usize),
    /// The answer comes with its descriptor.
    CreateSlab(SlabId, u64),
    /// Comes with the descriptor that an earlier worker gave.
    ImportSlab(SlabId, u64),
    ReleaseSlabs(Vec<SlabId>),
    Place(StorageId, Extent),
    PlaceResult(StorageId),
    /// These five are for an executor in the same process.
    Borrow {
        storage: StorageId,
        start: u64,
        bytes: usize,
    },
    Address(StorageId),
    /// For queue 0.
    UseStream(Option<u64>),
    /// That stream's later work waits for queue 0.
    HoldStream(u64),
    /// Waits for the caller's work too.
    FinishAll,
    /// Is answered when the contents have arrived.
    Move(StorageId, Extent),
    /// Follows each phrase, once its cell has had a launch that may stray.
    EndPhrase,
    /// The host's copy is likely to be uploaded.
    Pin(StorageId),
    /// These three take the bytes from its start.
    Upload(StorageId, usize),
    Download(StorageId, usize),
    Clear(StorageId, usize),
    Copy {
        from: StorageId,
        to: StorageId,
        bytes: usize,
    },
    Free(StorageId),
    /// For the commands that follow.
    UseQueue(Queue),
    Launch(QueuedLaunch),
    /// Comes when the device is idle. It is answered when all is done, or a batch has been stopped.
    Replay(Replay),
    /// Comes with the memory in which to write the number of the latest milestone that has been reached.
    ShareMilestones,
    Milestone {
        number: u64,
        is_urgent: bool,
    },
    /// Waits for one queue, and says whether the device has been stopped or has failed.
    Finish(Queue),
    /// Waits for one queue, and gives these bytes unless the device has been stopped or has failed.
    Fetch(Queue, Peek),
    /// Waits for all work and for this many stops in all, reports, and clears the stop flag.
    Sync {
        stops: u64,
        /// Whether a kernel may have written to the status buffer.
        may_have_failed: bool,
        peek: Option<Peek>,
    },
}

/// A few bytes that come back with a sync.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Peek {
    pub storage: StorageId,
    pub offset: usize,
    pub bytes: usize,
}

impl Command {
    /// The others are queued. If the driver refuses one, the next report says so.
    pub fn wants_answer(&self) -> bool {
        use Command::*;
        match self {
            StartCluster(_) => true,
            Cluster(task) => task.wants_answer(),
            List(_) | Nvrtc(_) | Open { .. } | Load(..) | CanStop | Occupancy(_) | Finish(_) | Sync { .. } => true,
            Allocate(..) | CreateSlab(..) | ImportSlab(..) | Move(..) | Replay(_) | Fetch(..) | Address(_) => true,
            WarmNvrtc(_) | Attach(..) | ReleaseSlabs(_) | Place(..) | PlaceResult(_) | EndPhrase => false,
            ShareMilestones | Milestone { .. } | Borrow { .. } | UseStream(_) | HoldStream(_) | FinishAll => false,
            Pin(_) | Upload(..) | Download(..) | Clear(..) | Copy { .. } | Free(_) | UseQueue(_) | Launch(_) => false,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NvrtcJob {
    pub source: String,
    pub target: CudaTarget,
    pub floats: FloatMode,
    pub wants_ptx: bool,
    /// For the user's own code: the kernels whose symbols are wanted, and its headers.
    pub entries: Vec<String>,
    pub headers: Option<Headers>,
}

/// What the preprocessor is given, and what `#include` finds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Headers {
    /// The source's own is the first.
    pub folders: Vec<PathBuf>,
    /// Each is `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// It changes when any included file does, and so keeps every cache from giving stale code.
    pub digest: [u8; 32],
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Compiled {
    /// A cubin, or PTX.
    pub image: Vec<u8>,
    /// One for each of the job's entries.
    pub symbols: Vec<String>,
    pub warnings: Vec<String>,
}

impl NvrtcJob {
    pub fn generated(source: String, target: CudaTarget, floats: FloatMode) -> NvrtcJob {
        NvrtcJob { source, target, floats, wants_ptx: false, entries: vec![], headers: None }
    }
}

impl Compiled {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.image).trim_end_matches('\0').into()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Code {
    Ir(Kernel),
    OpenCl { source: OpenClSource, block: [u32; 3] },
    Cubin(Cubin),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Cubin {
    pub image: Vec<u8>,
    pub entry: String,
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub schedule: Schedule,
    pub tensor_maps: Vec<TensorMap>,
}

impl Cubin {
    /// `image` is what NVRTC made of the source's text.
    pub fn of(
        Source { entry, block, dynamic_shared_bytes, schedule, tensor_maps, .. }: Source,
        image: Vec<u8>,
    ) -> Cubin {
        Cubin { image, entry, block, dynamic_shared_bytes, schedule, tensor_maps }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OpenClSource {
    pub text: String,
    pub entry: String,
    pub floats: FloatMode,
    /// It has a fence for the whole device, which OpenCL C 1.2 cannot say.
    pub has_device_fence: bool,
    pub headers: Option<Headers>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueuedLaunch {
    pub program: ProgramId,
    /// Counted over all devices, from 1 once they are all idle.
    pub number: u32,
    pub grid: [u32; 3],
    pub threads: u64,
    pub is_timed: bool,
    /// Nothing checks where it writes.
    pub may_stray: bool,
    /// Each with whether it is written.
    pub vectors: Vec<(StorageId, bool)>,
    pub scalars: Vec<Scalar>,
    /// These two are for a cluster. The vectors that are blank have no contents worth moving.
    pub sharing: Sharing,
    pub blank: Vec<StorageId>,
    pub foreign: Option<ForeignLaunch>,
    pub watch: Option<Watch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    Launch(QueuedLaunch),
    Clear(StorageId, usize),
}

/// Work that is done over and over. It goes in batches, and each batch numbers its work from 1.
#[derive(Debug, Serialize, Deserialize)]
pub struct Replay {
    /// Each with the positions of the scalars that change.
    pub round: Vec<(Work, Vec<usize>)>,
    pub rounds_in_a_batch: usize,
    /// The pieces of work in all. The last round may be cut short.
    pub count: usize,
    /// The scalars that change, in the order in which they are needed.
    pub values: Vec<Scalar>,
}

/// Stands for all the programs in a batch that was timed as a whole.
pub const WHOLE_BATCH: ProgramId = ProgramId::MAX;

pub type Reply = Result<Answer, Failure>;

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Done,
    Devices(Vec<DeviceInfo>),
    /// No driver of that kind is installed, or none that has a device: how to get one.
    NoDevices(String),
    Compiled(Compiled),
    Flag(bool),
    Members(Vec<Member>),
    Address(u64),
    Fetched(Option<Vec<u8>>),
    /// The pieces of work before the batch that was stopped, or all of them.
    Replayed(usize),
    Occupancy(Option<crate::Occupancy>),
    Report(Report),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Failure {
    /// In words for the user. The worker goes on.
    Refused(String),
    /// A driver's compiler did not take the code: its log.
    Rejected(String),
    OutOfMemory {
        free: Option<u64>,
    },
    /// Given up because of a stop.
    Abandoned,
    /// The worker cannot go on.
    Fatal(String),
}

impl Failure {
    /// For a call whose failure leaves the device as it was.
    pub fn survivable(self) -> Failure {
        match self {
            Failure::Fatal(why) => Failure::Refused(why),
            other => other,
        }
    }
}

/// What happened since the last sync, with times in milliseconds.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub fault: Option<Fault>,
    pub peeked: Vec<u8>,
    /// Of the latest watched launch.
    pub observed: Option<Box<Observed>>,
    /// A launch that the driver would not start, and why. Later ones were skipped.
    pub refused: Option<(u32, String)>,
    /// Why the driver refused something else. Later launches were skipped for that too.
    pub trouble: Option<String>,
    /// The vectors that were therefore not uploaded or cleared.
    pub unfilled: Vec<StorageId>,
    pub warnings: Vec<String>,
    /// By kernels in C.
    pub printed: String,
    /// Compilation that the driver put off until a launch.
    pub compile: f64,
    /// The driver is still at a compilation that was abandoned, and others would wait for that.
    pub has_abandoned_work: bool,
    pub upload: f64,
    pub download: f64,
    pub kernels: Vec<(ProgramId, f64)>,
    /// These two come from a cluster. While it is halted, it skips every launch.
    pub traffic: Option<Box<Traffic>>,
    pub is_halted: bool,
}

impl Report {
    pub fn add_kernel_time(&mut self, program: ProgramId, milliseconds: f64) {
        match self.kernels.iter_mut().rfind(|(own, _)| *own == program) {
            Some((_, total)) => *total += milliseconds,
            None => self.kernels.push((program, milliseconds)),
        }
    }
}
