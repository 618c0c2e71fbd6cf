"""One object that gives a table's fills, intervals, probabilities and draws."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from .._algebra.density import components_of
from .._algebra.mixture import as_distribution
from .._kernels.covariance import Covariance
from .._kernels.pairs import Pairs
from .._support.types import Array
from .._tables.outliers import are_nines
from .amounts import NumberMargin, draw_places
from .committee import Committee
from .margins import Margins
from .predictions import Predictions, at_holes
from .relations import OneHot, Relations

# A determined value within this many of its deviations of a possible one is that one.
_NEAR = 6.0
# A row is drawn again, this many times at most, if its first cells leave a later one no value.
_MOST_REDRAWS = 10


@dataclass(frozen=True)
class Imputer:
    """Each method takes rows as the schema reads them. Only results at holes have a meaning."""

    margins: Margins
    committee: Committee[Covariance]
    relations: Relations
    baselines: Array  # (2, p): each column's mean and deviation in training
    blocks: tuple[OneHot, ...] = ()

    def fills(self, X: Array) -> Array:
        """Means, and the most probable level of each category."""
        margins, fills = self.margins, np.full(X.shape, np.nan)
        others = [j for j, each in margins.by_column.items() if not each.is_linear]
        for rows, pairs, weights in self._likely_pairs(X):
            adder = sparse.csc_array(
                (weights, pairs.rows, np.arange(len(weights) + 1)), (len(rows), len(weights))
            )
            means = adder @ (pairs.deviations + self.committee.components.means[pairs.labels])
            fills[rows[:, None], margins.numeric] = means[:, margins.numeric_span].clip(
                *margins.fill_ranges
            )
            for j, holes, found in self._at_holes(X, rows, pairs, weights, others):
                fills[holes, j] = margins.by_column[j].fills(found)
        for block in self.blocks:
            fills[:, block.columns] = block.shared_out(X, np.nan_to_num(fills[:, block.columns]))
        return self._with_determined(X, fills, is_rounded=False)

    def medians(self, X: Array) -> Array:
        """Values that each column can take."""
        medians = np.full(X.shape, np.nan)
        for j, holes, found in self._predictions(X, list(self.margins.by_column)):
            medians[holes, j] = self.margins.by_column[j].medians(found)
        if full := [block for block in self.blocks if block.is_full]:
            chances = self.fills(X)
            for block in full:
                part = chances[:, block.columns]
                is_best = part.argmax(axis=1)[:, None] == np.arange(part.shape[1])
                medians[:, block.columns] = is_best & (part > 0)
        return self._with_determined(X, medians, is_rounded=True)

    def deviations(self, X: Array) -> Array:
        """Of the numeric columns."""
        deviations = np.full(X.shape, np.nan)
        for j, holes, found in self._predictions(X, list(self.margins.numbers)):
            deviations[holes, j] = self.margins.numbers[j].deviations(found)
        for j, rows, _, exact in self._determined(X):
            deviations[rows, j] = exact
        return deviations

    def intervals(self, X: Array, coverage: float) -> Array:
        """(n, 2, p), of the numeric columns."""
        ends = np.full((len(X), 2, X.shape[1]), np.nan)
        levels = (0.5 - coverage / 2, 0.5 + coverage / 2)
        for j, holes, found in self._predictions(X, list(self.margins.numbers)):
            ends[holes, :, j] = self.margins.numbers[j].intervals(found, levels).T
        for j, rows, means, deviations in self._determined(X):
            exact = means + ndtri(levels)[:, None] * deviations
            ends[rows, :, j] = _kept_possible(self.margins.numbers[j], exact, deviations, False).T
        return ends

    def chances(self, X: Array, column: int) -> Array:
        """(n, levels) of a categorical column. A known level is certain."""
        margin, X = self.margins.levels[column], X.copy()
        positions = margin.outcomes(X[:, column])
        X[positions < 0, column] = np.nan
        chances = 1.0 * (positions[:, None] == np.arange(len(margin.codes)))
        for _, holes, found in self._predictions(X, [column]):
            chances[holes] = margin.chances(found).T
        return chances

    def draws(self, X: Array, rng: np.random.Generator) -> Array:
        """Joint draws: a component for each row, and then its cells in turn."""
        drawn = self._with_determined(X, X.copy(), is_rounded=True)
        # A cell that the model is not told is drawn too, since later cells vary with it.
        columns, known = list(self.margins.by_column), drawn.copy()
        is_untold = ~self.margins.are_known(X).T & ~np.isnan(X[:, columns])
        known[:, columns] = np.where(is_untold, np.nan, known[:, columns])
        for rows, Z in self._pieces(X):
            shares = self.committee.shares_of(Z)
            pending = np.arange(len(rows))
            for _ in range(_MOST_REDRAWS):
                labels = draw_places(shares[:, pending], rng)
                pairs = self.committee.pairs(Z[pending], labels == np.arange(len(shares))[:, None])
                pending = pending[pairs.rows]
                cells = known[rows[pending]]
                is_sound = self._draw_in_turn(cells, pairs, rng)
                drawn[rows[pending]] = cells
                pending = pending[~is_sound]
                if not len(pending):
                    break
        return drawn

    def _draw_in_turn(self, X: Array, pairs: Pairs, rng: np.random.Generator) -> Array:
        """Fill X in place, and say which rows kept to the relations between their cells."""
        turn = pairs.in_turn(rng)
        is_sound = np.ones(len(X), dtype=bool)
        blocks = {j: block for block in self.blocks for j in block.columns}
        is_missing = np.isnan(X)
        holed = set(np.flatnonzero(is_missing.any(axis=0)).tolist())
        for j in filter(holed.__contains__, self.margins.by_column):
            margin, span = self.margins.by_column[j], self.margins.spans[j]
            rows = np.flatnonzero(is_missing[:, j])
            found = Predictions(
                rows, pairs.labels[rows], np.ones(len(rows)), *turn.predict(rows, span)
            )
            values = margin.draws(found, rng)
            if j in blocks:
                forced = blocks[j].forced(X[rows], j)
                values = np.where(np.isnan(forced), values, forced)
            X[rows, j] = values
            points = margin.points(values).reshape(len(span), len(rows))
            turn.reveal(rows, span, points)
            if j in self.relations.columns:
                is_sound[rows] &= ((points - found.means) ** 2 < _NEAR**2 * found.covariances[0])[0]
        return is_sound

    def _determined(self, X: Array) -> Iterator[tuple[int, Array, Array, Array]]:
        """A relation holds however far out its cells lie, unless they look like markers."""
        cells = X[:, self.relations.columns]
        lower, upper = self.margins.fences[
            :, np.searchsorted(self.margins.numeric, self.relations.columns)
        ]
        is_marker = ((cells < lower) | (cells > upper)) & are_nines(cells)
        return self.relations.determined(cells, is_marker)

    def _with_determined(self, X: Array, results: Array, is_rounded: bool) -> Array:
        for j, rows, means, deviations in self._determined(X):
            results[rows, j] = _kept_possible(
                self.margins.numbers[j], means, deviations, is_rounded
            )
        return results

    def _pieces(self, X: Array) -> Iterator[tuple[Array, Array]]:
        """The rows that have a hole to fill, and their coordinates, in pieces of bounded size."""
        partial = np.flatnonzero(np.isnan(X[:, list(self.margins.by_column)]).any(axis=1))
        Z = self.margins.points(X[partial])
        for piece in self.committee.pieces(Z):
            yield partial[piece], Z[piece]

    def _likely_pairs(self, X: Array) -> Iterator[tuple[Array, Pairs, Array]]:
        for rows, Z in self._pieces(X):
            yield rows, *self.committee.likely_pairs(Z)

    def _at_holes(
        self, X: Array, rows: Array, pairs: Pairs, weights: Array, columns: list[int]
    ) -> Iterator[tuple[int, Array, Predictions]]:
        is_missing = np.isnan(X[np.ix_(rows, np.array(columns, dtype=np.intp))].T)
        wanted = np.flatnonzero(is_missing.any(axis=1))
        spans = [self.margins.spans[columns[place]] for place in wanted]
        each = at_holes(pairs, weights, self.committee.components.means, spans, is_missing[wanted])
        for place, found in zip(wanted, each, strict=True):
            yield columns[place], rows[is_missing[place]], found

    def _predictions(
        self, X: Array, columns: list[int]
    ) -> Iterator[tuple[int, Array, Predictions]]:
        """A column, some of the rows that miss it, and the predictions for those."""
        for rows, pairs, weights in self._likely_pairs(X):
            yield from self._at_holes(X, rows, pairs, weights, columns)

    def stored(self) -> dict[str, Any]:
        return {
            "margins": self.margins.stored(),
            "model": as_distribution(self.committee.components, None),
            "starts": self.committee.starts,
            "leanings": self.committee.leanings,
            "relations": asdict(self.relations),
            "baselines": self.baselines,
            "blocks": list(map(asdict, self.blocks)),
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Imputer":
        return cls(
            Margins.restored(state["margins"]),
            Committee(components_of(state["model"]), state["starts"], state["leanings"]),
            Relations(**state["relations"]),
            state["baselines"],
            tuple(OneHot(**block) for block in state["blocks"]),
        )


def _kept_possible(
    margin: NumberMargin, values: Array, deviations: Array, is_rounded: bool
) -> Array:
    """Determined values lose their round-off, but may go beyond what the column has shown."""
    if is_rounded and margin.decimals is not None:
        values = np.round(values, margin.decimals) + 0.0
    nearest = margin.possible(values) if is_rounded else values.clip(margin.lower, margin.upper)
    return np.where(np.abs(nearest - values) <= _NEAR * deviations, nearest, values)
