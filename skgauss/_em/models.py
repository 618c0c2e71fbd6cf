"""Fitting one Gaussian, or a mixture with a given number of components."""

from dataclasses import dataclass, replace

import numpy as np

from .._algebra.components import Components, dense_components, single
from .._algebra.covariance import Covariance
from .._algebra.dense import Dense, require_dense_room
from .._support.types import Array
from .clusters import Completed
from .columns import Columns
from .loop import Control, Run
from .mixture import Moments, expect, fit_dense
from .priors import ResidualPrior, TargetPrior
from .rows import Rows
from .sample import Sample

# A model that only completes rows for clustering needs no more precision than this, in nats a row.
ROUGH_TOL = 1e-2
# Past this gain a step, fills and held-out likelihood no longer improve.
MIXTURE_TOL = 1e-3
_STEPS_BEFORE_PRIOR = 3
# A sample below this share of the table is worth climbing on before the whole.
_SMALL_SHARE = 0.3


@dataclass(frozen=True)
class Fit:
    """A model, and how its EM ended."""

    components: Components[Covariance]
    n_iter: int
    converged: bool

    @classmethod
    def of(cls, components: Components[Covariance], run: Run) -> "Fit":
        return cls(components, len(run.objectives), run.converged)

    @classmethod
    def of_no_columns(cls) -> "Fit":
        """The fit to a table in which every column is constant."""
        return cls(single(np.zeros(0), Dense(np.zeros((1, 0, 0)))), 1, True)

    def restored(self, columns: Columns) -> "Fit":
        return replace(self, components=columns.restore(self.components))


def fit_gaussian(
    rows: Rows, shrinkage: float | None, control: Control
) -> tuple[Components[Dense], Run]:
    """One Gaussian. A `shrinkage` of None is found from the data."""
    require_dense_room(1, rows.n_columns)
    identity = np.eye(rows.n_columns)[None]
    start = single(np.zeros(rows.n_columns), Dense(identity))
    if shrinkage is not None:
        target = TargetPrior.by_share(shrinkage, np.array([rows.weight]), rows.weight * identity)
        return fit_dense(rows, start, target, control)
    prior = ResidualPrior.of(rows)
    gaussian, run = fit_dense(rows, start, prior, control)
    # Ridges are there to weaken correlations, not to widen the columns.
    return replace(gaussian, covariance=gaussian.covariance.scaled(prior.inflation**-0.5)), run


def mixture_prior(moments: Moments, shrinkage: float | None) -> TargetPrior:
    if shrinkage is None:
        return TargetPrior.pooled(moments.counts, moments.scatters)
    return TargetPrior.by_share(shrinkage, moments.counts, moments.scatters)


def shrunk_covariances(moments: Moments, shrinkage: float | None) -> Array:
    return mixture_prior(moments, shrinkage).covariances(moments.counts, moments.scatters)


def fit_mixture(
    rows: Rows,
    n_components: int,
    shrinkage: float | None,
    control: Control,
    rng: np.random.Generator,
) -> Fit:
    """A mixture of `n_components`, from a k-means start."""
    if not rows.n_columns:
        return Fit.of_no_columns()
    if n_components == 1:
        return Fit.of(*fit_gaussian(rows, shrinkage, control))
    require_dense_room(n_components, rows.n_columns)
    # A mixture's likelihood creeps up for as long as it overfits, so one small gain is enough.
    control = replace(control, patience=1)
    start, moments = _start_on_sample(rows, n_components, shrinkage, control, rng)
    return Fit.of(*fit_dense(rows, start, mixture_prior(moments, shrinkage), control))


def _start_on_sample(
    rows: Rows,
    n_components: int,
    shrinkage: float | None,
    control: Control,
    rng: np.random.Generator,
) -> tuple[Components[Dense], Moments]:
    """A mixture to start from, and the moments that set its prior."""
    sample = Sample.of(rows, rng, n_components)
    few = sample.rows(rows.table.n_jobs)
    if few.is_complete:
        completed = Completed(sample, np.zeros((1, 1)))
    else:
        completed = Completed.of(sample, fit_gaussian(few, None, control.loosened(ROUGH_TOL))[0])
    moments, _ = completed.cluster([completed.spread_seeds(n_components, rng)])
    # The start is shrunk even where the fit is not: a cluster of a few rows would never recover.
    start = dense_components(moments.counts, moments.means, shrunk_covariances(moments, None))
    if shrinkage != 0:
        # The prior stays fixed during EM, so it is set from clusters that have seen the holes.
        for _ in range(_STEPS_BEFORE_PRIOR):
            _, moments = expect(few, start)
            matrices = shrunk_covariances(moments, shrinkage)
            start = dense_components(moments.counts, moments.means, matrices)
    if sample.weights.sum() < _SMALL_SHARE * rows.weight:
        # Most of the climb can be made on the sample.
        start, _ = fit_dense(few, start, mixture_prior(moments, shrinkage), control)
        moments = expect(rows, start)[1] if shrinkage != 0 else moments
    return start, moments
