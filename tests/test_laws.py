"""Laws of the algebra, on generated distributions."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skgauss import Gaussian, Mixture, kl_divergence, similarity

from .tables import hide, random_gaussian, random_mixture

seeds = st.integers(0, 10**6)
sizes = st.integers(2, 6)
counts = st.integers(1, 5)


def unnormalised(density, X):
    return density.logpdf(X) + density.log_mass


def assert_same(p, q):
    assert_allclose(p.mean, q.mean, atol=1e-8)
    assert_allclose(p.covariance, q.covariance, atol=1e-8)
    assert_allclose(p.log_mass, q.log_mass, atol=1e-8)


def split(size, seed):
    """A point, evidence on some of its columns, and the other columns."""
    rng = np.random.default_rng(seed)
    x, order, cut = rng.normal(size=size), rng.permutation(size), rng.integers(1, size)
    return x, {j: x[j] for j in order[:cut]}, np.sort(order[cut:])


@given(counts, sizes, seeds)
def test_joint_is_marginal_times_conditional(count, size, seed):
    m = random_mixture(count, size, seed)
    x, evidence, rest = split(size, seed)
    conditional, marginal = m.condition(evidence), m.marginal(list(evidence))
    at_evidence = unnormalised(marginal, [list(evidence.values())])
    assert_allclose(conditional.logpdf([x[rest]]) + at_evidence, unnormalised(m, x))
    assert_allclose(conditional.log_mass, at_evidence)


@given(counts, counts, sizes, seeds)
def test_product_is_pointwise(ours, theirs, size, seed):
    p, q = random_mixture(ours, size, seed), random_mixture(theirs, size, seed + 1)
    X = p.sample(5, seed)
    assert len(p * q) == ours * theirs
    assert_allclose(unnormalised(p * q, X), unnormalised(p, X) + unnormalised(q, X))
    assert_allclose(unnormalised(p[0] * q, X), p[0].logpdf(X) + unnormalised(q, X))


@given(sizes, seeds)
def test_dividing_undoes_multiplying(size, seed):
    p, q = random_gaussian(size, seed), random_gaussian(size, seed + 1)
    assert_same(Gaussian.from_canonical((p * q) / q), p)


@given(sizes, seeds)
def test_the_two_forms_agree(size, seed):
    p, q = random_gaussian(size, seed), random_gaussian(size, seed + 1)
    _, evidence, rest = split(size, seed)
    form = p.to_canonical()
    assert_allclose(form.information, np.linalg.solve(p.covariance, p.mean))
    assert_allclose(form.log_scale, p.logpdf(np.zeros(size)))
    assert_same(Gaussian.from_canonical(form.marginal(rest)), p.marginal(rest))
    assert_same(Gaussian.from_canonical(form.condition(evidence)), p.condition(evidence))
    assert_same(Gaussian.from_canonical(form * q), p * q)


def both_types(size, rank, seed):
    rng = np.random.default_rng(seed)
    mean, components = rng.normal(size=size), rng.normal(size=(rank, size))
    noise = rng.uniform(0.1, 2, size)
    dense = Gaussian(mean, components.T @ components + np.diag(noise))
    return Gaussian.from_factors(mean, components, noise), dense


@given(sizes, counts, seeds)
def test_the_two_covariance_types_agree(size, rank, seed):
    (low, dense), (other_low, other) = both_types(size, rank, seed), both_types(size, 2, seed + 1)
    x, evidence, rest = split(size, seed)
    X = hide(dense.sample(40, seed), 0.4)
    assert_allclose(low.logpdf(X), dense.logpdf(X))
    assert_allclose(low.precision, dense.precision, atol=1e-10)
    assert_allclose(low.entropy(), dense.entropy())
    assert_same(low.marginal(rest), dense.marginal(rest))
    assert_same(low.condition(evidence), dense.condition(evidence))
    assert_same(low.affine(x), dense.affine(x))
    for operand in (other_low, other):
        assert_same(low * operand, dense * other)
        assert_allclose(kl_divergence(low, operand), kl_divergence(dense, other))
        assert_allclose(similarity(low, operand), similarity(dense, other))


def test_low_rank_draws_have_the_covariance():
    low, dense = both_types(4, 2, 0)
    assert_allclose(np.cov(low.sample(100_000, 0).T), dense.covariance, atol=0.05)


@given(counts, sizes, seeds)
def test_merging_keeps_moments(count, size, seed):
    m = random_mixture(count, size, seed)
    merged = m.merge()
    second = sum(
        w * (g.covariance + np.outer(g.mean, g.mean)) for w, g in zip(m.weights, m, strict=True)
    )
    assert merged.log_mass == m.log_mass
    assert_allclose(merged.mean, m.weights @ m.means)
    assert_allclose(merged.covariance + np.outer(merged.mean, merged.mean), second)


@given(counts, sizes, seeds)
def test_densities_follow_a_change_of_units(count, size, seed):
    m = random_mixture(count, size, seed)
    units = 10 ** np.random.default_rng(seed).uniform(-6, 9, size)
    scaled = Mixture(m.weights, m.means * units, m.covariances * np.outer(units, units))
    X = hide(m.sample(40, seed), 0.3)
    assert_allclose(scaled.logpdf(X * units) + ~np.isnan(X) @ np.log(units), m.logpdf(X), atol=1e-8)
