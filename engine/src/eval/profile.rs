//! Profiling a launch: it is timed on its own device, and counted line by line on the built-in CPU.

use sarek::element::Element;
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Name, Scalar, ScalarType, Span};
use spoc_runtime::{Goal, Kind, Placement, Watch};

use super::evaluator::Evaluator;
use crate::error::Result;
use crate::front_end::{Event, Profile, Watched};
use crate::launch::KernelCall;
use crate::state::Peaks;
use crate::value::{TypedVector, scalar};

/// How much work it takes to measure a device's peaks: the elements to stream, and the threads that do arithmetic.
const WORK_FOR_A_GPU: [u64; 2] = [1 << 26, 1 << 24];
const WORK_FOR_A_PROCESSOR: [u64; 2] = [1 << 24, 1 << 18];

impl Evaluator<'_, '_> {
    pub(super) fn warn_if_profiling_c(&mut self, span: Span) {
        if self.launcher.options.profile && self.launcher.watching.seen.insert((span, Name::default())) {
            let warning = Diagnostic::warning(span, "`--profile` cannot see inside code in C");
            self.launcher.warn(&[warning.note("`%%bench` can time it")]);
        }
    }

    /// Reports a profile of the launch, and changes no vector.
    pub(super) fn profile(&mut self, call: &KernelCall, lists_touches: bool) -> Result<()> {
        let span = call.span;
        if !self.launcher.lower(call, false)?.0.instance.native_spans.is_empty() {
            self.warn_if_profiling_c(span);
            return Ok(());
        }
        self.launcher.report_activity(format!("profiling {}", call.name));
        let mut program = None;
        let once = |this: &mut Self| {
            program = this.prepare(call, false)?.map(|prepared| this.launcher.enqueue(&prepared, None)).transpose()?;
            Ok(())
        };
        let milliseconds = self.measure_repeats(call.placement.clone(), span, once)?.median();
        let Some(program) = program else { return Ok(()) };
        let occupancy = self.runtime(span, |runtime| runtime.occupancy(&program))?;
        let Some(watched) = self.count(call, lists_touches)? else { return Ok(()) };

        let [single, double] = watched.flops(&self.launcher.state.sources);
        let peaks =
            self.peaks(&call.placement, if double > single { ScalarType::F64 } else { ScalarType::F32 }, span)?;
        let profile = Profile { watched, device: call.placement.device.clone(), milliseconds, occupancy, peaks };
        self.launcher.report(Event::Profile(&profile));
        self.launcher.report_accesses(&profile.watched);
        Ok(())
    }

    fn count(&mut self, call: &KernelCall, lists_touches: bool) -> Result<Option<Watched>> {
        let cpu = self.runtime(call.span, |runtime| runtime.catalogue.find(Kind::Cpu.name()))?;
        let call = KernelCall { placement: Placement::on(cpu), ..call.clone() };
        let count = |this: &mut Self| {
            let Some(prepared) = this.prepare(&call, true)? else { return Ok(None) };
            let (watched, ended) = this.launcher.watch(prepared, Watch { goal: Goal::Count, lists_touches })?;
            ended.map(|()| watched)
        };
        Ok(self.unrecorded(call.span, count)?.0)
    }

    /// Returns the device's best rates. They are measured once for each type of float, and then remembered.
    fn peaks(&mut self, placement: &Placement, float: ScalarType, span: Span) -> Result<Peaks> {
        let (device, placement) = (&placement.device, Placement::on(placement.device.clone()));
        if let Some(known) = self.launcher.state.peaks.get(&(device.selector(), float)) {
            return Ok(*known);
        }
        self.launcher.report_activity(format!("measuring the peaks of {}", device.name));
        let [streamed, crunched] = if device.is_gpu { WORK_FOR_A_GPU } else { WORK_FOR_A_PROCESSOR };
        let (floats, length) = (
            Type::buffer(Head::VectorSpace, Type::Scalar(ScalarType::F32)),
            streamed.min(device.limits.memory_bytes / 64),
        );
        let element = Element::of_vector(&floats);
        let make = |this: &mut Self| {
            this.runtime(span, |runtime| runtime.vector_on_device(&placement, element.size, length, true))
        };
        let source = TypedVector { data: self.unrecorded(span, make)?.0, element }.into_value();

        // The library's `stream` returns how many bytes it moved, and `crunch` how many operations it did.
        let mut rate = |name, arguments: Vec<_>| -> Result<f64> {
            let mut amount = 0.0;
            let once = |this: &mut Self| {
                amount = scalar(&this.library_call(name, arguments.clone(), device.clone(), span)?)?.to_f64();
                Ok(())
            };
            let quickest = self.measure_repeats(placement.clone(), span, once)?.quantile(0.0);
            Ok(amount / quickest.max(1e-6) / 1e6)
        };
        let factor_and_count = [Scalar::float(float, 0.5), Scalar::integer(ScalarType::I64, crunched as i64)];
        let factor_and_count = factor_and_count.map(|own| (Type::Scalar(own.ty), Value::Scalar(own))).into();
        let peaks =
            Peaks { memory: rate("stream", vec![(floats, source)])?, arithmetic: rate("crunch", factor_and_count)? };
        self.launcher.state.peaks.insert((device.selector(), float), peaks);
        Ok(peaks)
    }
}
