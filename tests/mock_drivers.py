"""Kernels whose driver is one of those in `drivers/`, for hardware and failures that a test machine lacks."""

import contextlib
import functools
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from client import started
from harness import ROOT, listing

BUILT = tempfile.TemporaryDirectory()


@functools.cache
def environment(kind):
    folder, source = Path(BUILT.name), ROOT / f"tests/drivers/{kind}.c"
    if kind == "cuda":
        # Before any real one, under each of the names that are tried.
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / "libcuda.so"], check=True)
        (folder / "libcuda.so.1").symlink_to("libcuda.so")
        return {"LD_LIBRARY_PATH": str(folder)}
    loader, shim = os.environ.get("OPENCL_DYLIB_PATH", "-l:libOpenCL.so.1"), folder / "shim.so"
    linking = ["-Wl,--no-as-needed", loader, f"-Wl,-rpath,{os.path.dirname(loader) or folder}", "-ldl"]
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", shim, *linking], check=True)
    return {"OPENCL_DYLIB_PATH": str(shim)}


def pocl():
    """Its selector, or None."""
    platforms = {own["properties"].get("platform name"): own["selector"] for own in listing()["devices"]}
    return platforms.get("Portable Computing Language")


@dataclass
class Script:
    """What the driver is told. A number is written as text, and bytes as they are."""

    folder: Path

    def tell(self, **files):
        for name, value in files.items():
            (self.folder / "new").write_bytes(value if isinstance(value, bytes) else str(value).encode())
            (self.folder / "new").rename(self.folder / name)

    @contextlib.contextmanager
    def meanwhile(self, **files):
        self.tell(**files)
        try:
            yield
        finally:
            for name in files:
                (self.folder / name).unlink()


@contextlib.contextmanager
def mocked(kind, env=None, **files):
    """A kernel that has the mock's device selected, with its `script`."""
    with tempfile.TemporaryDirectory() as folder:
        script = Script(Path(folder))
        script.tell(**files)
        own = {"MOCK_SCRIPT": folder, "SPOC_DEVICE": "cuda" if kind == "cuda" else pocl()}
        with started({**environment(kind), **own, **(env or {})}) as kernel:
            kernel.script = script
            yield kernel
