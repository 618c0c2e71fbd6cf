"""The default source of a reduction, and EM on the rows for what it is reduced to.

One k-means start often cuts a table in the wrong place, and EM cannot undo that. Several
clusterings, coarse and fine, are wrong in different places. Merging their components brings out
the groups on which they agree, for far less than running EM from each.
"""

from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from .._algebra.density import components_of, density_of
from .._algebra.divergence import Divergence
from .._algebra.mixture import Mixture
from .._em.expectation import expect
from .._em.fitting import ROUGH_TOL, Fit, Restraint, climb, fit_gaussian, require_fitting_room
from .._em.loop import Control
from .._em.priors import predictive_widening
from .._kernels.components import Components, as_dense
from .._kernels.dense import Dense
from .._tables.rows import Rows
from .._tables.sample import Sample
from .greedy import merge_roughly
from .merging import merged_groups
from .reduce import reduce_mixture

# The finest clustering has this many clusters, unless rows are few or columns many.
USUAL_FINEST = 32
_ROWS_PER_CLUSTER = 4
_MOST_NUMBERS = 2**20
# Enough to give the divergence from the source to a few percent.
_DRAWS = 2000


def clustering_sizes(rows: Rows, n_components: int) -> list[int]:
    """The same for every `n_components` up to half the finest, so that a search can share them."""
    usual = min(USUAL_FINEST, _MOST_NUMBERS // rows.n_columns**2)
    finest = min(max(usual, 2 * n_components), round(rows.weight) // _ROWS_PER_CLUSTER)
    require_fitting_room(max(finest, n_components), rows.n_columns)
    if finest <= n_components:
        # There are too few rows for anything finer than the result, so nothing is merged.
        return [n_components]
    return [size for size in (finest // 4, finest // 2, finest) if size]


@dataclass(frozen=True)
class Clusterings:
    """The average of several rough mixtures, with all else that reductions of it have in common."""

    components: Components[Dense]
    # The components merged down by halves, largest first.
    halvings: list[Components[Dense]]
    restraint: Restraint
    divergence: Divergence

    def reduced(
        self, count: int, method: str, n_moves: int, rng: np.random.Generator
    ) -> Components[Dense]:
        """Where the polish starts."""
        if method == "kl" and not n_moves:
            # The halvings have had EM on rows, in place of this method's EM on draws.
            nearest = min((each for each in self.halvings if len(each) >= count), key=len)
            return _merged(self.restraint, nearest, count)
        source = density_of(Mixture, self.components, None)
        return as_dense(components_of(reduce_mixture(source, count, method, rng, n_moves=n_moves)))


def fit_clusterings(
    sample: Sample, sizes: list[int], max_iter: int, seed: int, fewest: int = 1
) -> Clusterings:
    """A clustering of each size, given one EM step. It depends on its arguments alone.

    It can be reduced to any count from `fewest` up.
    """
    rows, rng = sample.rows(), np.random.default_rng(seed)
    restraint = Restraint.of(sample, Control(ROUGH_TOL, max_iter))
    members = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
    _, moments = expect(rows, restraint.clustered(sample, sizes, rng), members)
    components = restraint.maximised(moments)
    halvings = [merge_and_step(rows, restraint, components, sizes[-1])]
    while (count := len(halvings[-1]) // 2) >= fewest:
        halvings.append(merge_and_step(rows, restraint, halvings[-1], count))
    return Clusterings(components, halvings, restraint, Divergence(components, _DRAWS, rng))


def merge_and_step(
    rows: Rows, restraint: Restraint, mixture: Components[Dense], count: int
) -> Components[Dense]:
    """Merge down to `count`, and let one EM step mend the merges before more are built on them."""
    return restraint.maximised(expect(rows, _merged(restraint, mixture, count))[1])


def _merged(restraint: Restraint, mixture: Components[Dense], count: int) -> Components[Dense]:
    """Runnalls' merges, but a discrete column's steps are not taken for gaps between groups."""
    if count >= len(mixture):
        return mixture
    judged = mixture
    if restraint.narrowest is not None:
        # Neighbouring values make one hump from a deviation of half a step: a variance of a quarter
        # of its square, where the least width is a twelfth.
        blurred = mixture.covariance.matrices + 3 * restraint.narrowest
        judged = replace(mixture, covariance=Dense(blurred))
    return merged_groups(mixture, merge_roughly(judged, count))


def polish(
    rows: Rows, sample: Sample, start: Components[Dense], restraint: Restraint, control: Control
) -> Fit:
    """EM on the rows from a reduced mixture, which ends as wide as its errors on new rows."""
    if len(start) == 1:
        return Fit.of(*fit_gaussian(rows, None, control))
    mixture, run, prior = climb(rows, sample, start, restraint, control)
    # The prior's rows count beside a component's own, as do the 3 that give its covariance a mean.
    counts = mixture.weights * rows.weight + prior.strength + 3
    widening = predictive_widening(counts, rows.n_columns)
    matrices = mixture.covariance.matrices * widening[:, None, None]
    return Fit.of(replace(mixture, covariance=Dense(matrices)), run)
