"""BenchmarkEntries in protobuf's binary encoding. Filling in messages takes several times as long.

A byte such as \\x19 is a field's tag: its number times 8, plus its wire type.
"""

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache

from asv_adapter.records import Entry

Stamp = Callable[[int, Sequence[float]], bytes]

_double = struct.Struct("<d").pack
_ZERO = bytes(8)
_BLANK = b"\xfe" * 8  # Never part of UTF-8.
BLANK: float = struct.unpack("<d", _BLANK)[0]


def utf8(text: str) -> bytes:
    """A stored name or traceback may hold a lone surrogate, which no proto can."""
    return text.encode(errors="replace")


def is_set(value: float) -> bool:
    """proto3 leaves out 0.0, but not -0.0."""
    return _double(value) != _ZERO


def encode(entry: Entry) -> bytes:
    """A message of one entry. Such messages can be joined."""
    body = _body(entry)
    return _opening(entry.name, entry.iters, len(body)) + body


def stamp(form: Entry) -> Stamp:
    """A faster `encode` for entries that differ from `form` only in iters and where it has BLANK.

    It takes the numbers in the order of their fields. None may be a zero that the proto leaves out.
    """
    body = _body(form)
    fixed = body.split(_BLANK)
    pack = struct.Struct("<" + "d".join(f"{len(part)}s" for part in fixed)).pack
    arguments: list[bytes | float] = [b""] * (2 * len(fixed) - 1)
    arguments[::2] = fixed
    name, size = form.name, len(body)

    def fill_in(iters: int, numbers: Sequence[float]) -> bytes:
        filled = arguments.copy()
        filled[1::2] = numbers
        return _opening(name, iters, size) + pack(*filled)

    return fill_in


@lru_cache(maxsize=1 << 14)
def _opening(name: str, iters: int, body_size: int) -> bytes:
    head = _name(name) + (b"\x10" + _varint(iters) if iters else b"")
    return b"\x0a" + _varint(len(head) + body_size) + head


def _body(entry: Entry) -> bytes:
    parts = list(map(_double_field, (b"\x19", b"\x21", b"\x29"), entry[2:5]))
    for key, extra in entry.extras.items():
        parts.append(
            _text_extra(key, extra) if isinstance(extra, str) else _number_extra(key) + _double(extra)
        )
    for metric in entry.metrics:
        fields = _name(metric.name) + _double_field(b"\x11", metric.value)
        for tag, bound in ((b"\x1a", metric.min_value), (b"\x22", metric.max_value)):
            if bound is not None:
                fields += _delimited(tag, _double_field(b"\x09", bound))
        parts.append(_delimited(b"\x3a", fields))
    return b"".join(parts)


def _double_field(tag: bytes, value: float) -> bytes:
    return tag + _double(value) if is_set(value) else b""


@lru_cache(maxsize=1 << 14)
def _name(name: str) -> bytes:
    return _delimited(b"\x0a", utf8(name)) if name else b""


@lru_cache(maxsize=1 << 14)
def _text_extra(key: str, text: str) -> bytes:
    return _extra(key, _delimited(b"\x12", utf8(text)))


@lru_cache(maxsize=1 << 10)
def _number_extra(key: str) -> bytes:
    """All of the field but the number, which comes last."""
    return _extra(key, b"\x09" + _ZERO).removesuffix(_ZERO)


def _extra(key: str, value: bytes) -> bytes:
    return _delimited(b"\x32", _delimited(b"\x0a", utf8(key)) + _delimited(b"\x12", value))


def _delimited(tag: bytes, payload: bytes) -> bytes:
    return tag + _varint(len(payload)) + payload


@lru_cache(maxsize=1 << 12)
def _varint(number: int) -> bytes:
    if not -(1 << 63) <= number < 1 << 63:
        raise ValueError(f"{number} does not fit in 64 bits")
    number &= (1 << 64) - 1
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])
