"""The skeletons that know of shapes agree with NumPy, at every rank and along every axis."""

import itertools

import pytest
import skeleton_models_for_axes as models
import skeleton_models_for_types as flat
from number_types import NUMBERS
from skeleton_plans import ROUNDS, batches
from skeleton_settings import settings
from skeleton_trials import Modelled, Trial, check

# Each rank has empty or single sizes, odd ones, and a last axis that a GPU's wide accesses divide.
SHAPES = [
    [(0,), (1,), (37,), (64,)],
    [(0, 3), (3, 0), (1, 1), (5, 7), (33, 48)],
    [(2, 0, 3), (3, 5, 7), (4, 1, 24), (2, 3, 32)],
    [(2, 3, 1, 5), (3, 2, 5, 12)],
    [(2, 3, 2, 3, 5), (2, 1, 3, 2, 8)],
    [(3, 2, 0, 2, 1, 2), (2, 3, 2, 1, 3, 5), (2, 2, 3, 2, 2, 16)],
]
ONE_OF_EACH_SIZE = ["int8", "bfloat16", "uint32", "float64"]
# The model of `random` does not know the stream of `float64`.
SHORT_FLOATS = ["float16", "bfloat16", "float32"]


def at_every_rank(model, least_rank=1, types=NUMBERS):
    """The shapes take the types in turn, from a place that depends on the model."""
    shapes = [shape for of_a_rank in SHAPES[least_rank - 1 :] for shape in of_a_rank]
    turns = itertools.count(len(model.__name__), 5)
    return [Trial(model, types[next(turns) % len(types)], [shape]) for shape in shapes]


def moving(model):
    """Wide accesses to elements of each size, the built-in CPU's own division, and a vector with wide stores."""
    wide = [Trial(model, type, [(3, 5, 48)]) for type in ONE_OF_EACH_SIZE]
    return [*wide, Trial(model, "int16", [(2, 3, 4099)]), Trial(model, "float16", [(19, 48, 1104)])]


GROUPS = {
    "making": [
        *at_every_rank(models.init),
        *moving(models.init),
        *at_every_rank(models.make_and_zeros),
        *at_every_rank(flat.random, types=SHORT_FLOATS),
        *at_every_rank(flat.random_normal, types=SHORT_FLOATS),
        *at_every_rank(models.view),
        *at_every_rank(models.part, 2),
    ],
    "slices": [
        trial
        for model in (models.slice_, models.concat, models.gather_along)
        for trial in at_every_rank(model) + moving(model)
    ],
    "permutations": [
        *at_every_rank(models.permute),
        *moving(models.permute),
        *at_every_rank(flat.transpose, 2),
        *at_every_rank(models.chain),
        # These have whole tiles and broken ones, in several matrices.
        *(Trial(models.permute, type, [(70, 3, 65)]) for type in ONE_OF_EACH_SIZE),
        *(Trial(flat.transpose, type, [(3, 70, 65), (2, 2, 64, 32)]) for type in ONE_OF_EACH_SIZE),
        Trial(models.permute, "uint16", [(2, 24, 25, 23), (23, 1, 2, 24, 2, 25)]),
    ],
    "folds": [
        *at_every_rank(models.reduce_axis),
        *at_every_rank(models.best_in_rows, 2),
        # A long line is cut into pieces, and on a GPU a warp shares a row.
        *(Trial(models.reduce_axis, type, [(2, 600, 3), (3, 2, 2064)]) for type in ONE_OF_EACH_SIZE),
        *(Trial(models.best_in_rows, type, [(70, 33), (2, 2, 2064), (3, 1301)]) for type in ONE_OF_EACH_SIZE),
    ],
    "scans": [
        *at_every_rank(models.scan_along),
        # Lines that cross tiles, and then enough lines side by side for a GPU to give each a thread.
        *(Trial(models.scan_along, type, [(2, 3001, 3), (3, 3, 2800)]) for type in ONE_OF_EACH_SIZE),
    ],
    "sorts": [
        *at_every_rank(models.sort_along),
        # A line of up to 64 is sorted by counting, and a longer one by digits.
        *(Trial(models.sort_along, type, [(64, 65), (2, 1500, 3), (1, 70, 1)]) for type in ONE_OF_EACH_SIZE),
        # These lines are too many to number in 16 bits.
        Trial(models.sort_along, "int8", [(65_537, 65)]),
    ],
    "stencils": [
        *at_every_rank(models.stencil3, 3),
        *moving(models.stencil3),
        # The first is narrower than a radius, and the second ends in a part of a thread's planes.
        Trial(models.stencil3_with_every_radius_and_edge, "int32", [(2, 1, 2), (9, 11, 12)]),
        *(Trial(models.stencil3, type, [(5, 19, 133), (8, 3, 528)]) for type in ONE_OF_EACH_SIZE),
        # The built-in CPU takes the rims of these apart.
        Trial(models.stencil3_with_every_radius_and_edge, "int32", [(2, 33, 35, 34)]),
        Trial(models.stencil2_with_every_radius_and_edge, "int32", [(3, 70, 101)]),
        # Each item of a batch has its own edges, also where it ends in a part of a tile.
        Trial(models.stencil3, "float32", [(3, 6, 9, 40), (0, 2, 2, 2), (2, 0, 2, 2), (2, 2, 0, 2)]),
        Trial(flat.stencil2, "float32", [(3, 5, 7), (2, 2, 19, 300), (2, 2, 3, 2, 2, 16), (0, 2, 32), (2, 0, 32)]),
    ],
    # With no axis named, skeletons stay flat, or fold the leading axes into rows.
    "without_an_axis": [
        Trial(model, type, [(3, 5, 7), (2, 2, 3, 2, 2, 16)])
        for model in (flat.scan, flat.sort, flat.gather, flat.reduce_rows_and_cols, flat.mapi2_and_init2)
        for type in ("int32", "float32")
    ],
}

SAMPLE = [
    Trial(models.init, "uint16", [(2, 3, 2, 1, 3, 5)]),
    Trial(models.make_and_zeros, "int8", [(2, 3, 1, 5)]),
    Trial(flat.random, "float16", [(2, 3, 2, 3, 5)]),
    Trial(models.view, "int64", [(37,)]),
    Trial(models.part, "uint8", [(3, 5, 7)]),
    Trial(models.slice_, "float64", [(3, 2, 5, 12)]),
    Trial(models.concat, "bfloat16", [(2, 3, 2, 3, 5)]),
    Trial(models.gather_along, "uint64", [(5, 7)]),
    Trial(models.permute, "int16", [(70, 3, 65)]),
    Trial(flat.transpose, "float32", [(3, 70, 65)]),
    Trial(models.reduce_axis, "uint32", [(2, 600, 3)]),
    Trial(models.best_in_rows, "float16", [(3, 1301)]),
    Trial(models.scan_along, "int8", [(70, 33)]),
    Trial(models.sort_along, "bfloat16", [(65, 3)]),
    Trial(models.stencil3, "int32", [(5, 19, 133), (2, 5, 19, 133)]),
    Trial(flat.stencil2, "int32", [(3, 11, 40)]),
]


@pytest.mark.parametrize("round", ROUNDS)
@pytest.mark.parametrize(("setting", "trials"), batches(GROUPS, SAMPLE))
def test_skeletons_agree_with_numpy(setting, trials, round, tmp_path):
    check(trials, setting, tmp_path, round)


@pytest.mark.parametrize("mistake", [lambda v: v.ravel(), lambda v: v[::-1]], ids=["shape", "elements"])
def test_that_comparison_can_fail(mistake, tmp_path):
    def wrong_model(draw, shape):
        v = draw.vector(shape)
        yield Modelled(f"copy {v}", mistake(v.values))

    built_in_cpu = next(setting for setting in settings() if setting.name == "cpu:0")
    with pytest.raises(AssertionError, match=r"copy \(.*\n"):
        check([Trial(wrong_model, "bfloat16", [(3, 5)])], built_in_cpu, tmp_path)


def test_the_sample_meets_every_type_and_rank():
    assert {trial.type for trial in SAMPLE} == set(NUMBERS)
    assert {len(shape) for trial in SAMPLE for shape in trial.shapes} == set(range(1, 7))
