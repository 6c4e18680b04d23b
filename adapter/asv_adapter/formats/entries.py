"""TensorFlow's BenchmarkEntries message: to and from records, and its three encodings."""

import json
from collections.abc import Iterable
from typing import Any

from google.protobuf import json_format, text_format, unknown_fields
from google.protobuf.message import DecodeError

from asv_adapter.formats import wire
from asv_adapter.formats.descriptors import message_class
from asv_adapter.formats.document import FormatError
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
    return text_format.MessageToString(to_message(entries), as_utf8=True).encode()


def to_json(entries: Iterable[Entry]) -> bytes:
    return dump_json(json_object(entries))


def dump_json(message: dict[str, Any]) -> bytes:
    return (json.dumps(message, ensure_ascii=False, allow_nan=False) + "\n").encode()


def json_object(entries: Iterable[Entry]) -> dict[str, Any]:
    fields = json_format.MessageToDict(to_message(entries))
    for entry in fields.get("entry", ()):
        if "extras" in entry:
            # protobuf's order for a map varies from process to process.
            entry["extras"] = dict(sorted(entry["extras"].items()))
    return fields
