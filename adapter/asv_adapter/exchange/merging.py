"""`merge`: adds the runs of other results folders to this one. A run that both have counts once."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from asv_adapter.errors import UserError
from asv_adapter.files import conflict_sides, write_atomically
from asv_adapter.project.project import CONFIG_NAMES, Project
from asv_adapter.records import Kind, MethodRun
from asv_adapter.series.catalog import MethodFacts
from asv_adapter.store import definitions, last_seen, layout, view
from asv_adapter.store.contents import DAMAGE, HARDWARE, ResultFiles
from asv_adapter.store.reading import damaged
from asv_adapter.store.writing import Store


def merge(project: Project, folders: Sequence[Path]) -> int:
    """Returns the number of results that the folders hold between them."""
    # Sorted, so that the files come out the same in whatever order the folders are named.
    sources = sorted({_results_dir(folder).resolve() for folder in folders} - {project.results_dir.resolve()})
    with layout.turn(project.results_dir):
        count = _check(project, sources)
        for source in sources:
            _copy_editions(source, project.results_dir)
        store = Store(project)
        for source in sources:
            store.view.benchmarks.add(definitions.read(source / layout.DEFINITIONS))
            for theirs in _read(source):
                _take(store, theirs)
        store.present.refresh()
        store.update_view()
        store.save_catalog()
    return count


def _results_dir(folder: Path) -> Path:
    config = next((folder / name for name in CONFIG_NAMES if (folder / name).is_file()), None)
    results_dir = Project.load(config).results_dir if config else folder
    if not results_dir.is_dir():
        raise UserError(
            f"There is no folder {results_dir}. Name a results folder, or a project that has one."
        )
    # A shard that had no method to measure leaves no result.
    others = (
        path
        for path in results_dir.iterdir()
        if path.name[0] != "." and path.name not in (layout.EDITIONS, layout.DEFINITIONS)
    )
    if not layout.locations(results_dir) and any(others):
        raise UserError(
            f"{results_dir} holds no asv results. Name the folder that has benchmarks.json in it."
        )
    return results_dir


def _read(source: Path) -> Iterator[ResultFiles]:
    for location in (*layout.locations(source), *layout.locations(source, evidence=True)):
        try:
            files = ResultFiles(location)
        except DAMAGE as error:
            raise UserError(f"Nothing was merged. {damaged(location, error)}") from None
        if files.damage:
            raise UserError(f"Nothing was merged. {files.damage[0]}")
        yield files


def _check(project: Project, sources: Sequence[Path]) -> int:
    """Refuse all that could stop the merge halfway."""
    machines = project.results_dir.glob(f"*/{layout.MACHINE}")
    hardware = {
        path.parent.name: _hardware(json.loads(conflict_sides(path.read_bytes())[0])) for path in machines
    }
    conflicts: dict[str, None] = {}
    results = set()
    for source in sources:
        definitions.read(source / layout.DEFINITIONS)
        for files in _read(source):
            origin = files.origin
            layout.location_of(project.results_dir, origin)
            results |= (
                set() if files.location.is_evidence else {(origin.machine, origin.commit, origin.environment)}
            )
            ours = hardware.setdefault(origin.machine, _hardware(origin.params))
            for key, value in _hardware(origin.params).items():
                if ours.get(key, value) != value:
                    conflicts[
                        f"\n  The machine {origin.machine} has {key} {ours[key]}, but {value} in {source}"
                    ] = None
    if conflicts:
        raise UserError(f"Nothing was merged:{''.join(conflicts)}\nGive different machines different names.")
    return len(results)


def _hardware(record: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(record[key]) for key in HARDWARE if record.get(key)}


def _copy_editions(source: Path, target: Path) -> None:
    paths = (
        path for path in (source / layout.EDITIONS).glob(f"*{layout.SUFFIX}") if path.name != last_seen.FILE
    )
    copies = {target / layout.EDITIONS / path.name: path for path in paths}
    write_atomically({copy: path.read_bytes() for copy, path in copies.items() if not copy.exists()})


def _take(store: Store, theirs: ResultFiles) -> None:
    origin, evidence = theirs.origin, theirs.location.is_evidence
    location = store.location(origin, evidence)
    is_stored = bool(location.logs) or (not evidence and location.view.exists())
    if not (is_stored or theirs.all_logs) and theirs.sides[0]["version"] == layout.ASV_FORMAT:
        machine = location.view.with_name(layout.MACHINE)
        copies = {location.view: theirs.location.view.read_bytes()}
        write_atomically(copies if machine.exists() else {machine: view.machine_file(origin), **copies})
        return
    ours = store.files(location) if is_stored else None
    _take_over_new_cells(theirs, ours)
    known = {run.id for run in ours.runs()} if ours else set()
    new = [
        found._replace(origin=found.origin or origin, runs=runs)
        for found in theirs.all_logs
        if (runs := [run for run in found.runs if run.id not in known]) or not (found.runs or ours)
    ]
    if new and not evidence:
        store.prepare(origin, every_row=True)
        for run in (run for found in new for run in found.runs):
            _catalogue(store, run)
    store.add(new, evidence)


def _take_over_new_cells(theirs: ResultFiles, ours: ResultFiles | None) -> None:
    """Stock asv's cells have no ids, so those that we have already are told by their values."""
    theirs.take_over(list(theirs.rows))
    shown = {
        (run.method.id, run.method.version): cell
        for name, row in (ours.decoded_rows() if ours and theirs.unlogged else {}).items()
        for cell, run in row.runs(name)
    }

    def is_new(run: MethodRun) -> bool:
        cell = shown.get((run.method.id, run.method.version))
        values = [entry.metrics[0].value for execution in run.executions for entry in execution.entries]
        return cell is None or (bool(values) and values not in (cell.samples, [cell.value]))

    theirs.unlogged = [
        found if found.visit else found._replace(runs=list(filter(is_new, found.runs)))
        for found in theirs.unlogged
    ]


def _catalogue(store: Store, run: MethodRun) -> None:
    """Format 1 comes with no editions, so its runs must say which methods there are."""
    method = run.method
    is_suite = method.kind in (Kind.PYTHON, Kind.NATIVE) and bool(method.version)
    if is_suite and method.suite not in store.catalog.suites and method.id not in store.catalog.methods:
        store.catalog.methods[method.id] = MethodFacts(method, first_arguments=method.arguments)
