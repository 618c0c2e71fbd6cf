"""Distributions from fitted scikit-learn models, and back.

scikit-learn's modules are imported where they are used, which keeps `import skgauss` quick.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .._algebra.density import Density, components_of, density_of
from .._algebra.gaussian import Gaussian
from .._algebra.mixture import Mixture
from .._kernels.dense import Dense, require_dense_room
from .._kernels.linalg import symmetrised
from .base import GaussianEstimator

if TYPE_CHECKING:
    from sklearn.mixture import GaussianMixture


def from_sklearn(fitted: Any) -> Gaussian | Mixture:
    """The distribution that a fitted scikit-learn model describes.

    Parameters
    ----------
    fitted : estimator
        `GaussianMixture`, `BayesianGaussianMixture`, `KernelDensity` with a Gaussian kernel,
        `FactorAnalysis`, `PCA`, an estimator from `sklearn.covariance` or from skgauss; bare or
        inside `FrozenEstimator`. A Bayesian mixture gives its point estimates.

    Returns
    -------
    Gaussian or Mixture
        With the column names that the model was fitted on.

    Notes
    -----
    `PCA` gives the same distribution with and without ``whiten``: the one that
    ``PCA(whiten=False)`` scores by. With ``whiten=True``, scikit-learn's own `score_samples` and
    `get_covariance` multiply each component's variance by its explained variance a second time,
    which is not the covariance of the data, so they differ from this result.

    Examples
    --------
    >>> from sklearn.neighbors import KernelDensity
    >>> from skgauss import from_sklearn
    >>> from_sklearn(KernelDensity().fit([[0.0], [1.0], [4.0]]))
    Mixture(n_components=3, n_columns=1, log_mass=0)
    """
    while isinstance(fitted, FrozenEstimator):
        fitted = fitted.estimator
    reader = reader_for(fitted)
    check_is_fitted(fitted)
    density = reader(fitted)
    names = getattr(fitted, "feature_names_in_", None)
    return density_of(
        type(density), components_of(density), None if names is None else tuple(names)
    )


def reader_for(model: Any) -> Any:
    """The function that reads this kind of model, once it is fitted."""
    if isinstance(model, GaussianEstimator):
        return lambda fitted: fitted.distribution_
    from sklearn.covariance import EmpiricalCovariance
    from sklearn.decomposition import PCA, FactorAnalysis
    from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
    from sklearn.neighbors import KernelDensity

    readers = {
        GaussianMixture: _read_mixture,
        BayesianGaussianMixture: _read_mixture,
        KernelDensity: _read_kernel_density,
        FactorAnalysis: _read_factor_analysis,
        PCA: _read_pca,
        EmpiricalCovariance: _read_covariance,
    }
    for kind, reader in readers.items():
        if isinstance(model, kind):
            return reader
    raise TypeError(
        f"Cannot read a distribution from {type(model).__name__}. Use a skgauss estimator, "
        "GaussianMixture, BayesianGaussianMixture, KernelDensity, FactorAnalysis, PCA or an "
        "estimator from sklearn.covariance."
    )


def _read_mixture(fitted: Any) -> Mixture:
    n_components, n_columns = fitted.means_.shape
    require_dense_room(n_components, n_columns)
    # A float32 fit's `reg_covar` is as small as its round-off, but is a real part of the model.
    matrices = fitted.covariances_.astype(np.float64)
    if fitted.covariance_type in ("diag", "spherical"):
        matrices = matrices.reshape(n_components, 1, -1) * np.eye(n_columns)
    matrices = np.broadcast_to(symmetrised(matrices), (n_components, n_columns, n_columns))
    return Mixture(fitted.weights_, fitted.means_, matrices)


def _read_kernel_density(fitted: Any) -> Mixture:
    if fitted.kernel != "gaussian" or fitted.metric not in ("euclidean", "l2"):
        raise ValueError(
            "A kernel density is a Gaussian mixture only with kernel='gaussian' and the Euclidean "
            f"metric; got kernel={fitted.kernel!r} and metric={fitted.metric!r}."
        )
    points = np.asarray(fitted.tree_.data)
    weights = fitted.tree_.sample_weight
    require_dense_room(*points.shape)
    kernel = fitted.bandwidth_**2 * np.eye(points.shape[1])
    weights = np.ones(len(points)) if weights is None else np.asarray(weights)
    return Mixture(weights, points, np.broadcast_to(kernel, (len(points), *kernel.shape)))


def _read_factor_analysis(fitted: Any) -> Gaussian:
    return Gaussian.from_factors(fitted.mean_, fitted.components_, fitted.noise_variance_)


def _read_pca(fitted: Any) -> Gaussian:
    # Whitening changes the scores alone, so it plays no part in the distribution of the data.
    lengths = np.sqrt(np.maximum(fitted.explained_variance_ - fitted.noise_variance_, 0))
    components = fitted.components_.astype(np.float64) * lengths[:, None]
    if fitted.noise_variance_ > 0:
        return Gaussian.from_factors(fitted.mean_, components, fitted.noise_variance_)
    require_dense_room(1, len(fitted.mean_))
    return Gaussian(fitted.mean_, components.T @ components)


def _read_covariance(fitted: Any) -> Gaussian:
    return Gaussian(fitted.location_, symmetrised(fitted.covariance_))


def to_sklearn(m: Gaussian | Mixture) -> "GaussianMixture":
    """A fitted `GaussianMixture` with the same density, column names and full covariances.

    Parameters
    ----------
    m : Mixture or Gaussian
        Its `log_mass` is not carried over.

    Examples
    --------
    >>> from skgauss import Mixture, to_sklearn
    >>> to_sklearn(Mixture([1, 1], [0, 5], [1, 1])).predict([[0.5], [4.0]])
    array([0, 1])
    """
    from sklearn.mixture import GaussianMixture

    if not isinstance(m, Density):
        raise TypeError(f"Expected a Gaussian or a Mixture; got {type(m).__name__}.")
    parts = components_of(m)
    covariance = Dense(parts.covariance.matrices.copy())
    model = GaussianMixture(len(parts), covariance_type="full")
    # scikit-learn takes the log of the weights, and warns at 0.
    model.weights_ = np.maximum(parts.weights / parts.weights.sum(), np.finfo(np.float64).tiny)
    model.means_ = parts.means.copy()
    model.covariances_ = covariance.matrices
    model.precisions_ = covariance.precisions
    model.precisions_cholesky_ = covariance.whiteners.mT
    model.converged_, model.n_iter_ = True, 0
    model.lower_bound_, model.lower_bounds_ = -np.inf, []
    model.n_features_in_ = parts.n_columns
    if m.names is not None:
        model.feature_names_in_ = np.array(m.names, dtype=object)
    return model
