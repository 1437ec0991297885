//! A fault in NVIDIA's assembler before CUDA 13.4. For GPUs that have a three-way integer `min` and `max`, it fuses
//! `min(min(a, -b), c)` into that instruction and loses the minus.
//!
//! Generated code hides the plain cases from it. This finds the rest in the PTX, in the user's own C too, so that such
//! a kernel can be assembled again without optimisation.

use std::collections::HashSet;

pub const WARNING: &str = "a kernel was compiled without optimisation, since NVIDIA's assembler before CUDA 13.4 would \
    lose a minus in its integer `min` or `max`";

/// `architecture` is 90 for `sm_90`.
pub fn has_fault(version: (u32, u32), architecture: u32) -> bool {
    version < (13, 4) && (90..120).contains(&architecture)
}

pub fn is_at_risk(ptx: &str) -> bool {
    // Each function has registers of its own.
    ptx.split(".entry").flat_map(|part| part.split(".func")).any(chains_a_negation)
}

struct Instruction<'a> {
    name: &'a str,
    result: &'a str,
    operands: Vec<&'a str>,
}

impl<'a> Instruction<'a> {
    fn parse(line: &'a str) -> Option<Instruction<'a>> {
        let words = line.split([' ', '\t', ',', ';', '{', '}']);
        let mut words = words.filter(|word| !word.is_empty() && !word.starts_with('@'));
        Some(Instruction { name: words.next()?, result: words.next()?, operands: words.collect() })
    }

    fn negates(&self) -> bool {
        self.name.starts_with("neg.s") || self.name.starts_with("sub.s") && self.operands.first() == Some(&"0")
    }

    fn reads(&self, registers: &HashSet<&str>) -> bool {
        self.operands.iter().any(|operand| registers.contains(operand))
    }
}

fn chains_a_negation(function: &str) -> bool {
    let all: Vec<_> = function.lines().filter_map(Instruction::parse).collect();
    let comparisons = all.iter().filter(|own| own.name.starts_with("setp.") && own.name.ends_with(".s32"));
    let compared: HashSet<_> = comparisons.filter_map(|own| own.operands.first_chunk::<2>().copied()).collect();
    let picks_one = |own: &&Instruction| match (own.name, own.operands.first_chunk()) {
        ("min.s32" | "max.s32", _) => true,
        ("selp.b32" | "selp.s32", Some(&[a, b])) => compared.contains(&[a, b]) || compared.contains(&[b, a]),
        _ => false,
    };
    let picks: Vec<_> = all.iter().filter(picks_one).collect();
    let negated = with_copies(all.iter().filter(|own| own.negates()).map(|own| own.result).collect(), &all);
    let inner = with_copies(picks.iter().filter(|own| own.reads(&negated)).map(|own| own.result).collect(), &all);
    picks.iter().any(|own| own.reads(&inner))
}

/// Adds the registers that these are ever copied to, as around a loop.
fn with_copies<'a>(mut registers: HashSet<&'a str>, all: &[Instruction<'a>]) -> HashSet<&'a str> {
    let copies =
        || all.iter().filter(|own| ["mov.", "cvt.u32.", "cvt.s32."].iter().any(|kind| own.name.starts_with(kind)));
    loop {
        let known = registers.len();
        for copy in copies() {
            if copy.reads(&registers) {
                registers.insert(copy.result);
            }
        }
        if registers.len() == known {
            return registers;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_negation_that_feeds_a_chain_is_at_risk() {
        let is_risky = |lines: &str| is_at_risk(&lines.replace("; ", ";\n\t"));
        assert!(is_risky("neg.s32 %r4, %r2; min.s32 %r5, %r1, %r4; min.s32 %r6, %r5, %r3;"));
        assert!(is_risky("sub.s32 %r4, 0, %r2; max.s32 %r5, %r9, %r4; @%p1 mov.u32 %r9, %r5;"));
        assert!(is_risky(
            "neg.s32 %r4, %r2; setp.lt.s32 %p1, %r1, %r4; selp.b32 %r5, %r4, %r1, %p1; max.s32 %r6, %r5, 7;"
        ));
        assert!(!is_risky("neg.s32 %r4, %r2; min.s32 %r5, %r1, %r3; min.s32 %r6, %r5, %r4;"));
        assert!(!is_risky("neg.s32 %r4, %r2; xor.b32 %r7, %r4, %r8; min.s32 %r5, %r1, %r7; min.s32 %r6, %r5, %r3;"));
        assert!(!is_risky("neg.s32 %r4, %r2; .entry other; min.s32 %r5, %r1, %r4; min.s32 %r6, %r5, %r3;"));
    }
}
