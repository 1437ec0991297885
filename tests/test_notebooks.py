"""The notebooks, executed by nbclient through an installed kernelspec."""

import os
import re
import shutil
import subprocess

import nbformat
import pytest
from client import started
from harness import ROOT, SPOC, devices
from nbclient import NotebookClient
from notebook_cells import BARRIER, read, solved

pytestmark = pytest.mark.usefixtures("kernelspec")
NAMES = sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb"))
AGREEMENT = "10,000 steps agree with plain Rust"


def must_fail(cell):
    return "raises-exception" in cell.metadata.get("tags", [])


@pytest.fixture(autouse=True)
def modules_beside_the_notebook(tmp_path):
    for module in (ROOT / "notebooks").glob("*.sarek"):
        shutil.copy(module, tmp_path)


@pytest.fixture
def outputs(monkeypatch, tmp_path, hide_rust):
    def outputs(notebook, device):
        if all(cell.source.startswith("%") for cell in notebook.cells if cell.cell_type == "code"):
            hide_rust(monkeypatch)
        monkeypatch.setenv("SPOC_DEVICE", device["selector"])
        NotebookClient(notebook, timeout=300).execute(cwd=tmp_path)
        nbformat.validate(notebook)
        for cell in filter(must_fail, notebook.cells):
            assert "data race" in cell.outputs[-1].evalue
        return [output for cell in notebook.cells for output in cell.get("outputs", [])]

    return outputs


def pictures(outputs):
    return sum("image/png" in output.get("data", {}) for output in outputs)


def printed(outputs):
    return "".join(output.get("text", "") for output in outputs)


@pytest.mark.parametrize("device", devices())
@pytest.mark.parametrize("name", sorted(set(NAMES) - {"course", "rust", "tour"}))
def test_a_notebook_draws_what_it_was_saved_with(outputs, name, device):
    saved = pictures(output for cell in read(name).cells for output in cell.get("outputs", []))
    assert pictures(outputs(read(name), device)) >= saved > 0


@pytest.mark.parametrize("device", devices())
def test_only_the_second_barrier_makes_the_race_right_on_every_device(run_cell, device):
    racy, _, mended = [cell.source for cell in read("race").cells if cell.cell_type == "code"][:3]

    def smoothed(*cells):
        code = "\n".join(cell.partition("\n")[2] for cell in cells).replace("plot v", "")
        show = 'let w = spike ()\nrun smooth w ~block:16\nfor x in to_list w do printf "%.3g " x done'
        return run_cell(f"{code}\n{show}", device=device["selector"]).stdout

    humps = "0 0 0 0 0 1 3 6 7 6 3 1 0 0 0 0 " * 2
    assert smoothed(racy, mended) == humps
    # The notebook says what these two devices make of the race.
    if device["kind"] == "cpu":
        assert smoothed(racy) == humps
    elif device["name"].startswith(("pthread-", "cpu-")):
        assert smoothed(racy).startswith("0 0 0 0 0 1 4 6.67 6.37 ")


@pytest.mark.parametrize("name", NAMES)
def test_every_kernel_is_clean_and_needs_each_barrier(name, tmp_path, hide_rust, monkeypatch):
    hide_rust(monkeypatch)
    cells = [cell for cell in solved(read(name)).cells if cell.source.startswith("%%sarek")]
    with started({"SPOC_DEVICE": "cpu"}, cwd=tmp_path) as kernel:
        for number, cell in enumerate(cells):
            code = "%%sarek --check\n" + cell.source.partition("\n")[2]
            if must_fail(cell) or (name, number) == ("race", 0):
                assert "data race" in kernel.execute(code).error
                kernel.execute(cell.source.replace("--check", ""))
                continue
            for barrier in re.finditer(re.escape(BARRIER), code if "\nrun " in code else ""):
                error = kernel.execute(code[: barrier.start()] + "()" + code[barrier.end() :]).error
                assert re.search("data race|nothing has written", error), code[: barrier.end()]
            assert "warning" not in kernel.run(code).stream("stderr")


@pytest.mark.parametrize("device", devices())
def test_the_tour(outputs, device):
    bundles = [output.get("data", {}) for output in outputs(read("tour"), device)]
    assert sum("image/png" in bundle for bundle in bundles) == 6
    assert sum(f"time on {device['name']}" in bundle.get("text/plain", "") for bundle in bundles) == 3
    assert bundles[-1]["text/plain"] == "5050"


@pytest.mark.parametrize("device", devices())
def test_heat_stepped_from_rust(outputs, device):
    shown = outputs(read("rust"), device)
    assert AGREEMENT in printed(shown)
    assert f"on {device['name']}," in printed(shown)
    texts = [output.get("data", {}).get("text/plain", "") for output in shown]
    assert sum(text.startswith("[heat: line") for text in texts) == 2
    assert sum(text.startswith("animation of 40 frames") for text in texts) == 1


@pytest.mark.parametrize("device", devices())
def test_the_same_code_as_a_program(device):
    source = re.sub(r"\s", "", (ROOT / "runtime/client/examples/heat.rs").read_text())
    cells = [cell.source for cell in read("rust").cells if cell.cell_type == "code"]
    for cell in cells[:4]:
        assert re.sub(r"\s|^%%sarek|heat$", "", cell) in source
    env = {**os.environ, "SPOC_BIN": str(SPOC), "SPOC_DEVICE": device["selector"]}
    ran = subprocess.run([SPOC.parent / "examples/heat"], env=env, capture_output=True, text=True, timeout=120)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert ran.stdout.startswith(AGREEMENT)
    assert f"on {device['name']}," in ran.stdout
