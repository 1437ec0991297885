//! From text to syntax trees.

pub mod ast;
mod binding;
mod data;
mod expression;
mod external;
mod labels;
pub(crate) mod lexer;
mod literal;
mod modules;
mod parser;
mod pattern;
mod phrases;
mod pragma;
mod spellings;

pub(crate) use expression::PIPED;
pub use lexer::KEYWORDS;
pub use literal::Literal;
pub use parser::{names_in, parse, parse_type, parse_unfinished};
