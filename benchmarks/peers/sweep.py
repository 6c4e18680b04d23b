"""What a commit costs in a sweep: against `asv run` with its defaults, and tuned by hand.

All sides run the same 20 hand-written benchmarks over the same eight commits, which all differ.
Each has first measured the commit before those, so that no side pays for making its environment.
"""

import json
from collections.abc import Iterator

from peers.harness import PYPROJECT, Project, Ratio, outside, scratch_project, seconds

COMMITS = 8
SERIES = 20
BENCHMARK = """
def track_{index}():
    started = time.perf_counter()
    {call}
    return time.perf_counter() - started
"""
REAL = {
    "pyparsing": ("pyparsing", "pyparsing.Word(pyparsing.nums)[...].parse_string('12 ' * {size})"),
    "more-itertools": ("more_itertools", "list(more_itertools.chunked(range(100 * {size}), 3))"),
}
FORKING: dict[str, object] = {"launch_method": "forkserver"}
TUNED = {
    "build_command": "python -m pip wheel --no-deps --no-build-isolation -w {build_cache_dir} {build_dir}",
    "install_command": "in-dir={env_dir} python -m pip install --no-deps --force-reinstall {wheel_file}",
    **FORKING,
}


def per_commit(project: Project, package: str, call: str) -> list[float]:
    """Seconds for asv with its defaults, for asv tuned, and for us under the launch method of each."""
    calls = (BENCHMARK.format(index=i, call=call.format(size=10 + i)) for i in range(SERIES))
    project.write(
        {"measures/__init__.py": "", "measures/suite.py": f"import time, {package}\n{''.join(calls)}"}
    )

    def sweep(side: str, keys: dict[str, object]) -> float:
        folders = {f"{kind}_dir": f".asv/{side}/{kind}" for kind in ("env", "results")}
        common = {
            "version": 1,
            "project": package,
            "repo": ".",
            "branches": ["main"],
            "benchmark_dir": "measures",
        }
        project.write({"asv.conf.json": json.dumps({**common, **folders, **keys})})
        project.asv("machine", "--yes")
        is_ours = side.startswith("ours")
        if is_ours:
            project.adapter("init")
        run = project.adapter if is_ours else project.asv
        run("run", f"main~{COMMITS}^!")
        cost = seconds(lambda: run("run", f"main~{COMMITS}..main"))
        files = (project.root / folders["results_dir"]).glob("*/*-py*.json")
        values = [row[0][0] for file in files for row in json.loads(file.read_text())["results"].values()]
        assert len(values) == (COMMITS + 1) * SERIES and min(values) > 0
        return cost / COMMITS

    stock = {"environment_type": "virtualenv"}
    sides = {"defaults": stock, "tuned": stock | TUNED, "ours": {}, "ours-forking": FORKING}
    return [sweep(side, keys) for side, keys in sides.items()]


def ratios(name: str, defaults: float, tuned: float, ours: float, ours_forking: float) -> Iterator[Ratio]:
    yield Ratio(f"a commit of {name}, against asv run with its defaults", ours, defaults, 0.1)
    yield Ratio(f"a commit of {name}, against asv run tuned by hand", ours_forking, tuned, 0.5)


def compare() -> Iterator[Ratio]:
    with scratch_project() as project:
        for step in range(COMMITS + 1):
            project.commit(
                {"pyproject.toml": PYPROJECT, "demo.py": f"def work(n): return sum(range(n + {step}))"}
            )
        yield from ratios("a one-file project", *per_commit(project, "demo", "demo.work(100 * {size})"))
    for name, (package, call) in REAL.items():
        if clone := outside(name):
            with scratch_project(clone) as project:
                # A history of just the latest commits that changed the package, so that none is skipped.
                changes = project.git("rev-list", "--first-parent", f"-{COMMITS + 1}", "HEAD", "--", package)
                tip = project.git("rev-parse", "HEAD")
                for commit in reversed(changes.split()):
                    tip = project.git("commit-tree", "-p", tip, "-m", commit, f"{commit}^{{tree}}")
                project.git("reset", "-q", "--hard", tip)
                yield from ratios(name, *per_commit(project, package, call))
