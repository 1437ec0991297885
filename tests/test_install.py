"""Installation away from the checkout, by cargo and as a wheel."""

import os
import shlex
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import nbformat
import pytest
from harness import ROOT

CARGO_HOME = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
# What is tested here is the installation, so spoc's own crates are optimised only as far as the tour needs.
OPTIMISED = {
    "sarek": 0,
    "spoc-engine": 0,
    "spoc-formats": 0,
    "spoc-magics": 0,
    "spoc": 0,
    "spoc-python": 0,
    "spoc-plots": 1,
    "spoc-runtime": 1,
}
PROFILE = [f"--config=profile.release.package.{crate}.opt-level={level}" for crate, level in OPTIMISED.items()]


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=3000, **options).stdout


def commit_a_copy(checkout):
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (checkout / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, checkout / name)
    run("git", "init", "--quiet", cwd=checkout)
    run("git", "add", ".", cwd=checkout)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "--quiet", "--message=copy", cwd=checkout)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with cargo's `bin/spoc` and a wheel. All that they were built from is gone."""
    folder, name = tmp_path_factory.mktemp("installed"), f"spoc{uuid.uuid4().hex}"
    checkout, target = folder / name, folder / "target"
    commit_a_copy(checkout)
    # Other people's crates need not be compiled again. Ours must be, and cargo would take them for fresh.
    ours = shutil.ignore_patterns("*spoc*", "*sarek*")
    for part in ("deps", "build", ".fingerprint"):
        shutil.copytree(ROOT / "target/release" / part, target / "release" / part, symlinks=True, ignore=ours)
    try:
        building = [*PROFILE, "--target-dir", target]
        run("cargo", "install", "--locked", "--git", checkout.as_uri(), "spoc", "--root", folder, *building)
        [cargos_own] = CARGO_HOME.glob(f"git/checkouts/{name}-*/*")
        flags = {"SPOC_CARGO_FLAGS": shlex.join(map(str, building))}
        wheel = ["wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, cargos_own]
        run(sys.executable, "-m", "pip", *wheel, env=os.environ | flags)
    finally:
        for leftover in (checkout, target, *CARGO_HOME.glob(f"git/*/{name}-*")):
            shutil.rmtree(leftover)
    assert str(ROOT).encode() + b"/" not in (folder / "bin/spoc").read_bytes()
    return folder


def executed_tour(jupyter, folder, env, keeps=lambda cell: True):
    notebook = nbformat.read(ROOT / "notebooks/tour.ipynb", 4)
    notebook.cells = [nbformat.v4.new_code_cell(own.source) for own in notebook.cells if own.cell_type == "code"]
    notebook.cells = list(filter(keeps, notebook.cells))
    nbformat.write(notebook, folder / "tour.ipynb")
    run(jupyter, "execute", "--inplace", "tour.ipynb", cwd=folder, env={"HOME": str(folder), **env})
    bundles = [own.get("data", {}) for cell in nbformat.read(folder / "tour.ipynb", 4).cells for own in cell.outputs]
    assert sum("image/png" in bundle for bundle in bundles) == 6
    return bundles


def test_cargo_install(installed, tmp_path):
    rust = {"CARGO_HOME": str(CARGO_HOME), "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))}
    run(installed / "bin/spoc", "install", env={"HOME": str(tmp_path)})
    bundles = executed_tour(Path(sys.prefix, "bin/jupyter"), tmp_path, {**rust, "PATH": os.environ["PATH"]})
    assert bundles[-1]["text/plain"] == "5050"


@pytest.fixture(scope="module")
def environment(installed):
    [wheel] = installed.glob("*.whl")
    run(sys.executable, "-m", "venv", installed / "venv")
    run(installed / "venv/bin/pip", "install", "--quiet", "--no-compile", f"{wheel}[nvrtc]", "papermill")
    return installed / "venv"


def test_the_wheel_needs_no_rust_and_brings_nvrtc(environment, tmp_path):
    executed_tour(environment / "bin/jupyter", tmp_path, {"PATH": ""}, lambda cell: cell.source.startswith("%"))
    (tmp_path / "k.sarek").write_text("let k = kern v -> v.(0) <- 1.")
    assert ".entry" in run(environment / "bin/spoc", "run", "--emit", "ptx", tmp_path / "k.sarek", env={"PATH": ""})
    assert (environment / "share/jupyter/labextensions/spoc-highlighting/static/remoteEntry.js").exists()


def test_the_wheel_s_module_needs_nothing_else(environment, tmp_path):
    script = "import spoc; print(*(spoc.sarek('sum (iota n)', own['selector'], n=5) for own in spoc.devices()))"
    # PoCL needs the system's linker.
    assert set(run(environment / "bin/python", "-c", script, cwd=tmp_path, env={"PATH": os.defpath}).split()) == {"10"}


def test_a_papermill_sweep(environment, tmp_path):
    for volatility, price in (("0.1", "3.15"), ("0.4", "15.07")):
        arguments = [ROOT / "notebooks/skeletons.ipynb", "out.ipynb", "-p", "volatility", volatility]
        run(environment / "bin/papermill", *arguments, cwd=tmp_path, env={"HOME": str(tmp_path), "PATH": ""})
        assert f"by the formula {price}" in (tmp_path / "out.ipynb").read_text()
