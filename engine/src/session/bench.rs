//! One setting of a benchmark: its definitions are the set-up, and each of its expressions is a case to time.

use sarek::check::{self, Phrase};
use sarek::format::one_line;
use sarek::syntax::ast::{Expr, ExprKind, Item};
use sarek::tree::Pattern;
use sarek::{Diagnostic, Span};
use spoc_runtime::{Error as RuntimeError, Placement};

use super::cell::Session;
use crate::error::{Error, Result};
use crate::eval::{Evaluator, Measured};
use crate::options::Options;
use crate::state::State;

pub struct Case {
    pub name: String,
    /// The case's times, or the reason that the device would not run it.
    pub times: Result<Measured, String>,
}

/// Moves an error into the inner result if only this device or this setting is to blame, so that the benchmark can go
/// on.
fn skippable<T>(ran: Result<T>) -> Result<Result<T, String>> {
    reason_to_skip(&ran).map_or_else(|| ran.map(Ok), |why| Ok(Err(why)))
}

fn reason_to_skip<T>(ran: &Result<T>) -> Option<String> {
    Some(match ran {
        Err(Error::Runtime(error @ (RuntimeError::Refused(_) | RuntimeError::OutOfMemory { .. }), _)) => {
            error.to_string()
        }
        Err(Error::Runtime(RuntimeError::Fault(failed), _)) if let Err(why) = &failed.cause => why.clone(),
        Err(Error::WrongDevice(error)) => error.message.clone(),
        _ => return None,
    })
}

impl Session<'_> {
    /// Times each case and passes it to `record`. Every name, mutable and vector is left as it was.
    ///
    /// `progress` is shown with each case's name while it runs. If `watch` is given, each case runs once more with
    /// those options, to be checked or profiled. An error that has no place of its own points to `span`.
    pub fn bench(
        mut self,
        items: &[&Item],
        progress: &str,
        watch: Option<&Options>,
        span: Span,
        record: impl FnMut(&State, Case) -> Result<(), Diagnostic>,
    ) -> Result<(), Vec<Diagnostic>> {
        let placement = Placement::on(self.launcher.default_device(span).map_err(|error| self.explain(error))?);
        let state = self.state();
        let (globals, mutables) = (state.globals.clone(), state.mutables());
        state.runtime.begin_trial(placement.clone());
        self.launcher.is_muted = true;

        let ran = self.run_cases(items, progress, watch, &placement, record);
        let outcome = self.conclude(ran, span);

        let state = self.state();
        state.runtime.end_trial();
        mutables.into_iter().for_each(|(mutable, held)| drop(mutable.replace(held)));
        state.globals = globals;
        self.forget_old_kernels();
        self.state().runtime.end_cell();
        outcome
    }

    fn run_cases(
        &mut self,
        items: &[&Item],
        progress: &str,
        watch: Option<&Options>,
        placement: &Placement,
        mut record: impl FnMut(&State, Case) -> Result<(), Diagnostic>,
    ) -> Result<()> {
        let mut set_up = Ok(());
        for (number, item) in items.iter().enumerate() {
            self.begin_phrase(number);
            let Item::Do(case) = item else {
                set_up = if set_up.is_ok() { skippable(self.run_phrase(item, &[]))? } else { set_up };
                continue;
            };
            let (name, code) = self.named(case);
            self.launcher.report_activity(format!("{progress}: {name}"));
            let times = match &set_up {
                Ok(()) => skippable(self.time_case(code, watch, placement))?,
                Err(why) => Err(why.clone()),
            };
            record(self.launcher.state, Case { name, times })?;
        }
        Ok(())
    }

    /// Splits a case into its name and its code. A case that is not written `"name", code` is named after its code.
    fn named<'e>(&self, case: &'e Expr) -> (String, &'e Expr) {
        match &case.kind {
            ExprKind::Tuple(parts) if let [Expr { kind: ExprKind::Text(name), .. }, code] = &parts[..] => {
                (name.to_string(), code)
            }
            _ => {
                let words: Vec<_> = self.launcher.state.sources.snippet(case.span).split_whitespace().collect();
                (one_line(&words.join(" "), 60), case)
            }
        }
    }

    fn time_case(&mut self, code: &Expr, watch: Option<&Options>, placement: &Placement) -> Result<Measured> {
        self.refresh_modules_behind(code.span)?;
        let checked = self.check_with_file_types(code.span, |globals| check::expression(code, globals));
        let Phrase::Run { value: node, frame_size, .. } = checked.map_err(Error::Source)? else {
            return Err(Diagnostic::bug("a case that is no code").into());
        };
        let (mutables, draws) = (self.state().globals.mutables(), self.state().unseeded_draws.borrow().clone());
        let once = |evaluator: &mut Evaluator| {
            let ran = evaluator.phrase(&node, &Pattern::Ignore, frame_size).map(drop);
            mutables.iter().for_each(|(mutable, held)| drop(mutable.replace(held.clone())));
            ran
        };
        if let Some(options) = watch {
            let mut watched = self.nested(options);
            let device = watched.launcher.default_device(code.span)?;
            watched.state().runtime.begin_trial(Placement::on(device));
            let ran = watched.interpret(once);
            let refusal = reason_to_skip(&ran);
            let outcome = watched.conclude_cell(ran, code.span);
            self.state().runtime.end_trial();
            refusal.map_or(outcome.map_err(Error::Source), |why| {
                Err(Error::Runtime(RuntimeError::Refused(why), code.span))
            })?;
        }
        let measured = self.interpret(|evaluator| evaluator.measure_repeats(placement.clone(), code.span, once));
        self.state().unseeded_draws.replace(draws);
        match measured? {
            Measured { launches: 0, .. } => {
                let error = Diagnostic::error(code.span, "this case launches nothing, so there is nothing to time");
                Err(error.note("each expression is a case; write set-up as a definition, such as `let () = …`").into())
            }
            measured => Ok(measured),
        }
    }
}
