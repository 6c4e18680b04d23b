"""The text of `run` and `list`."""

import datetime
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from asv_adapter.records import Direction, Measurement, Metric, Series, Status
from asv_adapter.report.cells import amount, counted, one_line, short, text_table

ADAPTIVE_LIMITS = (
    "--adaptive misses a change that is undone between two measured commits, "
    "and one that is within the noise. Run without it to measure the rest."
)
DIRECTIONS = {
    Direction.LOWER: "lower is better",
    Direction.HIGHER: "higher is better",
    Direction.UNKNOWN: "direction unknown",
}


class Planned(NamedTuple):
    commit: str
    environment: str
    methods: int | None
    estimate_s: float | None


def indented(text: str, by: int = 4) -> str:
    return textwrap.indent(text, " " * by)


def problem(status: Status, names: Sequence[str], reason: str) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return f"  {status}: {one_line(', '.join(names[:3]))}{more}\n{indented(reason)}"


def out_of_bounds(entry: str, metric: Metric) -> str:
    bounds = [
        f"{name} {bound:g}"
        for name, bound in (("min", metric.min_value), ("max", metric.max_value))
        if bound is not None
    ]
    return one_line(f"  out of bounds: {entry} {metric.name} is {metric.value:g} ({', '.join(bounds)})")


def edited_input(file: str, then: str, now: str) -> str:
    keep = f'"keep_history": {{"{now}": "{then}"}}'
    return one_line(
        f"  {file} has changed, so its benchmarks have a new version. An override with {keep} joins the two."
    )


def summary(tally: Mapping[str, int], total: int, noun: str = "commit") -> str:
    wording = {
        "measured": "measured",
        "same": "with the same build as another",
        "stored": "already stored",
        "build": "did not build",
    }
    parts = [f"{tally[key]} {text}" for key, text in wording.items() if tally[key]]
    if left := total - tally["visited"]:
        parts.append(
            f"{left} left for another run, as the time is up" if tally["late"] else f"{left} passed over"
        )
    retry = " `--force` tries stored failures again." if tally["failed"] + tally["build"] else ""
    return f"{counted(total, noun)}: {', '.join(parts) or 'nothing to do'}.{retry}"


def values(measurements: Sequence[Measurement]) -> str:
    rows = [
        [
            one_line(m.series.title),
            *(
                [amount(m.value, m.series.unit), counted(len(m.samples), "sample")]
                if m.samples
                else [m.status, ""]
            ),
        ]
        for m in measurements
    ]
    return "".join(f"{line}\n" for line in text_table(rows)) if rows else ""


def plan(rows: Sequence[Planned], adaptive: bool) -> str:
    due = [row for row in rows if row.methods != 0]
    table = [
        [
            short(r.commit),
            r.environment,
            counted(r.methods, "method") if r.methods else "methods not known yet",
        ]
        for r in due
    ]
    estimates = [row.estimate_s for row in due if row.estimate_s is not None]
    total = f"{'At most ' * adaptive}{len(due)} of {counted(len(rows), 'commit')} to measure"
    if due and len(estimates) == len(due):
        total += (
            f", in about {datetime.timedelta(seconds=round(sum(estimates)))} (less where builds are the same)"
        )
    elif due:
        total += "; measure one of them to get an estimate"
    return "\n".join([*(text_table(table) if table else ()), f"{total}.\n"])


def method(method_id: str, version: str, series: Sequence[Series]) -> str:
    heading = one_line(method_id) + (f"  (version {version})" if version else "")
    rows = [[one_line(s.title), one_line(s.unit), DIRECTIONS[s.direction]] for s in series]
    return "\n".join([heading, *(indented(line) for line in (text_table(rows) if rows else ["not run yet"]))])
