"""`--profile`'s counters equal Nsight Compute's, where those can be read."""

import csv
import shutil
import subprocess

import pytest
from harness import SPOC, listing
from test_profile import N, kernel, profile  # noqa: F401

pytestmark = pytest.mark.skipif(
    "cuda" in listing()["absent"] or not shutil.which("ncu"), reason="it needs a GPU and ncu"
)

# Stores are compared, since generated code has a load of its own: of whether an earlier launch has failed.
SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"
CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum"
TILE = "let s = shared (32, {}) in s.(t / 32, t mod 32) <- 1.; block_barrier (); w.(i) <- s.(t mod 32, t / 32)"
BODIES = ["w.(i) <- 1.", "w.(2 * i) <- 1.", "w.(32 * i) <- 1.", "w.(7) <- 1.", TILE.format(32), TILE.format(33)]


@pytest.mark.parametrize("body", BODIES)
def test_counters(kernel, body, tmp_path):  # noqa: F811
    labels = f"~threads:{N} ~block:1024"
    cell = f"run (kern w -> let t, i = thread_idx_x, global_thread_id in {body}) (zeros {64 * N}) {labels}"
    (tmp_path / "cell.sarek").write_text(cell)
    command = [
        "ncu",
        "--clock-control",
        "none",
        "--csv",
        "--metrics",
        f"{SECTORS},{CONFLICTS}",
        SPOC,
        "run",
        "--device",
        "cuda",
    ]
    told = subprocess.run([*command, "cell.sarek"], cwd=tmp_path, capture_output=True, text=True, timeout=120).stdout
    if "ERR_NVGPUCTRPERM" in told:
        pytest.skip("this user may not read the GPU's counters")
    rows = csv.DictReader(line for line in told.splitlines() if line.startswith('"'))
    theirs = {row["Metric Name"]: int(row["Metric Value"].replace(",", "")) for row in rows}
    line = profile(kernel, body, labels)[0]["4"]
    conflicts = float(line.get("conflicts/access", 0)) * int(line.get("shared", 0))
    assert theirs == {SECTORS: int(line["sectors/store"]) * int(line["stores"]), CONFLICTS: conflicts}, told
