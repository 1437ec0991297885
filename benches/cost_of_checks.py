"""Checked, interruptible Sarek beside the same algorithm in unchecked C, on one CUDA or OpenCL device.

Each pair is in kernels/. Both sides go through one compiler and one queue, take turns on the same inputs, and are timed
by the device's clock. Their results must agree. The last column is Sarek with `--keep-checks`, which proves nothing.
"""

import argparse
import statistics
from pathlib import Path

from client import Kernel, started

KERNELS = Path(__file__).parent / "kernels"
ROUNDS, TURNS, LAUNCHES_IN_A_TURN = 3, 3, 4


def names() -> list[str]:
    return sorted(path.stem for path in KERNELS.glob("*.sarek"))


def milliseconds(kernel: Kernel, sides: list[str], flags: str = "") -> list[float]:
    """For one launch of each side."""
    turn = "; ".join(f"for _ = 1 to {LAUNCHES_IN_A_TURN} do {side} () done" for side in sides)
    bars = kernel.run(f"%%sarek {flags}\nfor _ = 1 to {TURNS} do {turn} done").kernels
    return [bar.milliseconds / bar.launches for bar in bars]


def measure(kernel: Kernel, kind: str, name: str, side: int) -> tuple[float, float, float]:
    kernel.run(f"%%{kind}\n" + (KERNELS / f"{kind}.h").read_text() + (KERNELS / f"{name}.c").read_text())
    kernel.run(f"%%sarek --quiet\nlet side = {side}\n" + (KERNELS / f"{name}.sarek").read_text())
    kernel.run("%%sarek --quiet\nours (); theirs ()")
    rounds = [milliseconds(kernel, ["ours", "theirs"]) for _ in range(ROUNDS)]
    # Fused differently, a few points on the edge of the Mandelbrot set escape at other times.
    differs = (
        "(fun i -> if abs (float got.(i) -. float want.(i)) <= 1e-4 *. (1. +. abs (float want.(i))) then 0 else 1)"
    )
    allowed = "length got / 50" if name == "mandelbrot" else "0"
    kernel.run(f"%%sarek --quiet\nassert (sum (init (length got) {differs}) <= {allowed})")
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    return ours, theirs, milliseconds(kernel, ["ours"], "--keep-checks")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", help="as `%device` takes it, such as cuda or opencl:1")
    parser.add_argument("--side", type=int, default=8192, help="a multiple of 64, which scales every problem")
    arguments = parser.parse_args()
    with started(env={"SPOC_DEVICE": arguments.device}) as kernel:
        kind = kernel.selected_kind()
        print(kernel.run("%device").shown, f"\n{'':16}{'Sarek':>12}{'C':>12}{'time':>9}{'no proofs':>11}")
        for name in names():
            ours, theirs, kept = measure(kernel, kind, name, arguments.side)
            print(f"{name:16}{ours:9.3f} ms{theirs:9.3f} ms{ours / theirs:8.3f}x{kept / theirs:10.2f}x", flush=True)


if __name__ == "__main__":
    main()
