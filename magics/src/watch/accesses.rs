//! The picture of which threads read and wrote which elements.

use std::collections::{BTreeMap, BTreeSet};

use sarek::diagnostic::counted;
use spoc_runtime::Use;

use super::Watched;
use crate::plot::{Captions, Chart, Extent, Marks, Patch, Series, Ticks};

const MOST_PANELS: usize = 6;
/// By whether the thread read the element, and whether it wrote it.
const KINDS: [(&str, [bool; 2]); 3] = [("read", [true, false]), ("written", [false, true]), ("both", [true, true])];

impl Watched {
    /// A chart for each vector and shared array.
    pub fn access_charts(&self) -> Vec<Chart> {
        let mut buffers = BTreeMap::<_, (_, BTreeMap<_, [bool; 2]>)>::new();
        for touch in &self.observed.touches {
            let element = self.element(touch);
            let (name, cells) =
                buffers.entry(touch.buffer).or_insert(((touch.mark.0, element.name.clone()), BTreeMap::new()));
            *name = name.clone().min((touch.mark.0, element.name));
            let [reads, writes] = cells.entry((touch.thread, element.index)).or_default();
            *reads |= touch.how != Use::Write;
            *writes |= matches!(touch.how, Use::Write | Use::AtomicWrite);
        }
        let chart = |((_, name), cells): ((_, _), BTreeMap<(u64, u64), _>)| {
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
                    (self.observed.has_more_touches && label == "read").then(|| "only the first accesses".into());
                Series { remark, ..Series::new(Marks::Patches(patches.collect()), description).labelled(label) }
            });
            let title = format!("{name} in {}", self.launched.instance.name());
            let captions = Captions { title: Some(title.into()), x: Some("element".into()), y: Some("thread".into()) };
            Chart { captions, ticks: [Ticks::Whole, Ticks::Whole], series: series.into(), ..Chart::default() }
        };
        buffers.into_values().take(MOST_PANELS).map(chart).collect()
    }
}
