"""Google Benchmark's JSON, as `--benchmark_out` writes it:

{"context": {"date": "2024-05-01T10:00:00+02:00", "host_name": "ci"},
 "benchmarks": [{"name": "BM_Sort/8", "run_name": "BM_Sort/8", "run_type": "iteration",
                 "iterations": 1000, "real_time": 51.5, "cpu_time": 51.2, "time_unit": "ns"}]}
"""

import json
import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from asv_adapter.formats.document import Document, FormatError, by_name
from asv_adapter.records import Entry, Execution, Metric, Status

Row = dict[str, Any]

PER_SECOND = {"ns": 1e9, "us": 1e6, "ms": 1e3, "s": 1.0}
NOT_COUNTERS = {
    "family_index",
    "per_family_instance_index",
    "repetitions",
    "repetition_index",
    "threads",
    "iterations",
    "real_time",
    "cpu_time",
}
# Strings are matched only to be passed over. Releases before 1.5 wrote printf's spellings.
STRING_OR_ODD_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"?|-NaN|-?\bnan\b|\binf\b')
ODD_NUMBERS = {"-NaN": "NaN", "-nan": "NaN", "nan": "NaN", "inf": "Infinity"}
# The library writes numbers in the program's global locale, as in `"iterations": 1,000,`.
LOCAL_NUMBER = re.compile(r'^ +"\w+": -?[\d.]++[^\d.eE"\n]{1,3}\d', re.MULTILINE)


def parse(text: str) -> Document:
    """Each benchmark's repetitions, in seconds per iteration, with its counters as metrics."""
    if not text.strip():
        raise FormatError("it is empty, as when --benchmark_filter matches nothing. Check the filter.")
    text = STRING_OR_ODD_NUMBER.sub(lambda match: ODD_NUMBERS.get(match[0], match[0]), text)
    try:
        # Not strict, because the library leaves most control characters in a label unescaped.
        data = json.loads(text, strict=False, object_pairs_hook=_keep_shadowing_counters)
    except (ValueError, RecursionError) as error:
        if LOCAL_NUMBER.search(text):
            raise FormatError(
                "its numbers have a locale's separators, which JSON does not allow. Have a benchmark that "
                "calls std::locale::global restore the old locale before it returns."
            ) from error
        raise FormatError(f"its JSON is damaged or cut short ({error}). Run the benchmarks again.") from error
    try:
        return _document(data.get("context", {}), data["benchmarks"])
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
        raise FormatError(
            f"it is not Google Benchmark's JSON ({type(error).__name__}: {error}). "
            "Write it with --benchmark_out=FILE --benchmark_out_format=json."
        ) from error


def close_after_last_row(text: str) -> str:
    """Make the output of a binary that crashed whole, with the rows that it had finished."""
    rows_start = text.find('"benchmarks": [')
    last_row_end = text.rfind("\n    }")
    if not 0 <= rows_start < last_row_end:
        return '{"benchmarks": []}'
    return text[:last_row_end] + "}]}"


def _keep_shadowing_counters(pairs: list[tuple[str, Any]]) -> Row:
    """Counters follow the fixed keys in one object, so one called `threads` repeats that key."""
    row: Row = {}
    for key, value in pairs:
        row[f"{key}_counter" if key in row else key] = value
    return row


def _document(context: Row, rows: list[Row]) -> Document:
    started_at_ms = _date_ms(context.get("date"))
    fits = [row["name"] for row in rows if _is_fit(row)]
    notes = [f"{name} is a complexity fit, not a measurement, and is left out." for name in fits]
    if "date" in context and not started_at_ms:
        notes.append(
            f"its date {context['date']!r:.60} is not in ISO form, and is not used. --date gives one."
        )
    timed = [row for row in rows if not _is_fit(row)]
    return Document(
        by_name(
            (name, _execution(name, row)._replace(started_at_ms=started_at_ms))
            for name, row in _samples(timed)
        ),
        native=True,
        machine=str(context.get("host_name") or ""),
        machine_params={"num_cpu": str(int(context["num_cpus"]))} if "num_cpus" in context else {},
        started_at_ms=started_at_ms,
        notes=notes,
    )


def _is_fit(row: Row) -> bool:
    """A row that has a time may have a counter of one of these names."""
    return "real_time" not in row and ("big_o" in row or "rms" in row)


def _date_ms(text: Any) -> int:
    try:
        date = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return 0  # Some releases wrote the date in the locale's own form.
    return round(date.replace(tzinfo=date.tzinfo or UTC).timestamp() * 1000)


def _samples(rows: list[Row]) -> Iterator[tuple[str, Row]]:
    """Each benchmark's raw rows, or else its median or mean, or else its other aggregates by name."""
    names = {row["name"] for row in rows}
    runs: dict[str, dict[str, list[Row]]] = {}
    for row in rows:
        name, aggregate = _identify(row, names)
        runs.setdefault(name, {}).setdefault(aggregate, []).append(row)
    for name, groups in runs.items():
        if central := groups.get("") or groups.get("median") or groups.get("mean"):
            yield from ((name, row) for row in central)
        else:
            yield from ((row["name"], row) for group in groups.values() for row in group)


def _identify(row: Row, names: set[str]) -> tuple[str, str]:
    """The row's benchmark, and the name of its aggregate if it is one."""
    name = row.get("run_name", row["name"])
    if not isinstance(name, str) or not isinstance(row["name"], str):
        raise TypeError(f"the name {name!r} is not text")
    if "run_type" in row and ("run_name" in row or row["run_type"] != "aggregate"):
        return name, row.get("aggregate_name", "other") if row["run_type"] == "aggregate" else ""
    # Old aggregates have only a suffix. They come as a set, which tells them from BM_reduce_mean.
    base, _, suffix = name.rpartition("_")
    if suffix in ("mean", "median", "stddev", "cv") and {f"{base}_mean", f"{base}_stddev"} <= names:
        return base, suffix
    return name, "other" if "run_type" in row else ""


def _execution(name: str, row: Row) -> Execution:
    if row.get("error_occurred") is True or isinstance(row.get("error_message"), str):
        return Execution(Status.FAILED, reason=str(row.get("error_message", "")))
    if row.get("skipped") is True:
        return Execution(Status.SKIPPED, reason=str(row.get("skip_message", "")))
    if "real_time" not in row:
        return Execution(Status.SKIPPED, reason="Its row holds no time.")
    times = {key: _number(row, key) for key in ("real_time", "cpu_time") if key in row}
    if not all(math.isfinite(time) and time >= 0 for time in times.values()):
        return Execution(Status.FAILED, reason=f"Its times are not usable: {times}.")
    counters = tuple(
        Metric(key, float(value))
        for key, value in row.items()
        if key not in NOT_COUNTERS and type(value) in (int, float)
    )
    extras = {key: row[key] for key in ("label", "aggregate_name") if isinstance(row.get(key), str)}
    # An aggregate's `iterations` counts repetitions.
    iters = 0 if "aggregate_name" in extras else _count(row)
    if row.get("aggregate_unit") == "percentage":
        ratios = tuple(Metric(f"{key}_ratio", value) for key, value in times.items())
        return Execution(Status.OK, (Entry(name, iters, extras=extras, metrics=ratios + counters),))
    unit = row.get("time_unit", "ns")
    if unit not in PER_SECOND:
        raise ValueError(f"{name} has the time_unit {unit!r}, not one of {', '.join(PER_SECOND)}")
    cpu_s, wall_s = (times.get(key, 0.0) / PER_SECOND[unit] for key in ("cpu_time", "real_time"))
    return Execution(Status.OK, (Entry(name, iters, cpu_s, wall_s, extras=extras, metrics=counters),))


def _number(row: Row, key: str) -> float:
    if type(row[key]) not in (int, float):
        raise TypeError(f"{key} of {row['name']} is {row[key]!r}, not a number")
    return float(row[key])


def _count(row: Row) -> int:
    count = row.get("iterations", 0)
    if count != int(count):
        raise TypeError(f"iterations of {row['name']} is {count!r}, not a whole number")
    return int(count)
