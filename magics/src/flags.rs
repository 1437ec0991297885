//! The flags of `%%sarek`, which `spoc run` takes too.

use std::path::PathBuf;

use sarek::foreign::Settings;
use sarek::ir::FloatMode;
use sarek::lower::Checks;
use sarek::print::Dialect;
use spoc_engine::Options;

#[derive(Clone, Debug, Default, clap::Parser)]
pub struct Flags {
    /// Run on this device instead of the selected one
    #[arg(long, value_name = "SEL")]
    pub device: Option<String>,
    /// Show the code of each kernel that the cell defines or launches
    #[arg(long, value_name = "FORM")]
    pub emit: Option<Emit>,
    /// With --emit, also show the kernels behind `init`, `random` and their kin
    #[arg(long, requires = "emit")]
    pub emit_library: bool,
    /// Never fuse a product and a sum, so that + - * / and sqrt give the same bits on every device
    #[arg(long, conflicts_with = "fast_math")]
    pub strict: bool,
    /// Let the device trade accuracy for speed
    #[arg(long)]
    pub fast_math: bool,
    /// Check no index, except on the built-in CPU
    #[arg(long)]
    pub unchecked: bool,
    /// Make every check, even those that are proved to hold
    #[arg(long, conflicts_with = "unchecked")]
    pub keep_checks: bool,
    /// Run on the built-in CPU, and fail on a race, a divergent barrier or an uninitialised read
    #[arg(long)]
    pub check: bool,
    /// Show what each line of a kernel does, and what limits it
    #[arg(long)]
    pub profile: bool,
    /// Show no timings
    #[arg(long)]
    pub quiet: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Emit {
    Ir,
    Cuda,
    Opencl,
    Ptx,
}

/// Those of `%%cuda` and `%%opencl`.
#[derive(clap::Parser)]
pub(crate) struct FlagsOfC {
    #[command(flatten)]
    flags: Flags,
    #[arg(short = 'D', long, value_name = "NAME[=VALUE]", value_parser = macro_definition)]
    define: Vec<String>,
    #[arg(short = 'I', long, value_name = "FOLDER", value_parser = folder)]
    include: Vec<PathBuf>,
}

fn macro_definition(text: &str) -> Result<String, &'static str> {
    let name = text.split(['=', '(']).next().unwrap_or_default();
    let is_a_name =
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && name.starts_with(|c: char| !c.is_ascii_digit());
    if is_a_name { Ok(text.into()) } else { Err("it must start with the name of a macro") }
}

fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("there is no such folder")
}

impl FlagsOfC {
    pub fn over(self, outer: &Flags, dialect: Dialect) -> (Flags, Settings) {
        let flags = self.flags.over(outer);
        let plain = Settings::plain(dialect, flags.floats(), ".".into());
        (flags, Settings { defines: self.define, more_folders: self.include, ..plain })
    }
}

impl Flags {
    /// Adds the flags of the command line to a cell's own. Where they disagree, the cell's win.
    pub(crate) fn over(self, outer: &Flags) -> Flags {
        Flags {
            device: self.device.or(outer.device.clone()),
            emit: self.emit.or(outer.emit),
            emit_library: self.emit_library || outer.emit_library,
            strict: self.strict || outer.strict && !self.fast_math,
            fast_math: self.fast_math || outer.fast_math && !self.strict,
            unchecked: self.unchecked || outer.unchecked && !self.keep_checks,
            keep_checks: self.keep_checks || outer.keep_checks && !self.unchecked,
            check: self.check || outer.check,
            profile: self.profile || outer.profile,
            quiet: self.quiet || outer.quiet,
        }
    }

    /// Converts the flags to the engine's options.
    pub(crate) fn options(&self) -> Options {
        let emit = self.emit.map(|form| match form {
            Emit::Ir => spoc_engine::Emit::Ir,
            Emit::Cuda => spoc_engine::Emit::Cuda,
            Emit::Opencl => spoc_engine::Emit::OpenCl,
            Emit::Ptx => spoc_engine::Emit::Ptx,
        });
        Options {
            device: self.device.clone(),
            emit,
            emit_library: self.emit_library,
            floats: self.floats(),
            index_checks: self.checks(),
            check: self.check,
            profile: self.profile,
            is_timed: !self.quiet,
        }
    }

    fn checks(&self) -> Checks {
        match (self.keep_checks, self.unchecked) {
            (true, _) => Checks::All,
            (_, true) => Checks::Off,
            _ => Checks::Needed,
        }
    }

    fn floats(&self) -> FloatMode {
        match (self.strict, self.fast_math) {
            (true, _) => FloatMode::Strict,
            (_, true) => FloatMode::Fast,
            _ => FloatMode::Standard,
        }
    }
}
