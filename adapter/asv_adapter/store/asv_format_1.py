"""asv's first result format, which many public repositories still hold:

{"results": {"a.time_plain": 0.5,
             "a.time_cases": {"result": [1.0, null], "params": [["1", "2"]], "stats": [{...}, null]}},
 "benchmark_version": {"a.time_plain": "ab12"}, "started_at": {...}, "ended_at": {...}, "version": 1}
"""

from pathlib import Path
from typing import Any

STATISTICS = ("ci_99_a", "ci_99_b", "q_25", "q_75", "number", "repeat", "min", "max", "mean", "std")
COLUMNS = ["result", "params", "version", "started_at", "duration", "samples"]
COLUMNS += [f"stats_{name}" for name in STATISTICS]


def upgraded(data: dict[str, Any], path: Path) -> dict[str, Any]:
    """The same in asv's format 2. Unlike `asv update`, this keeps every statistic, with all its digits."""
    return {
        # The oldest files give their environment only in their name.
        "env_name": path.stem.partition("-")[2],
        **data,
        "result_columns": COLUMNS,
        "results": {name: _row(data, name, value) for name, value in data["results"].items()},
    }


def _row(data: dict[str, Any], name: str, value: Any) -> list[Any]:
    fields = value if isinstance(value, dict) else {"result": value}
    version, started_at, ended_at, duration = (
        data.get(key, {}).get(name) for key in ("benchmark_version", "started_at", "ended_at", "duration")
    )
    if duration is None and started_at and ended_at:
        duration = (ended_at - started_at) / 1000
    spreads = [
        {**spread, **dict(zip(STATISTICS[:2], spread.get("ci_99") or (), strict=False))} if spread else {}
        for spread in _listed(fields.get("stats")) or ()
    ]
    return [
        *(
            _listed(fields["result"]),
            fields.get("params"),
            version,
            started_at,
            duration,
            fields.get("samples"),
        ),
        *([spread.get(key) for spread in spreads] for key in STATISTICS),
    ]


def _listed(value: Any) -> list[Any] | None:
    return value if value is None or isinstance(value, list) else [value]
