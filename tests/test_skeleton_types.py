"""Every skeleton agrees with NumPy on the types that test_skeletons.py leaves out."""

import pytest
import skeleton_models_for_types as models
from harness import devices
from number_types import NARROW_FLOATS
from skeleton_plans import LONG, ROUNDS, batches
from skeleton_trials import Trial, check

INTEGERS = ["int8", "int16", "uint16", "uint32", "uint64"]
TYPES = INTEGERS + NARROW_FLOATS
# The last of each spans several tiles, even of one-byte elements.
LENGTHS = [(0,), (1,), (33,), (256,), (20_011,)]
MATRICES = [(0, 3), (3, 0), (1, 1), (17, 33), (3, 2064), (131, 80)]

GROUPS = {
    "element_wise": [
        (models.element_wise, TYPES, LENGTHS),
        (models.fill_and_blit, TYPES, LENGTHS),
        (models.iota, INTEGERS, LENGTHS),
        (models.linspace, NARROW_FLOATS, LENGTHS),
        (models.random, NARROW_FLOATS, LENGTHS),
        (models.random_normal, NARROW_FLOATS, LENGTHS),
        (models.gather, TYPES, LENGTHS),
        (models.scatter, TYPES, LENGTHS),
    ],
    "folds": [
        (models.sum_, TYPES, LENGTHS),
        (models.dot, TYPES, LENGTHS),
        (models.minimum_and_maximum, TYPES, LENGTHS),
        (models.argmin_and_argmax, TYPES, LENGTHS),
        (models.reduce, TYPES, LENGTHS),
        (models.scan, TYPES, LENGTHS),
        (models.filter_, TYPES, LENGTHS),
    ],
    "order": [(models.sort, TYPES, LENGTHS), (models.sort_by_key, TYPES, LENGTHS), (models.histogram, TYPES, LENGTHS)],
    "neighbours": [
        (models.stencil, TYPES, LENGTHS),
        (models.stencil2, TYPES, MATRICES),
        (models.transpose, TYPES, MATRICES),
        (models.reduce_rows_and_cols, TYPES, MATRICES),
        (models.mapi2_and_init2, TYPES, MATRICES),
        (models.pairs, TYPES, MATRICES),
    ],
}
TRIALS = {
    name: [Trial(model, type, shapes) for model, types, shapes in rows for type in types]
    for name, rows in GROUPS.items()
}
TRIALS["element_wise"] += [Trial(models.element_wise, type, [(LONG + 13,)]) for type in ("int8", "bfloat16")]
# A total of this many has a second level.
TRIALS["folds"] += [Trial(model, type, [(70_001,)]) for model in (models.sum_, models.dot) for type in TYPES]

ROWS = [row for rows in GROUPS.values() for row in rows]
SAMPLE = [Trial(model, types[turn % len(types)], shapes[-1:]) for turn, (model, types, shapes) in enumerate(ROWS)]


@pytest.mark.parametrize("round", ROUNDS)
@pytest.mark.parametrize(("setting", "trials"), batches(TRIALS, SAMPLE))
def test_skeletons_agree_with_numpy(setting, trials, round, tmp_path):
    check(trials, setting, tmp_path, round)


def test_the_sample_meets_every_type():
    assert {trial.type for trial in SAMPLE} == set(TYPES)


@pytest.mark.parametrize("device", [device for device in devices() if not device.id.startswith("opencl")])
@pytest.mark.parametrize(
    ("call", "type", "elements", "total"),
    [
        ("sum v", "int8", [-128, -1], -129),
        ("sum v", "uint16", [2**16 - 1, 1], 2**16),
        ("sum v", "uint32", [2**32 - 1, 1], 2**32),
        ("sum v", "uint64", [2**64 - 1, 2**64 - 1], 2**65 - 2),
        ("dot v v", "int16", [-(2**15), -(2**15)], 2**31),
        ("dot v v", "uint16", [2**16 - 1, 2**16 - 1], 2 * (2**16 - 1) ** 2),
        ("dot v v", "uint32", [2**32 - 1, 2**32 - 1], 2 * (2**32 - 1) ** 2),
        ("dot v v", "uint64", [2**63 + 2**32 - 1, 3], (2**63 + 2**32 - 1) ** 2 + 9),
    ],
)
def test_a_total_that_does_not_fit_is_still_exact(run_cell, device, call, type, elements, total):
    cell = f"let v : {type} vector = [| {'; '.join(map(str, elements))} |]\nprint ({call})"
    ran = run_cell(cell, device=device["selector"])
    assert f"error: the total, {total}, does not fit in `{type}`" in ran.stderr
