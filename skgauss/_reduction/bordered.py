"""Small reductions, with each component held as one bordered matrix of moments.

For z = [x, 1], a component's M = E[z zᵀ] gives zᵀ M⁻¹ z = 1 + (x − μ)ᵀ Σ⁻¹ (x − μ) and
det M = det Σ. A merge is then one sum, and each half of an EM step is one product with a fixed
table of the points' z zᵀ. At this size the general routines spend most of their time in setting
themselves up. They take over wherever uncentred moments would lose too many digits.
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
from .greedy import merge_cheapest, merge_exactly

# Up to this many components, `merge_by_runnalls` is quicker than any other merging.
FEW_COMPONENTS = 48
# The error in a log determinant that could reorder only merges of nearly equal cost.
_MOST_LOST = 1e-10


def merge_by_runnalls(components: Components[Dense], n_groups: int) -> Array:
    """`merge_exactly` by Runnalls' cost, in half the time for a few components."""
    size, order = len(components), components.n_columns + 1
    weights = components.weights
    if size > FEW_COMPONENTS or (size * order) ** 2 > BLOCK_NUMBERS or not weights.all():
        return merge_exactly(components, n_groups)
    sums = _weighted_moments(components, components.mean)

    def spread(pairs: Array) -> Array:
        totals = pairs[..., -1, -1]
        return totals * (np.linalg.slogdet(pairs)[1] - order * np.log(totals))

    def merge(kept: int, gone: int, last: int) -> Array:
        sums[kept] += sums[gone]
        sums[gone], own[gone] = sums[last], own[last]
        spreads = spread(sums[:last] + sums[kept])
        own[kept] = spreads[kept] / 2
        return spreads - own[:last] - own[kept]

    # The components' own determinants show how much the uncentred moments have lost.
    own = weights * components.covariance.log_determinants
    if not (np.abs(spread(sums) - own) < _MOST_LOST * weights).all():
        return merge_exactly(components, n_groups)
    table = spread(sums[:, None] + sums) - (own[:, None] + own)
    return merge_cheapest(table, n_groups, merge)


def _weighted_moments(components: Components[Dense], centre: Array | float = 0.0) -> Array:
    bordered = np.ones((len(components), components.n_columns + 1))
    bordered[:, :-1] = components.means - centre
    moments = outer(bordered)
    moments[:, :-1, :-1] += components.covariance.matrices
    return moments * components.weights[:, None, None]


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

    run = iterate(step, _weighted_moments(start).ravel(), control)
    masses, moments = moments_of(run.update)
    means = moments[:, :-1, -1]
    return dense_components(masses, means, symmetrised(moments[:, :-1, :-1]) - outer(means)), run
