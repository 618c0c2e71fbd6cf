"""Mixtures, and their conversion from and to scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from sklearn.covariance import LedoitWolf
from sklearn.decomposition import PCA, FactorAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.neighbors import KernelDensity
from sklearn.preprocessing import StandardScaler

from skgauss import (
    Canonical,
    Gaussian,
    Mixture,
    from_sklearn,
    integrated_squared_error,
    kl_divergence,
    reduce_mixture,
    similarity,
    to_sklearn,
)

from .tables import random_mixture, two_factors


@pytest.mark.parametrize("spread", [1, 1e4])
@pytest.mark.parametrize("n_rows", [3, 5000])
def test_density_matches_scipy(n_rows, spread):
    near = random_mixture(12, 3)
    m = Mixture(near.weights, 1e6 + spread * near.means, near.covariances)
    X = m.sample(n_rows, 0)
    parts = [stats.multivariate_normal(g.mean, g.covariance).logpdf(X) for g in m]
    assert_allclose(m.logpdf(X), special.logsumexp(parts, axis=0, b=m.weights[:, None]), atol=1e-9)


@pytest.mark.parametrize("count", [3, 400])
def test_draws_have_the_moments_in_random_order(count):
    m = random_mixture(count, 2)
    draws = m.sample(100_000, 0)
    assert_allclose(draws[:20_000].mean(axis=0), m.mean, atol=0.06)
    assert_allclose(np.cov(draws.T), m.covariance, atol=0.08)


def test_worked_product():
    product = Mixture([0.6, 0.4], [0, 5], [1, 1]) * Mixture([0.5, 0.5], [-2, 4], [1, 1])
    order = np.argsort(product.means[:, 0])
    assert np.exp(product.log_mass) == pytest.approx(0.07662249)
    assert_allclose(product.means[order, 0], [-1, 1.5, 2, 4.5])
    assert_allclose(product.covariances, 0.5)
    assert_allclose(
        product.weights[order], [0.40631757, 3.5233958e-6, 0.02022936, 0.57344954], 1e-6
    )
    pruned = reduce_mixture(product, 2, "prune")
    assert_allclose(pruned.weights, [0.41470832, 0.58529168])
    assert_allclose(pruned.means[:, 0], [-1, 4.5])


def test_worked_reduction():
    m = Mixture([0.1] * 5 + [0.5], [-0.2, -0.1, 0, 0.1, 0.2, 5], [1] * 6)
    merged, pruned = reduce_mixture(m, 2, "similarity"), reduce_mixture(m, 2, "prune")
    assert_allclose(merged.weights, 0.5)
    assert_allclose(merged.means[:, 0], [0, 5], atol=1e-12)
    assert_allclose(merged.covariances.ravel(), [1.02, 1])
    assert_allclose(pruned.weights, [1 / 6, 5 / 6])
    assert similarity(m, pruned) < 0.9 < 0.9999 < similarity(m, merged)


def test_measures_match_quadrature():
    p, q = random_mixture(3, 1, seed=1), random_mixture(4, 1, seed=2)
    x = np.linspace(-20, 20, 20_001)
    ours, theirs = p.pdf(x), q.pdf(x)
    pp, pq, qq, kl = integrate.simpson(
        [ours**2, ours * theirs, theirs**2, ours * (p.logpdf(x) - q.logpdf(x))], x=x
    )
    assert similarity(p, q) == pytest.approx(pq / np.sqrt(pp * qq))
    assert similarity(p, p) == pytest.approx(1)
    assert integrated_squared_error(p, q) == pytest.approx(pp - 2 * pq + qq)
    assert kl_divergence(p, q) == kl_divergence(p, q) == pytest.approx(kl, rel=0.03)


def test_kl_counts_mass_that_no_draw_reaches():
    q = Mixture([0.5, 0.5], [0, 100], [1, 1])
    assert kl_divergence(Gaussian(0, 1), q) == pytest.approx(np.log(2))


def test_far_evidence_gives_weights_of_0_and_1_and_can_be_overturned():
    m = Mixture([0.5, 0.5], [[0, 0, 0], [5, 5, 5]], [np.eye(3)] * 2)
    given = m.condition({0: 1000})
    assert given.weights.tolist() == [0, 1]
    assert_allclose(given.condition({0: -995}).weights, 0.5)


@pytest.mark.parametrize("weights", [[0.9, 0.8, 0.7], [1e-12, 1e-12, 1e-12], [0, 2, 0]])
def test_mass_is_kept(weights):
    m = Mixture(weights, [0, 1, 2], [1, 1, 1])
    assert m.weights.sum() == pytest.approx(1)
    for result in (m, m.merge(), m.affine(2), m.marginal([0])):
        assert result.log_mass == pytest.approx(np.log(sum(weights)))
    assert np.isfinite((m * m).logpdf(0))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, -1], [0, 1], [1, 1]), "negative"),
        (([0, 0], [0, 1], [1, 1]), "all zero"),
        (([1, 1], [0, 1, 2], [1, 1]), "means must have shape"),
        (([1, 1], [0, 1], [1, -1]), r"covariances\[1\] is not positive definite"),
    ],
)
def test_errors_say_which(arguments, message):
    with pytest.raises(ValueError, match=message):
        Mixture(*arguments)


COVARIANCE_TYPES = ["full", "tied", "diag", "spherical"]


@pytest.mark.parametrize(
    "model",
    [
        *(GaussianMixture(3, covariance_type=kind, random_state=0) for kind in COVARIANCE_TYPES),
        KernelDensity(bandwidth="scott"),
        FactorAnalysis(2),
        PCA(2),
        PCA(),
    ],
)
def test_from_sklearn_has_the_same_density(model):
    X = pd.DataFrame(two_factors(100), columns=list("abcdef"))
    density = from_sklearn(FrozenEstimator(model.fit(X)))
    assert density.names == tuple("abcdef")
    assert_allclose(density.logpdf(X), model.score_samples(X), rtol=1e-6)


def test_from_sklearn_reads_the_other_kinds():
    X = two_factors(100)
    shrunk = LedoitWolf().fit(X)
    assert from_sklearn(shrunk).logpdf(X).mean() == pytest.approx(shrunk.score(X))
    weighted = KernelDensity().fit(X, sample_weight=np.arange(1, 101))
    assert_allclose(from_sklearn(weighted).logpdf(X), weighted.score_samples(X), rtol=1e-6)
    assert_allclose(
        from_sklearn(PCA(2, whiten=True).fit(X)).covariance, PCA(2).fit(X).get_covariance()
    )
    for kind in COVARIANCE_TYPES:
        model = BayesianGaussianMixture(n_components=2, covariance_type=kind, tol=1, random_state=0)
        assert_allclose(from_sklearn(model.fit(X)).mean, model.weights_ @ model.means_)


def test_from_sklearn_refuses_what_it_cannot_read():
    with pytest.raises(TypeError, match="StandardScaler"):
        from_sklearn(StandardScaler().fit([[0], [1]]))
    with pytest.raises(ValueError, match="kernel='gaussian'"):
        from_sklearn(KernelDensity(kernel="tophat").fit([[0], [1]]))
    with pytest.raises(NotFittedError):
        from_sklearn(GaussianMixture())


def test_to_sklearn_predicts_scores_and_samples():
    m = random_mixture(4, 3)
    X, model = m.sample(50, 0), to_sklearn(m)
    assert_allclose(model.score_samples(X), m.logpdf(X))
    assert (model.predict(X) == np.argmax([g.pdf(X) for g in m] * m.weights[:, None], axis=0)).all()
    assert model.sample(10)[0].shape == (10, 3)


def test_a_whitened_pca_scores_as_an_unwhitened_one():
    X = np.random.default_rng(0).normal(size=(200, 4)) * [5, 3, 1, 1]
    whitened = PCA(2, whiten=True).fit(X)
    scores = from_sklearn(whitened).logpdf(X)
    assert_allclose(scores, PCA(2).fit(X).score_samples(X))
    assert scores.mean() > whitened.score(X) + 1
    assert "whiten=True" in from_sklearn.__doc__


def test_labelled_parameters_are_matched_by_name():
    means = pd.DataFrame({"a": [0.0, 1], "b": [10.0, 30]})
    matrix = pd.DataFrame([[1, 0.5], [0.5, 9]], ["a", "b"], ["a", "b"])
    turned = matrix.iloc[::-1, ::-1]
    expected = Mixture([1, 2], [[10, 0], [30, 1]], [[[9, 0.5], [0.5, 1]]] * 2, ["b", "a"])
    for given in (means, [means.iloc[0], means.iloc[1, ::-1]]):
        for covariances in ([matrix, turned], expected.covariances):
            assert Mixture([1, 2], given, covariances, ["b", "a"]) == expected
    # Other names rename, and labels still match each other.
    renamed = Mixture([1, 2], means, [turned, matrix], ["x", "y"])
    assert_allclose(renamed.means, means)
    assert_allclose(renamed.covariances, [matrix, matrix])
    by_component = pd.Series({"low": 0.0, "high": 5.0})
    assert Mixture([1, 2], by_component, [1, 1], ["x"]).means.tolist() == [[0], [5]]


def test_labelled_factors_and_forms_are_matched_by_name():
    vector, names = pd.Series({"a": 1.0, "b": 2.0}), ["b", "a"]
    matrix = pd.DataFrame([[1, 0.5], [0.5, 9]], ["a", "b"], ["a", "b"])
    factors = Gaussian.from_factors(vector, matrix[:1], vector, names)
    assert factors == Gaussian.from_factors([2, 1], [[0.5, 1]], [2, 1], names)
    assert Canonical(vector, matrix, 0, names) == Canonical([2, 1], [[9, 0.5], [0.5, 1]], 0, names)
