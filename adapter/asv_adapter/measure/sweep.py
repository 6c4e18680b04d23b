"""Fills in one commit after another, measuring only what is missing."""

import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from asv_adapter import messages
from asv_adapter.errors import BuildError
from asv_adapter.measure.runner import Runner
from asv_adapter.measure.workbench import Workbench
from asv_adapter.records import Method, MethodRun, Origin, Status, Visit, digest, now_ms
from asv_adapter.series.present import pooled
from asv_adapter.series.selection import Selection
from asv_adapter.series.summaries import Summary, summarise
from asv_adapter.store.contents import platform_of
from asv_adapter.store.log import random_token
from asv_adapter.store.result import StoredResult
from asv_adapter.store.writing import Journal, Store
from asv_adapter.suites.source import Sampling

DEFAULT_SAMPLING = Sampling(5, patience_s=20.0)


class Quota:
    """How many samples each method is to have."""

    def __init__(self, store: Store, samples: int | None) -> None:
        self._store = store
        self.samples = samples or store.project.settings.samples
        self.sampling = Sampling(self.samples) if self.samples else DEFAULT_SAMPLING

    def stored(self, result: StoredResult, method: Method) -> Summary | None:
        """What is stored and need not be tried again. A failure is, once its suite or the config changes."""
        summary = result.measured(method)
        if summary is None or self._store.present.has_edited_inputs(summary.method, summary.inputs):
            return None
        then, now = summary.setup, self._store.present.setup_of(method.suite)
        if summary.outdated:
            # A suite that comes from the commit has a version of its own at each commit.
            is_from_commit = not self._store.project.suites[method.suite].path
            has_same_inputs = summary.outdated == summary.method.version
            if not (is_from_commit and has_same_inputs and then.partition(":")[0] == now.partition(":")[0]):
                return None
        return summary if summary.is_settled or then == now else None

    def missing(self, summary: Summary | None) -> int:
        if summary is None:
            return self.sampling.count
        return max(0, self.samples - summary.samples) if self.samples and summary.is_settled else 0


@dataclass
class Outcome:
    """What is known of the selected methods at one commit, once the sweep has been there."""

    commit: str
    summaries: dict[str, Summary] = field(default_factory=dict)
    new_runs: list[MethodRun] = field(default_factory=list)
    visit: Visit | None = None
    same_build_as: str | None = None
    build_failure: str | None = None
    edited_inputs: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The digest then and now of each helper or data file for whose edit something was measured again."""
    complete: bool = True

    @classmethod
    def of(cls, result: StoredResult) -> "Outcome":
        return cls(
            result.origin.commit, same_build_as=result.same_build_as, build_failure=result.build_failure
        )

    @property
    def measured(self) -> int:
        return 0 if self.visit and self.visit.failure else sum(not run.same_build_as for run in self.new_runs)


class Sweep:
    def __init__(
        self,
        bench: Workbench,
        selection: Selection,
        samples: int | None,
        force: bool,
        deadline: float = float("inf"),
    ) -> None:
        self.bench, self.selection, self.force, self.deadline = bench, selection, force, deadline
        self.quota = Quota(bench.store, samples)
        self.quota.sampling = replace(self.quota.sampling, may_stop=deadline < float("inf"))
        self.measured_commits: set[str] = set()
        self._catalogued: list[tuple[str, list[Method] | None]] | None = None

    def catalogued(self) -> list[tuple[str, list[Method] | None]]:
        if self._catalogued is None:
            self._catalogued = list(self.bench.catalogued(self.selection))
        return self._catalogued

    def pending(self, commit: str) -> list[Method] | None:
        """The methods that the commit lacks, without building it. None if a suite must be loaded to tell."""
        if any(methods is None for _, methods in self.catalogued()):
            return None
        filler = _Filler(self, self.bench.origin(commit))
        return [method for _, methods in self.catalogued() for _, method in filler.lacking(methods or ())]

    def visit(self, commit: str) -> Outcome:
        filler = _Filler(self, self.bench.origin(commit))
        try:
            for key, methods in self.catalogued():
                if time.monotonic() > self.deadline:
                    filler.outcome.complete = False
                    break
                if methods is None or filler.lacking(methods) or filler.has_not_seen(key):
                    self._catalogued = None
                    filler.fill(key, methods)
        except BuildError as error:
            filler.record_build_failure(error)
        finally:
            self.bench.leave(commit)
        if filler.journal:
            filler.journal.update_view()
        return filler.outcome


class _Filler:
    """A sweep's work at one commit."""

    def __init__(self, sweep: Sweep, origin: Origin) -> None:
        self._sweep, self._origin = sweep, origin
        self._bench, self._store, self._quota = sweep.bench, sweep.bench.store, sweep.quota
        self._result = self._store.result(origin)
        self.outcome = Outcome.of(self._result)
        self.journal: Journal | None = None
        self._finished: set[str] = set()
        self._afresh: set[str] = set()

    def has_not_seen(self, key: str) -> bool:
        """A suite that comes from the commit may have methods that no other commit has shown."""
        is_from_commit = not self._bench.project.suites[key].path
        return is_from_commit and not any(summary.method.suite == key for summary in self._result.summaries)

    def lacking(self, methods: Sequence[Method]) -> list[tuple[int, Method]]:
        """With how many samples each lacks."""
        counts_stored = not self._sweep.force and self._bench.may_store
        lacking = []
        for method in methods:
            summary = self.outcome.summaries.get(method.id)
            may_be_stored = summary is None and counts_stored and method.id not in self._afresh
            if may_be_stored and (summary := self._quota.stored(self._result, method)):
                self.outcome.summaries[method.id] = summary
            if method.id not in self._finished and (missing := self._quota.missing(summary)):
                lacking.append((missing, method))
        return lacking

    def fill(self, key: str, catalogued: list[Method] | None) -> None:
        runner = self._bench.runner(self._origin.commit)
        self.outcome.visit, self.outcome.build_failure = runner.visit, None
        if catalogued:
            self._copy_from_same_build(catalogued, runner.visit)
            if not self.lacking(catalogued):
                return
        methods = self._bench.selected(self._sweep.selection, runner.methods(self._bench.project.suites[key]))
        self._result = self._store.reader.result_of(self._result.contents)  # The versions are known now.
        self._drop_other_builds(methods, runner.visit)
        self._copy_from_same_build(methods, runner.visit)
        # Only a run shows whether the stored samples share its inputs. If not, it needs the rest too.
        while self.outcome.complete and self.lacking(methods):
            self._measure(runner, methods)

    def _measure(self, runner: Runner, methods: Sequence[Method]) -> None:
        for missing, group in itertools.groupby(self.lacking(methods), key=lambda pair: pair[0]):
            for run in runner.execute(
                [method for _, method in group], replace(self._quota.sampling, count=missing)
            ):
                self._note_edits(run.method)
                earlier, new = self.outcome.summaries.get(run.method.id), summarise([run])
                if earlier and not earlier.knows_inputs and new.samples and not new.agrees_with(earlier):
                    del self.outcome.summaries[run.method.id]
                else:
                    self._finished.add(run.method.id)
                self._add(run)
                self._sweep.measured_commits.add(self._origin.commit)
                if (
                    time.monotonic() > self._sweep.deadline
                    and not runner.holds_runs
                    and self.lacking(methods)
                ):
                    self.outcome.complete = False
                    return

    def _drop_other_builds(self, methods: Sequence[Method], visit: Visit) -> None:
        """Samples from other packages cannot be topped up, so those methods need their whole number."""
        for _, method in self.lacking(methods):
            summary = self.outcome.summaries.get(method.id)
            if summary and not summary.may_pool(visit.build or "", platform_of(visit, self._origin)):
                del self.outcome.summaries[method.id]
                self._afresh.add(method.id)

    def _note_edits(self, method: Method) -> None:
        if (stale := self._result.measured(method)) and stale.samples:
            self.outcome.edited_inputs |= self._store.present.changed_inputs(stale.method, stale.inputs)

    def _add(self, run: MethodRun) -> None:
        outcome = self.outcome
        if self._sweep.force:
            run = run._replace(replaces=self._result.superseded_by(run))
        if self._bench.may_store:
            self._open_journal().add(run)
        outcome.new_runs.append(run)
        earlier = outcome.summaries.get(run.method.id)
        outcome.summaries[run.method.id] = pooled([summarise([run]), *filter(None, [earlier])])

    def _open_journal(self) -> Journal:
        assert self.outcome.visit
        self.journal = self.journal or self._store.journal(self._origin, self.outcome.visit)
        return self.journal

    def _copy_from_same_build(self, methods: Sequence[Method], visit: Visit) -> None:
        def wanted() -> list[Method]:
            return [method for _, method in self.lacking(methods) if method.id not in self.outcome.summaries]

        for origin in self._store.with_same_build(self._origin, visit.build) if visit.build else ():
            if not wanted():
                return
            if self._sweep.force and origin.commit not in self._sweep.measured_commits:
                continue
            twin = self._store.result(origin)
            for method in wanted():
                found = self._quota.stored(twin, method)
                if (
                    found
                    and (found.knows_inputs or not found.samples)
                    and found.build == visit.build
                    and found.may_pool(found.build, platform_of(visit, self._origin))
                ):
                    self.outcome.same_build_as = found.same_build_as or origin.commit
                    self._add(_copy_of(found, self.outcome.same_build_as))

    def record_build_failure(self, error: BuildError) -> None:
        failure = self._bench.build_failure(error)
        self.outcome.visit = Visit(failure.started_at_ms, failure=failure.reason)
        self.outcome.build_failure = str(error)
        failure = failure._replace(reason=f"{messages.NOT_BUILT} {failure.reason}")
        self._open_journal().add()
        for key in self._bench.project.suites:
            for method in self._bench.selected(self._sweep.selection, self._store.catalog.of_suite(key)):
                if method.id not in self.outcome.summaries:
                    setup = self._store.present.setup_of(key)
                    self._add(MethodRun(method, (failure,), random_token(), now_ms(), setup=setup))


def _copy_of(summary: Summary, measured_at: str) -> MethodRun:
    """Of a method that has values, only those: a later attempt's failure is its own commit's."""
    runs = summary.runs
    executions = [e for e in summary.executions if e.status is Status.OK or not summary.is_settled]
    return MethodRun(
        runs[-1].method,
        tuple(executions),
        digest([run.id for run in runs], length=16),
        now_ms(),
        summary.inputs,
        summary.setup,
        same_build_as=measured_at,
        statistics=summary.statistics or {},
    )
