//! Which loops are replayed, and how often the host waits in them.

use crate::notebook::{Notebook, Outcome};

const INPUTS: &str = "let v, u = make 8 0L, make 8 0L
let add = kern v x -> if global_thread_id < length v then v.(global_thread_id) <- v.(global_thread_id) + x";

#[track_caller]
fn run(code: &str, printed: &str) -> Outcome {
    let mut notebook = Notebook::new();
    notebook.run(INPUTS);
    let outcome = notebook.run(code);
    assert_eq!((&*outcome.error, outcome.printed.trim_end()), ("", printed));
    outcome
}

#[test]
fn a_launch_is_replayed_with_its_counter() {
    let outcome = run("for i = 10_000L downto 1L do run add v i done; print v.(0)", "50005000");
    assert_eq!((outcome.kernels, outcome.replayed), (vec!["add × 10000".to_string()], 9983));
    assert!(outcome.waits <= 2, "{}", outcome.waits);
}

#[test]
fn a_short_loop_is_not_recorded() {
    assert_eq!(run("for i = 1L to 40L do run add v i done; print v.(0)", "820").replayed, 0);
}

#[test]
fn a_loop_that_was_replayed_is_recorded_at_once_when_it_runs_again() {
    let code = "let go () = for i = 1L to 100L do run add v i done\ngo (); go (); print v.(0)";
    assert_eq!(run(code, "10100").replayed, 83 + 98);
}

#[test]
fn a_loop_on_a_residual_stops_at_the_same_trip_and_seldom_waits() {
    let code = "let mutable x = make 100 1.\nlet mutable trips = 0
while sqrt (dot x x) > 1e-3 do x := map (fun x -> x *. 0.99) x; trips := trips + 1 done; print trips";
    let outcome = run(code, "917");
    assert!(outcome.replayed > 3 * 880 && outcome.waits < 30, "{} {}", outcome.replayed, outcome.waits);
}

#[test]
fn trips_that_print_are_left_to_the_interpreter() {
    let outcome = run("for i = 1L to 1000L do run add v 1L; if i mod 400L = 0L then print v.(0) done", "400\n800");
    assert!((970..1000).contains(&outcome.replayed), "{}", outcome.replayed);
    assert_eq!(run("for i = 1L to 100L do run add v 1L; u.(0) <- i done; print u.(0)", "100").replayed, 0);
}

#[test]
fn unseeded_draws_differ_from_trip_to_trip() {
    let draws = |pause| {
        format!(
            "let mutable s = 0.\nfor _ = 1 to 200 do s := s +. sum (random 5); {pause} done; print (s, sum (random 5))"
        )
    };
    let interpreted = Notebook::new().run(&draws("flush ()"));
    assert!(interpreted.replayed == 0 && run(&draws("()"), interpreted.printed.trim_end()).replayed > 300);
}

#[test]
fn a_size_that_follows_the_counter_is_never_replayed() {
    assert_eq!(
        run("for n = 1 to 100 do run add v (maximum (init n (fun i -> int64 i))) done; print v.(0)", "4950").replayed,
        0
    );
}

#[test]
fn the_host_s_own_error_comes_at_its_trip() {
    let mut notebook = Notebook::new();
    notebook.run(INPUTS);
    let outcome = notebook.run("for i = 1L to 1000L do run add v (1L + 0L / (500L - i)) done");
    assert!(outcome.error.contains("division by zero"), "{}", outcome.error);
    assert_eq!(notebook.run("print v.(0)").printed, "499\n");
}
