//! Finding or making the code for a kernel and its arguments.

use std::rc::Rc;

use sarek::ir::{Kernel, SiteId, Stmt, each_statement};
use sarek::lower::{self, Checks, Flattened, Instance};
use sarek::value::Value;
use sarek::{Diagnostic, Scalar, Span, tiles};
use spoc_runtime::Program;

use super::cache::{Lowered, MOST_PROOFS, collect_users_functions, equal_sizes, with_globals};
use super::call::KernelCall;
use super::compiler_log::log_excerpt;
use super::launcher::Launcher;
use crate::error::{Error, Result};

/// A launch of this many threads is worth proving checks for, even after the kernel has had `MOST_PROOFS`.
pub(super) const LARGE_LAUNCH_THREADS: u64 = 1 << 23;

/// Turns a compiler's rejection into an error that points at the user's native code, which is at `spans`. With no
/// native code the error is unchanged, because the rejection is then a bug in spoc.
pub(crate) fn blame_native_code(error: Error, spans: &[Span]) -> Error {
    let (Error::Runtime(spoc_runtime::Error::Rejected(log), _), [first, rest @ ..]) = (&error, spans) else {
        return error;
    };
    let error = Diagnostic::error(*first, "the device's compiler rejected this kernel's native code");
    let error =
        rest.iter().filter(|span| *span != first).take(8).fold(error, |error, span| error.label(*span, "or this"));
    error.note(log_excerpt(log)).into()
}

fn checks_before_a_barrier(kernel: &Kernel) -> Vec<SiteId> {
    let (mut sites, mut count) = (vec![], 0);
    each_statement(&kernel.body, &mut |stmt| match stmt {
        Stmt::Check { site, .. } => sites.push(*site),
        Stmt::Barrier(_) => count = sites.len(),
        _ => {}
    });
    sites.truncate(count);
    sites
}

impl Launcher<'_> {
    /// Lowers a kernel, or finds it in the cache, and returns it with the values to launch it with. Code that is to be
    /// watched has marks, and keeps every check.
    pub fn lower(&mut self, call: &KernelCall, is_watched: bool) -> Result<(Rc<Lowered>, Vec<Value>)> {
        let checks = match self.options.index_checks {
            _ if is_watched => Checks::All,
            Checks::Off if call.placement.device.limits.always_checked => Checks::Needed,
            asked => asked,
        };
        self.lower_with(call, checks, is_watched)
    }

    fn lower_with(&mut self, call: &KernelCall, checks: Checks, is_watched: bool) -> Result<(Rc<Lowered>, Vec<Value>)> {
        let KernelCall { values, shape, span, .. } = *call;
        let device = &call.placement.device;
        let options = lower::Options {
            name: call.name.clone(),
            block: shape.block,
            grid: shape.form(),
            checks,
            is_watched,
            merges_sizes: true,
            floats: self.options.floats,
            overrides: call.overrides,
        };
        let too_many =
            || Error::bad_call(Diagnostic::error(span, "this launch passes far more values than any device takes"));
        let mut flattened = Flattened::default();
        values.iter().try_for_each(|value| flattened.add(value)).ok_or_else(too_many)?;
        if let Some(found) = self.kernels.find(device, &options, &flattened) {
            return Ok(found);
        }

        let arguments: Vec<_> = values[1..].iter().copied().cloned().collect();
        let instance = lower::lower(values[0], &arguments, &options, span)
            .map_err(|refusal| Diagnostic::from(refusal).label(call.user_span, "in this launch"))?;
        // The warnings are about barriers that may diverge. A watched launch needs none, since it finds out whether
        // they do.
        if !is_watched {
            self.warn(&instance.warnings);
        }
        let all = with_globals(&flattened, &instance).ok_or_else(too_many)?;
        let mut users_functions = vec![];
        values
            .iter()
            .copied()
            .chain(&instance.globals)
            .for_each(|value| collect_users_functions(value, &mut users_functions));
        let lowered = self.kernels.add(Lowered {
            device: device.clone(),
            options,
            signature: flattened.signature,
            signature_with_globals: all.signature,
            users_functions,
            equal_sizes: equal_sizes(&all.leaves),
            is_from_earlier: false.into(),
            instance: Rc::new(instance),
            programs: Default::default(),
            early_checks: Default::default(),
        });
        Ok((lowered, all.leaves))
    }

    /// Lists the checks before a launch's last barrier that cannot be proved, whatever the options. Each is the vector
    /// whose index it checks, if it is such a check.
    pub fn early_checks(&mut self, call: &KernelCall) -> Result<Vec<Option<Value>>> {
        let (lowered, leaves) = self.lower_with(call, Checks::Needed, false)?;
        let (instance, mut known) = (&lowered.instance, lowered.early_checks.borrow_mut());
        let scalars: Vec<_> = instance.inputs.iter().map(|input| input.read(&leaves)).collect();
        if let Some(tape) = &mut self.tape {
            instance.deciding_inputs().filter_map(|input| input.number_in(&leaves)).for_each(|own| tape.expect(own));
        }
        let launch = instance.known_launch(call.shape.grid, &scalars);
        if !known.contains_key(&launch) {
            if known.len() == MOST_PROOFS {
                known.clear();
            }
            known.insert(launch.clone(), checks_before_a_barrier(&instance.code(launch.as_ref())?));
        }
        let vector = |site: &SiteId| instance.sites[site.0 as usize].indexed.map(|leaf| leaves[leaf].clone());
        Ok(known[&launch].iter().map(vector).collect())
    }

    /// Finds or loads the device's program for this launch. It omits the checks that the launch's sizes and `scalars`
    /// prove, if those are given.
    pub(super) fn program(
        &mut self,
        call: &KernelCall,
        lowered: &Lowered,
        distinct_vectors: bool,
        scalars: Option<&[Scalar]>,
    ) -> Result<Program> {
        let (instance, mut programs) = (&lowered.instance, lowered.programs.borrow_mut());
        let mut key = (distinct_vectors, scalars.and_then(|own| instance.known_launch(call.shape.grid, own)));
        let has_room = programs.len() < MOST_PROOFS;
        if !has_room && call.shape.threads() < LARGE_LAUNCH_THREADS && !programs.contains_key(&key) {
            key.1 = None;
        }
        if let Some(program) = programs.get(&key).filter(|own| self.state.runtime.is_current(own)) {
            return Ok(*program);
        }
        let kernel = Kernel { distinct_vectors, ..instance.code(key.1.as_ref())? };
        let program =
            self.load(call, instance, &kernel).map_err(|error| blame_native_code(error, &instance.native_spans))?;
        if has_room || key.1.is_none() || programs.contains_key(&key) {
            programs.insert(key, program);
        }
        Ok(program)
    }

    fn load(&mut self, call: &KernelCall, instance: &Instance, kernel: &Kernel) -> Result<Program> {
        let device = &call.placement.device;
        // The runtime would refuse it too, but cannot point at its lines.
        if let Some(Err(misfit)) =
            device.limits.tiles.filter(|_| kernel.has_tiles()).map(|target| tiles::expand(kernel, target))
        {
            return Err(instance.describe_misfit(misfit, &device.name).label(call.user_span, "in this launch").into());
        }
        if instance.marks.is_empty() && (!call.span.is_library() || self.options.emit_library) {
            self.emit(kernel, "as launched", Some(device), call.user_span)?;
        }
        let may_stray = self.options.index_checks == Checks::Off || !instance.native_spans.is_empty();
        let device = if may_stray { self.state.runtime.catalogue.isolated(device) } else { device.clone() };
        self.state.ask(call.user_span, |runtime| runtime.load(&device, kernel))
    }
}
