"""Copies of a row, which in a wide table are no further evidence."""

from dataclasses import replace

import numpy as np

from .rows import Rows
from .sample import SAMPLE_ROWS, Sample
from .table import Table

# With this many columns, two independent rows are not alike by chance.
_FEWEST_COLUMNS = 30
# A table is left as it is if this share of its rows are distinct, or this many for each column.
_MOSTLY_DISTINCT, _AMPLE_ROWS = 0.8, 20


def without_copied_evidence(table: Table) -> Table:
    """A wide table, with its weights scaled to add up to its number of distinct rows.

    Any m columns are exactly related on m rows, and copies of those rows would seem to confirm it.
    """
    columns = table.columns
    if len(columns.varying) < _FEWEST_COLUMNS:
        return table
    enough = min(_MOSTLY_DISTINCT * columns.weight, _AMPLE_ROWS * len(columns.varying), SAMPLE_ROWS)
    # A few columns tell most tables' rows apart, at a fraction of the cost.
    first = columns.varying[:_FEWEST_COLUMNS]
    for part in (table.through(lambda X: X[:, first]), table):
        n_distinct = len(Sample.of(Rows.of(part), np.random.default_rng(0)).keys)
        if n_distinct >= enough:
            return table
    weights = np.ones(len(table.cells)) if table.weights is None else table.weights
    return replace(table, weights=weights * (n_distinct / columns.weight))
