"""Hand-written benchmarks under `run` and `compare`. tests/asv_compat has the comparison with stock asv."""

import os
import signal
import subprocess

import pytest

from asv_adapter import api
from tests.asv_compat.every_attribute import SHARED
from tests.projects import BIN
from tests.suites import calls, eventually, history, processes_in, start, stored, values

GOOD = "def track_good(): return 1"
FIRST_CALL = """
import demo
from .shared import SEEN, clock, spend

def time_first(): spend("first", 2 if SEEN else 200 * demo.COST)
time_first.timer, time_first.warmup_time = clock, 0
time_first.number = time_first.repeat = 1
"""
SLOW = """
import subprocess, time
from .shared import log

def track_slow():
    subprocess.Popen(["setsid", "sleep", "600"])
    log("started")
    time.sleep(600)
"""


@pytest.mark.parametrize(
    ("text", "kind"), [("import not_there", "ModuleNotFoundError"), ("def track_x(:", "SyntaxError")]
)
def test_a_module_that_does_not_import_fails_until_it_is_mended(project, text, kind):
    start(project, {"benchmarks/good.py": GOOD, "benchmarks/bad.py": text})
    reason = f"A module in benchmarks did not import. {kind} at benchmarks/bad.py:1"
    for selection in ([], [], ["-b", "track_x"], ["-b", "good"]):
        assert reason in project.adapter("run", *selection, code=3).stderr
    assert {m.reason: m.value for m in stored(project).values()} == {"": 1, reason: None}
    project.git("update-index", "--assume-unchanged", "benchmarks/bad.py")
    project.write({"benchmarks/bad.py": "def track_x(): return 2"})
    project.adapter("run")
    assert values(project) == {"good.track_good": 1, "bad.track_x": 2}
    project.write({"benchmarks/bad.py": text})
    assert reason in project.adapter("run", code=3).stderr


def test_compare_takes_each_sample_from_a_process_of_asv_and_fails_on_an_import_error(project):
    old, new = history(project, [1, 2])
    recent = "import demo\nassert demo.COST > 1\ndef track_new(): return 1"
    project.write(
        {"benchmarks/shared.py": SHARED, "benchmarks/a.py": FIRST_CALL, "benchmarks/recent.py": recent}
    )
    project.adapter("compare", old, new, "-b", "time_first", "--threshold", "0.5", code=1)
    runs = [run for _, _, run in api.read_runs(project.results_dir, evidence=True)]
    assert {run.method.id for run in runs} == {"a.time_first"}
    samples = [[entry.metrics[0].value for e in run.executions for entry in e.entries] for run in runs]
    assert sorted(samples) == [[200]] * (len(runs) // 2) + [[400]] * (len(runs) // 2)
    assert len(calls(project)) == len(runs)
    project.write({"benchmarks/bad.py": "import not_there"})
    for selection in ("track_new", "nothing_known"):
        assert "not_there" in project.adapter("compare", old, new, "-b", selection, code=3).stderr


def test_samples_are_processes_that_share_one_setup_cache(project):
    body = """
        from .shared import log
        def setup_cache(): log("cache")
        def track_a(): log("a"); return 1
        def track_b(): log("b"); return 2
    """
    start(project, {"benchmarks/shared.py": SHARED, "benchmarks/a.py": body}).adapter("run", "--samples", "2")
    assert calls(project) == ["cache", "a", "b", "a", "b"]
    project.adapter("run", "--samples", "3", "-b", "track_b")
    assert calls(project) == ["cache", "b"]
    assert [list(m.samples) for m in stored(project).values()] == [[1, 1], [2, 2, 2]]


def test_the_remedy_for_a_timeout_works_and_output_puts_it_off_as_in_asv(project):
    body = """
        import time
        def track_quiet(): time.sleep(4); return 1
        def track_talkative():
            for _ in range(20):
                print(flush=True)
                time.sleep(0.2)
            return 2
    """
    start(project, {"benchmarks/a.py": body}).configure(default_benchmark_timeout=3, launch_method="spawn")
    assert '"default_benchmark_timeout"' in project.adapter("run", code=3).stderr
    assert values(project) == {"a.track_quiet": None, "a.track_talkative": 2}
    project.configure(default_benchmark_timeout=30)
    project.adapter("run")
    assert values(project) == {"a.track_quiet": 1, "a.track_talkative": 2}


EARLIER = "\ndef track_a(): return 2"


@pytest.mark.parametrize("launch_method", ["spawn", "forkserver"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_keeps_finished_modules_and_leaves_no_process(project, launch_method, number):
    start(
        project, {"benchmarks/shared.py": SHARED, "benchmarks/a.py": GOOD, "benchmarks/b.py": SLOW + EARLIER}
    )
    project.configure(launch_method=launch_method)
    with subprocess.Popen([BIN / "asv-adapter", "run"], cwd=project.root, env=project.environ) as running:
        eventually(lambda: calls(project))
        running.send_signal(number)
        assert running.wait() == (130 if number == signal.SIGINT else -number)
    eventually(lambda: not processes_in(project))
    assert values(project) == {"a.track_good": 1} | ({"b.track_a": 2} if number == signal.SIGINT else {})


def test_a_dead_fork_server_fails_only_what_it_had_not_finished(project):
    killer = GOOD + "\ndef track_kill():\n import os; os.kill(os.getppid(), 9)"
    start(project, {"benchmarks/a.py": killer, "benchmarks/b.py": GOOD}).configure(launch_method="forkserver")
    assert "fork server ended" in project.adapter("run", code=3).stderr
    assert values(project) == {"a.track_good": 1, "a.track_kill": None, "b.track_good": 1}


def test_an_unknown_launch_method_is_refused(project):
    start(project, {"benchmarks/a.py": GOOD}).configure(launch_method="fork")
    assert '"launch_method"' in project.adapter("run", code=2).stderr


def test_a_time_budget_stops_between_benchmarks_and_keeps_all_their_cases(project):
    body = """
        import time
        def track_a(n): time.sleep(2); return n
        track_a.params = [1, 2]
        def track_b(): return 3
    """
    start(project, {"benchmarks/a.py": body}).adapter("run", "--time-budget", "4s")
    assert values(project) == {"a.track_a(1)": 1, "a.track_a(2)": 2}


def test_an_existing_environment_has_asv_pythonpath_and_not_pythonpath(project):
    body = "import demo\ndef track_which(): return demo.WHICH"
    start(project, {"benchmarks/a.py": body, "old/demo.py": "WHICH = 1", "new/demo.py": "WHICH = 2"})
    project.environ |= {"PYTHONPATH": str(project.root / "old"), "ASV_PYTHONPATH": str(project.root / "new")}
    project.adapter("run")
    assert values(project) == {"a.track_which": 2}


def test_a_case_that_was_not_selected_is_not_taken_for_a_skip(project):
    body = "def track_p(n): return n or float('nan')\ntrack_p.params = [0, 1, 2]"
    head = start(project, {"benchmarks/a.py": body}).git("rev-parse", "HEAD")
    project.asv("run", "--python=same", "--set-commit-hash", head, "-b", r"track_p\([01]\)")
    assert values(project) == {"a.track_p(0)": None, "a.track_p(1)": 1}


def test_stock_asv_names_results_that_it_cannot_write(project):
    start(project, {"benchmarks/a.py": GOOD}).results_dir.mkdir(parents=True, mode=0o555)
    # Root may write anywhere, unless it gives that up.
    as_user = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override") * (os.geteuid() == 0)
    done = project.run(*as_user, BIN / "asv", "run", "--python=same", code=2)
    assert f"Cannot write {project.results_dir}" in " ".join(done.stdout.split()) and not done.stderr
