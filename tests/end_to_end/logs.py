"""Made-up logs whose answers are known."""

import json
import re
from pathlib import Path

from bench.checkout import ROOT
from driver import hone

HOSTILE = '=1+1"><script>document.title="owned"</script><img src=x>\x1b[31m,é'


def _job(name, model, device, day, costs, failures=()):
    """`costs` gives each task's, and its schedule's layout."""
    moment = f"2026-03-{day:02}T10:00:00.000Z"
    setting = {"device": device, "target": "x86-64-v3", "threads": 1, "codegen_version": 3}
    total = sum(2 * cost for cost, _ in costs.values())
    yield {
        "type": "job",
        "id": name,
        "model": model,
        "model_hash": "hash of " + model,
        "options": {},
        "name": "net",
        **setting,
        "unit": "ns",
        "hone_version": "0.1.0",
        "state": "done",
        "user": "ada",
        "default_cost": 2 * total,
        "tuned_cost": total,
        "started_at": moment,
        "ended_at": moment,
        "kernels": len(costs),
    }
    for task, (cost, layout) in costs.items():
        both = {"job": name, "task": task, "schedule": {"layout": layout, "tile": "6x16"}, "cost": cost}
        yield {
            "type": "trial",
            "id": name + task,
            "agent": "box",
            "status": "ok",
            "measured_at": moment,
            **both,
        }
        yield {"type": "winner", **setting, "decided_at": moment, **both}
        yield {
            "type": "kernel",
            "nodes": [model],
            "count": 2,
            "source": "tuned",
            "default_cost": 2 * cost,
            "least_cost": 500,
            "loops": f"for i in 0 .. {model}:\n  12 updates",
            **both,
        }
    for number, (status, detail) in enumerate(failures):
        yield {
            "type": "trial",
            "id": f"{name}{number}",
            "job": name,
            "task": "conv-1",
            "agent": "box",
            "schedule": {"tile": number},
            "status": status,
            "detail": detail,
            "measured_at": moment,
        }
    for seconds, cost in ((1, 2 * total), (4, 1.2 * total), (9, total)):
        yield {"type": "milestone", "job": name, "seconds": seconds, "cost": cost}


def make_log(log="hone.db"):
    records = [{"type": "hone_log", "format": 1}]
    for key, description in (("epyc-9654", "AMD EPYC"), ("xeon-8380", HOSTILE)):
        records.append(
            {
                "type": "device",
                "key": key,
                "description": description,
                "target": "x86-64-v3",
                "cores": 1,
                "features": "",
                "caches": "",
                "accelerator": "",
            }
        )
    for key, shape in (("matmul-1", "128x384x1536"), ("conv-1", "1x3x8x8 * 4x3x3x3"), ("pad-1", "4x4")):
        records.append(
            {
                "type": "task",
                "key": key,
                "kind": key[:-2],
                "shape": shape,
                "layout": "NT",
                "flop": 1000,
                "traits": {},
                "bytes": 100,
            }
        )
    wrong = [("wrong_result", f"element {n} is {n}.5, and should be 1e-0{n}") for n in (1, 2)]
    records += _job(
        "march1", "bert.onnx", "epyc-9654", 1, {"matmul-1": (1000, "kept"), "conv-1": (4000, "kept")}
    )
    records += _job(
        "march7", "bert.onnx", "epyc-9654", 7, {"matmul-1": (1100, "kept"), "conv-1": (3900, "kept")}
    )
    records += _job(
        "march8",
        "bert.onnx",
        "epyc-9654",
        8,
        {"matmul-1": (3000, "kept"), "conv-1": (3000, "kept"), "pad-1": (600, "kept")},
        [*wrong, ("timeout", "it did not end in time")],
    )
    records += _job(
        "march9", HOSTILE, "xeon-8380", 9, {"matmul-1": (1500, "swapped")}, [("crashed", HOSTILE)]
    )
    Path("made_up.jsonl").write_text("\n".join(map(json.dumps, records)))
    hone("db", "import", "made_up.jsonl", "--db", log)


def log_winners(flags, algorithm, log="winners.db"):
    """Makes the algorithm the winner of each of the model's tasks that has it. Gives `build`'s flags."""
    hone("build", *flags, "-o", "untuned")
    manifest = json.loads(Path("untuned", "model.json").read_text())
    moment = "2026-03-01T10:00:00.000Z"
    header = (ROOT / "compiler/library/compilation.h").read_text()
    (version,) = re.findall(r"kCodegenVersion = (\d+)", header)
    setting = {"device": "box", "target": manifest["target"], "threads": 1, "codegen_version": int(version)}
    described = dict.fromkeys(("description", "features", "caches", "accelerator"), "")
    job = next(_job("march1", "model.onnx", "box", 1, {"none": (1, "kept")})) | setting | {"kernels": 0}
    records = [
        {"type": "hone_log", "format": 1},
        {"type": "device", "key": "box", "target": manifest["target"], "cores": 1, **described},
        job,
    ]
    for task in hone("tasks", *flags, "--threads", 1):
        if schedule := task["algorithms"].get(algorithm):
            names = {name: task[name] for name in ("key", "kind", "shape", "layout", "flop")}
            won = {"job": job["id"], "task": task["key"], "schedule": schedule, "cost": 1}
            records.append({"type": "task", **names, "traits": {}, "bytes": 1})
            records.append({"type": "winner", **setting, **won, "decided_at": moment})
    Path("winners.jsonl").write_text("\n".join(map(json.dumps, records)))
    hone("db", "import", "winners.jsonl", "--db", log)
    return ["--db", log, "--device", "box"]
