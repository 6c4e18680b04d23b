"""Finds the steps of a stored history, with asv's step detection."""

import math
import os
import re
import shlex
import sys
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from asv import step_detect

from asv_adapter.analysis.comparison import Verdict, verdict_on_change
from asv_adapter.analysis.history import HistoryStep, is_plainly_flat
from asv_adapter.changes.history import StoredHistory
from asv_adapter.errors import UserError
from asv_adapter.project.project import Project
from asv_adapter.records import Direction, Series
from asv_adapter.report import cells
from asv_adapter.series.summaries import LARGEST
from asv_adapter.store.result import StoredResult

POINTS_WORTH_A_POOL = 20_000
Host = tuple[str, str]
"""A machine and an environment."""


class Points:
    """One series on one host, in arrays because a long history has millions."""

    def __init__(self) -> None:
        self.commits: list[str] = []
        self.values, self.widths = array("d"), array("d")
        """A value is NaN where the benchmark failed or was skipped. Its width is a measure of its noise."""

    def along(
        self, places: Mapping[str, int], first: int
    ) -> tuple[list[int], "array[float]", "array[float]"]:
        """The places on a line that it has points for, from `first` on, with their values and widths."""
        order = sorted(
            (places[commit], n) for n, commit in enumerate(self.commits) if places.get(commit, -1) >= first
        )
        values, widths = (array("d", [column[n] for _, n in order]) for column in (self.values, self.widths))
        return [place for place, _ in order], values, widths


class Curve(NamedTuple):
    values: Sequence[float]
    widths: Sequence[float]
    direction: Direction
    threshold: float


class Jump(NamedTuple):
    before: int
    after: int
    old: float
    new: float
    stands: bool


def find_steps(history: StoredHistory) -> list[HistoryStep]:
    project = history.project
    points, unbuildable = _read(history)
    lines = [project.git.history(branch) for branch in project.branches]
    measured = {commit for known in points.values() for commit in known.commits}
    if not measured:
        raise UserError(
            f"{project.results_dir} holds no such results. Check -b, -m and -E, "
            "or fill it with `asv-adapter run`."
        )
    if elsewhere := len(measured.difference(*lines)):
        branches = ", ".join(project.branches)
        print(
            f"Left out: {cells.counted(elsewhere, 'commit')} off the first-parent line of {branches}.",
            file=sys.stderr,
        )
    if deleted := {series.method for _, series in points if history.reader.is_deleted(series.method)}:
        print(
            f"Left out: {cells.counted(len(deleted), 'benchmark')} that the working tree no longer has.",
            file=sys.stderr,
        )
        points = {key: known for key, known in points.items() if key[1].method not in deleted}
    jobs, curves = [], []
    for line in lines:
        places = {commit: place for place, commit in enumerate(line)}
        for (host, series), known in points.items():
            own, values, widths = known.along(places, _first_place(project, series, line))
            curve = Curve(values, widths, series.direction, _threshold(project, series))
            if len(own) > 1 and _may_step(curve):
                jobs.append((line, array("i", own), host, series))
                curves.append(curve)
    hosts, subject = {host for host, _ in points}, cache(project.git.subject)

    @lru_cache(maxsize=16)
    def result(commit: str, host: Host) -> StoredResult:
        return next(r for r in history.results({commit}) if (r.origin.machine, r.origin.environment) == host)

    found = [(job, jump) for job, jumps in zip(jobs, _detect_all(curves), strict=True) for jump in jumps]
    steps = {}
    # In order of place, so that the results around one are read once.
    for (line, own_places, host, series), jump in sorted(
        found, key=lambda pair: (pair[0][2], pair[0][1][pair[1].after])
    ):
        before, *commits = line[own_places[jump.before] : own_places[jump.after] + 1]
        edited = history.edited_files(series.method, result(before, host), result(commits[-1], host))
        is_pinned = set(commits) <= {*points[host, series].commits, *unbuildable[host]}
        command = None if is_pinned else _bisect_command(before, commits[-1], series, host, hosts)
        verdict = verdict_on_change(series, jump.new > jump.old)
        recovered = verdict is Verdict.WORSE and not jump.stands
        steps[host, series, before, commits[-1]] = HistoryStep(
            series,
            *host,
            before,
            commits,
            subject(commits[-1]),
            jump.old,
            jump.new,
            verdict,
            recovered,
            command,
            edited,
        )
    return sorted(steps.values(), key=lambda step: (not step.is_regression, step.series))


def _read(history: StoredHistory) -> tuple[dict[tuple[Host, Series], Points], dict[Host, set[str]]]:
    points: dict[Host, dict[Series, Points | None]] = defaultdict(dict)
    unbuildable: dict[Host, set[str]] = defaultdict(set)
    for result in history.results():
        commit, host = result.origin.commit, (result.origin.machine, result.origin.environment)
        if result.build_failure:
            unbuildable[host].add(commit)
        own = points[host]
        for series, status, value, samples, _, outdated, reason, spread, _, in_runs in result.measurements:
            if series not in own:
                own[series] = Points() if history.series(series) else None
            if (known := own[series]) and not outdated and (value is not None or reason or status.is_failure):
                known.commits.append(commit)
                # An infinite value would take all memory in asv's step detection.
                known.values.append(value if value is not None and abs(value) < LARGEST else math.nan)
                # asv weighs by its 99% interval. That is slow to compute, and for few samples is their range.
                is_few = in_runs and 0 < len(samples) <= 10
                known.widths.append(
                    max(samples) - min(samples)
                    if is_few
                    else abs(spread.get("ci_99_b", 0) - spread.get("ci_99_a", 0))
                )
    series_points = (
        (host, history.series(stored), known) for host, own in points.items() for stored, known in own.items()
    )
    return {
        (host, series): known for host, series, known in series_points if series and known and known.commits
    }, unbuildable


def _matching(project: Project, key: str, series: Series) -> Iterator[object]:
    """The values of one of asv's settings whose regex fits the series."""
    try:
        for pattern, value in project.conf.get(key, {}).items():
            if re.match(pattern, series.method) or re.match(pattern, series.title):
                yield value
    except (re.error, AttributeError) as error:
        raise UserError(
            f'{project.path.name}: "{key}" is unusable ({error}). Map regular expressions to values.'
        ) from None


def _threshold(project: Project, series: Series) -> float:
    of_asv = [
        value
        for value in _matching(project, "regressions_thresholds", series)
        if isinstance(value, int | float)
    ]
    is_ours = project.settings.setting("threshold", series) is not None or not of_asv
    return project.settings.threshold(series) if is_ours else max(of_asv)


def _first_place(project: Project, series: Series, line: Sequence[str]) -> int:
    names = list(_matching(project, "regressions_first_commits", series))
    commits = (project.git.resolve(str(name)) for name in names)
    return len(line) if None in names else max((line.index(c) for c in commits if c in line), default=0)


def _detect_all(curves: Sequence[Curve]) -> list[list[Jump]]:
    if sum(len(curve.values) for curve in curves) < POINTS_WORTH_A_POOL:
        return list(map(_detect, curves))
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return list(pool.map(_detect, curves, chunksize=8))


def _may_step(curve: Curve) -> bool:
    known = [value for value in curve.values if value == value]
    return bool(known) and _is_beyond(min(known), max(known), curve.threshold) and not is_plainly_flat(known)


def _detect(curve: Curve) -> list[Jump]:
    known = [value for value in curve.values if value == value]

    def as_cost(value: float) -> float:
        """asv takes lower to be better. This is its own inverse."""
        if curve.direction is not Direction.HIGHER:
            return value
        return 1 / value if has_reciprocals else -value

    has_reciprocals = min(known) > 1e-100
    costs = [as_cost(value) if value == value else None for value in curve.values]
    levels = step_detect.detect_steps(
        costs, [2 / width if 0 < width < math.inf else None for width in curve.widths]
    )
    standing = {before for before, *_ in step_detect.detect_regressions(levels, curve.threshold)[2] or ()}
    jumps = (
        Jump(end - 1, start, as_cost(old), as_cost(new), end - 1 in standing)
        for (_, end, old, *_), (start, _, new, *_) in pairwise(levels)
    )
    return [jump for jump in jumps if _is_beyond(jump.old, jump.new, curve.threshold)]


def _is_beyond(first: float, second: float, threshold: float) -> bool:
    return abs(first - second) > threshold * min(abs(first), abs(second))


def _bisect_command(good: str, bad: str, series: Series, host: Host, hosts: set[Host]) -> str:
    words = [
        "asv-adapter",
        "bisect",
        f"{cells.short(good)}..{cells.short(bad)}",
        "-b",
        f"^{re.escape(series.title)}$",
    ]
    if len({environment for _, environment in hosts}) > 1:
        words += ["-E", host[1]]
    return shlex.join(words)
