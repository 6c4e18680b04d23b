"""Fills a results folder in format 1. It runs under the first release, whose modules it imports.

Usage: python first_release.py SAMPLES COMMIT..., in a project that has measured HEAD.
"""

import random
import sys

from asv_adapter.host.projects.project import Project
from asv_adapter.host.store import layout
from asv_adapter.host.store.writing import Store

if __name__ == "__main__":
    samples, *commits = sys.argv[1:]
    store, draw = Store(Project.load()), random.Random(0).lognormvariate
    head = store.open_path(layout.result_paths(store.folder)[0])
    for place, commit in enumerate(commits):
        result = store.open(head.origin._replace(commit=commit, date_ms=1000 * place + 1))
        for number, run in enumerate(head.runs):
            level = 1.3e-9 if number == 0 and place >= len(commits) // 2 else 1e-9
            first = run.executions[0]
            executions = tuple(
                first._replace(
                    entries=tuple(e._replace(wall_time=level * draw(0, 0.02)) for e in first.entries)
                )
                for _ in range(int(samples))
            )
            result.add(run._replace(executions=executions), setup=head.setup_of(run.method))
        store.save(result)
