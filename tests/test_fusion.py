"""Which kernels a chain of skeletons launches, and how much it stores, as the timing plot tells."""

import re

import pytest
from client import started
from harness import devices

N = 1 << 20
SIZES = {"bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20}
# The kernels that read the input, and the whole vectors of float32 that are made. Partial results are far smaller.
CHAINS = {
    "map2 (+.) (map sqrt x) (map abs y)": (["map |> map |> map2"], 1),
    "sum (map2 (fun a b -> (a -. b) ** 2.) x y)": (["map2 |> sum"], 0),
    f"random {N} |> map sqrt |> reduce (+.) 0.": (["random |> map |> reduce"], 0),
    f"argmax (init {N} (fun i -> sin (float i)))": (["init |> argmax"], 0),
    "scan (+.) 0. (map sqrt x)": (["map |> scan"], 1),
    "filter (fun a -> a > 0.5) (map sqrt x)": (["map |> filter"], 1),
    "histogram ~bins:8 ~range:(0, 1) (map sqrt x)": (["map |> histogram"], 0),
    f"sum (gather (map (fun i -> i / 2) (iota {N})) x)": (["iota |> map |> gather |> sum"], 0),
    "map_pairs_reduce ( *. ) (+.) 0. (sub x 0 1024) (sub y 0 1024)": (["map_pairs_reduce"], 0),
    "sum (slice 1 999 (map sqrt x))": (["map |> slice |> sum"], 0),
    "sum (concat (map sqrt x) y)": (["map |> concat |> sum"], 0),
    "map sqrt (permute (1, 0, 2) (view (64, 64, -1) x))": (["permute |> map"], 1),
    "permute (2, 1, 0) (random (64, 64, 256))": (["random |> permute"], 1),
    "reduce_axis 1 (+.) 0. (map sqrt (view (4, -1, 4) x))": (["map |> reduce_axis"], 0),
    "let a = map sqrt x in sum a": (["map |> sum"], 0),
    "sum (map sqrt (scan (+.) 0. x))": (["scan", "map |> sum"], 1),
    "let a = map sqrt x in y.(0) <- 1.; sum a": (["map", "sum"], 1),
}


@pytest.fixture(scope="module", params=devices())
def kernel(request):
    with started(env={"SPOC_DEVICE": request.param["selector"]}) as kernel:
        kernel.run(f"%%sarek\nlet x, y = random {N}, random {N}")
        yield kernel


def made(outcome):
    count, size, unit = re.search(r"made (\d+) vectors?, ([\d.]+) (\w+)", outcome.shown).groups()
    return int(count), float(size) * SIZES[unit]


@pytest.mark.parametrize("chain", CHAINS)
def test_a_chain_is_fused(kernel, chain):
    outcome = kernel.run(f"%%sarek\nlet result = ({chain})")
    main = [(bar.name, bar.launches) for bar in outcome.kernels if not bar.name.endswith(")")]
    assert main == [(name, 1) for name in CHAINS[chain][0]]
    assert made(outcome)[1] / (4 * N) == pytest.approx(CHAINS[chain][1], abs=0.05)


def test_the_count_of_launches_and_vectors(kernel):
    maps = kernel.run("%%sarek\nlet result = x" + " |> map sqrt" * 5)
    assert ([bar.launches for bar in maps.kernels], made(maps)) == ([1], (1, 4 * N))
    total = kernel.run("%%sarek\nlet result = sum (map sqrt x)")
    assert [(bar.name, bar.launches) for bar in total.kernels] == [("map |> sum", 1), ("map |> sum (totals)", 1)]
    assert made(total)[0] == 2


def test_phrases_do_not_fuse(kernel):
    outcome = kernel.run("%%sarek\nlet roots = map sqrt x\nlet result = sum roots")
    assert [bar.name for bar in outcome.kernels] == ["map", "sum", "sum (totals)"]


def test_a_long_chain_is_cut(kernel):
    outcome = kernel.run("%%sarek\nprint (sum (make 10 0" + " |> map (fun a -> a + 1)" * 40 + "))")
    assert outcome.stream() == "400\n"
    assert sum(bar.launches for bar in outcome.kernels) == 3
