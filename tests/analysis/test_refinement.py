import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asv_adapter.analysis.refinement import next_commits


def sweep(count, measure):
    measured = {}
    while positions := next_commits(count, measured):
        assert all(0 <= position < count and position not in measured for position in positions)
        measured.update({position: measure(position) for position in positions})
    return measured


def noisy_history(seed, flat_series, samples):
    """Three steps of 20 to 30%, either way. The 2% noise is between commits, so samples hide it."""
    rng = np.random.default_rng(seed)
    steps = rng.choice(np.arange(1, 256), 3, replace=False)
    levels = np.exp(rng.normal(0, 0.02, (256, 1 + flat_series)))
    for step in steps:
        levels[step:, 0] *= 1 + rng.choice([-1, 1]) * rng.uniform(0.2, 0.3)
    measured = sweep(256, lambda at: {name: [level] * samples for name, level in enumerate(levels[at])})
    return sorted(steps), measured


@pytest.mark.parametrize(("flat_series", "samples", "runs"), [(0, 1, 200), (0, 5, 50), (300, 1, 12)])
def test_three_steps_are_pinned_in_a_quarter_of_the_commits(flat_series, samples, runs):
    pinned = []
    for seed in range(runs):
        steps, measured = noisy_history(seed, flat_series, samples)
        assert len(measured) <= 64
        if min(np.diff(steps)) > 11:  # Closer steps can undo each other between two grid points.
            pinned.append(all({step - 1, step} <= measured.keys() for step in steps))
    assert np.mean(pinned) >= 0.98


def test_a_flat_exact_history_needs_only_the_grid():
    assert len(sweep(256, lambda at: {"zero": [0.0], "count": [7.0]})) == 25


def test_a_step_among_failures_is_narrowed_to_them():
    measured = sweep(256, lambda at: {} if 100 <= at < 104 else {"a": [1.0 if at < 102 else 2.0]})
    assert set(range(99, 105)) <= measured.keys()
    assert len(measured) < 40


def test_a_step_beside_a_failing_start_is_found():
    measured = sweep(256, lambda at: {} if at < 3 else {"a": [1.0 if at < 6 else 2.0]})
    assert {5, 6} <= measured.keys()


@given(st.lists(st.one_of(st.none(), st.floats(-1e9, 1e9), st.just(float("nan"))), max_size=60))
def test_any_history_ends_with_both_ends_measured(values):
    measured = sweep(len(values), lambda at: {} if values[at] is None else {"a": [values[at]]})
    assert not values or {0, len(values) - 1} <= measured.keys()
