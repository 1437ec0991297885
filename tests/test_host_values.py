"""Lists, strings and records of vectors: their size, and what happens when they meet a device."""

from inspect import cleandoc

import pytest
from harness import devices


def test_a_list_of_a_million_needs_no_stack(run_cell):
    code = cleandoc("""let n = 1_000_000
        let mutable built = []
        for i = 1 to n do built := int64 i :: built done
        let rec total so_far l = match l with [] -> so_far | x :: rest -> total (so_far + x) rest
        let mapped = List.map2 (+) (List.rev built) (List.init n (fun i -> int64 i))
        print (total 0L built, List.fold_left (+) 0L mapped, List.length (built @ built), built = built @ [])
        print (sum (of_list built), List.nth (to_list (iota n)) (n - 1))
        built := []""")
    ran = run_cell(code)
    assert ran.stdout == "(500000500000, 1000000000000, 2000000, true)\n(500000500000, 999999)\n", ran.stderr


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("let rec count n = 1 + count (n + 1)\ncount 0", "deep"),
        ("let mutable l = [1]\nwhile true do l := l @ l done", "10000000"),
        ('let mutable s = "a"\nwhile true do s := s ^ s done', "limit"),
        ("List.nth [1] 1", "1 element"),
        ("List.map2 (+) [1] []", "different lengths: 1 and 0"),
        ('failwith ("a <b> " ^ string_of_int 3)', "a <b> 3"),
    ],
)
def test_what_goes_too_far_is_an_error(run_cell, code, message):
    ran = run_cell(code)
    assert ran.returncode == 1
    assert message in ran.stderr.replace(",", "")


@pytest.mark.parametrize(
    "code",
    [
        "let l = [1; 2]\nprint (map (fun i -> List.nth l i) (iota 2))",
        "print (map (fun i -> match [i] with [] -> 0 | x :: _ -> x) (iota 2))",
        "run (kern v -> for x in [1; 2] do v.(0) <- x done) (iota 2)",
        "run (kern l v -> v.(0) <- List.length l) [1] (iota 2)",
        'print (map (fun i -> if string_of_int i = "1" then 1 else 0) (iota 2))',
        'let s = "a"\nprint (map (fun i -> match s with "a" -> i | _ -> 0) (iota 2))',
        'print (map (fun i -> if i > 0 then failwith "no" else i) (iota 2))',
        "print (map (fun _ -> now ()) (iota 2))",
        "type t = A of int vector | B\nlet a = B\nprint (init 2 (fun i -> match a with A v -> v.(i) | B -> 0))",
    ],
)
def test_a_value_of_the_host_on_a_device_says_why(run_cell, code):
    ran = run_cell(code)
    assert ran.returncode == 1
    assert "host" in ran.stderr, ran.stderr
    assert "cell.sarek, line" in ran.stderr


@pytest.mark.parametrize("device", devices())
def test_a_loop_over_a_list_of_layers_gives_the_same_when_replayed(run_cell, device):
    code = cleandoc("""type layer = { w : float32 vector; gain : float32 }
        let step l = { l with w = map (fun x -> x *. l.gain +. 1.) l.w }
        let mutable layers = List.init 3 (fun k -> { w = make 8 (float k); gain = 0.5 })
        let mutable history = []
        for trip = 1 to 300 do
          layers := List.map step layers;
          if trip mod 100 = 0 then history := sprintf "%d:%g" trip (sum (List.hd layers).w) :: history
        done
        print (List.map (fun l -> l.w.(7)) layers, history)""")
    ran = run_cell(code, device=device["selector"])
    assert ran.stdout == '([2; 2; 2], ["300:16"; "200:16"; "100:16"])\n', ran.stderr


def test_now_does_not_go_back(run_cell):
    assert (
        run_cell("let a = now () let v = sort (random 100_000) let b = now ()\nprint (0. <= a && a < b)").stdout
        == "true\n"
    )
