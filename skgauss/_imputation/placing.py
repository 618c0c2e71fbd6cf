"""Giving each level of a categorical column a point in a few dimensions."""

import numpy as np
from scipy import sparse

from .._kernels.blocks import zero_filled
from .._support.types import Array
from .._tables.outliers import tally
from .._tables.table import Table
from .amounts import MOST_LEVELS
from .levels import LevelMargin

# The most coordinates for one column. With more levels than these can tell apart, they are the
# directions in which the levels differ most in the other columns.
_MOST_COORDINATES = 5
# Among many levels, one with fewer rows than this sits at the centre: its mean would be its noise.
_FEWEST_LEVEL_ROWS = 4
# Steadies the regression of a column's levels on the other columns.
_RIDGE = 0.3


def level_margins(
    table: Table, columns: Array, X: Array, weights: Array, numbers: Array
) -> dict[int, LevelMargin]:
    """Margins for the categorical `columns`, from sample rows X and their numeric coordinates."""
    if not len(columns):
        return {}

    def tallies(rows: Array, row_weights: Array) -> list[tuple[Array, Array]]:
        return [tally(rows[:, j], row_weights) for j in columns]

    def added(*both: list[tuple[Array, Array]]) -> list[tuple[Array, Array]]:
        return [
            tally(*map(np.concatenate, zip(*pair, strict=True))) for pair in zip(*both, strict=True)
        ]

    margins = {
        int(j): _with_contrasts(codes, counts / counts.sum())
        for j, (codes, counts) in zip(columns, table.reduce(tallies, added), strict=True)
        if len(codes)
    }
    crowded = [j for j, margin in margins.items() if len(margin.codes) > _MOST_COORDINATES + 1]
    if not crowded:
        return margins
    blocks = {-1: numbers} | {j: margin.points(X[:, j]).T for j, margin in margins.items()}
    owners = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
    features = standardised(np.hstack(list(blocks.values())), weights)
    for j in crowded:
        margins[j] = _with_canonical_places(margins[j], X[:, j], weights, features[:, owners != j])
    return margins


def _margin(codes: Array, shares: Array, places: Array) -> LevelMargin:
    """With the places whitened, and Bayes' weights for a standard normal."""
    places = places - shares @ places
    places = np.linalg.solve(np.linalg.cholesky((places.T * shares) @ places), places.T).T
    log_weights = np.log(shares) + np.vecdot(places, places) / 2
    return LevelMargin(codes, shares, places, log_weights[:, None])


def _with_contrasts(codes: Array, shares: Array) -> LevelMargin:
    """A dimension for each level but one; with many levels, only for the commonest."""
    size = _MOST_COORDINATES if len(codes) > MOST_LEVELS else len(codes) - 1
    commonest = np.argsort(-shares.astype(np.float32), kind="stable")[:size]
    return _margin(codes, shares, 1.0 * (np.arange(len(codes))[:, None] == commonest))


def _with_canonical_places(
    margin: LevelMargin, cells: Array, weights: Array, features: Array
) -> LevelMargin:
    """Levels at their means along the leading canonical variates of the other columns."""
    positions = margin.outcomes(cells)
    is_seen = positions >= 0
    positions, weights = positions[is_seen], weights[is_seen]
    features = standardised(features[is_seen], weights)
    total = weights.sum()
    counts = np.bincount(positions, weights, len(margin.codes))
    members = sparse.csr_array(
        (weights, (positions, np.arange(len(positions)))), (len(counts), len(positions))
    )
    is_placed = counts >= (
        _FEWEST_LEVEL_ROWS if margin.has_many_levels else np.finfo(np.float32).eps
    )
    means = members @ features / np.where(is_placed, counts, np.inf)[:, None]
    overall = (features.T * weights) @ features / total + _RIDGE * np.eye(features.shape[1])
    whitened = np.linalg.solve(np.linalg.cholesky(overall), means.T).T
    _, roots, axes = np.linalg.svd(whitened * np.sqrt(counts / total)[:, None], full_matrices=False)
    # Many levels explain a share of any column by chance, and a direction must repay twice that.
    chance = (np.sqrt(is_placed.sum()) + np.sqrt(len(overall))) ** 2 + is_placed.sum()
    least = chance / total / (1 + _RIDGE) if margin.has_many_levels else 1e-8
    axes = axes[roots**2 > least][:_MOST_COORDINATES]
    places = whitened @ axes.T
    return _margin(margin.codes, margin.shares, places * np.sign(margin.shares @ places**3 + 1e-9))


def standardised(features: Array, weights: Array) -> Array:
    """With 0 at the holes."""
    counts = np.maximum(weights @ ~np.isnan(features), 1)
    centred = zero_filled(features - weights @ zero_filled(features) / counts)
    scales = np.sqrt(weights @ centred**2 / counts)
    return centred / np.where(scales > 0, scales, 1)
