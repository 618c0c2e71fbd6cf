"""`compare_factors`: the fit of each number of factors, side by side."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from sklearn.base import clone

from .._factors.glance import line_of_rules
from .._factors.problem import Problem
from .._support.parameters import check_count
from .._support.report import Report
from .._support.types import TableLike
from .factor_analysis import FactorAnalysisEM


def compare_factors(
    model: FactorAnalysisEM,
    X: TableLike,
    n_components: int | Iterable[int],
    sample_weight: Any = None,
) -> Report:
    """Fit each number of factors, and report its fit and the rules that would choose it.

    Parameters
    ----------
    model : FactorAnalysisEM
        Gives the other parameters. It need not be fitted, and is left as it is.
    X : array-like of shape (n_samples, n_features)
    n_components : int or iterable of int
        The numbers to compare. One number stands for all from 1 up to it.
    sample_weight : array-like of shape (n_samples,), optional

    Returns
    -------
    Report
        A row for each number: ``chi2``, ``df``, ``p_value``, ``rmsea``, ``cfi``, ``tli``, ``srmr``,
        ``bic``, ``explained`` (the share of the variance) and ``chosen_by``. The statistic and the
        indices are the scaled and robust ones of `FactorAnalysisEM.fit_statistics`, which for
        complete, unweighted rows are the plain ones. A note gives each rule's choice.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from skgauss import FactorAnalysisEM, compare_factors
    >>> compare_factors(FactorAnalysisEM(), load_wine().data, 3)["df"]
    array([65, 53, 42])
    """
    if not isinstance(model, FactorAnalysisEM):
        raise TypeError(f"model must be a FactorAnalysisEM; got {type(model).__name__}.")
    counts = _read_counts(n_components)
    # A rotation changes no figure here, and a target suits only one number of factors.
    unrotated = clone(model).set_params(n_components=1, rotation=None, rotation_kwargs=None)
    unrotated._check_parameters()
    table = unrotated._read_first(X, sample_weight)
    unrotated._check_cells(table)
    fits = [clone(unrotated).set_params(n_components=count).fit(table) for count in counts]
    observed = fits[0]._observed(table)
    rows = [fit._statistics(fit._against(observed, table.columns), table.columns) for fit in fits]
    choices = fits[0]._choices(Problem.of_table(table, fits[0]._ordinal_positions))
    sources = {"chi2": "chi2_scaled", "df": "df", "p_value": "p_value"}
    sources |= {name: f"{name}_robust" for name in ("rmsea", "cfi", "tli")}
    sources |= {"srmr": "srmr", "bic": "bic"}
    columns = {name: [row[source] for row in rows] for name, source in sources.items()}
    columns["explained"] = [fit.explained_variance_ratio_.sum() for fit in fits]
    columns["chosen_by"] = [
        ", ".join(rule for rule in choices if choices[rule] == count) for count in counts
    ]
    note = f"The rules choose: {line_of_rules(choices)}."
    return Report("Fit by number of factors", counts, columns, [note])


def _read_counts(n_components: Any) -> list[int]:
    if isinstance(n_components, Integral | str) or not isinstance(n_components, Iterable):
        check_count("n_components", n_components)
        return list(range(1, int(n_components) + 1))
    counts = list(n_components)
    if not counts:
        raise ValueError("n_components is empty; give the numbers to compare, such as range(1, 9).")
    for count in counts:
        check_count("Each of n_components", count)
    return counts
