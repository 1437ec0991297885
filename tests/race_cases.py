"""Kernels with and without races. Each runs as 2 blocks of 64 threads, on `v` = 0, 1, … 127 and `w` = 128 zeros."""

FRAME = """
type pair = {{ mutable x : int32; mutable y : int32 }}
let k = kern (v : int32 vector) (w : int32 vector) (p : pair vector) ->
  let t, b, i, s = thread_idx_x, block_idx_x, global_thread_id, shared 64 in
  {}
let v, w = iota 128, make 128 0
run k {} (make 128 {{ x = 0; y = 0 }}) ~block:64 ~threads:128
"""
SYNC = "block_barrier ()"
TREE = "s.(t) <- v.(i); {}; for l = 5 downto 0 do let h = 1 lsl l in if t < h then s.(t) <- s.(t) + s.(t + h); {} done;"
TOTAL = "if t = 0 then w.(b) <- s.(0)"
SCAN = (
    f"s.(t) <- v.(i); {SYNC}; for l = 0 to 5 do let d = 1 lsl l in let x = if t >= d then s.(t - d) else 0 in"
    f" {{}}; s.(t) <- s.(t) + x; {SYNC} done; w.(i) <- s.(t)"
)
BINS = "if t < 8 then s.(t) <- 0; {}; {}; {}; if t < 8 then atomic_add w t s.(t)"
ROTATE = f"for _ = 1 to 3 do s.(t) <- w.(i) + t; {SYNC}; w.(i) <- s.((t + 1) mod 64); {{}} done"

SOUND = {
    "own element": "w.(i) <- v.(i) + 1",
    "in place": "v.(i) <- v.(i) * 2; v.(i) <- v.(i) + 1",
    "all read one": "w.(i) <- v.(0)",
    "neighbours of an input": "w.(i) <- v.(max 0 (i - 1)) + v.(min 127 (i + 1))",
    "a permutation": "w.(i * 37 mod 128) <- v.(i)",
    "reversal with a barrier": f"s.(t) <- v.(i); {SYNC}; w.(i) <- s.(63 - t)",
    "tree": TREE.format(SYNC, SYNC) + TOTAL,
    "scan": SCAN.format(SYNC),
    "rotation": ROTATE.format(SYNC),
    "atomic counter": "atomic_add w 0 1",
    "atomic histogram": "atomic_add w (v.(i) mod 8) 1",
    "private histogram": BINS.format(SYNC, "atomic_add s (v.(i) mod 8) 1", SYNC),
    "mixed atomics": "if t mod 2 = 0 then atomic_max w 0 i else atomic_min w 0 (-i)",
    "compaction": "if v.(i) mod 3 = 0 then p.(atomic_add w 0 1).x <- i",
    "broadcast": f"if t = 0 then s.(0) <- v.(i); {SYNC}; w.(i) <- s.(0)",
    "global within a block": f"w.(i) <- i; {SYNC}; v.(i) <- w.(b * 64 + 63 - t)",
    "two fields": "if b = 0 then p.(t).x <- 1 else p.(t).y <- 2",
    "shuffle": "w.(i) <- warp_shuffle_xor v.(i) 1",
    "block reduction": "let total = block_reduce (+) v.(i) in if t = 0 then w.(b) <- total",
    "early return": f"if t >= 48 then return (); s.(t) <- i; {SYNC}; w.(i) <- s.(47 - t)",
    "local array": "let own = local 4 in for j = 0 to 3 do own.(j) <- i + j done; w.(i) <- own.(v.(i) mod 4)",
    "one writer": "if i = 77 then w.(0) <- 5",
}
RACING = {
    "all write one": "w.(0) <- i",
    "a counter": "w.(0) <- w.(0) + i",
    "a histogram": "let bin = v.(i) mod 8 in w.(bin) <- w.(bin) + 1",
    "blocks share a total": "if t = 0 then w.(0) <- w.(0) + v.(i) + 1",
    "shift in place": "if i < 127 then v.(i) <- v.(i + 1)",
    "forgotten block": "w.(t) <- i",
    "halved index": "w.(i / 2) <- i",
    "reversal with no barrier": "s.(t) <- v.(i); w.(i) <- s.(63 - t)",
    "tree with no first barrier": TREE.format("()", SYNC) + TOTAL,
    "tree with no inner barrier": TREE.format(SYNC, "()") + TOTAL,
    "a last warp in step": TREE.format(SYNC, f"if h > 16 then {SYNC}") + TOTAL,
    "scan in one phase": SCAN.format("()"),
    "rotation with one barrier": ROTATE.format("()"),
    "bins not atomic": BINS.format(SYNC, "s.(v.(i) mod 8) <- s.(v.(i) mod 8) + t", SYNC),
    "bins read early": BINS.format(SYNC, "atomic_add s (v.(i) mod 8) 1", "()"),
    "bins cleared late": BINS.format("()", "atomic_add s (v.(i) mod 8) 1", SYNC),
    "a store among atomics": "if i = 0 then w.(0) <- 0; atomic_add w 0 1",
    "a read among atomics": "atomic_add w 0 1; v.(i) <- w.(0)",
    "a barrier is for one block": f"w.(i) <- i; {SYNC}; v.(i) <- w.((i + 64) mod 128)",
    "broadcast with no barrier": "if t = 0 then s.(0) <- v.(i); w.(i) <- s.(0)",
    "one field": "p.(t).x <- i",
    "an earlier value differs": f"if t = 0 then (w.(0) <- 7 + b; w.(0) <- 1); {SYNC}",
    "one vector twice": "w.(i) <- v.((i + 1) mod 128)",
}
WARNED = {
    "a flag": "if v.(i) > 5 then w.(0) <- 1",
    "a shared flag": f"if t = 0 then s.(0) <- 0; {SYNC}; if v.(i) > 5 then s.(0) <- 1; {SYNC}; w.(i) <- s.(0)",
    "the last block sums": "if t = 0 then (w.(b) <- i; memory_fence_device ();"
    " if atomic_add w 9 1 = 1 then v.(0) <- w.(0) + w.(1))",
}
# OpenCL has no warp operations, and what stands in for them there has barriers.
RACING_UNSEEN_BY_OCLGRIND = {
    "a shuffle orders nothing": "s.(t) <- i; let x = warp_shuffle_xor i 1 in w.(i) <- x + s.(t lxor 1)",
}


def program(name):
    body = (SOUND | RACING | WARNED | RACING_UNSEEN_BY_OCLGRIND)[name]
    return FRAME.format(body, "v v" if name == "one vector twice" else "v w")
