"""An omics dataset's values, stored as wide blocks of features.

The table `matrix` has one Parquet file per block. Each has the column `feature_id`, and then one
DOUBLE column per sample: s0, s1 and so on, in the order of the table `samples`. Taken in order,
the blocks' rows are those of the table `features`. A missing value is NULL.
"""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from nosomap.storage.store import Schema

if TYPE_CHECKING:
    import polars as pl

    from nosomap.arrays import Floats, Values

BLOCK_VALUES = 4_000_000

_Rows = tuple["pl.Series", "Floats"]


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

    def read(self, samples: Sequence[int]) -> "Values":
        """Features x samples in float32, with NaN where a value is missing."""
        import polars as pl

        from nosomap.storage.frames import scan

        frame = scan(self.file).select(map(sample_column, samples)).collect()
        return frame.cast(pl.Float32).to_numpy(order="c", writable=True)


def blocks_of(dataset: Schema) -> list[Block]:
    sizes = dataset.details["block_sizes"]
    return list(map(Block, dataset.files("matrix"), accumulate(sizes, initial=0), sizes))


def write_blocks(chunks: Iterable[_Rows], samples: int, folder: Path) -> list[Block]:
    """Store chunks of (feature ids, features x samples with NaN for missing), of any sizes."""
    folder.mkdir()
    blocks, rows = list[Block](), block_rows(samples)
    with ThreadPoolExecutor(1) as writer:  # One block is written while the next is read.
        written = None
        for number, (ids, values) in enumerate(_regrouped(chunks, rows, samples)):
            blocks.append(Block(folder / f"block_{number:07}.parquet", number * rows, len(ids)))
            if written:
                written.result()
            written = writer.submit(_write, ids, values, blocks[-1].file)
        if written:
            written.result()
    return blocks


def rename_features(blocks: Iterable[Block], ids: "pl.Series") -> None:
    """Give blocks that are not yet published other ids."""
    import polars as pl

    for block in blocks:
        values = pl.read_parquet(block.file.read_bytes()).drop("feature_id").to_numpy()
        _write(ids.slice(block.start, block.size), values, block.file)


def _regrouped(chunks: Iterable[_Rows], rows: int, samples: int) -> Iterator[_Rows]:
    import numpy as np
    import polars as pl

    held, filled, block = [], 0, np.empty((rows, samples), order="F")
    for ids, values in chunks:
        while taken := min(rows - filled, len(ids)):
            held.append(ids[:taken])
            block[filled : filled + taken] = values[:taken]
            ids, values, filled = ids[taken:], values[taken:], filled + taken
            if filled == rows:
                yield pl.concat(held), block
                held, filled, block = [], 0, np.empty_like(block)
    if filled:
        yield pl.concat(held), block[:filled]


def _write(ids: "pl.Series", values: "Floats", file: Path) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    names, columns = list(map(sample_column, range(values.shape[1]))), []
    for column in np.asfortranarray(values).T:
        # pa.array would import pandas.
        present = pa.py_buffer(np.packbits(~np.isnan(column), bitorder="little"))
        columns.append(
            pa.Array.from_buffers(pa.float64(), len(ids), [present, pa.py_buffer(column)])
        )
    # Calls and counts shrink many times in a dictionary. Other values hardly compress at all.
    has_fractions = (values[:, 0] % 1 > 0).any()
    pq.write_table(
        pa.Table.from_arrays([ids.to_arrow(), *columns], ["feature_id", *names]),
        file,
        use_dictionary=False if has_fractions else names,
        compression="none",
        write_statistics=["feature_id"],
        store_schema=False,
    )
