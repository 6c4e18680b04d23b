"""A project with one suite, which reports the value of an expression, under the installed command."""

import json

from tests import suites
from tests.projects import PYPROJECT

SUITE = """
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "..", "src"))
import demo

class Demo(asv_adapter.Benchmark):
    def benchmark_cost(self):
        self.report_benchmark(iters=1, wall_time=1e-9, metrics=[{"name": "n", "value": demo.COST}])
"""


def package(name="demo", code="COST = 1", requires=(), more="", folder=""):
    pyproject = f"{PYPROJECT.replace('demo', name)}dependencies = {json.dumps(requires)}\n{more}"
    return {f"{folder}pyproject.toml": pyproject, f"{folder}{name}/__init__.py": code}


def with_hooks(hooks, requires=()):
    """A package whose build runs this code first. `cost(n)` sets the value that the suite reports."""
    system = (
        f"requires = {json.dumps(['flit_core', *requires])}\nbuild-backend = 'hooks'\nbackend-path = ['.']"
    )
    return {
        **package(),
        "pyproject.toml": f"[build-system]\n{system}\n{PYPROJECT[PYPROJECT.index('[project]') :]}",
        "hooks.py": (
            "import os, pathlib\nfrom flit_core import buildapi\n"
            "def cost(n): pathlib.Path('demo/__init__.py').write_text(f'COST = {n}')\n"
            "def build_wheel(folder, settings=None, metadata=None):\n"
            f"    {hooks}\n    return buildapi.build_wheel(folder)\n"
        ),
    }


class Sweeps:
    def __init__(self, project, env_dir):
        self.project = project
        self.configure(env_dir=str(env_dir))

    def configure(self, **keys):
        self.keys = {**getattr(self, "keys", {}), **keys}
        defaults = {"version": 1, "project": "demo", "repo": ".", "environment_type": "adapter"}
        config = {
            **defaults,
            "branches": ["HEAD"],
            "plugins": [".asv_adapter.host.plugin"],
            "results_dir": ".asv/results",
            "adapter": {"suites": [{"path": "perf/a_benchmark.py"}]},
        }
        self.project.write(
            {
                ".git/info/exclude": "/.asv\n/benchmarks\n/perf\n/asv.conf.json\n",
                "asv.conf.json": json.dumps(config | self.keys),
                "benchmarks/__init__.py": "",
                "perf/a_benchmark.py": suites.suite(SUITE),
            }
        )

    def run(self, *arguments, code=0, **variables):
        environ = {**self.project.environ, **variables}
        return self.project.adapter("run", "--samples=1", *arguments, code=code, env=environ)

    def is_blamed(self, commit="HEAD"):
        """Whether the results folder has anything at all on the commit."""
        start = self.project.git("rev-parse", commit)[:8]
        return any(start in str(path) for path in self.project.results_dir.rglob("*"))

    def cost(self, commit="HEAD"):
        (value,) = (v for title, v in suites.values(self.project, commit).items() if title.endswith("n"))
        return value

    def measure(self, *arguments, **variables):
        self.run("--force", *arguments, **variables)
        return self.cost()
