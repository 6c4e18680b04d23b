"""Ordinary Google Benchmark programs whose reports or flags are not the usual ones."""

import shlex
import subprocess

import pytest

from asv_adapter.records import Status
from tests.suites import stored, values

SOURCE = r"""
#include <benchmark/benchmark.h>
#include <cstdlib>
#include <locale>
using benchmark::State;

struct Thousands : std::numpunct<char> {
  std::string do_grouping() const override { return "\3"; }
};
static void healthy(State& state) {
  for (auto _ : state) state.SetIterationTime(1e-9);
  state.counters["rms"] = state.range(0);
  state.counters["big_o"] = state.counters["error_occurred"] = 7;
}
static void grouped(State& state) {
  std::locale old = std::locale::global(std::locale(std::locale(), new Thousands));
  healthy(state);
  if (getenv("RESTORE")) std::locale::global(old);
}
static void later(State& state) { healthy(state); }
BENCHMARK(healthy)->DenseRange(1, 3)->Iterations(2000)->UseManualTime();
BENCHMARK(grouped)->Arg(4)->Iterations(2000)->UseManualTime();
BENCHMARK(later)->Arg(5)->Iterations(2000)->UseManualTime();
BENCHMARK_MAIN();
"""
SUFFIX = "/iterations:2000/manual_time"
OLD_RELEASE = """#!/bin/sh
case "$*" in *random_interleaving*) echo "error: unrecognized command-line flag" >&2; exit 1; esac
exec {} "$@"
"""


@pytest.fixture(scope="module")
def binary(tmp_path_factory, google_benchmark_library):
    folder = tmp_path_factory.mktemp("quirks")
    (folder / "bm.cc").write_text(SOURCE)
    subprocess.run(["g++", "bm.cc", "-o", "bm", "-lbenchmark", "-lpthread"], cwd=folder, check=True)
    return folder / "bm"


def set_up(project, **suite):
    project.commit()
    project.adapter("init", "--python", "same")
    project.configure(adapter={"suites": [suite]})


def counters(project):
    return sorted(value for title, value in values(project).items() if title.endswith(" rms"))


def test_a_locale_fails_only_the_benchmark_that_sets_it(project, binary):
    set_up(project, binary=str(binary))
    assert "restore the old locale" in project.adapter("run", "--samples", "2", code=3).stderr
    failed = {m.series.method for m in stored(project).values() if m.status is not Status.OK}
    assert failed == {f"bm.grouped/4{SUFFIX}"}
    assert counters(project) == [1, 2, 3, 5]
    project.environ["RESTORE"] = "1"
    project.adapter("run", "--samples", "2", "--force", "-b", *failed)
    assert counters(project) == [1, 2, 3, 4, 5]


def test_a_release_without_random_interleaving(project, binary):
    project.write({"old": OLD_RELEASE.format(binary)})
    (project.root / "old").chmod(0o755)
    set_up(project, binary="old", args=["--benchmark_filter=healthy"])
    project.adapter("run", "--samples", "1")
    assert counters(project) == [1, 2, 3]


def test_interleaving_that_a_suite_asks_for_is_turned_off(project, binary):
    project.write({"logging": f'#!/bin/sh\necho "$@" > ../arguments\nexec {binary} "$@"'})
    (project.root / "logging").chmod(0o755)
    variables = {"BENCHMARK_ENABLE_RANDOM_INTERLEAVING": "true"}
    set_up(project, binary="logging", args=["--benchmark_filter=later"], env=variables)
    project.adapter("run", "--samples", "1")
    assert "random_interleaving=false" in (project.root.parent / "arguments").read_text()


def test_import_names_csv_and_the_flags_that_write_json(project, binary):
    set_up(project, binary=str(binary))
    argv = [binary, "--benchmark_filter=healthy"]
    project.run(*argv, "--benchmark_out=FILE", "--benchmark_out_format=csv")
    message = project.adapter("import", "FILE", "--commit", "HEAD", code=2).stderr
    assert "Google Benchmark's CSV" in message
    project.run(*argv, *shlex.split(message.split("`")[1]))
    project.adapter("import", "FILE", "--commit", "HEAD")
    assert counters(project) == [1, 2, 3]
