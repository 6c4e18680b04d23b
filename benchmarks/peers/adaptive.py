"""`run --adaptive` on 256 commits with three steps and 2% noise, against measuring them all."""

import itertools
from collections.abc import Iterator

from peers import harness
from peers.harness import Ratio

from asv_adapter import api

COMMITS = 256
STEPS = {37: 1.2, 130: 1.3, 201: 0.8}
SUITE = """
import random, asv_adapter, demo

class Noisy(asv_adapter.Benchmark):
    def benchmark_cost(self):
        self.report_benchmark(wall_time=1e-6 * demo.COST * random.SystemRandom().lognormvariate(0, 0.02))
"""


def compare() -> Iterator[Ratio]:
    with harness.scratch_project() as project:
        project.commit({"pyproject.toml": harness.PYPROJECT, "perf/noisy_benchmark.py": SUITE})
        costs = itertools.accumulate(
            (STEPS.get(n, 1) for n in range(COMMITS)), lambda cost, step: cost * step
        )
        commits = [
            project.commit({"demo/__init__.py": f"COST = {cost}  # {n}"}) for n, cost in enumerate(costs)
        ]
        project.adapter("init", "perf/noisy_benchmark.py")
        project.adapter("run", f"HEAD~{COMMITS}..HEAD", "--adaptive")
        measured = {result.origin.commit for result in api.read_results(project.results_dir)}
        missed = sum(not measured.issuperset(commits[step - 1 : step + 1]) for step in STEPS)
        yield Ratio(
            "--adaptive, commits measured against all", len(measured), COMMITS, 64 / COMMITS, "commits"
        )
        yield Ratio("--adaptive, steps left unpinned against all", missed, len(STEPS), 0, "steps")
