"""`run`: plans a sweep, shows its progress, and sums it up."""

import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tqdm import tqdm

from asv_adapter.errors import Exit, UserError
from asv_adapter.host import ranges, translation
from asv_adapter.host.session import Session
from asv_adapter.host.store import layout
from asv_adapter.host.sweep import Sweep, Visited
from asv_adapter.records import Measurement, Status
from asv_adapter.report import run as report
from asv_adapter.report.cells import counted, short

ESTIMATE_FROM_RESULTS = 10
# tqdm's own thread would wake while a benchmark runs.
tqdm.monitor_interval = 0


@dataclass(frozen=True)
class Plan:
    range: str = "HEAD"
    samples: int | None = None
    force: bool = False
    adaptive: bool = False
    steps: int | None = None
    time_budget_s: float | None = None


class Run:
    def __init__(self, session: Session, plan: Plan, sweep: Sweep | None = None) -> None:
        self._session, self._plan = session, plan
        self._sweep = sweep or Sweep(session, plan.samples, plan.force)
        self._sweep.deadline = time.monotonic() + (plan.time_budget_s or float("inf"))
        self._commits = ranges.commits_of(session.project, plan.range, session.machine_name)
        self._commits = ranges.evenly_spaced(self._commits, plan.steps or len(self._commits))
        self._tally: Counter[str] = Counter()
        self._last: list[Measurement] = []
        if not all(env.can_install_project() for env in session.environments):
            if self._commits != [session.project.git.resolve("HEAD")]:
                raise UserError(
                    f"With `--python same` nothing is built, so {plan.range} cannot be measured. Leave out the range "
                    "to measure HEAD, or choose a version, such as `--python 3.12`."
                )
        elif plan.range in ("ALL", "NEW") and session.project.git.is_shallow():
            session.tell("This is a shallow clone. `git fetch --unshallow` brings the earlier commits.")

    def _environments(self) -> Iterator[str]:
        for env in self._session.environments:
            self._session.use(env)
            yield env.name

    def measure(self) -> Exit:
        total = len(self._commits) * len(self._session.environments)
        adaptive, tell = self._plan.adaptive, self._session.tell
        with tqdm(
            total=0 if adaptive else total, unit="commit", file=sys.stderr, disable=None, leave=False
        ) as bar:
            self._session.tell = lambda message: bar.write(message, file=sys.stderr)
            for name in self._environments():
                self._session.tell(f"Environment {name}, machine {self._session.machine_name}")
                self._adaptively(bar) if adaptive else self._in_order(bar)
        self._session.tell = tell
        if (
            self._commits
            and not self._tally["methods"]
            and not self._tally["build"]
            and not self._tally["late"]
        ):
            if not self._session.selection.share:
                raise self._session.selection.nothing_selected()
            tell("This shard has none of the selected methods.")
        tell(report.summary(self._tally, total))
        if total == 1:
            sys.stdout.write(report.values(self._last))
        return (
            Exit.WORSE
            if self._tally["bounds"]
            else Exit.FAILED
            if self._tally["failed"] + self._tally["build"]
            else Exit.DONE
        )

    def _in_order(self, bar: "tqdm[None]") -> None:  # type: ignore[type-var]
        # Newest first: it names the series. Neighbours also make incremental builds cheap.
        for commit in (
            ranges.coarse_to_fine(self._commits) if self._plan.time_budget_s else self._commits[::-1]
        ):
            if not self._visit(commit, bar):
                return

    def _adaptively(self, bar: "tqdm[None]") -> None:  # type: ignore[type-var]
        from asv_adapter.analysis.refinement import next_commits

        measured: dict[int, dict[object, Sequence[float]]] = {}
        while positions := next_commits(len(self._commits), measured):  # type: ignore[arg-type]
            bar.total += len(positions)
            for position in sorted(positions, reverse=True):
                if not self._visit(self._commits[position], bar):
                    return
                wanted = (m for m in self._last if m.samples and self._session.selection.has_series(m.series))
                measured[position] = {m.series: m.samples for m in wanted}
        self._session.tell(report.ADAPTIVE_LIMITS)

    def _visit(self, commit: str, bar: "tqdm[None]") -> bool:  # type: ignore[type-var]
        """False once the time is up."""
        started = time.monotonic()
        visited = self._sweep.visit(commit)
        self._last = self._sweep.measurements(visited)
        self._tally["visited" if visited.complete else "late"] += 1
        bar.update()
        position = f"[{self._tally['visited']}/{bar.total}] " if bar.disable else ""
        state = self._count(visited)
        if visited.complete or visited.measured:
            self._session.tell(f"{position}{short(commit)}  {state}  ({time.monotonic() - started:.1f} s)")
            for line in self._problems(visited):
                self._session.tell(line)
        return visited.complete

    def _count(self, visited: Visited) -> str:
        self._tally["methods"] += len(visited.runs)
        if visited.build_failure and not visited.measured:
            self._tally["build"] += 1
            return "did not build"
        if visited.measured:
            self._tally["measured"] += 1
            return f"measured {counted(visited.measured, 'method')}"
        self._tally["same" if visited.same_build_as else "stored"] += visited.complete
        return f"same build as {short(visited.same_build_as)}" if visited.same_build_as else "already stored"

    def _problems(self, visited: Visited) -> Iterator[str]:
        if visited.build_failure and not visited.measured:
            yield report.indented(visited.build_failure)
            return
        outcomes: dict[tuple[Status, str], list[str]] = {}
        for run in visited.runs.values():
            outcomes.setdefault(translation.outcome(run.executions), []).append(run.method.id)
            entries = (entry for execution in run.executions for entry in execution.entries)
            outside = {(e.name, m.name): m for e in entries for m in e.metrics if not m.within_bounds}
            self._tally["bounds"] += len(outside)
            yield from (report.out_of_bounds(name, metric) for (name, _), metric in outside.items())
        succeeded = {
            method for (status, _), methods in outcomes.items() if status is Status.OK for method in methods
        }
        for m in self._last:
            if m.status.is_failure and m.series.method in succeeded:
                outcomes.setdefault((m.status, m.reason), []).append(m.series.title)
        for (status, reason), names in outcomes.items():
            self._tally["failed"] += len(names) * status.is_failure
            if status is not Status.OK:
                yield report.problem(status, names, reason)

    def describe(self) -> str:
        """What `measure` would do, and how long that took before. Builds and executes nothing."""
        session, rows = self._session, []
        for name in self._environments():
            build_s, method_s = self._past_costs(name)
            for commit in self._commits[::-1]:
                pending = self._sweep.pending(commit)
                known = [method_s[method.id] for method in pending or () if method.id in method_s]
                estimate = build_s + statistics.mean(known) * len(pending) if pending and known else None
                rows.append(report.Planned(commit, name, None if pending is None else len(pending), estimate))
                session.forget(commit)
        return report.plan(rows, self._plan.adaptive)

    def _past_costs(self, environment: str) -> tuple[float, dict[str, float]]:
        store = self._session.store
        paths = sorted(
            layout.result_paths(store.folder / self._session.machine_name), key=lambda p: -p.stat().st_mtime
        )
        overheads, method_s = [], {}
        for result in filter(None, map(store.open_path, paths[:ESTIMATE_FROM_RESULTS])):
            if result.origin.environment == environment:
                overheads.append(sum(result.durations.values()))
                for run in result.runs:
                    each_s = statistics.mean(
                        [execution.elapsed_s or 0 for execution in run.executions] or [0]
                    )
                    method_s[run.method.id] = each_s * (self._plan.samples or len(run.executions))
        return max(overheads, default=0.0), method_s
