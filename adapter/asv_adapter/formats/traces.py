"""TensorFlow's GraphDef, RunMetadata and OpLog files, binary or text."""

import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import text_format
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from asv_adapter.errors import UserError
from asv_adapter.formats.descriptors import message_class

MOST_BYTES = 2**31 - 1  # Protobuf's own limit.
MOST_SCOPES = 100
KERNEL = re.compile(r" = (\w+)\(")

Shape = tuple[int, ...]
"""As tfprof has it: a scalar is (1,), an unknown rank is () and an unknown size is -1."""


class GraphNode(NamedTuple):
    name: str
    op: str
    inputs: tuple[str, ...]
    shape: Shape
    output_shapes: tuple[Shape, ...]


class NodeRun(NamedTuple):
    name: str
    device: str
    kernel: str
    started: bool
    micros: int
    bytes: int
    peak_bytes: int
    residual_bytes: int
    output_bytes: int


class LogEntry(NamedTuple):
    name: str
    float_ops: int
    types: tuple[str, ...]


def read_graph(path: Path) -> Iterator[GraphNode]:
    nodes = _parse(path, "GraphDef").node
    if not nodes or not all(node.name and node.op for node in nodes):
        raise UserError(
            f"{path} is not a GraphDef: it holds no nodes, or one without a name or an op. "
            "Save the graph with graph.as_graph_def(add_shapes=True)."
        )
    for node in nodes:
        shape, outputs = node.attr.get("shape"), node.attr.get("_output_shapes")
        yield GraphNode(
            _checked(node.name, path),
            node.op,
            tuple(node.input),
            _shape(shape.shape) if shape is not None and shape.HasField("shape") else (),
            tuple(map(_shape, outputs.list.shape)) if outputs is not None else (),
        )


def read_run_metadata(path: Path) -> Iterator[NodeRun]:
    devices = _parse(path, "RunMetadata").step_stats.dev_stats
    if not any(device.node_stats for device in devices):
        raise UserError(
            f"{path} holds no step statistics. Give a RunMetadata from a run with "
            "RunOptions(trace_level=RunOptions.FULL_TRACE)."
        )
    for device in devices:
        device_name = device.device.lower()
        for stats in device.node_stats:
            yield _node_run(stats, device_name, path)


def read_op_log(path: Path) -> Iterator[LogEntry]:
    entries = _parse(path, "OpLogProto").log_entries
    # A binary GraphDef parses as an op log too, with its op where float_ops should be.
    strays: Any = UnknownFieldSet(entries[0]) if entries else ()
    if any(field.field_number == 2 for field in strays):
        raise UserError(f"{path} is not an op log. Write one with tf.compat.v1.profiler.write_op_log.")
    for entry in entries:
        yield LogEntry(entry.name, entry.float_ops, tuple(entry.types))


def _parse(path: Path, message_name: str) -> Any:
    if path.stat().st_size > MOST_BYTES:
        raise UserError(f"{path} is larger than 2 GiB, protobuf's limit. Save it without constants' values.")
    content = path.read_bytes()
    message = message_class(f"asv_adapter.profile.{message_name}")
    # Neither form has a signature. Like tfprof, try text first: binary fails it within a few bytes.
    try:
        return text_format.Parse(content.decode("utf-8-sig"), message(), allow_unknown_field=True)
    except UnicodeDecodeError:
        as_text = "not UTF-8"
    except RecursionError:
        as_text = "nested too deeply"
    except text_format.ParseError as error:
        as_text = textwrap.shorten(ascii(str(error))[1:-1], 160)
    try:
        return message.FromString(content)
    except DecodeError:
        raise UserError(
            f"{path} is neither a binary nor a text {message_name} (as text: {as_text}). "
            "Check that the file is whole and that it was given to the right option."
        ) from None


def _checked(name: str, path: Path) -> str:
    if name.count("/") > MOST_SCOPES:
        raise UserError(f"{path}: {name[:60]}... lies more than {MOST_SCOPES} scopes deep. Use fewer scopes.")
    return name


def _shape(shape: Any) -> Shape:
    return tuple([dim.size for dim in shape.dim]) or (() if shape.unknown_rank else (1,))


def _node_run(stats: Any, device: str, path: Path) -> NodeRun:
    residual = stats.memory_stats.persistent_memory_size
    requested = peak = residual + stats.memory_stats.temp_memory_size
    for memory in stats.memory:
        requested += memory.total_bytes
        peak += memory.peak_bytes
        residual += memory.live_bytes
    output = 0
    for tensor in stats.output:
        allocation = tensor.tensor_description.allocation_description
        output += max(allocation.requested_bytes, allocation.allocated_bytes)
    kernel = KERNEL.search(stats.timeline_label)
    return NodeRun(
        _checked(stats.node_name.partition(":")[0], path),
        device,
        kernel[1] if kernel else "",
        stats.all_start_micros > 0,
        stats.op_end_rel_micros,
        requested,
        peak,
        residual,
        output,
    )
