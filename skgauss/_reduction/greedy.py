"""Greedy merging, one pair at a time, from a table of all pairs' costs.

It gives each original component's group, numbered in order of first appearance.
"""

from collections.abc import Callable

import numpy as np

from .._kernels.components import Components
from .._kernels.dense import Dense
from .._kernels.layout import slices
from .._support.types import Array
from .merging import Measure, Stack, spread


def merge_exactly(components: Components[Dense], n_groups: int, measure: Measure = spread) -> Array:
    """Merge the cheapest pair until `n_groups` remain. The default cost is Runnalls'."""
    stack = Stack.of(components)
    table, own = cost_table(stack, measure)

    def merge(kept: int, gone: int, last: int) -> Array:
        stack.merge(kept, gone)
        stack.numbers[:, gone], own[gone] = stack.numbers[:, last], own[last]
        measures = measure(stack[kept : kept + 1], stack[:last])
        own[kept] = measures[kept] / 2
        return measures - own[:last] - own[kept]

    return merge_cheapest(table, n_groups, merge)


def merge_roughly(components: Components[Dense], n_groups: int) -> Array:
    """Merge by Runnalls' cost, inferring a merge's costs from its parts' by Ward's rule.

    The rule is exact for sums of squares, and close while each group has few members. It needs no
    further determinants, which are most of the work in many dimensions.
    """
    stack = Stack.of(components)
    table, weights = cost_table(stack, spread)[0], stack.weights

    def merge(kept: int, gone: int, last: int) -> Array:
        ours, theirs, others = weights[kept], weights[gone], weights[: last + 1]
        costs = (others + ours) * table[kept, : last + 1]
        costs += (others + theirs) * table[gone, : last + 1] - others * table[kept, gone]
        costs /= others + (ours + theirs)
        weights[kept] += theirs
        weights[gone], costs[gone] = weights[last], costs[last]
        return costs[:last]

    return merge_cheapest(table, n_groups, merge)


def cost_table(stack: Stack, measure: Measure) -> tuple[Array, Array]:
    """Each pair's cost, and half each component's measure with itself."""
    size = len(stack)
    table, places = np.empty((size, size)), np.arange(size)
    for rows in slices(size, size):
        first, second = np.nonzero(places[rows, None] <= places)
        first += rows.start
        table[first, second] = table[second, first] = stack.pairwise(measure, first, second)
    own = table.diagonal() / 2
    for rows in slices(size, size):
        table[rows] -= own[rows, None] + own
    return table, own


def merge_cheapest(table: Array, n_groups: int, merge: Callable[[int, int, int], Array]) -> Array:
    """`merge(kept, gone, last)` joins two, moves `last` to `gone`, and gives the costs of `kept`.

    Moving the last component keeps the live ones contiguous.
    """
    members = [[each] for each in range(len(table))]
    table.flat[:: len(table) + 1] = np.inf
    # A lower bound on each row's least cost, made exact only when that row comes to the front.
    bounds = table.min(axis=1)
    for last in reversed(range(n_groups, len(table))):
        while True:
            row = int(bounds.argmin())
            partner = int(table[row, : last + 1].argmin())
            if table[row, partner] <= bounds[row]:
                break
            bounds[row] = table[row, partner]
        kept, gone = sorted((row, partner))
        members[kept] += members[gone]
        members[gone] = members[last]
        members.pop()
        if last == n_groups:
            break
        costs = merge(kept, gone, last)
        table[gone, :last] = table[:last, gone] = table[last, :last]
        table[gone, gone] = costs[kept] = np.inf
        table[kept, :last] = table[:last, kept] = costs
        bounds[gone] = bounds[last]
        bounds = np.minimum(bounds[:last], costs)
        bounds[kept] = -np.inf
    groups = [0] * len(table)
    for number, group in enumerate(sorted(members, key=min)):
        for member in group:
            groups[member] = number
    return np.array(groups)
