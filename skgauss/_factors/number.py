"""Choosing the number of factors: by a penalised fit, parallel analysis or partial correlations."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from .._em.loop import Control
from .._kernels.linalg import diagonals, outer
from .._support.parameters import fitting_generator
from .._support.types import Array, Seed
from .fit import height_reached
from .latent import Latent
from .minres import fit_minres
from .model import NOISE_FLOOR, most_identifiable, n_parameters
from .polychoric import LEAST_INFORMATION
from .problem import Problem

RULES = ("bic", "parallel", "map")

# Fits that are only compared stop once a step gains this share of one factor's penalty.
_COMPARISON_PRECISION = 1e-2
# Leading eigenvalues looked at first; the number doubles while all of them stand out.
_FIRST_EIGENVALUES = 24
# Horn's threshold is this quantile of this many random tables.
_CHANCE_QUANTILE = 0.95
_CHANCE_TABLES = 100
# Passes of subspace iteration that settle eigenvalues well enough to compare with chance.
_SPECTRUM_PASSES = 5


def by_rule(rule: str, problem: Problem, control: Control, random_state: Seed = None) -> int:
    if rule == "bic":
        return by_bic(problem, control)
    if rule == "map":
        return by_minimum_average_partial(problem)
    return by_parallel_analysis(problem, fitting_generator(random_state))


def by_minimum_average_partial(problem: Problem) -> int:
    """Velicer's rule: remove principal components while the partial correlations shrink."""
    most = _most_factors(problem)
    if most == 1:
        return 1
    rest = problem.matrix().copy()
    averages: list[float] = []
    values, vectors = np.linalg.eigh(rest)
    for value, vector in zip(values[::-1][:most], vectors.T[::-1], strict=False):
        rest -= value * outer(vector)
        precisions = 1 / np.maximum(rest.diagonal(), NOISE_FLOOR)
        # A column that the components have used up has no partial correlations.
        if averages and rest.diagonal().min() < NOISE_FLOOR:
            break
        averages.append(precisions @ rest**2 @ precisions)
    return int(np.argmin(averages)) + 1


def by_parallel_analysis(problem: Problem, rng: np.random.Generator) -> int:
    n_rows = problem.chance_rows()
    return _count_above(
        problem, lambda count: chance_eigenvalues(problem, n_rows, count, rng), _SPECTRUM_PASSES
    )


def scree(problem: Problem, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The leading eigenvalues, and the thresholds that parallel analysis holds them to."""
    values, _ = problem.principal_axes(min(count, problem.n_columns), _SPECTRUM_PASSES)
    return values, chance_eigenvalues(problem, problem.chance_rows(), len(values), rng)


def chance_eigenvalues(
    problem: Problem, n_rows: float, count: int, rng: np.random.Generator
) -> Array:
    """What independent columns reach. They are drawn from their known laws, with no table."""
    freedom = max(round(n_rows) - 1, 1)
    if problem.latent is not None:
        values = _chance_latent_eigenvalues(problem.latent, rng)
    elif problem.is_narrow:
        values = _chance_narrow_eigenvalues(problem.n_columns, freedom, rng)
    else:
        values = _chance_wide_eigenvalues(problem.n_columns, freedom, count, rng)
    return np.quantile(values[:, :count], _CHANCE_QUANTILE, axis=0)


def _chance_narrow_eigenvalues(size: int, freedom: int, rng: np.random.Generator) -> Array:
    """By Bartlett's decomposition of a Wishart matrix."""
    rank = min(size, freedom)
    roots = np.tril(rng.standard_normal((_CHANCE_TABLES, size, rank)), -1)
    steps = np.arange(rank)
    roots[:, steps, steps] = np.sqrt(rng.chisquare(freedom - steps, (_CHANCE_TABLES, rank)))
    products = roots @ roots.mT
    return np.linalg.eigvalsh(products / outer(np.sqrt(diagonals(products))))[:, ::-1]


def _chance_wide_eigenvalues(
    size: int, freedom: int, count: int, rng: np.random.Generator
) -> Array:
    """A Gaussian matrix has the singular values of a bidiagonal one with χ entries."""
    rank = min(size, freedom)
    wanted = max(rank - count, 0), rank - 1
    values = np.zeros((_CHANCE_TABLES, count))
    for table in values:
        main = rng.chisquare(max(size, freedom) - np.arange(rank))
        beside = rng.chisquare(np.arange(rank - 1, 0, -1))
        diagonal = main + np.concatenate([[0], beside])
        leading = eigvalsh_tridiagonal(diagonal, np.sqrt(main[:-1] * beside), "i", wanted)
        # With this many columns, scaling the trace does as well as scaling each variance.
        table[: len(leading)] = leading[::-1] * size / diagonal.sum()
    return values


def _chance_latent_eigenvalues(latent: Latent, rng: np.random.Generator) -> Array:
    """Between independent columns the estimates are uncorrelated, and noisier for coarser ones."""
    information = np.maximum(latent.overlaps * outer(latent.kept_shares), LEAST_INFORMATION)
    deviations = np.tril((latent.overlaps > 0) / np.sqrt(information), -1)
    # Only the lower triangle is read.
    draws = (deviations * rng.standard_normal(deviations.shape) for _ in range(_CHANCE_TABLES))
    return 1 + np.array([np.linalg.eigvalsh(draw)[::-1] for draw in draws])


def _log_likelihood(problem: Problem, count: int, control: Control, goal: float) -> float:
    """Of the best model with `count` factors, up to a constant. Below `goal` it may be too low."""
    latent, n_samples = problem.latent, problem.n_samples
    if latent is None:
        return n_samples * height_reached(problem, count, control, goal / n_samples)
    # Latent correlations are not those of any rows, so the likelihood is that of the estimates:
    # normal about the model's, with variances taken as a product of one number for each column.
    is_pair = (latent.overlaps > 0) & ~np.eye(problem.n_columns, dtype=bool)
    sums = (latent.variances * is_pair).sum(axis=1)
    typical = (sums + 1 / n_samples) / np.maximum(is_pair.sum(axis=1), 1)
    weights = (typical.mean() / typical**2) ** 0.25 / (2 * n_samples) ** 0.25
    return n_samples * fit_minres(problem, count, control, weights=weights)[1].objectives[-1]


def _most_factors(problem: Problem) -> int:
    # As the factors near the number of rows they fit them exactly, and the likelihood runs away.
    return max(min(most_identifiable(problem.n_columns), int(problem.n_samples + 1e-9) // 3), 1)


def _count_above(
    problem: Problem, thresholds: Callable[[int], Array | float], n_passes: int
) -> int:
    """How many leading eigenvalues in a row exceed their thresholds, but at least 1."""
    most = _most_factors(problem)
    if most == 1:
        return 1
    count = min(_FIRST_EIGENVALUES, most)
    while True:
        is_above = problem.principal_axes(count, n_passes)[0] > thresholds(count)
        if not is_above.all():
            return max(int(is_above.argmin()), 1)
        if count == most:
            return most
        count = min(2 * count, most)


def by_bic(problem: Problem, control: Control) -> int:
    """Search outward from the number of eigenvalues that noise would not reach."""
    n_samples, most = problem.n_samples, _most_factors(problem)
    if most == 1:
        return 1

    def penalty(count: int) -> float:
        return float(np.log(n_samples)) / 2 * n_parameters(problem.n_columns, count)

    rough = control.loosened(_COMPARISON_PRECISION * (penalty(1) - penalty(0)) / n_samples)
    best = _count_above(problem, lambda _: problem.noise_edge, 2)
    merit = _log_likelihood(problem, best, rough, -np.inf) - penalty(best)
    tried = {best}
    # Narrow tables have local optima, so the search looks past one dip.
    steps = [1, -1, 2] if problem.is_narrow else [1, -1]
    queue = steps
    while queue:
        step, *queue = queue
        count = best + step
        if count in tried or not 1 <= count <= most:
            continue
        tried.add(count)
        found = _log_likelihood(problem, count, rough, merit + penalty(count)) - penalty(count)
        if found > merit:
            best, merit = count, found
            queue = [2 * step, *steps]
    return best
