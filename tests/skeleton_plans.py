"""Decides which trials each setting runs. Every 20 of SPOC_TEST_SEEDS run them once more, with other inputs."""

import math
import os

from skeleton_settings import Setting, settings
from skeleton_trials import Trial

ROUNDS = range(1 + int(os.environ.get("SPOC_TEST_SEEDS") or 0) // 20)
# From this many elements, a GPU stores several with each thread.
LONG = 1_000_000
MOST_WATCHED = 30_000
# Some settings only repeat another's code, with more checks or other sizes of block. Each runs a part of the trials.
THINNING = 4
TRIALS_IN_A_TEST_ON_A_GPU = 12


def share_of(trials: list[Trial], setting: Setting, turn: int) -> list[Trial]:
    is_broad = setting.name == "tuned-for-cuda" or setting.flag is None and setting.device["kind"] != "opencl"
    is_broad = is_broad and setting.ranks != 1
    takes_long_ones = setting.is_on_a_gpu or is_broad and setting.tuning == "cuda"
    most = MOST_WATCHED if setting.is_watched else math.inf if takes_long_ones else LONG - 1
    fitting = [trial for trial in trials if trial.most_elements <= most]
    return fitting if is_broad else fitting[turn % THINNING :: THINNING]


def tests_for(
    setting: Setting, turn: int, groups: dict[str, list[Trial]], sample: list[Trial]
) -> dict[str, list[Trial]]:
    if setting.device is None:
        return {"": []}
    if setting.compiles_slowly:
        return {"sample": sample}
    own = {name: share_of(trials, setting, turn) for name, trials in groups.items()}
    if not setting.is_on_a_gpu:
        return own
    own["sample"], size = sample, TRIALS_IN_A_TEST_ON_A_GPU
    return {f"{name}-{at}": part[at : at + size] for name, part in own.items() for at in range(0, len(part), size)}


def batches(groups: dict[str, list[Trial]], sample: list[Trial]) -> list:
    """Gives parameters of a setting and some trials. Every driver runs `sample`, which meets each skeleton and type."""
    return [
        setting.param(trials, id=name)
        for turn, setting in enumerate(settings())
        for name, trials in tests_for(setting, turn, groups, sample).items()
    ]
