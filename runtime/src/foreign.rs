//! Kernels that the user wrote in CUDA C or OpenCL C.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::SystemTime;

use sarek::ir::FloatMode;
use sarek::print::Dialect;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::info::CodeFormat;
use crate::protocol::{Code, Cubin, Headers, NvrtcJob, OpenClSource};
use crate::{DeviceInfo, Error, Program, Runtime, includes};

#[derive(Debug, Serialize)]
pub struct ForeignSource {
    pub dialect: Dialect,
    /// NVRTC's log calls it `kernel.cu`.
    pub text: String,
    pub floats: FloatMode,
    /// Its kernels, with their namespaces. Never empty.
    pub entries: Vec<String>,
    /// Where `#include` looks. The source's own is the first.
    pub folders: Vec<PathBuf>,
    pub defines: Vec<String>,
}

/// What a generated kernel has built in, or in a fixed order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForeignLaunch {
    pub block: [u32; 3],
    /// For CUDA's `extern __shared__`.
    pub shared_bytes: u32,
    pub arguments: Vec<ForeignArgument>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ForeignArgument {
    Bytes(Vec<u8>),
    /// These bytes of the launch's next vector.
    Vector {
        start: u64,
        length: u64,
    },
    /// A struct that holds addresses. Each is at an offset in it, and is of so many bytes into the launch's next vector.
    WithAddresses {
        bytes: Vec<u8>,
        addresses: Vec<(usize, u64)>,
    },
    /// So many bytes of OpenCL's local memory.
    Local(u64),
}

impl DeviceInfo {
    /// The C that it takes, if any.
    pub fn dialect(&self) -> Option<Dialect> {
        match self.code {
            CodeFormat::Ir => None,
            CodeFormat::OpenClSource(_) => Some(Dialect::OpenCl),
            CodeFormat::Cubin(_) => Some(Dialect::Cuda),
        }
    }
}

impl ForeignSource {
    fn headers(&self) -> Headers {
        let never_seen = || Sha256::digest(format!("{:?}", (SystemTime::now(), std::process::id()))).into();
        Headers {
            folders: self.folders.clone(),
            defines: self.defines.clone(),
            digest: includes::digest(&self.text, &self.folders).unwrap_or_else(never_seen),
        }
    }

    fn job(&self, device: &DeviceInfo, headers: Headers, wants_ptx: bool) -> NvrtcJob {
        let (source, entries, headers) = (self.text.clone(), self.entries.clone(), Some(headers));
        NvrtcJob { source, target: device.cuda_target(), floats: self.floats, wants_ptx, entries, headers }
    }

    fn for_opencl(&self, entry: &str, headers: Headers) -> OpenClSource {
        let mut text = self.text.clone();
        if self.floats == FloatMode::Strict {
            // It takes a blank line's place, if there is one, since NVIDIA's messages take no notice of `#line`.
            let rest = text.strip_prefix('\n').map_or_else(|| format!("#line 1\n{text}"), String::from);
            text = format!("#pragma OPENCL FP_CONTRACT OFF\n{rest}");
        }
        // Some drivers cache by the source alone.
        text += &format!("\ntypedef int spoc_headers_{};\n", hex::encode(headers.digest));
        OpenClSource { text, entry: entry.into(), floats: self.floats, has_device_fence: false, headers: Some(headers) }
    }
}

impl Runtime {
    /// The device must take the source's dialect.
    pub fn load_foreign(
        &mut self,
        device: &Rc<DeviceInfo>,
        source: &ForeignSource,
        entry: usize,
    ) -> Result<Program, Error> {
        device.admit_floats(source.floats)?;
        let isolated = self.catalogue.isolated(device);
        let (name, headers) = (&source.entries[entry], source.headers());
        let loaded =
            self.load_once(&isolated, &(source, entry, headers.digest), name, |runtime| match source.dialect {
                Dialect::OpenCl => Ok(Code::OpenCl { source: source.for_opencl(name, headers), block: [1; 3] }),
                Dialect::Cuda => {
                    let job = source.job(device, headers, false);
                    let mut compiled = runtime.run_nvrtc(job)?;
                    let entry = compiled.symbols.swap_remove(entry);
                    Ok(Code::Cubin(Cubin { image: compiled.image, entry, block: [1; 3], ..Cubin::default() }))
                }
            })?;
        Ok(Program { may_run_long: true, read_in_cell: Some(self.cells_ended), ..loaded })
    }

    /// Gives the PTX if that is asked for. It needs NVRTC, but no GPU.
    pub fn compile_cuda(
        &mut self,
        device: &DeviceInfo,
        source: &ForeignSource,
        wants_ptx: bool,
    ) -> Result<Option<String>, Error> {
        let job = source.job(device, source.headers(), wants_ptx);
        Ok(Some(self.run_nvrtc(job)?).filter(|_| wants_ptx).map(|compiled| compiled.text()))
    }
}
