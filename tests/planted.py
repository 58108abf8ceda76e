"""Simulated matrices with plaid layers, made as the reference ones were."""

import json

import numpy as np
from sklearn.metrics import consensus_score

STRENGTHS = (1.5, 2, 3, 4, 6)
_LAYERS = ((15, 80, 1.25), (12, 60, 1.0), (10, 40, 1.5))


def planted(seed, strength):
    """60 samples x 500 features, and the (rows, columns) masks of three overlapping layers."""
    rng = np.random.default_rng(seed)
    X, rows, columns = rng.normal(size=(60, 500)), np.zeros((3, 60), bool), np.zeros((3, 500), bool)
    order = rng.permutation(500)
    for layer, (start, (height, width, mean)) in enumerate(zip((0, 65, 115), _LAYERS, strict=True)):
        rows[layer, rng.choice(60, height, replace=False)] = True
        columns[layer, order[start : start + width]] = True
        down, across = (rng.normal(scale=0.2, size=size) for size in (height, width))
        effects = mean + (down - down.mean())[:, None] + across - across.mean()
        X[np.ix_(rows[layer], columns[layer])] += strength * effects
    return X, (rows, columns)


def reference_matrices(shared):
    truth = json.loads((shared / "reference/plaid_planted_truth.json").read_text())
    for name, found in truth.items():
        X = np.loadtxt(shared / f"reference/{name}.csv.gz", delimiter=",").T
        yield (
            X,
            tuple(
                np.array([np.isin(np.arange(size), layer[side]) for layer in found["layers"]])
                for side, size in zip(("cols", "rows"), X.shape, strict=True)
            ),
        )


def consensus(plaid, truth):
    return consensus_score(plaid.biclusters_, truth) if len(plaid.rows_) else 0.0
