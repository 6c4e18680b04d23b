"""`merge`: folds other results folders into this one. All of it is stored, or none."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from asv_adapter.errors import UserError
from asv_adapter.project.project import CONFIG_NAMES, Project
from asv_adapter.records import Kind, MethodRun, Origin
from asv_adapter.series.catalog import Known
from asv_adapter.series.freshness import is_catalogued
from asv_adapter.store import definitions, layout, sidecar
from asv_adapter.store.result import StoredResult, origin_of
from asv_adapter.store.writing import Store

HARDWARE = ("arch", "cpu", "num_cpu")
SHOWN_CONFLICTS = 20


def merge(project: Project, folders: Sequence[Path]) -> int:
    """Returns the number of results that the folders hold between them."""
    # Sorted, so that the files come out the same in whatever order the folders are named.
    sources = sorted({_results_dir(folder).resolve() for folder in folders} - {project.results_dir.resolve()})
    with layout.turn(project.results_dir):
        merging = Merging(project)
        for source in sources:
            merging.take(source)
        return merging.finish()


def _results_dir(folder: Path) -> Path:
    config = next((folder / name for name in CONFIG_NAMES if (folder / name).is_file()), None)
    results_dir = Project.load(config).results_dir if config else folder
    if not results_dir.is_dir():
        raise UserError(
            f"There is no folder {results_dir}. Name a results folder, or a project that has one."
        )
    # A shard that had no method to measure leaves only our dot files.
    if not layout.result_paths(results_dir) and any(path.name[0] != "." for path in results_dir.iterdir()):
        raise UserError(
            f"{results_dir} holds no asv results. Name the folder that has benchmarks.json in it."
        )
    return results_dir


class Merging:
    def __init__(self, project: Project) -> None:
        self._project, self._store = project, Store(project)
        self._results: dict[tuple[str, str, str], StoredResult] = {}
        self._definitions: list[definitions.Definitions] = []
        self._conflicts: dict[str, None] = {}
        self._hardware = {
            path.parent.name: _hardware(json.loads(path.read_bytes()))
            for path in project.results_dir.glob(f"*/{layout.MACHINE}")
        }

    def take(self, source: Path) -> None:
        self._definitions.append(definitions.read(source / layout.DEFINITIONS))
        for theirs in self._read(source):
            origin = theirs.origin
            ours = self._hardware.setdefault(origin.machine, _hardware(origin.params))
            for key, value in _hardware(origin.params).items():
                if ours.get(key, value) != value:
                    self._conflicts[
                        f"The machine {origin.machine} has {key} {ours[key]}, but {value} in {source}"
                    ] = None
            where = f"{source}, {origin.commit[:8]} on {origin.machine}"
            self._conflicts |= dict.fromkeys(f"{where}: {why}" for why in self._target(origin).absorb(theirs))

    def _read(self, source: Path) -> Iterator[StoredResult]:
        for path in layout.result_paths(source):
            try:
                data = json.loads(path.read_bytes())
                yield StoredResult(path, origin_of(data), data, self._store.translator)
            except sidecar.DAMAGE as error:
                raise UserError(
                    f"{path} is damaged ({error}), so nothing was merged. Restore or remove it."
                ) from None

    def _target(self, origin: Origin) -> StoredResult:
        key = origin.machine, origin.commit, origin.environment
        if key not in self._results:
            self._results[key] = self._store.open(origin)
        return self._results[key]

    def finish(self) -> int:
        if self._conflicts:
            listed = "".join(f"\n  {conflict}" for conflict in list(self._conflicts)[:SHOWN_CONFLICTS])
            raise UserError(
                f"Nothing was merged, because of {len(self._conflicts)} conflicts:{listed}\n"
                "Give different machines different names, and remove the results that should give way."
            )
        results = [self._results[key] for key in sorted(self._results)]
        self._learn([run for result in results for run in result.runs])
        # Where the folders define a benchmark differently, the one that was measured last is current.
        latest = {
            name: version
            for _, name, version in sorted((v for r in results for v in r.versions()), key=lambda v: v[0])
        }
        for defined in self._definitions:
            for name, definition in defined.items():
                if definition.get("version") == latest.get(name) or name not in self._store.definitions:
                    self._store.add_definition(definition)
        self._store.save(*results)
        self._store.refresh()
        return len(results)

    def _learn(self, runs: list[MethodRun]) -> None:
        """The other catalogs need not travel with the results, since the runs hold all that they learned."""
        project, catalog = self._project, self._store.catalog
        current = {key for key, suite in project.suites.items() if is_catalogued(project, catalog, suite)}
        for run in sorted(runs, key=lambda run: max((e.started_at_ms for e in run.executions), default=0)):
            method = run.method
            if method.kind is Kind.IMPORTED or not method.version:
                continue
            known = catalog.methods.get(method.id)
            if method.suite not in current and (known is None or known.method.version != method.version):
                first_arguments = known.first_arguments if known else method.arguments
                known = catalog.methods[method.id] = Known(method, first_arguments=first_arguments)
            if known and known.method.version == method.version:
                self._store.translator.learn(run)


def _hardware(record: object) -> dict[str, str]:
    fields = record if isinstance(record, dict) else {}
    return {key: str(fields[key]) for key in HARDWARE if fields.get(key)}
