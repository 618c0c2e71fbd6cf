"""A mixture beside its reduction."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from .._algebra.density import aligned_components, density_of
from .._algebra.mixture import Mixture
from .._support.names import Column, kept_positions
from .._support.types import Array
from ._style import GREY, RED, column_label, new_axes

# Only the heaviest of a mixture's components are outlined.
_MOST_ELLIPSES = 1000


def reduction(
    original: Mixture,
    reduced: Mixture,
    *,
    columns: Sequence[Column] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """A mixture before and after reduction: curves in one dimension, and ellipses in two.

    Ellipses are at two standard deviations, and heavier components are darker. Only the 1,000
    heaviest are drawn.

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
    ax = ax or new_axes()
    if len(shown) == 1:
        x = _grid(before, after)
        ax.fill_between(x, before.pdf(x), color=GREY, alpha=0.5, lw=0, label=labels[0])
        ax.plot(x, after.pdf(x), color=RED, label=labels[1])
        ax.set_ylabel("density")
    else:
        _outline(ax, before, labels[0], GREY, 0.7)
        _outline(ax, after, labels[1], RED, 1.8)
        ax.autoscale_view()
        ax.set_ylabel(column_label(original.names, shown[1]))
    ax.set_xlabel(column_label(original.names, shown[0]))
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
