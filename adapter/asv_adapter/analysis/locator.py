"""A posterior over where one step lies, and the sample that would sharpen it most.

A sample is `level + step * (position is past the step) + noise`. The level wanders with the
machine's speed, and the noise has a heavy tail. Each *cell* fixes a gap between measured
positions, a size of noise and a rate of drift, and tracks level and step with a Kalman filter.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from asv_adapter.analysis.scale import Floats

NOISE_FACTORS = np.geomspace(1 / 3, 3, 7)[:, None]
DRIFT_RATES = np.array([0.0, 0.02, 0.15, 0.8])
"""The variance that the level gains in one execution's time, over that of the noise."""
OUTLIER_SHARE = 0.07
QUIETEST = 0.02
"""Noise is taken to be at least this part of the step, so that exact metrics need no other model."""


class Locator:
    """Gap `i` is the hypothesis that the step follows `edges[i]` and is there by `edges[i + 1]`."""

    def __init__(self, last: int, level: float, step: float, noise: float) -> None:
        self.edges = [0, last]
        noise = max(noise, QUIETEST * abs(step))
        self._noise = (noise * NOISE_FACTORS) ** 2
        self._outlier = 25 * self._noise + step**2
        # Planes: log weight, level, step, and the variances and covariance of those two.
        self._cells = np.zeros((6, 1, len(NOISE_FACTORS), len(DRIFT_RATES)))
        self._cells[0] = -2 * np.log(NOISE_FACTORS) ** 2
        for plane, value in enumerate((level, step, 2 * noise**2, (step / 4) ** 2), 1):
            self._cells[plane] = value

    def observe(self, position: int, value: float, elapsed: float) -> None:
        """Take in a sample that came `elapsed` ordinary executions after the one before."""
        self.split(position)
        weight, level, step, level_var, step_var, covariance = self._cells
        level_var += DRIFT_RATES * self._noise * elapsed
        past = self._past([position])[0][:, None, None]
        with_level, with_step = level_var + past * covariance, covariance + past * step_var
        spread = with_level + past * with_step
        surprise = value - level - past * step
        usual, wide = spread + self._noise, spread + self._outlier
        log_usual = math.log(1 - OUTLIER_SHARE) - (np.log(usual) + surprise**2 / usual) / 2
        # A Cauchy tail: no single sample, however wild, can rule a gap out.
        log_wide = (
            math.log(OUTLIER_SHARE * math.sqrt(2 / math.pi)) - np.log(wide + surprise**2) + np.log(wide) / 2
        )
        evidence = np.logaddexp(log_usual, log_wide)
        trust = np.exp(log_usual - evidence)
        # One normal distribution stands in for "it was a usual sample" and "it was an outlier".
        gain = trust / usual
        shrink = gain - trust * (1 - trust) * (surprise / usual) ** 2
        weight += evidence
        level += gain * with_level * surprise
        step += gain * with_step * surprise
        level_var -= shrink * with_level**2
        step_var -= shrink * with_step**2
        covariance -= shrink * with_level * with_step

    def split(self, position: int) -> None:
        index = bisect_left(self.edges, position)
        if self.edges[index] != position:
            self.edges.insert(index, position)
            self._cells = np.insert(self._cells, index, self._cells[:, index - 1], axis=1)

    def rule_out(self, gap: int) -> None:
        self._cells[0, gap] -= 1e6

    def chances(self) -> Floats:
        chances: Floats = self._weights().sum(axis=(1, 2))
        return chances

    def information(self, positions: Sequence[int]) -> Floats:
        """About how much one more sample at each position would say about the gap, in nats.

        Under drift, the gaps disagree about the present level. That alone makes a sample at a
        position of known side worth taking, so references are measured just when they are needed.
        """
        weights = self._weights()
        _, level, step, level_var, _, _ = self._cells
        chances = weights.sum(axis=(1, 2)) + 1e-300
        levels, steps = ((weights * plane).sum(axis=(1, 2)) / chances for plane in (level, step))
        variance = (weights * (level_var + self._noise * (1 + DRIFT_RATES))).sum()
        # A position inside a gap splits it, so each gap has a part before it and a part after.
        past = self._past(positions)
        shares = np.hstack([chances * past, chances * (1 - past)])
        means = np.concatenate([levels + steps, levels])
        alike = np.exp(-((means[:, None] - means) ** 2) / (4 * variance))
        information: Floats = -(shares * np.log(shares @ alike + 1e-300)).sum(axis=1)
        return information

    def fraction(self, value: float) -> float:
        """How far up the step a sample lies: 0 at the old level, 1 at the new."""
        level, step = (self._weights() * self._cells[1:3]).sum(axis=(1, 2, 3))
        return float((value - level) / step)

    def _past(self, positions: Sequence[int]) -> Floats:
        """The share of each gap's commits at which a step would have reached each position."""
        edges = np.array(self.edges)
        shares: Floats = np.clip((np.array(positions)[:, None] - edges[:-1]) / np.diff(edges), 0, 1)
        return shares

    def _weights(self) -> Floats:
        weights = np.exp(self._cells[0] - self._cells[0].max()) * np.diff(self.edges)[:, None, None]
        normalized: Floats = weights / weights.sum()
        return normalized
