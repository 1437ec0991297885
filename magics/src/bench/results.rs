//! What `%%bench` has measured, as a table and as CSV.

use std::fs::File;
use std::io;
use std::rc::Rc;

use spoc_engine::Measured;
use spoc_plots::{duration_text, rounded};
use spoc_runtime::DeviceInfo;

use super::sweep::{Sweep, Value};
use crate::output::Display;

const MOST_NOTES: usize = 10;
const MOST_TIED: usize = 4;
/// A sweep sets the problem's size if the work at its two ends differs by this factor.
const CHANGE_OF_SIZE: f64 = 1.5;

pub(super) struct Row {
    pub case: String,
    pub device: Rc<DeviceInfo>,
    pub setting: Vec<usize>,
    pub times: Measured,
    pub flops: Option<f64>,
}

pub(super) struct Results {
    pub sweeps: Vec<Sweep>,
    pub rows: Vec<Row>,
    /// Each reason for skipping a case, with the first setting that it ruled out and the number of later ones.
    skipped: Vec<(String, String, usize)>,
}

impl Row {
    /// Converts an amount and a time to a rate, in billions a second.
    pub fn rate(amount: f64, milliseconds: f64) -> f64 {
        amount / milliseconds / 1e6
    }

    fn rates(&self) -> [Option<f64>; 2] {
        [Some(self.times.bytes as f64), self.flops].map(|amount| Some(Row::rate(amount?, self.times.median())))
    }

    fn work(&self) -> f64 {
        self.flops.unwrap_or(self.times.bytes as f64)
    }
}

impl Results {
    pub fn new(sweeps: Vec<Sweep>) -> Results {
        Results { sweeps, rows: vec![], skipped: vec![] }
    }

    pub fn values<'a>(&'a self, setting: &'a [usize]) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.sweeps.iter().zip(setting).map(|(sweep, at)| (&*sweep.name, &sweep.values[*at]))
    }

    pub fn describe(&self, device: &DeviceInfo, setting: &[usize]) -> String {
        let values = self.values(setting).map(|(name, value)| format!("{name} = {}", value.shown));
        values.chain([format!("device {}", device.selector())]).collect::<Vec<_>>().join(", ")
    }

    pub fn skip(&mut self, case: &str, device: &DeviceInfo, setting: &[usize], why: String) {
        let first = format!("{case} with {}", self.describe(device, setting));
        match self.skipped.iter_mut().find(|(own, ..)| *own == why) {
            Some((.., more)) => *more += 1,
            None => self.skipped.push((why, first, 0)),
        }
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let shown = self.skipped.iter().take(MOST_NOTES).map(|(why, first, more)| match more {
            0 => format!("note: skipped {first}: {why}"),
            _ => format!("note: skipped {first}, and {more} more: {why}"),
        });
        let rest: usize = self.skipped.iter().skip(MOST_NOTES).map(|(.., more)| more + 1).sum();
        shown.chain((rest > 0).then(|| format!("note: skipped {rest} more")))
    }

    fn sets_the_size(&self, sweep: usize) -> bool {
        let first = &self.rows[0];
        let is_alike = |row: &&Row| {
            row.case == first.case
                && (0..self.sweeps.len()).all(|own| own == sweep || row.setting[own] == first.setting[own])
        };
        self.rows.iter().filter(is_alike).any(|row| (row.work() / first.work()).ln().abs() > CHANGE_OF_SIZE.ln())
    }

    /// Names the fastest row among those of the largest problem size, since a smaller problem is always quicker. Rows
    /// whose ranges overlap its range are as fast.
    fn conclusion(&self) -> Option<String> {
        let sizes: Vec<_> = (0..self.sweeps.len()).filter(|sweep| self.sets_the_size(*sweep)).collect();
        let largest = self.rows.iter().max_by(|a, b| a.work().total_cmp(&b.work()))?;
        let rivals = self.rows.iter().filter(|row| sizes.iter().all(|own| row.setting[*own] == largest.setting[*own]));
        let mut rivals: Vec<_> = rivals.collect();
        rivals.sort_by(|a, b| a.times.median().total_cmp(&b.times.median()));
        let best = &rivals.first()?.times;
        rivals.retain(|row| row.times.quantile(0.2) <= best.quantile(0.8));
        let mut names: Vec<_> = rivals
            .iter()
            .take(MOST_TIED)
            .map(|row| format!("{} with {}", row.case, self.describe(&row.device, &row.setting)))
            .collect();
        names.extend((rivals.len() > MOST_TIED).then(|| format!("and {} more", rivals.len() - MOST_TIED)));
        let time = duration_text(best.median());
        Some(match &names[..] {
            [only] => format!("Fastest: {only}, in {time}."),
            _ => format!(
                "No winner, since these are within the noise of each other at about {time}: {}.",
                names.join("; ")
            ),
        })
    }

    fn heading(&self, figures: &[&str]) -> Vec<String> {
        let names = ["case", "device"].into_iter().chain(self.sweeps.iter().map(|sweep| &*sweep.name));
        names.chain(figures.iter().copied()).map(String::from).collect()
    }

    pub fn table(&self) -> Display {
        let rates = if self.rows[0].flops.is_some() { &["GB/s", "GFLOP/s"][..] } else { &["GB/s"] };
        let mut lines = vec![self.heading(&[&["median", "20% to 80%"], rates, &["repeats"]].concat())];
        for row @ Row { times, .. } in &self.rows {
            let [median, low, high] = [0.5, 0.2, 0.8].map(|share| duration_text(times.quantile(share)));
            let values = self.values(&row.setting).map(|(_, value)| value.shown.clone());
            let repeats = format!("{}{}", times.repeats(), if times.is_steady() { "" } else { "*" });
            let figures =
                [median, format!("{low} to {high}")].into_iter().chain(row.rates().into_iter().flatten().map(rounded));
            lines.push(
                [row.case.clone(), row.device.selector()]
                    .into_iter()
                    .chain(values)
                    .chain(figures)
                    .chain([repeats])
                    .collect(),
            );
        }
        let mut table = Display::table(&lines);
        if self.rows.iter().any(|row| !row.times.is_steady()) {
            table.add_paragraph("* Time ran out before the median was steady to 1%.");
        }
        self.conclusion().iter().for_each(|own| table.add_paragraph(own));
        table
    }

    pub fn write_csv(&self, file: &mut File) -> io::Result<()> {
        let mut writer = csv::Writer::from_writer(file);
        writer.write_record(self.heading(&["median_ms", "p20_ms", "p80_ms", "gb_per_s", "gflop_per_s"]))?;
        for row in &self.rows {
            let values = self.values(&row.setting).map(|(_, value)| value.literal.clone());
            let figures = [0.5, 0.2, 0.8].map(|share| Some(row.times.quantile(share))).into_iter().chain(row.rates());
            let figures = figures.map(|figure| figure.map(|own| sarek::format::general(own, 6)).unwrap_or_default());
            writer.write_record([row.case.clone(), row.device.selector()].into_iter().chain(values).chain(figures))?;
        }
        writer.flush()
    }
}
