//! Faults in NVIDIA's assembler that give wrong results.
//!
//! Generated code hides the plain cases from it. This finds the rest in the PTX, in the user's own C too, so that such
//! a kernel can be assembled again without optimisation.

mod lost_minus;
mod ptx;
mod unwrapped_negation;

use std::ops::Range;

use ptx::Instruction;

/// A release of CUDA, such as (13, 0).
type Version = (u32, u32);

pub struct Fault {
    /// What the assembler would do to a kernel.
    harm: &'static str,
    pub mended_in: Version,
    /// 90 stands for `sm_90`.
    architectures: Range<u32>,
    is_in_function: fn(&[Instruction]) -> bool,
}

/// The one that was mended last comes first, so that a warning names a release that has neither.
static FAULTS: [Fault; 2] = [lost_minus::FAULT, unwrapped_negation::FAULT];

/// The faults that a release has for one kind of GPU.
pub fn faults(version: Version, architecture: u32) -> Vec<&'static Fault> {
    FAULTS.iter().filter(|fault| version < fault.mended_in && fault.architectures.contains(&architecture)).collect()
}

impl Fault {
    pub fn threatens(&self, ptx: &[u8]) -> bool {
        ptx::functions(&String::from_utf8_lossy(ptx)).any(|function| (self.is_in_function)(&function))
    }

    pub fn warning(&self) -> String {
        let Fault { harm, mended_in: (major, minor), .. } = self;
        format!(
            "a kernel was compiled without optimisation, since NVIDIA's assembler before CUDA {major}.{minor} would {harm}"
        )
    }

    /// Takes instructions that are all on one line.
    #[cfg(test)]
    fn threatens_line(&self, line: &str) -> bool {
        self.threatens(line.replace("; ", ";\n\t").as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_has_its_releases_and_architectures() {
        let mended =
            |version, architecture| Vec::from_iter(faults(version, architecture).iter().map(|own| own.mended_in));
        assert_eq!(mended((13, 0), 90), [(13, 4), (13, 3)]);
        assert_eq!(mended((12, 6), 75), [(13, 3)]);
        assert_eq!(mended((13, 3), 90), [(13, 4)]);
        assert_eq!([mended((13, 3), 120), mended((13, 4), 90)], [[]; 2]);
    }
}
