"""Properties that hold on any table. Every warning but the three expected ones is an error."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

from skgauss import FactorAnalysisEM, GaussianConditioner
from skgauss._em.maximisation import DenseStep
from skgauss._em.priors import ResidualPrior, TargetPrior
from skgauss._kernels.components import dense_components
from skgauss._kernels.dense import Dense
from skgauss._tables.rows import Rows
from skgauss._tables.table import Table

from .tables import ESTIMATORS, factor_table, hide

pytestmark = pytest.mark.filterwarnings(
    "ignore:Heywood", "ignore:Nothing is observed", "ignore:X has gross outliers"
)
FLAWS = ["copy", "total", "discrete", "binary", "constant", "skew", "outlier", "clusters"]


@st.composite
def tables(draw, rows=(1, 150), rates=(0, 0.1, 0.5, 0.9), flaws=tuple(FLAWS)):
    seed = draw(st.integers(0, 10**6))
    rng = np.random.default_rng(seed)
    X = factor_table(draw(st.integers(*rows)), draw(st.integers(1, 10)), 2, seed)
    for flaw in draw(st.lists(st.sampled_from(flaws), max_size=3)):
        column = X[:, rng.integers(X.shape[1])]
        made = {
            "copy": column,
            "total": X.sum(axis=1),
            "discrete": np.round(column),
            "binary": column > 0,
            "constant": np.full(len(X), 0.1),
            "skew": np.exp(np.clip(column, -8, 8)),
            "outlier": np.r_[1e4, rng.normal(size=len(X) - 1)],
            "clusters": 50 * rng.integers(3, size=len(X)) + rng.normal(size=len(X)),
        }
        X = np.c_[X, made[flaw]]
    X = hide(X, draw(st.sampled_from(rates)), seed)
    weights = rng.integers(draw(st.sampled_from([0, 1])), 4, len(X))
    assume((~np.isnan(X) * weights[:, None]).any())
    return X, weights, rng


@pytest.mark.parametrize("make", ESTIMATORS)
@given(tables())
def test_outputs_are_finite(make, table):
    X, weights, rng = table
    X = (X + 10 ** rng.uniform(0, 6, X.shape[1])) * 10 ** rng.uniform(-6, 9, X.shape[1])
    model = make().fit(X, sample_weight=weights)
    assert np.isfinite(model.transform(X)).all()
    assert np.isfinite(model.score_samples(X)).all()


@given(tables(), st.sampled_from([None, "observed"]), st.sampled_from(["auto", 1, 3]))
def test_observed_cells_are_untouched(table, bound, count):
    X, weights, _ = table
    model = GaussianConditioner(count, min_value=bound, max_value=bound, random_state=0)
    results = [model.fit_transform(X, sample_weight=weights), *model.conditional_interval(X)]
    assert (results[1] <= results[2]).all()
    assert (model.conditional_std(X) >= 0).all()
    for result in [*results, model.set_params(sample_posterior=True).transform(X)]:
        assert np.isfinite(result).all()
        assert_array_equal(result[~np.isnan(X)], X[~np.isnan(X)])


# Where the likelihood has no single peak, round-off decides where on the ridge a fit stops.
identified = tables(rows=(60, 150), rates=(0, 0.1, 0.3), flaws=("discrete", "skew", "clusters"))


@pytest.mark.parametrize("make", ESTIMATORS)
@settings(max_examples=15)
@given(identified)
def test_units_order_and_repetition_do_not_matter(make, table):
    X, weights, rng = table
    units, offsets = 10 ** rng.uniform(-6, 9, X.shape[1]), rng.uniform(-100, 100, X.shape[1])
    expected = make().fit(X, sample_weight=weights).score_samples(X)
    repeated = rng.permutation(np.repeat(X, weights, axis=0))
    assert_allclose(make().fit(repeated).score_samples(X), expected, atol=1e-3, rtol=1e-4)
    moved = (X + offsets) * units
    scores = make().fit(moved, sample_weight=weights).score_samples(moved)
    assert_allclose(scores + ~np.isnan(X) @ np.log(units), expected, atol=1e-3, rtol=1e-4)


@given(tables())
def test_the_factor_likelihood_is_the_models_own(table):
    X, weights, _ = table
    model = FactorAnalysisEM().fit(X, sample_weight=weights)
    assert model.loglike_[-1] == pytest.approx(weights @ model.score_samples(X), rel=1e-6, abs=1e-3)


def plain_steps(step, start, count):
    """Objectives along raw EM steps, which no loop has filtered."""
    parameters, objectives = step.pack(start.weights, start.means, start.covariance.matrices), []
    for _ in range(count):
        objective, parameters = step(parameters)
        objectives.append(objective)
    return np.array(objectives), step.unpack(parameters)


def with_sparse_columns(table):
    X, weights, rng = table
    X = np.where(rng.random(X.shape) < rng.choice([1, 1, 0.5, 0.2], X.shape[1]), X, np.nan)
    source = Table(X, weights.astype(float))
    assume(len(source.columns.varying))
    return Rows.of(source)


@given(tables(rows=(30, 150), rates=(0, 0.1, 0.5)), st.sampled_from([1, 3]), st.booleans())
def test_raw_dense_steps_never_fall(table, count, is_automatic):
    rows, rng = with_sparse_columns(table), table[2]
    identities = np.tile(np.eye(rows.n_columns), (count, 1, 1))
    start = dense_components(np.ones(count), rng.normal(size=identities.shape[:2]), identities)
    prior = ResidualPrior.of(rows) if is_automatic and count == 1 else TargetPrior(2, identities)
    narrowest = None if count == 1 else np.diag(rng.choice([0, 0.3], rows.n_columns))
    objectives, _ = plain_steps(DenseStep(rows, start, prior, narrowest), start, 25)
    assert (np.diff(objectives) > -1e-7).all()


@pytest.mark.parametrize("seed", range(3))
def test_raw_dense_steps_reach_the_peak_that_scipy_finds(seed):
    X = hide(factor_table(120, 3, 1, seed), 0.1)
    X[X[:, 0] < 0, 2] = np.nan
    X = X[~np.isnan(X).all(axis=1)]
    lower = np.tri(3, dtype=bool)

    def unpacked(vector):
        root = np.zeros((3, 3))
        root[lower] = vector[3:]
        return vector[:3], root @ root.T

    def loss(vector):
        mean, covariance = unpacked(vector)
        return -sum(
            stats.multivariate_normal(mean[seen], covariance[np.ix_(seen, seen)])
            .logpdf(X[(np.isnan(X) != seen).all(axis=1)][:, seen])
            .sum()
            for seen in np.unique(~np.isnan(X), axis=0)
        )

    mean, covariance = unpacked(optimize.minimize(loss, np.r_[0, 0, 0, np.eye(3)[lower]]).x)
    start = dense_components(np.ones(1), np.zeros((1, 3)), np.eye(3)[None])
    step = DenseStep(Rows.in_memory(X, np.ones(len(X))), start, TargetPrior(0, np.zeros(())))
    _, fitted = plain_steps(step, start, 200)
    assert_allclose(fitted.means[0], mean, atol=1e-4)
    assert_allclose(fitted.covariance.matrices[0], covariance, atol=1e-4)


def test_a_scatter_below_zero_by_round_off_gives_a_finite_prior():
    scatters = np.array([np.diag([100, 1e-6]), np.diag([100, -1e-7])])
    prior = TargetPrior.pooled(np.full(2, 100.0), scatters, Dense(np.diag([1, 1e-9])[None]))
    assert (np.linalg.eigvalsh(prior.targets) > 0).all()
