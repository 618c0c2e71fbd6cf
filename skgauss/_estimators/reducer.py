"""`MixtureReducer`: a large mixture, compressed."""

from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin

from .._algebra.density import Density, components_of, density_of
from .._algebra.mixture import Mixture
from .._em.fitting import MIXTURE_TOL, Fit, fit_mixture
from .._reduction.reduce import check_reduction, divergence_from, reduce_mixture
from .._support.parameters import fitting_generator
from .._support.storage import public
from .._support.types import Array, Seed, TableLike
from .._tables.rows import Rows
from .._tables.table import Table
from .likelihood import InformationCriteria
from .progress import Progress
from .source import fit_source

# The default source has this many components for each one wanted, if each gets this many rows.
_SOURCE_MULTIPLE = 3
_ROWS_PER_SOURCE_COMPONENT = 5
# What stands for the number wanted, when a tolerance is given in its place.
_COMPONENTS_FOR_TOLERANCE = 16


@public
class MixtureReducer(ClassNamePrefixFeaturesOutMixin, InformationCriteria):
    """Get a large Gaussian mixture, and reduce it to a small one that stays close.

    Parameters
    ----------
    n_components : int or None, default=8
        The number of components to keep, or None to go by `max_kl`.
    estimator : estimator or Mixture, optional
        The source: a skgauss estimator, anything that `from_sklearn` reads, or a mixture. An
        estimator is cloned and fitted on X, unless it is inside `FrozenEstimator`. By default a
        mixture of three times `n_components` is fitted to the observed cells.
    method : {"kl", "runnalls", "ise", "similarity", "prune"}, default="kl"
        As in `reduce_mixture`.
    max_kl : float, optional
        With ``n_components=None``: keep the fewest components within this KL divergence, in nats.
    n_moves : int, default=0
        Split-and-merge moves for ``"kl"``. More take longer, and come closer to the source.
    tol : float, default=1e-3
        The default source's EM stops when a row's mean log-likelihood gains less than this.
    max_iter : int, default=1000
        The most iterations of that EM.
    n_jobs : int, optional
        Threads over blocks of rows.
    random_state : int, RandomState or Generator, optional
        Seeds the fit and `sample`. By default fits repeat, and draws do not.

    Attributes
    ----------
    distribution_, source_ : Mixture
        The reduced mixture and the one it came from, in the units and with the names of X.
    weights_, means_, covariances_ : ndarray
        The reduced mixture's parameters, shaped as for a full-covariance `GaussianMixture`.
    n_components_ : int
        `n_components`, or fewer if the source has fewer.
    kl_divergence_ : float
        An estimate of KL(source ‖ reduced), in nats.
    n_iter_ : int
    converged_ : bool
        Those of the source's fit.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.neighbors import KernelDensity
    >>> from skgauss import MixtureReducer
    >>> X, _ = make_blobs(600, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> reducer = MixtureReducer(3, estimator=KernelDensity(bandwidth=0.5)).fit(X)
    >>> len(reducer.source_), reducer.weights_.round(2)
    (600, array([0.33, 0.33, 0.33]))
    """

    distribution_: Mixture

    def __init__(
        self,
        n_components: int | None = 8,
        *,
        estimator: Any = None,
        method: str = "kl",
        max_kl: float | None = None,
        n_moves: int = 0,
        tol: float = MIXTURE_TOL,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.estimator = estimator
        self.method = method
        self.max_kl = max_kl
        self.n_moves = n_moves
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_reduction(self.n_components, self.method, self.max_kl, self.n_moves)

    def _fit(self, table: Table, progress: Progress) -> None:
        rng = fitting_generator(self.random_state)
        fit = self._fit_source(table, progress, rng)
        source = density_of(Mixture, fit.components, table.names)
        if isinstance(self.estimator, Density):
            source = density_of(Mixture, fit.components, source.names, self.estimator.log_mass)
        reduced = reduce_mixture(
            source, self.n_components, self.method, rng, max_kl=self.max_kl, n_moves=self.n_moves
        )
        self.kl_divergence_ = (
            0.0
            if reduced is source
            else divergence_from(fit.components, rng)(components_of(reduced))[0]
        )
        self.source_, self.n_components_ = source, len(reduced)
        self.n_iter_, self.converged_ = fit.n_iter, fit.converged
        self._keep_constants(table.columns.constants())
        self.distribution_ = reduced

    def _fit_source(self, table: Table, progress: Progress, rng: np.random.Generator) -> Fit:
        control = self._control(progress, MIXTURE_TOL)
        if self.estimator is not None:
            return fit_source(self.estimator, table, progress, control, rng)
        rows = Rows.of(table)
        wanted = self.n_components or _COMPONENTS_FOR_TOLERANCE
        size = min(_SOURCE_MULTIPLE * wanted, round(rows.weight) // _ROWS_PER_SOURCE_COMPONENT)
        fit = fit_mixture(rows, max(size, self.n_components or 1), None, control, rng)
        return fit.restored(table.columns)

    @property
    def weights_(self) -> Array:
        return self.distribution_.weights

    @property
    def means_(self) -> Array:
        return self.distribution_.means

    @property
    def covariances_(self) -> Array:
        return self.distribution_.covariances

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _n_parameters(self) -> int:
        size = len(self._model.linked_columns)
        return self.n_components_ * (size + 1) * (size + 2) // 2 - 1

    def transform(self, X: TableLike) -> Any:
        """The responsibilities, as `predict_proba` gives them."""
        return self.predict_proba(X)

    def predict_proba(self, X: TableLike) -> Any:
        """The probability of each component, given each row's observed cells."""
        table, model = self._read(X), self._model
        return table.map(
            lambda rows, _: model.map_posteriors(attrgetter("responsibilities"), rows, len(model)),
            (len(model),),
        )

    def predict(self, X: TableLike) -> Any:
        """The most probable component of each row."""
        table, model = self._read(X), self._model

        def labels(rows: Array, _: int) -> Array:
            return model.map_posteriors(lambda found: found.responsibilities.argmax(axis=0), rows)

        return table.map(labels, (), np.intp)

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> tuple[Array, Array]:
        """Draw rows, in random order.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState or Generator, optional
            By default, the estimator's.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        labels : ndarray of shape (n_samples,)
            The component of each row, as in `GaussianMixture.sample`.
        """
        self._require_fitted()
        return self.distribution_._draw(
            n_samples, self.random_state if random_state is None else random_state
        )
