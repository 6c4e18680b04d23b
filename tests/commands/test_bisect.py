import signal
import subprocess
from types import SimpleNamespace

import pytest

from asv_adapter import api
from tests.commands.changes import as_json, documented, package, start
from tests.projects import BIN, PYPROJECT, Project


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The cost doubles inside a merged branch, and later falls behind a commit that does not build."""
    project = Project(tmp_path_factory.mktemp("bisect"))
    good = start(project)
    project.git("tag", "v1.0")
    docs = project.commit({"README": "words"})
    project.git("checkout", "-q", "-b", "topic")
    before = project.commit(package(mark="before"))
    slow = project.commit(package(cost=2), "Parse <b>twice</b>")
    project.commit(package(cost=2, mark="after"))
    project.git("checkout", "-q", "main")
    project.commit({"demo/other.py": "pass"})
    project.git("merge", "-q", "--no-ff", "-m", "Merge topic", "topic")
    merge = project.git("rev-parse", "HEAD")
    broken = project.commit({"pyproject.toml": "[oops"})
    fast = project.commit({"pyproject.toml": PYPROJECT, **package(cost=1.5)})
    hangs = project.commit(package(cost=1.5, sleep=60))
    cured = project.commit(package(cost=1.5, mark="cured"))
    return SimpleNamespace(**locals())


def test_the_manuals_example_finds_both_steps(history):
    [arguments] = documented("bisect")
    found = as_json(history.project, *arguments)
    first, second = found["culprits"]
    assert found["verdict"] == "found"
    assert (first["commits"], first["merges"], first["series"]) == (
        [history.slow],
        [history.merge],
        ["Suite.parse"],
    )
    assert second["commits"] == [history.broken, history.fast]
    assert [first["ratio"], second["ratio"]] == pytest.approx([2, 0.75])
    assert [culprit["changes"][0]["verdict"] for culprit in (first, second)] == ["worse", "better"]
    assert 0.99 <= first["confidence"] < 1
    evidence = api.read_runs(history.project.results_dir, evidence=True)
    runs = [run for origin, _, run in evidence if origin.commit == history.slow]
    assert {entry.wall_time for run in runs for e in run.executions for entry in e.entries} == {2e-6}
    assert not list(api.read_results(history.project.results_dir))


def test_a_hand_written_benchmark_resumes_after_a_budget_and_an_interruption(history):
    project = history.project
    arguments = ["bisect", f"{history.docs}..topic", "-b", "track_cost"]
    stopped = as_json(project, *arguments, "--max-executions", "3", code=4)
    assert (stopped["verdict"], stopped["executions"], len(stopped["suspects"])) == ("undecided", 3, 3)
    options = {"cwd": project.root, "env": project.environ, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / "asv-adapter", *arguments], **options) as process:
        assert any("suspect" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    # The whole search takes 20 executions, so this budget is enough only if it resumes.
    done = project.adapter(*arguments, "--max-executions", "13")
    assert f"{history.slow[:10]} Parse <b>twice</b>\n  worse  2.00x  1 → 2  own.track_cost" in done.stdout
    assert "Resuming" in done.stderr
    assert not list(project.root.glob(".asv/env/bisect-*"))


def test_an_edited_benchmark_starts_afresh(history):
    arguments = ["bisect", f"{history.before}..{history.slow}", "-b", "track_cost", "--max-executions", "1"]
    as_json(history.project, *arguments, code=4)
    history.project.write({"benchmarks/more.py": "def track_more():\n    return 1\n"})
    assert as_json(history.project, *arguments, code=4)["executions"] == 1
    [state] = history.project.root.glob(".asv/env/bisect-*")
    state.write_text('{"version": 1, "set')
    assert as_json(history.project, *arguments, code=4)["executions"] == 1
    state.unlink()


def test_equal_ends_and_equal_builds_are_no_change(history):
    found = as_json(history.project, "bisect", f"{history.good}..{history.before}", "-b", "parse")
    assert (found["verdict"], found["unchanged"][0]["detectable"], found["executions"]) == ("no-change", 0, 8)
    done = history.project.adapter("bisect", f"{history.good}..{history.docs}", "-b", "parse")
    assert "same files" in done.stdout
    assert "no-change: 2 executions" in done.stdout


def test_the_page_marks_the_culprit_and_keeps_text_as_text(history):
    arguments = [f"{history.before}..{history.slow}", "-b", "parse|steady", "--format", "html"]
    page = history.project.adapter("bisect", *arguments).stdout
    assert f">{history.slow[:10]}</text>" in page
    assert "Parse &lt;b&gt;twice" in page
    assert "&lt;img src=x&gt;" in page
    assert "<img" not in page


def test_a_timeout_is_slow_even_before_the_series_is_known(history):
    history.project.configure({"timeout": 0.8})
    try:
        [culprit] = as_json(history.project, "bisect", "main~1..main", "-b", "hang")["culprits"]
    finally:
        history.project.configure({"timeout": 60})
    assert (culprit["commits"], culprit["ratio"]) == ([history.cured], None)
    assert culprit["changes"][0]["verdict"] == "better"


def test_an_end_that_does_not_build_is_a_failure(history):
    found = as_json(history.project, "bisect", f"{history.merge}..{history.broken}", "-b", "parse", code=3)
    assert found["suspects"] == [history.broken]
    assert any(history.broken[:10] in note for note in found["notes"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("v1.0..main", "with -b"),
        ("main..v1.0 -b parse", "older commit first"),
        ("main -b parse", "two commits"),
        ("v1.0..main -b absent", "selects nothing"),
        ("v1.0..main -b parse --python same", "nothing is built"),
    ],
)
def test_refusals(history, arguments, message):
    assert message in history.project.adapter("bisect", *arguments.split(), code=2).stderr
