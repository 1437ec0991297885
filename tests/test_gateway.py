"""A kernel on another machine, as docs/remote.md sets it up: a Jupyter server in front of a Kernel Gateway."""

import json
import os
import uuid
from contextlib import closing

import pytest
import websocket
from server import TOKEN, jupyter_options, post, serving


@pytest.fixture
def kernel_url(kernelspec, tmp_path):
    there = ["--ip=127.0.0.1", "--port={port}", "--port_retries=0"]
    (tmp_path / "there").mkdir()
    with serving("kernel_gateway", *there, env={**os.environ, "KG_AUTH_TOKEN": TOKEN}, cwd=tmp_path / "there") as url:
        # The near side knows no kernelspec of spoc's.
        env = {**os.environ, "JUPYTER_GATEWAY_AUTH_TOKEN": TOKEN, "JUPYTER_PATH": ""}
        with serving("jupyter_server", *jupyter_options(tmp_path), f"--gateway-url={url}", env=env) as near:
            yield f"{near}/api/kernels/" + post(f"{near}/api/kernels", name="spoc").json()["id"]


def connected(kernel_url):
    address = kernel_url.replace("http", "ws", 1) + f"/channels?token={TOKEN}"
    return closing(websocket.create_connection(address, timeout=60))


def execute(channel, code, on_output=lambda: None):
    """Gives all that the kernel sent for it, as JSON."""
    header = {
        "msg_id": uuid.uuid4().hex,
        "msg_type": "execute_request",
        "session": "",
        "username": "",
        "version": "5.3",
    }
    content = {"code": code, "silent": False, "stop_on_error": False}
    channel.send(
        json.dumps({"channel": "shell", "header": header, "parent_header": {}, "metadata": {}, "content": content})
    )
    received, awaited = [], {"execute_reply", "idle"}
    while awaited:
        message = json.loads(channel.recv())
        if message["parent_header"].get("msg_id") == header["msg_id"] and message["msg_type"] != "execute_input":
            received.append(message["content"])
            awaited -= {message["msg_type"], message["content"].get("execution_state")}
            if message["msg_type"] == "stream":
                on_output()
    return json.dumps(received)


def test_large_displays_interrupt_and_restart(kernel_url, tmp_path):
    with connected(kernel_url) as channel:
        assert "image/png" in execute(channel, '%%sarek\nlet v = iota 100\nsave "v.npy" v\nv')
        assert (tmp_path / "there/v.npy").exists()
        noise = "%%sarek\nfor k = 1 to 40 do Plot.frame (reshape 512 512 (random ~seed:k 262144)) done"
        assert "are kept so that it fits in one message" in execute(channel, noise)
        endless = "%%sarek\nprint 0\nrun (kern v -> while v.(0) = 0 do () done) v"
        assert "interrupted" in execute(channel, endless, lambda: post(kernel_url + "/interrupt"))
        assert "4950" in execute(channel, "%sarek sum v")
    post(kernel_url + "/restart")
    with connected(kernel_url) as channel:
        assert "`v` is not defined" in execute(channel, "%sarek sum v")
        assert "4950" in execute(channel, '%sarek sum (load "v.npy" : int vector)')
