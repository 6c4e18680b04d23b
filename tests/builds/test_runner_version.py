"""The bound on asv_runner in measured environments."""

import json
import sys

import pytest

from asv_adapter.errors import UserError
from tests.builds.installs import Installs, write_wheel
from tests.projects import PYPROJECT

FILES = {"pyproject.toml": PYPROJECT, "demo.py": ""}


@pytest.fixture
def newer_runner(tmp_path, monkeypatch):
    """A release beyond the bound, which an installer would prefer."""
    folder = write_wheel(tmp_path / "wheels", "asv_runner", "0.4.0").parent
    monkeypatch.setenv("PIP_FIND_LINKS", str(folder))


def test_our_environment_keeps_to_the_bound_without_showing_it(project, newer_runner):
    installs = Installs(project)
    assert installs.value(project.commit(FILES), "asv_runner.__version__").startswith("0.3.")
    assert (installs.env.name, installs.env.requirements) == (
        "virtualenv-py{}.{}".format(*sys.version_info),
        {},
    )


def test_a_matrix_that_leaves_the_bound_is_refused(project, newer_runner):
    with pytest.raises(UserError, match=r"(?s)Cannot create.*asv.runner.*<0\.4.*matrix"):
        Installs(project, matrix={"req": {"pip+asv_runner": ["0.4.0"]}}).install(project.commit(FILES))


def test_another_environment_type_gives_the_remedy_and_it_works(project, newer_runner):
    commit = project.commit(FILES)
    keys = {"environment_type": "virtualenv", "build_command": [], "install_command": []}
    with pytest.raises(
        UserError, match=r'has asv_runner 0\.4\.0\. Set "pip\+asv_runner": "(.*)" in'
    ) as caught:
        Installs(project, **keys).install(commit)
    advised = str(caught.value).split('"')[3]
    project.run("rm", "-r", str(caught.value).rpartition("delete ")[2].removesuffix("."))
    installs = Installs(project, matrix={"req": {"pip+asv_runner": [advised]}}, **keys)
    assert installs.value(commit, "asv_runner.__version__").startswith("0.3.")


def test_an_existing_environment_gives_the_remedy(project, tmp_path):
    project.commit({"benchmarks/__init__.py": "", "benchmarks/a.py": "def track_x(): return 1"})
    project.write({"asv.conf.json": json.dumps({"version": 1, "repo": ".", "branches": ["main"]})})
    project.adapter("init")
    (tmp_path / "sitecustomize.py").write_text("import asv_runner; asv_runner.__version__ = '0.4.1'")
    project.environ.update(PYTHONPATH=str(tmp_path), ASV_PYTHONPATH=str(tmp_path))
    for done in (
        project.asv("check", "--python", "same", code=None),
        project.adapter("run", "--python", "same", code=None),
    ):
        printed = " ".join((done.stdout + done.stderr).split())
        assert done.returncode and "has asv_runner 0.4.1" in printed and "pip install" in printed
