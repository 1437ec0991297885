"""What a notebook sees of each device: movement, caching, faults, interrupts and limits."""

import json
import os
import re

import pytest
from client import started
from family import descendants, eventually, footprint, kill
from harness import ROOT, after_a_reset, devices, listing
from interrupts import SAREK, SPIN_IN_C, interrupt, seconds_to_start, slow_to_compile

ADD = "let add = kern a b c -> let i = global_thread_id in if i < length c then c.(i) <- a.(i) +. b.(i)\n"


@pytest.fixture(scope="module", params=devices())
def device(request):
    return request.param


@pytest.fixture(scope="module")
def kernel(device):
    with started(env={"SPOC_DEVICE": device["selector"]}) as kernel:
        yield kernel


def sarek(kernel, code, flags=""):
    return kernel.run(f"%%sarek {flags}\n{code}")


def failure(kernel, code, flags=""):
    outcome = kernel.execute(f"%%sarek {flags}\n{code}")
    assert outcome.reply["status"] == "error"
    return outcome.error


def timings(outcome):
    """Each bar's label, with what is written beside it."""
    return dict(re.split(r"  +", line.strip()) for line in outcome.bundles[-1]["text/plain"].splitlines()[1:])


def test_the_sarek_cells_of_the_tour(kernel, device):
    cells = ("".join(cell["source"]) for cell in json.loads((ROOT / "notebooks/tour.ipynb").read_text())["cells"])
    outcomes = [kernel.run(code) for code in cells if code.startswith("%")]
    assert f"* selected: {device['selector']}" in outcomes[0].shown
    assert f"time on {device['name']}" in outcomes[1].shown
    assert "the tiled product is right" in outcomes[3].stream()
    assert sum("image/png" in bundle for outcome in outcomes for bundle in outcome.bundles) == 6


def test_vectors_move_only_when_needed(kernel, device):
    sarek(kernel, ADD + "let a = [| 1.; 2. |]\nlet c = zeros 2")
    moved = "" if device["kind"] == "cpu" else " 8 bytes"
    assert list(timings(sarek(kernel, "run add a a c"))) == ["compile", "upload" + moved, "add", "download"]
    again = sarek(kernel, "run add a c c; run add a c c; print c")
    assert list(timings(again)) == ["compile", "upload", "add × 2", "download" + moved]
    assert again.stream() == "4\n8\n"
    # A rate that rounds to nothing is left out, as that of two elements may.
    again = sarek(kernel, "let c = zeros 100_000\nrun add c c c; run add c c c")
    assert "GB/s" in timings(again)["add × 2"]


def test_vectors_follow_the_selected_device(kernel, device):
    sarek(kernel, ADD + "let a = make 3 1.")
    for other in listing()["devices"] * 2:
        assert f"time on {other['name']}" in sarek(kernel, "run add a a a", f"--device {other['number']}").shown
    outcome = sarek(kernel, "run add a a a; print a.(2)")
    assert outcome.stream() == f"{2 ** (2 * len(listing()['devices']) + 1)}\n"
    assert f"time on {device['name']}" in outcome.shown


def test_the_same_code_is_compiled_once(kernel):
    define = "let scale = kern v -> if global_thread_id < length v then v.(global_thread_id) <- factor *. {}\n"
    first = sarek(kernel, "let factor = 2.\nlet v = [| 0. |]\n" + define.format("1.25") + "run scale v")
    assert timings(first)["compile"] != "0 ms"
    moved_and_rescaled = sarek(kernel, "\n\nlet factor = 4.\n" + define.format("1.25") + "run scale v; print v")
    assert timings(moved_and_rescaled)["compile"] == "0 ms"
    assert moved_and_rescaled.stream() == "5\n"
    assert "factor : float32  (used by scale)" in moved_and_rescaled.shown
    assert timings(sarek(kernel, define.format("1.5") + "run scale v"))["compile"] != "0 ms"


def test_a_fault_undoes_definitions_and_later_launches_but_not_writes(kernel):
    sarek(kernel, "let v = make 4 0\nlet kept = 1\nlet set = kern v i x -> v.(i) <- x")
    error = failure(
        kernel, "let before = 2\nrun set v 0 7\nlet kept = (run set v 4 8; 3)\nrun set v 1 9\nlet after = 4"
    )
    assert "index 4 is out of bounds for `v`" in error
    assert "undone: `after`, `kept`" in error
    assert sarek(kernel, "print (before, kept, v.(0), v.(1))").stream() == "(2, 1, 7, 0)\n"
    assert "`after` is not defined" in failure(kernel, "after")


@pytest.mark.parametrize("what", SAREK)
def test_an_interrupt_keeps_vectors_and_definitions(kernel, what):
    sarek(kernel, "let v = make 4 1\nlet only_on_the_device = init 3 (fun i -> i + 40)")
    outcome, _ = interrupt(kernel, "%%sarek\nlet defined = 5\n" + SAREK[what], after=seconds_to_start(what))
    assert outcome.reply["evalue"] == "interrupted"
    assert ("`v` may be partly updated" in outcome.error) == (what != "host")
    after = sarek(kernel, "fill v 6; print (defined, v.(3), only_on_the_device.(2))")
    assert after.stream() == "(5, 6, 42)\n"


@pytest.mark.parametrize("what", ["a kernel in C", "a compiler"])
def test_an_interrupt_in_what_spoc_did_not_make_keeps_vectors(kernel, device, what):
    if device["kind"] == "cpu":
        pytest.skip("the built-in CPU has no C compiler")
    kernel.run(SPIN_IN_C[device["kind"]])
    sarek(kernel, "let v = make 4 30\nlet only_on_the_device = iota 3")
    code = slow_to_compile() if what == "a compiler" else "run spin v ~threads:1 ~block:1"
    outcome, _ = interrupt(kernel, f"%%sarek\n{code}")
    assert outcome.reply["evalue"].startswith("interrupted")
    assert (after_a_reset(device, "v") in outcome.error) == (what != "a compiler")
    after = sarek(kernel, "run (kern v -> v.(0) <- 77) v; print (v.(0), v.(3), only_on_the_device.(2))")
    assert after.stream() == "(77, 30, 2)\n"
    is_partly_updated = what != "a compiler" and device["kind"] == "cuda"
    assert (sarek(kernel, "print v.(1)").stream() != "30\n") == is_partly_updated


def test_no_kernel_waits_behind_an_abandoned_compilation(kernel, device):
    """Such a wait cannot be interrupted without a reset, so even a kernel that is already loaded needs a new worker."""
    if device["kind"] != "opencl" or device["gpu"]:
        pytest.skip("only PoCL is slow enough to be caught compiling")
    sarek(kernel, "let v = make 4 30\nlet bump = kern v -> v.(0) <- v.(0) + 1\nrun bump v ~threads:1 ~block:1")
    before = {worker.pid for worker in descendants(kernel, "worker")}
    interrupt(kernel, f"%%sarek\n{slow_to_compile()}")
    assert sarek(kernel, "run bump v ~threads:1 ~block:1; print v.(0)").stream() == "32\n"
    assert before - {worker.pid for worker in descendants(kernel, "worker")}


def test_a_wild_write_in_native_code_costs_no_data(kernel, device):
    if device["kind"] == "cpu":
        pytest.skip("the built-in CPU has no C compiler")
    sarek(kernel, "let v = make 4 1")
    error = failure(kernel, 'run (kern v (i : int64) -> v.(0) <- 5; $"v[i] = 2;"$) v 0x1000_0000_0000')
    assert after_a_reset(device, "v") in error
    assert sarek(kernel, "print (sum (sub v 1 3))").stream() == "3\n"
    assert sarek(kernel, "print v.(0)").stream() in (["1\n", "5\n"] if device["kind"] == "cuda" else ["1\n"])


def test_a_reset_keeps_more_than_a_gib(kernel, device):
    if device["kind"] == "cpu" or device["memory_bytes"] < 4 << 30:
        pytest.skip("it needs a device with 4 GiB of its own")
    sarek(kernel, "let small, large = iota 3, iota 270_000_000")
    error = failure(kernel, "run (kern v (i : int64) -> v.(i) <- 2) small 0x1000_0000_0000", "--unchecked")
    assert "was reset" in error
    assert "`large`" not in error
    assert sarek(kernel, "print large.(269_999_999)").stream() == "269999999\n"
    assert sarek(kernel, "let large = ()\nprint (sum small)").stream() == "3\n"


@pytest.mark.parametrize("length", [0, 1, 255, 257, 1009])
def test_awkward_lengths(kernel, length):
    code = f"let a = init {length} float\nlet c = zeros {length}\nrun add a a c\nprint (int (sum c))"
    assert sarek(kernel, ADD + code).stream() == f"{length * (length - 1)}\n"


def test_a_bad_index_writes_nothing_outside_its_vector(kernel):
    sarek(kernel, "let around = make 12 0\nlet put = kern v by -> v.(global_thread_id + by) <- 1")
    for by, index, thread in ((-1, -1, 0), (1, 4, 3)):
        error = failure(kernel, f"run put (sub around 4 4) ({by}) ~block:4")
        assert re.search(f"index {index} is out of bounds for `v`.* 4(?s:.*)in thread {thread} of block 0", error)
        assert "`around` may be partly updated" in error
    assert sarek(kernel, "print (sum (sub around 0 4) + sum (sub around 8 4))").stream() == "0\n"


def test_a_wild_write_costs_no_data(kernel, device):
    sarek(kernel, "let v = make 4 1\nlet set = kern v (i : int64) -> v.(i) <- 2")
    error = failure(kernel, "run set v 0; run set v 0x1000_0000_0000", "--unchecked")
    is_checked = device["kind"] == "cpu"
    assert ("out of bounds" if is_checked else after_a_reset(device, "v")) in error
    assert sarek(kernel, "run set v 1; print (v.(0), v.(1))").stream() == (
        "(1, 2)\n" if device["kind"] == "opencl" else "(2, 2)\n"
    )


def test_a_killed_worker_is_reported_and_replaced(device):
    with started(env={"SPOC_DEVICE": device["selector"]}) as kernel:
        sarek(kernel, "let on_host = [| 1 |]\nlet on_device = iota 3")
        kill(descendants(kernel, "worker"))
        error = failure(kernel, "fill on_device 1")
        assert "was reset" in error
        if device["kind"] == "opencl":
            assert "`on_device`" in error
            assert "contents were lost" in failure(kernel, "print on_device")
        assert sarek(kernel, "print (init 1 (fun i -> on_host.(i) + 1))").stream() == "2\n"


def test_limits_are_refused_with_their_figures(kernel, device):
    sarek(kernel, ADD + "let a = make 3 1.")
    threads, shared = device["max_threads_per_block"], device["shared_memory_bytes"]
    for code, message in {
        f"run add a a a ~block:{2 * threads}": f"{2 * threads} threads in a block, and the limit on .* is {threads}",
        "run add a a a ~grid:(1, 70000)": "70000 blocks along y, and the limit on .* is 65535",
        f"run (kern a -> let s = shared {shared} in s.(0) <- 1.; a.(0) <- s.(1)) a": f"shared memory, .* is {shared}",
        "zeros 1_000_000_000_000L": "no room for 3.638 TiB on .*: it has .*, and .* is in use",
        "run add a a a ~threads:3_000_000_000L": "too many for a 32-bit id(?s:.*)global_thread_id64",
    }.items():
        assert re.search(message, failure(kernel, code))
    assert sarek(kernel, "print a.(2)").stream() == "1\n"


def test_vectors_are_freed_when_nothing_names_them(kernel):
    """SPOC_TEST_FULL_SIZE=1 makes a vector of 1 GiB 200 times."""
    length, times = (1 << 28, 200) if os.environ.get("SPOC_TEST_FULL_SIZE") else (1 << 24, 10)
    cell = f"let v = make {length} 1.\nlet user = kern () -> v.(0) <- 2.\n"
    sarek(kernel, cell + "v.(1) <- 3.")
    memory, descriptors = footprint(kernel)
    for time in range(times):
        sarek(kernel, cell + ("v.(1) <- 3." if time < 10 else ""))
    sarek(kernel, "for _ = 1 to 20 do let temporary = copy v in temporary.(0) <- 0. done")

    def is_flat():
        return footprint(kernel)[0] <= memory + (200 << 20) and footprint(kernel)[1] <= descriptors + 2

    # A worker frees in its own time.
    eventually(is_flat, lambda: f"{footprint(kernel)} against {memory, descriptors}", seconds=10)
    sarek(kernel, "let v, user = (), ()")


def test_more_than_2_to_the_31_elements(kernel, device):
    if device["memory_bytes"] < 16 << 30 or not (device["gpu"] or os.environ.get("SPOC_TEST_FULL_SIZE")):
        pytest.skip("it needs 16 GiB, and a GPU or SPOC_TEST_FULL_SIZE=1")
    sarek(kernel, "let huge = init 2_147_483_653L (fun (i : int64) -> uint8 (i mod 251L))")
    assert sarek(kernel, "print (length64 huge, huge.(2_147_483_652L))").stream() == "(2147483653, 191)\n"
    total = sum(range(251)) * (2_147_483_653 // 251) + sum(range(192))
    chains = (
        "print (sum (map int64 huge), (map (fun x -> x + 1) huge).(2_147_483_652L), (scan (+) 0 huge).(2_147_483_652L))"
    )
    assert sarek(kernel, chains).stream() == f"({total}, 192, {total % 256})\n"
    picks = "print (length64 (filter (fun x -> x < 251) huge), "
    picks += "(sum (histogram ~range:(0, 251) huge) : int64), (sort huge).(2_147_483_652L))"
    assert sarek(kernel, picks).stream() == "(2147483653, 2147483653, 250)\n"
    assert "length64" in failure(kernel, "length huge")
    assert "length64" in failure(kernel, "run (kern v -> v.(length v - 1) <- 0) huge ~threads:1")
    assert "(i : int64)" in failure(kernel, "let huge = ()\ninit 2_147_483_653L (fun i -> uint8 i)")


@pytest.mark.parametrize(("threads", "first", "each"), [(1_000_000, 0, 1), (1_000_000, 500_000, 1), (20_000, 0, 100)])
def test_a_flood_from_printf_shows_its_first_lines_and_a_count(kernel, threads, first, each):
    body = f'if i >= {first} && i < {threads} then for j = 1 to {each} do printf "%d %d\\n" i j done'
    outcome = sarek(kernel, f"run (kern () -> let i = global_thread_id in {body}) () ~threads:{threads}")
    lines = outcome.stream().splitlines()
    assert lines == [f"{first + line // each} {line % each + 1}" for line in range(4096)]
    assert outcome.stream("stderr") == f"… and {(threads - first) * each - 4096} more from `printf`\n"
