import json
import os
import pickle
import platform
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from asv.util import ProcessError

from asv_adapter.asv_compat.internals import EnvironmentInternals
from asv_adapter.builds import cache, environment
from asv_adapter.errors import BuildError, UserError
from tests.builds.installs import METADATA, MISSING, Installs, backend, flit, requiring, write_wheel
from tests.projects import BIN, PYPROJECT

BACKENDS = {
    "flit": {"pyproject.toml": PYPROJECT},
    "setup.py": {"setup.py": "import setuptools; setuptools.setup(name='demo', packages=['demo'])"},
    "setuptools": {"pyproject.toml": backend(["setuptools"], "setuptools.build_meta") + METADATA},
    "setup.cfg": {"setup.cfg": "[metadata]\nname = demo\n[options]\npackages = demo"},
    "hatchling": {"pyproject.toml": backend(["hatchling"], "hatchling.build") + METADATA},
    "poetry": {"pyproject.toml": backend(["poetry-core"], "poetry.core.masonry.api") + METADATA},
    "no metadata": {"pyproject.toml": "[tool.ruff]"},
}


@pytest.mark.parametrize("name", BACKENDS)
def test_each_commit_has_its_own_files_and_no_others(demo, name):
    first = demo.commit({**BACKENDS[name], "demo/__init__.py": "X = 1", "demo/old.py": "X = 3"})
    demo.git("rm", "-q", "demo/old.py")
    second = demo.commit({"demo/__init__.py": "X = 2"})
    installs = Installs(demo)
    for _ in range(2):
        assert (installs.value(first, "demo.X"), installs.value(first, "demo.old.X")) == ("1", "3")
        assert installs.value(second, "demo.X") == "2"
        assert installs.value(second, "demo.old.X").startswith(MISSING)
    assert "demo" in installs.build.packages


def test_bytecode_is_in_place_and_valid_for_changed_and_unchanged_files(demo):
    commits = [demo.commit(flit(value, **{"demo/same.py": "Y = 0"})) for value in (1, 2)]
    installs = Installs(demo)
    refuse = "import importlib.machinery as m; m.SourceFileLoader.source_to_code = None"
    for commit, expected in zip(commits * 2, "1212", strict=True):
        python = installs.install(commit).python
        assert installs.output(python, "-Bc", f"{refuse}; import demo.same; print(demo.X)") == expected


@pytest.mark.needs("cc")
def test_a_c_extension_and_a_version_from_a_later_tag(demo):
    source = """
        #include <Python.h>
        static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "fast"};
        PyMODINIT_FUNC PyInit_fast(void) {
          PyObject *module = PyModule_Create(&definition);
          PyModule_AddIntConstant(module, "X", NUMBER);
          return module;
        }"""
    setup = """
        from setuptools import Extension, setup
        setup(name="demo", packages=["demo"], ext_modules=[Extension("demo.fast", ["fast.c"])],
              setup_requires=["setuptools-scm"], use_scm_version={"write_to": "demo/version.py"})"""
    first = demo.commit({"setup.py": setup, "demo/__init__.py": "", "fast.c": source.replace("NUMBER", "1")})
    assert Installs(demo).value(first, "demo.fast.X") == "1"
    second = demo.commit({"fast.c": source.replace("NUMBER", "2")})
    demo.git("tag", "-a", "-m", "Release", "v4.5")
    installs = Installs(demo)
    assert installs.value(second, "demo.fast.X") == "2"
    assert installs.value(second, "demo.version.version") == "4.5"
    with pytest.raises(BuildError, match=r"^fast.c:\d+:\d+: error: .NUMBER. undeclared") as caught:
        installs.install(demo.commit({"fast.c": source}))
    assert caught.value.reason == "Compiler error at fast.c:5"


def test_repo_subdir(demo):
    before = demo.commit(flit(1))
    inside = demo.commit({f"python/{name}": text for name, text in flit(2).items()})
    installs = Installs(demo, repo_subdir="python")
    assert installs.value(inside, "demo.X") == "2"
    with pytest.raises(BuildError, match="no folder python"):
        installs.install(before)
    with pytest.raises(BuildError) as caught:
        installs.install(demo.commit({"python/pyproject.toml": "", "python/setup.py": "1 / 0"}))
    assert caught.value.reason == "ZeroDivisionError at python/setup.py:1"


def test_the_digest_follows_installed_files_only(demo):
    changes = [flit(1), {"README.md": "Words"}, flit(2), flit(1), {"demo/data.txt": "1"}]
    installs = Installs(demo)
    first, documented, changed, reverted, data = (installs.install(demo.commit(c)).digest for c in changes)
    assert first == documented == reverted
    assert len({first, changed, data, None}) == 4


def test_packages_holds_the_names_of_every_commit(demo):
    installs = Installs(demo)
    installs.install(demo.commit(flit(1)))
    renamed = demo.commit({"pyproject.toml": PYPROJECT.replace("demo", "other"), "other.py": "X = 5"})
    assert installs.value(renamed, "demo.X").startswith(MISSING)
    assert {"demo", "other"} <= Installs(demo).install(renamed).packages


@pytest.mark.parametrize(
    ("files", "message", "reason"),
    [
        (
            {"setup.py": "import os\nraise ValueError('no luck')"},
            "^ValueError: no luck$",
            "ValueError at setup.py:2",
        ),
        ({"setup.py": "def f():\n  {}['key']\nf()"}, "^KeyError: 'key'$", "KeyError at setup.py:2"),
        ({"setup.py": "import os\nprint 'old'"}, "^SyntaxError: Missing", "SyntaxError at setup.py:2"),
        (
            {"setup.py": "class OwnError(Exception): pass\nraise OwnError('x')"},
            "OwnError",
            "Exception at setup.py:2",
        ),
        ({"setup.py": "raise SystemExit('no luck')"}, "no luck", "The build backend exited with code 1."),
        (
            {"pyproject.toml": "[project"},
            "^pyproject.toml is not valid TOML: Expected",
            "pyproject.toml is not valid TOML.",
        ),
        (
            {"pyproject.toml": "build-system = 3"},
            "`build-system` must be a table",
            "pyproject.toml has no valid [build-system].",
        ),
        (
            {"pyproject.toml": backend([], "absent")},
            "No module named 'absent'",
            "The build backend could not be called.",
        ),
        (requiring("flit_core<0"), "flit.core<0", "The dependencies could not be installed."),
        (
            {**flit(1), "pyproject.toml": f'{PYPROJECT}requires-python = "<3"'},
            "requires Python <3",
            f"This commit does not support Python {platform.python_version()}.",
        ),
    ],
)
def test_a_commit_that_does_not_build(demo, files, message, reason, capfd, caplog):
    bad = demo.commit(files)
    good = demo.commit(flit(7))
    installs = Installs(demo)
    installs.install(good)
    with pytest.raises(BuildError, match=message) as caught:
        installs.install(bad)
    assert caught.value.reason == reason
    assert (capfd.readouterr().out, caplog.text) == ("", "")
    assert installs.env.installed_commit_hash is None
    with pytest.raises(ProcessError):
        installs.env.install_project(installs.conf, installs.repo, bad)
    assert installs.value(good, "demo.X") == "7"


def test_an_environment_that_cannot_be_made(project, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    commit = project.commit(flit(1))
    with pytest.raises(UserError, match=r"(?s)Cannot create .*No matching distribution.*matrix"):
        Installs(project).install(commit)


def test_an_index_that_is_down_is_not_blamed_on_the_commit(demo, monkeypatch):
    installs = Installs(demo)
    installs.install(demo.commit(flit(1)))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        settings = {
            "INDEX_URL": f"http://127.0.0.1:{deaf.getsockname()[1]}/",
            "RETRIES": "1",
            "ONLY_BINARY": "a",
        }
        for name, value in {**settings, "CONFIG_FILE": os.devnull}.items():
            monkeypatch.setenv(f"PIP_{name}", value)
        with pytest.raises(UserError, match="index does not answer"):
            installs.install(demo.commit(requiring("adapter_test_dep")))


def test_what_a_benchmark_writes_into_the_package_does_not_last(demo):
    first, second = (demo.commit(flit(value, **{"demo/same.py": "Y = 0"})) for value in (1, 2))
    installs = Installs(demo)
    same = Path(installs.value(first, "demo.same.__file__"))
    same.write_text("Y = 99")
    same.with_name("litter.py").write_text("")
    for commit in (second, first):
        assert installs.value(commit, "demo.same.Y") == "0"
        assert not same.with_name("litter.py").exists()


def test_the_remains_of_a_kill_are_cleared(demo):
    first, second = demo.commit(flit(1, **{"demo/a.py": ""})), demo.commit(flit(2))
    installs = Installs(demo)
    stale = Path(installs.value(first, "demo.__file__")).with_name("half_linked.py")
    stale.write_text("")
    (installs.build.env_dir / "adapter" / "placed.json").unlink()
    (installs.build.env_dir / "project" / ".git" / "index.lock").touch()
    assert Installs(demo).value(second, "demo.X") == "2"
    assert not stale.exists()
    assert installs.value(second, "asv_runner.__name__") == "asv_runner"


def test_the_users_work_is_untouched_even_inside_a_git_hook(demo, monkeypatch):
    first = demo.commit(flit(1))
    demo.commit(flit(2))
    demo.write({"demo/staged.py": ""})
    demo.git("add", "-A")
    demo.write({"demo/__init__.py": "X = 3", "untracked.txt": "mine"})
    installs = Installs(demo)
    shutil.rmtree(EnvironmentInternals(installs.env).prefix / "project" / ".git", ignore_errors=True)
    (EnvironmentInternals(installs.env).prefix / "project" / ".git").mkdir(parents=True)

    def snapshot():
        return {path: path.read_bytes() for path in demo.root.rglob("*") if path.is_file()}

    before = snapshot()
    monkeypatch.setenv("GIT_DIR", str(demo.root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(demo.root / ".git" / "index"))
    assert installs.value(first, "demo.X") == "1"
    assert snapshot() == before
    assert os.environ["GIT_DIR"] == str(demo.root / ".git")
    demo.commit()


def test_a_detached_commit_of_a_shallow_clone_and_a_submodule(demo, project):
    project.commit({"inner.py": "X = 8"})
    demo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(project.root), "vendored")
    demo.commit({"top.py": "X = 1"})
    clone = project.root.parent / "shallow"
    demo.git("clone", "-q", "--depth=1", demo.root.as_uri(), str(clone))
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    demo.git("-C", str(clone), "checkout", "-q", "--detach")
    demo.git("-C", str(clone), *identity, "commit", "-q", "--allow-empty", "-m", "Detached")
    commit = demo.git("-C", str(clone), "rev-parse", "HEAD")
    assert Installs(demo, repo=str(clone)).value(commit, "vendored.inner.X") == "8"
    installs = Installs(demo)
    (installs.install(demo.commit()).env_dir / "project" / "vendored" / "litter.py").touch()
    assert installs.value(demo.commit(), "vendored.litter.X").startswith(MISSING)
    project.commit({"inner.py": "X = 9"})
    demo.git("-C", "vendored", "pull", "-q")
    assert installs.value(demo.commit(), "vendored.inner.X") == "9"
    demo.git("rm", "-rqf", ".")
    assert Installs(demo).value(demo.commit({"top.py": "X = 2"}), "vendored.__name__").startswith(MISSING)


def test_a_commit_is_built_once_and_the_cache_is_limited(demo, tmp_path, monkeypatch):
    log = tmp_path / "builds.txt"
    commands = [f"sh -c 'echo {{commit}} >> {log}; cp *.whl {{build_cache_dir}}'"]
    commits = []
    for version in "1234":
        demo.git("rm", "-qf", "--ignore-unmatch", "*.whl")
        write_wheel(demo.root, "demo", version)
        commits.append(demo.commit())
    a, b, c, d = commits
    installs = Installs(demo, build_command=commands, build_cache_size=3)
    seen = [installs.value(commit, "demo.VERSION") for commit in (a, b, c, a, d, a, c, b)]
    assert "".join(seen) == "12314132"
    assert log.read_text().split() == [a, b, c, d, b]
    monkeypatch.setattr(cache, "MAX_BYTES", 1)
    installs.install(d)
    assert len(os.listdir(installs.build.env_dir / "adapter" / "builds")) == 2


def test_custom_install_commands_leave_nothing_stale(project):
    install = ["sh -c 'cp tools/* {env_dir}/bin/'"]
    first = project.commit({"tools/one": "1", "tools/two": "2"})
    project.git("rm", "-q", "tools/two")
    second, same = project.commit(), project.commit({"README.md": "Words"})
    installs = Installs(project, build_command=[], install_command=install)
    builds = [installs.install(commit) for commit in (first, second, same)]
    assert not (builds[0].env_dir / "bin" / "two").exists()
    assert None is not builds[0].digest != builds[1].digest == builds[2].digest

    pointing = project.commit({"tools/one": f"exec {builds[0].env_dir}/project/run.sh"})
    assert installs.install(pointing).digest is None
    link = ["sh -c 'install -Dt {env_dir}/incremental tools/one; touch {build_cache_dir}/x'"]
    linked = Installs(
        project, build_command=link, install_command="ln -s ../incremental/one {env_dir}/bin/one"
    )
    for commit in (first, pointing, first):
        assert linked.install(commit).digest is None
    assert (builds[0].env_dir / "bin" / "one").read_text() == "1"
    suites = {"suites": [{"binary": "{env_dir}/project/tools/one"}]}
    assert Installs(project, install_command=install, adapter=suites).install(same).digest is None
    assert Installs(project, install_command=["true"]).install(same).digest is None
    with pytest.raises(UserError, match="no-such-program is not on the PATH"):
        Installs(project, install_command=["no-such-program"]).install(same)


def test_a_kill_during_an_install_command_leaves_nothing_stale(project):
    first = project.commit(
        {"install.sh": "touch $ASV_ENV_DIR/bin/stale; echo > $ASV_CONF_DIR/started; sleep 60"}
    )
    second = project.commit({"install.sh": "touch $ASV_ENV_DIR/bin/fresh"})
    keys = {"install_command": "sh install.sh", "environment_type": "adapter", "env_dir": "../env"}
    config = {"version": 1, "repo": ".", "project": "demo", "plugins": [f".{environment.__name__}"], **keys}
    project.write(
        {"asv.conf.json": json.dumps({**config, "branches": [first]}), "benchmarks/__init__.py": ""}
    )
    with subprocess.Popen([BIN / "asv", "check"], cwd=project.root, env=project.environ) as running:
        while running.poll() is None and not (project.root / "started").exists():
            time.sleep(0.05)
        running.kill()
    (stale,) = project.root.parent.glob("env/*/bin/stale")
    assert Installs(project, install_command=keys["install_command"]).install(second).digest
    assert stale.with_name("fresh").exists() and not stale.exists()


def test_pip_as_the_install_command_and_an_editable_install(project):
    first, second = project.commit(flit(1)), project.commit(flit(2))
    # asv would not uninstall a distribution whose name is not the project's, and pip would keep it.
    installs = Installs(project, project="A demo", install_command="python -m pip install {wheel_file}")
    assert [installs.value(commit, "demo.X") for commit in (first, second)] == ["1", "2"]
    assert installs.build.digest is not None
    editable = Installs(project, build_command=[], install_command="python -m pip install -e .")
    assert editable.value(first, "demo.X") == "1"
    assert (editable.build.digest, editable.build.packages) == (None, {"demo"})


def test_a_stock_virtualenv_gives_the_same_name_and_variables(project, monkeypatch):
    monkeypatch.chdir(project.root.parent)
    monkeypatch.setenv("PYTHONPATH", "/elsewhere")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    write_wheel(project.root, "demo", "1")
    first, same = project.commit(), project.commit({"README.md": "Words"})
    keys = {
        "matrix": {"env_nobuild": {"SIZE": ["3"]}},
        "build_command": "/bin/sh -c 'cp *.whl {build_cache_dir}'",
    }
    stock = Installs(project, environment_type="virtualenv", **keys)
    assert None is not stock.install(first).digest == stock.install(same).digest
    assert stock.build.packages == {"demo"}
    ours = Installs(project, **keys)
    assert ours.env.name == stock.env.name
    for installs in (stock, ours):
        build = installs.install(same)
        dump = ["-c", "import json, os; print(json.dumps(dict(os.environ)))"]
        given = json.loads(installs.env.run(dump, env={**os.environ, **installs.env.env_vars}))
        assert given.items() >= build.environ.items()
        assert given.keys() - build.environ.keys() <= {"LC_CTYPE"}
        assert (build.environ["SIZE"], build.environ["ASV_COMMIT"]) == ("3", same)
        assert "PYTHONPATH" not in build.environ


def test_an_existing_environment_builds_nothing(demo):
    build = Installs(demo, environment_type="existing").install(demo.commit({"setup.py": "1/0"}))
    assert (build.commit, build.digest, build.python) == (None, None, sys.executable)


def test_listeners_hear_of_each_change_before_it_happens(demo, monkeypatch):
    first, second = demo.commit(flit(1)), demo.commit(flit(2))
    installs = Installs(demo)
    module = Path(installs.value(first, "demo.__file__"))
    heard = []
    monkeypatch.setattr(environment, "BEFORE_INSTALL", [lambda: heard.append(module.read_text())])
    installs.env = pickle.loads(pickle.dumps(installs.env))  # as `asv run --parallel` does
    for commit in (first, second, second):
        installs.install(commit)
    assert heard == ["X = 1"]
