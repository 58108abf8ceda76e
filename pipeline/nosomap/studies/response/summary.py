"""Sums up the replicates of one protocol."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from nosomap.evaluation.intervals import SPREAD
from nosomap.evaluation.summary import comparisons, mean_curves, spreads
from nosomap.methods.network_search import descendants
from nosomap.storage.frames import read
from nosomap.studies.response.recipe import COVARIATES, Recipe

AVERAGED_FROM = 0.5
READS = ("predictions", "repeats", "selected", "nodes", "edges")
READS_OF_WHOLE_FIT = ("genes", "representatives", "network_edges")


def summarise(out: Path, recipe: Recipe, files: Mapping[str, Sequence[Path]]) -> None:
    stored = {table: read(paths) for table, paths in files.items()}
    repeats = recipe.job.evaluation.repeats
    # As published, genes are selected once, so there is no frequency.
    frequency = pl.col("times").fill_null(0) / repeats if recipe.protocol == "holdout" else None
    times = stored["selected"].group_by("row").agg(pl.sum("times"))
    found = stored["nodes"].group_by(representative="node").agg(frequency=pl.len() / repeats)
    edges = _edges(stored["edges"], stored["nodes"], stored["network_edges"], repeats)
    tables = {
        "metrics": spreads(stored["repeats"]),
        "comparisons": _comparisons(stored["predictions"], recipe),
        "curves": mean_curves(stored["predictions"], SPREAD),
        "genes": stored["genes"]
        .join(times, on="row", how="left", maintain_order="left")
        .with_columns(frequency=frequency)
        .drop("row", "times")
        .cast({"frequency": pl.Float64}),
        "representatives": stored["representatives"]
        .join(found, on="representative", how="left", maintain_order="left")
        .with_columns(pl.col("frequency").fill_null(0)),
        "edges": edges.select(pl.lit(recipe.protocol).alias("protocol"), pl.all()),
    }
    for table, frame in tables.items():
        frame.write_parquet(out / f"{table}.parquet")


def _comparisons(predictions: pl.DataFrame, recipe: Recipe) -> pl.DataFrame:
    """Every model against the baselines, and the headline against the other models."""
    fraction, headline = recipe.job.evaluation.test_fraction, recipe.models[0]
    frames = [comparisons(predictions, "majority", fraction, unit="sample_id", metric="accuracy")]
    for other in recipe.models:
        if other in ("logistic", COVARIATES):
            compared = predictions.filter(pl.col("model") != "majority")
        elif other not in ("majority", headline):
            compared = predictions.filter(pl.col("model").is_in([headline, other]))
        else:
            continue
        frames.append(comparisons(compared, other, fraction, unit="sample_id"))
    return pl.concat(frames)


def _edges(
    edges: pl.DataFrame, nodes: pl.DataFrame, whole: pl.DataFrame, repeats: int
) -> pl.DataFrame:
    """One row per pair of nodes, in its commoner direction, the strongest first."""
    counts = Counter(edges.select("parent", "child").iter_rows())
    fitted = set(whole.select("parent", "child").iter_rows())
    present = {node: set(each) for node, each in nodes.group_by("node").agg("repeat").iter_rows()}
    pairs = {
        max((a, b), (b, a), key=lambda edge: (counts[edge], edge in fitted, edge))
        for a, b in [*counts, *fitted]
    }
    place = {node: at for at, node in enumerate(sorted({node for pair in pairs for node in pair}))}
    averaged, rows = np.zeros((len(place), len(place)), bool), []
    for a, b in sorted(pairs, key=lambda edge: (-counts[edge] - counts[edge[::-1]], edge)):
        either = counts[a, b] + counts[b, a]
        if either >= AVERAGED_FROM * repeats:
            averaged[place[a], place[b]] = not descendants(averaged)[place[b], place[a]]
        rows.append(
            (
                *(a, b, either / repeats, counts[a, b] / either if either else None),
                len(present.get(a, set()) & present.get(b, set())) / repeats,
                *(bool(averaged[place[a], place[b]]), (a, b) in fitted or (b, a) in fitted),
            )
        )
    columns = (
        dict.fromkeys(("parent", "child"), pl.String)
        | dict.fromkeys(("strength", "direction", "both_found"), pl.Float64)
        | dict.fromkeys(("averaged", "in_whole_fit"), pl.Boolean)
    )
    return pl.DataFrame(rows, columns, orient="row")
