"""What one pass tells about each column, and the change to and from standard units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._kernels.blocks import zero_filled
from .._kernels.components import Components
from .._kernels.covariance import Covariance
from .._support.names import describe_columns
from .._support.numbers import LARGEST_VALUE
from .._support.types import Array, Names

# A column whose range is within this share of its size differs only by round-off.
_ROUND_OFF = 8 * np.finfo(np.float64).eps
# A density needs some variance, so a constant gets this share of its size as standard deviation.
_CONSTANT_SPREAD = 1e-6
# Reductions down the rows run along each row, so short rows are transposed first.
_FEWEST_COLUMNS_IN_PLACE = 32


@dataclass(frozen=True)
class Columns:
    """Weighted summaries of the observed cells. Rows with nothing observed do not count."""

    n_rows: int
    weight: float
    counts: Array
    means: Array
    squares: Array  # about the means
    minima: Array  # NaN where nothing is observed
    maxima: Array
    has_holes: Array  # in any row, empty ones included
    has_other_than_0_and_1: Array
    has_partial_rows: bool

    def checked(self, names: Names) -> "Columns":
        too_fine = ~self.is_constant & (self.maxima - self.minima < 1 / LARGEST_VALUE)
        if too_fine.any():
            raise ValueError(
                f"The values in {describe_columns(np.flatnonzero(too_fine), names)} are too small "
                "to square. Multiply them by a large constant."
            )
        return self

    @classmethod
    def of_variances(cls, variances: Array, n_rows: int) -> "Columns":
        """The summary of complete rows with mean 0, half of them at each extreme."""
        size, reach = len(variances), np.sqrt(variances)
        counts = np.full(size, float(n_rows))
        nowhere = np.zeros(size, dtype=bool)
        moments = counts, np.zeros(size), counts * variances
        return cls(n_rows, n_rows, *moments, -reach, reach, nowhere, ~nowhere, False)

    @classmethod
    def of_chunk(cls, X: Array, weights: Array) -> "Columns":
        if X.shape[1] < _FEWEST_COLUMNS_IN_PLACE:
            X = np.asfortranarray(X)
        minima = np.fmin.reduce(X, axis=0, initial=np.nan)
        maxima = np.fmax.reduce(X, axis=0, initial=np.nan)
        # Sums are taken from the minimum, so an offset costs no digits.
        origin = zero_filled(minima)
        shifted = X - origin
        # `np.dot`, unlike `@`, lets other threads run while it makes a small result.
        sums = np.dot(weights, shifted)
        has_holes = np.isnan(sums)
        if has_holes.any():
            observed = ~np.isnan(X)
            is_used = observed.any(axis=1)
            mask = observed.astype(np.float64)
            counts = np.dot(weights, mask)
            sums = np.dot(weights, np.fmax(shifted, 0, out=shifted))
            shift = sums / np.where(counts > 0, counts, 1)
            shifted -= shift
            shifted *= mask
            weights_used = weights[is_used]
            has_partial_rows = np.count_nonzero(observed) < len(weights_used) * X.shape[1]
        else:
            counts = np.full(X.shape[1], weights.sum())
            shift = sums / (counts[0] or 1)
            shifted -= shift
            weights_used, has_partial_rows = weights, False
        has_other = (minima < 0) | (maxima > 1)
        rest = X[:, ~has_other]
        has_other[~has_other] = ((rest > 0) & (rest < 1)).any(axis=0)
        squares = np.dot(weights, np.square(shifted, out=shifted))
        return cls(
            len(weights_used),
            float(weights_used.sum()),
            counts,
            origin + shift,
            squares,
            minima,
            maxima,
            has_holes,
            has_other,
            bool(has_partial_rows),
        )

    def combined(self, other: "Columns") -> "Columns":
        counts = self.counts + other.counts
        share = other.counts / np.where(counts > 0, counts, 1)
        gap = other.means - self.means
        return Columns(
            self.n_rows + other.n_rows,
            self.weight + other.weight,
            counts,
            self.means + share * gap,
            self.squares + other.squares + self.counts * share * gap**2,
            np.fmin(self.minima, other.minima),
            np.fmax(self.maxima, other.maxima),
            self.has_holes | other.has_holes,
            self.has_other_than_0_and_1 | other.has_other_than_0_and_1,
            self.has_partial_rows or other.has_partial_rows,
        )

    @property
    def is_empty(self) -> Array:
        return self.counts == 0

    @cached_property
    def is_constant(self) -> Array:
        """Empty columns too."""
        return ~(self.maxima - self.minima > _ROUND_OFF * np.abs(self.maxima))

    @property
    def is_binary(self) -> Array:
        return ~self.has_other_than_0_and_1 & ~self.is_constant

    @cached_property
    def varying(self) -> Array:
        """The positions of the columns that models are fitted to."""
        return np.flatnonzero(~self.is_constant)

    @cached_property
    def scales(self) -> Array:
        """Standard deviations. An empty column is given 1."""
        size = np.where(self.means == 0, 1, np.abs(self.means))
        scales = np.sqrt(self.squares / np.where(self.is_empty, 1, self.counts))
        scales = np.where(self.is_constant, _CONSTANT_SPREAD * size, scales)
        return np.where(self.is_empty, 1, np.maximum(scales, 1 / LARGEST_VALUE))

    def standardise(self, X: Array) -> Array:
        """A copy of the varying columns, with mean 0 and variance 1."""
        varying = self.varying
        standard = (X if len(varying) == X.shape[1] else X[:, varying]) - self.means[varying]
        standard *= 1 / self.scales[varying]
        return standard

    def standardised(self, model: Components[Covariance]) -> Components[Covariance]:
        """A model of the table, on the varying columns and in standard units."""
        part = model.take_columns(self.varying)
        return part.standardised(self.means[self.varying], self.scales[self.varying])

    def log_likelihood_offset(self) -> float:
        """What the units and the constant columns add to a model's total log-likelihood."""
        same = _log_chances(self.counts, True)
        return float(self.counts @ np.where(self.is_constant, same, -np.log(self.scales)))

    def constants(self, columns: Array | slice = slice(None)) -> Array:
        """(3, c): the place among `columns`, the value and the count of each that is constant."""
        is_constant = self.is_constant[columns]
        return np.array([np.arange(len(is_constant)), self.means[columns], self.counts[columns]])[
            :, is_constant
        ]

    def restore(self, standard: Components[Covariance]) -> Components[Covariance]:
        """A model of the standardised columns, in the user's units and over all columns."""
        scaled = standard.in_units(self.means[self.varying], self.scales[self.varying])
        return scaled.widened(self.varying, self.means, self.scales**2)


def log_density_with_constants(model: Components[Covariance], constants: Array, X: Array) -> Array:
    """Each row's log density, with a probability in place of the density of each constant.

    A constant has no width, so any density for it would depend on the units, and would make one
    other value outweigh everything else.
    """
    if not constants.size:
        return model.log_density(X)
    positions, values, counts = constants[0].astype(np.intp), *constants[1:]
    cells, rest = X[:, positions], X.copy()
    rest[:, positions] = np.nan
    chances = _log_chances(counts, np.abs(cells - values) <= _ROUND_OFF * np.abs(values))
    return model.log_density(rest) + np.vecdot(chances, ~np.isnan(cells))


def _log_chances(counts: Array, is_same: Array | bool) -> Array:
    """Laplace's rule of succession, after `counts` cells that were all alike."""
    return np.log((is_same * counts + 1) / (counts + 2))
