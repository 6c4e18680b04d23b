import csv
import io
import json
import math

import pytest
from asv.results import iter_results
from click.testing import CliRunner

from asv_adapter import api
from asv_adapter.commands import export as export_command
from asv_adapter.commands.main import main
from asv_adapter.exchange import exporting
from asv_adapter.exchange.result_entries import ResultEntries
from asv_adapter.formats import entries as entries_format
from tests.asv_results import commit_hash, values_by_asv, write_definitions, write_result

DEFINITIONS = {
    "a.time_sort": {"type": "time", "unit": "seconds", "version": "v2", "param_names": ["size", "kind"]},
    "a.track_gain": {"type": "track", "unit": "=1+1", "version": "v1"},
    "a.peakmem_load": {"type": "peakmemory", "unit": "bytes", "version": "v1"},
}
ROWS = {
    "a.time_sort": [
        *([0.5, None, math.nan], [["1", "2", "3"], ["'a/b'"]], "v2", 1_700_000_000_500, 2.0),
        *([value, None, None] for value in (0.1, 0.9, 0.4, 0.6, 8, 3, [0.4, 0.5, 0.7])),
    ],
    "a.track_gain": [[-3], [], "v1", 1_700_000_009_000, 0.5],
    "a.peakmem_load": [[2048], [], "v0"],
    "gone.timeraw_import": [[0.25], []],
    "gone.mem_list": [[0], []],
}


def export(folder, *args, code=0):
    done = CliRunner().invoke(
        main, ["export", "--results-dir", *map(str, (folder, *args))], catch_exceptions=False
    )
    assert done.exit_code == code, done.stderr
    return done


def exported(folder, tmp_path, *args):
    export(folder, *args, "-o", tmp_path / "out.pb")
    return api.from_proto(api.to_proto([]).FromString((tmp_path / "out.pb").read_bytes()))


def table(folder, *args):
    return list(csv.DictReader(io.StringIO(export(folder, "--format", "csv", *args).stdout)))


@pytest.fixture
def one(tmp_path):
    write_definitions(tmp_path / "results", DEFINITIONS)
    write_result(tmp_path / "results", 0, ROWS)
    return tmp_path / "results"


@pytest.fixture
def several(one):
    for number in (1, 2):
        write_result(one, number, ROWS)
    write_result(one, 2, ROWS, machine="other")
    write_result(one, 2, ROWS, environment="py4")
    return one


def test_the_command_offers_every_format():
    assert set(export_command.FORMATS) == {*exporting.FORMATS, exporting.PER_ENTRY}


def test_every_type_of_benchmark(one, tmp_path):
    timed, failed, skipped, gain, peak, raw, memory = exported(one, tmp_path)
    spread = {"ci_99_a": 0.1, "ci_99_b": 0.9, "q_25": 0.4, "q_75": 0.6, "number": 8, "repeat": 3}
    about = {"unit": "seconds", "version": "v2", "param.size": "1", "param.kind": "'a/b'", **spread}
    extras = {f"asv.{key}": value for key, value in about.items()}
    assert timed == api.Entry("a.time_sort(1, 'a/b')", 24, wall_time=0.5, extras=extras)
    assert [entry.extras["asv.status"] for entry in (failed, skipped)] == ["failed", "skipped"]
    assert math.isnan(failed.wall_time) and math.isnan(skipped.wall_time)
    assert (gain.wall_time, gain.metrics) == (0, (api.Metric("value", -3),))
    assert peak.extras == {"asv.unit": "bytes", "asv.version": "v0", "asv.outdated": 1}
    assert raw == api.Entry("gone.timeraw_import", wall_time=0.25, extras={"asv.unit": "seconds"})
    assert (memory.metrics, memory.extras) == ((api.Metric("value", 0),), {"asv.unit": "bytes"})
    assert "another version of their benchmark: 1." in export(one).stderr


@pytest.mark.parametrize("samples", [False, True])
def test_the_fast_binary_encoding_equals_the_plain_one(one, samples):
    whole = [
        [0.5, 2.0],
        [["1", "2"]],
        "v1",
        5,
        1,
        [1, 2],
        [3, 4],
        [5, 6],
        [7, 8],
        [9, 300],
        [2, 3],
        [[0.5], None],
    ]
    write_result(
        one,
        0,
        {"a.time_whole": whole, "a.track_gain": whole, "b.time_old": whole[:10]}
        | {k: v for k, v in ROWS.items() if k != "a.track_gain"},
    )
    (result,) = api.read_results(one)
    assert [entry.iters for entry in api.entries_of(result)[:4]] == [18, 900, 18, 900]
    for same_build_as in (None, "abc"):
        entries = ResultEntries(result._replace(same_build_as=same_build_as), samples=samples)
        assert entries.to_binary() == entries_format.to_binary(entries)
        assert [entry.extras.get("asv.same_build_as") for entry in entries] == [
            same_build_as
        ] * entries.counts()[0]


def test_samples_on_request(one, tmp_path):
    entries = exported(one, tmp_path, "--samples", "-b", r"sort\(1")
    assert [(entry.iters, entry.wall_time) for entry in entries] == [(8, 0.4), (8, 0.5), (8, 0.7)]


def test_format_1(tmp_path):
    spread = {"ci_99": [1.0, 3.0], "mean": 2.123456789, "number": 2, "repeat": 5}
    rows = {
        "a.time_plain": 0.5,
        "a.time_failed": None,
        "a.track_text": "fast",
        "a.time_cases": {"result": [2.0, 4.0], "params": [["<f>", "<f>"]], "stats": [spread, None]},
    }
    times = {"started_at": {"a.time_plain": 5000}, "ended_at": {"a.time_plain": 7500}}
    folder = tmp_path / "results"
    write_result(
        folder, 0, rows, environment="py2.7-six", version=1, env_name=None, result_columns=None, **times
    )
    plain, failed, text, first, second = exported(folder, tmp_path, "-E", "py2.7-six")
    assert (plain.wall_time, first.wall_time, second.wall_time) == (0.5, 2, 4)
    assert failed.extras["asv.status"] == text.extras["asv.status"] == "failed"
    assert (first.iters, first.extras["asv.ci_99_b"], first.extras["asv.mean"]) == (10, 3, 2.123456789)
    assert second.name == "a.time_cases(<f>) #2"
    fields = json.loads(export(folder, "--format", "test-results").stdout)
    assert (fields["startTime"], fields["runTime"]) == ("5", 2.5)


def test_csv_is_tidy_and_inert(one):
    rows = table(one)
    assert [(row["quantity"], row["value"], row["status"], row["unit"]) for row in rows[:4]] == [
        ("wall_time", "0.5", "ok", "seconds"),
        ("wall_time", "", "failed", "seconds"),
        ("wall_time", "", "skipped", "seconds"),
        ("metric:value", "-3.0", "ok", "'=1+1"),
    ]
    assert [row["name"] for row in rows if row["outdated"] == "true"] == ["a.peakmem_load"]
    assert (rows[0]["date"], rows[0]["q_75"]) == ("2020-09-13T12:26:40+00:00", "0.6")
    assert rows[0]["params"] == "size=1, kind='a/b'"


@pytest.mark.parametrize(
    "args, expected",
    [
        ([commit_hash(1)[:6]], [(1, "box", "py3")]),
        (
            [f"{commit_hash(0)[:8]}..{commit_hash(2)}", "-m", "box", "-E", "py3"],
            [(1, "box", "py3"), (2, "box", "py3")],
        ),
        (["ALL", "-m", "other"], [(2, "other", "py3")]),
        (["-E", "py4"], [(2, "box", "py4")]),
    ],
)
def test_selection(several, args, expected):
    found = [
        (row["commit"], row["machine"], row["environment"]) for row in table(several, "-b", "gain", *args)
    ]
    assert found == [(commit_hash(number), *place) for number, *place in expected]


@pytest.mark.parametrize(
    "args, remedy",
    [
        ([], "-o FOLDER"),
        (["-b", "absent"], "Check -b"),
        (["-m", "absent"], "-m other -E py3"),
        (["abcdef12"], "names 0 of the commits"),
        (["NEW"], "no results yet"),
        (["--format", "per-entry"], "-o FOLDER"),
        (["-o", __file__], "needs a folder"),
    ],
)
def test_refusals(several, args, remedy):
    done = export(several, *args, code=2)
    assert remedy in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("format_name", export_command.FORMATS)
def test_a_name_that_is_not_unicode_costs_no_value(one, tmp_path, format_name):
    write_result(one, 0, {"a.time_\ud800": [[1.0], []]})
    export(one, "--format", format_name, "-o", f"{tmp_path}/out/")
    assert [b"a.time_?" in path.read_bytes() for path in (tmp_path / "out").iterdir()] == [True]


def test_nothing_is_written_into_the_results(several):
    assert "inside the results" in export(several, "-o", several / "box", code=2).stderr


@pytest.mark.parametrize(
    "damage",
    [
        *("", '{"commit_hash": "ab', "[]", "[" * 100_000, '{"version": 3}'),
        {"a.time_sort": [[1.0], [["1", "2"]]]},
        {"a.time_sort": [[1.0], [], "v2", 1, 1, ["wide"]]},
        {"a.time_sort": [None, [["1"] * 100] * 10]},
    ],
    ids=range(8),
)
def test_a_damaged_file_is_named_and_the_rest_is_exported(several, tmp_path, damage):
    path = write_result(several, 3, damage)
    if isinstance(damage, str):
        path.write_text(damage)
    assert str(path) in export(several, "-o", tmp_path / "out", code=3).stderr
    assert len(list((tmp_path / "out").iterdir())) == 5


def test_damaged_definitions_and_a_lost_machine_file_cost_no_value(one):
    (one / "benchmarks.json").write_text("{")
    (one / "box" / "machine.json").unlink()
    done = export(one, code=3)
    assert "benchmarks.json is damaged" in done.stderr
    assert json.loads(done.stdout)["entry"][0]["wallTime"] == 0.5


def test_per_entry_files_have_tensorflows_names(one, tmp_path):
    export(one, "--format", "per-entry", "-o", tmp_path / "out")
    assert len(list((tmp_path / "out").iterdir())) == 7
    assert [entry.wall_time for entry in api.read_entries(tmp_path / "out" / "a.time_sort(1, 'a__b')")] == [
        0.5
    ]


def test_output_is_deterministic_and_needs_neither_asv_nor_a_repository(project, one):
    write_result(one, 0, ROWS, env_vars=dict.fromkeys("ABCDEFG", "1"))
    before = {path: path.stat().st_mtime_ns for path in one.rglob("*")}
    for format_name in ("test-results", "test-results-pb"):
        outputs = set()
        for seed in "12":
            environ = {**project.environ, "PYTHONHASHSEED": seed, "PYTHONPROFILEIMPORTTIME": "1"}
            args = "export", "--results-dir", one, "--format", format_name, "-o", "out"
            done = project.adapter(*args, env=environ, cwd=one.parent)
            imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
            assert "click" in imported and not imported & {"asv", "numpy"}
            outputs.add((one.parent / "out").read_bytes())
        assert len(outputs) == 1
    assert {path: path.stat().st_mtime_ns for path in one.rglob("*")} == before


@pytest.mark.parametrize("name", ["django", "metpy"])
def test_public_results_keep_every_value(shared_data, tmp_path, name):
    folder = shared_data / "asv" / name
    export(folder, "--format", "pb", "--samples", "-o", tmp_path / "out")
    results = list(iter_results(str(folder)))
    assert len(results) == len(list((tmp_path / "out").iterdir())) >= 10
    for result in results:
        (path,) = (tmp_path / "out").glob(f"{result.commit_hash[:8]}-*-{result.env_name}.pb")
        found = {}
        for entry in api.from_proto(api.to_proto([]).FromString(path.read_bytes())):
            found.setdefault(entry.name, []).append(entry)
        for entry_name, value, spread, samples in values_by_asv(result):
            entries = found.pop(entry_name)
            if value is None or math.isnan(value):
                assert entries[0].extras["asv.status"] == ("failed" if value is None else "skipped")
                continue
            assert [e.metrics[0].value if e.metrics else e.wall_time for e in entries] == (samples or [value])
            assert {key: entries[0].extras[f"asv.{key}"] for key in spread or {}} == (spread or {})
        assert not found
