"""Builds the wheel. It holds both a program and a native module, and maturin builds only one of those by itself."""

import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import build_sdist, get_requires_for_build_sdist, get_requires_for_build_wheel

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist", "get_requires_for_build_wheel"]

MODULE = Path(__file__).parent / "spoc/_native.abi3.so"


def build_wheel(folder: str, settings: Mapping[str, Any] | None = None, metadata: str | None = None) -> str:
    """`SPOC_CARGO_FLAGS` has further flags for cargo."""
    flags = shlex.split(os.environ.get("SPOC_CARGO_FLAGS", ""))
    # With the program, so that the crates that both use are built once, with the same features.
    cargo = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics", *flags]
    built = subprocess.run([*cargo, "-p", "spoc-python", "-p", "spoc"], check=True, stdout=subprocess.PIPE, text=True)
    files = [name for line in built.stdout.splitlines() for name in json.loads(line).get("filenames", [])]
    shutil.copy(next(name for name in files if name.endswith("libspoc_python.so")), MODULE)
    # Left to itself, maturin would tag the wheel for this machine alone.
    arguments = shlex.join(["--compatibility", "pypi", *flags])
    try:
        return str(maturin.build_wheel(folder, {"build-args": arguments, **(settings or {})}, metadata))
    finally:
        MODULE.unlink()
