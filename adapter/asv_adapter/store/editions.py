"""Editions: each state of a suite that has been listed, kept with the results.

Only an import can tell a suite's versions, and the catalog has just those of the last one. Editions let
any command know them again after an edit is undone, or on another branch.
"""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from asv_adapter import codec
from asv_adapter.files import write_atomically
from asv_adapter.records import Definition, digest
from asv_adapter.series.catalog import Catalog, MethodFacts, SuiteState
from asv_adapter.store import layout, log

VERSION = 1


class Edition(Struct, kw_only=True):
    version: int = VERSION
    suite: str
    state: SuiteState
    methods: dict[str, dict[str, Any]] = {}
    """As in the catalog."""
    fingerprints: list[str] = []
    sources: dict[str, str] = {}
    """By `module.Class.method`."""
    definitions: dict[str, Definition] = {}
    """Of hand-written benchmarks."""

    @classmethod
    def of(cls, catalog: Catalog, key: str) -> "Edition":
        own = [facts for _, facts in sorted(catalog.methods.items()) if facts.method.suite == key]
        sources = {f"{f.method.owner}.{f.method.family}": f.method.source for f in own if f.method.source}
        return cls(
            suite=key,
            state=catalog.suites[key],
            methods={f.method.id: f.encode() for f in own},
            sources=sources,
        )

    def facts(self) -> list[MethodFacts]:
        return [MethodFacts.decode(method_id, fields) for method_id, fields in self.methods.items()]

    @property
    def name(self) -> str:
        """The start of its file's name. Editions that share it differ only in what may be unknown."""
        content = [self.state, self.methods] if self.methods else self.definitions
        return f"{digest(self.suite, length=8)}-{log.token_of(codec.json_line(content))}"


def current_editions(catalog: Catalog) -> list[Edition]:
    editions = (Edition.of(catalog, key) for key, state in catalog.suites.items() if state.digest)
    return [edition for edition in editions if edition.methods]


class Editions:
    def __init__(self, results_dir: Path) -> None:
        self.folder = results_dir / layout.EDITIONS
        self._read: dict[Path, Edition | None] = {}

    def named(self, start: str) -> list[Edition]:
        paths = sorted(self.folder.glob(f"{start}-*{layout.SUFFIX}"))
        for path in set(paths) - self._read.keys():
            self._read[path] = None
            # Listing the suite again makes up for a damaged one.
            with contextlib.suppress(*codec.DAMAGE):
                edition = codec.from_json(path.read_bytes(), Edition)
                if edition.version == VERSION and len(edition.facts()) == len(edition.methods):
                    self._read[path] = edition
        return [edition for path in paths if (edition := self._read[path])]

    def of_suite(self, key: str) -> list[Edition]:
        return self.named(digest(key, length=8))

    def has(self, edition: Edition) -> bool:
        return any(self.folder.glob(f"{edition.name}-*{layout.SUFFIX}"))

    def add(self, editions: Iterable[Edition]) -> None:
        lines = {edition.name: codec.json_line(structs.asdict(edition)) for edition in editions}
        write_atomically(
            {
                self.folder / f"{name}-{log.token_of(line)[:8]}{layout.SUFFIX}": line
                for name, line in lines.items()
            }
        )
