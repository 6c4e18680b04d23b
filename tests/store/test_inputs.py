"""Helpers and data in the working tree are part of the benchmark, so an edit to them is no commit's fault."""

import re
import shutil

import pytest

from tests.projects import Project
from tests.store.stores import SUITE, Snapshot, files_in, steps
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
        (HERE / "settings.json").read_text()
        self.done("unseen", int(subprocess.check_output(["cat", HERE / "read_by_cat.txt"])))
    def benchmark_listed(self):
        self.done("listed", sum(int(path.read_text()) for path in (HERE / "parts").iterdir()))
    def benchmark_lazy(self):
        import lazy_helper
        self.done("lazy", lazy_helper.factor())
    def benchmark_root(self):
        self.done("root", sizes.FACTOR)
    def benchmark_optional(self):
        path = HERE / "optional.txt"
        self.done("optional", int(path.read_text()) if path.exists() else 1)
    def benchmark_linked(self):
        self.done("linked", int((HERE / "link.txt").read_text()))
    def benchmark_output(self):
        Path("scratch.txt").write_text(str(time.time()))
        self.done("output", bool(Path("scratch.txt").read_text()))
"""
FILES = {
    "inputs/factor.txt": "1",
    "perf/read_by_cat.txt": "1",
    "perf/settings.json": "{}",
    "perf/small.txt": "1",
    "perf/large.txt": "30",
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
    (project.root / "perf/link.txt").symlink_to("small.txt")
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


def test_a_link_that_points_elsewhere_or_a_deleted_file_is_an_edit(project):
    (project.root / "perf/link.txt").unlink()
    (project.root / "perf/link.txt").symlink_to("large.txt")
    project.write({"perf/lazy_helper/__init__.py": "def factor(): return 30"})
    project.git("rm", "-q", "perf/lazy_helper.py")
    assert outdated(project) == {"linked", "lazy"}


def test_a_file_that_appears_is_an_edit(project):
    project.commit({"perf/optional.txt": "30"})
    measure_more(project, 1)
    assert [step[:2] for step in steps(project, code=0)] == [("Demo.optional", "edited")]


def test_a_handwritten_benchmark_follows_its_helpers_back_and_forth(project):
    def value():
        return stored(project, project.commits[-1])["own.track_own"].samples

    project.write({"benchmarks/common.py": "SIZE = 30"})
    same_build = project.commit({"README": "Nothing that is installed."})
    project.adapter("run", "-b", "track_own", "--samples", "1")
    assert set(stored(project, same_build)["own.track_own"].samples) == {30}
    project.adapter("run", project.commits[-1], "-b", "track_own", "--samples", "1", "--force")
    assert set(value()) == {30}
    project.write(OWN)
    assert set(value()) == {1}


@pytest.mark.parametrize(("helper", "verdict"), [("SIZE = 30", "edited"), ("SIZE = 1  # Why.", "worse")])
def test_git_tells_whether_a_helper_was_edited_between_runs_of_stock_asv(project, helper, verdict):
    project.git("add", "-f", "benchmarks/own.py", "benchmarks/common.py")
    project.git("commit", "-qm", "Benchmarks")
    shutil.rmtree(project.results_dir)
    project.asv("run", "HEAD~3..HEAD~1", "-b", "track_own")
    project.write({"benchmarks/common.py": helper})
    for number in range(2):
        project.commit({"demo/__init__.py": f"COST = 2  # {number}"})
    project.asv("run", "HEAD~2..HEAD", "-b", "track_own")
    assert [step[1] for step in steps(project, code=int(verdict == "worse"))] == [verdict]


def test_a_token_that_is_opened_as_a_file_is_not_stored(project):
    project.write({SUITE: suite(BODY.replace('(HERE / "link.txt")', 'Path(os.environ["KEY"])'))})
    for token in ("hunter2", "hunter2" * 50):
        project.environ["KEY"] = token
        project.adapter("run", "-b", "linked", "--force", code=3)
    assert not [name for name, content in files_in(project.results_dir).items() if b"hunter2" in content]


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
    project.write(
        {"benchmarks/own.py": OWN["benchmarks/own.py"] + "def track_new(n): return 1\ntrack_new.params = [1]"}
    )
    measure_more(project, 2)
    assert [verdict for _, verdict, _ in steps(project)] == ["worse"] * 9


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
    project.write({**FILES, "demo/table.txt": "1", "perf/link.txt": "1"})
    reading = "import pathlib\nCOST = int(pathlib.Path(__file__).with_name('table.txt').read_text())"
    project.commits = history(
        project, [f"0\n{reading}"], BODY.replace("log(name)", "log('demo' + 'table.txt')")
    )
    project.adapter("run", "--python", "same", "--samples", "1")
    project.write({"demo/table.txt": "2", "demo/__init__.py": f"{reading} * 2", "inputs/factor.txt": "30"})
    assert outdated(project) == {"data"}
