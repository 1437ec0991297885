//! The narrow floats in C. They are kept as unsigned integers, so no header or extension is needed. As in
//! `scalar/narrow.rs`, each has two conversions, and all others go through those.

use super::Printer;
use crate::ScalarType;

/// The bodies of a type's two conversions. The operand of each is `x`.
struct Conversions {
    declarations: &'static str,
    widen: &'static str,
    round: &'static str,
}

/// These come from NVIDIA's libdevice, which NVRTC always has. Inline PTX would do the same, but NVRTC merges no loads
/// across it.
const FLOAT16_ON_CUDA: Conversions = Conversions {
    declarations: r#"extern "C" __device__ float __nv_half2float(unsigned short);
extern "C" __device__ unsigned short __nv_float2half_rn(float);"#,
    widen: "return __nv_half2float(x);",
    round: "return __nv_float2half_rn(x);",
};

/// `vload_half` and `vstore_half` work through memory, and may flush subnormal numbers. Adding a half lets the
/// hardware round a subnormal result.
const FLOAT16_ON_OPENCL: Conversions = Conversions {
    declarations: "",
    widen: "const uint magnitude = x & 0x7fff, exponent_shift = magnitude < 0x7c00 ? 0x38000000 : 0x70000000;
const uint bits = magnitude < 0x400 ? as_uint(magnitude * 0x1p-24f) : (magnitude << 13) + exponent_shift;
return as_float((uint)(x & 0x8000) << 16 | bits);",
    round: "const uint magnitude = as_uint(x) & 0x7fffffff;
const uint normal = min((magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13, 0x7c00u);
const uint subnormal = as_uint(as_float(magnitude) + 0.5f) - 0x3f000000;
const uint bits = magnitude > 0x7f800000 ? 0x7e00 : magnitude < 0x38800000 ? subnormal : normal;
return (as_uint(x) >> 16 & 0x8000) | bits;",
};

const BFLOAT16_ON_CUDA: Conversions = Conversions {
    declarations: "",
    widen: "return __uint_as_float((unsigned)x << 16);",
    round: "const unsigned bits = __float_as_uint(x);
return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;",
};

const BFLOAT16_ON_OPENCL: Conversions = Conversions {
    declarations: "",
    widen: "return as_float((uint)x << 16);",
    round: "const uint bits = as_uint(x);
return (bits & 0x7fffffff) > 0x7f800000 ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;",
};

impl Printer<'_> {
    fn conversions(&mut self, ty: ScalarType) -> Conversions {
        let conversions = match ty {
            ScalarType::F16 => self.dialect.pick(FLOAT16_ON_CUDA, FLOAT16_ON_OPENCL),
            ScalarType::BF16 => self.dialect.pick(BFLOAT16_ON_CUDA, BFLOAT16_ON_OPENCL),
            _ => unreachable!("`{ty}` has no conversions in C"),
        };
        if !conversions.declarations.is_empty() {
            self.define(conversions.declarations.into());
        }
        conversions
    }

    /// Defines the conversion from a narrow float to `float32`.
    pub(super) fn widening(&mut self, from: ScalarType) -> String {
        let parameter = format!("{} x", self.dialect.value_type(from));
        let body = self.conversions(from).widen;
        self.helper("", "float", &format!("sarek_float32_of_{from}"), &parameter, body)
    }

    /// Defines the conversion to a narrow float from any type but another of those. It rounds once.
    pub(super) fn narrowing(&mut self, from: ScalarType, to: ScalarType) -> String {
        let body = match from {
            ScalarType::F32 => self.conversions(to).round.into(),
            _ if from.bits() < f32::MANTISSA_DIGITS => format!("return {}(x);", self.narrowing(ScalarType::F32, to)),
            _ => format!("return {}({}(x));", self.narrowing(ScalarType::F32, to), self.rounding_to_odd(from)),
        };
        let (result, parameter) = (self.dialect.value_type(to), format!("{} x", self.dialect.value_type(from)));
        self.helper("", result, &format!("sarek_{to}_of_{from}"), &parameter, &body)
    }

    fn rounding_to_odd(&mut self, from: ScalarType) -> String {
        let dialect = self.dialect;
        let body = if from.is_float() {
            let (to_float, to_bits) = (dialect.float_of_bits(ScalarType::F32), dialect.bits_of_float(ScalarType::F32));
            format!(
                "const float nearest = (float)x;
if (nearest == x || isnan(x)) return nearest;
return {to_float}(({to_bits}(nearest) - (fabs((double)nearest) > fabs(x))) | 1);"
            )
        } else {
            let unsigned = dialect.unsigned_type(from);
            let clz = dialect.pick(if from.bits() == 64 { "__clzll" } else { "__clz" }, "clz");
            let is_negative = if from.is_signed() { "x < 0" } else { "false" };
            format!(
                "const {unsigned} magnitude = {is_negative} ? -({unsigned})x : ({unsigned})x;
const int dropped = max(0, {} - (int){clz}(magnitude));
const {unsigned} kept = magnitude >> dropped;
const float odd = (kept | (kept << dropped != magnitude)) << dropped;
return {is_negative} ? -odd : odd;",
                from.bits() - f32::MANTISSA_DIGITS
            )
        };
        let comment = "Truncates, and sets the last bit if that lost anything, so that rounding again is right.";
        let parameter = format!("{} x", dialect.value_type(from));
        self.helper(comment, "float", &format!("sarek_odd_float32_of_{from}"), &parameter, &body)
    }
}
