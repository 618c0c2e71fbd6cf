"""Small labelled tables, and the one piece of code that draws them."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import chain, repeat
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .storage import Stored, public
from .types import Array

# Longer tables show this many of their first rows, and say how many are left.
_MOST_LINES = 100
# These classes stop a notebook's MathJax from reading a $ in a user's text as mathematics.
_NO_MATHEMATICS = 'class="tex2jax_ignore mathjax_ignore"'


@public
class Report(Stored):
    """A small labelled table, which reads well in a terminal and in a notebook.

    ``report[name]`` is a column, as an array. Printing rounds numbers, leaves NaN blank and
    abridges a long table; the arrays and `to_pandas` hold everything.

    Parameters
    ----------
    title : str
    labels : sequence of length n
        The label of each row.
    columns : mapping of str to array-like of shape (n,)
    notes : sequence of str, default=()
        Lines to print under the table.

    Attributes
    ----------
    title : str
    labels : tuple
    columns : dict of str to ndarray
    notes : tuple of str

    Examples
    --------
    >>> from skgauss import Report
    >>> report = Report("Fills", ["age", "income"], {"missing": [12, 40], "skill": [0.61, 0.25]})
    >>> report
    Fills
            missing  skill
    ----------------------
    age          12  0.610
    income       40  0.250
    >>> report["skill"]
    array([0.61, 0.25])
    """

    def __init__(
        self,
        title: str,
        labels: Iterable[Hashable],
        columns: Mapping[str, ArrayLike],
        notes: Iterable[str] = (),
    ) -> None:
        self.title = title
        self.labels = tuple(
            label.item() if isinstance(label, np.number | np.str_) else label for label in labels
        )
        self.columns = {name: np.array(values) for name, values in columns.items()}
        self.notes = (notes,) if isinstance(notes, str) else tuple(notes)
        for name, values in self.columns.items():
            if values.shape != (len(self.labels),):
                raise ValueError(
                    f"Column {name!r} must have one value for each of the {len(self.labels)} "
                    f"labels; got shape {values.shape}."
                )

    def __getitem__(self, name: str) -> Array:
        if name not in self.columns:
            raise KeyError(f"This report has no column {name!r}; it has {list(self.columns)}.")
        return self.columns[name]

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def to_pandas(self) -> Any:
        """The whole table as a ``pandas.DataFrame``, indexed by label. It needs pandas."""
        import pandas as pd

        return pd.DataFrame(self.columns, index=list(self.labels))

    def _drawing(self) -> "Drawing":
        cells = map(_column_as_text, self.columns.values())
        body = list(zip(map(str, self.labels), *cells, strict=True))
        return Drawing(self.title, list(map(str, self.columns)), body, notes=self.notes)

    def __repr__(self) -> str:
        return self._drawing().text()

    def _repr_html_(self) -> str:
        return self._drawing().html()


def _column_as_text(values: Array) -> list[str]:
    # Counts become floats when one of them is NaN, and should still read as counts.
    whole = values.dtype.kind == "f" and np.array_equal(values, np.trunc(values), equal_nan=True)
    return [_cell_as_text(value, whole) for value in values]


def _cell_as_text(value: Any, whole: bool) -> str:
    if value is None or (isinstance(value, Real) and np.isnan(float(value))):
        return ""
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral):
        return format(value, ",")
    size = abs(float(value))
    if size >= 1e9:
        return format(value, ".2e")
    if 0 < size < 0.01:
        return format(value, "#.2g")
    return format(value, "z,.0f" if whole else ",.1f" if size >= 1000 else "z.3f")


@dataclass(frozen=True)
class Drawing:
    """A table whose cells are already text. A line is a label, then some or all of its cells.

    Each of `footers` is a group of lines under the body. `bold` gives, for each line of the body,
    the positions of the cells that HTML emphasises.
    """

    title: str
    header: Sequence[str]
    body: Sequence[Sequence[str]]
    footers: Sequence[Sequence[Sequence[str]]] = ()
    notes: Sequence[str] = ()
    bold: Sequence[Collection[int]] = ()

    def _sections(self) -> list[list[list[str]]]:
        """The header, the abridged body and the footers, with each line at full length."""
        body = list(self.body[:_MOST_LINES])
        if len(self.body) > _MOST_LINES:
            body.append([f"... and {len(self.body) - _MOST_LINES:,} more"])
        sections: list[Sequence[Sequence[str]]] = [[["", *self.header]], body, *self.footers]
        return [
            [[*line, *[""] * (len(self.header) + 1 - len(line))] for line in section]
            for section in sections
        ]

    def text(self) -> str:
        sections = self._sections()
        lines = [line for section in sections for line in section]
        label_width, *widths = (max(map(len, cells)) for cells in zip(*lines, strict=True))

        def show(line: list[str]) -> str:
            cells = map(str.rjust, line[1:], widths)
            return "  ".join([line[0].ljust(label_width), *cells]).rstrip()

        rule = "\n" + "-" * len(show(lines[0])) + "\n"
        table = rule.join("\n".join(map(show, section)) for section in sections if section)
        return "\n".join([self.title, table, *self.notes])

    def html(self) -> str:
        (header,), body, *footers = self._sections()

        def show(line: Sequence[str], bold: Collection[int] = ()) -> str:
            label, *cells = [escape(cell) for cell in line]
            cells = [f"<b>{cell}</b>" if j in bold else cell for j, cell in enumerate(cells)]
            return f"<tr><th>{label}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"

        head = "".join(f"<th>{escape(cell)}</th>" for cell in header)
        main = "".join(map(show, body, chain(self.bold[:_MOST_LINES], repeat(()))))
        foot = "".join(show(line) for section in footers for line in section)
        foot += "".join(
            f'<tr><td colspan="{len(header)}" style="text-align: left">{escape(note)}</td></tr>'
            for note in self.notes
        )
        return (
            f"<table {_NO_MATHEMATICS}><caption>{escape(self.title)}</caption>"
            f"<thead><tr>{head}</tr></thead><tbody>{main}</tbody><tfoot>{foot}</tfoot></table>"
        )
