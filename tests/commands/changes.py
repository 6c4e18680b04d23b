"""A history whose benchmarks report constants from the installed package, so every value is known."""

import json
import re
from pathlib import Path

from tests.projects import PYPROJECT

MANUAL = (Path(__file__).parents[2] / "docs" / "bisection.md").read_text()
HOSTILE = "<img src=x> | `$a$` @here"
SUITE = f"""
import time
import asv_adapter
import demo

class Suite(asv_adapter.Benchmark):
    def benchmark_parse(self):
        self.report_benchmark(name="parse", wall_time=demo.COST * 1e-6)

    def benchmark_steady(self):
        self.report_benchmark(name={HOSTILE!r}, wall_time=1e-6)

    def benchmark_rate(self):
        metric = {{"name": "score", "value": demo.SCORE, "min_value": 0.9}}
        self.report_benchmark(name="rate", wall_time=1e-6, metrics=[metric])

    def benchmark_hang(self):
        time.sleep(demo.SLEEP)
        self.report_benchmark(name="hang", wall_time=1e-6)
"""
HAND_WRITTEN = """
import demo

def track_cost():
    return demo.COST
"""


def start(project):
    """Make the first commit, and configure the adapter."""
    files = {"pyproject.toml": PYPROJECT, "perf/suite.py": SUITE, **package()}
    first = project.commit({**files, ".gitignore": ".asv\nbenchmarks\nasv.conf.json\n__pycache__\n"})
    project.adapter("init", "perf/suite.py")
    project.write({"benchmarks/own.py": HAND_WRITTEN})
    return first


def package(cost=1, score=0.91, sleep=0, mark=""):
    return {"demo/__init__.py": f"COST = {cost}\nSCORE = {score}\nSLEEP = {sleep}\n# {mark}\n"}


def as_json(project, *args, code=0):
    return json.loads(project.adapter(*args, "--format", "json", code=code).stdout)


def documented(command):
    """The arguments of the manual's examples of a command."""
    return [line.split() for line in re.findall(rf"^asv-adapter ({command} .*)$", MANUAL, re.MULTILINE)]
