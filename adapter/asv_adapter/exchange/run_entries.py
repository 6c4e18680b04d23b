"""The entries of translated and imported series: as they were reported, under unique names."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from asv_adapter.formats import marks
from asv_adapter.records import Direction, Entry, Kind, Measurement, MethodRun, Metric, Series, Status
from asv_adapter.series import translation

Extras = dict[str, float | str]
FIELDS = ("cpu_time", "wall_time", "throughput")


class Group(NamedTuple):
    """What is exported under one name."""

    name: str
    method: str
    entries: list[Entry]
    extras: Extras
    imported: bool = False


def entries_of(
    runs: Sequence[MethodRun],
    measurements: Sequence[Measurement],
    taken: set[str],
    selected: Callable[[Series], bool] | None,
    samples: bool,
) -> Iterator[Entry]:
    by_method: dict[str, list[Measurement]] = {}
    for measurement in measurements:
        by_method.setdefault(measurement.series.method, []).append(measurement)
    by_title = {m.series.name for m in measurements if selected and selected(m.series)}
    for group in _named_apart(_groups(runs, by_method), taken):
        series = selected and Series(group.name, "wall_time", group.method, "", Direction.UNKNOWN)
        if selected and series and not selected(series) and group.name not in by_title:
            continue
        for entry in group.entries if samples else [_summary(group.entries)]:
            unmarked = entry.name == group.name and not group.extras
            yield (
                entry
                if unmarked
                else entry._replace(name=group.name, extras={**entry.extras, **group.extras})
            )


def _groups(runs: Sequence[MethodRun], translated: dict[str, list[Measurement]]) -> Iterator[Group]:
    outdated = {m.series.name: m for found in translated.values() for m in found if m.outdated}
    for run in sorted(runs, key=lambda run: run.method.kind is Kind.IMPORTED):
        method = run.method
        own = translated.get(method.id, [])
        stale = next((m for m in own if m.outdated), None) or outdated.get(method.id)
        extras = _outdated(stale)
        status, reason = translation.outcome(run.executions)
        reports: dict[tuple[str, int], list[Entry]] = {}
        for execution in run.executions:
            if execution.status is Status.OK:
                for key, entry in _numbered(execution.entries):
                    reports.setdefault(key, []).append(entry)
        if reports and status.is_failure:
            failures = sum(execution.status.is_failure for execution in run.executions)
            extras |= {marks.FAILED_SAMPLES: float(failures), marks.REASON: reason}
        elif not reports and status is not Status.OK:
            names = [m.series.name.removesuffix(f" {translation.PLACEHOLDER}") for m in own] or [method.id]
            reports = {(name, 1): [marks.placeholder(name, status, reason)] for name in names}
        for (name, _), entries in reports.items():
            yield Group(name, method.id, entries, extras, method.kind is Kind.IMPORTED)
    for method_id, found in translated.items():
        by_name: dict[str, list[Measurement]] = {}
        for measurement in found:
            if not measurement.in_runs:
                by_name.setdefault(measurement.series.name, []).append(measurement)
        for name, measurements in by_name.items():
            yield Group(name, method_id, _rebuilt(name, measurements), _outdated(measurements[0]))


def _outdated(measurement: Measurement | None) -> Extras:
    if measurement is None or not measurement.outdated:
        return {}
    return {marks.OUTDATED: 1.0, marks.VERSION: measurement.version or ""}


def _rebuilt(name: str, measurements: list[Measurement]) -> list[Entry]:
    """From asv's own file, for a translated series whose sidecar is lost or no longer agrees with it."""
    columns = {m.series.quantity: m.samples or [m.value] for m in measurements if m.value is not None}
    if not columns:
        return [marks.placeholder(name, measurements[0].status, measurements[0].reason)]
    entries = []
    for index in range(max(map(len, columns.values()))):
        values = [
            (*key.partition(":")[::2], column[index])
            for key, column in columns.items()
            if index < len(column)
        ]
        fields: dict[str, Any] = {kind: value for kind, _, value in values if kind in FIELDS}
        extras = {key: value for kind, key, value in values if kind == "extra"}
        metrics = tuple(Metric(key, value) for kind, key, value in values if kind == "metric")
        entries.append(Entry(name, extras=extras, metrics=metrics, **fields))
    return entries


def _named_apart(groups: Iterator[Group], taken: set[str]) -> Iterator[Group]:
    """Imported samples join the measured ones of their name. Any other repeat of a name gets a number."""
    by_name: dict[str, list[Group]] = {}
    for group in groups:
        same = by_name.setdefault(group.name, [])
        if group.imported and len(same) == 1:
            valued = [entry for entry in same[0].entries + group.entries if marks.STATUS not in entry.extras]
            same[0] = same[0]._replace(entries=valued or same[0].entries)
        else:
            same.append(group)
    used = taken | by_name.keys()
    for name, same in by_name.items():
        if len(same) == 1 and name not in taken:
            yield same[0]
            continue
        count = 1
        for position, group in enumerate(same):
            unique = name
            while (position or name in taken) and unique in used:
                count += 1
                unique = f"{name} #{count}"
            used.add(unique)
            about = {marks.METHOD: group.method} if len(same) > 1 else {}
            yield group._replace(name=unique, extras={**group.extras, **about})


def _numbered(items: Sequence[Any]) -> Iterable[tuple[tuple[str, int], Any]]:
    seen: dict[str, int] = {}
    numbered = []
    for item in items:
        count = seen[item.name] = seen.get(item.name, 0) + 1
        numbered.append(((item.name, count), item))
    return numbered


def _summary(entries: list[Entry]) -> Entry:
    """Each number's median. Iters, bounds and text are those of the sample with the middle wall_time."""
    if len(entries) == 1:
        return entries[0]
    middle = sorted(entries, key=attrgetter("wall_time"))[(len(entries) - 1) // 2]
    _, _, *columns, all_extras, all_metrics = zip(*entries, strict=True)
    # Zero is the proto's "unset", and -1 is TensorFlow's.
    cpu_time, wall_time, throughput = (
        _median(found) if any(column) and (found := [v for v in column if v and not v < 0]) else usual
        for column, usual in zip(columns, middle[2:5], strict=True)
    )
    extras = middle.extras if all_extras.count(middle.extras) == len(entries) else _extras([middle, *entries])
    metrics = _metrics(middle, entries) if any(all_metrics) else ()
    return Entry(middle.name, middle.iters, cpu_time, wall_time, throughput, extras, metrics)


def _extras(entries: list[Entry]) -> Extras:
    """The first entry, which is one of the others, decides what is text."""
    extras: Extras = {}
    for name in dict.fromkeys(name for entry in entries for name in entry.extras):
        first = next(entry.extras[name] for entry in entries if name in entry.extras)
        numbers = [x for entry in entries[1:] if not isinstance(x := entry.extras.get(name, ""), str)]
        extras[name] = first if isinstance(first, str) else _median(numbers)
    return extras


def _metrics(middle: Entry, entries: list[Entry]) -> tuple[Metric, ...]:
    metrics: dict[tuple[str, int], list[Metric]] = {}
    for entry in sorted(entries, key=lambda entry: entry is not middle):
        for key, metric in _numbered(entry.metrics):
            metrics.setdefault(key, []).append(metric)
    return tuple(found[0]._replace(value=_median([m.value for m in found])) for found in metrics.values())


def _median(values: list[float]) -> float:
    return math.nan if any(map(math.isnan, values)) else statistics.median(values)
