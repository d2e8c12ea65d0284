"""usage: chaos.py SEED FAULTS

Runs jobs on a TLS farm while its machines are killed, frozen and cut off. Each machine is a network
namespace, so this must start inside namespaces of its own, as test_farm_chaos.py starts it.
"""

import collections
import json
import os
import random as randomness
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from bench.checkout import BIN
from driver import assert_right, hone, random, save_classifier, sql, wait_for

TRIALS = 80
LEASE_SECONDS = 2
SERVER = "192.0.2.2"
TRIALS_QUERY = "SELECT id, job, task, schedule, cost FROM trial_log"


def size_of(job):
    """Jobs that run at once have tasks of their own."""
    return 16 + 2 * (job % 40)


def shell(*commands):
    subprocess.run(["sh", "-ec", "\n".join(commands)], check=True)


def access(name, role):
    Path(f"{name}.token").write_text(hone("token", "create", name, "--role", role)["token"])
    return ["--server", f"{SERVER}:7070", "--ca", "certs/ca.pem", "--token-file", f"{name}.token"]


class Machine:
    """One program, behind its own link and with its own timing lock."""

    def __init__(self, name, address, *command):
        self.name = name
        self._command = ["ip", "netns", "exec", name, BIN / command[0], *command[1:]]
        self._fault = None
        Path(name).mkdir()
        shell(
            f"ip netns add {name}",
            f"ip link add {name} up master switch type veth peer name eth0 netns {name}",
            f"ip -n {name} address add {address}/24 dev eth0",
            f"ip -n {name} link set eth0 up",
        )
        self._start()

    def _start(self):
        environment = os.environ | {"TMPDIR": str(Path(self.name).resolve())}
        with Path(f"{self.name}.log").open("a") as log:
            self.process = subprocess.Popen(self._command, env=environment, stderr=log)

    def _undo_after(self, seconds, undo):
        self._fault = threading.Timer(seconds, undo)
        self._fault.start()

    def is_well(self):
        assert self.process.poll() is None, f"{self.name} has ended by itself"
        return not (self._fault and self._fault.is_alive())

    def kill(self, _seconds):
        self.process.kill()
        self.process.wait()
        self._start()

    def freeze(self, seconds):
        self.process.send_signal(signal.SIGSTOP)
        self._undo_after(seconds, lambda: self.process.send_signal(signal.SIGCONT))

    def cut(self, seconds):
        """Its packets vanish, and neither end is told."""
        shell(f"ip link set {self.name} nomaster")
        self._undo_after(seconds, lambda: shell(f"ip link set {self.name} master switch"))


def start_machines():
    shell(
        "mount -t tmpfs none /run",
        "ip link add switch up type bridge",
        "ip address add 192.0.2.1/24 dev switch",
    )
    hone("certs", "--host", SERVER, "-o", "certs")
    flags = access("ada", "user")
    tls = ["--tls-cert", "certs/server.pem", "--tls-key", "certs/server.key"]
    times = ["--lease-timeout", f"{LEASE_SECONDS}s", "--quarantine", "500ms"]
    machines = {
        "server": [Machine("server", SERVER, "hone", "serve", "--listen", "0.0.0.0:7070", *tls, *times)]
    }
    for role, count, first, program in [
        ("agent", 3, 10, ["hone-agent"]),
        ("builder", 2, 20, ["hone", "builder"]),
    ]:
        names = [f"{role}{number}" for number in range(count)]
        machines[role] = [
            Machine(name, f"192.0.2.{first + number}", *program, "--name", name, *access(name, role))
            for number, name in enumerate(names)
        ]
    return machines, flags


def main(seed, count):
    chance = randomness.Random(seed)
    machines, flags = start_machines()
    (server,) = machines["server"]
    clients = {}
    acknowledged = set()

    def ask(*question):
        """Nothing while the server is not there."""
        done = subprocess.run([BIN / "hone", *question, *flags, "--json"], capture_output=True)
        return json.loads(done.stdout) if done.returncode == 0 else []

    def keep_jobs_coming():
        while sum(client.poll() is None for client in clients.values()) < 3:
            number = len(clients)
            model = save_classifier(size_of(number), path=f"model{number}.onnx")
            command = [
                "tune",
                model,
                "--trials",
                str(TRIALS),
                "--wait",
                "5m",
                "--label",
                str(number),
                "-o",
                f"out{number}",
            ]
            clients[number] = subprocess.Popen(
                [BIN / "hone", *command, *flags], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
            )
            assert "runs on the server" in (line := clients[number].stderr.readline()), line

    kinds = [(role, fault) for role in machines for fault in (Machine.kill, Machine.freeze, Machine.cut)]
    faults = [kinds[number % len(kinds)] for number in range(count)]
    chance.shuffle(faults)
    for role, fault in faults:
        wait_for(
            lambda: server.is_well() and any(device["state"] in ("idle", "busy") for device in ask("devices"))
        )
        keep_jobs_coming()
        time.sleep(chance.uniform(0, 1))
        acknowledged |= {
            tuple(row.values())
            for row in ask(
                "db",
                "sql",
                f"{TRIALS_QUERY} WHERE job IN (SELECT id FROM job_log ORDER BY started_at DESC LIMIT 8)",
            )
        }
        well = wait_for(lambda role=role: [machine for machine in machines[role] if machine.is_well()])
        fault(chance.choice(well), chance.uniform(0.2, 2 * LEASE_SECONDS))

    for number, client in clients.items():
        assert client.wait(600) == 0, client.stderr.read()
        size = size_of(number)
        assert_right({"image": random(1, 3, size, size)}, f"out{number}", f"model{number}.onnx")
    wait_for(lambda: all(machine.is_well() for group in machines.values() for machine in group))
    assert sql("PRAGMA integrity_check") == [("ok",)]
    assert sql("SELECT label, state FROM job_log ORDER BY started_at") == [
        (str(number), "done") for number in clients
    ]
    assert acknowledged
    assert acknowledged <= set(sql(TRIALS_QUERY))
    counts = (
        "SELECT count(*), count(DISTINCT task || schedule), min(status = 'ok') FROM trial_log GROUP BY job"
    )
    assert collections.Counter(sql(counts)) == {(TRIALS, TRIALS, 1): len(clients)}
    print(f"{count} faults, {len(clients)} jobs, {len(acknowledged)} acknowledged trials")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
