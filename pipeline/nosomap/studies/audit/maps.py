"""Ranks the selected features by nSVA, and maps them."""

from collections.abc import Iterator
from pathlib import Path

import dask.array as da
import numpy as np
import polars as pl
from dask.delayed import delayed

from nosomap.arrays import DeviceArray, Flags, Floats, Rows, Values
from nosomap.compute.devices import Device, current_device, on_device
from nosomap.methods.nsva import nsva_scores
from nosomap.methods.preparation import fill_values
from nosomap.methods.som import FeatureSOM
from nosomap.runs.checkpoints import SavedArrays
from nosomap.storage.frames import read, scan
from nosomap.storage.matrix import block_rows
from nosomap.studies.audit.cases import EVERYONE, Cases
from nosomap.studies.audit.filters import Selection
from nosomap.studies.audit.job import AuditJob
from nosomap.studies.omics.values import Matrix


def _pieces(values: Values) -> Iterator[Values]:
    """Views of a few rows each, so that no step copies the whole matrix."""
    step = block_rows(values.shape[1])
    return (values[start : start + step] for start in range(0, len(values), step))


def _of(values: Values, train: Flags) -> Values:
    return values if train.all() else values.compress(train, axis=1)


def imputed(matrix: Matrix, rows: Rows, train: Flags, job: AuditJob) -> Values:
    """Features x all samples, with gaps filled from the training samples."""
    values = matrix.rows(rows)
    for piece in _pieces(values):
        gaps = np.isnan(piece)
        if len(holed := np.flatnonzero(gaps.any(axis=1))):
            fills = fill_values(_of(piece[holed], train), job.preparation.missing)
            piece[gaps] = np.repeat(fills, np.count_nonzero(gaps, axis=1)[holed])
    return values


def standardise(values: Values, train: Flags) -> Values:
    """In place, by the training samples. Returns their standard deviations."""
    spreads = []
    for piece in _pieces(values):
        piece -= _of(piece, train).mean(axis=1, keepdims=True)
        centred = _of(piece, train)
        spreads.append(np.sqrt(np.vecdot(centred, centred) / centred.shape[1]))
        piece /= np.maximum(spreads[-1], 1e-30)[:, None]
    return np.concatenate(spreads)


def scores_of(values: Values, train: Flags) -> Floats:
    """nSVA needs nonnegative values, so log ratios count by their size."""
    training = values.compress(train, axis=1)
    return nsva_scores(np.abs(training, out=training))


def top_share(scores: Floats, share: float) -> Rows:
    """The positions of the highest scores, ascending."""
    return np.sort(np.argsort(-scores, kind="stable")[: max(round(share * len(scores)), 2)])


def new_map(job: AuditJob) -> FeatureSOM:
    rows, columns = job.map.grid
    settings = job.map.model_dump(exclude={"grid"})
    return FeatureSOM((rows, columns), **settings, random_state=job.seed)


def rank_features(
    out: Path, matrix: Matrix, selection: Selection, cases: Cases, job: AuditJob
) -> None:
    rows, everyone = selection.mapped(EVERYONE), cases.splits[EVERYONE]
    values = imputed(matrix, rows, everyone, job)
    negative = bool(values.min() < 0)
    scores = nsva_scores(np.abs(values, out=values))
    mapped = np.isin(np.arange(len(rows)), top_share(scores, job.filters.nsva))
    ranked = pl.DataFrame({"row": rows, "nsva": scores, "mapped": mapped, "negative": negative})
    ranked.write_parquet(out / "ranked.parquet")


def train_map(
    out: Path, saved: SavedArrays, matrix: Matrix, ranked: Path, cases: Cases, job: AuditJob
) -> None:
    """The map of all samples. Workers read its blocks by path, and keep them."""
    features = read(ranked).filter("mapped")
    rows, samples = features["row"].to_numpy(), len(cases.ids)
    step, source = block_rows(samples), delayed((matrix, job, current_device()), traverse=False)
    blocks = [
        da.from_delayed(
            delayed(_block, pure=False)(source, some),
            (samples, len(some)),
            meta=np.empty((0, 0), np.float32),
        )
        for some in np.split(rows, range(step, len(rows), step))
    ]
    som = new_map(job).fit(da.concatenate(blocks, axis=1).persist(), checkpoint=saved)

    grid, ids = som.grid_, scan(matrix.features).select("feature_id").collect()
    units = np.arange(grid.units)
    tables = {
        "features": ids[rows].with_columns(nsva=features["nsva"], unit=som.best_units_),
        "units": pl.DataFrame(
            {
                "unit": units,
                "grid_row": units // grid.columns,
                "grid_column": units % grid.columns,
                "features": np.bincount(som.best_units_, minlength=grid.units),
                "u_distance": grid.u_matrix(som.codebook_),
            }
        ),
        "pmaps": pl.DataFrame(
            {
                "sample_id": np.repeat(cases.ids, grid.units),
                "unit": np.tile(units, samples),
                "value": som.codebook_.T.ravel(),
            }
        ),
        "map": pl.DataFrame(
            {
                "features": len(rows),
                "quantisation_error": som.quantisation_error_,
                "topographic_error": som.topographic_error_,
                "movement": som.movement_[-1],
                "converged": som.converged_,
            }
        ),
    }
    for table, frame in tables.items():
        frame.write_parquet(out / f"{table}.parquet")


def _block(source: tuple[Matrix, AuditJob, Device], rows: Rows) -> DeviceArray:
    matrix, job, device = source
    everyone = np.ones(len(matrix.positions), bool)
    values = imputed(matrix, rows, everyone, job)
    if job.preparation.scale:
        standardise(values, everyone)
    return on_device(values.T, device)


def read_pmaps(file: Path, samples: int) -> Floats:
    return read(file)["value"].to_numpy().reshape(samples, -1)
