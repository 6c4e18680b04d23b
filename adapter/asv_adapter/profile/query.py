"""tfprof's options, and the rows that a view returns for them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from asv_adapter.profile.model import Cost, Node

METRICS = Cost._fields[:9]
COLUMNS = (*METRICS, "device", "op_types", "occurrence", "input_shapes")
ORDERS = ("name", *METRICS, "occurrence")

Patterns = tuple[re.Pattern[str], ...]
EVERYTHING: Patterns = (re.compile(".*", re.DOTALL),)


def matches(patterns: Patterns, text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in patterns)


@dataclass(frozen=True)
class Query:
    select: tuple[str, ...] = ("params",)
    order_by: str = "name"
    max_depth: int = 10
    step: int = -1
    minimums: Mapping[str, int] = field(default_factory=dict)
    """By metric, or `occurrence`."""
    account_type_regexes: Patterns = EVERYTHING
    start_name_regexes: Patterns = EVERYTHING
    trim_name_regexes: Patterns = ()
    show_name_regexes: Patterns = EVERYTHING
    hide_name_regexes: Patterns = ()
    account_displayed_op_only: bool = False

    def accounts(self, node: Node) -> bool:
        return any(matches(self.account_type_regexes, name) for name in node.types)

    def shows(self, name: str, cost: Cost, occurrence: int) -> bool:
        return (
            all(
                (occurrence if metric == "occurrence" else getattr(cost, metric)) >= least
                for metric, least in self.minimums.items()
            )
            and matches(self.show_name_regexes, name)
            and not matches(self.hide_name_regexes, name)
        )


@dataclass(slots=True)
class ScopeRow:
    node: Node
    accounted: bool
    own: Cost
    total: Cost
    children: list["ScopeRow"]

    def walk(self) -> Iterator[tuple[int, "ScopeRow"]]:
        pending = [(0, self)]
        while pending:
            level, row = pending.pop()
            yield level, row
            pending += [(level + 1, child) for child in reversed(row.children)]


class OpRow(NamedTuple):
    name: str
    members: list[tuple[Node, Cost]]
    own: Cost
    cumulative: Cost
    """This row and all later ones."""


class OpTable(NamedTuple):
    rows: list[OpRow]
    total: Cost
