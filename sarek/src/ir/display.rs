//! The text of `--emit ir`.

use std::fmt::{self, Formatter};

use super::tiles::{Fold, Folding, Product, TileOp, Window};
use super::{Expr, ExprKind, Hardened, Kernel, Piece, Place, Space, Stmt, TileId, VarId, Warp};
use crate::layout::{Alignment, Layout};
use crate::scalar::Op;

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let [x, y, z] = self.block;
        match self.has_tiles() && x == 1 {
            true => writeln!(f, "kernel {}, on tiles", self.name)?,
            false => writeln!(f, "kernel {}, block ({x}, {y}, {z})", self.name)?,
        }
        for buffer in &self.buffers {
            let (name, element) = (&buffer.name, layout(&buffer.layout));
            let element = match buffer.space == Space::Vector && buffer.alignment < Alignment::FULL {
                true => format!("{element}, aligned to {}", buffer.alignment.bytes()),
                false => element,
            };
            match buffer.space {
                Space::Vector if buffer.is_written => writeln!(f, "  vector {name}: {element}")?,
                Space::Vector => writeln!(f, "  vector {name}: {element}, read only")?,
                Space::Shared(length) => writeln!(f, "  shared {name}: {element} × {length}")?,
                Space::Local(length) => writeln!(f, "  local {name}: {element} × {length}")?,
            }
        }
        for param in &self.params {
            writeln!(f, "  param {}: {}", param.name, param.ty)?;
        }
        self.write_block(f, &self.body, 1)
    }
}

fn layout(shown: &Layout) -> String {
    match shown {
        Layout::Scalar(ty) => ty.to_string(),
        Layout::Struct { parts, .. } => format!("({})", parts.iter().map(layout).collect::<Vec<_>>().join(", ")),
    }
}

impl Kernel {
    fn write_block(&self, f: &mut Formatter, block: &[Stmt], depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for stmt in block {
            writeln!(f, "{indent}{}", self.heading(stmt))?;
            for (position, inner) in stmt.blocks().into_iter().enumerate() {
                match stmt {
                    Stmt::If { .. } if position == 1 && !inner.is_empty() => writeln!(f, "{indent}else")?,
                    Stmt::While { condition, .. } if position == 1 => {
                        writeln!(f, "{indent}while {}", self.text(condition))?
                    }
                    _ => {}
                }
                self.write_block(f, inner, depth + 1)?;
            }
        }
        Ok(())
    }

    fn heading(&self, stmt: &Stmt) -> String {
        let trips = stmt.most_trips().map(|most| format!(", at most {most} trips")).unwrap_or_default();
        match stmt {
            Stmt::Let(variable, value) => {
                let keyword = if self[*variable].mutable { "var" } else { "let" };
                format!("{keyword} {}: {} = {}", self.variable(*variable), value.ty, self.text(value))
            }
            Stmt::Assign(variable, value) => format!("{} := {}", self.variable(*variable), self.text(value)),
            Stmt::Store(place, value) => format!("{} <- {}", self.place(place), self.text(value)),
            Stmt::Atomic { old, operation, place, operands } => {
                let operation = format!("{operation:?}").to_lowercase();
                format!(
                    "let {} = atomic_{operation}({}, {})",
                    self.variable(*old),
                    self.place(place),
                    self.list(operands)
                )
            }
            Stmt::If { condition, .. } => format!("if {}", self.text(condition)),
            Stmt::While { .. } => format!("loop{trips}"),
            Stmt::For(the_loop) => {
                let [first, last, step] =
                    [&the_loop.first, &the_loop.last, &the_loop.step].map(|bound| self.text(bound));
                let direction = if the_loop.downward { "downto" } else { "to" };
                format!("for {} = {first} {direction} {last} step {step}{trips}", self.variable(the_loop.counter))
            }
            Stmt::Warp(result, operation) => {
                let name = match operation {
                    Warp::Ballot(_) => "ballot",
                    Warp::MatchByte(_) => "match_byte",
                    Warp::Shuffle { .. } => "shuffle",
                };
                let operands: Vec<_> = stmt.exprs().into_iter().cloned().collect();
                format!("let {} = warp_{name}({})", self.variable(*result), self.list(&operands))
            }
            Stmt::Native(pieces) => {
                let texts = pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => text.clone(),
                    Piece::Value(value) | Piece::Mutable(value) => self.text(value),
                    Piece::Pointer(place) => self[place.buffer].name.clone(),
                });
                format!("native {:?}", texts.collect::<String>())
            }
            Stmt::Ptx(instruction, pieces) => {
                let operands = pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => text.clone(),
                    Piece::Value(value) | Piece::Mutable(value) => self.text(value),
                    Piece::Pointer(place) => format!("&{}", self.place(place)),
                });
                format!("ptx {} ({})", instruction.name(), operands.collect::<Vec<_>>().join(", "))
            }
            Stmt::Tile(_, op) => self.tile_heading(op),
            Stmt::Barrier(_) => "barrier".into(),
            Stmt::Fence { whole_device } => format!("fence {}", if *whole_device { "device" } else { "block" }),
            Stmt::Return => "return".into(),
            Stmt::Mark { .. } => "mark".into(),
            Stmt::Check { holds, .. } => format!("check {}", self.text(holds)),
            Stmt::Hardened(hardened) => match hardened {
                Hardened::Fault(report) => format!("fault({})", self.list(report)),
                Hardened::Poll(work) => format!("poll({})", self.text(work)),
                Hardened::Vote { any, wish, whole_block } => {
                    let voters = if *whole_block { "block" } else { "warp" };
                    format!("let {} = {voters}_any({})", self.variable(*any), self.text(wish))
                }
                Hardened::Guarded { condition, .. } => format!("guard {}", self.text(condition)),
                Hardened::Leave => "leave".into(),
                Hardened::Break => "break".into(),
                Hardened::Refresh => "refresh".into(),
            },
        }
    }

    fn tile_heading(&self, op: &TileOp) -> String {
        let ins: Vec<_> = op.ins().into_iter().map(|tile| self.tile_name(*tile)).collect();
        let ins = ins.join(", ");
        let value = match op {
            TileOp::Load { window, pad, .. } => format!("load {}, pad {}", self.window(window), self.text(pad)),
            TileOp::Copy { .. } => ins,
            TileOp::Transpose { .. } => format!("transpose({ins})"),
            TileOp::Product(Product { .. }) => format!("matmul({ins})"),
            TileOp::Map { .. } => format!("map({ins})"),
            TileOp::Fold(Fold { folding, start, .. }) => {
                let name = match folding {
                    Folding::Reduce(axis) => ["reduce_cols", "reduce_rows"][*axis],
                    Folding::Scan => "scan_rows",
                };
                format!("{name}({ins}), from ({})", self.list(start))
            }
            TileOp::Store { window, adds, .. } => {
                return format!("{} {} {ins}", self.window(window), if *adds { "+<-" } else { "<-" });
            }
            TileOp::Element { out, at, .. } => {
                return format!("let {} = {ins}[{}]", self.variable(*out), self.list(at));
            }
            TileOp::Argument(out, number) => return format!("let {} = argument {number}", self.variable(*out)),
            TileOp::Coordinate { out, axis, .. } => {
                return format!("let {} = {}", self.variable(*out), ["row", "column"][*axis]);
            }
            TileOp::Result(number, value) => return format!("result {number} = {}", self.text(value)),
        };
        let declared = |tile: &TileId| {
            let [rows, columns] = self[*tile].sides;
            format!("{}: {} {rows} × {columns}", self.tile_name(*tile), self[*tile].ty)
        };
        let sign = if op.outs().iter().any(|tile| self[*tile].mutable) { ":=" } else { "=" };
        format!("tile {} {sign} {value}", op.outs().iter().map(declared).collect::<Vec<_>>().join(", "))
    }

    pub(crate) fn tile_name(&self, tile: TileId) -> String {
        format!("{}#{}", self[tile].name, tile.0)
    }

    fn window(&self, Window { start, matrix, origin, .. }: &Window) -> String {
        let matrix = if matrix.is_integer(0) { String::new() } else { format!("{}, ", self.text(matrix)) };
        format!("{}[{matrix}{}]", self[start.buffer].name, self.list(origin))
    }

    fn variable(&self, variable: VarId) -> String {
        format!("{}%{}", self[variable].name, variable.0)
    }

    fn place(&self, place: &Place) -> String {
        let buffer = &self[place.buffer];
        let path: String = buffer.layout.fields()[place.field].path.iter().map(|number| format!(".{number}")).collect();
        format!("{}[{}]{path}", buffer.name, self.text(&place.index))
    }

    fn list(&self, exprs: &[Expr]) -> String {
        exprs.iter().map(|expr| self.text(expr)).collect::<Vec<_>>().join(", ")
    }

    fn text(&self, expr: &Expr) -> String {
        match &expr.kind {
            ExprKind::Const(value) => value.to_string(),
            ExprKind::Param(param) => self[*param].name.clone(),
            ExprKind::Var(variable) => self.variable(*variable),
            ExprKind::Position(position, axis) => position.name(*axis),
            ExprKind::Load(place) => self.place(place),
            ExprKind::Together => "together".into(),
            ExprKind::Skipped => "skipped".into(),
            ExprKind::Stopped => "stopped".into(),
            ExprKind::Op { op, operands, proved } => {
                let name = match op {
                    Op::Math(math) => math.name(),
                    Op::Convert(to) => to.to_string(),
                    Op::Reinterpret(to) => format!("bits_as_{to}"),
                    _ => format!("{op:?}").to_lowercase(),
                };
                format!("{name}{}({})", if *proved { ".exact" } else { "" }, self.list(operands))
            }
        }
    }
}
