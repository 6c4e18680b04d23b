import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from asv_adapter import api
from asv_adapter.analysis.placement import place
from tests.clusters import cluster
from tests.projects import BIN
from tests.suites import calls, eventually, history, processes_in, start, suite

CASES = """
import demo

class Cases(asv_adapter.Benchmark, metaclass=asv_adapter.ParameterizedBenchmark):
    _benchmark_parameters = [(f"c{n}", n) for n in range(4)]
    def benchmark_case(self, n):
        host = os.environ["ASV_ADAPTER_HOST"]
        log(f"{host} start")
        time.sleep(600 if (host, demo.COST) == ("doomed", 1) else 0.05)
        log(f"{host} end")
        self.report_benchmark(metrics=[{"name": "n", "value": demo.COST * 10 + n}])
"""


def by_machine(project):
    found = {}
    for result in api.read_results(project.results_dir):
        found.setdefault(result.origin.machine, set()).update(
            m.value for m in result.measurements if m.samples
        )
    return found


def test_a_lost_workers_share_is_run_elsewhere_and_kept_apart(project):
    history(project, [1, 2], CASES)
    with cluster(project, ["alive", "doomed"]) as (address, workers):
        argv = [BIN / "asv-adapter", "run", "HEAD~2..HEAD", "--samples", "1", "--scheduler", address]
        with subprocess.Popen(
            argv, cwd=project.root, env=project.environ, stderr=subprocess.PIPE, text=True
        ) as run:
            log = Path(project.environ["CALLS"])
            eventually(
                lambda: (
                    run.poll() is not None or (log.exists() and log.read_text().count("doomed start") == 3)
                ),
                180,
            )
            os.killpg(workers[1].pid, signal.SIGKILL)
            shown = run.communicate()[1]
        assert run.returncode == 0, shown
        assert "The host doomed is gone, so alive takes 2 methods" in shown
        assert by_machine(project) == {"alive": {10, 11, 12, 13, 20, 21, 22, 23}, "doomed": {22, 23}}
        calls(project)
        project.adapter(*argv[1:])
        assert calls(project) == []
    eventually(lambda: not processes_in(project))
    project.asv("publish")


def test_a_host_measures_one_thing_at_a_time_and_a_pool_shares_a_name(project):
    start(project, {"a_benchmark.py": suite(CASES), "demo.py": "COST = 3"})
    with cluster(project, ["one", "one", "two"], pool="farm") as (address, _):
        project.adapter("run", "--samples", "2", "--scheduler", address)
    logged = calls(project)
    for host in ("one", "two"):
        assert [line for line in logged if line.startswith(host)] == [f"{host} start", f"{host} end"] * 4
    assert by_machine(project) == {"farm": {30, 31, 32, 33}}


def test_without_the_option_dask_is_not_imported(project):
    start(
        project, {"a_benchmark.py": suite("class A(asv_adapter.Benchmark):\n    def benchmark(self): pass")}
    )
    imported = project.run(sys.executable, "-X", "importtime", BIN / "asv-adapter", "run").stderr
    assert "asv_adapter.measure.sweep" in imported
    assert " dask" not in imported
    assert " distributed" not in imported


@given(st.lists(st.floats(0.01, 100), max_size=200), st.integers(2, 12))
def test_placement_is_balanced_and_moves_only_a_lost_hosts_methods(seconds, count):
    costs, hosts = {f"m{n}": cost for n, cost in enumerate(seconds)}, [f"h{n}" for n in range(count)]
    placed, loads = place(costs, hosts, {}), Counter()
    for method in costs:
        loads[placed[method]] += costs[method]
    assert max(loads.values(), default=0) <= sum(seconds) / count + 2 * max(seconds, default=0)
    again = place({"new": 1.0, **costs}, hosts[1:], placed)
    assert {method for method in costs if again[method] != placed[method]} == {
        m for m in costs if placed[m] == "h0"
    }
