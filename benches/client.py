"""A real Jupyter client for one kernel, shared by the benchmarks and the tests."""

import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

SPOC = Path(os.environ.get("SPOC_BIN", Path(__file__).resolve().parent.parent / "target/release/spoc")).resolve()
SPOC_COMMAND = (str(SPOC), "kernel", "-f", "{connection_file}")
MILLISECONDS = {"µs": 1e-3, "ms": 1.0, "s": 1e3}
Message = dict[str, Any]


@dataclass
class Bar:
    """A kernel in a timing plot."""

    name: str
    launches: int
    milliseconds: float


@dataclass
class Outcome:
    """A cell's reply, and all that it published."""

    reply: Message
    messages: list[Message] = field(default_factory=list)

    def contents(self, *kinds: str) -> list[Message]:
        return [message["content"] for message in self.messages if message["msg_type"] in kinds]

    def stream(self, name: str = "stdout") -> str:
        return "".join(content["text"] for content in self.contents("stream") if content["name"] == name)

    @property
    def bundles(self) -> list[Message]:
        """As they are in the end. Progress ends empty, and is left out."""
        latest = {own["transient"]["display_id"]: own["data"] for own in self.contents("update_display_data")}
        shown = self.contents("display_data", "execute_result")
        final = [latest.get((own.get("transient") or {}).get("display_id"), own["data"]) for own in shown]
        return [bundle for bundle in final if bundle]

    @property
    def shown(self) -> str:
        return "\n".join(bundle.get("text/plain", "") for bundle in self.bundles)

    @property
    def kernels(self) -> list[Bar]:
        rows = re.findall(r"^  (.+?)(?: × (\d+))? +([\d.]+) (µs|ms|s)\b", self.shown, re.M)
        bars = [Bar(name, int(times or 1), float(time) * MILLISECONDS[unit]) for name, times, time, unit in rows]
        return [
            bar
            for bar in bars
            if bar.name.split()[0] not in ("compile", "upload", "download", "communication", "whole")
        ]

    @property
    def page(self) -> str:
        return "".join(payload["data"]["text/plain"] for payload in self.reply["payload"])

    @property
    def error(self) -> str:
        return "\n".join(self.reply.get("traceback", []))


@dataclass
class Kernel:
    manager: KernelManager
    client: BlockingKernelClient

    def collect(self, request: str, timeout: float = 120) -> Outcome:
        """Waits for a request's reply and for `idle`."""
        messages: list[Message] = []
        while not messages or messages[-1]["content"].get("execution_state") != "idle":
            message = self.client.get_iopub_msg(timeout=timeout)
            if message["parent_header"].get("msg_id") == request:
                messages.append(message)
        while (reply := self.client.get_shell_msg(timeout=timeout))["parent_header"]["msg_id"] != request:
            pass
        return Outcome(reply["content"], messages)

    def wait_for(self, text: str, timeout: float = 120) -> None:
        """Passes over what is published, up to a message that contains `text`."""
        while True:
            message = self.client.get_iopub_msg(timeout=timeout)
            if message["msg_type"] != "execute_input" and text in str(message["content"]):
                return
            if message["msg_type"] == "error":
                raise RuntimeError(message["content"]["evalue"])

    def execute(self, code: str, **options: Any) -> Outcome:
        return self.collect(self.client.execute(code, **options))

    def run(self, code: str) -> Outcome:
        """As `execute`, for a cell that must succeed."""
        outcome = self.execute(code)
        if outcome.reply["status"] != "ok":
            raise RuntimeError(outcome.error)
        return outcome

    def settle(self) -> None:
        """Waits while a new kernel prepares for Rust cells, which takes a core for some seconds."""
        self.execute("()")

    def selected_kind(self) -> str:
        return self.run("%device").shown.partition(":")[0]

    def milliseconds(self, code: str) -> float:
        started = time.perf_counter()
        self.run(code)
        return (time.perf_counter() - started) * 1e3


@contextmanager
def launched(
    command: Sequence[str] = SPOC_COMMAND,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    **settings: str,
) -> Iterator[Kernel]:
    """A kernel that has been started, but may not answer yet."""
    with tempfile.TemporaryDirectory() as folder:
        spec = {"argv": list(command), "display_name": "kernel", "language": "rust", "interrupt_mode": "message"}
        Path(folder, "kernel").mkdir()
        Path(folder, "kernel/kernel.json").write_text(json.dumps(spec))
        specs = KernelSpecManager(kernel_dirs=[folder])
        manager = KernelManager(kernel_name="kernel", kernel_spec_manager=specs, **settings)
        manager.start_kernel(env={**os.environ, **(env or {})}, cwd=cwd, stderr=sys.__stderr__)
        client = manager.blocking_client()
        client.start_channels()
        try:
            yield Kernel(manager, client)
        finally:
            client.stop_channels()
            manager.shutdown_kernel()


@contextmanager
def started(env: Mapping[str, str] | None = None, cwd: Path | None = None, **settings: str) -> Iterator[Kernel]:
    with launched(SPOC_COMMAND, env, cwd, **settings) as kernel:
        kernel.client.wait_for_ready(timeout=60)
        yield kernel
