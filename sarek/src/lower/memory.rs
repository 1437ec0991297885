//! Lowering of vectors and arrays: every index gets its check here.

use std::rc::Rc;

use super::node::Frame;
use super::staged::{Extent, Staged, View};
use super::{Checks, Failure, Lowered, Lowering, Refusal};
use crate::builtins::Builtin;
use crate::ir::{Atomic, Buffer, Expr, ExprKind, Place, Space, Stmt};
use crate::layout::Layout;
use crate::scalar::Op;
use crate::sizes::Measure;
use crate::tree::Node;
use crate::types::Type;
use crate::{Diagnostic, Name, Scalar, ScalarType, Sizes, Span, limits};

/// The vector or array of an access, with the name that it has there.
pub(super) struct Target {
    pub view: Rc<View>,
    pub name: Name,
    pub span: Span,
    pub is_checked: bool,
}

impl Lowering<'_> {
    pub(super) fn target(&self, value: Staged, node: &Node, span: Span) -> Lowered<Target> {
        let Staged::Buffer(view) = value else { return Err(Diagnostic::bug("an index into no buffer").into()) };
        let is_checked = self.options.checks != Checks::Off && !self.trusts(span);
        Ok(Target { name: node.path().unwrap_or(view.name.clone()), view, span, is_checked })
    }

    pub(super) fn check_index(&mut self, index: &Expr, bound: &Expr, failure: Failure, span: Span) {
        let wider = index.ty.wider(bound.ty).expect("of two index types, one holds the other");
        let holds = Expr::op(Op::Below, [index.clone().convert(wider), bound.clone().convert(wider)]);
        self.check(holds, failure, span, vec![index.clone(), bound.clone()]);
    }

    /// The element that a vector or array and its indices name.
    fn element(&mut self, parts: &[Node], span: Span, frame: &mut Frame) -> Lowered<(Target, Expr)> {
        let mut values = self.operands(parts, frame)?.into_iter();
        let target = self.target(values.next().expect("an element has a target"), &parts[0], span)?;
        let count = values.len();
        self.require_rank(&target, count)?;
        let rank = if count > 2 { self.known_rank(&target)? } else { count };

        let mut flat = None;
        for (position, index) in values.enumerate() {
            let along = Measure::of_index(position, count, rank);
            let (index, bound) = (self.settle(index.into_expr(), "index"), self.size(&target, along)?);
            if target.is_checked {
                let (first_new, leaf) = (self.sites.len(), self.buffer_leaves[target.view.buffer.0]);
                self.check_index(&index, &bound, Failure::Index { name: target.name.clone(), along, position }, span);
                self.sites[first_new..].iter_mut().for_each(|site| site.indexed = leaf);
            }
            if position > 0 && position + 1 == count {
                self.note_stride(&target.view, &bound);
            }
            let index = if count == 1 && target.view.offset.is_none() { index } else { index.convert(bound.ty) };
            flat = Some(match flat {
                Some(outer) => Expr::proved(Op::Add, Expr::proved(Op::Mul, outer, bound), index),
                None => index,
            });
        }
        let mut index = flat.ok_or_else(|| Diagnostic::bug("an element with no index"))?;
        if let Some(offset) = &target.view.offset {
            index = Expr::proved(Op::Add, offset.clone(), index);
        }
        Ok((target, index))
    }

    /// The element, as loads that have not been made yet.
    fn places(&mut self, parts: &[Node], span: Span, frame: &mut Frame) -> Lowered<(Target, Staged)> {
        let (target, index) = self.element(parts, span, frame)?;
        self.user_effects.has_random_access |= matches!(target.view.extent, Extent::Vector(_)) && !span.is_library();
        let mut fields = 0;
        let element = Staged::build(&target.view.element, &mut |ty| {
            fields += 1;
            Place { buffer: target.view.buffer, index: index.clone(), field: fields - 1 }.load(ty)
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
        let values = self.simultaneous(value, frame)?.scalars();
        self.mark_access(&view, &name, span);
        for (target, value) in targets.into_iter().zip(values) {
            let ExprKind::Load(place) = target.kind else { unreachable!("`places` gives only loads") };
            if !matches!(self.kernel[place.buffer].space, Space::Local(_)) {
                self.note_effect("write to a vector", span);
            }
            self.emit(Stmt::Store(*place, value));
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
        let is_passed_on = self.inlined.last().and_then(|own| own.builtin()).is_some_and(Builtin::is_atomic);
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
        if !span.is_library() && !self.atomics.contains(&(view.buffer, span)) {
            self.atomics.push((view.buffer, span));
        }
        self.emit(Stmt::Atomic { old, operation, place: Place { buffer: view.buffer, index, field: 0 }, operands });
        Ok(self.kernel.read(old))
    }

    pub(super) fn array(&mut self, is_shared: bool, extent: &Node, ty: &Type, frame: &mut Frame) -> Lowered<Staged> {
        let sizes = self.node(extent, frame)?;
        if matches!(&sizes, Staged::Tuple(parts) if parts.iter().any(|part| matches!(part, Staged::Tuple(_)))) {
            return self.refuse(Diagnostic::error(extent.span, "this takes integers, and not tuples within a tuple"));
        }
        let sizes = sizes.scalars();
        let sizes = sizes.iter().map(|size| self.array_size(size, extent.span)).collect::<Lowered<Vec<_>>>()?;
        if !(1..=limits::AXES).contains(&sizes.len()) {
            return self
                .refuse(Diagnostic::error(extent.span, format!("an array has from 1 to {} sizes", limits::AXES)));
        }
        let element = ty.element().cloned().ok_or_else(|| Diagnostic::bug("an array with no element type"))?;
        let layout = Layout::of(&element);
        let length = sizes.iter().fold(1_i64, |product, size| product.saturating_mul(*size));
        let bytes = (length as u64).saturating_mul(layout.size().max(1) as u64);
        let (name, limit) = if is_shared { ("shared", i32::MAX as u64) } else { ("local", limits::LOCAL_ARRAY_BYTES) };
        // A library kernel with one thread in a block does a whole block's work in that thread's arrays.
        let is_exempt = !is_shared && extent.span.is_library() && self.kernel.threads_per_block() == 1;
        if bytes > limit && !is_exempt {
            let message = format!("this {name} array needs {bytes} bytes, and the limit on any device is {limit}");
            return Err(self.bad_size(extent.span, message));
        }
        let space = if is_shared { Space::Shared(length as u32) } else { Space::Local(length as u32) };
        let sizes: Vec<_> = sizes.into_iter().map(|size| size as u64).collect();
        let sizes = Sizes::new(&sizes).map_err(|message| self.bad_size(extent.span, message))?;
        Ok(Staged::Buffer(Rc::new(View {
            buffer: self.add_buffer(Buffer::new(name, layout, space), None),
            name: name.into(),
            element,
            length: Expr::integer(ScalarType::I32, length),
            extent: Extent::Array(sizes),
            offset: None,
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
