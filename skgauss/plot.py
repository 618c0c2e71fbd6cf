"""Pictures of factor models, imputations and reduced mixtures. Needs the ``plot`` extra."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from ._algebra.density import aligned_components, density_of
from ._algebra.mixture import Mixture
from ._estimators.conditioner import GaussianConditioner
from ._estimators.factor_analysis import FactorAnalysisEM
from ._factors import number
from ._factors.problem import Problem
from ._support.names import Column, kept_positions
from ._support.parameters import check_count, fitting_generator
from ._support.types import Array, Names, Seed, TableLike
from ._tables.reading import read_numbers
from ._tables.rows import Rows

__all__ = ["imputations", "loadings", "reduction", "scree"]

_GREY, _BLUE, _RED = "0.6", "#1f6fb4", "#c8452b"
_LONGEST_LABEL = 60
_INCHES_PER_ROW, _INCHES_PER_FACTOR, _INCHES_PER_LETTER = 0.24, 0.6, 0.08
# Beyond these, names and numbers would overlap, so only some names and no numbers are written.
_MOST_NAMED_ROWS, _MOST_NUMBERED_FACTORS = 60, 15
# Only the heaviest of a mixture's components are outlined.
_MOST_ELLIPSES = 1000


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
    labels = [_label(model.distribution_.names, j) for j in shown]
    width = _INCHES_PER_LETTER * max(map(len, labels)) + _INCHES_PER_FACTOR * min(n_factors, 20)
    ax = ax or _new_axes((width + 2, _INCHES_PER_ROW * len(labels) + 1.2))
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
    rows = Rows.of(read_numbers(X, sample_weight))
    values, chance = number.scree(
        Problem.of_rows(rows), n_eigenvalues, fitting_generator(random_state)
    )
    ranks, n_above = np.arange(1, len(values) + 1), int(np.cumprod(values > chance).sum())
    ax = ax or _new_axes()
    ax.plot(ranks, values, "o-", color=_BLUE, markerfacecolor="white", label="this table")
    ax.plot(ranks, chance, "--", color=_RED, label="chance (parallel analysis)")
    ax.plot(ranks[:n_above], values[:n_above], "o", color=_BLUE, label=f"{n_above} above chance")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="component", ylabel="eigenvalue")
    ax.legend()
    return ax


def imputations(
    conditioner: GaussianConditioner,
    X: TableLike,
    column: Column,
    *,
    against: Column | None = None,
    coverage: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """One column's filled cells, with their intervals, among its observed values.

    Parameters
    ----------
    conditioner : GaussianConditioner
        Fitted.
    X : array-like or DataFrame of shape (n_samples, n_features)
    column : int or str
        The column to show.
    against : int or str, optional
        The column on the horizontal axis, filled where it is missing too. By default, the rows.
    coverage : float, default=0.9
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    values = read_numbers(X).read()
    names, n_columns = conditioner.distribution_.names, values.shape[1]
    (shown,) = kept_positions(column, names, n_columns)
    filled = np.asarray(conditioner.transform(X))
    lower, upper = (
        np.asarray(end)[:, shown] for end in conditioner.conditional_interval(X, coverage)
    )
    if against is None:
        x, x_label = np.arange(len(values)), "row"
    else:
        (other,) = kept_positions(against, names, n_columns)
        x, x_label = filled[:, other], _label(names, other)
    y, holes = filled[:, shown], np.isnan(values[:, shown])
    ax = ax or _new_axes()
    ax.plot(x[~holes], y[~holes], ".", color=_GREY, markersize=4, label="observed")
    ax.plot(x[holes], y[holes], "o", color=_RED, markersize=4, label="imputed")
    interval = f"{100 * coverage:g}% interval"
    ax.vlines(x[holes], lower[holes], upper[holes], color=_RED, alpha=0.4, lw=1, label=interval)
    ax.set(xlabel=x_label, ylabel=_label(names, shown))
    ax.legend()
    return ax


def reduction(
    original: Mixture,
    reduced: Mixture,
    *,
    columns: Sequence[Column] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A mixture before and after reduction: curves in one dimension, and ellipses in two.

    Ellipses are at two standard deviations, and heavier components are darker.

    Parameters
    ----------
    original, reduced : Mixture
        Such as a `MixtureReducer`'s ``source_`` and ``distribution_``.
    columns : sequence of int or str, optional
        One or two columns to show the marginal of. By default, the first two.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    n_columns = len(original.mean)
    chosen = range(min(n_columns, 2)) if columns is None else columns
    shown = kept_positions(chosen, original.names, n_columns)
    if len(shown) > 2:
        raise ValueError(f"columns must name one or two columns; got {len(shown)}.")
    before = original.marginal(shown)
    after = density_of(Mixture, aligned_components(reduced, original.names, n_columns))
    after = after.marginal(shown)
    labels = f"original ({len(before):,})", f"reduced ({len(after):,})"
    ax = ax or _new_axes()
    if len(shown) == 1:
        x = _grid(before, after)
        ax.fill_between(x, before.pdf(x), color=_GREY, alpha=0.5, lw=0, label=labels[0])
        ax.plot(x, after.pdf(x), color=_RED, label=labels[1])
        ax.set_ylabel("density")
    else:
        _outline(ax, before, labels[0], _GREY, 0.7)
        _outline(ax, after, labels[1], _RED, 1.8)
        ax.autoscale_view()
        ax.set_ylabel(_label(original.names, shown[1]))
    ax.set_xlabel(_label(original.names, shown[0]))
    ax.legend(title="components")
    return ax


def _grid(*mixtures: Mixture) -> Array:
    """Points across nearly all the mass, and closer together where it is dense."""
    draws = np.concatenate([m.sample(2000, 0)[:, 0] for m in mixtures])
    return np.union1d(np.linspace(draws.min(), draws.max(), 400), draws[::10])


def _outline(ax: Axes, m: Mixture, label: str, colour: str, width: float) -> None:
    heaviest = np.argsort(-m.weights, kind="stable")[:_MOST_ELLIPSES]
    angles = np.linspace(0, 2 * np.pi, 60)
    circle = 2 * np.column_stack([np.cos(angles), np.sin(angles)])
    rims = m.means[heaviest, None] + circle @ np.linalg.cholesky(m.covariances[heaviest]).mT
    opacity = 0.25 + 0.75 * m.weights[heaviest] / m.weights.max()
    edges = [(colour, min(alpha, 1)) for alpha in opacity]
    ax.add_collection(
        PolyCollection(rims, facecolors="none", edgecolors=edges, lw=width, label=label)
    )


def _new_axes(size: tuple[float, float] | None = None) -> Axes:
    return plt.subplots(figsize=size, layout="constrained")[1]


def _label(names: Names, column: int) -> str:
    """A column's name as plain text: matplotlib would read a pair of $ as mathematics."""
    name = f"x{column}" if names is None else names[column]
    if len(name) > _LONGEST_LABEL:
        half = _LONGEST_LABEL // 2
        name = f"{name[: half - 1]}…{name[-half:]}"
    return name.replace("$", r"\$")
