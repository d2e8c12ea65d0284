"""A benchmark's results, as Markdown and as JSON."""

import dataclasses
import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from bench.comparison import Comparison
from bench.tuning import Tuning


@dataclass(frozen=True)
class Conditions:
    date: str
    cpu: str
    threads: int
    versions: dict[str, str]
    peers: list[str]  # Their titles.


@dataclass(frozen=True)
class Row:
    model: str
    group: str
    tuning: Tuning | None = None
    comparison: Comparison | None = None
    failure: str | None = None


def geometric_means(rows: Sequence[Row]) -> dict[str, dict[str, float]]:
    """By group and peer. A group with a failed model has none, since the rest would flatter it."""
    means = {}
    for group in dict.fromkeys(row.group for row in rows):
        members = [row for row in rows if row.group == group]
        measured = [row.comparison.speedup_over for row in members if row.comparison]
        if len(measured) == len(members):
            means[group] = {p: statistics.geometric_mean(m[p].median for m in measured) for p in measured[0]}
    return means


def as_json(conditions: Conditions, rows: Sequence[Row]) -> str:
    models = [dataclasses.asdict(row) for row in rows]
    value = dataclasses.asdict(conditions) | {"models": models, "geometric_means": geometric_means(rows)}
    return json.dumps(value, indent=2)


def _milliseconds(value: float | None) -> str:
    return "" if value is None else f"{value:.{3 if value < 10 else 2}f}"


def _cells(row: Row) -> list[str]:
    if not row.comparison or not row.tuning:
        return [row.model, "failed"]
    cells = [row.model, _milliseconds(row.comparison.milliseconds["hone"])]
    for peer, ratio in row.comparison.speedup_over.items():
        cells.append(_milliseconds(row.comparison.milliseconds[peer]))
        cells.append(f"{ratio.median:.2f}x ({ratio.lower_quartile:.2f} to {ratio.upper_quartile:.2f})")
    return [*cells, f"{row.comparison.share_of_peak:.0%}", f"{row.comparison.error['hone']:.1e}"]


def _cost_cells(row: Row) -> list[str]:
    if not row.comparison or not row.tuning:
        return [row.model, "failed"]
    default, tuned = row.tuning.default_ms, row.tuning.tuned_ms
    footprints = row.comparison.footprint.values()
    return [
        row.model,
        f"{row.tuning.seconds:.0f}",
        f"{row.tuning.trials / row.tuning.seconds:.1f}" if row.tuning.seconds else "",
        f"{default / tuned:.2f}x" if default and tuned else "",
        f"{row.tuning.sum_of_tasks_ms / row.comparison.quickest_ms:.0%}"
        if row.tuning.sum_of_tasks_ms
        else "",
        " / ".join(f"{footprint.peak_mb:.0f}" for footprint in footprints),
        " / ".join(f"{footprint.load_ms:.0f}" for footprint in footprints),
    ]


def table(header: list[str], body: list[list[str]]) -> list[str]:
    rows = [cells + [""] * (len(header) - len(cells)) for cells in (header, *body)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return [
        "| " + " | ".join([cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]) + " |"
        for cells in rows
    ]


def as_markdown(conditions: Conditions, rows: Sequence[Row]) -> str:
    header = ["Model", "hone ms"]
    for peer in conditions.peers:
        header += [f"{peer} ms", "Speed-up (quartiles)"]
    header += ["Of peak", "Error"]

    body = [_cells(row) for row in rows]
    for group, means in geometric_means(rows).items():
        count = sum(row.group == group for row in rows)
        if count > 1:
            cells = [cell for mean in means.values() for cell in ("", f"**{mean:.2f}x**")]
            body.append([f"**Geometric mean of {count} {group}**", "", *cells])

    engines = " / ".join(["hone", *conditions.peers])
    costs = [
        "Model",
        "Tuning s",
        "Trials/s",
        "Gain over default",
        "Tasks' sum",
        f"Peak MB ({engines})",
        "Load ms",
    ]
    lines = [*table(header, body), "", *table(costs, [_cost_cells(row) for row in rows])]
    threads = f"{conditions.threads} thread{'s' * (conditions.threads > 1)}"
    versions = ", ".join(f"{name} {version}" for name, version in conditions.versions.items())
    lines += ["", f"{conditions.cpu}, {threads}, {conditions.date}; {versions}."]
    lines += [f"\n{row.model} failed: {row.failure}" for row in rows if row.failure]
    return "\n".join(lines)
