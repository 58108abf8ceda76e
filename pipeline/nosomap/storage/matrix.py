"""An omics dataset's values, stored as wide blocks of features.

The table `matrix` has one Parquet file per block. Each has the column `feature_id`, and then one
DOUBLE column per sample: s0, s1 and so on, in the order of the table `samples`. Taken in order,
the blocks' rows are those of the table `features`. A missing value is NULL.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nosomap.storage.store import Schema

if TYPE_CHECKING:
    from numpy.typing import NDArray

BLOCK_VALUES = 4_000_000


def sample_column(position: int) -> str:
    return f"s{position}"


@dataclass(frozen=True)
class Block:
    """The features from row `start` of the table `features` on."""

    file: Path
    start: int
    size: int

    def read(self, samples: Sequence[int]) -> "NDArray[Any]":
        """Features x samples in float32, with NaN where a value is missing."""
        import polars as pl

        frame = pl.read_parquet(self.file, columns=list(map(sample_column, samples)), glob=False)
        return frame.cast(pl.Float32).to_numpy(order="c", writable=True)


def blocks_of(dataset: Schema) -> list[Block]:
    sizes = dataset.details["block_sizes"]
    return list(map(Block, dataset.files("matrix"), accumulate(sizes, initial=0), sizes))
