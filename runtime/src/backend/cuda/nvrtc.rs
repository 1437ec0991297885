//! NVRTC, found and loaded at run time. It needs no GPU and no driver.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use libloading::Library;
use sarek::ir::FloatMode;

use super::cache::{self, Entry, Trimmer};
use super::nvrtc_choice::{candidates, header_folders, objection, wheel_for};
use crate::backend::Outcome;
use crate::backend::assembler::{self, Fault};
use crate::info::CudaTarget;
use crate::protocol::{Compiled, Failure, Headers, NvrtcJob};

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
pub struct Nvrtc {
    loaded: Option<Loaded>,
    trimmer: Trimmer,
}

impl Nvrtc {
    pub fn warm_up(&mut self, target: CudaTarget) {
        let source = "extern \"C\" __global__ void warm(float* x) { *x = 1; }".into();
        let job = NvrtcJob::generated(source, target, FloatMode::Standard);
        // The first real job reports what is wrong.
        let _ = self.loaded(target).and_then(|loaded| loaded.compile(&job, &loaded.options(&job, &[])));
    }

    pub fn compile(&mut self, job: &NvrtcJob) -> Outcome<Compiled> {
        let loaded = self.loaded(job.target)?;
        let options = loaded.options(job, &loaded.includes);
        let entry = Entry::for_content(&format!("{:?} {options:?} {job:?}", loaded.version));
        let (cached, damage) = entry.read().map_or_else(|damage| (None, Some(damage)), |cached| (cached, None));
        if let Some(compiled) = cached.and_then(|bytes| postcard::from_bytes(&bytes).ok()) {
            return Ok(compiled);
        }
        let mut compiled = match loaded.compile(job, &options) {
            // Unpacking the headers takes time and room, so it waits until some code needs one.
            Err(Failure::Rejected(log)) if log.contains("open source file") && loaded.has_bundled_headers() => {
                loaded.compile(job, &loaded.options(job, &loaded.unpack_headers()?))?
            }
            other => other?,
        };
        let unwritten = postcard::to_stdvec(&compiled).ok().and_then(|bytes| entry.write(&bytes).err());
        self.trimmer.count(compiled.image.len());
        compiled.warnings.extend(unwritten.or(damage));
        Ok(compiled)
    }

    fn loaded(&mut self, target: CudaTarget) -> Outcome<&Loaded> {
        let kept = self.loaded.take().filter(|loaded| loaded.objection(target).is_none());
        Ok(self.loaded.insert(kept.map_or_else(|| search(target), Ok)?))
    }
}

/// The first that suits, unless that would miscompile for this GPU and a later one would not.
fn search(target: CudaTarget) -> Outcome<Loaded> {
    crate::platform::keep_freed_memory();
    let (mut objection, mut faulty) = (None, None::<Loaded>);
    for mut loaded in candidates().iter().filter_map(|path| Loaded::open(path)) {
        match loaded.objection(target) {
            None if !assembler::faults(loaded.version, target.architecture).is_empty() => {
                faulty = faulty.or(Some(loaded))
            }
            None => {
                // A wheel of NVRTC alone has none of the toolkit's headers.
                loaded.includes.extend(faulty.into_iter().flat_map(|passed_over| passed_over.includes));
                return Ok(loaded);
            }
            found => objection = objection.or(found),
        }
    }
    let (why, wheel) =
        (objection.unwrap_or("NVRTC, which compiles CUDA kernels, was not found".into()), wheel_for(target));
    faulty.ok_or_else(|| {
        Failure::Refused(format!(
            "{why}. Run `pip install {wheel}` in Jupyter's environment, or set SPOC_NVRTC to the library"
        ))
    })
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
        let includes = header_folders(path);
        Some(Loaded { library, _builtins, version: (major as u32, minor as u32), architectures, includes })
    }

    fn objection(&self, target: CudaTarget) -> Option<String> {
        objection(self.version, &self.architectures, target)
    }

    fn has_bundled_headers(&self) -> bool {
        self.version >= (13, 3)
    }

    /// Writes out the toolkit's headers that NVRTC carries, unless that has been done. Gives the folders to search.
    fn unpack_headers(&self) -> Outcome<[PathBuf; 2]> {
        let refusal = |why: String| {
            Failure::Refused(format!("CUDA's headers cannot be unpacked: {why}. Set SPOC_CACHE_DIR to another folder"))
        };
        let root = cache::root().ok_or_else(|| refusal("there is no folder for caches".into()))?;
        let folder = root.join(format!("cuda-headers-{}.{}", self.version.0, self.version.1));
        let path = Strings::new(&[folder.to_string_lossy()])?;
        let status = nvrtc!(self.library, "nvrtcInstallBundledHeaders",
            path.pointers[0] => *const c_char, 0 => c_uint, null_mut() => *mut *const c_char)?;
        if status != 0 {
            return Err(refusal(format!("NVRTC could not write to {}", folder.display())));
        }
        Ok([folder.clone(), folder.join("cccl")])
    }

    fn options(&self, job: &NvrtcJob, includes: &[PathBuf]) -> Vec<String> {
        // `wgmma` needs the form of Hopper's architecture that promises nothing of later GPUs.
        let variant = if job.target.architecture == 90 { "a" } else { "" };
        let mut options = vec![format!("--gpu-architecture=sm_{}{variant}", job.target.architecture)];
        match &job.headers {
            None => options.extend((self.version >= (12, 4)).then(|| "--minimal".into())),
            Some(Headers { folders, defines, .. }) => {
                options.extend(folders.iter().chain(includes).map(|own| format!("--include-path={}", own.display())));
                options.extend(defines.iter().map(|own| format!("--define-macro={own}")));
                // nvcc lets a kernel use constants and `constexpr` functions that are not marked for the device.
                options.extend(["--device-as-default-execution-space", "--disable-warnings"].map(String::from));
            }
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
        let unoptimised = || self.compile_once(job, &[options, &["--ptxas-options=-O0".into()]].concat());
        match self.compile_once(job, options) {
            // With many conditions alive across warp operations, ptxas's optimiser runs out of predicate registers.
            Err(Failure::Rejected(log)) if log.contains("(C7600)") => unoptimised().map(|(compiled, _)| compiled),
            Ok((_, Some(fault))) => {
                let (major, minor) = fault.mended_in;
                let warning = format!("{}. NVRTC {major}.{minor} or later has no such fault", fault.warning());
                unoptimised().map(|(compiled, _)| Compiled { warnings: vec![warning], ..compiled })
            }
            other => other.map(|(compiled, _)| compiled),
        }
    }

    /// Also gives the fault of the assembler that may have spoiled the result, if there is one.
    fn compile_once(&self, job: &NvrtcJob, options: &[String]) -> Outcome<(Compiled, Option<&'static Fault>)> {
        let (source, options, entries) =
            (Strings::new(&[&job.source])?, Strings::new(options)?, Strings::new(&job.entries)?);
        let mut program: Program = null_mut();
        nvrtc!(self.library, "nvrtcCreateProgram", &mut program => *mut Program, source.pointers[0] => *const c_char,
            c"kernel.cu".as_ptr() => *const c_char, 0 => c_int,
            null_mut() => *const *const c_char, null_mut() => *const *const c_char)?;
        for entry in &entries.pointers {
            nvrtc!(self.library, "nvrtcAddNameExpression", program => Program, *entry => *const c_char)?;
        }
        let status = nvrtc!(self.library, "nvrtcCompileProgram", program => Program,
            options.pointers.len() as c_int => c_int, options.pointers.as_ptr() => *const *const c_char)?;
        let compiled = if status == 0 {
            let symbols = entries.pointers.iter().map(|entry| self.symbol(program, *entry)).collect::<Outcome<_>>()?;
            let image = self.output(program, if job.wants_ptx { "PTX" } else { "CUBIN" })?;
            let (ptx, faults) =
                (self.output(program, "PTX")?, assembler::faults(self.version, job.target.architecture));
            let threat = faults.into_iter().find(|fault| !job.wants_ptx && fault.threatens(&ptx));
            Ok((Compiled { image, symbols, warnings: vec![] }, threat))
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
