"""Decision curves (Vickers and Elkin 2006), for the population that a sample was drawn from."""

import numpy as np
import polars as pl
from scipy.special import expit, logit

from nosomap.arrays import Flags, Floats
from nosomap.evaluation.intervals import SPREAD
from nosomap.evaluation.summary import KEY, groups, splits

_POINTS = 50
_MOST_ODDS_RATIO = 10


def net_benefit(
    is_case: Flags,
    probability: Floats,
    thresholds: Floats,
    prevalence: float,
    share: float,
) -> Floats:
    """True positives less false ones times the threshold's odds, per person of the population.

    `probability` holds where a `share` are cases, and each threshold is a risk at `prevalence`.
    Bayes' rule moves one to the other, and the two classes are weighted to that prevalence.
    """
    cuts = expit(logit(thresholds) - logit(prevalence) + logit(share))
    tpr, fpr = ((probability[arm, None] >= cuts).mean(axis=0) for arm in (is_case, ~is_case))
    return np.asarray(prevalence * tpr - (1 - prevalence) * fpr * thresholds / (1 - thresholds))


def decision_curves(predictions: pl.DataFrame, prevalence: float | None) -> pl.DataFrame:
    """Each model's mean net benefit, its spread over the repeats, and that of flagging everyone.

    With no `prevalence`, the test rows stand for the population.
    """
    frames = []
    for key, group in groups(predictions, *KEY):
        share = float(group["is_case"].to_numpy().mean())
        rate = prevalence or share
        highest = expit(logit(rate) + np.log(_MOST_ODDS_RATIO))
        thresholds = np.linspace(0, highest, _POINTS + 1)[1:]
        each = np.array(
            [
                net_benefit(is_case, probability, thresholds, rate, share)
                for is_case, probability in splits(group, "is_case", "probability")
                if 0 < is_case.sum() < len(is_case)
            ]
        )
        low, high = np.quantile(each, SPREAD, axis=0)
        everyone = rate - (1 - rate) * thresholds / (1 - thresholds)
        curve = {"net_benefit": each.mean(axis=0), "low": low, "high": high, "everyone": everyone}
        frames.append(pl.DataFrame({**key, "prevalence": rate, "threshold": thresholds, **curve}))
    return pl.concat(frames)
