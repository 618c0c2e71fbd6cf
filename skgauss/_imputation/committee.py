"""Several mixtures that vote, and each component's share of a row."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic

import numpy as np

from .._kernels.components import Components, Kind
from .._kernels.layout import slices
from .._kernels.linalg import normalise
from .._kernels.pairs import Pairs
from .._support.types import Array

# A component with less than this of a row's greatest share is left out of its predictions.
_SLIGHT = 0.02


@dataclass(frozen=True)
class Committee(Generic[Kind]):
    """Several mixtures of the same table. Each keeps its weight whatever a row holds."""

    components: Components[Kind]
    starts: tuple[int, ...] = (0,)  # each member's first component
    # By coordinate: the log of each component's extra weight in a row that has a hole there.
    leanings: dict[int, Array] = field(default_factory=dict)

    @cached_property
    def members(self) -> list[slice]:
        return list(map(slice, self.starts, [*self.starts[1:], len(self.components)]))

    @property
    def votes(self) -> Array:
        """(K,): the weight of each component's member."""
        totals = np.add.reduceat(self.components.weights, self.starts)
        return totals.repeat(np.diff(self.starts, append=len(self.components)))

    def shares(self, log_densities: Array) -> Array:
        """Each component's share of each row, from (K, n) log densities, which are overwritten."""
        log_densities += self.components.log_weights[:, None]
        for member in self.members:
            normalise(log_densities[member], self.components.weights[member].sum())
        return log_densities

    def shares_of(self, Z: Array) -> Array:
        """(K, n), given each row's observed cells."""
        model = self.components
        if len(model) == 1:
            return np.ones((1, len(Z)))
        condition = model.covariance.condition
        log_densities = model.map_blocks(
            lambda b: condition(model.means, b).log_densities, Z, len(model)
        )
        return self.leaning(self.shares(log_densities.T.copy()), np.isnan(Z))

    def leaning(self, shares: Array, is_hole: Array) -> Array:
        """(K, n) shares, with the `leanings` of each row's (n, q) holes."""
        if self.leanings:
            shares *= np.exp(
                np.transpose(list(self.leanings.values())) @ is_hole[:, list(self.leanings)].T
            )
            shares /= shares.sum(axis=0)
        return shares

    def likely(self, shares: Array) -> tuple[Array, Array]:
        """A mask of the (K, n) shares that matter, and those shares, summing to 1 in each row."""
        # Within a committee a slight share is one of many. In one mixture it may be its whole tail.
        is_likely = shares > shares.max(axis=0) * _SLIGHT ** (1 if len(self.starts) > 1 else 4)
        # A rare kind of row has only slight shares, which count unless the row speaks against it.
        is_likely |= 4 * shares > self.components.weights[:, None]
        shares *= is_likely
        return is_likely, (shares / shares.sum(axis=0))[is_likely]

    def pieces(self, Z: Array, n_pairs: int | None = None) -> Iterator[slice]:
        """Ranges of rows whose pairs, `n_pairs` to a row, take bounded memory."""
        n_holes = np.isnan(Z).sum() / max(len(Z), 1)
        order = self.components.covariance.layout.n_slots(n_holes, Z.shape[1])
        n_pairs = n_pairs or min(3 * len(self.starts), len(self.components))
        return slices(len(Z), (len(self.components) + n_pairs * (Z.shape[1] + order**2)) / 2)

    def pairs(self, Z: Array, is_wanted: Array) -> Pairs:
        """Conditioned on the rows of Z where a (K, n) mask says so."""
        # This is four times as quick as `np.nonzero`.
        labels, rows = np.divmod(np.flatnonzero(is_wanted), len(Z))
        return self.components.covariance.pairs(self.components.means, Z, rows, labels)

    def likely_pairs(self, Z: Array) -> tuple[Pairs, Array]:
        """The pairs that carry the rows' weight, and each one's share of its row."""
        is_likely, weights = self.likely(self.shares_of(Z))
        return self.pairs(Z, is_likely), weights
