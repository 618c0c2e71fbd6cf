"""Scaling a mixture's covariances until its intervals cover what they claim on held-out cells."""

import numpy as np
from scipy.special import ndtr

from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._tables.sample import Sample
from .marginals import Marginals

# With fewer held-out rows, no miss in coverage could be told from chance. Beyond these many rows
# and cells, more would add only time.
_FEWEST_ROWS = 150
_ENOUGH_CELLS = 2500
_HIDDEN_SHARE = 0.2
_COVERAGE = 0.9
# Coverage may be off by this many standard errors before the covariances are scaled.
_TOLERATED_ERRORS = 1.5
# Covering a little too much costs only width.
_HARMLESS_EXCESS = 0.015
# The scales tried, in order.
_NARROWER = (1.0, 0.8, 0.6, 0.45)
_WIDER = (1.0, 1.25, 1.6, 2.0)
# A smaller responsibility cannot move a cell in or out of its interval.
_NEGLIGIBLE = 1e-4


def covariance_scale(
    model: Components[Covariance], held_out: Sample, rng: np.random.Generator
) -> float:
    """The multiple of the covariances, nearest to 1, at which 90% intervals cover about 90%."""
    if len(held_out.keys) < _FEWEST_ROWS:
        return 1.0
    truth = held_out.X[: max(_FEWEST_ROWS, _ENOUGH_CELLS // model.n_columns)]
    is_hidden = (rng.random(truth.shape) < _HIDDEN_SHARE) & ~np.isnan(truth)
    shares, scores = [], []
    for block in model.covariance.layout.split(np.where(is_hidden, np.nan, truth)):
        columns, rows = np.nonzero(is_hidden[block.rows].T)
        cells = Marginals.at(model.posterior(block), columns, rows)
        shares.append(cells.weights)
        scores.append((truth[block.rows][rows, columns] - cells.means) / cells.deviations)
    weights, z = np.hstack(shares), np.hstack(scores)
    if not z.size:
        return 1.0
    slack = _TOLERATED_ERRORS * np.sqrt(_COVERAGE * (1 - _COVERAGE) / z.shape[1])
    components, cells_of = np.nonzero(weights > _NEGLIGIBLE)
    weights, z = weights[components, cells_of], z[components, cells_of]

    def excess(scale: float) -> float:
        levels = np.bincount(cells_of, weights * ndtr(z / np.sqrt(scale)))
        return float(np.mean(np.abs(levels - 0.5) < _COVERAGE / 2)) - _COVERAGE

    if excess(1.0) > 0:
        return next((s for s in _NARROWER if excess(s) < slack + _HARMLESS_EXCESS), _NARROWER[-1])
    return next((s for s in _WIDER if excess(s) > -slack), _WIDER[-1])
