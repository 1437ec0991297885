"""`--profile`: its counters equal what follows from each access pattern."""

import html
import re

import pytest
from client import started
from harness import devices

N = 1 << 12


@pytest.fixture(scope="module")
def kernel():
    with started(env={"SPOC_DEVICE": "cpu"}) as kernel:
        kernel.run(f"%%sarek\nlet v, w, d = random {N * 64}, zeros {N * 64}, make {N * 64} 1.G")
        yield kernel


def report(outcome):
    """Each line's figures by column, and the paragraphs."""
    (markup,) = [bundle["text/html"] for bundle in outcome.bundles if ">heat<" in bundle.get("text/html", "")]
    markup = re.sub("</?strong>|\u200b", "", markup)
    heading, *rows = [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in re.findall(r"<tr>(.*?)</tr>", markup)]
    lines = {row[1]: dict(zip(heading, map(html.unescape, row), strict=True)) for row in rows}
    return lines, re.findall(r"<div[^>]*>(.*?)</div>", markup)


def profile(kernel, body, labels=f"~threads:{N}"):
    """The body starts on line 4."""
    start = "let k = kern (v : float vector) (w : float vector) (d : float64 vector) ->\n"
    start += "  let t, i = thread_idx_x, global_thread_id in"
    return report(kernel.run(f"%%sarek --profile --quiet\n{start}\n  {body}\nrun k v w d {labels}"))


@pytest.mark.parametrize(
    ("load", "sectors"),
    [("v.(i)", 4), ("v.(i + 1)", 5), ("v.(2 * i)", 8), ("v.(8 * i)", 32), ("v.(64 * i)", 32), ("v.(7)", 1)]
    + [("v.(i lxor 31)", 4), ("v.(i / 2)", 2), ("float d.(i)", 8), ("(if t mod 32 < 8 then v.(i) else 0.)", 1)],
)
def test_sectors(kernel, load, sectors):
    lines, (*_, verdict) = profile(kernel, f"w.(i) <- {load}")
    wanted = {"loads": N // 32, "sectors/load": sectors, "stores": N // 32, "sectors/store": 4, "executions": N}
    assert {name: float(lines["4"][name]) for name in wanted} == wanted
    assert verdict.startswith("Uncoalesced access on line 4") == (sectors == 32 or load == "v.(2 * i)")


@pytest.mark.parametrize(
    ("zero", "index", "conflicts"),
    [
        ("0.", "t", 0),
        ("0.", "0", 0),
        ("0.", "2 * t", 1),
        ("0.", "3 * t", 0),
        ("0.", "32 * t", 31),
        ("0.", "t / 2 * 32", 15),
    ]
    + [("0.G", "t", 0), ("0.G", "2 * t", 2), ("0.G", "16 * t", 30)]
    + [("float16 0.", "t", 0), ("float16 0.", "2 * t", 0), ("int16 0", "4 * t", 1), ("int16 0", "32 * t", 15)],
)
def test_bank_conflicts(kernel, zero, index, conflicts):
    lines, _ = profile(kernel, f"let s = shared 2048 in\n  s.({index}) <- {zero}", f"~threads:{N} ~block:64")
    assert (lines["5"]["shared"], lines["5"]["conflicts/access"]) == (str(N // 32), str(conflicts))


@pytest.mark.parametrize(("width", "conflicts"), [(32, 31), (33, 0)])
def test_a_tile_with_and_without_padding(kernel, width, conflicts):
    body = f"""let tile, x, y = shared (32, {width}), thread_idx_x, thread_idx_y in
  tile.(y, x) <- v.(global_idx_y * 256 + global_idx_x);
  block_barrier ();
  w.((block_idx_x * 32 + y) * 256 + block_idx_y * 32 + x) <- tile.(x, y)"""
    lines, (*_, verdict) = profile(kernel, body, "~threads:(256, 256) ~block:(32, 32)")
    assert [lines[number]["conflicts/access"] for number in "57"] == ["0", str(conflicts)]
    assert (lines["5"]["sectors/load"], lines["7"]["sectors/store"]) == ("4", "4")
    assert verdict.startswith("Bank conflicts on line 7") == (width == 32)


@pytest.mark.parametrize(
    ("ty", "indices", "sectors"),
    [
        ("float16", "1, 2, t", 2),
        ("bfloat16", "1, 2, 2 * t", 4),
        ("float16", "1, t, 2", 32),
        ("float16", "t / 16, 0, 0", 2),
    ],
)
def test_narrow_floats_by_three_indices(kernel, ty, indices, sectors):
    cell = f"""%%sarek --profile --quiet
let k = kern (a : {ty} vector) b -> let t = thread_idx_x in
  b.(0, 1, t) <- fma a.({indices}) 2. 1. *. 3.
run k (zeros (2, 32, 64)) (zeros (2, 2, 32)) ~threads:32 ~block:32"""
    outcome = kernel.run(cell)
    line = report(outcome)[0]["3"]
    assert [line[name] for name in ("sectors/load", "sectors/store", "flops")] == [str(sectors), "2", "96"]
    assert "b in k: read: none; written: 32 elements by 32 threads" in outcome.shown
    assert f"{96 / (32 * (sectors + 2)):.3g} flops a byte" in outcome.shown


def test_branches_lanes_and_flops(kernel):
    body = """let mutable x = v.(i) in
  if t mod 4 = 0 then
    for _ = 1 to 10 do
      x := fma x x (x /. 2.)
    done;
  if t < 64 then w.(i) <- x"""
    lines, (*_, verdict) = profile(kernel, body)
    assert [(lines[n]["taken"], lines[n]["divergent"]) for n in "569"] == [
        ("25%", "100%"),
        ("90%", "0%"),
        ("25%", "0%"),
    ]
    assert [lines["7"][name] for name in ("executions", "active lanes", "flops")] == [
        str(N // 4 * 10),
        "8",
        str(N // 4 * 30),
    ]
    assert verdict.startswith("Divergence on line 5")


def test_other_verdicts(kernel):
    assert profile(kernel, "w.(i) <- v.(i)", f"~threads:{N} ~block:8")[1][-1].startswith(
        "Low occupancy in the launch on line 5"
    )
    assert profile(kernel, "atomic_add w 0 v.(i)")[1][-1].startswith("Colliding atomics on line 4")


def test_a_large_launch_is_sampled(kernel):
    lines, (counts, *_) = profile(kernel, f"w.(i mod {N}) <- v.(i mod {N}) *. 2.", "~threads:(1 lsl 24)")
    assert re.search(r"a sample of \d+ of its 65536 blocks", counts)
    assert (lines["4"]["executions"], lines["4"]["flops"], lines["4"]["loads"]) == ("16.78M", "16.78M", "524288")


def test_helpers_and_markup(kernel):
    kernel.run("%%sarek\nlet halve x = (* <b>&amp; *) x /. 2.")
    lines, _ = profile(kernel, "w.(i) <- halve v.(i) +. halve 3. +. halve w.(i)")
    (helper,) = [line for place, line in lines.items() if place.startswith("cell")]
    assert (helper["source"], helper["flops"]) == ("let halve x = (* <b>&amp; *) x /. 2.", str(2 * N))


@pytest.mark.parametrize("device", devices())
def test_effects_happen_once(kernel, device):
    cell = """let counts, twice = make 1 0, make 64 1.
let bump = kern counts v -> atomic_add counts 0 1; v.(thread_idx_x) <- v.(thread_idx_x) *. 2.;
  if thread_idx_x = 0 then printf "once "
for _ = 1 to 2 do run bump counts twice ~threads:64 ~block:64 done
print (counts.(0), sum twice)"""
    outcome = kernel.run(f"%%sarek --profile --device {device['selector']}\n{cell}")
    assert outcome.stream() == "once once (128, 256)\n"
    assert [(bar.name, bar.launches) for bar in outcome.kernels if "make" not in bar.name] == [("bump", 2), ("sum", 1)]
    _, (_, timing, _) = report(outcome)
    assert timing.startswith(f"On {device['name']} it takes")
    assert ("registers" in timing) == (device["kind"] == "cuda")
    assert f"[roofline on {device['name']}" in outcome.shown
    assert "v in bump: read: none; written: none; both: 64 elements by 64 threads" in outcome.shown


@pytest.mark.parametrize("device", devices())
def test_a_fault_is_the_launch_s_own(kernel, device):
    kernel.run("%%sarek\nlet few = make 3 0")
    cell = f"%%sarek --profile --device {device['selector']}\nrun (kern v -> atomic_add v global_thread_id 1) few"
    assert "index 3 is out of bounds" in kernel.execute(cell).error
    assert kernel.run("%sarek print (maximum few)").stream() == "1\n"
