//! The picture of which threads read and wrote which elements.

use std::collections::{BTreeMap, BTreeSet};

use sarek::Sizes;
use sarek::diagnostic::counted;
use spoc_engine::front_end::Watched;
use spoc_plots::{Captions, Chart, Extent, Marks, Patch, Series, Ticks};
use spoc_runtime::Use;

const MOST_PANELS: usize = 6;
const FEWEST_TICKS: u64 = 4;
const MOST_TICKS: u64 = 64;
/// The legend's label for each kind of access, with whether the thread read the element and whether it wrote it.
const KINDS: [(&str, [bool; 2]); 3] = [("read", [true, false]), ("written", [false, true]), ("both", [true, true])];

/// Makes a chart of the accesses to each vector and shared array.
pub fn access_charts(watched: &Watched) -> Vec<Chart> {
    let mut buffers = BTreeMap::<_, (_, BTreeMap<_, [bool; 2]>)>::new();
    for touch in &watched.observed.touches {
        let element = watched.element(touch);
        // Views of the same memory share a chart, which is named after the first access in the source.
        let own = (touch.mark.0, element.name, element.sizes);
        let (first, cells) = buffers.entry(touch.buffer).or_insert((own.clone(), BTreeMap::new()));
        if own.0 < first.0 {
            *first = own;
        }
        let [reads, writes] = cells.entry((touch.thread, element.index)).or_default();
        *reads |= touch.how != Use::Write;
        *writes |= matches!(touch.how, Use::Write | Use::AtomicWrite);
    }
    let chart = |((_, name, sizes), cells): ((_, _, Option<Sizes>), BTreeMap<(u64, u64), _>)| {
        let series = KINDS.map(|(label, kind)| {
            let own = || cells.iter().filter(|(_, own)| **own == kind).map(|(place, _)| *place);
            let around = |at: u64| Extent(at as f64 - 0.42, at as f64 + 0.42);
            let patches = own().map(|(thread, index)| Patch { x: around(index), y: around(thread), value: 0.0 });
            let (threads, elements): (BTreeSet<_>, BTreeSet<_>) = own().unzip();
            let description = match elements.len() {
                0 => "none".into(),
                count => format!("{} by {}", counted(count, "element"), counted(threads.len(), "thread")),
            };
            let remark =
                (watched.observed.has_more_touches && label == "read").then(|| "only the first accesses".into());
            Series { remark, ..Series::new(Marks::Patches(patches.collect()), description).labelled(label) }
        });
        let title = format!("{name} in {}", watched.instance.name());
        let captions = Captions { title: Some(title.into()), x: Some("element".into()), y: Some("thread".into()) };
        let indices = || cells.keys().map(|(_, index)| *index);
        let along = sizes.filter(|own| own.rank() > 2).zip(indices().min().zip(indices().max()));
        let ticks = [along.map_or(Ticks::Whole, |(sizes, (first, last))| positions(sizes, first, last)), Ticks::Whole];
        Chart { captions, ticks, series: series.into(), ..Chart::default() }
    };
    buffers.into_values().take(MOST_PANELS).map(chart).collect()
}

/// Labels some elements from `first` to `last` with their indices along each axis. The ticks fall on whole steps of the
/// outermost axis that has enough of them in that range.
fn positions(sizes: Sizes, first: u64, last: u64) -> Ticks {
    let mut strides = (0..sizes.rank()).map(|axis| sizes.stride(axis).max(1));
    let stride = strides.find(|stride| (last - first + 1) / stride >= FEWEST_TICKS).unwrap_or(1);
    let steps = (first.div_ceil(stride)..=last / stride).step_by(((last - first) / stride / MOST_TICKS + 1) as usize);
    let tick = |index: u64| (index as f64, sizes.position_text(index));
    Ticks::Named(steps.map(|step| tick(step * stride)).collect())
}
