"""Metrics of predicted classes, for any number of classes."""

import numpy as np

from nosomap.arrays import Array, Floats

LARGEST = {"d_index": 2}  # The other metrics reach 1.


def class_metrics(true: Array, called: Array, weights: Floats) -> dict[str, Floats]:
    """One value per row of `weights`. Each class among `true` counts alike in the averages.

    The d-index is log2(1 + accuracy) + log2(1 + (sensitivity + specificity) / 2) for
    each class against the rest. The precision of a class that is never called is 0.
    """
    classes = np.unique(true)
    is_true, is_called = true[:, None] == classes, called[:, None] == classes
    hits, members, calls = (weights @ cells for cells in (is_true & is_called, is_true, is_called))
    total = weights.sum(axis=1, keepdims=True)
    cleared = total - members - calls + hits
    present = members > 0
    recall = hits / np.maximum(members, 1)
    specificity = np.where(total > members, cleared / np.maximum(total - members, 1), 1)
    by_class = {
        "precision": hits / np.maximum(calls, 1),
        "recall": recall,
        "f1": 2 * hits / np.maximum(members + calls, 1),
        "d_index": np.log2(1 + (hits + cleared) / total) + np.log2(1 + (recall + specificity) / 2),
    }
    accuracy = hits.sum(axis=1) / total[:, 0]
    return {
        "accuracy": accuracy,
        "error_rate": 1 - accuracy,
        **{name: np.mean(values, axis=1, where=present) for name, values in by_class.items()},
    }
