"""Values, ratios and tables, as the reports on changes show them."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from asv_adapter.records import Series

if TYPE_CHECKING:
    from asv_adapter.analysis.difference import Ratio  # It brings numpy, which `list` does without.

HASH_LENGTH = 10
REASON_LENGTH = 200
PREFIXED = {
    "seconds": ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    "bytes": ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")),
}
COMMENT_LIMIT = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""


def short(commit: str) -> str:
    return commit[:HASH_LENGTH]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def one_line(text: str) -> str:
    """Without line breaks, or control codes for the terminal."""
    return text if text.isprintable() else re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def gist(reason: str) -> str:
    """A shared message follows the reason's own line, and starts with the exception."""
    return " ".join(reason.strip().splitlines()[:2])[:REASON_LENGTH]


def prefix_for(value: float, unit: str) -> tuple[float, str]:
    choices = PREFIXED.get(unit, ((1, "" if unit == "unit" else unit),))
    return next((choice for choice in choices if abs(value) >= choice[0]), choices[-1])


def amount(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if math.isinf(value):
        return "timeout"
    factor, symbol = prefix_for(value, unit)
    return f"{value / factor:.{4 if unit in PREFIXED else 6}g} {symbol}".strip()


def times(ratio: "Ratio | None") -> str:
    if ratio is None:
        return ""
    digits = 2 if ratio.value == 1 else min(max(2, 1 - math.floor(math.log10(abs(ratio.value - 1)))), 6)
    digits = max(digits, 1 - math.floor(math.log10(ratio.value))) if ratio.value > 0 else digits
    digits = min(digits, 3) if ratio.low != ratio.high and ratio.value > 0.01 else digits
    interval = f" [{ratio.low:.{digits}f}, {ratio.high:.{digits}f}]" if ratio.low != ratio.high else ""
    return f"{ratio.value:.{digits}f}x{interval}"


def series_fields(series: Series) -> dict[str, Any]:
    return {
        "series": series.title,
        "method": series.method,
        "quantity": series.quantity,
        "unit": series.unit,
        "direction": series.direction,
    }


def ratio_fields(ratio: "Ratio | None") -> dict[str, Any]:
    interval = [ratio.low, ratio.high] if ratio and ratio.low is not None else None
    return {"ratio": ratio.value if ratio else None, "interval": interval}


def text_table(rows: Sequence[Sequence[str]]) -> list[str]:
    """The last column is not padded, so it may be long."""
    cleaned = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cleaned, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cleaned]


def code_span(text: str) -> str:
    """Markdown in which nothing is markup, a link or a mention."""
    text = one_line(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}" if text.strip() else ""


def markdown_table(rows: Sequence[Sequence[str]], room: int = COMMENT_LIMIT) -> list[str]:
    """The first row is the header. Rows that do not fit in `room` characters are counted instead."""
    lines: list[str] = []
    for index, row in enumerate([rows[0], ["---"] * len(rows[0]), *rows[1:]]):
        line = "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"
        room -= len(line) + 1
        if room < 0 and index > 1:
            return [*lines, "", f"And {len(rows) + 1 - index} more: see `--format json`."]
        lines.append(line)
    return lines
