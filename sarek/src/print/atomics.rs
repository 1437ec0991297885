//! Atomic operations in C.

use super::{Dialect, Printer};
use crate::ScalarType;
use crate::ir::{Atomic, Space};

/// Devices have atomics of 32 and of 64 bits.
fn is_wide(ty: ScalarType) -> bool {
    ty.bits() == 64
}

impl Printer<'_> {
    /// Names the device's own function where it has one, and otherwise defines a compare-and-swap loop.
    pub(super) fn atomic(&mut self, operation: Atomic, ty: ScalarType, space: Space) -> String {
        let dialect = self.dialect;
        self.needs_wide_atomics |= is_wide(ty);
        if let Atomic::Load | Atomic::Store = operation {
            // OpenCL 1.2 promises nothing of a volatile access.
            if dialect == Dialect::OpenCl {
                return self.atomic(if operation == Atomic::Load { Atomic::Add } else { Atomic::Exchange }, ty, space);
            }
            let (own, name) = (dialect.value_type(ty), format!("sarek_atomic_{operation:?}_{ty}").to_lowercase());
            let body = if operation == Atomic::Load { "return *place;" } else { "*place = x;\nreturn x;" };
            return self.helper("", own, &name, &format!("volatile {own}* place, {own} x"), body);
        }
        let is_float_add =
            dialect == Dialect::Cuda && ty.is_float() && !ty.is_narrow_float() && operation == Atomic::Add;
        if ty.is_integer() && ty.bits() == 32 || is_float_add {
            return native_atomic(dialect, operation, ty);
        }
        let (own, pointer) = (dialect.value_type(ty), dialect.address_space(space));
        let integer = ty.bit_pattern();
        // CUDA's 64-bit atomics are unsigned, but for the two where the sign matters.
        let bits = if is_wide(ty) && dialect == Dialect::Cuda {
            dialect.unsigned_type(ty)
        } else {
            dialect.value_type(integer)
        };
        let native = |operation| native_atomic(dialect, operation, integer);
        let is_base = matches!(operation, Atomic::Add | Atomic::Sub | Atomic::Exchange);
        let body = match operation {
            _ if ty.bits() < 32 => self.within_a_word(operation, ty, pointer),
            Atomic::CompareExchange => format!("return {}(({pointer}{bits}*)place, expected, x);", native(operation)),
            Atomic::Sub if dialect == Dialect::Cuda && ty.is_float() => "return atomicAdd(place, -x);".into(),
            Atomic::Sub if dialect == Dialect::Cuda => format!("return atomicAdd(({bits}*)place, -({bits})x);"),
            Atomic::Min | Atomic::Max if dialect == Dialect::Cuda && ty.is_integer() => {
                format!("return {}(place, x);", native(operation))
            }
            _ if ty.is_integer() && (dialect == Dialect::Cuda || is_base) => {
                format!("return {}(({pointer}{bits}*)place, x);", native(operation))
            }
            _ => {
                let (value, encode) =
                    if ty.is_float() { (dialect.float_of_bits(ty), dialect.bits_of_float(ty)) } else { ("", "") };
                let swap = native(Atomic::CompareExchange);
                let updated = updated(dialect, operation, ty, ["old", "x"]);
                format!(
                    "for ({bits} seen = *(volatile {pointer}{bits}*)place;;) {{
    const {own} old = {value}(seen);
    const {bits} found = {swap}(({pointer}{bits}*)place, seen, {encode}({updated}));
    if (found == seen) return old;
    seen = found;
}}"
                )
            }
        };
        let expected = if operation == Atomic::CompareExchange { format!("{own} expected, ") } else { String::new() };
        let place = if dialect == Dialect::OpenCl && space != Space::Vector { "_shared" } else { "" };
        let name = format!("sarek_atomic_{operation:?}_{ty}{place}").to_lowercase();
        self.helper("", own, &name, &format!("{pointer}{own}* place, {expected}{own} x"), &body)
    }

    /// The body of an atomic on an element of 8 or 16 bits, which swaps the whole word around it.
    fn within_a_word(&mut self, operation: Atomic, ty: ScalarType, pointer: &str) -> String {
        let dialect = self.dialect;
        let (own, word, mask) = (dialect.value_type(ty), dialect.unsigned_type(ty), ty.unsigned().bounds().1);
        let swap = native_atomic(dialect, Atomic::CompareExchange, ScalarType::U32);
        let updated = if ty.is_float() && operation != Atomic::Exchange {
            let widen = self.widening(ty);
            let wide = updated(dialect, operation, ScalarType::F32, [&format!("{widen}(old)"), &format!("{widen}(x)")]);
            format!("{}({wide})", self.narrowing(ScalarType::F32, ty))
        } else {
            updated(dialect, operation, ty, ["old", "x"])
        };
        let swapping = format!(
            "const {word} byte = (size_t)place & 3, shift = 8 * byte;
{pointer}{word}* const word = ({pointer}{word}*)(({pointer}char*)place - byte);
for ({word} seen = *(volatile {pointer}{word}*)word;;) {{
    const {own} old = seen >> shift;
    const {word} bits = ({word})({updated}) & {mask:#x}u;
    const {word} found = {swap}(word, seen, (seen & ~({mask:#x}u << shift)) | bits << shift);
    if (found == seen) return old;
    seen = found;
}}"
        );
        let (architecture, format) = match (dialect, operation, ty) {
            (Dialect::Cuda, Atomic::Add, ScalarType::F16) => (700, "f16"),
            (Dialect::Cuda, Atomic::Add, ScalarType::BF16) => (900, "bf16"),
            _ => return swapping,
        };
        format!(
            r#"#if __CUDA_ARCH__ >= {architecture}
{own} old;
asm volatile("atom.add.noftz.{format} %0, [%1], %2;" : "=h"(old) : "l"(place), "h"(x) : "memory");
return old;
#else
{swapping}
#endif"#
        )
    }
}

fn native_atomic(dialect: Dialect, operation: Atomic, ty: ScalarType) -> String {
    let own = format!("{operation:?}");
    let (cuda, opencl) = match operation {
        Atomic::Exchange => ("Exch", "xchg".into()),
        Atomic::CompareExchange => ("CAS", "cmpxchg".into()),
        _ => (own.as_str(), own.to_lowercase()),
    };
    dialect.pick(format!("atomic{cuda}"), format!("{}_{opencl}", if is_wide(ty) { "atom" } else { "atomic" }))
}

/// The new value, in terms of the old one and the operand.
fn updated(dialect: Dialect, operation: Atomic, ty: ScalarType, [old, x]: [&str; 2]) -> String {
    let extreme = |name: &str| if ty.is_float() { dialect.math(&format!("f{name}"), ty) } else { name.into() };
    match operation {
        Atomic::Add => format!("{old} + {x}"),
        Atomic::Sub => format!("{old} - {x}"),
        Atomic::And => format!("{old} & {x}"),
        Atomic::Or => format!("{old} | {x}"),
        Atomic::Xor => format!("{old} ^ {x}"),
        Atomic::Min => format!("{}({old}, {x})", extreme("min")),
        Atomic::Max => format!("{}({old}, {x})", extreme("max")),
        Atomic::Load => old.into(),
        Atomic::Store | Atomic::Exchange => x.into(),
        Atomic::CompareExchange => format!("{old} == expected ? {x} : {old}"),
    }
}
