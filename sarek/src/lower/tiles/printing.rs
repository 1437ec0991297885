//! `print` of a tile, as a `printf` for each row.

use super::super::node::Frame;
use super::super::staged::Staged;
use super::super::{Lowered, Lowering};
use super::crossed;
use crate::ScalarType::I32;
use crate::Span;
use crate::ir::{Expr, For, Position, Stmt, Unroll};
use crate::tree::Node;

/// Of a longer side, only this many places at each end are shown.
const LONGEST_SHOWN: u32 = 16;
const SHOWN_AT_AN_END: u32 = 4;

/// The first and last place of each run that is shown.
fn shown(side: u32) -> Vec<(u32, u32)> {
    match side <= LONGEST_SHOWN {
        true => vec![(0, side - 1)],
        false => vec![(0, SHOWN_AT_AN_END - 1), (side - SHOWN_AT_AN_END, side - 1)],
    }
}

fn number(value: u32) -> Expr {
    Expr::integer(I32, value.into())
}

fn format_of(element: &Staged, width: &str) -> String {
    match element {
        Staged::Tuple(parts) => {
            format!("({})", parts.iter().map(|part| format_of(part, "")).collect::<Vec<_>>().join(", "))
        }
        Staged::Scalar(value) if value.ty.is_float() => format!("%{width}g"),
        _ => format!("%{width}d"),
    }
}

impl Lowering<'_> {
    pub(in crate::lower) fn print_tile(&mut self, argument: &Node, span: Span, frame: &mut Frame) -> Lowered<Staged> {
        let tile = self.node(argument, frame)?;
        let sides = self.sides_of(&tile);
        let name = argument.name().map_or(String::new(), |name| format!("{name} in "));
        let heading = format!("{name}block (%d, %d, %d): {} {}\n", crossed(sides), frame.type_of(argument));
        self.print_line(heading, (0..3).map(|axis| Expr::position(Position::Block, axis)).collect());

        for (run, (first, last)) in shown(sides[0]).into_iter().enumerate() {
            if run > 0 {
                self.print_line(format!("{:>10}\n", "…"), vec![]);
            }
            let counter = self.kernel.declare("row", I32, false);
            let (body, ()) = self.nested(|this| {
                this.print_row(&tile, this.kernel.read(counter), span);
                Ok(())
            })?;
            let (first, last, step, unroll) = (number(first), number(last), number(1), Some(Unroll::By(1)));
            self.emit(Stmt::For(For { counter, first, last, step, downward: false, most_trips: None, unroll, body }));
        }
        Ok(Staged::unit())
    }

    fn print_row(&mut self, tile: &Staged, row: Expr, span: Span) {
        let (mut runs, mut values) = (vec![], vec![]);
        for (first, last) in shown(self.sides_of(tile)[1]) {
            let mut text = String::new();
            for column in first..=last {
                let element = self.element_of(tile, &[row.clone(), number(column)], span);
                text += &format!(" {}", format_of(&element, "9"));
                values.extend(element.scalars());
            }
            runs.push(text);
        }
        self.print_line(runs.join(" …") + "\n", values);
    }

    fn print_line(&mut self, format: String, values: Vec<Expr>) {
        self.printf([Staged::Text(format.into())].into_iter().chain(values.into_iter().map(Staged::Scalar)).collect());
    }
}
