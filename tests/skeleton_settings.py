"""The ways in which the tests run skeletons. The library's own indices are checked only under `--keep-checks`."""

from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import WRAPPER, clusters, devices, spoc


@dataclass(frozen=True)
class Setting:
    name: str
    # It is None if no device of this kind is present.
    device: dict | None
    tuning: str | None = None
    flag: str | None = None
    marks: tuple = ()

    @property
    def is_watched(self) -> bool:
        return self.flag == "--check"

    @property
    def is_on_a_gpu(self) -> bool:
        return bool(self.device and self.device["gpu"])

    @property
    def ranks(self) -> int:
        return (self.device or {}).get("ranks", 0)

    @property
    def compiles_slowly(self) -> bool:
        """OpenCL on a processor takes a third of a second or more for each kernel."""
        return bool(self.device and self.device["kind"] == "opencl" and not self.device["gpu"])

    def param(self, *values: object, id: str = "") -> object:
        return pytest.param(self, *values, id="-".join(filter(None, [id, self.name])), marks=self.marks)

    def run(self, folder: Path, *files: str) -> None:
        flags = filter(None, [self.tuning and f"--tune-for={self.tuning}", self.flag])
        arguments = ["--quiet", "--device", self.device["selector"], *flags, *files]
        ran = spoc("run", *arguments, cwd=folder, wrapper=WRAPPER, timeout=600)
        assert (ran.returncode, ran.stderr.count("warning")) == (0, 0), ran.stderr[-3000:]


def settings() -> list[Setting]:
    """The built-in CPU also runs what a GPU would be given, with every index checked."""
    chosen = []
    for device in devices():
        own = device.values[0]
        chosen.append(Setting(device.id, own, marks=device.marks))
        if own and own["kind"] != "opencl":
            chosen.append(Setting(f"{device.id}-checked", own, flag="--keep-checks"))
        if own and own["kind"] == "cpu":
            chosen += [Setting(f"tuned-for-{kind}", own, kind, "--keep-checks") for kind in ("cuda", "opencl")]
            chosen.append(Setting("watched", own, flag="--check"))
            chosen += [Setting(f"watched-{kind}", own, kind, "--check") for kind in ("cuda", "opencl")]
    for cluster in clusters():
        # With two ranks, the built-in CPU runs what a GPU would be given.
        tuning = "cuda" if cluster.id == "mpi-2-openmpi-cpu" else None
        chosen.append(Setting(cluster.id, cluster.values[0], tuning, marks=cluster.marks))
    return chosen
