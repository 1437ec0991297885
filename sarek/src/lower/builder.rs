//! Adding statements to the kernel, in the order in which the source has its effects.

use super::staged::Staged;
use super::{Failure, Lowered, Lowering, Site};
use crate::ir::{Block, Effects, Expr, ExprKind, ParamId, SiteId, Stmt};
use crate::scalar::evaluate;
use crate::{Scalar, Span};

impl Lowering<'_> {
    pub(super) fn emit(&mut self, stmt: Stmt) {
        self.statements.push(stmt);
    }

    /// Gathers what `fill` emits into a block of its own.
    pub(super) fn nested<T>(&mut self, fill: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<(Block, T)> {
        let outer = std::mem::take(&mut self.statements);
        let result = fill(self);
        Ok((std::mem::replace(&mut self.statements, outer), result?))
    }

    pub(super) fn variable(&mut self, name: &str, value: Expr, mutable: bool) -> Expr {
        let variable = self.kernel.declare(name, value.ty, mutable);
        if !mutable && let Some(known) = self.launch_value(&value) {
            self.launch_values.insert(variable, known);
        }
        self.emit(Stmt::Let(variable, value));
        self.kernel.read(variable)
    }

    /// An expression that costs nothing to repeat, and that no later effect changes.
    pub(super) fn settle(&mut self, value: Expr, name: &str) -> Expr {
        match value.kind {
            ExprKind::Const(_) | ExprKind::Param(_) | ExprKind::Position(..) => value,
            ExprKind::Var(variable) if !self.kernel[variable].mutable => value,
            _ => self.variable(name, value, false),
        }
    }

    pub(super) fn settle_all(&mut self, value: Staged, name: &str) -> Staged {
        value.map(&mut |expr| self.settle(expr, name))
    }

    /// Lowers what comes after `earlier`. If that has an effect, `earlier` is computed before it.
    pub(super) fn after<T>(
        &mut self,
        earlier: &mut [Staged],
        later: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        let mark = self.statements.len();
        let result = later(self)?;
        if self.statements[mark..].iter().any(|stmt| !stmt.effects().only(Effects::MAY_FAIL)) {
            let effects = self.statements.split_off(mark);
            earlier.iter_mut().for_each(|value| *value = self.settle_all(value.clone(), "earlier"));
            self.statements.extend(effects);
        }
        Ok(result)
    }

    pub(super) fn site(&mut self, failure: Failure, span: Span) -> SiteId {
        let has_row_and_column = self.element.len() == 2;
        self.sites.push(Site { failure, span, calls: self.inner_calls().to_vec(), indexed: None, has_row_and_column });
        SiteId(self.sites.len() as u32 - 1)
    }

    pub(super) fn check(&mut self, holds: Expr, failure: Failure, span: Span, mut details: Vec<Expr>) {
        if !holds.is_integer(1) {
            let site = self.site(failure, span);
            if let Some(index) = self.element.first() {
                details.resize(2, Expr::integer(index.ty, 0));
                details.extend(self.element.clone());
            }
            self.emit(Stmt::Check { holds, site, details });
        }
    }

    /// The expression's value in this launch, if every thread agrees on it before any runs.
    pub(super) fn launch_value(&self, expr: &Expr) -> Option<(Scalar, Vec<ParamId>)> {
        match &expr.kind {
            ExprKind::Const(value) => Some((*value, vec![])),
            ExprKind::Param(param) => Some((self.inputs[param.0].read(&self.leaves), vec![*param])),
            ExprKind::Var(variable) => self.launch_values.get(variable).cloned(),
            ExprKind::Op { op, operands, .. } => {
                let known: Vec<_> = operands.iter().map(|operand| self.launch_value(operand)).collect::<Option<_>>()?;
                let (values, sources): (Vec<_>, Vec<_>) = known.into_iter().unzip();
                let mut sources = sources.concat();
                sources.sort();
                sources.dedup();
                Some((evaluate(*op, &values)?, sources))
            }
            _ => None,
        }
    }
}
