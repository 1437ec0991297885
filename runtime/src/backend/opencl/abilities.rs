//! What an OpenCL device can do, where its vendor's extensions or its version say more than OpenCL 1.2's queries.

use opencl3::device::Device;
use opencl3::platform::Platform;

use crate::backend::Outcome;
use crate::backend::assembler::{self, Fault};

const CL_DEVICE_ATOMIC_FENCE_CAPABILITIES: u32 = 0x1064;
const CL_DEVICE_ATOMIC_SCOPE_DEVICE: u64 = 1 << 5;
const CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV: u32 = 0x4000;
const CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV: u32 = 0x4005;
const CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD: u32 = 0x4031;

const NVIDIA_S_DRIVER: &str = "cl_nv_device_attribute_query";
const AMD_S_DRIVER: &str = "cl_amd_device_attribute_query";

/// PoCL keeps the local arrays of a whole block on one thread's stack. Linux refuses a stack that its memory could not hold.
pub fn stack_bytes() -> usize {
    (crate::platform::host_memory().0 / 4).clamp(2 * MOST_LOCAL_BYTES, 2 << 30) as usize
}

pub const MOST_LOCAL_BYTES: u64 = 128 << 20;

pub fn has_extension(device: &Device, name: &str) -> bool {
    device.extensions().is_ok_and(|all| all.split_whitespace().any(|own| own == name))
}

fn number(device: &Device, query: u32) -> Option<u64> {
    device.get_data(query).ok().map(|bytes| little_endian(&bytes))
}

pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// AMD's driver reports the size that it prefers. It takes more from a kernel that states its block, as generated code does.
pub fn threads_per_block(device: &Device) -> Outcome<u32> {
    let stated = has_extension(device, AMD_S_DRIVER).then(|| number(device, CL_DEVICE_MAX_WORK_GROUP_SIZE_AMD));
    Ok(stated.flatten().unwrap_or(0).max(device.max_work_group_size()? as u64) as u32)
}

/// For a GPU. NVIDIA's driver tells, and ROCm's queues have none. The others go through Linux's graphics drivers, which do.
pub fn has_watchdog(device: &Device) -> bool {
    if has_extension(device, NVIDIA_S_DRIVER) {
        number(device, CL_DEVICE_KERNEL_EXEC_TIMEOUT_NV) != Some(0)
    } else {
        !has_extension(device, AMD_S_DRIVER)
    }
}

/// NVIDIA's platform gives its version as in "OpenCL 3.0 CUDA 13.0.97".
pub fn assembler_faults(device: &Device) -> Vec<&'static Fault> {
    let faults = || {
        let version = Platform::new(device.platform().ok()?).version().ok()?;
        let mut numbers = version.split_once("CUDA ")?.1.split('.').map(|number| number.parse().ok());
        let architecture = 10 * number(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)? as u32;
        Some(assembler::faults((numbers.next()??, numbers.next()??), architecture))
    };
    faults().unwrap_or_default()
}

/// What the compiler must be told for a fence that reaches the whole device. `None` if the device has none.
pub fn option_for_device_fence(device: &Device) -> Option<&'static str> {
    let has_scope = |abilities| abilities & CL_DEVICE_ATOMIC_SCOPE_DEVICE != 0;
    if has_extension(device, NVIDIA_S_DRIVER) {
        // Generated code has PTX's fence for it.
        Some("-cl-std=CL1.2")
    } else if device.opencl_c_version().ok()?.starts_with("OpenCL C 2.") {
        Some("-cl-std=CL2.0")
    } else if device.version().ok()?.starts_with("OpenCL 3.") {
        number(device, CL_DEVICE_ATOMIC_FENCE_CAPABILITIES).is_some_and(has_scope).then_some("-cl-std=CL3.0")
    } else {
        None
    }
}
