"""Steps in a stored history."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asv_adapter.analysis.comparison import Verdict
from asv_adapter.records import Series

FEWEST_TO_SCREEN = 100
SCREEN_SIGMAS = 4.2


def is_plainly_flat(values: Sequence[float]) -> bool:
    """Whether no stretch of a long history stands out from the noise, so step detection can be spared.

    asv charges 4 ln(n) mean deviations for a step, which takes a stretch over six standard errors
    out. Trying only lengths that double can make such a stretch look up to 1.4 times fainter.
    """
    if len(values) < FEWEST_TO_SCREEN:
        return False
    noise = 1.05 * np.median(np.abs(np.diff(values)))  # The standard deviation, were it normal.
    sums = np.concatenate([[0], np.cumsum(np.subtract(values, np.mean(values)))])
    lengths = (2**power for power in range(len(values).bit_length() - 1))
    # A stretch pulls the overall mean towards itself, hence the last factor.
    return all(
        np.abs(sums[n:] - sums[:-n]).max() <= SCREEN_SIGMAS * noise * (n * (1 - n / len(values))) ** 0.5
        for n in lengths
    )


class HistoryStep(NamedTuple):
    series: Series
    machine: str
    environment: str
    before: str
    """The last measured commit at the old level."""
    commits: Sequence[str]
    """Those that may have caused it, oldest first. The last is measured at the new level."""
    subject: str
    """Of the last of `commits`."""
    old: float
    new: float
    verdict: Verdict
    recovered: bool
    """Worse at the time, but undone since."""
    command: str | None
    """What would pin it to one commit. None when it is pinned."""
    edited: Sequence[str] = ()
    """The benchmark's own files that differ across the step. It is then put down to those."""

    @property
    def ratio(self) -> float | None:
        return self.new / self.old if self.old > 0 else None

    @property
    def is_regression(self) -> bool:
        return self.verdict is Verdict.WORSE and not self.recovered and not self.edited
