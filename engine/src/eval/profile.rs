//! Profiling a launch: it is timed on its own device, and counted line by line on the built-in CPU.

use sarek::element::Element;
use sarek::ir::tiles::total_type;
use sarek::lower::Marked;
use sarek::tiles::{self, Expansion, Usage};
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Name, Scalar, ScalarType, Span};
use spoc_runtime::{Goal, Kind, Placement, Watch};

use super::evaluator::Evaluator;
use crate::error::Result;
use crate::front_end::{Event, Profile, TileProfile, Watched};
use crate::launch::KernelCall;
use crate::state::Peaks;
use crate::value::{TypedVector, scalar};

/// How much work it takes to measure a device's peaks: the elements to stream, and the threads that do arithmetic.
const WORK_FOR_A_GPU: [u64; 2] = [1 << 26, 1 << 24];
const WORK_FOR_A_PROCESSOR: [u64; 2] = [1 << 24, 1 << 18];
/// The side of the matrices whose product gives the peak of products, on a processor and on the largest GPU.
const PRODUCT_SIDES: [u32; 2] = [512, 4096];

fn typed(value: Scalar) -> (Type, Value) {
    (Type::Scalar(value.ty), Value::Scalar(value))
}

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
        let tiles = if watched.instance.has_tiles() { self.tile_profile(call, &watched)? } else { None };
        let profile = Profile { watched, device: call.placement.device.clone(), milliseconds, occupancy, peaks, tiles };
        self.launcher.report(Event::Profile(&profile));
        self.launcher.report_accesses(&profile.watched);
        Ok(())
    }

    /// Gives `None` if the kernel would not fit the typical GPU that stands in for the built-in CPU.
    fn tile_profile(&mut self, call: &KernelCall, watched: &Watched) -> Result<Option<TileProfile>> {
        let (device, (lowered, leaves)) = (&call.placement.device, self.launcher.lower(call, false)?);
        let instance = &lowered.instance;
        let scalars: Vec<_> = instance.inputs.iter().map(|input| input.read(&leaves)).collect();
        let kernel = instance.code(instance.known_launch(call.shape.grid, &scalars).as_ref())?;
        let Ok(Expansion { kernel, usage, .. }) = tiles::expand(&kernel, device.tile_target()) else { return Ok(None) };

        let products = watched.instance.marks.iter().filter_map(|mark| match mark.subject {
            Marked::Product(flops, ty) => Some((flops, ty)),
            _ => None,
        });
        let has_own_roof = !device.is_gpu || usage.values().any(Usage::is_on_tensor_cores);
        let operands = products.max_by_key(|(flops, _)| *flops).filter(|_| has_own_roof);
        Ok(Some(TileProfile {
            usage: usage.into_iter().map(|(site, own)| (instance.sites[site.0 as usize].users_span(), own)).collect(),
            threads: kernel.threads_per_block(),
            shared_bytes: kernel.shared_bytes(),
            product_peak: operands.map(|(_, ty)| self.product_peak(&call.placement, ty, call.span)).transpose()?,
        }))
    }

    fn product_peak(&mut self, placement: &Placement, operands: ScalarType, span: Span) -> Result<f64> {
        let (key, placement) = ((placement.device.selector(), operands), Placement::on(placement.device.clone()));
        if let Some(known) = self.launcher.state.product_peaks.get(&key) {
            return Ok(*known);
        }
        let side = (placement.device.compute_units.next_power_of_two() * 32).clamp(PRODUCT_SIDES[0], PRODUCT_SIDES[1]);
        let source = self.zeros_for_peaks(&placement, operands, 2 * u64::from(side).pow(2), span)?;
        let [zero, side] =
            [Scalar::zero(total_type(operands)), Scalar::integer(ScalarType::I32, side.into())].map(typed);
        let peak = self.rate("crunch_tiles", vec![zero, source, side], &placement, span)?;
        self.launcher.state.product_peaks.insert(key, peak);
        Ok(peak)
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
        let source =
            self.zeros_for_peaks(&placement, ScalarType::F32, streamed.min(device.limits.memory_bytes / 64), span)?;
        let factor_and_count =
            [Scalar::float(float, 0.5), Scalar::integer(ScalarType::I64, crunched as i64)].map(typed);
        let peaks = Peaks {
            memory: self.rate("stream", vec![source], &placement, span)?,
            arithmetic: self.rate("crunch", factor_and_count.into(), &placement, span)?,
        };
        self.launcher.state.peaks.insert((device.selector(), float), peaks);
        Ok(peaks)
    }

    fn zeros_for_peaks(
        &mut self,
        placement: &Placement,
        ty: ScalarType,
        length: u64,
        span: Span,
    ) -> Result<(Type, Value)> {
        let ty = Type::buffer(Head::VectorSpace, Type::Scalar(ty));
        let element = Element::of_vector(&ty);
        let make = |this: &mut Self| {
            this.runtime(span, |runtime| runtime.vector_on_device(placement, element.size, length, true))
        };
        Ok((ty, TypedVector { data: self.unrecorded(span, make)?.0, element }.into_value()))
    }

    /// Times a function of the library, which returns how many bytes it moved or how many operations it did. Gives the
    /// billions of those in a second.
    fn rate(&mut self, name: &str, arguments: Vec<(Type, Value)>, placement: &Placement, span: Span) -> Result<f64> {
        let mut amount = 0.0;
        let once = |this: &mut Self| {
            amount = scalar(&this.library_call(name, arguments.clone(), placement.device.clone(), span)?)?.to_f64();
            Ok(())
        };
        let quickest = self.measure_repeats(placement.clone(), span, once)?.quantile(0.0);
        Ok(amount / quickest.max(1e-6) / 1e6)
    }
}
