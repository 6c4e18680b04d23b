"""One suite of hand-written benchmarks gives the same under stock asv alone and under `asv-adapter run`."""

import itertools
import json
import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from asv_adapter.records import handwritten_id
from tests.asv_compat.every_attribute import FILES
from tests.projects import Project
from tests.suites import calls, definitions, processes_in, start, stored

NOISY = ("others.peakmem_little", "times.timeraw_exit")
CACHE = "Its setup_cache did not finish."
REASONS = {
    "others.track_none": "It did not return a number.",
    "others.track_exit": "It called sys.exit(0).",
    "others.track_each_failure('raise')": "KeyError at benchmarks/others.py:30",
    "others.track_each_failure('hang')": "It did not finish in 3 s. If it needs longer, raise its `timeout` "
    'attribute, or "default_benchmark_timeout" in asv.conf.json.',
    "others.track_each_failure('crash')": "It was killed by SIGKILL.",
    "others.BrokenCache.track_it": f"{CACHE} OSError at benchmarks/others.py:48",
    "others.SlowCache.track_it": f"{CACHE} It did not finish in 0.5 s. If it needs longer, raise its "
    '`timeout` attribute, or "default_benchmark_timeout" in asv.conf.json.',
    "times.time_half_broken(1)": "ZeroDivisionError at benchmarks/times.py:28",
}


def cells(project):
    """From asv's own file: each combination's value, samples and `number`."""
    data = json.loads(next(project.results_dir.glob("*/*-*.json")).read_text())
    found = {}
    for name, columns in data["results"].items():
        row = dict(zip(data["result_columns"], columns, strict=False))
        for index, params in enumerate(itertools.product(*row["params"])):
            value, samples, number = (
                row[key][index] if row.get(key) else None for key in ("result", "samples", "stats_number")
            )
            if value is None or math.isnan(value):
                cell = ("failed" if value is None else "skipped",)
            else:
                cell = value, samples or [value], number or 1
            found[handwritten_id(name, params)] = cell
    return found


def under_stock_asv(project, launch_method):
    config = {"version": 1, "project": "demo", "repo": ".", "branches": ["main"]}
    config |= {
        "results_dir": ".asv/results",
        "environment_type": "virtualenv",
        "launch_method": launch_method,
    }
    project.environ["CALLS"] = str(project.root.parent / "calls")
    project.commit({**FILES, "benchmarks/__init__.py": "", "asv.conf.json": json.dumps(config)})
    project.asv("machine", "--yes")
    options = "--record-samples", f"--launch-method={launch_method}"  # asv 0.6.5 needs the option too.
    project.asv("run", "--python", "same", "--set-commit-hash", "HEAD", *options, code=2)


@pytest.mark.parametrize("launch_method", ["spawn", "forkserver"])
def test_the_same_values_samples_processes_skips_and_failures(project, tmp_path_factory, launch_method):
    stock = Project(tmp_path_factory.mktemp("stock"))
    with ThreadPoolExecutor() as pool:
        finished = pool.submit(under_stock_asv, stock, launch_method)
        start(project, FILES).configure(launch_method=launch_method)
        shown = project.adapter("run", code=3).stderr
        finished.result()

    assert Counter(calls(project)) == Counter(calls(stock))
    ours, theirs = cells(project), cells(stock)
    (memory, timeraw), (their_memory, their_timeraw) = (
        [side.pop(n) for n in NOISY] for side in (ours, theirs)
    )
    assert ours == theirs
    assert (len(timeraw[1]), timeraw[2]) == (len(their_timeraw[1]), their_timeraw[2])
    # A spawned process may inherit the peak of the one that started it, so this holds only of a fork.
    forks = launch_method == "forkserver"
    assert (memory[0] > 10**8) == (their_memory[0] > 10**8) == forks
    assert not forks or memory[0] == pytest.approx(their_memory[0], rel=0.03)
    assert definitions(project).keys() == definitions(stock).keys()
    for name, definition in definitions(stock).items():
        assert {key: definitions(project)[name].get(key) for key in definition} == definition

    assert ours["times.time_first_call"] == (200, [200], 1)
    assert [len(ours[f"times.{name}"][1]) for name in ("time_tuple", "SetInSetup.time_it")] == [20, 7]
    assert (ours["others.Cached.track_a_hasty"][0], ours["others.track_other_modules"][0]) == (10, forks)
    assert {name: m.reason for name, m in stored(project).items() if m.status.is_failure} == REASONS
    assert "KeyError: 'secret'" in shown and "asv_runner/run.py" not in shown
    assert processes_in(project) == []
