"""A turn at a project: one machine, one environment, and one installed commit at a time."""

import contextlib
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from asv_adapter.asv_compat import asv_setup
from asv_adapter.builds.build import Build
from asv_adapter.builds.installing import install
from asv_adapter.errors import BuildError, UserError
from asv_adapter.measure.runner import Runner
from asv_adapter.project.project import Project
from asv_adapter.records import Execution, Measurement, Method, MethodRun, Origin, Series
from asv_adapter.series.freshness import is_catalogued
from asv_adapter.series.selection import Selection
from asv_adapter.store import layout
from asv_adapter.store.result import StoredResult
from asv_adapter.store.writing import Store
from asv_adapter.suites.source import Sampling


def to_stderr(message: str) -> None:
    print(message, file=sys.stderr)


def origin_in(env: Any, machine: dict[str, str], commit: str, date_ms: int) -> Origin:
    """As stock asv would record it."""
    params = {**machine, "python": env.python, **env.requirements}
    return Origin(
        commit, date_ms, machine["machine"], env.name, env.python, params, env.requirements, env.env_vars
    )


class Session:
    def __init__(
        self,
        project: Project,
        selection: Selection,
        machine: str | None,
        environment: str | None,
        python: str | None,
    ) -> None:
        self.project, self.selection = project, selection
        self._conf = project.asv_config()
        self.environments = asv_setup.environments(self._conf, environment, python)
        self.env = self.environments[0]
        self._machine = asv_setup.machine_record(machine)
        self._repo = (
            project.asv_repo() if any(env.can_install_project() for env in self.environments) else None
        )
        self.store = Store(project)
        self.tell: Callable[[str], None] = to_stderr
        self.executions = 0
        self._current: tuple[str, Runner] | None = None
        self._runners: dict[tuple[str, str], Runner | BuildError] = {}
        self._results: dict[tuple[str, str], StoredResult] = {}
        self._unsaved: dict[Path, StoredResult] = {}
        self._sampled: dict[tuple[str, str, str], Series] = {}
        self._told: set[str] = set()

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
        """`env` starts as the first of the environments that the config and the arguments give."""
        project.check_suites()
        with layout.turn(project.results_dir, project.env_dir):
            layout.set_aside_truncated(project.results_dir)
            session = cls(project, Selection(patterns), machine, environment, python)
            try:
                yield session
            finally:
                session.end_workers()
                session.save()
            session.store.refresh()

    @property
    def builds(self) -> int:
        """How many commits have been built or taken from the cache."""
        return len(self._runners)

    @property
    def builds_commits(self) -> bool:
        return bool(self.env.can_install_project())

    @property
    def machine_name(self) -> str:
        return self._machine["machine"]

    def use(self, env: Any) -> None:
        """Go on in another of `environments`."""
        self.end_workers()
        self.env, self._current = env, None

    def origin(self, commit: str) -> Origin:
        return origin_in(self.env, self._machine, commit, self.project.git.date_ms(commit))

    def result(self, commit: str) -> StoredResult:
        key = commit, self.env.name
        if key not in self._results:
            self._results[key] = self.store.open(self.origin(commit))
        return self._results[key]

    def forget(self, commit: str) -> None:
        """Save and let go of a commit, so that a long sweep's memory stays flat."""
        self.save()
        self._results.pop((commit, self.env.name), None)
        if isinstance(self._runners.get((commit, self.env.name)), Runner):
            del self._runners[commit, self.env.name]

    def runner(self, commit: str) -> Runner:
        """Install the commit. Raises BuildError, after storing it."""
        key = commit, self.env.name
        known = self._runners.get(key)
        if isinstance(known, BuildError):
            raise known
        if self._current and self._current == (commit, known):
            return self._current[1]
        self.end_workers()
        self._current = None
        if not self.builds_commits and commit != self.project.git.resolve("HEAD"):
            raise UserError(
                "With `--python same` nothing is built, so only HEAD can be measured. "
                "For other commits choose a version, such as `--python 3.12`."
            )
        started = time.monotonic()
        try:
            build = install(self.env, self._conf, self._repo, commit)
        except BuildError as error:
            self._runners[key] = error
            result = self.edit(commit)
            result.header = result.header._replace(build_failure=str(error))
            raise
        runner = self._runners[key] = known or Runner(
            self.project, self.store.translator, build, self._tell_once
        )
        self._current = commit, runner
        result = self.result(commit)
        result.header = result.header._replace(build=build.digest, build_failure=None)
        result.durations.setdefault("<build>", round(time.monotonic() - started, 3))
        return runner

    def build(self, commit: str) -> Build:
        return self.runner(commit).build

    def _tell_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self.tell(message)

    def selected(self, methods: Sequence[Method]) -> list[Method]:
        return [method for method in methods if self.selection.has_method(method, self.store.translator)]

    def catalogued(self) -> Iterator[tuple[str, list[Method] | None]]:
        """Each suite's selected methods, or None where it must be loaded to know them."""
        for key, suite in self.project.suites.items():
            trusted = is_catalogued(self.project, self.store.catalog, suite)
            yield (
                key,
                self.selected([known.method for known in self.store.catalog.of_suite(key)])
                if trusted
                else None,
            )

    def methods_by_suite(self, commit: str) -> Iterator[list[Method]]:
        """Lazily, so that the worker which lists a suite can go on to measure it."""
        runner = self.runner(commit)
        for key, methods in self.catalogued():
            suite = self.project.suites[key]
            if methods != [] or not suite.path or not self.selection.patterns:
                yield self.selected(runner.methods(suite))

    def methods(self, commit: str) -> list[Method]:
        """The selected methods at the commit. It is an error if there are none."""
        methods = [method for group in self.methods_by_suite(commit) for method in group]
        if not methods:
            raise self.selection.nothing_selected()
        return methods

    def sample(self, commit: str, method_ids: Collection[str] | None = None) -> list[Measurement]:
        """One observation of each selected series, from a fresh process. It joins the stored history."""
        runner = self.runner(commit)
        measurements = []
        for group in self.methods_by_suite(commit):
            for run in runner.execute(
                [m for m in group if method_ids is None or m.id in method_ids], Sampling(1)
            ):
                self.executions += 1
                self.record(commit, run, append=True)
                for cell in self.store.translator.cells(run):
                    found = cell.measurement
                    if self.selection.has_series(found.series):
                        single = (statistics.median(found.samples),) if found.samples else ()
                        # A time may lose its unit halfway, and must stay the same series to the caller.
                        series = self._sampled.setdefault(found.series[:3], found.series)
                        measurements.append(found._replace(series=series, samples=single))
        self.end_workers()
        self.save()
        return measurements

    def profile(self, commit: str, method: Method, folder: Path) -> Execution:
        return self.runner(commit).profile(method, folder)

    def edit(self, commit: str) -> StoredResult:
        """The commit's result, to be written by the next `save`."""
        result = self.result(commit)
        if self.may_store:
            self._unsaved[result.path] = result
        return result

    def record(self, commit: str, run: MethodRun, append: bool = False, setup: str = "") -> None:
        self.edit(commit).add(run, append, setup)

    @property
    def may_store(self) -> bool:
        """An existing environment measures the working tree, which is HEAD only while it is unmodified."""
        return self.builds_commits or self._is_unmodified

    @cached_property
    def _is_unmodified(self) -> bool:
        modified = self.project.modified_files()
        if modified:
            self.tell(
                f"Nothing will be stored: {modified[0]} differs from HEAD, and `--python same` measures "
                "the working tree. Commit the change to store results."
            )
        return not modified

    def vouch_for_working_tree(self, tree: Path) -> None:
        """For a copy of HEAD on another host: measure it, in place of any version that is installed there."""
        self._is_unmodified = True
        os.environ["PYTHONPATH"] = os.pathsep.join([str(tree / "src"), str(tree)])

    def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        self.store.save(*unsaved.values())

    def end_workers(self) -> None:
        if self._current:
            self._current[1].close()
