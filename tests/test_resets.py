"""A kernel in C that writes where it should not costs no other vector. The mock GPU lets this run with no real one."""

import contextlib
import os

import pytest
from client import started
from family import descendants, eventually, kill
from harness import devices
from interrupts import SPIN_IN_C, interrupt
from mock_drivers import mocked
from test_foreign import PRELUDES

# tests/drivers/cuda.c acts these out.
KERNELS = """KERNEL void address_of(GLOBAL const int* v, GLOBAL long* out) { *out = (long)v; }
KERNEL void put(GLOBAL int* v, long from, long to, int x) { for (long i = from; i < to; i++) v[i] = x; }
"""
HELPERS = """let fill_in_c v from upto x = run put v from upto x ~grid:1 ~block:1
let made n x = let v = zeros n in fill_in_c v 0L (int64 n) x; v
let address v = let out = zeros 1 in run address_of v out ~grid:1 ~block:1; out.(0)
let aim v target = let i = (address target - address v) / 4L in fill_in_c v i (i + 1L) 666
let crash v = fill_in_c v 0x1000_0000_0000L 0x1000_0000_0001L 1
"""
MOCK = {"kind": "cuda", "selector": "mock"}


@contextlib.contextmanager
def notebook(device):
    with mocked("cuda") if device is MOCK else started({"SPOC_DEVICE": device["selector"]}) as kernel:
        kernel.sarek = lambda code: kernel.execute("%%sarek --quiet\n" + code)
        kernel.prints = lambda code: kernel.run("%%sarek --quiet\n" + code).stream().strip()
        kernel.run(PRELUDES[device["kind"]] + KERNELS)
        kernel.prints(HELPERS)
        yield kernel


@pytest.fixture(
    scope="module", params=[pytest.param(MOCK, id="mock"), *(own for own in devices() if own.id != "cpu:0")]
)
def device(request):
    return request.param


@pytest.fixture(scope="module")
def kernel(device):
    with notebook(device) as kernel:
        yield kernel


@pytest.fixture
def gpu(kernel, device):
    if device["kind"] != "cuda":
        pytest.skip("only CUDA's memory outlives its worker")
    return kernel


@pytest.mark.parametrize("own", [4, 1_000_000])
@pytest.mark.parametrize("other", [4, 1_000_000])
def test_a_write_aimed_at_another_vector_does_not_change_it(kernel, device, own, other):
    kernel.prints(f"let v, target = made {own} 1, made {other} 2")
    error = kernel.sarek("aim v target").error
    assert "was reset" in error or device["kind"] != "cuda"
    assert "`target`" not in error
    assert kernel.prints("print (target.(0), target.(3))") == "(2, 2)"
    assert kernel.prints("fill_in_c target 1L 2L 3; print (target.(0), target.(1))") == "(2, 3)"


def test_running_off_the_end_changes_no_neighbour(kernel):
    neighbours = "let before, v, after = [| 1; 1 |], (zeros 1000 : int32 vector), [| 2; 2 |]"
    kernel.prints(neighbours + "\nignore (address before, address after)")
    kernel.prints("fill_in_c v 0L 2024L 7")
    check = "fill_in_c before 0L 1L 0; fill_in_c after 1L 2L 0; print (before.(1), v.(999), after.(0))"
    assert kernel.prints(check) == "(1, 7, 2)"


def test_what_the_same_cell_made_before_a_crash_is_kept(kernel):
    kernel.prints("let v = made 4 1")
    error = kernel.sarek(
        "let blank = (zeros 9 : int32 vector)\nlet sent = [| 5 |]\nignore (address sent)\ncrash v"
    ).error
    assert "was reset" in error
    assert "`blank`" not in error
    assert kernel.prints("print (blank.(8), sent.(0), v.(3))") == "(0, 5, 1)"


def test_what_was_queued_behind_a_crash_keeps_its_contents(kernel):
    kernel.prints("let v, sent = made 4 1, [| 5; 6 |]")
    assert "was reset" in kernel.sarek("crash v; fill_in_c sent 0L 1L 9").error
    assert kernel.prints("fill_in_c sent 0L 0L 0; print (sent.(0), sent.(1))") == "(5, 6)"


def test_a_crash_keeps_what_the_launch_itself_wrote(gpu):
    gpu.prints("let v = made 4 1")
    assert "`v` may be partly updated" in gpu.sarek("fill_in_c v 0L 1L 8; crash v").error
    assert gpu.prints("print (v.(0), v.(1))") == "(8, 1)"


def test_a_killed_worker_loses_nothing(gpu):
    gpu.prints("let small, large, dropped = made 4 1, made 1_000_000 2, made 4 3")
    for _ in range(2):
        kill(descendants(gpu, "worker"))
        error = gpu.sarek("let dropped = ()\nfill_in_c small 0L 0L 0").error
        assert "was reset" in error
        assert "survive" not in error
        assert gpu.prints("print (small.(3), large.(999_999))") == "(1, 2)"


def test_a_loop_over_many_small_vectors_keeps_each(kernel):
    names = [f"v{k}" for k in range(150)]
    kernel.prints("\n".join(f"let {name} = made 3 {k}" for k, name in enumerate(names)))
    kernel.prints("\n".join(f"fill_in_c {name} 0L 1L 0" for name in names))
    assert "was reset" in kernel.sarek("crash v0").error
    assert kernel.prints("\n".join(f"print {name}.(2)" for name in names)).split() == [str(k) for k in range(150)]


def test_a_loop_that_alternates_leaves_the_other_vectors_guarded(kernel):
    kernel.prints("let a, b, target = made 4 0, made 4 0, made 1_000_000 2")
    kernel.sarek("for k = 1 to 100 do fill_in_c a 0L 4L k; fill_in_c b 0L 4L (-k) done; flush ()\naim a target")
    assert kernel.prints("fill_in_c target 1L 2L 3; print target.(0)") == "2"
    kernel.prints("fill_in_c b 0L 4L 5")
    kernel.sarek("aim a b")
    assert kernel.prints("fill_in_c b 1L 2L 3; print b.(0)") == "5"


def test_a_long_overrun_late_in_a_loop_changes_no_other_vector(kernel):
    kernel.prints("let a, b = made 1000 1, made 1000 2")
    kernel.sarek("for k = 1 to 300 do fill_in_c a 0L 1L 1; fill_in_c b 0L (if k = 300 then 40_000L else 1L) 7 done")
    assert kernel.prints("fill_in_c a 0L 1L 1; print a").split() == ["1"] * 1000


def test_a_reset_keeps_what_an_earlier_loop_finished(kernel):
    kernel.prints("let a, b = made 4 0, made 4 0")
    error = kernel.sarek("for k = 1 to 300 do fill_in_c a 0L 4L k; fill_in_c b 0L 4L k done\nflush ()\ncrash b").error
    assert "`a`" not in error
    assert kernel.prints("print a.(0)") == "300"


def test_memory_that_nothing_names_goes_back_to_the_driver():
    with notebook(MOCK) as kernel:
        folder = f"/proc/{kernel.manager.provisioner.pid}/fd"

        def slabs():
            with contextlib.suppress(FileNotFoundError):
                paths = [f"{folder}/{number}" for number in os.listdir(folder)]
                return sorted(os.stat(path).st_size >> 20 for path in paths if "mock-gpu" in os.readlink(path))

        kernel.prints("let kept = made 1_000_000 1\nfor k = 1 to 30 do ignore (made (k * 300_000) k) done")
        eventually(lambda: slabs() == [4], slabs)
        kernel.run("%reset")
        eventually(lambda: slabs() == [], slabs)


def test_40_gib_survive_a_wild_write_and_an_endless_kernel(gpu, device):
    if device.get("memory_bytes", 0) < 64 << 30:
        pytest.skip("it needs a GPU with 64 GiB")
    gpu.run(SPIN_IN_C["cuda"])
    names = [f"large{k}" for k in range(5)]
    gpu.prints("\n".join(f"let {name} = init 2_147_483_647 (fun i -> i * {2 * k + 3})" for k, name in enumerate(names)))
    checksums = "\n".join(f"print (reduce (+) 0 (mapi (fun i x -> x * (i lor 1)) {name}))" for name in names)
    before = gpu.prints("let v = made 4 30\n" + checksums)
    assert len(set(before.split())) == len(names)
    assert "was reset" in gpu.sarek("aim v large2").error
    assert gpu.prints(checksums) == before
    assert "was reset" in interrupt(gpu, "%%sarek\nrun spin v ~threads:1 ~block:1")[0].error
    assert gpu.prints(checksums) == before
    assert "host" not in "".join(
        line for line in gpu.run("%who").shown.splitlines() if "large" in line and "2147" in line
    )
    gpu.prints(f"let {', '.join(names)} = {', '.join('()' for _ in names)}")


def test_a_reset_in_one_notebook_leaves_another_alone(gpu, device):
    with notebook(device) as other:
        other.prints("let theirs = made 1_000_000 4")
        gpu.prints("let ours = made 1_000_000 5")
        assert "was reset" in gpu.sarek("crash (made 4 1)").error
        assert other.prints("fill_in_c theirs 0L 1L 6; print (theirs.(0), theirs.(999_999))") == "(6, 4)"
        assert gpu.prints("print ours.(999_999)") == "5"
