"""The one measuring path: lists and executes methods in one build, and learns from them.

Our own commands and stock asv, through the plugin, both measure with this.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from asv_adapter import messages
from asv_adapter.builds.build import Build
from asv_adapter.measure.packages import installed_packages
from asv_adapter.project.settings import Suite
from asv_adapter.records import (
    Execution,
    Kind,
    Method,
    MethodRun,
    Status,
    Visit,
    default_name,
    digest,
    now_ms,
)
from asv_adapter.series.catalog import MethodFacts
from asv_adapter.series.freshness import is_catalogued, settings_of, state_of
from asv_adapter.series.present import is_stand_in
from asv_adapter.series.summaries import summarise
from asv_adapter.series.translation import Statistics
from asv_adapter.store.log import random_token
from asv_adapter.store.writing import Store
from asv_adapter.suites import launch
from asv_adapter.suites.handwritten import HandwrittenSource
from asv_adapter.suites.python import PythonSource
from asv_adapter.suites.source import Listing, Sampling, Source

NOT_DEFINED = Execution(Status.SKIPPED, reason="The suite does not define it at this commit.")
UNLOADED = "load"


class Runner:
    def __init__(
        self, store: Store, build: Build, tell: Callable[[str], None], started_at_ms: int = 0
    ) -> None:
        self.build = build
        self.visit = Visit(started_at_ms or now_ms(), build.digest, installed_packages(build))
        self._store, self._project, self._catalog, self._tell = store, store.project, store.catalog, tell
        self._listings: dict[str, tuple[dict[str, Method], Listing]] = {}
        self._logged: set[str] = set()
        # One at a time: an idle TensorFlow process holds half a gigabyte.
        self._open: tuple[str, Source] | None = None
        self._handwritten: HandwrittenSource | None = None

    def _source(self, suite: Suite) -> Source:
        if self._open is None or self._open[0] != suite.key:
            self.close()
            self._open = suite.key, self._make_source(suite)
        return self._open[1]

    def _make_source(self, suite: Suite) -> Source:
        if suite.handwritten:
            # It keeps its listing and no process, so one serves all the samples of a build.
            self._handwritten = self._handwritten or HandwrittenSource(
                suite, self.build, self._project, self._store.translator.handwritten
            )
            return self._handwritten
        if suite.binary:
            from asv_adapter.suites.native import NativeSource

            return NativeSource(suite, self.build, self._project.root)
        return PythonSource(suite, self.build, self._project)

    def methods(self, suite: Suite) -> list[Method]:
        """The suite's methods in this build, and those that the catalog knows from others."""
        here, listing = self._listing(suite)
        methods = [here.get(method.id, method) for method in self._catalog.of_suite(suite.key)]
        # Until some commit has imported all of its modules, a hand-written suite may have more benchmarks.
        is_partial = suite.handwritten and not is_catalogued(self._project, self._catalog, suite)
        if listing.failure and (is_partial or not methods):
            # A failure needs a series to show under.
            methods.append(
                Method(f"{suite.name}.{UNLOADED}", Kind.NATIVE, suite.key, suite.name, UNLOADED, "")
            )
        return methods

    def load_failure(self, suite: Suite) -> Execution | None:
        return self._listing(suite)[1].failure

    def _why_absent(self, method: Method, suite: Suite) -> Execution:
        listing = self._listing(suite)[1]
        if listing.failure and listing.unloaded and is_stand_in(method):
            return listing.failure._replace(message="\n".join(f.message for f in listing.unloaded.values()))
        own = (failure for name, failure in listing.unloaded.items() if method.family.startswith(f"{name}."))
        return next(own, listing.failure or NOT_DEFINED)

    def _listing(self, suite: Suite) -> tuple[dict[str, Method], Listing]:
        if suite.key not in self._listings:
            listing = self._source(suite).listing()
            methods = {m.id: self._versioned(m, suite) for m in listing.methods if self._owns(suite, m)}
            self._listings[suite.key] = methods, listing
            self._catalogue(suite, methods, listing)
            if not listing.methods and not listing.failure and not suite.handwritten:
                self._tell(f"{suite.key} defines no benchmark methods here.")
        return self._listings[suite.key]

    def _owns(self, suite: Suite, method: Method) -> bool:
        """An imported class belongs to the suite that defines it, or else to its first importer."""
        module = method.owner.rpartition(".")[0]
        if method.kind is not Kind.PYTHON or module == suite.name:
            return True
        if any(other.name == module for other in self._project.suites.values()):
            return False
        listed = self._catalog.methods.get(method.id)
        return (
            listed is None
            or listed.method.suite == suite.key
            or listed.method.suite not in self._project.suites
        )

    def _versioned(self, method: Method, suite: Suite) -> Method:
        if suite.handwritten:
            return method  # Stock asv stores its own version, so the config's is applied on reading.
        if settings_of(suite):
            method = method._replace(version=digest(method.version, settings_of(suite)))
        return self._project.settings.with_chosen_version(method)

    def _catalogue(self, suite: Suite, methods: dict[str, Method], listing: Listing) -> None:
        catalog, commit = self._catalog, self.build.commit
        edited = not is_catalogued(self._project, catalog, suite)
        is_older = functools.cache(lambda since: self._project.git.is_ancestor(str(commit), since))
        moved = {
            default_name(facts.method): facts
            for facts in catalog.methods.values()
            if facts.method.suite not in self._project.suites
        }
        for method in methods.values():
            facts = catalog.methods.get(method.id)
            if facts is None and (facts := moved.pop(default_name(method), None)):
                del catalog.methods[facts.method.id]
            facts = catalog.methods[method.id] = facts or MethodFacts(
                method, first_arguments=method.arguments
            )
            if not suite.path and (edited or not facts.since or facts.method[:-1] != method[:-1]):
                # The suite comes from the commit, and the site should show the newest commit's version.
                if facts.since and commit and not edited and is_older(facts.since):
                    continue
                facts.since = commit or ""
            if facts.method.version != method.version and suite.path:
                facts.series, facts.not_seconds, facts.varying = {}, [], []
            facts.method = method
            facts.cache.clear()
        if listing.failure is None:
            if edited and suite.path:
                for gone in {method.id for method in catalog.of_suite(suite.key)} - methods.keys():
                    del catalog.methods[gone]
            files = [self._project.relative(path) for path in listing.files]
            catalog.suites[suite.key] = state_of(self._project, suite, files)
            catalog.keep_suites(self._project.suites)
        self._store.present.refresh()

    def execute(self, methods: Sequence[Method], sampling: Sampling) -> Iterator[MethodRun]:
        """One run per method, under the version that this build has."""
        for key, group in itertools.groupby(methods, key=lambda method: method.suite):
            suite = self._project.suites[key]
            here, _ = self._listing(suite)
            wanted = list(group)
            for method in wanted:
                if method.id not in here:
                    yield self._completed(MethodRun(method, (self._why_absent(method, suite),)), suite)
            present = [here[method.id] for method in wanted if method.id in here]
            for run in self._source(suite).execute(present, sampling) if present else ():
                for message in self._store.translator.learn(summarise([run])):
                    self._tell(message)
                yield self._completed(run, suite)

    @property
    def holds_runs(self) -> bool:
        """Whether the next run of `execute` is measured already, and would be lost by stopping now."""
        return bool(self._handwritten and self._handwritten.holds_runs)

    def _completed(self, run: MethodRun, suite: Suite) -> MethodRun:
        """With all else that is to be stored of it."""
        failed = any(execution.status.is_failure for execution in run.executions)
        reads, folder = self._source(suite).reads(run.method), launch.own_folder(self._project, suite)
        if run.method.kind is Kind.ASV and (
            entries := [entry for e in run.executions for entry in e.entries]
        ):
            samples = [entry.metrics[0].value for entry in entries]
            run = run._replace(statistics=dict(Statistics(samples, entries[0].iters or 1)))
        return run._replace(
            executions=tuple(self._with_message_logged(e, run.method, suite) for e in run.executions),
            id=random_token(),
            at_ms=now_ms(),
            inputs=self._store.tree.inputs.of(reads, folder, self.build.commit is not None, failed),
            setup=self._store.present.setup_of(suite.key),
        )

    def _with_message_logged(self, execution: Execution, method: Method, suite: Suite) -> Execution:
        if not execution.message:
            return execution
        if (text := messages.in_full(execution)) not in self._logged:
            self._logged.add(text)
            messages.write_local_log(
                self._project.env_dir, f"{(self.build.commit or 'HEAD')[:8]} {method.id}", text
            )
        environ = launch.suite_environ(suite, self.build, self._project.root)
        shared = messages.shareable(execution, self._project.settings.share_messages, environ)
        return execution._replace(reason=shared.reason)

    def profile(self, method: Method, folder: Path) -> Execution:
        suite = self._project.suites[method.suite]
        here, _ = self._listing(suite)
        execution = (
            self._source(suite).profile(here[method.id], folder)
            if method.id in here
            else self._why_absent(method, suite)
        )
        return self._with_message_logged(execution, method, suite)

    def close(self) -> None:
        """End the workers. Later executions start from a fresh process."""
        if self._open:
            source, self._open = self._open[1], None
            source.close()
