import importlib.util
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import asv_adapter
from asv_adapter.guest.versions import SuiteCode
from tests.pythons import find_python

SUITE = '''
"""A suite."""
import functools
import os, sys
import helpers_of_versions as helpers

SIZE = 10
UNUSED = 3
TABLE = []
TABLE.append(4)
os.environ["MODE"] = "eager"
class flags:
    DEFINE_integer = print
flags.DEFINE_integer("depth", 5)
flags.DEFINE_integer("width", 6)

def make(size):
    return f"{size!r:>{SIZE}} items" "!"

def other():
    return 1

class Base:
    def __init__(self):
        self.scale = 2

    def prepare(self):
        return make(SIZE) + helpers.fill(TABLE) + FLAGS.depth

class Suite(Base):
    ITERS = 100

    def setUp(self):
        return "unit tests only"

    @functools.lru_cache
    def benchmark_a(self):
        other = self.prepare()
        return other, self.ITERS

    def benchmark_b(self):
        return other()
'''
HELPERS = "def fill(table):\n    return table * 2\n\ndef spare():\n    return 7\n"


def describe(folder, suite=SUITE, helpers=HELPERS):
    paths = [folder / "suite_of_versions.py", folder / "helpers_of_versions.py"]
    for path, text in zip(paths, (suite, helpers), strict=True):
        path.write_bytes(text.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)
        patch.setenv("MODE", "")
        for path in reversed(paths):
            spec = importlib.util.spec_from_file_location(path.stem, path)
            module = importlib.util.module_from_spec(spec)
            patch.setitem(sys.modules, path.stem, module)
            spec.loader.exec_module(module)
        return SuiteCode([str(path) for path in paths]).version(module.Suite, "benchmark_a")


def edited(old, new):
    assert (old in SUITE) != (old in HELPERS)
    return SUITE.replace(old, new), HELPERS.replace(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SIZE = 10", "SIZE = (\n  0xA  # ten\n)"),
        ('"""A suite."""', "'Other words.'"),
        ("        other = self", '        "Explained."\n        other = self'),
        ("def make(size):", "def make(size: int) -> str:"),
        ("UNUSED = 3", "UNUSED = 4"),
        ("import os, sys", "import json, sys\nimport os"),
        ("return 1", "return 2"),
        ("return other()", "return other() + 1"),
        ("    def benchmark_b", "    def benchmark_new(self):\n        return 5\n\n    def benchmark_b"),
        ("unit tests only", "changed"),
        ('"width", 6', '"width", 7'),
        ("return 7", "return 8"),
    ],
)
def test_edits_that_the_method_cannot_reach_keep_its_version(tmp_path, old, new):
    assert describe(tmp_path) == describe(tmp_path, *edited(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return other, self.ITERS", "return self.ITERS, other"),
        ("ITERS = 100", "ITERS = 101"),
        ("SIZE = 10", "SIZE = 11"),
        (" items", " things"),
        ("self.scale = 2", "self.scale = 3"),
        ("append(4)", "append(5)"),
        ('"eager"', '"graph"'),
        ('"depth", 5', '"depth", 6'),
        ("@functools.lru_cache", "@functools.cache"),
        ("table * 2", "table * 3"),
    ],
)
def test_edits_that_it_can_reach_change_its_version(tmp_path, old, new):
    assert describe(tmp_path) != describe(tmp_path, *edited(old, new))


@given(st.sets(st.integers(0, SUITE.count("\n"))), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_comments_blank_lines_and_line_endings_never_matter(tmp_path_factory, lines, ending, bom):
    folder = tmp_path_factory.mktemp("versions")
    text = "".join(
        f"{line}  # é{ending}{ending}" if n in lines else line + ending
        for n, line in enumerate(SUITE.split("\n"))
    )
    assert describe(folder, "\ufeff" * bom + text) == describe(folder)


@pytest.mark.parametrize("version", ["3.9", "3.13"])
def test_the_version_is_the_same_on_other_pythons(tmp_path, version):
    expected = describe(tmp_path)
    script = """
        import suite_of_versions as suite
        from asv_adapter.guest.versions import SuiteCode
        print(SuiteCode([suite.__file__, suite.helpers.__file__]).version(suite.Suite, "benchmark_a"))
    """
    path = f"{tmp_path}:{Path(asv_adapter.__file__).parents[1]}"
    printed = subprocess.check_output(
        [find_python(version), "-Bc", textwrap.dedent(script)], env={"PYTHONPATH": path}, text=True
    )
    assert printed.split()[-1] == expected
