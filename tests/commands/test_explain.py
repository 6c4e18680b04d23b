"""`profile -b`, `bisect --explain` and stock `asv profile`, on a history with planted slowdowns."""

import json
import pstats
import sys
import sysconfig
from types import SimpleNamespace

import pytest

from tests.projects import PYPROJECT, Project

CORE = """
import time

class Parser:
    def __init__(self):
        time.sleep(0.02)

class Checker:
    def __init__(self):
        sum(n * n for n in range({checks}))

def parse():
    return Parser(), Checker()
"""
MODEL = """
SECONDS = {seconds}

def build(tf):
    x = tf.Variable(tf.random.normal([250, 250]))
    y = tf.reduce_sum(tf.exp(x), name="steady")
    return y + tf.reduce_sum({extra})
"""
PYTHON_SUITE = """
import time
import asv_adapter
import demo.core

class Suite(asv_adapter.Benchmark):
    def benchmark_parse(self):
        start = time.perf_counter()
        demo.core.parse()
        self.report_benchmark(wall_time=time.perf_counter() - start)

    def benchmark_broken(self):
        raise ValueError("planted failure")
"""
# Every sample is a fresh process, and thirty imports of TensorFlow take minutes. So the search gets a
# stated time, and only the profiled executions import TensorFlow and run the graph.
TENSORFLOW_SUITE = """
import sys
import asv_adapter
import demo.model

class Model(asv_adapter.Benchmark):
    def benchmark_model(self):
        if "cProfile" not in sys.modules:
            return self.report_benchmark(name="forward", wall_time=demo.model.SECONDS)
        import tensorflow.compat.v1 as tf
        with tf.Graph().as_default(), tf.Session() as session:
            output = demo.model.build(tf)
            session.run(tf.global_variables_initializer())
            self.run_op_benchmark(session, output, name="forward")
"""
HAND_WRITTEN = """
import demo.core

def time_by_hand():
    demo.core.parse()
"""
PROGRAM = "#!/bin/sh\n"
EXPLAIN = """
import re, sys
from asv_adapter.changes.explaining import explain
from asv_adapter.project.project import Project
from asv_adapter.measure.sampling import Sampler
from asv_adapter.records import Direction, Series
from asv_adapter.report.explanation import as_text

pattern, parent, culprit = sys.argv[1:]
with Sampler.open(Project.load(None), [re.compile(pattern)]) as sampler:
    series = Series("any", "wall_time", next(sampler.methods(culprit)).id, "seconds", Direction.LOWER)
    print(as_text(explain(sampler, parent, culprit, series)), end="")
"""


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("explain"))
    good = project.commit(
        {
            "pyproject.toml": PYPROJECT,
            "demo/__init__.py": "",
            "demo/core.py": CORE.format(checks=10),
            "demo/model.py": MODEL.format(seconds=1e-7, extra="x[0]"),
            "perf/parse_benchmark.py": PYTHON_SUITE,
            "perf/model_benchmark.py": TENSORFLOW_SUITE,
        }
    )
    parent = project.commit({"NEWS": "Nothing."})
    # The new first line moves every function in the file.
    slow_function = project.commit({"demo/core.py": "import os\n" + CORE.format(checks=1_000_000)})
    slow_op = project.commit(
        {"demo/model.py": MODEL.format(seconds=2e-7, extra='tf.linalg.svd(x, name="planted")[1]')}
    )
    project.adapter("init", "perf/parse_benchmark.py")
    # The measured environment borrows TensorFlow from this one.
    borrowed = {"PYTHONPATH": sysconfig.get_path("purelib")}
    project.configure(
        {
            "suites": [
                "perf/parse_benchmark.py",
                {"path": "perf/model_benchmark.py", "env": borrowed},
                {"binary": "perf/program"},
            ]
        }
    )
    project.write({"benchmarks/by_hand.py": HAND_WRITTEN, "perf/program": PROGRAM})
    (project.root / "perf" / "program").chmod(0o755)
    return SimpleNamespace(
        project=project, good=good, parent=parent, slow_function=slow_function, slow_op=slow_op
    )


def test_one_profile_shows_the_method_and_stores_no_timing(history):
    project = history.project
    before = project.adapter("export", "--format", "csv", code=None).stdout
    shown = project.adapter("profile", "-b", "benchmark_parse", history.good).stdout
    assert [line.split(" (")[0] for line in shown.splitlines()[1:6]] == [
        "_TFProfRoot",
        "  demo",
        "    demo/core",
        "      demo/core/Parser.__init__",
        "        demo/core/Parser.__init__/time.sleep",
    ]
    table = project.adapter(
        "profile", "-b", "benchmark_parse", history.good, "--view", "op", "--format", "json"
    )
    assert {row["name"] for row in json.loads(table.stdout)["rows"]} == {
        *("parse_benchmark.Suite.benchmark_parse", "time.perf_counter", "time.sleep", "sum"),
        *("demo.core.parse", "demo.core.Parser.__init__", "demo.core.Checker.__init__"),
    }
    assert project.adapter("export", "--format", "csv", code=None).stdout == before


@pytest.mark.parametrize("benchmark", ["benchmark_parse", "time_by_hand"])
def test_two_commits_rank_the_planted_function_first(history, benchmark):
    arguments = ["-b", benchmark, history.parent, history.slow_function, "--top", "3"]
    lines = history.project.adapter("profile", *arguments).stdout.splitlines()
    assert lines[2].split() == ["added", "old", "new", "calls", "with", "callees", "function", "where"]
    assert "demo.core.Checker.__init__" in lines[3]
    assert lines[3].endswith("demo/core.py:10, changed file, under demo.core.parse")
    assert lines[6] == ""
    assert lines[-2:] == ["Files changed:", "  demo/core.py"]


def test_explain_ranks_the_planted_function_first(history):
    arguments = ["bisect", f"{history.good}..{history.slow_op}", "-b", "benchmark_parse", "--explain"]
    (culprit,) = json.loads(history.project.adapter(*arguments, "--format", "json").stdout)["culprits"]
    explanation = culprit["explanation"]
    assert (explanation["old"], explanation["new"]) == (history.parent, history.slow_function)
    assert (explanation["subject"], explanation["files"]) == ("functions", ["demo/core.py"])
    first = explanation["ranking"][0]
    assert (first["name"], first["old_runs"], first["new_runs"]) == ("demo.core.Checker.__init__", 1, 1)


def test_explain_ranks_the_planted_op_first(history):
    arguments = [
        "bisect",
        f"{history.slow_function}..{history.slow_op}",
        "-b",
        "benchmark_model",
        "--explain",
    ]
    lines = history.project.adapter(*arguments).stdout.splitlines()
    heading = next(
        n for n, line in enumerate(lines) if line.split() == ["added", "old", "new", "runs", "node", "op"]
    )
    assert lines[heading + 1].split()[3:] == ["0", "->", "1", "planted", "Svd"]
    assert lines[-2:] == ["Files changed:", "  demo/model.py"]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["-b", "Suite"], 2, "selects 2 benchmarks"),
        (["-b", "benchmark_broken"], 3, "planted failure"),
        (["-b", "benchmark_parse", "nowhere"], 2, "'nowhere' names no single commit"),
    ],
)
def test_no_profile_comes_with_a_reason(history, arguments, code, message):
    done = history.project.adapter("profile", *arguments, code=code)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("^program", "only Python benchmarks"),
        ("benchmark_broken", "ValueError at perf/parse_benchmark.py:12"),
    ],
)
def test_an_explanation_without_a_profile_has_the_reason_and_the_files(history, pattern, reason):
    done = history.project.run(sys.executable, "-c", EXPLAIN, pattern, history.parent, history.slow_function)
    assert done.stdout.startswith("No profile of ")
    assert reason in done.stdout
    assert done.stdout.endswith("Files changed:\n  demo/core.py\n")


def test_stock_asv_profiles_the_users_method(history, tmp_path):
    def functions_at(commit):
        output = tmp_path / commit
        done = project.asv("profile", name, commit, "--output", output)
        stats = pstats.Stats(str(output)).stats
        assert not [file for file, _, _ in stats if "asv_adapter" in file or "asv_runner" in file]
        assert {"Suite.benchmark_parse", "parse", "Checker.__init__"} <= {name for _, _, name in stats}
        return done.stdout

    project = history.project
    project.asv("run", "--quick", "--profile", "-b", "benchmark_parse", f"{history.parent}^!")
    names = json.loads((project.results_dir / "benchmarks.json").read_text())
    (name,) = (name for name in names if "benchmark_parse" in name)
    assert "Running profiler" not in functions_at(history.parent)
    assert "Running profiler" in functions_at(history.good)
