"""Builders compile a server's candidates, and nothing that they do spoils a job."""

import signal
from pathlib import Path

import pytest

from driver import assert_right, files_in, hone, output_of, random, save_classifier, sql, wait_for
from farms import NO_COMPILING, Farm, worker_with


def statuses():
    return sql("SELECT status, count(*) FROM trial_log GROUP BY 1", "farm.db")


def test_a_builder_compiles_the_search_and_the_server_what_ships(start):
    farm = Farm(start, tls=True)
    farm.add_agent("box")
    builder = farm.add_builder("node", "--cores", 4, "--exit-when-idle", "5s")
    hone("tune", model := save_classifier(), "--trials", 80, "-o", "out", *farm.flags)
    assert farm.builder("node")["compiled"] > 50
    assert statuses() == [("ok", 80)]
    assert_right({"image": random(1, 3, 32, 32)})
    hone("build", model, "--db", "farm.db", "-o", "again")
    assert files_in("again") == files_in("out")
    assert builder.wait(60) == 0


@pytest.mark.parametrize("flaw", ["garbage", "truncated", "repeating", "padded", "huge", "empty", "dying"])
def test_a_builders_rubbish_fails_no_trial(farm, flaw):
    farm.add_agent("box")
    builder = farm.add_builder("node", "--cores", 4, *worker_with("--real", "--flaw", flaw))
    hone("tune", save_classifier(), "--trials", 80, "-o", "out", *farm.flags)
    assert statuses() == [("ok", 80)]
    assert_right({"image": random(1, 3, 32, 32)})
    assert farm.device("box")["state"] == "idle"
    if flaw in ("garbage", "truncated", "repeating"):
        assert builder.wait(60) == 2
        assert "is not what the server's compiler gives" in builder.stderr.read()


def test_a_builder_that_only_fails_sits_out(start):
    farm = Farm(start, *NO_COMPILING, "--quarantine", "10m")
    farm.simulate("box")
    farm.add_builder("node", *worker_with("--flaw", "failing"))
    hone("tune", save_classifier(), "--trials", 60, *farm.flags)
    assert statuses() == [("ok", 60)]
    assert "it is broken" in farm.builder("node")["reason"]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP, None])
def test_a_builder_that_dies_freezes_or_stalls_costs_a_retry(start, fault):
    farm = Farm(start, *NO_COMPILING, "--lease-timeout", "3s")
    farm.simulate("box")
    builder = farm.add_builder("node", *worker_with("--compile-time", "10m"))
    job = farm.submit(save_classifier(), "--trials", 60)
    wait_for(lambda: farm.builder("node").get("state") == "busy")
    if fault:
        builder.send_signal(fault)
    assert hone("jobs", "watch", job, *farm.flags)["trials"] == 60
    assert statuses() == [("ok", 60)]


def test_a_builder_joins_a_running_job_and_outlives_the_server(start):
    farm = Farm(start, *NO_COMPILING)
    farm.simulate("box", "--order-time", "50ms")
    farm.submit_endless_job()
    farm.add_builder("node", *NO_COMPILING)
    wait_for(lambda: farm.builder("node")["compiled"])
    farm.server.kill()
    farm.server.wait()
    farm.serve()
    wait_for(lambda: farm.builder("node").get("compiled"))


def test_a_builder_whose_compiler_differs_is_refused_by_name(farm, start):
    flags = worker_with("--flaw", "foreign")
    builder = start("hone", "builder", *farm.flags, "--name", "node7", *flags)
    assert builder.wait(60) == 2
    assert "builder node7 is another build of hone" in builder.stderr.read()


def test_another_job_on_another_key_of_one_target_compiles_nothing_twice(start):
    farm = Farm(start, *NO_COMPILING)
    for key in ("first", "second"):
        farm.simulate(key, "--key", key)
    model = save_classifier()
    hone("tune", model, "--trials", 5, "--device", "first", *farm.flags)
    compiled = farm.candidates("server")
    assert compiled >= 5
    hone("tune", model, "--trials", 5, "--device", "second", *farm.flags)
    assert farm.candidates("server") == compiled


def test_what_another_users_job_compiled_is_only_a_draft(start):
    farm = Farm(start, *NO_COMPILING, tls=True)
    for key in ("first", "second"):
        farm.simulate(key, "--key", key)
    model = save_classifier()
    hone("tune", model, "--trials", 5, "--device", "first", *farm.flags)
    compiled = farm.candidates("server")
    hone("tune", model, "--trials", 5, "--device", "second", *farm.flags_of("bob", "user"))
    assert farm.candidates("server") == 2 * compiled > 0


def test_a_worker_reaches_only_its_own_model(start):
    farm = Farm(start, *worker_with(), tls=True)
    farm.simulate("box")
    hone("tune", save_classifier(16, path="theirs.onnx"), "--trials", 1, *farm.flags)
    (upload,) = Path("farm.db.store/uploads").iterdir()
    (library,) = Path("farm.db.store/libraries").glob("*/theirs.json")
    secrets = [
        file.resolve()
        for file in (upload, library, *map(Path, ("farm.db", "farm.db.tokens", "certs/server.key")))
    ]
    assert all(file.is_file() for file in secrets)
    worker_with("--try-port", farm.address.split(":")[1], *(f"--try-file={file}" for file in secrets))
    reach = hone("tune", save_classifier(), "--trials", 1, *farm.flags, status=2)
    assert reach == "it reaches: read:model.onnx"


def test_every_thread_of_a_worker_is_confined(farm):
    farm.simulate("box", "--order-time", "10m")
    job = farm.submit(save_classifier())
    wait_for(lambda: farm.device("box")["job"] == job)
    workers = output_of("pgrep", "-P", farm.server.pid).split()
    assert workers
    for worker in workers:
        threads = [status.read_text() for status in Path(f"/proc/{worker}/task").glob("*/status")]
        assert all("Seccomp:\t2" in status for status in threads)
