//! The errors and warnings for what a checked launch was seen to do.

use std::collections::HashSet;

use sarek::diagnostic::{Severity, counted};
use sarek::ir::MarkId;
use sarek::lower::Marked;
use sarek::{Diagnostic, Sources};
use spoc_runtime::{Finding, MOST_SHADOW_BYTES, Touch, Use, bytes_text};

use crate::front_end::Watched;

const MOST_SHOWN: usize = 4;

fn done(how: Use) -> &'static str {
    match how {
        Use::Read => "read",
        Use::Write => "written",
        Use::AtomicRead => "read atomically",
        Use::AtomicWrite => "updated atomically",
    }
}

/// Describes what a checked launch found. Warnings are left out if there is an error, and each pair of lines is shown
/// once.
pub(super) fn diagnostics(watched: &Watched, sources: &Sources) -> Vec<Diagnostic> {
    let mut all: Vec<_> = watched.observed.findings.iter().map(|finding| describe(watched, finding, sources)).collect();
    if all.iter().any(Diagnostic::is_error) {
        all.retain(Diagnostic::is_error);
    }
    let mut seen = HashSet::new();
    all.retain(|own| {
        let mut lines: Vec<_> = own.labels.iter().map(|label| sources.excerpt(label.span).line_number).collect();
        lines.sort();
        lines.dedup();
        seen.insert(lines)
    });
    all.truncate(MOST_SHOWN);
    let at = sources.excerpt(watched.span);
    let launched = |own: Diagnostic| own.note(format!("launched at {}, line {}", at.source_name, at.line_number));
    let forgotten = watched.observed.has_forgotten.then(|| {
        let message = format!(
            "`--check` remembers {} of accesses, and this launch has more",
            bytes_text(MOST_SHADOW_BYTES as u64)
        );
        Diagnostic::warning(watched.span, message).note("a race between blocks that are far apart may have been missed")
    });
    all.into_iter().map(launched).chain(forgotten).collect()
}

fn error_at(watched: &Watched, id: MarkId, message: String, caption: String) -> Diagnostic {
    let mark = watched.mark(id);
    let span = if mark.span.is_library() { watched.span } else { mark.span };
    Diagnostic::error(span, message).caption(caption).called_from(&mark.calls)
}

fn access_by(watched: &Watched, touch: &Touch) -> String {
    format!("{} by {}", done(touch.how), watched.shape.name_thread(touch.thread))
}

fn describe(watched: &Watched, finding: &Finding, sources: &Sources) -> Diagnostic {
    match finding {
            Finding::Race { earlier, later, stores_the_same } => race(watched, earlier, later, *stores_the_same, sources),
            Finding::Uninitialised(touch) => error_at(watched, touch.mark, format!("{} is read before anything has written it", watched.element(touch)), access_by(watched, touch))
                .note("an array starts with unspecified contents; if another thread writes this element, a barrier must come between"),
            Finding::DivergentBarrier { mark, arrived, live, absent } => error_at(watched,
                    *mark,
                    format!("divergent barrier: only {arrived} of a block's {} reached it", counted(live, "running thread")),
                    format!("{} is not here", watched.shape.name_thread(*absent)),
                )
                .note("in CUDA C or OpenCL C this could hang; move the barrier to where every thread passes"),
        }
}

fn race(watched: &Watched, earlier: &Touch, later: &Touch, stores_the_same: bool, sources: &Sources) -> Diagnostic {
    let (element, [first, second]) = (watched.element(later), [earlier, later].map(|own| watched.mark(own.mark)));
    let message = match stores_the_same {
        true if watched.instance.has_tiles() => format!("two blocks store the same value in {element}"),
        true => format!("two threads store the same value in {element}"),
        false => format!("data race on {element}"),
    };
    let mut race = error_at(watched, later.mark, message, access_by(watched, later));
    let other = error_at(watched, earlier.mark, String::new(), access_by(watched, earlier));
    race.labels.extend(other.labels.into_iter().filter(|label| !race.labels.contains(label)).collect::<Vec<_>>());
    let other_name = watched.element(earlier).name;
    if other_name != element.name && matches!(&first.subject, Marked::Access(own) if own.leaf.is_some()) {
        race = race.note(format!("`{other_name}` and `{}` are the same memory", element.name));
    }
    let block = u64::from(watched.shape.block.iter().product::<u32>());
    let [one, another] = [earlier, later].map(|own| (own.thread / block, own.thread % block / 32));
    let updates = earlier.how != later.how
        && [earlier.how, later.how].iter().all(|how| matches!(how, Use::Read | Use::Write))
        && sources.snippet(first.span) == sources.snippet(second.span)
        && sources.excerpt(first.span).line_number == sources.excerpt(second.span).line_number;
    let notes = match () {
        _ if watched.instance.has_tiles() => {
            vec!["nothing orders two blocks of one launch; give each its own tiles, or use `Tile.atomic_add`"]
        }
        _ if stores_the_same => vec!["the result does not depend on their order, and one thread would do"],
        _ if watched.observed.has_fence => {
            vec!["this kernel has fences, which may order these two; `--check` cannot tell"]
        }
        _ if updates => {
            vec!["several threads read, change and write one element; `atomic_add` and its kin do that as one step"]
        }
        _ if one.0 != another.0 => vec!["nothing orders two blocks of one launch; use atomics, or a second launch"],
        _ => ["no `block_barrier ()` comes between these two"]
            .into_iter()
            .chain(
                (one == another)
                    .then_some("the threads of a warp need not run in step, and warp operations order no memory"),
            )
            .collect(),
    };
    let severity = if stores_the_same || watched.observed.has_fence { Severity::Warning } else { Severity::Error };
    Diagnostic { severity, ..notes.into_iter().fold(race, Diagnostic::note) }
}
