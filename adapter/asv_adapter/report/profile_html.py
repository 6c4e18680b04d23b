"""The scope and op views as a page."""

import heapq
from collections.abc import Callable, Sequence

from markupsafe import Markup

from asv_adapter.profile.model import Cost, Profile
from asv_adapter.profile.query import METRICS, OpTable, Query, ScopeRow
from asv_adapter.report import page
from asv_adapter.report.profile_text import (
    LEGENDS,
    OP_COLUMNS,
    OP_LEGENDS,
    columns_of,
    format_metric,
    op_cell,
    scope_cell,
)

MOST_BARS = 12
LONGEST_LABEL = 48


def bar_chart(
    bars: Sequence[tuple[str, float]], write: Callable[[float], str], title: str, colour: str
) -> Markup:
    """The first bar is at the top. Those below zero are green."""
    if not any(value for _, value in bars):
        return Markup()
    values = [value for _, value in bars]
    labels = [name if len(name) <= LONGEST_LABEL else "…" + name[1 - LONGEST_LABEL :] for name, _ in bars]
    drawing = page.figure(0.6 + 0.28 * len(bars))
    axes = drawing.subplots()
    drawn = axes.barh(
        range(len(bars)), values, color=[page.GREEN if value < 0 else colour for value in values]
    )
    axes.bar_label(drawn, [write(value) for value in values], padding=4)
    axes.set_yticks(range(len(bars)), labels, parse_math=False)
    axes.set_title(title, loc="left", color=page.GREY)
    axes.axvline(0, color=page.GREY, linewidth=0.8)
    span = max(0, *values) - min(0, *values)
    axes.set_xlim(min(0, *values) - (0.15 * span if min(values) < 0 else 0), max(0, *values) + 0.15 * span)
    axes.set(xticks=[], ylim=(len(bars) - 0.4, -0.6))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return page.inline_svg(drawing)


def as_page(view: ScopeRow | OpTable, profile: Profile, query: Query, title: str) -> str:
    if isinstance(view, ScopeRow):
        columns, legends = columns_of(query.select, profile.subject), LEGENDS
        rows = [
            (level, row.node.name, [scope_cell(row, column) for column in columns])
            for level, row in view.walk()
        ]
        costs = [(row.node.name, row.own) for _, row in view.walk() if row.accounted]
        key = "Each cell gives the node's own value, then its total with all that lies below it."
    else:
        columns, legends = columns_of(query.select, profile.subject, OP_COLUMNS), OP_LEGENDS
        rows = [(0, row.name, [op_cell(row, view.total, column) for column in columns]) for row in view.rows]
        costs = [(row.name, row.own) for row in view.rows]
        key = "In brackets: the share of this row and all later ones, then of this row alone."
    metric = next(
        name
        for name in (query.order_by, "micros" if "micros" in columns else "", *columns, "params")
        if name in METRICS
    )
    largest = heapq.nlargest(MOST_BARS, costs, key=lambda item: getattr(item[1], metric))
    chart = bar_chart(
        [(name, value) for name, cost in largest if (value := getattr(cost, metric))],
        lambda value: format_metric(metric, Cost(**{metric: round(value)})),
        f"Largest by their own {legends[metric].removeprefix('# ').removeprefix('total ')}",
        page.BLUE,
    )
    headings = [(legends[column], column in (*METRICS, "occurrence")) for column in columns]
    return page.render(
        "profile.html", title=title, notes=profile.notes, key=key, chart=chart, headings=headings, rows=rows
    )
