"""asv's ranges TAGS, EXISTING and HASHFILE:."""

import re

import pytest

from tests.projects import Project
from tests.suites import calls, history


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ranges"))
    project.commits = history(project, [1, 2, 3, 4])
    assert "git fetch --tags" in project.adapter("run", "TAGS", code=2).stderr
    project.git("tag", "light", project.commits[2])
    project.git("tag", "-a", "-m", "A release", "annotated", project.commits[0])
    project.git("tag", "again", project.commits[0])
    project.git("tag", "of-a-file", "HEAD:pyproject.toml")
    return project


def planned(project, *args, **options):
    """The positions of the commits that are due, in the order of measuring."""
    done = project.adapter("run", *args, "--dry-run", "--force", **options)
    shown = re.findall(r"^([0-9a-f]{8})", done.stdout, re.MULTILINE)
    return [[commit[:8] for commit in project.commits].index(commit) for commit in shown], done.stderr


def test_tags_and_then_what_any_machine_has_measured(tagged):
    assert "holds no commit" in tagged.adapter("run", "EXISTING", code=2).stderr
    tagged.adapter("run", "TAGS", "--samples", "1", "-m", "other")
    assert calls(tagged) == ["cost 3", "cost 1"]
    assert planned(tagged, "EXISTING") == ([2, 0], "")


def test_a_file_of_hashes_is_beside_the_config_and_may_be_in_any_order(tagged):
    commits = tagged.commits
    tagged.write({"hashes": f" {commits[1][:10]}\r\n\nmain\nnonsense\nannotated\n{commits[1]}"})
    order, warning = planned(tagged, "HASHFILE:hashes", cwd=tagged.root / "perf")
    assert order == [3, 1, 0]
    assert "passing over 'nonsense'" in warning
    assert planned(tagged, "HASHFILE:-", input=f"{commits[2]}\n") == ([2], "")


def test_a_file_that_gives_no_commit(tagged):
    assert "Cannot read" in tagged.adapter("run", "HASHFILE:absent", code=2).stderr
    assert "holds no commit" in tagged.adapter("run", "HASHFILE:-", input="", code=2).stderr
