"""Kernels that have started a cluster, and what a cell says about it."""

import contextlib
import re

import psutil
from client import started
from harness import LAUNCHERS

UNITS = {"bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


def start_line(ranks, mpi, on="cpu"):
    return f"%cluster start -n {ranks} --launcher {LAUNCHERS[mpi]} --on {on}"


@contextlib.contextmanager
def kernel_on(selector, **options):
    """The selector is a device's, or one from `harness.clusters`."""
    is_cluster = selector.startswith("mpi-")
    with started(env={"SPOC_DEVICE": "cpu" if is_cluster else selector}, **options) as kernel:
        if is_cluster:
            kernel.run(f"{start_line(*selector.split('-')[1:])}\n%device mpi")
        yield kernel


def size_in(text):
    number, unit = text.split()
    return float(number) * UNITS[unit]


def census(kernel):
    """A row for each rank: its number, host, process, device, the device's name and the memory in use."""
    return [re.split("  +", line) for line in kernel.run("%cluster").shown.splitlines()[1:]]


def processes_of(kernel):
    return [psutil.Process(int(row[2])) for row in census(kernel)]


def memory_in_use(kernel):
    return [size_in(row[5]) for row in census(kernel)]


def traffic(outcome):
    """The bytes, to four digits, and the messages."""
    size, messages = re.search(r"communication (\S+ \w+) in (\d+) message", outcome.shown).groups()
    return size_in(size), int(messages)
