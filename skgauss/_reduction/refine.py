"""Lowering KL(original ‖ reduced) by EM on points of the original."""

from collections.abc import Callable
from math import ceil, floor, log2

import numpy as np

from .._em.loop import Control, Run
from .._em.maximisation import fit_dense
from .._em.priors import TargetPrior
from .._kernels.components import Components, dense_components
from .._kernels.definite import kept_definite
from .._kernels.dense import Dense
from .._kernels.linalg import outer
from .._support.leads import is_clear_lead
from .._support.types import Array
from .._tables.rows import Rows
from .bordered import FEW_COMPONENTS, fit_bordered, merge_by_runnalls, suits_bordered
from .greedy import cost_table
from .merging import Stack, merged_groups, spread
from .points import matched_points
from .rounds import merge_in_rounds

# More than this many are first merged in rounds, since the exact method takes their square.
_MOST_MERGED_EXACTLY = 1024
# Points for each parameter of the reduced mixture. Below the least, EM would only fit their noise.
_POINTS_PER_PARAMETER = 24
_FEWEST_POINTS_PER_PARAMETER = 6
_FEWEST_POINTS, _MOST_POINTS = 2**9, 2**17
_MOST_POINT_NUMBERS = 2**20
# EM stops at this gain in nats a step, or after this many steps, or this many densities in all.
_TOL = 3e-4
_FEWEST_STEPS, _MOST_STEPS = 3, 18
_MOST_DENSITIES = 3e7
# A lighter group means that merging has lost next to nothing, and it could not be sampled.
_LIGHTEST_GROUP = 1e-10
# A move splits a component this many of its standard deviations each way.
_SPLIT_DISTANCE = 0.7
_NO_PRIOR = TargetPrior(0.0, np.zeros(()))


def minimise_kl(
    original: Components[Dense], count: int, n_moves: int, rng: np.random.Generator
) -> Components[Dense]:
    """Merge greedily and refine."""
    if count == 1:
        return merged_groups(original, np.zeros(len(original), dtype=np.intp))
    rough, fewer = np.arange(len(original)), original
    if len(original) > _MOST_MERGED_EXACTLY:
        rough = merge_in_rounds(original, max(count, _MOST_MERGED_EXACTLY))
        fewer = merged_groups(original, rough)
    n_points = _count_points(count, original.n_columns, n_moves)
    if n_points and len(fewer) > max(count, FEW_COMPONENTS):
        groups = merge_in_rounds(fewer, count)[rough]
        merged = merged_groups(original, groups)
        if refined := _refined(original, groups, merged, n_points, n_moves, rng):
            return refined
    # Where refinement has nothing to add, the merging decides the result, so it is done exactly.
    groups = merge_by_runnalls(fewer, count)[rough] if len(fewer) > count else rough
    merged = merged_groups(original, groups)
    return _refined(original, groups, merged, n_points, n_moves, rng) or merged


def _count_points(n_components: int, n_columns: int, n_moves: int) -> int:
    """A power of 2, or 0 where there is no room for enough."""
    n_parameters = n_components * (n_columns + 1) * (n_columns + 2) // 2
    # Moves choose among many fits, so they need more points to tell a gain from luck.
    wanted = _POINTS_PER_PARAMETER * n_parameters * (4 if n_moves else 1)
    most = min(_MOST_POINTS, _MOST_POINT_NUMBERS / n_columns)
    n_points = 1 << min(ceil(log2(max(wanted, _FEWEST_POINTS))), floor(log2(most)))
    return n_points if n_points >= _FEWEST_POINTS_PER_PARAMETER * n_parameters else 0


def _refined(
    original: Components[Dense],
    groups: Array,
    merged: Components[Dense],
    n_points: int,
    n_moves: int,
    rng: np.random.Generator,
) -> Components[Dense] | None:
    """An improvement on the merged groups, if fresh points confirm one."""
    if not n_points or merged.weights.min() < _LIGHTEST_GROUP:
        return None
    points, weights = matched_points(original, groups, merged, n_points, rng)
    # EM's variance floor is absolute, so its unit is a component's width. The whole mixture's
    # would be set by a single far component.
    widths = np.sqrt(merged.weights @ merged.covariance.variances)
    affordable = int(_MOST_DENSITIES / (n_points * len(merged)))
    control = Control(_TOL, min(max(affordable, _FEWEST_STEPS), _MOST_STEPS))
    fit = _fitter(points / widths, weights, len(merged), control)
    best, run = fit(merged.in_units(0, 1 / widths))
    for _ in range(n_moves):
        moved, moved_run = fit(_split_and_merge(best, rng))
        if moved_run.objectives[-1] > run.objectives[-1]:
            best, run = moved, moved_run
    best = _with_moments_of(merged, best.in_units(0, widths))

    points, weights = matched_points(original, groups, merged, n_points // 2, rng)
    gains = best.log_density(points) - merged.log_density(points)
    return best if is_clear_lead(gains, weights) else None


def _fitter(
    points: Array, weights: Array, n_groups: int, control: Control
) -> Callable[[Components[Dense]], tuple[Components[Dense], Run]]:
    """EM on these points, as a function of its start."""
    if suits_bordered(points, n_groups):
        return lambda start: fit_bordered(points, weights, start, control)
    rows = Rows.in_memory(points, weights)
    return lambda start: fit_dense(rows, start, _NO_PRIOR, control)


def _split_and_merge(current: Components[Dense], rng: np.random.Generator) -> Components[Dense]:
    """Merge a cheap pair, and spend the component so freed on splitting a heavy one."""
    stack = Stack.of(current)
    first, second = np.triu_indices(len(stack), 1)
    costs = cost_table(stack, spread)[0][first, second]
    # As many pairs are tried as there are components, so about each one's nearest.
    pair = rng.choice(np.argsort(costs)[: len(stack)])
    kept, freed = first[pair], second[pair]
    stack.merge(kept, freed)
    weights, means, matrices = stack.weights, stack.means.T, stack.matrices.T
    weights[freed] = 0
    split = rng.choice(len(weights), p=weights / weights.sum())
    direction = rng.standard_normal(current.n_columns)
    direction *= _SPLIT_DISTANCE / np.linalg.norm(direction)
    step = np.linalg.cholesky(matrices[split]) @ direction
    weights[[split, freed]] = weights[split] / 2
    means[[split, freed]] = means[split] + [step, -step]
    matrices[[split, freed]] = matrices[split] - outer(step)
    return dense_components(weights, means, matrices)


def _with_moments_of(target: Components[Dense], near: Components[Dense]) -> Components[Dense]:
    """EM keeps the overall mean and covariance but for its variance floor; this removes that."""
    overall = kept_definite(np.array([target.overall_covariance(), near.overall_covariance()]))
    matrix = overall.factors[0] @ overall.whiteners[1]
    means = target.mean + (near.means - near.mean) @ matrix.T
    return Components(near.log_weights, means, kept_definite(near.covariance.projected(matrix)))
