//! Timing each case at each setting on each device, and showing the results.

use std::rc::Rc;

use exmex::{Express, FlatEx};
use sarek::globals::{Globals, Meaning};
use sarek::syntax::ast::Item;
use sarek::{Diagnostic, ScalarType, Span};
use spoc_engine::{Case, Engine, Options, State, parse};
use spoc_runtime::{DeviceInfo, Error, Runtime};

use super::arguments::BenchArguments;
use super::results::{Results, Row};
use super::{charts, sweep};
use crate::flags::Flags;
use crate::front_end::Presenter;
use crate::output::Output;

fn devices(runtime: &mut Runtime, selectors: &[String]) -> Result<Vec<Rc<DeviceInfo>>, Error> {
    match selectors {
        [] => Ok(vec![runtime.selected()?]),
        [all] if all == "all" => runtime.catalogue.all(),
        some => some.iter().map(|selector| runtime.catalogue.find(selector)).collect(),
    }
}

struct Bench<'a> {
    items: &'a [Item],
    /// The span of the `%%bench` line, which errors point to.
    line: Span,
    options: Options,
    formula: Option<FlatEx<f64>>,
    results: Results,
}

/// Runs a `%%bench` cell. What was measured before an error or an interrupt is still shown.
pub(crate) fn run(
    engine: &mut Engine,
    presenter: &Presenter,
    code: Span,
    line: Span,
    arguments: BenchArguments,
    outer: &Flags,
) -> Result<(), Vec<Diagnostic>> {
    let fail = |message: String| vec![Diagnostic::error(line, message)];
    let (flags, (items, warnings)) = (arguments.flags.over(outer), parse(code, &engine.state.sources)?);
    if !items.iter().any(|item| matches!(item, Item::Do(_))) {
        return Err(fail("this cell has no case: write one as `\"name\", run …`".into()));
    }
    let settings = sweep::settings(&arguments.sweep).map_err(fail)?;
    let selectors = if arguments.devices.is_empty() { flags.device.as_slice() } else { &arguments.devices };
    let devices = devices(&mut engine.state.runtime, selectors).map_err(|error| fail(error.to_string()))?;
    let options = flags.options();
    engine.session(presenter, &options).warn(&warnings);

    let mut bench =
        Bench { items: &items, line, options, formula: arguments.flops, results: Results::new(arguments.sweep) };
    let mut numbers = 1..;
    let outcome = devices.iter().try_for_each(|device| {
        let earlier = bench.results.rows.len();
        for (setting, number) in settings.iter().zip(&mut numbers) {
            let progress = format!("setting {number} of {}", devices.len() * settings.len());
            let (check, profile) =
                (flags.check && bench.results.rows.is_empty(), flags.profile && Some(setting) == settings.last());
            bench.run_setting(engine, presenter, device, setting, &progress, [check, profile])?;
        }
        // The device has refused the last setting, so the profile is of the last one that it ran.
        let last = bench.results.rows[earlier..].last().map(|row| row.setting.clone());
        let Some(setting) = last.filter(|own| flags.profile && Some(own) != settings.last()) else { return Ok(()) };
        let measured = bench.results.rows.len();
        let outcome = bench.run_setting(engine, presenter, device, &setting, "profiling", [false, true]);
        bench.results.rows.truncate(measured);
        outcome
    });

    let (results, screen) = (&bench.results, presenter.screen);
    results.notes().for_each(|note| screen.show(Output::Warning(note)));
    if results.rows.is_empty() {
        return outcome.and(Err(fail("no setting could be run".into())));
    }
    screen.show(Output::Listing(results.table()));
    for chart in charts::charts(results) {
        screen.show(Output::Shown(chart.figure(screen.wants_pictures).map_err(|error| vec![error])?.into()));
    }
    outcome?;
    let Some(path) = &arguments.csv else { return Ok(()) };
    spoc_formats::replace(path, |file| results.write_csv(file))
        .map_err(|error| fail(format!("cannot save `{}`: {error}", path.display())))
}

impl Bench<'_> {
    /// Times every case at one setting, which is a position in each sweep. To be checked or profiled, each case runs
    /// once more.
    fn run_setting(
        &mut self,
        engine: &mut Engine,
        presenter: &Presenter,
        device: &Rc<DeviceInfo>,
        setting: &[usize],
        progress: &str,
        [check, profile]: [bool; 2],
    ) -> Result<(), Vec<Diagnostic>> {
        let text: String = self.results.values(setting).map(|(name, value)| value.definition(name)).collect();
        let sources = &mut engine.state.sources;
        let (swept, _) = parse(Span::new(sources.add("--sweep", &text), 0..text.len()), sources)?;
        let (items, line): (Vec<_>, _) = (swept.iter().chain(self.items).collect(), self.line);
        let options = Options { device: Some(device.selector()), check: false, profile: false, ..self.options.clone() };

        let watch = (check || profile).then(|| Options { check, profile, ..options.clone() });

        let record = |state: &State, Case { name: case, times }| {
            let (device, setting) = (device.clone(), setting.to_vec());
            match times {
                Ok(times) => {
                    let flops = self.flops(&state.globals)?;
                    self.results.rows.push(Row { case, device, setting, times, flops });
                }
                Err(why) => self.results.skip(&case, &device, &setting, why),
            }
            Ok(())
        };
        let outcome = engine.session(presenter, &options).bench(&items, progress, watch.as_ref(), line, record);
        outcome.map_err(|mut errors| {
            let note =
                format!("in `%%bench`, with {}; no vector or name was changed", self.results.describe(device, setting));
            errors.iter_mut().take(1).for_each(|error| error.notes.push(note.clone()));
            errors
        })
    }

    fn flops(&self, globals: &Globals) -> Result<Option<f64>, Diagnostic> {
        let Some(formula) = &self.formula else { return Ok(None) };
        let value = |name: &String| {
            let unknown =
                || Diagnostic::error(self.line, format!("`--flops` uses `{name}`, which is not a sweep or a number"));
            number(globals, name).ok_or_else(unknown)
        };
        let values = formula.var_names().iter().map(value).collect::<Result<Vec<_>, _>>()?;
        formula.eval(&values).map(Some).map_err(|error| Diagnostic::error(self.line, error.to_string()))
    }
}

/// Looks up a top-level name, and returns its value if it is a number.
fn number(globals: &Globals, name: &str) -> Option<f64> {
    let definition = globals.get(name)?;
    let value = match &definition.meaning {
        Meaning::Literal(literal) => {
            let is_float = definition.ty.default_instance().scalar()?.is_float();
            literal.at(if is_float { ScalarType::F64 } else { ScalarType::I64 }, definition.span).ok()?
        }
        Meaning::Value(value) => value.current().scalar()?,
        Meaning::Function(_) => return None,
    };
    Some(value.to_f64())
}
