"""A fitted factor model as a table to read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.report import Drawing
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
    """

    title: str
    columns: tuple[str, ...]
    loadings: Array
    communalities: Array
    explained_variance_ratio: Array
    factor_correlation: Array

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

    def _drawing(self) -> Drawing:
        factors, ratios = self._factors, self.explained_variance_ratio

        def line(label: str, values: Any, style: str = "z.2f") -> list[str]:
            return [label, *(format(value, style) for value in values)]

        table = np.column_stack([self.loadings, self.communalities, 1 - self.communalities])
        footers = [
            [line("explained variance", ratios, ".1%"), line("cumulative", ratios.cumsum(), ".1%")]
        ]
        if np.triu(self.factor_correlation, 1).any():
            labels = [f"correlation with {factor}" for factor in factors]
            footers.append(list(map(line, labels, self.factor_correlation)))
        return Drawing(
            self.title,
            header=[*factors, "communality", "uniqueness"],
            body=list(map(line, self.columns, table)),
            footers=footers,
            bold=[np.flatnonzero(row) for row in np.abs(self.loadings) >= _SALIENT],
        )

    def __repr__(self) -> str:
        return self._drawing().text()

    def _repr_html_(self) -> str:
        return self._drawing().html()
