"""All that the files of one result hold, whatever the config and the working tree are."""

import json
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from asv_adapter import codec
from asv_adapter.errors import UserError
from asv_adapter.records import Kind, MethodRun, Origin, Status, Visit, digest
from asv_adapter.series import naming
from asv_adapter.series.summaries import Summary, summarise
from asv_adapter.store import format_1, log, rows
from asv_adapter.store.layout import Location
from asv_adapter.store.log import Log
from asv_adapter.store.rows import AsvFile, Row

LAST_DATE_MS = 253_402_300_799_000  # The end of the year 9999.
HARDWARE = ("arch", "cpu", "num_cpu")
DAMAGE = (*codec.DAMAGE, OSError, UserError)


class Contents(Struct, array_like=True):
    """What the index keeps of a result."""

    origin_fields: list[Any]
    visits: list[Visit]
    """Oldest first."""
    summaries: list[Summary]
    """One for each version and build of each method, without superseded runs."""
    columns: list[str]
    rows: dict[str, list[Any]]
    """Those of asv's file that no log accounts for, as they are."""
    damage: list[str]

    @property
    def origin(self) -> Origin:
        return Origin(*self.origin_fields)


def platform_of(visit: Visit | None, origin: Origin | None) -> str:
    if not (visit and visit.packages and origin):
        return ""
    return digest(sorted(visit.packages.items()), [origin.params.get(key) for key in HARDWARE])


class ResultFiles:
    """Reads a result's files, and tells what stock asv wrote from what is only a view of the logs.

    Raises one of DAMAGE if nothing can be read.
    """

    def __init__(self, location: Location, root: Path | None = None) -> None:
        self.location = location
        self.damage: list[str] = []
        self.logs = {path: log.read(path, self.damage) for path in location.logs}
        self.sides: list[AsvFile] = []
        """asv's file, or both sides of a conflict in it."""
        self.view_error: Exception | None = None
        self.unlogged: list[Log] = []
        """Runs that only asv's file or a format 1 file has. They must be logged before those change."""
        self.rows: dict[str, list[Any]] = {}
        self.columns = rows.COLUMNS
        self.notes: list[format_1.Note] = []
        self.has_format_1 = not location.is_evidence and location.format_1.exists() and location.view.exists()
        origins = [found.origin for found in self.logs.values() if found.origin]
        try:
            if not location.is_evidence and (location.view.exists() or not origins):
                self.sides = rows.read_asv_file(location.view)
                origins.insert(0, rows.origin_of(self.sides[0]))
                self.columns = self.sides[0]["result_columns"]
        except DAMAGE as error:
            self.sides, self.view_error = [], error
            if not origins:
                raise
        self.origin = _checked(origins[0])
        if self.has_format_1:
            sidecar = format_1.read(
                location.format_1, self.origin, self.decoded_rows() if self.sides else None, root, self.damage
            )
            self.unlogged.append(sidecar.log)
            self.notes = sidecar.notes
        self._sort_rows()

    def decoded_rows(self) -> dict[str, Row]:
        return {
            name: Row.decode(side["result_columns"], row)
            for side in self.sides[::-1]
            for name, row in side["results"].items()
        }

    @property
    def all_logs(self) -> list[Log]:
        return [*self.logs.values(), *self.unlogged]

    def runs(self) -> Iterator[MethodRun]:
        return (run for found in self.all_logs for run in found.runs)

    def _sort_rows(self) -> None:
        if len(self.sides) == 1 and not self.all_logs:
            self.rows = self.sides[0]["results"]
            return
        by_benchmark: dict[str, list[MethodRun]] = defaultdict(list)
        for run in self.runs():
            if run.method.kind is Kind.ASV:
                by_benchmark[run.method.family].append(run)
        is_view = _TranslatedRows(self.runs())
        foreign: list[MethodRun] = []
        for name in dict.fromkeys(name for side in self.sides for name in side["results"]):
            copies = [
                (side["result_columns"], side["results"][name])
                for side in self.sides
                if name in side["results"]
            ]
            if is_view(name, copies[0][1]):
                foreign += (
                    self._cells_without_notes(name, *copies[0]) if self.has_format_1 and not self.logs else []
                )
            elif name in by_benchmark or copies[0] != copies[-1] or copies[0][0] != self.columns:
                for columns, values in copies:
                    foreign += _unlogged_cells(name, Row.decode(columns, values), by_benchmark.get(name, []))
            else:
                self.rows[name] = copies[0][1]
        if foreign:
            self.unlogged.append(Log(self.origin, None, foreign))

    def _cells_without_notes(self, name: str, columns: Sequence[str], values: list[Any]) -> list[MethodRun]:
        """In format 1, a value still counted when its record did not."""
        noted = {note.params for note in self.notes if note.benchmark == name}
        row = Row.decode(columns, values)
        row.cells = {
            params: cell for params, cell in row.cells.items() if cell.is_number and params not in noted
        }
        return [run for _, run in row.runs(name)]

    def take_over(self, names: Iterable[str]) -> None:
        """Turn these of `rows` into runs."""
        taken = {name: Row.decode(self.columns, self.rows[name]) for name in names}
        runs = [run for name, row in taken.items() for _, run in row.runs(name)]
        self.rows = {name: row for name, row in self.rows.items() if name not in taken}
        if runs:
            self.unlogged.append(Log(self.origin, None, runs))

    def superseded(self) -> set[str]:
        return {run_id for run in self.runs() for run_id in run.replaces}

    def contents(self) -> Contents:
        passed_over = self.superseded()
        pools: dict[tuple[Any, ...], list[MethodRun]] = defaultdict(list)
        for found in self.all_logs:
            build, platform = found.visit and found.visit.build, platform_of(found.visit, found.origin)
            for run in found.runs:
                if run.id not in passed_over:
                    passed_over.add(run.id)
                    pools[build or "", platform, run.method, *run.inputs.items()].append(run)
        summaries = []
        for (build, platform, *_), runs in pools.items():
            summaries.append(summary := summarise(runs))
            summary.build, summary.platform = build, platform
        summaries.sort(key=lambda summary: summary.method.id)
        visits = sorted(
            (found.visit for found in self.all_logs if found.visit), key=lambda visit: visit.at_ms
        )
        return Contents(list(self.origin), visits, summaries, self.columns, self.rows, self.damage)


class _TranslatedRows:
    """Recognises the rows of logged methods by name, whatever their file, unit or direction was then."""

    def __init__(self, runs: Iterable[MethodRun]) -> None:
        methods = {run.method for run in runs if run.method.kind is not Kind.ASV}
        self._stems = {naming.stem_of(naming.benchmark_name(method, "time", "")) for method in methods}
        # An imported entry may have been written under the method that reports its name.
        self._imported = {naming.label(method.id)[:-1] for method in methods if method.kind is Kind.IMPORTED}

    def __call__(self, benchmark: str, row: list[Any]) -> bool:
        if not benchmark.startswith(f"{naming.MODULE}."):
            return False
        parts = naming.stem_of(benchmark).split("__")
        if any("__".join(parts[:count]) in self._stems for count in range(1, len(parts) + 1)):
            return True
        labels = row[1][0] if self._imported and len(row) > 1 and row[1] else ()
        return any(
            label[:end] in self._imported
            for label in labels
            for end, char in enumerate(label)
            if char in " '"
        )


def _unlogged_cells(benchmark: str, row: Row, logged: Collection[MethodRun]) -> Iterator[MethodRun]:
    """What stock asv has written into a hand-written benchmark's row since we did."""
    if row.started_at_ms in {run.at_ms for run in logged}:
        return  # We give a row the time of one of its runs.
    superseded = {run_id for run in logged for run_id in run.replaces}
    by_method: dict[tuple[str, str], list[MethodRun]] = defaultdict(list)
    for run in logged:
        by_method[run.method.id, run.method.version].append(run)
    for cell, run in row.runs(benchmark):
        earlier = by_method.get((run.method.id, run.method.version), [])
        standing = [other for other in earlier if other.id not in superseded]
        values = [
            e.metrics[0].value
            for other in standing
            for x in other.executions
            if x.status is Status.OK
            for e in x.entries
        ]
        if not cell.is_number:
            # asv also writes these for the params that it was not asked to run.
            if not earlier or (values and not cell.is_gap):
                yield run
        elif not (values and cell.shows(statistics.median(values))):
            yield run._replace(replaces=tuple(other.id for other in earlier if other.at_ms < run.at_ms))


def _checked(origin: Origin) -> Origin:
    if not all(isinstance(text, str) for text in (origin.commit, origin.machine, origin.environment)):
        raise TypeError("its commit, machine and environment are not all text")
    json.dumps(origin, ensure_ascii=False).encode()  # Raises for text that no proto can hold.
    return origin._replace(
        date_ms=checked_date(origin.date_ms),
        requirements=dict(origin.requirements),
        env_vars=dict(origin.env_vars),
    )


def checked_date(date_ms: float) -> int:
    if not 0 <= date_ms <= LAST_DATE_MS:
        raise ValueError(f"{date_ms} is not a date")
    return int(date_ms)
