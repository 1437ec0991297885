//! The table, the sentences and the roofline that `--profile` shows of one launch.

use sarek::diagnostic::counted;
use sarek::{Diagnostic, Sources};
use spoc_engine::Peaks;
use spoc_engine::front_end::{Profile, TileProfile};
use spoc_plots::{Captions, Chart, Marks, Patch, Series, duration_text, rounded};
use spoc_runtime::bytes_text;

use super::standing::{Standing, product_roof};
use super::table::table;
use super::verdict::verdict;
use crate::output::Output;

/// Gives the table, and a roofline if the kernel both computes and moves something.
pub fn outputs(profile: &Profile, sources: &Sources, wants_pictures: bool) -> Result<Vec<Output>, Diagnostic> {
    let Profile { watched, device, peaks, .. } = profile;
    let (lines, standing) = (profile.lines(sources), Standing::of(profile, sources));
    if lines.is_empty() {
        return Ok(vec![]);
    }
    let mut shown = table(&lines, watched.scale(), watched.instance.has_tiles(), sources);
    let which = match (watched.observed.blocks_run, watched.shape.blocks()) {
        _ if watched.observed.is_cut_short => {
            "from the start of a block that is too long to finish, so they are too low".into()
        }
        (run, all) if run < all => format!("scaled up from a sample of {run} of its {all} blocks"),
        (_, all) => format!("over all of its {}", counted(all, "block")),
    };
    let name = watched.instance.name();
    let unit = if watched.instance.has_tiles() { "" } else { " for 32-lane warps," };
    shown.add_paragraph(&format!("Counts for {name} are{unit} taken on the built-in CPU, {which}."));
    if let Some(TileProfile { threads, shared_bytes, .. }) = &profile.tiles {
        let (threads, shared) = (counted(threads, "thread"), bytes_text(*shared_bytes));
        shown.add_paragraph(&match device.limits.tiles {
            Some(_) => format!("A block has {threads} and {shared} of shared memory."),
            None => format!("The instructions are those of a recent NVIDIA GPU, where a block would have {threads} and {shared} of shared memory."),
        });
    }
    let occupancy = profile.occupancy.map(|own| {
        format!(
            " It uses {} registers a thread, for an occupancy of {}%.",
            own.registers,
            100 * own.warps / own.most_warps
        )
    });
    let [memory, most_memory, arithmetic, most_arithmetic] =
        [standing.memory, peaks.memory, standing.arithmetic, product_peak(profile).unwrap_or(peaks.arithmetic)]
            .map(rounded);
    shown.add_paragraph(&format!(
            "On {} it takes {}: {memory} of a measured {most_memory} GB/s, and {arithmetic} of {most_arithmetic} GFLOP/s.{}",
            device.name,
            duration_text(profile.milliseconds),
            occupancy.unwrap_or_default()
        ));
    shown.add_paragraph(&verdict(profile, &lines, &standing, sources));
    let has_a_place = standing.memory > 0.0 && standing.arithmetic > 0.0;
    let roofline = has_a_place.then(|| roofline(profile, &standing).figure(wants_pictures)).transpose()?;
    Ok([Output::Listing(shown)].into_iter().chain(roofline.map(|figure| Output::Shown(figure.into()))).collect())
}

fn product_peak(profile: &Profile) -> Option<f64> {
    profile.tiles.as_ref()?.product_peak
}

fn roofline(profile: &Profile, standing: &Standing) -> Chart {
    let Peaks { memory, arithmetic } = profile.peaks;
    let (intensity, ridge) = (standing.arithmetic / standing.memory, arithmetic / memory);
    let last_ridge = product_peak(profile).map_or(ridge, |peak| ridge.max(peak / memory));
    let ends = [intensity.min(ridge) / 8.0, intensity.max(last_ridge) * 8.0].map(f64::ln);
    let along = (0..=400).map(|step| (ends[0] + (ends[1] - ends[0]) * f64::from(step) / 400.0).exp());
    let roof = |top: f64, label| {
        let line = Marks::Line(along.clone().map(|x| Patch::point(x, top.min(x * memory))).collect());
        Series::new(line, format!("{} GB/s and {} GFLOP/s", rounded(memory), rounded(top))).labelled(label)
    };
    let own = Marks::Points(vec![Patch::point(intensity, standing.arithmetic)]);
    let own =
        Series::new(own, format!("{} flops a byte", rounded(intensity))).labelled(profile.watched.instance.name());
    let upper_roof = product_peak(profile).map(|peak| roof(peak, product_roof(profile)));
    let series = [roof(arithmetic, "measured peaks"), own].into_iter().chain(upper_roof).collect();
    let title = Some(format!("roofline on {}", profile.device.name).into());
    let captions = Captions { title, x: Some("flops for each byte".into()), y: Some("GFLOP/s".into()) };
    Chart { captions, is_log: [true; 2], series, ..Chart::default() }
}
