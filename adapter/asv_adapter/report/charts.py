"""The figures of the pages on changes."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import median

from markupsafe import Markup
from matplotlib.ticker import FuncFormatter, MaxNLocator

from asv_adapter.analysis.bisection import Bisection
from asv_adapter.analysis.comparison import Judgement, Verdict
from asv_adapter.records import Series
from asv_adapter.report import cells, page

COLORS = {
    Verdict.WORSE: page.RED,
    Verdict.BETTER: page.GREEN,
    Verdict.CHANGED: page.BLUE,
    Verdict.UNDECIDED: page.AMBER,
}
MOST_ROWS = 60
LABEL_LENGTH = 48


def _label(text: str) -> str:
    text = cells.one_line(text)
    return text if len(text) <= LABEL_LENGTH else "…" + text[1 - LABEL_LENGTH :]


def ratios(rows: Sequence[Judgement]) -> Markup | None:
    """The first rows' ratios and intervals, on a scale where half and double are equally far."""
    shown = [(row, row.ratio) for row in rows if row.ratio and row.ratio.value > 0][:MOST_ROWS]
    if not shown:
        return None
    drawing = page.figure(0.8 + 0.28 * len(shown))
    axes = drawing.subplots()
    for line, (row, ratio) in enumerate(shown):
        color = COLORS.get(row.verdict, page.GREY)
        axes.plot(math.log2(ratio.value), line, "o", color=color, markersize=5)
        if ratio.low and ratio.high and ratio.low > 0:
            axes.hlines(line, math.log2(ratio.low), math.log2(ratio.high), color=color, linewidth=2)
    reach = 1.15 * max(0.15, *(abs(math.log2(ratio.value)) for _, ratio in shown))
    # Intervals may widen the view, but not until they squeeze the ratios together.
    reach = max(reach, min(1.5 * reach, max(map(abs, axes.get_xlim()))))
    axes.axvline(0, color=page.GREY, linewidth=0.8)
    axes.set(xlim=(-reach - 0.1, reach + 0.1), ylim=(len(shown) - 0.4, -0.6), xlabel="new / old")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda power, _: f"{2**power:.3g}x"))
    axes.set_yticks(range(len(shown)), [_label(row.series.title) for row, _ in shown], parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    return page.inline_svg(drawing)


def samples(bisection: Bisection, series: Series) -> Markup:
    """Each sample along the range. A culprit inside a merged branch is marked at its merge."""
    position = {commit: index for index, commit in enumerate(bisection.commits)}
    values: dict[int, list[float]] = defaultdict(list)
    gaps = {}
    for found in bisection.observations:
        value = found.values.get(series)
        if found.commit in position and value is not None and math.isfinite(value):
            values[position[found.commit]].append(value)
        elif found.commit in position and (value is not None or not found.values):
            gaps[position[found.commit]] = "failed" if value is None else "timeout"
    medians = {at: median(values[at]) for at in sorted(values)}
    factor, unit = cells.prefix_for(max(map(abs, medians.values()), default=1), series.unit)
    drawing = page.figure(3.2)
    axes = drawing.subplots()
    points = [(at, value / factor) for at in values for value in values[at]]
    if points:
        axes.plot(*zip(*points, strict=True), "o", color=page.BLUE, alpha=0.3, markersize=4, label="sample")
        heights = [value / factor for value in medians.values()]
        axes.plot(
            list(medians), heights, "_", color="black", markersize=12, markeredgewidth=2, label="median"
        )
    top = axes.get_xaxis_transform()
    for kind, marker in (("failed", "x"), ("timeout", "^")):
        if places := [at for at in gaps if gaps[at] == kind]:
            axes.plot(places, [0.97] * len(places), marker, color=page.AMBER, transform=top, label=kind)
    for culprit in bisection.culprits:
        if any(change.series == series for change in culprit.changes):
            at = position[culprit.merges[0] if culprit.merges else culprit.commits[-1]]
            axes.axvline(at, color=page.RED, linewidth=1.2, zorder=0)
            axes.text(at, 1.02, cells.short(culprit.commits[-1]), color=page.RED, ha="center", transform=top)
    axes.set_xlabel(f"commits after {cells.short(bisection.commits[0])}")
    axes.set_ylabel(_label(unit), parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    drawing.legend(loc="outside right upper", frameon=False)
    return page.inline_svg(drawing)
