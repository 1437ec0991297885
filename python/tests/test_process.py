"""Ctrl-C, threads, `fork` and the end of the interpreter, each in a plain script."""

import re
import subprocess
import sys
from inspect import cleandoc
from pathlib import Path

import pytest
import spoc
from libraries import DEVICES, ENDLESS, SCALE, needs_cuda

START = f"""
import os, signal, threading, time, numpy as np, spoc
endless, scale = spoc.sarek({ENDLESS!r}), spoc.sarek({SCALE!r})
def ctrl_c_soon(): threading.Timer(1.5, os.kill, [os.getpid(), signal.SIGINT]).start()
"""
ARRAYS = ["np.zeros(2, np.float32)", pytest.param("__import__('torch').zeros(2, device='cuda')", marks=needs_cuda)]


def printed(script):
    ran = subprocess.run([sys.executable, "-c", START + cleandoc(script)], capture_output=True, text=True, timeout=120)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.strip()


def test_import_loads_no_other_library():
    script = "import sys, spoc; print([own for own in ('numpy', 'torch', 'IPython', 'typing') if own in sys.modules])"
    before = subprocess.check_output([sys.executable, "-c", script.replace(", spoc", "")])
    assert subprocess.check_output([sys.executable, "-c", script]) == before


def test_the_module_suits_ubuntu_22_04():
    versions = re.findall(rb"GLIBC_2\.(\d+)", Path(spoc._native.__file__).read_bytes())
    assert max(map(int, versions)) <= 35


@pytest.mark.parametrize("array", ARRAYS)
@pytest.mark.parametrize(
    "call", [*(f"endless(x, device={own!r})" for own in DEVICES), "spoc.sarek('run k x', k=endless, x=x)"]
)
def test_ctrl_c_stops_a_kernel_and_keeps_the_arrays(array, call):
    assert printed(f"""
        x = {array}
        x[0] = -1; {call}; x[0] = 0
        ctrl_c_soon()
        try: {call}; float(x[0])
        except KeyboardInterrupt: print("stopped")
        x[1] = 7; scale(2, x); print(x.tolist())""").split("\n") == ["stopped", "[0.0, 14.0]"]


@needs_cuda
def test_ctrl_c_stops_a_kernel_that_pytorch_is_waiting_for():
    assert (
        printed("""
        import torch
        x = torch.zeros(2, device="cuda")
        with spoc.queued(): x[0] = -1; endless(x); x[0] = 0
        spoc._native.begin_queued(); endless(x); ctrl_c_soon()
        try: torch.cuda.synchronize(); time.sleep(5)
        except KeyboardInterrupt: print("stopped")""")
        == "stopped"
    )


@pytest.mark.parametrize("array", ARRAYS)
def test_other_threads_run_meanwhile_and_the_end_does_not_wait(array):
    assert (
        printed(f"""
        x = {array}
        scale(2, x)
        threading.Thread(target=endless, args=[x], daemon=True).start()
        time.sleep(1.5); print("ending")""")
        == "ending"
    )


@pytest.mark.parametrize("array", ARRAYS)
def test_many_threads(array):
    assert (
        printed(f"""
        from concurrent.futures import ThreadPoolExecutor
        step = spoc.sarek("fun v -> map (fun x -> x +. 1.) v")
        def work(k):
            x = {array} + k
            for _ in range(300): x = step(x)
            return spoc.sarek("sum x", x=x)
        threading.stack_size(256 << 10)
        print(list(ThreadPoolExecutor(4).map(work, range(4))))""")
        == "[600.0, 602.0, 604.0, 606.0]"
    )


def test_a_data_loader_s_workers_call_sarek():
    assert (
        printed(
            """
        import torch
        bias = np.full(1 << 20, 2, np.float32)
        spoc.sarek("let table = sort (init 1_048_576 float)", "cpu")
        shift = spoc.sarek("fun v -> map3 (fun a b c -> a +. b *. c) v table bias", bias=bias)
        class Data(torch.utils.data.Dataset):
            def __len__(self): return 6
            def __getitem__(self, k): return shift(torch.full([1 << 20], float(k)))[:2].clone()
        for epoch in range(2):
            print(Data()[0].tolist(), torch.cat(list(torch.utils.data.DataLoader(Data(), num_workers=2))).sum().item())
        """
        ).split("\n")
        == ["[0.0, 2.0] 42.0"] * 2
    )


def test_a_fork_during_another_thread_s_call():
    assert (
        printed("""
        threading.Thread(target=endless, args=[np.zeros(2, np.float32)], daemon=True).start()
        time.sleep(0.5)
        if os.fork() == 0:
            try: scale(2, np.ones(2, np.float32))
            except spoc.Error as error: print("forked" in str(error), flush=True)
            raise SystemExit
        assert os.wait()[1] == 0""")
        == "True"
    )


def test_a_failure_that_another_thread_learns_of_is_not_lost():
    assert (
        printed("""
        x = np.zeros(2, np.float32)
        def other():
            try: scale(2, x)
            except IndexError: pass
        try:
            with spoc.queued():
                spoc.sarek("kern v -> v.(2) <- 1.")(x)
                thread = threading.Thread(target=other); thread.start(); thread.join()
        except IndexError: print("raised")""")
        == "raised"
    )
