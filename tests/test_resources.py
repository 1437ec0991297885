"""What a long notebook uses up: descriptors, a job's memory, a driver's stack, and its store of kernels."""

import os
import re
import resource
from pathlib import Path

import pytest
from client import SPOC_COMMAND, launched, started
from family import descendants, eventually, footprint
from harness import devices
from mock_drivers import pocl


def prints(kernel, code):
    return kernel.run(f"%%sarek --quiet\n{code}").stream().strip()


@pytest.mark.parametrize("device", devices())
def test_many_small_vectors_need_few_descriptors(device, tmp_path):
    few = min(512, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    command = ["sh", "-c", f'ulimit -n {few} && exec "$@"', "-", *SPOC_COMMAND]
    with launched(command, {"SPOC_DEVICE": device["selector"]}, tmp_path) as kernel:
        kernel.client.wait_for_ready(timeout=60)
        prints(kernel, "let touched k = let v = zeros 2 in v.(0) <- k; v\nignore (touched 0)")
        _, descriptors = footprint(kernel)
        prints(kernel, "\n".join(f"let v{k} = touched {k}" for k in range(20_000)))
        assert footprint(kernel)[1] <= descriptors + 8
        code = 'save "v.npy" v19999\nprint (v7.(0), v7.(1), sum (load "v.npy" : int32 vector))'
        assert prints(kernel, code) == "(7, 0, 19999)"


@pytest.mark.parametrize("device", devices())
def test_memory_that_is_used_again_starts_as_zeros(run_cell, device):
    loop = "for k = 1 to 60 do let n = 1 + k * k * k in let v = zeros n in"
    code = (
        f"{loop} assert (v.(0) = 0 && v.(n - 1) = 0 && v.(n / 2) = 0); fill v 7; assert (v.(n - 1) = 7) done; print 1"
    )
    assert run_cell(code, device=device["selector"]).stdout == "1\n"


@pytest.fixture
def job():
    """A control group of 1 GiB with an unlimited one inside it, as Slurm makes. Gives the inner one."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    groups = {controllers: group for _, controllers, group in lines}
    root, limit = ("memory", "memory.limit_in_bytes") if "memory" in groups else ("", "memory.max")
    outer = Path(f"/sys/fs/cgroup/{root}/{groups.get(root, '')}/spoc-test-{os.getpid()}")
    try:
        (outer / "step").mkdir(parents=True)
        (outer / limit).write_text(str(1 << 30))
    except OSError:
        pytest.skip("it needs to make a control group with a limit on memory")
    else:
        yield outer / "step"
    finally:
        for folder in filter(Path.exists, (outer / "step", outer)):
            eventually(lambda folder=folder: not (folder / "cgroup.procs").read_text())
            folder.rmdir()


@pytest.mark.parametrize("selector", ["cpu", pocl() or pytest.param(None, marks=pytest.mark.skip("it needs PoCL"))])
def test_a_job_s_limit_gives_a_refusal(job, selector):
    command = ["sh", "-c", f'echo $$ >{job}/cgroup.procs && exec "$@"', "-", *SPOC_COMMAND]
    with launched(command, {"SPOC_DEVICE": selector, "PATH": "/usr/bin:/bin"}) as kernel:
        kernel.client.wait_for_ready(timeout=60)
        prints(kernel, "let kept = make 5 1")
        error = kernel.execute("%%sarek\nlet huge = make 270_000_000 1").error
        assert re.search("no room for 1.006 GiB on .*: it has 1 GiB", error)
        many = "\n".join(f"let v{k} = make 5_000_000 1" for k in range(60))
        assert "no room for 19.07 MiB" in kernel.execute(f"%%sarek\n{many}").error
        assert prints(kernel, "print (kept.(4), v9.(4_999_999))") == "(1, 1)"


@pytest.mark.parametrize("device", devices())
def test_local_arrays_of_8_mib_in_a_block(run_cell, device):
    code = """let v = iota 512
let k = kern v ->
  let a = local 4096 in
  let t = thread_idx_x in
  for j = 0 to 4095 do a.(j) <- j + v.(t) done;
  block_barrier ();
  v.(t) <- a.((v.(t) * 7) mod 4096)
run k v ~block:512
print v.(511)"""
    assert run_cell(code, device=device["selector"]).stdout == f"{511 * 7 + 511}\n"


@pytest.mark.skipif(not pocl(), reason="it needs PoCL")
def test_local_arrays_that_no_stack_holds_are_refused(run_cell):
    arrays = "".join(f"let a{k} = local 4096 in a{k}.(v.(0)) <- 1; " for k in range(9))
    code = f"run (kern v -> {arrays} v.(1) <- {' + '.join(f'a{k}.(v.(1))' for k in range(9))}) (zeros 2) ~block:1024"
    assert re.search(r"\d+ bytes of local arrays in a block, and the limit", run_cell(code, device=pocl()).stderr)


def test_a_worker_that_has_loaded_a_thousand_kernels_is_replaced():
    with started({"SPOC_DEVICE": "cpu"}) as kernel:
        prints(kernel, "let v = make 1 0\nlet add = kern v -> v.(0) <- v.(0) + 1")
        workers = set(descendants(kernel, "worker"))
        # Each size of block is a kernel of its own.
        each = "run add v ~block:1; run (kern v -> if thread_idx_x = 0 then v.(0) <- v.(0) + 1) v ~block:n"
        assert prints(kernel, f"for n = 1 to 1010 do {each} done; print v") == "2020"
        assert len(workers - set(descendants(kernel, "worker"))) == 1
