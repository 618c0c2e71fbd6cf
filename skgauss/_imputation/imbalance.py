"""Finding the few columns whose margins need balancing across components, not just within them."""

import numpy as np

from .._kernels.covariance import Covariance
from .._kernels.linalg import whiten
from .._support.types import Array
from .choice import CHEAP_DENSE_COLUMNS
from .committee import Committee
from .placing import standardised

# Holes are selective when the other columns tell their rows apart by this many standard errors.
_CLEAR_ERRORS = 5.0


def local_shares(counts: Array) -> Array:
    """Each outcome's share of each component, from (B, K) counts."""
    smoothed = counts + counts.sum(axis=1, keepdims=True) / counts.sum() / 100
    return smoothed / smoothed.sum(axis=0)


def shares_without_each(
    committee: Committee[Covariance], Z: Array, weights: Array, spans: list[Array]
) -> tuple[Array, Array]:
    """The (K, n) shares of the rows; and (spans, K), each component's weight without each span.

    That is over the rows which observe the span. A cell is set free while its row's holes stay at
    their fills, which is only rough, but takes just the one pass.
    """
    model = committee.components
    if len(model) == 1 or not spans:
        totals = weights @ ~np.isnan(Z[:, [span[0] for span in spans]])
        return committee.shares_of(Z), totals[:, None]
    precisions = model.covariance.precisions
    whiteners, log_dets = zip(
        *(whiten(precisions[:, span[:, None], span]) for span in spans), strict=True
    )
    white_rows = np.hstack(
        [each @ precisions[:, span] for each, span in zip(whiteners, spans, strict=True)]
    )
    owners = 0.5 * np.repeat(np.eye(len(spans)), list(map(len, spans)), axis=1)
    log_densities, totals = np.empty((len(model), len(Z))), np.zeros((len(model), len(spans)))
    for block in model.covariance.layout.split(Z, weights):
        conditioned = model.covariance.condition(model.means, block)
        log_densities[:, block.rows] = conditioned.log_densities
        freed = owners @ np.square(white_rows @ conditioned.deviations())
        freed += conditioned.log_densities[:, None]
        freed -= np.transpose(log_dets)[..., None] / 2
        shares = committee.shares(freed.reshape(len(model), -1)).reshape(freed.shape)
        totals += np.vecdot(shares, block.observed[[span[0] for span in spans]] * block.weights)
    return committee.shares(log_densities), totals.T


def misjudgement(counts: Array, totals: Array, seen: Array) -> float:
    """How far the outcomes that components of these `totals` expect are from those `seen`.

    Tight components draw rows from loose ones, so a level whose rows vary widely is undercounted.
    It is a mean squared error in Poisson's units, of which up to about 2 is chance.
    """
    errors = (seen - local_shares(counts) @ totals) ** 2
    # All but the commonest outcome may be short together, though none is by much.
    together = errors[seen.argmax()] / (seen.sum() - seen.max() + 1) / 2
    return float(max(np.mean(errors / (seen + 1)), together))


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
    n_effective = min(total, total**2 / (weights @ weights))
    found = []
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
