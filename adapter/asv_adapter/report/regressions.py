"""The steps of a stored history as text, markdown or JSON."""

import json
from collections.abc import Sequence

from asv_adapter.analysis.difference import Ratio
from asv_adapter.analysis.history import HistoryStep
from asv_adapter.report import cells

NOTHING = "No regression in the stored history."


def _verdict(step: HistoryStep) -> str:
    return "edited" if step.edited else "recovered" if step.recovered else step.verdict


def _numbers(step: HistoryStep) -> tuple[str, str]:
    ratio = cells.times(None if step.ratio is None else Ratio(step.ratio))
    return ratio, " → ".join(cells.amount(value, step.series.unit) for value in (step.old, step.new))


def _where(step: HistoryStep) -> str:
    last = cells.short(step.commits[-1])
    if step.edited:
        return f"{cells.short(step.before)}..{last}: the benchmark was edited, in {', '.join(step.edited)}"
    if len(step.commits) == 1:
        return f"{last} {step.subject}"
    return f"{cells.short(step.before)}..{last} ({len(step.commits)} commits)"


def _by_host(steps: Sequence[HistoryStep]) -> dict[str, list[HistoryStep]]:
    hosts: dict[str, list[HistoryStep]] = {}
    for step in steps:
        hosts.setdefault(f"{step.machine}, {step.environment}", []).append(step)
    return hosts


def as_text(steps: Sequence[HistoryStep]) -> str:
    lines = []
    for host, found in _by_host(steps).items():
        lines.append(cells.one_line(host))
        table = cells.text_table([[_verdict(step), *_numbers(step), step.series.title] for step in found])
        for step, line in zip(found, table, strict=True):
            lines += [
                f"  {line}",
                *(f"    {cells.one_line(text)}" for text in (_where(step), step.command) if text),
            ]
    return "\n".join(lines) or NOTHING


def as_markdown(steps: Sequence[HistoryStep]) -> str:
    rows = [["verdict", "ratio", "values", "series", "where", "on", "to pin it"]]
    for host, found in _by_host(steps).items():
        for step in found:
            ratio, values = _numbers(step)
            texts = (values, step.series.title, _where(step), host, step.command or "")
            rows.append([_verdict(step), ratio, *map(cells.code_span, texts)])
    return "\n".join(cells.markdown_table(rows)) if steps else NOTHING


def as_json(steps: Sequence[HistoryStep]) -> str:
    fields = [
        {
            **cells.series_fields(step.series),
            "machine": step.machine,
            "environment": step.environment,
            "verdict": "edited" if step.edited else step.verdict,
            "edited": list(step.edited),
            "recovered": step.recovered,
            "old": step.old,
            "new": step.new,
            "ratio": step.ratio,
            "before": step.before,
            "commits": list(step.commits),
            "command": step.command,
        }
        for step in steps
    ]
    return json.dumps({"version": 1, "steps": fields}, indent=2, allow_nan=False)


FORMATS = {"text": as_text, "markdown": as_markdown, "json": as_json}
