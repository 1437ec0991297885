//! What `--profile` shows of one launch.

use std::rc::Rc;

use sarek::diagnostic::counted;
use sarek::{Diagnostic, Sources};
use spoc_runtime::{DeviceInfo, Occupancy};

use super::Watched;
use super::table::table;
use crate::Display;
use crate::plot::{Captions, Chart, Marks, Patch, Series, duration_text, rounded};

/// As measured, in GB/s and GFLOP/s.
#[derive(Clone, Copy)]
pub(crate) struct Peaks {
    pub memory: f64,
    pub arithmetic: f64,
}

pub(crate) struct Profile {
    pub watched: Watched,
    pub device: Rc<DeviceInfo>,
    pub milliseconds: f64,
    pub occupancy: Option<Occupancy>,
    pub peaks: Peaks,
}

/// Where a kernel stands under its roofs. The rates are as in `Peaks`.
pub(super) struct Standing {
    memory: f64,
    arithmetic: f64,
    pub is_bound_by_memory: bool,
    pub share_of_roof: f64,
}

impl Watched {
    fn blocks(&self) -> u64 {
        self.shape.grid.iter().map(|size| u64::from(*size)).product()
    }

    /// From the blocks that ran to them all.
    fn scale(&self) -> f64 {
        self.blocks() as f64 / self.observed.blocks_run.max(1) as f64
    }

    /// In `float32` and `float64`.
    pub fn flops(&self, sources: &Sources) -> [f64; 2] {
        let lines = self.lines(sources);
        [0, 1].map(|width| lines.iter().map(|line| line.flops[width] as f64).sum::<f64>() * self.scale())
    }
}

impl Profile {
    fn standing(&self, sources: &Sources) -> Standing {
        let Profile { watched, peaks, .. } = self;
        // What a perfect cache would move: each sector once.
        let moved =
            watched.observed.footprints.iter().map(|(seen, all)| (*seen as f64 * watched.scale()).min(*all as f64));
        let rate = |amount: f64| amount / self.milliseconds.max(1e-6) / 1e6;
        let (memory, arithmetic) = (rate(moved.sum()), rate(watched.flops(sources).iter().sum()));
        let shares = [memory / peaks.memory, arithmetic / peaks.arithmetic];
        Standing {
            memory,
            arithmetic,
            is_bound_by_memory: shares[0] >= shares[1],
            share_of_roof: shares[0].max(shares[1]),
        }
    }

    /// The table, and a roofline if the kernel both computes and moves something.
    pub fn displays(&self, sources: &Sources, wants_pictures: bool) -> Result<Vec<Display>, Diagnostic> {
        let Profile { watched, device, peaks, .. } = self;
        let (lines, standing) = (watched.lines(sources), self.standing(sources));
        if lines.is_empty() {
            return Ok(vec![]);
        }
        let mut shown = table(&lines, watched.scale(), sources);
        let which = match (watched.observed.blocks_run, watched.blocks()) {
            _ if watched.observed.is_cut_short => {
                "from the start of a block that is too long to finish, so they are too low".into()
            }
            (run, all) if run < all => format!("scaled up from a sample of {run} of its {all} blocks"),
            (_, all) => format!("over all of its {}", counted(all, "block")),
        };
        let name = watched.launched.instance.name();
        shown.add_paragraph(&format!("Counts for {name} are for 32-lane warps, taken on the built-in CPU, {which}."));
        let occupancy = self.occupancy.map(|own| {
            format!(
                " It uses {} registers a thread, for an occupancy of {}%.",
                own.registers,
                100 * own.warps / own.most_warps
            )
        });
        let [memory, most_memory, arithmetic, most_arithmetic] =
            [standing.memory, peaks.memory, standing.arithmetic, peaks.arithmetic].map(rounded);
        shown.add_paragraph(&format!(
            "On {} it takes {}: {memory} of a measured {most_memory} GB/s, and {arithmetic} of {most_arithmetic} GFLOP/s.{}",
            device.name,
            duration_text(self.milliseconds),
            occupancy.unwrap_or_default()
        ));
        shown.add_paragraph(&self.verdict(&lines, &standing, sources));
        let has_a_place = standing.memory > 0.0 && standing.arithmetic > 0.0;
        let roofline = has_a_place.then(|| self.roofline(&standing).display(wants_pictures)).transpose()?;
        Ok([shown].into_iter().chain(roofline).collect())
    }

    fn roofline(&self, standing: &Standing) -> Chart {
        let Peaks { memory, arithmetic } = self.peaks;
        let (intensity, ridge) = (standing.arithmetic / standing.memory, arithmetic / memory);
        let ends = [intensity.min(ridge) / 8.0, intensity.max(ridge) * 8.0].map(f64::ln);
        let along = (0..=400).map(|step| (ends[0] + (ends[1] - ends[0]) * f64::from(step) / 400.0).exp());
        let roof = Marks::Line(along.map(|x| Patch::point(x, arithmetic.min(x * memory))).collect());
        let own = Marks::Points(vec![Patch::point(intensity, standing.arithmetic)]);
        let series = vec![
            Series::new(roof, format!("{} GB/s and {} GFLOP/s", rounded(memory), rounded(arithmetic)))
                .labelled("measured peaks"),
            Series::new(own, format!("{} flops a byte", rounded(intensity)))
                .labelled(self.watched.launched.instance.name()),
        ];
        let title = Some(format!("roofline on {}", self.device.name).into());
        let captions = Captions { title, x: Some("flops for each byte".into()), y: Some("GFLOP/s".into()) };
        Chart { captions, is_log: [true; 2], series, ..Chart::default() }
    }
}
