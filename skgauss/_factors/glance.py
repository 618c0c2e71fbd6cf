"""What a summary says of the data: found from rows, or from the little that a fit keeps of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._support.types import Array
from .._tables.table import Table
from .problem import Problem

# Ratings with more values than this lose little by being treated as continuous.
MOST_FEW_VALUES = 7
# A fit looks at this many rows to tell ratings from measurements.
_GLANCED_ROWS = 32
# With a greater share of the cells missing, filling them with means misleads.
_MOST_MISSING = 0.05


def kept_correlation(problem: Problem) -> Array | None:
    """The correlations that the fit had at hand, if they are few and can stand for the rows."""
    if problem.correlation is None or not problem.is_narrow:
        return None
    if problem.incomplete_rows is None:
        return problem.correlation
    if problem.incomplete_rows.missing_share > _MOST_MISSING:
        return None
    # A pair is seen in about the product of its columns' shares of the rows.
    roots = np.sqrt(problem.coverage)
    correlation = problem.correlation / roots / roots[:, None]
    np.fill_diagonal(correlation, 1)
    return correlation


def look_like_ratings(table: Table) -> Array:
    """The columns that span a few whole numbers, by their extremes and first rows: no pass."""
    low, high = table.columns.minima, table.columns.maxima
    span = high - low
    suspects = np.flatnonzero((span < MOST_FEW_VALUES) & (span == np.ceil(span)) & (span > 0))
    if table.is_lazy or not len(suspects):
        return suspects
    steps = table.read(slice(_GLANCED_ROWS))[:, suspects] - low[suspects]
    return suspects[~(steps > np.floor(steps)).any(axis=0)]


def have_few_values(table: Table) -> Array:
    """The columns that vary among a few values, counted in full."""

    def values(rows: Array, _: Array) -> list[Array]:
        return [np.unique(cells[~np.isnan(cells)])[: MOST_FEW_VALUES + 1] for cells in rows.T]

    def merged(ours: list[Array], theirs: list[Array]) -> list[Array]:
        return [np.union1d(*pair)[: MOST_FEW_VALUES + 1] for pair in zip(ours, theirs, strict=True)]

    counts = np.array([len(found) for found in table.reduce(values, merged)])
    return np.flatnonzero((counts > 1) & (counts <= MOST_FEW_VALUES))


def line_of_fit(statistics: Mapping[str, Any], is_exact: bool) -> str:
    """The figures that a paper quotes, less those that are not known."""
    parts = []
    if is_exact and np.isfinite(p_value := statistics["p_value"]):
        name = "chi2" if statistics["chi2"] == statistics["chi2_scaled"] else "scaled chi2"
        chance = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
        parts.append(f"{name}({statistics['df']}) = {statistics['chi2_scaled']:.1f}, {chance}")
    rmsea, lower, upper = (
        statistics.get(f"rmsea_robust{end}", np.nan) for end in ("", "_lower", "_upper")
    )
    if np.isfinite(rmsea):
        interval = f" ({lower:.3f} to {upper:.3f})" if is_exact else ""
        parts.append(f"RMSEA {rmsea:.3f}{interval}")
        parts.append(f"CFI {statistics['cfi_robust']:.3f}, TLI {statistics['tli_robust']:.3f}")
    parts.append(f"SRMR {statistics['srmr']:.3f}")
    if is_exact:
        return f"Fit: {', '.join(parts)}"
    return f"Fit, roughly: {', '.join(parts)}; summary(X) gives it exactly."


def line_of_rules(choices: Mapping[str, int]) -> str:
    names = {"bic": "BIC", "parallel": "parallel analysis", "map": "MAP"}
    return ", ".join(f"{names[rule]} {count}" for rule, count in choices.items())
