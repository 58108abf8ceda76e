"""Ridge logistic regression for many more features than samples."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.utils.validation import validate_data

from nosomap.arrays import Codes, Floats
from nosomap.methods.principal import principal_scores
from nosomap.methods.weighted_classifier import FLOATS, BinaryClassifier

# In units of the total variance of X, from the strongest down
_PENALTIES = (1.0, 0.3, 0.1, 0.03, 0.01, 0.003)
_STEPS, _CONVERGED = 50, 1e-6


class RidgeLogistic(BinaryClassifier):
    """Minimises the log loss plus `penalty` / 2 times the squared coefficients.

    It is solved among X's principal components, which loses nothing. With no `penalty`, it takes
    the one of least approximate leave-one-out loss (Rad and Maleki 2020), where a sample leaves
    with all its weight. Fitted: `coef_`, `intercept_` and `penalty_`.
    """

    def __init__(self, penalty: float | None = None) -> None:
        self.penalty = penalty

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X = validate_data(self, X, dtype=FLOATS)
        classes, weights = self._labels(X, y, sample_weight)
        mean = X.mean(axis=0)
        centred = X - mean
        scores = principal_scores(centred)
        squares = (scores**2).sum(axis=0)
        design = np.column_stack([np.ones(len(X)), scores])
        unit = squares.sum() / len(X) or 1.0
        fits, solution = [], np.zeros(design.shape[1])
        for penalty in [self.penalty] if self.penalty else unit * np.array(_PENALTIES):
            solution, loss = _newton(design, classes, weights, penalty, solution)
            fits.append((loss, penalty, solution))
        _, self.penalty_, solution = min(fits, key=lambda fit: fit[0])
        self.coef_ = (scores @ (solution[1:] / squares)).astype(X.dtype) @ centred
        self.intercept_ = solution[0] - mean @ self.coef_
        return self

    def _probability(self, X: Floats) -> Floats:
        return np.asarray(expit((X @ self.coef_).astype(np.float64) + self.intercept_))


def _newton(
    design: Floats, y: Codes, weights: Floats, penalty: float, solution: Floats
) -> tuple[Floats, float]:
    """The solution from a warm start, and its loss with each row left out by one Newton step."""
    ridge = np.append(1e-10, np.full(len(solution) - 1, penalty))
    for _ in range(_STEPS):
        margin = design @ solution
        probability = expit(margin)
        slope, curvature = weights * (probability - y), weights * probability * (1 - probability)
        hessian = (design.T * curvature) @ design + np.diag(ridge)
        gradient = design.T @ slope + ridge * solution
        step = np.linalg.solve(hessian, gradient)
        solution = solution - step
        if gradient @ step < _CONVERGED:
            break
    leverage = np.einsum("ij,ji->i", design, np.linalg.solve(hessian, design.T))
    left_out = margin + slope * leverage / np.maximum(1 - curvature * leverage, 1e-9)
    return solution, float(weights @ np.logaddexp(0, (1 - 2 * y) * left_out))
