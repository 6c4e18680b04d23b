"""`run` on this machine: which commits a sweep visits, and what it would cost."""

import statistics
import sys
import time
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

from asv_adapter import messages
from asv_adapter.errors import Exit, UserError
from asv_adapter.measure import ranges
from asv_adapter.measure.progress import Progress
from asv_adapter.measure.sweep import Sweep
from asv_adapter.measure.workbench import Workbench
from asv_adapter.project.project import Project
from asv_adapter.records import Measurement
from asv_adapter.report import run as report
from asv_adapter.report.cells import short
from asv_adapter.series.selection import Selection
from asv_adapter.series.summaries import Summary
from asv_adapter.store.writing import Store


@dataclass(frozen=True)
class Plan:
    range: str = "HEAD"
    samples: int | None = None
    force: bool = False
    adaptive: bool = False
    steps: int | None = None
    time_budget_s: float | None = None
    declared_commit: str | None = None
    """The revision that `--set-commit-hash` names."""

    def commits(self, project: Project, machine: str | None, built: bool) -> list[str]:
        """Oldest first."""
        if self.declared_commit is not None:
            if self.range != "HEAD":
                raise UserError(f"--set-commit-hash names the one commit to measure. Leave out {self.range}.")
            return [project.git.resolve(self.declared_commit)]
        commits = ranges.commits_of(project, self.range, machine)
        if not built and commits != [project.git.resolve("HEAD")]:
            raise UserError(
                f"With `--python same` nothing is built, so {self.range} cannot be measured. Leave out the "
                "range to measure HEAD, or choose a version, such as `--python 3.12`."
            )
        if self.range in ("ALL", "NEW") and project.git.is_shallow():
            print("This is a shallow clone. `git fetch --unshallow` brings earlier commits.", file=sys.stderr)
        return ranges.evenly_spaced(commits, self.steps or len(commits))

    def in_order(self, commits: Sequence[str]) -> Sequence[str]:
        # The newest names the series, and neighbours make incremental builds cheap.
        return ranges.coarse_to_fine(commits) if self.time_budget_s else commits[::-1]

    def deadline(self) -> float:
        return time.monotonic() + (self.time_budget_s or float("inf"))


def run(
    project: Project,
    selection: Selection,
    plan: Plan,
    machine: str | None,
    environment: str | None,
    python: str | None,
) -> Exit:
    project.check_suites()
    with Store.open(project, builds=True) as store:
        return LocalRun(Workbench.all_of(store, machine, environment, python), selection, plan).measure()


def describe(
    project: Project,
    selection: Selection,
    plan: Plan,
    machine: str | None,
    environment: str | None,
    python: str | None,
) -> str:
    """What `run` would do, and how long that took before. Builds, executes and writes nothing."""
    project.check_suites()
    return LocalRun(
        Workbench.all_of(Store(project, dry_run=True), machine, environment, python), selection, plan
    ).describe()


class LocalRun:
    def __init__(self, benches: Sequence[Workbench], selection: Selection, plan: Plan) -> None:
        self._plan, self._selection, self._store = plan, selection, benches[0].store
        deadline, project = plan.deadline(), self._store.project
        self._sweeps = [Sweep(bench, selection, plan.samples, plan.force, deadline) for bench in benches]
        self._machine = benches[0].machine["machine"]
        self._commits = plan.commits(project, self._machine, all(bench.builds_commits for bench in benches))
        for bench in benches if plan.declared_commit is not None else ():
            if bench.builds_commits:
                raise UserError(
                    f"--set-commit-hash is for an existing environment, and {bench.env.name} builds its "
                    "commits. Add `--python same`, or give the commit as the range."
                )
            bench.declared_commit = self._commits[0]
        project.git.load_dates(self._commits)
        self._latest: Collection[Summary] = ()

    def measure(self) -> Exit:
        total = len(self._commits) * len(self._sweeps)
        with Progress(0 if self._plan.adaptive else total, self._store.project) as progress:
            for sweep in self._sweeps:
                sweep.bench.tell = progress.tell
                progress.tell(f"Environment {sweep.bench.env.name}, machine {self._machine}")
                if self._plan.adaptive:
                    self._refine(sweep, progress)
                else:
                    all(self._visit(sweep, commit, progress) for commit in self._plan.in_order(self._commits))
        progress.tell(report.summary(progress.tally, total))
        if total == 1:
            sys.stdout.write(report.values(self._latest_measurements()))
        return progress.exit_code

    def _latest_measurements(self) -> list[Measurement]:
        return [
            found for summary in self._latest for _, found in self._store.translator.measurements(summary)
        ]

    def _refine(self, sweep: Sweep, progress: Progress) -> None:
        from asv_adapter.analysis.refinement import next_commits

        measured: dict[int, dict[Hashable, Sequence[float]]] = {}
        while positions := next_commits(len(self._commits), measured):
            progress.expect(len(positions))
            for position in sorted(positions, reverse=True):
                if not self._visit(sweep, self._commits[position], progress):
                    return
                wanted = (
                    m
                    for m in self._latest_measurements()
                    if m.samples and self._selection.has_series(m.series)
                )
                measured[position] = {m.series: m.samples for m in wanted}
        progress.tell(report.ADAPTIVE_LIMITS)

    def _visit(self, sweep: Sweep, commit: str, progress: Progress) -> bool:
        """False once there is no point in going on."""
        started, translator = time.monotonic(), self._store.translator
        outcome = sweep.visit(commit)
        if not (outcome.summaries or outcome.build_failure or progress.tally["methods"]) and outcome.complete:
            if not self._selection.has_other_shares(translator):
                self._store.save_catalog()
                if self._tell_load_failures(sweep.bench, commit, progress):
                    return True
                raise self._selection.nothing_selected()
            progress.tell("This shard has none of the selected methods.")
            return False
        self._latest = outcome.summaries.values()
        progress.done(outcome, translator, f"{time.monotonic() - started:.1f} s")
        return outcome.complete

    def _tell_load_failures(self, bench: Workbench, commit: str, progress: Progress) -> bool:
        """A suite that does not load may be the one that has what `-b` asks for."""
        unknown = [key for key, methods in bench.catalogued(self._selection) if methods is None]
        failures = {key: bench.runner(commit).load_failure(bench.project.suites[key]) for key in unknown}
        bench.leave(commit)
        for key, failure in failures.items():
            if failure:
                progress.tally["failed"] += 1
                text = report.problem(failure.status, [key], messages.in_full(failure))
                progress.tell(f"{short(commit)}  nothing measured\n{text}")
        return any(failures.values())

    def _selects_nothing(self) -> bool:
        """False where only loading a suite could tell, as for one that comes from the commit."""
        suites, catalogued = self._store.project.suites, self._sweeps[0].catalogued()
        is_empty = all(methods == [] and suites[key].path for key, methods in catalogued)
        return is_empty and not self._selection.has_other_shares(self._store.translator)

    def describe(self) -> str:
        if self._selects_nothing():
            raise self._selection.nothing_selected()
        rows = []
        for sweep in self._sweeps:
            name = sweep.bench.env.name
            overhead_s, method_s = past_costs(self._store, self._machine, name, self._plan.samples)
            for commit in self._commits[::-1]:
                pending = sweep.pending(commit)
                known = [method_s[method.id] for method in pending or () if method.id in method_s]
                estimate = overhead_s + statistics.mean(known) * len(pending) if pending and known else None
                rows.append(report.Planned(commit, name, None if pending is None else len(pending), estimate))
        return report.plan(rows, self._plan.adaptive)


def past_costs(
    store: Store, machine: str, environment: str | None, samples: int | None
) -> tuple[float, dict[str, float]]:
    """From the latest results: the seconds that a commit's build and imports took, and each method."""
    overheads = []
    method_s: dict[str, float] = {}
    for result in store.latest_results(machine):
        if environment in (None, result.origin.environment):
            method_s |= {
                s.method.id: s.elapsed_s * (samples or s.samples) / s.samples
                for s in result.summaries
                if s.samples
            }
            for visit in result.contents.visits[-1:]:
                own = [s for s in result.summaries if s.at_ms >= visit.at_ms and not s.same_build_as]
                took_s = max((summary.at_ms - visit.at_ms for summary in own), default=0) / 1000
                overheads.append(max(0.0, took_s - sum(summary.elapsed_s for summary in own)))
    return statistics.median(overheads or [0.0]), method_s
