"""The built-in CPU beside OpenCL and NumPy on the same processor, and how its time and memory grow.

OpenCL runs the same Sarek, and also the hand-written C of kernels/. Times are the devices' own, the least of
several turns, and results must agree.
"""

import argparse
import statistics
import time
import timeit
from pathlib import Path

import numpy as np
import psutil
from client import Kernel, started

KERNELS = Path(__file__).parent / "kernels"
TURNS = 7
# The side that each of kernels/ is scaled by.
SIDES = {"add": 4096, "mandelbrot": 2048, "tiled_product": 2048}
# These have no C beside them.
SAREK = {
    "sum": "let v = random (4096 * 4096)\nlet got = zeros 1\nlet ours () = got.(0) <- sum v",
    "network": (KERNELS.parent / "network.sarek").read_text(),
}
CHAINS = [
    "map2 (+.) a b",
    "sum a",
    "scan (+.) 0. a",
    "filter (fun x -> x > 0.5) a",
    "histogram ~bins:256 ~range:(0, 1) a",
]


def milliseconds(kernel: Kernel, device: str, code: str) -> float:
    return sum(bar.milliseconds for bar in kernel.run(f"%%sarek --device {device}\n{code}").kernels)


def compare(kernel: Kernel, opencl: str, name: str) -> list[float]:
    sides = [("cpu", "ours"), (opencl, "ours")]
    if name in SIDES:
        kernel.run(
            f"%%opencl --device {opencl}\n" + (KERNELS / "opencl.h").read_text() + (KERNELS / f"{name}.c").read_text()
        )
        sides.append((opencl, "theirs"))
    source = f"let side = {SIDES[name]}\n" + (KERNELS / f"{name}.sarek").read_text() if name in SIDES else SAREK[name]
    kernel.run(f"%%sarek --quiet --device cpu\n{source}")
    turns = [[milliseconds(kernel, device, f"{side} ()") for device, side in sides] for _ in range(TURNS)]
    totals = [
        kernel.run(f"%%sarek --quiet --device {own}\nours ()\nprint (sum (map float64 got))") for own in ("cpu", opencl)
    ]
    on_the_cpu, on_opencl = (float(total.stream()) for total in totals)
    if abs(on_the_cpu - on_opencl) > 1e-3 * on_opencl:
        raise RuntimeError(f"{name}: {on_the_cpu} is not {on_opencl}")
    return [min(times) for times in zip(*turns, strict=True)]


def product_beside_numpy(kernel: Kernel, side: int = 1024) -> None:
    """Each has the cores to itself: the pause lets the other's threads stop spinning."""
    a = np.arange(side * side, dtype=np.float32).reshape(side, side) % 7
    kernel.run(f"%%sarek --device cpu\nlet a = init ({side}, {side}) (fun (r, c) -> float ((r * {side} + c) mod 7))")
    ours, theirs = [], []
    for _ in range(TURNS):
        time.sleep(0.2)
        ours.append(min(milliseconds(kernel, "cpu", "let c = matmul a a") for _ in range(3)))
        theirs.append(min(timeit.repeat(lambda: a @ a, number=1, repeat=3)) * 1e3)
    total = int(kernel.run("%%sarek --quiet --device cpu\nprint (sum (map int64 c))").stream())
    if total != (a @ a).sum(dtype=np.int64):
        raise RuntimeError("the products differ")
    spoc, numpy = statistics.median(ours), statistics.median(theirs)
    print(f"matmul of {side}³: {spoc:.1f} ms, {numpy / spoc:.2f}× the speed of NumPy ({numpy:.1f})\n")


def growth(power: int) -> None:
    with started(env={"SPOC_DEVICE": "cpu"}) as kernel:
        kernel.settle()
        kernel.run(f"%%sarek --quiet\nlet a, b = random {1 << power}, random {1 << power}")
        times = [min(milliseconds(kernel, "cpu", f"ignore ({chain})") for _ in range(3)) for chain in CHAINS]
        processes = psutil.Process(kernel.manager.provisioner.pid).children()  # type: ignore[union-attr]
        statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in processes]
        peak = max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) * 1024
    print(
        f"2^{power}" + "".join(f"{time * 1e6 / (1 << power):11.2f}" for time in times) + f"{peak / (1 << power):11.1f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opencl", default="opencl", help="the OpenCL device")
    parser.add_argument("--powers", type=int, nargs="*", default=[24, 26, 28], help="of two, for the growth")
    arguments = parser.parse_args()
    with started() as kernel:
        kernel.settle()
        product_beside_numpy(kernel)
        rows = {name: compare(kernel, arguments.opencl, name) for name in [*SIDES, *SAREK]}
    print(f"{'ms':16}{'built in':>10}{'OpenCL':>10}{'OpenCL C':>10}")
    for name, times in rows.items():
        print(f"{name:16}" + "".join(f"{time:10.2f}" for time in times))
    for label, column in (("the same Sarek", 1), ("C, where there is any", -1)):
        speed = statistics.geometric_mean(times[column] / times[0] for times in rows.values())
        print(f"the built-in CPU has {speed:.2f}× the speed of OpenCL running {label}")
    print(
        "\nns, and peak bytes, for each element\n    " + "".join(f"{own.split()[0]:>11}" for own in [*CHAINS, "memory"])
    )
    for power in arguments.powers:
        growth(power)


if __name__ == "__main__":
    main()
