//! The choices that hold for an engine's whole life, and those that hold for one cell.

use std::borrow::Cow;
use std::path::PathBuf;

use sarek::ir::FloatMode;
use sarek::lower::Checks;
use spoc_runtime::Hosting;

#[derive(Clone, Debug)]
pub struct Config {
    pub hosting: Hosting,
    /// Gives every device the skeletons that this kind of GPU gets, so that they can be tested without one.
    pub tuning: Option<Tuning>,
    /// The source of the built-ins that are written in Sarek. A replacement must keep everything at the same position
    /// as in the standard library.
    pub library: Cow<'static, str>,
    /// Where modules' files are looked for, before `SPOC_PATH`.
    pub folders: Vec<PathBuf>,
    /// Those that no cell has used yet.
    pub settings: Vec<Setting>,
}

/// A value, as text, for the first top-level definition of a name.
#[derive(Clone, Debug)]
pub struct Setting {
    pub name: String,
    pub value: String,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            hosting: Hosting::default(),
            tuning: None,
            library: sarek::builtins::LIBRARY.into(),
            folders: vec![PathBuf::new()],
            settings: vec![],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tuning {
    CudaGpu,
    OpenClGpu,
}

#[derive(Clone, Debug)]
pub struct Options {
    /// The selector of a device to use in place of the runtime's selected one.
    pub device: Option<String>,
    /// The form in which to report kernels' code, or `None` to report no code.
    pub emit: Option<Emit>,
    /// Whether the code of the library's kernels is reported too.
    pub emit_library: bool,
    pub floats: FloatMode,
    pub index_checks: Checks,
    /// Runs everything on the built-in CPU, and fails on a race, a divergent barrier or an uninitialised read.
    pub check: bool,
    /// Reports what each line of a kernel does.
    pub profile: bool,
    /// Whether launches are timed, and their times reported at the end.
    pub is_timed: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options::USUAL
    }
}

impl Options {
    pub const USUAL: Options = Options {
        device: None,
        emit: None,
        emit_library: false,
        floats: FloatMode::Standard,
        index_checks: Checks::Needed,
        check: false,
        profile: false,
        is_timed: true,
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Emit {
    Ir,
    Cuda,
    OpenCl,
    Ptx,
}
