"""Whether predicted probabilities are as high, and as extreme, as they should be (Cox 1958)."""

import numpy as np
from scipy.special import expit, logit

from nosomap.arrays import Flags, Floats
from nosomap.evaluation.metrics import Measured

_NEAREST_TO_CERTAIN = 1e-6
_MOST_STEPS = 100


def log_odds(probability: Floats) -> Floats:
    bounded = np.clip(probability.astype(float), _NEAREST_TO_CERTAIN, 1 - _NEAREST_TO_CERTAIN)
    return np.asarray(logit(bounded))


def calibration(is_case: Flags, probability: Floats) -> dict[str, Measured]:
    """`calibration_slope` and `calibration_intercept`, which are 1 and 0 for a calibrated model.

    The slope is that of a logistic regression of the class on the predicted log odds. The
    intercept (calibration-in-the-large) is that of the same regression with its slope held at 1.
    Either is NaN where it has no finite estimate: with one class, or for the slope where the
    scores are all the same or part the classes completely.
    """
    x, size = log_odds(probability), len(is_case)
    slope = intercept = Measured(np.nan, np.nan, size)
    cases, controls = x[is_case], x[~is_case]
    if len(cases) and len(controls):
        intercept = _last_coefficient(is_case, np.ones((size, 1)), x)
        if cases.min() < controls.max() and controls.min() < cases.max() and np.ptp(x) > 1e-9:
            design = np.column_stack([np.ones(size), x - x.mean()])
            slope = _last_coefficient(is_case, design, np.zeros(size))
    return {"calibration_slope": slope, "calibration_intercept": intercept}


def _last_coefficient(is_case: Flags, design: Floats, offset: Floats) -> Measured:
    """Newton's method. scikit-learn's logistic regression takes no offset and gives no variance."""
    sign = np.where(is_case, -1.0, 1.0)

    def loss(coefficients: Floats) -> float:
        return float(np.logaddexp(0, sign * (design @ coefficients + offset)).sum())

    coefficients = np.zeros(design.shape[1])
    least = loss(coefficients)
    for _ in range(_MOST_STEPS):
        fitted = expit(design @ coefficients + offset)
        covariance = np.linalg.pinv((design.T * (fitted * (1 - fitted))) @ design, rcond=0)
        gradient = design.T @ (is_case - fitted)
        step = covariance @ gradient
        if gradient @ step < 1e-14:
            return Measured(float(coefficients[-1]), float(covariance[-1, -1]), len(is_case))
        while (reached := loss(coefficients + step)) > least * (1 + 1e-12):
            step /= 2
        coefficients, least = coefficients + step, reached
    return Measured(np.nan, np.nan, len(is_case))
