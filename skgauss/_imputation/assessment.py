"""How well a model fills a table: each observed cell, predicted from the rest of its row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._support.types import Array
from .amounts import NumberMargin
from .imputer import Imputer
from .levels import LevelMargin
from .predictions import LeftOut, Predictions

# A cell's squared error counts up to this many variances, so that no one row decides a score.
_MOST_LOSS = 16.0


class ColumnSums(NamedTuple):
    """(p,) sums over the observed cells."""

    cells: Array
    loss: Array
    plain_loss: Array  # that of the training mean, or of the levels' shares
    squares: Array
    hits: Array
    covered: Array


def column_sums(imputer: Imputer, coverage: float | None, X: Array, weights: Array) -> Array:
    """The fields of `ColumnSums`, stacked so that chunks can be added."""
    sums = np.zeros((len(ColumnSums._fields), X.shape[1]))
    for j, rows, found in _left_out_cells(imputer, X):
        margin, cells = imputer.margins.by_column[j], X[rows, j]
        if isinstance(margin, LevelMargin):
            terms = _level_terms(margin, found, cells)
        else:
            terms = _number_terms(margin, found, cells, imputer.baselines[:, j], coverage)
        sums[:, j] += np.array(terms) @ weights[rows]
    return sums


def _level_terms(margin: LevelMargin, found: Predictions, cells: Array) -> ColumnSums:
    """The loss is Brier's score: the squared error of the levels' probabilities."""
    chances, levels = margin.chances(found), margin.outcomes(cells)
    return ColumnSums(
        cells=np.ones(len(cells)),
        loss=1 - 2 * chances[levels, np.arange(len(cells))] + np.square(chances).sum(axis=0),
        plain_loss=1 - 2 * margin.shares[levels] + margin.shares @ margin.shares,
        squares=np.zeros(len(cells)),
        hits=chances.argmax(axis=0) == levels,
        covered=np.zeros(len(cells)),
    )


def _number_terms(
    margin: NumberMargin, found: Predictions, cells: Array, baseline: Array, coverage: float | None
) -> ColumnSums:
    mean, deviation = baseline
    most = 1 if margin.is_chance else _MOST_LOSS * deviation**2
    squares = (cells - margin.fills(found)) ** 2
    is_covered = np.zeros(len(cells), dtype=bool)
    if coverage is not None:
        is_covered = _p_values(margin, found, cells) >= 1 - coverage
    return ColumnSums(
        cells=np.ones(len(cells)),
        loss=np.minimum(squares, most),
        plain_loss=np.minimum((cells - mean) ** 2, most),
        squares=squares,
        hits=squares < 1 / 4,
        covered=is_covered,
    )


def skills(sums: ColumnSums, is_constant: Array) -> Array:
    """1 − loss / plain loss for each column, but no less than −1; NaN where it has no meaning."""
    is_judged = (sums.plain_loss > 0) & ~is_constant
    return np.maximum(1 - sums.loss / np.where(is_judged, sums.plain_loss, np.nan), -1)


def measures(sums: ColumnSums, kinds: Array) -> dict[str, Array]:
    """Each is NaN for the kinds of column that it does not suit."""
    counts = np.where(sums.cells > 0, sums.cells, np.nan)
    is_category = kinds == "category"
    return {
        "rmse": np.where(is_category, np.nan, np.sqrt(sums.squares / counts)),
        "accuracy": np.where(is_category | (kinds == "binary"), sums.hits / counts, np.nan),
        "coverage": np.where(is_category, np.nan, sums.covered / counts),
    }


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
    count, spans = len(committee.components), list(margins.spans.values())
    Z, is_known = margins.points(X), margins.are_known(X)
    for piece in committee.pieces(Z, count):
        points, known = Z[piece], is_known[:, piece]
        pairs = committee.pairs(points, np.ones((count, len(points)), dtype=bool))
        log_densities = pairs.log_densities.reshape(count, -1)
        each = LeftOut.each(pairs, points, spans, known)
        for j, span, is_in, cells in zip(margins.by_column, spans, known, each, strict=True):
            rows = np.flatnonzero(is_in)
            if not len(rows):
                continue
            shares = np.ones((1, len(rows)))
            if count > 1:
                # Without this cell, a component's density is less by its density at the cell.
                own = cells.log_densities().reshape(count, -1)
                is_hole = np.isnan(points[rows])
                is_hole[:, span] = True
                shares = committee.leaning(committee.shares(log_densities[:, rows] - own), is_hole)
            is_likely, weights = committee.likely(shares)
            yield j, rows + piece.start, cells.predictions(np.flatnonzero(is_likely), weights)
