"""Loops that are replayed, and numbers that stay on the device. With no GPU, CUDA's graphs run on the emulator."""

import re

import numpy as np
import pytest
from client import started
from family import descendants, kill
from harness import WRAPPER, devices, seed_ranges, spoc
from mock_drivers import mocked
from random_loops import HELPERS, random_loop
from tile_paths import tile_paths

SOLVER = """
let laplace = fun p -> stencil2 ~edge:(Pad 0.) (fun at -> 4. *. at 0 0 -. at (-1) 0 -. at 1 0 -. at 0 (-1) -. at 0 1) p
let solve b pause =
  let mutable x = map (fun _ -> 0.) b in
  let mutable r = b in
  let mutable p = b in
  let mutable size = dot b b in
  let mutable steps = 0 in
  while size > 1e-12 do
    let q = laplace p in
    let step = size /. dot p q in
    x := map2 (fun x p -> x +. step *. p) x p;
    r := map2 (fun r q -> r -. step *. q) r q;
    let before = size in
    size := dot r r;
    let turn = size /. before in
    p := map2 (fun r p -> r +. turn *. p) r p;
    steps := steps + 1;
    if pause then flush ()
  done;
  x, steps
"""
POKE = """let v = make 700 0
let poke = kern v at -> if global_thread_id = 5 then v.(at) <- v.(at) + 1
"""


def replayed(result):
    return sum(map(int, re.findall(r"replayed (\d+) of", result.stdout + result.stderr)))


@pytest.mark.parametrize(("selector", "seeds"), seed_ranges(240, 16, on_ranks=60))
def test_random_loops_agree_with_numpy(selector, seeds, tmp_path):
    loops = {seed: random_loop(seed) for seed in seeds}
    (tmp_path / "loops.sarek").write_text("\n".join([HELPERS, *(phrases for phrases, _ in loops.values())]))
    result = spoc("run", "--device", selector, "loops.sarek", cwd=tmp_path, wrapper=WRAPPER, timeout=600)
    assert result.returncode == 0, result.stderr
    for seed, (phrases, wanted) in loops.items():
        np.testing.assert_array_equal(np.load(tmp_path / f"{seed}.npy"), wanted, phrases)
    assert replayed(result) > 50 * len(seeds)


@pytest.fixture(params=[own for own in tile_paths(["hopper"]) if own.values[0].generation in (None, "hopper")])
def run(request, tmp_path, monkeypatch):
    monkeypatch.setenv("EMULATOR_LOG", str(tmp_path / "graphs"))

    def run(code):
        (tmp_path / "cell.sarek").write_text(code)
        return request.param.run(tmp_path, "cell.sarek", is_quiet=False)

    return run


def test_conjugate_gradient_takes_the_same_steps_replayed(run, tmp_path):
    saves = [f'let x, steps = solve b {own}\nsave "{own}.npy" x\nprint steps' for own in ("true", "false")]
    result = run("\n".join([SOLVER, "let b = init (24, 30) (fun (r, c) -> float (r * c mod 7))", *saves]))
    paused, steps = map(int, re.findall(r"^\d+$", result.stdout, re.M))
    x, padded = np.load(tmp_path / "false.npy"), np.pad(np.load(tmp_path / "true.npy"), 1)
    assert (steps, x.tobytes()) == (paused, padded[1:-1, 1:-1].tobytes())
    product = 4 * x - padded[:-2, 1:-1] - padded[2:, 1:-1] - padded[1:-1, :-2] - padded[1:-1, 2:]
    np.testing.assert_allclose(product, np.outer(range(24), range(30)) % 7, atol=1e-3)
    # Five kernels, and the test of the residual.
    assert replayed(result) >= 6 * (steps - 40) > 0


@pytest.mark.parametrize("device", devices())
def test_a_fold_that_is_spread_over_blocks_gives_the_same_bits(device, tmp_path):
    code = """let go n pause =
  let mutable v = random n ~seed:3 in
  let mutable seen = 0., 0., 0 in
  for _ = 1 to 50 do
    v := map (fun x -> x *. 1.01 -. 0.005) v;
    seen := dot v v, sum v, argmax v;
    if pause then flush ()
  done;
  seen
"""
    sizes = (8193, 12288, 20001, 65535, 65536)
    (tmp_path / "cell.sarek").write_text(code + "".join(f"print (go {n} true)\nprint (go {n} false)\n" for n in sizes))
    tuning = ["--tune-for", "cuda"] if device["kind"] == "cpu" else []
    result = spoc("run", "--device", device["selector"], *tuning, "cell.sarek", cwd=tmp_path, wrapper=WRAPPER)
    totals = re.findall(r"^\(.*\)$", result.stdout, re.M)
    assert len(totals) == 2 * len(sizes) and totals[::2] == totals[1::2], result.stderr
    assert replayed(result) > 20 * len(sizes)
    assert "(totals)" in result.stdout + result.stderr or not tuning


def test_an_index_error_names_its_line_thread_and_trip(run):
    loop = "for round = 0 to 1 do\n  for i = 100 to 699 do run poke v (i + 50 * round) ~threads:8 ~block:8 done\ndone"
    error = run(POKE + loop).stderr
    assert "index 700 is out of bounds for `v`" in error
    assert re.search(r"cell.sarek, line 2\n.* in thread 5 of block 0\n", error, re.S)
    assert "in trip 551 of the loop at cell.sarek, line 4, where `i` is 650\n" in error
    assert "in trip 2 of the loop at cell.sarek, line 3, where `round` is 1\n" in error


def test_long_loops_are_graphs_on_cuda(run, tmp_path, request):
    loops = [f"for i = 1 to 3000 do {launches} done" for launches in ("go 0", "go (i mod 700); go 1", "go 2")]
    code = [POKE, "let go at = run poke v at ~threads:8 ~block:8", *loops, 'save "v.npy" v']
    result = run("\n".join(code))
    assert replayed(result) > 11_900
    wanted = np.bincount([*[0, 1, 2] * 3000, *np.arange(1, 3001) % 700])
    np.testing.assert_array_equal(np.load(tmp_path / "v.npy"), wanted)
    if "emulated" in request.node.name:
        assert set((tmp_path / "graphs").read_text().splitlines()) == {"a graph of 256"}


def test_a_kernel_on_tiles_reads_a_total(run, tmp_path):
    code = """let m = init (20, 40) (fun (r, c) -> float (r + c))
let scaled = kern m out by ->
  let at = block_idx_y * 16, block_idx_x * 32 in
  Tile.store out at (Tile.map (fun x -> x *. by) (Tile.load m at (16, 32)))
let out = zeros (20, 40)
for _ = 1 to 60 do run scaled m out (1. /. maximum m) ~over:m ~tile:(16, 32) done
save "out.npy" out"""
    result = run(code)
    assert replayed(result) > 60, result.stderr
    wanted = np.add.outer(range(20), range(40)).astype("f4") * (np.float32(1) / np.float32(58))
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), wanted)


@pytest.mark.parametrize("ty", ["float16", "bfloat16", "float64", "int8", "uint16", "int64", "uint64"])
@pytest.mark.parametrize("device", devices())
def test_a_total_of_any_type_is_carried_as_the_host_would(device, ty, tmp_path):
    loop = "let mutable s = maximum v\nfor _ = 1 to 80 do s := (s + maximum v) * minimum v - s; {} done\nprint s"
    lines = [f"let v = init 9 (fun i -> {ty} (i + 2))", loop.format("()"), loop.format("flush ()")]
    (tmp_path / "cell.sarek").write_text("\n".join(lines))
    result = spoc("run", "--device", device["selector"], "cell.sarek", cwd=tmp_path, wrapper=WRAPPER)
    first, second = re.findall(r"^-?[\d.e]+$", result.stdout, re.M)
    assert first == second
    assert replayed(result) > 100


@pytest.mark.parametrize("device", devices())
def test_an_interrupt_leaves_a_replayed_loop_between_two_trips(device):
    start = "let mutable x = make 50 0L\nlet mutable trips = 0L\nlet mutable top = 0L"
    trip = "x := map (fun x -> x + 1L) x; top := maximum x; trips := trips + 1L"
    with started(env={"SPOC_DEVICE": device["selector"]}) as kernel:

        def interrupted():
            kernel.run(f"%%sarek\n{start}\nwhile top < 1000L do {trip} done")
            request = kernel.client.execute(f"%%sarek\nwhile top >= 0L do {trip} done")
            kernel.wait_for("trip ")
            kernel.manager.interrupt_kernel()
            assert kernel.collect(request).reply["evalue"].startswith("interrupted")
            return kernel.run("%%sarek --quiet\nprint trips\nprint top\nprint (minimum x)").stream().split()

        # On a busy machine, the launches may outlast the moment that they are given to end.
        assert any(len(set(state := interrupted())) == 1 and int(state[0]) > 1100 for _ in range(4))


def test_a_worker_that_dies_in_a_replay_is_replaced():
    with mocked("cuda") as kernel:
        kernel.run(f"%%sarek\n{POKE}")
        request = kernel.client.execute("%%sarek\nwhile true do run poke v 3 done")
        kernel.wait_for("trip ")
        kill(descendants(kernel, "worker"))
        assert "was reset" in kernel.collect(request).error
        assert "replayed" in kernel.run("%%sarek\nfor _ = 1 to 900 do run poke v 3 done").shown
