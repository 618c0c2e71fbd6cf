"""One Gaussian and its canonical form, against SciPy, quadrature and dense inverses."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from skgauss import (
    Canonical,
    Gaussian,
    Mixture,
    integrated_squared_error,
    kl_divergence,
    similarity,
)

from .tables import condition_row, random_gaussian


def integral(function):
    return integrate.quad(function, -30, 30, points=[-3, 0, 3])[0]


def test_density_and_entropy_match_scipy():
    g = random_gaussian(4)
    reference = stats.multivariate_normal(g.mean, g.covariance)
    X = reference.rvs(50, random_state=0)
    assert_allclose(g.logpdf(X), reference.logpdf(X))
    assert g.pdf(X[0]) == pytest.approx(reference.pdf(X[0]))
    assert g.entropy() == pytest.approx(reference.entropy())
    assert_allclose(Gaussian(1, 4).pdf([0, 1, 2]), stats.norm(1, 2).pdf([0, 1, 2]))


def test_draws_have_the_moments_and_follow_the_seed():
    g = random_gaussian(3)
    draws = g.sample(100_000, random_state=0)
    assert_allclose(draws.mean(axis=0), g.mean, atol=0.02)
    assert_allclose(np.cov(draws.T), g.covariance, atol=0.03)
    assert (g.sample(3, 1) == g.sample(3, 1)).all()
    assert (g.sample(3) != g.sample(3)).all()


def test_block_matrix_identities():
    g = random_gaussian(5)
    F, H = g.covariance[:2, 2:], g.covariance[2:, 2:]
    schur = g.condition({2: 0, 3: 0, 4: 0})
    S, inverse = schur.precision, np.linalg.inv(H)
    lemma = inverse + inverse @ F.T @ S @ F @ inverse
    assert g.entropy() == pytest.approx(schur.entropy() + g.marginal([2, 3, 4]).entropy())
    assert_allclose(g.precision, np.block([[S, -S @ F @ inverse], [-inverse @ F.T @ S, lemma]]))
    assert_allclose(g.condition({0: 0, 1: 0}).precision, lemma)


def test_condition_by_name_keeps_the_evidence():
    g = random_gaussian(3, names=["a", "b", "c"])
    log_density, mean, covariance = condition_row(
        g.mean, g.covariance, np.array([np.nan, 2, np.nan])
    )
    given = g.condition({"b": 2})
    assert given.names == ("a", "c")
    assert given == g.condition({1: 2})
    assert given.log_mass == pytest.approx(log_density)
    assert_allclose(given.mean, mean[::2])
    assert_allclose(given.covariance, covariance[::2, ::2])


def test_names_align_frames_and_operands():
    g = random_gaussian(3, names=["a", "b", "c"])
    X = pd.DataFrame(g.sample(5, 0), columns=g.names)
    turned = g.marginal(["c", "a", "b"])
    assert_allclose(turned.logpdf(X), g.logpdf(X.to_numpy()))
    assert turned.logpdf(X.iloc[0]) == pytest.approx(g.logpdf(X.to_numpy()[0]))
    assert_allclose((g * turned).covariance, g.covariance / 2)
    assert_allclose((g / turned).precision, 0, atol=1e-10)
    with pytest.raises(ValueError, match="names differ"):
        g * random_gaussian(3, names=["a", "b", "d"])


@pytest.mark.parametrize("noise", [0.5, [0.5, 0.5], 0.5 * np.eye(2)])
def test_affine(noise):
    g, A = random_gaussian(3), np.array([[1.0, 2, 0], [0, 1, -1]])
    mapped = g.affine(A, [1, 2], noise)
    assert_allclose(mapped.mean, A @ g.mean + [1, 2])
    assert_allclose(mapped.covariance, A @ g.covariance @ A.T + 0.5 * np.eye(2))


def test_product_and_quotient_carry_their_scale():
    p, q = Gaussian(1, 0.5), Gaussian(-1, 2)
    product, quotient = p * q, Gaussian.from_canonical(p / q)
    assert np.exp(product.log_mass) == pytest.approx(integral(lambda x: p.pdf(x) * q.pdf(x)))
    assert np.exp(quotient.log_mass) == pytest.approx(integral(lambda x: p.pdf(x) / q.pdf(x)))
    spread = np.sqrt(2 + quotient.covariance[0, 0])
    assert quotient.log_mass == pytest.approx(-stats.norm(quotient.mean[0], spread).logpdf(-1))


def test_improper_quotient_can_be_multiplied_further():
    p, q = Gaussian(0, 4), Gaussian(1, 1)
    improper = p / q
    assert not improper.is_proper
    assert_allclose(improper.log_value([0.0, 2.0]), p.logpdf([0, 2]) - q.logpdf([0, 2]))
    with pytest.raises(ValueError, match="improper"):
        Gaussian.from_canonical(improper)
    for restored in (improper * q, q * improper, p / (q / q)):
        assert_allclose(Gaussian.from_canonical(restored).covariance, 4)


def test_canonical_is_the_function_it_claims():
    form = Canonical([1, -1], [[2, 0.5], [0.5, -1]], log_scale=0.3)
    x = np.array([0.4, 0.7])
    assert form.log_value(x) == pytest.approx(0.3 + x @ [1, -1] - x @ form.precision @ x / 2)
    area = integral(lambda first: np.exp(form.log_value([first, 0.7])))
    assert form.marginal([1]).log_value(0.7) == pytest.approx(np.log(area))
    assert form.condition({1: 0.7}).log_value(0.4) == pytest.approx(form.log_value(x))
    with pytest.raises(ValueError, match="infinite"):
        form.marginal([0])


def test_canonical_scale_survives_a_large_offset():
    p, q = Gaussian(1e9, 1), Gaussian(1e9 + 1, 4)
    assert Gaussian.from_canonical((p * q) / q).log_mass == pytest.approx(0, abs=1e-6)


def test_partial_correlation_vanishes_for_conditional_independence():
    xz, yz = 0.6, -0.5
    g = Gaussian([0, 0, 0], [[1, xz * yz, xz], [xz * yz, 1, yz], [xz, yz, 1]])
    assert g.partial_correlation[0, 1] == pytest.approx(0, abs=1e-12)
    given = g.condition({1: 0}).covariance
    assert g.partial_correlation[0, 2] == pytest.approx(
        given[0, 1] / np.sqrt(given[0, 0] * given[1, 1])
    )


def test_measures_match_quadrature():
    p, q = Gaussian(1, 0.5), Gaussian(-1, 2)
    pp, pq, qq = (
        integral(lambda x, a=a, b=b: a.pdf(x) * b.pdf(x)) for a, b in [(p, p), (p, q), (q, q)]
    )
    assert similarity(p, q) == pytest.approx(pq / np.sqrt(pp * qq))
    assert integrated_squared_error(p, q) == pytest.approx(pp - 2 * pq + qq)
    assert kl_divergence(p, q) == pytest.approx(
        integral(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)))
    )


def test_a_long_product_does_not_underflow():
    points = np.random.default_rng(0).normal(size=2000)
    posterior = Gaussian(0, 1)
    for point in points:
        posterior *= Gaussian(point, 1)
    evidence = Gaussian.from_factors(np.zeros(2000), np.ones((1, 2000)), 1).logpdf(points)
    assert posterior.log_mass == pytest.approx(evidence)


def test_a_long_product_of_factor_models_keeps_a_small_rank():
    rng = np.random.default_rng(0)
    units = np.logspace(-6, 6, 10)
    parts = [
        Gaussian.from_factors(
            rng.normal(size=10) * units, rng.normal(size=(2, 10)) * units, units**2
        )
        for _ in range(401)
    ]
    product = parts[0]
    for part in parts[1:]:
        product *= part
        assert product._components.covariance.loadings.shape[1] <= 10
    precisions = np.array([np.linalg.inv(g.covariance / np.outer(units, units)) for g in parts])
    covariance = np.linalg.inv(precisions.sum(axis=0))
    information = np.einsum("kpq,kq->p", precisions, [g.mean / units for g in parts])
    assert_allclose(product.covariance / np.outer(units, units), covariance, atol=1e-13)
    assert_allclose(product.mean / units, covariance @ information)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(6, 2), (3, 2), (6, 5), (60, 2)])
def test_round_off_does_not_change_what_a_singular_matrix_is(shape, dtype):
    rng, size = np.random.default_rng(0), shape[0]
    zeros, faint = np.zeros(size), Gaussian(np.zeros(size), 1e-20 * np.eye(size))
    for A in rng.normal(size=(200, *shape)).astype(dtype):
        matrix = A @ A.T
        with pytest.raises(ValueError, match="is singular"):
            Gaussian(zeros, matrix)
        with pytest.raises(ValueError, match=r"covariances\[1\] is singular"):
            Mixture([1, 1], [zeros, zeros], [np.eye(size, dtype=dtype), matrix])
        with pytest.raises(ValueError, match="is singular"):
            faint.affine(1, noise=matrix)
        with pytest.raises(ValueError, match="is singular"):
            faint.affine(matrix)
        assert_allclose(faint.affine(1e10, noise=matrix).covariance, np.eye(size) + matrix, 1e-6)
        form = Canonical(zeros, matrix)
        assert not form.is_proper
        assert_allclose(form.precision, matrix, atol=1e-5 * matrix.max())


def test_float32_matrices_that_are_not_singular_are_told_apart():
    close = np.float32([[1, 0.99999], [0.99999, 1]])
    assert (Gaussian([0, 0], close).covariance == close).all()
    assert (Canonical([0, 0], close).precision == close).all()
    with pytest.raises(ValueError, match="negative variance"):
        Gaussian([0, 0], np.float32([[1, 1.01], [1.01, 1]]))


def test_values_are_immutable_and_brief():
    mean = np.zeros(50)
    g = Gaussian(mean, np.eye(50))
    mean[0] = 1
    assert g.mean[0] == 0
    assert len(repr(g)) < 80
    with pytest.raises(ValueError, match="read-only"):
        g.covariance[0, 0] = 2
    with pytest.raises(AttributeError, match="immutable"):
        g.log_mass = 1


def test_definiteness_is_judged_on_the_correlation_scale():
    assert Gaussian([0, 0], np.diag([1e-6, 1e6])).logpdf([1e-3, 0]) == pytest.approx(
        -2.3379, abs=1e-4
    )


def test_asymmetry_is_accepted_at_the_round_off_of_the_dtype():
    covariance = np.array([[1, 0.5], [0.5000001, 1]])
    assert_allclose(Gaussian([0, 0], covariance.astype(np.float32)).covariance, covariance, 1e-6)
    with pytest.raises(ValueError, match="not symmetric"):
        Gaussian([0, 0], covariance)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gaussian([0, 0], [[1, 5], [0, 1]]), "not symmetric"),
        (lambda: Gaussian([0, 0], [[1, 2], [2, 1]]), "negative variance"),
        (lambda: Gaussian([0, 0], [[1, 2], [2, 4]]), "singular"),
        (lambda: Gaussian([0, np.nan], np.eye(2)), "mean contains NaN"),
        (lambda: Gaussian([0, 0], np.eye(3)), "shape"),
        (lambda: Gaussian([0, 0], np.eye(2), ["a", "a"]), "unique"),
        (lambda: Gaussian.from_factors([0, 0], [[1, 1]], [1, 0]), "positive"),
        (lambda: random_gaussian(2).marginal(["x"]), "Unknown column 'x'"),
        (lambda: random_gaussian(2).marginal([0, 0]), "more than once"),
        (lambda: random_gaussian(2).condition({0: 1, 1: 1}), "logpdf"),
        (lambda: random_gaussian(2).condition({0: np.nan}), "NaN"),
        (lambda: random_gaussian(2).logpdf([[0, np.inf]]), "infinity.*column 1"),
        (lambda: random_gaussian(2).affine([[1, 0], [1, 0]]), "singular"),
        (lambda: random_gaussian(2) * random_gaussian(3), "dimensions differ"),
    ],
)
def test_errors_say_which(make, message):
    with pytest.raises(ValueError, match=message):
        make()
