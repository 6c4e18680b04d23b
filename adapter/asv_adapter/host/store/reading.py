"""Reads any asv results folder, without asv and without changing it."""

import json
import statistics
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from asv_adapter.errors import UserError
from asv_adapter.host import translation
from asv_adapter.host.store import definitions, layout, sidecar
from asv_adapter.host.store.result import origin_of
from asv_adapter.host.store.rows import Row, Stored
from asv_adapter.host.store.sidecar import Note
from asv_adapter.host.translation import Definition
from asv_adapter.records import Direction, Kind, Measurement, Result, Series, Status


def read_results(
    results_dir: Path,
    commits: Collection[str] | None = None,
    on_damage: Callable[[str], None] | None = None,
) -> Iterator[Result]:
    """One file at a time. A damaged one raises UserError, or is passed over with a message to `on_damage`."""
    defined = definitions.read(results_dir / layout.DEFINITIONS)
    prefixes = commits and {commit[:8] for commit in commits}
    for path in layout.result_paths(results_dir):
        if prefixes is not None and path.name[:8] not in prefixes:
            continue
        try:
            result = read_result(path, defined)
        except sidecar.DAMAGE as error:
            message = f"{path} is damaged ({type(error).__name__}: {error}). Restore it, or measure it again."
            if on_damage is None:
                raise UserError(message) from None
            on_damage(message)
            continue
        if commits is None or result.origin.commit in commits:
            yield result


def read_result(path: Path, defined: definitions.Definitions) -> Result:
    data = json.loads(path.read_bytes())
    rows = {name: Row.decode(data["result_columns"], row) for name, row in data["results"].items()}
    header, records = sidecar.read(sidecar.path_for(path))
    records = [record for record in records if record.stands(rows.get)]
    notes = {(note.benchmark, tuple(note.params)): note for record in records for note in record.notes}
    measurements = []
    for name, row in rows.items():
        definition = defined.get(name, {})
        outdated = row.version is not None and row.version != definition.get("version", row.version)
        for params, cell in row.cells.items():
            note = notes.get((name, params))
            series = series_of(name, params, definition)
            # A translated NaN with no note only fills the place of a series that was not selected.
            if series and (note or cell.is_number or cell.value is None or "adapter" not in definition):
                measurement = _measurement(series, cell, note, "adapter" in definition)
                measurements.append(measurement._replace(version=row.version, outdated=outdated))
    runs = [record.run for record in records if record.run.method.kind is not Kind.ASV]
    return Result(origin_of(data), measurements, runs, header.same_build_as, header.build_failure)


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


def _measurement(series: Series, cell: Stored, note: Note | None, translated: bool) -> Measurement:
    if note and note.samples:
        return Measurement(series, Status.OK, statistics.median(note.samples), note.samples)
    if not cell.is_number:
        status = Status(note.status) if note else Status.FAILED if cell.value is None else Status.SKIPPED
        return Measurement(series, Status.SKIPPED if status is Status.OK else status, reason=note.reason if note else "")
    if translated and series.direction is Direction.HIGHER:
        return Measurement(series, Status.OK, 1 / cell.value, [1 / sample for sample in cell.samples or ()])
    return Measurement(series, Status.OK, cell.value, cell.samples or (), statistics=cell.statistics)
