"""Suites run as scripts, mostly on an interpreter that has no packages."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import asv_adapter
from tests.pythons import find_python

SOURCE = Path(asv_adapter.__file__).parents[1]
SUITE = """
import unittest
import asv_adapter

class Second(asv_adapter.Benchmark):
    def __init__(self):
        print("constructed")
    def setUp(self):
        raise AssertionError
    def benchmark1(self):
        self.report_benchmark(wall_time=1)
    def benchmarkFoo(self):
        self.run_op_benchmark(list, store_trace=True)
    def time_execution(self):
        raise AssertionError
    benchmark_data = 3

class First(asv_adapter.DatasetBenchmarkBase, metaclass=asv_adapter.ParameterizedBenchmark):
    _benchmark_parameters = [("n=1", 1)]
    def benchmark_range(self, size):
        self.run_and_report_benchmark(range(size), size, "range")

class Tests(unittest.TestCase):
    def test_it(self):
        print("tested")

asv_adapter.main()
"""
ALL = ["First.range.eager", "Second.benchmark1", "Second.benchmarkFoo"]


def run(tmp_path, source, *arguments, python=None, **environ):
    (tmp_path / "suite.py").write_text(source)
    argv = [*([python] if python else [find_python("3.9"), "-S"]), "suite.py", *arguments]
    environ = {**os.environ, "PYTHONPATH": str(SOURCE), **environ}
    return subprocess.run(argv, cwd=tmp_path, env=environ, capture_output=True, text=True, timeout=300)


def reported(done):
    return re.findall(r'^  name: "(.*)"', done.stdout, re.MULTILINE)


@pytest.mark.parametrize(
    ("flag", "expected", "constructed"),
    [
        ("--benchmark_filter=all", ALL, 1),
        ("-benchmark_filter=", ALL, 1),
        ("--benchmarks=^__main__.Second.*Foo", ALL[2:], 1),
        ("--benchmark_filter=__n=1", ALL[:1], 0),
    ],
)
def test_the_filter_selects_methods(tmp_path, flag, expected, constructed):
    done = run(tmp_path, SUITE, flag)
    assert (done.returncode, done.stderr) == (0, "")
    assert reported(done) == expected
    assert done.stdout.count("constructed") == constructed
    assert "tested" not in done.stdout


def test_no_match_is_an_error(tmp_path):
    done = run(tmp_path, SUITE, "--benchmark_filter=absent")
    assert done.returncode == 1
    assert done.stderr.endswith("ValueError: No benchmarks matched the pattern: 'absent'\n")


def test_without_the_flag_unit_tests_run(tmp_path):
    done = run(tmp_path, SUITE)
    assert (done.returncode, done.stdout) == (0, "tested\n")
    assert "--benchmark_filter=all" in done.stderr


def test_the_first_exception_ends_the_run(tmp_path):
    done = run(tmp_path, SUITE.replace("wall_time=1", "iters=1.5"), "--benchmarks=all")
    assert (done.returncode, reported(done)) == (1, ALL[:1])
    assert "iters must be an integer, not 1.5" in done.stderr


def test_report_files_need_no_protobuf(tmp_path):
    done = run(tmp_path, SUITE, "--benchmarks=all", TEST_REPORT_FILE_PREFIX="out_")
    assert reported(done) == []
    assert sorted(path.name for path in tmp_path.glob("out_*")) == [f"out_{name}" for name in ALL]
    content = (tmp_path / "out_Second.benchmark1").read_bytes()
    assert content == b"\n\x1c\n\x11Second.benchmark1!\0\0\0\0\0\0\xf0?"


def test_a_failed_write_leaves_no_report_file(tmp_path):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4, 4))\n"
    done = run(
        tmp_path,
        limit + SUITE,
        "--benchmarks=all",
        TEST_REPORT_FILE_PREFIX="out_",
        PYTHONDONTWRITEBYTECODE="1",
    )
    assert "File too large" in done.stderr
    assert list(tmp_path.glob("out_*")) == []


def test_main_hands_over_to_a_worker(tmp_path):
    worker = "import sys, types\n"
    worker += "sys.modules['_asv_adapter_worker'] = types.SimpleNamespace(hand_over=lambda: sys.exit(7))\n"
    done = run(tmp_path, worker + SUITE, "--benchmarks=all")
    assert (done.returncode, done.stdout) == (7, "")


def test_the_import_loads_almost_nothing(tmp_path):
    source = (
        "import os, sys; before = set(sys.modules); import asv_adapter; print(*set(sys.modules) - before)"
    )
    loaded = set(run(tmp_path, source).stdout.split())
    assert "asv_adapter.guest.api.benchmark" in loaded
    assert not loaded & {"typing", "re", "inspect", "json", "statistics", "unittest", "pathlib"}


def test_main_parses_absl_flags_and_runs_tensorflows_classes_too(tmp_path):
    source = """
import tensorflow as tf
from absl import flags
import asv_adapter

SIZE = flags.DEFINE_integer("size", 1, "")

class Theirs(tf.test.Benchmark):
    def benchmark_it(self):
        self.report_benchmark(name=f"size_{SIZE.value}")

class Ours(asv_adapter.Benchmark):
    benchmark_it = Theirs.benchmark_it

asv_adapter.main()
"""
    done = run(tmp_path, source, "--size=4", "--benchmark_filter=all", python=sys.executable)
    assert (done.returncode, reported(done)) == (0, ["Ours.size_4", "Theirs.size_4"])


def test_the_documented_example(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "benchmark-api.md").read_text()
    example, promise = re.search(
        r"```python\n(.*?)```.*?prints the entries(.*?)\.\n", page, re.DOTALL
    ).groups()
    done = run(tmp_path, example, "--benchmark_filter=all")
    assert reported(done) == re.findall(r"`(.*?)`", promise)
    assert done.returncode == 0
