"""The default mixture: coarse and fine clusterings beside one Gaussian, weighted on held-out rows.

One mixture fitted to convergence overfits. Several small ones, each given a single EM step, make
different errors, and their sum is still a mixture.
"""

from dataclasses import replace

import numpy as np

from .._em.clusters import Completed
from .._em.expectation import Moments, expect
from .._em.fitting import shrunk_covariances
from .._em.loop import Control, iterate
from .._em.priors import floored, keeping_relations
from .._kernels.components import Components, dense_components
from .._kernels.dense import Dense
from .._kernels.linalg import normalise
from .._support.types import Array
from .._tables.rows import Rows
from .._tables.sample import Sample
from .calibration import covariance_scale

# The number of clusters in each member. The first stands for the single Gaussian, which has seen
# the held-out rows and so cannot be judged on them itself.
_MEMBER_SIZES = (1, 4, 8, 16, 32)
_FEWEST_ROWS_PER_CLUSTER = 3
# A member is left out where its covariances would hold more numbers than this.
_MOST_MEMBER_NUMBERS = 2**19
# The share by which the covariance of a cluster with almost no rows is widened.
_SMALL_CLUSTER_WIDENING = 0.4
# Each member appears at both of these multiples of its covariances, which gives it heavy tails.
_WIDTHS = np.array([0.85, 2.5])
# Likelihood alone favours members that cling to discrete values, and those impute worse. So the
# weights get a prior that is even across members, worth this share of the held-out rows.
_PRIOR_STRENGTH = 0.4
_PRIOR_SHARE_BY_WIDTH = np.array([0.75, 0.25])
# The ensemble replaces one Gaussian when it gains this many nats in all on the held-out rows.
# On Gaussian data it loses.
_CONVINCING_GAIN = 2.0
# The weight of each of two components for outlying rows, and how much wider they are.
_OUTLIER_WEIGHT = 1e-3
_OUTLIER_WIDTH = 9.0
_WEIGHT_CONTROL = Control(tol=1e-4, max_iter=20)


def fit_ensemble(
    rows: Rows,
    sample: Sample,
    gaussian: Components[Dense],
    shrinkage: float | None,
    rng: np.random.Generator,
) -> Components[Dense]:
    """The ensemble, or `gaussian` itself where held-out rows give no reason to leave it."""
    training, held_out = sample.split()
    most = min(
        len(training.keys) // _FEWEST_ROWS_PER_CLUSTER, _MOST_MEMBER_NUMBERS // rows.n_columns**2
    )
    sizes = [size for size in _MEMBER_SIZES if size <= most]
    if len(sizes) < 2:
        return gaussian
    completed = Completed.of(training, gaussian)
    moments, members = completed.cluster([completed.random_seeds(size, rng) for size in sizes])
    start = _maximise(moments, members, shrinkage, gaussian)
    weights, gain = _learn_weights(_log_ratios(start, members, held_out.X), held_out.weights)
    if gain < _CONVINCING_GAIN:
        return gaussian
    _, moments = expect(rows, start, members)
    fitted = _assemble(_maximise(moments, members, shrinkage, gaussian), members, gaussian, weights)
    scale = covariance_scale(_assemble(start, members, gaussian, weights), held_out, rng)
    return replace(fitted, covariance=Dense(scale * fitted.covariance.matrices))


def _maximise(
    moments: Moments, members: list[slice], shrinkage: float | None, gaussian: Components[Dense]
) -> Components[Dense]:
    """The M-step of every member. Each member's weights sum to 1."""
    matrices = np.concatenate(
        [shrunk_covariances(moments[part], shrinkage, gaussian.covariance) for part in members]
    )
    # New rows lie farther from a cluster than the few that it was fitted to.
    n_columns = matrices.shape[-1]
    matrices *= (1 + _SMALL_CLUSTER_WIDENING * n_columns / (moments.counts + n_columns))[
        :, None, None
    ]
    return Components(np.log(moments.counts / moments.counts[0]), moments.means, Dense(matrices))


def _log_ratios(start: Components[Dense], members: list[slice], X: Array) -> Array:
    """(width, member, row) log densities, less those of the single Gaussian."""
    ratios = np.empty((len(_WIDTHS), len(members), len(X)))
    widths = _WIDTHS[:, None]
    for block in start.covariance.layout.split(X):
        conditioned = start.covariance.condition(start.means, block)
        distances = conditioned.distances(start.covariance.precisions)[:, None]
        joint = (distances * (1 - 1 / widths) - block.observed.sum(axis=0) * np.log(widths)) / 2
        log_densities = conditioned.log_densities
        joint += (log_densities - log_densities[0] + start.log_weights[:, None])[:, None]
        for index, member in enumerate(members):
            ratios[:, index, block.rows] = normalise(joint[member])[1]
    return ratios


def _learn_weights(log_ratios: Array, row_weights: Array) -> tuple[Array, float]:
    """(width, member) weights by EM, and their total gain in nats over the single Gaussian."""
    _, n_members, n_rows = log_ratios.shape
    densities, log_totals = normalise(log_ratios.reshape(-1, n_rows))
    shares = row_weights / row_weights.sum()
    prior = np.repeat(_PRIOR_SHARE_BY_WIDTH / n_members, n_members)

    def step(weights: Array) -> tuple[float, Array]:
        mixed = weights @ densities
        objective = shares @ np.log(mixed) + _PRIOR_STRENGTH * prior @ np.log(weights)
        return objective, (weights * (densities @ (shares / mixed)) + _PRIOR_STRENGTH * prior) / (
            1 + _PRIOR_STRENGTH
        )

    weights = iterate(step, prior, _WEIGHT_CONTROL, accelerate=False).update
    # Copies of a row are one piece of evidence, so rows are counted by Kish's formula.
    gain = shares @ (np.log(weights @ densities) + log_totals) / (shares @ shares)
    return weights.reshape(-1, n_members), float(gain)


def _assemble(
    fitted: Components[Dense], members: list[slice], gaussian: Components[Dense], weights: Array
) -> Components[Dense]:
    """One mixture from the members at each width, with the full Gaussian for its stand-in."""
    means = np.concatenate([gaussian.means, fitted.means[1:]])
    matrices = np.concatenate([gaussian.covariance.matrices, fitted.covariance.matrices[1:]])
    weights = np.repeat(weights, [member.stop - member.start for member in members], axis=1)
    # A row may be outlying as a whole, or in single cells that say little about the others.
    (overall,) = gaussian.covariance.matrices
    by_cell = overall + keeping_relations(_OUTLIER_WIDTH * np.eye(len(overall)), overall)
    outliers = np.array([_OUTLIER_WIDTH * overall, floored(by_cell)])
    return dense_components(
        np.append(weights * fitted.weights, [_OUTLIER_WEIGHT] * 2),
        np.concatenate([means] * len(_WIDTHS) + [gaussian.means] * 2),
        np.concatenate([width * matrices for width in _WIDTHS] + [outliers]),
    )
