"""Reads format 1, in which asv's file held the values and an `.adapter` file beside it the rest.

That file is lines of JSON: a header, then a record per method. Each record has a note for each cell that
it wrote, and counts only while asv's file agrees with those.
"""

import json
import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from asv_adapter import codec, messages
from asv_adapter.records import (
    Definition,
    Execution,
    Kind,
    Measurement,
    MethodRun,
    Origin,
    Status,
    Visit,
    digest,
)
from asv_adapter.store import log
from asv_adapter.store.rows import Row
from asv_adapter.store.table import series_of


class Note(NamedTuple):
    benchmark: str
    params: tuple[str, ...]
    value: float | None
    """None where asv was given no number."""
    status: Status
    reason: str
    samples: list[float]
    """As reported, where asv was given reciprocals or nothing."""


class Sidecar(NamedTuple):
    log: log.Log
    notes: list[Note]
    """Of the translated series that the log accounts for."""


def read(
    path: Path, origin: Origin, rows: Mapping[str, Row] | None, root: Path | None, damage: list[str]
) -> Sidecar:
    """`rows` is None where asv's file is damaged. Every record then counts."""
    header: dict[str, Any] = {}
    runs: list[MethodRun] = []
    notes: list[Note] = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            fields = json.loads(line) if line.strip() else {}
            if "method" in fields:
                own = codec.from_json(codec.json_line(fields["notes"]), list[Note])
                if rows is None or all(
                    _agrees(note, rows.get(note.benchmark), fields["version"]) for note in own
                ):
                    runs.append(_run(fields, line, root))
                    notes += own if runs[-1].method.kind is not Kind.ASV else []
            elif fields:
                if fields["version"] != 1:
                    raise log.NewerFormat(
                        f"{path} has format version {fields['version']}. Upgrade asv-adapter to read it."
                    )
                header = fields
        except codec.DAMAGE as error:
            damage.append(log.damaged_line(path, number, error))
    failure = header.get("build_failure") and _build_reason(header["build_failure"], root)
    copy_of = header.get("same_build_as") or ""
    complete = [run._replace(same_build_as=copy_of) for run in _with_handwritten_values(runs, rows or {})]
    visit = Visit(min((run.at_ms for run in runs), default=0), header.get("build"), failure=failure)
    return Sidecar(log.Log(origin, visit, complete), notes)


def _agrees(note: Note, row: Row | None, version: str) -> bool:
    if row is None or row.version != version:
        return False
    cell = row.cells.get(note.params)
    return cell is None or not cell.is_number or cell.value == note.value


def _run(fields: dict[str, Any], line: bytes, root: Path | None) -> MethodRun:
    method, stored, *_ = codec.from_json(codec.json_line([fields["method"], fields["executions"]]), MethodRun)
    executions = tuple(messages.split_failure(execution, root) for execution in stored)
    if method.kind is Kind.IMPORTED:
        method = method._replace(version=fields["version"])  # That of the method which it joined.
    elif Path(method.suite).is_absolute():
        method = method._replace(suite=method.owner)
    at_ms = max((execution.started_at_ms for execution in executions), default=0)
    return MethodRun(method, executions, digest(line, length=16), at_ms, setup=fields["setup"])


def _build_reason(text: str, root: Path | None) -> str:
    failure = Execution(Status.FAILED, reason=f"{messages.NOT_BUILT} {text}")
    reason = messages.split_failure(failure, root).reason
    return reason.removeprefix(f"{messages.NOT_BUILT} ")


def _with_handwritten_values(runs: Sequence[MethodRun], rows: Mapping[str, Row]) -> Iterator[MethodRun]:
    """Their records hold only failures and skips. A row is taken over whole, or not at all."""
    recorded = {run.method.id: run for run in runs if run.method.kind is Kind.ASV}
    yield from (run for run in runs if run.method.kind is not Kind.ASV)
    for benchmark in dict.fromkeys(
        run.method.family for run in recorded.values() if run.method.family in rows
    ):
        for cell, run in rows[benchmark].runs(benchmark):
            if record := recorded.get(run.method.id):
                others = (e for e in record.executions if not cell.is_number or e.status.is_failure)
                executions = (*(run.executions if cell.is_number else ()), *others) or run.executions
                yield run._replace(method=record.method, executions=executions, setup=record.setup)
            elif not cell.is_gap:
                yield run


def measurements(
    notes: Sequence[Note], rows: Mapping[str, Row], definitions: Mapping[str, Definition]
) -> Iterator[Measurement]:
    """As they were last translated, for a reader with no config: format 1 does not store the overrides."""
    for note in notes:
        row, definition = rows.get(note.benchmark), definitions.get(note.benchmark, {})
        if row and "adapter" in definition and (series := series_of(note.benchmark, note.params, definition)):
            cell = row.cells.get(note.params)
            samples = note.samples or (cell.samples if cell and cell.is_number else None) or ()
            status = Status.OK if samples else Status.SKIPPED if note.status is Status.OK else note.status
            reason = "" if samples else note.reason
            if not reason.startswith("It reported "):
                reason = messages.split_failure(Execution(status, reason=reason)).reason
            value = statistics.median(samples) if samples else None
            spread = cell.statistics if cell and samples and not note.samples else {}
            outdated = row.version != definition["version"]
            yield Measurement(series, status, value, samples, row.version, outdated, reason, spread, (), True)
