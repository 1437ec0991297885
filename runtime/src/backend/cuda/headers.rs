//! NVRTC has no standard headers, though it knows what most of them declare. These let a pasted `#include` pass.

const INTEGERS: &str = "#pragma once
typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long int64_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;
typedef unsigned long uint64_t; typedef long intptr_t; typedef unsigned long uintptr_t;
typedef unsigned short ushort; typedef unsigned uint;
namespace std { using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t; using ::size_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; using ::intptr_t; using ::uintptr_t; }
#define INT8_MAX 127
#define INT8_MIN (-128)
#define UINT8_MAX 255
#define INT16_MAX 32767
#define INT16_MIN (-32768)
#define UINT16_MAX 65535
#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define UINT32_MAX 4294967295u
#define INT64_MAX 9223372036854775807l
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 18446744073709551615ul
";

const LIMITS: &str = "#pragma once
#define CHAR_BIT 8
#define SCHAR_MAX 127
#define SCHAR_MIN (-128)
#define UCHAR_MAX 255
#define SHRT_MAX 32767
#define SHRT_MIN (-32768)
#define USHRT_MAX 65535
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#define LLONG_MAX 9223372036854775807ll
#define LLONG_MIN (-LLONG_MAX - 1)
#define ULLONG_MAX 18446744073709551615ull
";

const FLOATS: &str = "#pragma once
#define FLT_MAX 3.40282347e+38f
#define FLT_MIN 1.17549435e-38f
#define FLT_EPSILON 1.19209290e-7f
#define DBL_MAX 1.7976931348623157e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
";

const MATHS: &str = "#pragma once
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define M_PI 3.14159265358979323846
#define M_E 2.7182818284590452354
#define M_SQRT2 1.41421356237309504880
namespace std { using ::abs; using ::fabs; using ::sqrt; using ::pow; using ::exp; using ::log; using ::log2; using ::fma;
using ::sin; using ::cos; using ::tan; using ::tanh; using ::atan2; using ::floor; using ::ceil; using ::round;
using ::fmod; using ::fmin; using ::fmax; using ::isnan; using ::isinf; }
";

const BASICS: &str = "#pragma once
typedef unsigned short ushort; typedef unsigned uint;
namespace std { using ::size_t; using ::ptrdiff_t; }
";

/// Each one's name and text.
pub fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    let groups = [
        ("stdint.h cstdint", INTEGERS),
        ("limits.h climits", LIMITS),
        ("float.h cfloat", FLOATS),
        ("math.h cmath", MATHS),
        ("cuda.h cuda_runtime.h stdio.h cstdio stdlib.h cstdlib stddef.h cstddef", BASICS),
        ("assert.h cassert device_launch_parameters.h", ""),
    ];
    groups.into_iter().flat_map(|(names, text)| names.split(' ').map(move |name| (name, text)))
}
