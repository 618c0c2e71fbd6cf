"""What is reported of correlations that were not positive definite."""

import numpy as np
import pytest

from skgauss import FactorAnalysisEM


def test_a_repair_does_not_make_a_true_model_look_bad():
    rng = np.random.default_rng(1)
    leanings = 0.8 * rng.standard_normal((150, 1)) + 0.6 * rng.standard_normal((150, 12))
    items = leanings > np.linspace(-1.2, 1.2, 12)
    with pytest.warns(UserWarning, match="were repaired"):
        model = FactorAnalysisEM(1, ordinal=True).fit(items)
    with pytest.warns(UserWarning, match="robust indices are NaN"):
        statistics = model.fit_statistics(items)
    for name in [
        "rmsea_robust",
        "rmsea_robust_upper",
        "cfi_robust",
        "tli_robust",
        "item_kmo",
        "kmo",
    ]:
        assert np.isnan(statistics[name]).all()
    assert statistics["p_value"] > 0.05
    assert statistics["srmr"] < 0.1
    with pytest.warns(UserWarning, match="robust indices are NaN"):
        assert model.summary(items).notes[0] == "Fit: scaled chi2(54) = 59.3, p = 0.289, SRMR 0.089"
