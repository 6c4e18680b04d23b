"""Reads any asv results folder, of format 1 or 2, without asv and without changing it."""

import functools
import itertools
import json
import math
import operator
import re
import statistics
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from asv_adapter.errors import UserError
from asv_adapter.formats.document import read_limited
from asv_adapter.host import naming, translation
from asv_adapter.host.store import definitions, layout, sidecar, version_1
from asv_adapter.host.store.result import origin_of
from asv_adapter.host.store.rows import Row
from asv_adapter.host.store.sidecar import Note
from asv_adapter.host.translation import Definition
from asv_adapter.records import Direction, Kind, Measurement, Origin, Result, Series, Status

MAX_FILE_BYTES = 256 << 20
MAX_CASES = 1_000_000
LAST_DATE_MS = 253_402_300_799_000  # The end of the year 9999.
DAMAGE = (*sidecar.DAMAGE, ArithmeticError, OSError, UserError)
# What asv_runner makes of a name. It is needed for benchmarks that benchmarks.json no longer lists.
IMPLIED = {
    re.compile(r"Time(raw)?[A-Z_]|time(raw)?_"): {"type": "time", "unit": "seconds"},
    re.compile(r"(Peak)?Mem[A-Z_]|(peak)?mem_"): {"unit": "bytes"},
}
NOTHING = itertools.repeat(None)


class Case(NamedTuple):
    """One combination of a benchmark's params."""

    values: tuple[str, ...]
    series: Series | None
    named: tuple[tuple[str, str], ...]


def read_results(
    results_dir: Path,
    commits: Collection[str] | None = None,
    on_damage: Callable[[str], None] | None = None,
) -> Iterator[Result]:
    """One file at a time. A damaged one raises UserError, or is passed over with a message to `on_damage`."""
    report = on_damage or _refuse
    # One machine's folder can be read alone.
    root = results_dir / ".." if (results_dir / layout.MACHINE).exists() else results_dir
    try:
        reader = Reader(definitions.read(root / layout.DEFINITIONS))
    except UserError as error:
        report(str(error))
        reader = Reader({})
    wanted = None if commits is None else set(commits)
    prefixes = {commit[:8] for commit in wanted or ()}
    for path in result_paths(results_dir):
        if wanted is not None and path.name[:8] not in prefixes:
            continue
        try:
            result = reader.read(path)
        except DAMAGE as error:
            cause = error if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            report(f"{path} is damaged ({str(cause)[:300]}). Restore it, or measure it again.")
            continue
        if wanted is None or result.origin.commit in wanted:
            yield result


def result_paths(results_dir: Path) -> list[Path]:
    """Also those whose machine.json is lost, which asv passes over: each names its own machine."""
    return sorted({*layout.result_paths(results_dir), *results_dir.glob(f"*/{'[0-9a-f]' * 8}-*.json")})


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


class Reader:
    """Reads the files of one folder, which mostly repeat the same series."""

    def __init__(self, defined: definitions.Definitions) -> None:
        self._defined = defined
        self._cases: dict[str, tuple[Any, list[Case]]] = {}

    def read(self, path: Path) -> Result:
        data = json.loads(read_limited(path, MAX_FILE_BYTES))
        if data["version"] == 1:
            data = version_1.upgraded(data, path)
        elif data["version"] != layout.ASV_FORMAT:
            raise ValueError(f"its format is {data['version']!r}, and only 1 and 2 are known")
        columns, rows = data["result_columns"], data["results"]
        header, records = sidecar.read(sidecar.path_for(path))
        row_of = functools.cache(lambda name: Row.decode(columns, rows[name]) if name in rows else None)
        records = [record for record in records if record.stands(row_of)]
        notes: dict[str, dict[tuple[str, ...], Note]] = {}
        for note in (note for record in records for note in record.notes):
            notes.setdefault(note.benchmark, {})[tuple(note.params)] = note
        measurements, started_at_ms, duration_s = self._measurements(columns, rows, notes)
        runs = [record.run for record in records if record.run.method.kind is not Kind.ASV]
        origin = _checked(origin_of(data))
        return Result(
            origin, measurements, runs, header.same_build_as, header.build_failure, started_at_ms, duration_s
        )

    def _measurements(
        self, columns: list[str], rows: dict[str, list[Any]], notes: dict[str, dict[tuple[str, ...], Note]]
    ) -> tuple[list[Measurement], int, float]:
        """The inner loop of every export, so it makes no object that it does not return."""
        names = [column.removeprefix("stats_") for column in columns if column.startswith("stats_")]
        wanted = ["result", "params", "version", "started_at", "duration", "samples"]
        wanted += [f"stats_{name}" for name in names]
        pick = operator.itemgetter(*(columns.index(column) if column in columns else -1 for column in wanted))
        nulls = [None] * (len(columns) + 1)  # asv drops trailing nulls.
        measurements: list[Measurement] = []
        starts, duration_s = [], 0.0
        for benchmark, row in rows.items():
            values, axes, version, started_at, duration, samples, *spreads = pick(row + nulls)
            starts.append(started_at)
            duration_s += duration or 0
            definition = self._defined.get(benchmark, {})
            outdated = version is not None and version != definition.get("version", version)
            version = None if version is None else str(version)
            translated = "adapter" in definition
            own_notes = notes.get(benchmark)
            if own_notes and not translated and benchmark.startswith(f"{naming.MODULE}."):
                continue  # Without its definition, a reciprocal would pass for a value. The runs have it.
            cases = self._cases_of(benchmark, axes or [], definition)
            if values is not None and len(values) != len(cases):
                raise ValueError(f"{benchmark} has {len(values)} values for {len(cases)} sets of params")
            for index, (params, series, named) in enumerate(cases):
                if series is None:
                    continue
                value = values and values[index]
                note = own_notes.get(params) if own_notes else None
                own_samples = (samples and samples[index]) or ()
                if translated or type(value) not in (float, int, bool) or value != value:
                    if special := _special(series, value, own_samples, note, translated):
                        in_runs = translated and note is not None
                        measurements.append(
                            special._replace(
                                version=version, outdated=outdated, params=named, in_runs=in_runs
                            )
                        )
                        continue
                    if value != value:
                        continue
                spread = {
                    name: number
                    for name, column in zip(names, spreads, strict=True)
                    if column and (number := column[index]) is not None
                }
                sum(own_samples, sum(spread.values(), 0.0))  # Raises unless all are numbers.
                in_runs = translated and note is not None
                measurements.append(
                    Measurement(
                        series,
                        Status.OK,
                        float(value),
                        own_samples,
                        version,
                        outdated,
                        "",
                        spread,
                        named,
                        in_runs,
                    )
                )
        return measurements, _date(min(filter(None, starts), default=0)), duration_s

    def _cases_of(self, benchmark: str, axes: list[list[str]], definition: Definition) -> list[Case]:
        known = self._cases.get(benchmark)
        if known is None or known[0] != axes:
            known = self._cases[benchmark] = axes, list(_cases(benchmark, axes, definition))
        return known[1]


def _cases(benchmark: str, axes: list[list[str]], definition: Definition) -> Iterator[Case]:
    if math.prod(map(len, axes)) > MAX_CASES:
        raise ValueError(f"{benchmark} has over {MAX_CASES} sets of params")
    function = benchmark.rpartition(".")[2]
    implied = next((fields for pattern, fields in IMPLIED.items() if pattern.match(function)), {})
    definition = {**implied, **definition}
    names = definition.get("param_names", ())
    if len(set(names)) != len(axes):
        names = [f"param{number}" for number in range(1, len(axes) + 1)]
    seen: dict[str, int] = {}
    for values in itertools.product(*axes):
        series = series_of(benchmark, values, definition)
        if series:
            # Before 0.6, asv let two params have one repr.
            count = seen[series.name] = seen.get(series.name, 0) + 1
            if count > 1:
                series = series._replace(name=f"{series.name} #{count}", method=f"{series.method} #{count}")
            series = series._replace(unit=str(series.unit))
        yield Case(values, series, () if "adapter" in definition else tuple(zip(names, values, strict=True)))


def _special(
    series: Series, value: Any, samples: Sequence[float], note: Note | None, translated: bool
) -> Measurement | None:
    """A cell that is not simply a value. None for one that is, and for a NaN that only fills a place."""
    if note and note.samples:
        return Measurement(series, Status.OK, statistics.median(note.samples), note.samples)
    if value is None or value != value:
        if note:
            status = Status.SKIPPED if note.status == Status.OK else Status(note.status)
            return Measurement(series, status, reason=note.reason)
        if value is None:
            return Measurement(series, Status.FAILED)
        return None if translated else Measurement(series, Status.SKIPPED)
    if not isinstance(value, int | float):
        return Measurement(
            series, Status.FAILED, reason=f"It returned {value!r:.200}, which is not a number."
        )
    if series.direction is Direction.HIGHER:
        return Measurement(series, Status.OK, 1 / value, [1 / sample for sample in samples])
    return None


def _checked(origin: Origin) -> Origin:
    if not all(isinstance(text, str) for text in (origin.commit, origin.machine, origin.environment)):
        raise TypeError("its commit, machine and environment are not all text")
    json.dumps(origin, ensure_ascii=False).encode()  # Raises for text that no proto can hold.
    return origin._replace(
        date_ms=_date(origin.date_ms), requirements=dict(origin.requirements), env_vars=dict(origin.env_vars)
    )


def _date(date_ms: float) -> int:
    if not 0 <= date_ms <= LAST_DATE_MS:
        raise ValueError(f"{date_ms} is not a date")
    return int(date_ms)


def _refuse(message: str) -> None:
    raise UserError(message) from None
