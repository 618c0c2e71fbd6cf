"""The interface between distributions and their covariance types."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from .._support.types import Array
from .blocks import Block
from .layout import Layout
from .pairs import Pairs


class Conditioned(ABC):
    """K Gaussians, each conditioned on the observed cells of n rows."""

    log_densities: Array  # (K, n), of the observed cells

    @abstractmethod
    def deviations(self) -> Array:
        """(K, p, n): each row, completed by its conditional mean, less the component's mean."""

    @abstractmethod
    def variances(self) -> Array:
        """(K, p, n), or (K, p, 1) for a shared pattern: 0 at observed cells."""


class Covariance(ABC):
    """The covariances of K components over p columns."""

    # The names of its `arrays` in a stored distribution.
    stored_as: ClassVar[tuple[str, ...]]

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """The blocks that `condition` takes."""

    @property
    @abstractmethod
    def variances(self) -> Array:
        """(K, p)"""

    @property
    @abstractmethod
    def log_determinants(self) -> Array:
        """(K,)"""

    @property
    @abstractmethod
    def matrices(self) -> Array:
        """(K, p, p)"""

    @property
    @abstractmethod
    def precisions(self) -> Array:
        """(K, p, p)"""

    @abstractmethod
    def condition(self, means: Array, block: Block) -> Conditioned:
        """Condition every component on every row of a block."""

    @abstractmethod
    def pairs(self, means: Array, X: Array, rows: Array, labels: Array) -> Pairs:
        """Condition the component at each of the ascending `labels` on its row of X."""

    @abstractmethod
    def given(self, means: Array, block: Block) -> tuple[Conditioned, "Covariance"]:
        """`condition` for a shared pattern, with the covariance of its missing columns."""

    @abstractmethod
    def take(self, columns: Array) -> "Covariance":
        """The covariance of some columns."""

    @abstractmethod
    def widened(self, columns: Array, variances: Array) -> "Covariance":
        """These at `columns` of a wider table, whose other columns have only their `variances`."""

    @abstractmethod
    def scaled(self, scales: Array) -> Self:
        """The covariance after each column is multiplied by its scale."""

    @abstractmethod
    def mapped(self, coefficients: Array) -> "Covariance":
        """The covariance after each column goes through a function of its own.

        `coefficients` is (orders, K, p): the functions' terms in the orthonormal Hermite
        polynomials of each component's standardised columns, from the first order up.
        """

    @abstractmethod
    def projected(self, matrix: Array) -> Array:
        """A Σ Aᵀ for each component."""

    @abstractmethod
    def relative_trace(self, other: "Covariance") -> float:
        """tr(Σ⁻¹ S), where this is Σ and `other` is S, and each has one component."""

    def structured_product(
        self, means: Array, other: "Covariance", other_means: Array
    ) -> tuple[Array, "Covariance", float] | None:
        """The mean, covariance and log integral of a product, if it needs no dense matrix."""
        return None

    @abstractmethod
    def uncorrelated(self) -> Array:
        """(p,): which columns are correlated with no other, in any component."""

    @abstractmethod
    def noise(self, components: Array, rng: np.random.Generator) -> Array:
        """(n, p): one centred draw from each of the listed components."""

    @abstractmethod
    def arrays(self) -> Sequence[Array]:
        """The arguments that rebuild it."""
