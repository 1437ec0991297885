"""Every skeleton agrees with a sequential model, at sizes on either side of each warp, tile and level.

SPOC_TEST_SEEDS adds that many random sizes.
"""

import os
import re
from types import SimpleNamespace

import numpy as np
import pytest
from skeleton_models import MATRICES, PRELUDE, VECTORS
from skeleton_settings import settings

MORE = int(os.environ.get("SPOC_TEST_SEEDS") or 1)
LENGTHS = [0, 1, 2, 31, 33, 255, 257, 1009, 4096, 4097, 8191, 16385, 65537]
SHAPES = [(0, 3), (3, 0), (1, 1), (1, 700), (700, 1), (17, 33), (64, 256), (65, 513), (130, 31), (3, 9001), (9001, 3)]
# A GPU takes other paths from a million elements.
LONG_FOR_A_GPU, LARGE_FOR_A_GPU = 1_200_007, (1031, 1100)


def integers(random, ty, size):
    return random.integers(np.iinfo(ty).min, np.iinfo(ty).max, size, ty, endpoint=True)


def vectors(random, n):
    x, y = random.uniform(-1, 1, (2, n)).astype(np.float32)
    rare = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.1, 1e-40], np.float32)
    return {
        "x": x,
        "y": y,
        "d": random.uniform(-1, 1, n),
        "k": integers(random, np.int32, n),
        "w": integers(random, np.int64, n),
        "u": integers(random, np.uint8, n),
        "odd": np.where(random.random(n) < 0.3, random.choice(rare, n), x),
        "at": random.integers(0, max(n, 1), n, np.int32),
    }


def matrices(random, shape):
    down, across = (integers(random, np.int32, size) for size in shape)
    return {
        "m": integers(random, np.int32, shape),
        "mx": random.random(shape, np.float32),
        "down": down,
        "across": across,
    }


def loading(name, values, folder, number, start):
    """The input is a view that begins at element `start`."""
    np.save(folder / f"{name}{number}.npy", np.concatenate([np.zeros(start, values.dtype), values.ravel()]))
    view = f"sub whole {start} {values.size}"
    shaped = f"reshape {values.shape[0]} {values.shape[1]} ({view})" if values.ndim == 2 else view
    return f'let whole = load "{name}{number}.npy"\nlet {name} = {shaped}'


@pytest.mark.parametrize("setting", [setting.param() for setting in settings()])
@pytest.mark.parametrize("group", [*VECTORS, *MATRICES])
def test_skeletons_agree_with_their_models(group, setting, tmp_path):
    random = np.random.default_rng(6)
    is_gpu = setting.is_on_a_gpu or setting.tuning == "cuda" and group == "element_wise" and not setting.is_watched
    # Ranks share out a fold only if it is long.
    is_gpu = is_gpu or setting.ranks > 1
    if group in VECTORS:
        lengths = LENGTHS + random.integers(0, 100_000, MORE).tolist() + [LONG_FOR_A_GPU] * is_gpu
        cases, inputs = VECTORS[group], [(n, vectors(random, n)) for n in lengths]
    else:
        shapes = SHAPES + [tuple(random.integers(1, 400, 2)) for _ in range(MORE)] + [LARGE_FOR_A_GPU] * is_gpu
        cases, inputs = MATRICES[group], [(max(shape), matrices(random, shape)) for shape in shapes]

    lines, wanted = [PRELUDE], []
    used = set(re.findall(r"\w+", " ".join(case.expression for case in cases)))
    for number, (length, named) in enumerate(inputs):
        # An offset only adds a term to OpenCL's indices, which is not worth compiling every kernel twice.
        start = 1 if setting.compiles_slowly else number % 2
        lines += [loading(name, values, tmp_path, number, start) for name, values in named.items() if name in used]
        for case in (case for case in cases if length >= case.least_length):
            lines.append(f'save "{len(wanted)}.npy" ({case.expression})')
            wanted.append((case, length, named))
    (tmp_path / "cell.sarek").write_text("\n".join(lines))
    setting.run(tmp_path, "cell.sarek")

    for number, (case, length, named) in enumerate(wanted):
        got, want = np.load(tmp_path / f"{number}.npy"), np.asarray(case.model(SimpleNamespace(**named)))
        context = f"{case.expression} at {[values.shape for values in named.values()][0]}"
        assert got.shape == want.shape, context
        if case.slack:
            np.testing.assert_allclose(got, want, rtol=0, atol=case.slack * max(length, 1), err_msg=context)
        else:
            np.testing.assert_array_equal(got, want, err_msg=context)
