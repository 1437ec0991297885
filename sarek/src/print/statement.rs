//! Statements in C.

use super::Printer;
use super::ptxas::may_be_misunrolled;
use crate::ir::{Expr, For, Hardened, Piece, Stmt, Unroll, VarId, Warp};

impl Printer<'_> {
    fn line(&mut self, text: &str) {
        self.body += &"    ".repeat(self.depth);
        self.body += text;
        self.body.push('\n');
    }

    pub(super) fn block(&mut self, block: &[Stmt]) {
        block.iter().for_each(|stmt| self.statement(stmt));
    }

    /// Leaves the closing brace to the caller.
    fn open(&mut self, heading: &str, block: &[Stmt]) {
        self.line(format!("{heading} {{").trim_start());
        self.depth += 1;
        self.block(block);
        self.depth -= 1;
    }

    /// Names the variable, and gives what stands before its `=`.
    fn declare(&mut self, variable: VarId, is_constant: bool) -> String {
        let declared = &self.kernel[variable];
        self.variables[variable.0] = self.namer.claim(&declared.name);
        let constant = if is_constant { "const " } else { "" };
        format!("{constant}{} {}", self.dialect.value_type(declared.ty), self.variables[variable.0])
    }

    fn unrolling(&mut self, stmt: &Stmt) {
        match stmt {
            _ if may_be_misunrolled(stmt) => self.line("#pragma unroll 1"),
            Stmt::For(For { unroll: Some(Unroll::Fully), .. }) => self.line("#pragma unroll"),
            Stmt::For(For { unroll: Some(Unroll::By(count)), .. }) => self.line(&format!("#pragma unroll {count}")),
            _ => {}
        }
    }

    fn statement(&mut self, stmt: &Stmt) {
        self.unrolling(stmt);
        let text = match stmt {
            Stmt::Let(variable, value) => {
                format!("{} = {};", self.declare(*variable, !self.kernel[*variable].mutable), self.text(value))
            }
            Stmt::Assign(variable, value) => format!("{} = {};", self.variables[variable.0].clone(), self.text(value)),
            Stmt::Store(place, value) => format!("{} = {};", self.place(place), self.text(value)),
            Stmt::Atomic { old, operation, place, operands } => {
                let function = self.atomic(*operation, operands[0].ty, self.kernel[place.buffer].space);
                let call = format!("{function}(&{}, {})", self.place(place), self.list(operands));
                format!("{} = {call};", self.declare(*old, true))
            }
            Stmt::If { condition, then, otherwise } => return self.conditional("if", condition, then, otherwise),
            Stmt::While { header, condition, body, .. } if header.is_empty() => {
                let condition = self.text(condition);
                self.open(&format!("while ({condition})"), body);
                "}".into()
            }
            Stmt::While { header, condition, body, .. } => {
                let test = Stmt::when(condition.clone().negated(), vec![Stmt::Hardened(Hardened::Break)]);
                self.open("for (;;)", header);
                self.depth += 1;
                self.statement(&test);
                self.block(body);
                self.depth -= 1;
                "}".into()
            }
            Stmt::For(the_loop) => {
                let heading = self.for_heading(the_loop);
                self.open(&heading, &the_loop.body);
                "}".into()
            }
            Stmt::Barrier(_) => self.dialect.barrier().into(),
            Stmt::Fence { whole_device: false } => self.dialect.block_fence().into(),
            Stmt::Fence { whole_device: true } => format!("{}();", self.device_fence()),
            Stmt::Return => "return;".into(),
            Stmt::Mark { .. } => ";".into(),
            Stmt::Hardened(Hardened::Break) => "break;".into(),
            Stmt::Hardened(Hardened::Refresh) => format!("{}();", self.refresh()),
            Stmt::Hardened(Hardened::Fault(report)) => {
                format!("{}(status, launch, {});", self.report_fault(), self.list(report))
            }
            Stmt::Hardened(Hardened::Vote { any, wish, whole_block }) => {
                let call = if *whole_block { "__syncthreads_or(" } else { "__any_sync(0xffffffff, " };
                format!("{} = {call}{});", self.declare(*any, true), self.text(wish))
            }
            Stmt::Warp(result, Warp::Ballot(wish)) => {
                format!("{} = __ballot_sync(0xffffffff, {});", self.declare(*result, true), self.text(wish))
            }
            Stmt::Warp(result, Warp::MatchByte(value)) => {
                format!("{} = {}({});", self.declare(*result, true), self.match_byte(), self.text(value))
            }
            Stmt::Warp(result, Warp::Shuffle { value, source }) => {
                format!(
                    "{} = __shfl_sync(0xffffffff, {}, {});",
                    self.declare(*result, true),
                    self.text(value),
                    self.text(source)
                )
            }
            Stmt::Native(pieces) => pieces.iter().map(|piece| self.piece(piece)).collect(),
            Stmt::Ptx(instruction, operands) => {
                let (function, mut arguments) = self.ptx_call(*instruction);
                arguments.extend(operands.iter().map(|piece| match piece {
                    Piece::Pointer(place) => format!("&{}", self.place(place)),
                    other => self.piece(other),
                }));
                format!("{function}({});", arguments.join(", "))
            }
            Stmt::Hardened(Hardened::Guarded { condition, body }) => {
                let outer = self.guard_label.take();
                self.conditional("if", condition, body, &[]);
                let Some(label) = std::mem::replace(&mut self.guard_label, outer) else { return };
                format!("{label}:;")
            }
            Stmt::Hardened(Hardened::Leave) => {
                format!("goto {};", self.guard_label.get_or_insert_with(|| self.namer.claim("ended")))
            }
            Stmt::Check { .. } | Stmt::Tile(..) | Stmt::Hardened(Hardened::Poll(_)) => {
                unreachable!("the printer takes only hardened IR")
            }
        };
        self.line(&text);
    }

    fn piece(&mut self, piece: &Piece) -> String {
        match piece {
            Piece::Text(text) => {
                // The user's own C may call OpenCL's 64-bit atomics, and only its text can tell.
                self.needs_wide_atomics |= text.contains("atom_");
                text.clone()
            }
            Piece::Value(value) | Piece::Mutable(value) => self.text(value),
            Piece::Pointer(place) if place.index.is_integer(0) => self.buffers[place.buffer.0].clone(),
            Piece::Pointer(place) => {
                format!("({} + {})", self.buffers[place.buffer.0].clone(), self.text(&place.index))
            }
        }
    }

    fn conditional(&mut self, keyword: &str, condition: &Expr, then: &[Stmt], otherwise: &[Stmt]) {
        if then.is_empty() && !otherwise.is_empty() {
            return self.conditional(keyword, &condition.clone().negated(), otherwise, then);
        }
        let is_a_scope = keyword == "if" && condition.is_integer(1) && otherwise.is_empty();
        let heading = if is_a_scope { String::new() } else { format!("{keyword} ({})", self.text(condition)) };
        match (keyword, then, otherwise) {
            ("if", [Stmt::Return], []) => return self.line(&format!("{heading} return;")),
            ("if", [Stmt::Hardened(Hardened::Break)], []) => return self.line(&format!("{heading} break;")),
            _ => self.open(&heading, then),
        }
        match otherwise {
            [] => {}
            [Stmt::If { condition, then, otherwise }] => {
                return self.conditional("} else if", condition, then, otherwise);
            }
            _ => self.open("} else", otherwise),
        }
        self.line("}");
    }

    fn for_heading(&mut self, the_loop: &For) -> String {
        let declaration = self.declare(the_loop.counter, false);
        let counter = self.variables[the_loop.counter.0].clone();
        let (test, sign) = if the_loop.downward { (">=", '-') } else { ("<=", '+') };
        let advance = if the_loop.step.is_integer(1) {
            format!("{sign}{sign}")
        } else {
            format!(" {sign}= {}", self.text(&the_loop.step))
        };
        format!(
            "for ({declaration} = {}; {counter} {test} {}; {counter}{advance})",
            self.text(&the_loop.first),
            self.text(&the_loop.last)
        )
    }
}
