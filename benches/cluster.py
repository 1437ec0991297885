"""Weak scaling beside the same programs in mpi4py with NumPy; and one rank on a GPU, beside the GPU itself.

Usage: cluster.py [RANKS ...], or cluster.py gpu. mpi4py must suit the `mpirun` on the path.
Each rank has one core and 2048 × 2048 elements, or SPOC_BENCH_SIDE squared.
Efficiency is the time on one rank over the time on several.
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
from client import Kernel, started

HERE = Path(__file__).parent
LAUNCHER = os.environ.get("SPOC_BENCH_LAUNCHER", "mpirun --bind-to core")
SIDE, GPU_SIDE, ROUNDS = int(os.environ.get("SPOC_BENCH_SIDE", 2048)), 4096, 3
STEPS = {"stencil": 50, "gradient": 25, "means": 3}
STEPS_ON_A_GPU = {"stencil": 4000, "gradient": 1000, "means": 400}
# A checksum, and milliseconds for a step.
Result = tuple[float, float]


def median(printed: str, steps: int) -> Result:
    """The first round compiles, and is left out."""
    rounds = [[float(word) for word in line.split()] for line in printed.splitlines()[1:]]
    return rounds[0][0], statistics.median(seconds for _, seconds in rounds) * 1e3 / steps


def in_spoc(kernel: Kernel, device: str, name: str, size: tuple[int, int], steps: int) -> Result:
    code = f'let checksum, seconds = {name}_steps {size} {steps} in printf "%g %g\\n" checksum seconds'
    return median(
        kernel.run(f"%%sarek --quiet --device {device}\nfor _ = 0 to {ROUNDS} do {code} done").stream(), steps
    )


def in_mpi4py(ranks: int, name: str) -> Result:
    arguments = ["-n", ranks, sys.executable, HERE / "cluster_peers.py", name, SIDE, SIDE, STEPS[name], 1 + ROUNDS]
    env = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return median(subprocess.check_output([*LAUNCHER.split(), *map(str, arguments)], text=True, env=env), STEPS[name])


def weak_scaling(kernel: Kernel, counts: list[int]) -> None:
    print("ranks  program   ms a step: spoc  mpi4py  speed   efficiency: spoc  mpi4py  ratio")
    first: dict[str, tuple[float, float]] = {}
    for ranks in counts:
        kernel.run(f'%cluster start -n {ranks} --on cpu --launcher "{LAUNCHER}"')
        ours = {name: in_spoc(kernel, "mpi", name, (SIDE * ranks, SIDE), steps) for name, steps in STEPS.items()}
        kernel.run("%cluster stop")
        for name, (checksum, own) in ours.items():
            wanted, theirs = in_mpi4py(ranks, name)
            np.testing.assert_allclose(checksum, wanted, rtol=0.02, err_msg=name)
            alone = first.setdefault(name, (own, theirs))
            a, b = alone[0] / own, alone[1] / theirs
            print(
                f"{ranks:5}  {name:9}{own:16.2f}{theirs:8.2f}{theirs / own:6.2f}×{a:19.2f}{b:8.2f}{a / b:6.2f}×",
                flush=True,
            )


def one_rank_on_a_gpu(kernel: Kernel) -> None:
    kernel.run(f'%cluster start -n 1 --on cuda --launcher "{LAUNCHER}"')
    for name, steps in STEPS_ON_A_GPU.items():
        plain, rank = (in_spoc(kernel, device, name, (GPU_SIDE, GPU_SIDE), steps) for device in ("cuda", "mpi"))
        np.testing.assert_allclose(rank[0], plain[0], rtol=1e-3, err_msg=name)
        print(f"{name:9} GPU {plain[1] * 1e3:7.1f} µs a step, one rank {rank[1] * 1e3:7.1f}: {plain[1] / rank[1]:.3f}×")
    kernel.run("%cluster stop")


def main() -> None:
    with started(env={"SPOC_DEVICE": "cpu"}) as kernel:
        kernel.settle()
        kernel.run(f"%%sarek --quiet\n{(HERE / 'cluster.sarek').read_text()}")
        if sys.argv[1:] == ["gpu"]:
            one_rank_on_a_gpu(kernel)
        else:
            most = len(os.sched_getaffinity(0))
            weak_scaling(kernel, [int(own) for own in sys.argv[1:]] or [own for own in (1, 2, 4, 8, 16) if own <= most])


if __name__ == "__main__":
    main()
