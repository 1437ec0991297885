//! Calling the library's host code, and the steps that it asks of the host.

use std::sync::LazyLock;

use sarek::builtins::SkeletonStep;
use sarek::tree::Call;
use sarek::types::{Head, Type};
use sarek::value::Value;
use sarek::{Diagnostic, Name, Scalar, ScalarType, Span};
use spoc_runtime::DeviceInfo;

use super::call::{Argument, Arguments};
use super::vectors::element_of;
use super::{Frame, Host, Ran, scalar};
use crate::bins::Bins;
use crate::delayed::{Placement, Sizes};
use crate::vector::{TypedVector, build, size_text};

/// The user's call that is being carried out.
pub(super) struct Running {
    /// The skeletons that have been fused into it, and then its own.
    pub names: Vec<Name>,
    /// For the launches that are not its main one.
    pub stage: Option<Name>,
    pub span: Span,
    pub placement: Placement,
    /// Those that the user passed by name.
    pub arguments: Vec<(Value, Name)>,
}

impl Running {
    pub fn kernel_name(&self) -> Name {
        let stage = self.stage.as_ref().map(|stage| format!(" ({stage})")).unwrap_or_default();
        (self.names.join(" |> ") + &stage).into()
    }

    fn name_of(&self, vector: &Value) -> Name {
        let is_same = |other: &Value| matches!((vector, other), (Value::Vector(a), Value::Vector(b)) if std::rc::Rc::ptr_eq(a, b));
        self.arguments.iter().find(|(own, _)| is_same(own)).map_or("the vector".into(), |(_, name)| name.clone())
    }
}

/// `SPOC_TEST_TUNING` lets a machine with no GPU test the code that one would get.
fn traits_of(device: &DeviceInfo) -> [bool; 3] {
    static TESTED: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("SPOC_TEST_TUNING").ok());
    match TESTED.as_deref() {
        Some("cuda") => [true, true, device.limits.blocks_can_wait],
        Some("opencl") => [true, false, false],
        _ => [device.is_gpu, device.limits.has_warps, device.limits.blocks_can_wait],
    }
}

fn truth(value: bool) -> Value {
    Value::Scalar(Scalar::bool(value))
}

fn sizes_value((length, shape): Sizes) -> Value {
    let (rows, cols) = shape.map_or((-1, -1), |(rows, cols)| (rows as i64, cols as i64));
    Value::tuple([length as i64, rows, cols].map(|size| Value::Scalar(Scalar::integer(ScalarType::I64, size))).into())
}

fn sizes_in(value: &Value) -> Sizes {
    let [length, rows, cols] = [0, 1, 2].map(|at| scalar(&value.parts()[at]).to_i64());
    (length as u64, (rows >= 0).then_some((rows as u64, cols as u64)))
}

impl Host<'_, '_> {
    pub(super) fn running(&mut self) -> Ran<&mut Running> {
        Ok(self.running.last_mut().ok_or_else(|| Diagnostic::bug("a skeleton's step outside any skeleton"))?)
    }

    pub(super) fn call_skeleton(&mut self, call: &Call, mut arguments: Arguments, frame: &Frame) -> Ran<Value> {
        let definition = arguments.positional.pop().ok_or_else(|| Diagnostic::bug("a skeleton with no definition"))?;
        let (mut ty, mut values) = (frame.type_of(definition.node), vec![]);
        for (label, _) in call.builtin.labels {
            let Some([pair, rest]) = ty.parts(Head::Function) else { break };
            let given = arguments.label(label).map(|given| Value::tuple(vec![truth(true), given.value.clone()]));
            values.push(given.unwrap_or_else(|| build(pair, &mut Scalar::zero)));
            ty = rest.clone();
        }
        values.extend(arguments.positional.iter().map(|argument| argument.value.clone()));
        let named = |own: Argument| Some((own.value.clone(), own.node.name().filter(|name| &***name != "|>")?.clone()));
        let running = Running {
            names: vec![call.builtin.name.into()],
            stage: None,
            span: arguments.span,
            placement: self.placement(&arguments)?,
            arguments: arguments.positional.iter().copied().chain(arguments.label("into")).filter_map(named).collect(),
        };
        self.run_skeleton(running, definition.value.clone(), values)
    }

    pub(super) fn run_skeleton(&mut self, running: Running, function: Value, arguments: Vec<Value>) -> Ran<Value> {
        let (span, placement) = (running.span, running.placement.clone());
        self.running.push(running);
        let result = self.placed(placement, |this| this.apply(function, arguments, span));
        self.running.pop();
        result
    }

    /// A function of the library that only spoc calls. It runs where the work in progress does.
    pub(super) fn call_library(&mut self, name: &str, arguments: Vec<(Type, Value)>, span: Span) -> Ran<Value> {
        let (types, values) = arguments.into_iter().unzip();
        let function = self.session.notebook.globals.library_function(name, types);
        let function = function.ok_or_else(|| Diagnostic::bug(format!("the library lacks `{name}`")))?;
        let placement = Placement { device: self.session.notebook.runtime.device_for_now.clone(), queue: 0 };
        self.run_skeleton(
            Running { names: vec![name.into()], stage: None, span, placement, arguments: vec![] },
            function,
            values,
        )
    }

    pub(super) fn skeleton_step(&mut self, step: SkeletonStep, arguments: &Arguments, ty: &Type) -> Ran<Value> {
        let (span, given) = (arguments.span, &arguments.positional);
        let refuse = |this: &Self, message: String| this.fail(Diagnostic::error(span, message));
        Ok(match step {
            SkeletonStep::VectorSizes => sizes_value(self.sizes_from(given, span)?),
            SkeletonStep::SizesOf => sizes_value(given[0].sizes()?),
            SkeletonStep::CommonSizes => match [0, 1].map(|at| sizes_in(&arguments[at])) {
                [first, second] if first.0 == second.0 => sizes_value((first.0, first.1.or(second.1))),
                [a, b] => {
                    return refuse(
                        self,
                        format!("these vectors differ in length: {} and {}", size_text(a), size_text(b)),
                    );
                }
            },
            SkeletonStep::Allocate => self.new_vector(element_of(ty), sizes_in(&arguments[0]), false, span)?,
            SkeletonStep::AllocateResult => {
                let element = element_of(ty);
                let data = self.runtime(span, |runtime| runtime.result_on_device(element.size))?;
                TypedVector { data, element }.into_value()
            }
            SkeletonStep::Truncate => {
                let vector = given[0].vector()?;
                vector.viewed_as(vector.data.truncated(scalar(&arguments[1]).bits))
            }
            SkeletonStep::Overlaps => truth(given[0].vector()?.data.overlaps(&given[1].vector()?.data)),
            SkeletonStep::NameOf => Value::Text(self.running()?.name_of(&arguments[0])),
            SkeletonStep::Delay => self.delay(sizes_in(&arguments[0]), [1, 2].map(|at| arguments[at].clone()), ty)?,
            SkeletonStep::IsFusable => truth(self.is_fusable(&arguments[0], span)?),
            SkeletonStep::TakeRecipe => self.take_recipe(&arguments[0])?,
            SkeletonStep::Compute => self.compute(&arguments[0]).map(|()| Value::Unit)?,
            SkeletonStep::ComputeAll => self.compute_all().map(|()| Value::Unit)?,
            SkeletonStep::IsImpure => truth(self.is_impure(arguments)?),
            SkeletonStep::Launch { streams } => self.launch_for_skeleton(arguments, streams).map(|()| Value::Unit)?,
            SkeletonStep::InStage => {
                let outer = self.running()?.stage.replace(given[0].text());
                let result = self.apply(arguments[1].clone(), vec![Value::Unit], span)?;
                self.running()?.stage = outer;
                result
            }
            SkeletonStep::DeviceTraits => {
                let device = self.runtime(span, |runtime| runtime.selected())?;
                Value::tuple(traits_of(&device).map(truth).into())
            }
            SkeletonStep::NextSeed => {
                // Far from the small seeds that people choose.
                self.session.notebook.unseeded_draws += 1;
                let seed = self.session.notebook.unseeded_draws.wrapping_mul(0x9E37_79B9) as i32;
                Value::Scalar(Scalar::integer(ScalarType::I64, seed.into()))
            }
            SkeletonStep::Require if scalar(&arguments[0]).is_true() => Value::Unit,
            SkeletonStep::Require => return refuse(self, given[1].text().to_string()),
            SkeletonStep::RequireAtMost => match [0, 1, 2].map(|at| scalar(&arguments[at])) {
                [highest, greatest, _] if highest.to_i64() <= greatest.to_i64() => Value::Unit,
                [_, greatest, length] => {
                    let message = format!("{length} elements are too many to number with `{}`", greatest.ty);
                    return self.fail(Diagnostic::error(span, message).note(given[3].text().to_string()));
                }
            },
            SkeletonStep::BinEdges => self.bin_edges(arguments, &ty.components().unwrap_or_default()[0])?,
        })
    }

    /// Takes the number of bins, the range, and whether the user gave that.
    fn bin_edges(&mut self, arguments: &Arguments, vector: &Type) -> Ran<Value> {
        let element = vector.element().and_then(Type::scalar).unwrap_or(ScalarType::F32);
        let range = [0, 1].map(|end| scalar(&arguments[1].parts()[end]).to_f64());
        let bins = Bins::new(element, scalar(&arguments[0]).bits, range, scalar(&arguments[2]).is_true())
            .or_else(|why| self.fail(Diagnostic::error(arguments.span, why)))?;
        let edges: Vec<_> = bins.edges.iter().copied().map(Value::Scalar).collect();
        let tuple = |parts: [Scalar; 3]| Value::tuple(parts.map(Value::Scalar).into());
        let [scale, shift] = [bins.scale, bins.shift].map(|factor| Scalar::float(ScalarType::F32, factor));
        Ok(Value::tuple(vec![
            self.vector_literal(&edges, vector, arguments.span)?,
            tuple([bins.low, bins.high, Scalar::integer(ScalarType::I32, bins.last as i64)]),
            tuple([Scalar::bool(bins.is_even), scale, shift]),
        ]))
    }
}
