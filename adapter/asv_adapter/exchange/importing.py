"""Stores results that were measured elsewhere."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from asv_adapter.errors import UserError
from asv_adapter.exchange.import_origins import Origins, Provenance
from asv_adapter.formats import entries as entries_format
from asv_adapter.formats import marks, recognition
from asv_adapter.formats.document import Document
from asv_adapter.project.project import Project
from asv_adapter.records import Entry, Execution, Kind, Method, MethodRun, Metric, Origin, Status
from asv_adapter.series import translation
from asv_adapter.store import layout
from asv_adapter.store.result import StoredResult
from asv_adapter.store.writing import Store

IMPORTED = "imported"

Fingerprint = tuple[str, int, bytes]


@dataclass
class Outcome:
    samples: int = 0
    without_value: int = 0
    known_files: int = 0
    """Files that had been imported before."""
    results: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Input(NamedTuple):
    path: Path
    document: Document


def import_files(project: Project, paths: Sequence[Path], given: Provenance) -> Outcome:
    """Store all, or nothing."""
    outcome = Outcome()
    inputs = [Input(path, recognition.read(path)) for path in _files(paths, outcome.notes)]
    origins = Origins(project, given, outcome.notes)
    by_origin: dict[tuple[str, str, str], list[Input]] = {}
    placed: dict[tuple[str, str, str], Origin] = {}
    for path, document in inputs:
        origin = origins.of(path, document)
        key = origin.commit, origin.machine, origin.environment
        placed.setdefault(key, origin)
        by_origin.setdefault(key, []).append(Input(path, document))
        outcome.notes += [f"{path}: {note}" for note in document.notes]
    with layout.turn(project.results_dir):
        store = Store(project)
        hand_written = _hand_written_methods(store)
        changed = []
        for key, same_origin in by_origin.items():
            result = store.open(placed[key])
            runs = _new_runs(result, [document for _, document in same_origin], hand_written, given, outcome)
            for run in runs:
                result.add(run, append=True)
            if runs:
                changed.append(result)
                outcome.results.append(f"{key[0][:8]} on {key[1]} in {key[2]}")
        if changed:
            store.save(*changed)
            store.refresh()
    return outcome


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
            name = translation.handwritten_id(benchmark, params)
            stand_in = Method(
                name,
                Kind.ASV,
                "",
                "",
                benchmark,
                definition.get("version", ""),
                json.dumps(params) if params else "",
            )
            methods[name] = store.catalog.known(stand_in).method._replace(version=stand_in.version)
    return methods


def _new_runs(
    result: StoredResult,
    documents: list[Document],
    hand_written: dict[str, Method],
    given: Provenance,
    outcome: Outcome,
) -> list[MethodRun]:
    """A file is known if all of it is stored. One value that recurs in another run is a new sample."""
    stored: Counter[Fingerprint] = Counter()
    counted: set[str] = set()
    for run in result.runs:
        _count(stored, run)
    new: dict[str, tuple[Method, list[Execution]]] = {}
    for document in documents:
        runs = [
            _run(name, samples, document.native, hand_written)
            for name, samples in document.executions.items()
        ]
        for method in (
            run.method for run in runs if run.method.kind is Kind.ASV and run.method.id not in counted
        ):
            counted.add(method.id)
            _count(stored, result.run_of(method) or MethodRun(method, ()))
        # A stored failure gives way to a later value, so failures count only where there is nothing else.
        valued = [run._replace(executions=tuple(e for e in run.executions if e.entries)) for run in runs]
        offered = Counter(itertools.chain(*map(_fingerprints, valued))) or Counter(
            itertools.chain(*map(_fingerprints, runs))
        )
        if all(stored[fingerprint] >= count for fingerprint, count in offered.items()):
            outcome.known_files += 1
            continue
        for method, executions in runs:
            dated = tuple(e._replace(started_at_ms=given.date_of(document)) for e in executions)
            _count(stored, MethodRun(method, dated))
            new.setdefault(method.id, (method, []))[1].extend(dated)
            outcome.samples += sum(execution.status is Status.OK for execution in executions)
            outcome.without_value += sum(execution.status is not Status.OK for execution in executions)
    return [MethodRun(method, tuple(executions)) for method, executions in new.values()]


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
                entries_format.to_binary([entry._replace(iters=0) if method.kind is Kind.ASV else entry]),
            )
        if not execution.entries:
            yield method.id, date_s, ascii(execution[:3]).encode()


def _run(name: str, samples: Sequence[Execution], native: bool, hand_written: dict[str, Method]) -> MethodRun:
    method = hand_written.get(name)
    entries = [entry for sample in samples for entry in sample.entries]
    if method and all(entry.extras.get(marks.VERSION, method.version) == method.version for entry in entries):
        values = [_as_hand_written(sample) for sample in samples]
        if all(len(entry.metrics) == 1 for sample in values for entry in sample.entries):
            return MethodRun(method, tuple(values))
    # A C++ benchmark's arguments and a ParameterizedBenchmark's cases share a plot.
    family = re.split("/" if native else "__", name, maxsplit=1)[0]
    suite = Kind.NATIVE.value if native else IMPORTED
    return MethodRun(Method(name, Kind.IMPORTED, suite, IMPORTED, family, ""), tuple(samples))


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
