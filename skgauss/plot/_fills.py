"""One column's fills, and how sure each is."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from .._estimators.conditioner import GaussianConditioner
from .._support.names import Column, column_names, kept_positions
from .._support.types import Array, TableLike
from .._tables.reading import tabular
from .._tables.schema import Coding
from ._columns import Scale, read_cells, read_result
from ._style import GREY, RED, new_axes

# The area, in square points, of the circle of a level that is certain.
_CERTAIN_AREA = 160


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

    A category has no interval, so each hole gets a circle at each level, whose area is that
    level's probability. Points at levels and at a few repeated numbers are spread a little, so
    that they do not hide each other.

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

    Examples
    --------
    >>> from skgauss import GaussianConditioner, plot
    >>> X = [[1.0, 2.1], [2.0, None], [3.0, 6.2], [4.0, 7.9], [5.0, 10.3]]
    >>> ax = plot.imputations(GaussianConditioner().fit(X), X, 1, against=0)
    """
    check_is_fitted(conditioner)
    X = tabular(X)
    transformed = conditioner.transform(X)
    names, n_columns = column_names(X), X.shape[1]
    categories = conditioner.categories_
    fitted_names = getattr(conditioner, "feature_names_in_", range(n_columns))
    schema, cells = read_cells(X, conditioner.categorical_features, conditioner.missing_values)
    # X may lack some of the levels that the conditioner knows, or hold too few to look like levels.
    known = {
        j: Coding("category", "object", _levels(categories[name], schema.codings.get(j)))
        for j, name in enumerate(fitted_names)
        if name in categories
    }
    schema = replace(schema, codings=schema.codings | known)
    filled = read_result(transformed, schema)
    rng = np.random.default_rng(0)

    def along(chosen: Column) -> tuple[int, Scale, Array, Array]:
        """A column's position, its scale, its filled values, and how far to move each aside."""
        (j,) = kept_positions(chosen, names, n_columns).tolist()
        scale = Scale.of(schema, j, cells[:, j])
        return j, scale, filled[:, j], scale.jitter(len(cells), rng)

    shown, y_scale, y, y_jitter = along(column)
    x = np.arange(len(cells), dtype=np.float64)
    x_scale = Scale("row")
    if against is not None:
        _, x_scale, x, x_jitter = along(against)
        x = x_scale.place(x) + x_jitter
    y = y_scale.place(y)
    holes = np.isnan(cells[:, shown])
    ax = ax or new_axes()
    ax.plot(x[~holes], (y + y_jitter)[~holes], ".", color=GREY, markersize=4, label="observed")
    ax.plot(x[holes], y[holes], "o", color=RED, markersize=4, label="imputed")
    if shown in known:
        chances = np.asarray(conditioner.conditional_proba(X, shown))[holes]
        rows, levels = np.indices(chances.shape).reshape(2, -1)
        areas = _CERTAIN_AREA * chances.ravel()
        ax.scatter(x[holes][rows], levels, areas, color=RED, alpha=0.3, label="probability")
    else:
        lower, upper = (
            y_scale.place(read_result(end, schema)[holes, shown])
            for end in conditioner.conditional_interval(X, coverage)
        )
        interval = f"{100 * coverage:g}% interval"
        ax.vlines(x[holes], lower, upper, color=RED, alpha=0.4, lw=1, label=interval)
    x_scale.mark(ax.xaxis)
    y_scale.mark(ax.yaxis)
    ax.legend()
    return ax


def _levels(fitted: Array, coding: Coding | None) -> tuple[object, ...]:
    """The conditioner's levels in its order, and then any others in X."""
    return tuple(dict.fromkeys([*fitted.tolist(), *((coding and coding.levels) or ())]))
