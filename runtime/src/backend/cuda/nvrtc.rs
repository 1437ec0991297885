//! NVRTC, found and loaded at run time. It needs no GPU and no driver.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use libloading::Library;
use sarek::ir::FloatMode;

use super::cache::Entry;
use crate::backend::Outcome;
use crate::info::CudaTarget;
use crate::protocol::{Compiled, Failure, NvrtcJob};

type Program = *mut c_void;

/// Calls a function of NVRTC, whose parameter types are given here, and gives its status.
macro_rules! nvrtc {
    ($library:expr, $name:expr, $($argument:expr => $ty:ty),*) => {
        // SAFETY: each use states the signature in nvrtc.h, and passes pointers that outlive the call.
        unsafe { $library.get::<unsafe extern "C" fn($($ty),*) -> c_int>($name.as_bytes()).map(|call| call($($argument),*)) }
            .map_err(|error| Failure::Refused(format!("this NVRTC is too old: {error}")))
    };
}

struct Loaded {
    library: Library,
    _builtins: Option<Library>,
    version: (u32, u32),
    architectures: Vec<c_int>,
    /// Where the toolkit or the wheel that it came from has headers such as `cuda_fp16.h`.
    includes: Vec<PathBuf>,
}

/// An array of C strings.
struct Strings {
    _owned: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl Strings {
    fn new(texts: &[impl AsRef<str>]) -> Outcome<Strings> {
        let owned = texts.iter().map(|text| CString::new(text.as_ref())).collect::<Result<Vec<_>, _>>();
        let owned = owned.map_err(|error| Failure::Rejected(error.to_string()))?;
        Ok(Strings { pointers: owned.iter().map(|text| text.as_ptr()).collect(), _owned: owned })
    }
}

#[derive(Default)]
pub struct Nvrtc(Option<Loaded>);

impl Nvrtc {
    pub fn warm_up(&mut self, target: CudaTarget) {
        let source = "extern \"C\" __global__ void warm(float* x) { *x = 1; }".into();
        let job = NvrtcJob::generated(source, target, FloatMode::Standard);
        // The first real job reports what is wrong.
        let _ = self.loaded(target).and_then(|loaded| loaded.compile(&job, &loaded.options(&job)));
    }

    pub fn compile(&mut self, job: &NvrtcJob) -> Outcome<Compiled> {
        let loaded = self.loaded(job.target)?;
        let options = loaded.options(job);
        let entry = Entry::for_content(&format!("{:?} {options:?} {job:?}", loaded.version));
        let (cached, damage) = entry.read().map_or_else(|damage| (None, Some(damage)), |cached| (cached, None));
        // A header of the user's may have changed.
        let cached = cached.filter(|_| !job.source.contains("#include \""));
        if let Some(compiled) = cached.and_then(|bytes| postcard::from_bytes(&bytes).ok()) {
            return Ok(compiled);
        }
        let compiled = loaded.compile(job, &options)?;
        let unwritten = postcard::to_stdvec(&compiled).ok().and_then(|bytes| entry.write(&bytes).err());
        Ok(Compiled { cache_trouble: unwritten.or(damage), ..compiled })
    }

    fn loaded(&mut self, target: CudaTarget) -> Outcome<&Loaded> {
        let kept = self.0.take().filter(|loaded| loaded.objection(target).is_none());
        Ok(self.0.insert(kept.map_or_else(|| search(target), Ok)?))
    }
}

/// `SPOC_NVRTC` alone if it is set; else the toolkit, the system's libraries, and NVIDIA's wheels
/// in the Python environments that spoc runs from.
fn candidates() -> Vec<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    if let Some(chosen) = variable("SPOC_NVRTC") {
        return vec![chosen];
    }
    let within = |root: PathBuf, pattern: &str| {
        let pattern = format!("{}/{pattern}/libnvrtc.so.1[2-9]", glob::Pattern::escape(&root.to_string_lossy()));
        glob::glob(&pattern).into_iter().flatten().flatten()
    };
    let toolkits =
        [variable("CUDA_HOME"), variable("CUDA_PATH"), variable("CONDA_PREFIX"), Some("/usr/local/cuda".into())];
    let path = std::env::var_os("PATH").unwrap_or_default();
    let own = std::env::current_exe().ok().and_then(|program| Some(program.parent()?.to_path_buf()));
    let prefixes =
        own.into_iter().chain(std::env::split_paths(&path)).filter_map(|bin| Some(bin.parent()?.to_path_buf()));
    let wheels = variable("VIRTUAL_ENV").into_iter().chain(prefixes);
    (toolkits.into_iter().flatten().flat_map(|root| within(root, "lib*")))
        .chain(["libnvrtc.so.13", "libnvrtc.so.12"].map(PathBuf::from))
        .chain(wheels.flat_map(|root| within(root, "lib/python3*/*-packages/nvidia/*/lib")))
        .collect()
}

fn search(target: CudaTarget) -> Outcome<Loaded> {
    crate::platform::keep_freed_memory();
    let mut objection = None;
    for loaded in candidates().iter().filter_map(|path| Loaded::open(path)) {
        match loaded.objection(target) {
            None => return Ok(loaded),
            found => objection = objection.or(found),
        }
    }
    let wheel =
        if target.driver.is_some_and(|(major, _)| major < 13) { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" };
    let why = objection.unwrap_or("NVRTC, which compiles CUDA kernels, was not found".into());
    Err(Failure::Refused(format!(
        "{why}. Run `pip install {wheel}` in Jupyter's environment, or set SPOC_NVRTC to the library"
    )))
}

impl Loaded {
    fn open(path: &Path) -> Option<Loaded> {
        // NVRTC opens its builtins by name, which finds a wheel's only if they are open already.
        let beside = glob::Pattern::escape(&path.with_file_name("libnvrtc-builtins.so.").to_string_lossy());
        let builtins = glob::glob(&format!("{beside}*")).ok()?.flatten().next();
        // SAFETY: these are NVIDIA's libraries, loaded in a worker that holds nothing else.
        let (_builtins, library) =
            unsafe { (builtins.and_then(|path| Library::new(path).ok()), Library::new(path).ok()?) };
        let (mut major, mut minor, mut count) = (0, 0, 0);
        nvrtc!(library, "nvrtcVersion", &mut major => *mut c_int, &mut minor => *mut c_int).ok()?;
        nvrtc!(library, "nvrtcGetNumSupportedArchs", &mut count => *mut c_int).ok()?;
        let mut architectures = vec![0; count as usize];
        nvrtc!(library, "nvrtcGetSupportedArchs", architectures.as_mut_ptr() => *mut c_int).ok()?;
        let includes = ["../include", "../include/cccl"].map(|folder| path.with_file_name(folder));
        let includes = includes.into_iter().filter(|folder| path.is_absolute() && folder.is_dir()).collect();
        Some(Loaded { library, _builtins, version: (major as u32, minor as u32), architectures, includes })
    }

    fn objection(&self, target: CudaTarget) -> Option<String> {
        objection(self.version, &self.architectures, target)
    }

    fn options(&self, job: &NvrtcJob) -> Vec<String> {
        let mut options = vec![format!("--gpu-architecture=sm_{}", job.target.architecture)];
        match &job.folder {
            None => options.extend((self.version >= (12, 4)).then(|| "--minimal".into())),
            Some(own) => options.extend(
                [own].into_iter().chain(&self.includes).map(|folder| format!("--include-path={}", folder.display())),
            ),
        }
        // spoc has its own cache, and NVRTC's starts the driver.
        options.extend((self.version >= (12, 9)).then(|| "--no-cache".into()));
        match job.floats {
            FloatMode::Standard => {}
            FloatMode::Strict => options.push("--fmad=false".into()),
            FloatMode::Fast => options.push("--use_fast_math".into()),
        }
        options
    }

    fn compile(&self, job: &NvrtcJob, options: &[String]) -> Outcome<Compiled> {
        match self.compile_once(job, options) {
            // With many conditions alive across warp operations, ptxas's optimiser runs out of predicate registers.
            Err(Failure::Rejected(log)) if log.contains("(C7600)") => {
                self.compile_once(job, &[options, &["--ptxas-options=-O0".into()]].concat())
            }
            other => other,
        }
    }

    fn compile_once(&self, job: &NvrtcJob, options: &[String]) -> Outcome<Compiled> {
        let (names, texts): (Vec<_>, Vec<_>) = super::headers::all().filter(|_| job.folder.is_some()).unzip();
        let (source, options, entries) =
            (Strings::new(&[&job.source])?, Strings::new(options)?, Strings::new(&job.entries)?);
        let (names, texts) = (Strings::new(&names)?, Strings::new(&texts)?);
        let mut program: Program = null_mut();
        nvrtc!(self.library, "nvrtcCreateProgram", &mut program => *mut Program, source.pointers[0] => *const c_char,
            c"kernel.cu".as_ptr() => *const c_char, names.pointers.len() as c_int => c_int,
            texts.pointers.as_ptr() => *const *const c_char, names.pointers.as_ptr() => *const *const c_char)?;
        for entry in &entries.pointers {
            nvrtc!(self.library, "nvrtcAddNameExpression", program => Program, *entry => *const c_char)?;
        }
        let status = nvrtc!(self.library, "nvrtcCompileProgram", program => Program,
            options.pointers.len() as c_int => c_int, options.pointers.as_ptr() => *const *const c_char)?;
        let compiled = if status == 0 {
            let symbols = entries.pointers.iter().map(|entry| self.symbol(program, *entry)).collect::<Outcome<_>>()?;
            Ok(Compiled {
                image: self.output(program, if job.wants_ptx { "PTX" } else { "CUBIN" })?,
                symbols,
                cache_trouble: None,
            })
        } else {
            Err(Failure::Rejected(String::from_utf8_lossy(&self.output(program, "ProgramLog")?).replace('\0', "")))
        };
        nvrtc!(self.library, "nvrtcDestroyProgram", &mut program => *mut Program)?;
        compiled
    }

    fn symbol(&self, program: Program, entry: *const c_char) -> Outcome<String> {
        let mut symbol = c"".as_ptr();
        nvrtc!(self.library, "nvrtcGetLoweredName",
            program => Program, entry => *const c_char, &mut symbol => *mut *const c_char)?;
        // SAFETY: it is still the empty string, or one that lives as long as the program.
        Ok(unsafe { CStr::from_ptr(symbol) }.to_string_lossy().into())
    }

    fn output(&self, program: Program, what: &str) -> Outcome<Vec<u8>> {
        let mut size = 0;
        nvrtc!(self.library, format!("nvrtcGet{what}Size"), program => Program, &mut size => *mut usize)?;
        let mut bytes = vec![0; size];
        nvrtc!(self.library, format!("nvrtcGet{what}"), program => Program, bytes.as_mut_ptr() => *mut u8)?;
        Ok(bytes)
    }
}

/// A cubin runs on any driver of its NVRTC's major version, or a later one.
fn objection((major, minor): (u32, u32), architectures: &[c_int], target: CudaTarget) -> Option<String> {
    let driver =
        target.driver.map_or(String::new(), |(major, minor)| format!(" (the driver has CUDA {major}.{minor})"));
    if target.driver.is_some_and(|(driver_major, _)| driver_major < major) {
        Some(format!("NVRTC {major}.{minor} is too new{driver}"))
    } else if !architectures.contains(&(target.architecture as c_int)) {
        Some(format!("NVRTC {major}.{minor} cannot compile for this GPU, sm_{}{driver}", target.architecture))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mismatch_names_both_versions() {
        let on = |architecture, driver| CudaTarget { architecture, driver: Some(driver) };
        assert_eq!(objection((13, 5), &[80, 90], on(90, (13, 0))), None);
        assert_eq!(objection((12, 1), &[80, 90], on(90, (13, 0))), None);
        assert_eq!(
            objection((13, 0), &[90], on(90, (12, 4))).unwrap(),
            "NVRTC 13.0 is too new (the driver has CUDA 12.4)"
        );
        assert_eq!(
            objection((12, 1), &[80, 90], on(120, (13, 0))).unwrap(),
            "NVRTC 12.1 cannot compile for this GPU, sm_120 (the driver has CUDA 13.0)"
        );
    }
}
