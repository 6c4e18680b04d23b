"""A failed build's reason holds nothing that the build printed."""

import pickle
from pathlib import Path
from types import SimpleNamespace

import pytest
from asv.util import TIMEOUT_RETCODE, ProcessError

from asv_adapter.asv_compat.internals import build_requirements, tolerating_bad_pyproject
from asv_adapter.builds.failures import InstallerFailed, build_error, is_independent_of_submodules
from asv_adapter.builds.pyproject import read_table
from asv_adapter.errors import BuildError

TRACEBACK = """\
Traceback (most recent call last):
  File "{checkout}/setup.py", line 3, in <module>
    read()
  File "{checkout}/src/a.py", line 2, in read
    os.environ["SECRET"]
  File "{outside}", line 1, in __getitem__
    raise KeyError(key)
KeyError: 'SECRET'
"""
INDENTED = "".join(f"      {line}\n" for line in TRACEBACK.splitlines())
EXITED = "cmake exited with code 2."


@pytest.fixture
def explain(tmp_path):
    checkout, outside = tmp_path / "project", tmp_path / "SECRET.h"
    (checkout / "src").mkdir(parents=True)
    for file in (
        outside,
        *(checkout / name for name in ("setup.py", "src/a.py", "src/a.cc", "CMakeLists.txt")),
    ):
        file.write_text("\n" * 50)

    def error(output, code=2, kind=ProcessError):
        printed = output.format(checkout=checkout, outside=outside)
        return build_error(kind(["/opt/bin/cmake", "-DKEY=SECRET"], code, "", printed), checkout, checkout)

    return error


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        (TRACEBACK, "KeyError at src/a.py:2"),
        (f"{INDENTED}  note: SECRET", "KeyError at src/a.py:2"),
        (TRACEBACK.replace("KeyError:", "SECRETError:"), "Exception at src/a.py:2"),
        (TRACEBACK.replace("{checkout}", "/elsewhere"), "KeyError in a build tool."),
        ('  File "<string>", line 3, in <module>\nKeyError: SECRET', "KeyError in a build tool."),
        ("{checkout}/src/a.cc:40:2: error: SECRET\nsrc/a.cc:41:2: error: b", "Compiler error at src/a.cc:40"),
        ("src/../src/a.cc:40: fatal error: SECRET", "Compiler error at src/a.cc:40"),
        ("{outside}:1:1: error: SECRET", "Compiler error."),
        ("../SECRET.h:1:1: error: SECRET", "Compiler error."),
        ("src/SECRET.cc:1:1: error: SECRET", "Compiler error."),
        ("src/a.cc:123456:1: error: SECRET", "Compiler error."),
        (f"\0{'x' * 300}:1: error: SECRET", "Compiler error."),
        ("CMake Error at CMakeLists.txt:7 (message):\n  SECRET", "CMake error at CMakeLists.txt:7"),
        ("ERROR: No matching distribution found for SECRET", "The dependencies could not be installed."),
        ("KeyError: SECRET", EXITED),
        ("", EXITED),
    ],
)
def test_reasons(explain, output, reason):
    error = explain(output)
    assert error.reason == reason
    assert "SECRET" in str(error)


def test_reasons_that_do_not_depend_on_the_output(explain):
    assert explain("SECRET", code=137).reason == "cmake was killed by SIGKILL."
    assert (
        explain(TRACEBACK, TIMEOUT_RETCODE).reason == "cmake printed nothing for longer than install_timeout."
    )
    assert explain(TRACEBACK, kind=InstallerFailed).reason == "The dependencies could not be installed."


def test_both_parts_survive_pickling():
    for error, message in ((BuildError("reason", "message"), "message"), (BuildError("reason"), "reason")):
        copy = pickle.loads(pickle.dumps(error))
        assert (copy.reason, str(copy)) == ("reason", message)


def test_broken_metadata_is_not_put_down_to_a_submodule(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[project")
    with pytest.raises(BuildError) as caught:
        read_table(tmp_path)
    assert is_independent_of_submodules(pickle.loads(pickle.dumps(caught.value)))
    assert not is_independent_of_submodules(BuildError(caught.value.reason))


def test_a_byte_order_mark_is_skipped_and_kept_from_asv(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text('[build-system]\nrequires = ["a"]', encoding="utf-8-sig")
    assert build_requirements(tmp_path) == read_table(tmp_path, "build-system")["requires"] == ["a"]
    monkeypatch.chdir(tmp_path)
    with tolerating_bad_pyproject(SimpleNamespace(env_dir="env")):
        assert not Path("pyproject.toml").exists()
