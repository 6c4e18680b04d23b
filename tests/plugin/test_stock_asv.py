"""Stock asv's commands on translated suites."""

import json
import signal
import subprocess

import pytest

from asv_adapter import api
from tests.projects import BIN, Project
from tests.suites import (
    COSTS,
    calls,
    definitions,
    eventually,
    exported,
    history,
    processes_in,
    start,
    stored,
    suite,
    values,
)

MANY = """
class Many(asv_adapter.Benchmark):
    def benchmark_many(self):
        log("many")
        metrics = [{"name": name, "value": 2.0, "max_value": 3} for name in "abc"]
        for n in range(1, 13):
            self.report_benchmark(name=f"e{n}", iters=n, wall_time=n * 1e-9,
                metrics=metrics, extras={"k": "v"})
    def benchmark_other(self):
        log("other")
"""
RATES = """
import demo

class Demo(asv_adapter.Benchmark):
    def benchmark_cost(self):
        self.report_benchmark(wall_time=1e-9 * (1 if demo.COST < 3 else 2))
    def benchmark_rate(self):
        self.report_benchmark(iters=5, throughput=100 * demo.COST,
            metrics=[{"name": "size", "value": demo.COST}])
    def benchmark_names(self):
        self.report_benchmark(name="old" if demo.COST == 1 else "new", wall_time=1e-9)
"""
SAME = ("run", "--python=same", "--set-commit-hash", "HEAD")


@pytest.mark.parametrize(
    ("options", "samples"),
    [
        ([], 10),
        (["--quick"], 1),
        (["-a", "repeat=3", "-a", "rounds=2"], 6),
        (["-a", "repeat=2", "-a", "number=3", "--launch-method=spawn", "-b", "time_.*e1'"], 2),
    ],
)
def test_a_method_executes_once_per_sample_and_no_other_does(project, options, samples):
    start(project, {"a_benchmark.py": suite(MANY)}).asv(
        *SAME, "-b", "time_Many.benchmark_many" if "-b" in options else "many", *options
    )
    assert calls(project) == ["many"] * samples
    found = stored(project)
    assert len(found) == 12 * 4
    assert found["Many.e12"].samples == [12 * 1e-9] * samples
    entry = exported(project)["Many.e5"]
    assert (entry["iters"], entry["extras"]["k"], entry["metrics"][2]) == (
        "5",
        {"stringValue": "v"},
        {"name": "c", "value": 2, "maxValue": 3},
    )


def test_samples_are_replaced_appended_or_left_as_asv_is_told(project):
    start(project, {"a_benchmark.py": suite(MANY)})
    for options, expected in (([], 2), (["--append-samples"], 4), (["--dry-run"], 4), ([], 2)):
        project.asv(*SAME, "-b", "other", "-a", "repeat=2", *options)
        assert [len(m.samples) for m in stored(project).values()] == [expected]
    project.asv("rm", "-y", "benchmark=*other*")
    assert stored(project) == {}
    assert not list(api.read_runs(project.results_dir))


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("stock"))
    project.commits = history(project, [1, 2, 4, 4.0], RATES)
    project.write(
        {"benchmarks/own.py": "import demo\ndef track_own(n): return n * 2\ntrack_own.params = [1, 2]"}
    )
    assert "No problems found" in project.asv("check").stdout
    project.asv("run", "HEAD~4..HEAD", "-a", "repeat=2")
    return project


def test_each_commit_holds_what_it_reported_even_under_a_name_first_seen_there(swept):
    assert [values(swept, commit)["Demo.benchmark_rate throughput"] for commit in swept.commits] == [
        100,
        200,
        400,
        400,
    ]
    assert values(swept, swept.commits[0])["Demo.old"] == 1e-9
    assert stored(swept, swept.commits[0])["Demo.new"].status == "skipped"
    assert exported(swept)["own.track_own(2)"]["metrics"][0]["value"] == 4


def test_compare_calls_a_doubled_throughput_an_improvement(swept):
    table = swept.asv("compare", *swept.commits[:2]).stdout
    (row,) = [line for line in table.splitlines() if "throughput" in line]
    assert row.startswith("| - ")
    assert " 0.5" in row


def test_continuous_blames_a_slowdown_but_not_a_number_of_unknown_direction(swept):
    first, second, third, _ = swept.commits
    assert "PERFORMANCE INCREASED" in swept.asv("continuous", "-b", "rate", first, second).stdout
    assert len(stored(swept, first)["Demo.benchmark_rate size"].samples) == 10
    assert "PERFORMANCE DECREASED" in swept.asv("continuous", "-b", "cost", second, third, code=1).stdout


def test_find_show_and_publish(swept):
    assert (
        f"found: {swept.commits[2][:8]}"
        in swept.asv("find", "HEAD~4..HEAD", "time_Demo_benchmark_cost").stdout
    )
    assert "2.00±0ns" in swept.asv("show", "HEAD", "-b", "cost").stdout
    swept.asv("publish")
    site = json.loads((swept.root / ".asv/html/index.json").read_text())["benchmarks"]
    names = site["translated.perf__a_benchmark.time_Demo_benchmark_names"]
    assert sorted(names["params"][0]) == ["'Demo.new'", "'Demo.old'"]
    assert names["code"].startswith("def benchmark_names(self):")


def test_discovery_never_drops_a_series_that_has_results(project):
    start(project, {"a_benchmark.py": suite(MANY)}).asv(*SAME, "--quick")
    before = set(definitions(project))
    project.commit({"a_benchmark.py": suite(MANY.replace("benchmark_many", "benchmark_renamed"))})
    project.asv(*SAME, "--quick", "-b", "other")
    assert set(definitions(project)) == before
    assert len(stored(project, "HEAD~1")) == 49


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("learned", [False, True], ids=["learning", "measuring"])
def test_no_process_outlives_asv(project, ending, learned):
    body = """
        import subprocess

        class Stuck(asv_adapter.Benchmark):
            def benchmark_stuck(self):
                if "STUCK" in os.environ:
                    subprocess.run("setsid sleep 600 &", shell=True)
                    log("stuck")
                    sum(range(10**15))
    """
    start(project, {"a_benchmark.py": suite(body)})
    if learned:
        project.asv(*SAME, "--quick")
    with subprocess.Popen(
        [BIN / "asv", *SAME],
        cwd=project.root,
        env={**project.environ, "STUCK": ""},
        stdout=subprocess.DEVNULL,
    ) as asv:
        eventually(lambda: calls(project))
        assert len(processes_in(project)) >= 6
        asv.send_signal(ending)
    eventually(lambda: not processes_in(project), 20)


def test_continuous_gives_its_verdict_on_a_time_that_proves_not_to_be_in_seconds(project):
    body = COSTS.replace("demo.COST * 1e-9", "demo.COST")
    old, new = history(project, [1e-9, 1000], body)
    project.adapter("run", old)
    assert "PERFORMANCE DECREASED" in project.asv("continuous", old, new, code=1).stdout
    assert [
        (m.value, m.series.unit) for c in (old, new) for m in [stored(project, c)["Demo.benchmark_cost"]]
    ] == [(1e-9, "unit"), (1000, "unit")]


def test_a_timeout_fails_one_method_in_each_environment_and_keeps_its_reason(project):
    body = COSTS + "    def benchmark_hang(self): time.sleep(600 if os.environ['MODE'] == 'slow' else 0)"
    history(project, [1], body)
    project.configure(matrix={"env_nobuild": {"MODE": ["quick", "slow"]}})
    project.asv("run", "--quick", "--parallel", "2", "-a", "timeout=3", code=2)
    results = {r.origin.env_vars["MODE"]: r.measurements for r in api.read_results(project.results_dir)}
    assert [m.status for m in results["quick"]] == ["ok"] * 3
    assert sorted(m.status for m in results["slow"]) == ["ok", "ok", "timeout"]
    assert any("did not finish in 3 s" in m.reason for m in results["slow"])


@pytest.mark.parametrize(("modes", "options"), [(["a", "b"], []), (["a"], ["--parallel", "2"])])
def test_each_commit_keeps_its_own_entries_where_asv_misstates_the_commit(project, modes, options):
    commits = history(project, [1, 2, 3])
    project.configure(matrix={"env_nobuild": {"MODE": modes}})
    project.asv("run", "HEAD~3..HEAD", "--quick", *options)
    results = api.read_results(project.results_dir)
    found = [(commits.index(r.origin.commit) + 1, *api.entries_of(r)) for r in results]
    assert sorted((n, entry.metrics[0].value, entry.iters) for n, entry in found) == sorted(
        [(1, 1, 7), (2, 2, 7), (3, 3, 7)] * len(modes)
    )


def test_asvs_own_virtualenv_measures_the_commit_even_in_a_subprocess(project):
    cost = 'int(subprocess.check_output([sys.executable, "-c", "import demo; print(demo.COST)"]))'
    history(project, [1], "import subprocess" + COSTS.replace('"value": demo.COST', f'"value": {cost}'))
    project.configure(environment_type="virtualenv")
    project.write({"demo/__init__.py": "COST = 99"})
    project.asv("run", "--quick")
    assert values(project) == {"Demo.benchmark_cost": 1e-9, "Demo.benchmark_cost n": 1}
