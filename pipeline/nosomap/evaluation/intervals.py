"""Intervals for a mean over repeated splits of the same data.

Repeats share patients, so a standard error over them shrinks to nothing while the uncertainty
stays. Nadeau and Bengio (2003) give the mean's variance as one split's times
1 / repeats + test size / training size. For one split's, this takes the larger of the spread
between repeats and the sampling variance within them, so it also holds for a single repeat.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from nosomap.arrays import Floats
from nosomap.evaluation.metrics import Measured

_ROUNDING = 1e-20
SPREAD = (0.025, 0.975)
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """A mean over repeats, their standard deviation, and a 95% interval or else a `spread`."""

    value: float | None
    sd: float | None
    low: float | None
    high: float | None


_UNDEFINED = Estimate(None, None, None, None)


def proportion(repeats: Sequence[Measured], test_fraction: float) -> Estimate:
    """For a metric between 0 and 1: Wilson's interval at the effective sample size."""
    if not (defined := _defined(repeats)):
        return _UNDEFINED
    mean, sd, variance = _pool(defined, test_fraction)
    if variance > _ROUNDING and 0 < mean < 1:
        size = mean * (1 - mean) / variance
    elif 0 < mean < 1:
        return Estimate(mean, sd, mean, mean)  # fixed by the design, as for a constant score
    else:
        size = float(np.mean([r.size for r in defined])) / _overlap(len(defined), test_fraction)
    return Estimate(mean, sd, *wilson(mean, size))


def unbounded(repeats: Sequence[Measured], test_fraction: float) -> Estimate:
    """For a metric with no bounds: a normal interval."""
    if not (defined := _defined(repeats)):
        return _UNDEFINED
    return difference(defined, test_fraction, math.inf)[0]


def spread(values: Floats) -> Estimate:
    """With the range of the central 95% of the repeats, which is no confidence interval."""
    defined = values[~np.isnan(values)]
    if not len(defined):
        return _UNDEFINED
    sd = float(defined.std(ddof=1)) if len(defined) > 1 else None
    return Estimate(float(defined.mean()), sd, *np.quantile(defined, SPREAD).tolist())


def wilson(share: float, size: float) -> tuple[float, float]:
    pull = _Z**2 / size
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return min(max(centre - half, 0), share), max(min(centre + half, 1), share)


def difference(
    repeats: Sequence[Measured], test_fraction: float, largest: float = 1
) -> tuple[Estimate, float]:
    """For a paired difference: a normal interval within ±`largest`, and the two-sided p."""
    mean, sd, variance = _pool(repeats, test_fraction)
    error = math.sqrt(variance)
    p = math.erfc(abs(mean) / error / math.sqrt(2)) if error else float(mean == 0)
    low, high = max(mean - _Z * error, -largest), min(mean + _Z * error, largest)
    return Estimate(mean, sd, low, high), p


def _defined(repeats: Sequence[Measured]) -> list[Measured]:
    return [repeat for repeat in repeats if not math.isnan(repeat.value + repeat.variance)]


def _pool(repeats: Sequence[Measured], test_fraction: float) -> tuple[float, float | None, float]:
    values = np.array([repeat.value for repeat in repeats])
    sd = float(values.std(ddof=1)) if len(values) > 1 else None
    one_split = max(float(np.mean([repeat.variance for repeat in repeats])), (sd or 0) ** 2)
    return float(values.mean()), sd, one_split * _overlap(len(values), test_fraction)


def _overlap(repeats: int, test_fraction: float) -> float:
    return 1 / repeats + test_fraction / (1 - test_fraction)
