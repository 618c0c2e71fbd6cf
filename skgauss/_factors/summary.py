"""A fitted factor model as a table to read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.report import Drawing, Report
from .._support.storage import Stored, public
from .._support.types import Array

# Loadings from this size up are what analysts read; HTML sets them in bold.
_SALIENT = 0.3


@public
@dataclass(frozen=True, repr=False, eq=False)
class FactorSummary(Stored):
    """Loadings, communalities and explained variance, which print as a labelled table.

    `FactorAnalysisEM.summary` makes it. A notebook shows it as HTML.

    Attributes
    ----------
    title : str
    columns : tuple of str
    loadings : ndarray of shape (p, k)
    communalities : ndarray of shape (p,)
    explained_variance_ratio : ndarray of shape (k,)
    factor_correlation : ndarray of shape (k, k)
    notes : tuple of str
        The lines under the table: the fit, and what else a reader should know.
    sort : bool
    hide_below : float
        These two shape the printed table. The arrays and `to_dict` hold all, in the columns' order.
    """

    title: str
    columns: tuple[str, ...]
    loadings: Array
    communalities: Array
    explained_variance_ratio: Array
    factor_correlation: Array
    # Format 1 has none of these, and prints as these defaults make it.
    notes: tuple[str, ...] = ()
    sort: bool = False
    hide_below: float = 0.0

    @property
    def _factors(self) -> list[str]:
        return [f"factor{index}" for index in range(self.loadings.shape[1])]

    def to_dict(self) -> dict[str, Any]:
        """The whole table by column, ready for ``pandas.DataFrame`` or ``polars.DataFrame``."""
        return {
            "column": list(self.columns),
            **dict(zip(self._factors, self.loadings.T, strict=True)),
            "communality": self.communalities,
            "uniqueness": 1 - self.communalities,
        }

    def to_pandas(self) -> Any:
        """The whole table as a ``pandas.DataFrame``, indexed by column. It needs pandas."""
        figures = self.to_dict()
        return Report(self.title, figures.pop("column"), figures).to_pandas()

    def _order(self) -> Array:
        if not self.sort:
            return np.arange(len(self.columns))
        sizes = np.abs(self.loadings)
        return np.lexsort([-sizes.max(axis=1), sizes.argmax(axis=1)])

    def _drawing(self) -> Drawing:
        factors, ratios = self._factors, self.explained_variance_ratio

        def line(label: str, values: Any, style: str = "z.2f") -> list[str]:
            return [label, *("" if np.isnan(value) else format(value, style) for value in values)]

        order = self._order()
        shown = np.where(np.abs(self.loadings) < self.hide_below, np.nan, self.loadings)
        table = np.column_stack([shown, self.communalities, 1 - self.communalities])
        footers = [
            [line("explained variance", ratios, ".1%"), line("cumulative", ratios.cumsum(), ".1%")]
        ]
        if np.triu(self.factor_correlation, 1).any():
            labels = [f"correlation with {factor}" for factor in factors]
            footers.append(list(map(line, labels, self.factor_correlation)))
        return Drawing(
            self.title,
            header=[*factors, "communality", "uniqueness"],
            body=[line(self.columns[index], table[index]) for index in order],
            footers=footers,
            notes=self.notes,
            bold=[np.flatnonzero(row) for row in np.abs(shown[order]) >= _SALIENT],
        )

    def __repr__(self) -> str:
        return self._drawing().text()

    def _repr_html_(self) -> str:
        return self._drawing().html()
