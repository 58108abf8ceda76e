"""One list of diagnosis codes per patient, in a form that NumPy can work on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from nosomap.arrays import Array, Floats, Ints, Rows
from nosomap.errors import NosomapError

_NOT_CODES = "X must hold one list of codes per patient, each code as text: [['042', '4019'], ...]."


def _as_series(X: Any) -> pl.Series:
    """X as a polars series of lists of text."""
    if not isinstance(X, pl.Series):
        rows = [
            row if isinstance(row, str) or not isinstance(row, Iterable) else list(row) for row in X
        ]
        try:
            X = pl.Series(rows, strict=True)
        except TypeError as error:
            raise NosomapError(_NOT_CODES) from error
    if X.dtype not in (pl.List(pl.String), pl.List(pl.Null)) or X.has_nulls():
        raise NosomapError(_NOT_CODES)
    lists: pl.Series = X.cast(pl.List(pl.String))
    return lists.list.drop_nulls().list.unique(maintain_order=True)


def rows_in(known: Array, codes: Sequence[str]) -> Rows:
    """Each code's place in `known`, or -1. An array of codes is quicker to store than a list."""
    row_of = {code: row for row, code in enumerate(known.tolist())}
    return np.array([row_of.get(code, -1) for code in codes], dtype=np.intp)


@dataclass(frozen=True)
class CodeLists:
    """Patient i has `codes[j]` for each j in `entries[starts[i]:starts[i + 1]]`, in that order."""

    series: pl.Series
    codes: list[str]
    entries: Ints
    starts: Ints

    @classmethod
    def of(cls, X: Any) -> Self:
        if isinstance(X, cls):
            return X
        lists = _as_series(X)
        flat = lists.explode().drop_nulls()
        codes = flat.unique().sort()
        entries = flat.cast(pl.Enum(codes)).to_physical().to_numpy().astype(np.int64)
        starts = np.append(0, lists.list.len().to_numpy().cumsum(dtype=np.int64))
        return cls(lists, codes.to_list(), entries, starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @cached_property
    def bag(self) -> sparse.csr_array:
        """Patients x codes, 1 where the patient has the code."""
        parts = (
            np.ones(len(self.entries)),
            self.entries.astype(np.int32),
            self.starts.astype(np.int32),
        )
        return sparse.csr_array(parts, shape=(len(self), len(self.codes)))

    def bag_over(self, columns: Array, terms: Sequence[Sequence[str]]) -> sparse.csr_array:
        """Patients x `columns`, 1 where a patient's code has the column among its `terms`."""
        column = rows_in(columns, [term for own in terms for term in own]).astype(np.int32)
        code = np.repeat(np.arange(len(terms), dtype=np.int32), list(map(len, terms)))
        code, column = code[column >= 0], column[column >= 0]
        shape = len(self.codes), len(columns)
        found = self.bag @ sparse.csr_array((np.ones(len(code)), (code, column)), shape)
        found.data[:] = 1
        return found

    def pool(self, how: np.ufunc, values: Array) -> Floats:
        """Reduce one row of `values` per entry over each patient's codes. No code gives 0."""
        pooled = np.zeros((len(self), *values.shape[1:]), values.dtype)
        if len(self.entries):
            filled = self.sizes > 0
            pooled[filled] = how.reduceat(values, self.starts[:-1][filled])
        return pooled
