"""Train and test splits that never part a group."""

import numpy as np
from numpy.typing import NDArray


def holdout(
    groups: NDArray[np.integer], test_fraction: float, seed: int, repeat: int
) -> NDArray[np.bool_]:
    """Which rows are test rows in this repeat.

    Repeats take consecutive slices of one shuffle until it is used up, and then shuffle again.
    Every group is so tested about equally often, which steadies the mean at no cost.
    """
    names, group_of_row = np.unique(groups, return_inverse=True)
    shuffle, turn = divmod(repeat, int(1 / test_fraction + 1e-9))
    place = np.random.default_rng([seed, shuffle]).permutation(len(names))[group_of_row]
    start, stop = (round(edge * test_fraction * len(names)) for edge in (turn, turn + 1))
    return (start <= place) & (place < stop)
