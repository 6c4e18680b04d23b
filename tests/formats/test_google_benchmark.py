import json
import math
import subprocess

import pytest

from asv_adapter.errors import UserError
from asv_adapter.formats import google_benchmark, recognition
from asv_adapter.records import Entry, Metric, Status
from tests.formats.strategies import entries_of

SOURCE = r"""
#include <benchmark/benchmark.h>
#include <cmath>
static void Timed(benchmark::State& state) {
  for (auto _ : state) state.SetIterationTime(0.002);
  state.SetItemsProcessed(state.iterations() * 10);
  state.SetComplexityN(state.range(0));
  state.SetLabel("say \"-NaN\"");
  state.counters["odd"] = NAN;
  state.counters["threads"] = 7;
}
static void Broken(benchmark::State& state) { state.SkipWithError("no input"); }
#define TIMED BENCHMARK(Timed)->UseManualTime()->Iterations(4)
TIMED->Name("raw")->Arg(1)->Repetitions(3)->Unit(benchmark::kMillisecond);
TIMED->Name("summed")->Arg(1)->Repetitions(3)->ReportAggregatesOnly()->Unit(benchmark::kMicrosecond);
TIMED->Name("fit")->Arg(1)->Arg(2)->Complexity();
BENCHMARK(Broken);
BENCHMARK_MAIN();
"""


@pytest.fixture(scope="module")
def real_output(tmp_path_factory, google_benchmark_library):
    binary = tmp_path_factory.mktemp("gbench") / "bm"
    compile_it = ["g++", "-x", "c++", "-", "-o", binary, "-lbenchmark", "-lpthread"]
    subprocess.run(compile_it, input=SOURCE, text=True, check=True)
    return subprocess.run([binary, "--benchmark_format=json"], capture_output=True, text=True).stdout


def parse_rows(*rows):
    return google_benchmark.parse(json.dumps({"benchmarks": rows})).executions


def test_the_librarys_own_output(real_output):
    document = recognition.parse(real_output.replace('"odd": NaN', '"odd": -NaN').encode())
    counts = {name.split("/iterations")[0]: len(samples) for name, samples in document.executions.items()}
    assert counts == {"raw/1": 3, "summed/1": 1, "fit/1": 1, "fit/2": 1, "Broken": 1}
    assert document.executions["Broken"][0][:3] == (Status.FAILED, (), "no input")
    assert len(document.notes) == 2
    assert document.native and document.machine and document.started_at_ms
    for entry in entries_of(document):
        metrics = {metric.name: metric.value for metric in entry.metrics}
        assert math.isnan(metrics.pop("odd"))
        assert metrics == pytest.approx({"items_per_second": 5000, "threads_counter": 7})
        assert entry.wall_time == pytest.approx(0.002)
        assert entry.iters == (0 if entry.name.startswith("summed") else 4)
        assert entry.extras["label"] == 'say "-NaN"'


def test_output_cut_by_a_crash_is_refused_unless_closed(real_output):
    cut = real_output[: real_output.index('"name": "summed')]
    with pytest.raises(UserError, match="cut short"):
        google_benchmark.parse(cut)
    assert len(entries_of(google_benchmark.parse(google_benchmark.close_after_last_row(cut)))) == 3
    assert google_benchmark.parse(google_benchmark.close_after_last_row("{")).executions == {}


def test_old_aggregates_are_known_by_their_suffixes():
    times = {
        "BM_a": 1,
        "BM_a_mean": 2,
        "BM_a_stddev": 3,
        "BM_b_mean": 4,
        "BM_b_stddev": 5,
        "BM_reduce_mean": 6,
    }
    found = parse_rows(*({"name": name, "real_time": time, "time_unit": "s"} for name, time in times.items()))
    assert {name: [s.entries[0].wall_time for s in samples] for name, samples in found.items()} == {
        "BM_a": [1],
        "BM_b": [4],
        "BM_reduce_mean": [6],
    }


def test_a_skip_and_a_time_that_is_not_a_number_are_no_samples():
    found = parse_rows(
        {"name": "a", "skipped": True, "skip_message": "no GPU", "real_time": 0},
        {"name": "b", "real_time": math.nan},
    )
    assert found["a"][0][:3] == (Status.SKIPPED, (), "no GPU")
    assert found["b"][0][:2] == (Status.FAILED, ())


@pytest.mark.parametrize(
    "fault", [{"time_unit": "min"}, {"real_time": "1"}, {"iterations": 1.5}, {"name": 3}]
)
def test_a_row_of_the_wrong_shape_is_refused(fault):
    with pytest.raises(UserError, match="not Google Benchmark's JSON"):
        parse_rows({"name": "a", "real_time": 1, **fault})


def test_an_ambiguous_date_is_not_guessed():
    document = google_benchmark.parse('{"context": {"date": "01/02/24 10:00:00"}, "benchmarks": []}')
    assert document.started_at_ms == 0
    assert "--date" in document.notes[0]


def test_counters_of_a_public_file(shared_data):
    document = recognition.read(shared_data / "gbench" / "scope_plot_missing.json")
    name = "UM_Coherence_GPUToGPU/{}/0/2/min_time:0.100/manual_time_stddev".format
    counters = (Metric("bytes_per_second", 9e4), Metric("bytes", 4.2649611997600361e-06))
    expected = Entry(name(9), 1327, 2.4493949563572918e04 / 1e9, 9e-9, metrics=counters)
    assert document.executions[name(9)][0].entries == (expected,)
    assert document.executions[name(10)][0][:3] == (Status.FAILED, (), "fake error!")
