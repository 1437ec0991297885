//! Sarek's types as Rust's.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use heck::ToUpperCamelCase;
use spoc_client::wire::{self, Type};

use super::syntax::is_identifier;

/// The source of each record's module and of the call that makes its variables cross, by the module's name.
pub type Modules = BTreeMap<String, String>;

pub fn struct_name(record: &str) -> String {
    Some(record.to_upper_camel_case()).filter(|name| is_identifier(name)).unwrap_or("Record".into())
}

/// `None` if Rust has no such type. Each version of a record gets a module of its own, so that a variable of an
/// earlier one is never taken for it.
pub fn rust_type(ty: &Type, modules: &mut Modules) -> Option<String> {
    Some(match ty {
        Type::Scalar(name) if name.ends_with("float16") => format!("spoc_client::{}", name.replace("float", "f")),
        Type::Scalar(name) => name.replace("float", "f").replace("uint", "u").replace("int", "i"),
        Type::Tuple(parts) if (2..=4).contains(&parts.len()) => {
            let parts = parts.iter().map(|part| rust_type(part, modules)).collect::<Option<Vec<_>>>()?;
            format!("spoc_client::Tuple{}<{}>", parts.len(), parts.join(", "))
        }
        Type::Tuple(_) => return None,
        Type::Record(record, fields) => {
            let field = |(name, ty): &(String, Type)| {
                let name = name.replace('\'', "_");
                Some(format!("{name}{}: {}", if is_identifier(&name) { "" } else { "_" }, rust_type(ty, modules)?))
            };
            let (fields, mut hasher) = (fields.iter().map(field).collect::<Option<Vec<_>>>()?, DefaultHasher::new());
            wire::framed(ty).hash(&mut hasher);
            let (module, name) = (format!("sarek_{:08x}", hasher.finish() as u32), struct_name(record));
            let source = format!(
                "pub mod {module} {{ #[repr(C)] #[derive(Clone, Copy, Debug, Default, PartialEq)] pub struct {name} {{ pub {} }} \
                 unsafe impl spoc_client::Element for {name} {{ spoc_client::record_fields!({record:?}, {}); }} }} \
                 spoc_client::variables::share_type::<crate::{module}::{name}>();",
                fields.join(", pub "),
                fields.join(", ")
            );
            modules.insert(module.clone(), source);
            format!("crate::{module}::{name}")
        }
    })
}
