"""The op view: nodes grouped by their op."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import dropwhile, islice, takewhile

from asv_adapter.profile.model import FREE, Cost, Node, Profile, total_of
from asv_adapter.profile.query import OpRow, OpTable, Query, matches


def op_view(profile: Profile, query: Query) -> OpTable:
    rows = [
        OpRow(op, members, total_of(cost for _, cost in members), FREE)
        for op, members in _groups(profile, query)
    ]
    if query.order_by != "name":
        metric = "defined" if query.order_by == "occurrence" else query.order_by
        rows.sort(key=lambda row: -getattr(row.own, metric))
    table = _accumulated(rows)

    starts = query.start_name_regexes
    started = dropwhile(lambda row: starts and not matches(starts, row.name), table.rows)
    untrimmed = takewhile(lambda row: not matches(query.trim_name_regexes, row.name), started)
    candidates = islice(untrimmed, min(query.max_depth + 1, len(rows)))
    shown = [row for row in candidates if query.shows(row.name, row.cumulative, row.own.defined)]
    return _accumulated(shown) if query.account_displayed_op_only else OpTable(shown, table.total)


def _groups(profile: Profile, query: Query) -> list[tuple[str, list[tuple[Node, Cost]]]]:
    groups = defaultdict(list)
    for node in filter(query.accounts, profile.nodes.values()):
        cost = node.cost(query.step)
        if node.fused_kernel:
            # What was measured is the kernel's: tfprof would show a convolution's time as BiasAdd's.
            groups[node.fused_kernel].append((node, cost._replace(params=0, float_ops=0)))
            cost = Cost(params=cost.params, float_ops=cost.float_ops, defined=1)
        groups[node.op].append((node, cost))
    return sorted(groups.items())


def _accumulated(rows: Sequence[OpRow]) -> OpTable:
    total, summed = FREE, []
    for row in reversed(rows):
        total = total_of((total, row.own))
        summed.append(row._replace(cumulative=total))
    return OpTable(summed[::-1], total)
