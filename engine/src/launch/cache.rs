//! Kernels that have been lowered, so that launching one again costs only a comparison.
//!
//! An entry is found by the identity of its functions, so it can never be out of date. Entries are dropped only to free
//! memory, and the vectors that an old function uses.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use sarek::foreign::{Entry, ForeignKernel};
use sarek::globals::{Globals, Meaning};
use sarek::ir::SiteId;
use sarek::limits::AXES;
use sarek::lower::{Flattened, Instance, Options, Signature};
use sarek::passes::KnownLaunch;
use sarek::sizes::Measure;
use sarek::tree::Lambda;
use sarek::value::Value;
use spoc_runtime::{DeviceInfo, Program};

/// The most lowered kernels that are kept from one phrase to the next.
const MOST_KEPT: usize = 256;
/// The most launch sizes for which one kernel's checks are proved. A proof takes longer than a small launch, so after
/// this many, small launches keep their checks.
pub(super) const MOST_PROOFS: usize = 64;
/// A kernel that has more proved versions than this loses them all when the phrase ends, to make room for new ones.
const MOST_PROOFS_KEPT: usize = 8;

/// A Sarek kernel, lowered for one device and for arguments of one form.
pub(crate) struct Lowered {
    pub(super) device: Rc<DeviceInfo>,
    pub(super) options: Options,
    /// The form of the kernel and its arguments.
    pub(super) signature: Signature,
    /// The form of the kernel, its arguments and the top-level values that it uses.
    pub(super) signature_with_globals: Signature,
    /// The user's functions among the kernel and its arguments.
    pub(super) users_functions: Vec<Rc<Lambda>>,
    /// Which sizes were equal when it was lowered, as `equal_sizes` gives them.
    pub(super) equal_sizes: Vec<Option<usize>>,
    /// Whether the entry has gone unused since the cache was last trimmed.
    pub(super) is_from_earlier: Cell<bool>,
    pub instance: Rc<Instance>,
    /// The programs that the device has loaded. The key is whether the vectors are distinct, and the launch for which
    /// the checks were proved.
    pub(super) programs: RefCell<HashMap<(bool, Option<KnownLaunch>), Program>>,
    /// For each launch, the checks before its last barrier that are not proved.
    pub(super) early_checks: RefCell<HashMap<Option<KnownLaunch>, Vec<SiteId>>>,
}

/// A kernel in C that a device has loaded.
pub(crate) struct ForeignCode {
    pub(super) kernel: Rc<ForeignKernel>,
    pub(super) device: Rc<DeviceInfo>,
    pub entry: Entry,
    pub(super) program: Program,
}

#[derive(Default)]
pub(crate) struct KernelCache {
    /// The lowered kernels, with the most recently used one last.
    lowered: Vec<Rc<Lowered>>,
    pub(super) foreign: Vec<Rc<ForeignCode>>,
}

impl KernelCache {
    /// Finds code that suits these arguments. Also returns the leaves, which are the numbers and vectors to launch it
    /// with.
    pub(super) fn find(
        &mut self,
        device: &Rc<DeviceInfo>,
        options: &Options,
        arguments: &Flattened,
    ) -> Option<(Rc<Lowered>, Vec<Value>)> {
        let leaves_for = |own: &Lowered| {
            (own.signature == arguments.signature && Rc::ptr_eq(&own.device, device) && own.options == *options)
                .then_some(())?;
            let all = with_globals(arguments, &own.instance)?;
            let is_right = all.signature == own.signature_with_globals && own.instance.suits(&all.leaves);
            // Code for unequal sizes is right for equal ones too, but slower. It is not reused from an earlier phrase,
            // so that a launch's speed does not depend on what ran before.
            let is_best = || !own.is_from_earlier.get() || own.equal_sizes == equal_sizes(&all.leaves);
            (is_right && is_best()).then_some(all.leaves)
        };
        let (position, leaves) =
            self.lowered.iter().enumerate().rev().find_map(|(at, own)| Some((at, leaves_for(own)?)))?;
        let found = self.lowered[position].clone();
        found.is_from_earlier.set(false);
        self.lowered[position..].rotate_left(1);
        Some((found, leaves))
    }

    pub(super) fn add(&mut self, lowered: Lowered) -> Rc<Lowered> {
        self.lowered.push_mut(Rc::new(lowered)).clone()
    }

    /// Drops the kernels that no later phrase can use. It also drops those in C, whose files may be edited before the
    /// next launch.
    pub fn trim(&mut self, globals: &Globals) {
        let is_still_defined = |function: &Rc<Lambda>| {
            let definition = function.name.as_ref().and_then(|name| globals.get(name));
            definition.is_some_and(|own| matches!(&own.meaning, Meaning::Function(now) if Rc::ptr_eq(now, function)))
        };
        self.lowered.retain(|own| own.users_functions.iter().all(is_still_defined));
        self.lowered.drain(..self.lowered.len().saturating_sub(MOST_KEPT));
        for own in self.lowered.iter().filter(|own| !own.is_from_earlier.replace(true)) {
            if own.programs.borrow().len() > MOST_PROOFS_KEPT {
                own.programs.take();
            }
        }
        self.foreign.clear();
    }

    #[cfg(test)]
    pub fn lowered_names(&self) -> Vec<&str> {
        self.lowered.iter().map(|own| own.instance.name()).collect()
    }
}

/// Appends the top-level values that a kernel uses to its arguments. Returns `None` if that makes far too many values
/// for any launch.
pub(super) fn with_globals(arguments: &Flattened, instance: &Instance) -> Option<Flattened> {
    let mut all = arguments.clone();
    instance.globals.iter().try_for_each(|global| all.add(global)).map(|()| all)
}

/// Describes which of the leaves' lengths, row counts and axes are equal. Each size maps to the position of
/// the first size that equals it, or to `None` if it is 0.
pub(super) fn equal_sizes(leaves: &[Value]) -> Vec<Option<usize>> {
    let mut sizes = vec![];
    for leaf in leaves {
        if let Value::Vector(vector) = leaf {
            let own = vector.sizes();
            sizes.extend([own.length(), own.matrix().map_or(0, |(rows, _)| rows)]);
            // Absent axes count as 0, so that only equalities tell two lists apart.
            sizes.extend(
                (1..=AXES as i32)
                    .map(|from_end| Measure::Axis(-from_end).of(&own).filter(|_| own.rank() > 1).unwrap_or(0)),
            );
        }
    }
    sizes.iter().map(|size| sizes.iter().position(|other| other == size).filter(|_| *size != 0)).collect()
}

/// Adds to `found` every function within a value, except those of the library.
pub(super) fn collect_users_functions(value: &Value, found: &mut Vec<Rc<Lambda>>) {
    match value {
        Value::Function(function) => {
            found.extend((!function.lambda.span.is_library()).then(|| function.lambda.clone()));
            function.captured.iter().chain(&function.applied).for_each(|own| collect_users_functions(own, found));
        }
        Value::Tuple(parts) => parts.iter().for_each(|part| collect_users_functions(part, found)),
        Value::Mutable(_) => collect_users_functions(&value.current(), found),
        Value::Scalar(_) | Value::Wrapped(..) | Value::Deferred(_) => {}
        Value::Text(_) | Value::List(_) | Value::Unit | Value::Vector(_) | Value::Foreign(_) => {}
    }
}
