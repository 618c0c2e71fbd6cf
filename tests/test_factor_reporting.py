"""What reviewers ask of a factor analysis, beside lavaan 0.7.2, psych and GPArotation.

R's figures are for three factors of the first 1,000 complete rows of bfi's A, C and N items:
`factanal`'s loadings under each rotation, and `efa` with geomin by ML, FIML and MLR; and
by ULSMV, of the simulated `ratings`.
The robust indices with holes are of the unrotated fit: lavaan's change with the rotation.
Determinacy is the standard deviation of lavaan's regression scores.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skgauss import FactorAnalysisEM, compare_factors

from .tables import hide

R = json.loads((Path(__file__).parent / "data" / "factor_inference.json").read_text())
TARGET = np.where(np.kron(np.eye(3), np.ones((5, 1))), np.nan, 0)
LOADINGS = np.kron(np.eye(2), [[0.8], [0.7], [0.6], [0.7]]) @ [[1, 0.2], [0.2, 1]]


@pytest.fixture(scope="module")
def items(bfi):
    return bfi.dropna().to_numpy(float)[:1000, np.r_[:10, 15:20]]


def matched(loadings, key):
    """The order of our factors that is R's, and the signs."""
    likeness = np.linalg.pinv(loadings) @ np.reshape(R[key], loadings.shape)
    order = np.abs(likeness).argmax(axis=0)
    return order, np.sign(likeness[order, range(len(order))])


def simulated(rng, n_rows):
    noise = np.sqrt(1 - (LOADINGS**2).sum(axis=1))
    return rng.normal(size=(n_rows, 2)) @ LOADINGS.T + noise * rng.normal(size=(n_rows, 8))


def ratings():
    """Normal variables cut into four levels, which is what lavaan's errors assume."""
    rng, loadings = np.random.default_rng(0), np.where(np.isnan(TARGET), 0.7, 0)
    factors = rng.normal(size=(3000, 3)) * 0.8 + rng.normal(size=(3000, 1)) * 0.6
    latent = factors @ loadings.T + 0.7 * rng.normal(size=(3000, 15))
    latent[:, [0, 5]] += 0.4 * rng.normal(size=(3000, 1))
    return np.digitize(latent, [-0.8, 0, 0.6])


@pytest.mark.parametrize(
    ("key", "rotation", "options"),
    [
        ("geomin", "geomin", {}),
        ("geomin_orthogonal", "geomin", {"oblique": False, "epsilon": 0.01}),
        ("equamax", "equamax", {}),
        ("bifactor", "bifactor", {}),
        ("oblimin", "oblimin", {"gamma": -0.5, "normalize": True}),
        ("varimax", "varimax", {"normalize": False}),
        ("promax", "promax", {"power": 3}),
        ("promax_normalised", "promax", {"normalize": True}),
        ("target", "target", {"target": TARGET}),
    ],
)
def test_rotations_are_those_of_r(items, key, rotation, options):
    loadings = FactorAnalysisEM(3, rotation=rotation, rotation_kwargs=options).fit(items).loadings_
    order, signs = matched(loadings, key)
    assert_allclose((loadings[:, order] * signs).ravel(), R[key], atol=3e-3)


def test_a_target_keeps_its_order_and_signs_beside_a_constant_column():
    X, target = simulated(np.random.default_rng(0), 5000), LOADINGS[:, ::-1] * [1, -1]
    X, target = np.c_[np.ones(len(X)), X], np.r_[[[0, 0]], target]
    model = FactorAnalysisEM(2, rotation="target", rotation_kwargs={"target": target}).fit(X)
    assert_allclose(model.loadings_, target, atol=0.05)
    assert_array_equal(np.isnan(model.standard_errors(X)["uniquenesses"]), np.arange(9) == 0)


@pytest.mark.parametrize(
    ("rotation", "options", "message"),
    [
        ("varimax", {"gamma": 1}, "takes no 'gamma'"),
        (None, {"normalize": True}, "takes no"),
        ("geomin", {"epsilon": 0}, "above 0"),
        ("promax", {"normalize": "yes"}, "True or False"),
        ("oblimin", [1], "must be a dict"),
        ("oblimin", {"gamma": 5}, "made some factors the same"),
        ("target", None, "needs rotation_kwargs"),
        ("target", {"target": TARGET[:4]}, "a row for each column"),
    ],
)
def test_bad_options_are_refused(items, rotation, options, message):
    with pytest.raises(ValueError, match=message):
        FactorAnalysisEM(3, rotation=rotation, rotation_kwargs=options).fit(items)


@pytest.mark.parametrize("case", ["ml", "varimaxfit", "holes", "weighted", "ordinal"])
def test_errors_and_indices_are_lavaans(items, case):
    X, weights = items, 0.25 + (np.arange(1000) % 7) ** 2 / 10 if case == "weighted" else None
    if case == "ordinal":
        X = ratings()
    if case == "holes":
        X = np.where(np.arange(1, X.size + 1).reshape(X.shape) ** 2 % 10007 % 2, X, np.nan)
    model = FactorAnalysisEM(3, rotation="varimax" if case == "varimaxfit" else "geomin")
    model.set_params(ordinal=case == "ordinal" or "from_dtype").fit(X, sample_weight=weights)
    order, signs = matched(model.loadings_, f"{case}_loadings")
    assert_allclose((model.loadings_[:, order] * signs).ravel(), R[f"{case}_loadings"], atol=3e-3)
    errors = model.standard_errors(X, weights)
    assert_allclose(errors["loadings"][:, order].ravel(), R[f"{case}_se"], rtol=0.1)
    assert_allclose(errors["uniquenesses"], R[f"{case}_se_uniquenesses"], rtol=0.03)
    correlations = np.sort(errors["factor_correlation"][np.triu_indices(3, 1)])
    assert_allclose(correlations, R[f"{case}_se_correlations"], rtol=0.1)
    statistics = model.fit_statistics(X, weights)
    names = {"rmsea.ci.lower": "rmsea_lower", "rmsea.ci.upper": "rmsea_upper", "srmr": "srmr"}
    names |= {f"{name}.robust": f"{name}_robust" for name in ("rmsea", "cfi", "tli")}
    names |= {f"rmsea.ci.{end}.robust": f"rmsea_robust_{end}" for end in ("lower", "upper")}
    for theirs, ours in names.items():
        if f"{case}_{theirs}" in R:
            assert_allclose(statistics[ours], R[f"{case}_{theirs}"], atol=1e-3, err_msg=ours)
    if case == "weighted":
        assert_allclose(statistics["chi2_scaled"], R["weighted_chisq.scaled"], rtol=1e-3)
    if case == "ordinal":
        assert_allclose(statistics["chi2_scaled"], R["ordinal_chisq.scaled"], rtol=0.01)
        assert np.isnan(
            [statistics[key] for key in ("chi2", "bic", "rmsea", "sphericity_chi2")]
        ).all()


@pytest.mark.parametrize(
    ("rotation", "method"), [(None, "ml"), ("promax", "ml"), ("oblimin", "minres")]
)
def test_errors_are_those_of_refitting(rotation, method):
    model = FactorAnalysisEM(2, rotation=rotation, method=method)
    truth = LOADINGS * [1, 0.8]
    matrix = truth @ truth.T + np.diag(1 - (truth**2).sum(axis=1))
    model.fit_covariance(matrix, 5000)
    errors = model.standard_errors(covariance=matrix, n_samples=5000)
    fitted, squares = model.loadings_, 0
    # Gaussian rows move a covariance along these independent directions, each by one deviation.
    root = np.linalg.cholesky(matrix)
    for i, j in zip(*np.triu_indices(8), strict=True):
        change = np.outer(root[:, i], root[:, j]) / np.sqrt(5000 * (1 + (i == j)))
        squares += (model.fit_covariance(matrix + change + change.T, 5000).loadings_ - fitted) ** 2
    assert_allclose(np.sqrt(squares), errors["loadings"], rtol=0.05)


def test_ordinal_errors_of_real_answers_are_the_bootstraps(items):
    rng, model = np.random.default_rng(0), FactorAnalysisEM(3, ordinal=True)
    errors = model.fit(items).standard_errors(items)["uniquenesses"]
    draws = [model.fit(rng.choice(items, len(items))).uniquenesses_ for _ in range(200)]
    assert_allclose(np.mean(errors / np.std(draws, axis=0)), 1, rtol=0.05)


def test_with_sampling_weights_a_true_model_is_seldom_rejected():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(400):
        X, weights = simulated(rng, 1000), rng.lognormal(0, 0.8, 1000)
        model = FactorAnalysisEM(2).fit(X, sample_weight=weights)
        p_values.append(model.fit_statistics(X, weights)["p_value"])
    assert 0.03 <= np.mean(np.less(p_values, 0.05)) <= 0.08


@pytest.mark.parametrize("ordinal", [True, "from_dtype"])
def test_least_squares_seldom_rejects_a_true_model(ordinal):
    rng, model = np.random.default_rng(0), FactorAnalysisEM(2, method="minres", ordinal=ordinal)
    tables = (simulated(rng, 600) for _ in range(300))
    tables = (np.digitize(X, [-0.5, 0.5]) if ordinal is True else X for X in tables)
    p_values = [model.fit(X).fit_statistics(X)["p_value"] for X in tables]
    assert 0.02 <= np.mean(np.less(p_values, 0.05)) <= 0.08


def test_counts_are_repeated_rows(items):
    X, counts = items.copy(), np.arange(1000) % 3
    X[::7, 2] = np.nan
    model = FactorAnalysisEM(3, rotation="oblimin").fit(X, sample_weight=counts)
    for method in (model.standard_errors, model.fit_statistics, model.reliability):
        repeated = method(X.repeat(counts, axis=0))
        for key, value in method(X, counts).items():
            assert_allclose(value, repeated[key], rtol=1e-4, err_msg=key)


def test_reliability_kmo_and_residuals_are_psychs(items):
    model = FactorAnalysisEM(3, rotation="oblimin").fit(items)
    found = model.reliability(items)
    figures = [found[key] for key in ("alpha", "omega_total", "omega_hierarchical")]
    assert_allclose(figures, R["omega"], atol=1e-3)
    assert_allclose(np.sort(found["determinacy"]), R["determinacy"], atol=1e-3)
    assert found["reversed"].tolist() == [False, *[True] * 7, *[False] * 7]
    assert_allclose(model.fit_statistics(items)["item_kmo"], R["item_kmo"], atol=1e-3)
    implied = model.get_covariance() / np.outer(items.std(axis=0), items.std(axis=0))
    assert_allclose(model.residuals(items), np.corrcoef(items.T) - implied, atol=1e-5)


@pytest.mark.parametrize(
    ("rotation", "change"),
    [
        ("oblimin", {"rotation": None}),
        ("oblimin", {"rotation_kwargs": {"gamma": -1}}),
        ("bifactor", {"rotation": "varimax"}),
        (None, {"rotation": "bifactor", "n_components": 2, "method": "minres", "ordinal": True}),
    ],
)
@pytest.mark.parametrize("is_old_file", [False, True])
def test_reports_are_of_the_fit_whatever_is_set_after_it(items, rotation, change, is_old_file):
    model = FactorAnalysisEM(3, rotation=rotation).fit(items)

    def reports():
        figures = model.standard_errors(items) | model.reliability(items)
        return figures | model.fit_statistics(items) | {"summary": str(model.summary(items))}

    before = reports()
    if is_old_file:
        state = model.__getstate__()
        del state["_rotation_method"], state["_rotation_options"]
        model = object.__new__(FactorAnalysisEM)
        model.__setstate__(state)
    model.set_params(**change)
    np.testing.assert_equal(reports(), before)


def test_a_target_that_is_overwritten_after_the_fit_changes_no_error(items):
    target = TARGET.copy()
    model = FactorAnalysisEM(3, rotation="target", rotation_kwargs={"target": target}).fit(items)
    before = model.standard_errors(items)
    target += 0.3
    np.testing.assert_equal(model.standard_errors(items), before)


def test_a_misspelt_kind_of_score_is_refused_after_the_fit_too(items):
    with pytest.raises(ValueError, match="scores"):
        FactorAnalysisEM(3).fit(items).set_params(scores="Bartlett").transform(items)


def test_the_weight_of_an_empty_row_has_no_say_in_a_summary(items):
    X, weights = np.vstack([items, np.full(15, np.nan)]), np.r_[np.ones(len(items)), 0.5]
    model = FactorAnalysisEM(3).fit(X, sample_weight=weights)
    assert model.summary().notes == FactorAnalysisEM(3).fit(items).summary().notes


@pytest.mark.parametrize("ordinal", [False, True])
def test_a_comparison_reads_once_and_agrees_with_separate_fits(items, ordinal):
    class Counted:
        reads = 0

        def __array__(self, dtype=None, copy=None):
            self.reads += 1
            return X

    X, weights = hide(items, 0.1), 0.5 + np.arange(1000) % 3
    once, table = Counted(), Counted()
    model = FactorAnalysisEM(2, ordinal=ordinal).fit(once)
    report = compare_factors(model, table, [2, 3], weights)
    assert table.reads == once.reads
    for row, count in enumerate([2, 3]):
        model.set_params(n_components=count).fit(X, sample_weight=weights)
        alone = model.fit_statistics(X, weights)
        assert report["chi2"][row] == pytest.approx(alone["chi2_scaled"])
        assert report["cfi"][row] == pytest.approx(alone["cfi_robust"])


def test_undetermined_factors_have_no_errors(items):
    with pytest.raises(ValueError, match="at least 3 factors"):
        FactorAnalysisEM(2, rotation="bifactor").fit(items).standard_errors(items)


def test_summary_sorts_hides_and_advises(bfi, items):
    model = FactorAnalysisEM(5, rotation="oblimin").fit(bfi)
    for summary in (model.summary(hide_below=0.3), model.summary(bfi, hide_below=0.3)):
        text = str(summary)
        lines = [line.split() for line in text.splitlines()[3:28]]
        assert [line[0] for line in lines[:3]] == ["N1", "N2", "N3"]
        assert len(lines[0]) == 4
        assert "RMSEA 0.055" in text
        assert "BIC 8, parallel analysis 6, MAP 5" in text
        assert "Treated as continuous" in text
    assert len(pickle.dumps(model)) < 20_000
    model = FactorAnalysisEM(3).fit(items)
    assert model.summary().notes == model.summary(items).notes
    X = simulated(np.random.default_rng(0), 1000)
    assert len(FactorAnalysisEM(2).fit(X).summary().notes) == 1


def test_comparison_has_each_fit_and_each_rules_choice(items):
    model = FactorAnalysisEM(rotation="target", rotation_kwargs={"target": TARGET})
    report = compare_factors(model, items, [2, 3])
    assert report.labels == (2, 3)
    assert_allclose(report["rmsea"][1], R["ml_rmsea"], atol=1e-4)
    assert "parallel" in report["chosen_by"][1]
    assert not hasattr(model, "loadings_")
    for bad in ([], [0], "bic", 2.5):
        with pytest.raises(ValueError, match="n_components"):
            compare_factors(model, items, bad)


def test_a_summary_converts_to_a_frame(bfi):
    model = FactorAnalysisEM(2).fit(bfi)
    frame = model.summary().to_pandas()
    assert frame.index.tolist() == bfi.columns.tolist()
    assert_allclose(frame[["factor0", "factor1"]], model.loadings_)
    assert_allclose(frame["uniqueness"], model.uniquenesses_)
