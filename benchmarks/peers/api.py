"""The benchmark API against TensorFlow's: the import, and one call of report_benchmark."""

import json
import statistics
import sys
from collections.abc import Iterator

from peers.harness import Ratio, scratch_project

# One suite for both sides. It runs under each side's own main(), since naming an entry walks the stack.
SUITE = """
import time
started = time.perf_counter()
import {module}
seconds = {{"import": time.perf_counter() - started}}

import json, os, tempfile

class Reports({api}.Benchmark):
    def seconds_per_report(self, calls=500):
        started = time.perf_counter()
        for index in range(calls):
            self.report_benchmark(
                name=f"case_{{index}}", iters=100, wall_time=0.25, extras={{"size": 8, "mode": "eager"}},
                metrics=[{{"name": "accuracy", "value": 0.93, "min_value": 0.9}}],
            )
        return (time.perf_counter() - started) / calls

    def benchmark_reports(self):
        self.seconds_per_report(calls=10)
        seconds["printed"] = self.seconds_per_report()
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TEST_REPORT_FILE_PREFIX"] = folder + os.sep
            seconds["written"] = self.seconds_per_report()
        print(json.dumps(seconds))

{api}.main()
"""
SIDES = {
    "ours.py": SUITE.format(module="asv_adapter", api="asv_adapter"),
    "theirs.py": SUITE.format(module="tensorflow", api="tensorflow.test"),
}
GOALS = {
    "import": ("import asv_adapter, against import tensorflow", 0.05),
    "printed": ("report_benchmark, printed, against TensorFlow's", 0.1),
    "written": ("report_benchmark, to a TEST_REPORT_FILE_PREFIX file, against TensorFlow's", 0.1),
}


def compare() -> Iterator[Ratio]:
    with scratch_project() as project:
        project.write(SIDES)

        def run(side: str) -> dict[str, float]:
            printed = project.run(sys.executable, side, "--benchmark_filter=all").stdout
            assert printed.count("entry {") == 510
            return json.loads(printed.splitlines()[-1])

        # The first round writes the .pyc files.
        _, *rounds = [[run(side) for side in SIDES] for _ in range(6)]
    for key, (what, target) in GOALS.items():
        ours, theirs = (statistics.median(run[key] for run in side) for side in zip(*rounds, strict=True))
        yield Ratio(what, ours, theirs, target)
