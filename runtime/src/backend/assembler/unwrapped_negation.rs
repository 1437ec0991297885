//! The assembler computes a negation or `abs` of 16 bits in 32, and does not narrow the result again. So -32768 gives
//! +32768 to whatever next looks at its sign.

use super::Fault;
use super::ptx::{Instruction, with_copies};

pub(super) const FAULT: Fault = Fault {
    harm: "not wrap its 16-bit negation of -32768",
    mended_in: (13, 3),
    architectures: 0..u32::MAX,
    is_in_function: reads_a_negation_s_sign,
};

/// These give the same low 16 bits whatever lies above them.
const BLIND_TO_SIGN: [&str; 7] = ["st.", "add.", "sub.", "mul.lo.", "mad.lo.", "neg.", "mov."];

fn reads_a_negation_s_sign(all: &[Instruction]) -> bool {
    let of_16_bits = || all.iter().filter(|own| own.name.ends_with(".s16"));
    let negations = of_16_bits().filter(|own| own.negates() || own.name.starts_with("abs."));
    let negated = with_copies(negations.map(|own| own.result).collect(), &["mov.", "selp."], all);
    of_16_bits().any(|own| own.reads(&negated) && !own.starts_with_any(&BLIND_TO_SIGN))
}

#[cfg(test)]
mod tests {
    use super::FAULT;

    #[test]
    fn only_a_negation_whose_sign_is_read_is_at_risk() {
        assert!(FAULT.threatens_line("neg.s16 %rs2, %rs1; cvt.s64.s16 %rd8, %rs2;"));
        assert!(FAULT.threatens_line("abs.s16 %rs2, %rs1; mov.u16 %rs3, %rs2; setp.lt.s16 %p1, %rs3, -32767;"));
        assert!(FAULT.threatens_line("sub.s16 %rs2, 0, %rs1; shr.s16 %rs3, %rs2, 1;"));
        assert!(!FAULT.threatens_line("neg.s16 %rs2, %rs1; st.global.u16 [%rd1], %rs2; add.s16 %rs3, %rs2, 1;"));
        assert!(!FAULT.threatens_line("neg.s16 %rs2, %rs1; cvt.u32.u16 %r1, %rs2; cvt.s32.s8 %r2, %r1;"));
        assert!(!FAULT.threatens_line("neg.s16 %rs2, %rs1; xor.b16 %rs3, %rs2, %rs9; cvt.s32.s16 %r1, %rs3;"));
        assert!(!FAULT.threatens_line("neg.s32 %r2, %r1; cvt.u16.u32 %rs1, %r2; cvt.s32.s16 %r3, %rs1;"));
    }
}
