"""What a mixture predicts for single cells, before any margin is applied."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic

import numpy as np

from .._kernels.components import Components, Kind
from .._kernels.layout import slices
from .._kernels.linalg import factorise, normalise, triangle
from .._kernels.pairs import Pairs
from .._support.types import Array

# A component with less than this of a row's greatest share is left out of its predictions.
_SLIGHT = 0.02


@dataclass(frozen=True)
class Predictions:
    """Weighted Gaussians for some cells of one column, which has d coordinates."""

    rows: Array  # (e,): each row may have several
    labels: Array  # (e,), their components
    weights: Array  # (e,), which sum to 1 in each row
    means: Array  # (d, e)
    covariances: Array  # (d, d, e)

    @classmethod
    def joined(cls, parts: Iterable["Predictions"]) -> "Predictions":
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(values, axis=-1) for values in fields))

    def by_row(self, values: Array) -> Array:
        """The weighted sum of (..., e) values over each row's predictions: (..., rows)."""
        is_used = np.bincount(self.rows) > 0
        places = (np.cumsum(is_used) - 1)[self.rows]
        n_rows = np.count_nonzero(is_used)
        starts = n_rows * np.arange(int(np.prod(values.shape[:-1])))[:, None]
        sums = np.bincount((starts + places).ravel(), (values * self.weights).ravel())
        return sums.reshape(*values.shape[:-1], n_rows)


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


def at_holes(
    pairs: Pairs, weights: Array, means: Array, spans: list[Array], is_wanted: Array
) -> Iterator[Predictions]:
    """For each span of coordinates, predictions for the rows that (spans, n) `is_wanted` marks."""
    for span, index, covariances in _blocks(pairs.hidden_covariances, pairs, spans, is_wanted):
        labels = pairs.labels[index]
        centres = means.T[span].take(labels, axis=1) + pairs.deviations[index, span[:, None]]
        yield Predictions(pairs.rows[index], labels, weights[index], centres, covariances)


@dataclass(frozen=True)
class LeftOut:
    """Observed cells of one column, each to be predicted from the rest of its row.

    One precision Λ of the row's observed cells gives them all: a cell's error is Λⱼⱼ⁻¹ (Λ r)ⱼ.
    """

    rows: Array  # (e,)
    labels: Array  # (e,)
    points: Array  # (d, n), for every row
    precisions: Array  # (d, d, e)
    pulls: Array  # (d, e)

    @classmethod
    def each(
        cls, pairs: Pairs, Z: Array, spans: list[Array], is_wanted: Array
    ) -> Iterator["LeftOut"]:
        """For each span of coordinates, in the rows that (spans, n) `is_wanted` marks."""
        pulls = pairs.pulls().T.copy()
        for span, index, precisions in _blocks(pairs.observed_precisions, pairs, spans, is_wanted):
            own_pulls = pulls[span].take(index, axis=1)
            yield cls(pairs.rows[index], pairs.labels[index], Z.T[span], precisions, own_pulls)

    def log_densities(self) -> Array:
        """Of the cells under their predictions, but for a constant."""
        if not len(self.pulls):
            return np.zeros(len(self.rows))
        factors = factorise(self.precisions.copy())
        white = factors.whitened(self.pulls)
        return (factors.log_determinants - np.einsum("de,de->e", white, white)) / 2

    def predictions(self, index: Array, weights: Array) -> Predictions:
        """For the pairs at `index`."""
        rows = self.rows[index]
        covariances = inverses(self.precisions.take(index, axis=-1))
        errors = np.einsum("ijn,jn->in", covariances, self.pulls.take(index, axis=1))
        centres = self.points.take(rows, axis=1) - errors
        return Predictions(rows, self.labels[index], weights, centres, covariances)


def inverses(matrices: Array) -> Array:
    """Of (d, d, e) positive definite matrices."""
    return 1 / matrices if len(matrices) <= 1 else factorise(matrices.copy()).inverse()


def _blocks(
    entries_of: Callable[[Array, Array], Array], pairs: Pairs, spans: list[Array], is_wanted: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """Each span, its wanted pairs, and their (d, d, e) diagonal blocks of some matrix."""
    if not spans:
        return
    triangles = [triangle(len(span)) for span in spans]
    first = np.concatenate([span[each[0]] for span, each in zip(spans, triangles, strict=True)])
    second = np.concatenate([span[each[1]] for span, each in zip(spans, triangles, strict=True)])
    entries = entries_of(first, second)
    for span, (upper, _, places), rows in zip(spans, triangles, is_wanted, strict=True):
        index = np.flatnonzero(rows[pairs.rows])
        block = entries[: len(upper)].take(index, axis=1)[places]
        entries = entries[len(upper) :]
        if len(span) == 1:
            # Round-off can leave a variance that is all but 0 on the wrong side of it.
            np.maximum(block, np.finfo(np.float64).tiny ** 0.99, out=block)
        yield span, index, block
