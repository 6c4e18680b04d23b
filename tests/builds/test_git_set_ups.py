"""Partial clones, submodules and ref formats."""

import os
import re
import shutil
import subprocess

import pytest

from tests.builds.sweeps import Sweeps, package, with_hooks
from tests.projects import Project

FILE_URLS = ("-c", "protocol.file.allow=always")


@pytest.fixture
def other(tmp_path):
    (tmp_path / "other").mkdir()
    return Project(tmp_path / "other")


def folder_of_git_with_reftable():
    for folder in os.get_exec_path():
        if git := shutil.which("git", path=folder):
            version = re.findall(r"\d+", subprocess.check_output([git, "--version"], text=True))
            if tuple(map(int, version[:2])) >= (2, 47):
                return folder
    pytest.skip("No git 2.47 or later is on PATH")


def test_a_build_sees_the_tags_where_reftable_is_the_default(sweeps, project, shared_env_dir):
    project.environ["PATH"] = f"{folder_of_git_with_reftable()}{os.pathsep}{project.environ['PATH']}"
    project.git("config", "--global", "init.defaultRefFormat", "reftable")
    project.commit(with_hooks("cost(os.popen('git describe --tags').read())"))
    project.git("tag", "7")
    for checkout in shared_env_dir.glob("*/project"):
        shutil.rmtree(checkout)
    assert sweeps.measure() == 7


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
def test_a_partial_clone(project, other, shared_env_dir, left_out):
    commits = [other.commit(package(code=f"COST = {cost}  # {left_out}")) for cost in (1, 2)]
    other.git("config", "uploadpack.allowFilter", "true")
    shutil.rmtree(project.root / ".git")
    project.environ.pop("GIT_NO_LAZY_FETCH", None)
    project.git("clone", "-q", f"--filter={left_out}", other.root.as_uri(), ".")
    sweeps = Sweeps(project, shared_env_dir)
    away = other.root.rename(other.root.with_name("away"))
    assert "check that its remote can be reached" in sweeps.run(commits[0], code=2).stderr
    assert not sweeps.is_blamed(commits[0])
    away.rename(other.root)
    sweeps.run(commits[0])
    assert sweeps.cost(commits[0]) == 1


def test_a_missing_object_is_not_held_against_the_commit(sweeps, project):
    project.commit(package(code="COST = 1  # Lost"))
    blob = project.git("rev-parse", "HEAD:demo/__init__.py")
    (project.root / ".git" / "objects" / blob[:2] / blob[2:]).unlink()
    assert "git fsck" in sweeps.run(code=2).stderr
    assert not sweeps.is_blamed()
    assert f"missing blob {blob}" in project.run("git", "fsck", code=None).stdout


def add_submodule_out_of_reach(project, other, path):
    """Returns a function that follows the remedy, with the remote in reach only while it does."""
    other.commit({"value.py": "COST = 8"})
    project.git(*FILE_URLS, "submodule", "add", "-q", str(other.root), path)
    project.commit()
    project.git("submodule", "deinit", "-q", "-f", path)
    shutil.rmtree(project.root / ".git" / "modules")
    away = other.root.rename(other.root.with_name("away"))

    def follow_the_remedy(message):
        away.rename(other.root)
        project.git(*FILE_URLS, *re.search(r"`git (.*?)`", message)[1].split())
        other.root.rename(away)

    return follow_the_remedy


def test_a_submodule_that_the_build_does_not_need(sweeps, project, other):
    project.write(package())
    add_submodule_out_of_reach(project, other, "tests/data")
    project.commit(package(code="COST = 2"))
    notes = sweeps.run("ALL").stderr
    assert notes.count("The submodule tests/data cannot be fetched") == 1
    assert "again with `asv-adapter run --force`" in notes
    assert (sweeps.cost("HEAD^"), sweeps.cost()) == (1, 2)
    project.commit({"pyproject.toml": "[project"})
    assert "not valid TOML" in sweeps.run(code=3).stderr
    assert sweeps.is_blamed()


@pytest.mark.parametrize(
    ("path", "files"),
    [
        ("extern", with_hooks("cost(open('extern/value.py').read()[-1])")),
        ("demo/vendored", package(code="from demo.vendored.value import COST")),
    ],
    ids=["the build fails", "the package is incomplete"],
)
def test_a_submodule_that_the_build_needs(sweeps, project, other, path, files):
    project.write(files)
    follow_the_remedy = add_submodule_out_of_reach(project, other, path)
    message = sweeps.run(code=2).stderr
    assert f"may need the submodule {path}" in message
    assert not sweeps.is_blamed()
    follow_the_remedy(message)
    assert "submodule" not in sweeps.run().stderr
    assert sweeps.cost() == 8
