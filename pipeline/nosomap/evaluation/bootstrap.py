"""Draws a replicate's training samples with replacement."""

import numpy as np

from nosomap.arrays import Codes, Flags, Ints


def copies(is_case: Flags, groups: Codes, rng: np.random.Generator) -> Ints:
    """How often each row is drawn. Groups are drawn whole, among those with the same classes."""
    group_of_row = np.unique(groups, return_inverse=True)[1]
    cases, rows = np.bincount(group_of_row, is_case), np.bincount(group_of_row)
    stratum = (cases > 0).astype(int) + (cases == rows)
    drawn = np.zeros(len(rows), np.int64)
    for each in np.unique(stratum):
        members = np.flatnonzero(stratum == each)
        drawn[members] = rng.multinomial(len(members), np.full(len(members), 1 / len(members)))
    return drawn[group_of_row]
