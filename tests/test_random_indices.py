"""With bad and wrapping indices, a kernel ends as the reference says, whether or not its checks are proved away.

SPOC_TEST_SEEDS asks for a longer run, as in test_random.py.
"""

import functools
import re

import pytest
from harness import seed_ranges
from random_programs import axes, indices
from ranks import kernel_on

FAULT = re.compile(
    r"(\w+ -?\d+ is out of bounds for [\w ]*`\w+`|`\w+` has no axis -?\d+).*in thread (\d+) of block (\d+)", re.S
)
SEEDS_ON_THE_CPU, SEEDS_ELSEWHERE = 600, 20


def rank_for(seed):
    """Every fourth kernel indexes by several axes."""
    return 2 + seed // 4 % 5 if seed % 4 == 1 else 1


@functools.cache
def generate(seed):
    rank = rank_for(seed)
    return indices.kernel_and_cases(axes.GeneratorWithAxes(seed, rank) if rank > 1 else indices.Generator(seed))


def verdict(outcome):
    if fault := FAULT.search(outcome.error):
        message, thread, block = fault.groups()
        return message, int(thread), int(block)
    return outcome.error or [int(line) for line in outcome.stream().split()]


@pytest.mark.parametrize(("selector", "seeds"), seed_ranges(SEEDS_ON_THE_CPU, SEEDS_ELSEWHERE, on_ranks=120))
def test_proofs_change_no_verdict(selector, seeds):
    with kernel_on(selector) as kernel:
        for seed in seeds:
            definition, cases = generate(seed)
            for launch, wanted in cases:
                cell = f"{definition}\n{launch.cell()}"
                for flags in ("", "--keep-checks"):
                    found = verdict(kernel.execute(f"%%sarek --quiet {flags}\n{cell}"))
                    assert found == wanted, f"seed {seed} {flags}:\n{cell}"


def test_indices_fail_at_both_ends_of_every_axis():
    cases = [wanted for seed in range(SEEDS_ON_THE_CPU) for _, wanted in generate(seed)[1]]
    messages = {re.sub(r"\d+(?= is|$)", "N", wanted[0]) for wanted in cases if isinstance(wanted, tuple)}
    places = [("index", ""), ("row", ""), ("column", ""), *(("index", f"axis {axis} of ") for axis in range(6))]
    wanted = {f"{what} {n} is out of bounds for {where}`a`" for what, where in places for n in ("N", "-N")}
    wanted |= {f"index N is out of bounds for the first {count} axes of `a`" for count in (2, 3)}
    wanted |= {f"index N is out of bounds for axis 2 of `{name}`" for name in ("marks", "own")}
    assert (wanted | {"`a` has no axis N", "`a` has no axis -N"}) - messages == set()
    assert set(map(rank_for, range(SEEDS_ELSEWHERE))) == set(range(1, 7))
