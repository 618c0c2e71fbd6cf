"""`reduce_mixture`: the choice of method, and of the count that meets a tolerance."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache

import numpy as np

from .._algebra.density import Density, components_of, density_of
from .._algebra.divergence import Divergence
from .._algebra.mixture import Mixture
from .._kernels.components import Components, as_dense
from .._kernels.covariance import Covariance
from .._kernels.dense import Dense
from .._support.parameters import check_count, check_number, check_option, check_seed, generator
from .._support.types import Seed
from .bordered import merge_by_runnalls
from .greedy import merge_exactly
from .ise import minimise_ise
from .merging import merged_groups, separation
from .refine import minimise_kl

METHODS = ("kl", "runnalls", "ise", "similarity", "prune")
# The methods that compare all pairs take up to this many components, a table of 0.75 GiB.
_MOST_FOR_ALL_PAIRS = 10_000
# "ise" holds a covariance for each pair of an original and a reduced component.
_MOST_ISE_NUMBERS = 2**25
# Draws for an estimate of KL: the most, unless the original's densities there would be too many.
_FEWEST_DRAWS, _MOST_DRAWS = 2_000, 20_000
_MOST_DENSITIES = 10_000_000


def reduce_mixture(
    m: Mixture,
    n_components: int | None = None,
    method: str = "kl",
    random_state: Seed = None,
    *,
    max_kl: float | None = None,
    n_moves: int = 0,
    min_weight: float = 0,
) -> Mixture:
    """Approximate a mixture by one with fewer components.

    Parameters
    ----------
    m : Mixture
        The mixture. Its `log_mass` and names are kept.
    n_components : int, optional
        The number of components wanted. A mixture with no more is returned as it is.
    method : {"kl", "runnalls", "ise", "similarity", "prune"}, default="kl"
        ``"kl"`` merges greedily, then lowers KL(m ‖ reduced) by EM, and takes any size.
        ``"runnalls"`` merges the pair with the least bound on KL, one at a time.
        ``"similarity"`` merges the most similar pair, whatever its weights. These three keep the
        overall mean and covariance. ``"ise"`` minimises the integrated squared error, and
        ``"prune"`` keeps the heaviest components. ``"runnalls"``, ``"similarity"`` and ``"ise"``
        take up to 10,000 components.
    random_state : int, RandomState or Generator, optional
        Seeds the points that ``"kl"`` and `max_kl` use. By default the seed is fixed.
    max_kl : float, optional
        In place of `n_components`: use the fewest components whose estimated KL(m ‖ reduced), in
        nats, is within this by two standard errors.
    n_moves : int, default=0
        Split-and-merge moves for ``"kl"`` to try. Each takes about as long as the refinement, and
        is kept only if it helps.
    min_weight : float, default=0
        First drop the components with a smaller share of the weight, though never the heaviest.
        The rest take up their mass, and stand for `m` in all that follows. It may be given
        without `n_components` or `max_kl`.

    Returns
    -------
    Mixture

    Examples
    --------
    >>> from skgauss import Mixture, reduce_mixture
    >>> m = Mixture([1, 1, 1, 1, 1, 5], [-0.2, -0.1, 0, 0.1, 0.2, 5], [1] * 6)
    >>> small = reduce_mixture(m, 2, method="runnalls")
    >>> small.weights.round(2), small.covariances.ravel().round(2)
    (array([0.5, 0.5]), array([1.02, 1.  ]))
    >>> len(reduce_mixture(m, max_kl=0.01))
    2
    """
    if not isinstance(m, Density):
        raise TypeError(
            f"m must be a Mixture; got {type(m).__name__}. from_sklearn converts a fitted model."
        )
    check_number("min_weight", min_weight, most=1)
    whole = original = components_of(m)
    if min_weight and n_components is None and max_kl is None:
        n_components = len(whole)
    check_reduction(n_components, method, max_kl, n_moves)
    if min_weight:
        is_kept = whole.weights >= min(min_weight, whole.weights.max())
        original = whole if is_kept.all() else whole.take_components(np.flatnonzero(is_kept))
    seed = _seed_of(random_state)

    def reduced_to(count: int) -> Components[Covariance]:
        return (
            original if count >= len(original) else _reduce(original, count, method, n_moves, seed)
        )

    if n_components is not None:
        reduced = reduced_to(n_components)
    elif max_kl:
        reduced = _within(max_kl, original, reduced_to, np.random.default_rng(seed + 1))
    else:
        reduced = original
    return m if reduced is whole else density_of(Mixture, reduced, m.names, m.log_mass)


def check_reduction(
    n_components: int | None, method: str, max_kl: float | None, n_moves: int
) -> None:
    check_count("n_components", n_components, [None])
    check_option("method", method, METHODS)
    check_number("max_kl", max_kl, [None])
    check_count("n_moves", n_moves, least=0)
    if (n_components is None) == (max_kl is None):
        raise ValueError(
            "Give exactly one of n_components and max_kl. To reduce to a tolerance, pass "
            "n_components=None with max_kl."
        )


def divergence_from(original: Components[Covariance], rng: np.random.Generator) -> Divergence:
    """A function that estimates KL(original ‖ other) and its standard error, on fixed draws."""
    n_draws = int(np.clip(_MOST_DENSITIES // len(original), _FEWEST_DRAWS, _MOST_DRAWS))
    return Divergence(original, n_draws, rng)


def _seed_of(random_state: Seed) -> int:
    """An integer needs no generator, which is slow to make beside a filter's reduction."""
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int(generator(random_state).integers(2**63))
    check_seed(random_state)
    return int(random_state or 0)


def _within(
    max_kl: float,
    original: Components[Covariance],
    reduced_to: Callable[[int], Components[Covariance]],
    rng: np.random.Generator,
) -> Components[Covariance]:
    """The smallest reduction that is within `max_kl` by two standard errors."""
    estimate = divergence_from(original, rng)
    reduced_to = cache(reduced_to)

    def is_enough(count: int) -> bool:
        value, error = estimate(reduced_to(count))
        return value + 2 * error < max_kl

    # Double, then bisect, so that small answers never pay for large reductions.
    high, most = 1, len(original)
    while high < most and not is_enough(high):
        high *= 2
    fewest = bisect_left(range(most), True, high // 2 + 1, min(high, most), key=is_enough)
    return reduced_to(fewest)


def _reduce(
    original: Components[Covariance], count: int, method: str, n_moves: int, seed: int
) -> Components[Covariance]:
    if method == "prune":
        heaviest = np.argsort(-original.log_weights, kind="stable")[:count]
        return original.take_components(np.sort(heaviest))
    if method != "kl":
        _require_all_pairs(original, count, method)
    # Columns that are alike in every component are set aside, so that they stay exactly so.
    columns = original.linked_columns if len(original.linked_columns) else np.arange(1)
    part = as_dense(original.take_columns(columns))
    if method == "kl":
        rng = np.random.default_rng(seed)
        reduced = _in_standard_units(part, lambda m: minimise_kl(m, count, n_moves, rng))
    elif method == "ise":
        reduced = _in_standard_units(part, lambda m: minimise_ise(m, count))
    elif method == "runnalls":
        reduced = merged_groups(part, merge_by_runnalls(part, count))
    else:
        reduced = merged_groups(part, merge_exactly(part, count, separation))
    return reduced.widened(columns, original.means[0], original.covariance.variances[0])


def _in_standard_units(
    m: Components[Dense], fit: Callable[[Components[Dense]], Components[Dense]]
) -> Components[Dense]:
    scales = np.sqrt(m.overall_variances())
    return fit(m.standardised(m.mean, scales)).in_units(m.mean, scales)


def _require_all_pairs(original: Components[Covariance], count: int, method: str) -> None:
    size = len(original)
    ise_numbers = (size + count) * count * original.n_columns**2 if method == "ise" else 0
    if size > _MOST_FOR_ALL_PAIRS or ise_numbers > _MOST_ISE_NUMBERS:
        raise ValueError(
            f"Too large: method={method!r} compares all pairs of components, and cannot hold "
            f"{size:,} of them in {original.n_columns} dimensions. Use the default, method='kl', "
            "which takes any number."
        )
