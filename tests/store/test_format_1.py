"""A store that the first release itself wrote opens whole."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.projects import PYPROJECT, Project
from tests.store.stores import Snapshot, changed_since, files_in, steps
from tests.suites import calls, stored, suite

RELEASE = "cb79c49"
ROOT = Path(__file__).parents[2]
TOKEN = "tok-3f9a17c2e5"
BODY = """
import random, unittest
import demo, scale

class Demo(asv_adapter.Benchmark):
    def benchmark_rich(self):
        log("rich")
        metrics = [{"name": "score", "value": random.random(), "min_value": 0}]
        metrics += [{"name": "nan", "value": float("nan")}]
        self.report_benchmark(iters=7, wall_time=demo.COST * random.random() * 1e-9, throughput=demo.COST,
            extras={"mode": "a", "size": 3}, metrics=metrics)
    def benchmark_micro(self):
        self.report_benchmark(wall_time=1000 * demo.COST)
    def benchmark_data(self):
        self.report_benchmark(wall_time=int(open("perf/factor.txt").read()) * 1e-9)
    def benchmark_helped(self):
        self.report_benchmark(wall_time=scale.SCALE * max(demo.COST, 2) * 1e-9)
    def benchmark_failing(self):
        log("failing")
        raise KeyError(os.environ["TOKEN"])
    def benchmark_skipped(self):
        raise unittest.SkipTest("no GPU")

class Cases(asv_adapter.Benchmark, metaclass=asv_adapter.ParameterizedBenchmark):
    _benchmark_parameters = [("small", 1), ("large", 2)]
    def benchmark_case(self, size):
        self.report_benchmark(name="fixed", wall_time=size * 1e-9)
"""
OWN = """
import demo
def track_cost(n):
    if n == 3: raise ValueError("three")
    return n * demo.COST
track_cost.params = [1, 2, 3]
def time_quick(): pass
time_quick.warmup_time = 0
time_quick.number = 1
"""
IMPORTED = (
    'entry { name: "Other.x" iters: 2 wall_time: 5 }\nentry { name: "Demo.benchmark_micro" wall_time: 7 }'
)
# Through the documented API, so that each release can run it.
DUMP = """
import json, sys
from asv_adapter import api

def entry(found):
    return found._replace(extras={k: v for k, v in sorted(found.extras.items()) if k != "asv.reason"})

print(json.dumps({
    result.origin.commit: {
        "origin": result.origin,
        "same_build_as": result.same_build_as,
        "built": not result.build_failure,
        "series": {
            m.series.title: [m.series, m.status, m.value, sorted(m.samples), m.version, m.outdated, m.params]
            for m in result.measurements
        },
        "entries": sorted(map(repr, map(entry, api.entries_of(result)))),
        "samples": sorted(map(repr, map(entry, api.entries_of(result, samples=True)))),
    }
    for result in api.read_results(sys.argv[1])
}))
"""
KILL_AT = """
import os, sys
from asv_adapter.commands.main import main
left = int(sys.argv.pop(1))

def hook(event, args):
    global left
    if event in ("os.rename", "os.remove") and "/results/" in str(args[0]):
        left -= 1
        if left < 0:
            os._exit(9)

sys.addaudithook(hook)
main()
"""


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-1")
    archive = subprocess.run(["git", "archive", RELEASE, "adapter"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"This clone does not have {RELEASE}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    project = Project(folder)
    project.environ |= {"CALLS": str(folder / "calls"), "TOKEN": TOKEN}
    old = {"env": {**project.environ, "PYTHONPATH": str(folder / "adapter")}}
    files = {"pyproject.toml": PYPROJECT, "perf/a_benchmark.py": suite(BODY), "perf/factor.txt": "1"}
    project.commit(
        {
            **files,
            "perf/scale.py": "SCALE = 1",
            "demo/__init__.py": "COST = 1",
            ".gitignore": "benchmarks\nasv.conf.json\n*.pyc",
        }
    )
    project.commit({"README": "The same build"})
    project.commit({"pyproject.toml": "[broken"})
    project.commit({"pyproject.toml": PYPROJECT, "demo/__init__.py": "COST = 2"})
    project.adapter("init", "perf/a_benchmark.py", **old)
    project.configure({"overrides": [{"match": "micro", "unit": "us"}, {"extras": ["size"]}]})
    project.write({"benchmarks/own.py": OWN, "../imported": IMPORTED})
    project.adapter("run", "ALL", "--samples", "2", code=3, **old)
    project.asv("run", "-b", "time_quick", "-a", "repeat=2", **old)
    project.adapter("import", "../imported", "--commit", "HEAD", **old)
    assert len(list(project.results_dir.glob("*/*.adapter"))) == 4
    return Snapshot(project), dump(project, project.results_dir, **old)


def dump(project, folder, **options):
    return json.loads(project.run(sys.executable, "-c", DUMP, folder, cwd=folder, **options).stdout)


def test_it_opens_whole_and_reading_changes_nothing(written, tmp_path):
    snapshot, expected = written
    project = snapshot.restore()
    assert sorted((bool(r["same_build_as"]), r["built"]) for r in expected.values()) == [
        (False, False),
        (False, True),
        (False, True),
        (True, True),
    ]
    before = files_in(project.results_dir), files_in(project.root / "benchmarks")
    assert dump(project, project.results_dir) == expected
    assert dump(project, shutil.copytree(project.results_dir, tmp_path / "alone")) == expected
    exported = project.adapter("export", "--format", "csv").stdout
    assert "KeyError at perf/a_benchmark.py:" in exported and "no GPU" in exported and TOKEN not in exported
    for command in ("regressions", "list", "compare HEAD~3 HEAD --stored", "run ALL --dry-run", "prune"):
        project.adapter(*command.split(), code=None)
    project.asv("show")
    assert (files_in(project.results_dir), files_in(project.root / "benchmarks")) == before


def test_migrating_measures_nothing_again_and_leaves_the_messages_behind(written):
    snapshot, expected = written
    project = snapshot.restore()
    shown = project.adapter("run", "ALL", "--samples", "2", code=3).stderr
    assert "measured" not in shown and calls(project) == []
    assert dump(project, project.results_dir) == expected
    files = files_in(project.results_dir)
    assert {Path(name).suffix for name in files} == {".json", ".jsonl"}
    assert not [
        name for name, content in files.items() if TOKEN.encode() in content or bytes(project.root) in content
    ]
    assert TOKEN in (project.root / ".asv/env/asv-adapter.log").read_text()
    project.asv("publish")
    assert changed_since(files, project.results_dir) == []


def test_migrating_survives_a_kill_at_any_write(written):
    snapshot, expected = written
    for writes in range(100):
        project = snapshot.restore()
        done = project.run(sys.executable, "-c", KILL_AT, writes, "merge", project.results_dir, code=None)
        if writes % 2:
            assert dump(project, project.results_dir) == expected
        if writes % 3 == 0:
            project.adapter("merge", project.results_dir)
            assert dump(project, project.results_dir) == expected
        if done.returncode != 9:
            break
    assert done.returncode == 0 and writes >= 8


def test_a_bad_line_costs_only_itself(written):
    snapshot, expected = written
    project, head = snapshot.restore(), snapshot.restore().git("rev-parse", "HEAD")
    (path,) = project.results_dir.glob(f"*/{head[:8]}*.adapter")
    path.write_text(path.read_text().replace('benchmark_rich","python"', 'benchmark_rich" "python"'))
    before = files_in(project.results_dir)
    project.adapter("run", "--dry-run")
    assert changed_since(before, project.results_dir) == []
    project.adapter("run", "-b", "micro")
    found, wanted = (results[head]["series"] for results in (dump(project, project.results_dir), expected))
    for name in ("Demo.benchmark_rich", "Demo.benchmark_rich score"):  # From asv's file, so as reciprocals.
        assert found.pop(name)[3] == pytest.approx(wanted.pop(name)[3], rel=1e-12, abs=0)
    assert {n: own for n, own in found.items() if "rich" not in n} == {
        n: own for n, own in wanted.items() if "rich" not in n
    }


def test_an_edit_of_data_after_the_upgrade_is_not_blamed_on_a_commit(written):
    project = written[0].restore()
    project.write({"perf/factor.txt": "30"})
    for number in range(2):
        project.write({"demo/__init__.py": f"COST = 2  # {number}"})
        project.git("commit", "-qm", "Later", "demo")
    project.adapter("run", "NEW", "-b", "data", "--samples", "2")
    assert (
        "the benchmark was edited, in perf/factor.txt" in project.adapter("regressions", "-b", "data").stdout
    )


def test_a_comment_in_a_helper_hides_no_step_across_the_upgrade(written):
    project = written[0].restore()
    project.write({"perf/scale.py": "SCALE = 1  # Why."})
    for number in range(2):
        project.write({"demo/__init__.py": f"COST = 20  # {number}"})
        project.git("commit", "-qm", "Later", "demo")
    project.adapter("run", "NEW", "-b", "helped", "--samples", "2")
    assert [step[1] for step in steps(project, "-b", "helped")] == ["worse"]


def test_samples_of_unknown_inputs_are_neither_topped_up_nor_copied(written):
    project = written[0].restore()
    measured, same_build = project.git("rev-parse", "HEAD"), project.commit({"perf/factor.txt": "30"})
    for commit in (same_build, measured):
        project.adapter("run", commit, "-b", "data", "--samples", "3")
        assert stored(project, commit)["Demo.benchmark_data"].samples == [30 * 1e-9] * 3


def test_copies_that_were_topped_up_apart_count_their_shared_samples_once(written, tmp_path):
    project = written[0].restore()
    copy = shutil.copytree(project.results_dir, tmp_path / "copy")
    old = {**project.environ, "PYTHONPATH": str(project.root.parent / "adapter")}
    project.adapter("run", "-b", "rich", "--samples", "3", env=old)
    project.adapter("merge", copy)
    assert len(stored(project)["Demo.benchmark_rich"].samples) == 3
