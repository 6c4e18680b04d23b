"""The measurements in the rows of asv's result files."""

import itertools
import math
import operator
import re
import statistics
from collections import UserList
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from asv_adapter.host import naming, translation
from asv_adapter.host.store.definitions import Definitions
from asv_adapter.host.store.sidecar import Note
from asv_adapter.host.translation import Definition
from asv_adapter.records import Direction, Measurement, Series, Status

Notes = dict[tuple[str, ...], Note]

MAX_CASES = 1_000_000
# What asv_runner makes of a name. It is needed for benchmarks that benchmarks.json no longer lists.
IMPLIED = {
    re.compile(r"Time(raw)?[A-Z_]|time(raw)?_"): {"type": "time", "unit": "seconds"},
    re.compile(r"(Peak)?Mem[A-Z_]|(peak)?mem_"): {"unit": "bytes"},
}


@dataclass(eq=False)
class Benchmark:
    """What a benchmark's rows have in common from file to file."""

    axes: list[list[str]] | None
    stored_version: Any
    translated: bool
    cases: dict[int, tuple[tuple[str, ...], Measurement]]
    """By place in the row: the params, and a measurement that lacks only its numbers."""
    size: int


class PlainRow(NamedTuple):
    """A hand-written benchmark whose every case has a value other than zero, and the same statistics."""

    benchmark: Benchmark
    statistics: tuple[str, ...]
    numbers: list[tuple[float, ...]]
    """For each case, its value and then its statistics."""
    samples: Sequence[Sequence[float] | None] | None

    def measurements(self) -> Iterator[Measurement]:
        for index, (value, *spread) in enumerate(self.numbers):
            series, status, _, _, version, outdated, _, _, params, _ = self.benchmark.cases[index][1]
            samples = (self.samples and self.samples[index]) or ()
            named = dict(zip(self.statistics, spread, strict=True))
            yield Measurement(series, status, float(value), samples, version, outdated, "", named, params)


class Measurements(UserList[Measurement]):
    """A list that makes its records on first use. Binary export reads `parts`, at a third of the cost."""

    def __init__(self, parts: Iterable[Measurement | PlainRow] = ()) -> None:
        self.parts = list(parts)

    @cached_property
    def data(self) -> list[Measurement]:  # type: ignore[override]
        return list(expanded(self.parts))

    def __iter__(self) -> Iterator[Measurement]:
        return iter(self.data)


def expanded(parts: Iterable[Measurement | PlainRow]) -> Iterator[Measurement]:
    for part in parts:
        yield from part.measurements() if isinstance(part, PlainRow) else (part,)


class RowReader:
    """Reads the rows of one folder's files, which mostly repeat the same benchmarks."""

    def __init__(self, defined: Definitions) -> None:
        self._defined = defined
        self._benchmarks: dict[str, Benchmark] = {}

    def read(
        self, columns: list[str], rows: dict[str, list[Any]], notes: dict[str, Notes]
    ) -> tuple[Measurements, float, float]:
        """With the first start, in milliseconds, and the total duration, in seconds."""
        names = tuple(column.removeprefix("stats_") for column in columns if column.startswith("stats_"))
        pick = _picker(columns, ["result", "params", "version", "started_at", "duration", "samples"])
        pick_spreads = _picker(columns, [f"stats_{name}" for name in names])
        nulls = [None] * (len(columns) + 1)  # asv drops trailing nulls.
        parts: list[Measurement | PlainRow] = []
        starts, duration_s = [], 0.0
        for name, stored in rows.items():
            row = stored + nulls
            values, axes, version, started_at, duration, samples = pick(row)
            starts.append(started_at)
            duration_s += duration or 0
            benchmark = self._benchmarks.get(name)
            if benchmark is None or benchmark.axes != axes or benchmark.stored_version != version:
                benchmark = self._benchmarks[name] = _describe(
                    name, axes, version, self._defined.get(name, {})
                )
            for column in (values, samples):
                if column is not None and len(column) != benchmark.size:
                    raise ValueError(f"{name} has {len(column)} values for {benchmark.size} sets of params")
            if samples:
                sum(map(sum, filter(None, samples)))  # Raises unless all are numbers.
            spreads = pick_spreads(row)
            if name in notes and not benchmark.translated and name.startswith(f"{naming.MODULE}."):
                continue  # Without its definition, a reciprocal would pass for a value. The runs have it.
            if plain := _plain(benchmark, values, names, spreads, samples):
                parts.append(plain)
            else:
                spread = {key: column for key, column in zip(names, spreads, strict=True) if column}
                parts += _measurements(benchmark, values, spread, samples, notes.get(name, {}))
        return Measurements(parts), min(filter(None, starts), default=0), duration_s


def series_of(benchmark: str, params: tuple[str, ...], definition: Definition) -> Series | None:
    """None for a translated series that is no longer defined, such as a stand-in."""
    about = definition.get("adapter")
    if about is None:
        if translation.PLACEHOLDER in "".join(params):
            return None
        return translation.handwritten_series(translation.handwritten_id(benchmark, params), definition)
    if params[0] not in about["series"]:
        return None
    method, name = about["series"][params[0]]
    return Series(name, about["quantity"], method, about["unit"], Direction(about["direction"]))


def _picker(columns: list[str], wanted: list[str]) -> Callable[[list[Any]], Any]:
    """Takes the wanted columns from a row that ends in a null."""
    indexes = [columns.index(column) if column in columns else -1 for column in wanted]
    return operator.itemgetter(*indexes) if len(indexes) > 1 else lambda row: [row[n] for n in indexes]


def _describe(name: str, axes: list[list[str]] | None, version: Any, definition: Definition) -> Benchmark:
    size = math.prod(map(len, axes or ()))
    if size > MAX_CASES:
        raise ValueError(f"{name} has over {MAX_CASES} sets of params")
    implied = (fields for pattern, fields in IMPLIED.items() if pattern.match(name.rpartition(".")[2]))
    definition = {**next(implied, {}), **definition}
    translated = "adapter" in definition
    outdated = version is not None and version != definition.get("version", version)
    param_names = definition.get("param_names", ())
    if len(set(param_names)) != len(axes or ()):
        param_names = [f"param{number}" for number, _ in enumerate(axes or (), 1)]
    seen: dict[str, int] = {}
    cases = {}
    for index, params in enumerate(itertools.product(*axes or ())):
        if series := series_of(name, params, definition):
            # Before 0.6, asv let two params have one repr.
            count = seen[series.name] = seen.get(series.name, 0) + 1
            suffix = f" #{count}" if count > 1 else ""
            series = Series(
                series.name + suffix,
                series.quantity,
                series.method + suffix,
                str(series.unit),
                series.direction,
            )
            named = () if translated else tuple(zip(param_names, params, strict=True))
            shown_version = None if version is None else str(version)
            cases[index] = (
                params,
                Measurement(series, Status.OK, None, (), shown_version, outdated, params=named),
            )
    return Benchmark(axes, version, translated, cases, size)


def _plain(
    benchmark: Benchmark, values: Any, names: tuple[str, ...], spreads: Any, samples: Any
) -> PlainRow | None:
    if benchmark.translated or not (values and all(values)):
        return None
    if not any(spreads):
        names = spreads = ()
    try:
        numbers = list(zip(values, *spreads))  # noqa: B905 - the length is checked below, at less cost.
        total = sum(map(sum, numbers), 0.0)
    except TypeError:
        return None
    whole = total == total and len(numbers) == len(benchmark.cases) == benchmark.size
    return tuple.__new__(PlainRow, (benchmark, names, numbers, samples)) if whole else None


def _measurements(
    benchmark: Benchmark, values: Any, spread: dict[str, list[Any]], samples: Any, notes: Notes
) -> Iterator[Measurement]:
    for index, (params, blank) in benchmark.cases.items():
        series, status, _, _, version, outdated, reason, named, named_params, _ = blank
        value, own_samples = values and values[index], (samples and samples[index]) or ()
        note = notes.get(params)
        if note and note.samples:
            value, own_samples = statistics.median(note.samples), note.samples
        elif value is None or value != value:
            if note:
                status, reason = (
                    Status.SKIPPED if note.status == Status.OK else Status(note.status),
                    note.reason,
                )
            elif value is not None and benchmark.translated:
                continue  # It only fills the place of a series that was not selected.
            else:
                status = Status.FAILED if value is None else Status.SKIPPED
        elif not isinstance(value, int | float):
            status, reason = Status.FAILED, f"It returned {value!r:.200}, which is not a number."
        elif series.direction is Direction.HIGHER:
            value, own_samples = 1 / value, [1 / sample for sample in own_samples]
        else:
            named = {key: column[index] for key, column in spread.items() if column[index] is not None}
            sum(named.values(), 0.0)  # Raises unless all are numbers.
        found = (float(value), own_samples) if status is Status.OK else (None, ())
        in_runs = benchmark.translated and note is not None
        yield Measurement(series, status, *found, version, outdated, reason, named, named_params, in_runs)
