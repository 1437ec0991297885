//! SPOC's names for the built-ins, and its modules. Nothing behind this table knows of them.

use super::{Builtin, OWN_MODULES, all, find};
use crate::ScalarType::{self, F32, F64, I32, I64};

/// Each with the type that its members have, if it gives them one.
const MODULES: &[(&str, Option<ScalarType>)] = &[
    ("Std", None),
    ("Gpu", None),
    ("Math", None),
    ("Vector", None),
    ("Printf", None),
    ("Sarek_vector", None),
    ("Math.Float32", Some(F32)),
    ("Math.Float64", Some(F64)),
    ("Sarek_float64", Some(F64)),
    ("Float", Some(F32)),
    ("Float32", Some(F32)),
    ("Float64", Some(F64)),
    ("Int32", Some(I32)),
    ("Int64", Some(I64)),
];
/// They can be opened, and have no members.
const EMPTY_MODULES: &[&str] = &["Spoc", "Sarek", "Sarek_stdlib", "Kirc"];

/// As in `add_int32` and `sqrt_f64`. Longer ones come first.
const SUFFIXES: &[(&str, ScalarType)] = &[
    ("_global_int32", I32),
    ("_int32", I32),
    ("_int64", I64),
    ("_float32", F32),
    ("_float64", F64),
    ("_f32", F32),
    ("_f64", F64),
];

/// An alias, the built-in that it names, and its own signature where that differs.
const ALIASES: &[(&str, &str, &str)] = &[
    ("add", "+", ""),
    ("minus", "-", ""),
    ("mul", "*", ""),
    ("div", "/", ""),
    ("modf", "mod", "real -> real -> real"),
    ("fmod", "mod", "real -> real -> real"),
    ("neg", "~-", ""),
    ("abs_float", "abs", "real -> real"),
    ("fabs", "abs", "real -> real"),
    ("spoc_powint", "pow", "integer -> integer -> integer"),
    ("logical_and", "land", ""),
    ("xor", "lxor", ""),
    ("logand", "land", ""),
    ("logor", "lor", ""),
    ("logxor", "lxor", ""),
    ("lognot", "lnot", ""),
    ("shift_left", "lsl", ""),
    ("shift_right", "asr", ""),
    ("shift_right_logical", "lsr", ""),
    ("zero", "constant_zero", ""),
    ("one", "constant_one", ""),
    ("minus_one", "constant_minus_one", ""),
    ("zero64", "constant_zero", "float64"),
    ("one64", "constant_one", "float64"),
    ("float_of_int", "convert", "integer -> float32"),
    ("float64_of_int", "convert", "integer -> float64"),
    ("float64_of_float", "convert", "real -> float64"),
    ("int_of_float", "convert", "real -> int32"),
    ("int_of_float64", "convert", "float64 -> int32"),
    ("of_int", "convert", "index -> number"),
    ("of_int32", "convert", "int32 -> number"),
    ("of_float32", "convert", "float32 -> number"),
    ("of_float", "convert", "real2 -> number"),
    ("to_int", "convert", "number -> int32"),
    ("to_int32", "convert", "number -> int32"),
    ("to_float", "convert", "number -> float32"),
    ("to_float32", "convert", "number -> float32"),
    ("atomic_inc", "atomic_increment", ""),
    ("atomic_dec", "atomic_decrement", ""),
    ("make_shared", "shared", ""),
    ("create_array", "shared", ""),
    ("make_local", "local", ""),
    ("return_unit", "return", ""),
];

/// Operators that mean something else without their type: `sub` is a view, but `Int32.sub` subtracts.
const TYPED_ONLY: &[(&str, &str, &str)] = &[("sub", "-", ""), ("rem", "mod", ""), ("mod", "mod", "")];

/// A built-in, as one of its names presents it.
#[derive(Clone)]
pub struct Spelling {
    pub builtin: &'static Builtin,
    pub signature: String,
    /// As with a dotted operator, its type is `float32` if nothing says otherwise.
    pub prefers_float: bool,
}

impl Spelling {
    pub fn plain(builtin: &'static Builtin) -> Spelling {
        Spelling { builtin, signature: builtin.signature.into(), prefers_float: false }
    }

    /// `None` if the built-in has nothing to do with that type.
    fn at(self, ty: ScalarType) -> Option<Spelling> {
        let own = if ty.is_float() { "real" } else { "integer" };
        let is_subject = |word: &str| word == "number" || word == own;
        let words: Vec<_> =
            self.signature.split(' ').map(|word| if is_subject(word) { ty.name() } else { word }).collect();
        words.contains(&ty.name()).then(|| Spelling { signature: words.join(" "), ..self.clone() })
    }
}

fn innermost(path: &str) -> &str {
    EMPTY_MODULES.iter().find_map(|outer| path.strip_prefix(outer)?.strip_prefix('.')).unwrap_or(path)
}

/// The names that can follow a module's prefix, but for those with a type's suffix.
pub fn members(module: &str) -> impl Iterator<Item = (&'static str, Spelling)> {
    let names = all()
        .map(|builtin| builtin.name.split_once('.').map_or(builtin.name, |(_, member)| member))
        .chain(TYPED_ONLY.iter().chain(ALIASES).map(|(alias, ..)| *alias));
    let words = names.filter(|name| name.starts_with(char::is_alphabetic));
    let mut seen = std::collections::HashSet::new();
    words
        .filter(move |name| seen.insert(*name))
        .filter_map(move |name| Some((name, spelled(&format!("{module}.{name}"))?)))
}

pub fn is_module(path: &str) -> bool {
    let path = innermost(path);
    EMPTY_MODULES.contains(&path) || MODULES.iter().any(|(name, _)| *name == path)
}

/// SPOC's modules, and spoc's own.
pub fn is_any_module(path: &str) -> bool {
    is_module(path) || OWN_MODULES.contains(&path)
}

/// What a name that the user has not defined means, if anything.
pub fn spelled(path: &str) -> Option<Spelling> {
    if path.split_once('.').is_some_and(|(module, _)| OWN_MODULES.contains(&module)) {
        return find(path).map(Spelling::plain);
    }
    let Some((module, name)) = path.rsplit_once('.') else {
        return member(path, None).and_then(|found| if path == "of_float" { found.at(F64) } else { Some(found) });
    };
    member(name, MODULES.iter().find(|(own, _)| *own == innermost(module))?.1)
}

fn member(name: &str, ty: Option<ScalarType>) -> Option<Spelling> {
    let typed = TYPED_ONLY.iter().filter(|_| ty.is_some());
    let found = match typed.chain(ALIASES).find(|(alias, ..)| *alias == name) {
        Some((_, target, signature)) => {
            let builtin = find(target)?;
            let signature = if signature.is_empty() { builtin.signature } else { signature };
            Spelling { builtin, signature: signature.into(), prefers_float: signature.ends_with("number") }
        }
        None if let Some(builtin) = find(name).filter(|builtin| !builtin.is_internal()) => Spelling::plain(builtin),
        None => {
            let (stem, own) = SUFFIXES.iter().find_map(|(suffix, own)| Some((name.strip_suffix(suffix)?, *own)))?;
            return member(stem, Some(own)).filter(|_| ty.is_none_or(|ty| ty == own));
        }
    };
    ty.map_or(Some(found.clone()), |ty| found.at(ty))
}
