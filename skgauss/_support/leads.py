"""Whether one model's lead over another is more than luck."""

import numpy as np

from .types import Array


def is_clear_lead(gains: Array, weights: Array, n_errors: float = 1) -> bool:
    """Whether the weighted mean of the rows' gains is more than `n_errors` standard errors.

    A few outlying rows can decide the mean, so it must stand clear of its noise.
    """
    shares = weights / weights.sum()
    lead = shares @ gains
    return bool(lead > n_errors * np.sqrt(shares**2 @ (gains - lead) ** 2))
