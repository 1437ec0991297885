//! Tiles on the built-in CPU, which shares nothing with their expansion to threads and so can check it.
//!
//! A tile is an array, row by row. The block's scalar code runs in one lane. `arrays.rs` turns every operation but a
//! copy and a product into a *cover*: code for one element, which the lanes run for a part of the tile at a time.

mod arrays;
mod product;

pub use arrays::on_arrays;
use sarek::ScalarType;
use sarek::ir::tiles::Sides;

use super::form::{Form, Linear, Shape};
use super::machine::Machine;
use super::program::{Reg, Step};

pub const LANES: usize = 1024;

pub enum TileStep {
    /// The registers get each element's row and column.
    Cover { sides: Sides, place: [Reg; 2], body: Vec<Step> },
    /// These two name buffers.
    Copy { to: usize, from: usize },
    /// Adds to `total`. All three have its type.
    Product { ty: ScalarType, total: usize, operands: [usize; 2], sides: Sides, depth: u32 },
    /// Gives every lane what the scalar code's lane has.
    Spread(Reg),
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn tile_step(&mut self, step: &TileStep) {
        match *step {
            TileStep::Cover { sides, place, ref body } => self.cover(sides, place, body),
            TileStep::Copy { to, from } => self.regions[to].values::<u8>().copy_from_slice(self.regions[from].values()),
            TileStep::Product { ty, total, operands, sides, depth } => {
                let [total, left, right] = [total, operands[0], operands[1]].map(|buffer| self.regions[buffer]);
                product::add_product(
                    ty,
                    [total, left, right],
                    [sides[0], sides[1], depth].map(|size| size as usize),
                    &mut self.panel,
                );
            }
            TileStep::Spread(register) => {
                let value = self.registers[register].get(0);
                self.registers[register].set(value.ty, Form::Uniform(value.bits));
            }
        }
    }

    fn cover(&mut self, [rows, columns]: Sides, [row, column]: [Reg; 2], body: &[Step]) {
        let across = LANES.min(columns as usize);
        let down = (LANES / across).min(rows as usize);
        if self.shape.columns != across {
            self.shape = Shape { columns: across, rows: LANES / across };
            self.registers.iter_mut().for_each(|register| register.forget_shape());
        }
        let counting = |first: usize, count: usize, across, down| match count {
            1 => Form::Uniform(first as u64),
            _ => Form::Linear(Linear { first: first as i64, across, down }),
        };
        let mut is_whole = true;
        self.narrowing(|this| {
            for (top, left) in (0..rows as usize)
                .step_by(down)
                .flat_map(|top| (0..columns as usize).step_by(across).map(move |left| (top, left)))
            {
                this.masks[this.depth].fill(down * across, LANES);
                this.registers[row].set(ScalarType::I32, counting(top, down, 0, 1));
                this.registers[column].set(ScalarType::I32, counting(left, across, 1, 0));
                this.run(body);
                is_whole = this.mask().count == down * across;
                if !is_whole {
                    break;
                }
            }
        });
        // An element has failed, or the launch was stopped.
        if !is_whole {
            self.end_block();
        }
    }
}
