"""A server and its agents, as real processes."""

import os
import shlex
import ssl
import subprocess
import urllib.request
from pathlib import Path

import pytest

from bench.checkout import BIN
from bench.farm import save_network
from driver import hone, wait_for

IS_ROOT = os.geteuid() == 0
NAMESPACES = ["--net", "--mount", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
NAMESPACES += [] if IS_ROOT else ["--map-root-user"]
NO_COMPILING = ["--worker", BIN / "simulated-farm"]


def worker_with(*flags, name="worker"):
    """The flag for a worker that is `simulated-farm worker` with these flags."""
    script = Path(name).resolve()
    command = shlex.join(map(str, [BIN / "simulated-farm", "worker", *flags]))
    script.write_text(f"#!/bin/sh\nexec {command}\n")
    script.chmod(0o755)
    return ["--worker", script]


def needs_namespaces(*kinds):
    """`kinds` are flags of unshare."""
    works = subprocess.run(["unshare", *kinds, "true"], capture_output=True).returncode == 0
    return pytest.mark.skipif(not works, reason="this user cannot make namespaces")


def run_apart(script, seconds=280):
    """In namespaces whose processes end with the script."""
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}:/usr/sbin"}
    command = ["unshare", *NAMESPACES, "bash", "-exc", f"ip link set lo up\n{script}"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=seconds)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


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

    def add_builder(self, name, *flags):
        builder = self._start(
            "hone", "builder", *self.flags_of(name, "builder"), "--name", name, "--log-level", "off", *flags
        )
        wait_for(lambda: self.builder(name))
        return builder

    def builder(self, name):
        return next((builder for builder in hone("builders", *self.flags) if builder["name"] == name), {})

    def candidates(self, origin):
        return self.metrics()[f'hone_candidates_total{{origin="{origin}"}}']

    def simulate(self, name, *flags, state="idle"):
        return self.add_agent(name, *flags, state=state, program=("simulated-farm", "agents"))

    def device(self, name):
        return next((device for device in hone("devices", *self.flags) if device["name"] == name), {})

    def submit(self, model, *flags):
        return hone("tune", model, "--detach", *flags, *self.flags)["job"]

    def submit_endless_job(self):
        save_network(Path("endless.onnx"))
        return self.submit("endless.onnx", "--dim", "h=14", "--dim", "w=14", "--trials", 10**6)

    def job(self, job):
        return next(found for found in hone("jobs", "list", *self.flags) if found["id"] == job)

    def metrics(self, user="ada"):
        request = urllib.request.Request(self.metrics_url)
        if self.tls and user:
            request.add_header("Authorization", f"Bearer {Path(user + '.token').read_text()}")
        context = ssl.create_default_context(cafile="certs/ca.pem") if self.tls else None
        lines = urllib.request.urlopen(request, context=context).read().decode().splitlines()
        return {line.split()[0]: float(line.split()[1]) for line in lines if not line.startswith("#")}
