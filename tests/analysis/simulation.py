"""A machine and a history with known steps, for the statistics to be tried on."""

import math

import numpy as np

from asv_adapter.analysis.bisection import Bisector
from asv_adapter.analysis.comparison import compare_interleaved
from asv_adapter.analysis.trials import Observation, OutOfBudget
from asv_adapter.records import Direction, Measurement, Series, Status

TIME = Series("op", "wall_time", "suite.Bench.op", "seconds", Direction.LOWER)


def noise_factors(rng, size, noise, outliers):
    factors = rng.lognormal(0, noise, size)
    return factors * np.where(rng.random(size) < outliers, rng.uniform(1.2, 2, size), 1)


class Machine:
    """Its speed takes a step of `drift`, up or down, every two seconds."""

    def __init__(
        self, seed, truth, noise=0.05, outliers=0.05, drift=0.0, build_s=1.0, budget=5000, digest=str
    ):
        self.rng = np.random.default_rng(seed)
        self.truth, self.noise, self.outliers, self.drift = truth, noise, outliers, drift
        self.build_s, self.budget, self.digest = build_s, budget, digest
        self.clock_s, self.speed, self.executions, self.built = 0.0, 1.0, 0, set()

    def __call__(self, commit, method):
        if self.executions == self.budget:
            raise OutOfBudget
        took_s = 0.25 + self.build_s * (commit not in self.built)
        for _ in range(math.floor((self.clock_s + took_s) / 2) - math.floor(self.clock_s / 2)):
            self.speed *= (1.0 + self.drift) ** self.rng.choice([-1, 1])
        self.clock_s += took_s
        self.executions += 1
        self.built.add(commit)
        truth = self.truth(commit)
        values = truth if isinstance(truth, dict) else {TIME: truth}
        factors = self.speed * noise_factors(self.rng, len(values), self.noise, self.outliers)
        values = {
            series: value * factor
            for (series, value), factor in zip(values.items(), factors.tolist(), strict=True)
            if method in (None, series.method)
        }
        return Observation(commit, values, self.digest(commit), self.clock_s, took_s)

    def bisect(self, count=128, **options):
        """Commits are numbers: 0 is the good one, and `count` the bad one."""
        return Bisector(self, lambda series: 0.05, **options).run(list(range(count + 1)))


def steps(factors):
    return lambda commit: math.prod(factor for at, factor in factors.items() if commit >= at)


def blamed(bisection):
    return [list(culprit.commits) for culprit in bisection.culprits]


def compare(seed, factors, noise=0.05, outliers=0.05, **options):
    """Compare two commits, between which each series grows by its factor."""
    rng = np.random.default_rng(seed)
    every = [TIME._replace(name=f"op{index}", method=f"op{index}") for index in range(len(factors))]

    def sample(side, methods):
        values = np.power(factors, side) * noise_factors(rng, len(factors), noise, outliers)
        return [
            Measurement(series, Status.OK, value)
            for series, value in zip(every, values.tolist(), strict=True)
            if methods is None or series.method in methods
        ]

    return compare_interleaved(sample, lambda series: 0.05, **options)
