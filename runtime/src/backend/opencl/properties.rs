//! Listing OpenCL devices, with every property that OpenCL 1.2 defines.

use Unit::*;
use opencl3::device::*;
use opencl3::error_codes::DLOPEN_RUNTIME_LOAD_FAILED;
use opencl3::platform::{Platform, get_platforms};
use sarek::pipeline::Barriers;
use sarek::tiles::TileTarget;

use super::abilities;
use crate::backend::Outcome;
use crate::info::CodeFormat;
use crate::protocol::{Answer, Reply};
use crate::{DeviceInfo, Kind, Limits, Property};

enum Unit {
    Text,
    Count,
    Bytes,
    Flag,
    In(&'static str),
    List,
    Partitions,
    Choice(&'static [&'static str]),
    /// The names of the bits, lowest first.
    Bits(&'static [&'static str]),
}

const TYPES: &[&str] = &["default", "CPU", "GPU", "accelerator", "custom"];
const FLOATS: &[&str] = &[
    "subnormals",
    "infinities and NaN",
    "round to nearest",
    "round to zero",
    "round to infinity",
    "fma",
    "in software",
    "correctly rounded divide and sqrt",
];

const QUERIES: &[(&str, u32, Unit)] = &[
    ("name", CL_DEVICE_NAME, Text),
    ("vendor", CL_DEVICE_VENDOR, Text),
    ("vendor id", CL_DEVICE_VENDOR_ID, Count),
    ("type", CL_DEVICE_TYPE, Bits(TYPES)),
    ("version", CL_DEVICE_VERSION, Text),
    ("opencl c version", CL_DEVICE_OPENCL_C_VERSION, Text),
    ("driver version", CL_DRIVER_VERSION, Text),
    ("profile", CL_DEVICE_PROFILE, Text),
    ("available", CL_DEVICE_AVAILABLE, Flag),
    ("compiler available", CL_DEVICE_COMPILER_AVAILABLE, Flag),
    ("linker available", CL_DEVICE_LINKER_AVAILABLE, Flag),
    ("max compute units", CL_DEVICE_MAX_COMPUTE_UNITS, Count),
    ("max clock frequency", CL_DEVICE_MAX_CLOCK_FREQUENCY, In("MHz")),
    ("max work group size", CL_DEVICE_MAX_WORK_GROUP_SIZE, In("threads")),
    ("max work item dimensions", CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS, Count),
    ("max work item sizes", CL_DEVICE_MAX_WORK_ITEM_SIZES, List),
    ("address bits", CL_DEVICE_ADDRESS_BITS, In("bits")),
    ("endian little", CL_DEVICE_ENDIAN_LITTLE, Flag),
    ("global mem size", CL_DEVICE_GLOBAL_MEM_SIZE, Bytes),
    ("max mem alloc size", CL_DEVICE_MAX_MEM_ALLOC_SIZE, Bytes),
    ("global mem cache type", CL_DEVICE_GLOBAL_MEM_CACHE_TYPE, Choice(&["none", "read only", "read and write"])),
    ("global mem cache size", CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, Bytes),
    ("global mem cacheline size", CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE, Bytes),
    ("local mem type", CL_DEVICE_LOCAL_MEM_TYPE, Choice(&["none", "dedicated", "in global memory"])),
    ("local mem size", CL_DEVICE_LOCAL_MEM_SIZE, Bytes),
    ("max constant buffer size", CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE, Bytes),
    ("max constant args", CL_DEVICE_MAX_CONSTANT_ARGS, Count),
    ("max parameter size", CL_DEVICE_MAX_PARAMETER_SIZE, Bytes),
    ("mem base addr align", CL_DEVICE_MEM_BASE_ADDR_ALIGN, In("bits")),
    ("min data type align size", CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE, Bytes),
    ("error correction support", CL_DEVICE_ERROR_CORRECTION_SUPPORT, Flag),
    ("host unified memory", CL_DEVICE_HOST_UNIFIED_MEMORY, Flag),
    ("half fp config", CL_DEVICE_HALF_FP_CONFIG, Bits(FLOATS)),
    ("single fp config", CL_DEVICE_SINGLE_FP_CONFIG, Bits(FLOATS)),
    ("double fp config", CL_DEVICE_DOUBLE_FP_CONFIG, Bits(FLOATS)),
    ("preferred vector width char", CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR, Count),
    ("preferred vector width short", CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT, Count),
    ("preferred vector width int", CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT, Count),
    ("preferred vector width long", CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG, Count),
    ("preferred vector width half", CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF, Count),
    ("preferred vector width float", CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT, Count),
    ("preferred vector width double", CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE, Count),
    ("native vector width char", CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR, Count),
    ("native vector width short", CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT, Count),
    ("native vector width int", CL_DEVICE_NATIVE_VECTOR_WIDTH_INT, Count),
    ("native vector width long", CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG, Count),
    ("native vector width half", CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF, Count),
    ("native vector width float", CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, Count),
    ("native vector width double", CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE, Count),
    ("image support", CL_DEVICE_IMAGE_SUPPORT, Flag),
    ("max read image args", CL_DEVICE_MAX_READ_IMAGE_ARGS, Count),
    ("max write image args", CL_DEVICE_MAX_WRITE_IMAGE_ARGS, Count),
    ("max samplers", CL_DEVICE_MAX_SAMPLERS, Count),
    ("image2d max width", CL_DEVICE_IMAGE2D_MAX_WIDTH, In("pixels")),
    ("image2d max height", CL_DEVICE_IMAGE2D_MAX_HEIGHT, In("pixels")),
    ("image3d max width", CL_DEVICE_IMAGE3D_MAX_WIDTH, In("pixels")),
    ("image3d max height", CL_DEVICE_IMAGE3D_MAX_HEIGHT, In("pixels")),
    ("image3d max depth", CL_DEVICE_IMAGE3D_MAX_DEPTH, In("pixels")),
    ("image max buffer size", CL_DEVICE_IMAGE_MAX_BUFFER_SIZE, In("pixels")),
    ("image max array size", CL_DEVICE_IMAGE_MAX_ARRAY_SIZE, In("images")),
    ("profiling timer resolution", CL_DEVICE_PROFILING_TIMER_RESOLUTION, In("ns")),
    ("execution capabilities", CL_DEVICE_EXECUTION_CAPABILITIES, Bits(&["kernels", "native kernels"])),
    ("queue properties", CL_DEVICE_QUEUE_ON_HOST_PROPERTIES, Bits(&["out of order", "profiling"])),
    ("printf buffer size", CL_DEVICE_PRINTF_BUFFER_SIZE, Bytes),
    ("preferred interop user sync", CL_DEVICE_PREFERRED_INTEROP_USER_SYNC, Flag),
    ("parent device", CL_DEVICE_PARENT_DEVICE, Flag),
    ("partition max sub devices", CL_DEVICE_PARTITION_MAX_SUB_DEVICES, Count),
    ("partition properties", CL_DEVICE_PARTITION_PROPERTIES, Partitions),
    ("partition affinity domain", CL_DEVICE_PARTITION_AFFINITY_DOMAIN, Bits(&["NUMA", "L4", "L3", "L2", "L1", "next"])),
    ("partition type", CL_DEVICE_PARTITION_TYPE, Partitions),
    ("reference count", CL_DEVICE_REFERENCE_COUNT, Count),
    ("built in kernels", CL_DEVICE_BUILT_IN_KERNELS, Text),
    ("extensions", CL_DEVICE_EXTENSIONS, Text),
];

const HOW_TO_GET_IT: &str = "Install your GPU's OpenCL driver, or PoCL to run on the processor (Debian and Ubuntu: `apt install pocl-opencl-icd`)";

/// Of every platform, in one order; or why there are none.
pub fn devices() -> Result<Vec<Device>, String> {
    // A driver starts its threads when it is first asked anything.
    crate::platform::give_new_threads_stacks_of(abilities::stack_bytes());
    let absent = |why: &str| format!("{why}. {HOW_TO_GET_IT}");
    let platforms = get_platforms().map_err(|error| match error.0 {
        DLOPEN_RUNTIME_LOAD_FAILED => absent("the OpenCL loader (libOpenCL) was not found"),
        _ => absent("the OpenCL loader found no driver"),
    })?;
    let ids = platforms.iter().flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
    let devices: Vec<_> = ids.map(Device::new).collect();
    if devices.is_empty() { Err(absent("no OpenCL driver has a device")) } else { Ok(devices) }
}

pub fn list() -> Reply {
    match devices() {
        Ok(all) => {
            (0..all.len()).map(|index| describe(index, &all[index])).collect::<Outcome<_>>().map(Answer::Devices)
        }
        Err(why) => Ok(Answer::NoDevices(why)),
    }
}

pub fn is_gpu(device: &Device) -> Outcome<bool> {
    // A simulator claims to be of every type.
    Ok(device.dev_type()? & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU) == CL_DEVICE_TYPE_GPU)
}

fn describe(index: usize, device: &Device) -> Outcome<DeviceInfo> {
    let (sizes, is_gpu) = (device.max_work_item_sizes()?, is_gpu(device)?);
    let exact = CL_FP_DENORM | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    // Generated code keeps a word of its own there.
    let (shared_bytes, threads_per_block) =
        (device.local_mem_size()?.saturating_sub(16), abilities::threads_per_block(device)?);
    let limits = Limits {
        memory_bytes: device.global_mem_size()?,
        largest_allocation_bytes: device.max_mem_alloc_size()?,
        shared_bytes,
        tiles: Some(TileTarget::opencl(is_gpu, shared_bytes.min(1 << 30) as u32, threads_per_block)),
        local_bytes: if is_gpu { u64::MAX } else { abilities::MOST_LOCAL_BYTES },
        argument_bytes: device.max_parameter_size()? as u64,
        threads_per_block,
        block: [0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |size| *size as u32)),
        // OpenCL states no limit, but GPUs have this one.
        grid: [i32::MAX as u32, 65_535, 65_535],
        float64: device.double_fp_config().is_ok_and(|config| config != 0),
        strict_floats: device.single_fp_config()? & exact == exact,
        wide_atomics: abilities::has_extension(device, "cl_khr_int64_base_atomics"),
        device_fence: abilities::option_for_device_fence(device).is_some(),
        has_watchdog: is_gpu && abilities::has_watchdog(device),
        slab_granularity: None,
        has_result_slots: false,
        shares_host_memory: !is_gpu || device.host_unified_memory().unwrap_or(false),
        uses_host_memory: false,
        always_checked: false,
        has_warps: false,
        blocks_can_wait: false,
        ranks: None,
        view_alignment: u64::from(device.mem_base_addr_align()?) / 8,
    };
    let query = |(name, query, unit): &(&str, u32, Unit)| match device.get_data(*query) {
        Ok(bytes) => property(name, &bytes, unit),
        Err(_) => Property::new(name, "not reported"),
    };
    let mut properties: Vec<_> = QUERIES.iter().map(query).collect();
    let platform = Platform::new(device.platform()?);
    properties.extend([
        Property::new("platform name", platform.name()?),
        Property::new("platform vendor", platform.vendor()?),
        Property::new("platform version", platform.version()?),
        Property::new("platform profile", platform.profile()?),
        Property::new("platform extensions", platform.extensions()?),
        Property::new("platform devices", platform.get_devices(CL_DEVICE_TYPE_ALL)?.len()),
    ]);
    Ok(DeviceInfo {
        is_isolated: false,
        kind: Kind::OpenCl,
        index,
        name: format!("{} (OpenCL)", device.name()?.trim()),
        is_gpu,
        compute_units: device.max_compute_units()?,
        limits,
        code: CodeFormat::OpenClSource(if device.dev_type()? & CL_DEVICE_TYPE_GPU != 0 {
            Barriers::AsWritten
        } else {
            Barriers::JustOne
        }),
        properties,
    })
}

fn property(name: &str, bytes: &[u8], unit: &Unit) -> Property {
    let numbers = bytes.chunks(8).map(abilities::little_endian);
    let number = numbers.clone().next().unwrap_or(0);
    let listed = |items: Vec<&str>| if items.is_empty() { "none".into() } else { items.join(", ") };
    let value = match unit {
        Bytes => return Property::bytes(name, number),
        Text => String::from_utf8_lossy(bytes).trim_end_matches('\0').split_whitespace().collect::<Vec<_>>().join(" "),
        Count => number.to_string(),
        Flag => if number != 0 { "yes" } else { "no" }.into(),
        In(unit) => format!("{number} {unit}"),
        List => format!("{:?} threads", numbers.collect::<Vec<_>>()),
        Choice(names) => names.get(number as usize).map_or(number.to_string(), |name| name.to_string()),
        Bits(names) => {
            listed(names.iter().enumerate().filter(|(bit, _)| number >> bit & 1 != 0).map(|(_, n)| *n).collect())
        }
        Partitions => {
            let schemes = ["equally", "by counts", "by affinity domain"];
            listed(numbers.filter_map(|code| schemes.get((code as usize).checked_sub(0x1086)?).copied()).collect())
        }
    };
    Property::new(name, if value.is_empty() { "none" } else { &value })
}
