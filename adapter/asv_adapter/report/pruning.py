"""What `prune` would remove."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from asv_adapter.report.cells import counted, text_table

MOST_METHODS = 20
HEADINGS = {
    "superseded": "Samples that a later run replaced",
    "versions": "Versions that the working tree does not have",
    "evidence": "Old evidence of compare and bisect",
}


def as_text(results: Sequence[Mapping[Any, int]]) -> str:
    """Each result gives its samples by kind and method."""
    samples: dict[str, Counter[str]] = defaultdict(Counter)
    places: Counter[tuple[str, str]] = Counter()
    for result in results:
        for (kind, method), count in result.items():
            samples[kind][method] += count
            places[kind, method] += 1
    lines = []
    for kind in filter(samples.__contains__, HEADINGS):
        methods = samples[kind]
        table = [
            [counted(count, "sample"), f"in {counted(places[kind, name], 'result')}", name]
            for name, count in methods.most_common(MOST_METHODS)
        ]
        lines += [
            f"{HEADINGS[kind]}: {counted(methods.total(), 'sample')} of {counted(len(methods), 'method')}"
        ]
        lines += [f"  {line}" for line in text_table(table)]
        lines += [f"  and {len(methods) - MOST_METHODS} more methods"] * (len(methods) > MOST_METHODS)
    return "\n".join(lines) or "There is nothing to prune."
