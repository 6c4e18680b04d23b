"""TensorFlow's BenchmarkEntries message: to and from records, and its three encodings."""

import json
import math
import struct
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from google.protobuf import text_format, unknown_fields
from google.protobuf.message import DecodeError

from asv_adapter.formats.descriptors import message_class
from asv_adapter.formats.document import FormatError
from asv_adapter.records import Entry, Metric

BENCHMARK_ENTRIES = "tensorflow.BenchmarkEntries"

_double = struct.Struct("<d").pack
_ZERO = _double(0.0)


def from_message(message: Any) -> list[Entry]:
    """The records of a BenchmarkEntries message, of our class or TensorFlow's."""
    return [
        Entry(
            entry.name,
            entry.iters,
            entry.cpu_time,
            entry.wall_time,
            entry.throughput,
            {
                key: value.double_value if value.HasField("double_value") else value.string_value
                for key, value in sorted(entry.extras.items())
            },
            tuple(
                Metric(
                    metric.name,
                    metric.value,
                    metric.min_value.value if metric.HasField("min_value") else None,
                    metric.max_value.value if metric.HasField("max_value") else None,
                )
                for metric in entry.metrics
            ),
        )
        for entry in message.entry
    ]


def parse_binary(data: bytes) -> list[Entry]:
    """The entries of a binary BenchmarkEntries, such as a TEST_REPORT_FILE_PREFIX file."""
    return from_message(decode(BENCHMARK_ENTRIES, data))


def decode(full_name: str, data: bytes) -> Any:
    """Parse strictly: protobuf itself takes almost any other message for one with unknown fields."""
    try:
        message = message_class(full_name).FromString(data)
        entries = getattr(message, "entries", message)
        if not any(len(unknown_fields.UnknownFieldSet(part)) for part in (message, entries, *entries.entry)):
            return message
    except DecodeError:
        pass
    raise FormatError(
        f"it is cut short, or is not a binary {full_name.partition('.')[2]}. Check what wrote it."
    )


def to_binary(entries: Iterable[Entry]) -> bytes:
    """Encode by hand: filling in messages field by field takes several times as long."""
    return b"".join([_delimited(b"\x0a", _entry_bytes(entry)) for entry in entries])


def to_message(entries: Iterable[Entry]) -> Any:
    return message_class(BENCHMARK_ENTRIES).FromString(to_binary(entries))


def to_text(entries: Iterable[Entry]) -> bytes:
    return text_format.MessageToString(to_message(entries), as_utf8=True).encode()


def to_json(entries: Iterable[Entry]) -> bytes:
    return dump_json(json_object(entries))


def dump_json(message: dict[str, Any]) -> bytes:
    return utf8(json.dumps(message, ensure_ascii=False, allow_nan=False) + "\n")


def utf8(text: str) -> bytes:
    """A stored name or traceback may hold a lone surrogate, which no proto can."""
    return text.encode(errors="replace")


def json_object(entries: Iterable[Entry]) -> dict[str, Any]:
    """What `json_format.MessageToDict` gives, at a fraction of its cost."""
    objects = [_entry_object(entry) for entry in entries]
    return {"entry": objects} if objects else {}


def _entry_object(entry: Entry) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": entry.name} if entry.name else {}
    if entry.iters:
        fields["iters"] = str(entry.iters)
    for key, value in zip(("cpuTime", "wallTime", "throughput"), entry[2:5], strict=True):
        if _double(value) != _ZERO:
            fields[key] = _json_double(value)
    if entry.extras:
        fields["extras"] = {
            key: {"stringValue": extra} if isinstance(extra, str) else {"doubleValue": _json_double(extra)}
            for key, extra in sorted(entry.extras.items())
        }
    if entry.metrics:
        fields["metrics"] = [_metric_object(metric) for metric in entry.metrics]
    return fields


def _metric_object(metric: Metric) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": metric.name} if metric.name else {}
    if _double(metric.value) != _ZERO:
        fields["value"] = _json_double(metric.value)
    for key, bound in (("minValue", metric.min_value), ("maxValue", metric.max_value)):
        if bound is not None:
            fields[key] = _json_double(bound)
    return fields


def _json_double(value: float) -> float | str:
    return float(value) if math.isfinite(value) else json.dumps(value)


# In what follows, a byte such as \x19 is a field's tag: its number times 8, plus its wire type.


def _entry_bytes(entry: Entry) -> bytes:
    name, iters, cpu_time, wall_time, throughput, extras, metrics = entry
    parts = [
        _name_field(name),
        b"\x10" + _varint(iters) if iters else b"",
        _double_field(b"\x19", cpu_time),
        _double_field(b"\x21", wall_time),
        _double_field(b"\x29", throughput),
    ]
    for key in sorted(extras):
        extra = extras[key]
        parts.append(
            _text_extra(key, extra) if isinstance(extra, str) else _number_extra(key) + _double(extra)
        )
    for metric in metrics:
        fields = _name_field(metric.name) + _double_field(b"\x11", metric.value)
        for tag, bound in ((b"\x1a", metric.min_value), (b"\x22", metric.max_value)):
            if bound is not None:
                fields += _delimited(tag, _double_field(b"\x09", bound))
        parts.append(_delimited(b"\x3a", fields))
    return b"".join(parts)


def _double_field(tag: bytes, value: float) -> bytes:
    packed = _double(value)
    return b"" if packed == _ZERO else tag + packed


@lru_cache(maxsize=1 << 14)
def _name_field(name: str) -> bytes:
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
