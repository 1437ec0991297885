"""Holds the table of bytes and messages in docs/performance.md to what the ranks count."""

import re

import pytest
from harness import ROOT, clusters
from ranks import kernel_on, traffic

COLUMNS, INNER, OUTER, BINS = 1024, 64, 48, 8
EXAMPLES = {
    "map": "map2 (+.) v v",
    "sum": "sum v",
    "scan": "scan (+.) 0. v",
    "stencil": "stencil (fun at -> at (-1) +. at 1) v",
    "stencil2": "stencil2 (fun at -> at (-1) 0 +. at 1 0) m",
    "bincount": f"bincount {BINS} keys",
    "reduce_rows": "reduce_rows (+.) 0. m",
    "reduce_cols": "reduce_cols (+.) 0. m",
    "reduce_by_key": f"reduce_by_key (+.) 0. {BINS} keys v",
    "filter": "filter (fun i -> i < length v / 3) places",
    "sort": "sort v",
    "transpose": "transpose m",
    "matmul": "matmul tall small",
    "gather": "gather places v",
}
SECTION = (ROOT / "docs/performance.md").read_text().split("### Bytes and messages")[1].split("\n#")[0]
FORMULAS = {row[0]: row[1:] for row in re.findall(r"^\| `(\w+)`.*? \| (.*?) \| (.*?) \|$", SECTION, re.M)}


def assert_obeys(count, formula, names):
    python = formula.removeprefix("≤ ").replace("−", "-").replace("×", "*").replace("²", "**2")
    wanted = eval(python, names)
    if formula.startswith("≤"):
        assert count <= wanted * 1.01
    else:
        assert count == pytest.approx(wanted, rel=0.01)


@pytest.fixture(scope="module", params=clusters([2, 3, 4], ["cpu"]))
def kernel(request):
    with kernel_on(request.param["selector"]) as kernel:
        kernel.ranks = request.param["ranks"]
        yield kernel


def test_each_row_has_an_example():
    assert FORMULAS.keys() == EXAMPLES.keys()


@pytest.mark.parametrize("rows", [1152, 2304])
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_counts_are_those_of_the_table(kernel, name, rows):
    kernel.run(f"""%%sarek --quiet
        let v, m = random ~seed:1 {rows * COLUMNS}, random ~seed:2 ({rows}, {COLUMNS})
        let keys, places = map (fun x -> int (x *. float {BINS})) v, iota (length v)
        let tall, small = random ({rows * 8}, {INNER}), random ({INNER}, {OUTER})""")
    counts = traffic(kernel.run(f"%%sarek\nlet result = {EXAMPLES[name]}"))
    names = {"P": kernel.ranks, "N": 4 * rows * COLUMNS, "R": 4 * COLUMNS, "s": 4, "k": BINS, "B": 4 * INNER * OUTER}
    for count, formula in zip(counts, FORMULAS[name], strict=True):
        assert_obeys(count, formula, names)
