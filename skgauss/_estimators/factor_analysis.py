"""`FactorAnalysisEM`: factor analysis of continuous and ordinal columns, on the observed cells."""

from collections.abc import Callable
from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.exceptions import ConvergenceWarning

from .._algebra.density import density_of
from .._algebra.gaussian import Gaussian
from .._factors import number
from .._factors.fit import fit_factors
from .._factors.intervals import OrdinalModel
from .._factors.matrices import (
    ScaleCheckedTable,
    in_units,
    is_standardised,
    looks_like_covariance,
    read_covariance,
    read_per_column,
)
from .._factors.minres import fit_minres
from .._factors.model import FactorModel, most_identifiable, n_parameters
from .._factors.problem import Problem
from .._factors.rotation import Rotation, explained_variances, rotate
from .._factors.scores import ScorePosterior, bartlett_deviations, bartlett_scores, score_deviations
from .._factors.thresholds import Scale
from .._kernels.blocks import Block, zero_filled
from .._kernels.components import single
from .._kernels.low_rank import FactorPosterior, LowRank
from .._support.names import describe_columns
from .._support.parameters import check_count, check_option
from .._support.storage import public
from .._support.types import Array, Names, Seed, TableLike
from .._support.warn import warn
from .._tables.columns import Columns, log_density_with_constants
from .._tables.ordinal import ordinal_schema, require_known_levels
from .._tables.reading import read_numbers, tabular
from .._tables.schema import Schema
from .._tables.table import Table
from .factor_inference import FactorInference
from .progress import Progress, with_callbacks

# Gains add up over columns, so the automatic tolerance is this much for each.
_TOL_PER_COLUMN = {"ml": 1e-8, "minres": 1e-12}


@public
class FactorAnalysisEM(ClassNamePrefixFeaturesOutMixin, FactorInference):
    """Factor analysis of continuous and ordinal columns, with or without missing cells.

    Parameters
    ----------
    n_components : int, "bic", "parallel" or "map", default="bic"
        The number of factors, or the rule that chooses it: the Bayesian information criterion,
        Horn's parallel analysis or Velicer's minimum average partial. A rule gives at least 1.
    ordinal : "from_dtype", bool or list, default="from_dtype"
        The columns that are cuts of normal variables, such as ratings and yes/no items: ordered
        categoricals and enums; all or none; or those given by name, by position or by a mask. The
        model is then fitted to `latent_correlation`, and describes those normal variables, which
        have mean 0 and variance 1.
    method : {"auto", "ml", "minres"}, default="auto"
        Maximum likelihood, or least squares on the correlations (taken pair by pair where there
        are holes). ``"auto"`` is ``"minres"`` with ordinal columns, and otherwise ``"ml"``.
    rotation : str, optional
        "varimax", "quartimax", "equamax", "promax", "oblimin", "geomin", "bifactor" or "target".
        The best of several fixed starts. It changes loadings and scores, and never the fitted
        distribution.
    rotation_kwargs : dict, optional
        The rotation's options: ``normalize``, ``gamma`` (oblimin), ``epsilon`` (geomin), ``power``
        (promax) and ``target``.
    scores : {"regression", "bartlett"}, default="regression"
        What `transform` gives: posterior means, or unbiased least-squares scores.
    n_init : int or "auto", default="auto"
        The number of starts; all but the first are random. ``"auto"`` is one start, and a second
        where the first leaves a column with almost no noise.
    tol : float or "auto", default="auto"
        The fit stops when a row's mean log-likelihood gains less than this twice running.
        ``"auto"`` is 1e-8 for each column. For minres it is the fall in the sum of squared
        residuals, and ``"auto"`` is 1e-12 for each column.
    max_iter : int, default=1000
        The most iterations.
    n_jobs : int, optional
        Threads over blocks of rows, and over starts.
    random_state : int, RandomState or Generator, optional
        Seeds random starts and parallel analysis. By default the seed is fixed.

    Attributes
    ----------
    distribution_ : Gaussian
        The model, in the units and with the names of X.
    components_ : ndarray of shape (n_factors, n_features)
        The loadings in the units of X. The covariance is
        ``components_.T @ factor_correlation_ @ components_`` plus the noise.
    mean_, noise_variance_ : ndarray of shape (n_features,)
    loadings_ : ndarray of shape (n_features, n_factors)
        The loadings on the correlation scale; after an oblique rotation, the pattern.
    structure_ : ndarray of shape (n_features, n_factors)
        The correlations of the columns with the factors.
    thresholds_ : dict
        Each ordinal column's cuts between the levels seen in `fit`, by name or else by position.
    method_ : {"ml", "minres"}
    uniquenesses_, communalities_ : ndarray of shape (n_features,)
        The shares of each column's variance that are noise, and that the factors explain.
    factor_correlation_ : ndarray of shape (n_factors, n_factors)
    explained_variance_ratio_ : ndarray of shape (n_factors,)
        Each factor's share of the standardised variance, largest first.
    loglike_ : list of float
        The total log-likelihood at each iteration. It never falls. Empty for minres and with
        ordinal columns, where the fit does not climb it; `score` gives it for any fit.
    n_components_ : int
    n_iter_ : int
    converged_ : bool
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skgauss import FactorAnalysisEM
    >>> X = load_wine().data
    >>> model = FactorAnalysisEM("parallel", rotation="varimax").fit(X)
    >>> model.transform(X).shape
    (178, 3)
    >>> model.explained_variance_ratio_.round(2)
    array([0.31, 0.18, 0.1 ])
    """

    distribution_: Gaussian
    loglike_: list[float]
    # The rows behind a matrix that came without its units; None where the units are known.
    _n_unscaled_samples: int | None = None

    def __init__(
        self,
        n_components: int | str = "bic",
        *,
        ordinal: Any = "from_dtype",
        method: str = "auto",
        rotation: str | None = None,
        rotation_kwargs: dict[str, Any] | None = None,
        scores: str = "regression",
        n_init: int | str = "auto",
        tol: float | str = "auto",
        max_iter: int = 1000,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.ordinal = ordinal
        self.method = method
        self.rotation = rotation
        self.rotation_kwargs = rotation_kwargs
        self.scores = scores
        self.n_init = n_init
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("n_components", self.n_components, number.RULES)
        check_option("method", self.method, ["auto", *_TOL_PER_COLUMN])
        Rotation.of(self.rotation, self.rotation_kwargs)
        self._is_bartlett()
        check_count("n_init", self.n_init, ["auto"])

    def _schema_of(self, X: TableLike) -> Schema:
        return ordinal_schema(X, self.ordinal)

    def _fit(self, table: Table, progress: Progress) -> None:
        if looks_like_covariance(table):
            warn(
                "X is square and symmetric, like a covariance or correlation matrix, but fit takes "
                "its rows as observations. To fit the matrix, use fit_covariance(X, n_samples)."
            )
        self._n_unscaled_samples = None
        problem = Problem.of_table(table, self._schema.having("category"))
        self._fit_problem(problem, table.columns, table.names, progress)
        self._keep_glance(problem, table.columns, table)

    @with_callbacks
    def fit_covariance(
        self,
        covariance: ArrayLike,
        n_samples: int,
        *,
        mean: ArrayLike | None = None,
        std: ArrayLike | None = None,
    ) -> Self:
        """Fit to a published covariance or correlation matrix.

        To score raw rows afterwards, give `mean`, and with a correlation matrix `std` too. Without
        them, methods that take rows refuse any that are plainly off the matrix's scale.

        Parameters
        ----------
        covariance : array-like or DataFrame of shape (n_features, n_features)
            A frame's column names are kept.
        n_samples : int
            The number of rows that it came from.
        mean : float or array-like of shape (n_features,), optional
            The columns' means; by default 0. A Series is matched by name.
        std : float or array-like of shape (n_features,), optional
            The columns' standard deviations; by default those of the matrix.

        Returns
        -------
        self
        """
        with self._fitting(covariance, None) as progress:
            table = read_numbers(covariance)
            if self._schema_of(tabular(covariance)).codings:
                raise ValueError(
                    "A matrix has no levels to find thresholds from. Fit the rows, or leave "
                    "ordinal unset and pass method='minres' for a polychoric matrix."
                )
            self._adopt(cast(Schema, table.schema))
            correlation, columns = read_covariance(table.cells, n_samples)
            is_scale_known = mean is not None and (std is not None or not is_standardised(columns))
            self._n_unscaled_samples = None if is_scale_known else int(n_samples)
            columns = in_units(
                columns,
                read_per_column("mean", mean, self.n_features_in_, table.names),
                read_per_column("std", std, self.n_features_in_, table.names),
            )
            problem = Problem.of_correlation(correlation, n_samples)
            self._fit_problem(problem, columns, table.names, progress)
            self._keep_glance(problem, columns, None)
        return self

    def _read(self, X: TableLike, sample_weight: Any = None) -> Table:
        table = super()._read(X, sample_weight)
        require_known_levels(self._schema, table.cells)
        if self._n_unscaled_samples is None:
            return table
        std = np.where(self.communalities_ > 0, self._deviations(), np.inf)
        return ScaleCheckedTable(
            **vars(table), mean=self.mean_, std=std, n_samples=self._n_unscaled_samples
        )

    def _check_count(self, n_varying: int) -> None:
        count, most = self.n_components, most_identifiable(n_varying)
        if isinstance(count, str):
            return
        if count > self.n_features_in_:
            raise ValueError(
                f"n_components={count} is more than the number of columns, n_features = "
                f"{self.n_features_in_}. Use at most {max(most, 1)}, or 'bic'."
            )
        if count > most:
            warn(
                f"{n_varying} varying columns can identify at most {most} factors, so with "
                f"n_components={count} other loadings fit equally well.",
            )

    def _fit_problem(
        self, problem: Problem, columns: Columns, names: Names, progress: Progress
    ) -> None:
        self._check_count(problem.n_columns)
        latent = problem.latent
        automatic = "ml" if latent is None else "minres"
        self.method_ = automatic if self.method == "auto" else self.method
        count = self._choose_count(problem, progress)
        control = self._control(progress, _TOL_PER_COLUMN[self.method_] * problem.n_columns)
        n_init = None if isinstance(self.n_init, str) else self.n_init
        is_minres = self.method_ == "minres"
        fit = fit_minres if is_minres else partial(fit_factors, n_jobs=self.n_jobs)
        model, run = fit(problem, count, control, n_init, self.random_state)
        if is_minres and problem.pairs is not None:
            # With pairs left out, minres has no use for a repair.
            is_repair_used = not len(problem.pairs.unseen_pairs)
            problem.pairs.warn_of_faults(names, "The fit leaves them out.", is_repair_used)
        elif latent is not None:
            latent.warn_of_faults(names, "They count as uncorrelated.")
        heywood = columns.varying[model.is_at_floor]
        if len(heywood):
            warn(
                f"Heywood case: the factors explain all the variance of "
                f"{describe_columns(heywood, names)}, so the uniqueness is at its floor. There "
                "may be too many factors, or columns that determine each other.",
            )
        self._keep_constants(columns.constants())
        offset = columns.log_likelihood_offset()
        climbed = [] if is_minres or latent else run.objectives
        self.loglike_ = [problem.n_samples * float(value) + offset for value in climbed]
        self.n_iter_ = len(run.objectives)
        self.converged_ = run.converged
        self._keep_scales({} if latent is None else latent.scales, columns, names)
        self._keep(model, columns, names)

    def _choose_count(self, problem: Problem, progress: Progress) -> int:
        if not isinstance(self.n_components, str):
            return int(self.n_components)
        control = self._control(progress, _TOL_PER_COLUMN["ml"] * problem.n_columns)
        return number.by_rule(self.n_components, problem, control, self.random_state)

    def _keep_scales(self, by_place: dict[int, Scale], columns: Columns, names: Names) -> None:
        scales = {int(columns.varying[place]): scale for place, scale in by_place.items()}
        self._levels = {j: scale.levels for j, scale in scales.items()}
        self.thresholds_ = {names[j] if names else j: s.thresholds for j, s in scales.items()}

    def _keep(self, model: FactorModel, columns: Columns, names: Names) -> None:
        """Set the attributes from a model of the standardised, varying columns."""
        varying = columns.varying
        variances = np.vecdot(model.loadings, model.loadings) + model.noise
        self.n_components_ = model.n_factors
        self.uniquenesses_ = np.ones(self.n_features_in_)
        self.uniquenesses_[varying] = model.noise / variances
        self.communalities_ = 1 - self.uniquenesses_
        self._keep_loadings(model.loadings / np.sqrt(variances)[:, None], varying)

        self.mean_ = columns.means.copy()
        self.mean_[varying] += model.mean * columns.scales[varying]
        self.mean_[self._ordinal_positions] = 0
        deviations = columns.scales.copy()
        deviations[varying] *= np.sqrt(variances)
        deviations[self._ordinal_positions] = 1
        self.components_ = (self.loadings_ * deviations[:, None]).T
        self.noise_variance_ = self.uniquenesses_ * deviations**2
        covariance = LowRank(self.components_.T @ self._axes(), self.noise_variance_.copy())
        self.distribution_ = density_of(Gaussian, single(self.mean_.copy(), covariance), names)

    def _keep_loadings(self, unrotated: Array, varying: Array) -> None:
        rotation = Rotation.of(self.rotation, self.rotation_kwargs)
        self._rotation_method = self.rotation
        self._rotation_options = {} if rotation is None else rotation.options
        self.loadings_ = np.zeros((self.n_features_in_, self.n_components_))
        rotated = rotate(unrotated, self.uniquenesses_[varying], self._rotation(varying))
        if not rotated.converged:
            warn(
                f"The {self.rotation} rotation did not converge, so the loadings may not be its "
                "simplest; the fitted distribution is unaffected. Try fewer factors, or another "
                "rotation.",
                ConvergenceWarning,
            )
        self.loadings_[varying] = rotated.loadings
        self.factor_correlation_ = rotated.correlation
        self.structure_ = self.loadings_ @ rotated.correlation
        explained = explained_variances(rotated.loadings, rotated.correlation)
        self.explained_variance_ratio_ = explained / max(len(varying), 1)

    def _restore(self, state: dict[str, Any]) -> None:
        # Format 1 knew only maximum likelihood, on continuous columns.
        added: dict[str, Any] = {"ordinal": "from_dtype", "method": "auto", "rotation_kwargs": None}
        if "loadings_" in state:
            structure = state["loadings_"] @ state["factor_correlation_"]
            added |= {"method_": "ml", "thresholds_": {}, "_levels": {}, "structure_": structure}
            # Older files did not keep their rotation apart from the parameters.
            added["_rotation_method"] = state["rotation"]
            added["_rotation_options"] = dict(state.get("rotation_kwargs") or {})
        super()._restore(added | state)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _n_parameters(self) -> int:
        # An ordinal column has its thresholds in place of a mean and a variance.
        extra = sum(len(cuts) - 2 for cuts in self.thresholds_.values())
        return n_parameters(len(self._model.linked_columns), self.n_components_) + extra

    def _ordinal_model(self) -> OrdinalModel:
        pairs = zip(self._levels.items(), self.thresholds_.values(), strict=True)
        scales = {j: Scale(levels, cuts) for (j, levels), cuts in pairs}
        loadings = self.loadings_ @ self._axes()
        return OrdinalModel(loadings, self.uniquenesses_, self.mean_, self._deviations(), scales)

    def _log_density(self) -> Callable[[Array], Array]:
        self._require_fitted()
        if not self._levels:
            return super()._log_density()
        return partial(
            log_density_with_constants, cast(Any, self._ordinal_model()), self._constants
        )

    def _per_factor(self, X: TableLike, statistic: Callable[[ScorePosterior, Array], Array]) -> Any:
        table, model, axes = self._read(X), self._model, self._axes()
        if self._levels:
            ordinal = self._ordinal_model()

            def of_rows(rows: Array, _: int) -> Array:
                return np.hstack([statistic(each, axes) for each in ordinal.posteriors(rows)]).T

            return table.map(of_rows, (len(axes),))
        covariance = cast(LowRank, model.covariance)

        def of_block(block: Block) -> Array:
            return statistic(FactorPosterior(covariance, model.means[0], block), axes)

        return table.map(lambda rows, _: model.map_blocks(of_block, rows, len(axes)), (len(axes),))

    def _is_bartlett(self) -> bool:
        """`scores` needs no refit, so it is checked whenever it is used."""
        check_option("scores", self.scores, ["regression", "bartlett"])
        return self.scores == "bartlett"

    def transform(self, X: TableLike) -> Any:
        """The factor scores of each row, from its observed cells and any thresholds."""
        if self._is_bartlett():
            return self._per_factor(X, lambda posterior, axes: axes @ bartlett_scores(posterior))
        return self._per_factor(X, lambda posterior, axes: axes @ posterior.scores)

    def transform_std(self, X: TableLike) -> Any:
        """The standard deviation of each score's error: larger where a row has more holes.

        For regression scores it is the posterior's. For Bartlett's it is the standard error of
        least squares, which is infinite where a row's cells do not determine the factor.
        """
        if self._is_bartlett():
            return self._per_factor(X, bartlett_deviations)
        return self._per_factor(X, score_deviations)

    def inverse_transform(self, X: TableLike) -> Any:
        """The rows that factor scores predict: ``X @ components_ + mean_``.

        An ordinal column gets its latent value, which `thresholds_` cut into levels.
        """
        self._require_fitted()
        scores = read_numbers(X)
        if scores.cells.shape[1] != self.n_components_:
            raise ValueError(
                f"Expected {self.n_components_} columns of scores; got {scores.cells.shape[1]}."
            )
        components, mean = self.components_, self.mean_
        # A missing score is taken at its prior mean.
        return scores.map(lambda rows, _: zero_filled(rows) @ components + mean, mean.shape)

    def get_covariance(self) -> Array:
        """The covariance that the model implies, of shape (n_features, n_features)."""
        return self._model.covariance.matrices[0]

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        return self._model.covariance.precisions[0]
