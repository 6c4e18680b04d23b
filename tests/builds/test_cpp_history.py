"""A C++ history with a planted slowdown, through the installed commands."""

import json

import pytest

from tests.projects import Project

CMAKE = """
cmake_minimum_required(VERSION 3.17)
project(demo CXX)
find_package(benchmark REQUIRED)
add_library(cost SHARED cost.cc)
add_executable(bm bm.cc)
target_link_libraries(bm cost benchmark::benchmark_main)
"""
# The times are reported rather than spent, so that a busy machine cannot change the verdict.
BENCHMARKS = """
#include <benchmark/benchmark.h>
#include <unistd.h>
double Cost();
static void BM_Work(benchmark::State& state) {
  static int calls = getpid();
  for (auto _ : state) state.SetIterationTime(Cost() * state.range(0) * (1 + ++calls % 7 * 1e-3));
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(BM_Work)->Arg(1)->Arg(2)->UseManualTime()->Iterations(1);
"""
SLOW = 3


@pytest.fixture(scope="module")
def history(tmp_path_factory, google_benchmark_library):
    project = Project(tmp_path_factory.mktemp("cpp"))
    project.write({"CMakeLists.txt": CMAKE, "bm.cc": BENCHMARKS})
    costs = [0.002] * SLOW + [0.003] * 3
    source = "int version = {}; double Cost() {{ return {}; }}"
    commits = [project.commit({"cost.cc": source.format(*pair)}) for pair in enumerate(costs)]
    project.adapter("init")
    # The CPU time of one empty iteration is all noise.
    project.configure({"overrides": [{"quantity": "cpu_time", "threshold": 0.99}]})
    return project, commits


def test_bisect_names_the_commit(history):
    project, commits = history
    done = project.adapter("bisect", f"{commits[0]}..{commits[-1]}", "-b", "BM_Work/1/", "--format", "json")
    report = json.loads(done.stdout)
    assert report["verdict"] == "found"
    assert [commits[SLOW]] in [culprit["commits"] for culprit in report["culprits"]]


def test_stock_asv_shows_the_step(history):
    project, commits = history
    project.asv("run", "ALL", "-b", "time_BM_Work")
    project.asv("publish")
    regressions = json.loads((project.root / ".asv/html/regressions.json").read_text())["regressions"]
    index = json.loads((project.root / ".asv/html/index.json").read_text())
    steps = {name: jumps for name, *_, jumps in regressions if ".time_" in name}
    assert len(steps) == 2
    for ((_, revision, before, after),) in steps.values():
        assert index["revision_to_hash"][str(revision)] == commits[SLOW]
        assert after / before == pytest.approx(1.5, rel=0.01)


def test_a_commit_that_builds_the_same_binary_is_exported_as_cpp(history):
    project, commits = history
    same = project.commit({"README.md": "Words"})
    project.adapter("run", f"{commits[-2]}..{same}")
    exports = [project.adapter("export", commit, "--format", "json").stdout for commit in (commits[-1], same)]
    measured, copied = ([entry["wallTime"] for entry in json.loads(text)["entry"]] for text in exports)
    assert measured == copied == pytest.approx([0.003, 0.006], rel=0.01)
    assert "CPP_MICROBENCHMARK" in project.adapter("export", same, "--format", "test-results").stdout


def test_a_step_at_an_edit_of_the_benchmarks_source_is_put_down_to_the_edit(history):
    project, commits = history
    edited = project.commit({"bm.cc": BENCHMARKS.replace("Cost() *", "4 * Cost() *")})
    project.commit({"README.md": "More words"})
    project.adapter("run", "ALL", "--samples", "3")
    listed = project.adapter("regressions", "-b", "BM_Work/1/.*time$", "--format", "json", code=1).stdout
    steps = [step for step in json.loads(listed)["steps"] if step["quantity"] == "wall_time"]
    assert [(step["commits"], step["verdict"], step["edited"]) for step in steps] == [
        ([commits[SLOW]], "worse", []),
        ([edited], "edited", ["bm.cc"]),
    ]
    compared = project.adapter(
        "compare", f"{edited}~1", edited, "-b", "BM_Work/1/.*time$", "--stored", code=None
    )
    assert "the benchmark's own code differs" in compared.stdout
