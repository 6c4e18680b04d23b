"""`asv-adapter run` on 200 Google Benchmark cases, against the binary run directly.

The library's default is 0.5 s a repetition. A twenty-fifth of that keeps this short, and makes our
fixed costs count for more.
"""

import json
from collections.abc import Iterator

from peers.harness import Ratio, scratch_project, side_by_side

REPETITIONS = 5
MIN_TIME = "--benchmark_min_time=0.02"
FILES = {
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.17)
        project(demo CXX)
        find_package(benchmark REQUIRED)
        add_executable(bm bm.cc)
        target_link_libraries(bm benchmark::benchmark_main)
    """,
    "bm.cc": """
        #include <benchmark/benchmark.h>
        static void Sum(benchmark::State& state) {
          for (auto _ : state)
            for (int i = 0; i < 100 * state.range(0); ++i) benchmark::DoNotOptimize(i);
          state.SetItemsProcessed(state.iterations() * state.range(0));
        }
    """
    + "".join(f'BENCHMARK(Sum)->Name("BM_Sum{family}")->DenseRange(1, 10);\n' for family in range(20)),
}


def compare() -> Iterator[Ratio]:
    with scratch_project() as project:
        project.commit(FILES)
        project.adapter("init")
        project.configure({"suites": [{"binary": "{env_dir}/bin/bm", "args": [MIN_TIME]}]})
        # This builds the binary, which both sides then run.
        project.adapter("run", "-b", "BM_Sum0/1$", "--samples", 1)
        (binary,) = project.root.glob(".asv/env/*/bin/bm")
        ours, theirs = side_by_side(
            lambda: project.adapter("run", "--force", "--samples", REPETITIONS),
            lambda: project.run(binary, MIN_TIME, f"--benchmark_repetitions={REPETITIONS}"),
            rounds=2,
        )
        entries = json.loads(project.adapter("export", "--format", "json").stdout)["entry"]
        assert len({entry["name"] for entry in entries}) == 200
    yield Ratio("200 C++ benchmarks, against the binary run directly", ours, theirs, 1.15)
