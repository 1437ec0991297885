//! Warp operations: a warp is 32 lanes in a row.

use sarek::ScalarType;
use sarek::scalar::Lane;

use super::lanes::{self, view_mut};
use super::machine::Machine;
use super::program::Reg;

impl Machine<'_> {
    pub(super) fn ballot(&mut self, out: Reg, wish: Reg) {
        self.materialise(wish);
        let mut lines = self.registers[out].lend(self.width);
        let mut ballots = [0; 32];
        for lane in self.mask().active() {
            ballots[lane / 32] |= i32::from(self.registers[wish].get(lane).is_true()) << (lane % 32);
        }
        let warps = view_mut::<i32>(&mut lines, &(0..self.width)).chunks_mut(32);
        warps.zip(ballots).for_each(|(warp, ballot)| warp.fill(ballot));
        self.registers[out].scatter(ScalarType::I32, lines);
    }

    pub(super) fn match_byte(&mut self, out: Reg, value: Reg) {
        self.materialise(value);
        let (mut lines, mut lanes_with) = (self.registers[out].lend(self.width), [0; 256]);
        let warps = view_mut::<i32>(&mut lines, &(0..self.width)).chunks_mut(32);
        for (peers, values) in warps.zip(self.registers[value].lanes::<i32>()[..self.width].chunks(32)) {
            let bytes = || values.iter().map(|value| *value as u8 as usize);
            bytes().zip(0..).for_each(|(byte, lane)| lanes_with[byte] |= 1 << lane);
            bytes().zip(peers).for_each(|(byte, peers)| *peers = lanes_with[byte]);
            bytes().for_each(|byte| lanes_with[byte] = 0);
        }
        self.registers[out].scatter(ScalarType::I32, lines);
    }

    pub(super) fn shuffle<L: Lane>(&mut self, out: Reg, value: Reg, source: Reg) {
        let (ty, width, span) = (self.registers[value].ty, self.width, &self.mask().span);
        let warps = span.start / 32 * 32..span.end.next_multiple_of(32).min(width);
        [value, source].into_iter().for_each(|operand| self.materialise(operand));
        let mut lines = self.registers[out].lend(width);
        let (values, sources) = (self.registers[value].lanes::<L>(), self.registers[source].lanes::<i32>());
        lanes::shuffle(view_mut(&mut lines, &warps), &values[warps.clone()], &sources[warps.clone()]);
        self.registers[out].scatter(ty, lines);
    }
}
