"""A build follows pip's settings."""

import os
import sys

import pytest

from asv_adapter.builds.dependencies import Dependencies
from asv_adapter.builds.layout import Layout
from asv_adapter.builds.pip_settings import build_settings
from asv_adapter.builds.programs import Programs
from asv_adapter.errors import UserError
from tests.builds.installs import write_wheel
from tests.builds.sweeps import package, with_hooks


def test_config_settings_reach_the_backend_as_under_pip(sweeps, project, tmp_path):
    log = tmp_path / "settings.txt"
    hooks = f"print(settings, file=open({str(log)!r}, 'a')); cost(settings['cost'])"
    project.commit(with_hooks(hooks) | {"../pip.conf": "[wheel]\nconfig-settings = words=a b=c"})
    project.environ["PIP_CONFIG_FILE"] = str(tmp_path / "pip.conf")
    assert "KEY=VALUE" in sweeps.run(code=2, PIP_CONFIG_SETTINGS="cost").stderr
    assert sweeps.measure(PIP_CONFIG_SETTINGS="cost=3") == 3
    assert sweeps.measure(PIP_CONFIG_SETTINGS="cost=4") == 4
    pip = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "-w", tmp_path, "."]
    project.write({"flit_core.py": "from unittest.mock import Mock\nbuildapi = Mock()"})
    project.run(*pip, env={**project.environ, "PIP_CONFIG_SETTINGS": "cost=4"}, code=None)
    _, ours, pips = log.read_text().splitlines()
    assert ours == pips


def test_settings_of_the_matrix_and_a_build_without_isolation(sweeps, project, tmp_path):
    wheel = write_wheel(tmp_path / "wheels", "in_matrix", "4")
    project.commit(with_hooks("import in_matrix; cost(in_matrix.VERSION + settings['digit'])"))
    variables = {"PIP_CONFIG_SETTINGS": ["digit=2"], "PIP_NO_BUILD_ISOLATION": ["0"]}
    requirements = {"pip+in_matrix": [""]}
    project.environ["PIP_FIND_LINKS"] = f"{wheel.parent} {os.environ.get('PIP_FIND_LINKS', '')}"
    sweeps.configure(matrix={"env": variables, "req": requirements})
    assert sweeps.measure() == 42


def test_build_constraints_count_and_uvs_variables_do_not(sweeps, project, tmp_path):
    for version in "123":
        write_wheel(tmp_path / "wheels", "build_tool", version)
    write_wheel(tmp_path / "for-uv", "build_tool", "9")
    project.environ |= {
        "PIP_FIND_LINKS": f"{tmp_path / 'wheels'} {os.environ.get('PIP_FIND_LINKS', '')}",
        "UV_FIND_LINKS": str(tmp_path / "for-uv"),
        "UV_OVERRIDE": str(tmp_path / "override.txt"),
        "UV_RESOLUTION": "lowest",
    }
    hooks = with_hooks("import build_tool; cost(build_tool.VERSION)", ["build_tool"])
    project.commit(hooks | {"../override.txt": "build_tool==1"})
    assert sweeps.measure() == 3
    for version in (2, 1):
        project.write({"../pins.txt": f"build_tool=={version}"})
        assert sweeps.measure(PIP_BUILD_CONSTRAINT=str(tmp_path / "pins.txt")) == version


def test_no_deps_and_ignore_requires_python(sweeps, project):
    project.commit(package())
    sweeps.run()  # These settings would also apply to making the environment.
    project.commit(package(code="COST = 2", requires=["flit_core<0"], more='requires-python = "<3"'))
    assert sweeps.measure(PIP_NO_DEPS="1", PIP_IGNORE_REQUIRES_PYTHON="1") == 2


def test_ordinary_constraints_reach_a_build_only_under_older_pip(tmp_path):
    environ = {"ASV_CONF_DIR": str(tmp_path), "PIP_CONFIG_FILE": os.devnull, "PIP_CONSTRAINT": "all.txt"}
    assert list(build_settings(environ, (25, 0)).constraints) == ["all.txt"]
    assert list(build_settings(environ, (26, 2)).constraints) == []
    assert list(build_settings(environ | {"PIP_BUILD_CONSTRAINT": "b.txt"}, (26, 0)).constraints) == ["b.txt"]


def test_resolved_sets_last_only_while_the_constraints_say_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(Dependencies, "_install", lambda *arguments, known: {})
    layout, pins = Layout(tmp_path), tmp_path / "pins.txt"
    layout.work.mkdir()

    def under(constraint):
        environ = {"ASV_CONF_DIR": str(tmp_path), "PIP_CONFIG_FILE": os.devnull, "PIP_CONSTRAINT": constraint}
        return Dependencies(layout, Programs(environ, 1))

    under("").create({})
    assert under(os.devnull).are_current()
    for text in ("six==1.15.0", "six==1.16.0"):
        pins.write_text(text)
        assert not under("pins.txt").are_current()
        under("pins.txt").create({})
        assert all(under(name).are_current() for name in ("pins.txt", str(pins), pins.as_uri()))
    assert not under("").are_current()


def test_a_pip_conf_that_cannot_be_read_is_named_and_not_quoted(tmp_path):
    (tmp_path / "pip.conf").write_text("SECRET")
    with pytest.raises(UserError, match=r"pip cannot read \S+pip.conf") as caught:
        build_settings({"PIP_CONFIG_FILE": str(tmp_path / "pip.conf")}, ())
    assert "SECRET" not in str(caught.value)
