"""Finds the steps of a stored history, with asv's step detection."""

import math
import os
import re
import shlex
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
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
from asv_adapter.series.translation import LARGEST

POINTS_WORTH_A_POOL = 20_000
Host = tuple[str, str]
"""A machine and an environment."""
Points = dict[str, tuple[float | None, float | None]]
"""Value and weight, by commit. No value means that the benchmark failed or was skipped."""


class Curve(NamedTuple):
    values: Sequence[float | None]
    weights: Sequence[float | None]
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
    measured = {commit for known in points.values() for commit in known}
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
    jobs, curves = [], []
    for line in lines:
        places = [place for place, commit in enumerate(line) if commit in measured]
        for (host, series), known in points.items():
            first = _first_place(project, series, line)
            own = [place for place in places if place >= first and line[place] in known]
            if len(own) > 1:
                values, weights = zip(*(known[line[place]] for place in own), strict=True)
                jobs.append((line, own, host, series))
                curves.append(Curve(values, weights, series.direction, _threshold(project, series)))
    hosts, subject = {host for host, _ in points}, cache(project.git.subject)
    steps = {}
    for (line, own, host, series), jumps in zip(jobs, _detect_all(curves), strict=True):
        for jump in jumps:
            before, *commits = line[own[jump.before] : own[jump.after] + 1]
            is_pinned = all(
                commit in points[host, series] or commit in unbuildable[host] for commit in commits
            )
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
            )
    return sorted(steps.values(), key=lambda step: (not step.is_regression, step.series))


def _read(history: StoredHistory) -> tuple[dict[tuple[Host, Series], Points], dict[Host, set[str]]]:
    points: dict[tuple[Host, Series], Points] = defaultdict(dict)
    unbuildable: dict[Host, set[str]] = defaultdict(set)
    for result in history.results(values_only=True):
        commit, host = result.origin.commit, (result.origin.machine, result.origin.environment)
        if result.build_failure:
            unbuildable[host].add(commit)
        for found in result.measurements:
            series, value = history.series(found.series), found.value
            if (
                series
                and not found.outdated
                and (value is not None or found.reason or found.status.is_failure)
            ):
                # asv's weight. An infinite value would take all memory in its step detection.
                width = abs(found.statistics.get("ci_99_b", 0) - found.statistics.get("ci_99_a", 0))
                is_usable = value is not None and abs(value) < LARGEST
                points[host, series][commit] = (
                    value if is_usable else None,
                    2 / width if 0 < width < math.inf else None,
                )
    return points, unbuildable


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


def _detect(curve: Curve) -> list[Jump]:
    known = [value for value in curve.values if value is not None]
    if not known or not _is_beyond(min(known), max(known), curve.threshold) or is_plainly_flat(known):
        return []

    def as_cost(value: float) -> float:
        """asv takes lower to be better. This is its own inverse."""
        if curve.direction is not Direction.HIGHER:
            return value
        return 1 / value if has_reciprocals else -value

    has_reciprocals = min(known) > 1e-100
    levels = step_detect.detect_steps([value and as_cost(value) for value in curve.values], curve.weights)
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
