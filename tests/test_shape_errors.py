"""A wrong shape, axis or size is an error that says what is wrong."""

import pytest

KERNEL = "run (kern v -> ignore ({})) v"
ERRORS = {
    "zeros (1, 2, 3, 4, 5, 6, 7)": "a vector has from 1 to 6 axes, not 7",
    "zeros ((1, 2), 3)": "this takes integers, and not tuples within a tuple",
    "make (2, -3) 0": "a size cannot be negative, and this one is -3",
    "zeros (65536, 65536, 0)": "at most 2^31 - 1 rows and columns, not 65536 × 65536 × 0",
    "init (2, 3, 4) (fun (i, j) -> i + j)": "expected",
    "let f size = init size (fun (i, j, k) -> i + j + k) in f (2, 3)": "must take a tuple with an index for each size",
    "let f extent = init extent (fun place -> place) in f (2, 2)": "must take a tuple with an index for each size",
    "init (2, 3) (fun r c -> r + c)": "write `fun (i, j) -> …`, not `fun i j -> …`",
    "init (2, 3, 4) (fun place -> v.(place))": "take the tuple apart",
    "reduce_axis ~axis:1 (+.) 0. v": "`reduce_axis` has no label `~axis`",
    "sum ~axis:1 v": "to fold along one axis, use `reduce_axis`",
    "run (kern v -> v.(global_idx_z, global_idx_y, 0) <- 1.) v": "along z, but this launch has one axis",
    "run (kern v -> v.(global_idx_z, global_idx_y, 0) <- 1.) v ~over:v": "give `~threads:(dim 2 v, dim 1 v, dim 0 v)`",
    "18446744073709551615 + 0": "write `(18446744073709551615 : uint64)`",
    "dim min_int v": "this needs more than 6 axes",
    KERNEL.format("atomic_add v (1, 1) 1."): "this takes one integer, such as a flat index",
    KERNEL.format("(local (2, (3, 4))).(0) +. v.(0)"): "this takes integers, and not tuples within a tuple",
    "v.(0, 0, 0, 0, 0, 0, 0)": "an element has from 1 to 6 indices",
    "v.(0, 0, 0, 0)": "this needs 4 axes, and `v` has 3: 2 × 3 × 4 elements",
    "v.(0, 3, 0)": "index 3 is out of bounds for axis 1 of `v`, whose size is 3",
    "(view (2, 3, 2, 2) v).(6, 0, 0)": "for the first 2 axes of the vector, whose size together is 6",
    "dim 3 v": "this needs 4 axes, and `v` has 3",
    "dim (-4) v": "this needs 4 axes, and `v` has 3",
    KERNEL.format("v.(0, 0, 0, 0)"): "this needs 4 axes, and `v` has 3",
    KERNEL.format("v.(0, 0, 4)"): "index 4 is out of bounds for axis 2 of `v`, whose size is 4",
    KERNEL.format("dim 3 v"): "this needs 4 axes, and `v` has 3",
    KERNEL.format("dim thread_idx_x v"): "`v` has no axis 3: its rank is 3",
    KERNEL.format("let s = shared (2, 2) in s.(0, 0, 0) <- v.(0)"): "this needs 3 axes, and `s` has 2",
    "view (5, 5) v": "2 × 3 × 4 elements cannot be laid out as 5 × 5",
    "view (-1, 5) v": "2 × 3 × 4 elements are no multiple of 5",
    "view (-1, -1) v": "only one size can be -1",
    "view (-1, 0) v": "beside a size of 0, -1 could stand for any size",
    "part 2 v": "index 2 is out of bounds for axis 0 of `v`, whose size is 2",
    "part (-1) v": "index -1 is out of bounds for axis 0 of `v`",
    "part 0 (view 24 v)": "has only one axis",
    "slice ~axis:1 2 2 v": "2 from 2 reach past the end of axis 1 of 2 × 3 × 4 elements",
    "slice ~axis:3 0 1 v": "a vector of 2 × 3 × 4 elements has no axis 3: its rank is 3",
    "concat v (zeros (2, 4, 3))": "these vectors may differ only along axis 0: 2 × 3 × 4 elements and 2 × 4 × 3",
    "permute (0, 1) v": "has rank 3, and this order lists 2",
    "permute (0, 1, -2) v": "this order lists axis 1 twice",
    "gather ~axis:1 [| 0; 3 |] v": "index 3 is out of bounds for axis 1 of `v`, whose size is 3",
    "gather ~axis:0 (zeros (1, 1, 1, 1, 1) : int32 vector) v": "a vector has from 1 to 6 axes, not 7",
    "reduce_axis (-4) (+.) 0. v": "has no axis -4",
    "argmax_rows (zeros (2, 0))": "this needs an element in each row",
    "stencil3 (fun at -> at 0 0 0) (view (6, 4) v)": "this needs 3 axes",
    "stencil3 (fun at -> at 2 0 0) v": "the offset 2 is beyond this stencil's radius, which is 1",
    "transpose (view 24 v)": "has no rows and columns",
    "map2 (+.) v (view (2, 12) v)": "these vectors differ in shape: 2 × 3 × 4 elements and 2 × 12 elements",
    "assert_close v (mapi (fun i x -> x +. float (i / 23)) v)": "the worst is at (1, 2, 3): got 0, wanted 1",
    # The element that fails is outside the slice, and fusion must not hide it.
    "sum (slice 0 1 (init 2 (fun i -> v.(24 * i))))": "index 24 is out of bounds for `v`",
    "(65536. : float16)": "this number is too large for `float16`",
    "(-1 : uint32)": "-1 does not fit in `uint32`",
    "sum (make 2 (max_int : uint64))": "the total, 36893488147419103230, does not fit in `uint64`",
}


@pytest.mark.parametrize("code", ERRORS)
def test_the_error_names_the_cause(run_cell, code):
    ran = run_cell(f"let v = zeros (2, 3, 4)\n{code}")
    assert ran.returncode == 1
    assert ERRORS[code] in ran.stderr
    assert "cell.sarek, line 2" in ran.stderr


def test_a_race_names_each_index(run_cell):
    ran = run_cell("run (kern v -> v.(1, 2, 3) <- thread_idx_x) (zeros (2, 3, 4))", "--check")
    assert "data race on `v.(1, 2, 3)`" in ran.stderr
