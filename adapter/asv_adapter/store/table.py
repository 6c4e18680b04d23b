"""The measurements in asv's rows, read column by column: long histories hold millions of them."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from asv_adapter.formats.wire import Form
from asv_adapter.records import (
    EMPTY,
    Definition,
    Direction,
    Execution,
    Measurement,
    Series,
    Status,
    handwritten_id,
)
from asv_adapter.series import naming, translation
from asv_adapter.series.present import Present
from asv_adapter.store.rows import COLUMNS, MAX_CASES, NOT_A_NUMBER

Outcomes = Mapping[str, Mapping[tuple[str, ...], Execution]]
"""What became of each logged cell, by benchmark and params."""

MAX_VARIANTS = 3
# What asv_runner makes of a name. It is needed for benchmarks that benchmarks.json no longer lists.
IMPLIED = {
    re.compile(r"Time(raw)?[A-Z_]|time(raw)?_"): {"type": "time", "unit": "seconds"},
    re.compile(r"(Peak)?Mem[A-Z_]|(peak)?mem_"): {"unit": "bytes"},
}


@dataclass(slots=True)
class RowShape:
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

    def __init__(self, benchmarks: Sequence[RowShape], columns: Mapping[str, Sequence[Any]]) -> None:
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

    def measurements(self, outcomes: Outcomes = EMPTY) -> Iterator[Measurement]:
        cases = (
            (b, params, blank)
            for b in self.benchmarks
            for params, blank in zip(b.params, b.blanks, strict=True)
        )
        for index, (benchmark, params, blank) in enumerate(cases):
            logged = outcomes.get(benchmark.name)
            value = self.values[index]
            # A gap only fills the place of a case that was not selected, unless a run was skipped there.
            is_filler = value != value and (
                benchmark.translated or (logged is not None and params not in logged)
            )
            if blank and not is_filler:
                yield self.measurement(index, blank, logged.get(params) if logged else None)

    def measurement(self, index: int, blank: Measurement, outcome: Execution | None = None) -> Measurement:
        series, status, _, _, version, outdated, reason, spread, params, _ = blank
        value, samples = self.values[index], (self.samples and self.samples[index]) or ()
        if value is None or value != value:
            status = Status.FAILED if value is None else Status.SKIPPED
            if outcome and outcome.status is not Status.OK:
                status, reason = outcome.status, outcome.reason
        elif not isinstance(value, int | float):
            status, reason = Status.FAILED, NOT_A_NUMBER
        elif series.direction is Direction.HIGHER:
            value, samples = 1 / value, [1 / sample for sample in samples]
        else:
            spread = {
                name: column[index] for name, column in self.statistics.items() if column[index] is not None
            }
        value, samples = (float(value), samples) if status is Status.OK else (None, ())
        return Measurement(series, status, value, samples, version, outdated, reason, spread, params)


class RowValues(NamedTuple):
    plain: Table
    """Hand-written benchmarks with only numbers and nulls as values, and nothing to add from a log."""
    rest: list[Measurement]
    started_at_ms: float
    duration_s: float


class RowReader:
    """Reads the rows of one folder's results, which mostly repeat the same benchmarks."""

    def __init__(self, translated: Mapping[str, Definition], present: Present) -> None:
        self._translated, self._present = translated, present
        self._variants: dict[str, list[RowShape]] = defaultdict(list)

    def read(
        self, parts: Sequence[tuple[Sequence[str], Mapping[str, list[Any]]]], outcomes: Outcomes
    ) -> RowValues:
        """Each part is some rows, with the names of their columns."""
        columns: dict[str, list[Any]] = {
            name: [] for name in itertools.chain(COLUMNS, *(names for names, _ in parts))
        }
        for names, rows in parts:
            # asv drops trailing nulls.
            given = dict(zip(names, itertools.zip_longest(*rows.values()), strict=False))
            for name, column in columns.items():
                column += given.get(name) or [None] * len(rows)
        all_names = (name for _, rows in parts for name in rows)
        benchmarks = list(map(self._benchmark, all_names, columns["params"], columns["version"]))

        def table(chosen: list[bool]) -> Table:
            if all(chosen):
                return Table(benchmarks, columns)
            kept = {name: list(itertools.compress(column, chosen)) for name, column in columns.items()}
            return Table(list(itertools.compress(benchmarks, chosen)), kept)

        def has_more_to_say(benchmark: RowShape) -> bool:
            logged = outcomes[benchmark.name].values()
            return len(logged) != len(benchmark.params) or any(
                outcome.status is not Status.OK for outcome in logged
            )

        special = [
            b.translated or None in b.blanks or (b.name in outcomes and has_more_to_say(b))
            for b in benchmarks
        ]
        plain, rest = table([not flag for flag in special]), []
        if not set(map(type, plain.values)) <= {float, int, type(None)}:
            rest, plain = list(plain.measurements()), table([False] * len(benchmarks))
        sum(filter(None, plain.values), 0.0)  # Raises for a whole number that no float can hold.
        if any(special):
            rest += table(special).measurements(outcomes)
        started_at_ms = min(filter(None, columns["started_at"]), default=0)
        return RowValues(plain, rest, started_at_ms, sum(filter(None, columns["duration"]), 0.0))

    def _benchmark(self, name: str, axes: list[list[str]] | None, version: Any) -> RowShape:
        """Files come in order of their hash, so a benchmark's old and new params take turns."""
        variants = self._variants[name]
        for benchmark in variants:
            if benchmark.axes == axes and benchmark.stored_version == version:
                break
        else:
            if len(variants) == MAX_VARIANTS:
                variants.remove(min(variants, key=lambda variant: variant.rows_read))
            definition, chosen = self._translated.get(name), version
            if definition is None and (definition := self._present.translator.handwritten.get(name)):
                chosen = version and self._present.handwritten_version(name, str(version))
                if "version" in definition:
                    definition = {**definition, "version": self._present.version_of(definition)}
            variants.append(benchmark := _describe(name, axes, chosen, definition or {}))
            benchmark.stored_version = version
        benchmark.rows_read += 1
        return benchmark


def series_of(benchmark: str, params: tuple[str, ...], definition: Definition) -> Series | None:
    """None for a translated series that is no longer defined, such as a stand-in."""
    about = definition.get("adapter")
    if about is None:
        if benchmark.startswith(f"{naming.MODULE}.") and (
            translation.PLACEHOLDER in "".join(params) or benchmark.endswith("__inverse")
        ):
            return None  # Without its definition, a row's reciprocals would pass for values.
        return translation.handwritten_series(handwritten_id(benchmark, params), definition)
    if params[0] not in about["series"]:
        return None
    method, name = about["series"][params[0]]
    return Series(name, about["quantity"], method, about["unit"], Direction(about["direction"]))


def implied_by(name: str) -> dict[str, str]:
    function = name.rpartition(".")[2]
    return next((fields for pattern, fields in IMPLIED.items() if pattern.match(function)), {})


def _describe(name: str, axes: list[list[str]] | None, version: Any, definition: Definition) -> RowShape:
    size = math.prod(map(len, axes or ()))
    if size > MAX_CASES:
        raise ValueError(f"{name} has over {MAX_CASES} sets of params")
    definition = {**implied_by(name), **definition}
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
    return RowShape(name, axes, version, translated, outdated, cases, blanks, [None] * size)
