"""Work joins the caller's CUDA stream."""

import numpy as np
import pytest
import spoc
import torch
from libraries import SCALE, needs_cuda

pytestmark = needs_cuda
scale, double = spoc.sarek(SCALE), spoc.sarek("fun v -> map (fun x -> x +. x) v")
LONG_SLEEP = 200_000_000


def test_a_proved_call_does_not_wait():
    x = torch.ones(1000, device="cuda")
    scale(2, double(x))
    torch.cuda._sleep(5 * LONG_SLEEP)
    scale(2, x)
    y = double(x)
    assert not torch.cuda.current_stream().query()
    assert y.sum().item() == 4000


@pytest.mark.parametrize("labels", [{}, {"queue": 3}])
def test_pytorch_s_side_streams(labels):
    x = torch.zeros(1 << 20, device="cuda")
    scale(1, x, **labels), double(x)
    later, vector = spoc.sarek("fun () -> sum x", x=x), spoc.sarek("make 4 1.")
    shared = torch.from_dlpack(vector)
    for step in range(1, 4):
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(LONG_SLEEP)
            x.fill_(step)
            scale(3, x, **labels)
            assert double(x)[-1].item() == 6 * step
            torch.cuda._sleep(LONG_SLEEP)
            x.fill_(step)
            assert later() == step << 20
            torch.cuda._sleep(LONG_SLEEP)
            shared.fill_(step)
            assert torch.from_dlpack(double(vector)).tolist() == [2 * step] * 4


def test_cupy_s_side_streams_may_be_destroyed():
    cupy = pytest.importorskip("cupy")
    spin = cupy.RawKernel(
        'extern "C" __global__ void k(long long n) { for (auto t = clock64(); clock64() < t + n;); }', "k"
    )
    x, other = cupy.zeros(1 << 20, np.float32), torch.ones(1 << 20, device="cuda")
    add = spoc.sarek("fun a b -> map2 (+.) a b")
    for step in range(1, 4):
        with cupy.cuda.Stream(non_blocking=True):
            spin((1,), (1,), (np.int64(LONG_SLEEP),))
            x.fill(step)
            scale(3, x)
            assert double(x)[-1].item() == 6 * step
            spin((1,), (1,), (np.int64(LONG_SLEEP),))
            x.fill(step)
            assert add(other, x)[-1].item() == step + 1


def test_jax_s_pending_work():
    jnp = pytest.importorskip("jax.numpy")
    square = jnp.ones((4096, 4096))
    for _ in range(3):
        assert float((double(square @ square @ square) + 1)[-1, -1]) == 2 * 4096**2


def test_a_wild_kernel_in_c_does_not_spoil_pytorch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = 'extern "C" __global__ void poke(float* v, long long at) { v[at] = 5; }'
    (tmp_path / "poke.cu").write_text(source)
    poke = spoc.sarek('external poke : float32 vector -> int64 -> unit = "poke" "poke"\npoke')
    x = torch.zeros(2, device="cuda")
    poke(x, 1)
    with pytest.raises(spoc.Error):
        poke(x, 1 << 40)
    scale(2, x)
    poke(x, 0)
    assert x.tolist() == [5, 10]
