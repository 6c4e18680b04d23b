"""Results that are committed to git: merging two clones, and taking on a project that asv has measured."""

import json
import shutil

import pytest

from tests.projects import Project
from tests.store.stores import plotted
from tests.suites import start, stored, suite, values

BODY = """
class Demo(asv_adapter.Benchmark):
    def benchmark_both(self):
        log("both")
        self.report_benchmark(wall_time=int(os.environ["VALUE"]) * 1e-9)
    def benchmark_left(self):
        self.report_benchmark(wall_time=3e-9)
    def benchmark_right(self):
        self.report_benchmark(wall_time=4e-9)
"""
OWN = "def track_left(): return 5\ndef track_right(): return 6\n"


@pytest.fixture(scope="module")
def diverged(tmp_path_factory):
    """Two clones have measured one commit on one machine, and committed that."""
    folder = tmp_path_factory.mktemp("clones")
    project = start(Project(folder), {"a_benchmark.py": suite(BODY), ".gitignore": "__pycache__"})
    project.configure(results_dir="results")
    project.measured = project.commit({"benchmarks/own.py": OWN})
    origin = project.root
    for value, side in enumerate(("left", "right"), 1):
        project.root = shutil.copytree(origin, folder / side)
        project.environ["VALUE"] = str(value)
        project.asv("run", "--set-commit-hash", "HEAD", "-b", f"track_{side}")
        project.adapter("run", "-b", f"both|benchmark_{side}", "--samples", "1")
        project.commit()
    return project, folder


@pytest.mark.parametrize(
    "resolution", [[], ["-X", "ours"], ["-X", "theirs"]], ids=["markers", "ours", "theirs"]
)
def test_the_next_command_has_all_of_both_clones(diverged, tmp_path, resolution, monkeypatch):
    project, folder = diverged
    project.root = shutil.copytree(folder / "left", tmp_path / "merged")
    monkeypatch.setattr(Project, "results_dir", project.root / "results")
    project.git("fetch", "-q", folder / "right", "main")
    project.run("git", "merge", "--no-edit", *resolution, "FETCH_HEAD", code=0 if resolution else 1)
    conflicted = project.git("diff", "--name-only", "--diff-filter=U").split()
    assert not [name for name in conflicted if "/executions/" in name]

    expected = {"Demo.benchmark_both": 1.5e-9, "Demo.benchmark_left": 3e-9, "Demo.benchmark_right": 4e-9}
    expected |= {"own.track_left": 5, "own.track_right": 6}
    assert values(project, project.measured) == pytest.approx(expected, rel=1e-9, abs=0)
    assert sorted(stored(project, project.measured)["Demo.benchmark_both"].samples) == [1e-9, 2e-9]
    project.asv("publish")
    assert sorted(value for (value,) in plotted(project).values()) == pytest.approx(
        sorted(expected.values()), rel=1e-9, abs=0
    )
    assert not [
        path
        for path in project.results_dir.rglob("*.*")
        if path.is_file() and b"<<<<<<<" in path.read_bytes()
    ]


def test_taking_on_a_project_that_commits_its_results_makes_a_small_diff(project):
    config = {
        "version": 1,
        "project": "demo",
        "repo": ".",
        "branches": ["main"],
        "environment_type": "existing",
    }
    files = {"asv.conf.json": json.dumps(config), "benchmarks/__init__.py": "", "benchmarks/own.py": OWN}
    project.commit({**files, ".gitignore": "__pycache__\nhtml\nenv\n"})
    project.asv("machine", "--yes")
    for _ in range(2):
        project.asv("run", "--python=same", "--set-commit-hash", "HEAD")
        project.commit()
    project.adapter("init", "--python", "same")
    head = project.commit()
    for command in (["publish"], ["regressions"], ["run", "--dry-run"]):
        project.adapter(*command)
    project.asv("publish")
    assert project.git("status", "--porcelain", "--ignored", "results") == ""

    project.adapter("run")
    changes = project.git(
        "status", "--porcelain", "--ignored", "--untracked-files=all", "results"
    ).splitlines()
    assert [line[:2] for line in changes] == ["??"] * 3
    assert sum(head[:8] in line for line in changes) == 2
