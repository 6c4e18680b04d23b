import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asv_adapter.records import Direction
from tests.analysis.simulation import TIME, Machine, blamed, steps

EXACT = {"noise": 0, "outliers": 0}
RATE = TIME._replace(quantity="throughput", direction=Direction.HIGHER)
OTHER = TIME._replace(name="other", method="suite.Bench.other")


def trials(runs, factor=1.1, **options):
    for seed in range(runs):
        culprit = 1 + seed * 37 % 128
        machine = Machine(seed, steps({culprit: factor}), **options)
        yield culprit, machine, machine.bisect()


def test_a_tenth_is_found_through_noise_and_outliers():
    runs = list(trials(200))
    assert np.mean([blamed(found) == [[culprit]] for culprit, _, found in runs]) >= 0.95
    assert np.mean([machine.executions for _, machine, _ in runs]) <= 90
    assert np.mean([len(machine.built) for _, machine, _ in runs]) <= 13
    ratios = [culprit.changes[0].ratio for _, _, found in runs for culprit in found.culprits]
    assert np.mean([ratio.low <= 1.1 <= ratio.high for ratio in ratios]) >= 0.9


def test_a_drifting_machine_is_not_blamed_on_a_commit():
    assert np.mean([blamed(found) == [[culprit]] for culprit, _, found in trials(60, drift=0.03)]) >= 0.9


@pytest.mark.parametrize("drift", [0, 0.03])
def test_a_flat_history_has_no_culprit(drift):
    runs = [found for _, _, found in trials(150, factor=1, drift=drift)]
    assert np.mean([bool(found.culprits) for found in runs]) <= 0.02
    assert np.mean([found.verdict == "no-change" for found in runs]) >= 0.97
    assert 0.02 < np.median([found.unchanged[TIME] for found in runs if found.unchanged]) < 0.06


def test_confidence_is_not_overstated_where_the_search_is_hard():
    named = [
        (culprit.confidence, list(culprit.commits) == [truth])
        for truth, _, found in trials(80, factor=1.07, drift=0.03)
        for culprit in found.culprits
    ]
    expected = sum(1 - confidence for confidence, _ in named)
    assert len(named) > 60
    assert sum(not right for _, right in named) <= expected + 2 * math.sqrt(expected)


def test_dearer_builds_are_made_less_often():
    cheap, dear = (sum(len(run[1].built) for run in trials(30, build_s=cost)) for cost in (0, 100))
    assert dear < cheap


@given(st.integers(1, 300), st.floats(0, 1), st.sampled_from([(100, 101), (5, 2), (0, 3), (3, 0), (-2, -1)]))
def test_an_exact_step_is_found_anywhere(count, where, levels):
    culprit = 1 + round(where * (count - 1))
    machine = Machine(0, lambda commit: levels[commit >= culprit], **EXACT)
    found = machine.bisect(count)
    assert blamed(found) == [[culprit]]
    assert machine.executions <= 32
    ratio = found.culprits[0].changes[0].ratio
    assert ratio.value == pytest.approx(levels[1] / levels[0]) if levels[0] > 0 else ratio is None


@pytest.mark.parametrize("factors", [{20: 1.2, 90: 1.2}, {20: 1.5, 90: 0.85}, {1: 0.7, 64: 0.8, 128: 0.75}])
def test_several_steps(factors):
    runs = [Machine(seed, steps(factors), noise=0.02).bisect() for seed in range(20)]
    assert sum(blamed(found) == [[at] for at in factors] for found in runs) >= 18


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_slope_is_called_one(noise):
    found = Machine(0, lambda commit: 1.002**commit, noise=noise, outliers=0).bisect()
    assert (found.verdict, found.culprits) == ("undecided", [])
    assert [(slope.old, slope.new) for slope in found.slopes] == [(0, 128)]


def test_series_share_a_culprit_or_have_their_own():
    flat = OTHER._replace(name="flat")

    def truth(commit):
        slow = steps({40: 1.5})(commit)
        return {TIME: slow, RATE: 1 / slow, OTHER: steps({99: 0.5})(commit), flat: 1.0}

    found = Machine(0, truth, noise=0.01, outliers=0).bisect()
    assert blamed(found) == [[40], [99]]
    assert [{change.series for change in culprit.changes} for culprit in found.culprits] == [
        {TIME, RATE},
        {OTHER},
    ]
    assert list(found.unchanged) == [flat]


@pytest.mark.parametrize(
    ("broken", "expected"),
    [(range(38, 42), [38, 39, 40, 41, 42]), (range(50, 120), [40]), ([0, 1, 127, 128], [40])],
)
def test_broken_commits_are_passed_over(broken, expected):
    machine = Machine(0, lambda commit: {} if commit in broken else steps({40: 1.5})(commit), noise=0.02)
    assert blamed(machine.bisect()) == [expected]
    assert len(machine.built) < 25


def test_a_broken_end_stays_a_suspect():
    found = Machine(0, lambda commit: {} if commit == 128 else 1.0, **EXACT).bisect()
    assert (found.verdict, found.suspects) == ("undecided", [128])


def test_nothing_measured_is_not_no_change():
    assert Machine(0, lambda commit: {}).bisect().verdict == "undecided"


def test_a_flaky_benchmark_is_tried_again():
    flips = np.random.default_rng(1)
    machine = Machine(0, lambda commit: {} if flips.random() < 0.1 else steps({40: 1.5})(commit), noise=0.02)
    assert blamed(machine.bisect()) == [[40]]


def test_a_timeout_is_slow():
    found = Machine(0, lambda commit: math.inf if commit >= 77 else 1.0).bisect()
    assert blamed(found) == [[77]]
    assert found.culprits[0].changes[0][2:] == (math.inf, None, True)


def test_equal_builds_are_never_blamed():
    assert Machine(0, steps({40: 2}), digest=lambda commit: "one").bisect().verdict == "no-change"
    found = Machine(0, steps({40: 2}), digest=lambda commit: str(commit // 32), **EXACT).bisect()
    assert found.culprits == []


@pytest.mark.parametrize(("inside", "expected"), [(True, ([1003], (40,))), (False, ([40], ()))])
def test_a_merge_leads_into_its_branch(inside, expected):
    def truth(commit):
        return 2.0 if 40 <= commit < 1000 or (inside and commit >= 1003) else 1.0

    def branches(parent, commit):
        return [[30, *range(1000, 1008)]] if commit == 40 else []

    [culprit] = Machine(0, truth, noise=0.02).bisect(branches=branches).culprits
    assert (list(culprit.commits), culprit.merges) == expected


def test_a_budget_leaves_the_culprit_among_the_suspects():
    sizes = []
    for budget in range(25):
        found = Machine(0, steps({40: 2}), budget=budget, **EXACT).bisect()
        assert found.verdict == "undecided"
        assert 40 in found.suspects
        sizes.append(len(found.suspects))
    assert (sizes[0], sizes[-1]) == (128, 1)
