"""Reads any asv results folder, of format 1 or 2, without asv and without changing it."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from asv_adapter.errors import UserError
from asv_adapter.formats.document import read_limited
from asv_adapter.records import Kind, Origin, Result
from asv_adapter.store import definitions, layout, sidecar, version_1
from asv_adapter.store.measurements import Notes, RowReader
from asv_adapter.store.result import origin_of
from asv_adapter.store.rows import Row

MAX_FILE_BYTES = 256 << 20
LAST_DATE_MS = 253_402_300_799_000  # The end of the year 9999.
DAMAGE = (*sidecar.DAMAGE, ArithmeticError, OSError, UserError)


def read_results(
    results_dir: Path,
    commits: Collection[str] | None = None,
    on_damage: Callable[[str], None] | None = None,
    values_only: bool = False,
) -> Iterator[Result]:
    """One file at a time. A damaged one raises UserError, or is passed over with a message to `on_damage`.

    `values_only` may leave out the runs, which are most of the work.
    """
    report = on_damage or _refuse
    # One machine's folder can be read alone.
    root = results_dir / ".." if (results_dir / layout.MACHINE).exists() else results_dir
    try:
        reader = RowReader(definitions.read(root / layout.DEFINITIONS))
    except UserError as error:
        report(str(error))
        reader = RowReader({})
    wanted = None if commits is None else set(commits)
    prefixes = {commit[:8] for commit in wanted or ()}
    for path in result_paths(results_dir):
        if wanted is not None and path.name[:8] not in prefixes:
            continue
        try:
            result = _read(path, reader, values_only)
        except DAMAGE as error:
            cause = error if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            report(f"{path} is damaged ({str(cause)[:300]}). Restore it, or measure it again.")
            continue
        if wanted is None or result.origin.commit in wanted:
            yield result


def result_paths(results_dir: Path) -> list[Path]:
    """Also those whose machine.json is lost, which asv passes over: each names its own machine."""
    return sorted({*layout.result_paths(results_dir), *results_dir.glob(f"*/{'[0-9a-f]' * 8}-*.json")})


def _read(path: Path, reader: RowReader, values_only: bool) -> Result:
    data = json.loads(read_limited(path, MAX_FILE_BYTES))
    if data["version"] == 1:
        data = version_1.upgraded(data, path)
    elif data["version"] != layout.ASV_FORMAT:
        raise ValueError(f"its format is {data['version']!r}, and only 1 and 2 are known")
    columns, rows = data["result_columns"], data["results"]
    details = sidecar.path_for(path)
    if values_only and details.exists() and _has_only_numbers(rows.values(), columns.index("result")):
        header, records = sidecar.read_header(details), list[sidecar.Record]()
    else:
        header, records = sidecar.read(details)
    noted = {note.benchmark for record in records for note in record.notes}
    row_of = {name: Row.decode(columns, rows[name]) for name in noted & rows.keys()}
    records = [record for record in records if record.stands(row_of.get)]
    notes: dict[str, Notes] = {}
    for note in (note for record in records for note in record.notes):
        notes.setdefault(note.benchmark, {})[tuple(note.params)] = note
    measurements, started_at_ms, duration_s = reader.read(columns, rows, notes)
    runs = [record.run for record in records if record.run.method.kind is not Kind.ASV]
    origin = _checked(origin_of(data))
    return Result(
        origin,
        measurements,
        runs,
        header.same_build_as,
        header.build_failure,
        _date(started_at_ms),
        duration_s,
    )


def _has_only_numbers(rows: Iterable[list[Any]], column: int) -> bool:
    """Wherever asv has none, the sidecar may have the value or the reason."""
    return all(row and row[column] and all(v is not None and v == v for v in row[column]) for row in rows)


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
