"""`profile --graph`, which needs no project."""

import cProfile
import json
import os
import pstats
import re
import shlex
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from asv_adapter.commands.main import main
from asv_adapter.profile.query import COLUMNS
from tests.profile.samples import GRAPH, RUN_META, chain, write_files

MANUAL = Path(__file__).parents[2] / "docs" / "profiles.md"


def profile(*arguments, code=0):
    done = CliRunner().invoke(main, ["profile", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


@pytest.fixture
def files(tmp_path):
    return write_files(tmp_path)


def test_the_fixture_is_viewed_without_tensorflow_or_asv(shared_data):
    folder = shared_data / "profile"
    script = (
        "import sys; sys.modules.update(tensorflow=None, asv=None, numpy=None, jinja2=None)\n"
        "from asv_adapter.commands.main import main; main()"
    )
    arguments = ["--graph", "graph.pb", "--run-meta", "run_meta.pb", "--op-log", "op_log.pb"]
    arguments += ["--account-type-regexes", "VariableV2", "--select", "bytes,params", "--max-depth", "2"]
    done = subprocess.run(
        [sys.executable, "-c", script, "profile", *arguments], cwd=folder, capture_output=True, text=True
    )
    assert done.stdout.splitlines() == [
        "node name | # parameters | requested bytes",
        "_TFProfRoot (--/370 params, --/1.48KB)",
        "  conv2d (--/140 params, --/560B)",
        "  conv2d_1 (--/230 params, --/920B)",
    ], done.stderr
    assert "ran as _MklNativeConv2DWithBias" in done.stderr


def test_the_manuals_examples_print_what_it_shows(files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = MANUAL.read_text().replace("\\\n", "")
    examples = re.findall(r"^\$ asv-adapter profile (--graph .*)\n((?:[^$`].*\n)*)", text, re.MULTILINE)
    assert len(examples) >= 2
    for command, shown in examples:
        assert profile(*shlex.split(command)).stdout == shown


def test_json_holds_every_column(files):
    root = json.loads(profile(*files, "--format", "json", "--account-type-regexes", "MatMul").stdout)["root"]
    (dense,) = root["children"]
    (matmul,) = dense["children"]
    assert dense["own"] is None
    assert root["total"] == dense["total"] == matmul["own"]
    assert {name: value for name, value in matmul["own"].items() if value} == {
        "float_ops": 4800,
        "bytes": 320,
        "micros": 1900,
        "cpu_micros": 1900,
        "runs": 1,
        "defined": 1,
    }
    assert matmul["input_shapes"] == [[-1, 30], [30, 40]]

    table = json.loads(profile(*files, "--format", "json", "--view", "op", "--order-by", "micros").stdout)
    assert [(row["name"], row["own"]["micros"], row["cumulative"]["micros"]) for row in table["rows"]] == [
        ("MatMul", 1900, 2000),
        ("VariableV2", 100, 100),
        ("Placeholder", 0, 0),
    ]


def test_outputs_are_spelled_as_paths_or_as_in_tfprof(files, tmp_path):
    text = profile(*files).stdout
    for output in (tmp_path / "a.txt", f"file:outfile={tmp_path / 'b.txt'}", "none"):
        assert profile(*files, "-o", output).stdout == ""
    assert (tmp_path / "a.txt").read_text() == (tmp_path / "b.txt").read_text() == text

    profile(*files, "--view", "op", "--output", f"timeline:outfile={tmp_path / 'trace'}")
    events = json.loads((tmp_path / "trace").read_text())["traceEvents"][1:]
    assert [(event["name"], event["ts"], event["dur"]) for event in events] == [
        ("MatMul", 0, 1900),
        ("dense/MatMul", 0, 1900),
        ("VariableV2", 1900, 100),
        ("dense/kernel", 1900, 100),
    ]


def test_each_run_metadata_is_a_step(files, tmp_path):
    (tmp_path / "second").write_text(RUN_META.replace("1900", "103"))
    both = [*files, "--run-meta", tmp_path / "second", "--select", "cpu_micros"]
    for step, shown in {0: "1.90ms", 1: "103us", -1: "1.00ms"}.items():
        assert f"dense/MatMul ({shown}/" in profile(*both, "--step", step).stdout


def test_lists_split_on_commas_that_are_not_a_regexs_own(files):
    shown = profile(*files, "--select", "PARAMS", "--show-name-regexes", "x{1,2}, [,d]ense").stdout
    assert [line.split()[0] for line in shown.splitlines()[1:]] == ["_TFProfRoot", "dense", "x"]
    assert len(profile(*files, "--show-name-regexes", "").stdout.splitlines()) == 2


@pytest.mark.parametrize(
    ("contents", "note"),
    [
        ({"run_meta": RUN_META.replace("dense", "other")}, "No node of the graph is in the trace"),
        ({"run_meta": RUN_META.replace("CPU", "GPU")}, "accelerator times are missing"),
        ({"op_log": ""}, "names no node"),
    ],
)
def test_files_that_would_mislead_get_a_note(contents, note, tmp_path):
    assert note in profile(*write_files(tmp_path, **contents)).stderr
    assert profile(*write_files(tmp_path)).stderr == ""


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"graph": ""}, "graph.pbtxt is not a GraphDef"),
        ({"graph": RUN_META}, "graph.pbtxt is not a GraphDef"),
        ({"graph": GRAPH[:200]}, "graph.pbtxt is neither a binary nor a text GraphDef"),
        ({"graph": chain(50)[0][:-3]}, "graph.pbtxt is neither a binary nor a text GraphDef"),
        ({"graph": "a {" * 100_000}, "nested too deeply"),
        ({"graph": GRAPH.replace("dense/", "s/" * 101)}, "more than 100 scopes deep"),
        ({"run_meta": GRAPH}, "run_meta.pbtxt holds no step statistics"),
        ({"op_log": chain(5)[0]}, "op_log.pbtxt is not an op log"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(contents, message, tmp_path):
    assert message in profile(*write_files(tmp_path, **contents), code=2).stderr


def test_a_file_past_protobufs_limit_is_refused_unread(files):
    os.truncate(files[1], 2**31)
    assert "larger than 2 GiB" in profile(*files, code=2).stderr


@pytest.mark.parametrize("form", ["text", "json", "chrome", "html"])
def test_the_deepest_scopes_that_are_allowed_can_be_shown(form, tmp_path):
    deep = [text.replace("dense/", "s/" * 100) for text in (GRAPH, RUN_META)]
    shown = profile(*write_files(tmp_path, *deep), "--max-depth", 200, "--format", form).stdout
    assert "s/" * 100 + "MatMul" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--step 1", "There is no step 1"),
        ("--select time", "'time' is not one of"),
        ("--hide-name-regexes (", "not a regular expression"),
        ("-o pprof:outfile=x", "is not a path"),
        ("-b x", "-b does not go with --graph"),
        ("HEAD", "A revision does not go with --graph"),
    ],
)
def test_a_bad_option_is_named(arguments, message, files):
    assert message in profile(*files, *arguments.split(), code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name a benchmark with -b"),
        ("-b x A B C", "Give one revision, or two"),
        ("-b x A..B", "Give one revision, or two"),
        ("-b x A --top 3", "--top does not go with a profile of one commit"),
        ("-b x A B --min-micros 0", "--min-micros does not go with a difference"),
        ("-b x A B --format chrome", "A Chrome trace shows one profile"),
    ],
)
def test_options_that_would_have_no_effect_are_refused(arguments, message):
    assert message in profile(*arguments.split(), code=2).stderr


@given(which=st.integers(0, 1), place=st.integers(0, 150), noise=st.binary(min_size=1, max_size=4))
def test_a_damaged_file_never_gives_a_traceback(tmp_path_factory, which, place, noise):
    contents = list(chain(6))
    contents[which] = contents[which][:place] + noise + contents[which][place + len(noise) :]
    files = write_files(tmp_path_factory.mktemp("damaged"), *contents)
    done = CliRunner().invoke(
        main, ["profile", *files, "--select", ",".join(COLUMNS)], catch_exceptions=False
    )
    assert done.stdout.startswith("node name") if done.exit_code == 0 else ".pbtxt" in done.stderr


@pytest.mark.parametrize("view", ["scope", "op"])
def test_work_and_memory_grow_linearly(view, tmp_path):
    def effort(count):
        arguments = [*write_files(tmp_path, *chain(count)), "--view", view, "--max-depth", count]
        counter = cProfile.Profile()
        tracemalloc.start()
        shown = counter.runcall(profile, *arguments, "--select", ",".join(COLUMNS)).stdout
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert shown.count("\n") > count
        return pstats.Stats(counter).total_calls, peak_bytes

    effort(10)  # Imports.
    for small, large in zip(effort(250), effort(1000), strict=True):
        assert 3 < large / small < 4.5
