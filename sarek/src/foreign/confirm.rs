//! Has the real compiler confirm each signature, since spoc follows no pragma and none of the toolkit's headers.

use super::numbers::is_void;
use super::{Entry, Parameter, Passing, layout_of};
use crate::print::Dialect;
use crate::{Diagnostic, ScalarType, Span};

const MARK: &str = "spoc_misread_";

/// It gives the types of a function's parameters. It comes before the user's macros, which could change it.
pub(super) const PARAMETERS: &str = "
template <class F> struct spoc_count;
template <class... A> struct spoc_count<void(A...)> { static const int spoc_value = sizeof...(A); };
template <int N, class F> struct spoc_nth { static __device__ char*& spoc_value(); };
template <class A, class... B> struct spoc_nth<0, void(A, B...)> { static __device__ A& spoc_value(); };
template <int N, class A, class... B> struct spoc_nth<N, void(A, B...)> : spoc_nth<N - 1, void(B...)> {};
template <class T> struct spoc_is { static __device__ char spoc_of(const volatile T*); static __device__ int spoc_of(...); };
";

/// The assertions for CUDA C, which follow the code.
pub(super) fn after_kernels(entries: &[&Entry]) -> String {
    let mut text = String::from("#line 1 \"spoc.h\"\n");
    for Entry { path, parameters, span, .. } in entries {
        let count = parameters.len();
        text += &format!("static_assert(spoc_count<decltype({path})>::spoc_value == {count}, \"{}\");\n", mark(*span));
        for (number, parameter) in parameters.iter().enumerate() {
            let value = format!("spoc_nth<{number}, decltype({path})>::spoc_value()");
            let holds = condition(parameter, &value, Dialect::Cuda);
            text.extend(holds.map(|holds| format!("static_assert({holds}, \"{}\");\n", mark(parameter.span))));
        }
    }
    text
}

/// OpenCL C with assertions added, and every line kept where it was. All of `entries` are from it, in order.
pub(super) fn within_kernels(source: &str, code: Span, entries: &[&Entry]) -> String {
    let (mut text, mut ending, mut done) = (String::new(), String::from("\n\n"), code.start as usize);
    let assertion = |parameter: &Parameter| {
        let holds = condition(parameter, parameter.name.as_ref()?, Dialect::OpenCl)?;
        Some(format!(" typedef char {}[{holds} ? 1 : -1];", mark(parameter.span)))
    };
    for entry in entries {
        let Some(brace) = entry.closing_brace.map(|at| at as usize).filter(|at| *at >= done) else { continue };
        text += &source[done..brace];
        text.extend(entry.parameters.iter().filter_map(assertion));
        // The compiler may have taken another branch of an `#if`, and so have seen none of the above.
        let own = mark(entry.span);
        text += &format!("}} typedef int {own};");
        ending += &format!("typedef {own} {own}_seen;\n");
        done = brace + 1;
    }
    text + &source[done..code.end as usize] + &ending
}

fn mark(span: Span) -> String {
    format!("{MARK}{}_{}", span.start, span.end)
}

fn condition(parameter: &Parameter, name: &str, dialect: Dialect) -> Option<String> {
    let (value, ty) = match parameter.passing {
        Passing::Value(_) => (name.to_string(), &parameter.ty),
        Passing::Pointer(_) => (format!("*{name}"), parameter.ty.element().filter(|ty| !is_void(ty))?),
        Passing::Accessor { rank, index_bytes, .. } => {
            let (whole, element) = (8 + 2 * rank * index_bytes, layout_of(parameter.ty.element()?).size());
            return Some(format!("sizeof({name}) == {whole} && sizeof(*{name}.data()) == {element}"));
        }
        Passing::Local { .. } => return None,
    };
    let mut holds = format!("sizeof({value}) == {}", layout_of(ty).size());
    match ty.default_instance().scalar().filter(|_| parameter.is_arithmetic) {
        Some(number) if !number.is_narrow_float() => holds += &format!(" && {}", has_kind_of(number, &value)),
        // CUDA's 16-bit floats are structs, which overloading tells apart. OpenCL may have no arithmetic on `half`.
        Some(number) if dialect == Dialect::Cuda => {
            let name = if number == ScalarType::BF16 { "__nv_bfloat16" } else { "__half" };
            holds += &format!(" && sizeof(spoc_is<struct {name}>::spoc_of(&{value})) == 1");
        }
        _ => {}
    }
    Some(holds)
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
    Some(error.note("spoc follows no `#pragma pack`, and does not know the values of the compiler's own macros"))
}
