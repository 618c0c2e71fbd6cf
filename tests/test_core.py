"""The pieces that are written once: conditioning a block of rows, and the EM loop."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skgauss import Gaussian
from skgauss._em.loop import Control, iterate
from skgauss._kernels.linalg import LapackCholesky, VectorisedCholesky

from .tables import condition_row, hide, random_covariances, random_mixture


def patterns(X):
    """Tables that between them reach every way of conditioning."""
    few = np.where(np.arange(len(X))[:, None] % 2 * (np.arange(X.shape[1]) % 3 == 0), np.nan, X)
    return {
        "complete": X,
        "few missing": hide(X, 0.15),
        "half missing": hide(X, 0.5),
        "few observed": hide(X, 0.9),
        "repeated": few,
        "one row": hide(X, 0.3)[:1],
    }


def models(size):
    rng = np.random.default_rng(0)
    factors = rng.normal(size=size), rng.normal(size=(3, size)), rng.uniform(0.2, 1, size)
    return {
        "one dense": random_mixture(1, size),
        "many dense": random_mixture(7, size),
        "low rank": Gaussian.from_factors(*factors),
    }


@pytest.mark.parametrize("pattern", list(patterns(np.ones((1, 1)))))
@pytest.mark.parametrize("kind", list(models(1)))
def test_conditioning_matches_the_textbook(kind, pattern):
    density = models(12)[kind]
    model, X = density._components, patterns(density.sample(3000, 0))[pattern]
    for block in model.covariance.layout.split(X):
        conditioned = model.covariance.condition(model.means, block)
        deviations = conditioned.deviations()
        variances = np.broadcast_to(conditioned.variances(), deviations.shape)
        for i in {0, deviations.shape[2] // 2, deviations.shape[2] - 1}:
            for k, matrix in enumerate(model.covariance.matrices):
                log_density, mean, covariance = condition_row(
                    model.means[k], matrix, X[block.rows][i]
                )
                assert_allclose(conditioned.log_densities[k, i], log_density, atol=1e-9)
                assert_allclose(deviations[k, :, i] + model.means[k], mean, atol=1e-9)
                assert_allclose(variances[k, :, i], covariance.diagonal(), atol=1e-9)


@pytest.mark.parametrize("pattern", list(patterns(np.ones((1, 1)))))
@pytest.mark.parametrize("count", [1, 7])
def test_expected_moments_match_the_textbook(count, pattern):
    model = random_mixture(count, 12)._components
    X = patterns(model.sample(600, np.random.default_rng(0))[0])[pattern]
    weights = np.random.default_rng(1).random((count, len(X)))
    blocks = model.covariance.layout.split(X)
    sums = [model.covariance.condition(model.means, b).moments(weights[:, b.rows]) for b in blocks]
    first, second = 0, 0
    for row, weight in zip(X, weights[-1], strict=True):
        _, mean, covariance = condition_row(model.means[-1], model.covariance.matrices[-1], row)
        gap = mean - model.means[-1]
        first, second = first + weight * gap, second + weight * (covariance + np.outer(gap, gap))
    assert_allclose(sum(part[0][-1] for part in sums), first, atol=1e-7)
    assert_allclose(sum(part[1][-1] for part in sums), second, atol=1e-7)


@pytest.mark.parametrize("order", [1, 5, 40])
@pytest.mark.parametrize("route", [VectorisedCholesky, LapackCholesky])
def test_batched_factors_match_numpy(route, order):
    rng = np.random.default_rng(0)
    matrices, vectors = random_covariances(rng, 9, order), rng.normal(size=(order, 9))
    factors, inverses = route(matrices.T.copy()), np.linalg.inv(matrices)
    assert_allclose(factors.log_determinants, np.linalg.slogdet(matrices)[1])
    assert_allclose(factors.inverse().T, inverses, atol=1e-8)
    assert_allclose(factors.solve(vectors), np.einsum("nij,jn->in", inverses, vectors))
    with pytest.raises(np.linalg.LinAlgError):
        route(-matrices.T.copy())


def test_acceleration_beats_plain_steps():
    rates = np.array([0.99, 0.9, 0.5])

    def step(x):
        return -x @ ((1 - rates) * x), rates * x

    control = Control(tol=1e-12, max_iter=5000)
    fast, plain = (iterate(step, np.ones(3), control, accelerate) for accelerate in (True, False))
    assert fast.converged
    assert len(fast.objectives) * 20 < len(plain.objectives)
    assert_allclose(fast.parameters, 0, atol=1e-5)


def failing():
    raise np.linalg.LinAlgError


@pytest.mark.parametrize(
    ("second", "converged"),
    [(lambda: -1.0, False), (lambda: np.nan, False), (failing, False), (lambda: -1e-12, True)],
)
def test_only_a_fall_of_round_off_size_is_convergence(second, converged):
    run = iterate(lambda x: (second() if x[0] else 0.0, x + 1), np.zeros(1), Control(1e-3, 10))
    assert run.converged is converged
    assert run.parameters == 0
