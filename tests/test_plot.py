"""What each picture draws."""

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skgauss import FactorAnalysisEM, GaussianConditioner, plot, reduce_mixture

from .tables import factor_table, hide, random_mixture

mpl.use("agg")
# As mathematics, the first name would not even parse.
NAMES = [
    r"cost in $ per \nonsense{ $",
    *(f"a long question about subject number {j}" for j in range(24)),
]
X = pd.DataFrame(hide(factor_table(200, 25, 3)), columns=NAMES)


@pytest.fixture(autouse=True)
def _draw_and_close():
    yield
    plt.gcf().canvas.draw()
    plt.close("all")


def test_loadings_are_labelled_without_overlap():
    model = FactorAnalysisEM(3).fit(X)
    ax = plot.loadings(model)
    ax.figure.canvas.draw()
    assert_allclose(ax.images[0].get_array(), model.loadings_)
    assert ax.get_yticklabels()[1].get_text() == NAMES[1]
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert min(box.x0 for box in boxes) >= 0
    assert boxes[0].count_overlaps(boxes[1:]) == 0


def test_scree_shows_the_eigenvalues_and_chance():
    table, (_, given) = factor_table(200, 12, 3), plt.subplots()
    values, chance, above = (line.get_ydata() for line in plot.scree(table, ax=given).lines)
    assert_allclose(values, np.linalg.eigvalsh(np.corrcoef(table.T))[::-1])
    noise = np.random.default_rng(0).normal(size=(300, 12, 200))
    simulated = np.quantile(
        [np.linalg.eigvalsh(np.corrcoef(each))[::-1] for each in noise], 0.95, axis=0
    )
    assert_allclose(chance, simulated, atol=0.05)
    assert len(above) == FactorAnalysisEM("parallel").fit(table).n_components_


def test_imputations_show_fills_and_intervals():
    model, holes = GaussianConditioner().fit(X), X[NAMES[0]].isna()
    ax = plot.imputations(model, X, NAMES[0], against=1, coverage=0.8)
    assert_allclose(ax.lines[1].get_xydata(), model.transform(X)[holes][:, [1, 0]])
    ends = np.array(ax.collections[0].get_segments())[:, :, 1]
    assert_allclose(ends.T, np.array(model.conditional_interval(X, 0.8))[:, holes, 0])
    assert ax.get_xlabel() == NAMES[1]


def test_reduction_draws_curves_and_ellipses():
    m = random_mixture(20, 3, names=NAMES[:3])
    reduced = reduce_mixture(m, 4)
    x, y = plot.reduction(m, reduced, columns=[NAMES[2]]).lines[0].get_data()
    assert_allclose(y, reduced.marginal([2]).pdf(x))
    before, after = plot.reduction(m, reduced).collections
    assert (len(before.get_paths()), len(after.get_paths())) == (20, 4)
    heaviest = reduced[reduced.weights.argmax()].marginal([0, 1])
    assert_allclose(
        heaviest.logpdf(after.get_paths()[0].vertices), heaviest.logpdf(heaviest.mean) - 2
    )
