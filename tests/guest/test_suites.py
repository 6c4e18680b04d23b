"""How suites are loaded and executed, through `asv-adapter run`."""

import json

import pytest

from tests.projects import PYPROJECT
from tests.pythons import find_python
from tests.suites import calls, history, processes_in, start, stored, suite, values

FAILURES = """
import ctypes, multiprocessing, subprocess

class Bad(asv_adapter.Benchmark):
    def benchmark_exception(self):
        self.report_benchmark(wall_time=1e-9)
        raise ValueError("wrong answer")
    def benchmark_exit(self): sys.exit(0)
    def benchmark_hard_exit(self): os._exit(0)
    def benchmark_segfault(self): ctypes.string_at(0)
    def benchmark_hang(self):
        while True:
            print("still here", flush=True)
            time.sleep(0.1)
    def benchmark_flood(self):
        for _ in range(100):
            sys.stdout.write("x" * 1_000_000)
    def benchmark_stray(self):
        subprocess.run("setsid sh -c 'while :; do :; done' &", shell=True)
    def benchmark_sleeping_pool(self):
        subprocess.run("setsid sleep 600 &", shell=True)
        self.report_benchmark(wall_time=3e-9)
    def benchmark_tidy_children(self):
        self.pool = multiprocessing.get_context("fork").Pool(1)
        self.report_benchmark(wall_time=self.pool.apply(abs, [-1e-9]))
    def benchmark_zz_good(self): self.report_benchmark(wall_time=2e-9)

class Needy(asv_adapter.Benchmark):
    def __init__(self, root_data_dir): pass
    def benchmark_needy(self): pass
"""
SIMPLE = """
class Same(asv_adapter.Benchmark):
    def benchmark_x(self): log('{0}'); self.report_benchmark(wall_time={1})
"""


@pytest.mark.parametrize("isolate", [False, True], ids=["fork", "spawn"])
def test_each_failure_costs_only_its_own_benchmark(project, isolate):
    files = {
        "a_benchmark.py": suite(FAILURES),
        "b_benchmark.py": suite("import not_there\n" + SIMPLE.format(0, 1)),
    }
    start(project, files, suites=[{"path": "*_benchmark.py", "timeout": 6, "isolate": isolate}])
    shown = project.adapter("run", "--samples", "2", code=3).stderr
    by_method = {
        m.series.method.rpartition(".")[2].removeprefix("benchmark_"): m for m in stored(project).values()
    }
    expected = {
        "exception": ("ValueError at a_benchmark.py:14", "ValueError: wrong answer"),
        "exit": ("It called sys.exit(0).", ""),
        "hard_exit": ("It exited with code 0.", ""),
        "segfault": ("It was killed by SIGSEGV.", ""),
        "hang": ("It did not finish in 6 s.", ""),
        "flood": ("It printed more than 64 MiB", ""),
        "stray": ("It left a process running", "while :; do"),
        "needy": ("TypeError", '"constructor"'),
        "load": (
            "The suite did not load. ModuleNotFoundError at b_benchmark.py:",
            "No module named 'not_there'",
        ),
    }
    for name, (reason, message) in expected.items():
        assert by_method[name].status == ("timeout" if name == "hang" else "failed"), name
        assert by_method[name].reason.startswith(reason) and "\n" not in by_method[name].reason
        assert reason in shown and message in shown
    assert {name: m.samples for name, m in by_method.items() if name not in expected} == {
        "sleeping_pool": [3e-9] * 2,
        "tidy_children": [1e-9] * 2,
        "zz_good": [2e-9] * 2,
    }
    assert processes_in(project) == []


def test_each_execution_starts_from_a_fresh_import(project):
    body = """
        import random
        random.seed(1)
        STATE, FILE = [], open("data.txt", "rb", buffering=0)

        class Fresh(asv_adapter.Benchmark):
            def benchmark_a(self):
                log((len(STATE), FILE.read(), random.randrange(10**9)))
                STATE.append(1)
            benchmark_b = benchmark_a
    """
    start(project, {"a_benchmark.py": suite(body), "data.txt": "data"}).adapter("run", "--samples", "2")
    assert calls(project) == ["(0, b'data', 144272509)"] * 4


@pytest.mark.parametrize(
    "main",
    [
        "pass",
        "import unittest; unittest.main()",
        "Same().benchmark_x()",
        "sys.exit(0)",
        "import pytest; sys.exit(pytest.main())",
    ],
)
def test_any_main_block_hands_over_before_it_runs_anything(project, main):
    start(project, {"a_benchmark.py": suite(SIMPLE.format("ran", 1e-9), main)}).adapter(
        "run", "--samples", "1"
    )
    assert (calls(project), values(project)) == (["ran"], {"Same.benchmark_x": 1e-9})


def test_namesakes_stay_apart_and_an_imported_class_runs_once(project):
    files = {
        "one/a_benchmark.py": suite("from base import Shared\n" + SIMPLE.format("one", 1e-9)),
        "one/b_benchmark.py": suite("from base import Shared\nfrom a_benchmark import Same as SameBenchmark"),
        "one/base.py": suite(SIMPLE.format("shared", 3e-9).replace("Same", "Shared")),
        "two/a_benchmark.py": suite(SIMPLE.format("two", 2e-9)),
    }
    start(project, files).adapter("run", "--samples", "1")
    assert sorted(calls(project)) == ["one", "shared", "two"]
    listed = project.adapter("list").stdout
    for method in ("one.a_benchmark.Same", "one.base.Shared", "two.a_benchmark.Same"):
        assert listed.count(f"{method}.benchmark_x") == 1
    rows = json.loads(next(project.results_dir.glob("*/*-*.json")).read_text())["results"]
    assert sorted(row[0] for row in rows.values()) == [[1e-9], [2e-9], [3e-9]]


def test_the_working_tree_never_shadows_the_commit(project):
    body = """
        import subprocess
        sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
        import demo

        class Demo(asv_adapter.Benchmark):
            def benchmark_cost(self):
                in_child = subprocess.check_output([sys.executable, "-c", "import demo; print(demo.COST)"])
                log(f"{demo.COST} {int(in_child)} {open('demo/data.txt').read()}")
            def benchmark_new_api(self):
                self.report_benchmark(wall_time=1e-9 * {2: 2}[demo.COST])
    """
    old, new = history(project, [1, 2], body)
    project.write({"demo/__init__.py": "COST = 99", "demo/data.txt": "data"})
    project.adapter("run", "HEAD~2..HEAD", "--samples", "1", code=3)
    assert calls(project) == ["2 2 data", "1 1 data"]
    assert stored(project, old)["Demo.benchmark_new_api"].status == "failed"
    assert values(project, new)["Demo.benchmark_new_api"] == 2e-9


def test_a_module_suite_comes_from_each_commit_under_its_own_version(project):
    project.environ["CALLS"] = "/dev/null"
    project.commit({"pyproject.toml": PYPROJECT, "demo/__init__.py": ""})
    absent = project.commit()
    old, new = (project.commit({"demo/bench.py": suite(SIMPLE.format(0, cost))}) for cost in (1e-9, 2e-9))
    project.adapter("init", "demo.bench")
    assert "No module named 'demo.bench'" in project.adapter("run", "HEAD~3..HEAD", code=3).stderr
    found = [stored(project, commit)["Same.benchmark_x"] for commit in (absent, old, new)]
    assert [(m.value, m.outdated) for m in found] == [(None, False), (1e-9, True), (2e-9, False)]
    assert found[0].reason == "The suite did not load. ModuleNotFoundError"
    assert "3 commits: 3 already stored" in project.adapter("run", "HEAD~3..HEAD", code=3).stderr


@pytest.mark.parametrize("version", ["3.9", "3.13", "3.14"])
def test_the_guest_runs_on_other_pythons_under_stock_asv(project, version):
    project.environ["PATH"] = (
        f"{project.environ['PATH'].split(':')[0]}:{find_python(version).parent}:{project.environ['PATH']}"
    )
    body = SIMPLE.format("", 1e-9).replace("log('')", "log('%d.%d' % sys.version_info[:2])")
    start(project, {"perf/a_benchmark.py": suite(body)}, python=version).asv("run", "--quick")
    assert (calls(project), values(project)) == ([version], {"Same.benchmark_x": 1e-9})
