"""A value is never stored under a commit whose build did not produce it."""

import pytest

from tests.projects import PYPROJECT
from tests.suites import history, start, stored, suite, values

LOADERS = """
import importlib.util, os, sys
ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

def on_path():
    sys.path.insert(0, ROOT)
    import demo
    return demo.COST

def by_file():
    spec = importlib.util.spec_from_file_location("demo", os.path.join(ROOT, "demo", "__init__.py"))
    module = sys.modules["demo"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.COST

def unregistered():
    spec = importlib.util.spec_from_file_location("copy_of_it", os.path.join(ROOT, "demo", "inner.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.COST

def renamed():
    sys.path.insert(0, os.path.join(ROOT, "demo"))
    import inner
    return inner.COST
"""
TRANSLATED = """
class A(asv_adapter.Benchmark):
    def benchmark_on_path(self): self.report_benchmark(wall_time=on_path() * 1e-9)
    def benchmark_by_file(self): self.report_benchmark(wall_time=by_file() * 1e-9)
    def benchmark_renamed(self): self.report_benchmark(wall_time=renamed() * 1e-9)
"""
HANDWRITTEN = """
def track_on_path(): return on_path()
def track_by_file(): return by_file()
def track_unregistered(): return unregistered()
def track_renamed(): return renamed()

class Cached:
    def setup_cache(self): return by_file()
    def track_it(self, cost): return cost
"""
TOOK = "It took the module {} from the working tree, and not from the commit."


@pytest.mark.parametrize("launch_method", ["spawn", "forkserver"])
def test_code_from_the_working_tree_is_a_failure_that_names_the_module(project, launch_method):
    history(project, [1], LOADERS + TRANSLATED)
    project.configure(launch_method=launch_method)
    project.write(
        {
            "benchmarks/a.py": LOADERS + HANDWRITTEN,
            "demo/__init__.py": "COST = 9",
            "demo/inner.py": "COST = 9",
        }
    )
    project.adapter("run", "--samples", "1", code=3)
    assert {m.series.method.rpartition(".")[2]: m.value or m.reason for m in stored(project).values()} == {
        "benchmark_on_path": 1e-9,
        "benchmark_by_file": TOOK.format("demo"),
        "benchmark_renamed": TOOK.format("inner"),
        "track_on_path": 1,
        "track_by_file": TOOK.format("demo"),
        "track_unregistered": TOOK.format("copy_of_it"),
        "track_renamed": TOOK.format("inner"),
        "track_it": "Its setup_cache did not finish. " + TOOK.format("demo"),
    }
    project.git("add", "demo")
    project.commit()
    project.adapter("run", "--python", "same", "--samples", "1")


def test_all_of_a_namespace_package_comes_from_the_commit(project):
    imports = """
import os, sys
import acme.a
sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
import acme.b
"""
    translated = """
class A(asv_adapter.Benchmark):
    def benchmark_b(self): self.report_benchmark(wall_time=acme.b.COST * 1e-9)
"""
    backend = PYPROJECT.replace("flit_core>=3.4", "hatchling").replace(
        "flit_core.buildapi", "hatchling.build"
    )
    files = {
        "pyproject.toml": backend + '[tool.hatch.build.targets.wheel]\npackages = ["acme"]\n',
        "acme/a.py": "",
        "acme/b.py": "COST = 1",
        "perf/a_benchmark.py": suite(imports + translated),
        "benchmarks/a.py": imports + "def track_b(): return acme.b.COST",
    }
    start(project, files, python=None).write({"acme/b.py": "COST = 9"})
    project.adapter("run", "--samples", "1")
    assert values(project) == {"A.benchmark_b": 1e-9, "a.track_b": 1}


def test_a_spawned_child_imports_asv_adapter_and_the_commits_code(project):
    body = """
        import multiprocessing
        sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
        import demo

        def cost(): return demo.COST * 1e-9

        class A(asv_adapter.Benchmark):
            def benchmark_pool(self):
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    self.report_benchmark(wall_time=pool.apply_async(cost).get(20))
    """
    history(project, [1], body)
    project.write({"demo/__init__.py": "COST = 9"})
    project.adapter("run", "--samples", "2")
    assert values(project) == {"A.benchmark_pool": 1e-9}


UP = "sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))\n"
REPORT = """
class A(asv_adapter.Benchmark):
    def benchmark_x(self): self.report_benchmark(wall_time=COST * 1e-9)
"""
PACKAGED = {"pyproject.toml": PYPROJECT, "demo/__init__.py": "", "demo/core.py": "COST = 1"}


@pytest.mark.parametrize(
    ("files", "path", "code", "keys", "expected"),
    [
        (PACKAGED, "demo", "from core import COST", {}, TOOK.format("core")),
        (
            {f"pkg/{name}": text for name, text in PACKAGED.items()},
            "perf",
            UP + "from pkg.demo.core import COST",
            {"repo_subdir": "pkg"},
            TOOK.format("pkg.demo"),
        ),
        (
            {"demo.py": "", "tests/fixtures.py": "COST = 1"},
            "tests/perf",
            UP + "from fixtures import COST",
            {},
            1e-9,
        ),
    ],
    ids=["among the modules", "repo_subdir", "a plain project's helper"],
)
def test_the_projects_files_are_told_from_helpers_in_any_layout(project, files, path, code, keys, expected):
    start(project, {**files, f"{path}/a_benchmark.py": suite(code + REPORT)}, python=None)
    project.configure(project="demo", **keys)
    project.adapter("run", "--samples", "1", code=None)
    assert [m.value or m.reason for m in stored(project).values()] == [expected]


def test_a_package_that_the_commit_lacks_is_not_taken_from_a_clone_of_a_remote_repo(project):
    code = (
        UP.replace(")\n", " + '/src')\n")
        + "try: from demo import COST\nexcept ImportError: from older import COST"
    )
    start(project, {"older.py": "COST = 1", "perf/a_benchmark.py": suite(code + REPORT)}, python=None)
    project.configure(project="demo", repo=project.root.as_uri(), dvcs="git")
    project.write({"src/demo/__init__.py": "COST = 9"})
    project.adapter("run", "--samples", "1")
    assert values(project) == {"A.benchmark_x": 1e-9}
