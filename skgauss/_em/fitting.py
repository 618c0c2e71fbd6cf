"""Fitting one Gaussian, or a mixture with a given number of components."""

from dataclasses import dataclass, replace

import numpy as np

from .._kernels.components import Components, dense_components, single
from .._kernels.covariance import Covariance
from .._kernels.dense import Dense
from .._support.limits import MAX_WORKING_NUMBERS, require_room
from .._support.types import Array
from .._tables.columns import Columns
from .._tables.rows import Rows
from .._tables.sample import Sample
from .clusters import cluster, completed, spread_seeds
from .expectation import Moments, expect
from .first_pass import FirstPass
from .loop import Control, Run
from .maximisation import fit_dense
from .priors import ResidualPrior, TargetPrior, floored, predictive_widening
from .widths import narrowest_covariance, widened_to

# A model that only completes rows for clustering needs no more precision than this, in nats a row.
ROUGH_TOL = 1e-2
# Past this gain a step, fills and held-out likelihood no longer improve.
MIXTURE_TOL = 1e-3
_STEPS_BEFORE_PRIOR = 3
# A rarely observed column settles within this many steps. Slopes on collinear ones creep for ever.
_LONGEST_WAIT = 40
# A sample below this share of the table is worth climbing on before the whole.
_SMALL_SHARE = 0.5
# Copies of the covariances that EM holds at its peak: factors, sums, updates and their history.
_WORKING_COPIES = 24


@dataclass(frozen=True)
class Fit:
    """A model, and how its EM ended."""

    components: Components[Covariance]
    n_iter: int
    converged: bool
    # Where several mixtures make up the model, the first component of each.
    starts: tuple[int, ...] = (0,)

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
    require_fitting_room(1, rows.n_columns)
    first_pass = FirstPass.of(rows)
    start = first_pass.start()
    if shrinkage is not None:
        identity = np.eye(rows.n_columns)[None]
        target = TargetPrior.by_share(shrinkage, np.array([rows.weight]), rows.weight * identity)
        return fit_dense(rows, start, target, control)
    if not rows.is_complete:
        # The test of each column's movement confirms a small gain, so no second one is needed.
        control = replace(control, patience=1, longest_wait=_LONGEST_WAIT)
    prior = ResidualPrior.of(rows, first_pass.most_prior_rows())
    gaussian, run = fit_dense(rows, start, prior, control)
    # Widening the whole covariance leaves the fills alone. A column with fewer cells than
    # most is less certain still, which is added to its own noise.
    widening = predictive_widening(rows.counts, rows.n_coefficients)
    common = predictive_widening(rows.counts.mean(), rows.n_coefficients)
    extra = np.maximum(widening - common, 0) * gaussian.covariance.residual_variances[0]
    matrices = common * gaussian.covariance.matrices + np.diag(extra)
    return replace(gaussian, covariance=Dense(matrices)), run


@dataclass(frozen=True)
class Restraint:
    """What keeps a mixture's components from fitting noise: a prior, and a least width."""

    gaussian: Components[Dense]
    narrowest: Array | None
    shrinkage: float | None = None

    @classmethod
    def of(cls, sample: Sample, control: Control) -> "Restraint":
        gaussian = fit_gaussian(sample.rows(), None, control.loosened(ROUGH_TOL))[0]
        return cls(gaussian, narrowest_covariance(sample, gaussian.covariance.matrices[0]))

    def prior(self, moments: Moments) -> TargetPrior:
        if self.shrinkage is None:
            return TargetPrior.pooled(moments.counts, moments.scatters, self.gaussian.covariance)
        return TargetPrior.by_share(self.shrinkage, moments.counts, moments.scatters)

    def maximised(self, moments: Moments, prior: TargetPrior | None = None) -> Components[Dense]:
        """The M-step, by default under the prior that these moments call for."""
        prior = prior or self.prior(moments)
        matrices = floored(prior.covariances(moments.counts, moments.scatters))
        return dense_components(moments.counts, moments.means, widened_to(matrices, self.narrowest))

    def clustered(
        self, sample: Sample, sizes: list[int], rng: np.random.Generator
    ) -> Components[Dense]:
        """One k-means clustering of each size, end to end."""
        X, unknown = completed(sample.X, sample.weights, self.gaussian)
        filled = replace(sample, X=X)
        seeds = [spread_seeds(filled, size, rng) for size in sizes]
        return self.maximised(cluster(filled, unknown, seeds))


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
    require_fitting_room(n_components, rows.n_columns)
    sample = Sample.of(rows, rng, n_components)
    restraint = Restraint.of(sample, replace(control, patience=1))
    # The start is shrunk even where the fit is not: a cluster of a few rows would never recover.
    start = restraint.clustered(sample, [n_components], rng)
    mixture, run, _ = climb(rows, sample, start, replace(restraint, shrinkage=shrinkage), control)
    return Fit.of(mixture, run)


def climb(
    rows: Rows, sample: Sample, start: Components[Dense], restraint: Restraint, control: Control
) -> tuple[Components[Dense], Run, TargetPrior]:
    """EM for a mixture, and the prior that it was fitted under."""
    # A mixture's likelihood creeps up for as long as it overfits, so one small gain is enough.
    control = replace(control, patience=1)
    share = sample.weights.sum() / rows.weight
    few = sample.rows(rows.table.n_jobs)
    # The prior stays fixed during EM, so it is set from components that have seen the rows.
    for _ in range(_STEPS_BEFORE_PRIOR):
        _, moments = expect(few, start)
        prior = restraint.prior(moments)
        start = restraint.maximised(moments, prior)
    if share < _SMALL_SHARE:
        # Most of the climb can be made on the sample.
        start, _ = fit_dense(few, start, prior, control, restraint.narrowest)
    if restraint.shrinkage is not None:
        # A share of the way takes as many more prior rows as the table has more rows.
        prior = replace(prior, strength=prior.strength / share)
    return *fit_dense(rows, start, prior, control, restraint.narrowest), prior


def require_fitting_room(n_components: int, n_columns: int) -> None:
    require_room(
        _WORKING_COPIES * int(n_components) * int(n_columns) ** 2,
        f"fitting {n_components:,} dense covariance(s) of {n_columns:,} columns",
        "Use fewer columns or components, or a factor model (FactorAnalysisEM), which needs no "
        "such matrix.",
        MAX_WORKING_NUMBERS,
    )
