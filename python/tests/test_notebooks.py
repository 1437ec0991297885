"""The notebooks and the manual's page for the Python kernel, executed by nbclient."""

import re
from pathlib import Path

import nbformat
from libraries import HAS_CUDA, needs_the_hub
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]


def texts(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "\n".join(output.get("text") or output["data"]["text/plain"] for output in outputs)


def executed(name, folder):
    notebook = nbformat.read(ROOT / f"notebooks/python/{name}.ipynb", as_version=4)
    return NotebookClient(notebook, timeout=300).execute(cwd=folder)


def test_the_manual(tmp_path):
    blocks = re.findall(r"^```\w+\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.M | re.S)
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, blocks)))
    assert "n : float32 vector" in texts(NotebookClient(notebook, kernel_name="python3").execute(cwd=tmp_path))


def test_the_operator(tmp_path):
    shown = texts(executed("operator", tmp_path))
    assert ("map |> reduce_rows |> mapi2" in shown) == HAS_CUDA
    assert "index 10 is out of bounds for `gain`" in shown
    assert "The gradients agree." in shown
    assert "100% of the points" in shown or "99% of the points" in shown
    assert "[verdict: image" in shown


@needs_the_hub
def test_gpt2(tmp_path):
    assert "is to learn how to use it." in texts(executed("gpt2", tmp_path))
