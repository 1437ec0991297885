//! One setting of `%%bench`: its set-up, and then each case.

use sarek::check::{self, Phrase};
use sarek::globals::Meaning;
use sarek::syntax::ast::{Expr, ExprKind, Item};
use sarek::tree::{Node, Pattern};
use sarek::{Diagnostic, ScalarType};
use spoc_runtime::Error;

use super::Session;
use crate::Flags;
use crate::host::{Host, HostError, Measured, Ran};
use crate::plot::one_line;

/// A case's name, and its times or why the device would not run it.
pub(crate) type Outcome = (String, Result<Measured, String>);

/// Splits off what only this device, or this setting, is to blame for.
fn refused<T>(ran: Ran<T>) -> Ran<Result<T, String>> {
    Ok(Err(match &ran {
        Err(HostError::Runtime(error @ (Error::Refused(_) | Error::OutOfMemory { .. }), _)) => error.to_string(),
        Err(HostError::Runtime(Error::Fault(failed), _)) if let Err(why) = &failed.cause => why.clone(),
        Err(HostError::Unsuited(error)) => error.message.clone(),
        _ => return ran.map(Ok),
    }))
}

impl Session<'_> {
    /// `watch` has the flags of an extra run of each case, if there is to be one.
    pub fn bench(
        &mut self,
        items: &[&Item],
        setting: &str,
        watch: Option<&Flags>,
        mut report: impl FnMut(&Self, Outcome) -> Ran<()>,
    ) -> Ran<()> {
        let mut set_up = Ok(());
        for (number, item) in items.iter().enumerate() {
            (self.phrase, self.phrase_began) = (number, self.notebook.runtime.moment());
            let Item::Do(case) = item else {
                set_up = if set_up.is_ok() { refused(self.run_phrase(item, &[]))? } else { set_up };
                continue;
            };
            let (name, code) = self.named(case);
            self.screen.activity.set(format!("{setting}: {name}"));
            let outcome = match &set_up {
                Ok(()) => refused(self.time_case(code, watch))?,
                Err(why) => Err(why.clone()),
            };
            report(self, (name, outcome))?;
        }
        Ok(())
    }

    fn named<'e>(&self, case: &'e Expr) -> (String, &'e Expr) {
        match &case.kind {
            ExprKind::Tuple(parts) if let [Expr { kind: ExprKind::Text(name), .. }, code] = &parts[..] => {
                (name.to_string(), code)
            }
            _ => {
                let words: Vec<_> = self.notebook.sources.snippet(case.span).split_whitespace().collect();
                (one_line(&words.join(" "), 60), case)
            }
        }
    }

    fn time_case(&mut self, code: &Expr, watch: Option<&Flags>) -> Ran<Measured> {
        let checked = check::expression(code, &mut self.notebook.globals).map_err(HostError::Source)?;
        let Phrase::Run { value: node, frame_size, .. } = checked else {
            return Err(Diagnostic::bug("a case that is no code").into());
        };
        let (mutables, draws) = (self.notebook.globals.mutables(), self.notebook.unseeded_draws);
        let once = |host: &mut Host, node: &Node| {
            let ran = host.phrase(node, &Pattern::Ignore, frame_size).map(drop);
            mutables.iter().for_each(|(mutable, held)| drop(mutable.replace(held.clone())));
            ran
        };
        if let Some(flags) = watch {
            self.notebook.runtime.begin_trial();
            let was_muted = std::mem::replace(&mut self.screen.is_muted, false);
            let watched = super::on_its_device(self.notebook, flags, |notebook| {
                let mut session = Session::new(notebook, self.screen, flags);
                let ran = once(&mut Host::new(&mut session), &node);
                session.conclude_cell(ran, code.span)
            });
            self.screen.is_muted = was_muted;
            self.notebook.runtime.end_trial();
            watched.map_err(HostError::Source)?;
        }
        let measured = Host::new(self).measure_repeats(code.span, |host| once(host, &node));
        self.notebook.unseeded_draws = draws;
        match measured? {
            Measured { launches: 0, .. } => {
                let error = Diagnostic::error(code.span, "this case launches nothing, so there is nothing to time");
                Err(error.note("each expression is a case; write set-up as a definition, such as `let () = …`").into())
            }
            measured => Ok(measured),
        }
    }

    /// The value of a top-level number.
    pub fn number(&self, name: &str) -> Option<f64> {
        let definition = self.notebook.globals.get(name)?;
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
}
