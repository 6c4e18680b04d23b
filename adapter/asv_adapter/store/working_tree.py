"""Works out what the benchmarks are now, without importing any: from the catalog and the editions."""

import contextlib
import re
from collections.abc import Sequence
from functools import cached_property

from asv_adapter.errors import UserError
from asv_adapter.project.project import Project
from asv_adapter.project.settings import Suite
from asv_adapter.records import Kind, Method
from asv_adapter.series.catalog import Catalog, MethodFacts, SuiteState
from asv_adapter.series.freshness import Setups, fingerprints, is_catalogued, state_of
from asv_adapter.series.present import Present, is_stand_in
from asv_adapter.store.definitions import Definitions
from asv_adapter.store.editions import Edition, Editions, current_editions
from asv_adapter.store.handwritten_tree import HandwrittenTree
from asv_adapter.store.last_seen import with_handwritten
from asv_adapter.suites.inputs import Inputs


class WorkingTree:
    def __init__(self, project: Project, editions: Editions, listed: Sequence[Definitions]) -> None:
        self._project, self._editions, self._listed = project, editions, listed
        self._catalog = catalog = Catalog.load(project.catalog_path)
        stale = (key for key, state in catalog.suites.items() if state.digest and self._is_stale(key))
        self._checked_in = [Edition.of(catalog, key) for key in stale]
        self._deleted: set[str] = set()
        for suite in self._suites.values():
            self._restore(suite)
        catalog.keep_suites(self._suites)
        self.inputs = Inputs(project)
        self.present = with_handwritten(Present(project.settings, catalog, self.inputs.digests.now), listed)
        if self._suites:
            self.present.setup_of = Setups(project, catalog)
        is_listed = not self._is_stale(project.relative(project.benchmark_dir))
        self.handwritten = HandwrittenTree(project, self.present, editions, is_listed)
        self.handwritten.restore(listed)

    @cached_property
    def _suites(self) -> dict[str, Suite]:
        try:
            return self._project.suites
        except UserError:
            return {}  # Reading, publishing and merging need no suite to be there.

    def _is_stale(self, key: str) -> bool:
        return key not in self._suites or not is_catalogued(self._project, self._catalog, self._suites[key])

    def _restore(self, suite: Suite) -> None:
        """Put into the catalog the edition that the working tree has, or else the one most like it."""
        project, catalog = self._project, self._catalog
        if not self._is_stale(suite.key):
            if not suite.path:
                self._follow_head(suite)
            return
        editions = self._editions.of_suite(suite.key) + [e for e in self._checked_in if e.suite == suite.key]
        states = {tuple(e.state.files): state_of(project, suite, e.state.files) for e in editions}
        closest = next((e for e in editions if e.state == states[tuple(e.state.files)]), None)
        if closest is None and suite.path and not suite.handwritten:
            closest = self._most_alike([edition for edition in editions if edition.fingerprints])
        if closest:
            # Editions of one state differ in how much had been learned, and of which methods.
            known = (
                facts for edition in editions if edition.state == closest.state for facts in edition.facts()
            )
            catalog.replace_suite(
                suite.key, closest.state, sorted(known, key=lambda facts: len(str(facts.encode())))
            )
            if not suite.path:
                self._follow_head(suite)
        elif not suite.handwritten:
            self._take_listed_versions(suite.key)

    def _most_alike(self, editions: Sequence[Edition]) -> Edition | None:
        now = {
            files: set(fingerprints(self._project, files))
            for files in {tuple(e.state.files) for e in editions}
        }

        def distance(edition: Edition) -> tuple[int, bool]:
            differing = now[tuple(edition.state.files)].symmetric_difference(edition.fingerprints)
            return len(differing), edition.state != self._catalog.suites.get(edition.suite)

        closest = min(editions, key=distance, default=None)
        if closest and (still := now[tuple(closest.state.files)]):  # A file that does not parse says nothing.
            before, after = (
                {mark.partition(" ")[0] for mark in marks} for marks in (closest.fingerprints, still)
            )
            self._deleted |= {f.method.id for f in closest.facts() if f.method.family in before - after}
        return closest

    def _take_listed_versions(self, key: str) -> None:
        """With nothing better to go by, the version that was measured last outranks a stale catalog's."""
        for definition in self._listed[0].values():
            for method_id, _ in definition.get("adapter", {}).get("series", {}).values():
                facts = self._catalog.methods.get(method_id)
                if facts and facts.method.suite == key and facts.method.version != definition["version"]:
                    method = facts.method._replace(version=definition["version"])
                    self._catalog.methods[method_id] = MethodFacts(
                        method, first_arguments=facts.first_arguments
                    )
                    self._catalog.suites[key] = SuiteState([], "")

    def _follow_head(self, suite: Suite) -> None:
        """A suite that comes from the commit has the versions of HEAD's nearest ancestor that set any."""
        catalog, state = self._catalog, self._catalog.suites[suite.key]
        editions = [edition for edition in self._editions.of_suite(suite.key) if edition.state == state]
        known = [
            *(catalog.facts(m) for m in catalog.of_suite(suite.key)),
            *(f for e in editions for f in e.facts()),
        ]
        if len({(facts.method.id, facts.method.version) for facts in known}) == len(
            {f.method.id for f in known}
        ):
            return
        with contextlib.suppress(UserError):
            age = {
                commit: n
                for n, commit in enumerate(
                    self._project.git.output("rev-list", "--topo-order", "HEAD").split()
                )
            }
            nearest_last = sorted(
                (f for f in known if f.since in age), key=lambda f: (-age[f.since], len(f.series))
            )
            catalog.methods |= {facts.method.id: facts for facts in nearest_last}

    def is_deleted(self, method: Method) -> bool:
        """False wherever that cannot be told."""
        if method.kind is Kind.IMPORTED or is_stand_in(method) or not self._suites:
            return False
        if method.kind is Kind.ASV:
            return self.handwritten.is_deleted(method)
        listed = self._catalog.methods.get(method.id)
        # A suite that has yet to be listed may be where it has moved.
        all_are_listed = all(
            suite.handwritten or key in self._catalog.suites for key, suite in self._suites.items()
        )
        if listed is None and method.suite in self._suites and self._exists_elsewhere(method):
            return False
        return method.id in self._deleted or (
            all_are_listed and not (listed and listed.method.suite in self._suites)
        )

    def _exists_elsewhere(self, method: Method) -> bool:
        """A suite may define a method only on some machines, or only at some commits."""
        state = self._catalog.suites.get(method.suite)
        if state is None or not self._suites[method.suite].path:
            return True
        if any(method.id in e.methods for e in self._editions.of_suite(method.suite) if e.state == state):
            return True
        family = method.owner, method.family
        if any((other.owner, other.family) == family for other in self._catalog.of_suite(method.suite)):
            return False  # It was a case of a family that is still there.
        files = (self._project.root / name for name in state.files if name.endswith(".py"))
        text = "".join(path.read_text("utf-8", "replace") for path in files if path.exists())
        return {method.owner.rpartition(".")[2], method.family} <= set(
            re.findall(r"(?:class|def) +(\w+)", text)
        )

    def keep_checked_in(self) -> None:
        """Call before the catalog is saved: it may be the only record of another state of a suite."""
        self._editions.add(
            edition for edition in self._checked_in if edition.methods and not self._editions.has(edition)
        )
        self._checked_in = []

    def keep_editions(self) -> None:
        """Add those that are new."""
        defined = self.present.translator.handwritten
        new = [edition for edition in current_editions(self._catalog) if not self._editions.has(edition)]
        for edition in new:
            if not self._is_stale(edition.suite) and not self._suites[edition.suite].handwritten:
                edition.fingerprints = fingerprints(self._project, edition.state.files)
            methods = (facts.method for facts in edition.facts() if facts.method.kind is Kind.ASV)
            edition.definitions = {
                m.family: defined[m.family]
                for m in methods
                if defined.get(m.family, {}).get("version") == m.version
            }
        self._editions.add(new)
        self.keep_checked_in()

    def source_of(self, method: Method) -> str:
        listed = self._catalog.methods.get(method.id)
        if listed and listed.method.source:
            return listed.method.source
        editions = (
            e
            for e in self._editions.of_suite(method.suite)
            if e.methods.get(method.id, {}).get("version") == method.version
        )
        return next(
            filter(None, (edition.sources.get(f"{method.owner}.{method.family}") for edition in editions)), ""
        )
