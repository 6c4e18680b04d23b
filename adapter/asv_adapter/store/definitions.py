"""benchmarks.json: asv's list of benchmarks. The site shows only what is listed there."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from asv_adapter.codec import DAMAGE
from asv_adapter.errors import UserError
from asv_adapter.files import conflict_sides
from asv_adapter.records import Definition
from asv_adapter.store.layout import ASV_FORMAT, DEFINITIONS

Definitions = dict[str, Definition]

BEFORE_DISCOVERY = "benchmarks.before"
"""Stock asv overwrites benchmarks.json with what it has just discovered. This copy outlasts a kill."""
CODE_VERSION = "code_version"
"""The key for asv's own version of a hand-written benchmark, where the config gives it another."""


def read(path: Path) -> Definitions:
    """With both sides, if a git merge has left a conflict in it."""
    found: Definitions = {}
    try:
        for side in conflict_sides(path.read_bytes()) if path.exists() else ():
            for name, definition in json.loads(side).items():
                if isinstance(definition, dict):
                    found[name] = (
                        merged(found[name], definition) if name in found else {"name": name, **definition}
                    )
    except DAMAGE as error:
        raise UserError(
            f"{path} is damaged ({error}). `asv-adapter publish` or `run` makes it again."
        ) from None
    return found


def read_all(results_dir: Path) -> list[Definitions]:
    """The present list, and the one from before a run of stock asv that has not finished."""
    return [read(results_dir / name) for name in (DEFINITIONS, BEFORE_DISCOVERY)]


def encode(definitions: Definitions) -> bytes:
    """As asv lays it out, so that a committed file changes only where a benchmark does."""
    return json.dumps({**definitions, "version": ASV_FORMAT}, indent=4, sort_keys=True).encode()


def with_code_version(definition: Definition) -> Definition:
    if CODE_VERSION not in definition:
        return definition
    return {key: value for key, value in definition.items() if key != CODE_VERSION} | {
        "version": definition[CODE_VERSION]
    }


def handwritten(listed: Iterable[Definitions]) -> Iterator[tuple[str, Definition]]:
    """Each with asv's own version."""
    return (
        (name, with_code_version(d)) for found in listed for name, d in found.items() if "adapter" not in d
    )


def with_version(definition: Definition, version: str) -> Definition:
    own = definition.get("version") or ""
    return definition if version == own else {**definition, "version": version, CODE_VERSION: own}


def series_order(label: str) -> tuple[str, str]:
    """`case_2` before `case_10`, in whatever order they were measured or merged."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), label), label


def merged(newer: Definition, older: Definition | None) -> Definition:
    """The newer definition, with the older one's params too, since those may have results."""
    if older is None or len(newer.get("params", ())) != len(older.get("params", ())):
        return newer
    if "adapter" in newer and "adapter" in older:
        series = {**older["adapter"]["series"], **newer["adapter"]["series"]}
        return {**newer, "params": [list(series)], "adapter": {**newer["adapter"], "series": series}}
    if newer.get("version") != older.get("version") or not newer.get("params"):
        return newer
    axes = zip(newer["params"], older["params"], strict=True)
    return {**newer, "params": [list(dict.fromkeys([*new, *old])) for new, old in axes]}
