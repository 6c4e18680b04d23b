"""`regressions` against `asv publish`, on 500 commits of 500 series, as stock asv stores them."""

import json
import random
from collections.abc import Iterator

from peers.harness import Project, Ratio, scratch_project, side_by_side

COMMITS = SERIES = 500
EVERY = 10
"""One series in this many has a step."""
STATISTICS = ["ci_99_a", "ci_99_b", "q_25", "q_75", "number", "repeat"]
COLUMNS = ["result", "params", "version", "started_at", "duration", *(f"stats_{name}" for name in STATISTICS)]


def fill(project: Project) -> None:
    rng = random.Random(0)
    names = [f"suite.time_{number}" for number in range(SERIES)]
    definition = {
        "type": "time",
        "unit": "seconds",
        "params": [],
        "param_names": [],
        "version": "1",
        "code": "",
    }
    files = {
        "asv.conf.json": {"version": 1, "project": "demo", "repo": ".", "branches": ["main"]},
        "results/benchmarks.json": {"version": 2, **{name: {"name": name, **definition} for name in names}},
        "results/box/machine.json": {"version": 1, "machine": "box"},
    }
    for place in range(COMMITS):
        commit, rows = project.commit(), {}
        for number, name in enumerate(names):
            level = 1.3 if number % EVERY == 0 and place >= 50 + 0.8 * number else 1
            value = level * rng.lognormvariate(0, 0.02)
            spread = ([round(value * factor, 5)] for factor in (0.97, 1.03, 0.99, 1.01))
            rows[name] = [[value], [], "1", place, 1.0, *spread, [1], [10]]
        files[f"results/box/{commit[:8]}-env.json"] = {
            "version": 2,
            "commit_hash": commit,
            "date": 1000 * place,
            "env_name": "env",
            "python": "3.12",
            "params": {"machine": "box"},
            "requirements": {},
            "env_vars": {},
            "durations": {},
            "result_columns": COLUMNS,
            "results": rows,
        }
    project.write({name: json.dumps(content) for name, content in files.items()})


def compare() -> Iterator[Ratio]:
    with scratch_project() as project:
        fill(project)

        def regressions() -> None:
            steps = json.loads(project.adapter("regressions", "--format", "json", code=1).stdout)["steps"]
            assert {step["series"] for step in steps} == {f"suite.time_{n}" for n in range(0, SERIES, EVERY)}

        ours, theirs = side_by_side(regressions, lambda: project.asv("publish"), rounds=1)
    yield Ratio("regressions against asv publish, 500 commits of 500 series", ours, theirs, 0.5)
