"""The search for one step of one series, between two commits that are known to differ."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from asv_adapter.analysis.locator import QUIETEST, Locator
from asv_adapter.analysis.trials import Observation, Pairs, Trials
from asv_adapter.records import Series

WORTH_CONFIRMING = 0.93
CONFIDENCE = 0.99
BEST_PRIOR = 0.9
"""The search's model is never quite right, so it alone is never trusted further than this."""
STAKE = 0.9
FEWEST_ROUNDS = 5
ATTEMPTS = 3


class Step(NamedTuple):
    low: int
    high: int
    pairs: Pairs
    confidence: float


def confirm(
    trials: Trials, old: str, new: str, series: Series, ends: Pairs, prior: float
) -> tuple[Pairs | None, float]:
    """Bet on fresh pairs that `new` moves the series as the ends do, and give the resulting chance.

    Between equal commits, each difference is as likely to have one sign as the other, whatever the
    noise and the drift. The bet is then fair, so the winnings are a Bayes factor at any stop.
    """
    step = ends.difference.center
    slope = step / (2 * max(ends.noise, QUIETEST * abs(step)) ** 2)
    prior = min(prior, BEST_PRIOR)
    # Each refuted suspect raises the bar, or else chance would in the end confirm one.
    odds = start = prior / (1 - prior) / (1 + trials.refuted) ** 2
    pairs = None
    for pairs in trials.sample_pairs(old, new, series):
        if trials.same_build(old, new):
            return pairs, 0.0
        before, after = ends.scale([pairs.old[-1], pairs.new[-1]])
        odds *= 1 + STAKE * math.tanh(slope * (after - before))
        radius = pairs.difference.radius(0.05)
        along = pairs.difference.center * math.copysign(1, step)
        if len(pairs.old) >= FEWEST_ROUNDS and odds / (1 + odds) >= CONFIDENCE and along > radius:
            return pairs, odds / (1 + odds)
        if odds < start / 30 or along + radius < abs(step) / 10:
            break
    return pairs, 0.0


class Search:
    """`commits[0]` and `commits[-1]` are the two sides of `ends`."""

    def __init__(self, trials: Trials, commits: Sequence[str], series: Series, ends: Pairs) -> None:
        self._trials, self._commits, self._series, self._ends = trials, commits, series, ends
        self._broken: set[int] = set()
        self._fractions: dict[int, list[float]] = defaultdict(list)
        self._noise = ends.noise / ends.size
        """Of one sample, as a part of the step."""
        level = float(np.median(ends.scale(ends.old[:5])))
        self._locator = Locator(len(commits) - 1, level, ends.difference.center, ends.noise)
        self._clock_s = ends.rounds[0][0].at_s
        self._pace_s = max(median(found.took_s for pair in ends.rounds for found in pair), 1e-6)
        self._build_s = [max(found.took_s for found in trials.observations[:2])]
        self._take_pairs(0, len(commits) - 1, ends)

    def run(self, narrowed: Callable[[Sequence[str]], None]) -> Step | int:
        """Give the confirmed step, or a position at which to divide a range that holds no single one."""
        allowance = (math.log2(len(self._commits)) + 3) * (4 + 50 * self._noise**2)
        attempts = 0
        while True:
            narrowed(self.suspects())
            chances = self._locator.chances()
            gap = int(chances.argmax())
            low, high = self._locator.edges[gap : gap + 2]
            closed = self._broken.issuperset(range(low + 1, high))
            if closed and (chances[gap] >= WORTH_CONFIRMING or allowance <= 0):
                old, new = self._commits[low], self._commits[high]
                pairs, confidence = confirm(self._trials, old, new, self._series, self._ends, chances[gap])
                if pairs and confidence:
                    return Step(low, high, pairs, confidence)
                attempts += 1
                self._trials.refuted += 1
                if pairs is None or attempts == ATTEMPTS or allowance <= 0:
                    return low or high
                self._take_pairs(low, high, pairs)
            elif allowance <= 0:
                return low or high
            else:
                position = self._most_telling()
                if self._probe(position):
                    allowance -= 1
                    if self._is_on_neither_side(position):
                        return position

    def suspects(self) -> Sequence[str]:
        """The stretch of commits that holds the step with a chance of 99%."""
        first, last = np.searchsorted(self._locator.chances().cumsum(), [0.005, 0.995])
        return self._commits[self._locator.edges[first] + 1 : self._locator.edges[last + 1] + 1]

    def _most_telling(self) -> int:
        edges = self._locator.edges
        cumulative = np.concatenate([[0], self._locator.chances().cumsum()])
        inside = np.interp(np.linspace(0, 1, 17), cumulative, edges).round().astype(int).tolist()
        gap = int(np.diff(cumulative).argmax())
        untried = [at for at in range(edges[gap] + 1, edges[gap + 1]) if at not in self._broken]
        positions = sorted({*edges, *inside, *untried[:: 1 + len(untried) // 16]} - self._broken)
        if untried and np.diff(cumulative)[gap] >= WORTH_CONFIRMING:
            positions = [at for at in positions if edges[gap] < at < edges[gap + 1]]
        # A build serves several samples, so only part of its cost falls on the first.
        build_cost = 1 + min(0.25 * math.sqrt(median(self._build_s) / self._pace_s), 3)
        worth = self._locator.information(positions or edges) + 1e-12
        for index, position in enumerate(positions):
            if not self._trials.is_built(self._commits[position]):
                # Commits that do not build come in stretches.
                clearance = min((abs(position - at) for at in self._broken), default=1)
                worth[index] *= clearance / (clearance + len(self._broken)) / build_cost
        return (positions or edges)[int(worth.argmax())]

    def _probe(self, position: int) -> bool:
        commit = self._commits[position]
        is_new = not self._trials.is_built(commit)
        found = self._trials.observe(commit, self._series)
        if is_new:
            self._build_s.append(found.took_s)
        if self._series in found.values:
            self._take(position, found)
        elif self._trials.is_broken(commit, self._series):
            self._broken.add(position)
        return self._series in found.values or position in self._locator.edges

    def _take_pairs(self, low: int, high: int, pairs: Pairs) -> None:
        for old, new in pairs.rounds:
            self._take(low, old)
            self._take(high, new)

    def _take(self, position: int, found: Observation) -> None:
        value = float(self._ends.scale(found.values[self._series]))
        elapsed = min(abs(found.at_s - self._clock_s) / self._pace_s, 100)
        self._clock_s = found.at_s
        self._fractions[position].append(self._locator.fraction(value))
        is_new = position not in self._locator.edges
        self._locator.observe(position, value, elapsed)
        if is_new:
            edges = self._locator.edges
            index = edges.index(position)
            for gap in (index - 1, index):
                if self._trials.same_build(self._commits[edges[gap]], self._commits[edges[gap + 1]]):
                    self._locator.rule_out(gap)

    def _is_on_neither_side(self, position: int) -> bool:
        fractions = self._fractions[position]
        if len(fractions) < 3 or position in (0, len(self._commits) - 1):
            return False
        middle = median(fractions)
        noise = max(self._noise, median(abs(fraction - middle) for fraction in fractions))
        return min(abs(middle), abs(middle - 1)) > max(0.2, 6 * noise / math.sqrt(len(fractions)))
