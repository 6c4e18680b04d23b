"""Every name that we print selects its series when it is pasted after -b."""

import json
import re

import pytest

from tests.projects import Project
from tests.suites import calls, start, suite

SUITE = """
class A(asv_adapter.Benchmark):
    def benchmark_twice(self):
        log("twice")
        for seconds in (1e-9, 2e-9):
            self.report_benchmark(name="x+y", wall_time=seconds)

    def benchmark_odd(self):
        log("odd")
        for name in ("sum(a", "BM_x/8", "tab\\there(1)", "m[[0]]"):
            self.report_benchmark(name=name, wall_time=1e-9, metrics=[{"name": "hits (%)", "value": 3}])

class B(asv_adapter.Benchmark, metaclass=asv_adapter.ParameterizedBenchmark):
    _benchmark_parameters = [("small", 1), ("big", 2)]
    def benchmark_cases(self, n):
        log(f"case {n}")
        self.report_benchmark(name="shared", wall_time=n * 1e-9)
"""
HANDWRITTEN = """
def track_p(n): return n
track_p.params = [1, 2]
"""


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    files = {"perf/a_benchmark.py": suite(SUITE), "benchmarks/b.py": HANDWRITTEN}
    project = start(Project(tmp_path_factory.mktemp("names")), files)
    printed = project.adapter("run", "--samples", "1").stdout
    project.titles = [line.split("  ")[0] for line in printed.splitlines()]
    return project


def pasted(names):
    return [word for name in names for word in ("-b", name)]


def test_each_printed_title_and_method_finds_its_method_and_no_other(measured):
    assert {"b.track_p(1)", "A.x+y #2", "B.shared [big]", "A.sum(a", "A.BM_x/8 hits (%)"} < {*measured.titles}
    blocks = re.findall(r"^\S.*\n(?: .*\n)*", measured.adapter("list").stdout, re.MULTILINE)
    assert len(blocks) == 6
    for block in blocks:
        method, *_, title = (line.strip().split("  ")[0] for line in block.splitlines())
        for name in {method, title}:
            found = measured.adapter("list", "-b", name)
            assert (found.stdout, "Warning" in found.stderr) == (block, False)


def test_every_title_at_once_selects_every_series(measured):
    options = pasted(measured.titles)
    whole = measured.adapter("export", "--format", "csv").stdout
    assert measured.adapter("export", "--format", "csv", *options).stdout == whole
    compared = measured.adapter("compare", "HEAD", "HEAD", "--stored", "--format", "json", *options).stdout
    assert compared.count('"series": "') == len(measured.titles)


@pytest.mark.parametrize(
    ("name", "entries"),
    [
        ("A.x+y #2", {"A.x+y #2"}),
        ("B.shared [big]", {"B.shared"}),
        ("A.sum(a hits (%)", {"A.sum(a"}),
        ("A.tab here(1)", {"A.tab\there(1)"}),
        (r"track_p\([^1]\)$|BM_x/\d", {"b.track_p(2)", "A.BM_x/8"}),
    ],
)
def test_a_name_or_a_regex_narrows_an_export(measured, name, entries):
    found = json.loads(measured.adapter("export", "--format", "json", "-b", name).stdout)["entry"]
    assert {entry["name"] for entry in found} == entries


def test_run_executes_only_what_was_pasted(measured):
    calls(measured)
    names = ["b.track_p(1)", "B.shared [big]"]
    printed = measured.adapter("run", "--force", "--samples", "1", *pasted(names)).stdout
    assert sorted(line.split("  ")[0] for line in printed.splitlines()) == sorted(names)
    assert calls(measured) == ["case 2"]


def test_a_mistyped_regex_is_named_as_such(measured):
    message = measured.adapter("list", "-b", "(odd|twice", code=2).stderr
    assert "'(odd|twice' is not a regular expression" in message
    assert "selects nothing" in message
