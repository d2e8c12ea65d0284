"""`hone tune` as a function."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from hone import _command
from hone._models import Model, as_file
from hone._options import File, Options, given_for_model


@dataclass(frozen=True)
class Job:
    """A finished job. The costs are the whole model's, in `unit`."""

    id: str
    device: str
    trials: int
    unit: str
    default_cost: float
    tuned_cost: float
    output: Path | None
    output_error: float | None = None  # With max_error, as a fraction.
    size: dict[str, int] | None = None  # The dynamic dimensions that the costs are for.


def tune(
    model: Model,
    output: File | None = None,
    *,
    name: str | None = None,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
    **options: Unpack[Options],
) -> Job:
    """Searches for the model's fastest kernels, logs them, and writes its library to the folder `output`.

    Progress goes to sys.stderr. Ctrl-C stops the job, and the same call then carries on from the log.
    """
    flags = given_for_model({**options, "output": output, "name": name}, frozenset({"output", "name"}))
    with as_file(model, example_inputs, dynamic_shapes, frees_sizes=False) as file:
        result = _command.run(["tune"], flags, str(file), is_job=True)
    fields = {key: result[key] for key in ("device", "trials", "unit", "default_cost", "tuned_cost", "size")}
    return Job(result["job"], **fields, output=flags.get("output"), output_error=result.get("output_error"))
