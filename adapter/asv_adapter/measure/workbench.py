"""One environment on this machine, with one commit installed at a time."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from asv_adapter import messages
from asv_adapter.asv_compat import asv_setup
from asv_adapter.builds.installing import install
from asv_adapter.errors import BuildError, UserError
from asv_adapter.measure.runner import Runner
from asv_adapter.project.project import Project
from asv_adapter.records import Execution, Method, Origin, Status, now_ms
from asv_adapter.series.freshness import is_catalogued
from asv_adapter.series.present import is_stand_in
from asv_adapter.series.selection import Selection
from asv_adapter.store.writing import Store


def to_stderr(message: str) -> None:
    print(message, file=sys.stderr)


def origin_in(env: Any, machine: dict[str, str], commit: str, date_ms: int) -> Origin:
    """As stock asv would record it."""
    params = {**machine, "python": env.python, **env.requirements}
    return Origin(
        commit, date_ms, machine["machine"], env.name, env.python, params, env.requirements, env.env_vars
    )


def environments(project: Project, name: str | None, python: str | None) -> list[Any]:
    """Those of asv's environments that the config and the options give. Ours is among its types here."""
    return asv_setup.environments(project.asv_config, name, python)


class Workbench:
    def __init__(self, store: Store, env: Any, machine: dict[str, str]) -> None:
        self.store, self.project, self.env, self.machine = store, store.project, env, machine
        self.tell: Callable[[str], None] = to_stderr
        self.declared_commit: str | None = None
        """The commit that the user says an existing environment holds."""
        self._installed: str | None = None
        self._runners: dict[str, Runner | BuildError] = {}
        self._told: set[str] = set()

    @classmethod
    def all_of(
        cls, store: Store, machine: str | None, environment: str | None, python: str | None
    ) -> list["Workbench"]:
        found = environments(store.project, environment, python)
        record = asv_setup.machine_record(machine, save=not store.dry_run)
        return [cls(store, env, record) for env in found]

    @property
    def builds_commits(self) -> bool:
        return bool(self.env.can_install_project())

    @cached_property
    def may_store(self) -> bool:
        """An existing environment measures the working tree, which is HEAD only while it is unmodified."""
        modified = [] if self.builds_commits or self.declared_commit else self.project.modified_files()
        if modified:
            self.tell(
                f"Nothing will be stored: {modified[0]} differs from HEAD, and `--python same` measures "
                "the working tree. Commit the change to store results."
            )
        return not modified

    def origin(self, commit: str) -> Origin:
        return origin_in(self.env, self.machine, commit, self.project.git.date_ms(commit))

    def runner(self, commit: str) -> Runner:
        """Install the commit. Raises BuildError."""
        known = self._runners.get(commit)
        if isinstance(known, BuildError):
            raise known
        if known and self._installed == commit:
            return known
        self.end_workers()
        self._installed = None
        if not self.builds_commits and commit != (self.declared_commit or self.project.git.resolve("HEAD")):
            raise UserError(
                "With `--python same` nothing is built, so only HEAD can be measured. "
                "For other commits choose a version, such as `--python 3.12`."
            )
        started_at_ms = now_ms()
        try:
            build = install(self.env, self.project.asv_config, self._repo, commit)
        except BuildError as error:
            self._runners[commit] = error
            messages.write_local_log(self.project.env_dir, f"{commit[:8]} did not build", str(error))
            raise
        runner = self._runners[commit] = known or Runner(self.store, build, self.tell_once, started_at_ms)
        self._installed = commit
        return runner

    @cached_property
    def _repo(self) -> Any:
        return self.project.asv_repo() if self.builds_commits else None

    def build_failure(self, error: BuildError) -> Execution:
        """Its reason may be stored and published."""
        failure = Execution(
            Status.FAILED, (), error.reason, now_ms(), message=str(error) * (str(error) != error.reason)
        )
        return failure._replace(
            reason=messages.shareable(failure, self.project.settings.share_messages).reason
        )

    def leave(self, commit: str) -> None:
        """Let go of a commit, so that a long sweep's memory stays flat."""
        self.end_workers()
        if isinstance(self._runners.get(commit), Runner):
            del self._runners[commit]

    def end_workers(self) -> None:
        if isinstance(runner := self._runners.get(self._installed or ""), Runner):
            runner.close()

    def tell_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self.tell(message)

    def selected(self, selection: Selection, methods: Sequence[Method]) -> list[Method]:
        translator = self.store.translator
        return [m for m in methods if selection.has_method(m, translator) or self.defies_selection(m)]

    def defies_selection(self, method: Method) -> bool:
        """As in asv, a hand-written module that does not import is a failure whatever `-b` says."""
        return is_stand_in(method) and self.project.suites[method.suite].handwritten

    def catalogued(self, selection: Selection) -> Iterator[tuple[str, list[Method] | None]]:
        """Each suite's selected methods, or None where it must be loaded to know them."""
        catalog = self.store.catalog
        for key, suite in self.project.suites.items():
            trusted = is_catalogued(self.project, catalog, suite)
            yield key, self.selected(selection, catalog.of_suite(key)) if trusted else None

    def discover(self, commit: str) -> None:
        """Learn the hand-written benchmarks here, so that a module which others cannot import fails alone."""
        for suite in self.project.suites.values():
            if suite.handwritten and not is_catalogued(self.project, self.store.catalog, suite):
                self.runner(commit).methods(suite)

    def methods_by_suite(self, selection: Selection, commit: str) -> Iterator[list[Method]]:
        """Lazily, so that the worker which lists a suite can go on to measure it."""
        runner = self.runner(commit)
        for key, methods in self.catalogued(selection):
            suite = self.project.suites[key]
            if methods != [] or not suite.path or not selection.patterns:
                yield self.selected(selection, runner.methods(suite))
