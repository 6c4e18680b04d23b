"""benchmarks.json: asv's list of benchmarks. The site shows only what is listed there."""

import json
import re
from pathlib import Path

from asv_adapter.errors import UserError
from asv_adapter.series.translation import PLACEHOLDER, Definition
from asv_adapter.store.layout import ASV_FORMAT

Definitions = dict[str, Definition]


def read(path: Path) -> Definitions:
    if not path.exists():
        return {}
    try:
        listed = json.loads(path.read_bytes())
        return {name: definition for name, definition in listed.items() if isinstance(definition, dict)}
    except (ValueError, AttributeError, RecursionError) as error:
        raise UserError(
            f"{path} is damaged ({error}). Restore it, or delete it and run the benchmarks again."
        ) from None


def encode(definitions: Definitions) -> bytes:
    lines = [
        f"{json.dumps(name)}: {json.dumps(definitions[name], sort_keys=True)}" for name in sorted(definitions)
    ]
    return ("{\n" + ",\n".join([*lines, f'"version": {ASV_FORMAT}']) + "\n}\n").encode()


def sort_series(definitions: Definitions) -> None:
    """`case_2` before `case_10`, in whatever order they were measured or merged."""
    for definition in definitions.values():
        if "adapter" in definition:
            definition["params"][0].sort(
                key=lambda label: (re.sub(r"\d+", lambda n: n[0].zfill(20), label), label)
            )


def merged(newer: Definition, older: Definition | None) -> Definition:
    """The newer definition, with the older one's params too, since those may have results."""
    if older is None or len(newer["params"]) != len(older.get("params", ())):
        return newer
    if "adapter" in newer and "adapter" in older:
        series = {**older["adapter"]["series"], **newer["adapter"]["series"]}
        code = newer["code"] or older["code"]
        return {
            **newer,
            "code": code,
            "params": [list(series)],
            "adapter": {**newer["adapter"], "series": series},
        }
    if newer["version"] != older.get("version"):
        return newer
    axes = zip(newer["params"], older["params"], strict=True)
    return {**newer, "params": [list(dict.fromkeys([*new, *old])) for new, old in axes]}


def remove(definitions: Definitions, benchmark: str, label: str) -> bool:
    """Take out one translated series, and its benchmark with the last one."""
    series = definitions.get(benchmark, {}).get("adapter", {}).get("series", {})
    if series.pop(label, None) is None:
        return False
    definitions[benchmark]["params"] = [list(series)]
    if not series:
        del definitions[benchmark]
    return True


def remove_placeholders(definitions: Definitions) -> None:
    for name, definition in list(definitions.items()):
        for label in list(definition.get("adapter", {}).get("series", ())):
            if PLACEHOLDER in label:
                remove(definitions, name, label)
