"""Turns values that come sample by sample into chunks of features."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from nosomap.arrays import Floats
from nosomap.sources.assay import Chunk
from nosomap.storage.files import unique_name
from nosomap.storage.matrix import block_rows


def chunks_by_sample(columns: Iterable[tuple[pl.Series, Floats]], scratch: Path) -> Iterator[Chunk]:
    """Turn each sample's (feature ids, values) into chunks of features, by way of the disk.

    Samples may list their features in any order, and leave some out.
    """
    known = pl.Series("feature_id", [], pl.String)
    path, lengths = scratch / unique_name("columns"), list[int]()
    with path.open("w+b") as file:
        for ids, values in columns:
            if not lengths:
                known = ids.alias("feature_id")
            elif not ids.equals(known):
                known, values = _aligned(known, ids, values)
            file.write(values.tobytes())
            lengths.append(len(values))
        step = block_rows(len(lengths))
        for start in range(0, len(known), step):
            features = known.slice(start, step).to_frame()
            chunk = np.full((len(lengths), features.height), np.nan)
            for sample, offset in enumerate(np.cumsum([0, *lengths[:-1]])):
                file.seek(int(offset + start) * chunk.itemsize)
                file.readinto(chunk[sample, : max(0, lengths[sample] - start)].data)
            yield features, chunk.T
    path.unlink()


def _aligned(known: pl.Series, ids: pl.Series, values: Floats) -> tuple[pl.Series, Floats]:
    """The known ids and then the new ones, with the values in that order."""

    def keyed(series: pl.Series) -> pl.DataFrame:
        copy = pl.int_range(pl.len()).over("feature_id")
        return series.to_frame("feature_id").with_columns(copy=copy)

    joined = keyed(known).join(
        keyed(ids).with_columns(value=values),
        on=["feature_id", "copy"],
        how="full",
        coalesce=True,
        nulls_equal=True,
        maintain_order="left_right",
    )
    return joined["feature_id"], joined["value"].to_numpy()
