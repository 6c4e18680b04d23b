"""Fills in one commit after another, measuring only what is missing."""

import itertools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from asv_adapter.errors import BuildError
from asv_adapter.measure.needs import Needs
from asv_adapter.measure.session import Session
from asv_adapter.records import Execution, Measurement, Method, MethodRun, Status
from asv_adapter.series.translation import Translator
from asv_adapter.store.result import StoredResult

# A save rewrites the commit's files. After quick methods it waits, so that saving takes at most this share.
SAVING_SHARE = 0.05


@dataclass
class Visited:
    """What is known of the selected methods at one commit, once the sweep has been there."""

    commit: str
    runs: dict[str, MethodRun] = field(default_factory=dict)
    measured: int = 0
    same_build_as: str | None = None
    build_failure: str | None = None
    complete: bool = True

    def measurements(self, translator: Translator) -> list[Measurement]:
        return [cell.measurement for run in self.runs.values() for cell in translator.cells(run)]


class Sweep:
    def __init__(
        self, session: Session, samples: int | None, force: bool, deadline: float = float("inf")
    ) -> None:
        self.session, self.deadline = session, deadline
        self._force = force
        self._needs = Needs(session.project, session.store.catalog, samples)
        self._measured_now: set[str] = set()
        self._next_save = 0.0

    def pending(self, commit: str) -> list[Method] | None:
        """The methods that the commit lacks, without building it. None if a suite must be loaded to tell."""
        pending = []
        for _, methods in self.session.catalogued():
            if methods is None:
                return None
            pending += [
                method for method in methods if self._needs.missing_samples(self._own(commit, method))
            ]
        return pending

    def _own(self, commit: str, method: Method) -> MethodRun | None:
        if self._force or not self.session.may_store:
            return None
        return self._needs.stored(self.session.result(commit), method)

    def visit(self, commit: str) -> Visited:
        session, visited, started = self.session, Visited(commit), time.monotonic()
        try:
            for key, catalogued in session.catalogued():
                if time.monotonic() > self.deadline:
                    visited.complete = False
                    break
                from_commit = not session.project.suites[key].path
                # A suite that comes from the commit may have methods that no other commit has shown.
                unseen = from_commit and not any(
                    run.method.suite == key for run in session.result(commit).runs
                )
                if catalogued is None or self._lacking(visited, catalogued) or unseen:
                    self._fill(visited, key, catalogued)
        except BuildError as error:
            self._record_build_failure(visited, str(error))
        header = session.result(commit).header
        visited.same_build_as, visited.build_failure = header.same_build_as, header.build_failure
        session.end_workers()
        if visited.measured:
            _note_overhead(session.edit(commit), visited, time.monotonic() - started)
        session.forget(commit)
        return visited

    def _lacking(self, visited: Visited, methods: Sequence[Method]) -> list[tuple[int, Method]]:
        lacking = []
        for method in methods:
            run = visited.runs.get(method.id) or self._own(visited.commit, method)
            if run:
                visited.runs[method.id] = run
            if missing := self._needs.missing_samples(run):
                lacking.append((missing, method))
        return lacking

    def _fill(self, visited: Visited, key: str, catalogued: list[Method] | None) -> None:
        session, commit = self.session, visited.commit
        runner = session.runner(commit)
        if catalogued:
            self._copy_from_same_build(visited, catalogued)
            if not self._lacking(visited, catalogued):
                return
        methods = session.selected(runner.methods(session.project.suites[key]))
        self._copy_from_same_build(visited, methods)
        for missing, group in itertools.groupby(self._lacking(visited, methods), key=lambda pair: pair[0]):
            for run in runner.execute(
                [method for _, method in group], replace(self._needs.sampling, count=missing)
            ):
                earlier = visited.runs.get(run.method.id)
                session.record(commit, run, append=earlier is not None, setup=self._needs.setup(run.method))
                visited.runs[run.method.id] = run._replace(
                    executions=(earlier.executions if earlier else ()) + run.executions
                )
                visited.measured += 1
                self._measured_now.add(commit)
                self._save_if_due()
                if time.monotonic() > self.deadline and self._lacking(visited, methods):
                    visited.complete = False
                    return

    def _copy_from_same_build(self, visited: Visited, methods: Sequence[Method]) -> None:
        result = self.session.result(visited.commit)
        wanted = [method for _, method in self._lacking(visited, methods) if method.id not in visited.runs]
        for twin in self._twins(result) if wanted else ():
            for method in wanted:
                run = self._needs.stored(twin, method)
                if run:
                    self.session.record(visited.commit, run, setup=self._needs.setup(method))
                    visited.runs[method.id] = run
                    result.header = result.header._replace(
                        same_build_as=twin.header.same_build_as or twin.origin.commit
                    )
            if not (wanted := [method for method in wanted if method.id not in visited.runs]):
                return

    def _twins(self, result: StoredResult) -> Iterator[StoredResult]:
        store = self.session.store
        for path in store.with_same_build(result.origin, result.header.build) if result.header.build else ():
            twin = store.open_path(path) if path != result.path else None
            if twin and (not self._force or twin.origin.commit in self._measured_now):
                yield twin

    def _record_build_failure(self, visited: Visited, reason: str) -> None:
        failure = Execution(Status.FAILED, reason=f"The commit did not build. {reason}")
        known = [
            k.method
            for k in self.session.store.catalog.methods.values()
            if k.method.suite in self.session.project.suites
        ]
        for method in self.session.selected(known):
            if method.id not in visited.runs:
                # Appended, so that a build which fails by chance under --force costs no stored value.
                self.session.record(
                    visited.commit, MethodRun(method, (failure,)), True, self._needs.setup(method)
                )

    def _save_if_due(self) -> None:
        started = time.monotonic()
        if started >= self._next_save:
            self.session.save()
            self._next_save = started + (time.monotonic() - started) / SAVING_SHARE


def _note_overhead(result: StoredResult, visited: Visited, took_s: float) -> None:
    """Imports and the like, for the estimate of `--dry-run`."""
    executing_s = sum(e.elapsed_s or 0 for run in visited.runs.values() for e in run.executions)
    result.durations["<load>"] = round(max(0.0, took_s - executing_s - result.durations.get("<build>", 0)), 3)
