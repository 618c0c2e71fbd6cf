"""What a factor model is set against. It is the same for any number of factors."""

from dataclasses import dataclass, replace
from functools import cached_property

from .._support.types import Array
from .._tables.rows import Rows
from .._tables.table import Table
from .._tables.weights import has_sampling_weights
from .information import Information, correlation_covariance
from .latent import Latent, estimate_latent
from .latent_covariance import latent_covariance
from .statistics import Saturated


@dataclass(frozen=True)
class Observed:
    """Unrestricted estimates and their sampling errors, in the varying columns' standard units."""

    saturated: Saturated
    rows: Rows | None = None
    are_sampled: bool = False
    latent: Latent | None = None  # where the estimates were made pair by pair

    @classmethod
    def of_correlation(cls, correlation: Array, n_samples: float) -> "Observed":
        return cls(Saturated.of_correlation(correlation, n_samples))

    @classmethod
    def by_likelihood(cls, table: Table) -> "Observed":
        rows = Rows.of(table)
        return cls(Saturated.of_rows(rows), rows, has_sampling_weights(table))

    @classmethod
    def by_pairs(cls, table: Table, ordinal: Array) -> "Observed":
        rows, latent = Rows.of(table), estimate_latent(table, ordinal)
        return cls(_saturated(latent, rows.weight), rows, has_sampling_weights(table), latent)

    def completed(self, implied: Array) -> "Observed":
        """With a model's correlations at any pairs that have no estimate."""
        if self.latent is None or not len(self.latent.unseen_pairs):
            return self
        latent = self.latent.completed(implied)
        return replace(self, saturated=_saturated(latent, self.saturated.n_samples), latent=latent)

    @property
    def has_holes(self) -> bool:
        return self.rows is not None and not self.rows.is_complete

    @property
    def has_normal_theory(self) -> bool:
        """Whether the theory of complete, unweighted Gaussian rows holds."""
        is_ordinal = self.latent is not None and bool(self.latent.scales)
        return not (self.has_holes or self.are_sampled or is_ordinal)

    @property
    def is_repaired(self) -> bool:
        return self.latent is not None and self.latent.is_repaired

    def information_at(self, mean: Array, covariance: Array) -> Information:
        if self.rows is None or self.has_normal_theory:
            return Information.expected(covariance, self.saturated.n_samples)
        return Information.of_rows(self.rows, mean, covariance, self.are_sampled)

    @cached_property
    def curvature_and_covariance(self) -> tuple[Array, Array]:
        """The likelihood's curvature at its unrestricted peak, and the covariance of that peak."""
        information = self.information_at(self.saturated.mean, self.saturated.covariance)
        if not self.are_sampled:
            information = replace(information, spread=information.curvature)
        return information.curvature, information.moment_covariance()

    @cached_property
    def least_squares(self) -> Information:
        """That of the sum of squared residual correlations."""
        mean, covariance = self.saturated.mean, self.saturated.covariance
        if self.rows is None or self.latent is None or self.has_normal_theory:
            moments = self.information_at(mean, covariance).moment_covariance()
            variances = correlation_covariance(covariance, moments)
        else:
            variances = latent_covariance(self.rows.table, self.latent)
        return Information.of_least_squares(variances, len(mean))


def _saturated(latent: Latent, n_samples: float) -> Saturated:
    saturated = Saturated.of_correlation(latent.correlation, n_samples)
    return replace(saturated, unseen_pairs=latent.unseen_pairs)
