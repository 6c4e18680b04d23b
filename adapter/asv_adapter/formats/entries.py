"""TensorFlow's BenchmarkEntries message: to and from records, and its three encodings."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from google.protobuf import text_encoding, unknown_fields
from google.protobuf.message import DecodeError

from asv_adapter.formats import wire
from asv_adapter.formats.descriptors import message_class
from asv_adapter.formats.document import FormatError
from asv_adapter.formats.wire import is_set, utf8
from asv_adapter.records import Entry, Metric

BENCHMARK_ENTRIES = "tensorflow.BenchmarkEntries"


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
    return b"".join(map(wire.encode, entries))


def to_message(entries: Iterable[Entry]) -> Any:
    return message_class(BENCHMARK_ENTRIES).FromString(to_binary(entries))


def to_text(entries: Iterable[Entry]) -> bytes:
    """What `text_format.MessageToString` gives, at a fraction of its cost."""
    return utf8("".join(itertools.chain.from_iterable(map(_entry_text, entries))))


def _entry_text(entry: Entry) -> Iterator[str]:
    yield "entry {\n"
    if entry.name:
        yield f"  name: {_quoted(entry.name)}\n"
    if entry.iters:
        yield f"  iters: {entry.iters}\n"
    for key, value in zip(Entry._fields[2:5], entry[2:5], strict=True):
        if is_set(value):
            yield f"  {key}: {float(value)}\n"
    for key, extra in sorted(entry.extras.items()):
        field = (
            f"string_value: {_quoted(extra)}" if isinstance(extra, str) else f"double_value: {float(extra)}"
        )
        key_line = f"    key: {_quoted(key)}\n" if key else ""
        yield f"  extras {{\n{key_line}    value {{\n      {field}\n    }}\n  }}\n"
    for metric in entry.metrics:
        yield "  metrics {\n"
        if metric.name:
            yield f"    name: {_quoted(metric.name)}\n"
        yield _value_line("    ", metric.value)
        for key, bound in (("min_value", metric.min_value), ("max_value", metric.max_value)):
            if bound is not None:
                yield f"    {key} {{\n{_value_line('      ', bound)}    }}\n"
        yield "  }\n"
    yield "}\n"


def _value_line(indent: str, value: float) -> str:
    return f"{indent}value: {float(value)}\n" if is_set(value) else ""


@lru_cache(maxsize=1 << 14)
def _quoted(text: str) -> str:
    return f'"{text_encoding.CEscape(utf8(text), as_utf8=True)}"'


def to_json(entries: Iterable[Entry]) -> bytes:
    return dump_json(json_object(entries))


def dump_json(message: dict[str, Any]) -> bytes:
    return utf8(json.dumps(message, ensure_ascii=False, allow_nan=False) + "\n")


def json_object(entries: Iterable[Entry]) -> dict[str, Any]:
    """What `json_format.MessageToDict` gives, at a fraction of its cost."""
    objects = [_entry_object(entry) for entry in entries]
    return {"entry": objects} if objects else {}


def _entry_object(entry: Entry) -> dict[str, Any]:
    fields: dict[str, Any] = {"name": entry.name} if entry.name else {}
    if entry.iters:
        fields["iters"] = str(entry.iters)
    for key, value in zip(("cpuTime", "wallTime", "throughput"), entry[2:5], strict=True):
        if is_set(value):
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
    if is_set(metric.value):
        fields["value"] = _json_double(metric.value)
    for key, bound in (("minValue", metric.min_value), ("maxValue", metric.max_value)):
        if bound is not None:
            fields[key] = _json_double(bound)
    return fields


def _json_double(value: float) -> float | str:
    return float(value) if math.isfinite(value) else json.dumps(value)
