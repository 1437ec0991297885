"""A newcomer's slips get the real cause, and what is shown is true."""

import re

import nbformat
import pytest
from client import started
from family import descendants, eventually, kill
from nbconvert import HTMLExporter

SCALE = "let scale = kern k v -> let i = global_thread_id in if i < length v then v.(i) <- k *. v.(i)\n"
COPY = "let copy_to = kern a b -> b.(0) <- a.(0)\n"
FLIP = "let flip = kern a b -> b.(global_idx_x, global_idx_y) <- a.(global_idx_y, global_idx_x)\n"
FLIP += "let a, b = random (256, 256), zeros2 256 256\n"
TIME = r"([\d.]+) (µs|ms)"


@pytest.fixture(scope="module")
def kernel():
    with started({"SPOC_DEVICE": "cpu"}) as kernel:
        yield kernel


def test_a_generic_kernel_shows_its_real_type(kernel):
    assert kernel.run(f"%%sarek\n{COPY}").shown == "copy_to : kernel (data vector, data vector)"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (SCALE + "run scale 2 (make 4 1.)", r"run scale 2 .*\n  │ {11}\^\n(?s:.*)a float literal has a dot: `2\.`"),
        (COPY + "run copy_to (make 4 1.) (iota 4)", r"│ {13}-{11} this argument fixed the type"),
        ("let same a b = if true then a else b\nsame 1.5 true", "this argument fixed the type"),
        ("let v = make 10 1.\nlet w = mapi (fun i x -> x +. v.(i + 3)) v", r"\^ for element 7 of the result"),
        ("let v = make 10 1.\nlet w = mapi2 (fun r c x -> v.(r + c)) (make (5, 8) 1.)", r"for element \(3, 7\)"),
        ("let f x = if x > 0. then x", "add an `else`"),
        ("let k = kern v out -> out <- v + 10", r"`out\.\(i\) <- …`"),
        ("let k = kern v out -> if length v > 0 then out.(0) <- v + 10", "this is a whole vector"),
        ("let k = kern v ->\n  for j = 0 to 3 do\n    v.(j) <- 1.\nlet z = 3", "has no `done`"),
        ("let k = kern v ->\n  while true do\n    v.(0) <- 1.;\n  v.(1) <- 2.", "has no `done`"),
    ],
)
def test_an_error_gives_the_real_cause(kernel, code, words):
    assert re.search(words, kernel.execute(f"%%sarek\n{code}").error)


@pytest.mark.parametrize(
    ("comment", "printed"),
    [('(* "*)" *)', "a"), ('(* "(*" "\\"" *)', "a"), ('(* 5" *) print 1; (* 6" *)', "1\na"), ('(* " *)', "a")],
)
def test_a_string_in_a_comment(kernel, comment, printed):
    assert kernel.run(f'%sarek {comment} print "a"').stream() == f"{printed}\n"


def test_a_value_does_not_hide_a_built_in_that_is_called(kernel):
    assert kernel.run("%%sarek\nlet dot = 3\nlet dot = dot [| dot |] [| 2 |]\nprint dot").stream() == "6\n"


def test_a_worker_that_died_idle_with_nothing_is_replaced():
    with started({"SPOC_DEVICE": "cpu"}) as kernel:
        for _ in range(2):
            assert kernel.run("%sarek print (sum (iota 4))").stream() == "6\n"
            kill(workers := descendants(kernel, "worker"))
            # A process is dead to its parent only once its other threads have gone too.
            eventually(lambda: all(worker.num_threads() == 1 for worker in workers))


def test_bench_profiles_the_last_setting_that_runs(kernel):
    outcome = kernel.run(f"%%bench --sweep s=16,32,64 --profile\n{FLIP}run flip a b ~over:a ~block:(s, s)")
    assert "note: skipped" in outcome.stream("stderr")
    assert outcome.shown.count("over all of its 64 blocks") == 1
    assert len(re.findall(r"cpu:0 +\d+ ", outcome.shown)) == 2


def test_bench_names_no_winner_within_the_noise(kernel):
    shown = kernel.run(f"%%bench --sweep unused=1,2,3,4,5,6\n{FLIP}run flip a b ~over:a").shown
    rows = re.findall(r"cpu:0  +(.*)", shown)
    assert len(rows) == 6
    times = [[float(own) * (1000 if unit == "ms" else 1) for own, unit in re.findall(TIME, row)] for row in rows]
    (_, _, slow), *others = sorted(times)
    # The times are rounded, so a tie at the edge could go either way.
    if all(low != slow for _, low, _ in others):
        assert ("No winner" in shown) == any(low < slow for _, low, _ in others) != ("Fastest" in shown)


def test_tables_survive_an_export_that_sanitises(kernel):
    outcome = kernel.run(f"%devices\n%%sarek --profile\n{FLIP}run flip a b ~over:a")
    shown = outcome.contents("display_data")
    outputs = [nbformat.v4.new_output("display_data", own["data"], metadata=own["metadata"]) for own in shown]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("", outputs=outputs)])
    page, _ = HTMLExporter(sanitize_html=True).from_notebook_node(notebook)
    assert not re.search(r"&lt;/?[a-z]", page)
    assert "<strong>heat</strong>" in page and "Uncoalesced access" in page
    pictures = [own for own in shown if "image/png" in own["data"]]
    assert pictures and all(own["metadata"]["image/png"]["alt"] == own["data"]["text/plain"] for own in pictures)


def last_plot(outcome):
    return re.findall(r"^\[.*\]$|^animation.*", outcome.shown, re.M)[-1]


def test_an_overlay_that_is_run_again_replaces_its_curve(kernel):
    kernel.run("%sarek plot [| 0; 1 |]")
    for top in (5, 7):
        shown = last_plot(kernel.run(f'%%sarek --quiet\nPlot.line [| 0; {top} |] ~label:"b" ~overlay:true'))
    assert re.findall(r"from 0 to (\d)", shown) == ["1", "7"]
    shown = last_plot(kernel.run("%%sarek --quiet\nfor top = 2 to 3 do Plot.line [| 0; top |] ~overlay:true done"))
    assert re.findall(r"from 0 to (\d)", shown) == ["1", "7", "2", "3"]


def test_an_overlay_on_a_frame_is_a_part_of_it(kernel):
    code = "for t = 1 to 3 do Plot.frame [| 0; t |]; Plot.frame [| t; 9 |] ~overlay:true done"
    shown = last_plot(kernel.run(f"%%sarek --quiet\n{code}"))
    assert "animation of 3 frames" in shown and re.findall(r"from \d to \d", shown) == ["from 0 to 3", "from 3 to 9"]


def test_a_line_for_each_column(kernel):
    code = "Plot.line ~x:(linspace 0. 1. 5000) (init (5000, 2) (fun (r, c) -> r + 10_000 * c))"
    shown = last_plot(kernel.run(f"%%sarek --quiet\n{code}"))
    assert re.findall(r"5000 values from (\d+) to (\d+)", shown) == [("0", "4999"), ("10000", "14999")]
