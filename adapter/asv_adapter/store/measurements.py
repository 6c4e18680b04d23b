"""The measurements in the rows of asv's result files."""

import itertools
import math
import re
import statistics
from collections import UserList, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from asv_adapter.formats.wire import Form
from asv_adapter.records import EMPTY, Direction, Measurement, Series, Status
from asv_adapter.series import naming, translation
from asv_adapter.series.translation import Definition
from asv_adapter.store.definitions import Definitions
from asv_adapter.store.rows import COLUMNS
from asv_adapter.store.sidecar import Note

Notes = dict[tuple[str, ...], Note]

MAX_CASES = 1_000_000
MAX_VARIANTS = 3
# What asv_runner makes of a name. It is needed for benchmarks that benchmarks.json no longer lists.
IMPLIED = {
    re.compile(r"Time(raw)?[A-Z_]|time(raw)?_"): {"type": "time", "unit": "seconds"},
    re.compile(r"(Peak)?Mem[A-Z_]|(peak)?mem_"): {"unit": "bytes"},
}


@dataclass(slots=True)
class Benchmark:
    """What a benchmark's rows have in common from file to file."""

    name: str
    axes: list[list[str]] | None
    stored_version: Any
    translated: bool
    outdated: bool
    params: list[tuple[str, ...]]
    blanks: list[Measurement | None]
    """For each of `params`, a measurement that lacks only its numbers."""
    nulls: list[None]
    rows_read: int = 0
    forms: Sequence[Form] = ()
    """Export keeps these here, so that they are let go with the rest."""


class Table:
    """Rows of one file, as columns with a cell for each case of each benchmark."""

    def __init__(self, benchmarks: Sequence[Benchmark], columns: Mapping[str, Sequence[Any]]) -> None:
        self.benchmarks = benchmarks
        self._nulls = [benchmark.nulls for benchmark in benchmarks]
        self._sizes = list(map(len, self._nulls))
        self.values = self._cells(columns["result"])
        self.samples = self._cells(columns["samples"]) if any(columns["samples"]) else []
        self.statistics = {
            name.removeprefix("stats_"): self._cells(column)
            for name, column in columns.items()
            if name.startswith("stats_") and any(column)
        }
        # These raise unless all are numbers.
        for numbers in self.statistics.values():
            sum(numbers if all(numbers) else [number for number in numbers if number is not None], 0.0)
        sum(map(sum, filter(None, self.samples)), 0.0)

    def _cells(self, column: Sequence[Any]) -> list[Any]:
        if not all(column):
            column = [cells or nulls for cells, nulls in zip(column, self._nulls, strict=True)]
        if list(map(len, column)) != self._sizes:
            faulty = (
                b.name for b, cells in zip(self.benchmarks, column, strict=True) if len(cells) != len(b.nulls)
            )
            raise ValueError(f"{next(faulty)} does not have one value for each set of params")
        return list(itertools.chain.from_iterable(column))

    def measurements(self, notes: Mapping[str, Notes] = EMPTY) -> Iterator[Measurement]:
        cases = (
            (b, params, blank)
            for b in self.benchmarks
            for params, blank in zip(b.params, b.blanks, strict=True)
        )
        for index, (benchmark, params, blank) in enumerate(cases):
            note = notes.get(benchmark.name, EMPTY).get(params)
            if blank and (measurement := self.measurement(index, blank, note, benchmark.translated)):
                yield measurement

    def measurement(
        self, index: int, blank: Measurement, note: Note | None = None, translated: bool = False
    ) -> Measurement | None:
        series, status, _, _, version, outdated, reason, spread, params, _ = blank
        value, samples = self.values[index], (self.samples and self.samples[index]) or ()
        if note and note.samples:
            value, samples = statistics.median(note.samples), note.samples
        elif value is None or value != value:
            if note:
                status, reason = (
                    Status.SKIPPED if note.status == Status.OK else Status(note.status),
                    note.reason,
                )
            elif value is not None and translated:
                return None  # It only fills the place of a series that was not selected.
            else:
                status = Status.FAILED if value is None else Status.SKIPPED
        elif not isinstance(value, int | float):
            status, reason = Status.FAILED, f"It returned {value!r:.200}, which is not a number."
        elif series.direction is Direction.HIGHER:
            value, samples = 1 / value, [1 / sample for sample in samples]
        else:
            spread = {
                name: column[index] for name, column in self.statistics.items() if column[index] is not None
            }
        value, samples = (float(value), samples) if status is Status.OK else (None, ())
        in_runs = translated and note is not None
        return Measurement(series, status, value, samples, version, outdated, reason, spread, params, in_runs)


class Measurements(UserList[Measurement]):
    """A list that makes most of its records on first use. Binary export never needs those."""

    def __init__(self, rest: Iterable[Measurement] = (), plain: Table | None = None) -> None:
        self.rest = list(rest)
        self.plain = plain
        """Hand-written benchmarks, with no note in the sidecar and only numbers and nulls as values."""

    @cached_property
    def data(self) -> list[Measurement]:  # type: ignore[override]
        return [*(self.plain.measurements() if self.plain else ()), *self.rest]

    def __iter__(self) -> Iterator[Measurement]:
        return iter(self.data)


class RowReader:
    """Reads the rows of one folder's files, which mostly repeat the same benchmarks."""

    def __init__(self, defined: Definitions) -> None:
        self._defined = defined
        self._variants: dict[str, list[Benchmark]] = defaultdict(list)

    def read(
        self, names: list[str], rows: dict[str, list[Any]], notes: dict[str, Notes]
    ) -> tuple[Measurements, float, float]:
        """With the first start, in milliseconds, and the total duration, in seconds."""
        columns: dict[str, Sequence[Any]] = dict.fromkeys(COLUMNS, [None] * len(rows))
        columns.update(
            zip(names, itertools.zip_longest(*rows.values()), strict=False)
        )  # asv drops trailing nulls.
        benchmarks = list(map(self._benchmark, rows, columns["params"], columns["version"]))

        def table(chosen: list[bool]) -> Table:
            if all(chosen):
                return Table(benchmarks, columns)
            kept = {name: list(itertools.compress(column, chosen)) for name, column in columns.items()}
            return Table(list(itertools.compress(benchmarks, chosen)), kept)

        special = [b.translated or b.name in notes or None in b.blanks for b in benchmarks]
        plain, rest = table([not flag for flag in special]), []
        if not set(map(type, plain.values)) <= {float, int, type(None)}:
            rest, plain = list(plain.measurements()), table([False] * len(benchmarks))
        sum(filter(None, plain.values), 0.0)  # Raises for a whole number that no float can hold.
        if any(special):
            # Without its definition, a row's reciprocals would pass for values. The runs have them.
            lost = {
                b.name for b in benchmarks if not b.translated and b.name.startswith(f"{naming.MODULE}.")
            } & notes.keys()
            rest += table(
                [flag and b.name not in lost for flag, b in zip(special, benchmarks, strict=True)]
            ).measurements(notes)
        started_at_ms = min(filter(None, columns["started_at"]), default=0)
        return Measurements(rest, plain), started_at_ms, sum(filter(None, columns["duration"]), 0.0)

    def _benchmark(self, name: str, axes: list[list[str]] | None, version: Any) -> Benchmark:
        """Files come in order of their hash, so a benchmark's old and new params take turns."""
        variants = self._variants[name]
        for benchmark in variants:
            if benchmark.axes == axes and benchmark.stored_version == version:
                break
        else:
            if len(variants) == MAX_VARIANTS:
                variants.remove(min(variants, key=lambda variant: variant.rows_read))
            variants.append(benchmark := _describe(name, axes, version, self._defined.get(name, {})))
        benchmark.rows_read += 1
        return benchmark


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
    cases = list(itertools.product(*axes or ()))
    blanks: list[Measurement | None] = []
    for params in cases:
        blank = None
        if series := series_of(name, params, definition):
            # Before 0.6, asv let two params have one repr.
            count = seen[series.name] = seen.get(series.name, 0) + 1
            suffix = f" #{count}" if count > 1 else ""
            series = series._replace(
                name=series.name + suffix, method=series.method + suffix, unit=str(series.unit)
            )
            named = () if translated else tuple(zip(param_names, params, strict=True))
            shown_version = None if version is None else str(version)
            blank = Measurement(series, Status.OK, version=shown_version, outdated=outdated, params=named)
        blanks.append(blank)
    return Benchmark(name, axes, version, translated, outdated, cases, blanks, [None] * size)
