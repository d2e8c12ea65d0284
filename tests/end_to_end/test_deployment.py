"""Farms as the manual and `deploy/` set them up, in namespaces whose processes end with the test."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from bench.checkout import ROOT
from driver import assert_right, random, save_classifier, sql
from farms import IS_ROOT, NAMESPACES, needs_namespaces, run_apart

ADDRESSES = {
    "server": "192.0.2.1",
    "box1": "192.0.2.2",
    "box2": "192.0.2.3",
    "node1": "192.0.2.4",
    "ada": "192.0.2.5",
}

pytestmark = needs_namespaces(*NAMESPACES)


def on(host, commands):
    shell = shlex.quote(f"hostname {host}; cd {host}\n{commands}")
    return f"ip netns exec {host} unshare --uts bash -ec {shell}"


def test_the_manuals_steps_bring_up_a_tls_farm():
    steps = re.findall(r"```sh\n# on (\w+)\n(.*?)```", (ROOT / "docs" / "farm.md").read_text(), re.DOTALL)
    assert [host for host, _ in steps] == list(ADDRESSES)
    script = ["mount -t tmpfs none /run", "ip link add switch up type bridge"]
    for host, address in ADDRESSES.items():
        Path(host).mkdir()
        script += [
            f"ip netns add {host}",
            f"ip link add {host} up master switch type veth peer name eth0 netns {host}",
            f"ip -n {host} address add {address}/24 dev eth0",
            f"ip -n {host} link set eth0 up",
        ]
    for host, commands in steps:
        if host != "server":
            script.append(f"cp server/certs/ca.pem server/{host}.token {host}/")
        script += [on(host, commands), "sleep 2"]
    save_classifier(path="ada/model.onnx")
    printed = run_apart("\n".join(script))
    assert re.search(r"box1 .* idle.*\nbox2 .* idle", printed)
    assert re.search(r"node1 +\d+ +idle +[1-9]", printed)
    assert sql("SELECT DISTINCT agent FROM trial_log ORDER BY 1", "server/farm.db") == [("box1",), ("box2",)]
    assert_right({"image": random(1, 3, 32, 32)}, "ada/out", "ada/model.onnx")


SLURM = """ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
MpiDefault=none
ProctrackType=proctrack/linuxproc
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmdParameters=config_overrides
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/head.pid
SlurmdPidFile={folder}/%n.pid
NodeName=node1 NodeAddr=127.0.0.1 Port=17001 CPUs=2
NodeName=node2 NodeAddr=127.0.0.1 Port=17002 CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.mark.skipif(not (IS_ROOT and shutil.which("sbatch")), reason="it needs slurm-wlm, and root")
def test_the_slurm_scripts_bring_a_job_its_agents_and_builders():
    save_classifier()
    Path("slurm.conf").write_text(SLURM.format(folder=Path.cwd()))
    run_apart(f"""
        hostname localhost
        # Slurm resolves no address on a machine that has only loopback.
        ip link add switch up type bridge
        ip address add 192.0.2.1/24 dev switch
        export SLURM_CONF=$PWD/slurm.conf HONE_SERVER=localhost:7070 HONE_CA=certs/ca.pem
        export HONE_AGENT_TOKEN=agent.token HONE_BUILDER_TOKEN=builder.token HONE_USER_TOKEN=user.token
        hone certs --host localhost -o certs
        for role in agent builder user; do hone token create $role --role $role > $role.token; done
        hone serve --tls-cert certs/server.pem --tls-key certs/server.key 2> server.log &
        mkdir state node1 node2
        slurmctld -D & slurmd -D -N node1 & slurmd -D -N node2 &
        trap 'cat slurm-*.out' EXIT
        sbatch --wait --nodes=2 {ROOT}/deploy/slurm-agents.sh model.onnx --trials 150 -o out
        hone tune model.onnx --trials 60 --detach --wait 5m \
            --server $HONE_SERVER --ca $HONE_CA --token-file user.token
        export HONE_IDLE=3s
        HONE_WITH_BUILDERS=1 sbatch --wait --nodes=1 {ROOT}/deploy/slurm-agents.sh
        sbatch --wait --nodes=2 {ROOT}/deploy/slurm-builders.sh
    """)
    assert sql("SELECT state FROM job_log") == [("done",), ("done",)]
    agents = sql("SELECT DISTINCT agent FROM trial_log ORDER BY 1")
    assert agents == [("slurm-1-node1",), ("slurm-1-node2",), ("slurm-2-node1",)]
    assert_right({"image": random(1, 3, 32, 32)})
    builders = re.findall(r"builder (\S+) left, after (\d+)", Path("server.log").read_text())
    assert sorted((name, int(count) > 0) for name, count in builders) == [
        ("slurm-2-node1", True),
        ("slurm-3-node1", False),
        ("slurm-3-node2", False),
    ]
