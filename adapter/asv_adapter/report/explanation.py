"""What got slower between two commits, as text, JSON and HTML."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from asv_adapter.profile.model import Subject
from asv_adapter.profile.ranking import CostChange, Explanation, Ranking
from asv_adapter.report.profile_text import format_micros

if TYPE_CHECKING:
    from markupsafe import Markup

VERSION = 1
ROWS = 10
MOST_FILES = 20
FUNCTION_CAVEAT = (
    "Times are under cProfile, which slows short calls most. Built-ins count towards their caller."
)


def _largest(ranking: Ranking, rows: int) -> list[CostChange]:
    """The changes that moved most, either way, in the ranking's order."""
    by_size = sorted(ranking.changes, key=lambda change: -abs(change.added_micros))
    return sorted(by_size[:rows], key=lambda change: -change.added_micros)


def _time(micros: float) -> str:
    return format_micros(round(micros))


def _signed(micros: float) -> str:
    return f"{'-' if round(micros) < 0 else '+'}{_time(abs(micros))}"


def _summary(explanation: Explanation) -> str:
    ranking, old, new = explanation.ranking, explanation.old[:8], explanation.new[:8]
    if ranking is None:
        return f"No profile of {explanation.method}: {explanation.reason}"
    times = f"{_time(ranking.old_micros)} at {old} and {_time(ranking.new_micros)} at {new}"
    return f"The {ranking.subject} of {explanation.method} took {times}."


def _table(ranking: Ranking, rows: int) -> list[list[str]]:
    """A heading and the rows. The last two columns are words, the rest numbers."""
    functions = ranking.subject is Subject.FUNCTIONS
    names = ["node", "op"] if any(change.detail for change in ranking.changes) else ["op", ""]
    rest = ["calls", "with callees", "function", "where"] if functions else ["runs", *names]
    table = [["added", "old", "new", *rest]]
    for change in _largest(ranking, rows):
        old_runs, new_runs = round(change.old_runs), round(change.new_runs)
        details = (
            change.detail,
            "changed file" if change.in_changed_file else "",
            f"under {change.caller}" if change.caller else "",
        )
        table.append(
            [
                _signed(change.added_micros),
                _time(change.old_micros),
                _time(change.new_micros),
                str(new_runs) if old_runs == new_runs else f"{old_runs} -> {new_runs}",
                *([_signed(change.added_with_callees_micros or 0)] if functions else []),
                change.name,
                ", ".join(filter(None, details)),
            ]
        )
    return table


def _listed(files: Sequence[str]) -> list[str]:
    more = [f"and {len(files) - MOST_FILES} more"] if len(files) > MOST_FILES else []
    return [*files[:MOST_FILES], *more] or ["none"]


def as_text(explanation: Explanation, rows: int = ROWS) -> str:
    lines = [_summary(explanation), ""]
    if ranking := explanation.ranking:
        table = _table(ranking, rows)
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for *numbers, name, detail in table:
            cells = [*map(str.rjust, numbers, widths), name.ljust(widths[-2]), detail]
            lines.append("  ".join(cells).rstrip())
        lines += ["", FUNCTION_CAVEAT, ""] if ranking.subject is Subject.FUNCTIONS else [""]
    return "\n".join([*lines, "Files changed:", *(f"  {file}" for file in _listed(explanation.files))]) + "\n"


def as_json(explanation: Explanation, rows: int = ROWS) -> dict[str, Any]:
    ranking = explanation.ranking
    changes = _largest(ranking, rows) if ranking else []
    return {
        "version": VERSION,
        **explanation._asdict(),
        "subject": ranking and ranking.subject,
        "old_micros": ranking and ranking.old_micros,
        "new_micros": ranking and ranking.new_micros,
        "ranking": [{**change._asdict(), "added_micros": change.added_micros} for change in changes],
    }


def as_html(explanation: Explanation, rows: int = ROWS) -> "Markup":
    """A fragment for a page that extends `page.html`."""
    from asv_adapter.report import page, profile_html  # Slow, and text needs neither.

    ranking = explanation.ranking
    bars = [(change.name, change.added_micros) for change in _largest(ranking, rows)] if ranking else []
    return page.render(
        "explanation.html",
        summary=_summary(explanation),
        chart=profile_html.bar_chart(bars, _signed, "Time added", page.RED),
        table=_table(ranking, rows) if ranking else [],
        caveat=FUNCTION_CAVEAT if ranking and ranking.subject is Subject.FUNCTIONS else "",
        files=_listed(explanation.files),
    )


def as_page(explanation: Explanation, rows: int = ROWS) -> str:
    from asv_adapter.report import page

    title = f"Profile of {explanation.method}, {explanation.old[:8]} to {explanation.new[:8]}"
    return page.render("profile_difference.html", title=title, explanation=as_html(explanation, rows))
