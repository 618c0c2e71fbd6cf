"""How well a model fills a table: each observed cell, predicted from the rest of its row."""

from collections.abc import Iterator

import numpy as np

from .._support.types import Array
from .amounts import NumberMargin
from .imputer import Imputer
from .levels import LevelMargin
from .predictions import Predictions, left_out

# A cell's squared error counts up to this many variances, so that no one row decides a score.
_MOST_LOSS = 16.0
# The sums that `column_sums` gives for each column, in order.
SUMS = ("cells", "loss", "plain_loss", "squares", "hits", "covered")


def column_sums(imputer: Imputer, coverage: float | None, X: Array, weights: Array) -> Array:
    """(sums, p). The plain loss is that of the training mean, or of the levels' shares."""
    sums = np.zeros((len(SUMS), X.shape[1]))
    for j, rows, found in _left_out_cells(imputer, X):
        margin, cells = imputer.margins.by_column[j], X[rows, j]
        terms = np.zeros((len(SUMS), len(rows)))
        terms[0] = 1
        if isinstance(margin, LevelMargin):
            chances, levels = margin.chances(found), margin.outcomes(cells)
            # Brier's score is the squared error of the levels' probabilities.
            terms[1] = (
                1 - 2 * chances[levels, np.arange(len(rows))] + np.square(chances).sum(axis=0)
            )
            terms[2] = 1 - 2 * margin.shares[levels] + margin.shares @ margin.shares
            terms[4] = chances.argmax(axis=0) == levels
        else:
            (mean, deviation), fills = imputer.baselines[:, j], margin.fills(found)
            most = 1 if margin.is_chance else _MOST_LOSS * deviation**2
            terms[3] = (cells - fills) ** 2
            terms[1:3] = np.minimum([terms[3], (cells - mean) ** 2], most)
            terms[4] = terms[3] < 1 / 4
            if coverage is not None:
                terms[5] = _p_values(margin, found, cells) >= 1 - coverage
        sums[:, j] += terms @ weights[rows]
    return sums


def skills(sums: Array, is_constant: Array) -> Array:
    """1 − loss / plain loss for each column, but no less than −1; NaN where it has no meaning."""
    is_judged = (sums[2] > 0) & ~is_constant
    return np.where(
        is_judged, np.maximum(1 - sums[1] / np.where(is_judged, sums[2], 1), -1), np.nan
    )


def cell_p_values(imputer: Imputer, X: Array) -> Array:
    p_values = np.full(X.shape, np.nan)
    # What the model never sees, as a gross outlier or an unknown level, it takes to be impossible.
    modelled = list(imputer.margins.by_column)
    p_values[:, modelled] = np.where(np.isnan(X[:, modelled]), np.nan, 0)
    for j, rows, found in _left_out_cells(imputer, X):
        p_values[rows, j] = _p_values(imputer.margins.by_column[j], found, X[rows, j])
    return p_values


def _p_values(margin: LevelMargin | NumberMargin, found: Predictions, cells: Array) -> Array:
    """The chance of a level that is no likelier; or twice that of a number as far out."""
    if isinstance(margin, LevelMargin):
        chances = margin.chances(found)
        own = chances[margin.outcomes(cells), np.arange(len(cells))]
        return np.minimum((chances * (chances <= own)).sum(axis=0), 1)
    return np.minimum(2 * margin.tails(found, cells).min(axis=0), 1)


def _left_out_cells(imputer: Imputer, X: Array) -> Iterator[tuple[int, Array, Predictions]]:
    """A column, some of the rows that observe it, and their predictions from their other cells."""
    margins, committee = imputer.margins, imputer.committee
    count, Z, is_known = len(committee.components), margins.points(X), margins.are_known(X)
    for piece in committee.pieces(Z, count):
        points, known = Z[piece], is_known[:, piece]
        pairs = committee.pairs(points, np.ones((count, len(points)), dtype=bool))
        log_densities, is_hole = pairs.log_densities.reshape(count, -1), np.isnan(points)
        spans = list(margins.spans.values())
        each = left_out(pairs, np.ones(log_densities.size), points, spans, known)
        for j, span, is_in, found in zip(margins.by_column, spans, known, each, strict=True):
            rows = np.flatnonzero(is_in)
            if count > 1 and len(rows):
                # Without this cell, a component's density is less by its density at the cell.
                own = found.log_densities(points.T[span].take(found.rows, axis=1))
                shares = committee.shares(log_densities[:, rows] - own.reshape(count, -1))
                shares = committee.leaning(
                    shares, is_hole[rows] | np.isin(np.arange(Z.shape[1]), span)
                )
                is_likely, weights = committee.likely(shares)
                found = found.take(np.flatnonzero(is_likely), weights)
            if len(rows):
                yield j, rows + piece.start, found
