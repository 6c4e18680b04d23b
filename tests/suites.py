"""Small suites, and what a project has stored of them."""

import json
import textwrap
import time
from pathlib import Path

from asv_adapter import api
from tests.projects import PYPROJECT

HEADER = """
import os, sys, time
import asv_adapter

def log(text):
    with open(os.environ["CALLS"], "a") as file:
        print(text, file=file)
"""
COSTS = """
import demo

class Demo(asv_adapter.Benchmark):
    def benchmark_cost(self):
        log(f"cost {demo.COST}")
        self.report_benchmark(iters=7, wall_time=demo.COST * 1e-9,
            metrics=[{"name": "n", "value": demo.COST}])
"""


def suite(body, main="asv_adapter.main()"):
    return f"{HEADER}\n{textwrap.dedent(body)}\n\nif __name__ == '__main__':\n    {main}\n"


def start(project, files, python="same", **settings):
    """Commit the files, and set up those named *_benchmark.py as suites."""
    project.environ["CALLS"] = str(project.root.parent / "calls")
    project.commit(files)
    suites = [name for name in files if name.endswith("_benchmark.py")]
    project.adapter("init", *suites, *(["--python", python] if python else []))
    project.configure(settings)
    return project


def history(project, costs, body=COSTS):
    """A package whose COST changes from commit to commit. Returns the commits."""
    files = {
        "pyproject.toml": PYPROJECT,
        "demo/__init__.py": "COST = 0.5",
        "perf/a_benchmark.py": suite(body),
    }
    start(project, files, python=None)
    project.write({".gitignore": "benchmarks/\nasv.conf.json\n"})
    return [project.commit({"demo/__init__.py": f"COST = {cost}"}) for cost in costs]


def calls(project):
    """What the suites have logged since the last look."""
    path = Path(project.environ["CALLS"])
    lines = path.read_text().splitlines() if path.exists() else []
    path.write_text("")
    return lines


def stored(project, commit="HEAD"):
    """The commit's measurements, by title."""
    results = api.read_results(project.results_dir, commits=[project.git("rev-parse", commit)])
    return {m.series.title: m for result in results for m in result.measurements}


def values(project, commit="HEAD"):
    return {title: m.value for title, m in stored(project, commit).items()}


def exported(project, commit="HEAD"):
    entries = json.loads(project.adapter("export", commit, "--format", "json").stdout)["entry"]
    return {entry["name"]: entry for entry in entries}


def definitions(project):
    listed = json.loads((project.results_dir / "benchmarks.json").read_text())
    return {name: definition for name, definition in listed.items() if name != "version"}


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "It never happened"
        time.sleep(0.02)
    return found


def processes_in(project):
    """The command lines of the processes that were started with this project's environment."""
    mark, found = f"HOME={project.environ['HOME']}\0".encode(), []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if mark in (folder / "environ").read_bytes():
                found.append((folder / "cmdline").read_bytes())
        except OSError:
            continue
    return found
