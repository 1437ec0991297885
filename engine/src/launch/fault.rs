//! What is remembered of a launch, and the error for a check that fails in it.

use std::rc::Rc;

use sarek::diagnostic::counted;
use sarek::ir::status::Fault;
use sarek::lower::{Failure, Instance};
use sarek::sizes::Measure;
use sarek::{Diagnostic, Name, Scalar, Sources, Span};

use crate::value::{Coverage, Shape};
use sarek::ir::SiteId;
use sarek::lower::VectorUse;

const MOST_ATOMICS_SHOWN: usize = 4;

/// The counter of a `for` loop.
#[derive(Clone, Debug)]
pub(crate) struct Counter {
    pub name: Option<Name>,
    pub first: Scalar,
    pub step: i64,
}

/// A loop of the user's host code that is running, and the trips that it has finished.
#[derive(Clone, Debug)]
pub(crate) struct LoopTrip {
    pub span: Span,
    pub counter: Option<Counter>,
    pub done: u64,
}

impl Counter {
    pub fn after(&self, trips: u64) -> Scalar {
        Scalar::integer(self.first.ty, self.first.to_i64().wrapping_add(self.step.wrapping_mul(trips as i64)))
    }
}

impl LoopTrip {
    fn describe(&self, sources: &Sources) -> String {
        let at = sources.excerpt(self.span);
        let named = self
            .counter
            .as_ref()
            .and_then(|own| Some(format!(", where `{}` is {}", own.name.as_ref()?, own.after(self.done))));
        format!(
            "in trip {} of the loop at {}, line {}{}",
            self.done + 1,
            at.source_name,
            at.line_number,
            named.unwrap_or_default()
        )
    }
}

#[derive(Clone, Debug)]
pub(crate) struct LaunchRecord {
    /// The lowered kernel, or `None` for a kernel in C.
    pub instance: Option<Rc<Instance>>,
    pub shape: Shape,
    /// Whether an error names the thread that failed. A skeleton's does not, since its threads mean nothing to the
    /// user.
    pub shows_thread: bool,
    pub phrase: usize,
    pub span: Span,
    /// The outermost first.
    pub trips: Vec<LoopTrip>,
}

/// The built-in that gives a bound, if one does, and what the bound counts.
fn spelled(along: Measure) -> Option<(String, &'static str)> {
    Some(match along {
        Measure::Length => ("length".into(), "element"),
        Measure::Rows => ("rows".into(), "row"),
        Measure::Cols => ("cols".into(), "column"),
        Measure::Axis(axis) => (format!("dim {axis}"), "place"),
        Measure::Leading(_) | Measure::Rank => return None,
    })
}

impl LaunchRecord {
    fn describe_refusal(&self, VectorUse { name, atomics, .. }: &VectorUse) -> Diagnostic {
        let error = Diagnostic::unplaced(format!(
            "a cluster cannot run this launch: blocks on different ranks meet in atomics on `{name}`"
        ));
        let error = atomics.iter().take(MOST_ATOMICS_SHOWN).fold(error, |error, span| error.label(*span, ""));
        error
            .label(self.span, "in this launch")
            .note(
                "a rank sees the others' writes only when the launch ends, so atomics that meet must be of one kind, \
                   with their old values unused and no plain write among them",
            )
            .note("use a skeleton such as `scan` or `filter`, or give this launch one device with `~device`")
    }

    pub fn describe(&self, fault: &Fault, sources: &Sources) -> Diagnostic {
        if let Some(instance) = self.instance.as_ref().filter(|_| fault.site == SiteId::NOT_DEALT) {
            return self.describe_refusal(&instance.vectors[fault.details[0] as usize]);
        }
        let Some(site) = self.instance.as_ref().and_then(|instance| instance.sites.get(fault.site.0 as usize)) else {
            return Diagnostic::error(
                self.span,
                "this launch wrote over the memory through which kernels report faults",
            );
        };
        let ((block, thread), rank) = (self.shape.locate(fault.thread), self.shape.rank());
        let mut error = site.error(fault.details);
        if error.labels.is_empty() {
            error = error.label(self.span, "");
        }
        if self.shows_thread {
            error = error.caption(format!("in {}", self.shape.name_thread(fault.thread)));
        } else if let Some(number) = fault.element
            && site.failure != Failure::Radius
        {
            error = error.caption(format!("for element {} of the result", site.name_element(number)));
        }

        // The commonest mistake gets advice: the index is the thread's own, and the launch was rounded up to whole
        // blocks.
        let [index, bound] = fault.details;
        let own_axis = (0..rank).find(|axis| {
            index == i64::from(block[*axis]) * i64::from(self.shape.block[*axis]) + i64::from(thread[*axis])
        });
        if let (Failure::Index { name, along, position }, Some(axis)) = (&site.failure, own_axis)
            && let Some((measure, unit)) =
                spelled(*along).filter(|_| self.shows_thread && self.shape.coverage != Coverage::Tiles)
        {
            let indices =
                sources.snippet(site.span).split_once(".(").and_then(|(_, rest)| rest.strip_suffix(')')).unwrap_or("i");
            let written =
                if *along == Measure::Length { indices } else { indices.split(',').nth(*position).unwrap_or("i") };
            let (threads, places) = (counted(self.shape.threads_along(axis), "thread"), counted(bound, unit));
            error = error.note(format!(
                "{threads} ran for {places}; guard the access with `if {} < {measure} {name}`",
                written.trim()
            ));
        }
        let at = sources.excerpt(self.span);
        let error = error.note(format!("launched at {}, line {}", at.source_name, at.line_number));
        self.trips.iter().rev().fold(error, |error, trip| error.note(trip.describe(sources)))
    }
}
