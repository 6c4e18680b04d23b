"""Steps in a stored history."""

from collections.abc import Sequence
from typing import NamedTuple

from asv_adapter.analysis.comparison import Verdict
from asv_adapter.records import Series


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

    @property
    def ratio(self) -> float | None:
        return self.new / self.old if self.old > 0 else None

    @property
    def is_regression(self) -> bool:
        return self.verdict is Verdict.WORSE and not self.recovered
