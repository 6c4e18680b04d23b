"""A seeded walk through all that users do, against a model of what each commit must then show.

Every execution reports a number of its own, which also tells the version that made it.
"""

import json
import random
import shutil
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import pytest
from asv.results import iter_results

from asv_adapter import api
from tests.projects import BIN, PYPROJECT
from tests.suites import eventually, processes_in

COMMITS, STEPS = 3, 36
VERSION = 1_000_000
SERIAL = """
def serial(name, version):
    import demo, os
    assert "FAIL" not in os.environ
    with open(os.environ["CALLS"], "a+") as file:
        value = version * 1_000_000 + file.tell()
        print(name, demo.COMMIT, value, file=file)
    return value
"""
SUITE = f"""
import asv_adapter
{SERIAL}
class Demo(asv_adapter.Benchmark):
    def benchmark_x(self):
        version = {{}} + int(open("perf/data.txt").read())
        self.report_benchmark(metrics=[dict(name="n", value=serial("translated", version), max_value=1e9)])
"""
OWN = f"{SERIAL}\ndef track_x():\n    return serial('own', {{}})\n"
TITLES = {"translated": "Demo.benchmark_x n", "own": "own.track_x"}
FILES = {"perf/a_benchmark.py": SUITE, "benchmarks/own.py": OWN, "perf/data.txt": "{}"}


class Walk:
    def __init__(self, project, seed):
        self.project, self.chance = project, random.Random(seed)
        self.log = Path(project.environ.setdefault("CALLS", str(project.root.parent / "calls")))
        self.log.touch()
        self.lines_read = 0
        self.versions = dict(zip(FILES, (10, 1, 0), strict=True))
        self.other_branch = dict(self.versions)
        # By series, commit and version: what must be shown, and the imports among that.
        self.standing, self.imported = defaultdict(set), set()
        self.ever_stored, self.by_stock_asv = set(), set()
        self.write_files()
        ignored = "benchmarks/\nperf/a_benchmark.py\nperf/data.txt\nasv.conf.json\n"
        project.write({"pyproject.toml": PYPROJECT, ".gitignore": ignored})
        self.commits = [project.commit({"demo/__init__.py": f"COMMIT = {n}"}) for n in range(COMMITS)]
        project.adapter("init", "perf/a_benchmark.py")
        self.run()

    def write_files(self):
        self.project.write({name: text.format(self.versions[name]) for name, text in FILES.items()})
        # Python takes a file of the same size, written in the same second, for the one that it has compiled.
        shutil.rmtree(self.project.root / "benchmarks/__pycache__", ignore_errors=True)

    def version(self, series):
        suite, own, data = self.versions.values()
        return own if series == "own" else suite + data

    def executed(self):
        """By series, commit and version: the values since the last look."""
        lines = self.log.read_text().splitlines()
        found = defaultdict(set)
        for series, commit, value in map(str.split, lines[self.lines_read :]):
            found[series, int(commit), int(value) // VERSION].add(int(value))
        self.lines_read = len(lines)
        return found

    def add(self, found, replace=False, stock=False):
        for key, values in found.items():
            self.standing[key] = values | (
                self.standing[key] & self.imported if replace else self.standing[key] - self.by_stock_asv
            )
            self.ever_stored |= values
            if stock and key[0] == "own":  # Their inputs are unknown, so they pool with none of ours.
                self.by_stock_asv |= values

    def some_range(self):
        return self.chance.choice(["HEAD^!", "HEAD~1^!", "HEAD~2..HEAD"])

    def edit(self):
        name = self.chance.choice(list(FILES))
        self.versions[name] = self.chance.choice({"perf/a_benchmark.py": (10, 20)}.get(name, (0, 1, 2)))
        self.write_files()

    def switch_branch(self):
        """Which also reverts all edits since the last switch. The catalog may or may not be checked in."""
        self.versions, self.other_branch = self.other_branch, self.versions
        self.write_files()
        catalog, other = (
            self.project.root / "benchmarks/translated_catalog.json",
            self.log.with_name("catalog"),
        )
        if self.chance.random() < 0.5:
            now = catalog.read_bytes()
            catalog.write_bytes(other.read_bytes() if other.exists() else now)
            other.write_bytes(now)

    def run(self):
        self.project.adapter("run", "ALL", "--samples", self.chance.choice("123"))
        self.add(self.executed())

    def force(self):
        self.project.adapter("run", self.some_range(), "--force", "--samples", "1")
        self.add(self.executed(), replace=True)

    def fail(self):
        command = self.chance.choice([("asv-adapter", "run", "--force"), ("asv", "run", "--quick")])
        self.project.run(*command, self.some_range(), env={**self.project.environ, "FAIL": ""}, code=None)
        # A stored failure is not tried again until the config changes.
        self.project.configure(project_url=str(self.chance.random()))

    def compare(self):
        self.project.adapter("compare", "HEAD~1", "HEAD", "--max-samples", "1", code=4)
        self.executed()

    def stock_run(self):
        self.project.asv("run", self.some_range(), "--quick")
        found = self.executed()
        stored = self.stored_values()
        # Discovery may execute a method at another commit, to learn its names.
        self.add(
            {key: values & stored for key, values in found.items() if values & stored},
            replace=True,
            stock=True,
        )
        assert sum(bool(values & stored) for values in found.values()) >= 2

    def import_file(self):
        self.run()  # A file takes the version of the benchmark as it was last listed.
        commit, version = self.chance.randrange(COMMITS), self.version("translated")
        value = version * VERSION + 900_000 + len(self.imported)
        metric = {"name": "n", "value": value, "maxValue": 1e9}
        self.log.with_name("file").write_text(
            json.dumps({"entry": [{"name": "Demo.benchmark_x", "metrics": [metric]}]})
        )
        self.project.adapter("import", self.log.with_name("file"), "--commit", self.commits[commit])
        self.imported.add(value)
        self.add({("translated", commit, version): {value}})

    def merge(self):
        config = json.loads((self.project.root / "asv.conf.json").read_text())
        other = self.log.with_name("other")
        shutil.rmtree(other, ignore_errors=True)
        self.project.write({"other.json": json.dumps({**config, "results_dir": str(other)})})
        self.project.adapter("run", self.some_range(), "--samples", "1", "--config", "other.json")
        self.project.adapter("merge", other)
        self.add(self.executed())

    def kill(self):
        argv = self.chance.choice(
            [["asv-adapter", "run", "ALL", "--force", "--samples", "1"], ["asv", "run", "ALL", "--quick"]]
        )
        size, quiet = self.log.stat().st_size, {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            [BIN / argv[0], *argv[1:]], cwd=self.project.root, env=self.project.environ, **quiet
        ) as process:
            eventually(lambda: self.log.stat().st_size > size or process.poll() is not None)
            time.sleep(self.chance.uniform(0, 0.6))
            process.kill()
        eventually(lambda: not processes_in(self.project))
        self.project.asv("show")  # This sets aside a file that asv had only half written.
        stored = self.stored_values()
        self.add(
            {key: values & stored for key, values in self.executed().items() if values & stored},
            replace=True,
            stock=argv[0] == "asv",
        )

    def stored_values(self):
        runs = (run for *_, run in api.read_runs(self.project.results_dir))
        return {entry.metrics[0].value for run in runs for e in run.executions for entry in e.entries}

    def check(self, story, with_asv):
        assert self.ever_stored <= self.stored_values(), story
        results = {result.origin.commit: result for result in api.read_results(self.project.results_dir)}
        views = {view.commit_hash: view for view in iter_results(str(self.project.results_dir))}
        listed = json.loads((self.project.results_dir / "benchmarks.json").read_text())
        for number, commit in enumerate(self.commits):
            for series, title in TITLES.items():
                found = [m for m in results[commit].measurements if m.series.title == title]
                values = {value for m in found if m.value for value in m.samples or [m.value]}
                assert len(found) <= 1 and len({value // VERSION for value in values}) <= 1, story
                if expected := self.standing[series, number, self.version(series)]:
                    assert (values, found[0].outdated) == (expected, False), (story, series, number)
                    if with_asv:
                        (name,) = (
                            key
                            for key in views[commit].get_result_keys(listed)
                            if key.startswith(series) and "track" in key
                        )
                        assert views[commit].get_result_value(name, listed[name]["params"]) == [
                            found[0].value
                        ], story


@pytest.mark.parametrize("seed", [1, 2])
def test_no_value_is_ever_lost_hidden_or_pooled_with_another_version(project, seed):
    walk = Walk(project, seed)
    changes_view = [walk.run, walk.force, walk.fail, walk.stock_run, walk.import_file, walk.merge, walk.kill]
    actions = [*changes_view, walk.compare, walk.edit, walk.edit, walk.edit, walk.switch_branch] * (
        STEPS // 12
    )
    walk.chance.shuffle(actions)
    story = []
    for action in actions:
        action()
        story.append(f"{action.__name__} {list(walk.versions.values())}")
        walk.check("; ".join(story), with_asv=action in changes_view)
