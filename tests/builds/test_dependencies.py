"""Each commit gets the dependencies and build requirements that it asks for."""

import json
import os
import shutil
import sys
import warnings

import pytest
from uv import find_uv_bin

from asv_adapter.builds import environment
from asv_adapter.errors import BuildError
from tests.builds.installs import METADATA, MISSING, Installs, backend, flit, requiring, write_wheel
from tests.projects import PYPROJECT
from tests.pythons import find_python


def test_dependencies_follow_the_commit_and_the_matrix_stays(project, wheels):
    none = project.commit(requiring())
    old = project.commit(requiring("adapter_test_dep<2", "adapter_test_pin"))
    free = project.commit(requiring("adapter_test_dep", "absent_elsewhere; python_version < '3'"))
    conflict = project.commit(requiring("adapter_test_pin>=2"))
    installs = Installs(project, matrix={"req": {"adapter_test_pin": ["1"]}})
    digests = set()
    for _ in range(2):
        for commit, expected in ((old, "1"), (free, "2"), (none, MISSING)):
            assert installs.value(commit, "adapter_test_dep.VERSION").startswith(expected)
            assert installs.value(commit, "adapter_test_pin.VERSION") == "1"
            digests.add(installs.build.digest)
        if wheels.exists():
            with pytest.raises(BuildError, match=r"(?i)conflict|ResolutionImpossible"):
                installs.install(conflict)
            shutil.rmtree(wheels)  # Going back needs no index.
    assert len(digests) == 3
    assert installs.build.packages == {"demo"}


def test_build_requirements_follow_the_commit_even_where_only_pip_will_do(demo, wheels, monkeypatch):
    monkeypatch.setenv("PIP_ONLY_BINARY", "adapter_test_dep")
    in_tree = """
        import pathlib, adapter_test_dep
        from flit_core.buildapi import *
        pathlib.Path("demo/built.py").write_text(f"BY = {adapter_test_dep.VERSION}")"""
    installs = Installs(demo)
    for version in "12":
        system = backend(["flit_core", f"adapter_test_dep=={version}"], "hooks") + 'backend-path = ["."]\n'
        files = {"pyproject.toml": f'{system}{METADATA}description = ""', "hooks.py": in_tree}
        commit = demo.commit({**flit(1), **files})
        assert installs.value(commit, "demo.built.BY") == version
        assert installs.value(commit, "adapter_test_dep.VERSION").startswith(MISSING)


def test_the_backend_is_asked_for_requirements_once_and_again_if_the_build_fails(demo, wheels, tmp_path):
    log = tmp_path / "hooks.txt"
    setup = f"""
        import pathlib, setuptools, sys
        print(sys.argv[1], file=open({str(log)!r}, "a"))
        requires = pathlib.Path("needs.txt").read_text().split()
        if "bdist_wheel" in sys.argv:
            versions = [__import__(name.partition("=")[0]).VERSION for name in requires]
            pathlib.Path("demo/built.py").write_text(f"BY = {{versions}}")
        setuptools.setup(name="demo", packages=["demo"], setup_requires=requires)"""
    installs = Installs(demo)

    def build(files):
        log.write_text("")
        built_by = installs.value(demo.commit(files), "demo.built.BY")
        return built_by, ["build" if hook == "bdist_wheel" else "ask" for hook in log.read_text().split()]

    assert build({"setup.py": setup, "needs.txt": "", "demo/__init__.py": ""}) == ("[]", ["ask", "build"])
    assert build({"demo/__init__.py": "X = 1"}) == ("[]", ["build"])
    assert build({"setup.cfg": "[metadata]"}) == ("[]", ["ask", "build"])
    assert build({"needs.txt": "adapter_test_dep==1"}) == ("['1']", ["build", "ask", "build"])
    assert build({"needs.txt": "adapter_test_dep==2"}) == ("['2']", ["ask", "build"])


def test_a_backend_in_the_repository_is_asked_at_every_commit(demo, wheels):
    hooks = """
        import importlib.util, pathlib, warnings
        from flit_core.buildapi import *
        warnings.warn("For the build's log only")
        found = bool(importlib.util.find_spec("adapter_test_dep"))
        pathlib.Path("demo/built.py").write_text(f"WITH = {found}")
        def get_requires_for_build_wheel(config_settings): return REQUIRES"""
    system = backend(["flit_core"], "hooks") + 'backend-path = ["."]\n'
    demo.write({**flit(1), "pyproject.toml": f'{system}{METADATA}description = ""'})
    installs = Installs(demo)
    with warnings.catch_warnings(action="error"):
        for requires in ([], ["adapter_test_dep"]):
            commit = demo.commit({"hooks.py": hooks.replace("REQUIRES", repr(requires))})
            assert installs.value(commit, "demo.built.WITH") == str(bool(requires))


def test_a_build_py_in_the_working_folder_is_not_taken_for_the_library(project):
    keys = {"environment_type": "adapter", "env_dir": "../env", "branches": ["main"]}
    config = {"version": 1, "repo": ".", "project": "demo", "plugins": [f".{environment.__name__}"], **keys}
    benchmarks = {"benchmarks/__init__.py": "", "benchmarks/a.py": "import demo\ndef track_x(): return 1"}
    project.commit({**flit(1), **benchmarks, "build.py": "1 / 0", "asv.conf.json": json.dumps(config)})
    assert "No problems found" in project.run(sys.executable, "-m", "asv", "check").stdout


def test_the_oldest_python_builds(project, monkeypatch):
    monkeypatch.setenv("PATH", f"{find_python('3.9').parent}{os.pathsep}{os.environ['PATH']}")
    installs = Installs(project, pythons=["3.9"])
    assert installs.value(project.commit(flit("__import__('sys').version_info[1]")), "demo.X") == "9"


def test_a_build_command_cannot_change_what_a_commit_depends_on(project, wheels):
    commands = [
        "python -c 'import importlib.util; assert not importlib.util.find_spec(\"demo\")'",
        f"{find_uv_bin()} pip install --python {{env_dir}} --no-index -f {wheels} adapter_test_dep==2",
        "sh -c 'cp *.whl {build_cache_dir}'",
    ]
    write_wheel(project.root, "demo", "1", requires=["adapter_test_dep==1"])
    installs = Installs(project, build_command=commands)
    for commit in (project.commit(), project.commit()):
        assert installs.value(commit, "adapter_test_dep.VERSION") == "1"
    assert len(list(installs.build.env_dir.glob("lib/*/site-packages/adapter_test_dep-*"))) == 1


def test_a_dependency_gets_back_a_file_that_the_project_overwrote(demo):
    installs = Installs(demo)
    pyproject = f'{PYPROJECT}[tool.flit.module]\nname = "pympler"'
    overwriting = demo.commit({"pyproject.toml": pyproject, "pympler/__init__.py": "X = 1"})
    assert installs.value(overwriting, "pympler.X") == "1"
    assert installs.value(demo.commit(flit(1)), "pympler.__version__")[0].isdigit()


def test_the_project_replaces_its_own_release(demo):
    own = demo.commit({"pyproject.toml": PYPROJECT.replace("demo", "Pympler"), "Pympler.py": "X = 1"})
    installs = Installs(demo)
    assert installs.value(own, "pympler.__name__").startswith(MISSING)
    assert installs.value(demo.commit(flit(1)), "pympler.__name__") == "pympler"
