//! The places where a kernel can fail, and what to say when it does.

use std::rc::Rc;

use crate::builtins::Measure;
use crate::diagnostic::counted;
use crate::tree::Lambda;
use crate::{Diagnostic, Name, Span};

#[derive(Clone, Debug)]
pub struct Site {
    pub failure: Failure,
    pub span: Span,
    /// The inlined calls that lead here, outermost first.
    pub calls: Vec<Span>,
}

/// Host code fails in the same words.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// The details are the index and its bound.
    Index {
        name: Name,
        along: Measure,
    },
    DivisionByZero,
    /// The detail is the step.
    Step,
    Assertion,
    /// The details are a stencil's offset and its radius.
    Radius,
    /// With the depth that is allowed.
    Recursion(usize),
    Barrier,
}

impl Failure {
    /// For a call of `callee` from within `callers`, if that is deeper than it may go.
    pub fn of_recursion<'a>(callee: &Rc<Lambda>, callers: impl Iterator<Item = &'a Rc<Lambda>>) -> Option<Failure> {
        let (_, most) = callee.recursion?;
        (callers.filter(|caller| Rc::ptr_eq(caller, callee)).count() > most).then_some(Failure::Recursion(most))
    }

    pub fn describe(&self, [value, bound]: [i64; 2]) -> String {
        match self {
            Failure::Index { name, along } => {
                let (what, unit) = match along {
                    Measure::Length => ("index", "element"),
                    Measure::Rows => ("row", "row"),
                    Measure::Cols => ("column", "column"),
                };
                format!("{what} {value} is out of bounds for `{name}`, which has {}", counted(bound, unit))
            }
            Failure::DivisionByZero => "division by zero".into(),
            Failure::Step => format!("a loop's step must be positive, and this one is {value}"),
            Failure::Radius => format!("the offset {value} is beyond this stencil's radius, which is {bound}"),
            Failure::Assertion => "this assertion failed".into(),
            Failure::Recursion(most) => format!("this call goes deeper than the {most} that `sarek.inline` allows"),
            Failure::Barrier => "only some of a block's threads may reach this barrier".into(),
        }
    }
}

impl Site {
    pub fn error(&self, details: [i64; 2]) -> Diagnostic {
        Diagnostic::error(self.span, self.failure.describe(details)).called_from(&self.calls)
    }

    pub(super) fn divergence_warning(&self) -> Diagnostic {
        Diagnostic::warning(self.span, self.failure.describe([0; 2]))
            .called_from(&self.calls)
            .note("spoc brings the others along, which costs time; in CUDA C or OpenCL C this could hang")
    }
}
