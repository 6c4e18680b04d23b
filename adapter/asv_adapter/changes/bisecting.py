"""Runs a bisection on real builds."""

import math
import time
from collections.abc import Sequence
from functools import cached_property, partial

from asv_adapter.analysis.bisection import Bisector
from asv_adapter.analysis.trials import Observation, OutOfBudget
from asv_adapter.changes import ancestry
from asv_adapter.changes.comparing import prepare
from asv_adapter.changes.journal import Journal, Record
from asv_adapter.errors import BuildError
from asv_adapter.measure.session import Session
from asv_adapter.records import Direction, Measurement, Series, Status
from asv_adapter.report import cells
from asv_adapter.report.bisection import BisectionReport
from asv_adapter.series import naming, translation
from asv_adapter.series.freshness import state_of

MOST_FAILURES_SHOWN = 5


class _Sampler:
    def __init__(self, session: Session, commits: Sequence[str], seconds: float, executions: int) -> None:
        self._session, self._ends = session, (commits[0], commits[-1])
        self._deadline, self._max_executions = time.monotonic() + seconds, executions
        patterns = [pattern.pattern for pattern in session.selection.patterns]
        key = naming.digest(self._ends, patterns, session.origin(commits[0]).machine, session.env.name)
        self.journal = Journal(session.project.env_dir / f"bisect-{key}.json")

    def setup(self) -> str:
        """A digest of the settings and of the benchmarks in the working tree."""
        project, listed = self._session.project, self._session.store.catalog.suites
        states = [
            state_of(project, suite, listed[key].files)
            for key, suite in project.suites.items()
            if key in listed
        ]
        return naming.digest(repr(project.settings), states)

    @cached_property
    def _setup_when_measured(self) -> str:
        return self.setup()

    def __call__(self, commit: str, method: str | None) -> Observation:
        if replayed := self.journal.replay(commit, method):
            return replayed
        session, started, executed = self._session, time.monotonic(), self._session.executions
        if started >= self._deadline or executed >= self._max_executions:
            raise OutOfBudget
        try:
            measurements = self._measure(commit, method)
            digest = session.build(commit).digest
            failure = next(
                (found.reason or found.status for found in measurements if found.status.is_failure), ""
            )
        except BuildError as error:
            measurements, digest, failure = [], None, str(error)
        values = {found.series: value for found in measurements if (value := _value(found)) is not None}
        observation = Observation(commit, values, digest, time.time(), time.monotonic() - started)
        self.journal.add(
            Record(method, observation, session.executions - executed, failure), self._setup_when_measured
        )
        return observation

    def _measure(self, commit: str, method: str | None) -> list[Measurement]:
        session = self._session
        found = session.sample(commit, None if method is None else [method])
        if not found and method is None and all(suite.path for suite in session.project.suites.values()):
            raise session.selection.nothing_selected()
        if commit == self._ends[0] and any(
            translation.is_placeholder(one.series) for one in found if _value(one)
        ):
            # It timed out before it ever reported, so only the other end can name its series.
            unnamed = {
                one.series.method for one in found if translation.is_placeholder(one.series) and _value(one)
            }
            named = session.sample(self._ends[1], unnamed)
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
    session: Session, commits: Sequence[str], seconds: float, executions: int, restart: bool
) -> BisectionReport:
    prepare(session)
    git = session.project.git
    sampler = _Sampler(session, commits, seconds, executions)
    if not restart and (count := sampler.journal.load(sampler.setup())):
        session.tell(f"Resuming after {cells.counted(count, 'sample')}. --restart starts afresh.")
    session.tell(f"Checking that the ends of {cells.counted(len(commits) - 1, 'commit')} differ.")
    shown: dict[Series, int] = {}

    def narrowed(series: Series, suspects: Sequence[str]) -> None:
        if not 0.8 < len(suspects) / shown.get(series, math.inf) < 2:
            shown[series] = len(suspects)
            span = " to ".join(dict.fromkeys(map(cells.short, (suspects[0], suspects[-1]))))
            session.tell(f"{cells.one_line(series.title)}: {cells.counted(len(suspects), 'suspect')}, {span}")

    bisector = Bisector(
        sampler, session.project.settings.threshold, partial(ancestry.merged_lines, git), narrowed
    )
    try:
        found = bisector.run(commits)
    finally:
        sampler.journal.save()
    records = sampler.journal.records
    if not found.out_of_budget:
        sampler.journal.path.unlink(missing_ok=True)
    failures = {record.observation.commit: record.failure for record in records if record.failure}
    notes = [f"{cells.short(commit)} failed: {cells.gist(reason)}" for commit, reason in failures.items()]
    if len(notes) > MOST_FAILURES_SHOWN:
        notes[MOST_FAILURES_SHOWN:] = [f"{len(notes) - MOST_FAILURES_SHOWN} more commits failed."]
    builds = len({record.observation.commit for record in records})
    return BisectionReport(
        found, git.subject, {}, notes, sum(record.executions for record in records), builds
    )
