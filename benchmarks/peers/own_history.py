"""Long histories that asv-adapter measured itself: against the first release, a plain script and asv."""

import compileall
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from peers import harness
from peers.exchange import PEAK_MB
from peers.harness import BIN, Ratio
from peers.scale import suite

RELEASE = "cb79c49"
COMMITS, SERIES, SAMPLES = 200, 500, 5
EXPORT = ("export", "--format", "pb", "-o", ".asv/ours")
API_EXAMPLE = """
from asv_adapter import api
results = list(api.read_results(".asv/results"))
print(api.to_arrays(results).values.shape, len(api.entries_of(results[0])))
"""


class Releases:
    """One project, with the same history in each release's format."""

    def __init__(
        self, project: harness.Project, commits: int, series: int, entries: int, samples: int
    ) -> None:
        self.project, self._cache = project, project.root.with_name("cache") / "asv-adapter"
        archive = subprocess.check_output(
            ["git", "archive", RELEASE, "adapter"], cwd=Path(__file__).parents[2]
        )
        subprocess.run(["tar", "-x"], input=archive, cwd=project.root.parent, check=True)
        compileall.compile_dir(project.root.with_name("adapter"), quiet=1)
        self._old = {**project.environ, "PYTHONPATH": str(project.root.with_name("adapter"))}
        project.write(
            {"pyproject.toml": harness.PYPROJECT, "perf/large_benchmark.py": suite(series, entries)}
        )
        project.write({".gitignore": "*.json\nbenchmarks\n"})
        self.commits = [project.commit({"demo.py": f"N = {number}"}) for number in range(commits)]
        project.adapter("init", "perf/large_benchmark.py", env=self._old)
        project.adapter("run", "--samples", "1", env=self._old)
        script = Path(__file__).with_name("first_release.py")
        project.run(sys.executable, "-P", script, samples, *self.commits, env=self._old, timeout=3600)
        shutil.copytree(project.results_dir, project.root / ".asv/format-1")
        config = (project.root / "asv.conf.json").read_text()
        project.write({"first.json": config.replace(".asv/results", ".asv/format-1")})
        project.environ["XDG_CACHE_HOME"] = str(self._cache.parent)
        self.migration_s = harness.seconds(partial(project.adapter, "run"))

    def both(self, *arguments: str, code: int = 0) -> tuple[Callable[[], object], Callable[[], object]]:
        call = partial(self.project.adapter, *arguments, code=code)
        return call, partial(call, "--config", "first.json", env=self._old)

    def without_index(self, call: Callable[[], object]) -> Callable[[], object]:
        return lambda: (shutil.rmtree(self._cache), call())

    def peak_mb(self, *argv: object) -> float:
        return float(self.project.run(sys.executable, "-c", PEAK_MB, *argv).stdout.splitlines()[-1])


def long_history(entries: int) -> Iterator[Ratio]:
    size = f"{COMMITS} commits x {SERIES} series, {entries} a method"
    with harness.scratch_project() as project:
        releases = Releases(project, COMMITS, SERIES, entries, SAMPLES)
        ours, first = releases.both(*EXPORT)
        cold_s, ours_s, first_s = harness.side_by_side(releases.without_index(ours), ours, first)
        yield Ratio(f"export of {size}, against {RELEASE}", ours_s, first_s, 0.25)
        yield Ratio("  with no index yet", cold_s, first_s)
        script, imports_s = Path(__file__).with_name("plain_export.py"), []
        plain = partial(project.run, sys.executable, "-P", script, ".asv/results", ".asv/theirs", "pb")
        ours_s, plain_s = harness.side_by_side(
            ours, lambda: imports_s.append(float(plain().stdout)), rounds=1
        )
        yield Ratio("  against a plain script", ours_s, plain_s - imports_s[0], 0.5)
        ours, first = releases.both("run", "ALL")
        cold_s, ours_s, first_s = harness.side_by_side(releases.without_index(ours), ours, first)
        yield Ratio(f"run ALL with nothing to do, against {RELEASE}", ours_s, first_s, 0.2)
        yield Ratio("  with no index yet", cold_s, first_s)
        calls = partial(project.adapter, "regressions", code=1), partial(project.asv, "publish")
        yield Ratio("regressions, against asv publish", *harness.side_by_side(*calls, rounds=1), 0.5)


def tenfold() -> Iterator[Ratio]:
    with harness.scratch_project() as long, harness.scratch_project() as short:
        releases = Releases(long, 10 * COMMITS, SERIES, 10, SAMPLES)
        Releases(short, COMMITS, SERIES, 10, SAMPLES)
        for arguments, code in ((EXPORT, 0), (("run", "ALL"), 0), (("regressions",), 1)):
            calls = (partial(project.adapter, *arguments, code=code) for project in (long, short))
            long_s, short_s = harness.side_by_side(*calls)
            title = f"{arguments[0]} at {10 * COMMITS} commits, against 10 times {COMMITS}"
            yield Ratio(title, long_s, 10 * short_s, 1.2)
            yield Ratio("  its peak memory", releases.peak_mb(BIN / "asv-adapter", *arguments), 300, 1, "MB")
        yield Ratio(
            "the API example's memory", releases.peak_mb(sys.executable, "-c", API_EXAMPLE), 300, 1, "MB"
        )


def wide_results() -> Iterator[Ratio]:
    with harness.scratch_project() as project:
        releases = Releases(project, 2, 4000, 4000, SAMPLES)
        calls = releases.both("compare", "HEAD~1", "HEAD", "--stored", "--threshold", "90%")
        yield Ratio(
            f"compare --stored on 4,000 entries, against {RELEASE}", *harness.side_by_side(*calls), 0.125
        )
    with harness.scratch_project() as deep, harness.scratch_project() as shallow:
        both = Releases(deep, 2, SERIES, 10, 1000), Releases(shallow, 2, SERIES, 10, SAMPLES)
        arguments = "compare", "HEAD~1", "HEAD"
        deep_s, shallow_s = harness.side_by_side(*(partial(r.project.adapter, *arguments) for r in both))
        yield Ratio(f"compare beside 1,000 stored samples, against {SAMPLES}", deep_s, shallow_s, 1.2)
        deep_mb, shallow_mb = (releases.peak_mb(BIN / "asv-adapter", *arguments) for releases in both)
        yield Ratio("  its peak memory", deep_mb, shallow_mb, 1.2, "MB")


def compare() -> Iterator[Ratio]:
    for entries in (10, 1):
        yield from long_history(entries)
    yield from wide_results()
    yield from tenfold()
