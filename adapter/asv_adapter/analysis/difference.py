"""Robust estimates of how far two sets of samples lie apart, with intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from asv_adapter.analysis.scale import Floats, Scale

TRIM = 6
"""One value in this many is set aside at each end."""
EFFECT_VARIANCE = 4.0
"""The squared effect, in standard deviations, for which the sequential interval is tuned."""


class Estimate(NamedTuple):
    center: float
    error: float
    freedom: float

    @classmethod
    def of(cls, values: Floats) -> "Estimate":
        """The trimmed mean, with Yuen's standard error."""
        ordered = np.sort(values)
        cut = len(ordered) // TRIM
        kept = ordered[cut : len(ordered) - cut]
        if len(kept) < 2:
            return cls(float(kept[0]), math.inf, 0)
        squares = np.clip(ordered, kept[0], kept[-1]).var() * len(ordered)
        return cls(float(kept.mean()), math.sqrt(squares / (len(kept) * (len(kept) - 1))), len(kept) - 1)

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference of independent estimates, with Welch's degrees of freedom."""
        error = math.hypot(self.error, other.error)
        freedom = min(self.freedom, other.freedom)
        if freedom and error:
            freedom = 1 / sum((part.error / error) ** 4 / part.freedom for part in (self, other))
        return Estimate(self.center - other.center, error, freedom)

    def radius(self, alpha: float) -> float:
        """Half the interval for one look at the data."""
        return -float(stdtrit(self.freedom, alpha / 2)) * self.error if self.freedom else math.inf

    def sequential_radius(self, alpha: float) -> float:
        """Half an interval that holds at every look at once.

        It keeps the centers against which the Bayesian t-test's Bayes factor is below 1/alpha. That
        factor is a martingale for normal noise of any size, so Ville's inequality bounds the error.
        """
        spread = 1 + (self.freedom + 1) * EFFECT_VARIANCE
        bound = (spread / alpha**2) ** (1 / (self.freedom + 1))
        if bound >= spread:
            return math.inf
        return math.sqrt(self.freedom * (bound - 1) / (1 - bound / spread)) * self.error


class Ratio(NamedTuple):
    """New over old, and its 95% interval where the samples give one."""

    value: float
    low: float | None = None
    high: float | None = None


def ratio_of(difference: Estimate, radius: float, scale: Scale, old: float) -> Ratio | None:
    """Turn a difference on `scale` back into a ratio. There is none to a zero or negative value."""
    if not 0 < old < math.inf:
        return None
    shifts = difference.center + np.array([0, -radius, radius])
    with np.errstate(over="ignore"):
        ratios = np.exp(shifts) if scale.linear_unit is None else 1 + shifts * scale.linear_unit / old
    finite = np.isfinite(ratios)
    return Ratio(*ratios[: 3 if finite.all() else 1].tolist()) if finite[0] else None


def paired(old: Sequence[float], new: Sequence[float]) -> tuple[Estimate, Scale]:
    """Samples taken side by side share the machine's speed, which their differences cancel."""
    scale = Scale.of([*old, *new])
    return Estimate.of(scale(new) - scale(old)), scale
