"""Runs a bisection on real builds."""

import math
import time
from collections.abc import Sequence
from functools import cached_property, partial

from asv_adapter.analysis.bisection import Bisector
from asv_adapter.analysis.trials import Observation, OutOfBudget
from asv_adapter.changes import ancestry
from asv_adapter.changes.comparing import prepare
from asv_adapter.changes.edits import Edits
from asv_adapter.changes.search_log import SearchLog, Trial
from asv_adapter.errors import BuildError
from asv_adapter.measure.sampling import Sampler
from asv_adapter.records import Direction, Measurement, Series, Status, digest
from asv_adapter.report import cells
from asv_adapter.report.bisection import BisectionReport
from asv_adapter.series import translation
from asv_adapter.series.freshness import state_of

MOST_FAILURES_SHOWN = 5


class _Observer:
    def __init__(self, sampler: Sampler, commits: Sequence[str], seconds: float, executions: int) -> None:
        self._sampler, self._ends = sampler, (commits[0], commits[-1])
        self._deadline, self._max_executions = time.monotonic() + seconds, executions
        patterns = [pattern.pattern for pattern in sampler.selection.patterns]
        key = digest(self._ends, patterns, sampler.bench.machine["machine"], sampler.bench.env.name)
        self.search_log = SearchLog(sampler.project.env_dir / f"bisect-{key}.json")

    def setup(self) -> str:
        """A digest of the settings and of the benchmarks in the working tree."""
        project, listed = self._sampler.project, self._sampler.bench.store.catalog.suites
        states = [
            state_of(project, suite, listed[key].files)
            for key, suite in project.suites.items()
            if key in listed
        ]
        return digest(repr(project.settings), states)

    @cached_property
    def _setup_when_measured(self) -> str:
        return self.setup()

    def __call__(self, commit: str, method: str | None) -> Observation:
        if replayed := self.search_log.replay(commit, method):
            return replayed
        sampler, started, executed = self._sampler, time.monotonic(), self._sampler.executions
        if started >= self._deadline or executed >= self._max_executions:
            raise OutOfBudget
        try:
            measurements = self._measure(commit, method)
            build = sampler.bench.runner(commit).build.digest
            failure = next(
                (found.reason or found.status for found in measurements if found.status.is_failure), ""
            )
        except BuildError as error:
            sampler.bench.tell_once(f"{cells.short(commit)} does not build: {error}")
            measurements, build, failure = [], None, sampler.bench.build_failure(error).reason
        values = {found.series: value for found in measurements if (value := _value(found)) is not None}
        observation = Observation(commit, values, build, time.time(), time.monotonic() - started)
        self.search_log.add(
            Trial(method, observation, sampler.executions - executed, failure), self._setup_when_measured
        )
        return observation

    def _measure(self, commit: str, method: str | None) -> list[Measurement]:
        sampler = self._sampler
        found = sampler.sample(commit, None if method is None else [method])
        if not found and method is None and all(suite.path for suite in sampler.project.suites.values()):
            raise sampler.selection.nothing_selected()
        if commit == self._ends[0] and any(
            translation.is_placeholder(one.series) for one in found if _value(one)
        ):
            # It timed out before it ever reported, so only the other end can name its series.
            unnamed = {
                one.series.method for one in found if translation.is_placeholder(one.series) and _value(one)
            }
            named = sampler.sample(self._ends[1], unnamed)
            found += [Measurement(one.series, Status.TIMEOUT) for one in named]
        return [
            one
            for one in found
            if one.status is not Status.TIMEOUT or not translation.is_placeholder(one.series)
        ]


def _value(measurement: Measurement) -> float | None:
    if measurement.status is Status.TIMEOUT:
        return -math.inf if measurement.series.direction is Direction.HIGHER else math.inf
    return measurement.value


def bisect(
    sampler: Sampler, commits: Sequence[str], seconds: float, executions: int, restart: bool
) -> BisectionReport:
    prepare(sampler)
    git = sampler.project.git
    observer = _Observer(sampler, commits, seconds, executions)
    if not restart and (count := observer.search_log.load(observer.setup())):
        sampler.bench.tell(f"Resuming after {cells.counted(count, 'sample')}. --restart starts afresh.")
    sampler.bench.tell(f"Checking that the ends of {cells.counted(len(commits) - 1, 'commit')} differ.")
    shown: dict[Series, int] = {}

    def narrowed(series: Series, suspects: Sequence[str]) -> None:
        if not 0.8 < len(suspects) / shown.get(series, math.inf) < 2:
            shown[series] = len(suspects)
            span = " to ".join(dict.fromkeys(map(cells.short, (suspects[0], suspects[-1]))))
            sampler.bench.tell(
                f"{cells.one_line(series.title)}: {cells.counted(len(suspects), 'suspect')}, {span}"
            )

    bisector = Bisector(
        observer, sampler.project.settings.threshold, partial(ancestry.merged_lines, git), narrowed
    )
    try:
        found = bisector.run(commits)
    finally:
        observer.search_log.save()
    records = observer.search_log.records
    if not found.out_of_budget:
        observer.search_log.path.unlink(missing_ok=True)
    failures = {record.observation.commit: record.failure for record in records if record.failure}
    notes = [f"{cells.short(commit)} failed: {cells.gist(reason)}" for commit, reason in failures.items()]
    if len(notes) > MOST_FAILURES_SHOWN:
        notes[MOST_FAILURES_SHOWN:] = [f"{len(notes) - MOST_FAILURES_SHOWN} more commits failed."]
    edits = Edits(sampler.project, sampler.bench.store.present)
    for culprit in found.culprits:
        methods = {change.series.method for change in culprit.changes}
        if files := {
            file
            for method in methods
            for file in edits.to_source(method, culprit.parent, culprit.commits[-1])
        }:
            where = ", ".join(sorted(files))
            notes.append(f"{cells.short(culprit.commits[-1])} edits the benchmark itself, in {where}.")
    builds = len({record.observation.commit for record in records})
    return BisectionReport(
        found, git.subject, {}, notes, sum(record.executions for record in records), builds
    )
