"""The benchmarks as the working tree has them now, and so which stored runs speak for each.

Nothing stored is ever changed to suit an edit. Undoing the edit therefore brings its history back.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy

from asv_adapter import messages
from asv_adapter.project.settings import SHOWN_DIGITS, Settings
from asv_adapter.records import ABSENT, Definition, Kind, Method, Status, default_name, digest
from asv_adapter.series.catalog import Catalog
from asv_adapter.series.summaries import Summary, summarise
from asv_adapter.series.translation import Translator

Dependency = tuple[Method, Mapping[str, str]]
"""A stored method and the inputs of its run: all that is looked up here to judge that run."""


class Present:
    def __init__(self, settings: Settings, catalog: Catalog, digest_of: Callable[[str], str | None]) -> None:
        self.settings, self.catalog = settings, catalog
        self.translator = Translator(settings, catalog)
        self.earlier_versions: dict[str, set[str]] = defaultdict(set)
        """Of hand-written benchmarks, to complete the short forms that the config may give."""
        self.setup_of: Callable[[str], str] = lambda suite: ""
        self.input_digests: dict[str, str | None] = {}
        self.shown: dict[str, Method] = {}
        """Each method that has been judged, by its present id."""
        self._digest_of = digest_of
        self.chooses_versions = any(o.version or o.keep_history for o in settings.overrides)
        self.refresh()

    def refresh(self) -> None:
        """Call after the catalog has changed."""
        self._judged: dict[tuple[object, ...], tuple[Method, str]] = {}
        self._namesakes: dict[str, list[Method]] | None = None
        self._reporters: dict[str, Method | None] | None = None
        self.input_digests.clear()

    def method_of(self, stored: Method) -> Method | None:
        """What the stored method is now, wherever its file has moved. None if there is no such method."""
        if stored.kind is Kind.IMPORTED:
            return self.reporter_of(stored.id)
        if stored.kind is Kind.ASV:
            definition = self.translator.handwritten.get(stored.family)
            return stored._replace(version=self.version_of(definition)) if definition else None
        if facts := self.catalog.methods.get(stored.id):
            return facts.method
        if self._namesakes is None:
            self._namesakes = defaultdict(list)
            for facts in self.catalog.methods.values():
                self._namesakes[default_name(facts.method)].append(facts.method)
        namesakes = [m for m in self._namesakes.get(default_name(stored), ()) if m.kind is stored.kind]
        same_code = [method for method in namesakes if method.version == stored.version]
        # While its old suite is still there, only equal code shows that a namesake is the same method.
        found = same_code or (namesakes if stored.suite not in self.catalog.suites else [])
        return found[0] if len(found) == 1 else None

    def reporter_of(self, entry_name: str) -> Method | None:
        """The method that reports this name, if just one does."""
        if self._reporters is None:
            self._reporters = {}
            for facts in self.catalog.methods.values():
                for name in facts.series:
                    self._reporters[name] = None if name in self._reporters else facts.method
        return self._reporters.get(entry_name)

    def version_of(self, definition: Definition) -> str:
        return self.handwritten_version(definition["name"], definition.get("version") or "")

    def handwritten_version(self, benchmark: str, version: str) -> str:
        """asv's version of a hand-written benchmark, after the config's `version` and `keep_history`."""
        if not self.chooses_versions:
            return version
        chosen = self.settings.pinned_version(benchmark) or self.settings.kept(benchmark, version)
        known = (full for full in sorted(self.earlier_versions[benchmark]) if full[:SHOWN_DIGITS] == chosen)
        return next(known, chosen)

    def changed_inputs(self, stored: Method, inputs: Mapping[str, str]) -> dict[str, tuple[str, str]]:
        """The digest then and now of each input that has been edited."""
        now = self.method_of(stored) or stored
        if not inputs or self.settings.pinned_version(now.id):
            return {}
        old_folder, new_folder = (posixpath.join(posixpath.dirname(m.suite), "") for m in (stored, now))
        changed = {}
        for key, then in inputs.items():
            found = self._input_digest(key)
            if found in (None, ABSENT) and old_folder != new_folder and key.startswith(old_folder):
                found = self._input_digest(new_folder + key.removeprefix(old_folder))
            if found and self.settings.kept(now.id, found) != self.settings.kept(now.id, then):
                changed[key] = then, found
        return changed

    def has_edited_inputs(self, stored: Method, inputs: Mapping[str, str]) -> bool:
        """Of a hand-written benchmark, whose version does not show that."""
        return stored.kind is Kind.ASV and bool(self.changed_inputs(stored, inputs))

    def _input_digest(self, key: str) -> str | None:
        if key not in self.input_digests:
            self.input_digests[key] = self._digest_of(key)
        return self.input_digests[key]

    def judge(self, stored: Method, inputs: Mapping[str, str]) -> tuple[Method, str]:
        """The method under its present name, and its version if that is not the present one."""
        key = (stored, *inputs.items())
        if key not in self._judged:
            self._judged[key] = self._judge(stored, inputs)
            self.shown[self._judged[key][0].id] = self._judged[key][0]
        return self._judged[key]

    def _judge(self, stored: Method, inputs: Mapping[str, str]) -> tuple[Method, str]:
        now = self.method_of(stored)
        if now is None:
            return stored, ""
        if stored.kind is Kind.ASV:
            # It means what it means to stock asv, whose version takes no notice of helpers or data.
            version = self.handwritten_version(stored.family, stored.version)
            # Its runs may come from asv's files, which name no suite.
            return stored._replace(version=version, suite=""), version if now.version not in (
                "",
                version,
            ) else ""
        version, arguments = (self.settings.kept(now.id, own) for own in (stored.version, stored.arguments))
        if stored.kind is Kind.IMPORTED:
            version, arguments = version or now.version, arguments or now.arguments
        method = now._replace(version=version, arguments=arguments, source="")
        if changed := self.changed_inputs(stored, inputs):
            return method, f"{version}+{digest([then for then, _ in changed.values()], length=6)}"
        return method, "" if (version, arguments) == (now.version, now.arguments) else version

    def choose(self, summaries: Iterable[Summary]) -> list[Summary]:
        """For each method, the runs of its present version, or else those of its latest."""
        by_method: dict[str, list[Summary]] = defaultdict(list)
        for stored in summaries:
            judged = copy(stored)
            judged.method, judged.outdated = self.judge(stored.method, stored.inputs)
            by_method[judged.method.id].append(judged)
        chosen = [found[0] if len(found) == 1 else self._best(found) for found in by_method.values()]
        for summary in chosen:
            if summary.failures:
                summary.outcome = messages.shareable(summary.outcome, self.settings.share_messages)
        return _without_stale_stand_ins([s for s in chosen if not self._is_mended(s.method)])

    def _is_mended(self, method: Method) -> bool:
        """Whether it stands for hand-written modules that have since been imported."""
        if not is_stand_in(method) or not (listed := self.catalog.suites.get(method.suite)):
            return False
        is_handwritten = any(known.kind is Kind.ASV for known in self.catalog.of_suite(method.suite))
        return is_handwritten and self.setup_of(method.suite).startswith(listed.digest)

    def _best(self, candidates: list[Summary]) -> Summary:
        def rank(summary: Summary) -> tuple[bool, bool, bool, bool, int]:
            # A suite that comes from the commit has its own version there, under the present settings.
            setup = self.setup_of(summary.method.suite).partition(":")[0]
            has_present_setup = bool(summary.outdated and setup) and summary.setup.startswith(setup)
            is_edited = self.has_edited_inputs(summary.method, summary.inputs)
            return (
                not summary.outdated,
                has_present_setup,
                not is_edited,
                bool(summary.samples),
                summary.at_ms,
            )

        leader, *others = sorted(candidates, key=rank, reverse=True)
        pool = [leader]
        for other in others:
            same_version = (other.method, other.outdated) == (leader.method, leader.outdated)
            if other.has_imports and _predates_an_edit(other, candidates):
                continue
            if same_version and (not other.samples or all(other.agrees_with(member) for member in pool)):
                pool.append(other)
        return pooled(pool)

    def stamp(self, dependencies: Sequence[Dependency]) -> str:
        """Changes whenever a result with these dependencies might be shown differently."""
        judged = [self.judge(method, inputs) for method, inputs in dependencies]
        facts = [self.catalog.facts(method).encode() for method, _ in judged if method.kind is not Kind.ASV]
        setups = [self.setup_of(method.suite) for method, outdated in judged if outdated]
        setups += [method.id for method, _ in judged if self._is_mended(method)]
        edited = [self.has_edited_inputs(*dependency) for dependency in dependencies]
        return digest(judged, facts, setups, edited, self.settings.overrides)


def _predates_an_edit(imported: Summary, candidates: Sequence[Summary]) -> bool:
    """An import from before the first run has no version. It goes with the first that was measured."""
    is_unversioned = not imported.runs[0].method.version
    return is_unversioned and any(other.outdated and other.at_ms > imported.at_ms for other in candidates)


def pooled(summaries: Sequence[Summary]) -> Summary:
    """Under the method and the version of the first."""
    first = summaries[0]
    if len(summaries) == 1:
        return first
    found = summarise([run for summary in summaries for run in summary.runs], first.method)
    found.outdated = first.outdated
    found.build = next((s.build for s in summaries if s.build), "")
    found.platform = next((s.platform for s in summaries if s.platform), "")
    return found


def is_stand_in(method: Method) -> bool:
    """Whether it only stands for a suite that did not load, and whose methods were not known."""
    return method.kind is Kind.NATIVE and not method.version


def _without_stale_stand_ins(chosen: list[Summary]) -> list[Summary]:
    if all(summary.outcome.status is Status.OK for summary in chosen):
        return chosen
    loaded = {summary.method.suite for summary in chosen if summary.method.version}
    return [s for s in chosen if not (is_stand_in(s.method) and s.method.suite in loaded)]
