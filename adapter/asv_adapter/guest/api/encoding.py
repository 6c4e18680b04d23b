"""One entry as a BenchmarkEntries message (test_log.proto), where protobuf may not be installed.

proto3 leaves out a field that has its default value, unless it is in a map or a oneof.
"""

from __future__ import annotations

import math
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_DOUBLES = ((3, "cpu_time"), (4, "wall_time"), (5, "throughput"))
_ESCAPES = {
    **{code: f"\\{code:03o}" for code in [*range(32), 127]},
    **str.maketrans({"\n": r"\n", "\r": r"\r", "\t": r"\t", '"': r"\"", "'": r"\'", "\\": r"\\"}),
}
_pack_double = struct.Struct("<Bd").pack


def as_binary(entry: dict[str, Any]) -> bytes:
    parts = [_delimited(1, entry["name"].encode())] if entry["name"] else []
    if entry["iters"]:
        parts.append(b"\x10" + _varint(entry["iters"] % 2**64))
    for number, field in _DOUBLES:
        parts.append(_double(number, entry[field]))
    for key, value in sorted(entry["extras"].items()):
        kind = _delimited(2, value.encode()) if isinstance(value, str) else _pack_double(1 << 3 | 1, value)
        parts.append(_delimited(6, _delimited(1, key.encode()) + _delimited(2, kind)))
    for name, value, low, high in entry["metrics"]:
        metric = (_delimited(1, name.encode()) if name else b"") + _double(2, value)
        if low is not None:
            metric += _delimited(3, _double(1, low))
        if high is not None:
            metric += _delimited(4, _double(1, high))
        parts.append(_delimited(7, metric))
    return _delimited(1, b"".join(parts))


def as_text(entry: dict[str, Any]) -> str:
    lines = ["entry {"]
    if entry["name"]:
        lines.append(f"  name: {_quoted(entry['name'])}")
    if entry["iters"]:
        lines.append(f"  iters: {entry['iters']}")
    for _, field in _DOUBLES:
        if _is_set(entry[field]):
            lines.append(f"  {field}: {_digits(entry[field])}")
    for key, value in sorted(entry["extras"].items()):
        kind = (
            f"string_value: {_quoted(value)}" if isinstance(value, str) else f"double_value: {_digits(value)}"
        )
        lines.append(f"  extras {{\n    key: {_quoted(key)}\n    value {{\n      {kind}\n    }}\n  }}")
    for name, value, low, high in entry["metrics"]:
        lines.append("  metrics {")
        if name:
            lines.append(f"    name: {_quoted(name)}")
        if _is_set(value):
            lines.append(f"    value: {_digits(value)}")
        for field, bound in (("min_value", low), ("max_value", high)):
            if bound is not None:
                wrapped = f"      value: {_digits(bound)}\n" if _is_set(bound) else ""
                lines.append(f"    {field} {{\n{wrapped}    }}")
        lines.append("  }")
    lines.append("}\n")
    return "\n".join(lines)


def _is_set(value: float) -> bool:
    return value != 0 or math.copysign(1, value) < 0


def _double(number: int, value: float) -> bytes:
    return _pack_double(number << 3 | 1, value) if _is_set(value) else b""


def _delimited(number: int, body: bytes) -> bytes:
    if len(body) < 128:
        return b"%c%c%b" % (number << 3 | 2, len(body), body)
    return b"%c%b%b" % (number << 3 | 2, _varint(len(body)), body)


def _varint(number: int) -> bytes:
    groups = []
    while number > 127:
        groups.append(number & 127 | 128)
        number >>= 7
    return bytes([*groups, number])


def _digits(value: float) -> str:
    """As protobuf prints a double: 15 digits, or 17 where those would not read back the same."""
    short = f"{value:.15g}"
    return short if float(short) == value else f"{value:.17g}"


def _quoted(text: str) -> str:
    plain = text.isprintable() and "'" not in text and '"' not in text and "\\" not in text
    return f'"{text if plain else text.translate(_ESCAPES)}"'
