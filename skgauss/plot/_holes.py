"""Which cells are missing together."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from .._support.parameters import check_count
from .._support.types import TableLike
from ._columns import read_cells
from ._style import INCHES_PER_LETTER, INCHES_PER_ROW, RED, column_label, new_axes

_PALE = "#d5e3f0"
_INCHES_PER_PATTERN = 0.35
# Beyond this, names would overlap, so only the columns with the most holes are shown.
_MOST_COLUMNS = 60


def holes(
    X: TableLike, *, n_patterns: int = 20, missing_values: Any = np.nan, ax: Axes | None = None
) -> Axes:
    """The patterns of holes in a table's rows, with the commonest on the left.

    Each line is a column of the table, with its number of holes on the right. Under each pattern
    is the number of rows that have it. Of a wide table, the 60 columns with most holes are shown.

    Parameters
    ----------
    X : array-like or DataFrame of shape (n_samples, n_features)
    n_patterns : int, default=20
        The most to show.
    missing_values : number, NaN, None or pandas.NA, default=np.nan
        As in `GaussianConditioner`.
    ax : matplotlib.axes.Axes, optional
        By default, a new figure sized to fit the names.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from skgauss import plot
    >>> ax = plot.holes([[1.0, None], [2.0, 3.0], [4.0, 5.0]])
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['2', '1']
    """
    check_count("n_patterns", n_patterns)
    schema, cells = read_cells(X, "from_dtype", missing_values)
    is_hole = np.isnan(cells)
    totals = is_hole.sum(axis=0)
    shown = np.argsort(-totals, kind="stable")[:_MOST_COLUMNS]
    patterns, counts = np.unique(is_hole[:, shown], axis=0, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:n_patterns]
    labels = [column_label(schema.labels, j) for j in shown]
    width = INCHES_PER_LETTER * max(map(len, labels)) + _INCHES_PER_PATTERN * len(commonest)
    ax = ax or new_axes((max(width + 1.5, 5), INCHES_PER_ROW * len(shown) + 1.4))
    colours = ListedColormap([_PALE, RED])
    ax.pcolormesh(patterns[commonest].T, cmap=colours, vmin=0, vmax=1, edgecolors="white", lw=1)
    ax.set_ylim(len(shown), 0)
    lines = np.arange(len(shown)) + 0.5
    ax.set_yticks(lines, labels, fontsize="small")
    sizes = [f"{count:,}" for count in counts[commonest]]
    is_crowded = len(sizes) > 1 and INCHES_PER_LETTER * len(sizes[1]) > _INCHES_PER_PATTERN
    ax.set_xticks(np.arange(len(sizes)) + 0.5, sizes, fontsize="small", rotation=90 * is_crowded)
    right = ax.secondary_yaxis("right")
    right.set_yticks(lines, [f"{total:,}" for total in totals[shown]], fontsize="small")
    right.set_ylabel("holes")
    caption = "rows with each pattern"
    if n_left := len(cells) - counts[commonest].sum():
        caption += f" ({n_left:,} more in rarer patterns)"
    if len(shown) < len(totals):
        caption += f"\nin the {len(shown)} of {len(totals):,} columns with most holes"
    ax.set_xlabel(caption)
    keys = [Patch(color=_PALE, label="observed"), Patch(color=RED, label="missing")]
    ax.legend(handles=keys, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return ax
