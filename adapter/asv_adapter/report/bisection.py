"""A bisection as text, JSON or a page."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from asv_adapter.analysis.bisection import Bisection, Change, Culprit
from asv_adapter.analysis.comparison import verdict_on_change
from asv_adapter.profile.ranking import Explanation
from asv_adapter.report import cells, explanation

MOST_SUSPECTS = 12
MOST_CHARTS = 8


class BisectionReport(NamedTuple):
    bisection: Bisection
    subject: Callable[[str], str]
    explanations: dict[str, Explanation]
    """By the last commit of a culprit."""
    notes: Sequence[str]
    executions: int
    builds: int

    @property
    def cost(self) -> str:
        return f"{cells.counted(self.executions, 'execution')}, {cells.counted(self.builds, 'build')}"

    def named(self, commit: str) -> str:
        return cells.one_line(f"{cells.short(commit)} {self.subject(commit)}").strip()


def _span(old: str, new: str) -> str:
    return f"{cells.short(old)}..{cells.short(new)}"


def _change_cells(change: Change) -> list[str]:
    values = " → ".join(cells.amount(value, change.series.unit) for value in (change.old, change.new))
    return [
        verdict_on_change(change.series, change.rose),
        cells.times(change.ratio),
        values,
        change.series.title,
    ]


def _confidence(culprit: Culprit) -> str:
    """Rounded down, so that it never reads 100%."""
    return f"{math.floor(culprit.confidence * 1000) / 10}%"


def _circumstances(report: BisectionReport, culprit: Culprit) -> list[str]:
    lines = [f"Merged by {report.named(merge)}" for merge in reversed(culprit.merges)]
    return lines + [
        f"Or {report.named(commit)}, which could not be measured" for commit in culprit.commits[:-1]
    ]


def _remarks(report: BisectionReport) -> list[str]:
    found = report.bisection
    lines = []
    for slope in found.slopes:
        _, ratio, values, title = _change_cells(slope.change)
        lines.append(
            f"{title} changes over {_span(slope.old, slope.new)}, {values} {ratio}, but no commit could be "
            "told from its parent. It changes gradually, or this machine is too noisy to place the step."
        )
    if found.same_build:
        lines.append("Both ends install the same files, so they cannot differ.")
    else:
        lines += [
            f"{series.title}: no change. One of more than {100 * smallest:.1f}% would have been seen."
            for series, smallest in found.unchanged.items()
        ]
    lines += [f"{series.title} could not be measured at both ends." for series in found.unmeasured]
    if found.out_of_budget:
        lines.append("The budget ran out. Run the same command again to go on.")
    return [cells.one_line(line) for line in (*lines, *report.notes)]


def _suspects(report: BisectionReport) -> list[str]:
    commits, half = report.bisection.suspects, MOST_SUSPECTS // 2
    if len(commits) <= MOST_SUSPECTS:
        return list(map(report.named, commits))
    between = f"… {len(commits) - MOST_SUSPECTS} more"
    return [*map(report.named, commits[:half]), between, *map(report.named, commits[-half:])]


def as_text(report: BisectionReport) -> str:
    found = report.bisection
    lines = []
    for culprit in found.culprits:
        details = cells.text_table([_change_cells(change) for change in culprit.changes])
        details += [*_circumstances(report, culprit), f"Confidence {_confidence(culprit)}"]
        lines += [report.named(culprit.commits[-1]), *(f"  {line}" for line in details), ""]
    if found.suspects:
        lines += ["Remaining suspects:", *(f"  {name}" for name in _suspects(report)), ""]
    lines += [*_remarks(report), f"{found.verdict}: {report.cost}"]
    for why in report.explanations.values():
        lines += ["", explanation.as_text(why).rstrip()]
    return "\n".join(lines)


def _change_fields(change: Change) -> dict[str, Any]:
    old, new = (value if math.isfinite(value) else None for value in (change.old, change.new))
    return {
        **cells.series_fields(change.series),
        "verdict": verdict_on_change(change.series, change.rose),
        "old": old,
        "new": new,
        **cells.ratio_fields(change.ratio),
    }


def _culprit_fields(report: BisectionReport, culprit: Culprit) -> dict[str, Any]:
    why = report.explanations.get(culprit.commits[-1])
    return {
        "commits": list(culprit.commits),
        "subject": report.subject(culprit.commits[-1]),
        "parent": culprit.parent,
        "merges": list(culprit.merges),
        "series": [change.series.title for change in culprit.changes],
        **cells.ratio_fields(culprit.changes[0].ratio),
        "confidence": culprit.confidence,
        "changes": [_change_fields(change) for change in culprit.changes],
        **({"explanation": explanation.as_json(why)} if why else {}),
    }


def as_json(report: BisectionReport) -> str:
    found = report.bisection
    document = {
        "version": 1,
        "verdict": found.verdict,
        "good": found.commits[0],
        "bad": found.commits[-1],
        "culprits": [_culprit_fields(report, culprit) for culprit in found.culprits],
        "ends": [_change_fields(change) for change in found.ends],
        "gradual": [{"from": old, "to": new, **_change_fields(change)} for old, new, change in found.slopes],
        "unchanged": [
            {**cells.series_fields(series), "detectable": smallest}
            for series, smallest in found.unchanged.items()
        ],
        "unmeasured": [cells.series_fields(series) for series in found.unmeasured],
        "suspects": found.suspects,
        "notes": _remarks(report),
        "executions": report.executions,
        "builds": report.builds,
    }
    return json.dumps(document, indent=2, allow_nan=False)


def as_html(report: BisectionReport) -> str:
    from asv_adapter.report import charts, page  # jinja2 and matplotlib are slow to import.

    found = report.bisection
    plotted = [*(change.series for change in found.ends), *found.unchanged][:MOST_CHARTS]
    return page.render(
        "bisection.html",
        title=f"Bisection of {_span(found.commits[0], found.commits[-1])}: {found.verdict}",
        cost=f"{cells.counted(len(found.commits) - 1, 'commit')}, {report.cost}",
        culprits=[
            {
                "name": report.named(culprit.commits[-1]),
                "changes": [_change_cells(change) for change in culprit.changes],
                "circumstances": _circumstances(report, culprit),
                "confidence": _confidence(culprit),
            }
            for culprit in found.culprits
        ],
        remarks=_remarks(report),
        suspects=_suspects(report),
        charts=[(series.title, charts.samples(found, series)) for series in plotted],
        explanations=[explanation.as_html(why) for why in report.explanations.values()],
    )


FORMATS = {"text": as_text, "json": as_json, "html": as_html}
