//! Gives each variable a register. One that is no longer needed hands its own on, so that a block's values stay in the
//! processor's first cache.

use std::collections::HashMap;
use std::slice::from_ref;

use sarek::ir::{Kernel, Stmt, VarId, each_statement};

use super::program::Reg;

pub fn homes(kernel: &Kernel) -> Vec<Reg> {
    let mut homes = Homes { kernel, of_variable: (0..kernel.variables.len()).collect(), free: vec![] };
    homes.assign(&kernel.body);
    homes.of_variable
}

/// For each variable, the last of a block's statements that reads it.
pub fn last_uses(block: &[Stmt]) -> HashMap<VarId, usize> {
    let mut last_uses = HashMap::new();
    for (at, stmt) in block.iter().enumerate() {
        each_statement(from_ref(stmt), &mut |own| {
            own.exprs().iter().for_each(|expr| expr.each_variable(&mut |read| _ = last_uses.insert(read, at)));
        });
    }
    last_uses
}

struct Homes<'a> {
    kernel: &'a Kernel,
    of_variable: Vec<Reg>,
    free: Vec<Reg>,
}

impl Homes<'_> {
    fn assign(&mut self, block: &[Stmt]) {
        let last_uses = last_uses(block);
        let mut ending: HashMap<usize, Vec<VarId>> = HashMap::new();
        for (at, stmt) in block.iter().enumerate() {
            match stmt {
                Stmt::Let(variable, _) if !self.kernel[*variable].mutable => {
                    self.of_variable[variable.0] = self.free.pop().unwrap_or(variable.0);
                    ending.entry(last_uses.get(variable).copied().unwrap_or(at)).or_default().push(*variable);
                }
                // A header's variables outlive it, and a cover's place outlives each run of it.
                Stmt::While { body, .. } => self.assign(body),
                Stmt::Tile(..) => {}
                _ => stmt.blocks().into_iter().for_each(|inner| self.assign(inner)),
            }
            self.free.extend(ending.remove(&at).into_iter().flatten().map(|own| self.of_variable[own.0]));
        }
    }
}
