//! A check notices the loss of any one of the library's barriers.

use sarek::builtins::LIBRARY;
use spoc_engine::{Config, Tuning};

use crate::notebook::{Notebook, Outcome};

const BARRIER: &str = "block_barrier ()";
const USES_EVERY_BARRIER: &str = "
let v = random 20_000
let m = reshape 100 200 v
ignore (let top = reduce_rows (+.) 0. m in mapi2 (fun r _ x -> x -. top.(r)) m)
ignore (sum v, scan (+.) 0. v, filter (fun x -> x > 0.5) v, reduce (+.) 0. v, histogram v, sort v,
  fft (zeros (2, 512)), stencil (fun at -> at 1) v, stencil2 (fun at -> at 1 1) m, transpose m,
  matmul (view (1, 100) (sub v 0 100)) m)
run (kern v -> if thread_idx_x = 0 then return ();
  for _ = 1 to 2 do v.(global_thread_id) <- block_reduce (+.) 1. done) (zeros 256)
";

/// A GPU's kernels, the built-in CPU's own, and those that a GPU has in a loop that is being recorded.
const TUNINGS: [(Option<Tuning>, bool); 3] =
    [(Some(Tuning::CudaGpu), false), (None, false), (Some(Tuning::CudaGpu), true)];

fn checked_with(library: &str, (tuning, is_recorded): (Option<Tuning>, bool)) -> Outcome {
    // A check records no loop, so the library is given the answer.
    let library = library.replace("is_recorded ()", &format!("{is_recorded:14}"));
    let mut notebook = Notebook::with(Config { library: library.into(), tuning, ..Config::default() });
    notebook.options.check = true;
    notebook.run(USES_EVERY_BARRIER)
}

#[test]
fn the_whole_library_is_clean() {
    for outcome in TUNINGS.map(|tuning| checked_with(LIBRARY, tuning)) {
        assert_eq!(outcome.error, "");
        assert!(outcome.events.last().unwrap().ends_with(" clean"), "{:?}", outcome.events);
    }
}

#[test]
fn each_barrier_is_missed() {
    let places: Vec<_> = LIBRARY.match_indices(BARRIER).map(|(at, _)| at).collect();
    assert!(!places.is_empty());
    for at in places {
        let mut library = LIBRARY.to_string();
        library.replace_range(at..at + BARRIER.len(), &format!("{:1$}", "()", BARRIER.len()));
        let line = LIBRARY[..at].lines().count();
        let finds_a_race = |tuning| checked_with(&library, tuning).error.contains("error: data race");
        assert!(TUNINGS.into_iter().any(finds_a_race), "the barrier on line {line} is not missed");
    }
}
