"""Tells whether the benchmark itself differs between two values of one version.

A version cannot follow a C++ benchmark's source, nor what a hand-written one takes from other files.
"""

import posixpath
import re
from functools import cache, lru_cache

from asv_adapter.project.project import Project
from asv_adapter.records import Kind
from asv_adapter.series.present import Present
from asv_adapter.series.summaries import Summary
from asv_adapter.suites.digests import file_of
from asv_adapter.suites.inputs import Inputs

_SOURCE_FILE = re.compile(r"\.(c|cc|cpp|cxx|cu|h|hh|hpp|inc)$")
_COMMENT_OR_STRING = re.compile(r"""//[^\n]*|/\*.*?\*/|("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)')""", re.DOTALL)
_TOKEN = re.compile(
    r"""^[ \t]*#(?:[^\n\\]|\\.)*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'|\w+|\S""", re.DOTALL | re.MULTILINE
)
_USES_THE_LIBRARY = re.compile(r"benchmark\.h|benchmark::|\bBENCHMARK")
_DECLARED = re.compile(r"^# ?define (\w+)|(\w+) (?:[({=\[;]|: \w)")
# A case's arguments are part of its name, so another case is no edit to this one.
_CASES = re.compile(r" - > (Args?|ArgsProduct|\w*Ranges?|RangeMultiplier|Threads) \( [^()]*\)")


class Edits:
    def __init__(self, project: Project, present: Present) -> None:
        self._present, self._inputs = present, Inputs(project)
        self._changed_files = cache(lambda old, new: project.git.changed_files(old, new))
        self._content = cache(lambda commit, name: project.git.content(commit, name))

    def to_source(self, method_id: str, old: str, new: str) -> list[str]:
        """The files in which the code of a Google Benchmark differs between two commits."""
        facts = self._present.catalog.methods.get(method_id)
        if (
            facts is None
            or facts.method.kind is not Kind.NATIVE
            or self._present.settings.pinned_version(method_id)
        ):
            return []
        name = re.split(r"\W", facts.method.family)[0]
        sources = filter(_SOURCE_FILE.search, self._changed_files(old, new))
        reached = {
            file: [code_of(self._content(commit, file), name) for commit in (old, new)] for file in sources
        }
        return [file for file, (before, after) in reached.items() if before and after and before != after]

    def to_inputs(self, old: Summary, new: Summary) -> list[str]:
        """The helpers and data files that were edited between two runs."""
        method, settings = new.method, self._present.settings
        if old.has_imports or new.has_imports or settings.pinned_version(method.id):
            return []
        keys = {*old.inputs, *new.inputs}
        if method.kind is Kind.ASV and not keys:
            keys = set(self._inputs.of_handwritten(method.family))
        pairs = {key: [self._digest_in(summary, key) for summary in (old, new)] for key in keys}
        return sorted(
            {
                file_of(key)
                for key, (before, after) in pairs.items()
                if before and after and settings.kept(method.id, before) != settings.kept(method.id, after)
            }
        )

    def _digest_in(self, summary: Summary, key: str) -> str | None:
        """What the input was during the run, whether or not the run recorded it."""
        if key in summary.inputs:
            return summary.inputs[key]
        if summary.knows_inputs and not self._present.changed_inputs(summary.method, summary.inputs):
            # Its suite may have moved since, or may reach other definitions of the same file.
            name = posixpath.basename(file_of(key))
            if any(posixpath.basename(file_of(other)) == name for other in summary.inputs):
                return self._inputs.digests.now(key)
        started_at_ms = summary.started_at_ms or summary.at_ms
        return self._inputs.digests.at(key, started_at_ms, was_there=not summary.knows_inputs)


@lru_cache(maxsize=64)
def _declarations(text: str) -> list[str]:
    """The top-level parts of a C++ file that uses Google Benchmark, without comments or layout."""
    parts: list[str] = []
    tokens: list[str] = []
    depth = 0
    for token in (
        _TOKEN.findall(_COMMENT_OR_STRING.sub(r"\1 ", text)) if _USES_THE_LIBRARY.search(text) else ()
    ):
        if token.lstrip().startswith("#") and not depth:
            parts.append(" ".join(token.split()))
        elif not depth and (token == "}" or (token == "{" and "namespace" in tokens)):
            tokens = []
        else:
            tokens.append(token)
            depth += (token in "{(") - (token in "})")
            if not depth and token in ";}":
                parts.append(_CASES.sub("", " ".join(tokens)))
                tokens = []
    return parts


def code_of(source: str, benchmark: str) -> list[str]:
    """The parts of a C++ file that mention the benchmark, and all that they use in turn."""
    declarations = _declarations(source)
    words = {text: set(re.findall(r"\w+", text)) for text in declarations}
    declared = {text: match[1] or match[2] for text in declarations if (match := _DECLARED.search(text))}
    reached = {text for text in declarations if benchmark in words[text]}
    while True:
        used = {word for text in reached for word in words[text] if not word.startswith("BENCHMARK")}
        if not (more := {text for text, name in declared.items() if name in used} - reached):
            return sorted(reached)
        reached |= more
