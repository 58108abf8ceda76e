"""Dirichlet scores and estimates of a discrete Bayesian network, from weighted counts."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from scipy.special import gammaln

from nosomap.arrays import Array
from nosomap.errors import NosomapError

Score = Literal["bdeu", "bds"]

_MOST_CELLS = 10_000_000


class Counts:
    """`codes` is rows x nodes, and node j has `levels[j]` states, seen or not.

    The prior is worth `prior_size` rows. BDeu spreads it over every configuration of a node's
    parents, and BDs (Scutari 2016) over those that occur.
    """

    def __init__(
        self, codes: Array, levels: Sequence[int], weights: Array, score: Score, prior_size: float
    ) -> None:
        self.codes, self.weights = codes[weights > 0], weights[weights > 0]
        self.levels = np.asarray(levels)
        self.sparse, self.prior_size = score == "bds", prior_size
        self._first = self.levels.cumsum() - self.levels
        self._states = self.codes + self._first
        self._repeated = np.repeat(self.weights, len(levels))

    def _cells(self, node: int, parents: Sequence[int]) -> tuple[Array, int]:
        """Each row's cell in a table of (configurations, states), and the table's size."""
        configuration, count = np.zeros(len(self.codes), np.intp), 1
        for parent in parents:
            configuration = configuration * self.levels[parent] + self.codes[:, parent]
            count *= self.levels[parent]
            if count > len(self.codes):  # Configurations that never occur add nothing to a score.
                seen, configuration = np.unique(configuration, return_inverse=True)
                count = len(seen)
        return configuration * self.levels[node] + self.codes[:, node], count * self.levels[node]

    def score(self, node: int, parents: Sequence[int]) -> float:
        """The log marginal likelihood of a node, given its parents."""
        cells, size = self._cells(node, parents)
        table = np.bincount(cells, self.weights, size).reshape(-1, self.levels[node], 1)
        spread = table.any(axis=1).sum() if self.sparse else self._configurations(parents)
        return float(_dirichlet(table, self.prior_size / spread)[0])

    def scores_with_each(self, node: int, parents: Sequence[int]) -> Array:
        """The node's score with each node in turn as one more parent, from one count."""
        cells, size = self._cells(node, parents)
        states = self.levels.sum()
        index = (cells[:, None] * states + self._states).ravel()
        table = np.bincount(index, self._repeated, size * states)
        table = table.reshape(-1, self.levels[node], states)
        if self.sparse:
            spread = np.add.reduceat(table.any(axis=1).sum(axis=0), self._first)
        else:
            spread = self._configurations(parents) * self.levels
        prior = np.repeat(self.prior_size / spread, self.levels)
        return np.add.reduceat(_dirichlet(table, prior), self._first)

    def _configurations(self, parents: Sequence[int]) -> float:
        return math.prod(float(self.levels[parent]) for parent in parents)

    def joint(self, nodes: Sequence[int]) -> Array:
        """Counts, with one axis per node."""
        shape = self.levels[list(nodes)]
        if self._configurations(nodes) > _MOST_CELLS:
            raise NosomapError(
                f"A node with {len(nodes) - 1} parents needs over {_MOST_CELLS:,} cells. "
                "Require fewer edges into it, or lower max_parents."
            )
        cells = np.ravel_multi_index(tuple(self.codes[:, nodes].T), tuple(shape))
        return np.bincount(cells, self.weights, shape.prod()).reshape(shape)

    def estimate(self, node: int, parents: Sequence[int]) -> Array:
        """The posterior mean of P(node | parents), with the node's axis first."""
        table = self.joint([node, *parents])
        table = table + self.prior_size / table.size
        return np.asarray(table / table.sum(axis=0))


def _dirichlet(table: Array, prior: Any) -> Array:
    """Sum over a table of (configurations, states, k), with `prior` rows per configuration."""
    per_cell = prior / table.shape[1]
    cells = (gammaln(table + per_cell) - gammaln(per_cell)).sum(axis=(0, 1))
    return np.asarray(cells - (gammaln(table.sum(axis=1) + prior) - gammaln(prior)).sum(axis=0))
