"""The manual's examples run, and its links lead somewhere."""

import itertools
import re
import shutil

import pytest
from client import started
from harness import ROOT, devices

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    blocks = re.findall(r"^```(ocaml|rust|cuda)\n(.*?)^```\n(?:```text\n(.*?)^```)?", page.read_text(), re.M | re.S)
    return [(("%%sarek\n" if kind == "ocaml" and code[0] != "%" else "") + code, shown) for kind, code, shown in blocks]


@pytest.mark.parametrize("device", devices())
@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples(page) and page.stem != "python"], ids=lambda page: page.name
)
def test_examples(page, device, tmp_path, hide_rust, monkeypatch):
    """An example must succeed, unless the text after it is an error. Such text is the start of what it shows."""
    if "%%cuda\n" in page.read_text() and not device["selector"].startswith("cuda"):
        pytest.skip("its examples are CUDA C")
    if "```rust" in page.read_text() and not shutil.which("cargo"):
        pytest.skip("its examples are Rust")
    if "```rust" not in page.read_text():
        hide_rust(monkeypatch)
    with started({"SPOC_DEVICE": device["selector"]}, cwd=tmp_path) as kernel:
        for code, shown in examples(page):
            outcome = kernel.execute(code)
            assert bool(outcome.error) == shown.startswith("error"), outcome.error
            assert (outcome.error + outcome.stream()).startswith(shown.rstrip())


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES + sorted((ROOT / "notebooks").rglob("*.ipynb")), ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_each_tested_error_is_in_the_index():
    cells = re.findall(r"^\| (.*?) \|", (ROOT / "docs/errors.md").read_text().replace("\\`", "`"), re.M)
    entries = "|".join(
        re.escape(entry).replace("\\ …", "…").replace("…", ".*") for cell in cells for entry in cell.split("; ")
    )
    sources = "\n".join(path.read_text() for path in (ROOT / "tests").rglob("*.sarek"))
    headlines = re.findall(r"^error: (.*)", sources, re.M)
    assert len(headlines) > 50
    assert [headline for headline in headlines if not re.fullmatch(entries, headline)] == []


def test_each_notebook_leads_to_the_next_in_the_readme():
    order = re.findall(r"^\d+\. \[.*?\]\((.*?)\)", (ROOT / "README.md").read_text(), re.M)
    assert len(order) + 2 == len(list((ROOT / "notebooks").rglob("*.ipynb")))
    for own, following in itertools.pairwise(ROOT / path for path in order):
        assert (own.parent / re.search(r"Next is \[.*?\]\((.*?)\)", own.read_text())[1]) == following
