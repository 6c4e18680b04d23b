"""A report as plain values, accepted or refused as TensorFlow's BenchmarkEntry would."""

from __future__ import annotations

import math
import numbers
import operator

TYPE_CHECKING = False  # Importing `typing` would cost more than the whole API does.
if TYPE_CHECKING:
    from typing import Any


def make_entry(
    name: Any,
    iters: Any = None,
    cpu_time: Any = None,
    wall_time: Any = None,
    throughput: Any = None,
    extras: Any = None,
    metrics: Any = None,
) -> dict[str, Any]:
    """Return the entry as JSON-able values. Unset numbers are 0; a metric is [name, value, min, max]."""
    return {
        "name": _string("name", name),
        "iters": 0 if iters is None else _int64("iters", iters),
        "cpu_time": 0.0 if cpu_time is None else _double("cpu_time", cpu_time),
        "wall_time": 0.0 if wall_time is None else _double("wall_time", wall_time),
        "throughput": 0.0 if throughput is None else _double("throughput", throughput),
        "extras": {} if extras is None else _extras(extras),
        "metrics": [] if metrics is None else _metrics(metrics),
    }


def _extras(extras: Any) -> dict[str, float | str]:
    if not isinstance(extras, dict):
        raise TypeError("extras must be a dict")
    return {
        _string("a key of extras", key): (
            _double("a number in extras", value)
            if isinstance(value, numbers.Number)
            else _string("a text in extras", str(value))
        )
        for key, value in extras.items()
    }


def _metrics(metrics: Any) -> list[list[Any]]:
    if not isinstance(metrics, list):
        raise TypeError("metrics must be a list")
    rows = []
    for metric in metrics:
        for key in ("name", "value"):
            if key not in metric:
                raise TypeError(f"metric must have a {key!r} field")
        name, value = _string("a metric's name", metric["name"]), _double("a metric's value", metric["value"])
        low = _double("min_value", metric["min_value"]) if "min_value" in metric else None
        high = _double("max_value", metric["max_value"]) if "max_value" in metric else None
        rows.append([name, value, low, high])
    return rows


def _string(field: str, value: Any) -> str:
    if type(value) is str and value.isascii():
        return value
    if isinstance(value, bytes):
        return value.decode()
    if not isinstance(value, str):
        raise TypeError(f"{field} must be a string, not {value!r}")
    return value.encode().decode()  # Refuses lone surrogates, and drops a subclass.


def _int64(field: str, value: Any) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{field} must be an integer, not {value!r}")
    number = operator.index(value)
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"{field} does not fit in 64 bits: {number}")
    return int(number)


def _double(field: str, value: Any) -> float:
    if type(value) is float:
        return value
    if type(value).__name__ == "ndarray":  # protobuf refuses an array even of one element.
        raise TypeError(f"{field} must be a real number, not the array {value!r}")
    try:
        return math.ldexp(value, 0)  # C's conversion to double: unlike float(), it refuses text.
    except TypeError:
        raise TypeError(f"{field} must be a real number, not {value!r}") from None
