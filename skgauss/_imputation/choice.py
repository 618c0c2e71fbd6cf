"""Choosing the model that a table is imputed from."""

from dataclasses import replace

import numpy as np

from .._em.fitting import Fit, fit_gaussian, fit_mixture
from .._em.loop import Control
from .._em.priors import predictive_widening
from .._tables.rows import Rows
from .ensemble import fit_ensemble
from .origins import Origins
from .wide import fit_many_factors, try_factors

# Past this many columns a dense covariance is too slow; as it is past two for each row.
_MOST_DENSE_COLUMNS = 1000
# With fewer columns than this, a factor model saves nothing.
FEWEST_LOW_RANK_COLUMNS = 30
# Past this many columns a dense model costs tens of times a factor model, so it must promise to
# explain this share of what that leaves.
CHEAP_DENSE_COLUMNS, _LEAST_GAIN = 64, 0.02
# Rows whose distances vary this much more than a Gaussian's leave mixtures something to find.
_MOST_SPREAD = 1.2


def fit_automatic(
    rows: Rows,
    origins: Origins,
    shrinkage: float | None,
    control: Control,
    rng: np.random.Generator,
) -> Fit:
    """Low rank for a wide table that factors explain; else a Gaussian, or mixtures around it."""
    size = rows.n_columns
    if not size:
        return Fit.of_no_columns()
    if size > CHEAP_DENSE_COLUMNS:
        fit, left = try_factors(rows, control)
        if left.gain < _LEAST_GAIN:
            return fit
        if size > min(_MOST_DENSE_COLUMNS, 2 * max(rows.weight, CHEAP_DENSE_COLUMNS)):
            return fit_many_factors(rows, control)
    elif size >= FEWEST_LOW_RANK_COLUMNS and origins.is_all_normal:
        # A dense model is affordable here, so factors must leave nothing, linear or not.
        fit, left = try_factors(rows, control)
        if left.gain < _LEAST_GAIN / 10 and left.spread < _MOST_SPREAD:
            return fit
    gaussian, run = fit_gaussian(rows, shrinkage, control)
    committee = fit_ensemble(rows, gaussian, origins, shrinkage, rng)
    return replace(Fit.of(committee.components, run), starts=committee.starts)


def fit_sized(
    rows: Rows,
    n_components: int,
    shrinkage: float | None,
    control: Control,
    rng: np.random.Generator,
) -> Fit:
    """A mixture of the size that the user chose, as wide as its errors on new rows."""
    fit = fit_mixture(rows, n_components, shrinkage, control, rng)
    if len(fit.components) == 1 or shrinkage is not None:
        return fit
    # The prior allows for the error of the slopes, which leaves that of each component's mean.
    widening = predictive_widening(rows.counts.mean() / n_components, 1)
    covariance = fit.components.covariance.scaled(np.full(rows.n_columns, np.sqrt(widening)))
    return replace(fit, components=replace(fit.components, covariance=covariance))
