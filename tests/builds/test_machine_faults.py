"""A fault of the machine, the network or the working tree is not stored against a commit."""

import functools
import http.server
import os
import subprocess
import sys
import threading

import pytest
from asv.util import TIMEOUT_RETCODE, ProcessError

from asv_adapter.builds.failures import InstallerFailed
from asv_adapter.builds.machine_faults import check_machine
from asv_adapter.errors import UserError
from tests.builds.installs import write_wheel
from tests.builds.sweeps import package, with_hooks


class Index(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        return self.send_error(self.server.failure) if self.server.failure else super().send_head()

    def log_message(self, *arguments):
        pass


def test_an_index_that_fails(sweeps, project, tmp_path):
    project.commit(package())
    sweeps.run()
    write_wheel(tmp_path / "late", "late", "5")
    project.commit(package(code="import late; COST = int(late.VERSION)", requires=["late"]))
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Index, directory=tmp_path)
    ) as index:
        threading.Thread(target=index.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{index.server_port}"
        project.environ |= {"PIP_INDEX_URL": url, "PIP_EXTRA_INDEX_URL": url, "PIP_RETRIES": "0"}
        project.environ["UV_HTTP_RETRIES"] = "0"
        index.failure = 503
        assert "index does not answer" in sweeps.run(code=2).stderr
        assert not sweeps.is_blamed()
        index.failure = None
        sweeps.run()
        assert sweeps.cost() == 5
        project.commit(package(requires=["late", "never_released"]))
        sweeps.run(code=3)
        assert sweeps.is_blamed()
        index.shutdown()


def test_a_build_that_the_machine_ends(sweeps, project):
    project.commit(with_hooks("exec(os.environ.get('FAULT', 'cost(6)'))"))
    for fault, words in (
        ("os.kill(os.getpid(), 9)", "ran out of memory"),
        ("raise OSError(28, os.strerror(28))", "disk is full"),
    ):
        assert words in sweeps.run(code=2, FAULT=fault).stderr
        assert not sweeps.is_blamed()
    sweeps.run()
    assert sweeps.cost() == 6


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("urllib.error.URLError: <urlopen error [Errno -3] Temporary failure in name resolution>", "network"),
        ("fatal: unable to access 'https://a.invalid/': Could not resolve host: a.invalid", "network"),
        ("urllib.error.HTTPError: HTTP Error 502: Bad Gateway", "network"),
        ("c++: fatal error: Killed signal terminated program cc1plus", "memory"),
        ("a.cc:1:1: fatal error: error writing to a.s: Disk quota exceeded", "disk"),
        ("error: command 'gcc' failed: No such file or directory", "compiler"),
        ("subprocess.CalledProcessError: Command '['cc']' died with <Signals.SIGKILL: 9>.", "memory"),
        ("process didn't exit successfully: `rustc` (signal: 9, SIGKILL: kill)", "memory"),
        ("x.c:1:20: error: 'SIGKILL' undeclared (first use in this function)", None),
        ("AttributeError: module 'signal' has no attribute 'SIGKILL'", None),
        ("error: command 'swig' failed: No such file or directory", "needs swig"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'src/a.cc'", None),
        ("urllib.error.HTTPError: HTTP Error 404: Not Found", None),
        ('a.c:3:1: error: expected ;\n    3 | puts("Connection refused")', None),
        ('  File "setup.py", line 1\n    print "No space left on device"\nSyntaxError: invalid', None),
        ("WARNING: Retrying (Retry(total=4)) after connection broken by 'Connection reset'\nKeyError", None),
    ],
)
def test_whose_fault_an_output_shows(tmp_path, output, words):
    error = ProcessError(["make"], 1, "", output)
    if words:
        with pytest.raises(UserError, match=words):
            check_machine(error, tmp_path)
    else:
        check_machine(error, tmp_path)


def test_the_commits_own_compiler_error_outranks_a_network_warning(tmp_path):
    (tmp_path / "project/pkg").mkdir(parents=True)
    (tmp_path / "project/pkg/x.c").touch()

    def check(line, kind=ProcessError):
        check_machine(kind(["make"], 1, "", f"warning: cache: Connection refused\n{line}"), tmp_path, "pkg")

    check("x.c:1:1: error: expected ;")
    for line, kind in (
        ("elsewhere.c:1:1: error: expected ;", ProcessError),
        ("x.c:1:1: fatal error: fetched.h: No such file or directory", ProcessError),
        ("x.c:1:1: error: expected ;", InstallerFailed),
    ):
        with pytest.raises(UserError, match="network"):
            check(line, kind)


@pytest.mark.parametrize(
    ("code", "is_the_machines"),
    [
        ("run(['absent9'])", True),
        ("run(['./absent9'])", False),
        ("run('absent9 --version')", False),
        ("run(['true'], cwd='absent9')", False),
        ("open('absent9')", False),
        ("try: run(['absent9'])\nexcept OSError: {}['fallback']", False),
    ],
)
def test_a_program_that_is_not_installed(tmp_path, code, is_the_machines):
    (tmp_path / "hooks.py").write_text(f"from subprocess import run\n{code}")
    done = subprocess.run([sys.executable, "-S", "hooks.py"], cwd=tmp_path, capture_output=True, text=True)
    error = ProcessError(["The build backend"], done.returncode, "", done.stderr)
    if is_the_machines:
        with pytest.raises(UserError, match="needs absent9, which is not on the PATH"):
            check_machine(error, tmp_path)
    else:
        check_machine(error, tmp_path)


def test_a_silent_installer_is_the_networks_fault_and_a_silent_build_is_not(tmp_path):
    check_machine(ProcessError(["make"], TIMEOUT_RETCODE, "", ""), tmp_path)
    with pytest.raises(UserError, match="install_timeout"):
        check_machine(InstallerFailed(["pip"], TIMEOUT_RETCODE, "", ""), tmp_path)


def test_a_broken_pyproject_in_the_working_tree(sweeps, project, shared_env_dir):
    project.commit(
        with_hooks("cost(3); assert os.path.exists(os.environ['ASV_CONF_DIR'] + '/asv.conf.json')")
    )
    sweeps.configure(env_dir=os.path.relpath(shared_env_dir, project.root))
    for text in ("[project", "build-system = 3"):
        project.write({"pyproject.toml": text})
        assert sweeps.measure() == 3


def test_commands_get_the_commits_build_requirements_while_the_working_trees_are_unreadable(sweeps, project):
    project.commit(package(code="COST = 4"))
    project.write({"pyproject.toml": "[project"})
    sweeps.configure(build_command="python -m build --wheel --no-isolation -o {build_cache_dir}")
    assert sweeps.measure() == 4


def test_windows_is_refused(sweeps, project):
    project.commit(package())
    script = "import platform, asv_adapter.commands.main as m; platform.system = lambda: 'Windows'; m.main()"
    assert (
        "cannot build commits on Windows" in project.run(sys.executable, "-c", script, "run", code=2).stderr
    )
    assert not sweeps.is_blamed()


def test_editing_the_commands_redoes_only_the_build(sweeps, project, tmp_path):
    heavy = write_wheel(tmp_path / "wheels", "heavy", "1")
    code = "import os, sys, heavy; COST = 1 + os.path.exists(sys.prefix + '/bin/by-command')"
    project.commit(package(code=code, requires=[f"heavy @ {heavy.as_uri()}"]))
    sweeps.configure(env_dir=str(tmp_path / "env"))
    assert sweeps.measure() == 1
    (prefix,) = (file.parent for file in tmp_path.glob("env/*/pyvenv.cfg"))

    def files():
        names = ("lib/*/site-packages/heavy/__init__.py", "pyvenv.cfg")
        return [(s.st_ino, s.st_mtime_ns) for name in names for s in map(os.stat, prefix.glob(name))]

    before = files()
    build = "python -m build --wheel --no-isolation -o {build_cache_dir}"
    install = ["python -m pip install --no-deps {wheel_file}", "touch {env_dir}/bin/by-command"]
    for keys, cost in (
        ({"build_command": build}, 1),
        ({"install_command": install}, 2),
        ({"build_command": None, "install_command": None}, 1),
    ):
        sweeps.configure(**keys)
        assert (sweeps.measure(), files()) == (cost, before)
    assert not list(prefix.glob("lib/*/site-packages/flit_core"))
