"""A table with one row per value, which a spreadsheet opens without running any of it."""

import csv
import io
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from asv_adapter.formats import marks
from asv_adapter.formats.wire import is_set, utf8
from asv_adapter.records import Entry, Result

Cell = str | float | None
Value = tuple[str, float | str, float | None, float | None]

STATISTICS = ("ci_99_a", "ci_99_b", "q_25", "q_75", "number", "repeat")
MARKS = ("reason", "version", "same_build_as", *STATISTICS)
COLUMNS = (
    *("commit", "date", "machine", "environment", "name", "sample", "quantity", "value", "text", "unit"),
    *("min_value", "max_value", "iters", "status", "outdated", "params", *MARKS),
)
FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20'")
EPOCH = datetime.fromtimestamp(0, UTC)


def header() -> bytes:
    return _encode([COLUMNS])


def rows(result: Result, entries: Iterable[Entry]) -> bytes:
    return _encode(_rows(result, list(entries)))


def _encode(table: Iterable[Sequence[Cell]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(table)
    return utf8(text.getvalue())


def _rows(result: Result, entries: Sequence[Entry]) -> Iterator[Sequence[Cell]]:
    origin = result.origin
    date = (EPOCH + timedelta(milliseconds=origin.date_ms)).isoformat(timespec="seconds")
    place = [_cell(text) for text in (origin.commit, date, origin.machine, origin.environment)]
    # A series that the config rescales has another unit than its entries, which are as reported.
    units: dict[tuple[object, ...], str] = {
        (*measurement.series[:2], value): measurement.series.unit
        for measurement in result.measurements
        if not measurement.params
        for value in (measurement.value, *measurement.samples)
    }
    totals = Counter(entry.name for entry in entries)
    seen: Counter[str] = Counter()
    for entry in entries:
        extras = entry.extras
        sample = seen[entry.name] if totals[entry.name] > 1 else None
        seen[entry.name] += 1
        status = extras.get(marks.STATUS, "ok")
        params = [f"{key[len(marks.PARAM) :]}={extras[key]}" for key in extras if key.startswith(marks.PARAM)]
        shared = [
            entry.iters or None,
            _cell(status),
            "true" if marks.OUTDATED in extras else "false",
            _cell(", ".join(params)),
            *[_cell(extras.get(marks.PREFIX + key)) for key in MARKS],
        ]
        for quantity, value, low, high in _values(entry) or [("", "", None, None)]:
            unit = extras.get(marks.UNIT) or units.get((entry.name, quantity, value), "")
            number, text = (None, value) if isinstance(value, str) else (value, None)
            cells = (quantity, number if status == "ok" else None, text, unit, low, high)
            yield [*place, _cell(entry.name), sample, *map(_cell, cells), *shared]


def _values(entry: Entry) -> list[Value]:
    fields = {"wall_time": entry.wall_time, "cpu_time": entry.cpu_time, "throughput": entry.throughput}
    values: list[Value] = [(name, value, None, None) for name, value in fields.items() if is_set(value)]
    values += [(f"metric:{name}", value, low, high) for name, value, low, high in entry.metrics]
    values += [
        (f"extra:{key}", value, None, None)
        for key, value in sorted(entry.extras.items())
        if not key.startswith(marks.PREFIX)
    ]
    return values


def _cell(value: Cell) -> Cell:
    """An apostrophe keeps text from being run as a formula. Dropping one from the start undoes it."""
    if isinstance(value, str):
        return (
            f"'{value}" if value.lstrip().startswith(FORMULA_STARTS) or value[:1] in ("\t", "\r") else value
        )
    if value == -math.inf:
        return "-1e999"  # A spreadsheet takes -inf for a formula.
    return value
