//! Calling the CUDA driver, and reading its errors.

use cudarc::driver::sys::{self, CUresult};

use crate::backend::Outcome;
use crate::protocol::Failure;

/// Calls a function of the driver.
macro_rules! cu {
    ($function:ident($($argument:expr),*)) => {{
        // SAFETY: `start` has loaded the driver. Callers pass handles that it returned, and pointers
        // to memory that lives until the call, or the stream's next synchronisation, is over.
        $crate::backend::cuda::driver::check(unsafe { cudarc::driver::sys::$function($($argument),*) })
    }};
}

/// As `cu`, for a function that writes its result where the `_` is.
macro_rules! fetch {
    ($function:ident(_ $(, $argument:expr)*)) => {{
        let mut result = Default::default();
        $crate::backend::cuda::driver::cu!($function(&mut result $(, $argument)*)).map(|()| result)
    }};
}

pub(super) use {cu, fetch};

pub fn check(result: CUresult) -> Outcome<()> {
    match result {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            let (mut free, mut total) = (0, 0);
            // SAFETY: both pointers are to locals.
            let is_known = unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) } == CUresult::CUDA_SUCCESS;
            Err(Failure::OutOfMemory { free: is_known.then_some(free as u64) })
        }
        CUresult::CUDA_ERROR_LAUNCH_TIMEOUT => Err(Failure::Fatal(format!(
            "the driver's watchdog ended a kernel that ran too long for a GPU with a display ({result:?})"
        ))),
        _ => {
            let error = cudarc::driver::DriverError(result);
            let text = error.error_string().map(|text| text.to_string_lossy()).unwrap_or_default();
            let failure = Failure::Fatal(format!("{text} ({result:?})"));
            // The call was turned down before it began. Most other errors last until the process ends.
            let is_refusal =
                matches!(result, CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES | CUresult::CUDA_ERROR_INVALID_VALUE);
            Err(if is_refusal { failure.survivable() } else { failure })
        }
    }
}

pub const NOT_INSTALLED: &str =
    "NVIDIA's driver (libcuda) was not found. With an NVIDIA GPU, install its driver; no toolkit is needed";

pub fn is_installed() -> bool {
    // SAFETY: this runs the initialisers of NVIDIA's library, in a worker that exists for that.
    unsafe { sys::is_culib_present() }
}

/// Loads the driver. `cudarc` would panic if there were none.
pub fn start() -> Outcome<()> {
    if !is_installed() {
        return Err(Failure::Refused(NOT_INSTALLED.into()));
    }
    cu!(cuInit(0)).map_err(|failure| {
        let why = crate::runtime::refusal(failure);
        Failure::Refused(format!("NVIDIA's driver did not start: {why}. See what `nvidia-smi` says"))
    })
}

pub fn attribute(device: sys::CUdevice, attribute: sys::CUdevice_attribute) -> Outcome<u32> {
    fetch!(cuDeviceGetAttribute(_, attribute, device)).map(|value: i32| value as u32)
}
