"""What the working tree was when the view was written, for whoever has only the results folder."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from asv_adapter import codec
from asv_adapter.errors import UserError
from asv_adapter.project import settings
from asv_adapter.project.project import Project
from asv_adapter.records import Kind
from asv_adapter.series.catalog import Catalog
from asv_adapter.series.present import Present
from asv_adapter.store import definitions, layout
from asv_adapter.store.definitions import Definitions
from asv_adapter.store.editions import Editions, current_editions

FILE = f"view{layout.SUFFIX}"
VERSION = 1


class LastSeen(Struct, kw_only=True):
    version: int = VERSION
    settings: dict[str, Any]
    editions: list[str]
    inputs: dict[str, str | None]

    @classmethod
    def now(cls, project: Project, present: Present) -> "LastSeen | None":
        """None where benchmarks.json says it all."""
        section = project.conf.get("adapter", {})
        chosen = {key: section[key] for key in ("overrides", "share_messages") if section.get(key)}
        translated = (
            e
            for e in current_editions(present.catalog)
            if any(m["kind"] != Kind.ASV for m in e.methods.values())
        )
        names = sorted(edition.name for edition in translated)
        inputs = dict(sorted(present.input_digests.items()))
        return cls(settings=chosen, editions=names, inputs=inputs) if chosen or names else None

    @classmethod
    def read(cls, editions: Editions) -> "LastSeen | None":
        with contextlib.suppress(OSError, *codec.DAMAGE):
            seen: LastSeen = codec.from_json((editions.folder / FILE).read_bytes(), cls)
            return seen if seen.version == VERSION else None
        return None

    def encode(self) -> bytes:
        return codec.json_line(structs.asdict(self))


def as_last_seen(editions: Editions, listed: Sequence[Definitions]) -> Present | None:
    if seen := LastSeen.read(editions):
        catalog = Catalog(Path())
        for edition in (found[0] for found in map(editions.named, seen.editions) if found):
            catalog.replace_suite(edition.suite, edition.state, edition.facts())
        with contextlib.suppress(UserError):
            return with_handwritten(
                Present(settings.parse(seen.settings, FILE), catalog, seen.inputs.get), listed
            )
    return None


def as_defined(listed: Sequence[Definitions]) -> Present:
    """From benchmarks.json alone."""
    return with_handwritten(Present(settings.Settings(), Catalog(Path()), lambda key: None), listed)


def with_handwritten(present: Present, listed: Sequence[Definitions]) -> Present:
    for name, definition in definitions.handwritten(listed[::-1]):
        present.translator.handwritten[name] = definition
        present.earlier_versions[name].add(definition.get("version") or "")
    return present
