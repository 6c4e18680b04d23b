"""What a bisection has measured, and its tests of one commit against another."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from statistics import median
from typing import NamedTuple

from asv_adapter.analysis.difference import Estimate, Ratio, paired, ratio_of
from asv_adapter.analysis.scale import Scale
from asv_adapter.records import Series

MAX_ROUNDS = 60
PATIENCE = 3
"""Failures in a row after which a commit that has worked before is given up."""


class Observation(NamedTuple):
    """One execution of one method, or of all selected ones, at one commit."""

    commit: str
    values: Mapping[Series, float]
    """Without the series that failed. A timeout is infinitely bad."""
    build: str | None
    at_s: float
    took_s: float
    """With the build or the switch that came before."""


Sampler = Callable[[str, str | None], Observation]
"""Executes one method, or all, at a commit. May raise OutOfBudget."""


class OutOfBudget(Exception):
    pass


class Pairs(NamedTuple):
    """Samples of one series, taken in turn at two commits."""

    rounds: list[tuple[Observation, Observation]]
    old: list[float]
    new: list[float]
    difference: Estimate
    scale: Scale

    @property
    def size(self) -> float:
        return abs(self.difference.center)

    @property
    def noise(self) -> float:
        """The standard deviation of one sample."""
        return self.difference.error * math.sqrt(len(self.old) / 2)

    @property
    def ratio(self) -> Ratio | None:
        if math.isinf(median(self.new)):
            return None
        return ratio_of(self.difference, self.difference.radius(0.05), self.scale, median(self.old))


class Trials:
    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler
        self.observations: list[Observation] = []
        self.refuted = 0
        """How many suspects a search has put forward in vain."""
        self._builds: dict[str, str | None] = {}
        self._worked: set[tuple[str, Series]] = set()
        self._failures: Counter[tuple[str, Series]] = Counter()
        self._rounds: dict[tuple[str, str], list[tuple[Observation, Observation]]] = defaultdict(list)
        self._used: Counter[tuple[str, str, Series]] = Counter()

    def observe(self, commit: str, series: Series | None) -> Observation:
        found = self._sampler(commit, series.method if series else None)
        self.observations.append(found)
        self._builds[commit] = found.build
        self._worked.update((commit, reported) for reported in found.values)
        if series:
            self._failures[commit, series] = (
                0 if series in found.values else self._failures[commit, series] + 1
            )
        return found

    def is_broken(self, commit: str, series: Series) -> bool:
        return self._failures[commit, series] >= (PATIENCE if (commit, series) in self._worked else 1)

    def is_built(self, commit: str) -> bool:
        return commit in self._builds

    def same_build(self, old: str, new: str) -> bool:
        return self._builds.get(old) is not None and self._builds.get(old) == self._builds.get(new)

    def add_round(self, old: Observation, new: Observation) -> None:
        self._rounds[old.commit, new.commit].append((old, new))

    def sample_pairs(
        self, old: str, new: str, series: Series, earlier: Pairs | None = None
    ) -> Iterator[Pairs]:
        """Yield after each round that this series has not yet seen, so every test gets fresh samples.

        Rounds that were executed for a sibling series come first, and cost nothing.
        """
        rounds = self._rounds[old, new]
        taken = earlier.rounds if earlier else []
        tries = len(taken)
        while tries < MAX_ROUNDS and not (self.is_broken(old, series) or self.is_broken(new, series)):
            is_fresh = self._used[old, new, series] == len(rounds)
            if is_fresh:
                self.add_round(self.observe(old, series), self.observe(new, series))
            pair = rounds[self._used[old, new, series]]
            self._used[old, new, series] += 1
            is_whole = all(series in found.values for found in pair)
            tries += is_fresh or is_whole
            if is_whole:
                taken = [*taken, pair]
                before, after = (
                    [found.values[series] for found in side] for side in zip(*taken, strict=True)
                )
                yield Pairs(taken, before, after, *paired(before, after))

    def extend(self, pairs: Pairs, series: Series) -> Pairs | None:
        """The pairs with one more round, if they can have one."""
        old, new = pairs.rounds[0]
        return next(self.sample_pairs(old.commit, new.commit, series, pairs), None)
