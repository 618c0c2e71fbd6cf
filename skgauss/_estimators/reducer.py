"""`MixtureReducer`: a large mixture, compressed."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from operator import attrgetter
from os import PathLike, fspath
from typing import Any, cast

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, clone
from sklearn.utils.validation import check_memory

from .._algebra.density import Density, components_of, density_of
from .._algebra.mixture import Mixture
from .._em.fitting import MIXTURE_TOL, Fit
from .._em.loop import Control
from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._reduction.clusterings import (
    Clusterings,
    clustering_sizes,
    fit_clusterings,
    merge_and_step,
    polish,
)
from .._reduction.reduce import check_reduction, divergence_from, reduce_mixture
from .._reduction.size import count_parameters, is_near_top, size_by_bic, size_of_given
from .._support.parameters import check_count, fitting_generator
from .._support.storage import public
from .._support.types import Array, Seed, TableLike
from .._support.version import __version__
from .._tables.rows import Rows
from .._tables.sample import Sample
from .._tables.table import Table
from .base import is_fixed
from .likelihood import InformationCriteria
from .progress import Progress
from .source import fit_source


@public
class MixtureReducer(ClassNamePrefixFeaturesOutMixin, InformationCriteria):
    """Fit a small Gaussian mixture to a table, by reducing a large one.

    Parameters
    ----------
    n_components : int, "bic" or None, default=8
        The number of components to keep. ``"bic"`` merges the source down to one component, and
        takes the size on the way with the least BIC on X. None goes by `max_kl`.
    estimator : estimator or Mixture, optional
        The source: a skgauss estimator, anything that `from_sklearn` reads, or a mixture. An
        estimator is cloned and fitted on X, unless it is inside `FrozenEstimator`. The default
        source is the average of three clusterings of X, coarse to fine. Its reduction is then
        polished by EM on the rows, except with `max_kl`. That of any other source is not.
    method : {"kl", "runnalls", "ise", "similarity", "prune"}, default="kl"
        As in `reduce_mixture`. With the default source, it only finds where the polish starts.
    max_kl : float, optional
        With ``n_components=None``: keep the fewest components within this KL divergence, in nats.
    n_moves : int, default=0
        Split-and-merge moves for ``"kl"``. More take longer, and come closer to the source.
    tol : float, default=1e-3
        The polish stops when a row's mean log-likelihood gains less than this.
    max_iter : int, default=1000
        The most iterations of the polish.
    memory : str, path or joblib.Memory, optional
        Where to cache the fitted source, as in `Pipeline`, so that a search over sizes fits it
        once a fold. The default source is the same for every size up to 16.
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
        Those of the polish, or of the fit of `estimator`.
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
        n_components: int | str | None = 8,
        *,
        estimator: Any = None,
        method: str = "kl",
        max_kl: float | None = None,
        n_moves: int = 0,
        tol: float = MIXTURE_TOL,
        max_iter: int = 1000,
        memory: Any = None,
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
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _restore(self, state: dict[str, Any]) -> None:
        # Files from before `memory` lack it.
        super()._restore({"memory": None} | state)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("n_components", self.n_components, [None, "bic"])
        count = 1 if isinstance(self.n_components, str) else self.n_components
        check_reduction(count, self.method, self.max_kl, self.n_moves)
        self._memory()

    def _fit(self, table: Table, progress: Progress) -> None:
        rng = fitting_generator(self.random_state)
        control = self._control(progress, MIXTURE_TOL)
        if self.estimator is not None:
            fit = self._fit_given(table, progress, control, rng)
            self._reduce_as_given(fit.components, table, rng)
        elif len(table.columns.varying):
            fit = self._reduce_clusterings(table, control, rng)
        else:
            fit = Fit.of_no_columns().restored(table.columns)
            self._reduce_as_given(fit.components, table, rng)
        self.n_components_ = len(self.distribution_)
        self.n_iter_, self.converged_ = fit.n_iter, fit.converged
        self._keep_constants(table.columns.constants())

    def _memory(self) -> Any:
        return check_memory(
            fspath(self.memory) if isinstance(self.memory, PathLike) else self.memory
        )

    def _fit_given(
        self, table: Table, progress: Progress, control: Control, rng: np.random.Generator
    ) -> Fit:
        if self.memory is None or is_fixed(self.estimator):
            return fit_source(self.estimator, table, progress, control, rng)
        # The key is the cells and parameters alone: not what either has cached or been fitted to.
        key = (
            __version__,
            clone(self.estimator),
            replace(table, n_jobs=None),
            self.tol,
            self.max_iter,
        )
        fit = partial(fit_source, self.estimator, table, progress, control, rng)
        remembered = self._memory().cache(_with_final_state, ignore=["fit", "rng"])
        result, rng.bit_generator.state = remembered((key, rng.bit_generator.state), fit, rng)
        return cast(Fit, result)

    def _reduce_as_given(
        self, source: Components[Covariance], table: Table, rng: np.random.Generator
    ) -> None:
        """Come as close to the source as `method` can. The rows only choose the size."""
        log_mass = self.estimator.log_mass if isinstance(self.estimator, Density) else 0.0
        self.source_ = density_of(Mixture, source, table.names, log_mass)
        count = self.n_components
        if isinstance(count, str):
            count = size_of_given(source, table)
        self.distribution_ = reduce_mixture(
            self.source_, count, self.method, rng, max_kl=self.max_kl, n_moves=self.n_moves
        )
        self.kl_divergence_ = 0.0
        if self.distribution_ is not self.source_:
            estimate = divergence_from(source, rng)
            self.kl_divergence_, _ = estimate(components_of(self.distribution_))

    def _reduce_clusterings(self, table: Table, control: Control, rng: np.random.Generator) -> Fit:
        """Make the default source, reduce it, and polish the result on the rows."""
        rows = Rows.of(table)
        columns = table.columns
        count = self.n_components
        if count is None:
            _, source = self._cluster(rows, clustering_sizes(rows, 1), 1, rng)
            # Polishing would move the result away from the source, past the tolerance.
            self._reduce_as_given(columns.restore(source.components), table, rng)
            return Fit(source.components, 1, True)
        if isinstance(count, str):
            sample, source, count = self._cluster_for_bic(rows, rng)
        else:
            sample, source = self._cluster(rows, clustering_sizes(rows, count), count, rng)
        start = source.reduced(count, self.method, self.n_moves, rng)
        fit = polish(rows, sample, start, source.restraint, control)
        self.kl_divergence_ = source.divergence(fit.components)[0]
        self.source_ = density_of(Mixture, columns.restore(source.components), table.names)
        self.distribution_ = density_of(Mixture, columns.restore(fit.components), table.names)
        return fit

    def _cluster(
        self, rows: Rows, sizes: list[int], fewest: int, rng: np.random.Generator
    ) -> tuple[Sample, Clusterings]:
        sample = Sample.of(rows, rng, sizes[-1])
        arguments = sample, sizes, self.max_iter, int(rng.integers(2**63))
        if self.memory is None:
            return sample, fit_clusterings(*arguments, fewest)
        return sample, pickle.loads(
            self._memory().cache(_pickled_clusterings)(__version__, *arguments)
        )

    def _cluster_for_bic(
        self, rows: Rows, rng: np.random.Generator
    ) -> tuple[Sample, Clusterings, int]:
        """Finer and finer sources, until one has clusters to spare; and its best size."""
        sizes = clustering_sizes(rows, 1)
        while True:
            sample, source = self._cluster(rows, sizes, 1, rng)
            merge = partial(merge_and_step, sample.rows(), source.restraint)
            best = size_by_bic(source.halvings[0], rows, merge)
            if not is_near_top(best, sizes[-1]):
                return sample, source, best
            finer = clustering_sizes(rows, sizes[-1])
            if finer[-1] == sizes[-1]:
                return sample, source, best
            sizes = finer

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
        return count_parameters(self.n_components_, len(self._model.linked_columns))

    def fit_predict(
        self, X: TableLike, y: Any = None, sample_weight: Any = None, **params: Any
    ) -> Any:
        """`fit`, and then the most probable component of each row."""
        return self.fit(X, y, sample_weight, **params).predict(X)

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


def _pickled_clusterings(version: str, *arguments: Any) -> bytes:
    """joblib reads many small arrays far more slowly than one string of bytes.

    The `version` is part of the key, since what is cached has no stored format.
    """
    return pickle.dumps(fit_clusterings(*arguments))


def _with_final_state(
    key: Any, fit: Callable[[], Fit], rng: np.random.Generator
) -> tuple[Fit, Mapping[str, Any]]:
    """A fit, and where it left the generator, so that a cache does not change what follows."""
    return fit(), rng.bit_generator.state
