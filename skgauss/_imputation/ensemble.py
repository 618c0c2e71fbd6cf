"""The default model: a committee of coarse and fine mixtures beside one Gaussian.

One mixture fitted to convergence overfits. Several, each from its own clustering and given a few
EM steps, make different errors. Their weights are those that best fill cells that were hidden
while they were fitted.
"""

from dataclasses import replace
from itertools import accumulate

import numpy as np
from scipy.optimize import nnls

from .._em.clusters import cluster, completed, random_seeds
from .._kernels.blocks import Block
from .._kernels.components import Components, dense_components
from .._kernels.dense import Dense
from .._support.leads import is_clear_lead
from .._support.types import Array
from .._tables.rows import Rows
from .._tables.sample import SAMPLE_ROWS, Sample
from .committee import Committee
from .origins import Origins
from .training import Trainer

# The number of clusters in each member. The first stands for the one Gaussian, which has seen the
# hidden cells and so cannot be judged on them itself.
_MEMBER_SIZES = (1, 4, 8, 16, 32)
_FEWEST_ROWS_PER_CLUSTER = 4
# A member is left out where its covariances would hold more numbers than this.
_MOST_MEMBER_NUMBERS = 2**19
# The share of cells that is hidden, in as many rows as it takes to hide this many.
_HIDDEN_SHARE, _HIDDEN_CELLS = 0.15, 1800
# Narrow tables take further EM steps, this many over the square of their number of coordinates.
# In wider ones they only overfit.
_STEP_BUDGET = 128
# Clustering gains nothing from more rows than this, nor the first step from more than half.
_EARLY_ROWS = 2048
# Each member gives this share to the Gaussian with each coordinate's noise added again.
_LOOSE_SHARE = 0.03
# The members' weights are evened out as by this many cells on which their errors are independent.
_EVENING_CELLS = 12.0


def fit_ensemble(
    rows: Rows,
    gaussian: Components[Dense],
    origins: Origins,
    shrinkage: float | None,
    rng: np.random.Generator,
) -> Committee[Dense]:
    """The ensemble, or `gaussian` alone where the hidden cells give no reason to leave it."""
    sample = Sample.of(rows, rng)
    most = min(len(sample.X) // _FEWEST_ROWS_PER_CLUSTER, _MOST_MEMBER_NUMBERS // rows.n_columns**2)
    sizes = [size for size in _MEMBER_SIZES if size <= most]
    if len(sizes) < 2 or len(set(origins.owners)) < 2:
        return Committee(gaussian)
    # The lowest keys lie in stripes across a narrow table, which would bias the votes.
    sample = sample.take(rng.permutation(len(sample.X)))
    is_hidden = _hide(sample.X, origins.owners, rng)
    X, judged = sample.X.copy(), slice(len(is_hidden))
    X[judged][is_hidden] = np.nan
    filled, unknown = completed(X, sample.weights, gaussian)
    trainer = Trainer(gaussian, unknown, origins, shrinkage)
    committee = _clustered(trainer, replace(sample, X=filled).take(slice(_EARLY_ROWS)), sizes, rng)
    first = slice(_EARLY_ROWS // 2)
    is_near = trainer.nearest(committee, filled[first])
    committee = trainer.stepped(committee, X[first], sample.weights[first], is_near)

    truth = sample.X[judged][is_hidden]
    errors = _fills(committee, X[judged])[:, is_hidden] - truth
    cells, columns = np.nonzero(is_hidden)
    # A column counts once, however many coordinates it has.
    weights = sample.weights[cells] / np.bincount(origins.owners)[origins.owners[columns]]
    votes = _votes(errors, weights)
    gains = errors[0] ** 2 - (votes @ errors) ** 2
    if origins.may_be_gaussian and not is_clear_lead(gains, weights, 2):
        return Committee(gaussian)

    committee = _kept(committee, votes > 0)
    filled[judged][is_hidden] = truth
    is_near = trainer.nearest(committee, filled)
    for _ in range(_STEP_BUDGET // rows.n_columns**2):
        committee = trainer.stepped(committee, sample.X, sample.weights, is_near)
    if len(sample.X) < SAMPLE_ROWS:
        committee = trainer.stepped(committee, sample.X, sample.weights, is_near)
    else:
        committee = trainer.stepped_on_all(committee, rows)
    return _weighted(committee, votes[votes > 0], gaussian)


def _clustered(
    trainer: Trainer, filled: Sample, sizes: list[int], rng: np.random.Generator
) -> Committee[Dense]:
    """A member of each size, from a clustering of its own."""
    seeds = [random_seeds(filled.weights, size, rng) for size in sizes]
    metrics = _metrics(trainer.gaussian, trainer.origins.owners, len(sizes), rng)
    starts = tuple(accumulate(sizes[:-1], initial=0))
    return trainer.maximised(cluster(filled, trainer.unknown, seeds, metrics), starts)


def _hide(X: Array, owners: Array, rng: np.random.Generator) -> Array:
    """A mask of observed cells in the first rows, which are in random order."""
    n_columns = len(set(owners))
    share = max(_HIDDEN_SHARE, 0.6 / n_columns)
    X = X[: int(_HIDDEN_CELLS / share / n_columns) + 1]
    return (rng.random((len(X), owners.max() + 1)) < share)[:, owners] & ~np.isnan(X)


def _metrics(
    gaussian: Components[Dense], owners: Array, count: int, rng: np.random.Generator
) -> Array:
    """(count, q) weights for distances. Columns that others predict count more, give or take."""
    covariance = gaussian.covariance
    explained = 1 - covariance.residual_variances[0] / covariance.variances[0]
    weights = np.maximum(explained, 0.05) / np.sqrt(np.bincount(owners)[owners])
    return weights * rng.exponential(size=(count, owners.max() + 1))[:, owners] ** 0.5


def _fills(committee: Committee[Dense], X: Array) -> Array:
    """(members, n, q): each member's conditional means."""
    model = committee.components

    def of_block(block: Block) -> Array:
        conditioned = model.covariance.condition(model.means, block)
        shares = committee.shares(conditioned.log_densities)
        deviations = conditioned.deviations()
        return np.array(
            [
                np.einsum("kpn,kn->pn", deviations[member], shares[member])
                + model.means[member].T @ shares[member]
                for member in committee.members
            ]
        )

    return model.map_blocks(of_block, X, len(committee.starts), model.n_columns).swapaxes(0, 1)


def _votes(errors: Array, weights: Array) -> Array:
    """The members' weights with the least squared error, evened out where cells are few."""
    shares = weights / weights.sum()
    products = (errors * shares) @ errors.T
    ridge = _EVENING_CELLS * products.diagonal().min() * (shares @ shares) + 1e-12
    root = np.linalg.cholesky(products + ridge * np.eye(len(errors)))
    # Least squares on the simplex is non-negative least squares, up to the solution's scale.
    votes = nnls(root.T, np.linalg.solve(root, np.ones(len(errors))))[0]
    return votes / votes.sum()


def _kept(committee: Committee[Dense], is_kept: Array) -> Committee[Dense]:
    sizes = np.diff(committee.starts, append=len(committee.components))
    index, model = np.repeat(is_kept, sizes), committee.components
    parts = Components(
        model.log_weights[index], model.means[index], Dense(model.covariance.matrices[index])
    )
    return Committee(parts, tuple(accumulate(sizes[is_kept][:-1].tolist(), initial=0)))


def _weighted(
    committee: Committee[Dense], votes: Array, gaussian: Components[Dense]
) -> Committee[Dense]:
    """With the members' weights, and the full Gaussian in the place of its stand-in."""
    model, overall = committee.components, gaussian.covariance.matrices
    # A row that fits no cluster would be extrapolated wildly, so each member can leave it to this.
    loose = overall + np.diag(gaussian.covariance.residual_variances[0])
    weights, means, matrices = [], [], []
    for part, vote in zip(committee.members, votes, strict=True):
        if part.stop - part.start == 1:
            weights.append(np.array([vote]))
            means.append(gaussian.means)
            matrices.append(overall)
        else:
            weights.append(vote * np.append(model.weights[part], _LOOSE_SHARE))
            means += [model.means[part], gaussian.means]
            matrices += [model.covariance.matrices[part], loose]
    starts = tuple(accumulate(map(len, weights[:-1]), initial=0))
    return Committee(dense_components(*map(np.concatenate, (weights, means, matrices))), starts)
