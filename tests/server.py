"""Jupyter's servers, on loopback."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import requests

TOKEN = "for-this-test"


@contextmanager
def serving(module, *options, **process_options):
    """Gives the address. `{port}` in an option stands for a free one."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", module, *(option.replace("{port}", str(port)) for option in options)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **process_options) as server:
        try:
            for _ in range(600):
                assert server.poll() is None
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def jupyter_options(folder):
    """For a server that keeps to `folder`, and asks nothing of other machines."""
    settings = {"ip": "127.0.0.1", "port": "{port}", "port_retries": 0, "root_dir": folder, "allow_root": True}
    return [
        *(f"--ServerApp.{name}={value}" for name, value in settings.items()),
        f"--IdentityProvider.token={TOKEN}",
        "--ServerApp.open_browser=False",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]


def post(url, **body):
    reply = requests.post(url, json=body, headers={"Authorization": f"token {TOKEN}"}, timeout=60)
    reply.raise_for_status()
    return reply
