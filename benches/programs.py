"""Programs made of several skeletons, and the Fourier transform, beside `torch.compile` and cuFFT on a CUDA device."""

from functools import partial

import cupy as cp
import torch
from beside_peers import Workload, noise, on_the_gpu, print_table
from torch.nn import functional

HEIGHT, WIDTH = 32768, 4096
INPUTS = f"""
let m, gain, bias = view (-1, {WIDTH}) (noise {HEIGHT * WIDTH} 0), noise {WIDTH} 1, noise {WIDTH} 2
let z = view (-1, {WIDTH}) (map2 (fun re im -> {{ re; im }}) (noise {WIDTH**2} 0) (noise {WIDTH**2} {WIDTH**2}))

let softmax m =
  let top = reduce_rows max neg_infinity m in
  let powers = mapi2 (fun r _ x -> exp (x -. top.(r))) m in
  let totals = reduce_rows (+.) 0. powers in
  mapi2 (fun r _ x -> x /. totals.(r)) powers

let layer_norm m =
  let mean_of m = map (fun total -> total /. float (cols m)) (reduce_rows (+.) 0. m) in
  let mean = mean_of m in
  let centred = mapi2 (fun r _ x -> x -. mean.(r)) m in
  let scale = map (fun variance -> rsqrt (variance +. 1e-5)) (mean_of (map (fun x -> x *. x) centred)) in
  mapi2 (fun r c x -> x *. scale.(r) *. gain.(c) +. bias.(c)) centred
"""


def workloads() -> list[Workload]:
    m = torch.as_tensor(noise(HEIGHT * WIDTH, 0), device="cuda").view(-1, WIDTH)
    gain, bias = (torch.as_tensor(noise(WIDTH, salt), device="cuda") for salt in (1, 2))
    z = (noise(WIDTH**2, 0) + 1j * noise(WIDTH**2, WIDTH**2)).astype(cp.complex64).reshape(-1, WIDTH)
    rows = {"softmax": lambda x: x.softmax(1), "layer_norm": lambda x: functional.layer_norm(x, (WIDTH,), gain, bias)}
    peers = {
        name: {"torch.compile": partial(torch.compile(own), m), "PyTorch": partial(own, m)}
        for name, own in rows.items()
    }
    transform = partial(torch.fft.fft, torch.as_tensor(z, device="cuda"))
    return [
        Workload("softmax", "softmax m", {**peers["softmax"]}, 0.97, "samples"),
        Workload("layer norm", "layer_norm m", {**peers["layer_norm"]}, 0.97, "samples", atol=1e-5),
        Workload("fft", "fft z", {"cuFFT": transform}, 0.85, "complex samples", atol=1e-4),
    ]


if __name__ == "__main__":
    with on_the_gpu(INPUTS) as kernel:
        print_table(kernel, workloads())
