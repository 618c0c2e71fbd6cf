"""Finding the few columns whose margins need balancing across components, not just within them."""

import numpy as np

from .._kernels.blocks import Block
from .._kernels.covariance import Covariance
from .._kernels.linalg import whiten
from .._support.types import Array
from .choice import CHEAP_DENSE_COLUMNS
from .placing import standardised
from .predictions import Committee

# Holes are selective when the other columns tell their rows apart by this many standard errors.
_CLEAR_ERRORS = 5.0
_JUDGED_ROWS = 2000


def local_shares(counts: Array) -> Array:
    """Each outcome's share of each component, from (B, K) counts."""
    smoothed = counts + counts.sum(axis=1, keepdims=True) / counts.sum() / 100
    return smoothed / smoothed.sum(axis=0)


def misjudged_columns(
    committee: Committee[Covariance],
    Z: Array,
    weights: Array,
    spans: dict[int, Array],
    outcomes: dict[int, Array],
    counts: dict[int, Array],
) -> list[int]:
    """Discrete columns without which rows drift to components of the wrong levels, worst first.

    Tight components draw rows from loose ones, so a level whose rows vary widely is undercounted.
    Here a cell is set free while its row's holes stay at their fills, which takes only one pass.
    """
    model = committee.components
    if len(model) == 1 or not spans:
        return []
    Z, weights, precisions = Z[:_JUDGED_ROWS], weights[:_JUDGED_ROWS], model.covariance.precisions
    blocks = [precisions[:, span[:, None], span] for span in spans.values()]
    whiteners, log_dets = zip(*map(whiten, blocks), strict=True)
    white_rows = np.hstack(
        [each @ precisions[:, span] for each, span in zip(whiteners, spans.values(), strict=True)]
    )
    owners = 0.5 * np.repeat(np.eye(len(spans)), list(map(len, spans.values())), axis=1)

    def without_each(block: Block) -> Array:
        conditioned = model.covariance.condition(model.means, block)
        gains = owners @ np.square(white_rows @ conditioned.deviations())
        return (gains + conditioned.log_densities[:, None]).astype(np.float32)

    errors = {}
    log_densities = model.map_blocks(without_each, Z, len(model), len(spans)).T
    for j, values, log_det in zip(spans, log_densities, log_dets, strict=True):
        found = outcomes[j][:_JUDGED_ROWS]
        known = weights * (found >= 0)
        expected = local_shares(counts[j]) @ (
            committee.shares(values - log_det[:, None] / 2) @ known
        )
        seen = np.bincount(found.clip(0), known, len(expected))
        errors[j] = np.mean((seen - expected) ** 2 / (seen + 1))
    return [j for j in sorted(errors, key=lambda j: -errors[j]) if errors[j] > 1]


def odds_of_holes(Z: Array, weights: Array, spans: dict[int, Array]) -> dict[int, Array]:
    """For columns whose holes are selective, clearest first: each row's odds of having one.

    Few observed rows lie where such holes do, so the model is least right just there. Weighted by
    these odds, from a linear discriminant on the other coordinates, they resemble the holes.
    """
    size, total = Z.shape[1], weights.sum()
    if 5 * size > len(Z) or size > CHEAP_DENSE_COLUMNS:
        return {}
    features = standardised(Z, weights)
    weighted = features.T * weights / total
    precision = np.linalg.inv(weighted @ features + 1e-3 * np.eye(size))
    holes = np.isnan(Z[:, [span[0] for span in spans.values()]])
    slopes = precision @ (weighted @ standardised(holes * 1.0, weights))
    n_effective, found = min(total, total**2 / (weights @ weights)), []
    for (j, span), is_hole, own in zip(spans.items(), holes.T, slopes.T, strict=True):
        own = own - precision[:, span] @ np.linalg.solve(precision[np.ix_(span, span)], own[span])
        scores = features @ own
        explained = min(weights @ scores**2 / total, 0.5)
        errors = (n_effective * explained - size) / np.sqrt(2 * size)
        if errors > _CLEAR_ERRORS:
            share = weights @ is_hole / total
            log_odds = scores / (1 - explained) / np.sqrt(share * (1 - share))
            odds = np.exp(np.minimum(log_odds, np.quantile(log_odds[is_hole], 0.95)))
            found.append((errors, j, odds / np.average(odds, weights=weights * ~is_hole)))
    return {j: odds for _, j, odds in sorted(found, key=lambda each: -each[0])}
