"""Clusters pMAPs into subtypes, and relabels by them as Li, Liu and Han (2022) do."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from sklearn.cluster import DBSCAN, HDBSCAN, OPTICS
from sklearn.metrics import euclidean_distances, silhouette_score

from nosomap.arrays import Codes, Flags, Floats

Method = Literal["hdbscan", "dbscan", "optics"]

CLOUDS = 39
_MOST_DIRECTIONS = 10
_MOST_TESTED = 500
_STEPS = 6


@dataclass(frozen=True)
class Subtypes:
    """`of` numbers each sample's subtype from 0, the largest first, with -1 for none."""

    of: Codes
    is_core: Flags
    silhouette: float


@dataclass(frozen=True)
class Clustering:
    """Density clustering, by where a short random walk over near neighbours leads from each point.

    Those distances lie between 0 and 1.41. `as_published` uses Euclidean ones instead. DBSCAN's
    `radius` defaults to one at which 90% of the points are cores, or 40% as published.
    """

    method: Method = "hdbscan"
    min_samples: int = 5
    radius: float | None = None
    as_published: bool = False

    def __call__(self, points: Floats) -> Subtypes:
        count = len(points)
        if count < 2 * self.min_samples or not np.ptp(points, axis=0).any():
            return Subtypes(np.full(count, -1), np.zeros(count, bool), 0.0)
        distances = euclidean_distances(points)
        if not self.as_published:
            distances = _walk_distances(distances, self.min_samples)
        distances = np.maximum(distances, distances.T)
        smallest = max(self.min_samples, count // 20)
        shared = {"min_samples": self.min_samples, "metric": "precomputed"}
        if self.method == "dbscan":
            reach = np.partition(distances, self.min_samples - 1)[:, self.min_samples - 1]
            cores = 0.4 if self.as_published else 0.9
            radius = self.radius or max(float(np.quantile(reach, cores)), 1e-12)
            found = DBSCAN(radius, **shared).fit_predict(distances)
            is_core = reach <= radius
        else:
            model = (
                HDBSCAN(smallest, copy=True, **shared)
                if self.method == "hdbscan"
                else OPTICS(min_cluster_size=smallest, **shared)
            )
            found = model.fit_predict(distances)
            is_core = found >= 0
        sizes, inside = np.bincount(found[found >= 0]), found >= 0
        by_size = np.append(np.argsort(np.argsort(-sizes, kind="stable")), -1)
        silhouette = 0.0
        if 1 < len(sizes) < inside.sum():
            within = distances[np.ix_(inside, inside)]
            # A sample with no subtype counts as 0.
            silhouette = inside.mean() * silhouette_score(
                within, found[inside], metric="precomputed"
            )
        return Subtypes(by_size[found], is_core, float(silhouette))

    def p_value(self, points: Floats, seed: int) -> float:
        """How often one normal cloud of the points' shape gives subtypes as well separated."""
        rng = np.random.default_rng(seed)
        points = rng.permutation(points)[:_MOST_TESTED]
        silhouette = self(points).silhouette
        clouds = (rng.normal(size=points.shape) * points.std(axis=0) for _ in range(CLOUDS))
        return (1 + sum(self(cloud).silhouette >= silhouette for cloud in clouds)) / (CLOUDS + 1)


def _walk_distances(distances: Floats, neighbours: int) -> Floats:
    """Hellinger distances, which stay small within a group however far it spreads."""
    near = distances <= np.partition(distances, neighbours)[:, neighbours, None]
    step = near.astype(float) + near.T
    step /= step.sum(axis=1, keepdims=True)
    return np.asarray(euclidean_distances(np.sqrt(np.linalg.matrix_power(step, _STEPS))))


def leading_directions(pmaps: Floats) -> Floats:
    """The pMAPs' principal components that stand above the rest: 2 to 10 of them.

    Over hundreds of units every sample is about as far from every other, and density says little.
    """
    left, sizes, _ = np.linalg.svd(pmaps - pmaps.mean(axis=0), full_matrices=False)
    top = sizes[: 2 * _MOST_DIRECTIONS]
    count = int(np.clip((top > 1.5 * np.median(top)).sum(), 2, _MOST_DIRECTIONS))
    return np.asarray(left[:, :count] * sizes[:count])


def relabel_by_subtype(subtypes: Subtypes, given: Codes) -> tuple[Codes, Floats]:
    """Each subtype takes its core points' majority label, with their share as the confidence.

    A sample with no subtype, or in one whose cores are tied, keeps its label.
    """
    suggested, confidence = given.copy(), np.full(len(given), 0.5)
    for subtype in range(subtypes.of.max() + 1):
        inside = subtypes.of == subtype
        votes = np.bincount(given[inside & subtypes.is_core], minlength=1)
        if votes.any() and (votes == votes.max()).sum() == 1:
            suggested[inside], confidence[inside] = votes.argmax(), votes.max() / votes.sum()
    return suggested, confidence
