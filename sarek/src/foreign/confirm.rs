//! Has the real compiler confirm each signature, since spoc does not follow headers or pragmas.

use super::numbers::is_void;
use super::{Entry, Parameter, Passing, layout_of};
use crate::print::Dialect;
use crate::{Diagnostic, ScalarType, Span};

const MARK: &str = "spoc_misread_";

/// `code` with assertions added, and every line kept where it was. All of `entries` are from it, in order.
pub fn with_assertions(code: &str, entries: &[Entry]) -> String {
    let (mut text, mut ending, mut done) = (String::new(), String::from("\n\n"), 0);
    for entry in entries {
        let Some(brace) = entry.closing_brace.map(|at| (at - entry.code.start) as usize) else { continue };
        text += &code[done..brace];
        text.extend(entry.parameters.iter().filter_map(|parameter| assertion(parameter, entry.dialect)));
        // The compiler may have taken another branch of an `#if`, and so have seen none of the above.
        let (own, namespaces) = (mark(entry.span), entry.path.trim_end_matches(|c| c != ':'));
        text += &format!("}} typedef int {own};");
        ending += &format!("typedef {namespaces}{own} {own}_seen;\n");
        done = brace + 1;
    }
    text + &code[done..] + &ending
}

fn mark(span: Span) -> String {
    format!("{MARK}{}_{}", span.start, span.end)
}

fn assertion(parameter: &Parameter, dialect: Dialect) -> Option<String> {
    let name = parameter.name.as_ref()?;
    let (value, ty) = match parameter.passing {
        Passing::Value => (name.to_string(), &parameter.ty),
        Passing::Pointer { .. } => (format!("*{name}"), parameter.ty.element().filter(|ty| !is_void(ty))?),
        Passing::Local { .. } => return None,
    };
    let (own, mut holds) = (mark(parameter.span), format!("sizeof({value}) == {}", layout_of(ty).size()));
    let mut helper = String::new();
    match ty.default_instance().scalar().filter(|_| parameter.is_arithmetic) {
        Some(number) if !number.is_narrow_float() => holds += &format!(" && {}", has_kind_of(number, &value)),
        // CUDA's 16-bit floats are structs, which overloading tells apart. OpenCL may have no arithmetic on `half`.
        Some(number) if dialect == Dialect::Cuda => {
            let name = if number == ScalarType::BF16 { "__nv_bfloat16" } else { "__half" };
            helper = format!(
                " struct {own} {{ static __device__ char of(const volatile struct {name}*) {{ return 0; }} \
                 static __device__ int of(const volatile void*) {{ return 0; }} }};"
            );
            holds += &format!(" && sizeof({own}::of(&{value})) == 1");
        }
        _ => {}
    }
    Some(match dialect {
        Dialect::Cuda => format!(" {{{helper} static_assert({holds}, \"{own}\"); }}"),
        Dialect::OpenCl => format!(" typedef char {own}[{holds} ? 1 : -1];"),
    })
}

/// A condition in C that tells a float from an integer of its size, by the type to which a sum is converted.
fn has_kind_of(number: ScalarType, value: &str) -> String {
    let (other, size) = match (number.bytes(), number.is_float()) {
        (8, true) => ("0.0f", 8),
        (8, false) => ("0.0f", 4),
        (_, true) => ("0L", 4),
        (_, false) => ("0L", 8),
    };
    format!("sizeof({value} + {other}) == {size}")
}

/// The error for a compiler's message, if that is about one of the assertions.
pub fn misreading(message: &str, code: Span) -> Option<Diagnostic> {
    let mut numbers = message.split_once(MARK)?.1.split(|c: char| !c.is_ascii_digit()).map(str::parse::<u32>);
    let (start, end) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
    let span = (code.start <= start && start <= end && end <= code.end).then_some(Span { start, end, ..code })?;
    let error = Diagnostic::error(span, "the compiler reads this in another way than spoc does");
    Some(error.note("spoc follows no header or `#pragma pack`, and knows no macro that is defined elsewhere"))
}
