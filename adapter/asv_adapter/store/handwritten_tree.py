"""Which hand-written benchmarks the working tree has, and in which versions, without importing any."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property

from asv_adapter.project.project import Project, possible_modules
from asv_adapter.records import Definition, Kind, Method
from asv_adapter.series.catalog import SuiteState
from asv_adapter.series.present import Present
from asv_adapter.store import definitions
from asv_adapter.store.definitions import Definitions
from asv_adapter.store.editions import Edition, Editions

FROM_STOCK_ASV = ""
"""The suite of an edition that holds only definitions from benchmarks.json."""


class HandwrittenTree:
    def __init__(self, project: Project, present: Present, editions: Editions, is_catalogued: bool) -> None:
        self._project, self._present, self._editions = project, present, editions
        self._key, self._is_catalogued = project.relative(project.benchmark_dir), is_catalogued
        self._defined = present.translator.handwritten

    @cached_property
    def _text(self) -> str:
        files = self._project.handwritten_files()
        return _unindented("\n".join(path.read_text(encoding="utf-8", errors="replace") for path in files))

    def _in_editions(self) -> list[tuple[str, Definition]]:
        editions = (
            edition for key in (self._key, FROM_STOCK_ASV) for edition in self._editions.of_suite(key)
        )
        return [item for edition in editions for item in edition.definitions.items()]

    def restore(self, listed: Sequence[Definitions]) -> None:
        """Of each benchmark, take the known definition whose code the working tree has."""
        present, defined = self._present, self._defined
        methods = present.catalog.of_suite(self._key) if self._is_catalogued else ()
        exact = {method.family: method.version for method in methods if method.kind is Kind.ASV}
        agree = exact and all(
            defined.get(name, {}).get("version") == version for name, version in exact.items()
        )
        if agree and not present.chooses_versions:
            return
        candidates: dict[str, dict[str, Definition]] = defaultdict(dict)
        for name, definition in (*defined.items(), *definitions.handwritten(listed), *self._in_editions()):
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

    def _holds(self, code: str) -> bool:
        """asv's `code` is a benchmark's functions, with a line of its own making for their class."""
        blocks = (
            block.partition("\n")[2] if block.startswith("class ") else block for block in code.split("\n\n")
        )
        return bool(code) and all(_unindented(block) in self._text for block in blocks)

    def may_define(self, benchmark: str) -> bool:
        """Whether the benchmark's module and function are there."""
        files = possible_modules(self._project.benchmark_dir, benchmark)
        return any(file.exists() for file in files) and benchmark.rpartition(".")[2] in self._text

    def is_deleted(self, method: Method) -> bool:
        if self._is_catalogued:
            return method.id not in self._present.catalog.methods
        if method.family not in self._defined:
            return not self.may_define(method.family)
        function = method.family.rpartition(".")[2]
        return (
            f"def {function}(" in self._defined[method.family].get("code", "") and function not in self._text
        )

    def keep(self, displaced: Collection[Definition]) -> None:
        """Add an edition for those that benchmarks.json is about to lose, unless one has them."""
        kept = (
            {(name, definition.get("version")) for name, definition in self._in_editions()}
            if displaced
            else ()
        )
        if lost := {d["name"]: d for d in displaced if (d["name"], d.get("version")) not in kept}:
            self._editions.add([Edition(suite=FROM_STOCK_ASV, state=SuiteState([], ""), definitions=lost)])


def _unindented(text: str) -> str:
    return "\n".join(filter(None, map(str.strip, text.splitlines())))
