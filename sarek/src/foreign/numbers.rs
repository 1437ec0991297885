//! C's names for numbers, and the Sarek types that each takes.
//!
//! Some take either sign. C code counts in `unsigned` and `size_t`, where Sarek's lengths and indices are signed, and it
//! keeps bytes in `char`.

use super::tokens::among;
use crate::ScalarType::{BF16, Bool, F16, F32, F64, I16, I32, I64, U8, U16};
use crate::types::{Class, Type};

/// The words that C combines, as in `unsigned long long int`.
pub(super) const KEYWORDS: &str = "signed unsigned char short int long float double bool void";

const NAMES: [(&str, Type); 13] = [
    ("bool", Type::Scalar(Bool)),
    ("char int8_t", Type::Generic(0, Class::EITHER_8)),
    ("uchar uint8_t", Type::Scalar(U8)),
    ("short int16_t", Type::Scalar(I16)),
    ("ushort uint16_t", Type::Scalar(U16)),
    ("int int32_t", Type::Scalar(I32)),
    ("uint uint32_t", Type::Generic(0, Class::EITHER_32)),
    ("long longlong int64_t intptr_t ptrdiff_t clock_t ssize_t", Type::Scalar(I64)),
    ("ulong ulonglong uint64_t uintptr_t size_t", Type::Generic(0, Class::EITHER_64)),
    ("half __half nv_half __nv_half", Type::Scalar(F16)),
    ("nv_bfloat16 __nv_bfloat16", Type::Scalar(BF16)),
    ("float", Type::Scalar(F32)),
    ("double", Type::Scalar(F64)),
];

/// Gives the one-word name of a type that is written in keywords, such as `ushort` for `unsigned short int`.
pub(super) fn in_one_word(keywords: &[&str]) -> String {
    let telling = ["void", "bool", "char", "short", "float", "double", "long"];
    let word = telling.into_iter().find(|word| keywords.contains(word)).unwrap_or("int");
    format!("{}{word}", if keywords.contains(&"unsigned") { "u" } else { "" })
}

/// Whether the word can be a part of a number's type.
pub(super) fn is_spelling(word: &str) -> bool {
    among(KEYWORDS, word) || named(word).is_some()
}

/// Gives the type for a name. For a name such as `float4` or `__nv_bfloat162`, it gives the type of a part, and how many
/// parts there are.
pub(super) fn named(word: &str) -> Option<(Type, Option<usize>)> {
    let word = match word {
        "cuComplex" | "cuFloatComplex" | "cufftComplex" => "float2",
        "cuDoubleComplex" | "cufftDoubleComplex" => "double2",
        other => other,
    };
    NAMES.into_iter().find_map(|(names, ty)| {
        let count = names.split(' ').find_map(|name| match word.strip_prefix(name)? {
            "" => Some(None),
            count @ ("1" | "2" | "3" | "4" | "8" | "16") => Some(count.parse().ok()),
            _ => None,
        })?;
        Some((ty, count))
    })
}

/// Whether `given` is `wanted`, with a sign chosen wherever that takes either.
pub(crate) fn admits(wanted: &Type, given: &Type) -> bool {
    match (wanted, given) {
        (Type::Generic(_, class), Type::Scalar(number)) => !is_void(wanted) && class.admits_scalar(*number),
        (Type::Compound(head, wanted), Type::Compound(other_head, given)) => {
            head == other_head
                && wanted.len() == given.len()
                && wanted.iter().zip(&**given).all(|(wanted, given)| admits(wanted, given))
        }
        _ => wanted == given,
    }
}

/// Whether it is what a `void*` points to.
pub(super) fn is_void(ty: &Type) -> bool {
    matches!(ty, Type::Generic(_, class) if *class == Class::DATA)
}
