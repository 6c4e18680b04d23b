"""Export and `regressions` on results that asv-adapter measured, which have every sample and a sidecar."""

import json
import random
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from peers import harness
from peers.harness import Ratio

from asv_adapter.project.project import Project
from asv_adapter.records import Entry, Execution, Kind, Method, MethodRun, Origin, Status
from asv_adapter.store.writing import Store

COMMITS, METHODS, ENTRIES, SAMPLES = 200, 50, 10, 5


def fill(project: harness.Project) -> None:
    config = {"version": 1, "project": "demo", "repo": ".", "branches": ["main"]}
    commits = [project.commit() for _ in range(COMMITS)]
    project.write({"asv.conf.json": json.dumps(config)})
    store, draw = Store(Project.load(project.root / "asv.conf.json")), random.Random(0).lognormvariate
    for place, commit in enumerate(commits):
        result = store.open(Origin(commit, 1000 * place + 1, "box", "env", "3.12", {"machine": "box"}))
        for m in range(METHODS):
            method = Method(
                f"suite.Class.benchmark_{m}", Kind.PYTHON, "suite.py", "suite.Class", f"benchmark_{m}", "1"
            )
            level = 1.3 if m == 0 and place >= COMMITS // 2 else 1.0
            names = [f"Class.entry_{m}_{e}" for e in range(ENTRIES)]
            samples = (
                [Entry(name, 10, wall_time=level * draw(0, 0.02)) for name in names] for _ in range(SAMPLES)
            )
            result.add(MethodRun(method, tuple(Execution(Status.OK, tuple(entries)) for entries in samples)))
        store.save(result)


def compare() -> Iterator[Ratio]:
    with harness.scratch_project() as project:
        fill(project)
        size, imports_s = f"{COMMITS} commits of {METHODS * ENTRIES} translated series", []

        def plain() -> None:
            script = Path(__file__).with_name("plain_export.py")
            imports_s.append(
                float(project.run(sys.executable, "-P", script, "results", "theirs", "pb").stdout)
            )

        export = partial(project.adapter, "export", "--format", "pb", "-o", "ours")
        ours, theirs = harness.side_by_side(export, plain, rounds=1)
        yield Ratio(f"export of {size}, against a plain script", ours, theirs - imports_s[0], 0.5)
        calls = partial(project.adapter, "regressions", code=1), partial(project.asv, "publish")
        yield Ratio(
            f"regressions on {size}, against asv publish", *harness.side_by_side(*calls, rounds=1), 0.5
        )
