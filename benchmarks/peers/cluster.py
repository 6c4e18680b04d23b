"""Four Dask workers against one, for real; and a hundred hosts against one, by simulation."""

import random
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from peers import harness
from peers.harness import Ratio

from asv_adapter.analysis.placement import place
from tests.clusters import cluster

SUITE = """
import time, asv_adapter

class Sleep(asv_adapter.Benchmark, metaclass=asv_adapter.ParameterizedBenchmark):
    _benchmark_parameters = [(f"case{n}",) for n in range(40)]

    def benchmark_sleep(self):
        time.sleep(0.6)
        self.report_benchmark(wall_time=0.6)
"""
SUITES, METHODS_PER_SUITE, IMPORT_S, BUILD_S = 500, 20, 4.0, 30.0


def sweep_seconds(hosts: int) -> float:
    """From a cold start: each host receives the project, makes its environment and builds the commit."""
    with harness.scratch_project() as project:
        project.commit({"perf/sleep_benchmark.py": SUITE})
        project.adapter("init", "perf/sleep_benchmark.py")
        with cluster(project, [f"host{n}" for n in range(hosts)]) as (address, _):
            return harness.seconds(partial(project.adapter, "run", "--scheduler", address))


def simulated_seconds(costs: dict[str, float], known: dict[str, float], hosts: int) -> float:
    """One commit: the slowest host's build, imports and methods."""
    shares = defaultdict(list)
    for method, host in place(known, [str(n) for n in range(hosts)], {}).items():
        shares[host].append(method)
    return BUILD_S + max(
        IMPORT_S * len({method.split(".")[0] for method in share}) + sum(costs[method] for method in share)
        for share in shares.values()
    )


def compare() -> Iterator[Ratio]:
    yield Ratio(
        "40 sleeping methods on four workers, against one", sweep_seconds(4), sweep_seconds(1), 1 / 3.2
    )
    chance = random.Random(0)
    costs = {
        f"{s}.{m}": 5 * chance.lognormvariate(0, 1) for s in range(SUITES) for m in range(METHODS_PER_SUITE)
    }
    alone = simulated_seconds(costs, costs, 1)
    for hosts in (10, 100):
        for what, known in (("unknown", dict.fromkeys(costs, 1.0)), ("known", costs)):
            title = f"simulated: 10,000 methods of {what} cost on {hosts} hosts, against one"
            yield Ratio(title, simulated_seconds(costs, known, hosts), alone)
