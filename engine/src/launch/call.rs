//! A request to launch a kernel.

use sarek::ir::tiles::Overrides;
use sarek::value::Value;
use sarek::{Name, Span};
use spoc_runtime::Placement;

use crate::value::Shape;

/// A launch of a kernel in Sarek.
#[derive(Clone)]
pub(crate) struct KernelCall<'a> {
    /// The kernel, and then its arguments.
    pub values: &'a [&'a Value],
    pub name: Name,
    pub origin: Origin,
    pub shape: Shape,
    pub overrides: Overrides,
    pub placement: Placement,
    /// The call that launches it, which may be in the library.
    pub span: Span,
    /// The nearest enclosing call that is in the user's own code.
    pub user_span: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    /// A call of `run`.
    Run,
    Skeleton {
        /// Whether the kernel reads or writes each of its vectors exactly once.
        streams: bool,
        /// Whether several threads may write one element on purpose, so that `--check` must not report it.
        races_by_design: bool,
        is_on_each_rank: bool,
    },
}
