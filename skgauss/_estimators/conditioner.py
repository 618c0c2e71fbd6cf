"""`GaussianConditioner`: imputation by conditioning."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin

from .._algebra.density import Density
from .._algebra.mixture import as_distribution
from .._em.fitting import MIXTURE_TOL, Fit
from .._imputation.choice import fit_automatic, fit_sized
from .._imputation.draws import Sampler
from .._imputation.marginals import interval, per_cell
from .._kernels.components import Posterior
from .._support.numbers import is_null_marker
from .._support.parameters import (
    check_count,
    check_flag,
    check_number,
    check_probability,
    fitting_generator,
    generator,
)
from .._support.storage import public
from .._support.types import Array, Seed, TableLike
from .._tables.bounds import narrowed, user_bounds
from .._tables.rows import Rows
from .._tables.table import Table
from .base import is_fixed
from .likelihood import DensityTransformer
from .progress import Progress
from .source import fit_source

# Those who ask for the plain maximum-likelihood Gaussian compare its digits with other software.
_EXACT_TOL = 1e-8


@public
class GaussianConditioner(OneToOneFeatureMixin, DensityTransformer):
    """Fill missing cells with their conditional means under a Gaussian or a mixture.

    Fills, intervals, draws and scores all follow from the one fitted `distribution_`. Observed
    cells come back unchanged, and no column is dropped.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of mixture components. ``"auto"`` chooses, on held-out rows, between one
        Gaussian, a low-rank Gaussian and an ensemble of small mixtures.
    estimator : estimator, Gaussian or Mixture, optional
        Where the distribution comes from, in place of `n_components` and `shrinkage`: a skgauss
        estimator, anything that `from_sklearn` reads, or a distribution. An estimator is cloned
        and fitted on X, unless it is inside `FrozenEstimator`.
    shrinkage : float or "auto", default="auto"
        From 0 to 1: how far covariances are moved toward a diagonal. ``"auto"`` shrinks each
        column by the variance that the others leave unexplained, so exact relations are kept.
    missing_values : number, NaN, None or pandas.NA, default=np.nan
        A marker of missing cells. NaN and nulls always count as missing too.
    min_value, max_value : float, array-like of shape (n_features,), dict or "observed", optional
        Bounds on fills, intervals and draws. A dict bounds only the columns that it names.
        ``"observed"`` is the training range.
    add_indicator : bool, default=False
        Append a 0/1 column for each column that had holes in `fit`.
    sample_posterior : bool, default=False
        Fill each row with a joint draw, in place of the conditional mean.
    tol : float or "auto", default="auto"
        EM stops when a row's mean log-likelihood gains less than this. ``"auto"``
        is 1e-8 for ``n_components=1, shrinkage=0``, and otherwise 1e-3.
    max_iter : int, default=1000
        The most EM iterations.
    n_jobs : int, optional
        Threads over blocks of rows.
    random_state : int, RandomState or Generator, optional
        Seeds the fit and the draws. By default fits repeat, and draws do not.

    Attributes
    ----------
    distribution_ : Gaussian or Mixture
        The model, in the units and with the names of X.
    n_components_ : int
        The number of its components.
    min_value_, max_value_ : ndarray of shape (n_features,)
        The bounds in force, with those of 0/1 and constant columns.
    binary_features_, indicator_features_ : ndarray of int
        The columns that held only 0 and 1, and those that get an indicator.
    n_iter_ : int
    converged_ : bool
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> import numpy as np
    >>> from skgauss import GaussianConditioner
    >>> X = [[1, 3], [2, 6], [3, 9], [4, 12]]
    >>> GaussianConditioner().fit(X).transform([[10, np.nan]]).round(3)
    array([[10., 30.]])
    """

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        estimator: Any = None,
        shrinkage: float | str = "auto",
        missing_values: Any = np.nan,
        min_value: Any = None,
        max_value: Any = None,
        add_indicator: bool = False,
        sample_posterior: bool = False,
        tol: float | str = "auto",
        max_iter: int = 1000,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.estimator = estimator
        self.shrinkage = shrinkage
        self.missing_values = missing_values
        self.min_value = min_value
        self.max_value = max_value
        self.add_indicator = add_indicator
        self.sample_posterior = sample_posterior
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("n_components", self.n_components, ["auto"])
        check_number("shrinkage", self.shrinkage, ["auto"], most=1)
        check_flag("add_indicator", self.add_indicator)
        check_flag("sample_posterior", self.sample_posterior)

    def _marker(self) -> float:
        marker = self.missing_values
        if is_null_marker(marker):
            return np.nan
        if not isinstance(marker, Real):
            raise ValueError(
                f"missing_values must be a number, NaN, None or pd.NA; got {marker!r}."
            )
        return float(marker)

    def _fit(self, table: Table, progress: Progress) -> None:
        columns, names = table.columns, table.names
        lower, upper = user_bounds(self.min_value, self.max_value, columns, self._schema)
        fit = self._fit_model(table, progress)
        # A distribution given by hand speaks for itself: X may be no more than a row of its shape.
        is_binary = columns.is_binary & (not isinstance(self.estimator, Density))
        lower, upper = narrowed(lower, upper, is_binary, 0, 1)
        is_pinned = columns.is_constant & (not is_fixed(self.estimator))
        self.min_value_, self.max_value_ = narrowed(
            lower, upper, is_pinned, columns.means, columns.means
        )
        self.binary_features_ = np.flatnonzero(is_binary)
        self.indicator_features_ = np.flatnonzero(columns.has_holes & self.add_indicator)
        # A seed and a count of calls, so that successive calls draw independent noise.
        self._draws = [int(generator(self.random_state).integers(2**63)), 0]
        self._keep_constants(columns.constants())
        self.n_components_ = len(fit.components)
        self.n_iter_, self.converged_ = fit.n_iter, fit.converged
        self.distribution_ = as_distribution(fit.components, names)

    def _fit_model(self, table: Table, progress: Progress) -> Fit:
        rng = fitting_generator(self.random_state)
        shrinkage = None if isinstance(self.shrinkage, str) else self.shrinkage
        is_plain = self.n_components == 1 and shrinkage == 0
        control = self._control(progress, _EXACT_TOL if is_plain else MIXTURE_TOL)
        if self.estimator is not None:
            return fit_source(self.estimator, table, progress, control, rng)
        if isinstance(self.n_components, str):
            fit = fit_automatic(Rows.of(table), shrinkage, control, rng)
        else:
            fit = fit_sized(Rows.of(table), self.n_components, shrinkage, control, rng)
        return fit.restored(table.columns)

    def transform(self, X: TableLike) -> Any:
        """X with its missing cells filled, and then any indicator columns."""
        table, model = self._read(X), self._model
        lower, upper, flagged = self.min_value_, self.max_value_, self.indicator_features_
        is_binary = (
            np.isin(np.arange(len(lower)), self.binary_features_) if self.sample_posterior else None
        )
        # The seed is settled here, so that a lazy result is the same each time it is computed.
        seed = self._next_seed() if self.sample_posterior else ()

        def complete(rows: Array, first_row: int) -> Array:
            missing = np.isnan(rows)
            if is_binary is None:
                filled = np.where(
                    missing, per_cell(model, rows, Posterior.mean).clip(lower, upper), rows
                )
            else:
                rng = np.random.default_rng([*seed, first_row])
                filled = Sampler(model, lower, upper, is_binary, rng).complete(rows)
            return np.hstack([filled, missing[:, flagged]]) if len(flagged) else filled

        return table.map(complete, (len(lower) + len(flagged),))

    def _next_seed(self) -> tuple[int, ...]:
        if self.random_state is None:
            # Nothing stored may decide an unseeded draw: every copy would make the same one.
            return (int(generator(None).integers(2**63)),)
        self._draws[1] += 1
        return tuple(self._draws)

    def conditional_std(self, X: TableLike) -> Any:
        """The standard deviation of each missing cell given its row, and 0 at observed cells.

        It is that of `distribution_`, before any bounds.
        """
        table, model = self._read(X), self._model
        return table.map(
            lambda rows, _: np.sqrt(per_cell(model, rows, Posterior.variance)), (model.n_columns,)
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
            Clipped to the bounds. At an observed cell both are its value.
        """
        check_probability("coverage", coverage)
        table, model = self._read(X), self._model
        lower, upper = self.min_value_, self.max_value_

        def ends(rows: Array, _: int) -> Array:
            found = per_cell(model, rows, partial(interval, coverage=coverage), 2)
            return np.where(np.isnan(rows)[:, None], found.clip(lower, upper), rows[:, None])

        both = table.map(ends, (2, model.n_columns))
        return both[:, 0], both[:, 1]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The input's names, and then ``missingindicator_<name>`` for each indicator."""
        names = super().get_feature_names_out(input_features)
        indicators = [f"missingindicator_{name}" for name in names[self.indicator_features_]]
        return np.array([*names, *indicators], dtype=object)
