//! Running one Rust cell, and saying what became of it.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use evcxr::{CommandContext, EvalOutputs};
use spoc_magics::{Cell, CellError, RustEnding, Service};

use super::compilers::Killed;
use super::engine::refresh_analysis;
use super::errors::Culprit;
use super::linked::Linked;
use super::repair::{is_breakdown, repair};
use super::supervisor::{Event, Failure, Run};
use super::syntax::{Outline, admit, command_lines};
use super::{POLL_TIME, Rust, compilers, identity};
use crate::publish::{Bundle, Publisher, Stream};

/// Jupyter's front ends send this for Ctrl-D.
const END_OF_INPUT: &str = "\u{4}";

const WHAT_REMAINS: &str = "Rust's items remain, and so do the vectors, kernels and numbers that Sarek sees";

struct Evaluated {
    outcome: Result<EvalOutputs, evcxr::Error>,
    compiled: String,
    variables: Vec<(String, String)>,
    items: Vec<String>,
}

fn variables_of(context: &mut CommandContext) -> Vec<(String, String)> {
    context.variables_and_types().map(|(name, ty)| (name.into(), ty.into())).collect()
}

fn evaluate(context: &mut CommandContext, code: &str) -> Evaluated {
    let outcome = context.execute(code);
    identity::conclude(outcome.is_ok());
    Evaluated {
        outcome,
        compiled: context.last_source().unwrap_or_default(),
        variables: variables_of(context),
        items: context.defined_item_names().map(String::from).collect(),
    }
}

/// The state of a wait for evcxr.
struct Watch<'a, 'b> {
    publisher: &'a mut Publisher<'b>,
    began: Instant,
    seconds_shown: u64,
    is_running: bool,
    is_asking: bool,
    /// evcxr runs a cell again after it has dropped variables whose types changed.
    runs: Vec<Run>,
    killed: Killed,
}

impl Rust {
    /// Gives how much of the time went to compiling.
    pub fn execute(
        &mut self,
        service: &Service,
        cell: &Cell,
        part: Range<usize>,
        publisher: &mut Publisher,
    ) -> Result<Duration, CellError> {
        let code = self.obey_restarts(&cell.text[part.clone()])?;
        let began = Instant::now();
        let mut watch = Watch {
            publisher,
            began,
            seconds_shown: 0,
            is_running: false,
            is_asking: false,
            runs: vec![],
            killed: Killed::default(),
        };
        let stored = self.ask(variables_of, || watch.show_progress(|| "starting Rust".into()))?;

        let (outline, exports) = (Outline::of(&code), service.exports());
        let (linked, names) = Linked::new(&code, part.start, outline, &exports, &self.scope, &stored);
        self.controls.set_outdated(self.scope.layouts.outdated(&linked.layouts, &stored).join(" "));
        let own_items = names.items.clone();
        service.begin_rust_cell(names);
        let its_code = linked.code.clone();
        let answer = self.engine.ask(move |context| evaluate(context, &its_code));
        let evaluated = loop {
            self.attend(&mut watch);
            if let Some(evaluated) = answer.poll(Duration::ZERO) {
                break evaluated;
            }
        };
        self.events.try_iter().for_each(|event| self.show(event, &mut watch));
        let was_stopped = self.controls.stop.swap(false, SeqCst) || self.interrupt.is_raised();

        let Watch { publisher, mut runs, killed, .. } = watch;
        self.controls.set_outdated(String::new());
        let has_broken_down = matches!(&evaluated, Ok(Evaluated { outcome: Err(error), .. }) if is_breakdown(error));
        self.recover(killed, has_broken_down && runs.is_empty());
        let compiling = began.elapsed().saturating_sub(runs.iter().map(|run| run.duration).sum());
        let (has_retyped, failure) = (runs.iter().any(|run| run.has_retyped), runs.pop().and_then(|run| run.failure));
        let failure = failure.or_else(|| match &evaluated {
            Ok(Evaluated { outcome: Err(evcxr::Error::SubprocessTerminated(_)), .. }) => {
                self.controls.is_fresh.store(true, SeqCst);
                Some(Failure::Absent(None))
            }
            _ => None,
        });
        let ending = match (&evaluated, &failure) {
            (Err(_), _) | (_, Some(Failure::Died { has_resumed: false, .. } | Failure::Absent(_))) => RustEnding::Lost,
            (Ok(Evaluated { outcome: Err(_), .. }), _) if !has_retyped => RustEnding::Undone,
            _ if has_retyped || failure.is_some() => RustEnding::Failed,
            _ => RustEnding::Ran,
        };
        let about_vectors = service.end_rust_cell(ending);
        let Evaluated { outcome, compiled, variables, items } = evaluated?;
        let before = std::mem::replace(&mut self.variables, variables);
        self.scope.items = items.into_iter().collect();
        if outcome.is_ok() {
            self.scope.add(&linked, &own_items, cell);
        }

        let culprit = || Culprit::new(cell, &linked);
        let (error, notes) = match (failure, outcome) {
            (None, Ok(outputs)) => {
                if !outputs.is_empty() {
                    publisher.result(Bundle::of(outputs.content_by_mime_type));
                }
                outputs.timing.into_iter().for_each(|time| publisher.text(Stream::Out, &format!("Took {time:.1?}\n")));
                return Ok(compiling);
            }
            (None, Err(_)) if was_stopped => (CellError::new("interrupted before the cell ran".into()), vec![]),
            (None, Err(error)) if has_broken_down => (
                culprit().of_evcxr(&error),
                vec!["the cell was not run; if a compiler was killed, run it again".into()],
            ),
            (None, Err(error)) => (culprit().of_evcxr(&error), vec![]),
            (Some(Failure::Died { status, has_resumed, has_lost_threads }), _) => {
                let cause =
                    if was_stopped { "interrupted".into() } else { format!("this cell ended its process ({status})") };
                let fate = match has_resumed {
                    true => "Rust's variables and items are as they were before this cell",
                    false => WHAT_REMAINS,
                };
                let threads = has_lost_threads.then_some("the threads that earlier cells started have ended");
                (
                    CellError::new(cause),
                    [fate].into_iter().chain(threads).map(String::from).chain(about_vectors).collect(),
                )
            }
            (Some(Failure::Absent(status)), _) => {
                let how = status.map(|status| format!(" ({status})")).unwrap_or_default();
                let cause = format!("Rust's process had ended before this cell{how}; run the cell again");
                (CellError::new(cause), vec![WHAT_REMAINS.into()])
            }
            (Some(Failure::Panic { place, message }), _) => {
                (culprit().of_panic(&message, place, &compiled, &self.scope.cells_with_items), vec![])
            }
            (Some(Failure::Error(text)), _) => (passed_on(&text), vec![]),
        };
        let in_sarek = service.exports().values;
        let is_kept = |name: &String| {
            self.variables.iter().any(|(own, _)| own == name) || in_sarek.iter().any(|own| own.name == *name)
        };
        let mut lost: Vec<_> =
            before.iter().filter(|(name, _)| !is_kept(name)).map(|(name, _)| format!("`{name}`")).collect();
        lost.sort();
        let notes = notes
            .into_iter()
            .chain((!lost.is_empty()).then(|| format!("these variables are gone: {}", lost.join(", "))));
        Err(notes.fold(error, CellError::note))
    }

    /// Makes sure that a build which was cut short does not affect the next one. The cell does not wait for it.
    fn recover(&self, killed: Killed, has_broken_down: bool) {
        let (is_damaged, has_misled_analysis) = (has_broken_down || !killed.is_empty(), killed.has_misled_analysis);
        killed.reap();
        if is_damaged {
            self.engine.ask(|_| repair());
        }
        if has_misled_analysis {
            self.engine.ask(refresh_analysis);
        }
    }

    /// evcxr's own `:restart` leaves it believing in the old variables. Gives the code with those lines blank.
    fn obey_restarts(&mut self, code: &str) -> Result<String, CellError> {
        admit(code).map_err(CellError::new)?;
        let (mut kept, mut done) = (String::new(), 0);
        for line in command_lines(code) {
            done += line.len();
            match line.split_whitespace().next() {
                Some(":quit") => {
                    return Err(CellError::new(
                        "`:quit` would end the whole kernel; shut it down from Jupyter instead".into(),
                    ));
                }
                Some(":restart") => self.restart(),
                Some(":clear") => self.reset(),
                _ => {
                    kept += line;
                    continue;
                }
            }
            kept.extend(line.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        }
        Ok(kept + &code[done..])
    }

    fn attend(&self, watch: &mut Watch) {
        self.events.recv_timeout(POLL_TIME).into_iter().for_each(|event| self.show(event, watch));
        if self.interrupt.is_raised() {
            self.controls.stop.store(true, SeqCst);
            if !watch.is_running {
                watch.killed.kill_all();
            }
        } else if watch.is_asking
            && let Some(line) = watch.publisher.request.typed()
        {
            watch.is_asking = self.typed.send(Some(line).filter(|line| line != END_OF_INPUT)).is_err();
        } else if !watch.is_asking {
            let is_running = watch.is_running;
            watch.show_progress(|| if is_running { "running".into() } else { compilers::activity() });
        }
    }

    fn show(&self, event: Event, watch: &mut Watch) {
        let publisher = &mut *watch.publisher;
        match event {
            Event::Began => watch.is_running = true,
            Event::Text(stream, text) => publisher.text(stream, &text),
            Event::Output(output) => publisher.output(output),
            Event::Display(bundle, id) => publisher.display(bundle, id),
            Event::Update(bundle, id) => publisher.update(&bundle, &id),
            Event::Result(bundle) => publisher.result(bundle),
            Event::Clear { wait } => publisher.clear(wait),
            Event::Input { .. } if !publisher.allows_input => drop(self.typed.send(None)),
            Event::Input { prompt, is_password } => {
                publisher.flush();
                publisher.request.ask_for_input(prompt, is_password);
                watch.is_asking = true;
            }
            Event::Ended(run) => {
                watch.is_running = false;
                watch.runs.push(run);
            }
        }
    }
}

impl Watch<'_, '_> {
    fn show_progress(&mut self, activity: impl FnOnce() -> String) {
        if self.began.elapsed().as_secs() > self.seconds_shown {
            self.seconds_shown = self.began.elapsed().as_secs();
            self.publisher.progress(&activity(), self.began.elapsed());
        }
        self.publisher.flush_if_due();
    }
}

/// The error of a `?`, which is drawn already if it is spoc's.
fn passed_on(text: &str) -> CellError {
    let text = text.strip_prefix("error: ").unwrap_or(text);
    CellError { rendered: format!("error: {text}"), ..CellError::new(text.lines().next().unwrap_or_default().into()) }
}
