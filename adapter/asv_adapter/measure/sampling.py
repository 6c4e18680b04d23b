"""Single samples at any commit, for `compare`, `bisect` and `profile`.

They are stored as evidence, apart from the history: a sample taken on another day, beside another
commit, would plant a step in it.
"""

import contextlib
import re
import statistics
from collections.abc import Collection, Iterator, Sequence
from typing import Self

from asv_adapter import messages
from asv_adapter.measure.workbench import Workbench
from asv_adapter.project.project import Project
from asv_adapter.records import Execution, Measurement, Method, MethodRun, Metric, Series
from asv_adapter.report.run import problem
from asv_adapter.series.selection import Selection
from asv_adapter.series.summaries import summarise
from asv_adapter.store import layout
from asv_adapter.store.writing import Journal, Store
from asv_adapter.suites.source import Sampling


class Sampler:
    def __init__(self, benches: Sequence[Workbench], selection: Selection) -> None:
        """It measures in the first of the environments."""
        self.bench, self.environments, self.selection = benches[0], len(benches), selection
        self.project = self.bench.project
        self.executions = 0
        self.out_of_bounds: dict[tuple[str, Series], Metric] = {}
        """By commit and series."""
        self._journals: dict[str, Journal] = {}
        self._series: dict[tuple[str, str, str], Series] = {}

    @classmethod
    @contextlib.contextmanager
    def open(
        cls,
        project: Project,
        patterns: Sequence[re.Pattern[str]] = (),
        machine: str | None = None,
        environment: str | None = None,
        python: str | None = None,
    ) -> Iterator[Self]:
        project.check_suites()
        with layout.turn(project.results_dir, project.env_dir):
            store = Store(project)
            sampler = cls(Workbench.all_of(store, machine, environment, python), Selection(patterns))
            try:
                yield sampler
            finally:
                sampler.bench.end_workers()
                store.save_catalog()

    def methods(self, commit: str) -> Iterator[Method]:
        return (method for group in self.bench.methods_by_suite(self.selection, commit) for method in group)

    def sample(self, commit: str, method_ids: Collection[str] | None = None) -> list[Measurement]:
        """One observation of each selected series, from a fresh process."""
        runner = self.bench.runner(commit)
        measurements: list[Measurement] = []
        for group in self.bench.methods_by_suite(self.selection, commit):
            for run in runner.execute(
                [m for m in group if method_ids is None or m.id in method_ids], Sampling(1)
            ):
                self.executions += 1
                self.record(commit, run)
                measurements += self._measurements(commit, run)
        self.bench.end_workers()
        return measurements

    def record(self, commit: str, run: MethodRun) -> None:
        bench = self.bench
        if bench.may_store:
            if commit not in self._journals:
                self._journals[commit] = bench.store.journal(
                    bench.origin(commit), bench.runner(commit).visit, evidence=True
                )
            self._journals[commit].add(run)
        for execution in run.executions:
            self.tell_message(run.method, execution)

    def tell_message(self, method: Method, execution: Execution) -> None:
        """The reports give only the reason."""
        if execution.message:
            self.bench.tell_once(problem(execution.status, [method.suite], messages.in_full(execution)))

    def _measurements(self, commit: str, run: MethodRun) -> Iterator[Measurement]:
        summary, translator = summarise([run]), self.bench.store.translator
        outside = translator.out_of_bounds(summary)
        for _, found in translator.measurements(summary):
            if self.selection.has_series(found.series) or self.bench.defies_selection(run.method):
                # A time may lose its unit halfway, and must stay the same series to the caller.
                series = self._series.setdefault(found.series[:3], found.series)
                if found.series in outside:
                    self.out_of_bounds[commit, series] = outside[found.series]
                single = (statistics.median(found.samples),) if found.samples else ()
                yield found._replace(series=series, samples=single, statistics={})
