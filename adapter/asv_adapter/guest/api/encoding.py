"""One entry as a BenchmarkEntries message (test_log.proto), where protobuf may not be installed."""

from __future__ import annotations

import math
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # A field's number, name and value. A list of fields is a nested message.
    Field = tuple[int, str, Any]

_ESCAPES = {
    **{code: f"\\{code:03o}" for code in [*range(32), 127]},
    **str.maketrans({"\n": r"\n", "\r": r"\r", "\t": r"\t", '"': r"\"", "'": r"\'", "\\": r"\\"}),
}


def as_binary(entry: dict[str, Any]) -> bytes:
    return _binary(_message(entry))


def as_text(entry: dict[str, Any]) -> str:
    return _text(_message(entry), "")


def _message(entry: dict[str, Any]) -> list[Field]:
    names = ("name", "iters", "cpu_time", "wall_time", "throughput")
    fields = _set_only([(number, name, entry[name]) for number, name in enumerate(names, 1)])
    for key, value in sorted(entry["extras"].items()):
        kind = (2, "string_value", value) if isinstance(value, str) else (1, "double_value", value)
        fields.append((6, "extras", [(1, "key", key), (2, "value", [kind])]))
    for name, value, low, high in entry["metrics"]:
        metric = _set_only([(1, "name", name), (2, "value", value)])
        for number, label, bound in ((3, "min_value", low), (4, "max_value", high)):
            if bound is not None:
                metric.append((number, label, _set_only([(1, "value", bound)])))
        fields.append((7, "metrics", metric))
    return [(1, "entry", fields)]


def _set_only(fields: list[Field]) -> list[Field]:
    """proto3 leaves out a field that has its default. Negative zero is not the default."""
    return [f for f in fields if f[2] or (isinstance(f[2], float) and math.copysign(1, f[2]) < 0)]


def _binary(fields: list[Field]) -> bytes:
    parts = []
    for number, _, value in fields:
        if isinstance(value, float):
            parts.append(struct.pack("<Bd", number << 3 | 1, value))
        elif isinstance(value, int):
            parts.append(_varint(number << 3) + _varint(value % 2**64))
        else:
            body = value.encode() if isinstance(value, str) else _binary(value)
            parts.append(_varint(number << 3 | 2) + _varint(len(body)) + body)
    return b"".join(parts)


def _varint(number: int) -> bytes:
    groups = []
    while number > 127:
        groups.append(number & 127 | 128)
        number >>= 7
    return bytes([*groups, number])


def _text(fields: list[Field], indent: str) -> str:
    lines = []
    for _, name, value in fields:
        if isinstance(value, list):
            lines.append(f"{indent}{name} {{\n{_text(value, indent + '  ')}{indent}}}\n")
        elif isinstance(value, str):
            lines.append(f'{indent}{name}: "{value.translate(_ESCAPES)}"\n')
        elif isinstance(value, float):
            short = f"{value:.15g}"
            lines.append(f"{indent}{name}: {short if float(short) == value else format(value, '.17g')}\n")
        else:
            lines.append(f"{indent}{name}: {value}\n")
    return "".join(lines)
