"""The E-step for dense covariances: what the rows say about each component."""

from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from .._kernels.blocks import Block
from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._kernels.dense import Dense
from .._kernels.linalg import normalise, outer
from .._support.types import Array
from .._tables.rows import Rows, Sums

# The share of the rows' weight that a component keeps when no row chooses it.
_LEAST_SHARE = 1e-12


@dataclass(frozen=True)
class Moments:
    """What the rows say about each component."""

    counts: Array  # (K,)
    means: Array  # (K, p)
    scatters: Array  # (K, p, p), about the means

    @classmethod
    def of(
        cls, current: Components[Dense], counts: Array, first: Array, second: Array
    ) -> "Moments":
        """From sums taken about the current means."""
        # A trace of the current covariance keeps an abandoned component well defined.
        trace = _LEAST_SHARE * counts.sum()
        counts = counts + trace
        shifts = first / counts[:, None]
        scatters = second - counts[:, None, None] * outer(shifts)
        return cls(counts, current.means + shifts, scatters + trace * current.covariance.matrices)

    def log_likelihood(self, gaussian: Components[Covariance]) -> float:
        """That of complete rows with these moments, under one Gaussian."""
        spread = np.vdot(gaussian.covariance.precisions, self.scatters)
        return float(self.counts[0] * gaussian.log_density(self.means)[0] - spread / 2)

    def __getitem__(self, index: slice) -> "Moments":
        return Moments(self.counts[index], self.means[index], self.scatters[index])


def _block_sums(
    current: Components[Dense], members: list[slice], tiers: list[Array], block: Block
) -> Sums:
    """The E-step: the log-likelihood, and each component's weight and first two moments.

    Each of `members` is a mixture of its own, so that several share one pass over the rows. The
    moments follow again for each of `tiers`, over the rows that observe any of its columns.
    """
    conditioned = current.covariance.condition(current.means, block)
    shares = conditioned.log_densities
    shares += current.log_weights[:, None]
    log_likelihood = sum(
        normalise(shares[part], block.weights)[1] @ block.weights for part in members
    )
    sums: list[Sums] = [(shares.sum(axis=1), *conditioned.moments(shares))]
    for columns in tiers:
        is_inside: Array = np.count_nonzero(block.observed[columns], axis=0) > 0
        if is_inside.all() or not is_inside.any():
            sums.append(tuple(part * is_inside[0] for part in sums[0]))
        else:
            sums.append((shares @ is_inside, *conditioned.moments(shares * is_inside)))
    return np.asarray(log_likelihood), *chain.from_iterable(sums)


def expect(
    rows: Rows, current: Components[Dense], members: list[slice] | None = None
) -> tuple[float, Moments]:
    """The log-likelihood of all rows, and the components' expected moments."""
    log_likelihood, (moments,) = expect_by_tier(rows, current, members or [slice(None)], [])
    return log_likelihood, moments


def expect_by_tier(
    rows: Rows, current: Components[Dense], members: list[slice], tiers: list[Array]
) -> tuple[float, list[Moments]]:
    statistic = partial(_block_sums, current, members, tiers)
    log_likelihood, *sums = rows.sum(statistic, current.covariance.layout)
    moments = [Moments.of(current, *sums[first : first + 3]) for first in range(0, len(sums), 3)]
    return float(log_likelihood), moments
