//! The charts of `%%bench`. They plot time and rates against the longest sweep, with a curve for each case, device and
//! value of the other sweeps.

use spoc_plots::{Captions, Chart, Extent, Marks, Patch, Series, Ticks, rounded};

use super::results::{Results, Row};

/// An axis whose ends differ by this factor is logarithmic.
const WIDE: f64 = 7.9;

fn is_wide(values: impl IntoIterator<Item = f64>) -> bool {
    let Extent(low, high) = Extent::of(values, false);
    low > 0.0 && high / low > WIDE
}

pub(super) fn charts(results: &Results) -> Vec<Chart> {
    let mut charts = vec![
        chart(results, "time", "ms", |_, time| time),
        chart(results, "bandwidth", "GB/s", |row, time| Row::rate(row.times.bytes as f64, time)),
    ];
    let arithmetic = |row: &Row, time| Row::rate(row.flops.unwrap_or(0.0), time);
    charts.extend(results.rows[0].flops.map(|_| chart(results, "arithmetic", "GFLOP/s", arithmetic)));
    charts
}

fn chart(results: &Results, title: &str, unit: &str, figure: impl Fn(&Row, f64) -> f64) -> Chart {
    let along = results.sweeps.iter().enumerate().rev().max_by_key(|(_, sweep)| sweep.values.len());
    let has_devices = results.rows.iter().any(|row| row.device.selector() != results.rows[0].device.selector());
    let mut curves: Vec<(String, Vec<Patch>)> = vec![];
    for row in &results.rows {
        let others = results.values(&row.setting).filter(|(name, _)| along.is_none_or(|(_, own)| own.name != *name));
        let parts =
            [row.case.clone()].into_iter().chain(others.map(|(name, value)| format!("{name} = {}", value.shown)));
        let label = parts.chain(has_devices.then(|| row.device.selector())).collect::<Vec<_>>().join(", ");
        let x = along.map_or(curves.len() as f64, |(number, sweep)| sweep.values[row.setting[number]].number);
        let [low, middle, high] = [0.2, 0.5, 0.8].map(|share| figure(row, row.times.quantile(share)));
        let patch = Patch { x: Extent(x, x), y: Extent::of([low, high], false), value: middle };
        match curves.iter_mut().find(|(own, _)| *own == label && along.is_some()) {
            Some((_, patches)) => patches.push(patch),
            None => curves.push((label, vec![patch])),
        }
    }
    let is_log = match along {
        Some((_, sweep)) => {
            let figures = curves.iter().flat_map(|(_, patches)| patches).map(|patch| patch.value);
            [is_wide(sweep.values.iter().map(|value| value.number)), is_wide(figures)]
        }
        None => [false; 2],
    };
    let series = curves.into_iter().map(|(label, mut patches)| {
        patches.sort_by(|a, b| a.x.0.total_cmp(&b.x.0));
        let figures: Vec<_> = patches.iter().map(|patch| rounded(patch.value)).collect();
        let bar =
            |own: &Patch| Patch { x: Extent(own.x.0 - 0.4, own.x.0 + 0.4), y: Extent(0.0, own.value), value: 0.0 };
        let marks = match along {
            Some(_) => Marks::Line(patches.iter().map(|own| Patch::point(own.x.0, own.value)).collect()),
            None => Marks::Patches(patches.iter().map(bar).collect()),
        };
        let series = Series::new(marks, format!("{} {unit}", figures.join(", "))).labelled(label);
        Series { band: along.map(|_| patches.into()), ..series }
    });
    let named = along.into_iter().flat_map(|(_, sweep)| &sweep.values).map(|value| (value.number, value.shown.clone()));
    let title = if has_devices { title.into() } else { format!("{title} on {}", results.rows[0].device.name) };
    let captions =
        Captions { title: Some(title.into()), x: along.map(|(_, own)| own.name.as_str().into()), y: Some(unit.into()) };
    Chart {
        captions,
        is_log,
        ticks: [Ticks::Named(named.collect()), Ticks::Any],
        series: series.collect(),
        ..Chart::default()
    }
}
