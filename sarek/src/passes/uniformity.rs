//! Which variables have one value across a block.

use crate::ir::{Effects, Expr, ExprKind, Kernel, Position, SiteId, Space, Stmt, VarId};

#[derive(Clone, Copy, PartialEq)]
pub enum Among {
    /// The threads that are running: what the user sees.
    RunningThreads,
    /// Those that have ended too. They load nothing, and skip the loops that hold no barrier.
    AllThreads,
}

pub struct Uniformity {
    among: Among,
    varying: Vec<bool>,
    is_private: Vec<bool>,
    /// How many branches and loops enclose each variable's declaration.
    depths: Vec<usize>,
    changed: bool,
}

impl Uniformity {
    pub fn new(kernel: &Kernel, among: Among) -> Uniformity {
        let count = kernel.variables.len();
        let is_private = kernel.buffers.iter().map(|buffer| matches!(buffer.space, Space::Local(_))).collect();
        let mut uniformity =
            Uniformity { among, varying: vec![false; count], is_private, depths: vec![0; count], changed: true };
        while std::mem::take(&mut uniformity.changed) {
            uniformity.block(&kernel.body, 0, 0);
        }
        uniformity
    }

    pub fn varies(&self, expr: &Expr) -> bool {
        expr.any(&mut |part| match &part.kind {
            ExprKind::Var(variable) => self.varying[variable.0],
            ExprKind::Position(position, _) => matches!(position, Position::Thread | Position::Global),
            ExprKind::Load(place) => self.among == Among::AllThreads || self.is_private[place.buffer.0],
            ExprKind::Skipped | ExprKind::Stopped => true,
            ExprKind::Const(_) | ExprKind::Param(_) | ExprKind::Op { .. } | ExprKind::Together => false,
        })
    }

    /// Whether threads may part ways at this branch or loop.
    pub fn diverges(&self, stmt: &Stmt) -> bool {
        stmt.exprs().into_iter().any(|expr| self.varies(expr))
    }

    fn taint(&mut self, variable: VarId) {
        self.changed |= !std::mem::replace(&mut self.varying[variable.0], true);
    }

    /// `parted_at` is the depth of the innermost block that not every thread runs alike.
    fn block(&mut self, block: &[Stmt], depth: usize, parted_at: usize) {
        for stmt in block {
            let diverges = self.diverges(stmt);
            let results_vary = diverges || stmt.effects().intersects(Effects::DIVERGENT);
            if let Some(variable) = stmt.declared() {
                self.depths[variable.0] = depth;
                if results_vary {
                    self.taint(variable);
                }
            }
            for variable in stmt.assigned() {
                if results_vary || parted_at > self.depths[variable.0] {
                    self.taint(variable);
                }
            }
            let parts = diverges || self.among == Among::AllThreads && stmt.is_loop() && !stmt.holds_collective();
            for inner in stmt.blocks() {
                self.block(inner, depth + 1, if parts { depth + 1 } else { parted_at });
            }
        }
    }

    fn decide_together(&self, block: &mut [Stmt], is_together: bool) {
        for stmt in block {
            let is_together_inside = is_together && !self.diverges(stmt);
            match stmt {
                Stmt::Let(_, value) if value.kind == ExprKind::Together => *value = Expr::bool(is_together),
                _ => stmt.blocks_mut().into_iter().for_each(|inner| self.decide_together(inner, is_together_inside)),
            }
        }
    }

    fn find_divergent(&self, block: &[Stmt], parted: bool, found: &mut Vec<SiteId>) {
        for stmt in block {
            match stmt {
                Stmt::Barrier(site) if parted => found.push(*site),
                _ => stmt.blocks().iter().for_each(|b| self.find_divergent(b, parted || self.diverges(stmt), found)),
            }
        }
    }
}

/// The barriers that stand under a condition that depends on the thread.
pub fn divergent_barriers(kernel: &Kernel) -> Vec<SiteId> {
    let mut found = vec![];
    if kernel.body.iter().any(Stmt::holds_barrier) {
        Uniformity::new(kernel, Among::RunningThreads).find_divergent(&kernel.body, false, &mut found);
    }
    found
}

/// A thread that fails a check is not counted as missing: the launch's results mean nothing by then.
pub fn decide_together(kernel: &mut Kernel) {
    if kernel.body.iter().any(Stmt::holds_collective) {
        let may_end_early = Effects::of(&kernel.body).contains(Effects::RETURNS);
        Uniformity::new(kernel, Among::RunningThreads).decide_together(&mut kernel.body, !may_end_early);
    }
}
