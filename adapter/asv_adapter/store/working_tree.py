"""Works out what the benchmarks are now, without importing any: from the catalog and the editions."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from asv_adapter import codec
from asv_adapter.errors import UserError
from asv_adapter.project import settings
from asv_adapter.project.project import Project
from asv_adapter.project.settings import Suite
from asv_adapter.records import Definition, Kind, Method
from asv_adapter.series.catalog import Catalog, MethodFacts, SuiteState
from asv_adapter.series.freshness import Setups, fingerprints, is_catalogued, state_of
from asv_adapter.series.present import Present, is_stand_in
from asv_adapter.store import definitions, layout
from asv_adapter.store.definitions import Definitions
from asv_adapter.store.editions import Edition, Editions
from asv_adapter.suites.inputs import Inputs

LAST_SEEN = f"view{layout.SUFFIX}"
HANDWRITTEN = ""
"""The suite of an edition that holds only definitions which stock asv wrote."""


class LastSeen(Struct, kw_only=True):
    """What the working tree was when the view was written, for whoever has only the results folder."""

    version: int = 1
    settings: dict[str, Any]
    editions: list[str]
    inputs: dict[str, str | None]


def last_seen(editions: Editions, listed: Sequence[Definitions]) -> Present | None:
    with contextlib.suppress(OSError, UserError, *codec.DAMAGE):
        seen = codec.from_json((editions.folder / LAST_SEEN).read_bytes(), LastSeen)
        catalog = Catalog(Path())
        for edition in (found[0] for found in map(editions.named, seen.editions) if found):
            catalog.replace_suite(edition.suite, edition.state, edition.facts())
        return _with_handwritten(
            Present(settings.parse(seen.settings, LAST_SEEN), catalog, seen.inputs.get), listed
        )
    return None


def as_defined(listed: Sequence[Definitions]) -> Present:
    """From benchmarks.json alone."""
    return _with_handwritten(Present(settings.Settings(), Catalog(Path()), lambda key: None), listed)


def _with_handwritten(present: Present, listed: Sequence[Definitions]) -> Present:
    for name, definition in (item for found in reversed(listed) for item in found.items()):
        if "adapter" not in definition:
            present.translator.handwritten[name] = definitions.with_code_version(definition)
            present.earlier_versions[name].add(definition.get("version") or "")
    return present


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
        self.present = _with_handwritten(Present(project.settings, catalog, self.inputs.digest), listed)
        if self._suites:
            self.present.setup_of = Setups(project, catalog)
        self._restore_definitions()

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

    @cached_property
    def _handwritten(self) -> Suite | None:
        return next((suite for suite in self._suites.values() if suite.handwritten), None)

    @cached_property
    def _handwritten_text(self) -> str:
        texts = (
            path.read_text(encoding="utf-8", errors="replace") for path in self._project.handwritten_files()
        )
        return _unindented("\n".join(texts))

    def add_definitions(self, others: Definitions) -> None:
        self._listed = [*self._listed, others]
        for name, definition in others.items():
            if "adapter" not in definition:
                self.present.translator.handwritten.setdefault(
                    name, definitions.with_code_version(definition)
                )
        self._restore_definitions()

    def _restore_definitions(self) -> None:
        """Of each hand-written benchmark, take the known definition whose code the working tree has."""
        suite, present = self._handwritten, self.present
        if suite is None:
            return
        defined = present.translator.handwritten
        listed = {m.family: m.version for m in self._catalog.of_suite(suite.key) if m.kind is Kind.ASV}
        exact = {} if self._is_stale(suite.key) else listed
        agree = exact and all(
            defined.get(name, {}).get("version") == version for name, version in exact.items()
        )
        if agree and not present.chooses_versions:
            return
        candidates: dict[str, dict[str, Definition]] = defaultdict(dict)
        for name, definition in self._known_definitions():
            candidates[name].setdefault(definition.get("version") or "", definition)
            present.earlier_versions[name].add(definition.get("version") or "")
        for name, versions in candidates.items():
            if exact.get(name) in versions:
                defined[name] = versions[exact[name]]
            elif len(versions) > 1 or name not in defined:
                # An edit that only cuts lines leaves code that the longer original holds too.
                fitting = [
                    definition for definition in versions.values() if self._holds(definition.get("code", ""))
                ]
                if fitting:
                    defined[name] = max(fitting, key=lambda definition: len(definition["code"]))
        present.refresh()

    def _known_definitions(self) -> Iterator[tuple[str, Definition]]:
        yield from self.present.translator.handwritten.items()
        for name, definition in (item for found in self._listed for item in found.items()):
            if "adapter" not in definition:
                yield name, definitions.with_code_version(definition)
        for key in (self._project.relative(self._project.benchmark_dir), HANDWRITTEN):
            for edition in self._editions.of_suite(key):
                yield from edition.definitions.items()

    def _holds(self, code: str) -> bool:
        """asv's `code` is a benchmark's functions, with a line of its own making for their class."""
        blocks = (
            block.partition("\n")[2] if block.startswith("class ") else block for block in code.split("\n\n")
        )
        return bool(code) and all(_unindented(block) in self._handwritten_text for block in blocks)

    def may_define(self, benchmark: str) -> bool:
        """Whether a hand-written benchmark's module and function are there."""
        *modules, function = benchmark.split(".")
        stems = (
            self._project.benchmark_dir.joinpath(*modules[:count])
            for count in (len(modules), -1)
            if modules[:count]
        )
        return any(stem.with_suffix(".py").exists() for stem in stems) and function in self._handwritten_text

    def is_deleted(self, method: Method) -> bool:
        """False wherever that cannot be told."""
        catalog, suite = self._catalog, self._handwritten
        if method.kind is Kind.IMPORTED or is_stand_in(method) or not self._suites:
            return False
        if method.kind is not Kind.ASV:
            is_unlisted = method.id not in catalog.methods and catalog.suites.keys() >= {
                key for key, other in self._suites.items() if not other.handwritten
            }
            in_catalog = catalog.methods.get(method.id)
            return (
                method.id in self._deleted
                or is_unlisted
                or bool(in_catalog and self._has_left(in_catalog.method.suite))
            )
        if suite is None:
            return False
        if not self._is_stale_handwritten:
            return method.id not in catalog.methods
        definition = self.present.translator.handwritten.get(method.family)
        if definition is None:
            return not self.may_define(method.family)
        function = method.family.rpartition(".")[2]
        return f"def {function}(" in definition.get("code", "") and function not in self._handwritten_text

    @cached_property
    def _is_stale_handwritten(self) -> bool:
        return self._handwritten is None or self._is_stale(self._handwritten.key)

    def _has_left(self, suite: str) -> bool:
        """Whether the suite is no longer configured, and cannot have moved to one that is not listed yet."""
        translated = [key for key, other in self._suites.items() if not other.handwritten]
        return suite not in self._suites and all(key in self._catalog.suites for key in translated)

    def keep_checked_in(self) -> None:
        """Call before the catalog is saved: it may be the only record of another state of a suite."""
        self._editions.add(
            edition for edition in self._checked_in if edition.methods and not self._editions.has(edition)
        )
        self._checked_in = []

    def keep_editions(self, displaced: Collection[Definition] = ()) -> bytes | None:
        """Add the editions that are new. Returns the content of LAST_SEEN, if there is anything to say."""
        catalog, defined = self._catalog, self.present.translator.handwritten
        current = [Edition.of(catalog, key) for key, state in catalog.suites.items() if state.digest]
        new = [edition for edition in current if edition.methods and not self._editions.has(edition)]
        for edition in new:
            suite = self._suites.get(edition.suite)
            if (
                suite
                and edition.state == state_of(self._project, suite, edition.state.files)
                and not suite.handwritten
            ):
                edition.fingerprints = fingerprints(self._project, edition.state.files)
            methods = (facts.method for facts in edition.facts() if facts.method.kind is Kind.ASV)
            edition.definitions = {
                m.family: defined[m.family]
                for m in methods
                if defined.get(m.family, {}).get("version") == m.version
            }
        self._editions.add(new)
        self.keep_checked_in()
        if displaced:
            keys = (self._project.relative(self._project.benchmark_dir), HANDWRITTEN)
            kept = {
                (name, d.get("version"))
                for key in keys
                for e in self._editions.of_suite(key)
                for name, d in e.definitions.items()
            }
            if lost := {d["name"]: d for d in displaced if (d["name"], d.get("version")) not in kept}:
                self._editions.add([Edition(suite=HANDWRITTEN, state=SuiteState([], ""), definitions=lost)])
        section = self._project.conf.get("adapter", {})
        chosen = {key: section[key] for key in ("overrides", "share_messages") if section.get(key)}
        names = sorted(
            e.name for e in current if any(fields["kind"] != Kind.ASV for fields in e.methods.values())
        )
        seen = LastSeen(
            settings=chosen, editions=names, inputs=dict(sorted(self.present.input_digests.items()))
        )
        return codec.json_line(structs.asdict(seen)) if chosen or names else None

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


def _unindented(text: str) -> str:
    return "\n".join(filter(None, map(str.strip, text.splitlines())))
