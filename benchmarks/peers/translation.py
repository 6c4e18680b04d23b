"""A TensorFlow suite under stock asv, against running it directly and against glue written by hand."""

import json
import sys
from collections.abc import Iterator

from peers import harness
from peers.harness import Ratio

SIZES = (8, 16, 32, 64)
OPS = ("add", "multiply", "matmul")
SUITE = f"""
import tensorflow as tf

class Ops(tf.test.Benchmark):
    def measure(self, op):
        for size in {SIZES}:
            with tf.Graph().as_default(), tf.compat.v1.Session(config=tf.test.benchmark_config()) as session:
                x = tf.Variable(tf.ones([size, size]))
                session.run(x.initializer)
                self.run_op_benchmark(session, getattr(tf, op)(x, x).op, min_iters=100,
                    name=f"{{op}}_{{size}}")

    def benchmark_add(self): self.measure("add")
    def benchmark_multiply(self): self.measure("multiply")
    def benchmark_matmul(self): self.measure("matmul")

if __name__ == "__main__":
    tf.test.main()
"""
GLUE = f"""
import os, runpy

def track_entry(op, size):
    suite = runpy.run_path(os.environ["SUITE"])["Ops"]()
    reported = {{}}
    suite.report_benchmark = lambda name, wall_time, **rest: reported.update({{name: wall_time}})
    getattr(suite, f"benchmark_{{op}}")()
    return reported[f"{{op}}_{{size}}"]

track_entry.params = [{OPS}, {SIZES}]
"""


def compare() -> Iterator[Ratio]:
    with harness.scratch_project() as project:
        project.environ["SUITE"] = str(project.root / "perf/ops_benchmark.py")
        project.commit({"perf/ops_benchmark.py": SUITE, "glue/__init__.py": "", "glue/entries.py": GLUE})
        project.adapter("init", "perf/ops_benchmark.py", "--python", "same")
        by_hand = {
            "version": 1,
            "repo": ".",
            "branches": ["main"],
            "benchmark_dir": "glue",
            "results_dir": ".asv/glue",
        }
        project.write({"glue.json": json.dumps({**by_hand, "environment_type": "existing"})})

        def asv(*options: str) -> None:
            project.asv("run", "--python=same", "--set-commit-hash", "HEAD", *options)

        def direct() -> None:
            project.run(sys.executable, "perf/ops_benchmark.py", "--benchmark_filter=all")

        asv("--quick")  # Learns the catalog.
        directly, once, own = harness.side_by_side(
            direct,
            lambda: asv("--quick"),
            lambda: project.adapter("run", "--samples", "1", "--force"),
            rounds=7,
        )
        yield Ratio("one sample under stock asv, against the file run directly", once, directly, 1.25)
        yield Ratio("one sample under asv-adapter run, against the file run directly", own, directly)
        once, glued, ten, ten_direct = harness.side_by_side(
            lambda: asv("--quick"),
            lambda: asv("--quick", "--config", "glue.json"),
            lambda: asv("-a", "repeat=10"),
            lambda: [direct() for _ in range(10)],
            rounds=1,
        )
        yield Ratio("one sample under stock asv, against a track_ per entry", once, glued, 1 / 8)
        yield Ratio("ten samples under stock asv, against ten direct runs", ten, ten_direct, 1 / 3)
