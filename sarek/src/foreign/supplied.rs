//! What nvcc gives a kernel by way of the host's headers, which NVRTC cannot read.

use super::accessors;
use super::tokens::among;

/// Headers whose part in device code NVRTC has built in, or that `definition` stands in for.
const STOOD_IN_FOR: &str = "stdint.h cstdint inttypes.h limits.h climits float.h cfloat math.h cmath stdio.h cstdio \
    stdlib.h cstdlib stddef.h cstddef stdbool.h assert.h cassert limits type_traits cuda.h cuda_runtime.h \
    cuda_runtime_api.h device_launch_parameters.h device_functions.h math_functions.h vector_types.h vector_functions.h";

/// How the names of the toolkit's headers for device code start. One that comes with a word is slow to compile or may be
/// absent, and is included only if the kernels use a name that starts with that word.
const FOR_THE_DEVICE: &[(&str, &str)] = &[
    ("cuda/", ""),
    ("nv/", ""),
    ("crt/", ""),
    ("cuda_fp", ""),
    ("cuda_bf", ""),
    ("cuda_pipeline", ""),
    ("cuda_awbarrier", ""),
    ("cooperative_groups", ""),
    ("mma.h", ""),
    ("cuComplex.h", ""),
    ("math_constants.h", ""),
    ("curand_kernel.h", "curand"),
    ("cub/", "cub"),
    ("thrust/complex.h", "thrust"),
    ("thrust/pair.h", "thrust"),
    ("thrust/tuple.h", "thrust"),
];

const TYPES: &[(&str, &str)] = &[
    ("int8_t", "signed char"),
    ("int16_t", "short"),
    ("int32_t", "int"),
    ("int64_t intptr_t intmax_t ssize_t", "long"),
    ("uint8_t u_char", "unsigned char"),
    ("uint16_t ushort", "unsigned short"),
    ("uint32_t uint u_int", "unsigned"),
    ("uint64_t uintptr_t uintmax_t ulong", "unsigned long"),
    ("cufftComplex", "float2"),
    ("cufftDoubleComplex", "double2"),
];

const CONSTANTS: &str = "INT8_MAX=127 SCHAR_MAX=127 INT8_MIN=-128 SCHAR_MIN=-128 UINT8_MAX=255 UCHAR_MAX=255 CHAR_BIT=8 \
    INT16_MAX=32767 SHRT_MAX=32767 INT16_MIN=-32768 SHRT_MIN=-32768 UINT16_MAX=65535 USHRT_MAX=65535 \
    INT32_MAX=2147483647 INT_MAX=2147483647 RAND_MAX=2147483647 INT32_MIN=-2147483647-1 INT_MIN=-2147483647-1 \
    UINT32_MAX=4294967295u UINT_MAX=4294967295u INT64_MAX=9223372036854775807l LONG_MAX=9223372036854775807l \
    INT64_MIN=-9223372036854775807l-1 LONG_MIN=-9223372036854775807l-1 UINT64_MAX=18446744073709551615ul \
    ULONG_MAX=18446744073709551615ul SIZE_MAX=18446744073709551615ul LLONG_MAX=9223372036854775807ll \
    LLONG_MIN=-9223372036854775807ll-1 ULLONG_MAX=18446744073709551615ull \
    FLT_MAX=3.40282347e+38f FLT_MIN=1.17549435e-38f FLT_EPSILON=1.19209290e-7f DBL_MAX=1.7976931348623157e+308 \
    DBL_MIN=2.2250738585072014e-308 DBL_EPSILON=2.2204460492503131e-16 \
    INFINITY=__int_as_float(0x7f800000) HUGE_VALF=__int_as_float(0x7f800000) HUGE_VAL=1.0/0.0 \
    NAN=__int_as_float(0x7fffffff) M_PI=3.14159265358979323846 M_PI_2=1.57079632679489661923 \
    M_PI_4=0.78539816339744830962 M_1_PI=0.31830988618379067154 M_2_PI=0.63661977236758134308 \
    M_2_SQRTPI=1.12837916709551257390 M_E=2.7182818284590452354 M_LOG2E=1.4426950408889634074 \
    M_LOG10E=0.43429448190325182765 M_LN2=0.69314718055994530942 M_LN10=2.30258509299404568402 \
    M_SQRT2=1.41421356237309504880 M_SQRT1_2=0.70710678118654752440";

/// Names that a skipped header may have brought in, with the toolkit's header that has them.
const HEADERS: &[(&str, &str)] = &[
    ("half __half half2 __half2", "cuda_fp16.h"),
    ("nv_bfloat16 __nv_bfloat16 nv_bfloat162 __nv_bfloat162", "cuda_bf16.h"),
    ("cuComplex cuFloatComplex cuDoubleComplex", "cuComplex.h"),
];

/// Members of `std` that CUDA's own library has, with their header there.
const IN_CUDA_STD: &[(&str, &str)] = &[
    ("numeric_limits", "limits"),
    ("array", "array"),
    ("pair make_pair swap", "utility"),
    (
        "is_same is_same_v enable_if enable_if_t conditional conditional_t is_integral is_integral_v is_floating_point \
         is_floating_point_v is_signed is_signed_v make_unsigned make_unsigned_t decay_t true_type false_type",
        "type_traits",
    ),
];

const GLOBAL_IN_STD: &str = "size_t ptrdiff_t min max abs fabs sqrt cbrt hypot pow exp exp2 expm1 log log2 log10 log1p fma \
    sin cos tan asin acos atan atan2 sinh cosh tanh erf erfc floor ceil round trunc fmod fmin fmax copysign isnan isinf \
    isfinite printf memcpy memset";

fn beside<'t>(table: &[(&str, &'t str)], word: &str) -> Option<&'t str> {
    table.iter().find(|(words, _)| among(words, word)).map(|(_, own)| *own)
}

pub(super) fn stands_in_for(header: &str) -> bool {
    among(STOOD_IN_FOR, header)
}

/// For one of the toolkit's headers for device code: how a name that needs it starts.
pub(super) fn sign_of_use(header: &str) -> Option<&'static str> {
    FOR_THE_DEVICE.iter().find(|(start, _)| header.starts_with(start)).map(|(_, sign)| *sign)
}

pub(super) fn is_of_cuda_std(header: &str) -> bool {
    ["cuda/", "cub/", "thrust/", "cooperative_groups", "cuda_pipeline", "cuda_awbarrier"]
        .iter()
        .any(|own| header.starts_with(own))
}

pub(super) fn is_in_cuda_std(name: &str) -> bool {
    beside(IN_CUDA_STD, name).is_some()
}

/// CUDA's own `std` declares these names too, with `long long` where nvcc has `long`.
fn type_named(name: &str, has_cuda_std: bool) -> Option<String> {
    beside(TYPES, name)
        .map(|ty| ty.replace("long", if has_cuda_std && name.ends_with("_t") { "long long" } else { "long" }))
}

/// The line that gives a name its usual meaning.
pub(super) fn definition(name: &str, has_cuda_std: bool) -> Option<String> {
    let constant = || CONSTANTS.split(' ').find_map(|own| own.strip_prefix(name)?.strip_prefix('='));
    None.or_else(|| Some(format!("typedef {} {name};\n", type_named(name, has_cuda_std)?)))
        .or_else(|| Some(format!("#ifndef {name}\n#define {name} ({})\n#endif\n", constant()?)))
        .or_else(|| Some(format!("#include <{}>\n", beside(HEADERS, name)?)))
        .or_else(|| accessors::is_accessor(name).then(|| accessors::DEFINITION.into()))
}

/// The same for `std::name`.
pub(super) fn definition_in_std(name: &str, has_cuda_std: bool) -> Option<String> {
    match (beside(IN_CUDA_STD, name), type_named(name, has_cuda_std)) {
        (Some(header), _) => {
            Some(format!("#include <cuda/std/{header}>\nnamespace std {{ using ::cuda::std::{name}; }}\n"))
        }
        (_, Some(ty)) => Some(format!("namespace std {{ typedef {ty} {name}; }}\n")),
        _ => among(GLOBAL_IN_STD, name).then(|| format!("namespace std {{ using ::{name}; }}\n")),
    }
}
