"""The error rates in docs/bisection.md, on seeds that the tests and the tuning did not use.

Run it from the repository's root: python -m tests.analysis.rates
"""

from collections import Counter

import numpy as np

from asv_adapter.analysis.comparison import Comparison, Verdict
from tests.analysis.simulation import Machine, blamed, compare, steps

FIRST_SEED = 1_000_000


def bisections(title, runs, factors, **options):
    outcomes, executions, builds, confidences = Counter(), [], [], []
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        places = (
            np.random.default_rng([seed, 1]).choice(np.arange(1, 129), len(factors), replace=False).tolist()
        )
        machine = Machine(seed, steps(dict(zip(places, factors, strict=True))), **options)
        found = machine.bisect()
        outcomes["exact"] += blamed(found) == [[place] for place in sorted(places)]
        outcomes["wrong culprit"] += any(commits[0] not in places for commits in blamed(found))
        executions.append(machine.executions)
        builds.append(len(machine.built))
        confidences += [culprit.confidence for culprit in found.culprits]
    print(
        f"bisect, {title}: {dict(outcomes)} of {runs}; {np.mean(executions):.0f} executions, "
        f"{np.mean(builds):.1f} builds, confidence {np.mean(confidences or [0]):.3f}"
    )


def comparisons(runs, factor):
    codes, caught, samples = Counter(), 0, []
    for seed in range(FIRST_SEED, FIRST_SEED + runs):
        rows = compare(seed, [factor] + [1] * 99)
        codes[Comparison("old", "new", rows, []).exit_code.name] += 1
        caught += any(row.series.name == "op0" and row.verdict is Verdict.WORSE for row in rows)
        samples += [row.samples for row in rows]
    print(
        f"compare, one of 100 series at {factor}x: {dict(codes)}, caught {caught}; "
        f"{np.mean(samples):.0f} samples a side"
    )


if __name__ == "__main__":
    bisections("10% step", 1000, [1.1])
    bisections("10% step, drift", 1000, [1.1], drift=0.03)
    bisections("flat", 1000, [])
    bisections("flat, drift", 1000, [], drift=0.03)
    bisections("two 20% steps", 200, [1.2, 1.2])
    for slowdown in (1, 1.1, 1.2):
        comparisons(100, slowdown)
