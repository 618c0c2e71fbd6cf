"""How far apart two distributions are. All compare the normalised densities."""

import numpy as np

from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._kernels.products import log_overlap
from .._support.parameters import check_count, fitting_generator
from .._support.types import Seed
from .density import Density, aligned_components, components_of
from .divergence import Divergence


def similarity(p: Density, q: Density) -> float:
    """The cosine between two densities, ∫ p q / √(∫ p² ∫ q²): it is 1 only where p = q.

    Parameters
    ----------
    p, q : Gaussian or Mixture
        Distributions over the same columns.

    Examples
    --------
    >>> from skgauss import Gaussian, similarity
    >>> round(similarity(Gaussian(0, 1), Gaussian(2, 1)), 4)
    0.3679
    """
    own, shared, other = _log_overlaps(p, q)
    return min(float(np.exp(shared - (own + other) / 2)), 1.0)


def integrated_squared_error(p: Density, q: Density) -> float:
    """The integrated squared difference of two densities, ∫ (p − q)², in closed form.

    Parameters
    ----------
    p, q : Gaussian or Mixture
        Distributions over the same columns.

    Examples
    --------
    >>> from skgauss import Gaussian, integrated_squared_error
    >>> round(integrated_squared_error(Gaussian(0, 1), Gaussian(2, 1)), 4)
    0.3566
    """
    logs = np.array(_log_overlaps(p, q))
    relative = np.exp(logs - logs.max()) @ [1, -2, 1]
    with np.errstate(over="ignore"):
        return float(np.exp(logs.max() + np.log(relative))) if relative > 0 else 0.0


def kl_divergence(
    p: Density, q: Density, n_samples: int = 20_000, random_state: Seed = None
) -> float:
    """KL(p ‖ q) in nats: exact for two Gaussians, and otherwise estimated from draws of p.

    Parameters
    ----------
    p, q : Gaussian or Mixture
        Distributions over the same columns.
    n_samples : int, default=20_000
        The number of draws. Every component of p takes part, however light it is: q is also
        evaluated at one draw from each component that these do not reach.
    random_state : int, RandomState or Generator, optional
        Seeds the draws. By default the seed is fixed, so the estimate repeats.

    Examples
    --------
    >>> from skgauss import Gaussian, kl_divergence
    >>> round(kl_divergence(Gaussian(0, 1), Gaussian(2, 1)), 4)
    2.0
    """
    check_count("n_samples", n_samples)
    ours, theirs = _operands(p, q)
    if len(ours) == len(theirs) == 1:
        return max(_exact_divergence(ours, theirs), 0.0)
    return Divergence(ours, n_samples, fitting_generator(random_state))(theirs)[0]


def _operands(p: Density, q: Density) -> tuple[Components[Covariance], Components[Covariance]]:
    for operand in (p, q):
        if not isinstance(operand, Density):
            raise TypeError(
                f"Expected a Gaussian or a Mixture; got {type(operand).__name__}. "
                "from_sklearn converts a fitted model."
            )
    ours = components_of(p)
    return ours, aligned_components(q, p.names, ours.n_columns)


def _log_overlaps(p: Density, q: Density) -> tuple[float, float, float]:
    ours, theirs = _operands(p, q)
    # The measures are symmetric. The larger goes first, so that one too large is refused at once.
    if len(ours) < len(theirs):
        ours, theirs = theirs, ours
    return log_overlap(ours, ours), log_overlap(ours, theirs), log_overlap(theirs, theirs)


def _exact_divergence(p: Components[Covariance], q: Components[Covariance]) -> float:
    trace = q.covariance.relative_trace(p.covariance)
    # The fall in q's log density from its own mean to p's is half the squared distance.
    at_ours, at_theirs = q.log_density(np.vstack([p.means, q.means]))
    log_ratio = q.covariance.log_determinants[0] - p.covariance.log_determinants[0]
    return float((trace - p.n_columns + log_ratio) / 2 + at_theirs - at_ours)
