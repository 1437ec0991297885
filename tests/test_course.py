"""Each exercise of the course passes its solution, and says what is wrong with its likely mistakes."""

import re

import nbformat
import pytest
from client import started
from harness import devices
from notebook_cells import BARRIER, exercises, read

COURSE = read("course")
SET_UP = next(cell.source for cell in COURSE.cells if cell.cell_type == "code")
EXERCISES = dict(enumerate(exercises(COURSE), start=1))
OUTSIDE = "out of bounds"

# For each exercise and mistake: the edits that make it from the solution, and some words of what the learner is told.
MISTAKES = {
    1: {
        "the id in the block": ({"global_thread_id": "thread_idx_x"}, ["Element 256 is still", "`global_thread_id`"]),
        "every thread loops": (
            {"let i = global_thread_id in": "for i = 0 to length v - 1 do", "+ 10": "+ 10 done"},
            ["It needs no loop"],
        ),
        "the index for the value": ({"v.(i) + 10": "i + 10"}, ["Element 0 is 10, and should be 109", "index plus"]),
    },
    2: {
        "no guard": ({"if i < length out then": ""}, [OUTSIDE, "1000"]),
        "a loose guard": ({"i < length": "i <= length"}, [OUTSIDE, "1000"]),
        "a tight guard": ({"length out": "length out - 1"}, ["Element 999 was never written", "shuts out the last"]),
        "the id in the block": ({"global_thread_id": "thread_idx_x"}, ["Element 256 was never", "one block's worth"]),
    },
    3: {
        "the whole vector": (
            {"start + block_dim_x - 1": "length v - 1 - start"},
            ["Element 0 is 131, and should be 107", "reverses the whole vector"],
        ),
        "no start": ({"v.(start + ": "v.("}, ["Element 8 is 107, and should be 115", "Add the block's start"]),
        "one too far": ({" - 1": ""}, [OUTSIDE, "32"]),
        "the block's number as its start": ({" * block_dim_x": ""}, ["data race on `out."]),
    },
    4: {
        "x for y": ({"let r, c": "let c, r"}, ["Element (0, 32) was never written", "The row is `global_idx_y`"]),
        "a square guard": ({"cols out": "rows out"}, ["Element (0, 21) was never written", "not square"]),
        "half a guard": ({"r < rows out && ": ""}, [OUTSIDE, "21"]),
        "the id in the block": (
            {"global_idx_y, global_idx_x": "thread_idx_y, thread_idx_x"},
            ["Element (0, 16) was never written", "one block's corner"],
        ),
    },
    5: {
        "no stride": ({" step grid_dim_x * block_dim_x": ""}, ["data race on `v."]),
        "a block's stride": ({"grid_dim_x * ": ""}, ["data race on `v."]),
        "one element each": ({"length v - 1": "global_thread_id"}, ["Element 512 is still", "needs a loop"]),
        "stops short": ({"v - 1": "v - 2"}, ["Element 9999 is still 98, and should be 9604", "stops short"]),
    },
    6: {
        "drops the last": ({"j < length v": "j < length v - 1"}, ["Element 998 is", "last element of `v` is counted"]),
        "drops the first": ({"j >= 0": "j > 0"}, ["Element 0 is", "first element of `v` is counted"]),
        "repeats the ends": ({"else 0": "else v.(i)"}, ["2 of 1000", "ends are repeated"]),
        "skips the ends": (
            {"if i < length v": "if i > 0 && i < length v - 1"},
            ["Element 0 was never written", "even the two at the ends"],
        ),
    },
    7: {
        "no barrier": ({BARRIER: "()"}, ["data race on `staged."]),
        "no wrapping": ({" mod 64": ""}, [OUTSIDE, "64"]),
        "to the right": ({"t + 1": "t + 63"}, ["Element 0 is 1063, and should be 1001", "to the right"]),
        "no staging": (
            {BARRIER: "()", "staged.((t + 1) mod 64)": "v.(global_thread_id - t + (t + 1) mod 64)"},
            ["data race on `v."],
        ),
    },
    8: {
        "no atomic": (
            {"atomic_add counts": "let d =", ") 1": ") in counts.(d) <- counts.(d) + 1"},
            ["data race on `counts."],
        ),
        "no guard": ({"if global_thread_id < length v then": ""}, [OUTSIDE, "5000"]),
        "a tight guard": ({"length v": "length v - 1"}, ["1 of 10 elements is wrong. Element 8", "is not counted"]),
        "the wrong length": ({"length v": "length counts"}, ["10 of 10", "Each element of `v` should add 1"]),
    },
    9: {
        "no barrier": ({BARRIER: "()"}, ["data race on `sums."]),
        "no last round": ({"downto 0": "downto 1"}, ["7 of 7", "last round, from 1 place on, is missing"]),
        "no first round": ({"round = 6": "round = 5"}, ["7 of 7", "first round, from 64 places on, is missing"]),
        "the id in the block": ({"v.(global_thread_id)": "v.(t)"}, ["Element 1 is", "the first block's elements"]),
    },
    10: {
        "one barrier": ({f"in\n    {BARRIER};": "in"}, ["data race on `sums."]),
        "no last round": ({"to 8": "to 7"}, ["Element 256 is", "last round is missing"]),
        "a tight guard": ({"t >= 1": "t > 1"}, ["Element 1 is", "first element is left out"]),
        "exclusive": ({"out.(t) <- sums.(t)": "out.(t) <- sums.(t) - v.(t)"}, ["0, and should be 99", "own element"]),
    },
    11: {
        "no guard": ({"r < rows out && c < cols out": "true"}, [OUTSIDE]),
        "rows for columns": ({"cols a": "rows a"}, ["Element (0, 0) is", "ends at `rows a`"]),
        "starts at 1": ({"k = 0": "k = 1"}, ["Element (0, 0) is", "first trip is missing"]),
        "adds to the output": ({"total = 0": "total = out.(r, c)"}, ["Element (0, 0) is", "what was in `out`"]),
    },
    12: {
        "no first barrier": ({f"{BARRIER};": ""}, ["data race on `"]),
        "no second barrier": ({f"{BARRIER}\n": "()\n"}, ["data race on `"]),
        "a copy that stays put": ({"b.(start + y, c)": "b.(y, c)"}, ["Element (0, 0) is", "moves 16 rows down"]),
        "rows for columns": ({"cols a": "rows a"}, ["Element (0, 0) is", "ends at `rows a`"]),
    },
    13: {
        "a corner in tiles": ({"16 * block_idx_y, 32 * block_idx_x": "block_idx_y, block_idx_x"}, ["data race on `m."]),
        "tiles that overlap": ({"(16, 32)": "(32, 32)"}, ["data race on `m."]),
        "tiles with gaps": ({"(16, 32)": "(16, 16)"}, ["Element (0, 16) is still", "16 rows and 32 columns"]),
        "only whole tiles": (
            {"Tile.store": "if snd corner + 32 <= cols m then Tile.store"},
            ["Element (0, 64) is still", "need no guard"],
        ),
    },
    14: {
        "no padding": ({" ~pad:min_int": ""}, ["Element (1, 0) is", "`~pad`"]),
        "a fold from 0": ({"max min_int": "max 0"}, ["Element (1, 0) is", "start of the fold"]),
        "along columns": ({"reduce_rows": "reduce_cols"}, ["Element (0, 1) is", "`Tile.reduce_rows`"]),
        "back to front": ({"x - top": "top - x"}, ["Element (0, 1) is", "wrong way round"]),
    },
    15: {
        "no total": ({" ~add:total": ""}, ["Element (0, 0) is", "Only the loop's last trip counts"]),
        "only whole tiles": ({"cols a - 1": "cols a - 16"}, ["Element (0, 0) is", "last trip is missing"]),
        "one trip too many": ({"cols a - 1": "cols a"}, ["column 64 is wholly outside `a`"]),
        "no step": ({" step 16": ""}, ["Element (0, 0) is", "Step `k` by 16"]),
    },
}


@pytest.fixture(scope="module")
def kernel():
    with started() as kernel:
        yield kernel


@pytest.fixture
def attempt(kernel):
    """Runs a cell after nothing but the set-up, which shows that it stands alone. Gives its text and any error."""

    def attempt(source, device="cpu"):
        kernel.run("%reset")
        kernel.run(f"%device {device}")
        kernel.run(SET_UP)
        outcome = kernel.execute(source)
        return re.sub(r"\x1b\[[\d;]*m", "", outcome.stream() + outcome.stream("stderr") + outcome.error)

    return attempt


def test_the_course_has_fifteen_exercises_each_with_its_mistakes():
    nbformat.validate(COURSE)
    headings = re.findall(r"^## (\d+)\. ", "\n".join(cell.source for cell in COURSE.cells), re.M)
    assert list(map(int, headings)) == list(EXERCISES) == list(MISTAKES) == list(range(1, 16))
    assert all(len(mistakes) >= 2 for mistakes in MISTAKES.values())


@pytest.mark.parametrize("number", EXERCISES)
def test_a_blank_is_not_yet_right_and_says_what_it_was_saved_with(attempt, number):
    cell = EXERCISES[number].cell
    told = attempt(cell.source)
    assert re.fullmatch(r"Not yet: .* should be -?\d+\.\nThe kernel has changed nothing so far\.\n", told)
    assert told == "".join(output.get("text", "") for output in cell.outputs)


@pytest.mark.parametrize("device", devices())
@pytest.mark.parametrize("number", EXERCISES)
def test_a_solution_is_right_with_no_other_exercise_run(attempt, number, device):
    exercise = EXERCISES[number]
    # `--check` would move the cell to the built-in CPU.
    source = exercise.answered(exercise.solution)
    assert (
        attempt(source if device["kind"] == "cpu" else source.replace(" --check", ""), device["selector"]) == "Right!\n"
    )


def trials():
    """Every mistake on the built-in CPU. Other devices get the first of each exercise that `--check` lets them run."""
    for device in devices():
        for number, mistakes in MISTAKES.items():
            elsewhere = [] if device.marks or "--check" in EXERCISES[number].cell.source else list(mistakes)[:1]
            for name in mistakes if device.id == "cpu:0" else elsewhere:
                yield device.id, number, name


@pytest.mark.parametrize(("selector", "number", "name"), list(trials()))
def test_a_likely_mistake_is_rejected_and_explained(attempt, selector, number, name):
    edits, words = MISTAKES[number][name]
    body = EXERCISES[number].solution
    for old, new in edits.items():
        assert old in body
        body = body.replace(old, new)
    told = attempt(EXERCISES[number].answered(body), selector)
    assert "Right!" not in told
    assert [own for own in words if own not in told] == [], told


def test_an_answer_that_overwrites_its_input_is_graded_by_what_the_input_was(attempt):
    in_place = EXERCISES[2].solution.replace("out.(i) <- a.(i) + b.(i)", "(a.(i) <- a.(i) + b.(i); out.(i) <- a.(i))")
    assert in_place != EXERCISES[2].solution
    assert attempt(EXERCISES[2].answered(in_place)) == "Right!\n"
