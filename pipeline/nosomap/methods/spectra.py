"""Compares groups of pMAPs by their singular values."""

from collections.abc import Collection

import numpy as np
from scipy.stats import entropy

from nosomap.arrays import Floats


def spectrum(pmaps: Floats) -> Floats:
    """The singular values of samples x units, as shares of their sum."""
    values = np.linalg.svd(pmaps, compute_uv=False)
    values = np.maximum(values, max(1e-12 * values[0], 1e-300))
    return np.asarray(values / values.sum())


def divergence(source: Floats, target: Floats) -> float:
    """KL(source || target) in bits, over as many leading values as both spectra have."""
    count = min(len(source), len(target))
    return float(entropy(source[:count], target[:count], base=2))


def paths(divergences: Floats, roots: Collection[int]) -> list[tuple[int, int]]:
    """(source, target) edges that reach every group from `roots`, the nearest group first."""
    reached, edges = list(roots), []
    while rest := [group for group in range(len(divergences)) if group not in reached]:
        candidates = ((source, target) for source in reached for target in rest)
        edges.append(min(candidates, key=lambda edge: divergences[edge]))
        reached.append(edges[-1][1])
    return edges
