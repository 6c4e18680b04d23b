import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asv_adapter.builds.build import Build
from asv_adapter.errors import UserError
from asv_adapter.messages import in_full
from asv_adapter.project.settings import Suite
from asv_adapter.records import Kind, Status
from asv_adapter.suites.google_benchmark import BATCH
from asv_adapter.suites.native import NativeSource
from asv_adapter.suites.source import Sampling

SOURCE = r"""
#include <benchmark/benchmark.h>
#include <unistd.h>
#include <cmath>
#include <fstream>
#include <iostream>
using benchmark::State;

static auto* Add(const std::string& name, double seconds, void (*first)(State&) = nullptr) {
  return benchmark::RegisterBenchmark(name.c_str(), [=](State& state) {
    std::ofstream(getenv("LOG"), std::ios::app) << getpid() << " " << name << "\n";
    if (first) first(state);
    for (auto _ : state) state.SetIterationTime(seconds);
  })->UseManualTime()->Iterations(2);
}
static bool spoiled;

int main(int argc, char** argv) {
  std::cout << "Welcome to the benchmarks" << std::endl;
  Add("rich", 0.25, [](State& state) {
    state.SetItemsProcessed(10);
    state.SetBytesProcessed(100);
    state.counters["misses"] = 7;
    state.counters["odd"] = -NAN;
    state.SetLabel("a \"label\"");
  })->Args({8, 2})->Unit(benchmark::kMillisecond);
  Add("error", 1, [](State& state) { state.SkipWithError("no input"); });
  Add("crash", 1, [](State&) { std::cerr << "last words\n"; abort(); });
  Add("spoiler", 1, [](State&) { spoiled = true; });
  Add("victim", 2, [](State&) { if (spoiled) abort(); });
  Add("quit", 1, [](State&) { exit(0); });
  Add("slow", 1, [](State&) { usleep(600000); })->DenseRange(1, 3);
  Add("hang", 1, [](State&) { pause(); });
  Add("twin", 3);
  Add("aggregated", 4)->Repetitions(3)->ReportAggregatesOnly();
  Add("twin", 5);
  Add("fitted", 1e-6, [](State& s) { s.SetComplexityN(s.range(0)); })->DenseRange(1, 3)->Complexity();
  Add("many", 1e-6)->DenseRange(1, 60);
  std::ifstream names(getenv("NAMES") ? getenv("NAMES") : "");
  for (std::string name; std::getline(names, name);) Add(name, 1);
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
}
"""
SUFFIX = "/iterations:2/manual_time"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, google_benchmark_library):
    folder = tmp_path_factory.mktemp("native")
    (folder / "bm.cc").write_text(SOURCE)
    subprocess.run(
        ["g++", "-std=c++17", "bm.cc", "-o", "bm", "-lbenchmark", "-lpthread"], cwd=folder, check=True
    )
    return folder


def source_in(folder, binary="{env_dir}/bm", **fields):
    (folder / "log").write_text("")
    build = Build("0" * 40, sys.executable, {**os.environ, "LOG": str(folder / "log")}, folder)
    return NativeSource(Suite(binary=binary, **fields), build, folder.parent)


def measure(source, *families, count=1, patience_s=None):
    methods = [method for method in source.listing().methods if method.family in families]
    runs = list(source.execute(methods[::-1], Sampling(count, patience_s)))
    assert sorted(run.method for run in runs) == sorted(methods)
    return {run.method.id[3:].removesuffix(SUFFIX): run.executions for run in runs}


def logged(folder):
    return [line.split(" ", 1) for line in (folder / "log").read_text().splitlines()]


def times(executions):
    return [[entry.wall_time for entry in execution.entries] for execution in executions]


def test_listing_runs_nothing_and_leaves_out_a_banner(folder):
    first, *_ = methods = source_in(folder).listing().methods
    assert (first.id, first.kind, first.owner) == (f"bm.rich/8/2{SUFFIX}", Kind.NATIVE, "bm")
    assert (first.family, first.case) == ("rich", f"8/2{SUFFIX}")
    assert (len(methods), logged(folder)) == (75, [])
    assert len(source_in(folder, args=("--benchmark_filter=-many",)).listing().methods) == 15


def test_every_number_is_kept_in_seconds(folder):
    executions = measure(source_in(folder), "rich", count=3)["rich/8/2"]
    assert times(executions) == [[0.25]] * 3
    (entry,) = executions[0].entries
    counters = {metric.name: str(metric.value) for metric in entry.metrics}
    assert counters == {
        "items_per_second": "20.0",
        "bytes_per_second": "200.0",
        "misses": "7.0",
        "odd": "nan",
    }
    assert (entry.iters, entry.extras) == (2, {"label": 'a "label"'})
    assert 0 < entry.cpu_time < 0.25


def test_a_failure_costs_only_its_own_benchmark(folder):
    runs = measure(
        source_in(folder), "rich", "error", "crash", "spoiler", "victim", "quit", "fitted", count=2
    )
    failed = {name: in_full(run[0]) for name, run in runs.items() if run[0].status is Status.FAILED}
    assert failed == {
        "error": "It reported an error.\nno input",
        "crash": "It was killed by SIGABRT.\nlast words",
        "quit": "It ended without reporting this benchmark.",
    }
    assert not any(execution.entries for name in failed for execution in runs[name])
    assert times(runs["victim"]) == [[2], [2]]
    assert times(runs["fitted/3"]) == [[pytest.approx(1e-6)]] * 2


def test_the_time_limit_is_for_each_benchmark(folder):
    runs = measure(source_in(folder, timeout_s=1.5), "slow", "hang", "fitted")
    assert {name for name, run in runs.items() if run[0].status is not Status.OK} == {"hang"}
    assert runs["hang"][0].status is Status.TIMEOUT
    (hung,) = [int(pid) for pid, name in logged(folder) if name == "hang"]
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(hung)], capture_output=True, text=True).stdout
    assert state[:1] in ("", "Z")


def test_twins_and_aggregates(folder):
    runs = measure(source_in(folder), "twin", "aggregated", count=2)
    assert times(runs.pop("twin")) == [[3, 5], [3, 5]]
    assert [times(run) for run in runs.values()] == [[[4], [4]]]


def test_the_suites_own_repetitions_replace_only_the_default(folder):
    args = ("--benchmark_repetitions=4", "--benchmark_report_aggregates_only=true", "--benchmark_format=json")
    source = source_in(folder, args=args)
    assert len(measure(source, "rich", count=9, patience_s=1)["rich/8/2"]) == 4
    assert len(measure(source, "rich", count=2)["rich/8/2"]) == 2


@pytest.mark.parametrize(
    ("isolate", "family", "processes"), [(False, "many", -(-60 // BATCH)), (True, "fitted", 3)]
)
def test_benchmarks_share_processes_unless_isolated(folder, isolate, family, processes):
    runs = measure(source_in(folder, isolate=isolate), family)
    assert len(logged(folder)) == len(runs)
    assert len({pid for pid, _ in logged(folder)}) == processes


@settings(max_examples=12)
@given(st.text("a.[]\\()*+?{}|^$-<>, \"'é", min_size=1, max_size=30))
def test_selecting_one_runs_only_that_one_whatever_its_name(folder, name):
    (folder / "names").write_text("\n".join([name + "a", name, "a" + name + "b", "b" * len(name)]))
    runs = measure(source_in(folder, env={"NAMES": "{env_dir}/names"}), name)
    assert times(runs[name]) == [[1]]
    assert [ran for _, ran in logged(folder)] == [name]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"binary": "{env_dir}/absent"}, "There is no program absent"),
        ({"binary": "{env_dir}/bm.cc", "args": ("--benchmark_filter=.",)}, "Permission denied"),
        ({"args": ("--benchmark_filter=nothing",)}, "It lists no benchmarks"),
        ({"args": ("--unknown",)}, "unrecognized command-line flag: --unknown"),
    ],
)
def test_a_suite_that_cannot_be_listed(folder, fields, reason):
    failure = source_in(folder, **fields).listing().failure
    assert failure.status is Status.FAILED
    assert reason in in_full(failure)
    assert str(folder) not in failure.reason


def test_a_binary_that_no_commit_built_is_refused(folder, tmp_path):
    suite = Suite(binary="bm")
    with pytest.raises(UserError, match="every commit would measure the same code"):
        NativeSource(suite, Build("0" * 40, sys.executable, os.environ, tmp_path), folder)
    assert NativeSource(suite, Build(None, sys.executable, os.environ, tmp_path), folder).listing().methods


# An entry named "op", of 3 iterations, with a wall_time of 0.5.
REPORT = r'''printf '\n\17\n\2op\20\3\41\0\0\0\0\0\0\340\77' > "${TEST_REPORT_FILE_PREFIX}op"'''


def script_runs(tmp_path, body, **fields):
    (tmp_path / "run.sh").write_text(f'#!/bin/sh\necho "$$ ran" >> "$LOG"\n{body}\n')
    (tmp_path / "run.sh").chmod(0o755)
    source = source_in(tmp_path, "{env_dir}/run.sh", **fields)
    (method,) = source.listing().methods
    assert (method.id, logged(tmp_path)) == ("run.sh.main", [])
    (run,) = source.execute([method], Sampling(3))
    return run.executions


def test_any_program_can_report_entries(tmp_path):
    executions = script_runs(tmp_path, f"set -C; {REPORT}")
    assert [execution.entries[0][:4] for execution in executions] == [("op", 3, 0.0, 0.5)] * 3
    assert len(logged(tmp_path)) == 3


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ("true", Status.FAILED, "It wrote no entry"),
        (f"{REPORT}; echo oops >&2; exit 2", Status.FAILED, "It exited with code 2.\noops"),
        ('echo words > "${TEST_REPORT_FILE_PREFIX}x"', Status.FAILED, "cannot be read.\nentries_x"),
        (f"{REPORT}; sleep 60", Status.TIMEOUT, "did not finish"),
    ],
)
def test_a_program_that_fails_gives_no_sample(tmp_path, body, status, reason):
    (execution,) = script_runs(tmp_path, body, timeout_s=1)
    assert (execution.status, execution.entries) == (status, ())
    assert reason in in_full(execution)
    assert "oops" not in execution.reason
