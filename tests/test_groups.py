"""`reduce_by_key` beside a sequential model."""

import numpy as np
import pytest
from skeleton_models import PRELUDE, composed
from skeleton_settings import settings

# The elements, the groups, the keys' type, and whether they rise.
CASES = [(0, 0, np.int32, True), (0, 3, np.int32, True), (1, 1, np.int32, True), (20_011, 900, np.int32, True)]
CASES += [(20_011, 256, np.int32, False), (70_001, 257, np.int64, False), (5000, 65_537, np.int32, False)]
# Each with a model that folds one group. Only the first commutes, and only the second has a large value.
FOLDS = {
    "reduce_by_key (+) 5 n keys (map (fun x -> x lsr 1) v)": lambda own: (own.view(np.uint32) >> 1).sum() + 5,
    "map digest (reduce_by_key compose (affine 7) n keys (map affine v))": composed,
    "reduce_by_key (fun a b -> if b land 1 = 0 then a else b) 2 n keys v": lambda own: [2, *own[own & 1 == 1]][-1],
}


@pytest.mark.parametrize("setting", [setting.param() for setting in settings()])
def test_groups_are_folded_in_order(setting, tmp_path):
    random, lines, wanted = np.random.default_rng(4), [PRELUDE], []
    for number, (count, n, ty, rises) in enumerate(CASES[3:5] if setting.compiles_slowly else CASES):
        keys, v = random.integers(0, max(n, 1), count, ty), random.integers(-(2**31), 2**31, count, np.int32)
        keys = np.sort(keys) if rises else keys
        np.savez(tmp_path / f"{number}.npz", keys=keys, v=v)
        lines += [f"let n = {n}", *(f'let {name} = load "{number}.npz" ~name:"{name}"' for name in ("keys", "v"))]
        for expression, model in FOLDS.items():
            lines.append(f'save "{len(wanted)}.npy" ({expression})')
            wanted.append(np.full(n, model(v[:0])).astype(np.int32))
            used = np.unique(keys)
            wanted[-1][used] = np.array([model(v[keys == key]) for key in used], np.int64).astype(np.int32)
    (tmp_path / "cell.sarek").write_text("\n".join(lines))
    setting.run(tmp_path, "cell.sarek")
    for number, want in enumerate(wanted):
        np.testing.assert_array_equal(np.load(tmp_path / f"{number}.npy"), want, str(number), strict=True)
