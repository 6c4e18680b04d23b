"""The entries of translated and imported series: as they were reported, under unique names."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from asv_adapter.formats import marks
from asv_adapter.records import Direction, Entry, Execution, Kind, Measurement, Metric, Series, Status
from asv_adapter.series import translation
from asv_adapter.series.summaries import Summary, numbered, reports_of

Extras = dict[str, float | str]
FIELDS = ("cpu_time", "wall_time", "throughput")


class Group(NamedTuple):
    """What is exported under one name."""

    method: str
    entries: list[Entry]
    """The medians, or else each sample."""
    extras: Extras
    imported: bool = False


def entries_of(
    summaries: Sequence[Summary],
    logged: Callable[[], Sequence[Measurement]],
    unlogged: Sequence[Measurement],
    taken: Callable[[], set[str]],
    selected: Callable[[Series], bool] | None,
    samples: bool,
) -> list[Entry]:
    """`logged` gives the summaries' measurements, and `taken` the names of other entries. Both are slow."""
    if not (summaries or unlogged):
        return []
    if not (unlogged or selected or samples) and all(
        s.outcome.status is Status.OK and not s.outdated for s in summaries
    ):
        entries = [report.entry for summary in summaries for report in summary.reports]
        if len({entry.name for entry in entries} - taken()) == len(entries):
            return entries  # The usual case.
    chosen = [m.series for m in (*logged(), *unlogged) if selected(m.series)] if selected else []
    by_title = {series.name for series in chosen}
    # A series may add ` [case]` or ` @arguments` to its entry's name.
    by_entry = {(s.method, s.name[: mark.start()]) for s in chosen for mark in re.finditer(" [@[]", s.name)}
    # An import that no method claims joins the entry of its name, and medians cannot be joined.
    every_sample = samples or len({summary.method.kind is Kind.IMPORTED for summary in summaries}) > 1
    groups = [*_groups(summaries, logged, every_sample), *_rebuilt_groups(unlogged)]
    entries = []
    for name, group in _named_apart(groups, taken()):
        if (
            not selected
            or name in by_title
            or (group.method, group.entries[0].name) in by_entry
            or selected(Series(name, "wall_time", group.method, "", Direction.UNKNOWN))
        ):
            for entry in group.entries if samples else [_medians(group.entries)]:
                entries.append(entry._replace(name=name, extras={**entry.extras, **group.extras}))
    return entries


def _medians(entries: list[Entry]) -> Entry:
    if len(entries) == 1:
        return entries[0]
    return reports_of([Execution(Status.OK, (entry._replace(name=""),)) for entry in entries])[0].entry


def _groups(
    summaries: Sequence[Summary], logged: Callable[[], Sequence[Measurement]], every_sample: bool
) -> Iterator[Group]:
    @cache
    def series_names() -> dict[str, dict[str, None]]:
        names: dict[str, dict[str, None]] = {}
        for name, _, method, _, _ in (measurement.series for measurement in logged()):
            names.setdefault(method, {})[name.removesuffix(f" {translation.PLACEHOLDER}")] = None
        return names

    for summary in sorted(summaries, key=lambda summary: summary.method.kind is Kind.IMPORTED):
        method, (status, _, reason, *_) = summary.method, summary.outcome
        extras = _outdated(summary.outdated)
        if summary.reports:
            extras |= (
                {marks.FAILED_SAMPLES: float(summary.failures), marks.REASON: reason}
                if summary.failures
                else {}
            )
            found = _samples(summary) if every_sample else [[report.entry] for report in summary.reports]
        else:
            names = series_names().get(method.id, [method.id]) if status is not Status.OK else ()
            found = [[marks.placeholder(name, status, reason)] for name in names]
        yield from (Group(method.id, entries, extras, method.kind is Kind.IMPORTED) for entries in found)


def _samples(summary: Summary) -> list[list[Entry]]:
    found: dict[str, list[Entry]] = {}
    for execution in summary.executions:
        for name, entry in zip(
            numbered(entry.name for entry in execution.entries), execution.entries, strict=True
        ):
            found.setdefault(name, []).append(entry)
    return list(found.values())


def _outdated(version: str) -> Extras:
    return {marks.OUTDATED: 1.0, marks.VERSION: version} if version else {}


def _rebuilt_groups(measurements: Sequence[Measurement]) -> Iterator[Group]:
    by_name: dict[tuple[str, str], list[Measurement]] = {}
    for measurement in measurements:
        by_name.setdefault((measurement.series.method, measurement.series.name), []).append(measurement)
    for (method, name), found in by_name.items():
        yield Group(
            method, _rebuilt(name, found), _outdated(found[0].version or "") if found[0].outdated else {}
        )


def _rebuilt(name: str, measurements: list[Measurement]) -> list[Entry]:
    """From asv's own file, for a translated series whose log is lost."""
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


def _named_apart(groups: Sequence[Group], taken: set[str]) -> Iterator[tuple[str, Group]]:
    """Imported samples join the measured ones of their name. Any other repeat of a name gets a number."""
    by_name: dict[str, list[Group]] = {}
    for group in groups:
        same = by_name.setdefault(group.entries[0].name, [])
        if group.imported and len(same) == 1:
            valued = [entry for entry in same[0].entries + group.entries if marks.STATUS not in entry.extras]
            same[0] = same[0]._replace(entries=valued or same[0].entries)
        else:
            same.append(group)
    used = taken | by_name.keys()
    for name, same in by_name.items():
        count = 1
        for position, group in enumerate(same):
            unique = name
            while (position or name in taken) and unique in used:
                count += 1
                unique = f"{name} #{count}"
            used.add(unique)
            about = {marks.METHOD: group.method} if len(same) > 1 else {}
            yield unique, group._replace(extras={**group.extras, **about})
