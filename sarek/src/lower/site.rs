//! The places where a kernel can fail, and what to say when it does.

use std::rc::Rc;

use crate::diagnostic::counted;
use crate::ir::status::ROW_SHIFT;
use crate::sizes::Measure;
use crate::tree::Lambda;
use crate::{Diagnostic, Name, Span};

#[derive(Clone, Debug)]
pub struct Site {
    pub failure: Failure,
    pub span: Span,
    /// The inlined calls that lead here, outermost first.
    pub calls: Vec<Span>,
    /// The leaf that is the vector, if it checks the index of an element.
    pub indexed: Option<usize>,
    /// Whether the element that it reports is a row and a column.
    pub has_row_and_column: bool,
}

/// What a failure calls a vector that the user has not named. No name can be mistaken for it, as it has a space.
pub const UNNAMED: &str = "the vector";

/// Host code fails in the same words.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// The details are the index and its bound.
    Index {
        name: Name,
        along: Measure,
        /// Which of the written indices it is.
        position: usize,
    },
    /// The details are the axis that `dim` was asked for, and the rank.
    Axis(Name),
    DivisionByZero,
    /// The detail is the step.
    Step,
    Assertion,
    /// The details are a stencil's offset and its radius.
    Radius,
    /// The details are a key and the number of groups.
    Key,
    /// With the depth that is allowed.
    Recursion(usize),
    Barrier,
    /// A tile with this side lies wholly outside a vector. The details are its origin and the vector's size.
    Outside {
        name: Name,
        along: Measure,
        side: u32,
    },
    /// An operation on tiles, which cannot fail. Its site only says where it is.
    Tiles,
}

fn quoted(name: &str) -> String {
    if name == UNNAMED { name.into() } else { format!("`{name}`") }
}

fn has(count: i64, unit: &str) -> String {
    format!("which has {}", counted(count, unit))
}

impl Failure {
    /// For a call of `callee` from within `callers`, if that is deeper than it may go.
    pub fn of_recursion<'a>(callee: &Rc<Lambda>, callers: impl Iterator<Item = &'a Rc<Lambda>>) -> Option<Failure> {
        let (_, crate::tree::Depth::AtMost(most)) = callee.recursion? else { return None };
        (callers.filter(|caller| Rc::ptr_eq(caller, callee)).count() > most).then_some(Failure::Recursion(most))
    }

    pub fn error(&self, span: Span, details: [i64; 2]) -> Diagnostic {
        let is_bad_index = matches!(self, Failure::Index { .. } | Failure::Outside { .. } | Failure::Key);
        Diagnostic { is_bad_index, ..Diagnostic::error(span, self.describe(details)) }
    }

    pub fn describe(&self, [value, bound]: [i64; 2]) -> String {
        match self {
            Failure::Index { name, along, .. } => {
                let (what, place, size) = match along {
                    Measure::Length | Measure::Rank => ("index", String::new(), has(bound, "element")),
                    Measure::Rows => ("row", String::new(), has(bound, "row")),
                    Measure::Cols => ("column", String::new(), has(bound, "column")),
                    Measure::Axis(axis) => ("index", format!("axis {axis} of "), format!("whose size is {bound}")),
                    Measure::Leading(count) => {
                        ("index", format!("the first {count} axes of "), format!("whose size together is {bound}"))
                    }
                };
                format!("{what} {value} is out of bounds for {place}{}, {size}", quoted(name))
            }
            Failure::Outside { name, along, side } => {
                let unit = match along {
                    Measure::Length => "element",
                    Measure::Rows => "row",
                    _ => "column",
                };
                let (tile, place) = (counted(side, unit), if *along == Measure::Length { "index" } else { unit });
                format!("a tile of {tile} at {place} {value} is wholly outside {}, {}", quoted(name), has(bound, unit))
            }
            Failure::Tiles => "this operation on tiles failed".into(),
            Failure::Axis(name) => format!("{} has no axis {value}: its rank is {bound}", quoted(name)),
            Failure::DivisionByZero => "division by zero".into(),
            Failure::Step => format!("a loop's step must be positive, and this one is {value}"),
            Failure::Key => format!("the key {value} is out of bounds for {}", counted(bound, "group")),
            Failure::Radius => format!("the offset {value} is beyond this stencil's radius, which is {bound}"),
            Failure::Assertion => "this assertion failed".into(),
            Failure::Recursion(most) => format!("this call goes deeper than the {most} that `sarek.inline` allows"),
            Failure::Barrier => "only some of a block's threads may reach this barrier".into(),
        }
    }
}

impl Site {
    pub fn error(&self, details: [i64; 2]) -> Diagnostic {
        self.failure.error(self.span, details).called_from(&self.calls)
    }

    pub fn name_element(&self, number: u64) -> String {
        if self.has_row_and_column {
            format!("({}, {})", number >> ROW_SHIFT, number as u32)
        } else {
            number.to_string()
        }
    }

    /// The innermost place in the user's own code, if there is one.
    pub fn users_span(&self) -> Span {
        self.calls.iter().copied().chain([self.span]).rfind(|span| !span.is_library()).unwrap_or(self.span)
    }

    pub(super) fn divergence_warning(&self) -> Diagnostic {
        Diagnostic::warning(self.span, self.failure.describe([0; 2]))
            .called_from(&self.calls)
            .note("spoc brings the others along, which costs time; in CUDA C or OpenCL C this could hang")
    }
}
