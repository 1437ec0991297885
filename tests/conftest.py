import pytest
from harness import spoc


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
