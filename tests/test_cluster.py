"""What a cluster does with vectors and kernels, through a Jupyter client. The skeletons' suites run on ranks too."""

import re

import numpy as np
import pytest
from harness import clusters
from ranks import census, kernel_on, memory_in_use, start_line

N = 3_000_001


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module", params=clusters([2, 3]))
def cluster(request, folder):
    with kernel_on(request.param["selector"], cwd=folder) as kernel:
        kernel.ranks = request.param["ranks"]
        yield kernel


@pytest.fixture
def kernel(cluster):
    cluster.run("%reset")
    return cluster


def sarek(kernel, code, flags=""):
    return kernel.run(f"%%sarek {flags}\n{code}")


def same_as_one_device(kernel, code):
    on_ranks, on_one = (sarek(kernel, code, f"--quiet --device {own}").stream() for own in ("mpi", "cpu"))
    assert on_ranks == on_one != ""


def test_it_is_one_more_device(kernel):
    assert [row[0] for row in census(kernel)] == [str(rank) for rank in range(kernel.ranks)]
    assert re.search(rf"\* +\d +mpi +{kernel.ranks} × ", kernel.run("%devices").shown)
    assert "MPI" in kernel.run("%devices mpi").shown
    sarek(kernel, 'let v = iota ~device:"mpi" 100_000\nlet w = map ~device:"cpu" (fun x -> x + 1) v', "--device cpu")
    assert sarek(kernel, "print (sum (map2 (-) w v))").stream() == "100000\n"
    sarek(kernel, "fill v 1")
    assert re.search(r"^v +int32 vector +100000 +mpi$", kernel.run("%who").shown, re.M)
    assert "running already" in kernel.execute(start_line(2, "mpich")).error


@pytest.mark.parametrize(
    "result",
    [
        f"sort (random {N})",
        f"sort (make {N} 1)",
        f"filter (fun i -> i < {N} / 3) (iota {N})",
        "transpose (random (7, 400_001))",
        "transpose (random (1801, 1700))",
        "matmul (random (6144, 16)) (random (16, 512))",
    ],
)
def test_parts_stay_balanced(kernel, result):
    length = int(sarek(kernel, f"let v = {result}\nprint (length v)").stream())
    for used in memory_in_use(kernel):
        assert used == pytest.approx(4 * length / kernel.ranks, rel=0.15)


def test_a_whole_copy_is_named_and_kept_until_the_vector_changes(kernel):
    sarek(kernel, f"let table = random {N}\nlet places = init {N} (fun i -> (i * 7) mod {N})")
    look_up = "let found = map (fun i -> table.(i)) places"
    assert re.search(r"whole copy of table for map, 11\.44 MiB", sarek(kernel, look_up).shown)
    again = sarek(kernel, look_up).shown
    assert "whole copy" not in again and "communication 0 bytes" in again and "slowest rank" in again

    with_copies = sum(memory_in_use(kernel))
    sarek(kernel, "fill table 1.")
    assert with_copies - sum(memory_in_use(kernel)) > 0.9 * 4 * N * (kernel.ranks - 1)
    assert "whole copy of table" in sarek(kernel, look_up).shown


KERNELS = {
    "positions": "out.(i) <- block_idx_x * 1000 + grid_dim_x + thread_idx_x",
    "a ring of neighbours": "out.(i) <- v.((i + 1) mod n) - v.((i + n - 1) mod n)",
    "reads from anywhere": "out.(i) <- v.(v.(i) mod n)",
    "writes to the far end": "out.(n - 1 - i) <- v.(i)",
    "scattered writes": "if i mod 3 = 0 then out.(int ((int64 i * 7919L) mod int64 n)) <- v.(i)",
    "a write of what was there": "out.((i * 2) mod n) <- 5",
    "added": "ignore (atomic_add out (v.(i) mod n) i)",
    "added and taken away": "(ignore (atomic_add out (i mod 9) 3); ignore (atomic_sub out (i mod 5) 1))",
    "greatest": "ignore (atomic_max out (i mod 1000) v.(i))",
    "exclusive or": "ignore (atomic_xor out (i mod 77) v.(i))",
    "tickets within a block": "out.(i) <- min 5 (atomic_add v (block_idx_x * 256) 0 land 0)",
}


@pytest.mark.parametrize("n", [7, 600, 300_007])
@pytest.mark.parametrize("body", KERNELS.values(), ids=KERNELS)
def test_a_kernel_gives_what_one_device_gives(kernel, body, n):
    size = max(n, 1000)
    code = f"""
    let v, out = init {size} (fun i -> (i * 1009) mod 100_003), make {size} 5
    run (kern v out n -> let i = global_thread_id in if i < n then {body}) v out {n} ~threads:{n} ~block:256
    print (reduce (+) 0 (mapi (fun i x -> (i + 1) * x) out))"""
    same_as_one_device(kernel, code)


def test_fields_that_different_ranks_write_are_all_delivered(kernel):
    code = """
    type pair = { mutable left : int16; mutable right : float64 }
    let v = make 50_001 { left = int16 1; right = 2. }
    run (kern v -> let i = global_thread_id in
      if i < 50_001 then v.((i * 3) mod 50_001).left <- int16 7
      else if i < 100_002 then v.((i * 2) mod 50_001).right <- 9.) v ~threads:100_002
    print (sum (map (fun p -> float64 p.left +. p.right) v))"""
    same_as_one_device(kernel, code)


def test_a_grid_of_three_axes_and_what_it_prints(kernel):
    code = """
    let v : int32 vector = zeros (9, 40, 50)
    run (kern v -> let x, y, z = global_idx_x, global_idx_y, global_idx_z in
      if x < 50 && y < 40 && z < 9 then v.(z, y, x) <- x + y * grid_dim_y + z * grid_dim_z;
      if x = 3 && y = 5 then printf "plane %d\\n" z) v ~threads:(50, 40, 9) ~block:(8, 8, 1)
    print (sum v)"""
    same_as_one_device(kernel, code)


@pytest.mark.parametrize(
    "body",
    [
        "v.(atomic_add count 0 1) <- 1",
        "ignore (atomic_cas count 0 0 i)",
        "if i = 0 then count.(0) <- 9 else ignore (atomic_add count 0 1)",
        "ignore (if i < 500 then atomic_max count 0 i else atomic_add count 0 1)",
    ],
)
def test_what_cannot_be_delivered_is_refused_with_its_line(kernel, body):
    sarek(kernel, "let v, count = make 4096 7, make 1 0")
    error = kernel.execute(
        f"%%sarek\nlet k = kern v count -> let i = global_thread_id in\n  {body}\nrun k v count"
    ).error
    assert "blocks on different ranks meet in atomics on `count`" in error
    assert re.search(r"3 │ .*atomic_.*\n.*\^\^\^", error) and "partly updated" not in error
    assert sarek(kernel, "print (sum v, count.(0))").stream() == "(28672, 0)\n"


def test_c_is_refused(kernel):
    kernel.run("%%opencl\n__kernel void one(__global float *v) { v[0] = 1; }")
    assert "cannot tell what a kernel in C touches" in kernel.execute("%sarek run one (zeros 1)").error


@pytest.mark.parametrize("first_bad", [3, 70_000, 99_999])
def test_an_index_error_is_the_one_that_one_device_gives(kernel, first_bad):
    errors = []
    for device in ("mpi", "cpu"):
        sarek(kernel, "let v, later = make 100_000 1, make 100_000 2\nfill later 2", f"--device {device}")
        code = f"""%%sarek --device {device}
        run (kern v -> let i = global_thread_id in
          if i < length v then v.(i + (if i >= {first_bad} then 200_000 else 0)) <- 1) v
        fill later 3
        let undone = make 100_000 0"""
        errors.append(re.sub(r"cell \d+", "", kernel.execute(code).error))
        assert sarek(kernel, "print (sum v, sum later)", f"--device {device}").stream() == "(100000, 200000)\n"
    assert (
        errors[0] == errors[1]
        and f"index {first_bad + 200_000} is out of bounds" in errors[0]
        and "`later` missed" in errors[0]
    )


def test_a_fault_on_one_rank_stops_an_endless_loop_on_another(kernel):
    code = "run (kern v -> if block_idx_x = 0 then v.(9) <- 1 else while v.(0) = 0 do () done) [| 0 |] ~grid:6 ~block:1"
    assert "index 9 is out of bounds" in kernel.execute(f"%sarek {code}").error


def test_a_rank_with_no_room_loses_nothing(kernel):
    sarek(kernel, "let kept = iota 100_000")
    memory = int(re.search(r"global memory .*\((\d+) bytes", kernel.run("%devices mpi").shown)[1])
    code = f"let large : uint8 vector = zeros {memory * 9 // 10}L\nmap (fun i -> large.(int64 i * int64 kept.(i))) kept"
    assert re.search(r"rank \d has no room for", kernel.execute(f"%%sarek\n{code}").error.replace("\n", " "))
    assert sarek(kernel, "print (maximum kept)").stream() == "99999\n"


def test_a_loop_is_replayed_by_the_ranks(kernel):
    code = """
    let mutable u = init (300, 400) (fun (r, c) -> float ((r * c) mod 11))
    let mutable change = 1e9
    let mutable steps = 0
    while change > 30. do
      let next = stencil2 ~edge:Wrap (fun at -> (at 0 0 +. at 1 0 +. at (-1) 0 +. at 0 1) /. 4.) u in
      change := sum (map2 (fun a b -> abs (a -. b)) next u);
      u := next;
      steps := steps + 1
    done
    print (steps, u.(150, 3))"""
    on_ranks, on_one = (sarek(kernel, code, f"--strict --device {own}") for own in ("mpi", "cpu"))
    assert on_ranks.stream() == on_one.stream()
    assert int(re.search(r"replayed (\d+) of", on_ranks.shown)[1]) > 500


def test_files_summaries_and_plots_work_by_parts(kernel, folder):
    values = np.random.default_rng(1).random((9, 1001, 1000), np.float32)
    np.save(folder / "in.npy", values)
    code = """
    let v = load "in.npy"
    v.(8, 1000, 999) <- 2.
    save "out.npy" v
    save "part.npy" (part 4 v)
    Plot.hist v
    Plot.scatter v v ~color:v
    plot (view (-1) v)
    plot (view (-1, 1000) v)
    v"""
    on_ranks = sarek(kernel, code, "--quiet")
    values[8, 1000, 999] = 2
    np.testing.assert_array_equal(np.load(folder / "out.npy"), values)
    np.testing.assert_array_equal(np.load(folder / "part.npy"), values[4])
    assert re.search(r"^v .* mpi$", kernel.run("%who").shown, re.M)
    assert max(memory_in_use(kernel)) < 0.75 * values.nbytes
    assert on_ranks.shown == sarek(kernel, code, "--quiet --device cpu").shown


@pytest.mark.parametrize("array", [np.arange(600_000).astype(">i4"), np.asfortranarray(np.eye(600, dtype="i4"))])
def test_a_file_that_needs_converting_loads_too(kernel, folder, array):
    np.save(folder / "odd.npy", array)
    sarek(kernel, 'save "plain.npy" (map (fun x -> x + 1) (load "odd.npy"))')
    np.testing.assert_array_equal(np.load(folder / "plain.npy"), array + 1)


def test_the_tools_work_there(kernel):
    sarek(
        kernel,
        "let v = make 200_000 1.\n"
        "let double = kern v -> let i = global_thread_id in if i < length v then v.(i) <- 2. *. v.(i)",
    )
    assert "found no race" in sarek(kernel, "run double v", "--check").shown
    assert "double" in sarek(kernel, "run double v", "--profile").shown
    sarek(kernel, "run double v", "--unchecked")
    kernel.run("%%bench\nrun double v")
    assert sarek(kernel, "print (sum v)").stream() == "1600000\n"
