"""Set-ups that a newcomer brings, with each remedy followed."""

import gzip
import json
import re
import shlex

import pytest

from tests.projects import Project
from tests.suites import COSTS, start, suite, values

ROW = {"name": "BM_x/8", "run_type": "iteration", "iterations": 10, "real_time": 2, "time_unit": "s"}
REPORT = json.dumps({"benchmarks": [ROW]}, indent=2)
OWN_SUITE = {"a_benchmark.py": suite(COSTS), "demo.py": "COST = 1"}


def test_init_with_only_results_to_import_and_a_suite_later(project):
    project.commit({"report.json": REPORT})
    told = project.adapter("init").stderr
    assert "Found no Benchmark class" in told
    step = told.rpartition("Next: ")[2].replace("FILE...", "report.json").replace("REV", "HEAD")
    project.run(*shlex.split(step))
    assert values(project) == {"BM_x/8": 2}
    project.write(OWN_SUITE)
    assert "with 1 suite" in project.adapter("init").stderr


def test_init_says_once_what_colleagues_need(project):
    project.commit(OWN_SUITE)
    told = project.adapter("init", "--python", "3.13").stderr
    for need in ("Check in asv.conf.json and benchmarks/", "`pip install .`", "Python 3.13 on PATH"):
        assert need in told
    assert "colleagues" not in project.adapter("init").stderr


def test_another_users_repository_gets_the_remedy_of_git(project):
    start(project, OWN_SUITE)
    project.write({"report.json": REPORT})
    # Git's own switch for this, as only root can give a folder away.
    project.environ.update(GIT_TEST_ASSUME_DIFFERENT_OWNER="1", GIT_CONFIG_NOSYSTEM="1")
    commands = [
        ["run"],
        ["import", "report.json", "--commit", "1" * 40, "--date", "2024-05-01"],
        ["init", "--config", "new.json"],
    ]
    for argv in commands:
        message = project.adapter(*argv, code=2).stderr
        assert "git init" not in message
        (remedy,) = re.findall(r"git config --global --add safe.directory .*", message)
    project.run("sh", "-c", remedy)
    project.adapter("run", "--samples", "1")
    assert values(project)["Demo.benchmark_cost"] == 1e-9


@pytest.fixture(scope="module")
def importing(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("importing"))
    project.commit()
    project.adapter("init", "--python", "same")
    return project


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        pytest.param(gzip.compress(REPORT.encode()), "compressed with gzip", marks=pytest.mark.needs("gzip")),
        pytest.param(REPORT.encode("utf-16"), "UTF-16", marks=pytest.mark.needs("iconv")),
        pytest.param(REPORT.encode("utf-16-be"), "UTF-16", marks=pytest.mark.needs("iconv")),
    ],
    ids=["gzip", "utf-16", "utf-16 with no mark"],
)
def test_import_names_a_packing_and_how_to_undo_it(importing, data, cause):
    (importing.root / "FILE").write_bytes(data)
    message = importing.adapter("import", "FILE", "--commit", "HEAD", code=2).stderr
    assert cause in message
    importing.run("sh", "-c", message.split("`")[1])
    assert "samples 1," in importing.adapter("import", "NEW", "--commit", importing.commit()).stderr
