"""What a series costs in large suites, and how soon the quick commands answer."""

from collections.abc import Iterator
from functools import partial

from peers import harness
from peers.harness import Ratio

LIMIT_MS = 10
ENTRIES = 10


def suite(series: int) -> str:
    method = "    def benchmark_{}(self): self.report_all({})\n"
    return (
        "import asv_adapter\nclass Large(asv_adapter.Benchmark):\n    def report_all(self, n):\n"
        f"        for k in range({ENTRIES}):\n"
        "            self.report_benchmark(name=f'm{n}_{k}', wall_time=1e-9 * (k + 1))\n"
    ) + "".join(method.format(n, n) for n in range(series // ENTRIES))


def compare() -> Iterator[Ratio]:
    for series in (20, 1_000, 10_000):
        with harness.scratch_project() as project:
            project.commit({"perf/large_benchmark.py": suite(series)})
            project.adapter("init", "perf/large_benchmark.py", "--python", "same")
            runs = {
                "asv-adapter run": partial(project.adapter, "run"),
                "stock asv run --quick": partial(project.asv, "run", "--quick", "--set-commit-hash", "HEAD"),
            }
            for name, run in runs.items():
                each_ms = harness.seconds(run) / series * 1000
                if series > 20:
                    yield Ratio(
                        f"a series of {series:,} under {name}, against the limit", each_ms, LIMIT_MS, 1, "ms"
                    )
            calls = [
                partial(project.asv, "--help"),
                partial(project.adapter, "--help"),
                partial(project.adapter, "list"),
            ]
            theirs, helping, listing = harness.side_by_side(*calls, rounds=7)
            if series == 20:
                yield Ratio("--help, against asv --help", helping, theirs, 2)
            yield Ratio(f"list of {series:,} series, against asv --help", listing, theirs, 2)
