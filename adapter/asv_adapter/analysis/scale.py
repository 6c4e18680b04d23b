"""The scale on which a series' changes are relative, and its noise is about constant."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

TIMEOUT_FACTOR = 4.0
"""A timeout has no value, so it stands in as this many times the slowest sample."""


class Scale(NamedTuple):
    """Logarithms, or fractions of a typical value where a series reaches zero or below."""

    linear_unit: float | None
    lowest: float
    highest: float

    @classmethod
    def of(cls, values: Iterable[float]) -> "Scale":
        finite = [value for value in values if math.isfinite(value)] or [1.0]
        low, high = min(finite), max(finite)
        if low > 0:
            return cls(None, low / TIMEOUT_FACTOR, high * TIMEOUT_FACTOR)
        unit = float(np.median([abs(value) for value in finite if value] or [1.0]))
        return cls(unit, low - TIMEOUT_FACTOR * unit, high + TIMEOUT_FACTOR * unit)

    def __call__(self, values: ArrayLike) -> Floats:
        """Infinities (timeouts), and zeros that turn up on a log scale, land beyond the rest."""
        array = np.asarray(values, dtype=float)
        array = np.where(array == math.inf, self.highest, array)
        if self.linear_unit is None:
            return np.log(np.where(array > 0, array, self.lowest))
        return np.where(array == -math.inf, self.lowest, array) / self.linear_unit
