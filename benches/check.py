"""`--check` beside Oclgrind's race detection, on a tiled matrix product. Each time is that of a whole `spoc run`."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from client import SPOC

DRIVER = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
PRODUCT = (Path(__file__).parent / "kernels/tiled_product.sarek").read_text().split("let n = ")[0]


def seconds(folder: Path, kernel: str, side: int, flags: list[str], wants_a_race: bool) -> float:
    matrix = f"zeros2 {side} {side}"
    (folder / "cell.sarek").write_text(f"{kernel}let c = {matrix}\nrun tiled_product ({matrix}) ({matrix}) c ~over:c")
    env = os.environ | {"OCL_ICD_VENDORS": str(folder), "OCLGRIND_DATA_RACES": "1"}
    began = time.perf_counter()
    ran = subprocess.run([SPOC, "run", *flags, "cell.sarek"], cwd=folder, env=env, capture_output=True, text=True)
    if ("data race" in ran.stderr) != wants_a_race or (ran.returncode != 0 and not wants_a_race):
        raise RuntimeError(ran.stderr[:2000])
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=192, help="a multiple of 16")
    side = parser.parse_args().side
    sides = [["--check"], ["--device", "opencl", "--unchecked"]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "oclgrind.icd").write_text(f"{DRIVER}\n")
        for flags in sides:
            seconds(folder, PRODUCT.replace("block_barrier ();", ""), 16, flags, wants_a_race=True)
        turns = [[seconds(folder, PRODUCT, side, flags, wants_a_race=False) for flags in sides] for _ in range(3)]
    ours, theirs = (min(times) for times in zip(*turns, strict=True))
    print(f"{side} × {side}: --check {ours:.3f} s, Oclgrind {theirs:.1f} s, {theirs / ours:.0f}× as fast")


if __name__ == "__main__":
    main()
