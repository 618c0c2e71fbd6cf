"""Covariances W Wᵀ + Ψ, low rank plus diagonal, and conditioning under them in O(p k²)."""

from functools import cached_property

import numpy as np

from .._support.types import Array
from .blocks import Block, zero_filled
from .covariance import Conditioned, Covariance
from .dense import require_dense_room
from .layout import LowRankLayout
from .linalg import LOG_2PI, factorise, symmetrised, triangle, whiten
from .pairs import InTurn, Pairs

# Below this ratio of a variance to its noise, the inversion lemma loses under four digits.
_GREATEST_SIGNAL_TO_NOISE = 1e3


class LowRank(Covariance):
    """One covariance, from (p, k) loadings W and (p,) noise variances Ψ."""

    stored_as = ("loadings", "noise")

    def __init__(self, loadings: Array, noise_variances: Array) -> None:
        self.loadings = loadings
        self.noise_variances = noise_variances
        self.weighted_loadings = loadings / noise_variances[:, None]

    @cached_property
    def layout(self) -> LowRankLayout:
        return LowRankLayout(rank=self.loadings.shape[1])

    @property
    def variances(self) -> Array:
        return (np.vecdot(self.loadings, self.loadings) + self.noise_variances)[None]

    @cached_property
    def is_well_conditioned(self) -> bool:
        return bool((self.variances < _GREATEST_SIGNAL_TO_NOISE * self.noise_variances).all())

    def factor_whitener(self, observed: Array | None = None) -> tuple[Array, Array]:
        """`whiten` of the factors' precision I + Wᵀ Ψ⁻¹ W, given some columns or all."""
        if observed is None:
            return self._complete_whitener
        return self.take(np.flatnonzero(observed)).factor_whitener()

    @cached_property
    def _complete_whitener(self) -> tuple[Array, Array]:
        return whiten(self.loadings.T @ self.weighted_loadings + np.eye(self.loadings.shape[1]))

    @cached_property
    def loading_products(self) -> Array:
        """(k (k + 1) / 2, p): each column's share of the factors' precision, packed."""
        first, second = triangle(self.loadings.shape[1])[:2]
        products = self.loadings.T[first]
        products *= self.weighted_loadings.T[second]
        return products

    @property
    def log_determinants(self) -> Array:
        return np.atleast_1d(self.factor_whitener()[1] + np.log(self.noise_variances).sum())

    @property
    def matrices(self) -> Array:
        return self._plus_diagonal(self.loadings, 1, self.noise_variances)

    @property
    def precision_factor(self) -> Array:
        """(p, k) U, where the precision is Ψ⁻¹ − U Uᵀ."""
        return self.weighted_loadings @ self.factor_whitener()[0].T

    @property
    def precisions(self) -> Array:
        return self._plus_diagonal(self.precision_factor, -1, 1 / self.noise_variances)

    @staticmethod
    def _plus_diagonal(factor: Array, sign: int, diagonal: Array) -> Array:
        require_dense_room(1, len(factor))
        matrix = factor @ factor.T
        matrix *= sign
        matrix.flat[:: len(matrix) + 1] += diagonal
        return matrix[None]

    def condition(self, means: Array, block: Block) -> "LowRankConditioned":
        return LowRankConditioned(self, means[0], block)

    def pairs(self, means: Array, X: Array, rows: Array, labels: Array) -> "LowRankPairs":
        return LowRankPairs(self, means[0], X, rows, labels)

    def given(self, means: Array, block: Block) -> tuple["LowRankConditioned", "LowRank"]:
        hidden = ~block.observed[:, 0]
        whitener, _ = self.factor_whitener(block.observed)
        rest = LowRank(self.loadings[hidden] @ whitener.T, self.noise_variances[hidden])
        return self.condition(means, block), rest

    def take(self, columns: Array) -> "LowRank":
        return LowRank(self.loadings[columns], self.noise_variances[columns])

    def widened(self, columns: Array, variances: Array) -> "LowRank":
        loadings = np.zeros((len(variances), self.loadings.shape[1]))
        noise = variances.copy()
        loadings[columns], noise[columns] = self.loadings, self.noise_variances
        return LowRank(loadings, noise)

    def scaled(self, scales: Array) -> "LowRank":
        return LowRank(self.loadings * scales[:, None], self.noise_variances * scales**2)

    def mapped(self, coefficients: Array) -> "LowRank":
        # The higher orders have no low rank, so they count as noise.
        linear = self.scaled(coefficients[0, 0] / np.sqrt(self.variances[0]))
        rest = np.square(coefficients[1:, 0]).sum(axis=0)
        return LowRank(linear.loadings, linear.noise_variances + rest)

    def projected(self, matrix: Array) -> Array:
        loadings = matrix @ self.loadings
        return symmetrised(loadings @ loadings.T + (matrix * self.noise_variances) @ matrix.T)[None]

    def relative_trace(self, other: Covariance) -> float:
        explained = np.trace(other.projected(self.precision_factor.T)[0])
        return float(other.variances[0] @ (1 / self.noise_variances) - explained)

    def structured_product(
        self, means: Array, other: Covariance, other_means: Array
    ) -> tuple[Array, "LowRank", float] | None:
        """Given both sets of factors it is diagonal, and the means' gap is evidence about them."""
        if not isinstance(other, LowRank):
            return None
        noise = self.noise_variances + other.noise_variances
        difference = LowRank(np.hstack([self.loadings, -other.loadings]), noise)
        factors = difference.condition(means, Block.complete(other_means))
        pull, stay = self.noise_variances / noise, other.noise_variances / noise
        loadings = np.hstack([stay[:, None] * self.loadings, pull[:, None] * other.loadings])
        mean = means[0] + pull * (other_means[0] - means[0]) + loadings @ factors.scores[:, 0]
        loadings = loadings @ difference.factor_whitener()[0].T
        if loadings.shape[1] > len(mean):
            # The ranks add, but p factors can carry any W Wᵀ: with Wᵀ = Q R, it is Rᵀ R.
            loadings = np.linalg.qr(loadings.T).R.T
        covariance = LowRank(loadings, pull * other.noise_variances)
        return mean, covariance, float(factors.log_densities[0, 0])

    def uncorrelated(self) -> Array:
        return np.count_nonzero(self.loadings, axis=1) == 0

    def noise(self, components: Array, rng: np.random.Generator) -> Array:
        n_columns, rank = self.loadings.shape
        noise = rng.standard_normal((len(components), n_columns))
        noise *= np.sqrt(self.noise_variances)
        noise += rng.standard_normal((len(components), rank)) @ self.loadings.T
        return noise

    def arrays(self) -> tuple[Array, Array]:
        return self.loadings, self.noise_variances


class FactorPosterior:
    """The factors of each row given its observed cells: N(V Wᵀ Ψ⁻¹ (x − μ), V)."""

    def __init__(self, covariance: LowRank, mean: Array, block: Block) -> None:
        self._covariance = covariance
        self.residuals = block.values - mean[:, None]  # (p, n), 0 at missing cells
        self.observed = block.observed.astype(np.float64)
        if not block.is_complete:
            self.residuals *= self.observed
        self._information = covariance.weighted_loadings.T @ self.residuals
        if block.is_shared:
            self._whitener, self._log_dets = covariance.factor_whitener(
                None if block.is_complete else block.observed
            )
            self._factors = None
            self.scores = self._whitener.T @ (self._whitener @ self._information)
        else:
            places = triangle(len(self._information))[2]
            precisions = (covariance.loading_products @ self.observed).take(places, axis=0)
            np.einsum("iin->in", precisions)[...] += 1
            self._factors = factorise(precisions)
            self._log_dets = self._factors.log_determinants
            self.scores = self._factors.solve(self._information)

    def score_covariances(self) -> Array:
        """V: (k, k, n), or (k, k, 1) for a shared pattern."""
        if self._factors is None:
            return (self._whitener.T @ self._whitener)[..., None]
        return self._factors.inverse()


class LowRankConditioned(FactorPosterior, Conditioned):
    """The cells' posterior follows from the factors'."""

    def __init__(self, covariance: LowRank, mean: Array, block: Block) -> None:
        super().__init__(covariance, mean, block)
        noise = covariance.noise_variances
        if covariance.is_well_conditioned:
            distances = (1 / noise) @ np.square(self.residuals)
            distances -= np.einsum("kn,kn->n", self._information, self.scores)
        else:
            # The inversion lemma would subtract two large numbers. The misfit to the scores gives
            # the same distance as a sum of squares.
            misfit = (self._predictions() - self.residuals) * self.observed
            distances = (1 / noise) @ np.square(misfit, out=misfit)
            distances += np.einsum("kn,kn->n", self.scores, self.scores)
        distances += self._log_dets + (np.log(noise) + LOG_2PI) @ self.observed
        self.log_densities = -0.5 * distances[None]

    def _predictions(self) -> Array:
        # Laid out like the residuals, which may be a transposed view of the user's rows.
        if self.residuals.flags.f_contiguous:
            return (self.scores.T @ self._covariance.loadings.T).T
        return self._covariance.loadings @ self.scores

    def deviations(self) -> Array:
        deviations = self._predictions()
        deviations *= 1 - self.observed
        deviations += self.residuals
        return deviations[None]

    def variances(self) -> Array:
        first, second = triangle(len(self.scores))[:2]
        packed = self.score_covariances()[first, second] * (2 - (first == second))[:, None]
        shares = 1 + self._covariance.loading_products.T @ packed
        return (shares * self._covariance.noise_variances[:, None] * (1 - self.observed))[None]


class LowRankPairs(Pairs):
    """There is one component, so a pair is a row."""

    def __init__(
        self, covariance: LowRank, mean: Array, X: Array, rows: Array, labels: Array
    ) -> None:
        self.rows, self.labels, self._covariance, self._mean = rows, labels, covariance, mean
        X = X[rows]
        block = Block(slice(None), zero_filled(X).T, ~np.isnan(X).T, np.ones(len(X)))
        self._factors = LowRankConditioned(covariance, mean, block)
        self.log_densities = self._factors.log_densities[0]
        self.deviations = self._factors.deviations()[0].T

    def _through_factors(self, loadings: Array, first: Array, second: Array) -> Array:
        """Entries of W V Wᵀ, for V the factors' covariance given each row."""
        products = loadings[first, :, None] * loadings[second, None]
        return np.tensordot(products, self._factors.score_covariances(), 2)

    def hidden_covariances(self, first: Array, second: Array) -> Array:
        noise = (first == second) * self._covariance.noise_variances[first]
        return noise[:, None] + self._through_factors(self._covariance.loadings, first, second)

    def observed_precisions(self, first: Array, second: Array) -> Array:
        own = (first == second) / self._covariance.noise_variances[first]
        return own[:, None] - self._through_factors(
            self._covariance.weighted_loadings, first, second
        )

    def pulls(self) -> Array:
        common = self._factors.scores.T @ self._covariance.loadings.T
        return (self.deviations - common) / self._covariance.noise_variances

    def in_turn(self, rng: np.random.Generator) -> InTurn:
        scores = self._factors.scores.T
        roots = np.linalg.cholesky(self._factors.score_covariances().T)
        drawn = scores + np.vecdot(roots, rng.standard_normal(scores.shape)[:, None])
        centres = self._mean + drawn @ self._covariance.loadings.T
        return _IndependentCells(centres, self._covariance.noise_variances)


class _IndependentCells(InTurn):
    """Once a row's factors are drawn, its cells say nothing more about each other."""

    def __init__(self, centres: Array, variances: Array) -> None:
        self._centres, self._variances = centres, variances

    def predict(self, pairs: Array, columns: Array) -> tuple[Array, Array]:
        covariances = np.diag(self._variances[columns])[..., None] * np.ones(len(pairs))
        return self._centres[pairs, columns[:, None]], covariances

    def reveal(self, pairs: Array, columns: Array, values: Array) -> None:
        """It changes no other prediction."""
