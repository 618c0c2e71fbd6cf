"""A fitted factor model as a table to read."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from .._support.storage import Stored, public
from .._support.types import Array

# Longer tables show this many of their first columns, and say how many are left.
_MOST_LINES = 100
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

    def _sections(self) -> list[list[list[str]]]:
        """The header, the columns, the variances and any factor correlations, as text cells."""
        factors, ratios = self._factors, self.explained_variance_ratio

        def line(label: str, values: Any, style: str = "z.2f") -> list[str]:
            cells = [format(value, style) for value in values]
            return [label, *cells, *[""] * (len(factors) + 2 - len(cells))]

        table = np.column_stack([self.loadings, self.communalities, 1 - self.communalities])
        body = list(map(line, self.columns[:_MOST_LINES], table))
        if len(table) > _MOST_LINES:
            body.append(line(f"... and {len(table) - _MOST_LINES:,} more", []))
        sections = [
            [["", *factors, "communality", "uniqueness"]],
            body,
            [line("explained variance", ratios, ".1%"), line("cumulative", ratios.cumsum(), ".1%")],
        ]
        if np.triu(self.factor_correlation, 1).any():
            labels = [f"correlation with {factor}" for factor in factors]
            sections.append(list(map(line, labels, self.factor_correlation)))
        return sections

    def __repr__(self) -> str:
        sections = self._sections()
        lines = [line for section in sections for line in section]
        label_width, *widths = (max(map(len, cells)) for cells in zip(*lines, strict=True))

        def show(line: list[str]) -> str:
            cells = map(str.rjust, line[1:], widths)
            return "  ".join([line[0].ljust(label_width), *cells]).rstrip()

        rule = "\n" + "-" * len(show(lines[0])) + "\n"
        return self.title + "\n" + rule.join("\n".join(map(show, part)) for part in sections)

    def _repr_html_(self) -> str:
        (header,), body, *footers = self._sections()
        is_salient = np.abs(self.loadings) >= _SALIENT

        def show(line: list[str], bold: Any = ()) -> str:
            cells = (f"<b>{cell}</b>" if j in bold else cell for j, cell in enumerate(line[1:]))
            # These classes stop a notebook's MathJax from reading a $ in a name as mathematics.
            label = f'<th class="tex2jax_ignore mathjax_ignore">{escape(line[0])}</th>'
            return f"<tr>{label}{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"

        head = "".join(f"<th>{cell}</th>" for cell in header)
        main = "".join(map(show, body, map(np.flatnonzero, is_salient)))
        foot = "".join(show(line) for section in footers for line in section)
        return (
            f"<table><caption>{escape(self.title)}</caption><thead><tr>{head}</tr></thead>"
            f"<tbody>{main}</tbody><tfoot>{foot}</tfoot></table>"
        )
