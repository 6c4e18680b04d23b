"""What real TensorFlow suites do, with TensorFlow's own runner as the oracle for entry names."""

import sys

import pytest

from asv_adapter import api
from tests.projects import Project
from tests.suites import calls, exported, start, stored

FORKED = """
import functools, os, threading, time
from absl import flags
import numpy as np
import tensorflow as tf
import helpers

flags.DEFINE_integer("size", 1, "")
tf.config.list_physical_devices()
print("imported", file=open(os.environ["CALLS"], "a"))

def decorated(method):
    @functools.wraps(method)
    def wrapper(self):
        method(self)
    return wrapper

def with_method(cls):
    cls.benchmark_added = lambda self: self.report_benchmark(name="added", wall_time=1e-9)
    return cls

@with_method
class Messy(tf.test.Benchmark, tf.test.TestCase):
    def benchmark_settings(self):
        extras = {"size": flags.FLAGS.size, "eager": tf.executing_eagerly(), "data": open("data.txt").read()}
        self.report_benchmark(iters=np.int64(3), wall_time=np.float32(2**-20), cpu_time=1e-7, throughput=4,
            extras=extras, metrics=[{"name": "m", "value": np.float64(1), "min_value": 0, "max_value": 2}])

    def benchmark_op(self):
        with tf.compat.v1.Session() as session:
            self.run_op_benchmark(session, tf.matmul(tf.ones([9, 9]), tf.ones([9, 9])), name="a|b, (c)/d")

    @decorated
    def benchmark_decorated(self):
        self.report_benchmark(wall_time=1e-9)

    def benchmark_elsewhere(self):
        helpers.report_through_another_object()
        thread = threading.Thread(target=self.report_benchmark, kwargs={"name": "thread", "wall_time": 1e-9})
        thread.start()
        thread.join()

    def benchmark_skipping(self):
        self.skipTest("needs a GPU")

    def test_never_run(self):
        raise AssertionError

class Cases(tf.test.Benchmark, metaclass=tf.__internal__.test.ParameterizedBenchmark):
    _benchmark_parameters = [("a__b", 1), ("b", 2)]

    def benchmark_case(self, n):
        self.report_benchmark(wall_time=n * 1e-9)

if __name__ == "__main__":
    tf.compat.v1.disable_eager_execution()
    tf.test.main()
"""
HELPERS = """
import tensorflow as tf

def report_through_another_object():
    tf.test.Benchmark().report_benchmark(name="other", wall_time=1e-9)
"""
THREADED = """
import os
from absl.testing import absltest
import tensorflow as tf

os.environ["TEST_REPORT_FILE_PREFIX"] = "own_"
ONES = tf.ones([64, 64])

class Threaded(tf.test.Benchmark):
    def __init__(self, output_dir):
        self.output_dir = output_dir

    def benchmark_matmul(self):
        total = float(tf.reduce_sum(tf.function(tf.matmul)(ONES, ONES)))
        self.report_benchmark(wall_time=1e-9, extras={"total": total, "dir": self.output_dir})

if __name__ == "__main__":
    absltest.main()
"""


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tensorflow"))
    files = {
        "perf/a_benchmark.py": FORKED,
        "perf/helpers.py": HELPERS,
        "perf/b_benchmark.py": THREADED,
        "data/data.txt": "read",
    }
    suites = [
        {"path": "perf/a_benchmark.py", "args": ["--size=5"], "cwd": "data"},
        {"path": "perf/b_benchmark.py", "constructor": {"output_dir": "out", "unused": 1}},
    ]
    start(project, files, suites=suites)
    project.adapter("run", "--samples", "2")
    return project


def test_entry_names_are_those_of_tensorflows_own_runner(measured, tmp_path):
    argv = [sys.executable, "../perf/a_benchmark.py", "--benchmark_filter=^(?!.*skipping)"]
    environ = {**measured.environ, "TEST_REPORT_FILE_PREFIX": f"{tmp_path}/", "CALLS": "/dev/null"}
    measured.run(*argv, cwd=measured.root / "data", env=environ)
    theirs = {entry.name for path in tmp_path.iterdir() for entry in api.read_entries(path)}
    assert {"Messy.wrapper", "Messy.other", "Messy.a|b, (c)/d", "Cases.benchmark_case__a__b"} < theirs
    assert set(exported(measured)) == theirs | {"Threaded.benchmark_matmul", "Messy.benchmark_skipping"}


def test_main_flags_and_the_working_folder_apply_and_every_field_is_exported(measured):
    entry = exported(measured)["Messy.benchmark_settings"]
    assert [entry[key] for key in ("iters", "wallTime", "cpuTime", "throughput")] == ["3", 2**-20, 1e-7, 4]
    assert entry["metrics"] == [{"name": "m", "value": 1, "minValue": 0, "maxValue": 2}]
    assert [entry["extras"][key] for key in ("size", "eager", "data")] == [
        {"doubleValue": 5},
        {"doubleValue": 0},
        {"stringValue": "read"},
    ]


def test_one_import_serves_every_execution(measured):
    assert calls(measured) == ["imported"]
    assert len(stored(measured)["Messy.a|b, (c)/d"].samples) == 2


def test_a_suite_that_starts_threads_at_import_is_started_afresh(measured):
    extras = exported(measured)["Threaded.benchmark_matmul"]["extras"]
    assert (extras["total"], extras["dir"]) == ({"doubleValue": 64**3}, {"stringValue": "out"})
    assert len(stored(measured)["Threaded.benchmark_matmul"].samples) == 2


def test_a_skip_keeps_its_reason(measured):
    (skipped,) = [m for m in stored(measured).values() if m.status != "ok"]
    assert (skipped.series.method, skipped.status, skipped.reason) == (
        "perf.a_benchmark.Messy.benchmark_skipping",
        "skipped",
        "needs a GPU",
    )
