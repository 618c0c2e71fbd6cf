"""Pictures of factor models."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from .._estimators.factor_analysis import FactorAnalysisEM
from .._factors import number
from .._factors.problem import Problem
from .._support.parameters import check_count, fitting_generator
from .._support.types import Seed, TableLike
from .._tables.ordinal import ordinal_schema
from .._tables.reading import read_table, tabular
from ._style import BLUE, INCHES_PER_LETTER, INCHES_PER_ROW, RED, column_label, new_axes

_INCHES_PER_FACTOR = 0.6
# Beyond these, names and numbers would overlap, so only some names and no numbers are written.
_MOST_NAMED_ROWS, _MOST_NUMBERED_FACTORS = 60, 15


def loadings(model: FactorAnalysisEM, *, ax: Axes | None = None) -> Axes:
    """A heat map of a fitted model's loadings, with a row for each column of the table.

    Parameters
    ----------
    model : FactorAnalysisEM
    ax : matplotlib.axes.Axes, optional
        By default, a new figure sized to fit the names.

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_is_fitted(model)
    values = model.loadings_
    n_columns, n_factors = values.shape
    shown = range(0, n_columns, -(-n_columns // _MOST_NAMED_ROWS))
    labels = [column_label(model.distribution_.names, j) for j in shown]
    width = INCHES_PER_LETTER * max(map(len, labels)) + _INCHES_PER_FACTOR * min(n_factors, 20)
    ax = ax or new_axes((width + 2, INCHES_PER_ROW * len(labels) + 1.2))
    reach = max(np.abs(values).max(), 1)
    image = ax.imshow(
        values, cmap="RdBu", vmin=-reach, vmax=reach, aspect="auto", interpolation="none"
    )
    ax.figure.colorbar(image, ax=ax, label="loading")
    ax.set_yticks(shown, labels, fontsize="small")
    ax.set_xticks(range(n_factors))
    ax.set_xlabel("factor")
    if n_columns <= _MOST_NAMED_ROWS and n_factors <= _MOST_NUMBERED_FACTORS:
        for (row, factor), value in np.ndenumerate(values):
            colour = "white" if abs(value) > reach / 2 else "black"
            ax.text(
                factor, row, f"{value:z.2f}", ha="center", va="center", color=colour, size="small"
            )
    return ax


def scree(
    X: TableLike,
    *,
    ordinal: Any = "from_dtype",
    n_eigenvalues: int = 25,
    sample_weight: Any = None,
    random_state: Seed = None,
    ax: Axes | None = None,
) -> Axes:
    """The correlation matrix's eigenvalues, and the line that parallel analysis holds them to.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_samples, n_features)
        It may have holes.
    ordinal : "from_dtype", bool or list, default="from_dtype"
        The ordinal columns, as for `FactorAnalysisEM`. With any, the eigenvalues are those of
        `latent_correlation`, and chance allows for its noisier estimates.
    n_eigenvalues : int, default=25
        The most to show.
    sample_weight : array-like of shape (n_samples,), optional
    random_state : int, RandomState or Generator, optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    check_count("n_eigenvalues", n_eigenvalues)
    X = tabular(X)
    schema = ordinal_schema(X, ordinal)
    table = read_table(X, schema, sample_weight)
    problem = Problem.of_table(table, schema.having("category"))
    if problem.latent is not None:
        problem.latent.warn_of_faults(table.names, "They count as uncorrelated.")
    values, chance = number.scree(problem, n_eigenvalues, fitting_generator(random_state))
    ranks = np.arange(1, len(values) + 1)
    n_above = int(np.cumprod(values > chance).sum())
    ax = ax or new_axes()
    ax.plot(ranks, values, "o-", color=BLUE, markerfacecolor="white", label="this table")
    ax.plot(ranks, chance, "--", color=RED, label="chance (parallel analysis)")
    ax.plot(ranks[:n_above], values[:n_above], "o", color=BLUE, label=f"{n_above} above chance")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="component", ylabel="eigenvalue")
    ax.legend()
    return ax
