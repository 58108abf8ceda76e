"""Train and test splits that never part a group."""

import numpy as np

from nosomap.arrays import Array, Codes, Flags


def holdout(groups: Codes, test_fraction: float, seed: int, repeat: int) -> Flags:
    """Which rows are test rows in this repeat.

    Repeats take consecutive slices of one shuffle until it is used up, and then shuffle again.
    Every group is so tested about equally often, which steadies the mean at no cost.
    """
    names, group_of_row = np.unique(groups, return_inverse=True)
    shuffle, turn = divmod(repeat, int(1 / test_fraction + 1e-9))
    place = np.random.default_rng([seed, shuffle]).permutation(len(names))[group_of_row]
    start, stop = (round(edge * test_fraction * len(names)) for edge in (turn, turn + 1))
    return (start <= place) & (place < stop)


def stratified_holdout(
    labels: Array, groups: Codes, test_fraction: float, seed: int, repeat: int
) -> Flags:
    """Which rows are test rows in this repeat, with each class in its share on both sides.

    Groups are drawn within strata of the classes that they hold, so that a patient with a tumour
    and a normal sample is in a stratum of such patients. A stratum of two or more groups is on
    both sides. Each repeat is a draw of its own.
    """
    names, group_of_row = np.unique(groups, return_inverse=True)
    classes, class_of_row = np.unique(labels, return_inverse=True)
    holds = np.zeros((len(names), len(classes)), bool)
    holds[group_of_row, class_of_row] = True
    stratum = np.unique(holds, axis=0, return_inverse=True)[1]
    rng, is_test = np.random.default_rng([seed, repeat]), np.zeros(len(names), bool)
    for each in range(stratum.max() + 1):
        members = rng.permutation(np.flatnonzero(stratum == each))
        count = min(max(round(test_fraction * len(members)), 1), len(members) - 1)
        is_test[members[:count]] = True
    return is_test[group_of_row]
