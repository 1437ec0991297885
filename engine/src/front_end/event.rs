//! What the engine tells a front end. Events are data, and the front end decides how each is shown.

use std::rc::Rc;

use sarek::tiles::Usage;
use sarek::types::Type;
use sarek::{Diagnostic, Name, Span};
use spoc_runtime::{DeviceInfo, Occupancy, Timings};

use super::progress::Progress;
use super::watched::Watched;
use crate::state::Peaks;

pub enum Event<'a> {
    /// What the program printed, on the host or on a device.
    Printed(String),
    /// A warning that points into the source.
    Warning(&'a Diagnostic),
    /// A message for the user that has no place in the source.
    Notice(String),
    /// What is being done now, for a display of progress.
    Activity(String),
    /// An outermost loop has begun, and this follows it and the later ones.
    Progress(&'a Progress),
    /// A phrase has defined a name. Phrases are numbered from 0 in each cell. `users` are the functions that use the
    /// name, and so now follow the new definition.
    Defined {
        phrase: usize,
        name: &'a Name,
        ty: &'a Type,
        users: &'a [&'a Name],
    },
    TypeDeclared {
        phrase: usize,
        name: &'a Name,
    },
    ModuleRead {
        phrase: usize,
        name: &'a Name,
        path: &'a str,
    },
    /// A fault has undone the definitions of this phrase and the later ones.
    Undone {
        from_phrase: usize,
    },
    /// Generated code, which `Options::emit` asked for.
    Code(String),
    /// Where one device's time went, at the end of a cell.
    Timings(&'a Timings),
    /// `Options::check` found no error in a cell.
    CheckPassed {
        launches: u64,
        has_warned: bool,
    },
    /// Which threads of a small launch touched which elements.
    Accesses(&'a Watched),
    Profile(&'a Profile),
}

/// What `Options::profile` found out about one launch.
pub struct Profile {
    /// The counts, which are taken on the built-in CPU.
    pub watched: Watched,
    /// The device that the launch was meant for. The time, the occupancy and the peaks were measured on it.
    pub device: Rc<DeviceInfo>,
    pub milliseconds: f64,
    pub occupancy: Option<Occupancy>,
    pub peaks: Peaks,
    pub tiles: Option<TileProfile>,
}

/// What a kernel on tiles has become. The built-in CPU expands nothing, so for that it is what a typical GPU would run.
pub struct TileProfile {
    /// For each operation, at its place in the user's code.
    pub usage: Vec<(Span, Usage)>,
    pub threads: u32,
    pub shared_bytes: u64,
    /// In GFLOP/s, if the kernel's products have a roof of their own: a GPU's tensor cores, or a processor's SIMD.
    pub product_peak: Option<f64>,
}
