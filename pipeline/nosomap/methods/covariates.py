"""Fills the gaps in a sample sheet's columns, and codes them for numeric models."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nosomap.arrays import Array, Floats
from nosomap.errors import NosomapError
from nosomap.methods.discretise import is_text

Columns = Mapping[str, Array]


@dataclass(frozen=True)
class CovariateCoding:
    """What training showed: the `levels` of each text column, and the others' `medians`."""

    levels: dict[str, NDArray[np.str_]]
    medians: dict[str, float]

    @classmethod
    def of(cls, columns: Columns) -> Self:
        levels = {name: np.unique(values) for name, values in columns.items() if is_text(values)}
        known = {name: v[~np.isnan(v)] for name, v in columns.items() if name not in levels}
        return cls(
            levels, {name: float(np.median(v)) if len(v) else 0 for name, v in known.items()}
        )

    def filled(self, columns: Columns) -> dict[str, Array]:
        if lacking := sorted({*self.levels, *self.medians} - columns.keys()):
            raise NosomapError(f"The model needs the covariate '{lacking[0]}'. Add that column.")
        return {name: columns[name] for name in self.levels} | {
            name: np.where(np.isnan(columns[name]), median, columns[name])
            for name, median in self.medians.items()
        }

    def numeric(self, columns: Columns) -> list[Floats]:
        """Numbers as they are, and a column per level. An unseen level is NaN in all of those."""
        coded = []
        for name, values in self.filled(columns).items():
            if name in self.medians:
                coded.append(values)
                continue
            matches = self.levels[name][:, None] == values
            indicators = np.where(matches.any(axis=0), matches, np.nan)
            coded += list(indicators[1:] if len(indicators) == 2 else indicators)
        return coded

    def unseen(self, columns: Columns) -> int:
        """How many values are of a level that training did not have."""
        return sum(int((~np.isin(columns[name], of)).sum()) for name, of in self.levels.items())
