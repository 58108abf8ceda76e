"""An omics dataset's values, stored as wide blocks of features.

The table `matrix` has one Parquet file per block. Each has the column `feature_id`, and then one
DOUBLE column per sample: s0, s1 and so on, in the order of the table `samples`. Taken in order,
the blocks' rows are those of the table `features`. A missing value is NULL.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nosomap.storage.store import Schema

if TYPE_CHECKING:
    import polars as pl
    from numpy.typing import NDArray

BLOCK_VALUES = 4_000_000


def sample_column(position: int) -> str:
    return f"s{position}"


def block_rows(samples: int) -> int:
    """The features in every block but the last."""
    return max(1, BLOCK_VALUES // max(1, samples))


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


def write_blocks(
    chunks: Iterable[tuple["pl.Series", "NDArray[Any]"]], samples: int, folder: Path
) -> list[Block]:
    """Store chunks of (feature ids, features x samples with NaN for missing), of any sizes."""
    import numpy as np
    import polars as pl

    folder.mkdir()
    blocks: list[Block] = []
    frames = (
        pl.DataFrame(
            pl.Series(sample_column(at), column, nan_to_null=True)
            for at, column in enumerate(np.asfortranarray(values, np.float64).T)
        ).insert_column(0, ids.alias("feature_id"))
        for ids, values in chunks
    )
    rows = block_rows(samples)
    for number, frame in enumerate(_regrouped(frames, rows)):
        blocks.append(Block(folder / f"block_{number:07}.parquet", number * rows, frame.height))
        _write(frame, blocks[-1].file)
    return blocks


def rename_features(blocks: Iterable[Block], ids: "pl.Series") -> None:
    """Give blocks that are not yet published other ids."""
    import polars as pl

    for block in blocks:
        frame = pl.read_parquet(block.file.read_bytes())
        _write(frame.with_columns(feature_id=ids.slice(block.start, block.size)), block.file)


def _regrouped(frames: Iterable["pl.DataFrame"], rows: int) -> Iterator["pl.DataFrame"]:
    held = None
    for frame in frames:
        held = frame if held is None or held.is_empty() else held.vstack(frame)
        while held.height >= rows:
            yield held.head(rows)
            held = held.slice(rows)
    if held is not None and held.height:
        yield held


def _write(frame: "pl.DataFrame", file: Path) -> None:
    import numpy as np
    import pyarrow.parquet as pq

    # Calls and counts shrink many times in a dictionary. Other values hardly compress at all.
    first = frame[sample_column(0)].drop_nulls().to_numpy()
    is_whole = bool((first == np.round(first)).all())
    pq.write_table(
        frame.to_arrow(),
        file,
        use_dictionary=frame.columns[1:] if is_whole else False,
        compression="none",
        write_statistics=["feature_id"],
        store_schema=False,
    )
