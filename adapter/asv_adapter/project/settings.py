"""The "adapter" section of asv.conf.json, validated."""

import difflib
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from asv_adapter.errors import UserError
from asv_adapter.records import Direction, Method, Series

DEFAULT_THRESHOLD = 0.05
DEFAULT_TIMEOUT_S = 1800.0
SHOWN_DIGITS = 12
"""Of a version, in `list`. asv's own have 64."""
NUMBER = (int, float)
TYPE_NAMES: dict[Any, str] = {
    str: "a string",
    list: "a list",
    dict: "an object",
    bool: "true or false",
    int: "a positive whole number",
    NUMBER: "a positive number",
}
SECTION_KEYS = {"suites": list, "overrides": list, "timeout": NUMBER, "samples": int, "share_messages": bool}
SUITE_KEYS = {
    **dict.fromkeys(["path", "module", "binary", "cwd"], str),
    "args": list,
    "env": dict,
    "constructor": dict,
    "timeout": NUMBER,
    "isolate": bool,
}
OVERRIDE_KEYS = {
    **dict.fromkeys(["match", "quantity", "unit", "direction", "version"], str),
    "total": bool,
    "threshold": NUMBER,
    "extras": list,
    "keep_history": dict,
}


@dataclass(frozen=True)
class Suite:
    """Exactly one of `path`, `module` and `binary` is set."""

    path: str | None = None
    module: str | None = None
    binary: str | None = None
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    constructor: Mapping[str, Any] = field(default_factory=dict)
    timeout_s: float = DEFAULT_TIMEOUT_S
    isolate: bool = False
    handwritten: bool = False
    """`path` is asv's benchmark_dir."""

    @property
    def key(self) -> str:
        """What `Method.suite` holds. It is stored, so it is never an absolute path."""
        if self.binary and os.path.isabs(self.binary):
            return self.name
        return str(self.path or self.module or self.binary)

    @property
    def name(self) -> str:
        """What the ids of its methods start with."""
        if self.binary:
            return self.binary.replace("\\", "/").rsplit("/", 1)[-1]
        parts = self.path.removesuffix(".py").split("/") if self.path else [self.key]
        return ".".join(part for part in parts if part.strip("."))


@dataclass(frozen=True)
class Override:
    match: re.Pattern[str]
    quantity: str | None = None
    unit: str | None = None
    direction: Direction | None = None
    total: bool | None = None
    threshold: float | None = None
    extras: tuple[str, ...] = ()
    version: str | None = None
    keep_history: Mapping[str, str] = field(default_factory=dict)

    def matches(self, *names: str) -> bool:
        return any(self.match.search(name) for name in names)

    def applies(self, key: str, series: Series) -> bool:
        if not self.matches(series.method, series.name, series.title):
            return False
        if self.quantity is not None:
            return self.quantity in (series.quantity, series.quantity.split(":", 1)[-1])
        # With no quantity named, a unit is meant for the times and a direction for everything else.
        is_time = series.quantity in ("wall_time", "cpu_time")
        return key == "threshold" or series.quantity == "value" or is_time != (key == "direction")


@dataclass(frozen=True)
class Settings:
    suites: tuple[Suite, ...] = ()
    """Paths are still patterns."""
    overrides: tuple[Override, ...] = ()
    timeout_s: float = DEFAULT_TIMEOUT_S
    samples: int | None = None
    share_messages: bool = False

    def setting(self, key: str, series: Series) -> Any:
        """The value from the last override that sets `key` for the series, or None."""
        for override in reversed(self.overrides):
            if getattr(override, key) is not None and override.applies(key, series):
                return getattr(override, key)
        return None

    def threshold(self, series: Series) -> float:
        return float(self.setting("threshold", series) or DEFAULT_THRESHOLD)

    def tracks_extra(self, series: Series) -> bool:
        extra = series.quantity.removeprefix("extra:")
        return any(extra in o.extras and o.matches(series.method, series.name) for o in self.overrides)

    def pinned_version(self, name: str) -> str | None:
        return next((o.version for o in reversed(self.overrides) if o.version and o.matches(name)), None)

    def kept(self, name: str, digest: str) -> str:
        """The earlier digest that `keep_history` declares this one equal to, or else itself."""
        declared = {
            new: old
            for o in self.overrides
            if o.keep_history and o.matches(name)
            for new, old in o.keep_history.items()
        }
        for _ in declared:  # One edit may follow another.
            digest = declared.get(digest) or declared.get(digest[:SHOWN_DIGITS], digest)
        return digest

    def with_chosen_version(self, method: Method) -> Method:
        version = self.pinned_version(method.id) or self.kept(method.id, method.version)
        return method._replace(version=version, arguments=self.kept(method.id, method.arguments))


def parse(section: Any, file: str) -> Settings:
    where = f'{file}: "adapter"'
    _check(section, SECTION_KEYS, where)
    timeout_s = section.get("timeout", DEFAULT_TIMEOUT_S)
    return Settings(
        tuple(
            _suite(s, timeout_s, f"{where}, suite {n}") for n, s in enumerate(section.get("suites", []), 1)
        ),
        tuple(_override(o, f"{where}, override {n}") for n, o in enumerate(section.get("overrides", []), 1)),
        timeout_s,
        section.get("samples"),
        section.get("share_messages", False),
    )


def suggestion(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f'Did you mean "{close[0]}"?' if close else f"Use one of: {', '.join(known)}."


def _check(value: Any, types: Mapping[str, Any], where: str) -> None:
    if not isinstance(value, dict):
        raise UserError(f"{where} is {value!r:.60}. Make it an object, with keys from: {', '.join(types)}.")
    for key, item in value.items():
        if key not in types:
            raise UserError(f'{where} has an unknown key "{key}". {suggestion(key, types)}')
        numeric = types[key] in (int, NUMBER)
        if not isinstance(item, types[key]) or (numeric and (isinstance(item, bool) or not 0 < item < 1e9)):
            raise UserError(f'{where}: "{key}" is {item!r:.60}. Make it {TYPE_NAMES[types[key]]}.')


def _strings(values: Collection[Any], where: str) -> tuple[str, ...]:
    for value in values:
        if not isinstance(value, str) or "\0" in value:
            raise UserError(f"{where} holds {value!r:.60}, which is not plain text. Put it in quotes.")
    return tuple(values)


def _suite(value: Any, timeout_s: float, where: str) -> Suite:
    value = {"path": value} if isinstance(value, str) else value
    _check(value, SUITE_KEYS, where)
    if sum(bool(value.get(key)) for key in ("path", "module", "binary")) != 1:
        raise UserError(f'{where} needs exactly one of "path", "module" and "binary".')
    _strings(value.get("env", {}).values(), f'{where}: "env"')
    fields = {**value, "args": _strings(value.get("args", ()), f'{where}: "args"')}
    return Suite(timeout_s=fields.pop("timeout", timeout_s), **fields)


def _override(value: Any, where: str) -> Override:
    _check(value, OVERRIDE_KEYS, where)
    fields = {**value, "extras": _strings(value.get("extras", ()), f'{where}: "extras"')}
    _strings(value.get("keep_history", {}).values(), f'{where}: "keep_history"')
    try:
        fields["match"] = re.compile(value.get("match", ""))
    except re.error as error:
        remedy = "In JSON, match a character such as ( literally by writing \\\\(."
        raise UserError(
            f"{where}: {value['match']!r} is not a regular expression: {error}. {remedy}"
        ) from None
    if "direction" in value:
        directions = [str(direction) for direction in Direction]
        given = value["direction"]
        if given.lower() not in directions:
            raise UserError(f'{where}: "direction" is "{given}". {suggestion(given, directions)}')
        fields["direction"] = Direction(given.lower())
    if value.get("threshold", 0) >= 1:
        raise UserError(f'{where}: "threshold" is {value["threshold"]}. It is a fraction: write 0.05 for 5%.')
    return Override(**fields)
