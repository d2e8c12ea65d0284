"""A benchmark's results, as Markdown and as JSON."""

import dataclasses
import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from bench.comparison import Comparison
from bench.timing import Speedup
from bench.tuning import Tuning

DEFAULT = "default"  # Among the peers, hone's untuned library.
FASTEST = "fastest"


@dataclass(frozen=True)
class Conditions:
    date: str
    cpu: str
    threads: int
    versions: dict[str, str]
    peers: dict[str, str]  # Their titles, by name.
    avx2: bool


@dataclass(frozen=True)
class Row:
    model: str
    group: str
    tuning: Tuning | None = None
    comparison: Comparison | None = None
    failure: str | None = None


def fastest_peer(conditions: Conditions, row: Row) -> str | None:
    ratios = row.comparison.speedup_over if row.comparison else {}
    rivals = [peer for peer in conditions.peers if peer in ratios]
    return min(rivals, key=lambda peer: ratios[peer].median, default=None)


def _speedups(conditions: Conditions, row: Row) -> dict[str, Speedup]:
    ratios = row.comparison.speedup_over if row.comparison else {}
    fastest = fastest_peer(conditions, row)
    return ratios | ({FASTEST: ratios[fastest]} if fastest else {})


def geometric_means(conditions: Conditions, rows: Sequence[Row]) -> dict[str, dict[str, float]]:
    """By group, and then by peer, DEFAULT or FASTEST. A mean needs every model of its group's rows."""
    means = {}
    for group in dict.fromkeys(row.group for row in rows):
        measured = [_speedups(conditions, row) for row in rows if row.group == group]
        if everywhere := [rival for rival in measured[0] if all(rival in m for m in measured)]:
            means[group] = {r: statistics.geometric_mean(m[r].median for m in measured) for r in everywhere}
    return means


def as_json(conditions: Conditions, rows: Sequence[Row]) -> str:
    models = [dataclasses.asdict(row) | {"fastest_peer": fastest_peer(conditions, row)} for row in rows]
    results = {"models": models, "geometric_means": geometric_means(conditions, rows)}
    return json.dumps(dataclasses.asdict(conditions) | results, indent=2)


def _milliseconds(value: float | None) -> str:
    return "" if value is None else f"{value:.{3 if value < 10 else 2}f}"


def _with_quartiles(ratio: Speedup | None) -> str:
    return f"{ratio.median:.2f}x ({ratio.lower_quartile:.2f} to {ratio.upper_quartile:.2f})" if ratio else ""


def _lead_cells(conditions: Conditions, row: Row) -> list[str]:
    if not row.comparison:
        return [row.model, "failed"]
    ratios, fastest = _speedups(conditions, row), fastest_peer(conditions, row)
    return [
        row.model,
        _milliseconds(row.comparison.milliseconds["hone"]),
        conditions.peers[fastest] if fastest else "none",
        _with_quartiles(ratios.get(FASTEST)),
        _with_quartiles(ratios[DEFAULT]),
        f"{row.comparison.share_of_peak:.0%}",
        f"{row.comparison.error['hone']:.1e}",
    ]


def _peer_cells(conditions: Conditions, row: Row) -> list[str]:
    if not (found := row.comparison):
        return [row.model, "failed"]

    def cell(peer: str) -> str:
        if peer in found.left_out:
            return "left out"
        milliseconds = _milliseconds(found.milliseconds[peer])
        return f"{found.speedup_over[peer].median:.2f}x ({milliseconds} ms, {found.error[peer]:.0e})"

    return [row.model, *map(cell, conditions.peers)]


def _cost_cells(conditions: Conditions, row: Row) -> list[str]:
    if not row.comparison or not row.tuning:
        return [row.model, "failed"]
    footprints = [row.comparison.footprint.get(engine) for engine in ("hone", *conditions.peers)]
    return [
        row.model,
        f"{row.tuning.seconds:.0f}",
        f"{row.tuning.trials / row.tuning.seconds:.1f}" if row.tuning.seconds else "",
        f"{row.tuning.sum_of_tasks_ms / row.comparison.quickest_ms:.0%}"
        if row.tuning.sum_of_tasks_ms
        else "",
        " / ".join(f"{footprint.peak_mb:.0f}" if footprint else "-" for footprint in footprints),
        " / ".join(f"{footprint.load_ms:.0f}" if footprint else "-" for footprint in footprints),
    ]


def table(header: list[str], body: list[list[str]]) -> list[str]:
    rows = [cells + [""] * (len(header) - len(cells)) for cells in (header, *body)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return [
        "| " + " | ".join([cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]) + " |"
        for cells in rows
    ]


def _mean_rows(conditions: Conditions, rows: Sequence[Row], columns: Sequence[str]) -> list[list[str]]:
    body = []
    for group, means in geometric_means(conditions, rows).items():
        if (count := sum(row.group == group for row in rows)) > 1:
            cells = [f"**{means[column]:.2f}x**" if column in means else "" for column in columns]
            body.append([f"**Geometric mean of {count} {group}**", *cells])
    return body


def _notes(conditions: Conditions, rows: Sequence[Row]) -> list[str]:
    threads = f"{conditions.threads} thread{'s' * (conditions.threads > 1)}"
    versions = ", ".join(f"{name} {version}" for name, version in conditions.versions.items())
    notes = [
        f"{conditions.cpu}{', held to AVX2' * conditions.avx2}, {threads}, {conditions.date}; {versions}."
    ]
    for row in rows:
        left_out = row.comparison.left_out if row.comparison else {}
        notes += [
            f"{row.model}: {conditions.peers[peer]} is left out: {why}" for peer, why in left_out.items()
        ]
        notes += [f"{row.model} failed: {row.failure}"] if row.failure else []
    return notes


def as_markdown(conditions: Conditions, rows: Sequence[Row]) -> str:
    engines = " / ".join(["hone", *conditions.peers.values()])
    tables = [
        table(
            [
                "Model",
                "hone ms",
                "Fastest peer",
                "Lead (quartiles)",
                "Tuned over default",
                "Of peak",
                "Error",
            ],
            [_lead_cells(conditions, row) for row in rows]
            + _mean_rows(conditions, rows, ["", "", FASTEST, DEFAULT]),
        ),
        table(
            ["Lead (the peer's time and error)", *conditions.peers.values()],
            [_peer_cells(conditions, row) for row in rows]
            + _mean_rows(conditions, rows, list(conditions.peers)),
        ),
        table(
            ["Model", "Tuning s", "Trials/s", "Tasks' sum", f"Peak MB ({engines})", "Load ms"],
            [_cost_cells(conditions, row) for row in rows],
        ),
    ]
    return "\n\n".join([*map("\n".join, tables), *_notes(conditions, rows)])
