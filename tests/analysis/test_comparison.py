import numpy as np
import pytest

from asv_adapter.analysis.comparison import Comparison, Verdict, compare_interleaved, compare_stored
from asv_adapter.analysis.difference import Estimate
from asv_adapter.errors import Exit
from asv_adapter.records import Direction, Measurement, Status
from tests.analysis.simulation import TIME, compare, noise_factors


def exit_code(rows):
    return Comparison("old", "new", rows, []).exit_code


def test_a_hundred_unchanged_series_pass():
    assert sum(exit_code(compare(seed, [1] * 100)) is Exit.DONE for seed in range(20)) >= 19


@pytest.mark.parametrize(("factor", "rate"), [(1.2, 0.99), (1.1, 0.9)])
def test_a_slowdown_among_a_hundred_series_is_caught(factor, rate):
    """Series are judged apart, but for their number. So one run holds a hundred trials."""
    rows = [row for seed in range(3) for row in compare(seed, [factor] * 100)]
    assert np.mean([row.verdict is Verdict.WORSE for row in rows]) >= rate
    assert np.mean([row.ratio.low <= factor <= row.ratio.high for row in rows]) >= 0.95


@pytest.mark.parametrize("outliers", [0, 0.05])
def test_the_interval_holds_at_every_look(outliers):
    rng = np.random.default_rng(0)
    misses = 0
    for _ in range(200):
        differences = np.log(noise_factors(rng, 60, 0.05, outliers) / noise_factors(rng, 60, 0.05, outliers))
        looks = (Estimate.of(differences[:count]) for count in range(1, 61))
        misses += any(abs(look.center) > look.sequential_radius(0.05) for look in looks)
    assert misses <= 10


def test_only_unclear_series_are_sampled_further():
    clear, close = compare(0, [3, 1.07], outliers=0)
    assert clear.samples < 10 < close.samples


def constant(old, new, direction=Direction.LOWER, threshold=0.05):
    series = TIME._replace(direction=direction)

    def sample(side, methods):
        value = (old, new)[side]
        if isinstance(value, Status):
            return [Measurement(series, value, reason="why")]
        return [] if value is None else [Measurement(series, Status.OK, value)]

    return compare_interleaved(sample, lambda series: threshold)


@pytest.mark.parametrize(
    ("arguments", "verdict", "code"),
    [
        ((1, 2), "worse", 1),
        ((2, 1), "better", 0),
        ((2, 1, Direction.HIGHER), "worse", 1),
        ((1, 2, Direction.UNKNOWN), "changed", 0),
        ((100, 104), "same", 0),
        ((100, 104, Direction.LOWER, 0.01), "worse", 1),
        ((100, 101, Direction.LOWER, 0), "worse", 1),
        ((100, 100, Direction.LOWER, 0), "same", 0),
        ((0, 0), "same", 0),
        ((0, 1), "worse", 1),
        ((-2, -3), "better", 0),
        ((None, 1), "new", 2),
        ((1, None), "gone", 2),
        ((1, Status.SKIPPED), "gone", 2),
        ((Status.SKIPPED, Status.SKIPPED), "skipped", 2),
        ((1, Status.TIMEOUT), "failed", 3),
        ((Status.FAILED, 1), "failed", 3),
    ],
)
def test_verdicts_and_exit_codes(arguments, verdict, code):
    rows = constant(*arguments)
    assert ([row.verdict for row in rows], exit_code(rows)) == ([verdict], code)


def test_a_budget_ends_undecided():
    assert exit_code(compare(0, [1, 1], max_rounds=3)) is Exit.UNDECIDED


def stored(value, samples=(), **fields):
    return {TIME: Measurement(TIME, Status.OK, value, samples, **fields)}


def quartiles(value):
    return stored(value, statistics={"q_25": value * 0.99, "q_75": value * 1.01, "repeat": 10})


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (stored(1, [0.99, 1, 1.01]), stored(2, [1.99, 2, 2.01]), "worse"),
        (stored(1, [0.99, 1, 1.01]), stored(1, [0.99, 1, 1.01]), "same"),
        (stored(1, [0.5, 1, 2]), stored(1.2, [0.6, 1.2, 2.4]), "undecided"),
        (quartiles(2), quartiles(1), "better"),
        (stored(1), stored(2), "undecided"),
        (stored(1), stored(1), "same"),
        (stored(1), stored(float("inf")), "failed"),
        (stored(1, [1, 1], version="a"), stored(2, [2, 2], version="b"), "undecided"),
    ],
)
def test_stored_results(old, new, verdict):
    assert [row.verdict for row in compare_stored(old, new, lambda series: 0.05)] == [verdict]
