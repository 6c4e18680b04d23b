"""Stores results that were measured elsewhere."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from asv_adapter import messages
from asv_adapter.errors import UserError
from asv_adapter.exchange.import_origins import Origins, Provenance
from asv_adapter.formats import entries as entries_format
from asv_adapter.formats import marks, recognition
from asv_adapter.formats.document import Document
from asv_adapter.project.project import Project
from asv_adapter.records import (
    Entry,
    Execution,
    Kind,
    Method,
    MethodRun,
    Metric,
    Origin,
    Status,
    digest,
    handwritten_id,
    now_ms,
)
from asv_adapter.series.present import Present
from asv_adapter.store.log import Log
from asv_adapter.store.result import StoredResult
from asv_adapter.store.writing import Store

IMPORTED = "imported"

Fingerprint = tuple[str, int, bytes]


@dataclass
class Imported:
    samples: int = 0
    without_value: int = 0
    known_files: int = 0
    """Files that had been imported before."""
    results: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class InputFile(NamedTuple):
    path: Path
    document: Document


def import_files(project: Project, paths: Sequence[Path], given: Provenance) -> Imported:
    """Store all, or nothing."""
    outcome = Imported()
    inputs = [InputFile(path, recognition.read(path)) for path in _files(paths, outcome.notes)]
    origins = Origins(project, given, outcome.notes)
    by_origin: dict[tuple[str, str, str], list[InputFile]] = {}
    placed: dict[tuple[str, str, str], Origin] = {}
    for path, document in inputs:
        origin = origins.of(path, document)
        key = origin.commit, origin.machine, origin.environment
        placed.setdefault(key, origin)
        by_origin.setdefault(key, []).append(InputFile(path, document))
        outcome.notes += [f"{path}: {note}" for note in document.notes]
    with Store.open(project) as store:
        hand_written = _hand_written_methods(store)
        logs = []
        for key, same_origin in by_origin.items():
            documents = [document for _, document in same_origin]
            if runs := _new_runs(store, store.result(placed[key]), documents, hand_written, given, outcome):
                store.prepare(placed[key])
                logs.append(Log(placed[key], None, runs))
                outcome.results.append(f"{key[0][:8]} on {key[1]} in {key[2]}")
        store.add(_with_present_inputs(store, logs))
        for origin in filter(None, (log.origin for log in logs)):
            store.view.update(store.location(origin))
    return outcome


def _with_present_inputs(store: Store, logs: list[Log]) -> Iterator[Log]:
    """An entry that joins a method is taken to have used the same helpers and data, as they are now."""
    joins = any(run.method.kind is Kind.IMPORTED and run.method.version for log in logs for run in log.runs)
    latest = store.latest_results() if joins else ()
    keys = {
        summary.method.id: summary.inputs
        for result in latest
        for summary in result.translated
        if summary.inputs
    }

    def with_inputs(run: MethodRun) -> MethodRun:
        used = keys.get(store.present.judge(run.method, {})[0].id, ())
        return run._replace(inputs={key: now for key in used if (now := store.tree.inputs.digests.now(key))})

    return (log._replace(runs=list(map(with_inputs, log.runs))) if keys else log for log in logs)


def _files(paths: Sequence[Path], notes: list[str]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
        # Folders within may be runs of other commits, which their files would not say.
        notes += [f"{child} is a folder, and is passed over." for child in children if child.is_dir()]
        files = [child for child in children if child.is_file()]
        if not files:
            raise UserError(
                f"The folder {path} holds no files. Give the folder that holds the reports itself."
            )
        yield from files


def _hand_written_methods(store: Store) -> dict[str, Method]:
    """By the name under which each is exported."""
    methods = {}
    for benchmark, definition in store.translator.handwritten.items():
        for params in itertools.product(*definition.get("params", ())):
            name = handwritten_id(benchmark, params)
            version, case = definition.get("version", ""), json.dumps(params) if params else ""
            methods[name] = Method(name, Kind.ASV, "", "", benchmark, version, case)
    return methods


def _new_runs(
    store: Store,
    result: StoredResult,
    documents: list[Document],
    hand_written: dict[str, Method],
    given: Provenance,
    outcome: Imported,
) -> list[MethodRun]:
    """A file is known if all of it is stored. One value that recurs in another run is a new sample."""
    stored: Counter[Fingerprint] = Counter()
    counted: set[str] = set()
    for run in (
        run
        for summary in result.contents.summaries
        if summary.method.kind is not Kind.ASV
        for run in summary.runs
    ):
        _count(stored, run)
    new: list[MethodRun] = []
    at_ms = max([now_ms(), *(summary.at_ms for summary in result.contents.summaries)])
    for document in documents:
        runs = [
            store.shareable(_run(name, samples, document.native, hand_written, store.present))
            for name, samples in document.executions.items()
        ]
        for method in (
            run.method for run in runs if run.method.kind is Kind.ASV and run.method.id not in counted
        ):
            counted.add(method.id)
            earlier = result.measured(method)
            _count(stored, MethodRun(method, earlier.executions if earlier and not earlier.outdated else ()))
        # A stored failure gives way to a later value, so failures count only where there is nothing else.
        valued = [run._replace(executions=tuple(e for e in run.executions if e.entries)) for run in runs]
        offered = Counter(itertools.chain(*map(_fingerprints, valued))) or Counter(
            itertools.chain(*map(_fingerprints, runs))
        )
        if all(stored[fingerprint] >= count for fingerprint, count in offered.items()):
            outcome.known_files += 1
            continue
        # The same file gives the same ids in every clone.
        at_ms, content = at_ms + 1, digest(sorted(offered.items()), given.date_of(document))
        for method, executions, *_ in runs:
            dated = tuple(e._replace(started_at_ms=given.date_of(document)) for e in executions)
            _count(stored, MethodRun(method, dated))
            new.append(MethodRun(method, dated, digest(content, method.id, length=16), at_ms))
            outcome.samples += sum(execution.status is Status.OK for execution in executions)
            outcome.without_value += sum(execution.status is not Status.OK for execution in executions)
    return new


def _count(stored: Counter[Fingerprint], run: MethodRun) -> None:
    """Each also without its date, for the files that have none."""
    for name, date_ms, content in _fingerprints(run):
        stored.update({(name, date_ms, content), (name, 0, content)})


def _fingerprints(run: MethodRun) -> Iterator[Fingerprint]:
    method = run.method
    for execution in run.executions:
        # TestResults has whole seconds, and asv keeps neither a hand-written sample's date nor its iters.
        date_s = 0 if method.kind is Kind.ASV else execution.started_at_ms // 1000
        for entry in execution.entries:
            yield (
                entry.name,
                date_s,
                entries_format.to_binary([_as_sample(entry) if method.kind is Kind.ASV else entry]),
            )
        if not execution.entries:
            yield method.id, date_s, ascii(execution[:3]).encode()


def _as_sample(entry: Entry) -> Entry:
    return Entry(entry.name, metrics=(Metric("value", entry.metrics[0].value),))


def _run(
    name: str, samples: Sequence[Execution], native: bool, hand_written: dict[str, Method], present: Present
) -> MethodRun:
    samples = list(map(messages.split_failure, samples))
    method = hand_written.get(name)
    entries = [entry for sample in samples for entry in sample.entries]
    version = present.judge(method, {})[0].version if method else ""
    if method and all(entry.extras.get(marks.VERSION, version) == version for entry in entries):
        values = [_as_hand_written(sample) for sample in samples]
        if all(len(entry.metrics) == 1 for sample in values for entry in sample.entries):
            return MethodRun(method, tuple(values))
    # A C++ benchmark's arguments and a ParameterizedBenchmark's cases share a plot.
    family = re.split("/" if native else "__", name, maxsplit=1)[0]
    suite = Kind.NATIVE.value if native else IMPORTED
    # A file names no version, so it takes the present one, and an edit does not carry it along.
    reporter = present.reporter_of(name)
    version, arguments = (reporter.version, reporter.arguments) if reporter else ("", "")
    if entries and marks.OUTDATED in entries[0].extras:
        version = str(entries[0].extras.get(marks.VERSION, version))
    return MethodRun(
        Method(name, Kind.IMPORTED, suite, IMPORTED, family, version, "", arguments), tuple(samples)
    )


def _as_hand_written(sample: Execution) -> Execution:
    """The store takes a hand-written benchmark's one number as a metric, and asv's `number` as iters."""
    entries = []
    for entry in sample.entries:
        number = entry.extras.get(f"{marks.PREFIX}number", 0)
        timed = [Metric("value", entry.wall_time)] if entry.wall_time else []
        metrics = (*timed, *(Metric("value", metric.value) for metric in entry.metrics))
        entries.append(
            Entry(
                entry.name,
                int(number) if isinstance(number, float) and 0 < number < 1e18 else 0,
                metrics=metrics,
            )
        )
    return sample._replace(entries=tuple(entries))
