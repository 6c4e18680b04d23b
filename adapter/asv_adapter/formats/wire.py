"""BenchmarkEntries in protobuf's binary encoding. Filling in messages takes several times as long.

A byte such as \\x19 is a field's tag: its number times 8, plus its wire type.
"""

import itertools
import operator
import struct
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from asv_adapter.records import Entry, Metric

_double = struct.Struct("<d").pack
_ZERO = bytes(8)


class Form(NamedTuple):
    """The bytes that all entries of one series share."""

    name: bytes
    extras: bytes
    before_value: bytes
    value_comes_first: bool


def utf8(text: str) -> bytes:
    """A stored name or traceback may hold a lone surrogate, which no proto can."""
    return text.encode(errors="replace")


def is_set(value: float) -> bool:
    """proto3 leaves out 0.0, but not -0.0."""
    return _double(value) != _ZERO


def encode(entry: Entry) -> bytes:
    """A message of one entry. Such messages can be joined."""
    payload = _name(entry.name) + _iters(entry.iters) + _body(entry)
    return _opening(len(payload)) + payload


def form(name: str, extras: Mapping[str, float | str], metric: str | None) -> Form:
    """For entries whose value is the given metric, or else their wall_time."""
    metrics = () if metric is None else (Metric(metric, 1.0),)
    before_value = _body(Entry("", wall_time=float(not metrics), metrics=metrics))[: -len(_ZERO)]
    return Form(_name(name), _body(Entry("", extras=extras)), before_value, metric is None)


def encode_columns(
    forms: Iterable[Form],
    iters: Iterable[int],
    values: Iterable[float],
    extras: Mapping[str, Sequence[float | None]],
) -> list[bytes]:
    """What `encode` gives for each entry, several times faster. No value may be zero."""
    counts, numbers = map(_iters, iters), map(_double, values)
    payloads = [
        b"".join(
            (name, count, before, number, fixed, more)
            if first
            else (name, count, fixed, more, before, number)
        )
        for (name, fixed, before, first), count, number, more in zip(
            forms, counts, numbers, _number_extras(extras), strict=False
        )
    ]
    return list(map(operator.add, map(_opening, map(len, payloads)), payloads))


def _number_extras(columns: Mapping[str, Sequence[float | None]]) -> Iterable[bytes]:
    """Each row's fields. Rows with a gap are packed with a stand-in, and then mended."""
    if not columns:
        return itertools.repeat(b"")
    prefixes = list(map(_number_extra, columns))
    pack = struct.Struct("<" + "".join(f"{len(prefix)}sd" for prefix in prefixes)).pack
    arguments: list[Iterable[object]] = []
    gaps: set[int] = set()
    for prefix, column in zip(prefixes, columns.values(), strict=True):
        filled = column
        if not all(column):
            gaps.update([index for index, number in enumerate(column) if number is None])
            filled = [0.0 if number is None else number for number in column]
        arguments += itertools.repeat(prefix), filled
    rows = list(map(pack, *arguments))
    for index in gaps:
        cells = zip(prefixes, columns.values(), strict=True)
        rows[index] = b"".join(
            [prefix + _double(x) for prefix, column in cells if (x := column[index]) is not None]
        )
    return rows


@lru_cache(maxsize=1 << 12)
def _opening(size: int) -> bytes:
    return b"\x0a" + _varint(size)


@lru_cache(maxsize=1 << 12)
def _iters(count: int) -> bytes:
    return b"\x10" + _varint(count) if count else b""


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
