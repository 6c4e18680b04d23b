"""Chooses the commits of an adaptive sweep: a coarse grid, then the gaps that hold a step.

It cannot see a change that is undone between two grid points, nor one within the noise.
"""

import math
import statistics
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import stdtrit

from asv_adapter.analysis.scale import Floats, Scale

SMALLEST_GRID = 25
"""Fewer points would say too little about the noise between commits."""
SMALLEST_STEP = 0.02
FALSE_LEADS = 0.3
"""How many gaps noise alone is expected to open, over all series together."""
WINDOW = 3


def next_commits(count: int, measured: Mapping[int, Mapping[Hashable, Sequence[float]]]) -> list[int]:
    """The positions in `range(count)` to measure next; none when each step lies between neighbours.

    `measured` holds each series' samples by position, and an empty mapping for a failed commit.
    """
    done = sorted(measured)
    if missing := _grid_gaps(count, done):
        return missing
    histories: dict[Hashable, dict[int, float]] = defaultdict(dict)
    for position in done:
        for series, samples in measured[position].items():
            if finite := [sample for sample in samples if math.isfinite(sample)]:
                histories[series][position] = statistics.median(finite)
    gaps = _failed_margins(done, [position for position in done if measured[position]])
    for history in histories.values():
        positions, values = list(history), list(history.values())
        steps = _steps(Scale.of(values)(values), len(histories))
        gaps.update((positions[index], positions[index + 1]) for index in steps)
    middles = (_widest_opening(done[bisect_left(done, low) : bisect_right(done, high)]) for low, high in gaps)
    return sorted({middle for middle in middles if middle is not None})


def _grid_gaps(count: int, done: Sequence[int]) -> list[int]:
    size = min(count, max(SMALLEST_GRID, round(1.5 * math.sqrt(count))))
    return sorted({round(point) for point in np.linspace(0, count - 1, size).tolist()} - set(done))


def _failed_margins(done: Sequence[int], working: Sequence[int]) -> set[tuple[int, int]]:
    """Where the range begins or ends with failures, a step could hide beside them."""
    if not working:
        return set()
    return {(low, high) for low, high in pairwise(done) if high == working[0] or low == working[-1]}


def _widest_opening(done: Sequence[int]) -> int | None:
    low, high = max(pairwise(done), key=lambda pair: pair[1] - pair[0])
    return (low + high) // 2 if high - low > 1 else None


def _steps(levels: Floats, series_count: int) -> list[int]:
    """The indices after which the level moves by more than the noise between commits."""
    jumps = np.diff(levels)
    sizes = np.abs(jumps)
    if len(jumps) < 2 * WINDOW:
        return [int(index) for index in np.flatnonzero(sizes > SMALLEST_STEP)]
    ordinary = sizes[sizes <= 5 * np.median(sizes)]
    noise = math.sqrt(np.mean(ordinary**2))
    # Successive differences overlap, so each is worth only part of a degree of freedom.
    limit = -stdtrit(0.6 * len(ordinary), FALSE_LEADS / (2 * len(jumps) * series_count)) * noise
    # A lasting step also shows in the means on either side, which are less noisy than one jump.
    means = np.convolve(np.pad(levels, WINDOW - 1, mode="symmetric"), np.ones(WINDOW) / WINDOW, "valid")
    shifts = (means[WINDOW:] - means[:-WINDOW]) * np.sign(jumps)
    lasting = (shifts > limit / math.sqrt(WINDOW)) & (sizes > np.maximum(shifts / 2, 2 * noise))
    return [int(index) for index in np.flatnonzero(((sizes > limit) | lasting) & (sizes > SMALLEST_STEP))]
