"""What a fitted imputer says of single cells: how sure its fills are, and how good."""

from functools import partial
from typing import Any

import numpy as np

from .._imputation.assessment import ColumnSums, cell_p_values, column_sums, measures, skills
from .._imputation.imputer import Imputer
from .._imputation.plain import PlainImputer
from .._support.names import Column, kept_positions
from .._support.parameters import check_probability
from .._support.report import Report
from .._support.types import Array, TableLike
from .._tables.reading import tabular
from .._tables.table import Table
from .._tables.writing import with_times
from .likelihood import DensityTransformer


class CellInference(DensityTransformer):
    """The methods of `GaussianConditioner` that describe and judge its fills."""

    min_value_: Array
    max_value_: Array
    binary_features_: Array
    # None where `distribution_` is the whole model.
    _learned: Imputer | None = None
    _baselines: Array | None = None

    def _imputer(self) -> Imputer | PlainImputer:
        """What gives the fills, intervals and draws."""
        self._require_fitted()
        return self._learned or PlainImputer(
            self._model, self.min_value_, self.max_value_, self.binary_features_
        )

    def conditional_std(self, X: TableLike) -> Any:
        """The standard deviation of each missing cell given its row, and 0 at observed cells.

        It is NaN at the holes of categories and text, and in days for dates. With Gaussian
        margins it is that of `distribution_`, before any bounds.
        """
        table, imputer = self._read(X), self._imputer()
        return table.map(
            lambda rows, _: np.where(np.isnan(rows), imputer.deviations(rows), 0),
            (self.n_features_in_,),
        )

    def conditional_interval(self, X: TableLike, coverage: float = 0.95) -> tuple[Any, Any]:
        """Equal-tailed intervals from the quantiles of each cell's conditional distribution.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
        coverage : float, default=0.95
            The probability between the two ends.

        Returns
        -------
        lower, upper : ndarray of shape (n_samples, n_features)
            At an observed cell both are its value. Categorical and text columns are NaN. Dates
            come back as dates, in arrays of objects.
        """
        check_probability("coverage", coverage)
        X = tabular(X)
        table = self._read(X)
        imputer = self._imputer()
        schema = self._schema
        lower = self.min_value_
        upper = self.max_value_
        others = schema.having("category", "text")

        def ends(rows: Array, _: int) -> Array:
            found = imputer.intervals(rows, coverage).clip(lower, upper)
            found = np.where(np.isnan(rows)[:, None], found, rows[:, None])
            found[..., others] = np.nan
            return found

        both = table.map(ends, (2, schema.n_columns))
        return with_times(X, schema, both[:, 0]), with_times(X, schema, both[:, 1])

    def conditional_proba(self, X: TableLike, column: Column) -> Any:
        """The probability of each level of a categorical column, given the rest of each row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
        column : int or str
            Its name or position.

        Returns
        -------
        ndarray of shape (n_samples, n_levels)
            In the order of ``categories_[column]``; for a 0/1 column, of 0 and then 1. An observed
            level has probability 1, and one that `fit` did not see counts as a hole.
        """
        table, imputer = self._read(X), self._imputer()
        (j,) = kept_positions(column, self._schema.names, self.n_features_in_).tolist()
        if j in self.binary_features_:

            def both_outcomes(rows: Array, _: int) -> Array:
                ones = np.where(np.isnan(rows[:, j]), imputer.fills(rows)[:, j], rows[:, j])
                return np.column_stack([1 - ones, ones]).clip(0, 1)

            return table.map(both_outcomes, (2,))
        if isinstance(imputer, PlainImputer) or j not in imputer.margins.levels:
            raise ValueError(
                f"Column {column!r} is not categorical, so it has no levels. List it in "
                "categorical_features, or use conditional_interval."
            )
        return table.map(
            lambda rows, _: imputer.chances(rows, j), imputer.margins.levels[j].codes.shape
        )

    def _column_sums(
        self, X: TableLike, sample_weight: Any, coverage: float | None
    ) -> tuple[ColumnSums, Array, Table]:
        """Each column's sums over its observed cells, its skill, and the table as it was read."""
        table = self._read(X, sample_weight)
        imputer = self._assessor()
        sums = ColumnSums(*table.reduce(partial(column_sums, imputer, coverage), np.add))
        return sums, skills(sums, self.min_value_ == self.max_value_), table

    def _assessor(self) -> Imputer:
        imputer = self._imputer()
        if isinstance(imputer, Imputer):
            return imputer
        # Format 1 did not keep the training moments, and a given distribution has none.
        model, baselines = imputer.model, self._baselines
        if baselines is None:
            baselines = np.array([model.mean, np.sqrt(model.overall_variances())])
        return imputer.with_margins(baselines)

    def score(self, X: TableLike, y: Any = None, sample_weight: Any = None) -> float:
        """How well it fills X: the mean of the columns' skills, as `evaluate` gives them.

        1 is perfect, and 0 is no better than the training means and the levels' shares. Give it
        rows that `fit` has not seen, as a grid search does.
        """
        found = self._column_sums(X, sample_weight, None)[1]
        return 0.0 if np.isnan(found).all() else float(np.nanmean(found))

    def evaluate(self, X: TableLike, sample_weight: Any = None, coverage: float = 0.95) -> Report:
        """How well it fills each column, from each observed cell predicted by the rest of its row.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Rows that `fit` has seen flatter it.
        sample_weight : array-like of shape (n_samples,), optional
        coverage : float, default=0.95
            That of the intervals whose coverage is measured.

        Returns
        -------
        Report
            For each column: its ``kind``; the share ``missing``; its ``skill``, which is 1 less the
            squared error (Brier's score, for a category) over that of the training mean; ``rmse``
            in its own units; the ``accuracy`` of a category or a 0/1 column; and the ``coverage``
            of its intervals. Gross outliers and unknown levels are left out. In the skill, an error
            counts up to four standard deviations, and a column down to −1.
        """
        check_probability("coverage", coverage)
        sums, skill, table = self._column_sums(X, sample_weight, coverage)
        kinds = np.full(self.n_features_in_, "number", dtype=object)
        kinds[self.binary_features_] = "binary"
        kinds[list(self._schema.codings)] = [each.kind for each in self._schema.codings.values()]
        total = len(table.cells) if table.weights is None else table.weights.sum()
        missing = np.maximum(1 - table.columns.counts / total, 0)
        return Report(
            f"Each cell predicted from the rest of its row ({100 * coverage:g}% intervals)",
            list(self._schema.names or (f"x{j}" for j in range(len(kinds)))),
            {"kind": kinds, "missing": missing, "skill": skill, **measures(sums, kinds)},
        )

    def cell_pvalues(self, X: TableLike) -> Any:
        """How far in its tails each observed cell lies, given the rest of its row.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Two-sided p-values, NaN at holes and in text. On clean rows that `fit` has not seen,
            about 1% fall below 0.01; fewer in discrete columns. A gross outlier or an unknown level
            gets 0. A wrong cell can make the others in its row look odd too.
        """
        table, imputer = self._read(X), self._assessor()
        return table.map(
            lambda rows, _: cell_p_values(imputer, rows), (self.n_features_in_,), np.float64
        )
