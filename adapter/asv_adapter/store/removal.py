"""The explicit removals, `asv rm` and `prune`. Nothing else takes a run out of a log."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from enum import StrEnum
from typing import NamedTuple

from asv_adapter.files import write_atomically
from asv_adapter.records import Entry, Execution, Kind, MethodRun, Origin
from asv_adapter.series.freshness import is_catalogued
from asv_adapter.series.summaries import numbered, sample_count, summarise
from asv_adapter.store import layout, log
from asv_adapter.store.contents import DAMAGE, ResultFiles
from asv_adapter.store.layout import Location
from asv_adapter.store.writing import Store

Edit = Callable[[MethodRun], MethodRun | None]


def _rewrite(store: Store, location: Location, edit: Edit) -> None:
    """A log that changes gets a new name, so that git never has two contents for one."""
    for path in location.logs:
        damage: list[str] = []
        old = log.read(path, damage)
        new = old._replace(runs=[kept for run in old.runs if (kept := edit(run))])
        if list(map(id, new.runs)) != list(map(id, old.runs)):
            if new.runs:
                content = new.encode()
                write_atomically(
                    {
                        path.with_name(
                            f"{path.name.rsplit('.', 2)[0]}.{log.token_of(content)}{layout.SUFFIX}"
                        ): content
                    }
                )
            path.unlink()
    store.forget_logs()


def before_asv_rm(store: Store, origin: Origin, kept: Collection[str] | None) -> None:
    """`asv rm` is about to leave only the `kept` benchmarks in its file, or with None to delete that."""
    if kept is None:
        for path in (*store.location(origin).logs, *store.location(origin, evidence=True).logs):
            path.unlink()
        return
    files = store.reader.files(store.location(origin))
    removed = files.decoded_rows().keys() - set(kept)

    def edit(run: MethodRun) -> MethodRun | None:
        if run.method.kind is Kind.ASV:
            return None if run.method.family in removed else run
        summary = summarise([run], store.present.judge(run.method, run.inputs)[0])
        slots = [slot for slot, _ in store.translator.measurements(summary)]
        gone = {(slot.entry, slot.series.quantity) for slot in slots if slot.benchmark in removed}
        if not gone:
            return run
        if all(slot.benchmark in removed for slot in slots):
            return None
        facts = store.catalog.facts(summary.method)
        names = {report.name: facts.name_of(report) for report in summary.reports}
        return run._replace(
            executions=tuple(_without(execution, names, gone) for execution in run.executions)
        )

    _rewrite(store, store.secure(files), edit)
    _rewrite(store, store.location(origin, evidence=True), edit)


def _without(execution: Execution, names: dict[str, str], gone: Collection[tuple[str, str]]) -> Execution:
    """One execution feeds several of asv's benchmarks, and those that stay keep their numbers."""
    entries: list[Entry] = []
    for own, entry in zip(
        numbered(entry.name for entry in execution.entries), execution.entries, strict=True
    ):
        name = names[own]
        metrics = zip(numbered(metric.name for metric in entry.metrics), entry.metrics, strict=True)
        entries.append(
            entry._replace(
                cpu_time=0.0 if (name, "cpu_time") in gone else entry.cpu_time,
                wall_time=0.0 if (name, "wall_time") in gone else entry.wall_time,
                throughput=0.0 if (name, "throughput") in gone else entry.throughput,
                extras={
                    key: value for key, value in entry.extras.items() if (name, f"extra:{key}") not in gone
                },
                metrics=tuple(metric for key, metric in metrics if (name, f"metric:{key}") not in gone),
            )
        )
    return execution._replace(entries=tuple(entries))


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
        _rewrite(store, location, lambda run: None if run.id in run_ids else run)  # noqa: B023
        if not (location.is_evidence or files.rows or store.location(files.origin).logs):
            location.view.unlink()
    store.update_view()
