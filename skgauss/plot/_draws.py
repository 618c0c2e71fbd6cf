"""Each column's observed values beside its draws."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from scipy.ndimage import gaussian_filter1d

from .._support.names import Column, is_frame, kept_positions
from .._support.types import Array, TableLike
from .._tables.reading import tabular
from .._tables.schema import Schema, labels_as_text
from ._columns import MOST_TICKS, Scale, read_cells, read_result
from ._style import BLUE, RED

_PANELS_ACROSS, _MOST_PANELS = 3, 60
_PANEL_INCHES = 3.3, 2.5
_N_BINS = 400
# Curves are smoothed for at least this many cells, or a few holes would blur the observed shape.
_FEWEST_CELLS = 50
# Under a panel, labels with more letters than this between them would overlap.
_MOST_LEVEL_LETTERS = 36


def draws(
    X: TableLike,
    tables: Sequence[TableLike],
    columns: Sequence[Column] | None = None,
    *,
    categorical_features: Any = "from_dtype",
    missing_values: Any = np.nan,
    axes: Sequence[Axes] | None = None,
) -> Array:
    """Each column's observed values in blue, beside the draws for its holes in red.

    Numbers and dates get a density curve for each table. Categories and a few repeated numbers get
    bars, with a dot for each table. The two need not agree, if rows with holes differ from others.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_samples, n_features)
        The table with its holes.
    tables : list
        Its completions, from `multiple_impute`.
    columns : sequence of int or str, optional
        By default, every column whose holes were filled.
    categorical_features, missing_values
        As given to `GaussianConditioner`.
    axes : sequence of matplotlib.axes.Axes, optional
        One for each column. By default, a new figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        One for each column.

    Examples
    --------
    >>> import numpy as np
    >>> from skgauss import GaussianConditioner, multiple_impute, plot
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> X[:40, 0] = np.nan
    >>> (ax,) = plot.draws(X, multiple_impute(GaussianConditioner(), X, 5))
    """
    schema, cells = read_cells(X, categorical_features, missing_values)
    holes = np.isnan(cells)
    completed = _read_completed(tables, schema, cells.shape)
    shown = _chosen(columns, schema, holes)
    scales = [Scale.of(schema, j, cells[:, j]) for j in shown]
    panels = _new_panels(len(shown)) if axes is None else np.ravel(np.array(axes, dtype=object))
    if len(panels) != len(shown):
        raise ValueError(f"axes must hold one Axes for each of {len(shown)} columns.")
    for ax, j, scale in zip(panels, shown, scales, strict=True):
        observed = cells[~holes[:, j], j]
        drawn = np.array([table[holes[:, j], j] for table in completed])
        if np.isnan(drawn).any():
            raise ValueError(f"tables must be complete, but {scale.label!r} still has holes.")
        # Under Gaussian margins, draws can fall between a column's few values.
        if scale.ticks is not None and (j in schema.codings or np.isin(drawn, scale.ticks).all()):
            _bars(ax, scale, observed, drawn)
        else:
            _curves(ax, scale.place(observed), scale.place(drawn))
            scale.mark(ax.xaxis)
        ax.set_title(f"{len(observed):,} observed, {drawn.shape[1]:,} missing", fontsize="small")
    panels[0].legend(fontsize="small")
    return panels


def _read_completed(tables: Any, schema: Schema, shape: tuple[int, ...]) -> list[Array]:
    if is_frame(tables) or getattr(tables, "ndim", None) == 2 or not len(tables):
        raise ValueError("tables must be a list of completed tables, as multiple_impute returns.")
    tables = list(map(tabular, tables))
    for table in tables:
        labels = labels_as_text(table)
        if table.shape != shape or (labels and schema.labels and labels != schema.labels):
            raise ValueError("Each of tables must have the rows and columns of X, in its order.")
    return [read_result(table, schema) for table in tables]


def _chosen(columns: Sequence[Column] | None, schema: Schema, holes: Array) -> list[int]:
    if columns is not None:
        return kept_positions(columns, schema.names, schema.n_columns).tolist()
    filled = np.setdiff1d(np.flatnonzero(holes.any(axis=0)), schema.having("text"))
    if not len(filled):
        raise ValueError("X has no holes to fill. Pass the table as it was before imputation.")
    if len(filled) > _MOST_PANELS:
        raise ValueError(f"{len(filled):,} columns have holes. Choose some of them with columns.")
    return filled.tolist()


def _new_panels(count: int) -> Array:
    down = -(-count // _PANELS_ACROSS)
    across = -(-count // down)
    width, height = _PANEL_INCHES
    figure = plt.figure(figsize=(width * across, height * down), layout="constrained")
    return np.array([figure.add_subplot(down, across, i + 1) for i in range(count)], dtype=object)


def _bars(ax: Axes, scale: Scale, observed: Array, drawn: Array) -> None:
    def shares(values: Array) -> Array:
        found, counts = np.unique(values, return_counts=True)
        return (np.asarray(scale.ticks)[:, None] == found) @ counts / max(len(values), 1)

    table = np.array([shares(each) for each in (observed, *drawn)])
    labels = scale.tick_labels
    if len(labels) > MOST_TICKS:
        commonest = np.argsort(-table[0] - table[1:].mean(axis=0), kind="stable")
        kept = np.sort(commonest[: MOST_TICKS - 1])
        rest = commonest[MOST_TICKS - 1 :]
        table = np.column_stack([table[:, kept], table[:, rest].sum(axis=1)])
        labels = (*(labels[level] for level in kept), f"{len(rest):,} others")
    x = np.arange(len(labels))
    ax.bar(x - 0.2, table[0], 0.4, color=BLUE, label="observed")
    ax.bar(x + 0.2, table[1:].mean(axis=0), 0.4, color=RED, alpha=0.5, label="drawn")
    ax.plot(np.tile(x + 0.2, len(drawn)), table[1:].ravel(), ".", color=RED, markersize=3)
    is_crowded = len(labels) * max(map(len, labels), default=0) > _MOST_LEVEL_LETTERS
    ax.set_xticks(x, labels, rotation=90 if is_crowded else 0)
    ax.set(xlabel=scale.label, ylabel="share")


def _curves(ax: Axes, observed: Array, drawn: Array) -> None:
    values = np.concatenate([observed, drawn.ravel()])
    edges = np.histogram_bin_edges(values, _N_BINS)
    x, step = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    # Silverman's rule. All curves share a width, so that smoothing makes no difference of its own.
    quartiles = np.ptp(np.quantile(values, [0.25, 0.75])) / 1.34
    spread = min(values.std(), quartiles or np.inf)
    width = 0.9 * spread * max(min(len(observed), drawn.shape[1]), _FEWEST_CELLS) ** -0.2

    def density(sample: Array) -> Array:
        heights = np.histogram(sample, edges)[0] / (max(len(sample), 1) * step)
        # Reflection keeps the mass within the values' range, so a positive column stays positive.
        return gaussian_filter1d(heights, max(width / step, 1), mode="reflect")

    each = np.array([density(sample) for sample in drawn])
    ax.plot(x, density(observed), color=BLUE, lw=2, zorder=3, label="observed")
    ax.plot(x, each.mean(axis=0), color=RED, lw=2, label="drawn")
    ax.plot(x, each.T, color=RED, lw=0.6, alpha=0.3)
    ax.set(ylabel="density", yticks=[], ylim=(0, None))
