"""`GaussianConditioner`: imputation by conditioning."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import OneToOneFeatureMixin

from .._algebra.density import Density
from .._algebra.mixture import as_distribution
from .._em.fitting import MIXTURE_TOL, Fit
from .._em.loop import Control
from .._imputation.choice import fit_automatic, fit_sized
from .._imputation.imputer import Imputer
from .._imputation.learning import learn_imputer
from .._imputation.origins import Origins
from .._support.names import names_at
from .._support.numbers import is_null_marker
from .._support.parameters import (
    check_count,
    check_flag,
    check_number,
    check_option,
    fitting_generator,
    generator,
)
from .._support.storage import public
from .._support.types import Array, Seed, TableLike
from .._tables.bounds import narrowed, user_bounds
from .._tables.columns import Columns
from .._tables.copies import without_copied_evidence
from .._tables.reading import tabular
from .._tables.rows import Rows
from .._tables.schema import Schema
from .._tables.table import Table
from .._tables.writing import Writer
from .base import innermost, is_fixed
from .cell_inference import CellInference
from .progress import Progress
from .source import fit_source

# Those who ask for the plain maximum-likelihood Gaussian compare its digits with other software.
_EXACT_TOL = 1e-8


@public
class GaussianConditioner(OneToOneFeatureMixin, CellInference):
    """Fill the missing cells of any table from the rest of their rows.

    Numbers, categories, text, booleans and dates go in as they are. Fills, intervals,
    probabilities and draws all come from conditioning Gaussian mixtures. Observed cells come back
    unchanged, and no column is dropped.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of mixture components. ``"auto"`` is an ensemble of small mixtures, or one
        Gaussian where that fills as well, or a factor model where that explains a wide table.
    categorical_features : "from_dtype", names, positions, mask or None, default="from_dtype"
        The columns of numbers that are codes of categories. ``"from_dtype"`` takes categorical
        and enum columns. Text is categorical in any case, unless it is mostly distinct values and
        is not listed here.
    margins : {"auto", "learned", "gaussian"}, default="auto"
        ``"learned"`` gives each numeric column its own scale and its own possible values, and
        treats gross outliers as holes. With ``"gaussian"``, all results for a table of numbers
        follow from `distribution_`. ``"auto"`` is learned unless `n_components` or `estimator` is
        given.
    strategy : {"mean", "median"}, default="mean"
        A median is always a value that the column can take. A category gets its most probable
        level either way.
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
        Fill each row with a joint draw, in place of `strategy`.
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
    distribution_ : Gaussian, Mixture or None
        The model of the numeric columns, if there are any, in the units and with the names of X.
        Dates are in days since 1970. Where margins bend a column, each component is matched by its
        mean and covariance.
    categories_ : dict
        The levels of each categorical column, by its name or position.
    n_components_ : int
        The number of components in the model.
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
    >>> pets = [["cat", 4], ["cat", 5], ["cat", 3], ["dog", 21], ["dog", 30], ["dog", 26]]
    >>> GaussianConditioner().fit(pets).transform([[None, 24.0]])
    array([['dog', 24.0]], dtype=object)
    """

    distribution_: Any
    _output: str | None = None

    def __init__(
        self,
        n_components: int | str = "auto",
        *,
        categorical_features: Any = "from_dtype",
        margins: str = "auto",
        strategy: str = "mean",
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
        self.categorical_features = categorical_features
        self.margins = margins
        self.strategy = strategy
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
        check_option("margins", self.margins, ["auto", "learned", "gaussian"])
        check_option("strategy", self.strategy, ["mean", "median"])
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

    def _schema_of(self, X: TableLike) -> Schema:
        return Schema.inferred(X, self.categorical_features, self._marker())

    def _learns_margins(self) -> bool:
        is_default_model = self.n_components == "auto" and self.estimator is None
        return self.margins == "learned" or (self.margins == "auto" and is_default_model)

    def _fate_of_outliers(self) -> str:
        if self._learns_margins():
            return "The model treats them as holes, and they come back unchanged."
        return super()._fate_of_outliers()

    def _fit(self, table: Table, progress: Progress) -> None:
        schema, columns = self._schema, table.columns
        self._fit_bounds(columns)
        self.indicator_features_ = np.flatnonzero(columns.has_holes & self.add_indicator)

        rng = fitting_generator(self.random_state)
        is_exact = self.n_components == 1 and self.shrinkage == 0
        control = self._control(progress, _EXACT_TOL if is_exact else MIXTURE_TOL)
        fit_model = partial(self._fit_model, progress=progress, control=control, rng=rng)
        is_learned = self._learns_margins()
        if self.estimator is None and self.shrinkage == "auto":
            table = without_copied_evidence(table)
        if is_learned or len(schema.numeric) < schema.n_columns:
            self._require_own_model()
            bounds = self.min_value_, self.max_value_
            self._learned, fit = learn_imputer(
                table, schema, bounds, is_learned, fit_model, control, rng
            )
            numbers = self._learned.margins.image(fit.components)
        else:
            fit = fit_model(table, Origins.of_numbers(columns.is_binary))
            numbers = fit.components
            self._learned = None
            is_given = is_fixed(innermost(self))
            self._baselines = None if is_given else np.array([columns.means, columns.scales])

        # A seed and a count of calls, so that successive calls draw independent noise.
        self._draws = [int(generator(self.random_state).integers(2**63)), 0]
        self._keep_constants(columns.constants(schema.numeric))
        self.n_components_ = len(fit.components)
        self.n_iter_, self.converged_ = fit.n_iter, fit.converged
        names = names_at(schema.names, schema.numeric)
        self.distribution_ = as_distribution(numbers, names) if len(schema.numeric) else None

    def _fit_bounds(self, columns: Columns) -> None:
        """The user's bounds, narrowed in 0/1 and constant columns."""
        schema = self._schema
        is_numeric = np.isin(np.arange(schema.n_columns), schema.numeric)
        lower, upper = user_bounds(self.min_value, self.max_value, columns, schema)
        lower[~is_numeric], upper[~is_numeric] = -np.inf, np.inf
        # A distribution given by hand speaks for itself: X may be no more than a row of its shape.
        is_binary = is_numeric & columns.is_binary & (not isinstance(self.estimator, Density))
        lower, upper = narrowed(lower, upper, is_binary, 0, 1)
        is_pinned = is_numeric & columns.is_constant & (not is_fixed(self.estimator))
        lower, upper = narrowed(lower, upper, is_pinned, columns.means, columns.means)
        self.min_value_, self.max_value_ = lower, upper
        self.binary_features_ = np.flatnonzero(is_binary)

    def _require_own_model(self) -> None:
        if is_fixed(innermost(self)):
            raise ValueError(
                "A frozen estimator or a distribution describes numbers as they are, so it cannot "
                "be used with categorical or text columns, or with margins='learned'. Leave those "
                "columns out, pass categorical_features=None for numeric codes, or give an "
                "estimator that can be fitted."
            )

    def _fit_model(
        self,
        table: Table,
        origins: Origins,
        progress: Progress,
        control: Control,
        rng: np.random.Generator,
    ) -> Fit:
        if self.estimator is not None:
            return fit_source(self.estimator, table, progress, control, rng)
        origins = origins.take(table.columns.varying)
        rows = Rows.of(table).trusting(origins.is_related)
        shrinkage = None if isinstance(self.shrinkage, str) else self.shrinkage
        if isinstance(self.n_components, str):
            fit = fit_automatic(rows, origins, shrinkage, control, rng)
        else:
            fit = fit_sized(rows, self.n_components, shrinkage, control, rng)
        return fit.restored(table.columns)

    @property
    def categories_(self) -> dict[Any, Array]:
        self._require_fitted()
        levels = {} if self._learned is None else self._learned.margins.levels
        return self._schema.categories({j: margin.codes for j, margin in levels.items()})

    def transform(self, X: TableLike) -> Any:
        """X with its missing cells filled, and then any indicator columns.

        The result is an array, of objects where X has text or dates. Under `set_output` it is a
        frame with the dtypes of X, where the fills fit them.
        """
        X = tabular(X)
        table = self._read(X)
        filled = self._filled(table)
        library = self._output or get_config()["transform_output"]
        return Writer(X, self._schema, self._marker()).as_output(filled, library)

    def _filled(self, table: Table) -> Any:
        """The table as the schema reads it, with its holes filled, and then its indicators."""
        imputer, flagged = self._imputer(), self.indicator_features_
        lower, upper, is_median = self.min_value_, self.max_value_, self.strategy == "median"
        # The seed is settled here, so that a lazy result is the same each time it is computed.
        seed = self._next_seed() if self.sample_posterior else ()

        def complete(rows: Array, first_row: int) -> Array:
            if seed:
                fills = imputer.draws(rows, np.random.default_rng([*seed, first_row]))
            else:
                fills = imputer.medians(rows) if is_median else imputer.fills(rows)
            missing = np.isnan(rows)
            filled = np.where(missing, fills.clip(lower, upper), rows)
            return np.hstack([filled, missing[:, flagged]]) if len(flagged) else filled

        return table.map(complete, (len(lower) + len(flagged),))

    def _next_seed(self) -> tuple[int, ...]:
        if self.random_state is None:
            # Nothing stored may decide an unseeded draw: every copy would make the same one.
            return (int(generator(None).integers(2**63)),)
        self._draws[1] += 1
        return tuple(self._draws)

    def _log_density(self) -> Callable[[Array], Array]:
        self._require_fitted()
        numeric = self._schema.numeric
        if not len(numeric):
            return lambda rows: np.zeros(len(rows))
        log_density = super()._log_density()
        if len(numeric) == self.n_features_in_:
            return log_density
        return lambda rows: log_density(rows[:, numeric])

    def set_output(self, *, transform: str | None = None) -> Self:
        """As in scikit-learn: "default" for arrays, or "pandas" or "polars" for frames."""
        # scikit-learn keeps its own record private, and `transform` must know to keep the dtypes.
        self._output = transform or self._output
        return super().set_output(transform=transform)

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()
        return twin.set_output(transform=self._output) if self._output else twin

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        return state | {"_learned": self._learned.stored()} if self._learned else state

    def _restore(self, state: dict[str, Any]) -> None:
        if "margins" not in state:
            # Format 1 lacks these parameters. Its fit stands as it is, with Gaussian margins.
            state |= {"categorical_features": "from_dtype", "margins": "auto", "strategy": "mean"}
        super()._restore(state)
        if state.get("_learned"):
            self._learned = Imputer.restored(state["_learned"])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The input's names, and then ``missingindicator_<name>`` for each indicator."""
        names = super().get_feature_names_out(input_features)
        indicators = [f"missingindicator_{name}" for name in names[self.indicator_features_]]
        return np.array([*names, *indicators], dtype=object)
