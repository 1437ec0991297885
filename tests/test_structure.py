"""The crates and files depend on each other only as docs/architecture.md says."""

import graphlib
import re
import subprocess

import pytest
from harness import ROOT


def without_tests_or_comments(path):
    return re.sub(r"//.*", "", path.read_text().split("#[cfg(test)]\nmod tests {")[0])


def expanded(tree):
    """The paths in `a::{b, c::d}`."""
    while inner := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        tree = tree.replace(inner[0], ",".join(inner[1] + part.strip() for part in inner[2].split(",") if part.strip()))
    return [[name for name in path.split("::") if name != "self"] for path in tree.split(",")]


class Crate:
    def __init__(self, sources):
        """`sources` has each file's text, by its module's path."""
        self.sources = sources

    @classmethod
    def read(cls, name):
        folder = ROOT / name / "src"
        paths = {path: path.relative_to(folder).with_suffix("").parts for path in folder.rglob("*.rs")}
        module = {path: parts[:-1] if parts[-1] in ("mod", "lib") else parts for path, parts in paths.items()}
        return cls({module[path]: without_tests_or_comments(path) for path in paths})

    def paths_in(self, module):
        text = self.sources[module]
        imported = [path for tree in re.findall(r"\buse ([^;]+);", text) for path in expanded(tree)]
        spelled_out = re.findall(r"\b(?:crate|super)(?:::\w+)+", re.sub(r"\buse [^;]+;", "", text))
        return imported + [path.split("::") for path in spelled_out]

    def home(self, module, path):
        """The module whose file has what a path names, after any re-export. None for another crate's."""
        first, *rest = path
        if first not in ("crate", "super") and (*module, first) not in self.sources:
            return None
        module = {"crate": (), "super": module[:-1]}.get(first, (*module, first))
        while rest and (*module, rest[0]) in self.sources:
            module, rest = (*module, rest[0]), rest[1:]
        exports = [
            path for tree in re.findall(r"\bpub\S* use ([^;]+);", self.sources[module]) for path in expanded(tree)
        ]
        onward = [path for path in exports if rest and path[-1] == rest[0]]
        return self.home(module, onward[0]) if onward else module

    def imports(self):
        return {own: {self.home(own, path) for path in self.paths_in(own)} - {None, own} for own in self.sources}

    def cycle(self):
        try:
            graphlib.TopologicalSorter(self.imports()).prepare()
        except graphlib.CycleError as error:
            return error.args[1]


@pytest.mark.parametrize("crate", ["engine", "magics", "plots", "formats"])
def test_no_files_import_each_other_in_a_circle(crate):
    assert Crate.read(crate).cycle() is None


def test_a_circle_is_seen_through_a_re_export():
    sources = {(): "pub use a::A;", ("a",): "use crate::b::{B, C};", ("b",): "fn f(_: crate::A) {}"}
    assert set(Crate(sources).cycle()) == {("a",), ("b",)}


def test_the_engine_s_layers_point_down():
    layers = ["session", "eval", "plan", "launch", "tape", "front_end", "value"]
    seen = {(own[0], other[0]) for own, others in Crate.read("engine").imports().items() if own for other in others}
    between_layers = [(layers.index(own), layers.index(other)) for own, other in seen if {own, other} <= set(layers)]
    assert (0, 1) in between_layers
    assert [(layers[own], layers[other]) for own, other in between_layers if own > other] == []


def needed_by(package):
    command = ["cargo", "tree", "--locked", "--offline", "--edges=normal", "--prefix=none", "--package", package]
    tree = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    return {line.split()[0] for line in tree.splitlines()} - {package}


def test_the_engine_needs_no_plots_flags_or_file_formats():
    unwanted = {"spoc-plots", "spoc-formats", "tiny-skia", "clap", "csv", "npyz", "image", "png"}
    assert unwanted <= needed_by("spoc-magics")
    assert not unwanted & needed_by("spoc-engine")


def test_the_python_module_needs_neither_evcxr_nor_jupyter():
    assert {"evcxr", "spoc-magics"} <= needed_by("spoc")
    assert {"evcxr", "spoc", "spoc-magics"} & needed_by("spoc-python") == {"spoc-magics"}


@pytest.mark.parametrize("package", ["spoc-plots", "spoc-formats"])
def test_plots_and_formats_know_no_device(package):
    assert {name for name in needed_by(package) if name.startswith(("spoc", "sarek"))} == {"sarek"}
