"""Greedy merging of any number of components, many pairs a round.

It gives each original component's group, numbered in order of first appearance.
"""

import numpy as np
from scipy.spatial import KDTree

from .._kernels.components import Components
from .._kernels.dense import Dense
from .._kernels.linalg import factorise
from .._support.types import Array
from .merging import Stack, spread

# A round costs every pair up to this many components, and near neighbours beyond it.
_MOST_FOR_ALL_PAIRS = 100
_NEIGHBOURS = 7
# A k-d tree is no faster than comparing all pairs beyond about this many dimensions.
_MOST_TREE_DIMENSIONS = 8
# A neighbour may be this much farther, relatively, than the true one. That prunes the search.
_TREE_SLACK = 2.0
# A pair may cost this much more, relatively, than the cheapest that either could have had. Rounds
# then merge far more pairs, and the refinement mends the little that is lost.
_MATCH_SLACK = 1.0


def merge_in_rounds(components: Components[Dense], n_groups: int) -> Array:
    """Merge by Runnalls' cost, taking at once the pairs that the exact method would come to."""
    stack = Stack.of(components)
    groups = np.arange(len(stack))
    while (size := len(stack)) > n_groups:
        log_dets = factorise(stack.matrices.copy()).log_determinants
        if size <= _MOST_FOR_ALL_PAIRS:
            first, second = np.divmod(np.flatnonzero(~np.tri(size, dtype=bool)), size)
        else:
            first, second = _neighbours(stack, log_dets)
        own = stack.weights * log_dets
        costs = stack.pairwise(spread, first, second) - own[first] - own[second]
        # The first of a pair is the earlier, so the groups stay in order of appearance.
        first, second = _safe_pairs(first, second, costs, size, size - n_groups)
        stack.merge(first, second)
        is_kept = np.ones(size, dtype=bool)
        is_kept[second] = False
        places = np.cumsum(is_kept) - 1
        places[second] = places[first]
        groups = places[groups]
        stack = stack[np.flatnonzero(is_kept)]
    return groups


def _safe_pairs(
    first: Array, second: Array, costs: Array, size: int, n_merges: int
) -> tuple[Array, Array]:
    """Disjoint pairs, about each other's cheapest, and too cheap to outlast `n_merges` merges."""
    least = _least(first, second, costs, size)
    # A merge uses up at most two components' least costs, so the lowest `n_merges` will all go.
    threshold = np.partition(least, n_merges - 1)[n_merges - 1]
    limits = np.minimum(least + _MATCH_SLACK * np.abs(least), threshold)
    open_pairs = np.flatnonzero(costs <= np.minimum(limits[first], limits[second]))
    # Equal costs would form chains with one mutual pair each, so ties are broken at random.
    if len(open_pairs) > size // 2:
        open_pairs = np.random.default_rng(0).permutation(open_pairs)
    open_pairs = open_pairs[np.argsort(costs[open_pairs], kind="stable")]
    taken = open_pairs[_disjoint(first[open_pairs], second[open_pairs], size)[:n_merges]]
    return first[taken], second[taken]


def _disjoint(first: Array, second: Array, size: int) -> Array:
    """The places of the pairs that are left, if each in turn rules out all that overlap it."""
    chosen: list[Array] = []
    ranks = np.arange(len(first))
    is_free = np.ones(size, dtype=bool)
    while len(ranks):
        ours, theirs = first[ranks], second[ranks]
        best = _least(ours, theirs, ranks.astype(np.float64), size)
        mutual = ranks[(best[ours] == ranks) & (best[theirs] == ranks)]
        chosen.append(mutual)
        is_free[first[mutual]] = is_free[second[mutual]] = False
        ranks = ranks[is_free[ours] & is_free[theirs]]
    return np.sort(np.concatenate(chosen))


def _least(first: Array, second: Array, values: Array, size: int) -> Array:
    """For each component, the least value among the pairs that it is in."""
    least = np.full(size, np.inf)
    np.minimum.at(least, first, values)
    np.minimum.at(least, second, values)
    return least


def _neighbours(stack: Stack, log_dets: Array) -> tuple[Array, Array]:
    """Pairs that are close in their means, measured against a typical component, and in size."""
    size, n_columns = len(stack), stack.n_columns
    to_typical_size = np.exp((np.median(log_dets) - log_dets) / n_columns)
    typical = stack.matrices @ to_typical_size / size
    values, vectors = np.linalg.eigh(typical)
    places = (vectors / np.sqrt(np.maximum(values, values[-1] * 1e-12))).T @ stack.means
    if n_columns > _MOST_TREE_DIMENSIONS:
        places = np.linalg.eigh(np.cov(places))[1][:, -_MOST_TREE_DIMENSIONS:].T @ places
    points = np.vstack([places, log_dets / np.sqrt(2 * n_columns)]).T
    # Identical points would make the search quadratic, and would all choose the same neighbours.
    points += 1e-9 * (1 + np.abs(points)) * np.random.default_rng(0).random(points.shape)
    tree = KDTree(points, balanced_tree=False)
    # Asked in the tree's own order, successive searches stay in cache.
    _, found = tree.query(points[tree.indices], _NEIGHBOURS + 1, eps=_TREE_SLACK)
    own = tree.indices[:, None]
    # A pair that both its members found is listed once.
    codes = np.sort((np.minimum(own, found) * size + np.maximum(own, found))[own != found])
    return np.divmod(codes[np.diff(codes, prepend=-1) > 0], size)
