"""EM on a few complete points, with each component held as one bordered matrix of moments.

For z = [x, 1], a component's M = E[z zᵀ] gives zᵀ M⁻¹ z = 1 + (x − μ)ᵀ Σ⁻¹ (x − μ) and
det M = det Σ. Both halves of a step are then one product with a fixed table of the points' z zᵀ.
On so few points the general step spends most of its time in setting itself up.
"""

import numpy as np

from .._em.loop import Control, Run, iterate
from .._em.priors import VARIANCE_FLOOR
from .._kernels.components import Components, dense_components
from .._kernels.definite import DOUBLE_ROUND_OFF
from .._kernels.dense import Dense
from .._kernels.layout import BLOCK_NUMBERS
from .._kernels.linalg import LOG_2PI, log_determinants, normalise, outer, symmetrised
from .._support.types import Array


def suits_bordered(points: Array, n_components: int) -> bool:
    """Whether the work fits in a block, and uncentred moments lose less than the variance floor."""
    order = points.shape[1] + 1
    return bool(
        len(points) * max(order**2, n_components) <= BLOCK_NUMBERS
        and order * DOUBLE_ROUND_OFF * np.abs(points).max() ** 2 < VARIANCE_FLOOR
    )


def fit_bordered(
    points: Array, weights: Array, start: Components[Dense], control: Control
) -> tuple[Components[Dense], Run]:
    """Maximise the likelihood of points whose weights sum to 1."""
    n_columns = start.n_columns
    shape = len(start), n_columns + 1, n_columns + 1
    bordered = np.vstack([points.T, np.ones(len(points))])
    products = (bordered[:, None] * bordered).reshape(-1, len(points))
    floor = np.diag([VARIANCE_FLOOR] * n_columns + [0])

    def moments_of(sums: Array) -> tuple[Array, Array]:
        matrices = sums.reshape(shape)
        masses = matrices[:, -1, -1]
        if masses.min() <= 0:
            raise np.linalg.LinAlgError("A weight is not positive")
        return masses, matrices / masses[:, None, None] + floor

    def step(sums: Array) -> tuple[float, Array]:
        masses, moments = moments_of(sums)
        log_dets = log_determinants(np.linalg.cholesky(moments))
        forms = np.linalg.inv(moments).reshape(len(masses), -1) / -2
        forms[:, -1] += np.log(masses / masses.sum()) + (1 - log_dets - n_columns * LOG_2PI) / 2
        shares, log_densities = normalise(forms @ products, weights)
        return float(log_densities @ weights), (shares @ products.T).ravel()

    first = outer(np.column_stack([start.means, np.ones(len(start))]))
    first[:, :-1, :-1] += start.covariance.matrices
    run = iterate(step, (first * start.weights[:, None, None]).ravel(), control)
    masses, moments = moments_of(run.update)
    means = moments[:, :-1, -1]
    return dense_components(masses, means, symmetrised(moments[:, :-1, :-1]) - outer(means)), run
