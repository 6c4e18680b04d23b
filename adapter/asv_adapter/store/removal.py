"""Takes runs out of logs, for `asv rm` and for `prune`. Nothing else does."""

from collections.abc import Callable, Collection

from asv_adapter.files import write_atomically
from asv_adapter.records import Entry, Execution, Kind, MethodRun, Origin
from asv_adapter.series.summaries import numbered, summarise
from asv_adapter.store import layout, log
from asv_adapter.store.layout import Location
from asv_adapter.store.writing import Store

Edit = Callable[[MethodRun], MethodRun | None]


def rewrite_logs(store: Store, location: Location, edit: Edit) -> None:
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

    rewrite_logs(store, store.secure(files), edit)
    rewrite_logs(store, store.location(origin, evidence=True), edit)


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
