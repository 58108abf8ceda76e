"""Infers two true classes from noisy labels.

The model: a sample's score is normal about its true class's mean, and its label is wrong with a
probability, the flip rate. Scores and beliefs about the true classes are updated in turn. Classes
that merely overlap give one hump of scores and a small `gap`; wrong labels give two humps.
Every array has one column per run, so that shuffled labels cost one matrix product.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from nosomap.arrays import Floats

_ROUNDS = 15
_ROUNDS_AT_FIRST_RATE = 5
_WIDEST_GAP = 5
_GAP_WEIGHT = 0.1


@dataclass(frozen=True)
class Mixture:
    """`belief` is P(class +1) given score and label. `gap` is in standard deviations."""

    belief: Floats
    flip_rate: Floats
    gap: Floats
    slope: Floats
    intercept: Floats

    def log_odds(self, scores: Floats) -> Floats:
        """Of class +1, by the score alone."""
        return self.slope * scores + self.intercept


def refit(scores: Floats, given: Floats, belief: Floats, flip_rate: Floats) -> Mixture:
    """One step of expectation maximisation. `given` is -1 or 1."""
    count = len(scores)
    upper = np.clip(belief.sum(axis=0), 1e-3, count - 1e-3)
    lower, total = count - upper, scores.sum(axis=0)
    high = np.einsum("sr,sr->r", belief, scores) / upper
    low = (total - upper * high) / lower
    squares = np.einsum("sr,sr->r", scores, scores)
    variance = np.maximum(squares - upper * high**2 - lower * low**2, 1e-6 * squares) / count
    variance += 1e-300
    distance = np.maximum(high - low, 0)
    slope = distance / variance
    intercept = np.log((upper + 1) / (lower + 1)) - slope * (high + low) / 2
    belief = expit(slope * scores + intercept - given * logit(flip_rate))
    flips = (given > 0).sum(axis=0) - np.einsum("sr,sr->r", given, belief)
    rate = np.clip((flips + 1) / (count + 6), 0.005, 0.45)  # under a Beta(1, 5) prior
    return Mixture(belief, rate, distance / np.sqrt(variance), slope, intercept)


def infer(
    scorer: Callable[[Floats], Floats], given: Floats, first_rate: Floats
) -> tuple[Mixture, Floats]:
    """The mixture, and the support for it, from each run's first guess at the flip rate.

    The support is the log likelihood ratio of the labels, by the scores against by chance, and
    a reward for two clear humps: shuffled labels can be fitted too, but seldom by those.
    """
    scores = scorer(given)
    standard = (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-300)
    belief, rate = expit(2 * standard - given * logit(first_rate)), first_rate
    for done in range(_ROUNDS):
        scores = scorer(2 * belief - 1)
        for _ in range(3):
            mixture = refit(scores, given, belief, rate)
            belief = mixture.belief
            rate = first_rate if done < _ROUNDS_AT_FIRST_RATE else mixture.flip_rate
    agrees = expit(given * mixture.log_odds(scores))
    share = (given > 0).mean(axis=0)
    by_chance = np.where(given > 0, share, 1 - share)
    fit = np.log((agrees * (1 - rate) + (1 - agrees) * rate) / by_chance).sum(axis=0)
    balance = belief.mean(axis=0) * (1 - belief.mean(axis=0))
    humps = np.log1p(balance * np.minimum(mixture.gap, _WIDEST_GAP) ** 2)
    return mixture, fit + _GAP_WEIGHT * len(given) * humps
