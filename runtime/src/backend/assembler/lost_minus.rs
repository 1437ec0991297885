//! For GPUs that have a three-way integer `min` and `max`, the assembler fuses `min(min(a, -b), c)` into that
//! instruction and loses the minus.

use std::collections::HashSet;

use super::Fault;
use super::ptx::{Instruction, with_copies};

pub(super) const FAULT: Fault = Fault {
    harm: "lose a minus in its integer `min` or `max`",
    mended_in: (13, 4),
    architectures: 90..120,
    is_in_function: chains_a_negation,
};

const COPIES: [&str; 3] = ["mov.", "cvt.u32.", "cvt.s32."];

fn chains_a_negation(all: &[Instruction]) -> bool {
    let comparisons = all.iter().filter(|own| own.name.starts_with("setp.") && own.name.ends_with(".s32"));
    let compared: HashSet<_> = comparisons.filter_map(|own| own.operands.first_chunk::<2>().copied()).collect();
    let picks_one = |own: &&Instruction| match (own.name, own.operands.first_chunk()) {
        ("min.s32" | "max.s32", _) => true,
        ("selp.b32" | "selp.s32", Some(&[a, b])) => compared.contains(&[a, b]) || compared.contains(&[b, a]),
        _ => false,
    };
    let picks: Vec<_> = all.iter().filter(picks_one).collect();
    let negated = with_copies(all.iter().filter(|own| own.negates()).map(|own| own.result).collect(), &COPIES, all);
    let inner =
        with_copies(picks.iter().filter(|own| own.reads(&negated)).map(|own| own.result).collect(), &COPIES, all);
    picks.iter().any(|own| own.reads(&inner))
}

#[cfg(test)]
mod tests {
    use super::FAULT;

    #[test]
    fn only_a_negation_that_feeds_a_chain_is_at_risk() {
        let is_risky = |line| FAULT.threatens_line(line);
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
