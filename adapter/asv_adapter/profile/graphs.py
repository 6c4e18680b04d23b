"""Joins a TensorFlow graph, its traced steps and its op log into a profile, by tfprof's rules."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from asv_adapter.formats.traces import GraphNode, NodeRun, Shape, read_graph, read_op_log, read_run_metadata
from asv_adapter.profile.model import FREE, Cost, Node, Profile, Subject, total_of

# How Grappler and oneDNN name the kernels that stand in for several ops.
FUSION = re.compile("Fused|WithBias|PadWith")


def load_trace(graph: Path, run_metadata: Sequence[Path] = (), op_log: Path | None = None) -> Profile:
    """Each RunMetadata is one step, numbered from 0."""
    nodes = _graph_nodes(read_graph(graph))
    declared = len(nodes)
    devices = set()
    for step, path in enumerate(run_metadata):
        for run in read_run_metadata(path):
            devices.add(run.device)
            if run.name not in nodes:
                if run.name in ("_SOURCE", "RecvTensor") or "MEMCPY" in run.name:
                    continue
                nodes[run.name] = Node(run.name, op=run.name)
            _add_run(nodes[run.name], step, run)
    logged = list(read_op_log(op_log)) if op_log else []
    for entry in logged:
        if node := nodes.get(entry.name):
            node.extra_types += entry.types
            node.float_ops_per_run = entry.float_ops or node.float_ops_per_run

    notes = _fusion_notes(nodes.values())
    if run_metadata and not any(node.steps for node in list(nodes.values())[:declared]):
        notes.append("No node of the graph is in the trace. Check that both come from the same session.")
    if op_log and not any(entry.name in nodes for entry in logged):
        notes.append("The op log names no node of the graph, so float_ops are 0.")
    if any("gpu" in device for device in devices) and not any("stream:all" in device for device in devices):
        notes.append("The trace has a GPU but no stream:all device, so accelerator times are missing.")
    return Profile(Subject.OPS, nodes, len(run_metadata), tuple(notes))


def _graph_nodes(definitions: Iterable[GraphNode]) -> dict[str, Node]:
    by_name: dict[str, GraphNode] = {}
    for definition in definitions:
        by_name.setdefault(definition.name, definition)

    def shape_of(tensor: str) -> Shape:
        name, _, output = tensor.removeprefix("^").partition(":")
        shapes = by_name[name].output_shapes if name in by_name else ()
        index = int(output) if output.isdecimal() and len(output) < 10 else 0
        return shapes[index] if index < len(shapes) else ()

    return {
        name: Node(name, node.op, shape=node.shape, input_shapes=tuple(map(shape_of, node.inputs)))
        for name, node in by_name.items()
    }


@cache
def _schedules_ops(device: str) -> bool:
    return bool(re.search(r"/(device:)?[cg]pu:\d+\Z", device))


def _add_run(node: Node, step: int, run: NodeRun) -> None:
    micros = max(1, run.micros)
    cost = FREE
    if _schedules_ops(run.device):
        if node.device not in ("", run.device):
            return  # As in tfprof, a node belongs to the first device that ran it.
        node.device = run.device
        cost = Cost(
            bytes=run.bytes,
            peak_bytes=run.peak_bytes,
            residual_bytes=run.residual_bytes,
            output_bytes=run.output_bytes,
            micros=micros,
            cpu_micros=micros,
            runs=1,
        )
        if FUSION.search(run.kernel) and not FUSION.search(node.op):
            node.fused_kernel = run.kernel
    elif "stream:all" in run.device:
        cost = Cost(micros=micros, accelerator_micros=micros)
    if not run.started:
        cost = FREE
    node.steps[step] = total_of((node.steps[step], cost)) if step in node.steps else cost


def _fusion_notes(nodes: Iterable[Node]) -> list[str]:
    examples = {node.fused_kernel: node.name for node in nodes if node.fused_kernel}
    return [
        f"Nodes such as {name} ran as {kernel}, so their time and memory include the ops fused into them."
        for kernel, name in examples.items()
    ]


def side_by_side(traces: Mapping[str, Profile]) -> Profile:
    """One profile in which each trace is a top scope."""
    nodes = {
        f"{label}/{name}": replace(node, name=f"{label}/{name}")
        for label, trace in traces.items()
        for name, node in trace.nodes.items()
    }
    notes = {note: None for trace in traces.values() for note in trace.notes}
    return Profile(Subject.OPS, nodes, max(trace.step_count for trace in traces.values()), tuple(notes))
