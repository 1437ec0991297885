"""Each library of arrays, behind one face. One that is absent, or has no GPU, is reported as skipped."""

import importlib
import importlib.util
import os
from dataclasses import dataclass

import numpy as np
import pytest
import spoc

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
DEVICES = [device["selector"] for device in spoc.devices()]
HAS_CUDA = "cuda:0" in DEVICES
needs_cuda = pytest.mark.skipif(not HAS_CUDA, reason="there is no CUDA device")
needs_the_hub = pytest.mark.skipif(os.environ.get("HF_HUB_OFFLINE") == "1", reason="no model can be downloaded")


@dataclass(frozen=True)
class Library:
    name: str
    place: str = "cpu"

    @property
    def module(self):
        return importlib.import_module("jax.numpy" if self.name == "jax" else self.name)

    def array(self, values):
        values = np.array(values)
        return self.module.asarray(values, device=self.place) if self.name == "torch" else self.module.asarray(values)

    def floats(self, *shape):
        return self.array(np.arange(np.prod(shape), dtype=np.float32).reshape(shape))

    def param(self):
        reason = f"{self.name} is not installed" if not importlib.util.find_spec(self.name) else None
        reason = reason or ("there is no CUDA device" if self.place == "cuda" and not HAS_CUDA else None)
        return pytest.param(self, id=f"{self.name}-{self.place}", marks=[pytest.mark.skip(reason)] if reason else [])


def on_host(array):
    if hasattr(array, "detach"):
        return array.detach().cpu().resolve_conj().numpy()
    return array.get() if hasattr(array, "get") else np.asarray(array)


def address(array):
    return spoc._arrays.plain(array).describe()[1]


ON_A_GPU = [Library("torch", "cuda").param(), Library("cupy", "cuda").param()]
WRITABLE = [Library("numpy").param(), Library("torch").param(), *ON_A_GPU]
ALL = [*WRITABLE, Library("jax", "default").param()]

SCALE = "kern k v -> let i = global_thread_id in if i < length v then v.(i) <- k *. v.(i)"
ENDLESS = "kern v -> while v.(0) >= 0. do v.(1) <- 7. done"
