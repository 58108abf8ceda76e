"""The real omics matrices, and flipped labels."""

import numpy as np
import polars as pl


def real_matrix(shared, name):
    """(samples x features, the sample sheet as text)."""
    sheet = pl.read_csv(shared / "omics" / name / "labels.csv", infer_schema=False)
    matrix = pl.read_csv(shared / "omics" / name / "matrix.csv.gz", infer_schema_length=None)
    return matrix.select(sheet["sample"].to_list()).to_numpy().T.astype(float), sheet


def two_classes(shared, name):
    """(X, classes as 0 and 1, which samples the literature doubts)."""
    X, sheet = real_matrix(shared, name)
    labels = sheet["disease" if "disease" in sheet else "label"].to_numpy()
    doubted = sheet["suspect"].to_numpy() == "1" if "suspect" in sheet else np.zeros(len(X), bool)
    return X, np.unique(labels, return_inverse=True)[1], doubted


def flipped(labels, share, seed):
    chosen = np.random.default_rng(seed).choice(len(labels), round(share * len(labels)), False)
    return labels ^ np.isin(np.arange(len(labels)), chosen)
