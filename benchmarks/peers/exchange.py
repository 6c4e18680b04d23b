"""Export against a plain script, export's memory as history grows, and how import scales."""

import json
import random
import shutil
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from peers import harness
from peers.harness import BIN, Ratio

from asv_adapter import api
from asv_adapter.formats import entries as entries_format
from tests.asv_results import write_definitions, write_result

COMMITS = SERIES = 500
PEAK_MB = """
import resource, subprocess, sys
assert subprocess.run(sys.argv[1:]).returncode in (0, 1)  # 1 says that something got slower.
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""


def write_history(folder: Path, commits: range) -> None:
    """Half the series are plain `time_` benchmarks, and half are the cases of parameterized ones."""
    draw = random.Random(0).random
    sizes = [1] * (SERIES // 2) + [5] * (SERIES // 10)
    definitions = {
        f"module{n % 20}.Suite.time_thing{n}": {
            "type": "time",
            "unit": "seconds",
            "version": f"{n:064x}",
            "params": [[str(10**k) for k in range(size)]] if size > 1 else [],
            "param_names": ["size"] if size > 1 else [],
        }
        for n, size in enumerate(sizes)
    }
    write_definitions(folder, definitions)
    for number in commits:
        if number < COMMITS or number == commits[0]:  # Past that, only the file's size matters.
            rows = {}
            for (name, definition), size in zip(definitions.items(), sizes, strict=True):
                values = [draw() * 1e-3 for _ in range(size)]
                spread = [[round(value * factor, 8) for value in values] for factor in (0.9, 1.1, 0.95, 1.05)]
                about = [definition["params"], definition["version"], 1_700_000_000_000, 0.5]
                rows[name] = [values, *about, *spread, [64] * size, [10] * size]
        write_result(folder, number, rows)


def compare_export(project: harness.Project) -> Iterator[Ratio]:
    results, ours, theirs = (project.root / name for name in ("results", "ours", "theirs"))
    write_history(results, range(COMMITS))
    export = (BIN / "asv-adapter", "export", "--results-dir", results, "--format", "pb", "-o", ours)
    imports_s = []

    def plain() -> None:
        script = Path(__file__).with_name("plain_export.py")
        imports_s.append(float(project.run(sys.executable, "-P", script, results, theirs, "pb").stdout))

    timings = [harness.side_by_side(lambda: project.run(*export), plain, rounds=1) for _ in range(3)]
    for path in sorted(theirs.iterdir())[::25]:
        assert api.read_entries(ours / path.name) == api.read_entries(path), f"{path.name} differs"
    ours_s = statistics.median(timing[0] for timing in timings)
    theirs_s = statistics.median(
        timing[1] - import_s for timing, import_s in zip(timings, imports_s, strict=True)
    )
    yield Ratio("export of 500 commits x 500 series, against a plain script", ours_s, theirs_s, 0.5)

    peak_mb = float(project.run(sys.executable, "-c", PEAK_MB, *export).stdout)
    yield Ratio("export's peak memory, against the limit", peak_mb, 200, 1, "MB")
    write_history(results, range(COMMITS, 10 * COMMITS))
    tenfold_mb = float(project.run(sys.executable, "-c", PEAK_MB, *export).stdout)
    yield Ratio("export's peak memory at 5000 commits, against 500", tenfold_mb, peak_mb, 1.2, "MB")


def compare_import(project: harness.Project) -> Iterator[Ratio]:
    config = {"version": 1, "repo": ".", "results_dir": ".asv/results", "adapter": {"suites": []}}
    commits = [project.commit({"asv.conf.json": json.dumps(config)}) for _ in range(100)]

    def timed_import(commit_count: int, entry_count: int) -> float:
        folder = project.root / f"reports-{commit_count}-{entry_count}"
        folder.mkdir()
        for number, commit in enumerate(commits[:commit_count], 1):
            entries = (
                api.Entry(f"Suite.benchmark_{n}", 10, wall_time=number / (n + 1)) for n in range(entry_count)
            )
            fields = {"commitId": {"hash": commit}, "entries": entries_format.json_object(entries)}
            (folder / commit).write_text(json.dumps(fields))
        shutil.rmtree(project.results_dir, ignore_errors=True)
        return harness.seconds(lambda: project.adapter("import", folder, "-m", "ci", "-E", "cpu"))

    yield Ratio(
        "import of 100 commits, against 10 times that of 10",
        timed_import(100, 200),
        10 * timed_import(10, 200),
        1.2,
    )
    yield Ratio(
        "import of 20000 entries, against 10 times that of 2000",
        timed_import(1, 20_000),
        10 * timed_import(1, 2000),
        1.2,
    )


def compare() -> Iterator[Ratio]:
    for comparison in (compare_export, compare_import):
        with harness.scratch_project() as project:
            yield from comparison(project)
