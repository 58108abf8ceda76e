"""bnlearn's reference networks, fitted by `BayesNetClassifier`."""

import json

import numpy as np
import polars as pl

from nosomap import BayesNetClassifier

NETWORKS = ("learning_test", "asia")


def reference(shared, name):
    values = json.loads((shared / "reference/bn_bnlearn.json").read_text())[name]
    return pl.read_csv(shared / f"reference/bn_{name}.csv.gz"), values


def fitted(rows, values, **settings):
    target = values["posterior"]["target"]
    return BayesNetClassifier(target=target, **settings).fit(rows.drop(target), rows[target])


def with_true_edges(rows, values, **settings):
    parents = values["true_dag"]["parents"]
    edges = [(parent, child) for child in parents for parent in parents[child]]
    return fitted(rows, values, structure="given", required=edges, **settings)


def score_error(rows, values):
    """The largest difference from bnlearn in any node's BDeu or BDs score."""
    errors = []
    for scoring, key in (("bdeu", "bde"), ("bds", "bds")):
        cases = [(rows, size, values["node_scores"][f"{key}_iss{size}"]) for size in (1, 10)]
        # In its first rows asia lacks some levels, which bnlearn still counts.
        if all(rows[name].head(30).n_unique() == rows[name].n_unique() for name in rows.columns):
            cases.append((rows.head(30), 1, values["node_scores_first_30_rows"][f"{key}_iss1"]))
        for some, size, theirs in cases:
            network = with_true_edges(some, values, scoring=scoring, prior_size=size)
            errors.append(network.node_scores_ - [theirs[node] for node in network.nodes_])
    return np.abs(errors).max()


def posterior_error(rows, values):
    network = with_true_edges(rows, values, prior_size=10)
    ours = network.predict_proba(rows.drop(network.target).head(20))
    return np.abs(ours - values["posterior"]["probabilities"]).max()
