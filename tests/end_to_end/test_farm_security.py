"""TLS, tokens and the runner's sandbox, through the programs. gate_test.cc goes through every call."""

import re
import ssl
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from bench.checkout import BIN
from driver import hone, needs_memory_limits, refusal, save_classifier, wait_for
from farms import NO_COMPILING, Farm, needs_namespaces

TLS = ["--tls-cert", "certs/server.pem", "--tls-key", "certs/server.key"]


@pytest.fixture
def farm(start):
    return Farm(start, *NO_COMPILING, tls=True)


def refused_start(process):
    assert process.wait(60) == 2
    return process.stderr.read()


@needs_namespaces("--net")
def test_beyond_loopback_nothing_starts_without_tls_and_tokens(start):
    def isolated(program, *arguments):
        return start("/usr/bin/unshare", "--net", BIN / program, *arguments)

    assert "needs TLS and tokens" in refused_start(isolated("hone", "serve", "--listen", "0.0.0.0:7070"))
    assert "--http" in refused_start(isolated("hone", "serve", "--http", "0.0.0.0:7071"))
    hone("certs", "--host", "localhost", "-o", "certs")
    assert "hone token create" in refused_start(isolated("hone", "serve", "--listen", "0.0.0.0:7070", *TLS))
    assert "needs TLS" in refused_start(isolated("hone-agent", "--server", "192.0.2.1:7070"))
    assert "needs TLS" in refused_start(isolated("hone", "devices", "--server", "192.0.2.1:7070"))
    assert not Path("hone.db").exists()


def test_wrong_certificate_files_are_named(start):
    for folder in ("certs", "other"):
        hone("certs", "--host", "localhost", "-o", folder)
    assert Path("certs/server.key").stat().st_mode & 0o077 == Path("certs/ca.key").stat().st_mode & 0o077 == 0
    serve = ["hone", "serve", "--listen", "127.0.0.1:0", "--tls-cert", "certs/server.pem"]
    assert "go together" in refused_start(start(*serve))
    assert "is not the key of" in refused_start(start(*serve, "--tls-key", "other/server.key"))
    assert "no private key" in refused_start(start(*serve, "--tls-key", "certs/ca.pem"))
    assert "leave out any port" in refusal("certs", "--host", "localhost:7070", "-o", "certs")


@pytest.mark.parametrize(("year", "words"), [(b"01", "has expired"), (b"49", "is not valid yet")])
def test_a_certificate_outside_its_dates_is_named(year, words, start):
    hone("certs", "--host", "localhost", "-o", "certs")
    file = Path("certs/server.pem")
    # Each of the two dates is an ASN.1 UTCTime: a tag, a length and YYMMDDhhmmssZ. Both become 1 January.
    moved, count = re.subn(
        rb"(?<=\x17\x0d)\d{12}Z", year + b"0101000000Z", ssl.PEM_cert_to_DER_cert(file.read_text())
    )
    assert count == 2
    file.write_text(ssl.DER_cert_to_PEM_cert(moved))
    assert words in refused_start(start("hone", "serve", "--listen", "127.0.0.1:0", *TLS))


def test_an_agent_and_a_user_refuse_an_unknown_certificate(farm, start):
    hone("certs", "--host", "localhost", "-o", "other")
    flags = [flag.replace("certs/", "other/") for flag in farm.flags_of("box", "agent")]
    assert "not signed by the one in --ca" in refused_start(start("hone-agent", *flags))
    assert "not signed by the one in --ca" in refusal("devices", *flags)
    assert "give --ca" in hone("devices", "--server", farm.address, status=1)
    assert hone("devices", *farm.flags) == []


def test_a_certificate_is_for_its_hosts_and_renewing_it_keeps_the_authority(farm):
    authority = Path("certs/ca.pem").read_bytes()
    farm.address = "127.0.0.2:0"

    def restart():
        farm.server.kill()
        farm.server.wait()
        farm.serve()
        return ["--server", farm.address, *farm.flags[2:]]

    assert "for another name" in refusal("devices", *restart())
    hone("certs", "--host", "127.0.0.2", "-o", "certs")
    assert hone("devices", *restart()) == []
    assert Path("certs/ca.pem").read_bytes() == authority


def test_roles_hold_and_a_token_comes_from_a_file_or_the_environment(farm, start, monkeypatch):
    reader = farm.flags_of("screen", "read-only")
    assert hone("jobs", "list", *reader) == []
    assert "role read-only" in refusal("tune", save_classifier(), *reader)
    assert "role read-only" in refusal("db", "prune", *reader)
    assert "role user" in refused_start(start("hone-agent", *farm.flags))
    assert "needs a token" in refusal("devices", *reader[:-2])

    token = Path("screen.token").read_text()
    Path("screen.token").write_bytes(f"\ufeff{token}\r\n\r\n".encode())
    assert hone("devices", *reader) == []
    monkeypatch.setenv("HONE_TOKEN", token)
    assert hone("devices", *reader[:-2]) == []
    assert token not in str(hone("token", "list", "--db", "farm.db"))
    assert "no such table" in refusal("db", "sql", "SELECT * FROM tokens", *farm.flags)


def test_revoking_a_token_ends_its_open_calls(farm, start):
    agent = farm.simulate("box", "--order-time", "200ms")
    job = farm.submit(save_classifier(), "--time", "1h")
    watcher = start("hone", "jobs", "watch", job, *farm.flags_of("screen", "read-only"))
    assert watcher.stderr.readline()
    for name, process in [("screen", watcher), ("box", agent)]:
        hone("token", "revoke", name, "--db", "farm.db")
        assert f"the token of {name} is revoked" in refused_start(process)
    assert farm.device("box")["state"] == "offline"


def test_metrics_need_tls_and_a_token(farm):
    farm.flags_of("screen", "read-only")
    farm.flags_of("box", "agent")
    assert farm.metrics("screen")['hone_jobs{state="queued"}'] == 0
    hone("token", "revoke", "screen", "--db", "farm.db")
    for name, code in [("", "401"), ("screen", "401"), ("box", "403")]:
        with pytest.raises(urllib.error.HTTPError, match=code):
            farm.metrics(name)


def runner_of(agent, farm):
    """The folder in /proc of the runner of the agent "box"."""
    wait_for(lambda: farm.device("box").get("state") == "idle")
    return Path("/proc") / subprocess.check_output(["pgrep", "-P", str(agent.pid)], text=True).strip()


@needs_memory_limits
def test_the_runner_has_the_memory_that_the_agent_allows(farm, start):
    agent = start("hone-agent", *farm.flags_of("box", "agent"), "--name", "box", "--max-memory", "2G")
    assert str(2 << 30) in (runner_of(agent, farm) / "limits").read_text()


def test_the_runner_is_confined_and_has_no_token(farm, start, monkeypatch):
    flags = farm.flags_of("box", "agent")
    monkeypatch.setenv("HONE_TOKEN", Path("box.token").read_text())
    runner = runner_of(start("hone-agent", *flags[:-2], "--name", "box"), farm)
    assert "Seccomp:\t2" in (runner / "status").read_text()
    assert b"HONE_TOKEN" not in (runner / "environ").read_bytes()
