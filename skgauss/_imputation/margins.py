"""All of a table's margins, and the change from its cells to the model's coordinates."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._support.types import Array
from .amounts import NumberMargin
from .bends import Bend
from .bumps import Bumps
from .levels import LevelMargin
from .origins import Origins

# Gauss-Hermite points, and so orders of polynomial, that stand for a bend in `image`.
_IMAGE_ORDERS = 12


@dataclass(frozen=True)
class Margins:
    """By column position. The categories' coordinates come first, then one for each number."""

    levels: dict[int, LevelMargin]
    numbers: dict[int, NumberMargin]
    fences: Array  # (2, numbers): a cell outside these tells the model nothing

    @cached_property
    def by_column(self) -> dict[int, LevelMargin | NumberMargin]:
        """In the order of their coordinates."""
        return {**self.levels, **self.numbers}

    @cached_property
    def numeric(self) -> Array:
        return np.array(list(self.numbers), dtype=np.intp)

    @cached_property
    def spans(self) -> dict[int, Array]:
        """Each column's coordinates."""
        sizes = [margin.places.shape[1] for margin in self.levels.values()] + [1] * len(
            self.numbers
        )
        stops = np.cumsum(sizes, dtype=np.intp).tolist()
        return {
            j: np.arange(stop - size, stop)
            for j, size, stop in zip(self.by_column, sizes, stops, strict=True)
        }

    @cached_property
    def numeric_span(self) -> Array:
        return np.array([self.spans[j][0] for j in self.numbers], dtype=np.intp)

    @cached_property
    def fill_ranges(self) -> Array:
        """(2, numbers)"""
        return np.array([each.fill_range for each in self.numbers.values()]).reshape(-1, 2).T

    @cached_property
    def _bends(self) -> dict[int, Bend]:
        return {place: each.bend for place, each in enumerate(self.numbers.values()) if each.bend}

    def updated(self, changed: dict[int, Any]) -> "Margins":
        levels, numbers = (
            {j: changed.get(j, each) for j, each in kind.items()}
            for kind in (self.levels, self.numbers)
        )
        return Margins(levels, numbers, self.fences)

    def origins(self, related: Array, is_learned: bool) -> Origins:
        sizes = list(map(len, self.spans.values()))
        if not sum(sizes):
            return Origins.of_numbers(np.array([False]))
        is_discrete = [True] * len(self.levels) + [each.is_binary for each in self.numbers.values()]
        may_be_gaussian = not (self.levels or any(each.bumps for each in self.numbers.values()))
        return Origins(
            owners=np.repeat(np.arange(len(sizes)), sizes),
            is_discrete=np.repeat(is_discrete, sizes),
            is_related=np.repeat(np.isin(list(self.spans), related), sizes),
            may_be_gaussian=may_be_gaussian,
            is_all_normal=is_learned and may_be_gaussian and not len(related),
            is_one_mixture=False,
        )

    def numeric_points(self, X: Array) -> Array:
        Z = X.take(self.numeric, axis=1)
        Z[(self.fences[0] > Z) | (self.fences[1] < Z)] = np.nan
        for place, bend in self._bends.items():
            Z[:, place] = bend.apply(Z[:, place])
        return Z

    def points(self, X: Array) -> Array:
        """(n, q) coordinates, with NaN at holes, unknown levels and gross outliers."""
        parts = [margin.points(X[:, j]).T for j, margin in self.levels.items()]
        Z = np.hstack([*parts, self.numeric_points(X)]) if parts else self.numeric_points(X)
        # A model needs a column, even if nothing here can predict anything.
        return Z if Z.shape[1] else np.zeros((len(X), 1))

    def are_known(self, X: Array) -> Array:
        """(columns, n), in the order of their coordinates: the cells that the model is told."""
        levels = [margin.outcomes(X[:, j]) >= 0 for j, margin in self.levels.items()]
        return np.vstack([*levels, ~np.isnan(self.numeric_points(X).T)])

    def image(self, model: Components[Covariance]) -> Components[Covariance]:
        """The numeric columns in the user's units, with each component's mean and covariance."""
        part = model.take_columns(self.numeric_span)
        if not self._bends:
            return part
        nodes, weights = np.polynomial.hermite_e.hermegauss(_IMAGE_ORDERS)
        norms = np.sqrt(np.cumprod([1, *range(1, _IMAGE_ORDERS)]))
        basis = np.polynomial.hermite_e.hermevander(nodes, _IMAGE_ORDERS - 1) / norms
        terms = np.zeros((_IMAGE_ORDERS, *part.means.shape))
        terms[0] = part.means
        terms[1] = np.sqrt(part.covariance.variances)
        for place, bend in self._bends.items():
            values = bend.undo(terms[0, :, place] + nodes[:, None] * terms[1, :, place])
            terms[:, :, place] = (basis.T * weights / weights.sum()) @ values
        return Components(part.log_weights, terms[0].copy(), part.covariance.mapped(terms[1:]))

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Margins":
        def number(bend: Any, bumps: Any, **rest: Any) -> NumberMargin:
            return NumberMargin(bend=bend and Bend(**bend), bumps=bumps and Bumps(**bumps), **rest)

        levels = {j: LevelMargin(**each) for j, each in state["levels"].items()}
        return cls(
            levels, {j: number(**each) for j, each in state["numbers"].items()}, state["fences"]
        )
