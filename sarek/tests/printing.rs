//! Snapshots of generated C.

use sarek::ir::Kernel;
use sarek::layout::Alignment;
use sarek::pipeline::{Barriers, Pipeline, Target, compile};

use crate::fixture::launched;

fn ir(name: &str, address: u64) -> Kernel {
    launched(name, Alignment::of_address(address), &mut Pipeline::default()).unwrap()
}

fn printed(name: &str, target: Target) -> String {
    compile(&ir(name, 256), target).unwrap().text
}

#[test]
fn both_dialects_are_as_recorded() {
    for name in ["saxpy", "uneven_barrier"] {
        insta::assert_snapshot!(format!("{name}_cuda"), printed(name, Target::CUDA));
        insta::assert_snapshot!(format!("{name}_opencl"), printed(name, Target::opencl(Barriers::AsWritten)));
    }
}

#[test]
fn code_assumes_no_more_alignment_than_its_vectors_have() {
    let show = |address| {
        let kernel = ir("copy_four", address);
        format!("=== at address {address}\n{kernel}\n{}", compile(&kernel, Target::CUDA).unwrap().text)
    };
    insta::assert_snapshot!("alignment", [256, 264, 260].map(show).join("\n"));
}

#[test]
fn a_vector_that_is_less_aligned_than_its_elements_is_refused() {
    let error = launched("copy_four", Alignment::of_address(258), &mut Pipeline::default()).unwrap_err();
    assert_eq!(error.message, "the elements of `source` must be aligned to 4 bytes, and they are aligned to 2");
}
