"""Judges the labels of one pair of classes, or declines to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from nosomap.arrays import Codes, Flags, Floats, Rows
from nosomap.methods.association import explained
from nosomap.methods.label_noise import Mixture, infer, refit
from nosomap.methods.label_scores import Evidence, FilterScorer, RidgeScorer

MIN_CLASS = 5
# At this gap the best rule still errs on a tenth of two equal classes. Overlapping classes can
# also be read as two humps and many flips, so the more flips, the wider the gap must be.
MIN_GAP, GAP_PER_FLIP_RATE = 2.5, 3
# How often shuffled labels may pass, over all pairs.
# Few samples leave no power for a stricter level.
ALPHA, ALPHA_OF_FEW, FEW = 0.005, 0.03, 100
_FEWEST_SHUFFLES, _MOST_SHUFFLES = 199, 9_999
_FILTER_ALPHA = 0.005
_PLAIN_Z = 5  # A leave-one-out correlation's z has a standard deviation of at most sqrt(2).
_FIRST_RATES = np.array([0.3, 0.05])
_CAUTIOUS_RATE = np.array([0.05])
_BATCH = 50


@dataclass(frozen=True)
class Verdict:
    """`reason` says why the pair was not judged, and is empty if it was.

    `log_odds` are those of the second class for every sample, by its values alone. `accuracy` is
    the balanced leave-one-out accuracy on the given labels, before any is doubted.
    """

    log_odds: Floats
    flip_rate: float
    gap: float
    accuracy: float
    features: str
    reason: str

    def doubt(self, in_second: bool) -> Floats:
        """The probability that a sample given the one class belongs to the other."""
        against = -self.log_odds if in_second else self.log_odds
        if self.reason:  # Enough to rank by, and never enough to change a label.
            return np.asarray(expit(np.minimum(against, 10) + logit(_CAUTIOUS_RATE[0])) * 0.499)
        return np.asarray(expit(against + logit(self.flip_rate)))


def most_flips(samples: int, classes: int) -> float:
    """The highest flip rate within a pair that is believed, allowing one standard error.

    Among more than two classes, wrong labels spread over several pairs.
    """
    rate = 0.3 if classes == 2 else 0.24
    return float(rate + np.sqrt(rate * (1 - rate) / samples))


def judge_pair(
    evidence: Evidence,
    members: Rows,
    in_second: Flags,
    classes: int,
    covariates: Mapping[str, Codes],
    seed: int,
) -> Verdict:
    """`members` are the samples of the two classes."""
    if min(in_second.sum(), (~in_second).sum()) < MIN_CLASS:
        reason = f"a class has fewer than {MIN_CLASS} samples"
        return Verdict(np.zeros(len(evidence.kernel)), np.nan, np.nan, np.nan, "", reason)
    given = np.where(in_second, 1.0, -1.0)
    ridge, filtered = RidgeScorer.of(evidence, members), FilterScorer.of(evidence, members, given)
    limit = most_flips(len(members), classes)
    pairs = classes * (classes - 1) // 2
    alpha = (ALPHA if len(given) > FEW else ALPHA_OF_FEW) / pairs
    verdict = _by(ridge, given, limit, alpha, seed)
    if filtered.p_value <= _FILTER_ALPHA / pairs:
        other = _by(filtered, given, limit, alpha, seed)
        if (not other.reason, other.accuracy - 0.05) > (not verdict.reason, verdict.accuracy):
            verdict = other
    if verdict.reason:
        return verdict
    found = ((verdict.log_odds[members] - given * logit(verdict.flip_rate)) > 0).astype(int)
    for name, codes in covariates.items():
        by_label = explained(found, in_second.astype(int), seed)[0]
        share, p = explained(found, codes[members], seed)
        if p < 0.01 and share > by_label + 0.05:
            reason = f"the two groups in the data follow '{name}' more closely than the labels"
            return replace(verdict, reason=reason)
    return verdict


def _by(
    scorer: RidgeScorer | FilterScorer, given: Floats, limit: float, alpha: float, seed: int
) -> Verdict:
    first = scorer.everyone(given)
    scores, column = first[scorer.members], given[:, None]
    middle = (scores[given > 0].mean() + scores[given < 0].mean()) / 2
    accuracy = ((scores[given > 0] > middle).mean() + (scores[given < 0] <= middle).mean()) / 2
    z = np.sqrt(len(given)) * np.corrcoef(scores, given)[0, 1] if scores.std() else 0

    mixture, support = infer(scorer, np.tile(column, len(_FIRST_RATES)), _FIRST_RATES)
    run = int(support.argmax())
    rate, gap = float(mixture.flip_rate[run]), float(mixture.gap[run])
    is_ridge = isinstance(scorer, RidgeScorer)
    by_chance = "the values tell the classes apart no better than they do shuffled labels"
    if not _is_sound(mixture, column, limit)[run]:
        reason = (
            by_chance
            if z < 2.5
            else "the classes overlap, so a wrong label looks like a right one"
            if gap < MIN_GAP + GAP_PER_FLIP_RATE * rate
            else "the groups in the data match the labels too loosely to be the classes"
        )
    elif (
        is_ridge
        and z < _PLAIN_Z
        and not _beats_shuffles(scorer, given, support[run], limit, alpha, seed)
    ):
        reason = by_chance
    else:
        reason = ""

    if reason:
        mixture, run = refit(scores[:, None], column, (column + 1) / 2, _CAUTIOUS_RATE), 0
        everyone = first
    else:
        everyone = scorer.everyone(2 * mixture.belief[:, run] - 1)
    log_odds = mixture.log_odds(everyone[:, None])[:, run]
    return Verdict(log_odds, rate, gap, float(accuracy), "all" if is_ridge else "filtered", reason)


def _is_sound(mixture: Mixture, given: Floats, limit: float) -> Flags:
    """For each run: two clear classes, each mostly labelled as itself, and not a mere corner of
    the samples so labelled."""
    rate = mixture.flip_rate
    sound = (mixture.gap >= MIN_GAP + GAP_PER_FLIP_RATE * rate) & (rate <= limit)
    for side, belief in ((given > 0, mixture.belief), (given < 0, 1 - mixture.belief)):
        least = np.maximum(0.5 * belief.sum(axis=0), 0.4 * side.sum(axis=0))
        sound &= (belief * side).sum(axis=0) > np.maximum(least, MIN_CLASS - 1)
    return np.asarray(sound)


def _beats_shuffles(
    scorer: RidgeScorer | FilterScorer,
    given: Floats,
    support: float,
    limit: float,
    alpha: float,
    seed: int,
) -> bool:
    """Whether the whole inference seldom does as well on shuffled labels."""
    rng, as_good = np.random.default_rng(seed), 1
    shuffles = min(max(round(1 / alpha), _FEWEST_SHUFFLES), _MOST_SHUFFLES)
    for done in range(0, shuffles, _BATCH):
        count = min(_BATCH, shuffles - done)
        shuffled = rng.permuted(np.tile(given[:, None], count), axis=0)
        runs = np.tile(shuffled, len(_FIRST_RATES))
        mixture, theirs = infer(scorer, runs, np.repeat(_FIRST_RATES, count))
        matched = _is_sound(mixture, runs, limit) & (theirs >= support)
        as_good += matched.reshape(-1, count).any(axis=0).sum()
        if as_good > alpha * (shuffles + 1):
            return False
    return True
