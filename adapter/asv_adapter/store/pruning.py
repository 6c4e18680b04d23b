"""`prune`: finds the runs that nothing shows any more, and removes them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from enum import StrEnum
from typing import NamedTuple

from asv_adapter.records import MethodRun
from asv_adapter.series.freshness import is_catalogued
from asv_adapter.series.summaries import sample_count
from asv_adapter.store import layout
from asv_adapter.store.contents import DAMAGE, ResultFiles
from asv_adapter.store.layout import Location
from asv_adapter.store.removal import rewrite_logs
from asv_adapter.store.writing import Store


class Surplus(StrEnum):
    """What `prune` can remove."""

    SUPERSEDED = "superseded"
    VERSIONS = "versions"
    EVIDENCE = "evidence"


class Pruned(NamedTuple):
    """What goes of one result."""

    location: Location
    run_ids: set[str]
    samples: Counter[tuple[Surplus, str]]
    """By kind and method."""


def plan_pruning(
    store: Store,
    kinds: Collection[Surplus],
    evidence_before_ms: int,
    is_selected: Callable[[MethodRun], bool],
) -> list[Pruned]:
    project = store.project
    # A suite that comes from the commit has a version at each, and all of those are its history.
    listed = {
        key
        for key, suite in project.suites.items()
        if suite.path and is_catalogued(project, store.catalog, suite)
    }

    def surplus(files: ResultFiles) -> Iterator[tuple[Surplus, MethodRun]]:
        superseded = files.superseded()
        for run in filter(is_selected, files.runs()):
            method, outdated = store.present.judge(run.method, run.inputs)
            known = store.catalog.methods.get(method.id)
            if files.location.is_evidence:
                yield from [(Surplus.EVIDENCE, run)] * (run.at_ms < evidence_before_ms)
            elif run.id in superseded:
                yield Surplus.SUPERSEDED, run
            elif outdated and known and known.method.suite in listed:
                yield Surplus.VERSIONS, run

    plan = []
    for location in (*layout.locations(store.folder), *layout.locations(store.folder, evidence=True)):
        try:
            files = store.reader.files(location)
        except DAMAGE:
            continue
        going = {run.id: (kind, run) for kind, run in surplus(files) if kind in kinds}
        # What a run replaced would count again without it.
        replaced = {run_id for _, run in going.values() for run_id in run.replaces}
        going |= {run.id: (Surplus.SUPERSEDED, run) for run in files.runs() if run.id in replaced}
        samples: Counter[tuple[Surplus, str]] = Counter()
        for kind, run in going.values():
            samples[kind, run.method.id] += sample_count(run)
        if going and not files.damage:
            plan.append(Pruned(location, set(going), samples))
    return plan


def prune(store: Store, plan: Collection[Pruned]) -> None:
    for location, run_ids, _ in plan:
        files = store.reader.files(location)
        if not location.is_evidence:
            location = store.secure(files)
            # Rows that outlasted their runs would pass for stock asv's. The view is made again afterwards.
            store.view.write(files, {})
        rewrite_logs(store, location, lambda run: None if run.id in run_ids else run)  # noqa: B023
        if not (location.is_evidence or files.rows or store.location(files.origin).logs):
            location.view.unlink()
    store.update_view()
