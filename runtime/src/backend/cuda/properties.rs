//! Listing CUDA devices with their properties.

use std::ffi::CStr;

use cudarc::driver::sys::CUdevice_attribute::{self, *};

use sarek::tiles::TileTarget;

use super::driver::{self, cu, fetch};
use super::{pretended_gpu, slabs};
use crate::backend::Outcome;
use crate::info::{CodeFormat, CudaTarget};
use crate::protocol::{Answer, Failure, Reply};
use crate::{DeviceInfo, Kind, Limits, Property};

enum Unit {
    Count,
    Bytes,
    Bits,
    Kilohertz,
    Flag,
    ComputeMode,
}

const ATTRIBUTES: &[(&str, CUdevice_attribute, Unit)] = &[
    ("multiprocessors", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, Unit::Count),
    ("clock rate", CU_DEVICE_ATTRIBUTE_CLOCK_RATE, Unit::Kilohertz),
    ("memory clock rate", CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, Unit::Kilohertz),
    ("memory bus width", CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, Unit::Bits),
    ("L2 cache", CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, Unit::Bytes),
    ("constant memory", CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, Unit::Bytes),
    ("shared memory per block", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, Unit::Bytes),
    ("shared memory per block, opting in", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, Unit::Bytes),
    ("shared memory per multiprocessor", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, Unit::Bytes),
    ("registers per block", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, Unit::Count),
    ("registers per multiprocessor", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, Unit::Count),
    ("warp size", CU_DEVICE_ATTRIBUTE_WARP_SIZE, Unit::Count),
    ("max threads per block", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, Unit::Count),
    ("max threads per multiprocessor", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, Unit::Count),
    ("max blocks per multiprocessor", CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, Unit::Count),
    ("max memory pitch", CU_DEVICE_ATTRIBUTE_MAX_PITCH, Unit::Bytes),
    ("texture alignment", CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, Unit::Bytes),
    ("copies overlap kernels", CU_DEVICE_ATTRIBUTE_GPU_OVERLAP, Unit::Flag),
    ("copy engines", CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, Unit::Count),
    ("concurrent kernels", CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, Unit::Flag),
    ("kernel timeout", CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, Unit::Flag),
    ("integrated", CU_DEVICE_ATTRIBUTE_INTEGRATED, Unit::Flag),
    ("can map host memory", CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, Unit::Flag),
    ("unified addressing", CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, Unit::Flag),
    ("managed memory", CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, Unit::Flag),
    ("memory pools", CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, Unit::Flag),
    ("cooperative launch", CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, Unit::Flag),
    ("compute mode", CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, Unit::ComputeMode),
    ("ECC enabled", CU_DEVICE_ATTRIBUTE_ECC_ENABLED, Unit::Flag),
    ("float32 to float64 speed ratio", CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, Unit::Count),
    ("PCI domain id", CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, Unit::Count),
    ("PCI bus id", CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, Unit::Count),
    ("PCI device id", CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, Unit::Count),
];

pub fn list() -> Reply {
    if !driver::is_installed() {
        return Ok(Answer::NoDevices(driver::NOT_INSTALLED.into()));
    }
    driver::start()?;
    match fetch!(cuDeviceGetCount(_))? {
        0 => Err(Failure::Refused("NVIDIA's driver sees no GPU. See what `nvidia-smi` says".into())),
        count => (0..count).map(describe).collect::<Outcome<_>>().map(Answer::Devices),
    }
}

fn describe(index: i32) -> Outcome<DeviceInfo> {
    let device = fetch!(cuDeviceGet(_, index))?;
    let get = |attribute| driver::attribute(device, attribute);
    let triple = |[x, y, z]: [CUdevice_attribute; 3]| Ok::<_, Failure>([get(x)?, get(y)?, get(z)?]);
    let mut name = [0_u8; 256];
    cu!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
    let memory_bytes = fetch!(cuDeviceTotalMem_v2(_, device))? as u64;
    let version = fetch!(cuDriverGetVersion(_))? as u32;
    let driver = (version / 1000, version % 1000 / 10);
    let major = get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    let minor = get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    let own = TileTarget::cuda(major * 10 + minor, get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?);
    let is_within_reach =
        |other: &TileTarget| other.tensor_cores <= own.tensor_cores && other.shared_bytes <= own.shared_bytes;
    let tiles = pretended_gpu().map(|(_, other)| other).filter(is_within_reach).unwrap_or(own);
    let limits = Limits {
        memory_bytes,
        largest_allocation_bytes: memory_bytes,
        shared_bytes: tiles.shared_bytes.into(),
        tiles: Some(tiles),
        // The limit is for each thread, and the compiler or the driver gives it.
        local_bytes: u64::MAX,
        argument_bytes: 4096,
        threads_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        block: triple([
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z,
        ])?,
        grid: triple([
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
            CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
        ])?,
        float64: true,
        strict_floats: true,
        wide_atomics: true,
        device_fence: true,
        has_watchdog: get(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)? != 0,
        slab_granularity: slabs::granularity(device),
        has_result_slots: true,
        shares_host_memory: get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0,
        uses_host_memory: false,
        always_checked: false,
        has_warps: true,
        blocks_can_wait: true,
        ranks: None,
        view_alignment: 1,
    };
    let mut properties = vec![
        Property::new("name", &name),
        Property::new("compute capability", format!("{major}.{minor}")),
        Property::new("driver version", format!("CUDA {}.{}", driver.0, driver.1)),
        Property::bytes("global memory", memory_bytes),
        Property::new("max block size", format!("{:?} threads", limits.block)),
        Property::new("max grid size", format!("{:?} blocks", limits.grid)),
    ];
    properties.extend(
        ATTRIBUTES.iter().filter_map(|(name, attribute, unit)| Some(property(name, get(*attribute).ok()?, unit))),
    );
    Ok(DeviceInfo {
        is_isolated: false,
        kind: Kind::Cuda,
        index: index as usize,
        name,
        is_gpu: true,
        compute_units: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        limits,
        code: CodeFormat::Cubin(CudaTarget { architecture: major * 10 + minor, driver: Some(driver) }),
        properties,
    })
}

fn property(name: &str, value: u32, unit: &Unit) -> Property {
    match unit {
        Unit::Count => Property::new(name, value),
        Unit::Bytes => Property::bytes(name, value.into()),
        Unit::Bits => Property::new(name, format!("{value} bits")),
        Unit::Kilohertz => Property::new(name, format!("{} MHz", value / 1000)),
        Unit::Flag => Property::new(name, if value != 0 { "yes" } else { "no" }),
        Unit::ComputeMode => Property::new(
            name,
            ["default", "exclusive", "prohibited", "exclusive to one process"][value.min(3) as usize],
        ),
    }
}
