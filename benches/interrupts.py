"""The time from an interrupt to the cell's reply, for each thing that can run long, on the device that is named.

Each figure is the worst of three, as a Jupyter client sees it.
"""

import itertools
import shutil
import sys
import time

from client import Kernel, Outcome, started

# Each writes to `v`, but for the host's own loop, and would end within a minute or so should the interrupt fail.
SAREK = {
    "while": "run (kern v -> let mutable n = 0L in "
    "while n < 4_000_000_000L do n := n + int64 v.(0) done; v.(1) <- int n) v",
    "counted while": "run (kern v last -> let mutable n = 0L in let mutable x = 1 in "
    "while n < last && x <> 0 do x := (x * x + 2) lor 1; n := n + 1L done; v.(1) <- x) v 4_000_000_000L",
    "for": "run (kern v -> for i = 0L to 4_000_000_000L do v.(1) <- v.(1) * v.(1) + v.(2) done) v",
    "loaded indices": "run (kern v n -> let mutable x = 1 in "
    "for i = 0 to n do x := x * x + v.(v.(2 + (x land 1))) done; v.(1) <- x) v 2_000_000_000",
    "barrier": "run (kern v -> for _ = 1 to 1_000_000_000 do block_barrier (); v.(1) <- v.(1) + 1 done) v",
    "a full device": "run (kern v n -> let mutable x = global_thread_id in "
    "for _ = 1 to n do x := x * x + 1 done; if x = 3 then v.(1) <- x) v 1_000_000 ~threads:100_000_000",
    "many short loops": "run (kern v -> let mutable x = global_thread_id in for _ = 1 to 4000 do "
    "x := x * x + 1; x := x / (x land 255 + 3); x := x * x + 1; x := x / (x land 63 + 5) done; "
    "if x = 12345678 then v.(1) <- x) v ~threads:2_000_000_000",
    "tiles": "run (kern v (m : float16 vector) n -> let mutable total = Tile.make (64, 64) 0. in for k = 1 to n do "
    "let t = Tile.load m (0, k land 64) (64, 64) in total := Tile.matmul t t ~add:total done; "
    "v.(1) <- int (Tile.reduce max 0. total)) v (zeros (64, 128)) 500_000_000 ~grid:1",
    "many blocks of tiles": "run (kern v (m : float16 vector) -> let mutable total = Tile.make (64, 64) 0. in "
    "for k = 1 to 1500 do let t = Tile.load m (0, k land 64) (64, 64) in total := Tile.matmul t t ~add:total done; "
    "if Tile.reduce max 0. total > 0. then v.(1) <- 2) v (zeros (64, 128)) ~grid:4_000_000",
    "queue": "for _ = 1 to 10_000_000 do run (kern v -> v.(1) <- 2) v done",
    "finished launches": "fill v 2; flush (); while true do () done",
    "host writes": "while true do v.(1) <- 2 done",
    "host": "while true do () done",
}
SPIN_IN_C = {
    "cuda": "%%cuda\n__global__ void spin(volatile int* v) { for (int i = 0; i < 100000000; i++) v[1] = v[1] + 1; }",
    "opencl": "%%opencl\n__kernel void spin(volatile __global int* v) {"
    " for (long i = 0; i < 100000000L * v[0]; i++) v[1] = v[1] / v[0] + 1; }",
}
SLOW_RUSTC = "#[allow(long_running_const_eval)] const N: u8 = { let mut n = 0u64; while n < 1 << 60 { n += 1 } 0 }; N"
SALTS = itertools.count(time.time_ns() % 1_000_000)


def seconds_to_start(what: str) -> float:
    """An OpenCL driver may take seconds to compile a product of tiles."""
    return 4 if "tiles" in what else 1


def slow_to_compile(doublings: int = 13) -> str:
    """Each helper calls the one before it twice. No cache has seen it."""
    helpers = [f"let f{n + 1} x = f{n} (f{n} x)" for n in range(doublings)]
    first = f"let f0 x = x * x + (x lsr 3) + {next(SALTS)}"
    return "\n".join([first, *helpers, f"run (kern v -> v.(1) <- f{doublings} v.(1)) v"])


def interrupt(kernel: Kernel, code: str, after: float = 1) -> tuple[Outcome, float]:
    """Waits for the cell to show its progress, and some more. Also gives the seconds that it took to stop."""
    request = kernel.client.execute(code)
    kernel.wait_for("display_id")
    time.sleep(after)
    asked = time.perf_counter()
    kernel.manager.interrupt_kernel()
    return kernel.collect(request), time.perf_counter() - asked


def worst_milliseconds(kernel: Kernel, cells: list[str], after: float) -> float:
    worst = 0.0
    for code in cells:
        kernel.run("%sarek let v = make 4 1")
        outcome, seconds = interrupt(kernel, code, after)
        assert outcome.reply["evalue"].startswith("interrupted"), outcome.error
        kernel.run("%sarek assert (v.(0) > 0)")
        worst = max(worst, seconds)
    return worst * 1e3


def main() -> None:
    (device,) = sys.argv[1:]
    cases = {what: [f"%%sarek\n{code}"] * 3 for what, code in SAREK.items()}
    with started(env={"SPOC_DEVICE": device}) as kernel:
        kind = kernel.selected_kind()
        print(kernel.run("%device").shown)
        if kind in SPIN_IN_C:
            kernel.run(SPIN_IN_C[kind])
            cases["a kernel in C"] = ["%sarek run spin (make 4 30) ~threads:1 ~block:1"] * 3
            cases["the device's compiler"] = [f"%%sarek\n{slow_to_compile()}" for _ in range(3)]
        if kind == "cpu" and shutil.which("cargo"):
            kernel.run("let ready = true;")
            cases["rustc"], cases["a Rust loop"] = [SLOW_RUSTC] * 3, ["while std::hint::black_box(ready) {}"] * 3
        for what, cells in cases.items():
            print(f"{what:24}{worst_milliseconds(kernel, cells, seconds_to_start(what) - 0.8):7.0f} ms", flush=True)


if __name__ == "__main__":
    main()
