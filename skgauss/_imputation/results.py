"""Reading fitted models, such as statsmodels' results, without importing their library."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._algebra.checks import finite_array
from .._support.names import abridged, checked_names, positions
from .._support.types import Array, Names


@dataclass(frozen=True)
class Analyses:
    """One analysis of each of m tables, with its q terms in one order."""

    estimates: Array  # (m, q)
    covariances: Array  # (m, q, q)
    names: Names
    df_complete: float | None


def read_results(results: Any) -> Analyses:
    """Match the results' terms by name, in the order of the first."""
    results = list(results) if isinstance(results, Iterable) else [results]
    for result in results:
        if not (hasattr(result, "params") and hasattr(result, "cov_params")):
            raise TypeError(
                "pool needs estimates and their variances, or a list of fitted results with params "
                f"and cov_params(); got no variances, and a {type(result).__name__}."
            )
    if len(results) < 2:
        raise ValueError("pool needs results from at least 2 imputations.")
    terms = [_terms(result, index) for index, result in enumerate(results)]
    first_estimate, _, first_names = terms[0]
    estimates, covariances = [], []
    for index, (estimate, covariance, names) in enumerate(terms):
        if len(estimate) != len(first_estimate) or set(names or ()) != set(first_names or ()):
            raise ValueError(
                f"Results 0 and {index} have different terms: "
                f"{_difference(first_names, len(first_estimate), names, len(estimate))}. Fit the "
                "same model to each table, with the same levels of each category."
            )
        if names != first_names:
            order = positions(first_names or (), names, len(estimate))
            estimate = estimate[order]
            covariance = covariance[np.ix_(order, order)]
        estimates.append(estimate)
        covariances.append(covariance)
    residual: list[Any] = [getattr(result, "df_resid", None) for result in results]
    df_complete = None if None in residual else float(min(residual))
    return Analyses(np.array(estimates), np.array(covariances), first_names, df_complete)


def _terms(result: Any, index: int) -> tuple[Array, Array, Names]:
    # statsmodels builds these anew whenever they are asked for.
    params, given = result.params, result.cov_params()
    values = _cells(params)
    # A multinomial model has a column of terms for each outcome, and covariances in that order.
    estimate = finite_array(values.ravel(order="F"), f"params of result {index}")
    covariance = np.atleast_2d(finite_array(_cells(given), f"cov_params() of result {index}"))
    if covariance.shape != (len(estimate),) * 2:
        raise ValueError(
            f"Result {index} has {len(estimate)} params, but its cov_params() has shape "
            f"{covariance.shape}."
        )
    names, covariance_names = _labels(params), _labels(given)
    if values.ndim > 1:
        names = covariance_names
    elif names and names != covariance_names and set(names) == set(covariance_names or ()):
        order = positions(names, covariance_names, len(names))
        covariance = covariance[np.ix_(order, order)]
    if names is None:
        # Fitted to arrays, statsmodels keeps the names on the model.
        known = getattr(getattr(result, "model", None), "exog_names", None)
        names = tuple(map(str, known)) if known and len(known) == len(estimate) else None
    return estimate, covariance, checked_names(names, len(estimate))


def _cells(values: Any) -> Array:
    # NumPy's own conversion of a pandas object is several times slower.
    return np.asarray(values.to_numpy() if hasattr(values, "to_numpy") else values)


def _labels(values: Any) -> Names:
    index = getattr(values, "index", None)
    # A list's `index` is a method.
    if index is None or callable(index):
        return None
    labels = index.tolist() if hasattr(index, "tolist") else index
    return tuple(
        ": ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in labels
    )


def _difference(names: Names, size: int, other_names: Names, other_size: int) -> str:
    if names is None and other_names is None:
        return f"{size} in one and {other_size} in the other"
    if names is None or other_names is None:
        return "only one of them has names"
    lone = sorted(set(names) ^ set(other_names))
    return f"only one has {', '.join(abridged(list(map(repr, lone))))}"
