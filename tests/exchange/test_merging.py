"""`run --shard` and `merge`."""

import json
import shutil

import pytest

from asv_adapter import api
from tests.projects import Project
from tests.suites import calls, definitions, start, stored, suite, values

CASES = """
class Cases(asv_adapter.Benchmark, metaclass=asv_adapter.ParameterizedBenchmark):
    _benchmark_parameters = [(f"c{n}", n) for n in range(1, 13)]
    def benchmark_case(self, n):
        log(n)
        self.report_benchmark(iters=n, wall_time=n * 1e-9, throughput=n)
"""
OWN = "def track_own(n): return n\ntrack_own.params = [1, 2, 3, 4, 5, 6]"


def clear(project):
    shutil.rmtree(project.results_dir, ignore_errors=True)
    (project.root / "benchmarks/translated_catalog.json").unlink(missing_ok=True)


def contents(project):
    files = [*project.results_dir.rglob("*"), project.root / "benchmarks/translated_catalog.json"]
    return {path: path.read_bytes() for path in files if path.is_file()}


@pytest.fixture(scope="module")
def sharded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    project = start(Project(folder), {"a_benchmark.py": suite(CASES)})
    project.write({"benchmarks/own.py": OWN})
    project.shards, project.shares = [], []
    for number in (1, 2, 3):
        project.adapter("run", "--shard", f"{number}/3", "--samples", "1")
        project.shares.append(calls(project))
        project.shards.append(shutil.copytree(project.results_dir, folder / f"shard{number}"))
        clear(project)
    return project


def test_shards_are_disjoint_and_complete(sharded):
    assert sorted(int(n) for share in sharded.shares for n in share) == list(range(1, 13))
    assert all(sharded.shares)


def test_merging_is_whole_repeatable_and_independent_of_order(sharded):
    clear(sharded)
    sharded.adapter("merge", *sharded.shards)
    merged, found = contents(sharded), values(sharded)
    assert [found[f"Cases.benchmark_case__c{n} throughput"] for n in range(1, 13)] == list(range(1, 13))
    assert [found[f"own.track_own({n})"] for n in range(1, 7)] == list(range(1, 7))
    assert sharded.adapter("list").stdout.count("MB/s") == 12
    sharded.adapter("merge", *sharded.shards)
    assert contents(sharded) == merged
    clear(sharded)
    sharded.adapter("merge", *reversed(sharded.shards))
    assert contents(sharded) == merged
    clear(sharded)
    for shard in reversed(sharded.shards):
        sharded.adapter("merge", shard)
    assert values(sharded) == found
    assert len(definitions(sharded)) == 3
    sharded.adapter("run")
    assert calls(sharded) == []
    sharded.asv("publish")


def test_another_run_of_the_same_methods_adds_samples(sharded):
    clear(sharded)
    sharded.adapter("run", "--samples", "2", "-b", "Cases")
    calls(sharded)
    sharded.adapter("merge", *sharded.shards)
    assert {len(m.samples) for title, m in stored(sharded).items() if "Cases" in title} == {3}


def changed_copy(project, folder, change):
    """A copy of the results in which stock asv, or whoever, has changed asv's file."""
    clear(project)
    project.adapter("merge", *project.shards)
    (path,) = shutil.copytree(project.results_dir, folder / "other").glob("*/*-*.json")
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))
    return folder / "other"


def test_other_hardware_and_damage_are_named_and_nothing_is_stored(sharded, tmp_path):
    other = changed_copy(sharded, tmp_path, lambda data: data["params"].update(cpu="another"))
    before = contents(sharded)
    assert "has cpu" in sharded.adapter("merge", other, code=2).stderr
    with max(other.glob("*/executions/*")).open("a") as log:
        log.write("[oops]\n")
    assert "is damaged" in sharded.adapter("merge", other, code=2).stderr
    assert contents(sharded) == before


@pytest.mark.parametrize(("version", "samples"), [(None, [9]), ("other", [1])])
def test_what_stock_asv_wrote_in_another_folder_is_kept_under_its_version(
    sharded, tmp_path, version, samples
):
    def run_again(data):
        _, params, own, started_at, *_ = data["results"]["own.track_own"]
        data["results"]["own.track_own"] = [[9] * 6, params, version or own, started_at + 60_000]

    sharded.adapter("merge", changed_copy(sharded, tmp_path, run_again))
    found = stored(sharded)["own.track_own(1)"]
    assert list(found.samples or [found.value]) == samples
    runs = [run for *_, run in api.read_runs(sharded.results_dir) if run.method.id == "own.track_own(1)"]
    assert sorted(run.executions[0].entries[0].metrics[0].value for run in runs) == [1, 9]
