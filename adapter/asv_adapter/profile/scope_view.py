"""The scope view: nodes as a tree, by the slashes in their names."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from asv_adapter.profile.model import FREE, Cost, Node, Profile, total_of
from asv_adapter.profile.query import METRICS, Query, ScopeRow, matches

ROOT = "_TFProfRoot"
INVENTED = "_kTFScopeParent"


def scope_view(profile: Profile, query: Query) -> ScopeRow:
    top = _accounted_tree(profile, query)
    root = _row(Node(ROOT, INVENTED), False, FREE, top)
    root.children = list(_starts(top, query))
    return _with_shown_children(root, query, depth=1)


def _row(node: Node, accounted: bool, own: Cost, children: list[ScopeRow]) -> ScopeRow:
    # tfprof adds an unaccounted ancestor's own cost too, though it prints `--` for it.
    counted = own if accounted else FREE
    total = total_of([counted, *(child.total for child in children)]) if children else counted
    return ScopeRow(node, accounted, own, total, children)


def _accounted_tree(profile: Profile, query: Query) -> list[ScopeRow]:
    nodes = dict(profile.nodes)
    names_under: dict[str | None, list[str]] = defaultdict(list)
    for name in profile.nodes:
        while True:
            parent, slash, _ = name.rpartition("/")
            names_under[parent if slash else None].append(name)
            if not slash or parent in nodes:
                break
            nodes[parent] = Node(parent, INVENTED)
            name = parent

    def rows_under(parent: str | None) -> list[ScopeRow]:
        rows = []
        for name in sorted(names_under.get(parent, ())):
            node, children = nodes[name], rows_under(name)
            accounted = query.accounts(node)
            if accounted or children:
                rows.append(_row(node, accounted, node.cost(query.step), children))
        return rows

    return rows_under(None)


def _starts(rows: Iterable[ScopeRow], query: Query) -> Iterator[ScopeRow]:
    for row in rows:
        if matches(query.start_name_regexes, row.node.name):
            yield row
        else:
            yield from _starts(row.children, query)


def _shown_below(parent: ScopeRow, query: Query, depth: int) -> list[ScopeRow]:
    if depth >= query.max_depth or matches(query.trim_name_regexes, parent.node.name):
        return []
    shown = []
    for row in parent.children:
        # tfprof tests the minimum bytes and times against totals, and the rest against the node alone.
        tested = Cost._make((row.own.params, row.own.float_ops, *row.total[2:]))
        if query.shows(row.node.name, tested, row.own.runs):
            shown.append(_with_shown_children(row, query, depth + 1))
        else:
            shown += _shown_below(row, query, depth + 1)
    return shown


def _with_shown_children(row: ScopeRow, query: Query, depth: int) -> ScopeRow:
    children = _shown_below(row, query, depth)
    if query.order_by in METRICS:
        children.sort(key=lambda child: -getattr(child.total, query.order_by))
    else:
        children.sort(key=lambda child: child.node.name)
    if query.account_displayed_op_only:
        return _row(row.node, row.accounted, row.own, children)
    row.children = children
    return row
