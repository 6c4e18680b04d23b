"""No edit, failure, move or damage loses or hides a stored value."""

import json
import re
import shutil

import pytest

from asv_adapter import api
from tests.store.stores import (
    BODY,
    COSTS,
    NAMES,
    OWN,
    SUITE,
    Snapshot,
    all_runs,
    changed_since,
    edit_suite,
    files_in,
    plotted,
    shown,
    stepped,
    steps,
)
from tests.suites import calls, definitions, exported, stored, suite

WHOLE = [{NAMES[0]: [cost * 1e-9] * 2, NAMES[1]: [cost] * 2} for cost in COSTS]
GRAPHS = {"time_Demo_benchmark_cost": [cost * 1e-9 for cost in COSTS], "track_own": COSTS}


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    return Snapshot(stepped(tmp_path_factory.mktemp("history")))


@pytest.fixture
def project(snapshot):
    return snapshot.restore()


def undo_edits(project):
    project.write({SUITE: suite(BODY), "benchmarks/own.py": OWN})


def assert_as_it_was(project):
    assert shown(project) == WHOLE
    assert steps(project) == [(name, "worse", project.commits[3]) for name in NAMES]
    project.asv("publish")
    assert plotted(project) == GRAPHS
    calls(project)
    assert "6 already stored" in project.adapter("run", project.range, "--samples", "2").stderr
    assert calls(project) == []


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("asv-adapter run HEAD~6..HEAD", 3),
        ("asv-adapter compare HEAD~3 HEAD", 3),
        ("asv run HEAD~4..HEAD --quick", 2),
    ],
)
def test_a_typo_costs_nothing_once_it_is_undone(project, command, code):
    edit_suite(project, "self.report", "slef.report")
    project.write({"benchmarks/own.py": OWN.replace("demo.COST", "dmeo.COST")})
    project.run(*command.split(), code=code)
    undo_edits(project)
    assert_as_it_was(project)


def test_compare_and_bisect_leave_the_history_alone(project):
    before = files_in(project.results_dir)
    edit_suite(project, "1e-9", "3e-9")
    project.adapter("bisect", "HEAD~5..HEAD", "-b", "benchmark_cost")
    undo_edits(project)
    project.adapter("compare", "HEAD~3", "HEAD", code=1)
    assert {name.split("/")[-2] for name in changed_since(before, project.results_dir)} == {
        "evidence",
        "adapter-suites",
    }
    assert shown(project) == WHOLE


def test_force_supersedes_and_keeps_and_a_failure_supersedes_nothing(project):
    before = all_runs(project)
    project.environ["FAIL"] = ""
    assert "AssertionError" in project.adapter("run", "--force", "-b", "cost", code=3).stderr
    assert shown(project) == WHOLE
    assert exported(project)[NAMES[0]]["extras"]["asv.reason"] == {
        "stringValue": f"AssertionError at {SUITE}:14"
    }
    del project.environ["FAIL"]
    assert "The values from before it are kept" in project.adapter("run").stderr

    project.adapter("run", "--force", "--samples", "3")
    assert shown(project)[-1] == {NAMES[0]: [2e-9] * 3, NAMES[1]: [2] * 3}
    assert "extras" not in exported(project)[NAMES[0]]
    assert len(all_runs(project) - before) == 3 and before < all_runs(project)


@pytest.mark.parametrize("command", ["asv-adapter run HEAD~3..HEAD", "asv run HEAD~3..HEAD --quick"])
def test_a_run_on_a_branch_leaves_main_as_it_was(project, command):
    project.git("switch", "-qc", "topic")
    edit_suite(project, "1e-9", "3e-9")
    project.commit({"benchmarks/own.py": OWN.replace("COST", "COST * 3")})
    project.run(*command.split())
    project.git("switch", "-q", "main")
    undo_edits(project)
    # Neither of these states of the files has ever been listed.
    project.write({SUITE: suite(BODY + "    # More to come.\n"), "benchmarks/own.py": f"{OWN}# Likewise.\n"})
    assert_as_it_was(project)


def test_a_moved_suite_is_one_series_and_a_deleted_benchmark_no_regression(project):
    project.git("mv", SUITE, "perf/moved_benchmark.py")
    project.configure({"suites": ["perf/moved_benchmark.py"]})
    project.commits += [project.commit({"demo/__init__.py": f"COST = 1  # mended {n}"}) for n in range(2)]
    project.adapter("run", "HEAD~8..HEAD", "--samples", "2")
    assert calls(project) == ["cost 1"] * 4
    assert shown(project) == WHOLE + WHOLE[:2]
    assert set(exported(project, "HEAD~3")) == set(NAMES)
    assert steps(project, code=0) == []
    assert set(definitions(project)) == {
        "translated.perf__moved_benchmark.time_Demo_benchmark_cost",
        NAMES[1],
    }
    project.asv("publish")
    assert plotted(project)["time_Demo_benchmark_cost"] == GRAPHS["time_Demo_benchmark_cost"] + [1e-9] * 2


def test_a_deleted_benchmark_is_no_regression_and_keeps_its_values(project):
    edit_suite(project, "benchmark_cost", "benchmark_renamed")
    project.write({"benchmarks/own.py": OWN.replace("track_own", "track_renamed")})
    for command in ("list", "run"):
        project.adapter(command)
        assert steps(project, code=0) == []
    project.adapter("publish")
    assert json.loads((project.root / ".asv/html/regressions.json").read_text())["regressions"] == []
    assert [{name: samples[name] for name in NAMES} for samples in shown(project)] == WHOLE


def test_a_method_that_an_old_commit_lacks_is_not_taken_for_deleted(project):
    newer = "    if demo.COST > 0.5:\n        def benchmark_new(self): self.benchmark_cost()\n"
    project.write({SUITE: suite(BODY + newer)})
    project.adapter("run", project.range, "-b", "benchmark_new", "--samples", "1")
    project.write({SUITE: suite(f"{BODY}{newer}# Why.\n")})
    project.adapter("run", "HEAD~6", "-b", "benchmark_cost", "--samples", "1")
    assert [step[1] for step in steps(project, "-b", "benchmark_new")] == ["worse"]


def test_what_stock_asv_stored_of_a_benchmark_stays_readable_whatever_it_returned(project):
    project.write({"benchmarks/odd.py": "def track_true(): return True\ndef track_text(): return 'abc'"})
    project.asv("run", "HEAD^!", "-b", "odd", code=None)
    assert stored(project)["odd.track_true"].value == 1
    assert b'"abc"' in next(project.results_dir.glob(f"*/{project.commits[-1][:8]}*.json")).read_bytes()


def test_an_import_from_before_the_first_run_goes_with_the_first_version(project):
    shutil.rmtree(project.results_dir)
    (project.root / "benchmarks/translated_catalog.json").unlink()
    project.write({"../entries": 'entry { name: "Demo.benchmark_cost" wall_time: 2e-9 }'})
    project.adapter("import", "../entries", "--commit", "HEAD")
    project.adapter("run", "--samples", "1")
    assert len(shown(project)[-1][NAMES[0]]) == 2
    edit_suite(project, "1e-9", "30e-9")
    project.adapter("run", "--samples", "1")
    assert shown(project)[-1][NAMES[0]] == [2 * 30e-9]


@pytest.mark.parametrize("key", ["keep_history", "version"])
@pytest.mark.parametrize("command", ["asv-adapter run -b own", "asv run -b own"])
def test_a_hand_written_benchmark_can_keep_its_history(project, key, command):
    def version():
        return re.search(r"track_own  \(version (\w+)", project.adapter("list").stdout)[1]

    old = version()
    project.commits.append(project.commit({"benchmarks/own.py": OWN.replace("COST", "COST + 0")}))
    project.adapter("run", "-b", "own")
    assert [NAMES[1] in samples for samples in shown(project)] == [False] * 6 + [True]
    project.configure(
        {"overrides": [{"match": "track_own", key: old if key == "version" else {version(): old}}]}
    )
    project.commits.append(project.commit({"demo/__init__.py": "COST = 2  # again"}))
    project.run(*command.split())
    assert all(NAMES[1] in samples for samples in shown(project))
    assert (NAMES[1], "worse", project.commits[3]) in steps(project)
    project.asv("publish")
    assert plotted(project)["track_own"] == [*COSTS, 2, 2]


@pytest.mark.parametrize("content", [None, "{", '{"version": 2}'], ids=["deleted", "damaged", "other side"])
def test_asvs_files_are_made_again(project, content):
    before = definitions(project)
    listing, (view,) = (
        project.results_dir / "benchmarks.json",
        project.results_dir.glob(f"*/{project.commits[4][:8]}*.json"),
    )
    for path in (listing, view):
        path.unlink() if content is None else path.write_text(content)
    project.adapter("publish")
    assert definitions(project) == before
    assert plotted(project) == GRAPHS


def test_a_bad_line_costs_only_itself_and_a_dry_run_writes_nothing(project):
    (log,) = project.results_dir.glob(f"*/executions/{project.commits[-1]}*")
    log.write_bytes(log.read_bytes().replace(b'"python","perf/', b'"python" "perf/'))
    before = (
        files_in(project.root.parent / "home"),
        files_in(project.results_dir),
        files_in(project.root / "benchmarks"),
    )
    planned = project.adapter("run", project.range, "--dry-run")
    assert "1 of 6 commits to measure" in planned.stdout and f"Line 2 of {log}" in planned.stderr
    assert before == (
        files_in(project.root.parent / "home"),
        files_in(project.results_dir),
        files_in(project.root / "benchmarks"),
    )
    done = project.adapter("export", "HEAD", code=3)
    assert f"Line 2 of {log} is damaged" in done.stderr
    assert {entry["name"] for entry in json.loads(done.stdout)["entry"]} == set(
        NAMES
    )  # asv's file has the rest.


def test_the_index_is_disposable(project, tmp_path):
    project.environ["XDG_CACHE_HOME"] = str(tmp_path)
    expected = project.adapter("export", "--format", "csv").stdout
    (index,) = tmp_path.glob("asv-adapter/index/*.sqlite")
    assert project.adapter("export", "--format", "csv").stdout == expected
    index.write_bytes(b"rubbish" * 1000)
    assert project.adapter("export", "--format", "csv").stdout == expected
    project.environ["XDG_CACHE_HOME"] = "/dev/null"
    assert project.adapter("export", "--format", "csv").stdout == expected


def test_the_results_folder_can_be_read_without_its_project(project, tmp_path):
    project.configure({"overrides": [{"match": "cost", "unit": "ms"}]})
    edit_suite(project, "iters=7", "iters=8")
    project.adapter("run", "HEAD~1..HEAD")
    expected = [list(result.measurements) for result in api.read_results(project.results_dir)]
    assert sorted(m.outdated for found in expected for m in found) == [False] * 7 + [True] * 5
    copy = shutil.copytree(project.results_dir, tmp_path / "artifact")
    assert [list(result.measurements) for result in api.read_results(copy)] == expected


def test_a_new_case_rewrites_only_the_result_that_gains_it(project):
    body = """
        class Cases(asv_adapter.Benchmark, metaclass=asv_adapter.ParameterizedBenchmark):
            _benchmark_parameters = [("a", 1)]
            def benchmark_case(self, n): self.report_benchmark(wall_time=n * 1e-9)
    """
    project.write({SUITE: suite(body), "benchmarks/own.py": "def track_n(n): return n\ntrack_n.params = [1]"})
    project.adapter("run", "HEAD~3..HEAD", "--samples", "1")
    before = files_in(project.results_dir)
    project.write({SUITE: suite(body.replace('("a", 1)', '("a", 1), ("b", 2)'))})
    project.write({"benchmarks/own.py": "def track_n(n): return n\ntrack_n.params = [1, 2]"})
    assert "measured 2 methods" in project.adapter("run", "--samples", "1").stderr
    project.asv("publish")
    rewritten = [name for name in changed_since(before, project.results_dir) if name.endswith(".json")]
    assert [name.rpartition("/")[2][:8] for name in rewritten if name != "benchmarks.json"] == [
        project.commits[-1][:8]
    ]


def test_what_asv_rm_removes_stays_removed(project):
    edit_suite(project, "iters=7", "throughput=5")
    project.adapter("run", "HEAD~2..HEAD", "--samples", "1")
    project.asv("rm", "-y", "benchmark=*throughput*")
    project.asv("rm", "-y", "benchmark=own.*", f"commit_hash={project.commits[-1]}")
    project.asv("rm", "-y", f"commit_hash={project.commits[0]}")
    project.adapter("publish")
    valued = [
        {name for name, m in stored(project, commit).items() if m.samples} for commit in project.commits
    ]
    assert valued == [set(), *[set(NAMES)] * 4, {NAMES[0]}]
    assert not any("throughput" in name for name in definitions(project))


def test_samples_from_other_packages_are_not_pooled(project):
    (site,) = project.root.glob(".asv/env/*/lib/*/site-packages")
    (added := site / "by_hand-1.0.dist-info").mkdir()
    try:
        project.adapter("run", "HEAD~1", "--samples", "3", "-b", "cost")
    finally:
        added.rmdir()
    assert calls(project) == ["cost 2.0"] * 3
    assert shown(project)[-2][NAMES[0]] == [2e-9] * 3
    visits = [
        visit
        for origin, visit, run in api.read_runs(project.results_dir)
        if origin.commit == project.commits[-2] and "cost" in run.method.id
    ]
    assert sorted(visit.packages.get("by-hand", "") for visit in visits) == ["", "1.0"]
    assert all({"python", "demo", "asv-runner"} <= visit.packages.keys() for visit in visits)


def test_prune_says_what_goes_and_removes_only_that(project):
    project.adapter("run", "--force", "--samples", "1")
    project.adapter("compare", "HEAD~1", "HEAD", "-b", "own", "--max-samples", "1", code=4)
    edit_suite(project, "1e-9", "3e-9")
    project.adapter("run", "HEAD~2..HEAD", "--samples", "3", "-b", "cost")
    undo_edits(project)
    expected, before = shown(project), files_in(project.results_dir)
    said = project.adapter("prune", code=2, input="").stdout
    assert "Samples that a later run replaced: 4 samples of 2 methods" in said
    assert "Versions that the working tree does not have: 6 samples of 1 method" in said
    assert "evidence" not in said
    assert (
        "evidence of compare and bisect: 2 samples"
        in project.adapter("prune", "--keep-days", "0", "--dry-run").stdout
    )
    assert changed_since(before, project.results_dir) == []

    project.adapter("prune", "--keep-days", "0", "--yes")
    assert shown(project) == expected
    assert len(all_runs(project)) == 12
    assert not list(api.read_runs(project.results_dir, evidence=True))
    assert "nothing to prune" in project.adapter("prune").stdout
    project.asv("publish")
    assert plotted(project) == GRAPHS
