import os

import pytest
from harness import spoc

# The suites that take longest start first, so that no core is left idle at the end.
SLOWEST = ["install", "notebooks", "skeletons", "rust", "sharing", "browser", "random_indices", "programs", "devices"]
SLOWEST += ["cluster_life", "cluster", "random_tiles", "course", "skeleton_axes", "skeleton_types", "random"]
# What `--quick` runs, on the built-in CPU alone.
QUICK = ["assist", "check", "command_line", "devices", "exactness", "files", "front_end", "fusion", "limits"]
QUICK += ["load_types", "pictures", "plots", "programs", "queues", "random", "shape_errors", "structure"]
QUICK += ["statistics", "modules", "host_values", "text_columns", "figures"]
QUICK += ["shown", "slices", "matmul", "random_tiles", "tiles", "fft", "groups", "row_fusion", "replay", "advice"]
# These suites test Rust cells, or run cargo, and have the toolchain as users do.
ABOUT_RUST = ["install", "one_value", "rust", "rust_builds", "structure"]
# These run Rust cells too, but without the optimiser.
WITH_RUST = ["browser", "clients", "gateway", "kernel", "manual", "message_sizes", "notebooks", "protocol"]
WITH_RUST += ["recovery", "resources", "sharing", "soak"]


def suite(node):
    return node.path.stem.removeprefix("test_")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the quick suites, on the built-in CPU")


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: SLOWEST.index(suite(item)) if suite(item) in SLOWEST else len(SLOWEST))
    if config.getoption("quick"):
        is_quick = {
            item: suite(item) in QUICK and not any(own in item.name for own in ("opencl", "cuda", "emulated", "mpi-"))
            for item in items
        }
        config.hook.pytest_deselected(items=[item for item in items if not is_quick[item]])
        items[:] = [item for item in items if is_quick[item]]


@pytest.fixture(scope="session")
def hide_rust(tmp_path_factory):
    """Gives a function that takes the toolchain away, for as long as the `MonkeyPatch` that it is given lasts."""
    folder = tmp_path_factory.mktemp("no_rust")
    for tool in ("cargo", "rustc"):
        (folder / tool).write_text("#!/bin/sh\necho 'conftest.py gives this test no Rust' >&2; exit 1\n")
        (folder / tool).chmod(0o755)
    return lambda patch: patch.setenv("PATH", str(folder), prepend=os.pathsep)


@pytest.fixture(scope="module", autouse=True)
def rust_only_where_needed(request, hide_rust):
    """An idle kernel spends eight seconds getting ready for Rust cells, nearly half of them in the optimiser."""
    with pytest.MonkeyPatch.context() as patch:
        if suite(request) in WITH_RUST:
            patch.setenv("CARGO_PROFILE_DEV_OPT_LEVEL", "0")
        elif suite(request) not in ABOUT_RUST:
            hide_rust(patch)
        yield


@pytest.fixture(scope="session", autouse=True)
def empty_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPOC_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("SPOC_DEVICE", raising=False)
        yield


@pytest.fixture
def run_cell(tmp_path):
    """Runs text with `spoc run` , in a folder of its own."""

    def run(text, *flags, device="cpu", **options):
        (tmp_path / "cell.sarek").write_text(text)
        return spoc("run", "--quiet", "--device", device, *flags, "cell.sarek", cwd=tmp_path, **options)

    return run


@pytest.fixture(scope="module")
def kernelspec(tmp_path_factory):
    """Lets Jupyter's own tools find spoc."""
    prefix = tmp_path_factory.mktemp("prefix")
    assert spoc("install", "--prefix", prefix).returncode == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUPYTER_PATH", str(prefix / "share/jupyter"))
        patch.setenv("JUPYTER_RUNTIME_DIR", str(prefix / "runtime"))
        yield
