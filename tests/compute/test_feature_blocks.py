import math

import dask.array as da
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nosomap.compute.feature_blocks import FeatureBlocks
from nosomap.compute.placement import dealt


def test_the_sum_of_the_blocks_is_exactly_rounded_in_any_order():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 70)) * 10.0 ** rng.integers(-4, 4, (200, 70))
    for _ in range(3):
        blocks = FeatureBlocks(da.from_array(X[:, rng.permutation(70)], chunks=(-1, 1)))
        total, starts = blocks.reduce(lambda block, start: (block[:, 0], start))
        assert total.tolist() == [math.fsum(row) for row in X]
        assert starts == list(range(70))


@given(
    holders=st.lists(st.sets(st.sampled_from("abcd")), min_size=1, max_size=30),
    threads=st.lists(st.sampled_from("abc"), min_size=1, max_size=6),
)
def test_each_block_is_dealt_once_and_no_share_is_longer_than_need_be(holders, threads):
    shares = dealt(dict(enumerate(holders)), threads)
    assert sorted(block for share in shares for block in share) == list(range(len(holders)))
    assert max(map(len, shares)) == math.ceil(len(holders) / len(threads))


def test_only_the_surplus_moves():
    holders = dict(enumerate(["ab", "a", "a", "b", "a", "a"]))
    assert dealt(holders, ["a", "b"]) == [[1, 2, 4], [3, 0, 5]]
