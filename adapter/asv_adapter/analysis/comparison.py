"""Verdicts on two commits, from interleaved samples or from stored ones."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import median
from typing import NamedTuple

from asv_adapter.analysis.difference import Estimate, Ratio, paired, ratio_of
from asv_adapter.analysis.scale import Scale
from asv_adapter.errors import Exit
from asv_adapter.records import Direction, Measurement, Series, Status

ALPHA = 0.05
"""The error of each series' interval."""
FALSE_ALARMS = 0.02
"""The chance of calling any series changed that is not, over all series and all looks."""
MAX_ROUNDS = 300
EDITED = "the benchmark's own code differs between the two"
IQR_TO_ERROR = 0.93
"""For normal noise, the median's standard error is this times IQR / sqrt(count)."""


class Verdict(StrEnum):
    """In the order of a report."""

    WORSE = "worse"
    FAILED = "failed"
    UNDECIDED = "undecided"
    CHANGED = "changed"
    BETTER = "better"
    NEW = "new"
    GONE = "gone"
    SKIPPED = "skipped"
    SAME = "same"


class Judgement(NamedTuple):
    series: Series
    verdict: Verdict
    old: float | None = None
    new: float | None = None
    ratio: Ratio | None = None
    samples: int = 0
    """On the side that has fewer."""
    reason: str = ""


class Comparison(NamedTuple):
    old: str
    new: str
    rows: list[Judgement]
    notes: list[str]
    executions: int = 0
    same_build: bool = False

    @property
    def exit_code(self) -> Exit:
        verdicts = {row.verdict for row in self.rows}
        if Verdict.WORSE in verdicts:
            return Exit.WORSE
        if Verdict.FAILED in verdicts:
            return Exit.FAILED
        if Verdict.UNDECIDED in verdicts:
            return Exit.UNDECIDED
        return Exit.DONE if verdicts & {Verdict.SAME, Verdict.BETTER, Verdict.CHANGED} else Exit.USAGE


Sampler = Callable[[int, Collection[str] | None], Iterable[Measurement]]
"""Executes the given methods, or all, once on the old (0) or the new (1) side."""
Thresholds = Callable[[Series], float]


def verdict_on_change(series: Series, rose: bool) -> Verdict:
    if series.direction is Direction.UNKNOWN:
        return Verdict.CHANGED
    return Verdict.WORSE if rose == (series.direction is Direction.LOWER) else Verdict.BETTER


def _decide(series: Series, shift: float, radius: float, joint_radius: float, threshold: float) -> Verdict:
    """No number of samples tells 4.99% from 5.01%, so the interval gets half a threshold of slack."""
    limit = math.log1p(threshold)
    size = abs(shift)
    if size > limit and size - joint_radius > limit / 2:
        return verdict_on_change(series, shift > 0)
    if size + radius <= limit or (size <= limit and radius <= limit / 2):
        return Verdict.SAME
    return Verdict.UNDECIDED


def incomparable(series: Series, old: Measurement | None, new: Measurement | None) -> Judgement | None:
    """The row of a series that lacks a value on either side."""
    before, after = (side.value if side else None for side in (old, new))
    if before is not None and after is not None:
        return None
    lacking = {name: side for name, side in (("old", old), ("new", new)) if side and side.value is None}
    reason = "; ".join(f"{name}: {side.reason or side.status}" for name, side in lacking.items())
    if any(side.status is not Status.SKIPPED for side in lacking.values()):
        verdict = Verdict.FAILED
    elif before is None:
        verdict = Verdict.SKIPPED if after is None else Verdict.NEW
    else:
        verdict = Verdict.GONE
    return Judgement(series, verdict, before, after, reason=reason)


@dataclass
class _Pairs:
    series: Series
    old: list[float] = field(default_factory=list)
    new: list[float] = field(default_factory=list)

    def assess(self, threshold: float, family: int) -> Judgement:
        difference, scale = paired(self.old, self.new)
        radius = difference.sequential_radius(ALPHA)
        joint_radius = difference.sequential_radius(FALSE_ALARMS / family)
        verdict = _decide(self.series, difference.center, radius, joint_radius, threshold)
        old, new = median(self.old), median(self.new)
        return Judgement(
            self.series, verdict, old, new, ratio_of(difference, radius, scale, old), len(self.old)
        )


def compare_interleaved(
    sample: Sampler,
    threshold: Thresholds,
    go_on: Callable[[int], bool] = lambda unclear: True,
    max_rounds: int = MAX_ROUNDS,
) -> list[Judgement]:
    """Sample both sides in turn. `go_on` hears how many series are unclear, and may end the run."""
    rows: dict[Series, Judgement] = {}
    unclear: dict[Series, _Pairs] = {}
    for done in range(max_rounds):
        methods = {series.method for series in unclear} if done else None
        old, new = ({found.series: found for found in sample(side, methods)} for side in (0, 1))
        unclear.update({series: _Pairs(series) for series in old | new if series not in rows})
        family = len(rows.keys() | unclear.keys())
        for series, pairs in unclear.items():
            before, after = old.get(series), new.get(series)
            if before and after and before.value is not None and after.value is not None:
                pairs.old.append(before.value)
                pairs.new.append(after.value)
                rows[series] = pairs.assess(threshold(series), family)
                if before.version != after.version:
                    rows[series] = rows[series]._replace(reason=EDITED)
                continue
            row = incomparable(series, before, after)
            # A series that both sides have reported is neither new nor gone when it misses a round.
            if row and (row.verdict is Verdict.FAILED or not pairs.old):
                rows[series] = row
        unclear = {
            series: pairs for series, pairs in unclear.items() if rows[series].verdict is Verdict.UNDECIDED
        }
        if not unclear or not go_on(len(unclear)):
            break
    return in_report_order(rows.values())


def compare_stored(
    old: Mapping[Series, Measurement], new: Mapping[Series, Measurement], threshold: Thresholds
) -> list[Judgement]:
    rows = []
    every = {**old, **new}
    for series in every:
        row = incomparable(series, old.get(series), new.get(series))
        rows.append(row or _stored_row(old[series], new[series], threshold(series), len(every)))
    return in_report_order(rows)


def _stored_row(old: Measurement, new: Measurement, threshold: float, family: int) -> Judgement:
    assert old.value is not None and new.value is not None
    count = min(len(side.samples) or int(side.statistics.get("repeat", 1)) for side in (old, new))
    row = Judgement(new.series, Verdict.UNDECIDED, old.value, new.value, samples=count)
    if old.version and new.version and old.version != new.version:
        return row._replace(reason=EDITED)
    if not (math.isfinite(old.value) and math.isfinite(new.value)):
        return row._replace(verdict=Verdict.FAILED, old=None, new=None, reason="a stored value is not finite")
    scale = Scale.of([old.value, new.value, *old.samples, *new.samples])
    difference = _stored_level(new, new.value, scale).minus(_stored_level(old, old.value, scale))
    radius = difference.radius(ALPHA)
    row = row._replace(ratio=ratio_of(difference, radius, scale, old.value))
    if count < 2 and old.value == new.value:
        return row._replace(verdict=Verdict.SAME)
    verdict = _decide(
        row.series, difference.center, radius, difference.radius(FALSE_ALARMS / family), threshold
    )
    return row._replace(verdict=verdict, reason="too few stored samples" * (verdict is Verdict.UNDECIDED))


def _stored_level(stored: Measurement, value: float, scale: Scale) -> Estimate:
    """Stock `asv run` keeps only quartiles, unless it is told to record samples."""
    known = stored.statistics
    if stored.samples or known.get("repeat", 0) < 2 or not {"q_25", "q_75"} <= known.keys():
        return Estimate.of(scale(stored.samples or [value]))
    center, low, high = scale([value, known["q_25"], known["q_75"]]).tolist()
    return Estimate(
        center, IQR_TO_ERROR * abs(high - low) / math.sqrt(known["repeat"]), (known["repeat"] - 1) / 2
    )


def compare_with_itself(measurements: Iterable[Measurement]) -> list[Judgement]:
    """Two commits with one build cannot differ, but their benchmarks can still fail."""
    return in_report_order(
        incomparable(found.series, found, found)
        or Judgement(found.series, Verdict.SAME, found.value, found.value, Ratio(1.0), len(found.samples))
        for found in measurements
    )


def in_report_order(rows: Iterable[Judgement]) -> list[Judgement]:
    return sorted(rows, key=lambda row: (list(Verdict).index(row.verdict), row.series))
