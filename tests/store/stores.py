"""A project with a planted step, and ways to see all that it has stored."""

import json
import shutil

from asv_adapter import api
from tests.projects import Project
from tests.suites import calls, history, stored, suite

SUITE = "perf/a_benchmark.py"
BODY = """
import demo

class Demo(asv_adapter.Benchmark):
    def benchmark_cost(self):
        log(f"cost {demo.COST}")
        assert "FAIL" not in os.environ
        self.report_benchmark(iters=7, wall_time=demo.COST * 1e-9)
"""
OWN = "import demo\n\ndef track_own():\n    return demo.COST\n"
NAMES = ("Demo.benchmark_cost", "own.track_own")
COSTS = [1, 1.0, 1.00, 2, 2.0, 2.00]


def stepped(folder):
    """Six measured commits. Both benchmarks double at the fourth."""
    project = Project(folder)
    project.commits = history(project, [f"{cost}  # {n}" for n, cost in enumerate(COSTS)], BODY)
    project.write({"benchmarks/own.py": OWN})
    project.range = "HEAD~6..HEAD"
    project.adapter("run", project.range, "--samples", "2")
    calls(project)
    return project


class Snapshot:
    """Puts a project back as it was, all but its environments: making those is what takes time."""

    def __init__(self, project):
        self._project, self._environ = project, dict(project.environ)
        self._commits = list(getattr(project, "commits", ()))
        self._copy = project.root.with_name("snapshot")
        shutil.copytree(project.root, self._copy, ignore=shutil.ignore_patterns("env"))

    def restore(self):
        root = self._project.root
        for path in [*root.iterdir(), *root.glob(".asv/*")]:
            if path.name not in (".asv", "env"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(self._copy, root, dirs_exist_ok=True)
        self._project.environ = dict(self._environ)
        self._project.commits = list(self._commits)
        calls(self._project)
        return self._project


def edit_suite(project, old, new):
    assert old in BODY
    project.write({SUITE: suite(BODY.replace(old, new))})


def shown(project):
    """The samples of each series at each commit, where they are of the present version."""
    return [
        {name: list(m.samples) for name, m in stored(project, commit).items() if not m.outdated}
        for commit in project.commits
    ]


def all_runs(project):
    return {run.id for *_, run in api.read_runs(project.results_dir)}


def steps(project, *arguments, code=1):
    listed = project.adapter("regressions", "--format", "json", *arguments, code=code).stdout
    return sorted((step["series"], step["verdict"], *step["commits"]) for step in json.loads(listed)["steps"])


def plotted(project):
    """The values in each graph of the site, by the end of its benchmark's name."""
    graphs = (path for path in project.root.glob(".asv/html/graphs/**/*.json") if "summary" not in str(path))
    points = {path.stem.rpartition(".")[2]: json.loads(path.read_text()) for path in graphs}
    return {name: [v[0] if isinstance(v, list) else v for _, v in own] for name, own in points.items()}


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def changed_since(before, folder):
    after = files_in(folder)
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))
