"""The magics, in a real ipykernel."""

import re
import time
from dataclasses import dataclass, field

import pytest
from libraries import DEVICES, ENDLESS, SCALE, needs_cuda

pytest.importorskip("ipykernel")
from jupyter_client.manager import start_new_kernel  # noqa: E402


@dataclass
class Outcome:
    text: str = ""
    error: str = ""
    bundles: list = field(default_factory=list)

    def take(self, message):
        content = message["content"]
        self.text += content["text"] if message["msg_type"] == "stream" else ""
        self.error += "\n".join(content.get("traceback", []))
        self.bundles += [content["data"]] if "data" in content else []

    @property
    def pictures(self):
        return sum("image/png" in bundle for bundle in self.bundles)


class Kernel:
    def __init__(self, folder):
        self.manager, self.client = start_new_kernel(kernel_name="python3", cwd=str(folder))

    def execute(self, code, on_message=lambda message: None):
        outcome = Outcome()
        self.client.execute_interactive(code, output_hook=lambda own: (outcome.take(own), on_message(own)), timeout=120)
        return outcome

    def run(self, code):
        outcome = self.execute(code)
        assert not outcome.error, outcome.error
        return outcome

    def sarek(self, code):
        return self.run(f"%%sarek --quiet\n{code}").text.strip()

    def value(self, expression):
        return self.run(f"print({expression})").text.strip()


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("notebook"))
    kernel.run("%load_ext spoc")
    yield kernel
    kernel.client.stop_channels()
    kernel.manager.shutdown_kernel(now=True)


@pytest.fixture
def kernel(started):
    started.run("%reset -f")
    started.run("import numpy as np, spoc")
    return started


@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_the_manual_s_first_example(kernel, place):
    kernel.run(f"import torch\nx = torch.randn(400, 100, device={place!r}); before = x.clone()")
    norms = "let norms m = map sqrt (reduce_rows (+.) 0. (map (fun a -> a *. a) m))"
    shown = kernel.run(f"%%sarek\nlet scale = {SCALE}\n{norms}\nrun scale 2. x\nlet n = norms x")
    assert shown.pictures == 1
    kernel.run("""scale(0.5, x, block=128)
torch.testing.assert_close(x, before)
torch.testing.assert_close(norms(x), x.norm(dim=1))
torch.testing.assert_close(torch.from_dlpack(n), 2 * x.norm(dim=1))""")
    assert kernel.run("n").pictures == 1


def test_the_latest_definition_wins(kernel):
    kernel.run("n, name = 3, 'a'")
    assert (
        kernel.sarek("let by_n x = n *. x\nprint (by_n 1.5, name)\nlet m = n + 1\nlet mutable count = 0") == "(4.5, a)"
    )
    kernel.run("for n in range(10): pass\ncount = m + 1")
    assert kernel.sarek("let other n = n\nprint (by_n 1.)\ncount := count + 1\nlet bump () = count := count + 1") == "3"
    assert kernel.value("by_n(1), count, m") == "3.0 6 4"
    kernel.run("bump()")
    assert kernel.sarek("print n") == "9"
    assert kernel.value("by_n(1), count") == "9.0 7"
    kernel.run("%sarek let n = 20.")
    assert kernel.value("n, by_n(1.0)") == "20.0 20.0"


def test_built_ins_and_modules_are_not_hidden(kernel):
    kernel.run("rows, exp, sum = 2, 5, 7")
    assert kernel.sarek("let tall () = zeros (rows, 3)\nprint (length (tall ()), sum)") == "(6, 7)"
    assert kernel.sarek("print (rows (tall ()), sum (map exp (zeros 4)))\nlet np = 1\nlet max = 2") == "(2, 4)"
    assert kernel.value("np.__name__, max(1, 5)") == "numpy 5"
    assert kernel.sarek("print (np + max)") == "3"


def test_no_array_is_kept_for_nothing(kernel):
    kernel.run("import weakref\nx = np.ones(3); owner = weakref.ref(x)")
    kernel.sarek("print (sum x)\nlet part = sub x 0 1")
    kernel.run("del x, part")
    assert kernel.value("owner()") == "None"


def test_errors_are_those_of_the_spoc_kernel(kernel):
    kernel.run("x, table = np.ones(3, np.float32), {1}")
    error = kernel.execute("%%sarek\nlet kept = 1\nrun (kern v -> v.(3) <- 1.) x").error
    assert re.match(r"error: index 3 is out of bounds for `v`.*\n.*cell \d+, line 3", error)
    assert kernel.value("kept") == "1"
    assert "Sarek cannot use `table`: it is a `set`" in kernel.execute("%%sarek\nsum table").error
    assert "data race" in kernel.execute("%%sarek --check\nrun (kern v -> v.(0) <- float thread_idx_x) x").error
    assert "--quiet" in kernel.execute("%%sarek --quite\n1").error


@pytest.mark.parametrize("device", DEVICES)
def test_flags_and_magics(kernel, device):
    kernel.run("x = np.ones(300, np.float32)")
    for flags in ["--profile", "--unchecked", "--emit ir", "--strict"]:
        kernel.run(f"%%sarek --device {device} {flags}\nlet scale = {SCALE}\nrun scale 2. x")
    assert kernel.run(f"%%bench --device {device}\nrun scale 2. x").bundles
    assert device in kernel.run("%devices").bundles[0]["text/plain"]
    kind = device.split(":")[0]
    if kind != "cpu":
        header = {"cuda": "__global__ void poke(float* v)", "opencl": "kernel void poke(global float* v)"}[kind]
        kernel.run(f"%%{kind}\n{header} {{ v[0] = 16; }}")
        kernel.run(f"x[0] = 0; poke(x, threads=1, device={device!r})")
    assert kernel.value("x.min(), x.max()") == "16.0 16.0"


def test_plots_and_animations(kernel):
    kernel.run("x = np.arange(9.0)")
    assert kernel.run("%%sarek --quiet\nplot x\nPlot.hist x\nlet draw v = plot v").pictures == 2
    assert kernel.run("draw(x)").pictures == 1
    last = kernel.run("%%sarek --quiet\nfor _ = 1 to 3 do Plot.frame x done").bundles[-1]
    assert last["text/plain"].startswith("animation of 3 frames")


@pytest.mark.parametrize("code", ["%%sarek\nrun endless x", "endless(x)", "%%sarek\nwhile true do () done"])
def test_an_interrupt(kernel, code):
    kernel.run("x = np.float32([-1, 0])")
    kernel.sarek(f"let endless = {ENDLESS}\nrun endless x")
    kernel.run("x[0] = 0")

    def interrupt(message):
        if message["msg_type"] == "execute_input":
            time.sleep(1.3)
            kernel.manager.interrupt_kernel()

    outcome = kernel.execute(code, interrupt)
    assert "interrupted" in outcome.error
    assert any(" s: " in bundle["text/plain"] for bundle in outcome.bundles) == code.startswith("%")
    assert kernel.sarek("print x.(0)") == "0"


def test_completion(kernel):
    code = "%%sarek\nblock_ba"
    assert kernel.client.complete(code, reply=True, timeout=30)["content"]["matches"] == ["block_barrier"]


def test_a_cluster(kernel):
    from test_cluster import launcher_of

    kernel.run(f"x = np.arange(200_000, dtype='f4')\n%cluster start -n 2 --on cpu --launcher {launcher_of('mpich')}")
    shown = kernel.run("%%sarek --device mpi\nlet gaps = stencil (fun at -> at 1 -. at 0) x")
    assert "communication 4 bytes in 1 message" in shown.bundles[-1]["text/plain"]
    assert "only the ranks hold `gaps`" in kernel.execute("%cluster stop").error
    assert kernel.value("np.asarray(gaps).sum()") == "199999.0"
    kernel.run("%cluster stop")
