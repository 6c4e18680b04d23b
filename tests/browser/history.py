"""A measured history in which one commit slows things down, and every name is hostile."""

from tests.projects import Project

HOSTILE = "<img src=x onerror=alert(1)> &amp; </svg></script>"
HOSTILE_UNIT = "<img src=x>"
SLOW_FROM = 4

LIBRARY = """
import time

COST = {cost}

def work():
    if COST > 1:
        time.sleep(0.05)

work.__code__ = work.__code__.replace(co_name=HOSTILE, co_qualname=HOSTILE)
""".replace("HOSTILE", repr(HOSTILE))

SUITE = """
import asv_adapter
import library

class Parse(asv_adapter.Benchmark, metaclass=asv_adapter.ParameterizedBenchmark):
    _benchmark_parameters = [("steady", 0), ("slowed", 1)]

    def benchmark_records(self, power):
        self.report_benchmark(wall_time=2e-7 * library.COST**power)

class Names(asv_adapter.Benchmark):
    def benchmark_hostile(self):
        library.work()
        metrics = [{"name": HOSTILE, "value": library.COST, "max_value": 9}]
        self.report_benchmark(name=HOSTILE, wall_time=1e-7 * library.COST, metrics=metrics)

class Directions(asv_adapter.Benchmark):
    def benchmark_halved(self):
        self.report_benchmark(throughput=100 / library.COST)

    def benchmark_doubled(self):
        self.report_benchmark(throughput=100 * library.COST)

    def benchmark_unknown(self):
        self.report_benchmark(metrics=[{"name": "depth", "value": library.COST}])

asv_adapter.main()
""".replace("HOSTILE", repr(HOSTILE))


def measured(folder):
    """Return the project and its eight commits."""
    project = Project(folder)
    project.commit({"library.py": LIBRARY.format(cost=1), "perf/demo.py": SUITE})
    project.adapter("init", "perf/demo.py")
    project.configure({"overrides": [{"match": "hostile", "quantity": HOSTILE, "unit": HOSTILE_UNIT}]})
    commits = [project.git("rev-parse", "HEAD")]
    for index in range(1, 8):
        files = {"library.py": LIBRARY.format(cost=1 + (index >= SLOW_FROM))}
        if index == SLOW_FROM:
            files[HOSTILE.replace("/", "")] = ""
        commits.append(project.commit(files, message=HOSTILE))
    project.adapter("run", "ALL", "--samples", "2")
    return project, commits


def assert_no_injected_element(page):
    assert page.locator("img[src=x], [onerror*=alert]").count() == 0
