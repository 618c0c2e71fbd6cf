"""The imputer of a table of numbers with Gaussian margins: all of it follows from one mixture."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._kernels.components import Components, Posterior
from .._kernels.covariance import Covariance
from .._support.types import Array
from .amounts import NumberMargin
from .committee import Committee
from .draws import BoundedDraws
from .imputer import Imputer
from .marginals import per_cell, quantiles
from .margins import Margins
from .relations import Relations


@dataclass(frozen=True)
class PlainImputer:
    """It has the methods of `Imputer`, and computes them exactly."""

    model: Components[Covariance]
    lower: Array  # (p,)
    upper: Array
    binary: Array  # the positions of the 0/1 columns

    def fills(self, X: Array) -> Array:
        return per_cell(self.model, X, Posterior.mean).clip(self.lower, self.upper)

    def medians(self, X: Array) -> Array:
        medians = per_cell(self.model, X, partial(quantiles, levels=(0.5,)), 1)[:, 0]
        if len(self.binary):
            medians[:, self.binary] = self.fills(X)[:, self.binary] > 0.5
        return medians.clip(self.lower, self.upper)

    def deviations(self, X: Array) -> Array:
        return np.sqrt(per_cell(self.model, X, Posterior.variance))

    def intervals(self, X: Array, coverage: float) -> Array:
        levels = 0.5 - coverage / 2, 0.5 + coverage / 2
        return per_cell(self.model, X, partial(quantiles, levels=levels), 2).clip(
            self.lower, self.upper
        )

    def draws(self, X: Array, rng: np.random.Generator) -> Array:
        is_binary = np.isin(np.arange(X.shape[1]), self.binary)
        return BoundedDraws(self.model, self.lower, self.upper, is_binary, rng).complete(X)

    def with_margins(self, baselines: Array) -> Imputer:
        """The same model as an `Imputer`, which can predict observed cells too."""
        bounds = zip(self.lower.tolist(), self.upper.tolist(), strict=True)
        numbers = {
            j: NumberMargin(*ends, 0 if j in self.binary else None) for j, ends in enumerate(bounds)
        }
        # A surprise in a constant would swamp the differences between components.
        slack = np.where(
            self.lower == self.upper,
            8 * np.spacing(np.abs(np.nan_to_num(self.lower, neginf=0))),
            np.inf,
        )
        fences = np.nan_to_num(self.lower, neginf=0) + np.outer([-1, 1], slack)
        return Imputer(
            Margins({}, numbers, fences), Committee(self.model), Relations.none(), baselines
        )
