"""Jobs go on while agents and the server are killed, agents freeze and links are cut.

HONE_TEST_FAULTS=SEED,COUNT sets how many faults there are, and which.
"""

import contextlib
import os
import random as randomness
import signal
import socket
import threading
import time
from pathlib import Path

from driver import assert_right, hone, random, save_classifier, sql, wait_for
from farms import Farm

SEED, FAULTS = map(int, os.environ.get("HONE_TEST_FAULTS", "1,10").split(","))
TRIALS = 80
LEASE_SECONDS = 2


class Link:
    """Relays connections to a port of loopback. While it is cut, it holds all their bytes back."""

    def __init__(self, address):
        self._port = int(address.split(":")[1])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self.whole = threading.Event()
        self.whole.set()
        self.flags = ["--server", f"127.0.0.1:{self._listener.getsockname()[1]}"]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self._listener.accept()[0]:
                try:
                    far = socket.create_connection(("127.0.0.1", self._port))
                except OSError:
                    near.close()
                    continue
                self._sockets += [near, far]
                for ends in [(near, far), (far, near)]:
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and self.whole.wait():
                sink.sendall(data)
        self.whole.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def reset(self):
        while self._sockets:
            with contextlib.suppress(OSError), self._sockets.pop() as end:
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.reset()


class Box:
    """An agent behind its own link, and with its own timing lock, as on a machine of its own."""

    def __init__(self, start, farm, name):
        Path(name).mkdir()
        self.link = Link(farm.address)
        environment = os.environ | {"TMPDIR": str(Path(name).resolve())}
        flags = [*self.link.flags, "--name", name, "--log-level", "off"]
        self._start = lambda: start("hone-agent", *flags, env=environment)
        self.agent = self._start()

    def kill(self):
        self.agent.kill()
        self.agent.wait()
        self.agent = self._start()


def test_every_job_finishes_and_no_trial_is_lost_or_doubled(start):
    chance = randomness.Random(SEED)
    farm = Farm(start, "--lease-timeout", f"{LEASE_SECONDS}s", "--quarantine", "500ms")
    boxes = [Box(start, farm, f"box{number}") for number in range(3)]
    users_link = Link(farm.address)
    clients = {}
    acknowledged = set()
    timers = []

    def keep_jobs_coming():
        while sum(client.poll() is None for client in clients.values()) < 3:
            size = 16 + 2 * len(clients)
            model = save_classifier(size, path=f"model{size}.onnx")
            flags = ["--trials", TRIALS, "--wait", "5m", "-o", f"out{size}", *users_link.flags]
            clients[size] = start("hone", "tune", model, *flags)
            assert "runs on the server" in clients[size].stderr.readline()

    def for_a_while(undo):
        timers.append(threading.Timer(chance.uniform(0.2, 2 * LEASE_SECONDS), undo))
        timers[-1].start()

    def kill_server(_box):
        farm.server.kill()
        farm.server.wait()
        farm.serve()

    def freeze(box):
        agent = box.agent
        agent.send_signal(signal.SIGSTOP)
        for_a_while(lambda: agent.send_signal(signal.SIGCONT))

    def cut(box):
        box.link.whole.clear()
        for_a_while(box.link.whole.set)

    def reset(box):
        box.link.reset()
        users_link.reset()

    kinds = [Box.kill, kill_server, freeze, cut, reset]
    faults = [kinds[number % len(kinds)] for number in range(FAULTS)]
    chance.shuffle(faults)
    for fault in faults:
        keep_jobs_coming()
        wait_for(
            lambda: (
                any(device["state"] == "busy" for device in hone("devices", *farm.flags))
                or keep_jobs_coming()
            )
        )
        time.sleep(chance.uniform(0, 1.5))
        told = hone("db", "sql", "SELECT id, job, task, schedule, cost FROM trial_log", *farm.flags)
        acknowledged |= {tuple(row.values()) for row in told}
        fault(chance.choice(boxes))

    for timer in timers:
        timer.join()
    for size, client in clients.items():
        assert client.wait(600) == 0, client.stderr.read()
        assert_right({"image": random(1, 3, size, size)}, f"out{size}", f"model{size}.onnx")
    for link in [users_link, *(box.link for box in boxes)]:
        link.close()

    assert sql("PRAGMA integrity_check", "farm.db") == [("ok",)]
    assert sql("SELECT state, count(*) FROM job_log GROUP BY 1", "farm.db") == [("done", len(clients))]
    assert acknowledged
    assert acknowledged <= set(sql("SELECT id, job, task, schedule, cost FROM trial_log", "farm.db"))
    counts = (
        "SELECT count(*), count(DISTINCT task || schedule), min(status = 'ok') FROM trial_log GROUP BY job"
    )
    assert sql(counts, "farm.db") == [(TRIALS, TRIALS, 1)] * len(clients)
    print(f"{FAULTS} faults, {len(clients)} jobs, {len(acknowledged)} acknowledged trials")
