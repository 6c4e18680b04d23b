"""`run_op_benchmark` for a plain callable."""

from __future__ import annotations

import functools
import json
import os
import statistics
import sys
import time
import tracemalloc
from typing import Any, Callable

# A trace takes about 100 bytes an event, and Chrome's viewer gives up at a few hundred megabytes.
MAX_TRACED_CALLS = 100_000


def run_callable_benchmark(
    benchmark: Any,
    function: Any,
    keywords: dict[str, Any] | None,
    burn_iters: int,
    min_iters: int,
    store_trace: bool,
    store_memory_usage: bool,
    name: str | None,
    extras: dict[str, Any] | None,
    mbs: float,
) -> dict[str, Any]:
    if not callable(function):
        raise TypeError(f"run_op_benchmark needs a callable, or a Session and an op, not {function!r}")
    if min_iters < 1:
        raise ValueError(f"min_iters must be at least 1, not {min_iters}")
    call = functools.partial(function, **keywords) if keywords else function
    clock = time.perf_counter

    for _ in range(burn_iters):
        call()
    seconds = []
    for _ in range(min_iters):
        start = clock()
        call()
        seconds.append(clock() - start)

    extras = {**(extras or {})}
    if store_memory_usage:
        extras["allocator_maximum_num_bytes_python"] = _peak_bytes(call)
    unreported: dict[str, Any] = {
        "wall_time_mean": statistics.fmean(seconds),
        "wall_time_stdev": statistics.stdev(seconds) if min_iters > 1 else -1,
    }
    if store_trace:
        unreported["full_trace_chrome_format"] = _chrome_trace(call)

    median = statistics.median(seconds)
    throughput = mbs / median if median else 0.0  # A call can be shorter than the clock's tick.
    values = {
        "iters": min_iters,
        "wall_time": median,
        "extras": extras,
        "name": name,
        "throughput": throughput,
    }
    benchmark.report_benchmark(**values)
    return {**values, "extras": {**extras, **unreported}}


def _peak_bytes(call: Callable[[], Any]) -> int:
    """The most that one more call holds at once, of what Python and numpy allocate."""
    already_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before, _ = tracemalloc.get_traced_memory()
        call()
        return tracemalloc.get_traced_memory()[1] - before
    finally:
        if not already_tracing:
            tracemalloc.stop()


def _chrome_trace(call: Callable[[], Any]) -> str:
    """The functions that one more call enters on this thread, as Chrome's "complete" events."""
    calls: list[list[Any]] = []  # Name, start and end.
    running: list[list[Any]] = []
    clock = time.perf_counter_ns

    def observe(frame: Any, event: str, function: Any) -> None:
        if event in ("call", "c_call"):
            running.append([frame.f_code.co_name if event == "call" else function.__qualname__, clock()])
            if len(calls) < MAX_TRACED_CALLS:
                calls.append(running[-1])
        elif running:
            running.pop().append(clock())

    previous: Any = sys.getprofile()
    origin = clock()
    sys.setprofile(observe)
    try:
        call()
    finally:
        sys.setprofile(None)
        if hasattr(previous, "enable"):
            previous.enable()  # cProfile's hook is not a Python callable.
        else:
            sys.setprofile(previous)
    thread = {"ph": "X", "cat": "Op", "pid": os.getpid(), "tid": 0}
    events = [
        {**thread, "name": name, "ts": (start - origin) / 1000, "dur": (end[0] - start) / 1000}
        for name, start, *end in calls
        if end  # The call that ended the tracing was never seen to return.
    ]
    return json.dumps({"traceEvents": events})
