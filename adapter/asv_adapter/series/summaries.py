"""Pools runs of one method, and reduces their executions to medians and samples.

A summary depends on nothing but its runs, so it stays valid when the config or the working tree changes.
"""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from asv_adapter import codec
from asv_adapter.records import Direction, Entry, Execution, Kind, Method, MethodRun, Metric, Status, outcome

RATE_UNITS = {"metric:items_per_second": "items/s", "metric:bytes_per_second": "B/s", "throughput": "MB/s"}
# asv squares and sums its values, and an infinity there crashes `publish` or takes all memory.
LARGEST = 1e100
# time.time() and the worker's clock may disagree a little, and the first ticks coarsely on Windows.
CLOCK_SLACK = 1.02
SAMPLE, MEDIAN = "value", "median"
"""The metric that holds a hand-written benchmark's number. Stock asv may keep only the median."""
_FIELDS = (("cpu_time", Direction.LOWER), ("wall_time", Direction.LOWER), ("throughput", Direction.HIGHER))


class Column(Struct, array_like=True, gc=False):
    """One number of an entry, over the executions that set it."""

    quantity: str
    direction: Direction
    """Which way is better, as far as the entry says."""
    samples: list[float]
    median: float
    is_usable: bool
    """Whether all samples are numbers that can be plotted and compared."""


class Report(Struct, array_like=True, gc=False):
    """One entry of a method, over the executions that reported it."""

    name: str
    """With ` #2` for the second of one name in an execution."""
    position: int
    count: int
    entry: Entry
    """Each number's median. Iters, bounds and text are those of the sample with the middle wall_time."""
    columns: list[Column]
    outlasts_call: bool = False
    """A wall_time is longer than the call which reported it, so it cannot be in seconds."""
    out_of_bounds: tuple[Metric, ...] = ()


class Summary(Struct, array_like=True, gc=False):
    method: Method
    reports: list[Report]
    outcome: Execution
    """Without its entries."""
    samples: int
    failures: int
    is_settled: bool
    """Whether one of its runs had no failure, even if a later one failed."""
    at_ms: int
    started_at_ms: int
    elapsed_s: float
    inputs: Mapping[str, str]
    setup: str
    same_build_as: str
    statistics: Mapping[str, int | float] | None
    """asv's, for a hand-written benchmark. None where runs are pooled."""
    packed_runs: bytes
    build: str = ""
    platform: str = ""
    """A digest of the package versions and the hardware. Like `build`, empty where it is unknown."""
    has_imports: bool = False
    outdated: str = ""
    """Its version, if that is not the working tree's."""

    @property
    def runs(self) -> list[MethodRun]:
        runs: list[MethodRun] = codec.unpack(self.packed_runs, list[MethodRun])
        return runs

    @property
    def executions(self) -> tuple[Execution, ...]:
        return standing_executions(self.runs)

    @property
    def knows_inputs(self) -> bool:
        """Format 1, stock asv and imports record neither the inputs nor the process."""
        return bool(self.inputs or self.outcome.process)

    def agrees_with(self, other: "Summary") -> bool:
        """Whether their samples may be pooled, given that they are of one version."""
        if any(other.inputs.get(key, value) != value for key, value in self.inputs.items()):
            return False
        might_differ = self.knows_inputs != other.knows_inputs and (self.inputs or other.inputs)
        if might_differ and not (self.has_imports or other.has_imports):
            return False
        return self.may_pool(other.build, other.platform)

    def may_pool(self, build: str, platform: str) -> bool:
        """Imports and stock asv's results do not say what they ran on, and so contradict nothing."""
        return all(
            ours == theirs or not (ours and theirs)
            for ours, theirs in ((self.build, build), (self.platform, platform))
        )


def standing_executions(runs: Sequence[MethodRun]) -> tuple[Execution, ...]:
    """A failure or a skip gives way to whatever came after it. A value never does."""
    if len(runs) == 1:
        return runs[0].executions
    values = (e for run in runs[:-1] for e in run.executions if e.status is Status.OK)
    # Copies of one format 1 result that were topped up apart share their first executions.
    once = {
        (e.started_at_ms, e.elapsed_s) if e.started_at_ms and e.elapsed_s and not e.process else number: e
        for number, e in enumerate((*values, *runs[-1].executions))
    }
    return tuple(once.values())


def summarise(runs: Iterable[MethodRun], method: Method | None = None) -> Summary:
    ordered = sorted(runs, key=lambda run: (run.at_ms, run.id))
    last, executions = ordered[-1], standing_executions(ordered)
    method = method or last.method
    succeeded = [execution for execution in executions if execution.status is Status.OK]
    valued = [run for run in ordered if any(e.status is Status.OK for e in run.executions)]
    reports = _handwritten_reports(succeeded) if method.kind is Kind.ASV else reports_of(succeeded)
    return Summary(
        method,
        reports,
        outcome(executions)._replace(entries=()),
        samples=sum(map(sample_count, valued)) if method.kind is Kind.ASV else len(succeeded),
        failures=sum([e.status.is_failure for e in executions]) if len(succeeded) < len(executions) else 0,
        is_settled=any(all(e.status is Status.OK for e in run.executions) for run in valued),
        at_ms=last.at_ms,
        started_at_ms=min([e.started_at_ms for e in executions if e.started_at_ms], default=0),
        elapsed_s=sum([e.elapsed_s or 0.0 for e in executions]),
        inputs={key: value for run in valued or [last] for key, value in run.inputs.items()},
        setup=last.setup,
        same_build_as=(valued or ordered)[0].same_build_as,
        statistics=valued[0].statistics if len(valued) == 1 else None,
        packed_runs=codec.pack(ordered),
        has_imports=any(run.method.kind is Kind.IMPORTED for run in ordered),
    )


def sample_count(run: MethodRun) -> int:
    succeeded = [execution for execution in run.executions if execution.status is Status.OK]
    if run.method.kind is not Kind.ASV or not succeeded:
        return len(succeeded)
    return int(run.statistics.get("repeat") or sum(len(execution.entries) for execution in succeeded))


def numbered(names: Iterable[str]) -> Iterator[str]:
    """Each name, with a suffix where it has come before."""
    taken: Counter[str] = Counter()
    for name in names:
        while taken[name]:
            taken[name] += 1
            name = f"{name} #{taken[name]}"
        taken[name] += 1
        yield name


def reports_of(executions: Sequence[Execution]) -> list[Report]:
    """The executions all succeeded."""
    names = [[entry.name for entry in execution.entries] for execution in executions]
    limits = [math.inf if e.elapsed_s is None else e.elapsed_s * CLOCK_SLACK for e in executions]
    if names and names.count(names[0]) == len(names):  # The usual case, and much the quicker.
        unique = names[0] if len(set(names[0])) == len(names[0]) else numbered(names[0])
        samples = zip(*[execution.entries for execution in executions], strict=True)
        return [
            _report(name, n, entries, limits)
            for n, (name, entries) in enumerate(zip(unique, samples, strict=True), 1)
        ]
    found: dict[str, tuple[int, list[Entry], list[float]]] = {}
    for execution, own, limit in zip(executions, names, limits, strict=True):
        for position, (name, entry) in enumerate(zip(numbered(own), execution.entries, strict=True), 1):
            _, entries, own_limits = found.setdefault(name, (position, [], []))
            entries.append(entry)
            own_limits.append(limit)
    return [_report(name, *rest) for name, rest in found.items()]


def _handwritten_reports(executions: Sequence[Execution]) -> list[Report]:
    """One execution holds all of its samples, as entries."""
    entries = [entry for execution in executions for entry in execution.entries]
    if not entries:
        return []
    quantity = entries[0].metrics[0].name if len(entries) == 1 else SAMPLE
    found = column(quantity, Direction.LOWER, [entry.metrics[0].value for entry in entries])
    return [Report(entries[0].name, 1, len(entries), entries[-1], [found])]


def column(quantity: str, direction: Direction, samples: list[float]) -> Column:
    ordered, total = sorted(samples), sum(samples)
    if ordered[0] > -LARGEST and ordered[-1] < LARGEST and total == total:
        half, odd = divmod(len(ordered), 2)
        return Column(
            quantity,
            direction,
            samples,
            ordered[half] if odd else (ordered[half - 1] + ordered[half]) / 2,
            True,
        )
    median = math.nan if any(map(math.isnan, samples)) else statistics.median(samples)
    return Column(quantity, direction, samples, median, False)


def _report(name: str, position: int, entries: Sequence[Entry], limits: Sequence[float]) -> Report:
    _, _, *fields, all_extras, all_metrics = zip(*entries, strict=True)
    wall_times = fields[1]
    middle = entries[sorted(range(len(entries)), key=wall_times.__getitem__)[(len(entries) - 1) // 2]]
    medians: list[Any] = list(middle)
    columns = []
    for index in (1, 0, 2):
        # Zero is the proto's "unset", and -1 is TensorFlow's.
        if any(fields[index]) and (samples := [value for value in fields[index] if value and not value < 0]):
            columns.append(column(*_FIELDS[index], samples))
            medians[2 + index] = columns[-1].median
    out_of_bounds: tuple[Metric, ...] = ()
    if any(all_metrics):
        medians[6] = _metrics(middle, entries, columns)
        outside = {m.name: m for metrics in all_metrics for m in metrics if not m.within_bounds}
        out_of_bounds = tuple(outside.values())
    if any(all_extras):
        medians[5] = _extras(middle, entries, columns)
    outlasts = max(wall_times) > min(limits) and any(
        limit < time < math.inf for limit, time in zip(limits, wall_times, strict=True)
    )
    return Report(name, position, len(entries), Entry._make(medians), columns, outlasts, out_of_bounds)


def _metrics(middle: Entry, entries: Sequence[Entry], columns: list[Column]) -> tuple[Metric, ...]:
    shown = dict(zip(numbered(metric.name for metric in middle.metrics), middle.metrics, strict=True))
    samples: dict[str, list[float]] = {}
    for entry in entries:
        for name, metric in zip(numbered(m.name for m in entry.metrics), entry.metrics, strict=True):
            shown.setdefault(name, metric)
            samples.setdefault(name, []).append(metric.value)
    found = [column(f"metric:{name}", _direction(metric), samples[name]) for name, metric in shown.items()]
    columns += found
    return tuple(metric._replace(value=own.median) for metric, own in zip(shown.values(), found, strict=True))


def _direction(metric: Metric) -> Direction:
    if (metric.min_value is None) != (metric.max_value is None):
        return Direction.HIGHER if metric.max_value is None else Direction.LOWER
    return Direction.HIGHER if f"metric:{metric.name}" in RATE_UNITS else Direction.UNKNOWN


def _extras(middle: Entry, entries: Sequence[Entry], columns: list[Column]) -> dict[str, float | str]:
    extras = dict(middle.extras)
    samples: dict[str, list[float]] = {}
    for entry in entries:
        for name, value in entry.extras.items():
            extras.setdefault(name, value)
            if not isinstance(value, str):
                samples.setdefault(name, []).append(value)
    for name, numbers in samples.items():
        columns.append(column(f"extra:{name}", Direction.UNKNOWN, numbers))
        if not isinstance(extras[name], str):
            extras[name] = columns[-1].median
    return extras
