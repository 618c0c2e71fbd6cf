"""What a mixture predicts for single cells, before any margin is applied."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from .._kernels.linalg import factorise, triangle
from .._kernels.pairs import Pairs
from .._support.types import Array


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
