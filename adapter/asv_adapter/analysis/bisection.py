"""Finds every commit of a range that changed the selected series."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from asv_adapter.analysis.difference import Ratio
from asv_adapter.analysis.search import Search, Step, confirm
from asv_adapter.analysis.trials import Observation, OutOfBudget, Pairs, Sampler, Trials
from asv_adapter.errors import Exit
from asv_adapter.records import Series

FALSE_STARTS = 0.1
"""The chance of searching a flat range. It costs only time, since confirmation is independent."""
FEWEST_ROUNDS = 4
SETTLED_ROUNDS = 9
NEGLIGIBLE = 0.1
"""No samples are spent to rule out a second step below this part of the first."""


class Change(NamedTuple):
    """How one series differs between two commits. A timeout is an infinite value."""

    series: Series
    old: float
    new: float
    ratio: Ratio | None
    rose: bool

    @classmethod
    def of(cls, series: Series, pairs: Pairs) -> "Change":
        return cls(series, median(pairs.old), median(pairs.new), pairs.ratio, pairs.difference.center > 0)


@dataclass
class Culprit:
    parent: str
    commits: Sequence[str]
    """Oldest first. There are several only where all but the last could not be measured."""
    confidence: float
    changes: list[Change]
    merges: Sequence[str] = ()
    """The merges that brought it into the range, outermost first."""


class Slope(NamedTuple):
    """A stretch whose ends differ, with no commit that can be told from its parent."""

    old: str
    new: str
    change: Change


@dataclass
class Bisection:
    commits: Sequence[str]
    """From the good commit to the bad one."""
    ends: list[Change] = field(default_factory=list)
    unchanged: dict[Series, float] = field(default_factory=dict)
    """Each with the smallest relative change that the samples would have shown."""
    unmeasured: list[Series] = field(default_factory=list)
    culprits: list[Culprit] = field(default_factory=list)
    slopes: list[Slope] = field(default_factory=list)
    suspects: list[str] = field(default_factory=list)
    out_of_budget: bool = False
    same_build: bool = False
    observations: Sequence[Observation] = ()

    @property
    def changes_named(self) -> int:
        return sum(len(culprit.changes) for culprit in self.culprits)

    @property
    def verdict(self) -> str:
        if self.culprits and not self.out_of_budget:
            return "found"
        return "undecided" if self.out_of_budget or self.slopes or self.suspects else "no-change"

    @property
    def exit_code(self) -> Exit:
        if self.verdict != "undecided":
            return Exit.DONE
        return Exit.UNDECIDED if self.out_of_budget or self.ends or self.unchanged else Exit.FAILED


class Bisector:
    def __init__(
        self,
        sampler: Sampler,
        threshold: Callable[[Series], float],
        branches: Callable[[str, str], Sequence[Sequence[str]]] = lambda parent, commit: (),
        narrowed: Callable[[Series, Sequence[str]], None] = lambda series, suspects: None,
    ) -> None:
        """`branches` gives the lines that a commit merged into `parent`, each from its fork point."""
        self._trials = Trials(sampler)
        self._threshold, self._branches, self._narrowed = threshold, branches, narrowed
        self._open: list[Sequence[str]] = []
        """The suspects of each search that is under way or still to come."""

    def run(self, commits: Sequence[str]) -> Bisection:
        self._found = found = Bisection(commits, observations=self._trials.observations)
        self._open = [commits[1:]]
        try:
            self._run(commits)
        except OutOfBudget:
            found.out_of_budget = True
            found.suspects = list(dict.fromkeys(commit for stretch in self._open for commit in stretch))
        order = {commit: index for index, commit in enumerate(commits)}
        found.culprits.sort(key=lambda culprit: order.get([*culprit.merges, *culprit.commits][0], 0))
        return found

    def _run(self, commits: Sequence[str]) -> None:
        found = self._found
        low, old = self._first_working(commits[:-1])
        skipped, new = self._first_working(commits[:low:-1])
        working = commits[low : len(commits) - skipped]
        shared = [series for series in old.values if series in new.values]
        found.unmeasured = [series for series in {**old.values, **new.values} if series not in shared]
        if not shared:
            found.suspects = list(commits[1:])
            return
        self._trials.add_round(old, new)
        found.same_build = self._trials.same_build(old.commit, new.commit)
        changed = []
        for series in shared:
            ends, differ = self._test(working, series, FALSE_STARTS / len(shared), self._limit(series))
            if ends and differ:
                changed.append((series, ends))
                found.ends.append(Change.of(series, ends))
            else:
                self._record_unchanged(series, ends)
        changed.sort(key=lambda pair: pair[1].noise / pair[1].size)
        for index, (series, ends) in enumerate(changed):
            self._open = [working[1:]] * (index + 1 < len(changed))
            if again := self._explain(working, series, ends, min(self._limit(series), ends.size) / 2, ()):
                self._record_unchanged(series, again)
                found.ends = [change for change in found.ends if change.series != series]
        if not found.culprits and not found.suspects:
            found.suspects = [*commits[1 : low + 1], *commits[len(commits) - skipped :]]

    def _first_working(self, commits: Sequence[str]) -> tuple[int, Observation]:
        """Move in from an end that fails, in growing strides."""
        offset = 0
        while not (found := self._trials.observe(commits[offset], None)).values:
            if 2 * offset + 1 >= len(commits):
                return 0, found
            offset = 2 * offset + 1
        return offset, found

    def _limit(self, series: Series) -> float:
        return math.log1p(self._threshold(series))

    def _record_unchanged(self, series: Series, pairs: Pairs | None) -> None:
        if self._found.same_build:
            self._found.unchanged[series] = 0.0
        elif pairs and len(pairs.old) >= FEWEST_ROUNDS:
            self._found.unchanged[series] = math.expm1(min(pairs.size + pairs.difference.radius(0.05), 700))
        else:
            self._found.unmeasured.append(series)
            self._found.suspects = list(self._found.commits[1:])

    def _test(
        self, commits: Sequence[str], series: Series, alpha: float, limit: float
    ) -> tuple[Pairs | None, bool]:
        """Sample the ends until they differ, or lie within `limit` of each other."""
        pairs = None
        if len(commits) > 1 and not self._trials.same_build(commits[0], commits[-1]):
            for pairs in self._trials.sample_pairs(commits[0], commits[-1], series):
                if len(pairs.old) >= FEWEST_ROUNDS:
                    if pairs.size > pairs.difference.sequential_radius(alpha):
                        return pairs, not self._trials.same_build(commits[0], commits[-1])
                    if pairs.size + pairs.difference.sequential_radius(max(alpha, FALSE_STARTS)) <= limit:
                        break
        return pairs, False

    def _explain(
        self, commits: Sequence[str], series: Series, ends: Pairs, floor: float, merges: Sequence[str]
    ) -> Pairs | None:
        """Account for the difference of the ends, in steps of at least `floor`, or as a slope.

        Where fresh samples show that the difference was chance, give those.
        """
        found = self._found
        named, slopes = found.changes_named, len(found.slopes)
        self._open.append(commits[1:])
        step = self._known_step(commits, series, ends) or self._search(commits, series, ends)
        if isinstance(step, Step):
            pairs, more = step.pairs, False
            if step.high - step.low < len(commits) - 1:
                ends, pairs, more = self._weigh_remainder(series, ends, pairs, floor)
            parts = [commits[: step.low + 1], commits[step.high :]] if more else []
            self._open[-1:] = [part[1:] for part in reversed(parts)]
            if pairs.size >= floor or not more:
                self._blame(
                    commits[step.low : step.high + 1], series, step._replace(pairs=pairs), floor, merges
                )
        else:
            # Halves of a faint slope would only be fainter.
            faint = len(commits) < len(found.commits) and not merges and ends.size < 3 * ends.noise
            parts = [] if faint or step == len(commits) - 1 else [commits[: step + 1], commits[step:]]
            self._open[-1:] = [part[1:] for part in reversed(parts)]
        # Ruling out a change far below the noise would cost more than the whole search.
        limit = max(2 * floor, min(1.3 * ends.noise, 3 * floor), ends.noise / 2)
        for part in parts:
            part_ends, differ = self._test(part, series, FALSE_STARTS / 2, limit)
            self._open.pop()
            if part_ends and differ and part_ends.size >= floor * (1 if isinstance(step, Step) else 2):
                self._explain(part, series, part_ends, floor, merges)
        if found.changes_named > named:
            return None
        self._open.append(commits[1:])
        again, differ = self._test(commits, series, FALSE_STARTS / 2, 2 * floor)
        self._open.pop()
        if again and not differ:
            return again
        found.slopes[slopes:] = [Slope(commits[0], commits[-1], Change.of(series, again or ends))]
        return None

    def _weigh_remainder(
        self, series: Series, ends: Pairs, step: Pairs, floor: float
    ) -> tuple[Pairs, Pairs, bool]:
        """Sharpen both differences until it is clear whether the step explains the whole."""
        both = [ends, step]
        while True:
            rest = both[0].difference.minus(both[1].difference)
            size, noise = abs(rest.center), min(pairs.noise for pairs in both)
            vaguer = int(both[1].difference.error > both[0].difference.error)
            if size > max(1.5 * floor, rest.radius(0.002)):
                return both[0], both[1], True
            is_small = size < min(1.5 * max(floor, rest.error), max(2.5 * floor, noise))
            is_settled = is_small and len(both[vaguer].old) >= SETTLED_ROUNDS
            if is_settled or size + rest.radius(0.05) <= max(2 * floor, NEGLIGIBLE * step.size):
                return both[0], both[1], False
            longer = self._trials.extend(both[vaguer], series)
            if longer is None:
                return both[0], both[1], size > max(2 * floor, rest.radius(0.05))
            both[vaguer] = longer

    def _search(self, commits: Sequence[str], series: Series, ends: Pairs) -> Step | int:
        def narrowed(suspects: Sequence[str]) -> None:
            self._open[-1] = suspects
            self._narrowed(series, suspects)

        return Search(self._trials, commits, series, ends).run(narrowed)

    def _known_step(self, commits: Sequence[str], series: Series, ends: Pairs) -> Step | None:
        """A commit that moved another series is the first suspect for this one."""
        for culprit in self._found.culprits:
            for commit in (*culprit.merges, culprit.commits[-1]):
                if commit in commits[1:] and all(change.series != series for change in culprit.changes):
                    high = commits.index(commit)
                    low = commits.index(culprit.parent) if culprit.parent in commits else high - 1
                    low = high - 1 if commit in culprit.merges else low
                    pairs, confidence = confirm(self._trials, commits[low], commit, series, ends, 0.5)
                    if pairs and confidence:
                        return Step(low, high, pairs, confidence)
        return None

    def _blame(
        self, commits: Sequence[str], series: Series, step: Step, floor: float, merges: Sequence[str]
    ) -> None:
        """Go on into a merged branch that shows the change, or else name the commit itself."""
        parent, commit = commits[0], commits[-1]
        named = self._found.changes_named
        self._open.append(commits[1:])
        for branch in self._branches(parent, commit) if len(commits) == 2 else ():
            pairs, differ = self._test(branch, series, FALSE_STARTS, step.pairs.size / 2)
            if pairs and differ and pairs.difference.center / step.pairs.difference.center > 0.5:
                self._open[-1] = ()
                self._explain(branch, series, pairs, floor, (*merges, commit))
        self._open.pop()
        if self._found.changes_named > named:
            return
        change = Change.of(series, step.pairs)
        for culprit in self._found.culprits:
            if culprit.commits == commits[1:]:
                culprit.changes.append(change)
                return
        self._found.culprits.append(Culprit(parent, commits[1:], step.confidence, [change], merges))
