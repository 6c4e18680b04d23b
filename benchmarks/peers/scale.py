"""What a series costs in large suites, and how soon the quick commands answer."""

import json
from collections.abc import Iterator
from functools import partial

from peers import harness
from peers.harness import Ratio

LIMIT_MS = 10
ENTRIES = 10
STOCK = ("run", "--quick", "--set-commit-hash", "HEAD")


def suite(series: int, entries: int = ENTRIES) -> str:
    method = "    def benchmark_{}(self): self.report_all({})\n"
    return (
        "import asv_adapter\nclass Large(asv_adapter.Benchmark):\n    def report_all(self, n):\n"
        f"        for k in range({entries}):\n"
        "            self.report_benchmark(name=f'm{n}_{k}', wall_time=1e-9 * (k + 1))\n"
    ) + "".join(method.format(n, n) for n in range(series // entries))


def asv_alone_ms(project: harness.Project, series: int) -> float:
    """What stock asv spends on a hand-written series that does nothing."""
    function = "def track_{0}(k): return k\ntrack_{0}.params = list(range({1}))\n"
    text = "".join(function.format(n, ENTRIES) for n in range(series // ENTRIES))
    config = {
        "version": 1,
        "repo": ".",
        "branches": ["main"],
        "environment_type": "existing",
        "benchmark_dir": "idle",
        "results_dir": ".asv/idle",
    }
    project.write({"idle/__init__.py": "", "idle/idle.py": text, "idle.json": json.dumps(config)})
    run = partial(project.asv, *STOCK, "--config", "idle.json", "--python=same", "--launch-method=forkserver")
    return harness.seconds(run) / series * 1000


def compare() -> Iterator[Ratio]:
    for series in (1_000, 10_000):
        with harness.scratch_project() as project:
            project.commit({"perf/large_benchmark.py": suite(series)})
            project.adapter("init", "perf/large_benchmark.py", "--python", "same")
            runs = partial(project.adapter, "run"), partial(project.asv, *STOCK)
            ours, stock = (harness.seconds(run) / series * 1000 for run in runs)
            what = f"a series of {series:,} under"
            yield Ratio(f"{what} asv-adapter run, against the limit", ours, LIMIT_MS, 1, "ms")
            yield Ratio(f"{what} stock asv run --quick, against the limit", stock, LIMIT_MS, 1, "ms")
            if series == 1_000:
                yield Ratio(
                    f"{what} stock asv, against an idle track_",
                    stock,
                    asv_alone_ms(project, series),
                    unit="ms",
                )
            calls = [
                partial(project.adapter, "--help"),
                partial(project.adapter, "list"),
                partial(project.asv, "--help"),
            ]
            helping, listing, theirs = harness.side_by_side(*calls, rounds=5)
            if series == 1_000:
                yield Ratio("--help, against asv --help", helping, theirs, 2)
            yield Ratio(f"list of {series:,} series, against asv --help", listing, theirs, 2)
