"""Stored files and query results as polars frames."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

import polars as pl
from duckdb import DuckDBPyRelation

from nosomap.storage import objects
from nosomap.storage.session import identifier


def scan(files: Path | Sequence[Path]) -> pl.LazyFrame:
    """Objects are fetched whole, so give few at a time."""
    each = list(files) if isinstance(files, list | tuple) else [cast(Path, files)]
    sources = list(map(objects.get, each)) if objects.holds(each[0]) else each
    return pl.scan_parquet(sources, glob=False, hive_partitioning=False)


def read(files: Path | Sequence[Path]) -> pl.DataFrame:
    return scan(files).collect()


def read_groups(files: Sequence[Path], *by: str) -> Iterator[pl.DataFrame]:
    """The rows of each value of `by` in turn, in order, so that only those are in memory."""
    holders: dict[tuple[Any, ...], list[Path]] = {}
    for file in files:
        for key in scan(file).select(by).unique(maintain_order=True).collect().iter_rows():
            holders.setdefault(key, []).append(file)
    for key, own in holders.items():
        yield scan(own).filter(**dict(zip(by, key, strict=True))).collect()


def as_frame(result: DuckDBPyRelation | None) -> pl.DataFrame:
    """polars has no calendar interval, so `discharged - admitted` becomes a duration."""
    if result is None:
        return pl.DataFrame()
    spans = [at for at, kind in enumerate(result.types) if str(kind) == "INTERVAL"]
    if not spans:
        return pl.DataFrame(result.pl())
    columns = (
        f"{'epoch_us' if at in spans else ''}(#{at + 1}) AS {identifier(name)}"
        for at, name in enumerate(result.columns)
    )
    frame = pl.DataFrame(result.project(", ".join(columns)).pl())
    return frame.with_columns(pl.nth(spans).cast(pl.Duration("us")))
