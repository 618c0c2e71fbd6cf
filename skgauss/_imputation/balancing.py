"""Weighting the margins so that each value is expected as often as it occurs.

Each observed cell is predicted from the rest of its row. Only observed cells are compared with
their predictions, so the weights hold wherever cells are missing at random.
"""

from dataclasses import replace

import numpy as np

from .._kernels.covariance import Covariance
from .._kernels.linalg import normalise
from .._support.types import Array
from .._tables.rows import Rows
from .._tables.sample import Sample
from .._tables.table import Table
from .amounts import NumberMargin, draw_places
from .levels import LevelMargin
from .margins import Margins
from .placing import standardised
from .predictions import Committee, Predictions, at_holes, left_out

_STEPS = 12
# A column's holes are not a random few of its rows if the other columns tell them apart by this
# many standard errors. Each such column costs a pass, so only the clearest are followed up.
_SELECTIVE_ERRORS, _MOST_SELECTIVE = 5.0, 4


def balanced(
    margins: Margins, committee: Committee[Covariance], table: Table, rng: np.random.Generator
) -> tuple[Margins, Committee[Covariance]]:
    columns = [j for j, each in margins.by_column.items() if each.has_weights]
    if not columns:
        return margins, committee
    sample, model = Sample.of(Rows.of(table), rng, as_read=True), committee.components
    Z, spans = margins.points(sample.X), [margins.spans[j] for j in columns]
    shares = committee.shares_of(Z)
    labels = draw_places(shares, rng)
    shares *= sample.weights / committee.votes[:, None]
    odds = _odds_of_holes(Z, sample.weights, spans)
    changed, leanings = {}, {}
    for j, span, found in zip(columns, spans, _left_out(committee, Z, labels, spans), strict=True):
        margin = margins.by_column[j]
        outcomes = np.where(np.isnan(Z[:, span[0]]), -1, margin.outcomes(sample.X[:, j]))
        counts = (outcomes == np.arange(margin.n_outcomes)[:, None]) @ shares.T
        margin = margin.under(model.take_columns(span), counts)
        changed[j] = _within_components(margin, found, outcomes, sample.weights)
        if span[0] in odds:
            weights = sample.weights * odds[span[0]]
            changed[j], leanings[span[0]] = _for_holes(
                changed[j], committee, Z, span, outcomes, weights, counts
            )
    return margins.updated(changed), replace(
        committee, leanings={int(k): v for k, v in leanings.items()}
    )


def _left_out(
    committee: Committee[Covariance], Z: Array, labels: Array, spans: list[Array]
) -> list[Predictions]:
    """Each span's observed cells, predicted under the one component that is drawn for each row."""
    parts, components = [], np.arange(len(committee.components))[:, None]
    for piece in committee.pieces(Z, 1):
        pairs = committee.pairs(Z[piece], labels[piece] == components)
        is_observed = ~np.isnan(Z[piece][:, [span[0] for span in spans]].T)
        found = left_out(pairs, np.ones(len(pairs.rows)), Z[piece], spans, is_observed)
        parts.append([replace(each, rows=each.rows + piece.start) for each in found])
    return list(map(Predictions.joined, zip(*parts, strict=True)))


def _within_components(
    margin: LevelMargin | NumberMargin, found: Predictions, outcomes: Array, weights: Array
) -> LevelMargin | NumberMargin:
    """Sinkhorn's steps. Half a row on each side keeps a weight that the rows say little about."""
    chances, weights = normalise(margin.log_odds(found))[0], weights[found.rows]
    seen, factors = np.bincount(outcomes[found.rows], weights, len(chances)), np.ones(len(chances))
    for _ in range(_STEPS):
        factors = (seen + 0.5) / (chances @ (weights / (factors @ chances)) + 0.5)
    return margin.reweighted(np.log(factors))


def _for_holes(
    margin: LevelMargin | NumberMargin,
    committee: Committee[Covariance],
    Z: Array,
    span: Array,
    outcomes: Array,
    weights: Array,
    counts: Array,
) -> tuple[LevelMargin | NumberMargin, Array]:
    """Balance again, on observed cells weighted to resemble the holes, and across components.

    Few observed rows lie where selective holes do, so the model is least right just there. Gives
    the margin, and the log of each component's extra weight in a row that has this hole.
    """
    hidden, outcomes, weights = Z[outcomes >= 0], outcomes[outcomes >= 0], weights[outcomes >= 0]
    hidden[:, span] = np.nan
    parts = []
    for piece in committee.pieces(hidden):
        pairs, shares = committee.likely_pairs(hidden[piece])
        everywhere = np.ones((1, len(hidden[piece])), dtype=bool)
        (part,) = at_holes(pairs, shares, committee.components.means, [span], everywhere)
        parts.append(replace(part, rows=part.rows + piece.start))
    found = Predictions.joined(parts)
    chances, local = normalise(margin.log_odds(found))[0], normalise(np.log(counts + 1e-3))[0]
    seen, factors = np.bincount(outcomes, weights, len(chances)), np.ones(len(chances))
    for _ in range(_STEPS):
        shares = found.weights * (factors @ local)[found.labels]
        shares *= (weights / np.bincount(found.rows, shares))[found.rows]
        factors = (seen + 0.5) / (chances @ (shares / (factors @ chances)) + 0.5)
    return margin.reweighted(np.log(factors)), np.log(factors @ local)


def _odds_of_holes(Z: Array, weights: Array, spans: list[Array]) -> dict[int, Array]:
    """By first coordinate, for columns whose holes are selective: each row's odds of having one.

    They come from a linear discriminant on the other coordinates, and average 1 where observed.
    """
    size, total = Z.shape[1], weights.sum()
    if 5 * size > len(Z):
        return {}
    features = standardised(Z, weights)
    weighted = features.T * weights / total
    precision = np.linalg.inv(weighted @ features + 1e-3 * np.eye(size))
    holes = np.isnan(Z[:, [span[0] for span in spans]])
    slopes = precision @ (weighted @ standardised(holes * 1.0, weights))
    n_effective, found = min(total, total**2 / (weights @ weights)), []
    for span, is_hole, own in zip(spans, holes.T, slopes.T, strict=True):
        own = own - precision[:, span] @ np.linalg.solve(precision[np.ix_(span, span)], own[span])
        scores = features @ own
        explained = min(weights @ scores**2 / total, 0.5)
        errors = (n_effective * explained - size) / np.sqrt(2 * size)
        if errors > _SELECTIVE_ERRORS:
            share = weights @ is_hole / total
            log_odds = scores / (1 - explained) / np.sqrt(share * (1 - share))
            odds = np.exp(np.minimum(log_odds, np.quantile(log_odds[is_hole], 0.95)))
            found.append((errors, span[0], odds / np.average(odds, weights=weights * ~is_hole)))
    return {
        first: odds for _, first, odds in sorted(found, key=lambda each: -each[0])[:_MOST_SELECTIVE]
    }
