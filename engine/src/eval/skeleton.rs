//! Calls of skeletons. They are written in Sarek, and ask the engine for the steps that Sarek cannot express.

use std::rc::Rc;

use sarek::builtins::{Attribute, SkeletonStep};
use sarek::element::{Element, build};
use sarek::layout::{Alignment, Layout};
use sarek::lower::UNNAMED;
use sarek::scalar::Op;
use sarek::tiles::TileTarget;
use sarek::tree::Call;
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Name, Scalar, ScalarType, Sizes, Span};
use spoc_runtime::DeviceInfo;

use super::axes::axes_step;
use super::evaluator::{Evaluator, Running, innermost};
use super::frame::Frame;
use crate::error::Result;
use crate::launch::Origin;
use crate::options::Tuning;
use crate::plan::{Operation, Target, Trigger};
use crate::value::{Argument, Arguments, Bins, Delayed, TypedVector, common_sizes, scalar, sizes_in, sizes_value};

/// What a GPU that is only tuned for is taken to have.
const TUNED_MULTIPROCESSORS: u32 = 16;
const MOST_KEPT_EDGES: usize = 4097;

/// Returns the facts that the library tunes its kernels by: whether the device is a GPU, whether it has warps, and
/// whether one block may wait for another.
fn traits_of(device: &DeviceInfo, tuning: Option<Tuning>) -> [bool; 3] {
    match tuning {
        Some(Tuning::CudaGpu) => [true, true, device.limits.blocks_can_wait],
        Some(Tuning::OpenClGpu) => [true, false, false],
        None => [device.is_gpu, device.limits.has_warps, device.limits.blocks_can_wait],
    }
}

/// Returns the generation of the device's tensor cores, its shared memory in bytes, and its multiprocessors or cores.
fn tile_traits_of(device: &DeviceInfo, tuning: Option<Tuning>) -> [u32; 3] {
    let target = match tuning {
        Some(Tuning::CudaGpu) => Some(TileTarget::HOPPER),
        Some(Tuning::OpenClGpu) => Some(TileTarget::OPENCL_GPU),
        None => device.limits.tiles,
    };
    let units = if tuning.is_some() { TUNED_MULTIPROCESSORS } else { device.compute_units };
    target.map_or([0, 0, units], |own| [own.tensor_cores as u32, own.shared_bytes, units])
}

/// Whether each row of a vector starts where the widest accesses can.
fn has_aligned_rows(vector: &Value) -> bool {
    let Value::Vector(vector) = vector else { return false };
    let (form, width) = (vector.form(), vector.sizes().matrix().map_or(0, |(_, cols)| cols));
    let element_bytes = Layout::of(&form.element).size() as u64;
    form.alignment.min(Alignment::of_address((width | vector.offset()) * element_bytes)) == Alignment::FULL
}

fn truth(value: bool) -> Value {
    Value::Scalar(Scalar::bool(value))
}

/// Returns the user's name for one of a skeleton's vectors, for use in an error.
fn name_of(running: &Running, vector: &Value) -> Name {
    running
        .named_arguments
        .iter()
        .find(|(own, _)| Delayed::are_same(own, vector))
        .map_or(UNNAMED.into(), |(_, name)| name.clone())
}

impl Evaluator<'_, '_> {
    /// Calls the library's definition of a skeleton, which the checker has added as the last argument. The definition
    /// takes a pair for each label: whether the label was given, and its value.
    pub(super) fn call_skeleton(&mut self, call: &Call, mut arguments: Arguments, frame: &Frame) -> Result<Value> {
        let definition = arguments.positional.pop().ok_or_else(|| Diagnostic::bug("a skeleton with no definition"))?;
        let (mut ty, mut values) = (frame.type_of(definition.node), vec![]);
        for (label, _) in call.builtin.labels {
            let Some([pair, rest]) = ty.parts(Head::Function) else { break };
            let given = arguments.label(label).map(|given| Value::tuple(vec![truth(true), given.value.clone()]));
            values.push(given.unwrap_or_else(|| build(pair, &mut Scalar::zero)));
            ty = rest.clone();
        }
        values.extend(arguments.positional.iter().map(|argument| argument.value.clone()));
        let has = |attribute| call.builtin.attributes.contains(&attribute);
        if !has(Attribute::FoldsWhole) {
            self.store_assigned()?;
        }
        self.settle_folds(call.builtin, &values)?;
        let named = |own: Argument| Some((own.value.clone(), own.node.name()?.clone()));
        let operation = Operation {
            keeps_places: has(Attribute::KeepsPlaces),
            checks_indices: has(Attribute::ChecksIndices),
            is_a_fold: has(Attribute::FoldsWhole) || has(Attribute::FoldsRows),
            ..Operation::new(call.builtin.name, self.target(&arguments)?, arguments.span)
        };
        let running = Running {
            named_arguments: arguments
                .positional
                .iter()
                .copied()
                .chain(arguments.label("into"))
                .filter_map(named)
                .collect(),
            ..Running::new(operation)
        };
        self.run_skeleton(running, definition.value.clone(), values)
    }

    pub(super) fn run_skeleton(&mut self, running: Running, function: Value, arguments: Vec<Value>) -> Result<Value> {
        Ok(self.run_and_report(running, function, arguments)?.0)
    }

    /// Also gives `running` back, with what the skeleton has added to it.
    pub(super) fn run_and_report(
        &mut self,
        running: Running,
        function: Value,
        arguments: Vec<Value>,
    ) -> Result<(Value, Running)> {
        let span = running.operation.span;
        self.running.push(running);
        let (result, running) = (self.apply(function, arguments, span), self.running.pop());
        Ok((result?, running.ok_or_else(|| Diagnostic::bug("a skeleton that ended twice"))?))
    }

    /// Calls a function of the library that has no built-in of its own.
    pub(super) fn library_call(
        &mut self,
        name: &str,
        arguments: Vec<(Type, Value)>,
        device: Rc<DeviceInfo>,
        span: Span,
    ) -> Result<Value> {
        let (types, values) = arguments.into_iter().unzip();
        let function = self.launcher.state.globals.library_function(name, types);
        let function = function.ok_or_else(|| Diagnostic::bug(format!("the library lacks `{name}`")))?;
        let operation = Operation::new(name, Target { device: Some(device), ..Target::default() }, span);
        self.run_skeleton(Running::new(operation), function, values)
    }

    /// Carries out one step that a skeleton asks of the engine. `ty` is the type of the step's result.
    pub(super) fn skeleton_step(&mut self, step: SkeletonStep, arguments: &Arguments, ty: &Type) -> Result<Value> {
        let (span, given) = (arguments.span, &arguments.positional);
        Ok(match step {
            SkeletonStep::VectorSizes => sizes_value(given[0].extent()?),
            SkeletonStep::SizesOf => sizes_value(given[0].sizes()?),
            SkeletonStep::CommonSizes => {
                sizes_value(common_sizes([sizes_in(&arguments[0])?, sizes_in(&arguments[1])?], span)?)
            }
            SkeletonStep::Axes(step) => axes_step(step, arguments)?,
            SkeletonStep::Ranks(step) => self.ranks_step(step, arguments, ty)?,
            SkeletonStep::WithSizes => given[1].vector()?.shaped(sizes_in(&arguments[0])?.axes(), span)?,
            SkeletonStep::Allocate => self.new_vector(Element::of_vector(ty), sizes_in(&arguments[0])?, false, span)?,
            SkeletonStep::AllocateResult if !innermost(&mut self.running)?.is_awaited => {
                self.new_vector(Element::of_vector(ty), Sizes::flat(1), false, span)?
            }
            SkeletonStep::AllocateResult => {
                let (element, placement) = (Element::of_vector(ty), self.placement(span)?);
                let data = self.runtime(span, |runtime| runtime.result_on_device(&placement, element.size))?;
                TypedVector { data, element }.into_value()
            }
            SkeletonStep::Truncate => {
                let vector = given[0].vector()?;
                vector.viewed_as(vector.data.truncated(given[1].scalar()?.bits))
            }
            SkeletonStep::Overlaps => {
                truth(given[0].vector()?.data.region().overlaps(&given[1].vector()?.data.region()))
            }
            SkeletonStep::NameOf => Value::Text(name_of(innermost(&mut self.running)?, &arguments[0])),

            SkeletonStep::Delay(offer) => {
                let element = ty.element().ok_or_else(|| Diagnostic::bug("a delayed value that is no vector"))?;
                self.delay(element.clone(), sizes_in(&arguments[0])?, offer, [1, 2].map(|at| arguments[at].clone()))?
            }
            SkeletonStep::IsFusable(offer) => truth(self.can_fuse(&arguments[0], offer, span)?),
            SkeletonStep::PeekRecipe => self.peek_recipe(&arguments[0])?,
            SkeletonStep::TakeRecipe => self.fuse(&arguments[0])?,
            SkeletonStep::ShareRecipe => {
                let recipe = self.fuse(&arguments[0])?;
                self.plan.share_inputs_of(&innermost(&mut self.running)?.operation);
                recipe
            }
            SkeletonStep::Twin => Delayed::twin(&arguments[0]),
            SkeletonStep::IsSame => truth(Delayed::are_same(&arguments[0], &arguments[1])),
            SkeletonStep::MustKeep => truth(self.must_keep(&arguments[0])),
            SkeletonStep::Keep => self.keep(&arguments[0], &arguments[1]).map(|()| Value::Unit)?,
            SkeletonStep::TotalLater => self.total_later(arguments, ty)?,
            SkeletonStep::IsRecorded => Value::Scalar(Scalar::bool(self.is_recording())),
            SkeletonStep::JoinTotals => self.join_totals(arguments)?,
            SkeletonStep::HasBeenStored => {
                let is_stored = TypedVector::of(&arguments[0]).is_some();
                innermost(&mut self.running)?.operation.fused.retain(|_| !is_stored);
                truth(is_stored)
            }
            SkeletonStep::KeepOwnRows => self.keep_own_rows(arguments).map(|()| Value::Unit)?,
            SkeletonStep::JoinFolds => self.join_folds(arguments)?,
            SkeletonStep::PartFolds => truth(self.part_folds(arguments)?),
            SkeletonStep::Compute => self.store(&arguments[0]).map(|()| Value::Unit)?,
            SkeletonStep::ComputeAll => self.store_due(Trigger::Write).map(|()| Value::Unit)?,

            SkeletonStep::IsImpure => truth(self.probe(arguments)?.user_effects.side_effect.is_some()),
            SkeletonStep::CanFail => truth(self.probe(arguments)?.can_fail()),
            SkeletonStep::Launch { streams, races_by_design } => {
                let is_on_each_rank = innermost(&mut self.running)?.operation.target.is_on_each_rank;
                self.launch_for_skeleton(arguments, Origin::Skeleton { streams, races_by_design, is_on_each_rank })
                    .map(|()| Value::Unit)?
            }
            SkeletonStep::InStage => {
                let outer = innermost(&mut self.running)?.stage.replace(given[0].text()?);
                let result = self.apply(arguments[1].clone(), vec![Value::Unit], span)?;
                innermost(&mut self.running)?.stage = outer;
                result
            }
            SkeletonStep::DeviceTraits => {
                let device = self.placement(span)?.device;
                let [is_gpu, has_warps, can_wait] = traits_of(&device, self.launcher.state.config.tuning);
                Value::tuple([is_gpu, has_warps, can_wait && self.rank_count(span)? == 1].map(truth).into())
            }
            SkeletonStep::TileTraits => {
                let device = self.placement(span)?.device;
                let mut traits = tile_traits_of(&device, self.launcher.state.config.tuning);
                // A launch on each rank has only that rank's multiprocessors.
                traits[2] = (traits[2] / (device.limits.ranks.unwrap_or(1) / self.rank_count(span)?)).max(1);
                Value::tuple(traits.map(|own| Value::Scalar(Scalar::integer(ScalarType::I32, own.into()))).into())
            }
            SkeletonStep::IsAligned => truth(has_aligned_rows(&arguments[0])),
            SkeletonStep::NextSeed => {
                let (draws, one) = (self.launcher.state.unseeded_draws.clone(), Scalar::integer(ScalarType::I64, 1));
                let seed = self.operation(Op::Add, &[draws.borrow().current(), Value::Scalar(one)], span)?;
                self.set_mutable(&draws, seed.clone(), span).map(|_| seed)?
            }

            SkeletonStep::Require if given[0].scalar()?.is_true() => Value::Unit,
            SkeletonStep::Require => return Err(arguments.error(&*given[1].text()?)),
            SkeletonStep::RequireAtMost => {
                let (highest, greatest, length) = (given[0].scalar()?, given[1].scalar()?, given[2].scalar()?);
                if highest.to_i128() > greatest.to_i128() {
                    let message = format!("{length} elements are too many to number with `{}`", greatest.ty);
                    return self.fail(Diagnostic::error(span, message).note(&*given[3].text()?));
                }
                Value::Unit
            }
            SkeletonStep::ExactTotal => {
                let ty = ty.scalar().ok_or_else(|| Diagnostic::bug("a total that is no number"))?;
                self.exact_total(arguments, ty)?
            }
            SkeletonStep::BinEdges => self.bin_edges(arguments, ty)?,
        })
    }

    /// Works out a histogram's bins. The arguments are the number of bins, the range, and whether the user gave the
    /// range. The result is a tuple that starts with the vector of edges.
    fn bin_edges(&mut self, arguments: &Arguments, result: &Type) -> Result<Value> {
        let typed = result.components().and_then(<[Type]>::first).and_then(|own| Some((own, own.element()?.scalar()?)));
        let (vector, element) = typed.ok_or_else(|| Diagnostic::bug("edges that are no vector of numbers"))?;
        let end = |at: usize| scalar(&arguments[1].parts()[at]).map(Scalar::to_f64);
        let bins =
            Bins::new(element, scalar(&arguments[0])?.bits, [end(0)?, end(1)?], scalar(&arguments[2])?.is_true())
                .map_err(|why| arguments.error(why))?;
        let edges = match &self.launcher.state.latest_edges {
            Some((known, stored)) if *known == bins.edges => stored.clone(),
            _ => {
                let values: Vec<_> = bins.edges.iter().copied().map(Value::Scalar).collect();
                let stored = self.vector_literal(&values, vector, arguments.span)?;
                self.launcher.state.latest_edges =
                    (values.len() <= MOST_KEPT_EDGES).then(|| (bins.edges, stored.clone()));
                stored
            }
        };
        let tuple = |parts: [Scalar; 3]| Value::tuple(parts.map(Value::Scalar).into());
        let [scale, shift] = [bins.scale, bins.shift].map(|factor| Scalar::float(ScalarType::F32, factor));
        Ok(Value::tuple(vec![
            edges,
            tuple([bins.low, bins.high, Scalar::integer(ScalarType::I32, bins.last as i64)]),
            tuple([Scalar::bool(bins.is_even), scale, shift]),
        ]))
    }
}
