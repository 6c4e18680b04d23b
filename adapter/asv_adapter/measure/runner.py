"""The one measuring path: lists and executes methods in one build, and learns from them.

Our own commands and stock asv, through the plugin, both measure with this.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from asv_adapter.builds.build import Build
from asv_adapter.project.project import Project
from asv_adapter.project.settings import Suite
from asv_adapter.records import Execution, Kind, Method, MethodRun, Status
from asv_adapter.series import naming
from asv_adapter.series.catalog import Known
from asv_adapter.series.freshness import inputs_of, is_catalogued, state_of
from asv_adapter.series.translation import Translator
from asv_adapter.suites.handwritten import HandwrittenSource
from asv_adapter.suites.python import PythonSource
from asv_adapter.suites.source import Listing, Sampling, Source

NOT_DEFINED = Execution(Status.SKIPPED, reason="The suite does not define it at this commit.")
UNLOADED = "load"


class Runner:
    def __init__(
        self, project: Project, translator: Translator, build: Build, tell: Callable[[str], None]
    ) -> None:
        self.build = build
        self._project, self._translator, self._catalog, self._tell = (
            project,
            translator,
            translator.catalog,
            tell,
        )
        self._listings: dict[str, tuple[dict[str, Method], Execution | None]] = {}
        # One at a time: an idle TensorFlow process holds half a gigabyte.
        self._open: tuple[str, Source] | None = None

    def _source(self, suite: Suite) -> Source:
        if self._open is None or self._open[0] != suite.key:
            self.close()
            self._open = suite.key, self._make_source(suite)
        return self._open[1]

    def _make_source(self, suite: Suite) -> Source:
        root = self._project.root
        if suite.handwritten:
            return HandwrittenSource(suite, self.build, self._project, self._translator.handwritten)
        if suite.binary:
            from asv_adapter.suites.native import NativeSource

            return NativeSource(suite, self.build, root)
        local = root / self._project.conf.get("repo", ".")
        return PythonSource(suite, self.build, root, local if root.is_relative_to(local.resolve()) else root)

    def methods(self, suite: Suite) -> list[Method]:
        """The suite's methods in this build, and those that the catalog knows from others."""
        here = self._listing(suite)[0]
        methods = [here.get(known.method.id, known.method) for known in self._catalog.of_suite(suite.key)]
        if methods or not self._listing(suite)[1]:
            return methods
        # A failure needs a series to show under.
        return [Method(f"{suite.name}.{UNLOADED}", Kind.NATIVE, suite.key, suite.name, UNLOADED, "")]

    def _listing(self, suite: Suite) -> tuple[dict[str, Method], Execution | None]:
        if suite.key not in self._listings:
            listing = self._source(suite).listing()
            methods = {
                method.id: self._versioned(method, suite)
                for method in listing.methods
                if self._owns(suite, method)
            }
            self._listings[suite.key] = methods, listing.failure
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
        owner = self._catalog.known(method).method.suite
        return owner == suite.key or owner not in self._project.suites

    def _versioned(self, method: Method, suite: Suite) -> Method:
        if suite.handwritten:
            return method
        if inputs_of(suite):
            method = method._replace(version=naming.digest(method.version, inputs_of(suite)))
        return self._project.settings.with_chosen_version(method)

    def _catalogue(self, suite: Suite, methods: dict[str, Method], listing: Listing) -> None:
        catalog = self._catalog
        edited = not is_catalogued(self._project, catalog, suite)
        is_older = functools.cache(
            lambda commit: self._project.git.is_ancestor(str(self.build.commit), commit)
        )
        for method in methods.values():
            known = catalog.methods.setdefault(method.id, Known(method, first_arguments=method.arguments))
            if not suite.path and (edited or known.method._replace(source="") != method._replace(source="")):
                # The suite comes from the commit, and the site should show the newest commit's version.
                if known.since and self.build.commit and not edited and is_older(known.since):
                    continue
                known.since = self.build.commit or ""
            if known.method.version != method.version and suite.path:
                known.series, known.not_seconds, known.varying = {}, [], []
            known.method = method
        if listing.failure is None:
            if edited and suite.path:
                for known in catalog.of_suite(suite.key):
                    if known.method.id not in methods:
                        del catalog.methods[known.method.id]
            files = [self._project.relative(path) for path in listing.files]
            catalog.suites[suite.key] = state_of(self._project, suite, files)

    def execute(self, methods: Sequence[Method], sampling: Sampling) -> Iterator[MethodRun]:
        """One run per method, under the version that this build has."""
        for key, group in itertools.groupby(methods, key=lambda method: method.suite):
            suite = self._project.suites[key]
            here, failure = self._listing(suite)
            wanted = list(group)
            yield from (
                MethodRun(method, (failure or NOT_DEFINED,)) for method in wanted if method.id not in here
            )
            present = [here[method.id] for method in wanted if method.id in here]
            for run in self._source(suite).execute(present, sampling) if present else ():
                for message in self._translator.learn(run):
                    self._tell(message)
                yield run

    def profile(self, method: Method, folder: Path) -> Execution:
        suite = self._project.suites[method.suite]
        here, failure = self._listing(suite)
        return (
            self._source(suite).profile(here[method.id], folder)
            if method.id in here
            else failure or NOT_DEFINED
        )

    def close(self) -> None:
        """End the workers. Later executions start from a fresh process."""
        if self._open:
            source, self._open = self._open[1], None
            source.close()
