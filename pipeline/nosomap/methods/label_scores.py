"""Scores each sample for two classes, from the other samples' labels.

A scorer takes labels between -1 and 1 of shape (members, runs), one run per column.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from nosomap.methods.units import Values

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

# In units of the kernel's mean eigenvalue. Much more, and the labels drift to whatever
# dominates the data; much less, and each sample is judged by noise.
RIDGE = 0.3
_CHUNK = 1 << 22


def gram(standardised: Values) -> Floats:
    """The linear kernel of features x samples. Chunks are summed in double precision."""
    samples = standardised.shape[1]
    kernel, step = np.zeros((samples, samples)), max(_CHUNK // samples, 1_000)
    for start in range(0, len(standardised), step):
        chunk = standardised[start : start + step]
        kernel += chunk.T @ chunk
    return kernel


@dataclass(frozen=True)
class RidgeScorer:
    """Kernel ridge regression on every feature, with leave-one-out in closed form."""

    left_out: Floats
    to_all: Floats
    members: Rows

    @classmethod
    def of(cls, kernel: Floats, members: Rows) -> Self:
        count = len(members)
        across = kernel[:, members] - kernel[np.ix_(members, members)].mean(axis=0)
        across -= across.mean(axis=1, keepdims=True)
        within = across[members]
        ridge = RIDGE * max(np.trace(within) / count, 1e-12)
        to_all = across @ np.linalg.inv(within + ridge * np.eye(count))
        hat = to_all[members] + 1 / count
        own = np.diag(hat)[:, None]
        # Less the other labels' mean, which alone would be lower for each sample labelled +1.
        left_out = hat / (1 - own) - 1 / (count - 1)
        np.fill_diagonal(left_out, 0)
        return cls(left_out, to_all, members)

    def __call__(self, labels: Floats) -> Floats:
        return self.left_out @ labels

    def everyone(self, labels: Floats) -> Floats:
        """For one run: the members' scores, and predictions for the other samples."""
        scores = self.to_all @ labels
        scores[self.members] = self(labels)
        return scores


@dataclass(frozen=True)
class FilterScorer:
    """Shrunken centroids on the features that differ most between the classes.

    This finds a signal that few features carry. The filter is refitted without each sample,
    since features chosen with its label would vouch for that label.
    """

    standardised: Values
    members: Rows

    def __call__(self, labels: Floats) -> Floats:
        return np.column_stack([self.everyone(run)[self.members] for run in labels.T])

    def everyone(self, labels: Floats) -> Floats:
        weights = self._weights(labels)
        z = self.standardised @ weights
        # About as far as one feature in a thousand gets by chance, and further among very many.
        threshold = max(np.sqrt(2 * np.log(len(z))) - 1.25, 1)
        near = np.flatnonzero(np.abs(z) > threshold - 6 * np.abs(weights).max())
        near = near[np.argsort(-np.abs(z[near]), kind="stable")[: _CHUNK // len(weights)]]
        values = self.standardised[near]
        values = values - values[:, self.members].mean(axis=1, keepdims=True)
        without = z[near, None] - values * weights * (len(labels) / (len(labels) - 1))
        shrunken = without - np.clip(without, -threshold, threshold)
        return np.asarray(np.einsum("fs,fs->s", shrunken, values), dtype=float)

    def p_value(self, labels: Floats) -> float:
        """Simes's test that no feature differs between the classes."""
        member = np.zeros(self.standardised.shape[1], self.standardised.dtype)
        member[self.members] = 1
        z = self.standardised @ self._weights(labels)
        top = np.argsort(-np.abs(z), kind="stable")[:1_000]
        spread = self.standardised[top][:, self.members].std(axis=1) * np.sqrt(member.sum())
        r = np.clip(np.abs(z[top]) / np.maximum(spread, 1e-12), 0, 1 - 1e-12).astype(float)
        freedom = len(self.members) - 2
        p = np.sort(2 * stdtr(freedom, -r * np.sqrt(freedom / (1 - r * r))))
        return float(min((p * len(z) / np.arange(1, len(p) + 1)).min(), 1))

    def _weights(self, labels: Floats) -> Values:
        centred = labels - labels.mean()
        weights = np.zeros(self.standardised.shape[1], self.standardised.dtype)
        weights[self.members] = centred / max(np.linalg.norm(centred), 1e-12)
        return weights
