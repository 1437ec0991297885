"""What a wild write, or an interrupt of an endless kernel in C, costs a notebook that has 40 GiB only on its GPU.

A second notebook uses the same GPU throughout. Each time is the worst of three, as a Jupyter client sees it.
"""

import time

from client import Kernel, Outcome, started
from interrupts import interrupt

NAMES = [f"large{k}" for k in range(5)]
KERNELS = """%%cuda
__global__ void address_of(const int* v, long* out) { *out = (long)v; }
__global__ void put(int* v, long i) { v[i] = 666; }
__global__ void endless(volatile int* v) { while (v[0] == 1) v[1] = 2; }
"""
MAKE = "\n".join(f"let {name} = init 2_147_483_647 (fun i -> i * {2 * k + 3})" for k, name in enumerate(NAMES))
HELPERS = """let v = make 4 1
let checksum own = reduce (+) 0 (mapi (fun i x -> x * (i lor 1)) own)
let address own = let out = zeros 1 in run address_of own out ~grid:1 ~block:1; out.(0)
"""
CHECKSUMS = "%%sarek --quiet\n" + "\n".join(f"print (checksum {name})" for name in NAMES)


def wild_write(kernel: Kernel) -> Outcome:
    return kernel.execute("%sarek run put v ((address large2 - address v) / 4L + 12345L) ~grid:1 ~block:1")


def endless_kernel(kernel: Kernel) -> Outcome:
    return interrupt(kernel, "%sarek run endless v ~grid:1000", after=0.2)[0]


def main() -> None:
    with started({"SPOC_DEVICE": "cuda"}) as kernel, started({"SPOC_DEVICE": "cuda"}) as other:
        print(kernel.run("%device").shown)
        kernel.run(KERNELS)
        kernel.run(f"%%sarek --quiet\n{HELPERS}{MAKE}")
        other.run("%sarek let theirs = make 100_000_000 1")
        checksums = kernel.run(CHECKSUMS).stream()
        for what, mishap in {"a wild write": wild_write, "an endless kernel": endless_kernel}.items():
            worst = 0.0
            for _ in range(3):
                assert "was reset" in mishap(kernel).error
                began = time.perf_counter()
                assert kernel.run(CHECKSUMS).stream() == checksums
                worst = max(worst, time.perf_counter() - began)
                assert other.run("%sarek print (sum theirs)").stream() == "100000000\n"
            print(f"after {what}, the next cell checks all 40 GiB in {worst * 1e3:.0f} ms", flush=True)


if __name__ == "__main__":
    main()
