"""The Jupyter protocol, through jupyter_client."""

import base64
import io
import os
import queue
import signal
import time

import psutil
import pytest
from client import started
from family import eventually, is_alive
from jupyter_client.session import Session
from PIL import Image

CPU = {"SPOC_DEVICE": "cpu"}


@pytest.fixture(scope="module")
def kernel():
    with started(env=CPU) as kernel:
        yield kernel


def kinds(outcome):
    return [message["content"].get("execution_state", message["msg_type"]) for message in outcome.messages]


def test_kernel_info(kernel):
    info = kernel.collect(kernel.client.kernel_info()).reply
    assert (info["status"], info["implementation"], info["language_info"]["name"]) == ("ok", "spoc", "rust")
    assert kernel.client.hb_channel.is_beating()


def test_a_cell_shows_its_parts_in_order(kernel):
    outcome = kernel.run('%%sarek\nlet v = iota 3\nprint "first"\nv')
    shown = ["display_data", "stream", "execute_result", "display_data", "display_data"]
    assert kinds(outcome) == ["busy", "execute_input", *shown, "idle"]
    definitions, value, plot, timing = (bundle["text/plain"] for bundle in outcome.bundles)
    assert definitions == "v : int32 vector"
    assert value == "int32 vector of 3 elements\n[| 0; 1; 2 |]\nmin 0, mean 1, max 2"
    assert plot == "[v: line of 3 values from 0 to 2]"
    assert timing.startswith("time on Built-in CPU; made 1 vector, 12 bytes\n")
    for content in outcome.contents("display_data")[1:]:
        picture = Image.open(io.BytesIO(base64.b64decode(content["data"]["image/png"])))
        size = content["metadata"]["image/png"]
        assert picture.size == (2 * size["width"], 2 * size["height"])
    with pytest.raises(queue.Empty):
        kernel.client.get_iopub_msg(timeout=0.2)


def test_an_error_is_one_message_that_points_into_the_cell(kernel):
    outcome = kernel.execute("%%sarek\nlet defined = 1\nlet broken = (")
    assert kinds(outcome) == ["busy", "execute_input", "error", "idle"]
    assert outcome.reply["status"] == "error"
    assert f"cell {outcome.reply['execution_count']}, line 3" in outcome.error
    assert "`defined` is not defined" in kernel.execute("%sarek defined").error


def test_cells_queued_behind_an_error_are_aborted(kernel):
    requests = [
        kernel.client.execute(code)
        for code in ("%sarek for _ = 1 to 3_000_000 do () done; 1 / 0 |> ignore", "%sarek 1")
    ]
    assert [kernel.collect(request).reply["status"] for request in requests] == ["error", "aborted"]
    assert kernel.run("%sarek 6 * 7").shown == "42"


def test_a_message_with_a_bad_signature_is_dropped(kernel):
    forger = Session(key=b"not the key")
    forger.send(kernel.client.shell_channel.socket, "execute_request", {"code": "%sarek let forged = 1"})
    assert "`forged` is not defined" in kernel.execute("%sarek forged").error


def test_every_request_gets_a_reply(kernel):
    client = kernel.client
    for request in (client.complete("x"), client.inspect("x"), client.history(), client.comm_info()):
        assert kernel.collect(request).reply["status"] == "ok"
    for kind, content, status in (
        ("execute_request", {"code": "%sarek 1"}, "ok"),
        ("execute_request", {}, "error"),
        ("odd_request", {}, "error"),
    ):
        message = client.session.msg(kind, content)
        client.shell_channel.send(message)
        assert kernel.collect(message["header"]["msg_id"]).reply["status"] == status


def test_a_cell_as_editors_save_it(kernel):
    messy = "\ufeff\r\n  \r\n%%sarek  \r\n(* déjà vu (* nested *) *)\r\n"
    messy += "let f x =\r\n\tx + 1\r\n\r\nprint (f 1);\r\nprint 3\r\n"
    assert kernel.run(messy).stream() == "2\n3\n"
    assert "must come first" in kernel.execute("// a note\n%%sarek\n1").error


def test_a_fault_restores_mutables_and_names_what_was_skipped(kernel):
    kernel.run("%%sarek\nlet mutable u = make 1 7\nlet other = make 1 0\nfill other 1")
    error = kernel.execute("%%sarek\nrun (kern v -> v.(9) <- 1.) (zeros 1)\nu := make 1 9\nfill other 2").error
    assert "`u` went back" in error
    assert "`other` missed later launches" in error
    assert kernel.run("%sarek u.(0), other.(0)").shown == "(7, 1)"


def test_warnings(kernel):
    assert "an argument may be missing" in kernel.run("%%sarek\nassert_close [| 1. |]\nprint 1").stream("stderr")
    barrier = "%%sarek\nlet k = kern n -> if {} < n then block_barrier ()"
    assert "only some of a block's threads" in kernel.run(barrier.format("thread_idx_x")).stream("stderr")
    assert kernel.run(barrier.format("block_idx_x")).stream("stderr") == ""


def test_a_flood_is_batched_and_capped(kernel):
    outcome = kernel.run("%sarek for i = 1 to 400_000 do print i done")
    assert len(outcome.stream()) == 1 << 20
    assert "more bytes of text are not shown" in outcome.stream("stderr")
    assert len(outcome.contents("stream")) < 1000


def test_devices(kernel):
    table = kernel.run("%devices").bundles[0]
    assert "Built-in CPU</td>" in table["text/html"]
    assert "* selected: cpu:0" in table["text/plain"]
    assert "Built-in CPU" not in kernel.run("%devices --only opencl").shown
    assert "max threads per block" in kernel.run("%devices built-in").shown
    assert "no device matches `<b>`" in kernel.execute("%device <b>").error
    assert kernel.run("%device cpu\n%sarek 1 + 1").shown == "cpu:0 is selected: Built-in CPU\n2"


def test_sigint_interrupts_and_is_harmless_when_idle(kernel):
    request = kernel.client.execute('%%sarek\nprint "started"\nwhile true do () done')
    while kernel.client.get_iopub_msg(timeout=30)["msg_type"] != "stream":
        pass
    os.kill(kernel.manager.provisioner.pid, signal.SIGINT)
    assert kernel.collect(request).reply["ename"] == "Interrupted"
    kernel.manager.interrupt_kernel()
    time.sleep(0.2)
    assert kernel.run("%sarek 1").shown == "1"


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_restart_and_shutdown_leave_nothing_behind(transport, tmp_path):
    address = {"tcp": "127.0.0.1", "ipc": str(tmp_path / "socket")}[transport]
    with started(env=CPU, transport=transport, ip=address) as kernel:
        first = kernel.run("%%sarek --quiet\nlet x = random 1\nprint x").stream()
        kernel.manager.restart_kernel()
        kernel.client.wait_for_ready(timeout=60)
        assert "`x` is not defined" in kernel.execute("%sarek x").error
        assert kernel.run("%%sarek --quiet\nprint (random 1)").stream() == first
        process = kernel.manager.provisioner.process
        workers = psutil.Process(process.pid).children()
        assert workers
        kernel.client.execute("%sarek run (kern () -> while true do () done) () ~threads:1")
        kernel.client.shutdown()
        assert kernel.client.get_control_msg(timeout=10)["content"] == {"restart": False, "status": "ok"}
        assert process.wait(timeout=10) == 0
    eventually(lambda: not any(map(is_alive, workers)), seconds=10)


def test_with_no_rust_and_no_drivers(tmp_path):
    nothing = {name: str(tmp_path) for name in ("PATH", "HOME", "OCL_ICD_VENDORS")}
    with started(env={**nothing, "CUDA_VISIBLE_DEVICES": "", "SPOC_NVRTC": str(tmp_path / "none")}) as kernel:
        assert kernel.run("%sarek print (init 2 (fun i -> i * i + 3))").stream() == "3\n4\n"
        devices = kernel.run("%devices").shown
        assert "No cuda device: NVIDIA's driver" in devices
        assert "pocl-opencl-icd" in devices
        assert "there is no opencl device" in kernel.execute("%device opencl").error
        assert "install Rust with rustup" in kernel.execute("1 + 1").error
        assert "__global__" in kernel.run("%%sarek --emit cuda\nlet k = kern v -> v.(0) <- 1").shown
        assert (
            "pip install nvidia-cuda-nvrtc" in kernel.execute("%%sarek --emit ptx\nlet k = kern v -> v.(0) <- 1").error
        )
