"""Gives training samples the representatives that they would have had as new samples.

Genes that were chosen on a sample fit its label by chance too, so its representatives lie further
out than a new sample's will. Bins and trees that are cut there put every new sample on one side.
"""

import numpy as np

from nosomap.arrays import Array, Flags
from nosomap.methods.plaid import PlaidBiclustering
from nosomap.methods.vip import VIPSelector


def inner_folds(y: Array, groups: Array, count: int) -> Flags:
    """Folds x rows. Groups are dealt out class by class, and each fold leaves both classes."""
    group_of_row = np.unique(groups, return_inverse=True)[1]
    share = np.bincount(group_of_row, y) / np.bincount(group_of_row)
    turn = np.argsort(np.argsort(share, kind="stable"))[group_of_row]
    folds = [turn % count == fold for fold in range(count)]
    usable = [held for held in folds if held.any() and len(np.unique(y[~held])) > 1]
    return np.array(usable, bool).reshape(-1, len(y))


def cross_fitted(
    fitted: Array,
    genes: Array,
    y: Array,
    folds: Array,
    selector: VIPSelector,
    plaid: PlaidBiclustering,
) -> Array:
    """The `fitted` representatives, with genes and loadings found again without each fold.

    A bicluster keeps its samples and its number of genes, and takes the genes that set those
    samples apart most. A representative's loadings are their covariances with its values.
    """
    crossed = fitted.copy()
    for held, support in zip(folds, selector.supports_within(genes, y, ~folds), strict=True):
        chosen = genes[:, support].astype(np.float64)
        chosen -= chosen[~held].mean(axis=0)
        loadings = fitted[~held].T @ chosen[~held]
        if len(plaid.rows_):
            shifts = (plaid.rows_[:, ~held] * np.sign(plaid.effects_)[:, None]) @ chosen[~held]
            sizes = np.minimum(plaid.columns_.sum(axis=1), support.sum())
            least = np.sort(shifts, axis=1)[np.arange(len(sizes)), -sizes]
            loadings *= (shifts >= least[:, None])[plaid.bicluster_]
        lengths = np.linalg.norm(loadings, axis=1)
        crossed[held] = chosen[held] @ loadings.T / np.where(lengths > 0, lengths, 1)
    return crossed
