//! Where NVRTC may be, and which version suits a GPU and its driver.

use std::ffi::c_int;
use std::path::{Path, PathBuf};

use crate::info::CudaTarget;

/// NVRTC 13 dropped everything older, such as the GTX 1080 and the V100.
const OLDEST_FOR_NVRTC_13: u32 = 75;

/// `SPOC_NVRTC` alone if it is set; else the toolkit, the system's libraries, and NVIDIA's wheels
/// in the Python environments that spoc runs from.
pub fn candidates() -> Vec<PathBuf> {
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

/// The folders near an NVRTC that may have the toolkit's headers. CUDA 12's wheels each have a folder of their own.
pub fn header_folders(library: &Path) -> Vec<PathBuf> {
    let in_toolkit = ["../include", "../include/cccl"];
    let in_wheels = ["../../cuda_runtime/include", "../../cuda_cccl/include", "../../cuda_nvcc/include"];
    let is_of_cuda_12 = library.parent().is_some_and(|folder| folder.ends_with("cuda_nvrtc/lib"));
    let folders = in_toolkit.into_iter().chain(in_wheels.into_iter().filter(|_| is_of_cuda_12));
    folders.map(|folder| library.with_file_name(folder)).filter(|own| own.is_absolute() && own.is_dir()).collect()
}

/// A cubin runs on any driver of its NVRTC's major version, or a later one.
pub fn objection((major, minor): (u32, u32), architectures: &[c_int], target: CudaTarget) -> Option<String> {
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

/// NVIDIA's package on PyPI whose NVRTC suits both the GPU and the driver.
pub fn wheel_for(target: CudaTarget) -> &'static str {
    let needs_12 = target.architecture < OLDEST_FOR_NVRTC_13 || target.driver.is_some_and(|(major, _)| major < 13);
    if needs_12 { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" }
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
