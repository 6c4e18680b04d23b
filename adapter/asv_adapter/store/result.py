"""One result, open for writing: asv's file and its sidecar."""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from asv_adapter.errors import UserError
from asv_adapter.records import Entry, Execution, Kind, Method, MethodRun, Metric, Origin, Status
from asv_adapter.series.translation import Cell, Slot, Translator
from asv_adapter.store import sidecar
from asv_adapter.store.definitions import Definitions
from asv_adapter.store.layout import ASV_FORMAT
from asv_adapter.store.rows import COLUMNS, Row, Stored, pooled
from asv_adapter.store.sidecar import Note, Record

Key = tuple[bool, str]
"""Whether a run was imported, and its method's id."""


def _key(method: Method) -> Key:
    return method.kind is Kind.IMPORTED, method.id


def _elapsed_s(executions: Iterable[Execution]) -> float:
    return round(sum(execution.elapsed_s or 0 for execution in executions), 5)


class StoredResult:
    def __init__(
        self,
        path: Path,
        origin: Origin,
        data: dict[str, Any],
        translator: Translator,
        rewritten: Collection[str] = (),
    ) -> None:
        """`data` is the parsed file, or empty. Raises one of sidecar.DAMAGE where it is damaged."""
        if data.get("version", ASV_FORMAT) != ASV_FORMAT:
            raise UserError(
                f"{path} has asv's format {data['version']}, not {ASV_FORMAT}. Run `asv update` first."
            )
        self.path, self.origin, self._translator = path, origin, translator
        self._data = data
        self.durations: dict[str, float] = data.get("durations", {})
        """Seconds spent other than in benchmarks, under keys such as `<build>`."""
        self._rows = {
            name: Row.decode(data["result_columns"], row) for name, row in data.get("results", {}).items()
        }
        self.header, records = sidecar.read(sidecar.path_for(path)) if data else (sidecar.Header(), [])
        self._records = {_key(r.run.method): r for r in records if r.stands(self._rows.get, rewritten)}
        self._changed: set[Key] = {key for key, record in self._records.items() if self._lost_cells(record)}
        methods = (record.run.method for record in self._records.values())
        # What stood in for a suite that did not load goes, once it does.
        self._unloaded = {m.suite: _key(m) for m in methods if not m.version and m.kind is Kind.NATIVE}

    def _lost_cells(self, record: Record) -> bool:
        """Stock asv drops the params that it does not know when it rewrites a row."""
        cells = ((note, self._rows[note.benchmark].cells.get(tuple(note.params))) for note in record.notes)
        return any(note.value is not None and not (cell and cell.is_number) for note, cell in cells)

    @property
    def runs(self) -> list[MethodRun]:
        """With the entries of translated and imported methods. `run_of` has hand-written values."""
        return [record.run for record in self._records.values()]

    def started_since(self, time_ms: int) -> bool:
        return any((row.started_at_ms or 0) >= time_ms for row in self._rows.values())

    def setup_of(self, method: Method) -> str:
        record = self._records.get(_key(method))
        return record.setup if record else ""

    def run_of(self, method: Method, any_version: bool = False) -> MethodRun | None:
        """What is stored for this version of the method."""
        record = self._records.get(_key(method))
        stored = record.run if record else None
        if (
            stored
            and not any_version
            and (stored.method.version, stored.method.arguments) != (method.version, method.arguments)
        ):
            stored = None
        if method.kind is not Kind.ASV or _key(method) in self._changed:
            return stored
        # Hand-written values live in asv's file alone, whichever command measured them.
        row = self._rows.get(method.family)
        cell = (
            row.cells.get(tuple(json.loads(method.case or "[]")))
            if row and row.version == method.version
            else None
        )
        if row is None or cell is None or not cell.is_number:
            return stored
        number = cell.statistics.get("number", 0)
        entries = tuple(
            Entry(method.id, number, metrics=(Metric("value", v),)) for v in cell.samples or [cell.value]
        )
        failures = (e for e in (stored.executions if stored else ()) if e.status.is_failure)
        return MethodRun(
            method, (Execution(Status.OK, entries, "", row.started_at_ms or 0, row.duration_s), *failures)
        )

    def add(self, run: MethodRun, append: bool = False, setup: str = "") -> None:
        """Replace what is stored for the method, or add to it. No other method's values change."""
        if run.method.version and (stand_in := self._unloaded.pop(run.method.suite, None)):
            for note in self._records.pop(stand_in).notes:
                self._rows.pop(note.benchmark, None)
        earlier = self.run_of(run.method) if append else None
        if earlier:
            # An old failure gives way to the new outcome; old values never do.
            kept = tuple(execution for execution in earlier.executions if execution.status is Status.OK)
            run = run._replace(executions=kept + run.executions)
        old = self._records.get(_key(run.method))
        version = old.version if old and earlier else run.method.version
        self._records[_key(run.method)] = Record(run, version, old.notes if old else (), setup)
        self._changed.add(_key(run.method))

    def absorb(self, other: "StoredResult") -> list[str]:
        """Take in another copy of this result, and name what the two disagree on."""
        translated = [r for r in other._records.values() if r.run.method.kind is not Kind.ASV]
        projected: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        for note in (note for record in translated for note in record.notes):
            projected[note.benchmark].add(tuple(note.params))
        conflicts = []
        for name, theirs in other._rows.items():
            ours = self._rows.setdefault(name, Row(theirs.version))
            conflicts += [name + why for why in ours.absorb(theirs, projected[name])]
        for key, record in other._records.items():
            own = self._records.setdefault(key, record)
            if record.run.method.kind is not Kind.ASV:
                if own.run.method[:-1] != record.run.method[:-1]:
                    conflicts.append(f"{record.run.method.id} was measured under two versions")
                executions = pooled(own.run.executions, record.run.executions)
                self._records[key] = own._replace(run=own.run._replace(executions=tuple(executions)))
                self._changed.add(key)
        pairs = zip(self.header, other.header, strict=True)
        self.header = sidecar.Header(*(min(filter(None, pair), default=None) for pair in pairs))
        for name, seconds in other.durations.items():
            self.durations[name] = max(seconds, self.durations.get(name, 0))
        return conflicts

    def versions(self) -> Iterator[tuple[int, str, str | None]]:
        """When each benchmark was measured, its name, and its version then."""
        return ((row.started_at_ms or 0, name, row.version) for name, row in self._rows.items())

    def translated_series(self) -> set[tuple[str, str]]:
        """The benchmark and the label of each."""
        records = (record for record in self._records.values() if record.run.method.kind is not Kind.ASV)
        return {(note.benchmark, note.params[0]) for record in records for note in record.notes}

    def translate_again(self) -> None:
        self._changed.update(
            key for key, record in self._records.items() if record.run.method.kind is not Kind.ASV
        )

    def project(self) -> Iterator[Slot]:
        """Bring asv's rows up to date with the runs, and yield the series that were written."""
        groups: dict[str, list[Key]] = defaultdict(list)
        targets: dict[str, Method] = {}
        for key, record in sorted(self._records.items(), key=lambda item: item[0][0]):  # Measured runs first.
            if key in self._changed or key[0]:
                method = self._translator.joined(record.run).method
                if key[0] and method.kind is not Kind.IMPORTED and not groups[method.id]:
                    measured = self._records.get(_key(method))
                    groups[method.id] = [_key(method)] if measured else []
                    method = measured.run.method if measured else method
                groups[method.id].append(key)
                targets.setdefault(method.id, method)
        for method_id, keys in groups.items():
            if self._changed.intersection(keys):
                yield from self._project_group(targets[method_id], keys)
        self._changed.clear()
        self._sum_durations()

    def _sum_durations(self) -> None:
        totals: dict[str, float] = defaultdict(float)
        for _, record in sorted(self._records.items()):
            if record.run.method.kind is not Kind.ASV:
                for benchmark in {note.benchmark for note in record.notes}:
                    totals[benchmark] += _elapsed_s(record.run.executions)
        for benchmark, seconds in totals.items():
            self._rows[benchmark].duration_s = round(seconds, 5)

    def _project_group(self, method: Method, keys: list[Key]) -> Iterator[Slot]:
        records = [self._records[key] for key in keys]
        for note in (note for record in records for note in record.notes):
            if note.benchmark in self._rows and method.kind is not Kind.ASV:
                self._rows[note.benchmark].cells.pop(tuple(note.params), None)
        executions = tuple(execution for record in records for execution in record.run.executions)
        notes: dict[str, list[Note]] = defaultdict(list)
        for cell in self._translator.cells(MethodRun(method, executions)):
            notes[cell.slot.series.name.partition(" ")[0]].append(self._put(cell, executions))
            yield cell.slot
        for key, record in zip(keys, records, strict=True):
            names = {entry.name.partition(" ")[0] for e in record.run.executions for entry in e.entries}
            own = [note for name in (names if key[0] and names else notes) for note in notes.get(name, ())]
            run = record.run
            if method.kind is Kind.ASV:
                run = run._replace(executions=tuple(e._replace(entries=()) for e in executions if e.reason))
            self._records[key] = record._replace(run=run, version=method.version, notes=own)

    def _put(self, cell: Cell, executions: tuple[Execution, ...]) -> Note:
        slot, measurement = cell.slot, cell.measurement
        row = self._rows.get(slot.benchmark)
        if (
            row is None
            or row.version != slot.method.version
            or len(next(iter(row.cells), slot.params)) != len(slot.params)
        ):
            row = self._rows[slot.benchmark] = Row(slot.method.version)
        stored = (
            Stored.of(cell.samples, cell.number)
            if cell.samples
            else Stored(None if cell.failed else math.nan)
        )
        row.cells[slot.params] = stored
        # asv's regressions feed fails on a row without this.
        row.started_at_ms = (
            max(row.started_at_ms or 0, *(e.started_at_ms for e in executions)) or self.origin.date_ms
        )
        if slot.method.kind is Kind.ASV:
            row.duration_s = max(row.duration_s or 0, _elapsed_s(executions))
        reported = measurement.samples if slot.inverse else ()
        return Note(
            slot.benchmark,
            slot.params,
            stored.value if cell.samples else None,
            measurement.status,
            cell.reason,
            reported,
        )

    def encode(self, definitions: Definitions) -> dict[Path, bytes]:
        origin = self.origin
        data = {
            "commit_hash": origin.commit,
            "env_name": origin.environment,
            "date": origin.date_ms,
            "params": dict(origin.params),
            "python": origin.python,
            "requirements": dict(origin.requirements),
            "env_vars": dict(origin.env_vars),
            **self._data,
            "durations": self.durations,
            "result_columns": COLUMNS,
            "results": {
                name: row.encode(definitions.get(name, {}).get("params", ()))
                for name, row in sorted(self._rows.items())
                if row.cells
            },
            "version": ASV_FORMAT,
        }
        records = (sidecar.encode_record(self._records[key]) for key in sorted(self._records))
        details = b"".join([sidecar.encode_header(self.header), *records])
        return {sidecar.path_for(self.path): details, self.path: json.dumps(data).encode()}


def origin_of(data: dict[str, Any]) -> Origin:
    return Origin(
        data["commit_hash"],
        data["date"],
        data["params"]["machine"],
        data.get("env_name") or f"py{data['python']}",
        data["python"],
        data["params"],
        data.get("requirements", {}),
        data.get("env_vars", {}),
    )
