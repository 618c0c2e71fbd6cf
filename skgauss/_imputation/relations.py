"""What some columns' cells force on others: exact linear relations, and one-hot blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernels.components import Components, Posterior, single
from .._kernels.dense import Dense
from .._kernels.linalg import outer
from .._support.types import Array
from .marginals import per_cell

# A cell is determined when the rest of its row leaves less than this share of its variance.
DETERMINED = 1e-5
# Columns are exclusive if they are never both 1, where independent ones would be this often.
_FEWEST_CLASHES = 5


@dataclass(frozen=True)
class Relations:
    """A Gaussian of the columns that determine each other. It is used as it is, in any range."""

    columns: Array
    mean: Array
    covariance: Array

    @classmethod
    def none(cls) -> "Relations":
        return cls(np.zeros(0, dtype=np.intp), np.zeros(0), np.zeros((0, 0)))

    @cached_property
    def _model(self) -> Components[Dense]:
        return single(self.mean, Dense(self.covariance[None]))

    def determined(
        self, cells: Array, is_ignored: Array
    ) -> Iterator[tuple[int, Array, Array, Array]]:
        """For each column, the rows whose hole there is determined, its mean and its deviation."""
        if not np.isnan(cells).any():
            return

        def moments(posterior: Posterior) -> Array:
            return np.array([posterior.mean(), posterior.variance()])

        means, variances = per_cell(
            self._model, np.where(is_ignored, np.nan, cells), moments, 2
        ).transpose(1, 2, 0)
        is_determined = np.isnan(cells.T) & (
            variances < DETERMINED * self.covariance.diagonal()[:, None]
        )
        for place, rows in enumerate(map(np.flatnonzero, is_determined)):
            yield (
                int(self.columns[place]),
                rows,
                means[place, rows],
                np.sqrt(variances[place, rows]),
            )


@dataclass(frozen=True)
class OneHot:
    """Adjacent 0/1 columns of which at most one is 1 in any row; or exactly one, if `is_full`."""

    columns: Array
    is_full: bool

    @classmethod
    def all_in(cls, X: Array, weights: Array, binary: Array) -> list["OneHot"]:
        runs: list[list[int]] = []
        is_taken = np.zeros(len(X), dtype=bool)
        for j in binary.tolist():
            is_one = X[:, j] == 1
            if runs and runs[-1][-1] == j - 1 and not (is_taken & is_one).any():
                runs[-1].append(j)
                is_taken |= is_one
            else:
                runs.append([j])
                is_taken = is_one
        blocks = []
        for run in (run for run in runs if len(run) > 1):
            totals = X[:, run].sum(axis=1)
            is_full = bool((totals == 1).any() and not (totals == 0).any())
            # Rare flags, and flags that are seldom observed together, are exclusive by chance.
            observed = weights * ~np.isnan(X[:, run].T)
            shares = weights @ (X[:, run] == 1) / np.maximum(observed.sum(axis=1), 1)
            expected = np.triu(outer(shares) * (observed @ ~np.isnan(X[:, run])), 1).sum()
            if is_full or expected > _FEWEST_CLASHES:
                blocks.append(cls(np.array(run), is_full))
        return blocks

    def forced(self, X: Array, column: int) -> Array:
        """What the block's other cells leave for `column` in each row, or NaN where it is free."""
        others = X[:, self.columns[self.columns != column]]
        is_last = (others == 0).all(axis=1) & self.is_full
        return np.where((others == 1).any(axis=1), 0, np.where(is_last, 1, np.nan))

    def shared_out(self, X: Array, chances: Array) -> Array:
        """The block's probabilities, scaled to what its observed cells leave over."""
        holes = np.isnan(X[:, self.columns])
        left = np.clip(1 - np.nansum(X[:, self.columns], axis=1, keepdims=True), 0, 1)
        chances = np.maximum(chances, np.finfo(np.float32).tiny) * holes
        totals = np.maximum(
            chances.sum(axis=1, keepdims=True), np.finfo(np.float32).tiny if self.is_full else 1
        )
        return chances * left / totals
