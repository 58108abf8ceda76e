"""A self-organising map's grid, and its Gaussian neighbourhood."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from nosomap.arrays import Array, Flags, Floats

Topology = Literal["rectangular", "hexagonal"]


@dataclass(frozen=True)
class Grid:
    """Units are numbered row by row. A hexagonal grid's odd rows lie half a step to the right."""

    rows: int
    columns: int
    topology: Topology

    @property
    def units(self) -> int:
        return self.rows * self.columns

    @cached_property
    def places(self) -> Floats:
        """(x, y) of each unit. Neighbours are one apart."""
        row, column = np.divmod(np.arange(self.units), self.columns)
        if self.topology == "hexagonal":
            return np.column_stack([column + row % 2 / 2, row * np.sqrt(0.75)])
        return np.column_stack([column, row]).astype(float)

    def adjacent(self, one: Array, other: Array) -> Flags:
        """Whether units touch: six do on a hexagonal grid, and eight on a rectangular one."""
        step = self.places[one] - self.places[other]
        return np.asarray(np.einsum("...d,...d->...", step, step) < 2.5)

    def smoothed(self, values: Floats, radius: float) -> Floats:
        """Each unit's Gaussian-weighted sum of units x anything, one axis at a time."""
        x, y = self.places.reshape(self.rows, self.columns, 2).transpose(2, 0, 1)
        down = _gaussian(y[:, 0], y[:, 0], radius)
        values = values.reshape(self.rows, self.columns, -1)
        kinds = 2 if self.topology == "hexagonal" and self.rows > 1 else 1
        result = np.zeros_like(values)
        for to in range(kinds):
            for source in range(kinds):
                along = _gaussian(x[to], x[source], radius) @ values[source::kinds]
                summed = down[to::kinds, source::kinds] @ along.reshape(len(along), -1)
                result[to::kinds] += summed.reshape(-1, *along.shape[1:])
        return result.reshape(self.units, -1)

    def u_matrix(self, codebook: Floats) -> Floats:
        """Each unit's mean distance to the units that touch it."""
        every = np.arange(self.units)
        return np.array(
            [
                np.linalg.norm(codebook[near] - codebook[unit], axis=1).sum() / (near.sum() - 1)
                for unit in every
                for near in [self.adjacent(every, np.array(unit))]
            ]
        )


def _gaussian(to: Floats, source: Floats, radius: float) -> Floats:
    # The floor gives a unit far from every feature some weight to divide by.
    return np.exp(np.maximum(-0.5 * ((to[:, None] - source) / radius) ** 2, -200))
