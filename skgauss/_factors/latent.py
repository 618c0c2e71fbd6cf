"""The correlations of the normal variables behind ordinal columns, and of continuous columns."""

from dataclasses import dataclass, replace

import numpy as np

from .._kernels.definite import DOUBLE_ROUND_OFF
from .._kernels.linalg import outer, with_eigenvalues_raised
from .._support.names import describe_columns
from .._support.types import Array, Names
from .._support.warn import warn
from .._tables.rows import Sums, add
from .._tables.table import Table
from .features import Features, cells_by_place
from .model import NOISE_FLOOR
from .polychoric import LEAST_INFORMATION, CrossTables
from .polyserial import Polyserial
from .roots import maximise
from .thresholds import Scale, find_levels

# Holes depend on a column if its mean where another is seen is off by this many of its deviations,
# and by this many standard errors, with at least this many rows on each side.
_SELECTING_SHIFT = 0.1
_SELECTING_ERRORS = 6
_FEWEST_SELECTED = 30


@dataclass(frozen=True)
class Latent:
    """Matrices are over the columns that vary, `table.columns.varying`, and places count those."""

    correlation: Array  # positive definite
    pairwise: Array  # as estimated pair by pair, before any repair; 0 for a pair never seen
    overlaps: Array  # the weight of the rows that observe both
    variances: Array  # roughly each estimate's sampling variance
    kept_shares: Array  # (p,), of each latent variance, what the levels keep; 1 if continuous
    scales: dict[int, Scale]  # by place
    cross_tables: list[CrossTables]
    varying: Array
    selection: Array  # none, or the pair in which the first most decides where the second is seen

    @property
    def continuous(self) -> Array:
        return np.delete(np.arange(len(self.varying)), list(self.scales))

    @property
    def is_repaired(self) -> bool:
        return self.correlation is not self.pairwise

    @property
    def unseen_pairs(self) -> Array:
        """(m, 2) places that no row observes together."""
        return np.argwhere(np.triu(self.overlaps == 0))

    def completed(self, implied: Array) -> "Latent":
        """With a model's correlations at the unseen pairs, where zeros could force a repair."""
        if self.overlaps.all():
            return self
        pairwise = np.where(self.overlaps == 0, implied, self.pairwise)
        return replace(self, correlation=_repaired(pairwise), pairwise=pairwise)

    def warn_of_faults(
        self, names: Names, fate_of_unseen: str, is_repair_used: bool = True
    ) -> None:
        warn_of_unseen(self.varying[self.unseen_pairs], names, fate_of_unseen)
        if len(self.selection):
            gate, gated = (describe_columns([j], names) for j in self.varying[self.selection])
            warn(
                f"Whether {gated} is missing depends on {gate}, as with a skip pattern. "
                "Correlations that are estimated pair by pair are then biased, mostly toward 0. "
                "Leave such columns out, or fit by method='ml' with ordinal=False."
            )
        if not (self.is_repaired and is_repair_used):
            return
        least = np.linalg.eigvalsh(self.pairwise)[0]
        # Singular is no fault of the estimates: there are few rows, or a column is repeated.
        if least < -DOUBLE_ROUND_OFF * self.pairwise.size:
            change = np.abs(self.correlation - self.pairwise).max()
            warn(
                "The correlations, estimated pair by pair, were not positive definite "
                f"(smallest eigenvalue {least:.2g}), and were repaired; the largest change is "
                f"{change:.2g}. Rare levels, many holes or few rows cause this."
            )


def warn_of_unseen(pairs: Array, names: Names, fate: str) -> None:
    """`pairs` holds (m, 2) positions in the table, and `fate` says what becomes of them."""
    if len(pairs):
        warn(
            f"Some pairs of columns are never observed together ({len(pairs)} in all, such as "
            f"{describe_columns(pairs[0], names)}). {fate}"
        )


def estimate_latent(table: Table, ordinal: Array) -> Latent:
    """Polychoric, polyserial and Pearson correlations, each from the rows that observe its pair.

    `ordinal` holds positions in the table. Thresholds come from all of a column's cells.
    """
    varying = table.columns.varying
    places = np.flatnonzero(np.isin(varying, ordinal))
    levels = find_levels(table, varying[places])
    features = Features.of(table, dict(zip(places.tolist(), levels, strict=True)))
    presence = features.presence()
    continuous = features.continuous
    values, kept, scales = features.latent_values()
    overlaps = presence.T @ features.products @ presence
    sums = values.T @ features.products
    # To first order in a correlation, this is its estimate.
    pairwise = sums @ values / np.where(overlaps > 0, overlaps, 1) / outer(kept)
    information = np.zeros_like(pairwise)

    if len(continuous):
        block = np.ix_(continuous, continuous)
        pairwise[block] = features.pearson()
        information[block] = overlaps[block] / (1 + NOISE_FLOOR - pairwise[block] ** 2) ** 2
    cross_tables = list(features.cross_tables(scales))
    for each in cross_tables:
        i, j = each.first, each.second
        pairwise[i, j], information[i, j] = each.fit(pairwise[i, j])
        pairwise[j, i], information[j, i] = pairwise[i, j], information[i, j]
    if len(continuous) and scales:
        block, mirror = np.ix_(places, continuous), np.ix_(continuous, places)
        pairwise[block], information[block] = _polyserial(
            table, scales, continuous, pairwise[block]
        )
        pairwise[mirror], information[mirror] = pairwise[block].T, information[block].T
    np.fill_diagonal(pairwise, 1)
    return Latent(
        correlation=_repaired(pairwise),
        pairwise=pairwise,
        overlaps=overlaps,
        variances=1 / np.maximum(information, LEAST_INFORMATION),
        kept_shares=kept,
        scales=scales,
        cross_tables=cross_tables,
        varying=varying,
        selection=_selection(sums @ presence / np.sqrt(kept)[:, None], overlaps, kept),
    )


def _selection(sums: Array, overlaps: Array, kept: Array) -> Array:
    """From each standardised column's sums over the rows that observe each other column."""
    counts = overlaps.diagonal()[:, None]
    skipped = counts - overlaps
    is_clear = sums**2 * counts > _SELECTING_ERRORS**2 * overlaps * skipped
    # A rare flag keeps little of its latent variance, and its mean needs more rows to be normal.
    is_clear &= np.minimum(overlaps, skipped) * kept[:, None] >= _FEWEST_SELECTED
    shifts = np.divide(np.abs(sums), overlaps, out=np.zeros_like(sums), where=is_clear)
    if shifts.max(initial=0) < _SELECTING_SHIFT:
        return np.zeros(0, np.intp)
    return np.array(np.unravel_index(shifts.argmax(), shifts.shape))


def _repaired(correlation: Array) -> Array:
    """The matrix itself if it is positive definite; else with its low eigenvalues raised."""
    try:
        np.linalg.cholesky(correlation - NOISE_FLOOR / 2 * np.eye(len(correlation)))
    except np.linalg.LinAlgError:
        raised = with_eigenvalues_raised(correlation, NOISE_FLOOR)
        correlation = raised / outer(np.sqrt(raised.diagonal()))
        np.fill_diagonal(correlation, 1)
    return correlation


def _polyserial(
    table: Table, scales: dict[int, Scale], continuous: Array, start: Array
) -> tuple[Array, Array]:
    """The (ordinal, continuous) correlations, and their information."""
    columns, information = table.columns, np.zeros(start.size)

    def derivatives(rho: Array, active: Array) -> tuple[Array, Array]:
        ordinals, others = np.divmod(active, len(continuous))

        def of_chunk(X: Array, weights: Array) -> Sums:
            cells = cells_by_place(columns, continuous, X)
            sums = np.zeros((2, len(rho)))
            for index, (j, scale) in enumerate(scales.items()):
                at = ordinals == index
                pairs = Polyserial(scale, cells[j], cells[continuous[others[at]]], rho[at])
                sums[:, at] = pairs.scores @ weights, pairs.curvatures() @ weights
            return tuple(sums)

        slopes, information[active] = table.reduce(of_chunk, add)
        return slopes, information[active]

    found = maximise(derivatives, start.ravel())
    return found.reshape(start.shape), information.reshape(start.shape)
