import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from nosomap.evaluation.calibration import calibration


@pytest.mark.parametrize(("shift", "stretch"), [(0, 1), (-1.5, 2.5), (6, 0.3), (0.2, -0.01)])
def test_slope_and_intercept_match_statsmodels(shift, stretch):
    rng = np.random.default_rng(0)
    truth = rng.normal(-1, 1, 400)
    is_case, predicted = rng.random(400) < expit(truth), shift + stretch * truth
    found, binomial = calibration(is_case, expit(predicted)), sm.families.Binomial()
    fits = {
        "calibration_slope": sm.GLM(is_case * 1, sm.add_constant(predicted), binomial),
        "calibration_intercept": sm.GLM(is_case * 1, np.ones(400), binomial, offset=predicted),
    }
    for name, model in fits.items():
        fit = model.fit(tol=1e-12)
        assert found[name].value == pytest.approx(fit.params[-1], rel=1e-6)
        assert found[name].variance == pytest.approx(fit.bse[-1] ** 2, rel=1e-5)


@pytest.mark.parametrize(
    ("is_case", "probability", "defined"),
    [
        ([0, 0, 1, 1], [0.3, 0.3, 0.3, 0.3], [False, True]),
        ([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.9], [False, True]),
        ([1, 1, 1, 1], [0.1, 0.4, 0.6, 0.9], [False, False]),
        ([0, 1, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1], [True, True]),
    ],
)
def test_an_estimate_that_does_not_exist_is_nan(is_case, probability, defined):
    found = calibration(np.array(is_case, bool), np.array(probability, float))
    assert [np.isfinite(each.value + each.variance) for each in found.values()] == defined
