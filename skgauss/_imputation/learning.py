"""Fitting an `Imputer`: margins, then a model of the coordinates, then the margins' weights."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .._em.fitting import Fit
from .._em.loop import Control
from .._support.types import Array
from .._tables.outliers import all_fences, survey
from .._tables.schema import Schema
from .._tables.table import Table
from .amounts import NumberMargin
from .balancing import balanced
from .committee import Committee
from .imputer import Imputer
from .margins import Margins
from .origins import Origins
from .placing import level_margins
from .relations import OneHot, Relations
from .shapes import number_margins


def learn_imputer(
    table: Table,
    schema: Schema,
    bounds: tuple[Array, Array],
    is_learned: bool,
    fit_model: Callable[[Table, Origins], Fit],
    control: Control,
    rng: np.random.Generator,
) -> tuple[Imputer, Fit]:
    """`fit_model` is given the coordinates. Unless `is_learned`, numbers keep Gaussian margins."""
    numeric = schema.numeric
    categorical = schema.having("category")
    fences = (
        all_fences(table, numeric)
        if is_learned
        else np.outer([-np.inf, np.inf], np.ones(len(numeric)))
    )
    table = _without_outliers(table, numeric, fences)
    summary = table.columns
    X, weights = survey(table)
    numbers = [NumberMargin()] * len(numeric)
    relations = Relations.none()
    if is_learned and len(numeric):
        extremes = np.array([summary.minima, summary.maxima])[:, numeric]
        numbers, relations = number_margins(
            X[:, numeric], weights, extremes, replace(control, report=bool)
        )
    for place, j in enumerate(numeric):
        if summary.is_binary[j]:
            numbers[place] = NumberMargin.of_chance(summary.means[j], summary.counts[j])
        elif summary.is_constant[j]:
            numbers[place] = NumberMargin()
            fences[:, place] = np.nan_to_num([summary.minima[j], summary.maxima[j]])
        elif numbers[place].bend and summary.minima[j] >= 0:
            fences[0, place] = max(fences[0, place], 0)
        numbers[place] = numbers[place].within(bounds[0][j], bounds[1][j])
    margins = Margins({}, dict(zip(numeric.tolist(), numbers, strict=True)), fences)
    margins = replace(
        margins, levels=level_margins(table, categorical, X, weights, margins.numeric_points(X))
    )

    relations = replace(relations, columns=numeric[relations.columns])
    fit = fit_model(table.through(margins.points), margins.origins(relations.columns, is_learned))
    committee = Committee(fit.components, fit.starts)
    margins, committee = balanced(margins, committee, table, rng)
    blocks = OneHot.all_in(X, weights, numeric[summary.is_binary[numeric]]) if is_learned else []
    baselines = np.array([summary.means, summary.scales])
    return Imputer(margins, committee, relations, baselines, tuple(blocks)), fit


def _without_outliers(table: Table, numeric: Array, fences: Array) -> Table:
    summary = table.columns
    if not ((summary.minima[numeric] < fences[0]) | (summary.maxima[numeric] > fences[1])).any():
        return table
    lower, upper = np.outer([-np.inf, np.inf], np.ones(len(summary.means)))
    lower[numeric], upper[numeric] = fences
    return table.through(lambda X: np.where((lower > X) | (upper < X), np.nan, X))
