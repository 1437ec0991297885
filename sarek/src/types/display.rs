//! Types as users write them.

use std::fmt;

use super::{Declared, Head, Member, Type};

/// Gives the same name to a generic parameter in each type that it shows.
#[derive(Default)]
pub struct TypeNamer {
    seen: Vec<(u32, &'static str)>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Within {
    Anything,
    Parameter,
    Product,
}

impl TypeNamer {
    pub fn show(&mut self, ty: &Type) -> String {
        self.within(ty, Within::Anything)
    }

    fn within(&mut self, ty: &Type, within: Within) -> String {
        let bracket = |text: String, needed: bool| if needed { format!("({text})") } else { text };
        match ty {
            Type::Scalar(scalar) => scalar.to_string(),
            Type::Declared(declared) => declared.name.to_string(),
            Type::Unknown(_) => "_".into(),
            Type::Generic(id, class) => self.generic(*id, class.name().unwrap_or_default()),
            Type::AnyRecord(_, demand) => {
                let fields = demand.fields.iter().map(|field| {
                    format!(
                        "{}{} : {}; ",
                        if field.is_mutable { "mutable " } else { "" },
                        field.name,
                        self.show(&field.ty)
                    )
                });
                format!("{{ {}.. }}", fields.collect::<String>())
            }
            Type::Compound(head, parts) => match (head, &**parts) {
                (Head::Tuple, []) => "unit".into(),
                (Head::Tuple, _) => bracket(self.join(parts, " * ", Within::Product), within == Within::Product),
                (Head::Function, [parameter, result]) => {
                    let text = format!("{} -> {}", self.within(parameter, Within::Parameter), self.show(result));
                    bracket(text, within > Within::Anything)
                }
                (Head::Kernel, _) => format!("kernel ({})", self.join(parts, ", ", Within::Anything)),
                (Head::Buffer, [space, element]) => {
                    let space = if space.parts(Head::ArraySpace).is_some() { "array" } else { "vector" };
                    format!("{} {space}", self.within(element, Within::Product))
                }
                (Head::Tile, [element]) => format!("{} tile", self.within(element, Within::Product)),
                (Head::List, [element]) => format!("{} list", self.within(element, Within::Product)),
                (Head::Labelled(label), [own]) => {
                    let mark = if label.is_optional { "?" } else { "" };
                    format!("{mark}{}:{}", label.name, self.within(own, Within::Parameter))
                }
                _ => "string".into(),
            },
        }
    }

    fn join(&mut self, parts: &[Type], separator: &str, within: Within) -> String {
        parts.iter().map(|part| self.within(part, within)).collect::<Vec<_>>().join(separator)
    }

    /// `'a`, `'b`; or by class: `number`, `number2`.
    fn generic(&mut self, id: u32, class: &'static str) -> String {
        if !self.seen.contains(&(id, class)) {
            self.seen.push((id, class));
        }
        let earlier = self.seen.iter().filter(|(_, own)| *own == class).take_while(|(own, _)| *own != id).count();
        match (class, earlier) {
            ("", 0..26) => format!("'{}", char::from(b'a' + earlier as u8)),
            ("", _) => format!("'t{earlier}"),
            // A number after `(u)int32` would read as a part of its width.
            _ if earlier == 0 || class.ends_with(|c: char| c.is_ascii_digit()) => class.into(),
            _ => format!("{class}{}", earlier + 1),
        }
    }
}

/// As it was declared.
impl fmt::Display for Declared {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let members = self.members.iter().map(|Member { name, is_mutable, ty }| match self.is_variant {
            true if ty.is_unit() => name.to_string(),
            true => format!("{name} of {ty}"),
            false => format!("{}{name} : {ty}", if *is_mutable { "mutable " } else { "" }),
        });
        let members: Vec<_> = members.collect();
        match self.is_variant {
            true => write!(f, "type {} = {}", self.name, members.join(" | ")),
            false => write!(f, "type {} = {{ {} }}", self.name, members.join("; ")),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&TypeNamer::default().show(self))
    }
}
