"""Scores each sample for two classes, from the other samples' labels.

A scorer takes labels between -1 and 1 of shape (members, runs), one run per column.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from nosomap.arrays import Codes, Floats, Rows, Values
from nosomap.errors import NosomapError

# In units of the kernel's mean eigenvalue. Much more, and the labels drift to whatever
# dominates the data; much less, and each sample is judged by noise.
RIDGE = 0.3
MAX_SAMPLES = 10_000
_CHUNK = 1 << 22


def require_auditable(samples: int) -> None:
    if samples > MAX_SAMPLES:
        raise NosomapError(
            f"An audit takes at most {MAX_SAMPLES:,} samples, and there are {samples:,}. "
            "Audit them in parts: in a job, with where."
        )


@dataclass(frozen=True)
class Evidence:
    """What labels are judged by: features x samples, their kernel, and each sample's person."""

    standardised: Values
    kernel: Floats
    groups: Codes

    @classmethod
    def of(cls, standardised: Values, spreads: Values | None, groups: Codes) -> Self:
        """With `spreads`, the kernel weighs the features as they were before standardising."""
        samples = standardised.shape[1]
        require_auditable(samples)
        kernel, step = np.zeros((samples, samples)), max(_CHUNK // samples, 1_000)
        for start in range(0, len(standardised), step):
            chunk = standardised[start : start + step]
            if spreads is not None:
                chunk = chunk * spreads[start : start + step, None]
            kernel += chunk.T @ chunk
        return cls(standardised, kernel, groups)

    def repeats(self, members: Rows) -> list[Rows]:
        """The places in `members` of each person who has several."""
        people = self.groups[members]
        names, counts = np.unique(people, return_counts=True)
        return [np.flatnonzero(people == name) for name in names[counts > 1]]


@dataclass(frozen=True)
class RidgeScorer:
    """Kernel ridge regression on every feature, leaving each person out in closed form."""

    left_out: Floats
    to_all: Floats
    members: Rows

    @classmethod
    def of(cls, evidence: Evidence, members: Rows) -> Self:
        count, kernel = len(members), evidence.kernel
        across = kernel[:, members] - kernel[np.ix_(members, members)].mean(axis=0)
        across -= across.mean(axis=1, keepdims=True)
        within = across[members]
        ridge = RIDGE * max(np.trace(within) / count, 1e-12)
        to_all = across @ np.linalg.inv(within + ridge * np.eye(count))
        hat = to_all[members] + 1 / count
        # Less the other labels' mean, which alone would be lower for each sample labelled +1.
        left_out = hat / (1 - np.diag(hat)[:, None]) - 1 / (count - 1)
        np.fill_diagonal(left_out, 0)
        for own in evidence.repeats(members):
            rest = np.eye(len(own)) - hat[np.ix_(own, own)]
            left_out[own] = np.linalg.pinv(rest) @ hat[own] - 1 / max(count - len(own), 1)
            left_out[np.ix_(own, own)] = 0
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

    This finds a signal that few features carry. The filter is refitted without each person,
    since features chosen with a label would vouch for that label. `values` holds only the
    features that could come near the threshold. `p_value` is Simes's, that none differs.
    """

    values: Values
    members: Rows
    repeats: list[Rows]
    threshold: float
    p_value: float

    @classmethod
    def of(cls, evidence: Evidence, members: Rows, given: Floats) -> Self:
        features, samples = evidence.standardised.shape
        weights = _weights(given, members, samples)
        z = np.abs(evidence.standardised @ weights.astype(evidence.standardised.dtype))
        kept = min(max(features // 30, 3_000), features)
        top = np.sort(np.argpartition(-z, kept - 1)[:kept])
        values = evidence.standardised[top].astype(np.float32)
        values -= values[:, members].mean(axis=1, keepdims=True)
        lengths = np.linalg.norm(values[:, members], axis=1).astype(float)
        r = np.minimum(z[top] / np.maximum(lengths, 1e-6), 1 - 1e-9)
        r, freedom = np.sort(r)[::-1][:500], len(members) - 2
        p = 2 * stdtr(freedom, -r * np.sqrt(freedom / (1 - r * r)))
        simes = float((p * features / np.arange(1, len(p) + 1)).min())
        # Somewhat below the largest z that chance gives.
        threshold = max(float(np.sqrt(2 * np.log(features))) - 1.25, 1)
        return cls(values, members, evidence.repeats(members), threshold, simes)

    def __call__(self, labels: Floats) -> Floats:
        return np.column_stack([self.everyone(run)[self.members] for run in labels.T])

    def everyone(self, labels: Floats) -> Floats:
        weights = _weights(labels, self.members, self.values.shape[1])
        z = self.values @ weights
        near = np.abs(z) > self.threshold - 4 * np.abs(weights).max()
        values = self.values[near]
        own = values * (weights * len(labels) / (len(labels) - 1))
        for person in self.repeats:
            own[:, self.members[person]] = own[:, self.members[person]].sum(axis=1, keepdims=True)
        without = z[near, None] - own
        without -= np.clip(without, -self.threshold, self.threshold)
        return np.asarray(np.einsum("fs,fs->s", without, values), dtype=float)


def _weights(labels: Floats, members: Rows, samples: int) -> NDArray[np.float32]:
    """standardised @ this is each feature's z for the difference between the classes."""
    centred, weights = labels - labels.mean(), np.zeros(samples, np.float32)
    weights[members] = centred / max(np.linalg.norm(centred), 1e-12)
    return weights
