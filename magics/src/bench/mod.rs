//! `%%bench`.

mod charts;
mod results;
mod sweep;

use std::path::PathBuf;
use std::rc::Rc;

use exmex::{Express, FlatEx};
use results::{Results, Row};
use sarek::syntax::ast::Item;
use sarek::{Diagnostic, Span};
use spoc_runtime::{DeviceInfo, Error, Runtime};
use sweep::Sweep;

use crate::cell::{self, Session};
use crate::notebook::Notebook;
use crate::output::Screen;
use crate::{Flags, Output, files};

const LONGEST_FORMULA: usize = 500;

#[derive(clap::Parser)]
pub(crate) struct BenchArguments {
    /// Define a name at each of these values: n=2^10..2^26, k=1..8 or b=64,128
    #[arg(long, value_name = "NAME=VALUES")]
    sweep: Vec<Sweep>,
    /// `all`, or some devices with commas between them
    #[arg(long, value_delimiter = ',', conflicts_with = "device")]
    devices: Vec<String>,
    /// A case's flops, such as "2*n^3"
    #[arg(long, value_name = "FORMULA", value_parser = formula)]
    flops: Option<FlatEx<f64>>,
    /// Also write the results here
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

fn formula(text: &str) -> Result<FlatEx<f64>, String> {
    if text.len() > LONGEST_FORMULA {
        return Err(format!("a formula has at most {LONGEST_FORMULA} characters"));
    }
    exmex::parse(text).map_err(|error| error.to_string())
}

fn devices(runtime: &mut Runtime, selectors: &[String]) -> Result<Vec<Rc<DeviceInfo>>, Error> {
    match selectors {
        [] => Ok(vec![runtime.selected()?]),
        [all] if all == "all" => runtime.catalogue.all(),
        some => some.iter().map(|selector| runtime.catalogue.find(selector)).collect(),
    }
}

struct Bench<'a> {
    items: &'a [Item],
    /// The magic's line.
    line: Span,
    flags: Flags,
    formula: Option<FlatEx<f64>>,
    results: Results,
}

/// What was measured before an error or an interrupt is still shown.
pub(crate) fn run(
    notebook: &mut Notebook,
    code: Span,
    line: Span,
    arguments: BenchArguments,
    outer: &Flags,
    screen: &mut Screen,
) -> Result<(), Vec<Diagnostic>> {
    let fail = |message: String| vec![Diagnostic::error(line, message)];
    let (flags, (items, warnings)) = (arguments.flags.over(outer), cell::parse(code, &notebook.sources)?);
    if !items.iter().any(|item| matches!(item, Item::Do(_))) {
        return Err(fail("this cell has no case: write one as `\"name\", run …`".into()));
    }
    let settings = sweep::settings(&arguments.sweep).map_err(fail)?;
    let selectors = if arguments.devices.is_empty() { flags.device.as_slice() } else { &arguments.devices };
    let devices = devices(&mut notebook.runtime, selectors).map_err(|error| fail(error.to_string()))?;
    Session::new(notebook, screen, &flags).warn(&warnings);

    let mut bench =
        Bench { items: &items, line, flags, formula: arguments.flops, results: Results::new(arguments.sweep) };
    let mut turns =
        devices.iter().flat_map(|device| settings.iter().enumerate().map(move |own| (device, own))).zip(1..);
    let outcome = turns.try_for_each(|((device, (place, setting)), number)| {
        let progress = format!("setting {number} of {}", devices.len() * settings.len());
        let (check, profile) = (bench.flags.check && number == 1, bench.flags.profile && place + 1 == settings.len());
        let watch = (check || profile).then(|| Flags { check, profile, device: None, ..bench.flags.clone() });
        bench.run_setting(notebook, screen, device, setting, &progress, watch)
    });

    let results = &bench.results;
    results.notes().for_each(|note| screen.show(Output::Warning(note)));
    if results.rows.is_empty() {
        return outcome.and(Err(fail("no setting could be run".into())));
    }
    screen.show(Output::Listing(results.table()));
    for chart in charts::charts(results) {
        screen.show(Output::Shown(chart.display(screen.wants_pictures).map_err(|error| vec![error])?));
    }
    outcome?;
    let Some(path) = &arguments.csv else { return Ok(()) };
    files::replace(path, |file| results.write_csv(file))
        .map_err(|error| fail(format!("cannot save `{}`: {error}", path.display())))
}

impl Bench<'_> {
    /// Leaves every name, mutable and vector as it found it.
    fn run_setting(
        &mut self,
        notebook: &mut Notebook,
        screen: &mut Screen,
        device: &Rc<DeviceInfo>,
        setting: &[usize],
        progress: &str,
        watch: Option<Flags>,
    ) -> Result<(), Vec<Diagnostic>> {
        let definitions = self.results.values(setting).map(|(name, value)| format!("let {name} = {}\n", value.literal));
        let text: String = definitions.collect();
        let (swept, _) =
            cell::parse(Span::new(notebook.sources.add("--sweep", &text), 0..text.len()), &notebook.sources)?;
        let items: Vec<_> = swept.iter().chain(self.items).collect();

        let (globals, mutables, draws) =
            (notebook.globals.clone(), notebook.globals.mutables(), notebook.unseeded_draws);
        let outer = notebook.runtime.select(Some(device.clone()));
        notebook.runtime.begin_trial();
        screen.is_muted = true;
        let flags = Flags { check: false, profile: false, ..self.flags.clone() };
        let mut session = Session::new(notebook, screen, &flags);
        let ran = session.bench(&items, progress, watch.as_ref(), |session, (case, outcome)| {
            let (device, setting) = (device.clone(), setting.to_vec());
            match outcome {
                Ok(times) => {
                    let flops = self.flops(session)?;
                    self.results.rows.push(Row { case, device, setting, times, flops });
                }
                Err(why) => self.results.skip(&case, &device, &setting, why),
            }
            Ok(())
        });
        let outcome = session.conclude(ran, self.line);
        screen.is_muted = false;
        notebook.runtime.end_trial();
        mutables.into_iter().for_each(|(mutable, held)| drop(mutable.replace(held)));
        (notebook.globals, notebook.unseeded_draws) = (globals, draws);
        notebook.runtime.select(outer);
        notebook.runtime.end_cell();

        outcome.map_err(|mut errors| {
            let note =
                format!("in `%%bench`, with {}; no vector or name was changed", self.results.describe(device, setting));
            errors.iter_mut().take(1).for_each(|error| error.notes.push(note.clone()));
            errors
        })
    }

    fn flops(&self, session: &Session) -> Result<Option<f64>, Diagnostic> {
        let Some(formula) = &self.formula else { return Ok(None) };
        let value = |name: &String| {
            let unknown =
                || Diagnostic::error(self.line, format!("`--flops` uses `{name}`, which is not a sweep or a number"));
            session.number(name).ok_or_else(unknown)
        };
        let values = formula.var_names().iter().map(value).collect::<Result<Vec<_>, _>>()?;
        formula.eval(&values).map(Some).map_err(|error| Diagnostic::error(self.line, error.to_string()))
    }
}
