"""`fft` and `ifft` beside NumPy's, which work in 64 bits."""

import numpy as np
import pytest
from skeleton_settings import settings

# Powers of two, small factors, and primes; in one block, in passes, and by convolving.
FEW = [(3, 1), (5, 8), (2, 360), (4096,), (2, 3, 17), (2, 12_288), (0, 4), (4, 0)]
MORE = [(n,) for n in (2, 3, 4, 7, 11, 13, 16, 32, 143, 1000, 2048, 2049, 4095, 5003, 1 << 16, 30_030)] + [(300, 20)]


def error(got, want):
    return np.linalg.norm(got - want) / np.linalg.norm(want) if want.size else 0


@pytest.mark.parametrize("setting", [setting.param() for setting in settings()])
def test_transforms_agree_with_numpy(setting, tmp_path):
    shapes = FEW + MORE * (not setting.compiles_slowly and not (setting.is_on_a_gpu and setting.flag))
    draw, inputs, lines = np.random.default_rng(3).standard_normal, [], []
    for number, shape in enumerate(shapes):
        inputs.append((draw(shape) + 1j * draw(shape)).astype(np.complex64))
        np.save(tmp_path / f"{number}.npy", inputs[-1])
        names = ["fft", "ifft"] if shape in FEW else ["fft"]
        lines += [f'save "{name}{number}.npy" ({name} (load "{number}.npy"))' for name in names]
    (tmp_path / "cell.sarek").write_text("\n".join(lines))
    setting.run(tmp_path, "cell.sarek")

    for number, v in enumerate(inputs):
        for name in ["fft", "ifft"] if v.shape in FEW else ["fft"]:
            got = np.load(tmp_path / f"{name}{number}.npy")
            assert (got.shape, got.dtype) == (v.shape, np.complex64)
            assert error(got, getattr(np.fft, name)(v.astype(complex)) if v.size else v) < 5e-7, (name, v.shape)


def test_a_complex_type_of_the_user_s_is_not_the_built_in_one(run_cell):
    ran = run_cell("type complex32 = { re : float64; im : float64 }\nfft [| { re = 1.; im = 0. } |]")
    assert "error: expected `complex32 vector`, found `complex32 vector`" in ran.stderr
