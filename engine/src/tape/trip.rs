//! Recording one trip.

use std::rc::Rc;

use sarek::deferred::{Deferred, Source};
use sarek::scalar::Op;
use sarek::value::Value;
use sarek::{Scalar, Span};
use spoc_runtime::{Recording, Runtime};

use super::carried::{Carried, Snapshot};
use super::script::{Operand, Script, Step, Varying};

/// A trip with more of the host's arithmetic than this is left to the interpreter.
const MOST_STEPS: usize = 4096;

/// The trip that is being recorded.
pub(crate) struct Tape {
    script: Script,
    followed: Vec<Rc<Deferred>>,
    /// What the trip has assigned and swapped so far.
    pub changed: Carried,
    /// The positions in the recording of the launches that test a condition.
    conditions: Vec<usize>,
    /// How many elements it has had the device read for it.
    pub elements_read: usize,
    /// What `Counts::interventions` must be, if the host has done nothing that a replay would leave out.
    pub interventions: u64,
}

/// A trip that can be made again.
pub(crate) struct Trip {
    pub start: Snapshot,
    pub(super) script: Script,
    pub(super) recording: Recording,
    pub(super) conditions: Vec<usize>,
}

fn step_of(value: &Value) -> Option<usize> {
    let Value::Deferred(number) = value else { return None };
    if let Source::Followed { step, .. } = number.source() { Some(step) } else { None }
}

fn operand(value: &Value) -> Operand {
    step_of(value).map_or_else(|| Operand::Constant(value.current()), Operand::Step)
}

fn latest_work(runtime: &Runtime) -> Option<usize> {
    runtime.recording()?.count().checked_sub(1)
}

impl Tape {
    /// Starts a recording, and follows the host's numbers in what is carried.
    pub fn begin(runtime: &mut Runtime, carried: &Carried) -> Tape {
        runtime.begin_recording();
        let (script, followed, changed, conditions) = Default::default();
        let mut tape = Tape {
            script,
            followed,
            changed,
            conditions,
            elements_read: 0,
            interventions: runtime.counts.interventions,
        };
        for mutable in carried.mutables() {
            mutable.replace_with(|held| {
                held.map_leaves(|leaf| tape.follow(Step::Carried(tape.followed.len()), leaf.current()))
            });
        }
        tape
    }

    /// Anything but a number that the host has is left as it is.
    fn follow(&mut self, step: Step, value: Value) -> Value {
        let Some(Scalar { ty, .. }) = value.scalar() else { return value };
        let number = Deferred::new(ty, Source::Followed { value, step: self.script.steps.len() });
        self.script.steps.push(step);
        self.followed.push(number.clone());
        Value::Deferred(number)
    }

    pub fn follow_counter(&mut self, counter: Value) -> Value {
        self.follow(Step::Counter, counter)
    }

    pub fn follow_result(&mut self, op: Op, operands: &[Value], span: Span, result: Value) -> Value {
        self.follow(Step::Op(op, operands.iter().map(operand).collect(), span), result)
    }

    pub fn follows(&self, value: &Value) -> bool {
        step_of(value).is_some()
    }

    /// Notes that the trip depends on this value, if it is followed.
    pub fn expect(&mut self, value: &Value) {
        if let Value::Deferred(number) = value
            && let Source::Followed { value, step } = number.source()
        {
            self.script.steps.extend(value.scalar().map(|wanted| Step::Expect(step, wanted)));
        }
    }

    /// Notes that a scalar of the latest launch has this value, if it is followed.
    pub fn note_argument(&mut self, runtime: &Runtime, position: usize, value: &Value) {
        self.script.varying.extend(latest_work(runtime).zip(step_of(value)).map(|(work, step)| Varying {
            work,
            position,
            step,
        }));
    }

    /// Whether the interpreter could still make this trip from its start.
    pub fn can_start_again(&self, runtime: &Runtime) -> bool {
        self.changed.is_empty() && runtime.recording().is_some_and(Recording::can_be_taken_back)
    }

    /// Notes that the latest launch tests a condition.
    pub fn note_condition(&mut self, runtime: &Runtime) {
        self.conditions.extend(latest_work(runtime));
    }

    pub fn is_spoilt(&self, runtime: &Runtime) -> bool {
        runtime.counts.interventions != self.interventions
            || runtime.recording().is_none_or(Recording::is_spoilt)
            || self.script.steps.len() > MOST_STEPS
    }

    /// `numbers` are those that are carried to the next trip.
    pub fn into_trip(mut self, start: Snapshot, numbers: &[Value], recording: Recording) -> Trip {
        let script = Script { carried: numbers.iter().map(operand).collect(), ..std::mem::take(&mut self.script) };
        Trip { start, script, recording, conditions: std::mem::take(&mut self.conditions) }
    }
}

impl Drop for Tape {
    fn drop(&mut self) {
        for number in &self.followed {
            number.on_the_host().into_iter().for_each(|value| number.become_known(value));
        }
    }
}
