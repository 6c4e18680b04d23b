"""A comparison as text, markdown, JSON or a page."""

import json
from collections import Counter
from collections.abc import Sequence

from asv_adapter.analysis.comparison import Comparison, Judgement, Verdict
from asv_adapter.report import cells

HEADER = ("verdict", "old", "new", "ratio [95%]", "samples", "series")


def _summary(comparison: Comparison) -> str:
    counts = Counter(row.verdict for row in comparison.rows)
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict]) or "no series"


def _title(comparison: Comparison) -> str:
    return f"{cells.short(comparison.old)} → {cells.short(comparison.new)}: {_summary(comparison)}"


def _numbers(row: Judgement) -> list[str]:
    old, new = (cells.amount(value, row.series.unit) for value in (row.old, row.new))
    return [old, new, cells.times(row.ratio), str(row.samples or "")]


def as_text(comparison: Comparison) -> str:
    rows = [
        [row.verdict, *_numbers(row), row.series.title + f" ({cells.gist(row.reason)})" * bool(row.reason)]
        for row in comparison.rows
    ]
    table = [*cells.text_table([HEADER, *rows]), ""] if rows else []
    return "\n".join([*table, *comparison.notes, _title(comparison)])


def _markdown_table(rows: Sequence[Judgement], room: int) -> list[str]:
    table = [HEADER]
    for row in rows:
        old, new, ratio, samples = _numbers(row)
        verdict = f"**{row.verdict}**" if row.verdict in (Verdict.WORSE, Verdict.FAILED) else row.verdict
        name = f"{cells.code_span(row.series.title)} {cells.code_span(cells.gist(row.reason))}".strip()
        table.append((verdict, cells.code_span(old), cells.code_span(new), ratio, samples, name))
    return cells.markdown_table(table, room)


def as_markdown(comparison: Comparison) -> str:
    same = [row for row in comparison.rows if row.verdict is Verdict.SAME]
    others = [row for row in comparison.rows if row.verdict is not Verdict.SAME]
    lines = [f"### Benchmarks, {_title(comparison)}", ""]
    for note in comparison.notes[:10]:
        lines += [cells.code_span(note[:1000]), ""]
    if others:
        lines += [*_markdown_table(others, cells.COMMENT_LIMIT - len("\n".join(lines))), ""]
    if same:
        table = _markdown_table(same, cells.COMMENT_LIMIT - len("\n".join(lines)))
        lines += [f"<details><summary>{len(same)} same</summary>", "", *table, "", "</details>"]
    return "\n".join(lines).rstrip()


def as_json(comparison: Comparison) -> str:
    rows = [
        {
            **cells.series_fields(row.series),
            "verdict": row.verdict,
            "old": row.old,
            "new": row.new,
            **cells.ratio_fields(row.ratio),
            "samples": row.samples,
            "reason": row.reason,
        }
        for row in comparison.rows
    ]
    document = {
        "version": 1,
        "old": comparison.old,
        "new": comparison.new,
        "same_build": comparison.same_build,
        "series": rows,
        "notes": comparison.notes,
        "executions": comparison.executions,
    }
    return json.dumps(document, indent=2, allow_nan=False)


def as_html(comparison: Comparison) -> str:
    from asv_adapter.report import charts, page  # jinja2 and matplotlib are slow to import.

    return page.render(
        "comparison.html",
        title=_title(comparison),
        notes=comparison.notes,
        chart=charts.ratios(comparison.rows),
        rows=[(row, _numbers(row)) for row in comparison.rows],
    )


FORMATS = {"text": as_text, "markdown": as_markdown, "json": as_json, "html": as_html}
