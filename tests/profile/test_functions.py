"""Function profiles, from the guest's pstats file to the ranking."""

import json
import pstats
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import asv_adapter
from asv_adapter.guest.profiling import run_profiled
from asv_adapter.profile.functions import Function
from asv_adapter.profile.model import Cost, Node, Profile, Subject
from asv_adapter.profile.op_view import op_view
from asv_adapter.profile.query import Query
from asv_adapter.profile.ranking import rank_functions, rank_ops
from asv_adapter.profile.recording import Call, Recording, rank, read_recording
from asv_adapter.profile.scope_view import scope_view

CORE = """
import json
import time

class Reader:
    def __init__(self):
        self.size = len(json.dumps([1]))

class Writer:
    def __init__(self):
        self.size = sum(wait() for _ in range(3))

def wait():
    time.sleep({seconds})
    return 1

def work():
    return Reader(), Writer(), Writer()
"""


def recorded(folder, source):
    """Profile `demo.core.work` in a process of its own, as installed in `folder`."""
    (folder / "demo").mkdir(parents=True)
    (folder / "demo" / "__init__.py").touch()
    (folder / "demo" / "core.py").write_text(textwrap.dedent(source))
    script = "import demo.core, asv_adapter.guest.profiling as p; p.run_profiled(demo.core.work, 'out')"
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    return read_recording(folder / "out")


def test_functions_keep_their_identity_when_lines_and_folders_change(tmp_path):
    old = recorded(tmp_path / "a" / "site-packages", CORE.format(seconds=0))
    new = recorded(tmp_path / "checkout", "\n" * 40 + CORE.format(seconds=0.03))
    changes = rank([old], [new], ["src/demo/core.py", "README"], by_op=False).changes
    runs = {change.name: (change.old_runs, change.new_runs) for change in changes}
    assert {name: pair for name, pair in runs.items() if not name.startswith("json.")} == {
        "demo.core.work": (1, 1),
        "demo.core.Reader.__init__": (1, 1),
        "demo.core.Writer.__init__": (2, 2),
        "demo.core.wait": (6, 6),
    }
    assert runs["json.encoder.JSONEncoder.encode"] == (1, 1)
    first = changes[0]
    assert (first.name, first.detail) == ("demo.core.wait", "demo/core.py:53")
    assert (first.caller, first.in_changed_file) == ("demo.core.Writer.__init__", True)
    library = next(change for change in changes if change.name == "json.encoder.JSONEncoder.iterencode")
    assert (library.caller, library.in_changed_file) == ("demo.core.Reader.__init__", False)


def test_both_views_account_for_all_of_the_profiled_time(tmp_path):
    profile = recorded(tmp_path, CORE.format(seconds=0.002)).profile()
    root = scope_view(profile, Query(order_by="micros"))
    names = [row.node.name for _, row in root.walk()]
    assert names[:5] == ["_TFProfRoot", "demo", "demo/core", "demo/core/wait", "demo/core/wait/time.sleep"]
    table = op_view(profile, Query(order_by="micros"))
    assert (table.rows[0].name, table.rows[0].own.runs) == ("time.sleep", 6)
    stats = pstats.Stats(str(tmp_path / "out" / "functions.pstats"))
    assert root.total.micros == table.total.micros == pytest.approx(stats.total_tt * 1e6, abs=len(names))


def test_reporting_and_wrappers_are_left_out_of_the_pstats_file(tmp_path, monkeypatch):
    monkeypatch.delenv("TEST_REPORT_FILE_PREFIX", raising=False)

    def payload():
        return json.dumps([1])

    class Suite(asv_adapter.Benchmark):
        def benchmark_it(self):
            payload()
            self.report_benchmark(wall_time=1, extras={"many": list(range(9))})

    run_profiled(Suite().benchmark_it, str(tmp_path))
    stats = pstats.Stats(str(tmp_path / "functions.pstats")).stats
    assert {Path(file).parent.name for file, _, _ in stats} == {"profile", "json", ""}
    (method,) = (function for function, (*_, callers) in stats.items() if not callers)
    assert method[2].endswith("Suite.benchmark_it")
    assert stats[method][3] == pytest.approx(sum(row[2] for row in stats.values()), rel=0.5)


def test_a_method_that_raises_still_leaves_its_profile(tmp_path):
    def broken():
        raise KeyError("planted")

    with pytest.raises(KeyError, match="planted"):
        run_profiled(broken, str(tmp_path))
    assert [title.rpartition(".")[2] for title in read_recording(tmp_path).functions] == ["broken"]
    assert not [finder for finder in sys.meta_path if "asv_adapter" in type(finder).__module__]


def test_one_disturbed_execution_does_not_lead_the_ranking():
    def run(**seconds):
        return {f"m.{name}": Function("m", name, calls=1, own_s=value) for name, value in seconds.items()}

    old = [run(noisy=1, slow=1, gone=2)] * 3
    new = [run(noisy=1, slow=3, fresh=1), run(noisy=90, slow=3, fresh=1), run(noisy=1, slow=3, fresh=1)]
    added = [(change.name, change.added_micros / 1e6) for change in rank_functions(old, new).changes]
    assert added == [("m.slow", 2), ("m.fresh", 1), ("m.noisy", 0), ("m.gone", -2)]


def trace(**micros):
    nodes = {
        name: Node(
            name, name.split("_")[0], steps={n: Cost(micros=value, runs=1) for n, value in enumerate(steps)}
        )
        for name, steps in micros.items()
    }
    return Profile(Subject.OPS, nodes, 3)


def test_ops_rank_by_their_median_step_alone_or_by_type():
    old = [trace(Add=[5, 5, 5], Mul=[9, 9, 9], Mul_1=[9, 9, 9])]
    new = [trace(Add=[5, 900, 35], Mul=[29, 29, 29], Mul_1=[30, 30, 30])]
    for by_op, expected in (
        (False, [("Add", 30), ("Mul_1", 21), ("Mul", 20)]),
        (True, [("Mul", 41), ("Add", 30)]),
    ):
        assert [
            (change.name, change.added_micros) for change in rank_ops(old, new, by_op).changes
        ] == expected


def test_a_trace_is_matched_by_its_name_when_a_sibling_appears():
    small, large = Call("Suite.small", "small", trace(Add=[1])), Call("Suite.large", "large", trace(Add=[70]))
    old, new = Recording({}, [small]), Recording({}, [large, small])
    changes = rank([old], [new], [], by_op=False).changes
    assert [(change.name, change.added_micros) for change in changes] == [("large/Add", 70), ("small/Add", 0)]
    assert new.behind("Suite.small").calls == new.behind("Suite.small [case]").calls == [small]
    assert new.behind("Suite.reported_by_hand").profile().subject is Subject.FUNCTIONS
