"""asv-adapter's own speed, through its import and its command.

Everything runs in a child of this environment's interpreter, so that it measures the installed commit
and not the adapter that is running this suite.
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import asv_adapter

COMMAND = Path(sys.executable).with_name("asv-adapter")
RUNS = 3

IMPORT = """
import time
start = time.perf_counter()
import asv_adapter
print(time.perf_counter() - start)
"""
REPORT = """
import contextlib, io, os, timeit, asv_adapter
os.environ.pop("TEST_REPORT_FILE_PREFIX", None)
report = asv_adapter.Benchmark().report_benchmark
with contextlib.redirect_stdout(io.StringIO()):
    seconds = timeit.timeit(lambda: report(iters=10, wall_time=0.5, extras={"size": 8}), number=2000)
print(seconds / 2000)
"""


def run(*argv):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE).stdout


def write_results(folder, commits, series):
    """A results folder as asv writes it."""
    names = [f"suite.time_{index}" for index in range(series)]
    benchmark = {"type": "time", "unit": "seconds", "params": [], "param_names": [], "version": "1"}
    files = {
        "benchmarks.json": {"version": 2, **{name: {"name": name, **benchmark} for name in names}},
        "box/machine.json": {"version": 1, "machine": "box"},
    }
    for index in range(commits):
        commit = f"{index:08x}" * 5
        files[f"box/{commit[:8]}-env.json"] = {
            "version": 2,
            "commit_hash": commit,
            "date": 1_700_000_000_000 + index * 1000,
            "env_name": "env",
            "python": "3.11",
            "params": {"machine": "box"},
            "requirements": {},
            "env_vars": {},
            "result_columns": ["result", "params", "version"],
            "results": {name: [[(1 + index + k) / 7000], [], "1"] for k, name in enumerate(names)},
            "durations": {},
        }
    (folder / "box").mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))


class Api(asv_adapter.Benchmark):
    def report_printed_seconds(self, script):
        seconds = [float(run(sys.executable, "-I", "-c", script)) for _ in range(RUNS)]
        self.report_benchmark(iters=RUNS, wall_time=statistics.median(seconds))

    def benchmark_import(self):
        self.report_printed_seconds(IMPORT)

    def benchmark_report(self):
        self.report_printed_seconds(REPORT)


class Command(asv_adapter.Benchmark):
    def time_command(self, *arguments):
        self.run_op_benchmark(
            lambda: run(COMMAND, *arguments), burn_iters=1, min_iters=RUNS, store_memory_usage=False
        )

    def benchmark_help(self):
        self.time_command("--help")


class Export(asv_adapter.Benchmark, metaclass=asv_adapter.ParameterizedBenchmark):
    _benchmark_parameters = (("pb", "pb"), ("json", "json"), ("csv", "csv"))
    time_command = Command.time_command

    def benchmark_5000_values(self, file_format):
        with tempfile.TemporaryDirectory() as name:
            results, output = Path(name, "results"), Path(name, "output")
            write_results(results, commits=50, series=100)
            self.time_command("export", "--results-dir", results, "--format", file_format, "-o", output)


if __name__ == "__main__":
    asv_adapter.main()
