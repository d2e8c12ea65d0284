"""A `hone serve` on loopback, and agents for it, that end with a `with` block."""

import contextlib
import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.errors import BenchError


class LocalServer:
    def __init__(self, hone: Path, folder: Path, stack: contextlib.ExitStack) -> None:
        self._hone, self._folder, self._stack = hone, folder, stack
        server = self._start(hone, "serve", "--listen", "127.0.0.1:0", "--db", "farm.db")
        assert server.stderr is not None
        self.flags = ["--server", server.stderr.readline().split()[-1]]

    def _start(self, *command: object) -> "subprocess.Popen[str]":
        words = [*map(str, command), "--log-level", "off"]
        process = self._stack.enter_context(
            subprocess.Popen(words, stderr=subprocess.PIPE, text=True, cwd=self._folder)
        )
        self._stack.callback(process.terminate)
        return process

    def ask(self, *arguments: object) -> Any:
        """The JSON of a command of hone's, run against this server."""
        command = [str(self._hone), *map(str, arguments), *self.flags, "--json"]
        done = subprocess.run(command, capture_output=True, text=True, cwd=self._folder)
        if done.returncode != 0:
            raise BenchError(json.loads(done.stdout)["error"])
        return json.loads(done.stdout)

    def add_agent(self, name: str, *flags: str, seconds: float = 300) -> dict[str, Any]:
        """Gives its device, once that has passed its self-test."""
        agent = self._start(self._hone.with_name("hone-agent"), *self.flags, "--name", name, *flags)
        deadline = time.monotonic() + seconds
        while agent.poll() is None:
            device: dict[str, Any] = next((it for it in self.ask("devices") if it["name"] == name), {})
            if device.get("state") == "idle":
                return device
            if device.get("state") == "quarantined" or time.monotonic() > deadline:
                agent.terminate()
                raise BenchError(f"{name} is {device.get('state', 'absent')}: {device.get('reason')}")
            time.sleep(0.2)
        raise BenchError(agent.communicate()[1].strip())


@contextlib.contextmanager
def local_server(hone: Path, folder: Path) -> Iterator[LocalServer]:
    with contextlib.ExitStack() as stack:
        yield LocalServer(hone, folder, stack)
