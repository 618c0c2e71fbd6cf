"""The operations that a filter needs: their laws on generated distributions, and their errors."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from skgauss import Canonical, Gaussian, Mixture, reduce_mixture

from .tables import random_mixture

seeds = st.integers(0, 10**6)
kinds = st.sampled_from(["dense", "low rank", "mixture"])
PAIR = Mixture([3, 1], [[0, 0], [4, 1]], [np.eye(2), 2 * np.eye(2)], ["x", "v"])


def law(*strategies):
    return lambda test: seed(0)(settings(max_examples=25, deadline=None)(given(*strategies)(test)))


def density(kind, state, size=3):
    rng = np.random.default_rng(state)
    if kind == "low rank":
        return Gaussian.from_factors(rng.normal(size=size), rng.normal(size=(1, size)), 0.5)
    m = random_mixture(4, size, state)
    return m if kind == "mixture" else m.merge()


def terms(p, X):
    """Each component's unnormalised values, by SciPy."""
    parts = zip(p.weights, p, strict=True) if isinstance(p, Mixture) else [(1, p)]
    values = [w * stats.multivariate_normal(g.mean, g.covariance).pdf(X) for w, g in parts]
    return np.exp(p.log_mass) * np.array(values)


def function(p, X):
    return terms(p, X).sum(axis=0)


@law(kinds, kinds, seeds, st.floats(1e-6, 1e6))
def test_sums_and_scales_are_pointwise(ours, theirs, state, c):
    p, q = density(ours, state), density(theirs, state + 1)
    X = p.sample(5, state)
    for total in (c * p + q, q + p * c, sum([np.float64(c) * p, q]), p / (1 / c) + q):
        assert isinstance(total, Mixture)
        assert_allclose(function(total, X), c * function(p, X) + function(q, X))
    assert_allclose(function((p + q) * q, X), function(p * q + q * q, X))


@law(seeds)
def test_selections_keep_their_terms(state):
    m = density("mixture", state)
    X, mask = m.sample(5, state), m.weights > np.median(m.weights)
    for index in (mask, slice(1, None, 2), [3, -1, 0], np.array([2])):
        assert_allclose(terms(m[index], X), terms(m, X)[index])
    assert_allclose(function(m[mask] + m[~mask], X), function(m, X))
    assert isinstance(m[np.int64(1)], Gaussian)
    assert m[1].log_mass == 0


@law(kinds, seeds, st.integers(1, 4))
def test_observing_multiplies_by_the_likelihood(kind, state, n_rows):
    p, rng = density(kind, state), np.random.default_rng(state)
    A, value = rng.normal(size=(n_rows, 3)), rng.normal(size=n_rows)
    noise = np.eye(n_rows) + 0.5
    posterior = p.observe(A, value, noise)
    X = posterior.sample(5, state)
    likelihood = stats.multivariate_normal(value, noise).pdf(X @ A.T)
    assert type(posterior) is type(p)
    assert_allclose(function(posterior, X), function(p, X) * likelihood)


@law(kinds, seeds)
def test_observing_any_of_several_values_sums_their_likelihoods(kind, state):
    p, rng = density(kind, state), np.random.default_rng(state)
    A, values, weights = rng.normal(size=(2, 3)), rng.normal(size=(3, 2)), [0.5, 2, 1]
    posterior = p.observe_any(A, values, 1, weights)
    X = posterior.sample(5, state)
    likelihood = np.dot(weights, [stats.multivariate_normal(v).pdf(X @ A.T) for v in values])
    assert_allclose(function(posterior, X), function(p, X) * likelihood)


@law(seeds)
def test_product_with_an_improper_form_is_pointwise(state):
    m, rng = density("mixture", state), np.random.default_rng(state)
    information = rng.normal(size=3)
    precision = np.diag([2, 0, -0.5 / np.linalg.eigvalsh(m.covariances).max()])
    form, X = Canonical(information, precision, 0.3), m.sample(5, state)
    values = np.exp(0.3 + X @ information - np.vecdot(X, X @ precision) / 2)
    for product in (m * form, form * m):
        assert_allclose(function(product, X), function(m, X) * values)


@law(kinds, seeds)
def test_quantiles_invert_the_distribution_function(kind, state):
    p = density(kind, state, 1)
    m, levels = p + p, np.array([1e-30, 1e-6, 0.2, 0.5, 0.9, 1 - 1e-9])
    x = p.ppf(levels)
    expected = stats.norm.cdf(x[:, None], m.means[:, 0], np.sqrt(m.covariances.ravel())) @ m.weights
    assert_allclose(expected, levels, rtol=1e-8)
    assert_allclose(p.cdf(x), expected)


def test_ends_and_shapes_of_quantiles():
    m = PAIR.marginal("x")
    assert_allclose(m.ppf([[0, 1, np.nan]]), [[-np.inf, np.inf, np.nan]])
    assert m.cdf([-np.inf, np.inf]).tolist() == [0, 1]
    assert isinstance(m.ppf(0.5), float)
    assert m.ppf([]).shape == m.cdf([]).shape == (0,)
    assert_allclose(Mixture([1e-15, 1], [-100, 0], [1, 1]).ppf(5e-16), -100)


def test_a_sharp_reading_far_from_zero_keeps_its_digits():
    prior = Mixture([1], [1e9], [1e12])
    reading = Gaussian(1e9 + 1e6, 1e-8)
    for posterior in (prior.observe(1, reading.mean, 1e-8), prior * reading.to_canonical()):
        assert_allclose(posterior.covariances, 1e-8)
        assert_allclose(posterior.log_mass, stats.norm.logpdf(1e6, scale=1e6))


def test_names_are_kept_set_and_matched():
    swapped = PAIR.marginal(["v", "x"])
    assert PAIR.affine(2).names is None
    assert PAIR.affine(2, names=True).names == PAIR.observe([1, 0], 1, 1).names == ("x", "v")
    assert PAIR.affine([1, 1], names="sum").names == ("sum",)
    assert_allclose((PAIR + swapped).mean, PAIR.mean)
    assert_allclose((PAIR * swapped[1].to_canonical()).means, (PAIR * PAIR[1]).means)
    assert (swapped[1].to_canonical() * PAIR).names == ("v", "x")


def test_min_weight_drops_light_components_and_keeps_the_mass():
    m = Mixture([6, 3.99, 0.01], [0, 1, 1000], [1, 1, 1])
    assert_allclose(reduce_mixture(m, 1, min_weight=0.01).mean, 3.99 / 9.99)
    assert_allclose(reduce_mixture(m, min_weight=0.01).log_mass, np.log(10))
    assert len(reduce_mixture(m, 3, min_weight=1)) == 1
    assert reduce_mixture(m, 3, min_weight=1e-4) is m


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: 0 * PAIR, ValueError, "positive"),
        (lambda: PAIR[0] * -1.0, ValueError, "positive"),
        (lambda: np.nan * PAIR, ValueError, "finite"),
        (lambda: np.ones(2) * PAIR, TypeError, "unsupported"),
        (lambda: PAIR + 1, TypeError, "unsupported"),
        (lambda: PAIR + Gaussian(0, 1), ValueError, "dimensions differ"),
        (lambda: PAIR[PAIR.weights > 1], ValueError, "empty"),
        (lambda: PAIR[[]], ValueError, "empty"),
        (lambda: PAIR[[True]], IndexError, "boolean"),
        (lambda: PAIR[0, 1], IndexError, "marginal"),
        (lambda: Mixture([0, 1], [0, 1], [1, 1])[:1], ValueError, "all zero"),
        (lambda: PAIR * Canonical([0, 0], -0.7 * np.eye(2)), ValueError, "improper.*component 1"),
        (lambda: PAIR.observe([1, 0], [1, 2], 1), ValueError, "value must have shape"),
        (lambda: PAIR.observe([1, 0], 1, 0), ValueError, "use condition"),
        (lambda: PAIR.affine([1, 0], names=True), ValueError, "names must be 1"),
        (lambda: PAIR.observe_any([1, 0], [], 1), ValueError, "at least 1"),
        (lambda: PAIR.observe_any([1, 0], [1, 2], 1, [1, 0]), ValueError, "2 positive"),
        (lambda: PAIR.cdf(0), ValueError, "one dimension"),
        (lambda: Gaussian(0, 1).ppf(95), ValueError, "from 0 to 1"),
        (lambda: reduce_mixture(PAIR, 1, min_weight=2), ValueError, "min_weight"),
    ],
)
def test_errors_say_what_is_wrong(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_labelled_map_is_matched_by_name():
    reads_x = pd.Series({"v": 0.0, "x": 1.0})
    assert_allclose(PAIR.affine(reads_x).means, PAIR.marginal("x").means)
    assert_allclose(PAIR.observe(reads_x.to_frame().T, 3, 1).mean, PAIR.observe([1, 0], 3, 1).mean)
    motion = pd.DataFrame([[1, 0], [1, 1]], index=["v", "x"], columns=["v", "x"])
    moved = PAIR.affine(motion, pd.Series({"x": 5, "v": 0}), names=True).marginal(["x", "v"])
    assert_allclose(moved.means, PAIR.affine([[1, 1], [0, 1]], [5, 0]).means)
    with pytest.raises(ValueError, match="names differ"):
        PAIR.affine(pd.Series({"x": 1, "speed": 0}))


@pytest.mark.parametrize("A", [1, pd.DataFrame(np.eye(2), index=["x", "v"], columns=["x", "v"])])
@pytest.mark.parametrize(
    "noise",
    [pd.Series({"v": 9, "x": 1}), pd.DataFrame(np.diag([9, 1]), ["v", "x"], ["v", "x"])],
)
def test_labelled_readings_and_noise_follow_the_rows_of_the_map(A, noise):
    reading, expected = pd.Series({"v": 7, "x": 2}), PAIR.observe(1, [2, 7], [1, 9])
    assert_allclose(PAIR.observe(A, reading, noise).mean, expected.mean)
    assert_allclose(PAIR.observe_any(A, reading.to_frame().T, noise).mean, expected.mean)
    assert_allclose(PAIR.affine(A, noise=noise).covariance, PAIR.covariance + np.diag([1, 9]))


def test_a_gaussian_matches_labelled_moments_by_name():
    table = pd.DataFrame({"a": [0.0, 1, 2, 5], "b": [10.0, 30, 20, 70]})
    flipped = table[["b", "a"]]
    for names, expected in ((None, table), (["b", "a"], flipped), (["x", "y"], table)):
        made = Gaussian(table.mean(), flipped.cov(), names=names)
        assert_allclose(made.mean, expected.mean())
        assert_allclose(made.covariance, expected.cov())


def test_one_boolean_is_no_mask():
    with pytest.raises(IndexError, match="each component"):
        Mixture([1, 1], [0, 1], [1, 1])[True]
