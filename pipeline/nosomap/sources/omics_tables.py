"""Checks an assay's values as they stream by, and writes its three tables."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nosomap.arrays import Floats, Ints
from nosomap.errors import NosomapError
from nosomap.sources.annotation import annotated, keyed, standardised, tidied
from nosomap.sources.assay import Assay, check_shape
from nosomap.sources.characteristics import typed
from nosomap.sources.text_tables import some
from nosomap.storage.matrix import rename_features, write_blocks

_NO_CALL_CODES = (-1, -9)
_SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
_LARGEST = float(np.finfo(np.float32).max)  # Studies read the values in single precision.


@dataclass
class _Census:
    """What the chunks held. `codes` is their distinct values, while those may all be calls."""

    present: Ints
    features: list[pl.DataFrame] = field(default_factory=list)
    codes: set[int] | None = field(default_factory=set)
    infinite: int = 0
    empty_features: int = 0


def write_tables(label: str, assay: Assay, folder: Path, as_genotypes: bool) -> dict[str, Any]:
    """Write samples, features and matrix in `folder`, and return the dataset's details."""
    samples, notes = typed(assay.samples, assay.notes), assay.notes
    census = _Census(np.zeros(samples.height, np.int64))
    chunks = _checked(label, assay, census, as_genotypes)
    blocks = write_blocks(chunks, samples.height, folder / "matrix")
    features = _features(assay, census)
    if blocks:
        ids = features["feature_id"]
        if ids[-1].lower() in _SUMMARIES:
            raise NosomapError(
                f"The last feature of {label} is '{ids[-1]}', which looks like a spreadsheet's "
                "summary. Delete it, or rename it if it was measured."
            )
        features = features.with_columns(_distinct(ids, notes))
        if not features["feature_id"].equals(ids):
            rename_features(blocks, features["feature_id"])
        notes += _value_notes(assay, census, features.height, as_genotypes)
    for table, frame in (("samples", samples), ("features", features)):
        (folder / table).mkdir()
        frame.write_parquet(folder / table / "data_0.parquet", compression="lz4", statistics=False)
    sizes = [block.size for block in blocks]
    return {
        "content": "omics",
        "source": assay.source,
        "platform": assay.platform,
        "simulated": assay.simulated,
        "genotypes": bool(blocks) and (assay.calls or as_genotypes or census.codes == {0, 1, 2}),
        "block_sizes": sizes,
        "rows": {"samples": samples.height, "features": features.height, "matrix": sum(sizes)},
        "notes": notes,
        "not_loaded": [],
    }


def _checked(
    label: str, assay: Assay, census: _Census, as_genotypes: bool
) -> Iterator[tuple[pl.Series, Floats]]:
    rows = 0
    for features, values in assay.chunks:
        features = tidied(features)
        if features["feature_id"].has_nulls():
            unnamed = features["feature_id"].is_null().to_numpy()
            if (lost := unnamed & ~np.isnan(values).all(axis=1)).any():
                raise NosomapError(
                    f"Feature {rows + lost.argmax() + 1:,} of {label} has values but no id. "
                    "Give it one, or delete it."
                )
            features, values = features.filter(~unnamed), values[~unnamed]
        if not features.height:
            continue
        check_shape(label, features=(rows := rows + features.height))
        if as_genotypes:
            values = np.where(np.isin(values, _NO_CALL_CODES), np.nan, values)
        if max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > _LARGEST:
            census.infinite += int((infinite := np.abs(values) > _LARGEST).sum())
            values = np.where(infinite, np.nan, values)
        present = ~np.isnan(values)
        census.present += present.sum(axis=0)
        census.empty_features += int((~present.any(axis=1)).sum())
        if census.codes is not None and not assay.calls:
            census.codes = _codes(values, int(present.sum()), census.codes)
        if as_genotypes and census.codes is None:
            raise NosomapError(
                f"{label} has values other than 0, 1 and 2, and -1 or -9 for no call. "
                "Correct them, or leave out --format genotypes."
            )
        census.features.append(features)
        yield features["feature_id"], values


def _codes(values: Floats, present: int, before: set[int]) -> set[int] | None:
    counts = {code: np.count_nonzero(values == code) for code in (0, 1, 2, *_NO_CALL_CODES)}
    return before | {c for c in counts if counts[c]} if sum(counts.values()) == present else None


def _features(assay: Assay, census: _Census) -> pl.DataFrame:
    if not census.features:
        if assay.annotation:
            return standardised(keyed(assay.annotation))
        return pl.DataFrame(schema={"feature_id": pl.String})
    features = pl.concat(census.features)
    features = standardised(features.drop(c.name for c in features if c.null_count() == len(c)))
    return annotated(features, assay.annotation, assay.notes) if assay.annotation else features


def _distinct(ids: pl.Series, notes: list[str]) -> pl.Series:
    """A second row of TP53 becomes TP53#2."""
    if ids.n_unique() == len(ids):
        return ids
    repeated = ids.filter(~ids.is_first_distinct())
    notes.append(
        f"{len(repeated):,} features repeat an id, such as {some(repeated.head(2))}. "
        "They are kept, with #2, #3 and so on after it."
    )
    name = pl.col("feature_id")
    copy = pl.int_range(1, pl.len() + 1).over(name)
    numbered = pl.when(copy > 1).then(pl.format("{}#{}", name, copy)).otherwise(name)
    while ids.n_unique() < len(ids):
        ids = ids.to_frame().select(feature_id=numbered).to_series()
    return ids


def _value_notes(assay: Assay, census: _Census, features: int, as_genotypes: bool) -> Iterator[str]:
    cells = features * len(census.present)
    if missing := cells - int(census.present.sum()):
        yield f"{missing:,} of {cells:,} values are missing."
    if census.infinite:
        yield f"{census.infinite:,} values are infinite or past 3e38, and count as missing."
    if census.empty_features:
        yield f"{census.empty_features:,} features have no value at all. They are kept."
    if len(empty := assay.samples["sample_id"].filter(census.present == 0)):
        yield f"{len(empty):,} samples have no value at all: {some(empty)}."
    if assay.stated_features and assay.stated_features > features:
        yield (
            f"The file says that it has {assay.stated_features:,} features, but holds "
            f"{features:,}. Unless it was shortened on purpose, download it again."
        )
    if census.codes == {0, 1, 2} and not as_genotypes:
        yield "Every value is 0, 1 or 2, so they are taken for genotype calls."
    elif census.codes and census.codes > {0, 1, 2}:
        yield "If these are genotypes with -1 or -9 for no call, load with --format genotypes."
