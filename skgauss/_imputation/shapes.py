"""Reading each numeric column's margin off its observed cells."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from .._em.loop import Control
from .._kernels.blocks import zero_filled
from .._kernels.layout import slices
from .._support.types import Array
from .._tables.outliers import tally
from .._tables.table import Table
from .amounts import MOST_LEVELS, NumberMargin
from .bends import Bend
from .bumps import COMMON_SHARE, Bumps
from .relations import DETERMINED, Relations
from .survey import linear_survey

_MOST_DECIMALS = 4
# Skewness or kurtosis beyond this many standard errors means that a column is not normal, and a
# column whose mean is this many deviations above zero does not feel that bound.
_CLEARLY = 3.0
# With more of its variance left by the others, a column's fill passes its observed range only
# when another cell in the row is absurd.
_WEAKLY_PREDICTED = 0.3
# A column with less than this share of its variance left stays straight, if a bend would leave this
# many times as much.
_NEARLY_DETERMINED, _RUINED = 1e-3, 100


def number_margins(
    X: Array, weights: Array, extremes: Array, control: Control
) -> tuple[list[NumberMargin], Relations]:
    """For sample rows of numeric columns, whose (2, p) `extremes` are those of the whole table."""
    table = Table(X, weights)
    summary = table.columns
    is_odd = _are_not_normal(table)
    relations, shifts, noise = linear_survey(table, not is_odd.any(), control)
    # A weight stands for copies of its row, which are ties too.
    may_repeat = _have_ties(X) | (weights.max() > 1)
    # Where the holes lie far from a column's observed cells, those say nothing of their shape.
    is_shifted = np.abs(shifts) > 1
    lower, upper = _natural_bounds(extremes, summary.scales)
    is_clear = is_shifted & (np.abs(summary.means) > _CLEARLY * summary.scales)
    lower[is_clear], upper[is_clear] = -np.inf, np.inf
    margins = []
    for j, decimals in enumerate(_decimals(X)):
        if extremes[0, j] > 0 == lower[j]:
            lower[j] = _least_amount(extremes[0, j], decimals)
        margins.append(NumberMargin(float(lower[j]), float(upper[j]), decimals))

    shaped = np.flatnonzero(~summary.is_constant & (is_odd | may_repeat)).tolist()
    tallies = {j: tally(X[:, j], weights) for j in shaped}
    may_bend = is_odd & ~is_shifted & ~(noise < DETERMINED)
    bends = {j: bend for j in shaped if may_bend[j] and (bend := Bend.of(*tallies[j]))}
    for j in _needed_straight(table, bends, noise, control):
        del bends[j]
    for j, (values, counts) in tallies.items():
        # Bootstrap weights may add up to fewer than the cells.
        n_cells = max(counts.sum(), np.count_nonzero(~np.isnan(X[:, j])))
        is_levels = bool(len(values) <= min(MOST_LEVELS, n_cells / 2))
        has_common = counts.max() >= max(COMMON_SHARE * counts.sum(), 10)
        if is_levels or ((is_odd[j] or has_common) and not is_shifted[j]):
            margin = replace(margins[j], bend=bends.get(j))
            bumps = Bumps.of(values, counts, margin.points(values), is_levels)
            reach = extremes[:, j] if noise[j] > _WEAKLY_PREDICTED else margin.reach
            margins[j] = replace(margin, bumps=bumps, reach=(float(reach[0]), float(reach[1])))
    return margins, relations


def _least_amount(minimum: float, decimals: int | None) -> float:
    """An amount that is never 0 is positive."""
    return minimum / 100 if decimals is None else min(10.0**-decimals, minimum)


def _needed_straight(
    table: Table, bends: dict[int, Bend], noise: Array, control: Control
) -> list[int]:
    """Columns that the others all but determine, as rounded shares do, until they are bent."""
    suspects = [j for j in bends if noise[j] < _NEARLY_DETERMINED]
    if not suspects:
        return []
    points = table.cells.copy()
    for j, bend in bends.items():
        points[:, j] = bend.apply(points[:, j])
    _, _, bent_noise = linear_survey(replace(table, cells=points), False, control)
    return [j for j in suspects if bent_noise[j] > _RUINED * noise[j]]


def _natural_bounds(extremes: Array, scales: Array) -> tuple[Array, Array]:
    """Zero for a column of one sign; and 1 or 100 for one that reaches it, or all but spans it."""
    lowest, highest = extremes
    lower = np.where(lowest >= 0, 0, -np.inf)
    upper = np.where(highest <= 0, 0, np.inf)
    for whole in (1, 100):
        is_near = (4 * lowest < whole) & (whole - scales < highest) & (highest < whole)
        upper[(lowest >= 0) & (is_near | (highest == whole))] = whole
    return lower, upper


def _are_not_normal(table: Table) -> Array:
    summary = table.columns

    def powers(X: Array, weights: Array) -> Array:
        standard = zero_filled((X - summary.means) / summary.scales)
        squares = np.square(standard)
        return np.array([weights @ (squares * standard), weights @ np.square(squares)])

    counts = np.maximum(summary.counts, 1)
    skewness, fourth_moment = table.reduce(powers, np.add) / counts
    kurtosis = np.where(summary.is_constant, 0, fourth_moment - 3)
    tails = ndtr(-np.sqrt(np.maximum(skewness**2 / 6, kurtosis**2 / 24) * counts))
    # Among many normal columns, a few would pass any fixed threshold by chance.
    return false_discovery_control(tails) < ndtr(-_CLEARLY)


def _have_ties(X: Array) -> Array:
    found = np.empty(X.shape[1], dtype=bool)
    for piece in slices(X.shape[1], len(X)):
        columns = X[:, piece].T.copy()
        columns.sort()
        found[piece] = (columns[:, 1:] == columns[:, :-1]).any(axis=1)
    return found


def _decimals(X: Array) -> list[int | None]:
    """How many each column is written to, allowing for float32."""
    found = np.full(X.shape[1], -1)
    for decimals in range(_MOST_DECIMALS + 1):
        open_columns = np.flatnonzero(found < 0)
        # A few rows rule most columns out.
        for rows in (X[:20], X):
            scaled = np.abs(rows[:, open_columns]) * 10**decimals
            slack = np.minimum(1e-7 * scaled, 1e-2) if decimals else 0
            open_columns = open_columns[~(np.abs(scaled - np.round(scaled)) > slack).any(axis=0)]
        found[open_columns] = decimals
    return [None if each < 0 else each for each in found.tolist()]
