import csv
import io
import itertools
import json
import math
import shutil

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, Phase, given, settings

from asv_adapter import api
from asv_adapter.commands.main import main
from asv_adapter.formats import entries as entries_format
from asv_adapter.records import Entry, Metric
from tests.asv_results import write_definitions
from tests.formats.strategies import entry_lists, exactly

PLACE = ("-m", "ci", "-E", "cpu")
SUITE = """
import asv_adapter

class Parse(asv_adapter.Benchmark):
    def benchmark_dense(self):
        metrics = [{"name": "f1", "value": 0.5, "min_value": 0.25}]
        self.report_benchmark(iters=7, wall_time=1e-9, throughput=4.0, extras={"mode": "a"}, metrics=metrics)

    def benchmark_twice(self):
        self.report_benchmark(name="same", wall_time=1e-9)
        self.report_benchmark(name="same", wall_time=2e-9)

    def benchmark_broken(self):
        raise RuntimeError("no data")

if __name__ == "__main__":
    asv_adapter.main()
"""


class Repo:
    """Runs the commands in this process, since a test may need hundreds."""

    def __init__(self, project):
        self.project, self._numbers = project, itertools.count()
        config = {
            "version": 1,
            "project": "demo",
            "repo": ".",
            "branches": ["main"],
            "adapter": {"suites": []},
        }
        config |= {"results_dir": ".asv/results", "html_dir": ".asv/html", "env_dir": ".asv/env"}
        self.commits = [project.commit({"asv.conf.json": json.dumps(config)}), project.commit()]

    def __call__(self, *args, code=0):
        done = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
        assert done.exit_code == code, done.stderr
        return done

    def new_path(self):
        return self.project.root.parent / f"file{next(self._numbers)}"

    def file(self, *entries, **test_results):
        path = self.new_path()
        objects = entries_format.json_object(entries)
        path.write_text(json.dumps({"entries": objects, **test_results} if test_results else objects))
        return path

    def exported(self, *args):
        path = self.new_path()
        self("export", *args, "--format", "pb", "-o", path)
        return entries_format.parse_binary(path.read_bytes())

    def stored(self):
        files = [path for path in self.project.results_dir.rglob("*") if path.is_file()]
        return {path: path.read_bytes() for path in files if path.suffix != ".lock"}


@pytest.fixture
def repo(project, monkeypatch):
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("HOME", project.environ["HOME"])
    return Repo(project)


def from_csv(text):
    def plain(cell):
        return cell.removeprefix("'")

    entries = {}
    for row in csv.DictReader(io.StringIO(text, newline="")):
        entry = entries.get(plain(row["name"]), Entry(plain(row["name"]), int(row["iters"] or 0)))
        kind, _, key = row["quantity"].partition(":")
        numbers = [
            float(row[column]) if row[column] else None for column in ("value", "min_value", "max_value")
        ]
        if kind == "metric":
            entry = entry._replace(metrics=(*entry.metrics, Metric(key, *numbers)))
        elif kind == "extra":
            entry = entry._replace(
                extras={**entry.extras, key: numbers[0] if row["value"] else plain(row["text"])}
            )
        elif kind:
            entry = entry._replace(**{kind: numbers[0]})
        entries[entry.name] = entry
    return entries.values()


# Shrinking would take minutes.
@settings(
    max_examples=15, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(entry_lists)
def test_import_then_export_returns_the_entries_through_every_format(repo, entries):
    path = repo.file(*entries)
    for format_name in ("pb", "pbtxt", "json", "test-results", "test-results-pb", "per-entry", "csv"):
        shutil.rmtree(repo.project.results_dir, ignore_errors=True)
        repo("import", path, "--commit", "HEAD", *PLACE)
        assert exactly(repo.exported()) == exactly(entries)
        path = repo.new_path()
        repo("export", "--format", format_name, "-o", path)
    assert exactly(from_csv(path.read_bytes().decode())) == exactly(entries)


def test_the_same_file_changes_nothing_and_another_run_adds_samples(repo):
    size = Entry("size", metrics=(Metric("bytes", 9.0),))
    runs = [(Entry("A.a", 10 * n, n / 2, n / 1, extras={"run": f"r{n}"}), size) for n in (5, 1, 2)]
    repo("import", repo.file(*runs[0]), "--commit", "HEAD", *PLACE)
    before = repo.stored()
    as_text = repo.new_path()
    as_text.write_bytes(entries_format.to_text(runs[0]))
    assert "already stored: 1" in repo("import", as_text, "--commit", "HEAD", "-m", "ci").stderr
    assert repo.stored() == before
    files = [repo.file(*run) for run in (*runs, runs[1])]
    repo("import", *files, "--commit", "HEAD", "-m", "ci", "--date", "2024-05-01")
    assert repo.exported("--samples") == [run[0] for run in runs] + [size] * 3
    assert repo.exported() == list(runs[2])
    assert repo.exported("-b", "bytes") == [size]


def test_the_file_says_where_it_belongs_unless_overridden(repo):
    old, new = repo.commits
    about = {
        "start_time": 1_700_000_000,
        "machineConfiguration": {"hostname": "../gpu", "cpuInfo": {"cpuInfo": "<b>"}},
    }
    about["runConfiguration"] = {"envVars": {"TOKEN": "hunter2"}}
    files = [
        repo.file(Entry("A.a", wall_time=n), commitId={"hash": c[:12].upper()}, **about)
        for n, c in ((2, new), (1, old))
    ]
    assert "in place of ci" in repo("import", *files, *PLACE).stderr
    fields = json.loads(repo("export", old, "--format", "test-results").stdout)
    assert (fields["commitId"], fields["startTime"], fields["name"]) == (
        {"hash": old},
        "1700000000",
        "_._gpu/cpu",
    )
    assert [entry.wall_time for entry in repo.exported(f"{old}..{new}")] == [2]
    assert not any(b"hunter2" in content or b"<b>" in content for content in repo.stored().values())
    repo("import", files[0], "--override", "--commit", old, *PLACE)
    assert [entry.wall_time for entry in repo.exported(old, "-m", "ci")] == [2]


def test_a_commit_that_is_not_fetched_is_stored_under_the_files_date(repo):
    path = repo.file(Entry("A.a", wall_time=1), commitId={"hash": "e" * 40}, startTime=1_700_000_000)
    assert "lacks commit" in repo("import", path, *PLACE).stderr
    (result,) = api.read_results(repo.project.results_dir)
    assert result.origin[:2] == ("e" * 40, 1_700_000_000_000)


@pytest.mark.parametrize(
    "fields, args, remedy",
    [
        ({}, [], "Give --commit"),
        ({"commitId": {"changelist": 5}}, [], "Give --commit"),
        ({"commitId": {"hash": "HEAD"}}, [], "may have moved"),
        ({"commitId": {"hash": "e" * 40}}, [], "Fetch it"),
        ({"commitId": {"hash": "e" * 8}}, ["--commit", "HEAD"], "--override"),
        ({"startTime": 1_700_000_000_000}, ["--commit", "HEAD"], "not in seconds"),
        ({"unknown": 1}, ["--commit", "HEAD"], "unknown"),
        ({}, ["--commit", "nowhere"], "names no single commit"),
        ({}, ["--commit", "HEAD", "--date", "1/2/2024"], "2024-05-01"),
        ({}, ["--commit", "HEAD", "absent"], "No such file"),
    ],
)
def test_an_import_that_fails_stores_nothing(repo, fields, args, remedy):
    good = repo.file(Entry("A.a", wall_time=1), commitId={"hash": repo.commits[0]})
    assert remedy in repo("import", good, repo.file(Entry("A.b"), **fields), *args, *PLACE, code=2).stderr
    assert repo.stored() == {}


def test_one_of_several_environments_is_not_guessed(repo):
    for environment in ("cpu", "gpu"):
        repo(
            "import", repo.file(Entry("A.a", wall_time=1)), "--commit", "HEAD", "-m", "ci", "-E", environment
        )
    done = repo("import", repo.file(Entry("A.a", wall_time=2)), "--commit", "HEAD", "-m", "ci", code=2)
    assert "cpu, gpu" in done.stderr


def test_exported_hand_written_results_join_their_own_benchmarks(repo):
    definition = {
        "type": "time",
        "unit": "seconds",
        "version": "v1",
        "params": [["1", "2"]],
        "param_names": ["n"],
    }
    write_definitions(repo.project.results_dir, {"a.time_x": definition})
    paths = [
        repo.file(Entry("a.time_x(2)", wall_time=value, extras={"asv.version": "v1"})) for value in (1, 3, 1)
    ]
    for path in paths:
        repo("import", path, "--commit", "HEAD", *PLACE)
    (result,) = api.read_results(repo.project.results_dir)
    assert not result.runs
    assert [(m.params, m.samples) for m in result.measurements if m.samples] == [((("n", "2"),), [1, 3])]


def test_csv_gives_no_unit_to_a_number_that_the_config_rescales(repo):
    repo.project.configure({"overrides": [{"match": "slow", "unit": "ms"}]})
    repo(
        "import",
        repo.file(Entry("fast", wall_time=2), Entry("slow", wall_time=5)),
        "--commit",
        "HEAD",
        *PLACE,
    )
    rows = csv.DictReader(io.StringIO(repo("export", "--format", "csv").stdout))
    assert [(row["value"], row["unit"]) for row in rows] == [("2.0", "seconds"), ("5.0", "")]


def test_an_imported_entry_stays_one_entry_without_its_log(repo):
    entry = Entry("A.a", cpu_time=1.0, wall_time=2.0, throughput=4.0)
    repo("import", repo.file(entry), "--commit", "HEAD", *PLACE)
    next(repo.project.results_dir.glob("*/executions/*")).unlink()
    assert repo.exported() == [entry]


def test_every_public_google_benchmark_file(repo, shared_data):
    paths = sorted((shared_data / "gbench").rglob("*.json"))
    assert len(paths) == 13
    for path in paths:
        shutil.rmtree(repo.project.results_dir, ignore_errors=True)
        repo("import", path, "--commit", "HEAD", *PLACE)
        rows = [
            row for row in json.loads(path.read_text())["benchmarks"] if not {"big_o", "rms"} & row.keys()
        ]
        raw = {row["name"] for row in rows if row.get("run_type") != "aggregate"}
        rows = [row for row in rows if row.get("run_type") != "aggregate" or row["name"] not in raw]
        entries = sorted(repo.exported("--samples"), key=lambda entry: entry.name)
        for row, entry in zip(sorted(rows, key=lambda row: row["name"]), entries, strict=True):
            assert entry.name == row["name"]
            if "real_time" not in row or "error_message" in row:
                assert math.isnan(entry.wall_time)
                assert entry.extras["asv.status"] == ("failed" if "error_message" in row else "skipped")
            elif row.get("aggregate_unit") == "percentage":
                assert (entry.wall_time, entry.metrics[0].value) == (0, row["real_time"])
            else:
                scale = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1}[row["time_unit"]]
                expected = (row["iterations"], row["cpu_time"] * scale, row["real_time"] * scale)
                assert entry[1:4] == pytest.approx(expected, rel=1e-12, abs=0)
                counters = row.keys() & {"Flops", "num_segments", "segment_size", "bytes", "bytes_per_second"}
                assert {metric.name: metric.value for metric in entry.metrics} == {
                    k: row[k] for k in counters
                }
        assert (
            json.loads(repo("export", "--format", "test-results").stdout)["benchmarkType"]
            == "CPP_MICROBENCHMARK"
        )


def test_imports_join_what_run_measured_and_show_everywhere(project):
    project.commit({"perf/parse_benchmark.py": SUITE})
    project.adapter("init", "perf/parse_benchmark.py", "--python", "same")
    commits = [project.commit() for _ in range(12)]
    project.adapter("run", "--samples", "3", code=3)

    def exported(*args):
        project.adapter("export", "HEAD", *args, "-o", "../out.pb")
        return entries_format.parse_binary((project.root.parent / "out.pb").read_bytes())

    broken, dense, first, second = sorted(exported(), key=lambda entry: entry.name)
    assert dense == Entry("Parse.benchmark_dense", 7, 0, 1e-9, 4, {"mode": "a"}, (Metric("f1", 0.5, 0.25),))
    assert [(e.name, e.wall_time) for e in (first, second)] == [("Parse.same", 1e-9), ("Parse.same #2", 2e-9)]
    assert (broken.name, broken.extras["asv.status"]) == ("Parse.benchmark_broken", "failed")
    assert broken.extras["asv.reason"] == "RuntimeError at perf/parse_benchmark.py:13"

    paths = []
    for number, commit in enumerate(commits):
        samples = [
            dense._replace(wall_time=(1e-9 if number > 5 else 1e-10) * (1 + n / 1000)) for n in range(8)
        ]
        paths.append(project.root.parent / f"run{number}")
        paths[-1].write_text(
            json.dumps({"entries": entries_format.json_object(samples), "commitId": {"hash": commit}})
        )
    project.adapter("import", *reversed(paths))
    assert len(exported("--samples", "-b", "dense")) == 11
    assert len(exported("-b", "dense")) == 1
    assert (
        "Parse.benchmark_dense"
        in project.adapter("compare", commits[0], "HEAD", "--stored", "-b", "dense", code=1).stdout
    )
    assert commits[6][:8] in project.adapter("regressions", code=None).stdout
    project.asv("publish")
    graphs = [
        path
        for path in (project.root / ".asv/html/graphs").rglob("*time_*dense.json")
        if "summary" not in path.parts
    ]
    assert [len(json.loads(path.read_text())) for path in graphs] == [12]

    # asv's own files are enough for the values, with higher-is-better ones the right way up.
    shutil.rmtree(next(project.results_dir.glob("*/executions")))
    (rebuilt,) = exported("-b", "dense")
    assert (rebuilt.name, rebuilt.throughput, rebuilt.metrics) == (dense.name, 4, (Metric("f1", 0.5),))
    assert rebuilt.wall_time == pytest.approx(1e-9, rel=0.01, abs=0)
