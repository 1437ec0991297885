//! Lowering of vectors and arrays: every index gets its check here.

use std::rc::Rc;

use super::node::Frame;
use super::staged::{Staged, View};
use super::{Checks, Failure, Lowered, Lowering, Refusal};
use crate::builtins::Measure;
use crate::ir::{Atomic, Expr, ExprKind, Place, Space, Stmt};
use crate::layout::Layout;
use crate::scalar::Op;
use crate::tree::Node;
use crate::types::Type;
use crate::{Diagnostic, Name, Scalar, ScalarType, Span, limits};

/// The vector or array of an access, with the name that it has there.
struct Target {
    view: Rc<View>,
    name: Name,
    span: Span,
    is_checked: bool,
}

impl Lowering<'_> {
    fn target(&self, value: Option<Staged>, node: &Node, span: Span) -> Lowered<Target> {
        let Some(Staged::Buffer(view)) = value else { return Err(Diagnostic::bug("an index into no buffer").into()) };
        let is_checked = self.options.checks != Checks::Off && !self.trusts(span);
        Ok(Target { name: node.name().unwrap_or(&view.name).clone(), view, span, is_checked })
    }

    fn size(&mut self, Target { view, name, span, .. }: &Target, along: Measure) -> Lowered<Expr> {
        if along == Measure::Length {
            return Ok(view.length.clone());
        }
        let Some(shape) = &view.shape else {
            let error = Diagnostic::error(*span, format!("`{name}` has no rows and columns"));
            return self.refuse(error.note("give it two sizes, as in `shared (16, 16)`"));
        };
        if let Some(leaf) = view.leaf.filter(|leaf| self.shaped.iter().all(|(known, ..)| known != leaf)) {
            self.shaped.push((leaf, name.clone(), *span));
        }
        Ok(shape[usize::from(along == Measure::Cols)].clone())
    }

    pub(super) fn measure(
        &mut self,
        of: &Node,
        along: Measure,
        ty: ScalarType,
        span: Span,
        frame: &mut Frame,
    ) -> Lowered<Expr> {
        let value = self.node(of, frame)?;
        let target = self.target(Some(value), of, span)?;
        let size = self.size(&target, along)?;
        if size.ty.bits() <= ty.bits() {
            return Ok(size.convert(ty));
        }
        if along == Measure::Length {
            let error = Diagnostic::error(
                span,
                format!("`{}` reaches past 2^31 - 1 elements, too far for `length`", target.name),
            );
            return self.refuse(error.note("use `length64`, with `global_thread_id64`"));
        }
        // A shape's sizes always fit; only their product may not.
        Ok(size.convert(ty))
    }

    pub(super) fn check_index(&mut self, index: &Expr, bound: &Expr, failure: Failure, span: Span) {
        let wider = index.ty.max(bound.ty);
        let holds = Expr::op(Op::Below, [index.clone().convert(wider), bound.clone().convert(wider)]);
        self.check(holds, failure, span, vec![index.clone(), bound.clone()]);
    }

    /// Checks one index, and gives it in the type of the target's sizes.
    fn checked_index(&mut self, target: &Target, index: Staged, along: Measure) -> Lowered<Expr> {
        let (index, bound) = (self.settle(index.into_expr(), "index"), self.size(target, along)?);
        if target.is_checked {
            self.check_index(&index, &bound, Failure::Index { name: target.name.clone(), along }, target.span);
        }
        let is_plain = along == Measure::Length && target.view.offset.is_none();
        Ok(if is_plain { index } else { index.convert(bound.ty) })
    }

    /// The element that a vector or array and its indices name.
    fn element(&mut self, parts: &[Node], span: Span, frame: &mut Frame) -> Lowered<(Target, Expr)> {
        let mut values = self.operands(parts, frame)?.into_iter();
        let target = self.target(values.next(), &parts[0], span)?;
        let first = values.next().unwrap_or_else(Staged::unit);
        let mut index = if let Some(second) = values.next() {
            let row = self.checked_index(&target, first, Measure::Rows)?;
            let column = self.checked_index(&target, second, Measure::Cols)?;
            Expr::proved(Op::Add, Expr::proved(Op::Mul, row, self.size(&target, Measure::Cols)?), column)
        } else {
            self.checked_index(&target, first, Measure::Length)?
        };
        if let Some(offset) = &target.view.offset {
            index = Expr::proved(Op::Add, offset.clone(), index);
        }
        Ok((target, index))
    }

    /// The element, as loads that have not been made yet.
    fn places(&mut self, parts: &[Node], span: Span, frame: &mut Frame) -> Lowered<(Target, Staged)> {
        let (target, index) = self.element(parts, span, frame)?;
        self.conduct.reads_freely |= target.view.leaf.is_some() && !span.is_library();
        let mut fields = 0..;
        let element = Staged::build(&target.view.element, &mut |ty| {
            Place { buffer: target.view.buffer, index: index.clone(), field: fields.next().unwrap_or(0) }.load(ty)
        });
        Ok((target, element))
    }

    pub(super) fn load(&mut self, parts: &[Node], span: Span, frame: &mut Frame) -> Lowered<Staged> {
        let (target, element) = self.places(parts, span, frame)?;
        self.mark_access(&target.view, &target.name, span);
        Ok(if self.options.is_watched { self.settle_all(element, "loaded") } else { element })
    }

    /// To the part of an element that `path` leads to.
    pub(super) fn store(
        &mut self,
        parts: &[Node],
        path: &[usize],
        value: &Node,
        span: Span,
        frame: &mut Frame,
    ) -> Lowered<()> {
        let (Target { view, name, .. }, element) = self.places(parts, span, frame)?;
        let targets = path.iter().fold(element, |whole, number| whole.part(*number)).scalars();
        let values = self.simultaneous(value, frame)?;
        self.mark_access(&view, &name, span);
        for (target, value) in targets.into_iter().zip(values) {
            if let ExprKind::Load(place) = target.kind {
                if !matches!(self.kernel[place.buffer].space, Space::Local(_)) {
                    self.note_effect("write to a vector", span);
                }
                self.emit(Stmt::Store(*place, value));
            }
        }
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        operation: Atomic,
        arguments: &[Node],
        span: Span,
        frame: &mut Frame,
    ) -> Lowered<Expr> {
        // `atomic_inc` is in the library, but its index is the user's.
        let is_passed_on =
            self.inlined.last().and_then(|own| own.name.as_ref()).is_some_and(|name| name.starts_with("atomic_"));
        let span = self.calls.last().copied().filter(|_| span.is_library() && is_passed_on).unwrap_or(span);
        let (Target { view, name, .. }, index) = self.element(&arguments[..2], span, frame)?;
        if matches!(self.kernel[view.buffer].space, Space::Local(_)) {
            return self
                .refuse(Diagnostic::error(span, "atomics work on vectors and shared arrays, not on local ones"));
        }
        let mut operands: Vec<_> = self.operands(&arguments[2..], frame)?.into_iter().map(Staged::into_expr).collect();
        operands.extend(view.element.scalar().filter(|_| operation == Atomic::Load).map(|ty| Expr::integer(ty, 0)));
        let old = self.kernel.declare("old", operands[0].ty, false);
        self.mark_access(&view, &name, span);
        self.emit(Stmt::Atomic { old, operation, place: Place { buffer: view.buffer, index, field: 0 }, operands });
        Ok(self.kernel.read(old))
    }

    pub(super) fn array(&mut self, is_shared: bool, extent: &Node, ty: &Type, frame: &mut Frame) -> Lowered<Staged> {
        let sizes = self.node(extent, frame)?.scalars();
        let sizes = sizes.iter().map(|size| self.array_size(size, extent.span)).collect::<Lowered<Vec<_>>>()?;
        if !(1..=2).contains(&sizes.len()) {
            return self.refuse(Diagnostic::error(extent.span, "an array has one size or two"));
        }
        let element = ty.element().cloned().unwrap_or_else(Type::unit);
        let layout = Layout::of(&element);
        let length = sizes.iter().fold(1_i64, |product, size| product.saturating_mul(*size));
        let bytes = (length as u64).saturating_mul(layout.size().max(1) as u64);
        let (name, limit) = if is_shared { ("shared", i32::MAX as u64) } else { ("local", limits::LOCAL_ARRAY_BYTES) };
        if bytes > limit {
            let message = format!("this {name} array needs {bytes} bytes, and the limit on any device is {limit}");
            return Err(self.bad_size(extent.span, message));
        }
        let space = if is_shared { Space::Shared(length as u32) } else { Space::Local(length as u32) };
        let constant = |size: i64| Expr::integer(ScalarType::I32, size);
        Ok(Staged::Buffer(Rc::new(View {
            buffer: self.add_buffer(name, layout, space, None),
            name: name.into(),
            element,
            length: constant(length),
            shape: <[i64; 2]>::try_from(sizes).ok().map(|shape| shape.map(constant)),
            offset: None,
            leaf: None,
        })))
    }

    /// Its value in this launch. The code is specialised on whatever that comes from.
    pub(super) fn pin(&mut self, expr: &Expr) -> Option<Scalar> {
        let (value, sources) = self.launch_value(expr)?;
        self.pinned.extend(sources.into_iter().map(|param| (param, self.inputs[param.0].read(&self.leaves))));
        Some(value)
    }

    fn array_size(&mut self, size: &Expr, span: Span) -> Lowered<i64> {
        let Some(value) = self.pin(size) else {
            let error = Diagnostic::error(span, "an array's size must be known at launch");
            return self.refuse(error.note("it may use constants, arguments, lengths and the block's size"));
        };

        if value.to_i64() < 1 {
            return Err(self.bad_size(span, format!("an array's size must be positive, and this one is {value}")));
        }
        Ok(value.to_i64())
    }

    fn bad_size(&self, span: Span, message: String) -> Refusal {
        Refusal::AtThisSize(Diagnostic::error(span, message).called_from(self.inner_calls()))
    }
}
