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
from .committee import Committee
from .imbalance import local_shares, misjudgement, odds_of_holes, shares_without_each
from .levels import LevelMargin
from .margins import Margins
from .predictions import LeftOut, Predictions, at_holes

_STEPS = 12
# Balancing a column across components costs a pass over the rows, so only the worst few get it.
_MOST_FOLLOWED_UP = 3


def balanced(
    margins: Margins, committee: Committee[Covariance], table: Table, rng: np.random.Generator
) -> tuple[Margins, Committee[Covariance]]:
    columns = [j for j, each in margins.by_column.items() if each.has_weights]
    if not columns:
        return margins, committee
    sample = Sample.of(Rows.of(table), rng, as_read=True)
    model = committee.components
    Z = margins.points(sample.X)
    spans = [margins.spans[j] for j in columns]
    discrete = [j for j in columns if margins.by_column[j].is_lumpy]
    shares, totals = shares_without_each(
        committee, Z, sample.weights, [margins.spans[j] for j in discrete]
    )
    labels = draw_places(shares, rng)
    shares *= sample.weights / committee.votes[:, None]
    changed, outcomes, counts = {}, {}, {}
    for j, span, found in zip(columns, spans, _left_out(committee, Z, labels, spans), strict=True):
        margin = margins.by_column[j]
        outcomes[j] = np.where(np.isnan(Z[:, span[0]]), -1, margin.outcomes(sample.X[:, j]))
        counts[j] = (outcomes[j] == np.arange(margin.n_outcomes)[:, None]) @ shares.T
        margin = margin.under(model.take_columns(span), counts[j])
        changed[j] = _within_components(margin, found, outcomes[j], sample.weights)

    by_column = dict(zip(columns, spans, strict=True))
    odds = odds_of_holes(Z, sample.weights, by_column)
    errors = {
        j: misjudgement(
            counts[j], total, np.bincount(outcomes[j] + 1, sample.weights, len(counts[j]) + 1)[1:]
        )
        for j, total in zip(discrete, totals, strict=True)
    }
    misjudged = [j for j in sorted(errors, key=lambda j: -errors[j]) if errors[j] > 2]
    leanings = {}
    for j in list(dict.fromkeys([*odds, *misjudged]))[:_MOST_FOLLOWED_UP]:
        span, weights = by_column[j], sample.weights * odds.get(j, 1)
        changed[j], leanings[int(span[0])] = _across_components(
            changed[j], committee, Z, span, outcomes[j], weights, counts[j]
        )
    return margins.updated(changed), replace(committee, leanings=leanings)


def _left_out(
    committee: Committee[Covariance], Z: Array, labels: Array, spans: list[Array]
) -> list[Predictions]:
    """Each span's observed cells, predicted under the one component that is drawn for each row."""
    parts = []
    components = np.arange(len(committee.components))[:, None]
    for piece in committee.pieces(Z, 1):
        pairs = committee.pairs(Z[piece], labels[piece] == components)
        is_observed = ~np.isnan(Z[piece][:, [span[0] for span in spans]].T)
        found = []
        for cells in LeftOut.each(pairs, Z[piece], spans, is_observed):
            each = cells.predictions(np.arange(len(cells.rows)), np.ones(len(cells.rows)))
            found.append(replace(each, rows=each.rows + piece.start))
        parts.append(found)
    return list(map(Predictions.joined, zip(*parts, strict=True)))


def _within_components(
    margin: LevelMargin | NumberMargin, found: Predictions, outcomes: Array, weights: Array
) -> LevelMargin | NumberMargin:
    """Sinkhorn's steps. Half a row on each side keeps a weight that the rows say little about."""
    chances = normalise(margin.log_odds(found))[0]
    weights = weights[found.rows]
    seen = np.bincount(outcomes[found.rows], weights, len(chances))
    factors = np.ones(len(chances))
    for _ in range(_STEPS):
        factors = (seen + 0.5) / (chances @ (weights / (factors @ chances)) + 0.5)
    return margin.reweighted(np.log(factors))


def _across_components(
    margin: LevelMargin | NumberMargin,
    committee: Committee[Covariance],
    Z: Array,
    span: Array,
    outcomes: Array,
    weights: Array,
    counts: Array,
) -> tuple[LevelMargin | NumberMargin, Array]:
    """Balance again, letting the outcomes' weights move a row between components.

    Gives the margin, and the log of each component's extra weight in a row that has this hole.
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
    chances = normalise(margin.log_odds(found))[0]
    local = local_shares(counts)
    seen = np.bincount(outcomes, weights, len(chances))
    factors = np.ones(len(chances))
    for _ in range(_STEPS):
        shares = found.weights * (factors @ local)[found.labels]
        shares *= (weights / np.bincount(found.rows, shares))[found.rows]
        factors = (seen + 0.5) / (chances @ (shares / (factors @ chances)) + 0.5)
    return margin.reweighted(np.log(factors)), np.log(factors @ local)
