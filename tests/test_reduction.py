"""`reduce_mixture` and `MixtureReducer`."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from scipy.cluster import hierarchy
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KernelDensity

from skgauss import (
    GaussianConditioner,
    Mixture,
    MixtureReducer,
    from_sklearn,
    integrated_squared_error,
    kl_divergence,
    reduce_mixture,
    similarity,
    to_sklearn,
)
from skgauss._algebra.density import components_of
from skgauss._reduction.greedy import merge_roughly

from .tables import curved, hide, random_mixture, rmse

METHODS = ["kl", "runnalls", "similarity", "ise", "prune"]
MOMENT_KEEPING = METHODS[:3]


def naive_merging(m, count, method):
    """Try every pair at every step. Gives the parts, and the sum of the costs paid."""

    @cache
    def part(members):
        index = list(members)
        return Mixture(m.weights[index], m.means[index], m.covariances[index]).merge()

    def size(members):
        return m.weights[list(members)].sum() * np.linalg.slogdet(part(members).covariance)[1] / 2

    @cache
    def cost(pair):
        a, b = pair
        return (
            size(a + b) - size(a) - size(b)
            if method == "runnalls"
            else -similarity(part(a), part(b))
        )

    groups, paid = {(i,) for i in range(len(m))}, 0
    while len(groups) > count:
        a, b = min(combinations(sorted(groups), 2), key=cost)
        groups, paid = groups - {a, b} | {a + b}, paid + cost((a, b))
    return [part(members) for members in sorted(groups, key=min)], paid


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["runnalls", "similarity"])
def test_greedy_methods_match_a_naive_version(method, seed):
    m = random_mixture(30, 1 + seed, seed)
    reduced, (parts, paid) = reduce_mixture(m, 5, method), naive_merging(m, 5, method)
    assert_allclose(reduced.means, [g.mean for g in parts])
    assert_allclose(reduced.covariances, [g.covariance for g in parts])
    assert_allclose(reduced.weights, [np.exp(g.log_mass) for g in parts])
    assert method != "runnalls" or kl_divergence(m, reduced) < paid


@pytest.mark.parametrize("count", [1, 7, 149])
@pytest.mark.parametrize("method", METHODS)
def test_what_every_method_keeps(method, count):
    m = random_mixture(150, 2, names=["u", "v"])
    reduced = reduce_mixture(m, count, method)
    assert (len(reduced), reduced.names, reduced.log_mass) == (count, m.names, m.log_mass)
    assert m == random_mixture(150, 2, names=["u", "v"])
    assert reduce_mixture(m, 150, method) is m
    if method in MOMENT_KEEPING:
        assert_allclose(reduced.mean, m.mean, atol=1e-12)
        assert_allclose(reduced.covariance, m.covariance, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_each_optimiser_beats_runnalls_on_its_own_measure(seed):
    m = random_mixture(120, 2, seed)
    greedy, default = reduce_mixture(m, 10, "runnalls"), reduce_mixture(m, 10)
    assert kl_divergence(m, default) < 0.9 * kl_divergence(m, greedy)
    assert kl_divergence(m, reduce_mixture(m, 10, n_moves=10)) < kl_divergence(m, default)
    best = integrated_squared_error(m, reduce_mixture(m, 10, "ise"))
    assert best < 0.7 * integrated_squared_error(m, greedy)


@pytest.mark.parametrize("seed", range(4))
def test_default_is_no_worse_than_runnalls_on_products(seed):
    rng = np.random.default_rng(seed)
    m = Mixture([1], [[0, 0]], [9 * np.eye(2)])
    for _ in range(8):
        m *= Mixture([0.6, 0.4], 1.5 * rng.normal(size=(2, 2)), [np.eye(2), 2 * np.eye(2)])
    default, greedy = (kl_divergence(m, reduce_mixture(m, 8, method)) for method in METHODS[:2])
    assert default <= 1.02 * greedy


@pytest.mark.parametrize("method", METHODS)
def test_reduction_follows_a_change_of_units(method):
    m, units = random_mixture(60, 2), np.array([1e-6, 1e9])
    reduced = reduce_mixture(m.affine(np.diag(units), 100 * units), 5, method)
    assert_allclose(reduced.means / units - 100, reduce_mixture(m, 5, method).means, atol=1e-3)


@pytest.mark.parametrize("method", MOMENT_KEEPING)
def test_far_components_merge_with_their_moments(method):
    m = Mixture([0.5, 0.3, 0.2], [0, 10, 100], [1, 1, 1])
    reduced = reduce_mixture(m, 2, method)
    assert reduced.mean == pytest.approx(23)
    assert reduced.covariance[0, 0] == pytest.approx(1 + 30 + 2000 - 23**2)


@pytest.mark.parametrize("method", METHODS[:4])
def test_different_scales_and_far_clusters_are_kept_apart(method):
    nested = reduce_mixture(Mixture([1] * 4, [0] * 4, [1e-4, 1.1e-4, 1e4, 1.1e4]), 2, method)
    assert_allclose(np.sort(nested.covariances.ravel()), [1.05e-4, 1.05e4], rtol=0.02)
    means = [[0, 0], [0.1, 0], [1e4, 1e4], [1e4, 1e4 + 0.1]]
    far = reduce_mixture(Mixture([1] * 4, means, [np.eye(2)] * 4), 2, method)
    assert_allclose(np.linalg.eigvalsh(far.covariances), 1, rtol=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_zero_weights_and_copies_give_the_count_asked_for(method):
    sparse = Mixture([0, 0, 1, 0, 0], range(5), [1] * 5)
    copies = Mixture(np.ones(300), np.zeros(300), np.ones(300))
    for m in (sparse, copies):
        reduced = reduce_mixture(m, 3, method)
        assert len(reduced) == 3
        assert similarity(m, reduced) == pytest.approx(1)


def test_a_tolerance_chooses_the_count():
    m = random_mixture(100, 2)
    coarse, fine = (reduce_mixture(m, None, max_kl=limit) for limit in (0.1, 0.02))
    assert len(coarse) < len(fine) < len(m)
    assert 0.05 < kl_divergence(m, coarse, random_state=1) < 0.1
    assert 0.01 < kl_divergence(m, fine, random_state=1) < 0.02
    assert reduce_mixture(m, max_kl=0) is m
    with pytest.raises(ValueError, match="exactly one"):
        reduce_mixture(m, 3, max_kl=0.1)


def kl_by_quadrature(p, q):
    """In one dimension: each component's share, on a grid of its own."""
    z = np.linspace(-8, 8, 401)

    def log_density(m, x):
        deviations = np.sqrt(m.covariances.ravel())
        terms = stats.norm.logpdf(x[:, None], m.means.ravel(), deviations) + np.log(m.weights)
        return special.logsumexp(terms, axis=1)

    grids = p.means + np.sqrt(p.covariances[:, 0]) * z
    shares = [
        integrate.simpson(stats.norm.pdf(z) * (log_density(p, x) - log_density(q, x)), x=z)
        for x in grids
    ]
    return p.weights @ shares


@pytest.mark.parametrize(("mean", "variance"), [(300, 1), (0, 90_000)])
def test_a_light_component_counts_in_the_divergence(mean, variance):
    m = Mixture([1 - 1e-5, 1e-5], [0, mean], [1, variance])
    for method in ("prune", "kl"):
        one = reduce_mixture(m, 1, method)
        assert kl_divergence(m, one) == pytest.approx(kl_by_quadrature(m, one), rel=0.06)
        assert len(reduce_mixture(m, None, method, max_kl=0.01)) == 2


def test_a_light_component_counts_among_more_components_than_draws():
    means = np.zeros(50_000)
    means[12_345] = 300
    m, bulk = Mixture(np.ones(50_000), means, np.ones(50_000)), Mixture([1], [0], [1])
    exact = kl_by_quadrature(Mixture([49_999, 1], [0, 300], [1, 1]), bulk)
    for seed in range(3):
        assert kl_divergence(m, bulk, 200, seed) == pytest.approx(exact, rel=0.03)


def test_few_draws_of_many_components_are_unbiased():
    rng = np.random.default_rng(0)
    m = Mixture(rng.gamma(0.5, size=200), 3 * rng.normal(size=200), np.full(200, 1e-4))
    one = reduce_mixture(m, 1)
    estimates = [kl_divergence(m, one, 150, seed) for seed in range(100)]
    assert np.mean(estimates) == pytest.approx(kl_by_quadrature(m, one), rel=0.02)


def test_reducer_reports_what_a_light_component_costs():
    source = FrozenEstimator(to_sklearn(Mixture([1 - 1e-7, 1e-7], [0, 3000], [1, 1])))
    reducer = MixtureReducer(1, method="prune", estimator=source).fit([[0.0], [1.0]])
    exact = kl_by_quadrature(reducer.source_, reducer.distribution_)
    assert reducer.kl_divergence_ == pytest.approx(exact, rel=0.01)


def with_one_at(m, place):
    return Mixture(m.weights, np.vstack([[place, place], m.means[1:]]), m.covariances)


@pytest.mark.parametrize("count", [1, 10])
@pytest.mark.parametrize(("place", "size"), [(1e8, 1), (1e12, 1), (0, 1e-20)])
@pytest.mark.parametrize("method", METHODS)
def test_gaps_beyond_the_precision_of_the_covariances(method, place, size, count):
    m = with_one_at(random_mixture(300, 2), place)
    m = Mixture(m.weights, m.means, size * m.covariances)
    reduced = reduce_mixture(m, count, method)
    assert len(Mixture(reduced.weights, reduced.means, reduced.covariances)) == count
    assert np.isfinite(m.merge().entropy())
    if method in MOMENT_KEEPING:
        assert_allclose(reduced.mean, m.mean)
        assert_allclose(reduced.covariance, m.covariance)


def test_a_far_component_does_not_spoil_the_others():
    near, far = (with_one_at(random_mixture(300, 2), place) for place in (1e3, 1e8))
    loss = kl_divergence(far, reduce_mixture(far, 10))
    assert loss == pytest.approx(kl_divergence(near, reduce_mixture(near, 10)), rel=0.15)
    assert loss < 0.9 * kl_divergence(far, reduce_mixture(far, 10, "runnalls"))


@pytest.mark.parametrize("size", [9, 30])
def test_neighbours_are_found_beyond_eight_dimensions(size):
    """The clusters differ in the last columns only, and no refinement could mend a wrong merge."""
    rng = np.random.default_rng(0)
    centres = np.zeros((400, size))
    centres[:, -2:] = 20 * np.indices((20, 20)).reshape(2, -1).T
    members = centres[:, None] + rng.normal(size=(400, 4, size)) / 2
    means = rng.permutation(members.reshape(-1, size))
    reduced = reduce_mixture(Mixture(np.ones(1600), means, [np.eye(size)] * 1600), 400)
    order = np.argsort(np.round(reduced.means[:, -2:] / 20) @ [20, 1])
    assert_allclose(reduced.means[order], members.mean(axis=1), atol=1e-9)


def test_a_large_kernel_density_needs_the_default():
    X, _ = make_blobs(20_000, 3, centers=5, random_state=0)
    m = from_sklearn(KernelDensity(bandwidth=0.2).fit(X))
    assert (
        reduce_mixture(m, 5).logpdf(X).mean()
        > GaussianMixture(5, random_state=0).fit(X).score(X) - 0.01
    )
    for method in ("runnalls", "similarity", "ise"):
        with pytest.raises(ValueError, match="method='kl'"):
            reduce_mixture(m, 5, method)


def test_a_thousand_likelihoods_match_a_grid():
    rng = np.random.default_rng(0)
    readings = np.where(rng.random(1000) < 0.7, rng.normal(2, 1, 1000), rng.normal(-2, 3, 1000))
    x = np.linspace(-6, 6, 12_001)
    posterior, log_grid = Mixture([1], [0], [25]), stats.norm(0, 5).logpdf(x)
    for reading in readings:
        likelihood = Mixture([0.7, 0.3], [reading, reading + 4], [1, 9])
        posterior = reduce_mixture(posterior * likelihood, 6)
        log_grid += np.log(
            0.7 * stats.norm.pdf(x, reading) + 0.3 * stats.norm.pdf(x, reading + 4, 3)
        )
    grid = np.exp(log_grid - log_grid.max())
    area = integrate.simpson(grid, x=x)
    assert posterior.log_mass == pytest.approx(log_grid.max() + np.log(area), abs=0.05)
    assert integrate.simpson(np.abs(posterior.pdf(x) - grid / area), x=x) < 0.03


@pytest.mark.parametrize(
    "source",
    [
        GaussianMixture(12, random_state=0),
        BayesianGaussianMixture(n_components=12, tol=1, random_state=0),
        KernelDensity(bandwidth=0.3),
    ],
)
def test_reducer_takes_a_frozen_source(source):
    X = curved()
    reducer = MixtureReducer(4, estimator=FrozenEstimator(source.fit(X))).fit(X[:2])
    assert_allclose(reducer.source_.means, from_sklearn(source).means)
    assert reducer.kl_divergence_ == pytest.approx(
        kl_divergence(reducer.source_, reducer.distribution_), rel=0.1
    )
    twin = to_sklearn(reducer.distribution_)
    assert_allclose(reducer.transform(X), twin.predict_proba(X), atol=1e-9)
    assert (reducer.predict(X) == twin.predict(X)).all()
    assert_allclose([reducer.aic(X), reducer.bic(X)], [twin.aic(X), twin.bic(X)])


def test_reducer_fits_holes_and_feeds_the_conditioner():
    X = curved()
    holed = hide(X)
    errors = [
        rmse(GaussianConditioner(1, estimator=source).fit_transform(holed), X, holed)
        for source in (MixtureReducer(8), MixtureReducer(None, max_kl=0.2), None)
    ]
    assert max(errors[:2]) < 0.6 * errors[2]


def test_grid_search_finds_enough_components():
    X, _ = make_blobs(500, centers=4, cluster_std=0.5, random_state=0)
    search = GridSearchCV(MixtureReducer(), {"n_components": [1, 2, 4]}, cv=3).fit(hide(X))
    assert search.best_params_ == {"n_components": 4}


def test_samples_are_not_grouped_by_component():
    reducer = MixtureReducer(2).fit(make_blobs(200, centers=[[0], [20]], random_state=0)[0])
    X, labels = reducer.sample(400, random_state=0)
    assert (reducer.predict(X) == labels).all()
    assert np.count_nonzero(np.diff(labels)) > 150


def test_rough_merging_is_wards_where_costs_are_sums_of_squares():
    means = 1e-2 * np.random.default_rng(0).normal(size=(40, 3))
    m = components_of(Mixture(np.ones(40), means, [np.eye(3)] * 40))
    expected = hierarchy.cut_tree(hierarchy.ward(means), 6).ravel()
    assert merge_roughly(m, 6).tolist() == expected.tolist()
