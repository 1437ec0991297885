//! From text to syntax trees.

pub mod ast;
mod binding;
mod data;
mod expression;
mod external;
mod labels;
pub(crate) mod lexer;
mod literal;
mod mentions;
mod modules;
mod parser;
mod pattern;
mod phrases;
mod pragma;
mod spellings;

pub(crate) use expression::PIPED;
pub use lexer::KEYWORDS;
pub use literal::Literal;
pub use mentions::free_names;
pub use parser::{names_in, parse, parse_type, parse_unfinished};

/// Whether a variable or a label could have this name.
pub fn is_plain_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_lowercase() || c == '_') && text.chars().all(lexer::continues_name)
}
