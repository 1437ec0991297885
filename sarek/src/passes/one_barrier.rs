//! Turns a hardened kernel into a state machine: one loop, which starts with the kernel's only barrier.
//!
//! A compiler for processors turns the code between barriers into loops over the threads. PoCL 3.1
//! and 5.0 get that wrong for legal kernels with barriers in nested branches and loops: they hang,
//! abort, or give wrong results in silence.

use crate::Scalar;
use crate::ScalarType::I32;
use crate::ir::{Block, Expr, For, Hardened, Kernel, Position, SiteId, Stmt, VarId};
use crate::scalar::Op;

/// Votes and warp operations must have been emulated.
pub fn to_one_barrier(kernel: &mut Kernel) {
    if !kernel.body.iter().any(|stmt| stmt.holds_barrier() && !stmt.blocks().is_empty()) {
        return;
    }
    let body = std::mem::take(&mut kernel.body);
    let state = kernel.declare("state", I32, true);
    let mut machine =
        Machine { kernel, state, declarations: vec![], states: vec![], current: (0, vec![]), states_named: 1 };
    machine.block(body, None);
    let finished = machine.name_state();
    machine.jump(number(finished), finished);

    let Machine { mut declarations, states, .. } = machine;
    let now = kernel.declare("now", I32, false);
    // A zero that the C compiler cannot see. If it knew every state, it could undo the machine.
    let depth = Expr::position(Position::GridSize, 2);
    let zero = Expr::op(Op::Asr, [depth, number(16)]);
    let mut body = vec![Stmt::Let(now, Expr::op(Op::Xor, [kernel.read(state), zero]))];
    body.extend(
        states.into_iter().map(|(at, code)| Stmt::when(Expr::op(Op::Eq, [kernel.read(now), number(at)]), code)),
    );
    let condition = Expr::op(Op::Ne, [kernel.read(state), number(finished)]);
    declarations.extend([Stmt::Let(state, number(0)), Stmt::repeat(vec![Stmt::Barrier(SiteId(0))], condition, body)]);
    kernel.body = declarations;
}

fn number(state: i64) -> Expr {
    Expr::integer(I32, state)
}

struct Machine<'a> {
    kernel: &'a mut Kernel,
    state: VarId,
    /// Of the variables that live from one state to another.
    declarations: Block,
    states: Vec<(i64, Block)>,
    current: (i64, Block),
    states_named: i64,
}

impl Machine<'_> {
    fn name_state(&mut self) -> i64 {
        self.states_named += 1;
        self.states_named - 1
    }

    /// Ends the current state by going to `target`, and starts writing `next`.
    fn jump(&mut self, target: Expr, next: i64) {
        self.current.1.push(Stmt::Assign(self.state, target));
        self.states.push(std::mem::replace(&mut self.current, (next, vec![])));
    }

    fn branch(&mut self, condition: Expr, yes: i64, no: i64) {
        self.jump(Expr::op(Op::Select, [condition, number(yes), number(no)]), yes);
    }

    fn keep(&mut self, variable: VarId, value: Expr) {
        self.kernel.variables[variable.0].mutable = true;
        self.declarations.push(Stmt::Let(variable, Scalar::zero(value.ty).into()));
        self.current.1.push(Stmt::Assign(variable, value));
    }

    /// `exit` is the state after the innermost loop.
    fn block(&mut self, block: Block, exit: Option<i64>) {
        for stmt in block {
            match stmt {
                Stmt::Let(variable, value) => self.keep(variable, value),
                Stmt::Barrier(_) => {
                    let next = self.name_state();
                    self.jump(number(next), next);
                }
                Stmt::Hardened(Hardened::Break) => {
                    let unreachable = self.name_state();
                    self.jump(number(exit.expect("a `break` is inside a loop")), unreachable);
                }
                Stmt::If { condition, then, otherwise } => {
                    let [yes, no] = [self.name_state(), self.name_state()];
                    let after = if otherwise.is_empty() { no } else { self.name_state() };
                    self.branch(condition, yes, no);
                    self.block(then, exit);
                    self.jump(number(after), no);
                    if after != no {
                        self.block(otherwise, exit);
                        self.jump(number(after), after);
                    }
                }
                Stmt::While { header, condition, body, .. } => self.repeat(header, condition, body),
                Stmt::For(For { counter, first, last, step, downward, mut body, .. }) => {
                    self.keep(counter, first);
                    let (test, advance) = if downward { (Op::Ge, Op::Sub) } else { (Op::Le, Op::Add) };
                    body.push(Stmt::Assign(counter, Expr::proved(advance, self.kernel.read(counter), step)));
                    self.repeat(vec![], Expr::op(test, [self.kernel.read(counter), last]), body);
                }
                guarded => self.current.1.push(guarded),
            }
        }
    }

    fn repeat(&mut self, header: Block, condition: Expr, body: Block) {
        let [start, inside, after] = [self.name_state(), self.name_state(), self.name_state()];
        self.jump(number(start), start);
        self.block(header, Some(after));
        self.branch(condition, inside, after);
        self.block(body, Some(after));
        self.jump(number(start), after);
    }
}
