"""Gross outliers: typos and undeclared markers, far beyond what a column's tail suggests."""

import numpy as np

from .._support.names import abridged, describe_columns
from .._support.types import Array
from .._support.warn import warn
from .rows import Rows
from .sample import SAMPLE_ROWS, Sample
from .table import Table

# At each end, outliers are at most this share of a column's cells, and a tenth of that share of
# its distinct values. More than that is a cluster.
_MOST_OUTLYING = 0.1
# A tail's heaviness is estimated from this many values. Fewer also say little of the range.
_TAIL_VALUES = 10
# The log of a Pareto tail's next value exceeds this many times its mean step about once in 200.
_TAIL_STEPS = 7
# A flat column, such as a time, has a short range for its spread, and may well go on past it.
_LEAST_DEVIATIONS = 6


def survey(table: Table) -> tuple[Array, Array]:
    """Rows as they are read, and their weights: all of a small table, or a fixed sample."""
    if table.is_lazy or len(table.cells) > SAMPLE_ROWS:
        sample = Sample.of(Rows.of(table), np.random.default_rng(0), as_read=True)
        return sample.X, sample.weights
    return table.reduce(
        lambda *chunk: chunk, lambda *both: tuple(map(np.concatenate, zip(*both, strict=True)))
    )


def tally(cells: Array, weights: Array) -> tuple[Array, Array]:
    """A column's distinct values in order, and the weight of each."""
    is_seen = ~np.isnan(cells)
    if (weights == 1).all():
        # Sorting the values alone is several times quicker than finding their order.
        values, counts = np.unique(cells[is_seen], return_counts=True)
        return values, counts.astype(np.float64)
    values, places = np.unique(cells[is_seen], return_inverse=True)
    return values, np.bincount(places, weights[is_seen])


def fences(cells: Array, weights: Array) -> tuple[float, float]:
    """The least and greatest values that a column could plausibly take."""
    values, counts = tally(cells, weights)
    if len(values) < 2:
        return -np.inf, np.inf
    is_marked = _starts_with_marker(values)
    if is_marked:
        values, counts = values[1:], counts[1:]
    shares = np.cumsum(counts) / counts.sum()
    most = max(int(_MOST_OUTLYING**2 * len(values)), 3)
    # The core is beyond suspicion, and grows outward until the next value is past its fence.
    low = min(int(np.searchsorted(shares, _MOST_OUTLYING, "right")), most)
    high = max(int(np.searchsorted(shares, 1 - _MOST_OUTLYING)), len(values) - 1 - most)
    upper = _fence(values[low:], high - low, values[low])
    lower = -_fence(-values[high::-1], high - low, -values[high])
    inside = values[(lower <= values) & (values <= upper)]
    lower, upper = -_reach(-inside[::-1]), _reach(inside)
    return max(lower, 0.0) if is_marked else lower, upper


def _starts_with_marker(values: Array) -> bool:
    """Whether ascending values have just one below 0, which stands apart and looks like a code."""
    if len(values) < 3 or not values[0] < 0 <= values[1]:
        return False
    steps = np.diff(values)
    stands_apart = values[0] < -9 or steps[0] > 3 * np.median(steps)
    return bool(stands_apart and _may_be_markers(values[0]))


def _may_be_markers(minima: Array) -> Array:
    return are_nines(np.minimum(minima, 0)) | (minima == -1)


def are_nines(values: Array) -> Array:
    """Whether they are written as markers often are: −9, 999, −9999."""
    with np.errstate(invalid="ignore"):
        return (np.abs(values) > 1) & (np.log10(np.abs(values) + 1) % 1 == 0)


def _fence(values: Array, last: int, origin: float) -> float:
    """A value that parts ascending `values` at their first implausible gap after `last`."""
    for place in last + np.flatnonzero(np.diff(values[last:]) > values[last:-1] - origin):
        if place and values[place + 1] > _reach(values[: place + 1]):
            return float(values[place])
    return np.inf


def _reach(values: Array) -> float:
    """How far past the last of some ascending values the next could lie."""
    span = max(values[-1] - values[0], _LEAST_DEVIATIONS * values.std())
    distances = (
        values[-1 - min(max(len(values) // 4, 1), _TAIL_VALUES) :] - values[len(values) // 10]
    )
    # Hill's estimate of the tail's exponent.
    heaviness = np.log(distances[1:] / distances[0]).mean() if distances[0] else 0.0
    by_tail = distances[-1] * np.expm1(min(_TAIL_STEPS * heaviness, 100))
    return float(values[-1] + max(span * (1 + 2 * _TAIL_VALUES / len(values)), by_tail))


def all_fences(table: Table, columns: Array) -> Array:
    """(2, c) fences of some columns. Only the lopsided ones need a closer look than their range."""
    summary = table.columns
    lowest, highest = summary.minima[columns], summary.maxima[columns]
    margins = np.maximum(highest - lowest, _LEAST_DEVIATIONS * summary.scales[columns]) * (
        1 + 2 * _TAIL_VALUES / np.maximum(summary.counts[columns], 1)
    )
    found = np.array([lowest - margins, highest + margins])
    suspects = np.flatnonzero(_are_lopsided(table)[columns])
    if len(suspects):
        X, weights = survey(table)
        for place in suspects:
            found[:, place] = fences(X[:, columns[place]], weights)
    return found


def _are_lopsided(table: Table) -> Array:
    """What any gross outlier implies: one extreme is twice as far as the other, or both are far."""
    summary = table.columns
    below, above = summary.means - summary.minima, summary.maxima - summary.means
    near, far = np.minimum(below, above), np.maximum(below, above)
    is_far = (far > 2 * near) & (far**2 * _MOST_OUTLYING > 0.9 * summary.scales**2)
    is_marked = _may_be_markers(summary.minima)
    return ~summary.is_constant & (is_far | (near > 5 * summary.scales) | is_marked)


def warn_of_outliers(table: Table, outcome: str) -> None:
    """Name the gross outliers among the numbers, and say what becomes of them."""
    columns = np.arange(len(table.columns.means)) if table.schema is None else table.schema.numeric
    columns = columns[_are_lopsided(table)[columns]]
    if not len(columns):
        return
    summary, X = table.columns, survey(table)[0][:, columns]
    extremes = np.array([summary.minima[columns], summary.maxima[columns]])
    # An outlier lies past a gap as wide as all the other values' range, unless it is a marker.
    gaps = np.fmax.reduce(np.diff(np.sort(np.vstack([X, extremes]), axis=0), axis=0), axis=0)
    columns = columns[(3 * gaps > np.ptp(extremes, axis=0)) | _may_be_markers(extremes[0])]
    lower, upper = all_fences(table, columns)
    is_hit = (summary.minima[columns] < lower) | (summary.maxima[columns] > upper)
    if not is_hit.any():
        return
    columns, lower, upper = columns[is_hit], lower[is_hit], upper[is_hit]

    def outlying(rows: Array, _: int) -> Array:
        cells = rows[:, columns]
        return np.where((cells < lower) | (cells > upper), cells, np.nan)

    found = np.asarray(table.map(outlying, (len(columns),), np.float64))
    cells = [
        f"{found[row, place]:g} in row {row} of {describe_columns([columns[place]], table.names)}"
        for row, place in np.argwhere(~np.isnan(found))
    ]
    warn(
        f"X has gross outliers: {'; '.join(abridged(cells))}. {outcome} Correct them, or replace "
        "them with NaN if they mean missing."
    )
