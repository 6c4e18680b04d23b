"""What may leave the machine holds nothing that a benchmark or a build raised or printed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asv_adapter import api, messages
from asv_adapter.formats import marks
from asv_adapter.records import Execution, Status
from tests.projects import Project
from tests.store.stores import SUITE, Snapshot, files_in
from tests.suites import history, stored

TOKEN, PRINTED = "tok-3f9a17c2e5", "printed-words"
BODY = """
import subprocess, unittest
import demo

class Demo(asv_adapter.Benchmark):
    def benchmark_call(self):
        subprocess.run(["false", "--token", os.environ["TOKEN"]], check=demo.COST > 1)
    def benchmark_crash(self):
        print(os.environ["TOKEN"], flush=True)
        os.abort()
    def benchmark_exit(self):
        print("printed" "-words")
        sys.exit(os.environ["TOKEN"])
    def benchmark_skip(self):
        raise unittest.SkipTest("needs a GPU")
"""
OWN = """import os
def track_own(): raise KeyError(os.environ["TOKEN"])
def track_text(): return os.environ["TOKEN"]
"""
SETUP = "import os\nprint('printed' '-words')\nraise KeyError(os.environ['TOKEN'])\n"


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("secrets"))
    project.environ["TOKEN"] = TOKEN
    project.commits = history(project, [1, 2], BODY)
    project.write({"benchmarks/own.py": OWN})
    project.git("rm", "-q", "pyproject.toml")
    project.commits.append(project.commit({"setup.py": SETUP}))
    return Snapshot(project)


@pytest.fixture
def project(snapshot):
    return snapshot.restore()


def all_that_may_leave(project):
    project.adapter("publish")
    for name in ("pb", "pbtxt", "json", "test-results", "csv", "per-entry"):
        project.adapter("export", "--format", name, "-o", f".asv/exports/{name}/")
    reports = [
        "compare HEAD~2 HEAD~1 --max-samples 1 --format markdown",
        "compare HEAD~1 HEAD --max-samples 1 --format json",
        "compare HEAD~2 HEAD~1 --stored --format html",
        "bisect HEAD~2..HEAD -b call --max-executions 4 --format json",
    ]
    outputs = {line: project.adapter(*line.split(), code=None).stdout.encode() for line in reports}
    assert all(outputs.values())
    for name in ("results", "html", "exports"):
        outputs |= {f"{name}/{file}": text for file, text in files_in(project.root / ".asv" / name).items()}
    return outputs


def holding(outputs, text):
    return [name for name, content in outputs.items() if str(text).encode() in content]


def test_only_the_terminal_and_the_local_log_have_the_messages(project):
    project.asv("run", "HEAD~2^!", "--quick", "-b", "Demo", code=2)
    terminal = project.adapter("run", "HEAD~3..HEAD", "--samples", "1", code=3).stderr
    local_log = project.root / ".asv/env/asv-adapter.log"
    assert all(TOKEN in text and PRINTED in text for text in (terminal, local_log.read_text()))
    assert local_log.stat().st_mode & 0o077 == 0
    assert {m.series.method.rpartition("_")[2]: m.reason for m in stored(project, "HEAD~1").values()} == {
        "call": f"CalledProcessError at {SUITE}:14",
        "crash": "It was killed by SIGABRT.",
        "exit": "It called sys.exit(...).",
        "skip": "needs a GPU",
        "own": "KeyError at benchmarks/own.py:2",
        "text": "It did not return a number.",
    }
    assert {m.reason for m in stored(project).values() if "Demo" in m.series.name} == {
        "The commit did not build. KeyError at setup.py:3"
    }
    outputs = all_that_may_leave(project)
    assert [holding(outputs, text) for text in (TOKEN, PRINTED, project.root.parent)] == [[], [], []]
    assert holding(outputs, "CalledProcessError at")
    assert str(local_log) in project.adapter("run", "HEAD~1", "--samples", "1", code=3).stderr


def test_shared_messages_have_the_environment_masked_and_can_be_withdrawn(project):
    project.configure({"share_messages": True})
    project.adapter("run", "HEAD~3..HEAD", "--samples", "1", code=3)
    assert (
        "['false', '--token', '$TOKEN']"
        in stored(project, "HEAD~1")["Demo.benchmark_call.elapsed_nothing_reported"].reason
    )
    outputs = all_that_may_leave(project)
    assert holding(outputs, TOKEN) == []
    assert {name.split("/")[0] for name in holding(outputs, PRINTED)} >= {"results", "html", "exports"}
    project.configure({"share_messages": False})
    assert PRINTED not in project.adapter("export", "--format", "csv").stdout
    failures = [result.build_failure for result in api.read_results(project.results_dir)]
    assert list(filter(None, failures)) == ["KeyError at setup.py:3"]


def test_an_imported_failure_keeps_only_its_kind(project):
    reasons = {"a": f"bad {TOKEN}", "b": "KeyError at perf/io.py:12"}
    entries = [marks.placeholder(name, Status.FAILED, reason) for name, reason in reasons.items()]
    (project.root / "log").write_bytes(api.to_proto(entries).SerializeToString())
    project.adapter("import", "log", "--commit", "HEAD")
    assert sorted(m.reason for m in stored(project).values()) == [
        "It reported an error.",
        "KeyError at perf/io.py:12",
    ]
    assert holding(files_in(project.results_dir), TOKEN) == []


@given(
    st.sampled_from(["", "KeyError: ", "It was killed by SIGABRT.\n", f"{messages.NOT_BUILT} "]),
    st.text(),
    st.text(),
)
def test_no_free_text_survives_in_a_reason(start, before, after):
    failure = messages.split_failure(Execution(Status.FAILED, reason=f"{start}{before} {TOKEN} {after}"))
    assert TOKEN not in failure.reason and TOKEN in failure.message


@given(
    st.text(min_size=messages.SHORTEST_MASKED).filter(
        lambda value: "$" not in value and value.lower() not in messages.NEVER_MASKED
    )
)
def test_a_variable_is_masked_however_a_traceback_quotes_it(value):
    assert messages.masked(f"<{value}>", {"_": value}).count("$_") >= 1
    assert messages.masked(repr(value)[1:-1], {"_": value}) == "$_"
