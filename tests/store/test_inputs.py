"""Helpers and data in the working tree are part of the benchmark, so an edit to them is no commit's fault."""

import re

import pytest

from tests.projects import Project
from tests.store.stores import SUITE, Snapshot, steps
from tests.suites import calls, history, stored, suite

BODY = """
import subprocess
from pathlib import Path
HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))
import demo
from tools import sizes

class Demo(asv_adapter.Benchmark):
    def done(self, name, factor):
        log(name)
        self.report_benchmark(name=name, wall_time=demo.COST * factor * 1e-9)
    def benchmark_data(self):
        self.done("data", int((HERE.parent / "inputs" / ("fac" + "tor.txt")).read_text()))
    def benchmark_unseen(self):
        self.done("unseen", int(subprocess.check_output(["cat", HERE / "read_by_cat.txt"])))
    def benchmark_listed(self):
        self.done("listed", sum(int(path.read_text()) for path in (HERE / "parts").iterdir()))
    def benchmark_lazy(self):
        import lazy_helper
        self.done("lazy", lazy_helper.factor())
    def benchmark_root(self):
        self.done("root", sizes.FACTOR)
    def benchmark_output(self):
        Path("scratch.txt").write_text(str(time.time()))
        self.done("output", bool(Path("scratch.txt").read_text()))
"""
FILES = {
    "inputs/factor.txt": "1",
    "perf/read_by_cat.txt": "1",
    "perf/parts/a.txt": "1",
    "perf/lazy_helper.py": "BASE = 1\ndef factor(): return BASE\ndef other(): return 2\n",
    "tools/__init__.py": "",
    "tools/sizes.py": "FACTOR = 1\nUNUSED = 2\n",
}
OWN = {
    "benchmarks/own.py": "import demo\nfrom .common import SIZE\ndef track_own(): return demo.COST * SIZE\n",
    "benchmarks/common.py": "SIZE = 1\nUNUSED = 2\n",
}


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("inputs"))
    project.write(FILES)
    project.commits = history(project, ["1", "1  # same"], BODY)
    project.write(OWN)
    project.adapter("run", "HEAD~2..HEAD", "--samples", "1")
    return Snapshot(project)


@pytest.fixture
def project(snapshot):
    return snapshot.restore()


def outdated(project):
    return {
        name.removeprefix("Demo.") for name, m in stored(project, project.commits[0]).items() if m.outdated
    }


def measure_more(project, cost):
    """The commits touch only the project's code."""
    for number in range(2):
        project.write({"demo/__init__.py": f"COST = {cost}  # later {number}"})
        project.git("commit", "-qm", "Later", "demo")
    return project.adapter("run", "HEAD~2..HEAD", "--samples", "1").stderr


@pytest.mark.parametrize(
    ("file", "text", "method"),
    [
        ("inputs/factor.txt", "30", "data"),
        ("perf/read_by_cat.txt", "30", "unseen"),
        ("perf/parts/b.txt", "29", "listed"),
        ("perf/lazy_helper.py", FILES["perf/lazy_helper.py"].replace("BASE = 1", "BASE = 30"), "lazy"),
        ("tools/sizes.py", "FACTOR = 30", "root"),
    ],
)
def test_an_edit_gives_a_new_version_to_just_the_methods_that_use_it(project, file, text, method):
    project.write({file: text})
    assert outdated(project) == {method}
    (project.root / file).unlink()
    project.write(FILES)
    assert outdated(project) == set()


def test_comments_and_unused_definitions_are_no_edit(project):
    project.write(
        {"tools/sizes.py": "# Why.\nFACTOR = (1)\nUNUSED = 3\ndef new(): pass\n", "scratch.txt": "other"}
    )
    project.write({"perf/lazy_helper.py": FILES["perf/lazy_helper.py"].replace("return 2", "return 3")})
    project.write({"demo/__init__.py": "COST = 99", "inputs/other.txt": ""})
    assert outdated(project) == set()
    project.adapter("run", "HEAD~2..HEAD", "--samples", "1")
    assert calls(project) == []


def test_an_edit_is_never_blamed_on_a_commit(project):
    project.write({"inputs/factor.txt": "30", "benchmarks/common.py": "SIZE = 30"})
    measure_more(project, 1)
    assert steps(project, code=0) == [("own.track_own", "edited", project.git("rev-parse", "HEAD~1"))]
    assert "the benchmark was edited, in benchmarks/common.py" in project.adapter("regressions").stdout
    project.asv("publish")
    assert "benchmark_data" not in (project.root / ".asv/html/regressions.json").read_text()
    assert (
        project.adapter("compare", "HEAD~2", "HEAD", "--stored", "-b", "data", code=4).stdout.count(
            "own code differs"
        )
        == 1
    )

    calls(project)
    said = project.adapter("run", "HEAD~2", "--samples", "1").stderr
    assert calls(project) == ["data"]
    project.configure(
        {"overrides": [{"keep_history": dict([re.search(r'{"(\w+)": "(\w+)"}', said).groups()])}]}
    )
    assert outdated(project) == set()


def test_an_unrelated_edit_hides_no_regression(project):
    project.write({"benchmarks/common.py": "SIZE = 1\nUNUSED = 3"})
    project.write({"benchmarks/own.py": OWN["benchmarks/own.py"] + "def track_new(): return 1\n"})
    measure_more(project, 2)
    assert [verdict for _, verdict, _ in steps(project)] == ["worse"] * 7


def test_a_failure_is_tried_again_once_its_helper_or_data_is_mended(project):
    project.write(
        {SUITE: suite(BODY.replace('"tor.txt"', '"tory.txt"')), "perf/lazy_helper.py": "def factor(:"}
    )
    assert project.adapter("run", code=3).stderr.count("failed: ") == 2
    project.write({"inputs/factory.txt": "1", "perf/lazy_helper.py": "def factor(): return 5"})
    project.adapter("run", "--samples", "1")
    assert calls(project) == ["data", "lazy"]


def test_inputs_follow_a_moved_suite(project):
    project.git("mv", "perf", "speed")
    project.configure({"suites": ["speed/a_benchmark.py"]})
    project.adapter("run", "--samples", "1")
    assert calls(project) == []
    project.write({"speed/read_by_cat.txt": "30"})
    assert outdated(project) == {"unseen"}


def test_where_nothing_is_built_the_projects_own_files_are_no_inputs(tmp_path):
    project = Project(tmp_path)
    project.write({**FILES, "demo/table.txt": "1"})
    reading = "import pathlib\nCOST = int(pathlib.Path(__file__).with_name('table.txt').read_text())"
    project.commits = history(project, [f"0\n{reading}"], BODY)
    project.adapter("run", "--python", "same", "--samples", "1")
    project.write({"demo/table.txt": "2", "demo/__init__.py": f"{reading} * 2", "inputs/factor.txt": "30"})
    assert outdated(project) == {"data"}
