"""`run` on this machine: which commits a sweep visits, and what it would cost."""

import statistics
import sys
import time
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from asv_adapter.errors import Exit, UserError
from asv_adapter.measure import ranges
from asv_adapter.measure.progress import Progress
from asv_adapter.measure.session import Session
from asv_adapter.measure.sweep import Sweep
from asv_adapter.project.project import Project
from asv_adapter.records import Measurement
from asv_adapter.report import run as report
from asv_adapter.store import layout

ESTIMATE_FROM_RESULTS = 10


@dataclass(frozen=True)
class Plan:
    range: str = "HEAD"
    samples: int | None = None
    force: bool = False
    adaptive: bool = False
    steps: int | None = None
    time_budget_s: float | None = None

    def commits(self, project: Project, machine: str | None, built: bool) -> list[str]:
        """Oldest first."""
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


class Run:
    def __init__(self, session: Session, plan: Plan) -> None:
        self._session, self._plan = session, plan
        self._sweep = Sweep(session, plan.samples, plan.force, plan.deadline())
        built = all(env.can_install_project() for env in session.environments)
        self._commits = plan.commits(session.project, session.machine_name, built)
        self._latest: list[Measurement] = []

    def _environments(self) -> Iterator[str]:
        for env in self._session.environments:
            self._session.use(env)
            yield env.name

    def measure(self) -> Exit:
        session, adaptive = self._session, self._plan.adaptive
        total = len(self._commits) * len(session.environments)
        with Progress(0 if adaptive else total) as progress:
            session.tell = progress.tell
            for name in self._environments():
                progress.tell(f"Environment {name}, machine {session.machine_name}")
                if adaptive:
                    self._refine(progress)
                else:
                    all(self._visit(commit, progress) for commit in self._plan.in_order(self._commits))
        progress.tell(report.summary(progress.tally, total))
        if total == 1:
            sys.stdout.write(report.values(self._latest))
        return progress.exit_code

    def _refine(self, progress: Progress) -> None:
        from asv_adapter.analysis.refinement import next_commits

        measured: dict[int, dict[Hashable, Sequence[float]]] = {}
        while positions := next_commits(len(self._commits), measured):
            progress.expect(len(positions))
            for position in sorted(positions, reverse=True):
                if not self._visit(self._commits[position], progress):
                    return
                wanted = (
                    m for m in self._latest if m.samples and self._session.selection.has_series(m.series)
                )
                measured[position] = {m.series: m.samples for m in wanted}
        progress.tell(report.ADAPTIVE_LIMITS)

    def _visit(self, commit: str, progress: Progress) -> bool:
        """False once there is no point in going on."""
        started, session = time.monotonic(), self._session
        visited = self._sweep.visit(commit)
        if not (visited.runs or visited.build_failure or progress.tally["methods"]) and visited.complete:
            if not session.selection.has_other_shares(session.store.translator):
                raise session.selection.nothing_selected()
            progress.tell("This shard has none of the selected methods.")
            return False
        self._latest = visited.measurements(session.store.translator)
        progress.done(visited, self._latest, f"{time.monotonic() - started:.1f} s")
        return visited.complete

    def describe(self) -> str:
        """What `measure` would do, and how long that took before. Builds and executes nothing."""
        rows = []
        for name in self._environments():
            overhead_s, method_s = self._past_costs(name)
            for commit in self._commits[::-1]:
                pending = self._sweep.pending(commit)
                known = [method_s[method.id] for method in pending or () if method.id in method_s]
                estimate = overhead_s + statistics.mean(known) * len(pending) if pending and known else None
                rows.append(report.Planned(commit, name, None if pending is None else len(pending), estimate))
                self._session.forget(commit)
        return report.plan(rows, self._plan.adaptive)

    def _past_costs(self, environment: str) -> tuple[float, dict[str, float]]:
        store = self._session.store
        paths = layout.result_paths(store.folder / self._session.machine_name)
        recent = sorted(paths, key=lambda path: path.stat().st_mtime)[-ESTIMATE_FROM_RESULTS:]
        overheads, method_s = [], {}
        for result in filter(None, map(store.open_path, recent)):
            if result.origin.environment == environment:
                overheads.append(sum(result.durations.values()))
                for run in result.runs:
                    each_s = statistics.mean(
                        [execution.elapsed_s or 0 for execution in run.executions] or [0]
                    )
                    method_s[run.method.id] = each_s * (self._plan.samples or len(run.executions))
        return statistics.median(overheads or [0.0]), method_s
