"""Choosing the number of components by BIC, along one path of merges."""

from collections.abc import Callable, Iterator

import numpy as np

from .._kernels.components import Components, as_dense
from .._kernels.covariance import Covariance
from .._kernels.dense import Dense
from .._tables.rows import Rows
from .._tables.table import Table
from .clusterings import USUAL_FINEST
from .merging import merged_groups
from .rounds import merge_in_rounds

# From a mixture and a count to a mixture of at most that many components.
Merge = Callable[[Components[Dense], int], Components[Dense]]


def count_parameters(n_components: int, n_columns: int) -> int:
    """The free weights, means and covariances of a mixture."""
    return n_components * (n_columns + 1) * (n_columns + 2) // 2 - 1


def size_by_bic(start: Components[Dense], rows: Rows, merge: Merge) -> int:
    """The size on the path of `merge`, one component at a time, with the least BIC."""

    def bic(mixture: Components[Dense]) -> float:
        penalty = count_parameters(len(mixture), rows.n_columns) * np.log(max(rows.weight, 1))
        return float(penalty - 2 * rows.log_likelihood(mixture))

    return len(min(_path(start, merge), key=bic))


def is_near_top(best: int, top: int) -> bool:
    """Whether a path that starts higher might find a better size.

    A path takes the square of its length, so the first starts low.
    """
    return 2 * best > top


def size_of_given(source: Components[Covariance], table: Table) -> int:
    """`size_by_bic` for a source in the table's own units, which is merged and never refitted."""
    columns, varying = table.columns, table.columns.varying
    if len(source) == 1 or not len(varying):
        return 1
    centre, scales = columns.means[varying], columns.scales[varying]
    standard = as_dense(source.take_columns(varying).standardised(centre, scales))
    rows, top = Rows.of(table), USUAL_FINEST
    while True:
        best = size_by_bic(_merged(standard, top), rows, _merged)
        if top >= len(source) or not is_near_top(best, top):
            return best
        top *= 2


def _merged(mixture: Components[Dense], count: int) -> Components[Dense]:
    return merged_groups(mixture, merge_in_rounds(mixture, count))


def _path(mixture: Components[Dense], merge: Merge) -> Iterator[Components[Dense]]:
    for count in range(len(mixture), 0, -1):
        mixture = merge(mixture, count)
        yield mixture
