//! The sizes of vectors and arrays in a kernel. A vector's become parameters when the code first asks for them, so a
//! kernel that uses no shape serves vectors of every rank.

use super::arguments::Input;
use super::memory::Target;
use super::node::Frame;
use super::staged::{Extent, View};
use super::{Failure, Lowered, Lowering, Refusal};
use crate::ScalarType::{self, I32};
use crate::ir::{Expr, ExprKind, Kernel, ParamId};
use crate::layout::Alignment;
use crate::scalar::Op;
use crate::sizes::Measure;
use crate::tree::Node;
use crate::value::Value;
use crate::{Diagnostic, Name, Span};

/// A launch is refused unless this vector has enough axes.
#[derive(Debug)]
pub struct NeededRank {
    pub leaf: usize,
    pub rank: usize,
    pub name: Name,
    /// The code that needs them.
    pub span: Span,
}

/// The code is right only while `multiple_of` is the greatest power of two, up to `most`, that divides an input.
#[derive(Debug)]
pub(super) struct Divisibility {
    pub input: Input,
    most: u32,
    multiple_of: u32,
}

impl Divisibility {
    fn found(input: Input, most: u32, leaves: &[Value]) -> Divisibility {
        Divisibility { input, most, multiple_of: 1 << (input.read(leaves).bits | u64::from(most)).trailing_zeros() }
    }

    pub fn holds(&self, leaves: &[Value]) -> bool {
        Divisibility::found(self.input, self.most, leaves).multiple_of == self.multiple_of
    }
}

impl Lowering<'_> {
    pub(super) fn size(&mut self, target: &Target, along: Measure) -> Lowered<Expr> {
        self.require_rank(target, along.least_rank())?;
        let size = match &target.view.extent {
            _ if along == Measure::Length => target.view.length.clone(),
            Extent::Array(sizes) => Expr::integer(I32, along.of(sizes).expect("the rank was checked") as i64),
            Extent::Vector(leaf) => self.size_parameter(*leaf, &target.view, along),
        };
        if along == Measure::Cols {
            self.note_stride(&target.view, &size);
        }
        Ok(size)
    }

    pub(super) fn require_rank(&mut self, Target { view, name, span, .. }: &Target, rank: usize) -> Lowered<()> {
        match view.extent {
            Extent::Array(sizes) if sizes.rank() < rank => {
                let error = Diagnostic { notes: vec![], ..sizes.too_few_axes(&format!("`{name}`"), rank, *span) };
                let advice = if rank == 2 { "two sizes" } else { "a size for each axis" };
                return self.refuse(error.note(format!("give it {advice}, as in `shared (16, 16)`")));
            }
            Extent::Vector(leaf)
                if rank > 1 && self.needed_ranks.iter().all(|own| own.leaf != leaf || own.rank < rank) =>
            {
                self.needed_ranks.push(NeededRank { leaf, rank, name: name.clone(), span: *span });
            }
            Extent::Array(_) | Extent::Vector(_) => {}
        }
        Ok(())
    }

    /// The target's rank in this launch. The code is then specialised on it.
    pub(super) fn known_rank(&mut self, target: &Target) -> Lowered<usize> {
        let rank = self.size(target, Measure::Rank)?;
        Ok(self.pin(&rank).expect("a rank is a constant or a parameter").bits as usize)
    }

    pub(super) fn measure(&mut self, of: &Node, along: Measure, node: &Node, frame: &mut Frame) -> Lowered<Expr> {
        let value = self.node(of, frame)?;
        let target = self.target(value, of, node.span)?;
        if along == Measure::Rank {
            // As a constant, it drops the branches that are meant for other ranks.
            return Ok(Expr::integer(I32, self.known_rank(&target)? as i64));
        }
        self.size_as(&target, along, frame.scalar_type_of(node))
    }

    /// With several axes every size fits an `int32`, so only the length of a vector can fail to.
    fn size_as(&mut self, target: &Target, along: Measure, ty: ScalarType) -> Lowered<Expr> {
        let size = self.size(target, along)?;
        let is_too_far = !ty.holds_all_of(size.ty)
            && (along == Measure::Length || matches!(along, Measure::Axis(_)) && self.known_rank(target)? == 1);
        if !is_too_far {
            return Ok(size.convert(ty));
        }
        let message = format!("`{}` reaches past 2^31 - 1 elements, too far for `length`", target.name);
        self.refuse(Diagnostic::error(target.span, message).note("use `length64`, with `global_thread_id64`"))
    }

    /// Takes an axis, and a vector or array.
    pub(super) fn dim(&mut self, arguments: &[Node], span: Span, frame: &mut Frame) -> Lowered<Expr> {
        let [axis, value] = <[_; 2]>::try_from(self.operands(arguments, frame)?)
            .map_err(|_| Refusal::from(Diagnostic::bug("`dim` with the wrong arguments")))?;
        let (axis, target) = (self.settle(axis.into_expr(), "axis"), self.target(value, &arguments[1], span)?);
        if let Some(known) = axis.constant() {
            return self.size_as(&target, Measure::Axis(known.to_i64() as i32), I32);
        }

        let rank = self.known_rank(&target)? as i64;
        let number = |value| Expr::integer(I32, value);
        let from_the_end = Expr::op(Op::Add, [axis.clone(), number(rank)]);
        let exists = Expr::op(Op::Below, [from_the_end.clone(), number(2 * rank)]);
        self.check(exists, Failure::Axis(target.name.clone()), span, vec![axis.clone(), number(rank)]);
        let chosen = Expr::op(Op::Select, [Expr::op(Op::Lt, [axis.clone(), number(0)]), from_the_end, axis]);
        let chosen = self.settle(chosen, "axis");
        let mut size = self.size_as(&target, Measure::Axis(0), I32)?;
        for other in 1..rank {
            let is_chosen = Expr::op(Op::Eq, [chosen.clone(), number(other)]);
            size = Expr::op(Op::Select, [is_chosen, self.size_as(&target, Measure::Axis(other as i32), I32)?, size]);
        }
        Ok(size)
    }

    /// Notes a parameter that decides where a vector's rows start, and so whether wide accesses to them are aligned.
    pub(super) fn note_stride(&mut self, view: &View, stride: &Expr) {
        let bytes = self.kernel[view.buffer].layout.size();
        let per_access = Alignment::FULL.bytes() / bytes.max(1);
        if let ExprKind::Param(param) = stride.kind
            && bytes.is_power_of_two()
            && per_access > 1
        {
            self.strides.insert((param, per_access as u32));
        }
    }
}

/// Tells a kernel what its strides are multiples of in this launch. Only unrolled loops and tiles gain from that, so other
/// kernels share one compilation among all widths. `kept` has the old number of each of the kernel's parameters.
pub(super) fn specialise_strides(
    kernel: &mut Kernel,
    strides: impl IntoIterator<Item = (ParamId, u32)>,
    kept: &[ParamId],
    inputs: &[Input],
    leaves: &[Value],
) -> Vec<Divisibility> {
    if !kernel.has_unrolled_loop() && !kernel.has_tiles() {
        return vec![];
    }
    let specialise = |(old, most): (ParamId, u32)| {
        let param = &mut kernel.params[kept.binary_search(&old).ok()?];
        let found = Divisibility::found(inputs[old.0], most, leaves);
        param.multiple_of = param.multiple_of.max(found.multiple_of);
        Some(found)
    };
    strides.into_iter().filter_map(specialise).collect()
}
