"""Query results as polars frames."""

import polars as pl
from duckdb import DuckDBPyRelation

from nosomap.storage.session import identifier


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
