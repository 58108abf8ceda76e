"""How far one grouping of samples explains another."""

import numpy as np

from nosomap.arrays import Codes

PERMUTATIONS = 1_999


def explained(target: Codes, by: Codes, seed: int) -> tuple[float, float]:
    """The share of `target`'s entropy that `by` explains beyond chance, and a permutation p.

    Both number their levels from 0. A sample below 0 in either is left out.
    """
    known = (target >= 0) & (by >= 0)
    target, by = (np.unique(codes[known], return_inverse=True)[1] for codes in (target, by))
    if len(target) < 2 or not target.max() or not by.max():
        return 0.0, 1.0
    shuffled = np.random.default_rng(seed).permuted(np.tile(by, (PERMUTATIONS, 1)), axis=1)
    cells = np.sort(np.vstack([by, shuffled]) * (target.max() + 1) + target, axis=1)
    # Sum n log n over each row's runs of equal cells, without a table of every possible cell.
    starts = np.flatnonzero(np.diff(cells, axis=1, prepend=-1))
    sizes = np.diff(starts, append=cells.size)
    joint = np.bincount(starts // len(target), sizes * np.log(sizes))
    levels = np.bincount(by)
    best, chance = float(levels @ np.log(levels)), joint[1:].mean()
    share = (joint[0] - chance) / (best - chance) if best > chance + 1e-9 else 0.0
    return max(float(share), 0.0), float((joint >= joint[0] - 1e-9).mean())
