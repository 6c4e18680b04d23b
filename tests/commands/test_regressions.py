import json
import shlex
from types import SimpleNamespace

import pytest

from tests.commands.changes import as_json, documented, package, start
from tests.projects import Project


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The cost doubles at 4 and the score falls at 8. The score rose at 3. Commit 4 is not measured."""
    project = Project(tmp_path_factory.mktemp("regressions"))
    commits = [start(project)]
    for n in range(1, 11):
        commits.append(
            project.commit(
                package(1 + (n >= 4), 0.91 if n < 3 else 3.64 if n < 8 else 1.82, mark=n), f"Step {n}"
            )
        )
    for stretch in (f"{commits[0]}^!", f"{commits[0]}..{commits[3]}", f"{commits[4]}..main"):
        project.adapter("run", stretch, "--samples", "1", "-b", "parse|rate|track_cost")
    return SimpleNamespace(project=project, commits=commits)


def steps(history, *arguments, code=1):
    return as_json(history.project, "regressions", *arguments, code=code)["steps"]


def test_direction_decides_what_is_a_regression(history):
    listed = [
        (step["series"], step["verdict"], round(step["ratio"], 9), step["commits"])
        for step in steps(history, "--all")
    ]
    commits = history.commits
    assert listed == [
        ("Suite.parse", "worse", 2, commits[4:6]),
        ("Suite.rate score", "worse", 0.5, [commits[8]]),
        ("own.track_cost", "worse", 2, commits[4:6]),
        ("Suite.rate score", "better", 4, [commits[3]]),
    ]
    assert [step["command"] is None for step in steps(history)] == [False, True, False]


def test_stock_publish_lists_the_same(history):
    history.project.asv("publish")
    [path] = history.project.root.glob(".asv/html/regressions.json")
    assert len(json.loads(path.read_text())["regressions"]) == len(steps(history))


def test_the_manuals_example(history):
    [arguments] = documented("regressions")
    markdown = history.project.adapter(*arguments, code=1).stdout
    assert (
        f"| worse | 0.50x | `3.64 → 1.82` | `Suite.rate score` | `{history.commits[8][:10]} Step 8` |"
        in markdown
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"regressions_thresholds": {"own": 1.5}},
        {"regressions_first_commits": {"own": None}},
        {"regressions_first_commits": {"own": "main~4"}},
        {"adapter": {"overrides": [{"match": "track_cost", "direction": "higher"}]}},
    ],
)
def test_settings_are_honoured(history, settings):
    config = history.project.root / "other.json"
    config.write_text(json.dumps({"version": 1, "results_dir": ".asv/results", **settings}))
    assert steps(history, "-b", "track_cost", "--config", config, code=0) == []


def test_no_results_is_an_error(history):
    assert "no such results" in history.project.adapter("regressions", "-m", "absent", code=2).stderr


def test_the_printed_command_pins_the_step(history):
    command = history.project.adapter("regressions", "-b", "parse", code=1).stdout.splitlines()[-1]
    assert history.commits[4][:10] in history.project.adapter(*shlex.split(command)[1:]).stdout
    [step] = steps(history, "-b", "parse")
    assert step["commits"] == history.commits[4:6]  # A verdict's samples do not move the history.
    history.project.adapter("run", history.commits[4], "--samples", "1", "-b", "parse")
    [step] = steps(history, "-b", "parse")
    assert (step["commits"], step["command"]) == ([history.commits[4]], None)
