"""Fits the plaid model of Lazzeroni and Owen (2002): a background plus additive layers.

A layer adds `feature_effects[j] + sample_effects[i]` to the cells of its samples and features.
The background is never estimated: the residual and every layer are kept centred, which projects
it out, so each refit of a layer is an exact least-squares step for both.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import gammaln, ndtri

from nosomap.arrays import Array, Flags
from nosomap.methods.principal import principal_scores

MIN_MEMBERS = 2
_LEVEL = 0.01
_DIRECTIONS, _MIXTURES = 3, 2
_BROAD_THEN_NARROW = (1, 3)
_ROUNDS, _SWEEPS = 8, 4
_ROUNDING, _TIE = 1e-20, 1e-9


@dataclass(frozen=True)
class Layer:
    """Masks and effects over all samples and features. The sample effects sum to 0."""

    samples: Flags
    features: Flags
    sample_effects: Array
    feature_effects: Array

    @property
    def mean(self) -> float:
        return float(self.feature_effects[self.features].mean())


def find_layers(
    X: Array, max_layers: int, sample_background: bool, rng: np.random.RandomState
) -> list[Layer]:
    """Add layers while the best new one is significant, refitting the others after each."""
    if min(X.shape) < 2 * MIN_MEMBERS:
        return []
    fit = _Fit(X, sample_background)
    layers: list[Layer] = []
    floor = _ROUNDING * np.vdot(X, X)
    while len(layers) < max_layers and np.vdot(fit.residual, fit.residual) > floor:
        if (layer := fit.new_layer(rng)) is None:
            break
        fit.residual -= fit.cells(layer)
        layers = fit.sweep([*layers, layer], prune=False) if layers else [layer]
    for _ in range(_SWEEPS):
        before, layers = layers, fit.sweep(layers, prune=True)
        if len(before) == len(layers) and all(map(_same_members, before, layers)):
            break
    return layers


def _same_members(one: Layer, other: Layer) -> bool:
    return bool((one.samples == other.samples).all() and (one.features == other.features).all())


class _Fit:
    """The centred residual, and the steps that read and change it."""

    def __init__(self, X: Array, sample_background: bool) -> None:
        self.sample_background = sample_background
        self.residual = self._centred(np.ascontiguousarray(X - X.mean(axis=0)))

    def _centred(self, rows: Array) -> Array:
        return rows - rows.mean(axis=-1, keepdims=True) if self.sample_background else rows

    def cells(self, layer: Layer) -> Array:
        left = np.array([layer.samples - layer.samples.mean(), layer.sample_effects])
        return np.asarray(left.T @ self._centred(np.array([layer.feature_effects, layer.features])))

    def new_layer(self, rng: np.random.RandomState) -> Layer | None:
        """Start from both ends of the top singular vectors and of random mixtures of them.

        Broad, faint structure can hide a narrow layer, so a second try starts from few features.
        """
        scores = principal_scores(self.residual, _DIRECTIONS).T
        scores = np.vstack([scores, rng.normal(size=(_MIXTURES, len(scores))) @ scores])
        scores = np.vstack([scores, -scores])
        samples = scores > 0.5 * scores.std(axis=1, keepdims=True)
        shifts = samples @ self.residual
        samples, shifts = np.vstack([samples, samples]), np.vstack([shifts, -shifts])
        sign = np.repeat([[1.0], [-1.0]], len(scores), axis=0)
        typical = np.sqrt((shifts**2).mean(axis=1, keepdims=True))
        for cut in _BROAD_THEN_NARROW:
            layer = self._best(samples, shifts > cut * typical, sign, _ROUNDS)
            if layer is not None and self.is_significant(layer):
                return layer
        return None

    def sweep(self, layers: list[Layer], *, prune: bool) -> list[Layer]:
        """Refit each layer's members and effects to what the others leave."""
        kept = []
        for old in layers:
            self.residual += self.cells(old)
            layer = self._best(old.samples[None], old.features[None], np.sign([[old.mean]]), 1)
            if layer is not None and (not prune or self.is_significant(layer)):
                self.residual -= self.cells(layer)
                kept.append(layer)
        return kept

    def _best(self, samples: Array, features: Array, sign: Array, rounds: int) -> Layer | None:
        """Update features and samples in turn, from all starts at once, and keep the best.

        A member is nearer to the layer's mean than to the background, by a margin that makes
        up for non-members being more common.
        """
        residual = self.residual
        n, p = residual.shape
        noise = np.vdot(residual, residual) / residual.size
        with np.errstate(divide="ignore", invalid="ignore"):
            for _ in range(rounds):
                share = samples.sum(axis=1, keepdims=True) / n
                size = n * share * (1 - share)
                shifts = (samples * (sign / size)) @ residual
                features = _members(shifts, features, noise / size, self.sample_background)
                count = features.sum(axis=1, keepdims=True)
                width = count * (1 - count / p) if self.sample_background else count
                levels = (features * (sign / width)) @ residual.T
                before, samples = samples, _members(levels, samples, noise / width, True)
                if (before == samples).all():
                    break
            rows = samples.sum(axis=1, keepdims=True)
            gain = (levels * samples).sum(axis=1, keepdims=True) ** 2 * width / (rows - rows**2 / n)
        usable = (np.minimum(rows, n - rows) >= MIN_MEMBERS) & (count >= MIN_MEMBERS) & (width > 0)
        if not usable.any():
            return None
        score = gain / (2 * noise) - _log_choose(n, rows) - _log_choose(p, count)
        best = np.where(usable, score, -np.inf).argmax()
        return self._layer(samples[best], features[best])

    def _layer(self, samples: Array, features: Array) -> Layer:
        # The background makes "these are up" and "the rest are down" one model: name the fewer.
        n, p = self.residual.shape
        samples = ~samples if 2 * samples.sum() > n else samples
        if self.sample_background and MIN_MEMBERS <= p - features.sum() < p / 2:
            features = ~features
        down, across = samples - samples.mean(), self._centred(features.astype(float))
        shifts = down @ self.residual / (down @ down)
        levels = self.residual @ across / (across @ across)
        if self.sample_background:
            shifts -= shifts[~features].mean()
        return Layer(
            samples, features, (levels - levels[samples].mean()) * samples, shifts * features
        )

    def is_significant(self, layer: Layer) -> bool:
        """Bonferroni over every submatrix, as in Shabalin et al. (2009), on normal scores.

        Ranks within each feature keep the test valid for heavy tails and unequal variances.
        """
        n, p = self.residual.shape
        rows, columns = int(layer.samples.sum()), int(layer.features.sum())
        block = math.copysign(1, layer.mean) * self.residual.T[layer.features]
        # Ties count against the layer, or the order of the samples would decide them.
        order = (block - _TIE * abs(layer.mean) * layer.samples).argsort(axis=1)
        total = max((layer.samples[order] @ _normal_scores(n)).sum(), 0)
        variance = columns * rows * (n - rows) / (n - 1)
        candidates = _log_choose(n, rows) + _log_choose(p, columns) + math.log(n * p)
        return bool(total**2 / (2 * variance) > candidates - math.log(_LEVEL))


def _members(values: Array, members: Array, variance: Array, centred: bool) -> Array:
    """One step of a two-normal mixture in each row. Non-members lie at 0 unless `centred`."""
    count, total = members.sum(axis=1, keepdims=True), values.shape[1]
    inside = np.einsum("ij,ij->i", values, members)[:, None] / count
    outside = -inside * count / (total - count) if centred else 0
    gap = inside - outside
    margin = np.minimum(variance * np.log(np.maximum(total / count - 1, 1)) / gap, gap / 2)
    return np.asarray(values > outside + gap / 2 + margin)


@cache
def _normal_scores(n: int) -> Array:
    scores = ndtri(np.arange(1, n + 1) / (n + 1))
    return np.asarray(scores / scores.std())


def _log_choose(n: int, k: Any) -> Any:
    return math.lgamma(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
