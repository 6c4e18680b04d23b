import json
import re
import shutil
from types import SimpleNamespace

import pytest

from tests.commands.changes import HOSTILE, MANUAL, as_json, documented, package, start
from tests.projects import Project


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("compare"))
    first = start(project)
    project.git("checkout", "-q", "-b", "release")
    project.commit(package(cost=9))
    project.git("tag", "v1.0")
    project.git("checkout", "-q", "-b", "broken", first)
    project.commit({"pyproject.toml": "[oops"})
    project.git("checkout", "-q", "main")
    docs = project.commit({"README": "words"})
    faster = project.commit(package(cost=0.5))
    slower = project.commit(package(cost=1.2, score=0.89))
    return SimpleNamespace(**locals())


def verdicts(compared):
    return {row["series"]: row["verdict"] for row in compared["series"]}


@pytest.fixture(scope="module")
def measured(history):
    return as_json(history.project, *documented("compare")[0], code=1)


def test_a_slowdown_and_a_broken_bound_are_worse(measured):
    worse = dict.fromkeys(["Suite.parse", "own.track_cost", "Suite.rate score"], "worse")
    assert verdicts(measured) == {
        **worse,
        **dict.fromkeys([f"Suite.{HOSTILE}", "Suite.rate", "Suite.hang"], "same"),
    }
    rows = {row["series"]: row for row in measured["series"]}
    assert rows["Suite.parse"]["ratio"] == pytest.approx(1.2)
    assert rows["Suite.rate score"]["reason"] == "0.89 is below its minimum, 0.9"
    assert rows["Suite.hang"]["samples"] < rows["Suite.parse"]["samples"]
    assert measured["executions"] == 2 * sum(
        row["samples"] for name, row in rows.items() if name != "Suite.rate"
    )


def test_stored_results_agree(history, measured):
    stored = as_json(history.project, "compare", "main~3..main", "--stored", code=1)
    assert (verdicts(stored), stored["executions"]) == (verdicts(measured), 0)
    lenient = as_json(
        history.project, "compare", "main~3..main", "--stored", "-b", "parse", "--threshold", "30%"
    )
    assert verdicts(lenient) == {"Suite.parse": "same"}


def test_markdown_starts_at_the_merge_base_and_keeps_text_as_text(history, measured):
    markdown = history.project.adapter(*documented("compare")[1], "--stored", code=1).stdout
    assert markdown.startswith(
        f"### Benchmarks, {history.first[:10]} → {history.slower[:10]}: 3 worse, 3 same"
    )
    assert "| **worse** | `1 µs` | `1.2 µs` | 1.20x |" in markdown
    assert r"`` Suite.<img src=x> \| `$a$` @here ``" in markdown


def test_the_page_plots_ratios_and_keeps_text_as_text(history, measured):
    page = history.project.adapter("compare", "main~3", "main", "--stored", "--format", "html", code=1).stdout
    assert "&lt;img src=x&gt; | `$a$` @here</text>" in page
    assert "<img" not in page


def test_machines_are_not_mixed_unasked(history, tmp_path):
    config, entries = tmp_path / "asv.conf.json", tmp_path / "entries"
    config.write_text(json.dumps({"version": 1, "repo": str(history.project.root)}))
    for commit, machine, seconds in (("main~3", "here", 1), ("main", "elsewhere", 2)):
        entries.write_text(f'entry {{ name: "parse" wall_time: {seconds} }}' * 3)
        history.project.adapter(
            "import", entries, "--commit", commit, "-m", machine, "-E", "cpu", "--config", config
        )
    arguments = ["compare", "main~3", "main", "--stored", "-b", "parse", "--config", config]
    assert "--across-machines" in history.project.adapter(*arguments, code=2).stderr
    assert "elsewhere" in history.project.adapter(*arguments, "--across-machines", code=1).stdout


def test_one_build_is_the_same_as_itself(history):
    compared = as_json(history.project, "compare", history.first, history.docs, "-b", "parse")
    assert (compared["same_build"], compared["executions"], verdicts(compared)) == (
        True,
        1,
        {"Suite.parse": "same"},
    )
    assert as_json(history.project, "compare", history.first, history.docs, "-b", "parse", "--stored")[
        "same_build"
    ]


def test_a_spent_budget_is_undecided(history):
    done = history.project.adapter(
        "compare", history.docs, history.faster, "-b", "parse", "--time-budget", "0", code=4
    )
    assert "1 undecided" in done.stdout


def test_a_commit_that_does_not_build_fails(history):
    compared = as_json(history.project, "compare", history.first, "broken", "-b", "parse", code=3)
    assert verdicts(compared) == {"Suite.parse": "failed"}
    assert "does not build" in compared["notes"][0]


def test_the_recipe_works_on_a_pull_request_checkout(history, tmp_path):
    """It is detached, has no local branch, and has never seen this machine."""
    runner = Project(tmp_path)
    runner.git("fetch", "-q", "--no-tags", history.project.root, "+refs/heads/*:refs/remotes/origin/*")
    runner.git("checkout", "-q", "--detach", history.faster)
    shutil.copy(history.project.root / "asv.conf.json", runner.root)
    shutil.copytree(history.project.root / "benchmarks", runner.root / "benchmarks")
    summary = tmp_path / "summary.md"
    base = history.project.git("rev-parse", "release")
    runner.environ.update(BASE=base, TIP=history.faster, GITHUB_STEP_SUMMARY=str(summary))
    runner.run("bash", "-ec", re.search(r"run: \|\n(.*)\n", MANUAL)[1])
    assert f"{history.first[:10]} → {history.faster[:10]}: 2 better, 4 same" in summary.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("main~1 main -b absent", "selects nothing"),
        ("main~1 nowhere", "'nowhere'"),
        ("main~1 main --threshold 5", "5% or 0.05"),
        ("main release --stored", "No result is stored"),
    ],
)
def test_refusals(history, arguments, message):
    assert message in history.project.adapter("compare", *arguments.split(), code=2).stderr
