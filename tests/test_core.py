"""The pieces that are written once: conditioning a block of rows, and the EM loop."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skgauss import Gaussian
from skgauss._em.loop import Control, iterate
from skgauss._em.priors import floored
from skgauss._kernels.linalg import LapackCholesky, VectorisedCholesky
from skgauss._kernels.marginals import Marginals
from skgauss._kernels.truncated import log_masses_between, quantiles_between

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


@pytest.mark.parametrize("pattern", list(patterns(np.ones((1, 1)))))
@pytest.mark.parametrize("kind", list(models(1)))
def test_chosen_pairs_match_the_textbook(kind, pattern):
    density, rng = models(12)[kind], np.random.default_rng(0)
    model, X = density._components, patterns(density.sample(300, 0))[pattern]
    labels, rows = np.nonzero(rng.random((len(model), len(X))) < 0.7)
    pairs = model.covariance.pairs(model.means, X, rows, labels)
    first, second = np.indices((12, 12)).reshape(2, -1)
    hidden = pairs.hidden_covariances(first, second).reshape(12, 12, -1)
    precisions = pairs.observed_precisions(first, second).reshape(12, 12, -1)
    for i in rng.integers(len(rows), size=12):
        row, mean, matrix = X[rows[i]], model.means[labels[i]], model.covariance.matrices[labels[i]]
        log_density, completed, covariance = condition_row(mean, matrix, row)
        holes, seen = np.isnan(row), ~np.isnan(row)
        inverse = np.linalg.inv(matrix[seen][:, seen])
        assert_allclose(pairs.log_densities[i], log_density, atol=1e-9)
        assert_allclose(pairs.deviations[i] + mean, completed, atol=1e-9)
        assert_allclose(hidden[holes][:, holes, i], covariance[holes][:, holes], atol=1e-9)
        assert_allclose(precisions[seen][:, seen, i], inverse, atol=1e-9)
        assert_allclose(pairs.pulls()[i, seen], inverse @ (row - mean)[seen], atol=1e-9)


@pytest.mark.parametrize("pattern", list(patterns(np.ones((1, 1)))))
def test_all_pairs_give_the_moments_of_the_full_step(pattern):
    model = random_mixture(3, 12)._components
    X = patterns(model.sample(300, np.random.default_rng(0))[0])[pattern]
    weights = np.random.default_rng(1).random((3, len(X)))
    blocks = model.covariance.layout.split(X)
    sums = [model.covariance.condition(model.means, b).moments(weights[:, b.rows]) for b in blocks]
    labels, rows = np.nonzero(weights)
    counts, *moments = model.covariance.pairs(model.means, X, rows, labels).moments(weights.ravel())
    assert_allclose(counts, weights.sum(axis=1))
    for ours, parts in zip(moments, zip(*sums, strict=True), strict=True):
        assert_allclose(ours, sum(parts), atol=1e-8)


def test_holes_in_turn_follow_the_chain_rule():
    model, row = random_mixture(1, 6)._components, np.array([np.nan, 1, np.nan, np.nan, 0, np.nan])
    one = np.zeros(1, dtype=int)
    turn = model.covariance.pairs(model.means, row[None], one, one).in_turn(None)
    for columns in map(np.array, ([0], [2, 3], [5])):
        _, mean, covariance = condition_row(model.means[0], model.covariance.matrices[0], row)
        means, covariances = turn.predict(one, columns)
        assert_allclose(means[:, 0], mean[columns])
        assert_allclose(covariances[..., 0], covariance[np.ix_(columns, columns)])
        row[columns] = 0.7
        turn.reveal(one, columns, row[columns, None])


def test_the_floor_lifts_a_matrix_that_round_off_made_indefinite():
    matrix = np.array([[[1, 1 + 1e-7], [1 + 1e-7, 1]]])
    assert np.linalg.eigvalsh(floored(matrix)).min() > 0
    assert_allclose(floored(matrix), matrix, atol=1e-6)


def test_the_truncated_normal_matches_scipy_far_into_both_tails():
    low = np.array([-np.inf, -1, 0.5, 40, -60, 3, -np.inf])
    high = np.array([np.inf, 2, np.inf, 41, -50, 3.001, -12])
    levels = np.linspace(0.02, 0.97, len(low))
    points = stats.truncnorm.ppf(levels, low, high)
    assert_allclose(quantiles_between(low, high, levels), points, rtol=1e-10)
    masses = stats.norm.logpdf(points) - stats.truncnorm.logpdf(points, low, high)
    assert_allclose(log_masses_between(low, high), masses, atol=1e-9)


def test_a_quantile_within_a_jump_is_exactly_its_value():
    weights, means = np.array([[0.6], [0.4]]), np.array([[1.5], [2.0]])
    cells = Marginals.of_variances(weights, means, np.array([[0.0], [1.0]]))
    assert cells.quantiles(0.2) == cells.quantiles(0.7) == 1.5
    assert_allclose(cells.quantiles(0.9), stats.norm.ppf(0.75, 2))
    assert_allclose(cells.quantiles(0.1), stats.norm.ppf(0.25, 2))
