//! Which kernels a program comes to.

use spoc_engine::Emit;

use crate::notebook::Notebook;

#[track_caller]
fn check(code: &str, printed: &str, kernels: &[&str]) {
    let outcome = Notebook::new().run(code);
    assert_eq!((&*outcome.error, &*outcome.printed), ("", printed));
    assert_eq!(outcome.kernels, kernels);
}

#[test]
fn a_chain_is_one_kernel() {
    check("print (iota 4 |> map (fun x -> x * x) |> maximum)", "9\n", &["iota |> map |> maximum"]);
}

#[test]
fn a_vector_that_outlives_its_phrase_is_stored() {
    check("let v = iota 4\nprint (maximum v)", "3\n", &["iota", "maximum"]);
}

#[test]
fn a_write_comes_after_the_reads_that_were_put_off() {
    check("let v = [| 1; 2 |] in let w = map (fun x -> x * 10) v in v.(0) <- 5; print w", "10\n20\n", &["map"]);
}

#[test]
fn a_vector_that_is_never_used_still_runs_its_function() {
    let outcome = Notebook::new().run("ignore (length (init 4 (fun i -> 1 / i))); print 1");
    assert!(outcome.error.contains("division by zero"), "{}", outcome.error);
    assert_eq!(outcome.printed, "");
}

#[test]
fn vectors_are_distinct_unless_their_bytes_overlap() {
    let mut notebook = Notebook::new();
    notebook.run("let v = iota 8\nlet step = kern a (b : int32 vector) -> b.(0) <- a.(0) + 1");
    notebook.options.emit = Some(Emit::Cuda);
    let is_restricted =
        |views| notebook.run(&format!("run step {views} ~threads:1 ~block:1")).events.concat().contains("__restrict__");
    let views = ["(sub v 0 4) (sub v 4 4)", "(sub v 0 5) (sub v 4 4)", "v v", "v (iota 8)"];
    assert_eq!(views.map(is_restricted), [true, false, false, true]);
}
