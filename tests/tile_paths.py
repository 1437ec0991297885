"""The ways in which the tests run tiles: on every device, and on each of CUDA's paths.

With no GPU, CUDA's paths run on the emulator in `emulator/`. It builds the generated C for the host, and acts out the
PTX instructions in it.
"""

import fcntl
import functools
import hashlib
import os
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import ROOT, WRAPPER, clusters, devices, spoc

EMULATOR = ROOT / "tests/emulator"
# The values of SPOC_TEST_GPU. Later GPUs take Ampere's path, with other amounts of shared memory.
GENERATIONS = ["none", "turing", "ampere", "hopper"]


@functools.cache
def emulator():
    """Builds the driver and NVRTC, once for all the processes of a run, and gives the variables that select them."""
    sources = sorted([*EMULATOR.glob("*.[ch]*"), *(ROOT / "tests/drivers").iterdir()])
    folder = ROOT / "target/emulator" / hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "libcuda.so.1").exists():
            build = functools.partial(subprocess.run, cwd=folder, check=True)
            build(["cc", "-shared", "-fPIC", EMULATOR / "nvrtc.c", "-o", "libnvrtc.so"])
            build(["cc", "-c", "-fPIC", ROOT / "tests/drivers/cuda.c"])
            build(
                ["c++", "-std=c++17", "-O2", "-shared", "-fPIC", *EMULATOR.glob("*.cpp"), "cuda.o", "-o", "libcuda.so"]
            )
            (folder / "libcuda.so.1").symlink_to("libcuda.so")
    command = shlex.join([sys.executable, "-S", str(EMULATOR / "build.py")])
    return {"LD_LIBRARY_PATH": str(folder), "SPOC_NVRTC": str(folder / "libnvrtc.so"), "EMULATOR_BUILD": command}


@dataclass(frozen=True)
class TilePath:
    name: str
    selector: str
    generation: str | None = None
    is_emulated: bool = False
    # PoCL runs a block as one thread, unless a launch asks for warps.
    has_one_thread: bool = False

    def run(self, folder, *arguments, is_quiet=True):
        env = os.environ | ({"SPOC_TEST_GPU": self.generation} if self.generation else {})
        with tempfile.TemporaryDirectory() as script:
            if self.is_emulated:
                Path(script, "shared_bytes").write_text(str(227 << 10))
                Path(script, "multiprocessors").write_text("3")
                env |= emulator() | {"MOCK_SCRIPT": script, "SPOC_CACHE_DIR": script}
            command = ["run", *["--quiet"] * is_quiet, "--device", self.selector, *arguments]
            return spoc(*command, cwd=folder, env=env, wrapper=() if self.is_emulated else WRAPPER, timeout=600)


def tile_paths(emulated_generations=GENERATIONS):
    paths = []
    for device in devices():
        own = device.values[0]
        if device.id.startswith("cuda"):
            named = {f"{device.id}-{generation}": generation for generation in GENERATIONS}
            paths += [
                pytest.param(TilePath(name, device.id, own), id=name, marks=device.marks) for name, own in named.items()
            ]
        else:
            path = TilePath(
                device.id, device.id, has_one_thread=bool(own and own["kind"] == "opencl" and not own["gpu"])
            )
            paths.append(pytest.param(path, id=device.id, marks=device.marks))
    emulated = [
        TilePath(f"emulated-{generation}", "cuda", generation, is_emulated=True) for generation in emulated_generations
    ]
    paths += [pytest.param(TilePath(own.id, own.id), id=own.id, marks=own.marks) for own in clusters([3])]
    return paths + [pytest.param(path, id=path.name) for path in emulated]
