"""Timing of plain callables and iterables."""

import cProfile
import json
import pstats
import sys
import tracemalloc
import types

import pytest

from asv_adapter import Benchmark, DatasetBenchmarkBase
from asv_adapter.guest.api import callables, datasets

PEAK = "allocator_maximum_num_bytes_python"


@pytest.mark.parametrize("already_tracing", [False, True])
def test_peak_memory_is_that_of_one_call(reports, already_tracing):
    if already_tracing:
        tracemalloc.start()
    held = bytearray(9_000_000)
    Benchmark().run_op_benchmark(None, lambda size: len(bytearray(size)), {"size": 2_000_000})
    assert tracemalloc.is_tracing() == already_tracing
    tracemalloc.stop()
    assert 2_000_000 <= reports[0]["extras"][PEAK] < 2_100_000 < len(held)


def test_the_trace_is_returned_and_never_reported(reports):
    def inner():
        with pytest.raises(ValueError):
            int("x").bit_length()

    def outer():
        inner()
        sorted([])

    extras = {"size": 3}
    for _ in range(2):
        values = Benchmark().run_op_benchmark(outer, store_trace=True, extras=extras)
    events = {e["name"]: e for e in json.loads(values["extras"]["full_trace_chrome_format"])["traceEvents"]}
    spans = {name: (event["ts"], event["ts"] + event["dur"]) for name, event in events.items()}
    assert (
        spans["outer"][0] <= spans["inner"][0] < spans["inner"][1] <= spans["sorted"][0] < spans["outer"][1]
    )
    assert "setprofile" not in events
    assert set(reports[1]["extras"]) == {"size", PEAK}
    assert extras == {"size": 3}
    assert sys.getprofile() is None


def test_a_trace_is_bounded_and_leaves_a_profiler_running(reports, monkeypatch):
    def after():
        pass

    monkeypatch.setattr(callables, "MAX_TRACED_CALLS", 5)
    with cProfile.Profile() as profile:
        values = Benchmark().run_op_benchmark(lambda: [abs(n) for n in range(99)], store_trace=True)
        after()
    assert len(json.loads(values["extras"]["full_trace_chrome_format"])["traceEvents"]) == 5
    assert "after" in pstats.Stats(profile).get_stats_profile().func_profiles


def test_what_cannot_be_timed_is_refused(reports):
    with pytest.raises(TypeError, match="needs a callable"):
        Benchmark().run_op_benchmark(3)
    with pytest.raises(ValueError, match="min_iters"):
        Benchmark().run_op_benchmark(list, min_iters=0)
    with pytest.raises(ValueError, match="at least 1"):
        DatasetBenchmarkBase().run_benchmark([1], 0)
    assert reports == []


@pytest.mark.parametrize(("warmup", "passes"), [(True, 6), (False, 3)])
def test_a_dataset_is_timed_per_element(reports, monkeypatch, warmup, passes):
    now = [0]

    def elements():
        while True:
            now[0] += 2
            yield None

    def make():
        now[0] += 1000
        return elements()

    monkeypatch.setattr(datasets, "time", types.SimpleNamespace(perf_counter=lambda: now[0]))
    assert DatasetBenchmarkBase().run_and_report_benchmark(make, 7, "n", iters=3, warmup=warmup) == 2
    assert now == [passes * 1014]
    assert [(r["name"], r["iters"], r["wall_time"]) for r in reports] == [
        ("DatasetBenchmarkBase.n.eager", 3, 2)
    ]
    assert DatasetBenchmarkBase().run_op_benchmark(make) == 2


@pytest.mark.parametrize("dataset", [range(4), iter(range(5))], ids=["short", "used up"])
def test_a_dataset_that_ends_early_gives_no_number(reports, dataset):
    with pytest.raises(ValueError, match="ended before 5 elements"):
        DatasetBenchmarkBase().run_and_report_benchmark(dataset, 5, "n")
    assert reports == []
