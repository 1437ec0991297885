"""What a cell shows of the vector that it ends in, for every type and number of axes."""

import numpy as np
import pytest
from client import started
from harness import devices
from number_types import INTEGERS, NUMBERS


@pytest.fixture(scope="module")
def kernel():
    with started({"SPOC_DEVICE": "cpu"}) as kernel:
        yield kernel


def shown(kernel, code):
    (result,) = kernel.run(f"%%sarek --quiet\n{code}").contents("execute_result")
    return result["data"]["text/plain"].splitlines()


def test_a_small_matrix_is_whole_and_its_points_line_up(kernel):
    assert shown(kernel, "view (3, 2) [| 1.5; -20.; 100.; 0.25; nan; 1e-20 |]") == [
        "float32 vector of 3 × 2 elements",
        "    1.5  -20",
        "  100      0.25",
        "  nan      1e-20",
        "min -20, mean 16.35, max 100 (leaving out 1 NaN)",
    ]


def test_slices_are_labelled_and_share_their_columns(kernel):
    assert shown(kernel, "view (2, 2, 100) (iota 400)") == [
        "int32 vector of 2 × 2 × 100 elements",
        "(0, :, :)",
        "    0    1    2    3  …   96   97   98   99",
        "  100  101  102  103  …  196  197  198  199",
        "(1, :, :)",
        "  200  201  202  203  …  296  297  298  299",
        "  300  301  302  303  …  396  397  398  399",
        "min 0, mean 199.5, max 399",
    ]


@pytest.mark.parametrize("shape", [(40, 50), (1, 13, 1), (9, 8, 13), (500, 1, 1), (3, 4, 5, 6), (5, 4, 3, 7, 9, 14)])
def test_every_element_is_where_its_labels_say(kernel, shape):
    model = np.arange(np.prod(shape)).reshape(shape)
    _, *lines, _ = shown(kernel, f"view {shape} (iota {model.size})")
    assert len(lines) <= 33
    slices = {(): []}
    for line in lines:
        if line.startswith("("):
            slices[tuple(int(index) for index in line[1:].split(", ")[:-2])] = []
        elif numbers := [int(word) for word in line.split() if word != "…"]:
            [*slices.values()][-1].append(numbers)
    grids = {leading: np.array(rows) for leading, rows in slices.items() if rows}
    assert {(0,) * (len(shape) - 2), tuple(size - 1 for size in shape[:-2])} <= set(grids)
    for leading, grid in grids.items():
        ends = [[*range(count // 2), *range(count // 2 - count, 0)] for count in grid.shape]
        np.testing.assert_array_equal(grid, model[leading][np.ix_(*ends)])


@pytest.mark.parametrize("element", ["(max_int : uint64)", "(1e300G, 1e-300G, 0.1234567890123G, -5e100G, 1e300G)"])
@pytest.mark.parametrize("columns", [3, 12, 500])
def test_wide_elements_leave_columns_out(kernel, element, columns):
    first = shown(kernel, f"make (2, {columns}) {element}")[1]
    assert 60 < len(first) <= 100
    assert (" … " in first) == (columns > 3 or "," in element)


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("init (2, 2) (fun (r, c) -> r = c)", ["bool vector of 2 × 2 elements", "   true  false", "  false   true"]),
        (
            "init (2, 2) (fun (r, c) -> { re = float r; im = float c /. 2. })",
            ["complex32 vector of 2 × 2 elements, each (re, im)", "  (0, 0)  (0, 0.5)", "  (1, 0)  (1, 0.5)"],
        ),
        (
            "type cell = Dead | Alive of int32\ninit (2, 2) (fun (r, c) -> if r = c then Alive r else Dead)",
            ["cell vector of 2 × 2 elements", "  Alive 0  Dead", "  Dead     Alive 1"],
        ),
        ("zeros (2, 0, 3)", ["float32 vector of 2 × 0 × 3 elements", "[||]"]),
        ("part 1 (view (2, 1, 2) (iota 4))", ["int32 vector of 1 × 2 elements", "  2  3", "min 2, mean 2.5, max 3"]),
    ],
)
def test_other_elements_and_views(kernel, code, lines):
    assert shown(kernel, code)[:3] == lines


@pytest.mark.parametrize("ty", INTEGERS)
def test_the_ends_of_an_integer_type_are_exact(kernel, ty):
    low, high = np.iinfo(ty).min + 1, np.iinfo(ty).max - 1
    line = shown(kernel, f"[| (min_int : {ty}) + 1; max_int - 1 |]")[-1]
    assert line == f"min {low}, mean {(low + high) / 2:.7g}, max {high}"


@pytest.mark.parametrize(
    ("vector", "line"),
    [
        ("map float16 [| 2048.; 1.; 0.; infinity |]", "min 0, mean 683, max 2048 (leaving out 1 infinite)"),
        ("map bfloat16 [| 256.; 1.; -4.; nan; 2. |]", "min -4, mean 63.75, max 256 (leaving out 1 NaN)"),
        ("map bfloat16 [| 1024.; 1. |]", "min 1, mean 512.5, max 1024"),
        ("init 100_000 (fun i -> float16 (i mod 2 * 60_000))", "min 0, mean 30000, max 60000"),
    ],
)
def test_the_mean_of_narrow_floats_is_not_rounded(kernel, vector, line):
    assert shown(kernel, vector)[-1] == line


@pytest.mark.parametrize("ty", NUMBERS)
def test_every_plot_takes_every_type(kernel, ty):
    cell = f"""%%sarek --quiet
let v = init 24_000 (fun i -> {ty} (1 + i mod 100))
plot v; plot (view (2, 120, 100) v) ~log:"y"; Plot.hist v; Plot.hist v ~log:"x"
Plot.scatter v v ~color:v; Plot.scatter (sub v 0 5) (sub v 5 5)"""
    assert kernel.run(cell).shown.splitlines()[1:] == [
        "[v: line of 24000 values from 1 to 100]",
        "[2 slices of 120 × 100 values from 1 to 100]",
        *["[v: histogram of 24000 values in 50 bins from 1 to 100]"] * 2,
        "[v: density of 24000 points]",
        "[scatter of 5 points]",
    ]


def test_plots_of_uint64_beyond_int64(kernel):
    outcome = kernel.run("%%sarek --quiet\nlet v = [| uint64 0; max_int; max_int |]\nplot v\nPlot.hist v ~bins:2")
    assert outcome.shown.splitlines()[1:] == [
        "[v: line of 3 values from 0 to 1.84467e+19]",
        "[v: histogram of 3 values in 2 bins from 0 to 1.84467e+19]",
    ]


def test_who_gives_every_axis(kernel):
    kernel.run("%%sarek\nlet weights : bfloat16 vector = zeros (2, 3, 4, 5)")
    rows = [" ".join(line.split()) for line in kernel.run("%who").shown.splitlines()]
    assert "weights bfloat16 vector 2 × 3 × 4 × 5 host" in rows


@pytest.mark.parametrize("device", [own for own in devices() if own.id != "cpu:0"])
@pytest.mark.parametrize("element", ["float16 (i + j - k)", "(i = k, int16 j)"])
def test_a_large_vector_is_shown_from_its_device(kernel, device, element):
    made = f"let v = init (70, 500, 500) (fun (i, j, k) -> {element})\n"
    with started({"SPOC_DEVICE": device["selector"]}) as distant:
        assert shown(distant, made + "v") == shown(kernel, made + "v")
        assert shown(distant, "part 69 v") == shown(kernel, "part 69 v")
        assert distant.run("%who").shown.endswith(f"70 × 500 × 500  {device['selector']}")
