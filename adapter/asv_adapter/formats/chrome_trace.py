"""Chrome's trace event format, which Perfetto and chrome://tracing open."""

import json
from collections.abc import Iterable
from typing import NamedTuple


class Span(NamedTuple):
    name: str
    category: str
    start_micros: int
    micros: int


def chrome_trace(title: str, spans: Iterable[Span]) -> str:
    """All spans go on one track, where viewers stack those that contain each other."""
    track = {"pid": 0, "tid": 0}
    events = [
        {
            "ph": "X",
            "name": span.name,
            "cat": span.category,
            "ts": span.start_micros,
            "dur": span.micros,
            **track,
        }
        for span in spans
    ]
    heading = {"ph": "M", "name": "process_name", "args": {"name": title}, **track}
    return json.dumps({"traceEvents": [heading, *events]}) + "\n"
