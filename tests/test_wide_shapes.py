"""Work along axes on more than 2^31 elements, where indices need 64 bits."""

import pytest
from harness import devices

SETUP = """
let mark p r c = uint8 (7 * p + 3 * r + c)
let count_wrong expected v =
  sum (mapi2 (fun row c x -> int_of_bool (x <> expected (row / dim (-2) v) (row mod dim (-2) v) c)) v)
"""
# Each prints 0. The vectors are shaped 3 × SIDE × SIDE, or a permutation of that.
STORED = """
let v = init (3, SIDE, SIDE) (fun (p, r, c) -> mark p r c)
let check expected w = ignore w.(0); print (count_wrong expected w)
print (int v.(2, SIDE - 1, SIDE - 1) - int (mark 2 (SIDE - 1) (SIDE - 1)))
check mark (init (3, SIDE, SIDE) (fun (p, r, c) -> v.(p, r, c)))
check (fun r p c -> mark p r c) (permute (1, 0, 2) v)
check (fun p c r -> mark p r c) (permute (0, 2, 1) v)
check (fun p r c -> mark p (r + 1) c) (slice ~axis:1 1 (SIDE - 1) v)
check (fun p r c -> mark (2 - p) r c) (gather ~axis:0 [| 2; 1; 0 |] v)
check (fun p r c -> mark (p mod 3) r c) (concat v (slice 0 1 v))
check (fun _ r c -> mark 0 r c + mark 1 r c + mark 2 r c) (reduce_axis 0 (+) 0 v)
check (fun p r c -> mark (max 0 (p - 1)) r (min (SIDE - 1) (c + 1))) (stencil3 (fun at -> at (-1) 0 1) v)
check (fun _ r c -> mark 2 r c) (part 2 v)
"""


@pytest.mark.parametrize("device", devices())
def test_stored_vectors(run_cell, device):
    """Only a large GPU does this quickly. Other devices run it small, which keeps the program itself right."""
    side = 32768 if device["gpu"] and device["memory_bytes"] >= 32 << 30 else 64
    ran = run_cell(SETUP + STORED.replace("SIDE", str(side)), device=device["selector"])
    assert ran.stdout.split() == ["0"] * 10, ran.stderr


@pytest.mark.parametrize("device", devices())
def test_a_fused_chain_needs_no_memory(run_cell, device):
    last_row = "slice ~axis:1 65535 1 (permute (1, 0) (init (65536, 40000) (fun (r, c) -> int64 (r + c))))"
    ran = run_cell(f"print (sum ({last_row}))", device=device["selector"])
    assert ran.stdout == f"{sum(range(65535, 65535 + 40000))}\n", ran.stderr
