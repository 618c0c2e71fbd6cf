"""The default model: a committee of coarse and fine mixtures beside one Gaussian.

One mixture fitted to convergence overfits. Several, each from its own clustering and given a few
EM steps, make different errors. Their weights are those that best fill cells that were hidden
while they were fitted.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import numpy as np
from scipy.optimize import nnls

from .._em.clusters import cluster, completed, random_seeds
from .._em.expectation import Moments
from .._em.priors import TargetPrior, floored, predictive_widening
from .._kernels.blocks import Block
from .._kernels.components import Components, dense_components
from .._kernels.dense import Dense
from .._support.leads import is_clear_lead
from .._support.types import Array
from .._tables.rows import Rows, Sums, add, add_all, standard_rows
from .._tables.sample import SAMPLE_ROWS, Sample
from .predictions import Committee

# The number of clusters in each member. The first stands for the one Gaussian, which has seen the
# hidden cells and so cannot be judged on them itself.
_MEMBER_SIZES = (1, 4, 8, 16, 32)
_FEWEST_ROWS_PER_CLUSTER = 4
# A member is left out where its covariances would hold more numbers than this.
_MOST_MEMBER_NUMBERS = 2**19
# The share of cells that is hidden, in as many rows as it takes to hide this many.
_HIDDEN_SHARE, _HIDDEN_CELLS = 0.15, 1800
# A component's covariance is shrunk toward its member's by this many rows for each coordinate.
# As parts of one mixture, members are weighted by their densities, which takes steadier ones.
_PRIOR_ROWS, _PRIOR_ROWS_IN_ONE_MIXTURE = 0.1, 1.2
# The share of a discrete coordinate's noise that every component keeps, so that none clings to it.
_DISCRETE_NOISE = 0.15
# Narrow tables take further EM steps, this many over the square of their number of coordinates.
# In wider ones they only overfit.
_STEP_BUDGET = 128
# The step before the vote gains nothing from more rows than this.
_FIRST_STEP_ROWS = 1024
# Each member gives this share to the Gaussian with each coordinate's noise added again.
_LOOSE_SHARE = 0.03
# A row is shared by the two components of each member that fit it best, and by any this close.
_CLOSE_NATS = 2.0
# Keeps exact relations from deciding which components are near a row.
_LEAST_BLUR = 1e-3
# New rows lie farther from a cluster than the few that it was fitted to: by this share for each
# coordinate, over its number of rows.
_WIDENING = 0.35
# The members' weights are evened out as by this many cells on which their errors are independent.
_EVENING_CELLS = 12.0


@dataclass(frozen=True)
class Origins:
    """What the ensemble needs to know about the columns behind a table's coordinates."""

    owners: Array  # (q,), the column that each belongs to
    is_discrete: Array  # (q,)
    is_related: Array  # (q,): whether other columns determine it
    # False where some column is plainly not normal, so that the ensemble need not prove its worth.
    may_be_gaussian: bool = True
    # Whether every column has been found to be normal, and none to be determined.
    is_plain: bool = False
    # Whether the members are to be added up into one mixture, and not used as a committee.
    is_one_mixture: bool = True

    @classmethod
    def of_numbers(cls, n_columns: int) -> "Origins":
        return cls(np.arange(n_columns), *np.zeros((2, n_columns), dtype=bool))

    def take(self, index: Array) -> "Origins":
        return replace(
            self,
            owners=self.owners[index],
            is_discrete=self.is_discrete[index],
            is_related=self.is_related[index],
        )


def fit_ensemble(
    rows: Rows,
    sample: Sample,
    gaussian: Components[Dense],
    origins: Origins,
    shrinkage: float | None,
    rng: np.random.Generator,
) -> Committee[Dense]:
    """The ensemble, or `gaussian` alone where the hidden cells give no reason to leave it."""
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
    trainer = _Trainer(gaussian, unknown, origins, shrinkage)
    seeds = [random_seeds(sample.weights, size, rng) for size in sizes]
    metrics = _metrics(gaussian, origins.owners, len(sizes), rng)
    starts = tuple(accumulate(sizes[:-1], initial=0))
    committee = trainer.maximised(
        cluster(replace(sample, X=filled), unknown, seeds, metrics), starts
    )
    first = slice(_FIRST_STEP_ROWS)
    is_near = trainer.nearest(committee, filled[first])
    sums = trainer.sums(committee, X[first], sample.weights[first], is_near)
    committee = trainer.stepped(committee, sums)

    errors = _fills(committee, X[judged])[:, is_hidden] - sample.X[judged][is_hidden]
    cells, columns = np.nonzero(is_hidden)
    # A column counts once, however many coordinates it has.
    weights = sample.weights[cells] / np.bincount(origins.owners)[origins.owners[columns]]
    votes = _votes(errors, weights)
    if origins.may_be_gaussian and not is_clear_lead(
        errors[0] ** 2 - (votes @ errors) ** 2, weights, 2
    ):
        return Committee(gaussian)

    committee = _kept(committee, votes > 0)
    filled[judged][is_hidden] = sample.X[judged][is_hidden]
    is_near = trainer.nearest(committee, filled)
    for _ in range(_STEP_BUDGET // rows.n_columns**2):
        committee = trainer.stepped(
            committee, trainer.sums(committee, sample.X, sample.weights, is_near)
        )
    if len(sample.X) < SAMPLE_ROWS:
        sums = trainer.sums(committee, sample.X, sample.weights, is_near)
    else:
        sums = rows.table.reduce(partial(_chunk_sums, rows.standardise, trainer, committee), add)
    committee = trainer.stepped(committee, sums)
    return _weighted(committee, votes[votes > 0], gaussian)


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
    explained = 1 - 1 / (covariance.variances[0] * covariance.precisions[0].diagonal())
    weights = np.maximum(explained, 0.05) / np.sqrt(np.bincount(owners)[owners])
    return weights * rng.exponential(size=(count, owners.max() + 1))[:, owners] ** 0.5


@dataclass(frozen=True)
class _Trainer:
    """EM for all members at once, in which a row is shared by a few components of each."""

    gaussian: Components[Dense]
    unknown: Array  # what the Gaussian's fills lack, on average, of the covariance
    origins: Origins
    shrinkage: float | None

    def nearest(self, committee: Committee[Dense], filled: Array) -> Array:
        """A (K, n) mask of the few components of each member that best fit each completed row."""
        model = committee.components
        blurred = Dense(
            model.covariance.matrices + self.unknown + _LEAST_BLUR * np.eye(model.n_columns)
        )
        is_near = np.empty((len(model), len(filled)), dtype=bool)
        for block in blurred.layout.split(filled):
            scores = (
                blurred.condition(model.means, block).log_densities + model.log_weights[:, None]
            )
            for member in committee.members:
                part = scores[member]
                best = part.max(axis=0)
                second = np.where(part < best, part, -np.inf).max(axis=0)
                is_near[member, block.rows] = part >= np.minimum(second, best - _CLOSE_NATS)
        return is_near

    def sums(self, committee: Committee[Dense], X: Array, weights: Array, is_near: Array) -> Sums:
        """The E-step, on the pairs that are `nearest`."""
        model = committee.components

        def of_piece(part: slice) -> Sums:
            labels, rows = np.nonzero(is_near[:, part])
            pairs = model.covariance.pairs(model.means, X[part], rows, labels)
            log_densities = np.full(is_near[:, part].shape, -np.inf)
            log_densities[labels, rows] = pairs.log_densities
            shares = committee.shares(log_densities)[labels, rows]
            return pairs.moments(shares * weights[part][rows])

        pieces = committee.pieces(X, round(is_near.sum() / len(X)))
        return add_all(map(of_piece, pieces))

    def stepped(self, committee: Committee[Dense], sums: Sums) -> Committee[Dense]:
        return self.maximised(Moments.of(committee.components, *sums), committee.starts)

    def maximised(self, moments: Moments, starts: tuple[int, ...]) -> Committee[Dense]:
        """The M-step. Each member's weights sum to 1."""
        counts, size = moments.counts, moments.means.shape[1]
        strength = 1 + size * (
            _PRIOR_ROWS_IN_ONE_MIXTURE if self.origins.is_one_mixture else _PRIOR_ROWS
        )
        sizes = np.diff(starts, append=len(counts))
        totals = np.add.reduceat(counts, starts)
        noise = 1 / self.gaussian.covariance.precisions[0].diagonal()
        pooled = np.add.reduceat(moments.scatters, starts) / totals[:, None, None]
        pooled *= predictive_widening(totals - sizes, size + sizes)[:, None, None]
        if self.shrinkage is None:
            # Few rows relate any columns exactly. The Gaussian knows which relations are real.
            pooled += np.diag(noise) * (size / totals[0])
            matrices = TargetPrior(strength, pooled.repeat(sizes, axis=0)).covariances(
                counts, moments.scatters
            )
        else:
            spreads = moments.scatters / counts[:, None, None]
            matrices = (1 - self.shrinkage) * spreads + self.shrinkage * (
                pooled * np.eye(size)
            ).repeat(sizes, axis=0)
        matrices *= (1 + _WIDENING * size / (counts + strength))[:, None, None]
        matrices += np.diag(_DISCRETE_NOISE * noise * self.origins.is_discrete)
        log_weights = np.log(counts / totals.repeat(sizes))
        return Committee(Components(log_weights, moments.means, Dense(floored(matrices))), starts)


def _chunk_sums(
    standardise: Callable[[Array], Array],
    trainer: _Trainer,
    committee: Committee[Dense],
    X: Array,
    weights: Array,
) -> Sums:
    X, weights = standard_rows(standardise, X, weights)
    if not len(X):
        return ()
    filled, _ = completed(X, weights, trainer.gaussian)
    return trainer.sums(committee, X, weights, trainer.nearest(committee, filled))


def _fills(committee: Committee[Dense], X: Array) -> Array:
    """(members, n, q): each member's conditional means."""
    model = committee.components

    def of_block(block: Block) -> Array:
        conditioned = model.covariance.condition(model.means, block)
        shares, deviations = committee.shares(conditioned.log_densities), conditioned.deviations()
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
    model, (overall,) = committee.components, gaussian.covariance.matrices
    # A row that fits no cluster would be extrapolated wildly, so each member can leave it to this.
    loose = overall + np.diag(1 / gaussian.covariance.precisions[0].diagonal())
    members = [
        ([vote], gaussian.means, [overall])
        if part.stop - part.start == 1
        else (
            vote * np.append(model.weights[part], _LOOSE_SHARE),
            np.vstack([model.means[part], gaussian.means]),
            [*model.covariance.matrices[part], loose],
        )
        for part, vote in zip(committee.members, votes, strict=True)
    ]
    starts = accumulate((len(member[0]) for member in members[:-1]), initial=0)
    return Committee(
        dense_components(*map(np.concatenate, zip(*members, strict=True))), tuple(starts)
    )
