"""One Gaussian of the numbers as they are, which tells what must not be bent."""

import numpy as np

from .._em.fitting import ROUGH_TOL, fit_gaussian
from .._em.loop import Control
from .._support.types import Array
from .._tables.rows import Rows
from .._tables.sample import Sample
from .._tables.table import Table
from .choice import CHEAP_DENSE_COLUMNS, FEWEST_LOW_RANK_COLUMNS
from .relations import DETERMINED, Relations

# Normal columns have no rare values, so this many rows are enough to show their relations.
_NORMAL_ROWS = 1024


def linear_survey(
    table: Table, is_normal: bool, control: Control
) -> tuple[Relations, Array, Array]:
    """Exact relations; and for each column, how far the holes move its mean, and its noise.

    The noise is NaN where it is not known.
    """
    summary, varying = table.columns, table.columns.varying
    shifts, noise = np.zeros(len(summary.means)), np.full(len(summary.means), np.nan)
    if not 1 < len(varying) <= min(CHEAP_DENSE_COLUMNS, summary.weight):
        return Relations.none(), shifts, noise
    rows = Rows.of(table)
    if is_normal and len(varying) >= FEWEST_LOW_RANK_COLUMNS:
        rows = _fullest(rows)
    gaussian, _ = fit_gaussian(rows.trusting(slice(None)), None, control.loosened(ROUGH_TOL))
    shifts[varying] = gaussian.means[0]
    noise[varying] = gaussian.covariance.residual_variances[0]
    related = varying[noise[varying] < DETERMINED]
    part = summary.restore(gaussian).take_columns(related)
    return Relations(related, part.means[0], part.covariance.matrices[0]), shifts, noise


def _fullest(rows: Rows) -> Rows:
    """The rows with the fewest holes, unless some column is too scarce to spare any."""
    if rows.is_complete or rows.counts.min() < rows.weight / 4:
        return rows
    sample = Sample.of(rows, np.random.default_rng(0))
    order = np.isnan(sample.X).sum(axis=1).argsort(kind="stable")
    return sample.take(order[:_NORMAL_ROWS]).rows()
