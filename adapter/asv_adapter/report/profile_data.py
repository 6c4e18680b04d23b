"""The scope and op views for other programs: JSON and Chrome traces."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from asv_adapter.formats.chrome_trace import Span, chrome_trace
from asv_adapter.profile.model import Node, Profile
from asv_adapter.profile.query import OpRow, OpTable, ScopeRow

VERSION = 1


def as_json(view: ScopeRow | OpTable, profile: Profile) -> str:
    """Every column is there, whichever were selected."""
    body: dict[str, Any]
    if isinstance(view, ScopeRow):
        body = {"view": "scope", "root": _scope(view)}
    else:
        body = {"view": "op", "total": view.total._asdict(), "rows": [_op(row) for row in view.rows]}
    return json.dumps({"version": VERSION, "subject": profile.subject, "notes": profile.notes, **body}) + "\n"


def _node(node: Node) -> dict[str, Any]:
    return {
        "name": node.name,
        "op": node.op,
        "op_types": sorted(node.types),
        "device": node.device,
        "shape": node.shape or None,
        "input_shapes": [shape or None for shape in node.input_shapes],
    }


def _scope(row: ScopeRow) -> dict[str, Any]:
    return {
        **_node(row.node),
        "own": row.own._asdict() if row.accounted else None,
        "total": row.total._asdict(),
        "children": [_scope(child) for child in row.children],
    }


def _op(row: OpRow) -> dict[str, Any]:
    return {
        "name": row.name,
        "own": row.own._asdict(),
        "cumulative": row.cumulative._asdict(),
        "nodes": [{**_node(node), "own": cost._asdict()} for node, cost in row.members],
    }


def as_chrome_trace(view: ScopeRow | OpTable, title: str) -> str:
    """A flame graph of the rows shown: spans are as long as their totals and lie end to end."""
    if isinstance(view, ScopeRow):
        rows = [view]
    else:
        rows = [
            ScopeRow(
                Node(row.name, row.name),
                True,
                row.own,
                row.own,
                [ScopeRow(node, True, cost, cost, []) for node, cost in row.members],
            )
            for row in view.rows
        ]
    return chrome_trace(title, _spans(rows, 0))


def _spans(rows: Sequence[ScopeRow], start: int) -> Iterator[Span]:
    for row in rows:
        if row.total.micros:
            yield Span(row.node.name, row.node.op, start, row.total.micros)
            yield from _spans(row.children, start)
            start += row.total.micros
