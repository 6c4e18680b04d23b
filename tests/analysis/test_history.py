import numpy as np
from asv.step_detect import detect_steps

from asv_adapter.analysis.history import is_plainly_flat


def test_the_screen_hides_no_step_that_asv_finds():
    """The steps are about as faint as asv can see."""
    rng = np.random.default_rng(0)
    found = 0
    for _ in range(120):
        values = 1 + rng.normal(0, 0.05, 120)
        length = int(rng.integers(1, 61))
        start = rng.choice([0, 120 - length, rng.integers(0, 120 - length)])
        values[start : start + length] += rng.choice([-1, 1]) * rng.uniform(6, 13) * 0.05 / length**0.5
        if len(detect_steps(values.tolist())) > 1:
            found += 1
            assert not is_plainly_flat(values)
    assert found > 30


def test_most_flat_histories_are_spared():
    rng = np.random.default_rng(0)
    assert sum(is_plainly_flat(rng.lognormal(0, 0.02, 500)) for _ in range(100)) > 80
