//! Folds of whole vectors: which share a pass, and when the host waits for one.

use crate::notebook::Notebook;

const INPUTS: &str = "let v = init 1000 (fun i -> float (i mod 10))
let w = make 1000 2.
let mutable m = copy v
let costly x = exp (x *. 0.) +. x";

/// The code runs twice, since loading a kernel is a wait too.
#[track_caller]
fn check(code: &str, printed: &str, kernels: &[&str], waits: u64) {
    let mut notebook = Notebook::new();
    let [.., outcome] = [INPUTS, code, INPUTS, code].map(|cell| notebook.run(cell));
    assert_eq!((&*outcome.error, outcome.printed.trim_end()), ("", printed));
    assert_eq!((outcome.kernels, outcome.waits), (kernels.iter().map(|own| own.to_string()).collect(), waits));
}

#[test]
fn a_total_goes_to_the_next_kernel_with_no_wait() {
    let code = "let mean = sum v /. float (length v) in print (maximum (map (fun x -> x -. mean) v))";
    check(code, "4.5", &["sum", "map |> maximum"], 1);
    let code = "let at = argmax v in run (kern w -> w.(at) <- sqrt 4. +. float at) w ~threads:1 ~block:1; print w.(9)";
    check(code, "11", &["argmax", "anonymous"], 1);
}

#[test]
fn arithmetic_that_a_device_might_round_differently_is_the_host_s() {
    check(
        "let one = exp (minimum v) in print (sum (map (fun x -> x *. one) w))",
        "2000",
        &["minimum", "map |> sum"],
        2,
    );
}

#[test]
fn a_total_that_sizes_an_array_is_fetched() {
    let kernel = "kern w -> let room = shared n in room.(0) <- 7.; w.(0) <- room.(0) +. float (length room)";
    check(
        &format!("let n = argmax v in run ({kernel}) w ~threads:1 ~block:1; print w.(0)"),
        "16",
        &["argmax", "anonymous"],
        2,
    );
}

#[test]
fn folds_of_one_vector_share_a_pass() {
    check(
        "print (minimum v, maximum v, dot v w, argmax v)",
        "(0, 9, 9000, 9)",
        &["minimum & maximum & dot & argmax"],
        1,
    );
    check("print (sum v, sum w)", "(4500, 2000)", &["sum × 2"], 2);
    check("print (sum v, maximum (sub v 0 5))", "(4500, 4)", &["sum", "maximum"], 2);
}

#[test]
fn a_fold_that_needs_another_s_total_has_its_own_pass() {
    check(
        "let top = maximum v in print (sum (map (fun x -> top -. x) v), top)",
        "(4500, 9)",
        &["maximum", "map |> sum"],
        1,
    );
}

#[test]
fn a_fold_stores_its_map_in_passing() {
    let code = "let doubled, total = let d = map (fun x -> x +. x) v in d, sum d\nprint (doubled.(3), total)";
    check(code, "(6, 9000)", &["map |> sum"], 1);
    check("m := map (fun x -> x +. 1.) m; let size = dot m m in print (size, m.(3))", "(38500, 4)", &["map |> dot"], 1);
    check(
        "let d = map (fun x -> x +. x) v in print (reduce max 0. d, d.(3))",
        "(18, 6)",
        &["map |> reduce", "map |> reduce (totals)"],
        1,
    );
}

#[test]
fn a_map_that_reads_the_mutable_it_is_assigned_to_sees_the_old_vector() {
    check("m := map (fun x -> x +. m.(9)) m; print (sum m)", "13500", &["map", "sum"], 1);
}

#[test]
fn a_fold_reads_its_vector_as_it_was_at_the_call() {
    check("let before = sum w in fill w 0.; print (before, sum w)", "(2000, 0)", &["sum × 2", "fill"], 2);
}

#[test]
fn a_costly_vector_that_is_used_twice_is_computed_once() {
    let twice = |f| format!("let y = map {f} v in let a = scan max 0. y in print (a.(999), maximum y)");
    check(&twice("costly"), "(10, 10)", &["map", "scan", "maximum"], 2);
    check(&twice("(fun x -> x +. 1.)"), "(10, 10)", &["map |> scan", "map", "maximum"], 2);
    check("let y = map costly v in print (sum y /. float (length y))", "5.5", &["map |> sum"], 1);
}

#[test]
fn a_total_waits_only_for_its_own_queue() {
    let mut notebook = Notebook::new();
    notebook.run(INPUTS);
    // Only a wait for every queue reports the first launch's time, and so leaves nothing for the end of the cell.
    let waits = |queue| format!("fill w 1. ~queue:{queue}; assert (sum v > 0.)");
    assert_eq!([0, 0, 1].map(|queue| notebook.run(&waits(queue)).waits)[1..], [1, 2]);
}

#[test]
fn errors_come_in_the_order_of_the_folds() {
    let mut notebook = Notebook::new();
    notebook.run("let v = iota 10\nlet w, u = zeros 5, zeros 3");
    for first in ["map (fun i -> w.(i)) v", "gather v w", "map (fun i -> float (1 / (i - 5))) v"] {
        let alone = notebook.run(&format!("ignore (sum ({first}))")).error;
        for later in ["ignore (sum (map (fun i -> u.(i)) v))", "assert false", "ignore (scan (+.) 0. (gather v u))"] {
            let error = notebook.run(&format!("let total = sum ({first}) in {later}; print total")).error;
            assert!(!alone.is_empty() && error.lines().next() == alone.lines().next(), "{error}");
        }
    }
}

#[test]
fn a_fault_leaves_a_captured_mutable_with_its_last_good_value() {
    let mut notebook = Notebook::new();
    notebook
        .run("let w = make 70 1.\nlet add = let mutable t = 0. in fun i -> t := t +. sum (init 1 (fun _ -> w.(i))); t");
    assert!(notebook.run("for i = 0 to 199 do ignore (add i) done").error.contains("index 70"));
    assert_eq!(notebook.run("print (add 0)").printed, "71\n");
}

#[test]
fn an_error_in_host_code_leaves_mutables_with_what_was_assigned() {
    let mut notebook = Notebook::new();
    notebook.run(&format!("{INPUTS}\nlet mutable total = 0."));
    assert!(
        notebook.run("total := sum v +. 1.; m := map (fun x -> x +. 1.) m; assert false").error.contains("assertion")
    );
    assert_eq!(notebook.run("print (total, sum m)").printed, "(4501, 5500)\n");
}
