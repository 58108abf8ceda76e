"""A permutation test that keeps groups and strata, and stops once its answer is plain."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nosomap.arrays import Codes, Flags, Rows

LEVEL = 0.05
FEWEST = round(1 / LEVEL) - 1
_TIE = 1e-12


def donors(is_case: Flags, groups: Codes, strata: Codes, rng: np.random.Generator) -> Rows:
    """For each row, the row whose label it takes.

    Groups of one class trade labels whole, with groups of the same strata. A group that holds
    both classes is shuffled within itself, stratum by stratum.
    """
    donor = np.arange(len(is_case))
    for pool in _pools(is_case, groups, strata):
        for rows, taken in zip(pool, rng.permutation(len(pool)), strict=True):
            donor[rows] = np.resize(pool[taken], len(rows))
    return donor


def exchangeable_share(is_case: Flags, groups: Codes, strata: Codes) -> float:
    """The share of rows whose label a permutation can change."""
    pools = (np.concatenate(pool) for pool in _pools(is_case, groups, strata))
    return sum(len(rows) for rows in pools if 0 < is_case[rows].sum() < len(rows)) / len(is_case)


def _pools(is_case: Flags, groups: Codes, strata: Codes) -> list[list[Rows]]:
    pools: dict[tuple[int, ...], list[Rows]] = defaultdict(list)
    for at, group in enumerate(np.unique(groups)):
        rows = np.flatnonzero(groups == group)
        if is_case[rows].all() or not is_case[rows].any():
            pools[-1, *np.unique(strata[rows])].append(
                rows[np.argsort(strata[rows], kind="stable")]
            )
        else:
            for row in rows:
                pools[at, strata[row]].append(np.array([row]))
    return list(pools.values())


@dataclass(frozen=True)
class Verdict:
    """Of the first `permutations`, `as_good` matched or beat the real labels."""

    permutations: int
    as_good: int
    p: float


@dataclass(frozen=True)
class StoppingRule:
    """At most `most` permutations.

    It stops when so many are as good that p cannot reach the level (Besag and Clifford 1991), or
    half-way if none is. The p-value counts the chance of that early success, so it stays exact.
    """

    most: int

    @property
    def too_many(self) -> int:
        return max(math.floor(LEVEL * (self.most + 1) + _TIE), 5)

    @property
    def half_way(self) -> int:
        return min(max(self.most // 2, FEWEST), self.most)

    def verdict(self, observed: float, permuted: Sequence[float]) -> Verdict | None:
        """None while more permutations are needed. Those after the stop are ignored."""
        as_good = 0
        for done, value in enumerate(permuted, 1):
            as_good += value >= observed - _TIE
            if as_good == self.too_many:
                return Verdict(done, as_good, self._chance(done - 1, as_good - 1))
            if done == self.most or (done == self.half_way and not as_good):
                return Verdict(done, as_good, self._chance(done, as_good))
        return None

    def _chance(self, done: int, as_good: int) -> float:
        """P(at most `as_good` of `done`, or none by half-way), when every count is as likely."""
        # The sum over larger counts c of C(done - c, half_way) / C(done, half_way)
        orders = math.comb(done - as_good, self.half_way + 1)
        early = orders / math.comb(done, self.half_way) if orders else 0
        return (as_good + 1 + early) / (done + 1)
