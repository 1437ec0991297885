//! What a front end hears, and what is left after an error.

use std::time::Duration;

use crate::notebook::Notebook;

#[test]
fn definitions_and_output_come_as_events() {
    let outcome =
        Notebook::new().run("let v = [| 1; 2 |]\nlet twice (x : int32) = x * 2\nprint (twice v.(1))\n(1, true)");
    assert_eq!(outcome.events, ["0: v : int32 vector", "1: twice : int32 -> int32"]);
    assert_eq!(outcome.printed, "4\n(1, true)\n");
}

#[test]
fn a_fault_undoes_what_came_after_its_launch() {
    let mut notebook = Notebook::new();
    notebook.run("let v = make 4 0\nlet kept = 1\nlet mutable count = 0");
    let outcome = notebook.run("let before = 2\nrun (kern v -> v.(4) <- 1) v; count := 7\nlet kept = 3");
    assert!(outcome.error.contains("index 4 is out of bounds for `v`"), "{}", outcome.error);
    assert_eq!(outcome.events.last().unwrap(), "undone from 1");
    assert_eq!(notebook.run("print (before, kept, count)").printed, "(2, 1, 0)\n");
}

#[test]
fn a_request_that_the_front_end_does_not_serve_is_an_error_at_the_call() {
    let requests =
        [("plot v", "draw plots"), ("save \"v.npy\" v", "save files"), ("blit (load \"v.npy\") v", "load files")];
    for (request, what) in requests {
        let error = Notebook::new().run(&format!("let f (v : float32 vector) = {request}\nf [| 1. |]")).error;
        assert!(
            error.contains(&format!("this front end cannot {what}")) && error.contains("called from here"),
            "{error}"
        );
    }
}

#[test]
fn an_interrupt_stops_a_kernel_that_runs_in_this_process() {
    let mut notebook = Notebook::new();
    notebook.run("let v = make 4 1");
    for delay in [0, 3, 50] {
        let interrupt = notebook.engine.state.interrupt.clone();
        let raiser = std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(delay));
            interrupt.raise();
        });
        let error = notebook.run("run (kern v -> while v.(0) = 1 do v.(1) <- 2 done) v ~threads:1").error;
        raiser.join().unwrap();
        assert!(error.contains("interrupted"), "{error}");
        notebook.engine.state.interrupt.clear();
        assert_eq!(notebook.run(&format!("fill (sub v 2 2) {delay}; print v.(3)")).printed, format!("{delay}\n"));
    }
}
