//! Snapshots of the IR as it is lowered, and after each pass that changes it.

use sarek::ir::Kernel;
use sarek::layout::Alignment;
use sarek::pipeline::{Barriers, Pass, Pipeline, Target};

use crate::fixture::launched;

const CASES: &[(&str, Target)] = &[
    ("saxpy", Target::CUDA),
    ("gather_sum", Target::CUDA),
    ("warp_sum", Target::CUDA),
    ("uneven_barrier", Target::opencl(Barriers::JustOne)),
    ("tile_totals", Target::CUDA),
];

/// Gives the text of a snapshot, and the passes that appear in it.
fn trace(name: &str, target: Target) -> (String, Vec<Pass>) {
    let (mut text, mut effective) = (String::new(), vec![]);
    let mut record = |pass, before: &Kernel, after: &Kernel| {
        if text.is_empty() {
            text = format!("=== as lowered\n{before}");
        }
        if before.to_string() != after.to_string() {
            text += &format!("\n=== after {pass:?}\n{after}");
            effective.push(pass);
        }
    };
    let mut pipeline = Pipeline::observed(&mut record);
    let mut kernel = launched(name, Alignment::FULL, &mut pipeline).unwrap();
    pipeline.compile(&kernel, target).unwrap();
    if name == "saxpy" {
        pipeline.for_one_rank(&mut kernel).unwrap();
    }
    (text, effective)
}

#[test]
fn the_ir_after_each_pass_is_as_recorded() {
    for (name, target) in CASES {
        insta::assert_snapshot!(*name, trace(name, *target).0);
    }
}

#[test]
fn every_pass_has_an_effect_in_some_snapshot() {
    let shown: Vec<_> = CASES.iter().flat_map(|(name, target)| trace(name, *target).1).collect();
    let missing: Vec<_> = Pass::ALL.iter().filter(|pass| !shown.contains(pass)).collect();
    assert!(missing.is_empty(), "add a kernel to `CASES` that is changed by {missing:?}");
}
