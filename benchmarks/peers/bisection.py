"""Spot checks of `bisect` and `compare` through the real commands, with `asv find` beside them.

The benchmark reports a known level under fresh random noise. A few trials can only show that the
commands behave as simulated; the rates come from `python -m tests.analysis.rates`.
"""

import json
import random
import re
import statistics
from collections.abc import Iterator

from peers.harness import PYPROJECT, Project, Ratio, scratch_project

COMMITS = 128
TRIALS = {"step": 2, "drift": 1, "flat": 1}
BENCHMARKS = """
import random, time
import demo

def noisy(level):
    return level * random.lognormvariate(0, 0.05) * (random.uniform(1.2, 2) if random.random() < 0.05 else 1)

def track_step():
    return noisy(demo.LEVEL)

def track_drift():
    walk = random.Random(0)
    shifts = sum(walk.choice([-1, 1]) for _ in range(int(time.time() - {start}) // 2))
    return noisy(demo.LEVEL) * 1.03**shifts

def track_flat():
    return noisy(1)
"""
SUITE = """
import random
import asv_adapter, demo

class Many(asv_adapter.Benchmark):
    def benchmark_many(self):
        for number in range(100):
            level = {0: demo.LEVEL, 1: 2 * demo.LEVEL - 1}.get(number, 1)
            self.report_benchmark(name=f"op{number}", wall_time=1e-9 * level * random.lognormvariate(0, 0.05))
"""


def history(project: Project, culprit: int) -> list[str]:
    project.write({"pyproject.toml": PYPROJECT, "perf/many.py": SUITE})
    levels = (f"LEVEL = {1.1 if number >= culprit else 1}  # {number}" for number in range(COMMITS + 1))
    commits = [project.commit({"demo/__init__.py": level}) for level in levels]
    project.adapter("init", "perf/many.py")
    project.write({"benchmarks/own.py": BENCHMARKS.format(start=project.git("log", "-1", "--format=%ct"))})
    return commits


def compare() -> Iterator[Ratio]:
    culprit = random.randint(2, COMMITS)
    with scratch_project() as project:
        commits = history(project, culprit)
        span = f"{commits[0]}..{commits[-1]}"
        ours, theirs, executions = 0, 0, []
        for kind, count in TRIALS.items():
            truth = [] if kind == "flat" else [commits[culprit]]
            for _ in range(count):
                done = project.adapter("bisect", span, "-b", f"track_{kind}", "--format", "json", code=None)
                found = json.loads(done.stdout)
                ours += [commit for one in found["culprits"] for commit in one["commits"]] != truth
                executions += [found["executions"]] * (kind == "step")
                [blamed] = re.findall(r"found: (\w{8})", project.asv("find", span, f"track_{kind}").stdout)
                theirs += [blamed] != [commit[:8] for commit in truth]
        trials = sum(TRIALS.values())
        yield Ratio("bisect, wrong answers against trials", ours, trials, 0.05, "trials")
        yield Ratio("asv find, wrong answers against trials", theirs, trials, unit="trials")
        yield Ratio(
            "bisect, mean executions against the allowance",
            statistics.mean(executions),
            90,
            unit="executions",
        )
        done = project.adapter("compare", span, "-b", "many", "--format", "json", code=1)
        rows = json.loads(done.stdout)["series"]
        wrong = sum(
            row["verdict"] != ("worse" if row["series"] in ("Many.op0", "Many.op1") else "same")
            for row in rows
        )
        yield Ratio("compare, wrong verdicts with a 10% and a 20% slowdown", wrong, len(rows), 0, "series")
