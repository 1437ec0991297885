//! The messages between the runtime and a worker. They hold no pointers.

use std::path::PathBuf;

use sarek::Scalar;
use sarek::ir::status::Fault;
use sarek::ir::{FloatMode, Kernel};
use serde::{Deserialize, Serialize};

use crate::info::CudaTarget;
use crate::{DeviceInfo, ForeignLaunch, Kind, Observed, StorageId, Watch};

pub type ProgramId = usize;
/// Work on one queue of a device is done in order. Between queues, only the vectors that it touches order it.
pub type Queue = u8;
pub const QUEUES: Queue = 32;

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Comes first, with a pipe: each word on it stops the launches after that number, and its end means that the parent is gone.
    Watch,
    List(Kind),
    Nvrtc(NvrtcJob),
    WarmNvrtc(CudaTarget),
    Open {
        kind: Kind,
        index: usize,
        is_gpu: bool,
    },
    Load(ProgramId, Code),
    /// Whether a running kernel sees the stop flag.
    CanStop,
    Occupancy(ProgramId),
    /// Comes with the host's copy of this storage.
    Attach(StorageId),
    Allocate {
        storage: StorageId,
        bytes: u64,
        zeroed: bool,
        is_result: bool,
        wants_answer: bool,
    },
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
    /// For the requests that follow.
    UseQueue(Queue),
    Launch(QueuedLaunch),
    /// Waits for one queue, and says whether the device has been stopped or has failed.
    Finish(Queue),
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

impl Request {
    /// The others are queued; if one fails, the worker says why and ends.
    pub fn wants_answer(&self) -> bool {
        use Request::*;
        match self {
            Allocate { wants_answer, .. } => *wants_answer,
            other => matches!(
                other,
                List(_) | Nvrtc(_) | Open { .. } | Load(..) | CanStop | Occupancy(_) | Finish(_) | Sync { .. }
            ),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NvrtcJob {
    pub source: String,
    pub target: CudaTarget,
    pub floats: FloatMode,
    pub wants_ptx: bool,
    /// For the user's own code: the kernels whose symbols are wanted, and where `#include` looks.
    pub entries: Vec<String>,
    pub folder: Option<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Compiled {
    /// A cubin, or PTX.
    pub image: Vec<u8>,
    /// One for each of the job's entries.
    pub symbols: Vec<String>,
    pub cache_trouble: Option<String>,
}

impl NvrtcJob {
    pub fn generated(source: String, target: CudaTarget, floats: FloatMode) -> NvrtcJob {
        NvrtcJob { source, target, floats, wants_ptx: false, entries: vec![], folder: None }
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
    OpenCl { source: String, entry: String, block: [u32; 3], floats: FloatMode, folder: Option<PathBuf> },
    Cubin { image: Vec<u8>, entry: String, block: [u32; 3], dynamic_shared_bytes: u32 },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct QueuedLaunch {
    pub program: ProgramId,
    /// Counted over all devices, from 1 once they are all idle.
    pub number: u32,
    pub grid: [u32; 3],
    pub threads: u64,
    pub is_timed: bool,
    /// Each with whether it is written.
    pub vectors: Vec<(StorageId, bool)>,
    pub scalars: Vec<Scalar>,
    pub foreign: Option<ForeignLaunch>,
    pub watch: Option<Watch>,
}

pub type Reply = Result<Answer, Failure>;

#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    Done,
    Devices(Vec<DeviceInfo>),

    Compiled(Compiled),
    Flag(bool),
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

/// What happened since the last sync, with times in milliseconds.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub fault: Option<Fault>,
    pub peeked: Vec<u8>,
    /// Of the latest watched launch.
    pub observed: Option<Box<Observed>>,
    /// A launch that the driver would not start, and why. Later ones were skipped.
    pub refused: Option<(u32, String)>,
    /// By kernels in C.
    pub printed: String,
    /// Compilation that the driver put off until a launch.
    pub compile: f64,
    /// The driver is still at a compilation that was abandoned, and others would wait for that.
    pub is_clogged: bool,
    pub upload: f64,
    pub download: f64,
    pub kernels: Vec<(ProgramId, f64)>,
}

impl Report {
    pub fn add_kernel_time(&mut self, program: ProgramId, milliseconds: f64) {
        match self.kernels.iter_mut().rfind(|(own, _)| *own == program) {
            Some((_, total)) => *total += milliseconds,
            None => self.kernels.push((program, milliseconds)),
        }
    }
}
