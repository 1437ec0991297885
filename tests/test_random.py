"""Random programs, on every device, against a reference in Python.

SPOC_TEST_SEEDS=10000 asks for a longer run, in chunks that pytest-xdist can spread.
"""

from itertools import permutations, product

import pytest
from harness import SEEDS_IN_A_TEST, seed_ranges, spoc
from number_types import FLOATS, INTEGERS, NUMBERS
from random_programs import arithmetic, cells, coverage, evaluator, generator
from random_programs.arithmetic import fit

PROGRAMS_IN_A_KERNEL = 15
SEEDS_ON_THE_CPU, SEEDS_ELSEWHERE = 600, 60
RANKS = range(1, 7)


def first_failure(selector, groups, folder):
    """Gives the first program that the device gets wrong, its cell's file, and what is wrong; or None."""
    files = {folder / f"{group[0].seed}-{group[-1].seed}.sarek": group for group in groups}
    for path, group in files.items():
        path.write_text(cells.cell(group))
    ran = spoc("run", "--strict", "--quiet", "--device", selector, *files, timeout=600)
    printed = cells.lines_by_seed(ran.stdout)
    errors = ran.stderr[max(ran.stderr.find("error"), 0) :]
    for path, group in files.items():
        for program in group:
            if program.seed not in printed:
                return program, path, f"spoc ended with status {ran.returncode}:\n{errors}"
            if differences := cells.differences(printed[program.seed], evaluator.results(program)):
                return program, path, "\n".join(differences[:5])
    assert ran.returncode == 0, errors
    return None


def check(selector, seeds, folder):
    programs = [generator.generate(seed) for seed in seeds]
    groups = list(cells.kernels(programs, 1 if selector == "cpu:0" else PROGRAMS_IN_A_KERNEL))
    if failure := first_failure(selector, groups, folder):
        # A kernel that does not compile stops all of its programs, and only one is to blame.
        group = next(group for group in groups if any(program is failure[0] for program in group))
        program, path, problem = first_failure(selector, cells.kernels(group, 1), folder) or failure
        pytest.fail(f"seed {program.seed} on {selector}: {problem}\n\n{path}:\n{path.read_text()}", pytrace=False)


@pytest.mark.parametrize(("selector", "seeds"), seed_ranges(SEEDS_ON_THE_CPU, SEEDS_ELSEWHERE, on_ranks=120))
def test_the_device_agrees_with_the_reference(selector, seeds, tmp_path):
    check(selector, seeds, tmp_path)


def drawn(count):
    return coverage.features(map(generator.generate, range(count)))


def test_every_device_meets_every_type_atomic_and_rank():
    wanted = {
        *product(["atomic"], ["add", "sub", "min", "max", "exch"], NUMBERS, ["vector", "shared"]),
        *product(["atomic"], ["and", "or", "xor", "cas", "load", "store"], INTEGERS, ["vector", "shared"]),
        *product(["+", "shuffle", "stored field"], NUMBERS),
        *(("element", "vector", rank, rank) for rank in RANKS),
    }
    assert wanted - drawn(SEEDS_ELSEWHERE) == set()


def test_the_built_in_cpu_meets_every_operation_conversion_and_way_of_indexing():
    wanted = {
        *product(["+", "-", "*", "/", "mod", "~-", "abs", "min", "max", "=", "<>", "<", "<=", ">", ">="], NUMBERS),
        *product(["**", "land", "lor", "lxor", "lnot", "lsl", "lsr", "asr", "clz", "popcount"], INTEGERS),
        *product(["sqrt", "fma", "floor", "ceil", "round", "copysign", "is_nan", "bits_of_float"], FLOATS),
        *permutations(NUMBERS, 2),
        ("int_of_bool", "bool"),
        *product(["reduction"], NUMBERS),
        *product(["rank", "constant dim", "varying dim"], RANKS),
        *product(["rows", "cols"], RANKS[1:]),
        *(("element", "vector", rank, count) for rank in RANKS for count in range(1, rank + 1)),
        *(("element", space, rank, rank) for space in ("shared", "local") for rank in RANKS),
    }
    assert wanted - drawn(SEEDS_ON_THE_CPU) == set()


def test_that_comparison_can_fail(monkeypatch, tmp_path):
    """To a reference whose `fma` rounds twice, spoc is wrong in the last bits."""
    monkeypatch.setitem(arithmetic.OPERATIONS, "fma", lambda type, a, b, c: fit(type, fit(type, a * b) + c))
    with pytest.raises(pytest.fail.Exception, match=r"(?s)seed \d+ on cpu:0: line \d+ is .*let k = kern"):
        check("cpu:0", range(SEEDS_IN_A_TEST), tmp_path)
