"""Products of Gaussians, pair by pair: N(x; a, A) N(x; b, B) = N(a; b, A + B) N(x; c, C)."""

import numpy as np

from .._support.limits import require_room
from .._support.types import Array
from .components import Components, single
from .covariance import Covariance
from .dense import Dense
from .layout import slices
from .linalg import LOG_2PI, factorise, log_sum, symmetrised, whiten

# Multiply-adds in an overlap past which the wait would be more than a few minutes.
_MOST_OVERLAP_WORK = 2e11


def multiply(
    p: Components[Covariance], q: Components[Covariance]
) -> tuple[Components[Covariance], float]:
    """The normalised product, with q's index running fastest, and the log of its integral."""
    if structured := p.covariance.structured_product(p.means, q.covariance, q.means):
        mean, low_rank, log_integral = structured
        return single(mean, low_rank), log_integral
    n_columns = p.n_columns
    require_room(
        len(p) * len(q) * (n_columns**2 + n_columns + 1),
        f"the product of {len(p):,} and {len(q):,} components in {n_columns:,} dimensions",
        "Shrink the factors first, with reduce_mixture or marginal.",
    )
    log_weights = np.add.outer(p.log_weights, q.log_weights)
    means = np.empty((len(p), len(q), n_columns))
    matrices = np.empty((*means.shape, n_columns))
    ours, theirs = p.covariance.matrices, q.covariance.matrices
    for rows in slices(len(p), theirs.size):
        whiteners, log_dets = whiten(ours[rows, None] + theirs)
        gaps = whiteners @ (q.means - p.means[rows, None])[..., None]
        # C = A (A + B)⁻¹ B has no subtraction, so it stays exact when A and B differ in scale.
        gains = (whiteners @ ours[rows, None]).mT
        means[rows] = p.means[rows, None] + (gains @ gaps)[..., 0]
        matrices[rows] = symmetrised(gains @ (whiteners @ theirs))
        log_weights[rows] += log_overlaps(np.square(gaps).sum(axis=(2, 3)), log_dets, n_columns)
    log_integral = log_sum(log_weights)
    covariance = Dense(matrices.reshape(-1, n_columns, n_columns))
    product = Components(
        log_weights.ravel() - log_integral, means.reshape(-1, n_columns), covariance
    )
    return product, log_integral


def log_overlap(p: Components[Covariance], q: Components[Covariance]) -> float:
    """log ∫ p q, in bounded memory."""
    if len(p) == len(q) == 1:
        return multiply(p, q)[1]
    if len(p) * len(q) * (p.n_columns + 3) ** 3 / 3 > _MOST_OVERLAP_WORK:
        raise ValueError(
            f"Too large: comparing {len(p):,} with {len(q):,} components takes every pair. "
            "Use kl_divergence, which samples, or shrink one with reduce_mixture."
        )
    ours, theirs = p.covariance.matrices, q.covariance.matrices
    parts = []
    for rows in slices(len(p), theirs.size):
        pairs = Overlaps.of_all_pairs(p.means[rows], ours[rows], q.means, theirs)
        parts.append(log_sum(pairs.log_values + np.add.outer(p.log_weights[rows], q.log_weights)))
    return log_sum(np.array(parts))


class Overlaps:
    """log N(a; b, A + B) for pairs of components, whose axes come last."""

    def __init__(self, gaps: Array, sums: Array) -> None:
        """From (p, ...) a − b and (p, p, ...) A + B, which is overwritten."""
        n_columns, *shape = gaps.shape
        gaps = gaps.reshape(n_columns, -1)
        self.factors = factorise(sums.reshape(n_columns, n_columns, -1))
        self._white_gaps = self.factors.whitened(gaps)
        distances = np.einsum("pn,pn->n", self._white_gaps, self._white_gaps)
        log_values = log_overlaps(distances, self.factors.log_determinants, n_columns)
        self.log_values = log_values.reshape(shape)

    def pulls(self) -> Array:
        """(p, n): (A + B)⁻¹ (a − b)"""
        return self.factors.solved(self._white_gaps)

    @classmethod
    def of_all_pairs(cls, a: Array, A: Array, b: Array, B: Array) -> "Overlaps":
        """Each of K components with each of L, from stacks with the component axis first."""
        sums = np.add(A.T[..., None], np.ascontiguousarray(B.T)[:, :, None], order="C")
        return cls(np.subtract(a.T[..., None], b.T[:, None], order="C"), sums)


def log_overlaps(distances: Array, log_dets: Array, n_columns: int) -> Array:
    """From (a − b)ᵀ (A + B)⁻¹ (a − b) and log det (A + B).

    `multiply` finds these from the whiteners that it needs anyway, which `Overlaps` never forms.
    """
    return (distances + log_dets + n_columns * LOG_2PI) * -0.5
