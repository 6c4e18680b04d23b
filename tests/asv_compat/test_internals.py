"""Each private name of asv and asv_runner that we use still does what we count on, and has one home."""

import ast
import json
import subprocess
import sys
import textwrap
import tomllib
from functools import cache
from pathlib import Path

import asv
import asv_runner
import pytest
from asv.config import Config
from asv.environment import Environment, ExistingEnvironment
from asv.plugins.virtualenv import Virtualenv
from asv.repo import get_repo
from packaging.specifiers import SpecifierSet

import asv_adapter
from asv_adapter.asv_compat.internals import Command, CustomCreation, EnvironmentInternals, repository_folder
from asv_adapter.builds.environment import AdapterEnvironment
from asv_adapter.guest import runner_internals

SOURCE = Path(asv_adapter.__file__).parent
HOMES = {SOURCE / "asv_compat/internals.py", SOURCE / "guest/runner_internals.py"}
HOMES.add(SOURCE / "asv_compat/running.py")
PYTHON = "{}.{}".format(*sys.version_info)


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def environment(kind=Virtualenv, python=PYTHON, matrix=(), **keys):
        conf = Config.from_json({"project": "demo", "repo": ".", "env_dir": "env", **keys})
        env = kind(conf, python, dict(matrix), {})
        return env, EnvironmentInternals(env)

    return environment


def test_path(make, tmp_path):
    env, internals = make()
    assert internals.prefix == tmp_path / "env" / env.dir_name


def test_executable(make):
    assert make(ExistingEnvironment, "same")[1].base_python == sys.executable
    version = subprocess.check_output([make()[1].base_python, "--version"], text=True)
    assert version.startswith(f"Python {PYTHON}.")


def test_global_env_vars(make):
    env, internals = make()
    (internals.prefix / "bin").mkdir(parents=True)
    (internals.prefix / "bin" / "env").symlink_to("/usr/bin/env")
    given = dict(line.split("=", 1) for line in env.run_executable("env", [], env={}).splitlines())
    assert internals.asv_variables == {name: given[name] for name in given if name.startswith("ASV")}
    assert internals.asv_variables["ASV_ENV_NAME"] == env.name


def test_base_requirements(make):
    env, internals = make(matrix={"pip+asv_runner": "0.3.1", "numpy": ""})
    assert internals.base_requirements == {"pip+asv_runner": "0.3.1", "pip+build": "", "pip+pympler": ""}
    assert env.requirements == {"numpy": ""}


def test_get_install_checksum(make):
    keys = ("build_command", "install_command", "uninstall_command", "repo_subdir")
    changes = [{}, {}, *({key: "x"} for key in keys)]
    assert len({json.dumps(make(**change)[1].install_settings) for change in changes}) == 5


def test_set_commit_hash(make):
    _, internals = make()
    internals.set_commit("abc")
    assert internals.asv_variables["ASV_COMMIT"] == "abc"


def test_set_build_dirs(make):
    _, internals = make()
    for output, expected in ((Path("/b"), "/b"), (None, None)):
        internals.set_build_folders(Path("/a"), output)
        variables = internals.asv_variables
        assert (variables["ASV_BUILD_DIR"], variables.get("ASV_BUILD_CACHE_DIR")) == ("/a", expected)


def test_set_installed_commit_hash(make):
    for commit in ("abc", None):
        make()[1].mark_installed(commit)
        assert make()[0].installed_commit_hash == commit


def test_interpolate_commands(make):
    _, internals = make()
    assert internals.interpolate(["in-dir=/a return-code=0,3 X=1 make {project}", "return-code=any ls"]) == [
        Command(["make", "demo"], {"X": "1"}, {0, 3}, "/a"),
        Command(["ls"], {}, None, None),
    ]
    assert internals.interpolate(None) == []


def test_setup(make, monkeypatch):
    env, internals = make(AdapterEnvironment)
    (internals.prefix / "stale").mkdir(parents=True)
    existed = []
    monkeypatch.setattr(env, "populate", lambda: existed.append(internals.prefix.exists()))
    env.create()
    assert existed == [False]
    assert not issubclass(CustomCreation, Environment)


def test_the_path_of_a_repo(project, monkeypatch):
    project.commit()
    monkeypatch.chdir(project.root)
    assert repository_folder(get_repo(Config.from_json({"repo": "."}))) == project.root


BENCHMARKS = """
from asv_adapter.guest import runner_internals

class Suite:
    params = [3, 4]
    def setup_cache(self): return 10
    def track_sum(self, cache, n): return cache + n

def track_profile(): return 1
track_profile.teardown = lambda: print(runner_internals.profile_path())
"""


@pytest.fixture
def guest(tmp_path):
    """Runs code in a process of its own, since asv_runner changes the import system for good."""
    root = tmp_path / "elsewhere" / "measures"
    root.mkdir(parents=True)
    (root / "__init__.py").touch()
    (root / "a.py").write_text(BENCHMARKS)
    opening = f"from {runner_internals.__name__} import *; ROOT = {str(root)!r}; prepare(ROOT)\n"
    return lambda code: subprocess.check_output(
        [sys.executable, "-c", opening + textwrap.dedent(code)], cwd=tmp_path, text=True
    ).strip()


def test_update_sys_path(guest):
    assert guest("import measures.a; print(measures.a.Suite.params)") == "[3, 4]"


def test_the_file_of_setup_cache(guest, tmp_path):
    script, root = Path(asv.__file__).with_name("benchmark.py"), tmp_path / "elsewhere" / "measures"
    subprocess.check_call(
        [sys.executable, script, "setup_cache", root, "a.Suite.track_sum", "{}"], cwd=tmp_path
    )
    assert guest("print(load_setup_cache())") == "10"


def test_build_params(guest):
    code = """
        from asv_runner.discovery import get_benchmark_from_name
        benchmark = get_benchmark_from_name(ROOT, "a.Suite.track_sum-1")
        benchmark.set_cache(10)
        print(call_arguments(benchmark))"""
    assert guest(code) == "(10, 4)"


@pytest.mark.parametrize("path", ["taken.prof", "None"])
def test_profile_path(guest, path):
    script = str(Path(asv.__file__).with_name("benchmark.py"))
    code = f"""
        import runpy, sys
        sys.argv = [{script!r}, "run", ROOT, "a.track_profile", "{{}}", {path!r}, "result.json"]
        runpy.run_path(sys.argv[0], run_name="__main__")"""
    assert guest(code).splitlines()[-1] == path


def test_the_bound_on_asv_runner_is_the_same_everywhere():
    pyproject = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    assert f"asv-runner{runner_internals.SUPPORTED}" in pyproject["project"]["dependencies"]
    for version in ("0.2.5", "0.3", "0.3.0", "0.3.12", "0.4.0", "0.30.0", "1.3.0"):
        accepted = runner_internals.version_problem(version) is None
        assert accepted == (version in SpecifierSet(runner_internals.SUPPORTED))


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name != "_"


def defined_in(tree):
    """The private functions, methods and attributes."""
    nodes = list(ast.walk(tree))
    names = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    names |= {node.attr for node in nodes if isinstance(node, ast.Attribute) and type(node.ctx) is ast.Store}
    return set(filter(is_private, names))


@cache
def private_names_of_asv():
    files = (file for package in (asv, asv_runner) for file in Path(package.__file__).parent.rglob("*.py"))
    return {name for file in files for name in defined_in(ast.parse(file.read_bytes()))}


def private_uses(source):
    """Private names of asv or asv_runner that a module imports, reads, or inherits and then uses."""
    tree, theirs = ast.parse(source), private_names_of_asv()
    found, imported = set(), {"CustomCreation"}
    for node in ast.walk(tree):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            parts = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".")
            if parts[0] in ("asv", "asv_runner"):
                found.update(filter(is_private, parts))
                imported.add((alias.asname or alias.name).partition(".")[0])
    for node in ast.walk(tree):
        match node:
            case ast.ClassDef(bases=bases) if imported & {ast.unparse(b).partition(".")[0] for b in bases}:
                attributes = {part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute)}
                found |= (attributes | defined_in(node)) & theirs
            case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner in imported and is_private(name):
                found.add(name)
            case ast.Attribute(attr="_default_benchmark_timeout" as name):  # asv reads it of our stand-in.
                found.add(name)
            case ast.Attribute(attr=name) | ast.Call(ast.Name("getattr"), [_, ast.Constant(name), *_]):
                # A module may have a private name of its own that asv has too.
                if name in theirs and name not in defined_in(tree):
                    found.add(name)
            case ast.Constant(value="asv_runner.run" | "asv_runner.server" | "cache.pickle" as name):
                found.add(name)
    return found


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("env._path, self._env._executable", {"_path", "_executable"}),
        ("getattr(env, '_build_command')", {"_build_command"}),
        ("from asv_runner._aux import recvall", {"_aux"}),
        ("from asv_runner.run import _run", {"_run"}),
        ("from asv import util; util._new", {"_new"}),
        ("from asv.x import Base\nclass A(Base):\n def _setup(self): self._python", {"_setup", "_python"}),
        ("class A:\n def f(self, other): self._path = other._path; os._exit(0)", set()),
    ],
)
def test_private_uses_are_recognised(source, names):
    assert private_uses(source) == names


def test_no_other_module_uses_their_private_names():
    uses = {file: private_uses(file.read_text()) for file in SOURCE.rglob("*.py")}
    assert {str(file): names for file, names in uses.items() if names and file not in HOMES} == {}
    assert all(uses[file] for file in HOMES)


SAVING = """
import os
from asv.results import Results
from asv_adapter.asv_compat.saving import before_results_change

def listen(origin, kept):
    print(list(origin), kept, os.path.exists("box/abcdef12-env.json"))

before_results_change(listen)
results = Results({"machine": "box"}, {"six": "1"}, "abcdef1234", 5, "3.12", "env", {"A": "b"})
results.save(".")
open("other.json", "w").close()
results.rm(".")
"""


def test_we_hear_of_a_result_before_asv_saves_or_removes_it(tmp_path):
    origin = ["abcdef1234", 5, "box", "env", "3.12", {"machine": "box"}, {"six": "1"}, {"A": "b"}]
    heard = subprocess.check_output([sys.executable, "-c", SAVING], cwd=tmp_path, text=True)
    assert heard.splitlines() == [f"{origin} set() False", f"{origin} None True"]
