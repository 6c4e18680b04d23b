"""`asv-adapter run RANGE`: what it measures, and that it never loses or misplaces a result."""

import json
import random
import subprocess
import time

import pytest

from asv_adapter import api
from asv_adapter.measure import ranges
from asv_adapter.project.project import Project as Config
from asv_adapter.records import Entry, Execution, Kind, Method, MethodRun, Origin, Status, Visit
from asv_adapter.store.log import random_token
from asv_adapter.store.writing import Store
from tests.projects import BIN
from tests.suites import COSTS, calls, eventually, history, processes_in, start, stored, suite, values

OWN = """
import demo

class Own:
    params = [[1, 2], ["a"]]
    def setup_cache(self): return 100
    def setup(self, cache, n, letter):
        if n == 2: raise NotImplementedError
    def track_cost(self, cache, n, letter): return cache + demo.COST

def time_quick(): pass
time_quick.warmup_time = 0
"""
TWO = COSTS + "    def benchmark_other(self): log('other')\n"


def costs(project, commits):
    return [values(project, commit).get("Demo.benchmark_cost n") for commit in commits]


def sweep_in_background(project, *argv):
    return subprocess.Popen(
        [BIN / argv[0], *argv[1:]],
        cwd=project.root,
        env=project.environ,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def test_only_what_is_missing_is_measured(project):
    commits = history(project, [1, 2, 2, "(", 3], TWO)
    assert (
        "measure one of them to get an estimate" in project.adapter("run", "HEAD~5..HEAD", "--dry-run").stdout
    )
    project.adapter("run", "-b", "cost", "--samples", "2")
    assert calls(project) == ["cost 3"] * 2
    assert (
        "4 of 5 commits to measure, in about 0:00:"
        in project.adapter("run", "HEAD~5..HEAD", "-b", "cost", "--dry-run").stdout
    )

    shown = project.adapter("run", "HEAD~5..HEAD", "-b", "cost", "--samples", "1", code=3).stderr
    assert calls(project) == ["cost 2", "cost 1"]
    assert f"{commits[1][:10]}  same build as {commits[2][:10]}" in shown
    assert costs(project, commits) == [1, 2, 2, None, 3]
    twins = {
        r.origin.commit: r.same_build_as for r in api.read_results(project.results_dir) if r.same_build_as
    }
    assert twins == {commits[1]: commits[2]}

    project.adapter("run", "-b", "other", "--samples", "1")
    project.adapter("run", "-b", "cost", "--samples", "3")
    assert calls(project) == ["other", "cost 3"]
    project.adapter("run", "-b", "other", "--samples", "2", "--force")
    assert calls(project) == ["other"] * 2
    assert sorted(len(m.samples) for m in stored(project).values()) == [2, 3, 3]


def test_a_commit_that_does_not_build_is_recorded_and_passed_over(project):
    (first,) = history(project, [1])
    broken = project.commit({"pyproject.toml": "[build-system"})
    project.git("revert", "--no-edit", "HEAD")
    assert "did not build" in project.adapter("run", "HEAD~3..HEAD", code=3).stderr
    assert costs(project, [first, broken, "HEAD"]) == [1, None, 1]
    assert "did not build" in stored(project, broken)["Demo.benchmark_cost"].reason
    project.asv("publish")


def test_handwritten_benchmarks_share_results_with_stock_asv(project):
    old, new = history(project, [1, 2])
    project.write(
        {
            "benchmarks/own.py": OWN,
            "benchmarks/recent.py": "import demo\nassert demo.COST > 1, 'too old'\ndef track_new(): return 1",
        }
    )
    project.asv("run", "--quick", "-b", "track_cost")
    assert "measured 4 methods" in project.adapter("run").stderr  # The value that asv stored stands.
    assert "too old" in project.adapter("run", old, code=3).stderr
    assert [values(project, c)["own.Own.track_cost(1, 'a')"] for c in (old, new)] == [101, 102]
    found = stored(project, old)
    assert (found["own.Own.track_cost(2, 'a')"].status, found["recent.track_new"].status) == (
        "skipped",
        "failed",
    )
    assert len(found["own.time_quick"].samples) == 10
    assert "101" in project.asv("compare", old, new).stdout


def test_adaptive_pins_a_step_and_passes_over_the_rest(project):
    commits = history(project, [f"{1 if n < 41 else 2}  # {n}" for n in range(64)])
    assert (
        "--adaptive misses" in project.adapter("run", "HEAD~64..HEAD", "--adaptive", "--samples", "1").stderr
    )
    assert costs(project, commits[40:42]) == [1, 2]
    assert len(calls(project)) <= 32


def test_steps_new_and_the_time_budget(project):
    commits = history(project, [1, 2, 3, 4, 5])
    assert (
        "5 left for another run"
        in project.adapter("run", "HEAD~5..HEAD", "--time-budget", "0.000001s").stderr
    )
    project.adapter("run", "HEAD~5..HEAD~2", "--steps", "2", "--samples", "1")
    assert calls(project) == ["cost 3", "cost 1"]
    project.git("checkout", "-q", "--detach", commits[0])
    project.adapter("run", "NEW", "--samples", "1")
    assert calls(project) == ["cost 5", "cost 4"]


@pytest.mark.parametrize("count", [0, 1, 2, 3, 10, 33])
def test_orders_keep_every_commit(count):
    commits = [str(n) for n in range(count)]
    assert sorted(ranges.coarse_to_fine(commits)) == sorted(commits)
    assert [len(set(ranges.evenly_spaced(commits, steps))) for steps in (1, 2, 7)] == [
        min(count, n) for n in (1, 2, 7)
    ]


def test_killed_sweeps_resume_and_leave_the_checkout_alone(project):
    commits = history(project, range(1, 9))
    project.write({"demo/__init__.py": "COST = 99"})
    project.git("add", "demo")
    before = project.git("status", "--porcelain"), (project.root / ".git/index").read_bytes()
    chance = random.Random(1)
    for attempt in range(8):
        with sweep_in_background(project, "asv-adapter", "run", "HEAD~8..HEAD", "--samples", "2") as sweep:
            if attempt % 2:
                eventually(lambda: calls(project) or sweep.poll() is not None)
            time.sleep(chance.uniform(0, 0.5 if attempt % 2 else 2))
            sweep.kill()
    project.adapter("run", "HEAD~8..HEAD", "--samples", "2")
    assert [list(stored(project, c)["Demo.benchmark_cost n"].samples) for c in commits] == [
        [n, n] for n in range(1, 9)
    ]
    assert (project.root / ".git/index").read_bytes() == before[1]
    assert project.git("status", "--porcelain") == before[0]
    eventually(lambda: not processes_in(project))
    project.asv("publish")


def test_racing_sweeps_take_turns(project):
    commits = history(project, range(1, 7))
    commands = [
        ("asv-adapter", "run", "HEAD~6..HEAD"),
        ("asv-adapter", "run", "HEAD~4..HEAD", "--force"),
        ("asv", "run", "HEAD~5..HEAD"),
    ]
    assert [sweep.wait() for sweep in [sweep_in_background(project, *argv) for argv in commands]] == [0, 0, 0]
    assert [set(stored(project, c)["Demo.benchmark_cost n"].samples) for c in commits] == [
        {n} for n in range(1, 7)
    ]
    project.asv("publish")


@pytest.fixture
def simple(project):
    start(project, {"a_benchmark.py": suite(COSTS), "demo.py": "COST = 1"}).adapter("run")
    calls(project)
    return project


@pytest.mark.parametrize("command", [["asv-adapter", "run"], ["asv", "run", "--set-commit-hash", "HEAD"]])
def test_a_truncated_file_is_set_aside_and_measured_again(simple, command):
    (path,) = simple.results_dir.glob("*/*-*.json")
    path.write_bytes(path.read_bytes()[:100])
    assert f"{path} is damaged" in simple.run(*command).stderr
    assert costs(simple, ["HEAD"]) == [1]
    assert path.with_suffix(".json.damaged").stat().st_size == 100


def test_a_full_disk_loses_nothing(simple):
    before = {path: path.read_bytes() for path in simple.results_dir.rglob("*.*") if path.is_file()}
    # A limit on file size makes writes fail as a full disk does.
    shown = simple.run("sh", "-c", "ulimit -f 8; asv-adapter run --force --samples 60", code=2).stderr
    assert "What was there is intact" in shown
    assert {path: path.read_bytes() for path in simple.results_dir.rglob("*.*") if path.is_file()} == before


def test_commits_that_share_eight_digits_keep_their_own_values(simple):
    method = Method("m.C.benchmark", Kind.PYTHON, "m.py", "m.C", "benchmark", "1")
    commits = {"abcdef01" + digit * 32: float(digit) for digit in "12"}
    for commit, value in [*commits.items()] * 2:
        with Store.open(Config.load(simple.root / "asv.conf.json")) as store:
            journal = store.journal(Origin(commit, 0, "other", "env", params={"machine": "other"}), Visit(0))
            journal.add(
                MethodRun(method, (Execution(Status.OK, (Entry("C.x", wall_time=value),)),), random_token())
            )
    assert len(list((simple.results_dir / "other").glob("abcdef01*.json"))) == 2
    results = api.read_results(simple.results_dir, commits=list(commits))
    assert {r.origin.commit: r.measurements[0].samples for r in results} == {
        c: [v, v] for c, v in commits.items()
    }


def test_python_same_stores_only_an_unmodified_head(simple):
    simple.commit()
    assert (
        "nothing is built"
        in simple.adapter("run", "HEAD~1..HEAD~0^", code=2).stderr
        + simple.adapter("run", "HEAD~1", code=2).stderr
    )
    simple.write({"demo.py": "COST = 2"})
    done = simple.adapter("run")
    assert "demo.py differs from HEAD" in done.stderr
    assert "2 ns" in done.stdout
    assert stored(simple) == {}


def test_merges_shallow_clones_and_unknown_revisions(project, tmp_path):
    (base,) = history(project, [1])
    project.git("checkout", "-q", "-b", "side")
    side = project.commit({"demo/__init__.py": "COST = 2"})
    project.git("checkout", "-q", "main")
    project.git("merge", "-q", "--no-ff", "side", "-m", "Merge")
    project.adapter("run", f"{base}..HEAD")
    assert costs(project, [side, "HEAD"]) == [None, 2]
    assert "'nope' names no single commit" in project.adapter("run", "nope..HEAD", code=2).stderr
    project.git("clone", "-q", "--depth=1", f"file://{project.root}", tmp_path / "shallow")
    project.root = tmp_path / "shallow"
    project.git("checkout", "-q", "--detach")
    project.adapter("init", "perf/a_benchmark.py")
    assert json.loads((project.root / "asv.conf.json").read_text())["branches"] == ["HEAD"]
    assert "git fetch --unshallow" in project.adapter("run", "HEAD~1..HEAD", code=2).stderr
    project.adapter("run", "ALL")
    assert costs(project, ["HEAD"]) == [2]


def test_failures_from_before_the_names_were_known_end_up_under_them(project):
    body = COSTS.replace("import demo", "import demo\nassert os.path.exists('ready')").replace(
        "log(", "1 / demo.COST; log("
    )
    broken, good = history(project, [0, 1], body)
    assert "AssertionError" in project.adapter("run", broken, code=3).stderr
    project.write({"ready": ""})
    assert "ZeroDivisionError" in project.adapter("run", broken, code=3).stderr
    project.adapter("run", good)
    assert {title: m.status for title, m in stored(project, broken).items()} == dict.fromkeys(
        values(project, good), "failed"
    )


def test_peak_memory_leaves_out_the_imports_of_other_modules_as_stock_asv_does(project):
    files = {
        "benchmarks/a.py": "def peakmem_x(): return b'x' * 10**8",
        "benchmarks/b.py": "HELD = b'x' * 10**8",
    }
    project.commit(files)
    project.adapter("init", "--python", "same")
    project.adapter("run")
    ours = values(project)["a.peakmem_x"]
    project.asv("run", "--set-commit-hash", "HEAD")
    assert ours == pytest.approx(values(project)["a.peakmem_x"], rel=0.05)
