from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import chdtrc

from asv_adapter.analysis.shards import shard_of

NUMBERED = [f"suite.Ops.benchmark_{number}" for number in range(2000)]
POWERS = [f"bm.BM_Copy{family}/{2**power}" for family in range(100) for power in range(20)]


@pytest.mark.parametrize("ids", [NUMBERED, POWERS])
@pytest.mark.parametrize("count", [2, 3, 4, 8, 16])
def test_shares_are_as_even_as_independent_draws(ids, count):
    shares = Counter(shard_of(ids, count).values())
    even = len(ids) / count
    assert set(shares) == set(range(count))
    assert chdtrc(count - 1, sum((share - even) ** 2 / even for share in shares.values())) > 0.001


@given(st.lists(st.text(), min_size=1), st.integers(1, 9))
def test_a_shard_does_not_depend_on_siblings(ids, count):
    assert shard_of(ids, count)[ids[0]] == shard_of(ids[:1], count)[ids[0]]


def test_a_further_shard_only_takes_methods():
    before, after = shard_of(NUMBERED, 4), shard_of(NUMBERED, 5)
    assert {after[method] for method in NUMBERED if after[method] != before[method]} == {4}
