"""A server and its agents, as real processes."""

import subprocess
import urllib.request
from pathlib import Path

import pytest

from bench.checkout import BIN
from driver import hone, wait_for

NO_COMPILING = ["--worker", BIN / "simulated-farm"]


def needs_namespaces(*kinds):
    """`kinds` are flags of unshare."""
    works = subprocess.run(["unshare", *kinds, "true"], capture_output=True).returncode == 0
    return pytest.mark.skipif(not works, reason="this user cannot make namespaces")


class Farm:
    """A server on a free port of loopback. With `tls`, its flags are those of the user `ada`."""

    def __init__(self, start, *serve_flags, tls=False, log="farm.db"):
        self._start = start
        self._serve_flags = ["--db", log, "--http", "127.0.0.1:0", "--log-level", "off", *serve_flags]
        self._log = log
        self.tls = tls
        if tls:
            hone("certs", "--host", "localhost", "-o", "certs")
            self._serve_flags += ["--tls-cert", "certs/server.pem", "--tls-key", "certs/server.key"]
        self.address = "127.0.0.1:0"
        self.serve()
        self.flags = self.flags_of("ada", "user")

    def serve(self):
        """Starts the server, on the port that it had before."""
        self.server = self._start("hone", "serve", "--listen", self.address, *self._serve_flags)
        line = self.server.stderr.readline()
        assert line.startswith("listening on"), line
        self.address = line.split()[-1]
        self.metrics_url = self.server.stderr.readline().split()[-1]
        self.dashboard_url = self.server.stderr.readline().split()[-1]

    def flags_of(self, name, role):
        if not self.tls:
            return ["--server", self.address]
        token = hone("token", "create", name, "--role", role, "--db", self._log)["token"]
        Path(f"{name}.token").write_text(token)
        return ["--server", self.address, "--ca", "certs/ca.pem", "--token-file", f"{name}.token"]

    def add_agent(self, name, *flags, state="idle", program=("hone-agent",)):
        agent = self._start(*program, *self.flags_of(name, "agent"), "--name", name, *flags)
        states = ("idle", "busy", "cooling") if state == "idle" else (state,)
        wait_for(lambda: self.device(name).get("state") in states)
        return agent

    def simulate(self, name, *flags, state="idle"):
        return self.add_agent(name, *flags, state=state, program=("simulated-farm", "agents"))

    def device(self, name):
        return next((device for device in hone("devices", *self.flags) if device["name"] == name), {})

    def submit(self, model, *flags):
        return hone("tune", model, "--detach", *flags, *self.flags)["job"]

    def job(self, job):
        return next(found for found in hone("jobs", "list", *self.flags) if found["id"] == job)

    def metrics(self, opener=urllib.request.urlopen):
        lines = opener(self.metrics_url).read().decode().splitlines()
        return {line.split()[0]: float(line.split()[1]) for line in lines if not line.startswith("#")}
