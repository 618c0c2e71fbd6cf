"""Tables as users really hold them, under default settings."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skgauss import FactorAnalysisEM, GaussianConditioner, MixtureReducer

from .tables import ESTIMATORS, curved, factor_table, hide, rmse, two_factors

pytestmark = pytest.mark.filterwarnings("ignore:Heywood")
every_estimator = pytest.mark.parametrize("make", ESTIMATORS)
gaussian_and_curved = pytest.mark.parametrize("table", [two_factors, curved])
B, BM = two_factors(), hide(two_factors())
NAMES = list("abcdef")


@every_estimator
@pytest.mark.parametrize("X", [BM, hide(np.c_[curved(300), B[:, :2]])])
@pytest.mark.parametrize(
    ("units", "offsets"),
    [([100, 1, 1, 1, 1, 1], 0), (1e-6, 0), (np.logspace(-6, 9, 6), 0), (1, [0, 1e9, 0, 0, 0, 0])],
)
def test_units_and_offsets(make, X, units, offsets):
    moved = X * units + offsets
    plain, model = make().fit(X), make().fit(moved)
    result = model.transform(moved)
    if make is GaussianConditioner:
        result = (result - offsets) / units
    assert_allclose(result, plain.transform(X), atol=1e-3)
    shift = ~np.isnan(X) @ np.log(units * np.ones(6))
    assert_allclose(model.score_samples(moved) + shift, plain.score_samples(X), atol=1e-3)


@every_estimator
def test_float32_is_computed_in_float64(make):
    X = np.array([[20000], [20001], [20002]], dtype=np.float32)
    model = (GaussianConditioner(1, shrinkage=0) if make is GaussianConditioner else make()).fit(X)
    assert model.transform(X).dtype == np.float32
    assert model.distribution_.covariance[0, 0] == pytest.approx(2 / 3, rel=1e-6)


@every_estimator
@gaussian_and_curved
@pytest.mark.parametrize("constant", [0.0, 0.1, [0.3, 0.1 + 0.2] * 150, [7] + [np.nan] * 299])
def test_a_constant_column_affects_no_other(make, table, constant):
    X = hide(table(300))
    wider = np.c_[X, constant * np.ones(300)]
    plain, model = make().fit(X), make().fit(wider)
    for later in (np.nan, 1e3):
        result = model.transform(np.c_[X, np.full(300, later)])
        if make is GaussianConditioner:
            assert_allclose(result[:, -1], wider[0, -1] if np.isnan(later) else later, rtol=1e-15)
            result = result[:, :-1]
        assert_allclose(result, plain.transform(X), atol=1e-6)


def related(X):
    labels = np.digitize(X[:, 0], [-0.5, 0.5])
    return {
        "copy": (np.c_[X, X[:, 0]], -1),
        "copy in other units": (np.c_[X, 1e6 * X[:, 0]], -1),
        "total": (np.c_[X, X[:, :3].sum(axis=1)], 0),
        "one-hot": (np.c_[X, np.eye(3)[labels]], -1),
    }


@gaussian_and_curved
@pytest.mark.parametrize("rate", [0, 0.15])
@pytest.mark.parametrize("kind", list(related(B)))
def test_a_determined_cell_is_recovered(table, kind, rate):
    X, column = related(table(300))[kind]
    new = X.copy()
    new[:, column] = np.nan
    filled = GaussianConditioner().fit(hide(X, rate)).transform(new)
    assert rmse(filled, X, new) < 1e-3 * X[:, column].std()
    for make in (FactorAnalysisEM, MixtureReducer):
        assert np.isfinite(make().fit(hide(X, rate)).score_samples(new)).all()


@every_estimator
@pytest.mark.parametrize(
    "X", [hide(factor_table(20, 40, 2)), B[:2], B[:1]], ids=["20x40", "2", "1"]
)
def test_few_rows_fit_with_positive_variances(make, X):
    model = make().fit(X)
    assert (model.distribution_.covariance.diagonal() > 0).all()
    assert np.isfinite(model.transform(hide(X, 0.3))).all()


@every_estimator
def test_empty_rows_change_nothing_and_have_log_density_0(make):
    padded = np.r_[np.full((50, 6), np.nan), BM]
    model = make().fit(padded)
    assert_allclose(model.transform(BM), make().fit_transform(BM), atol=1e-6)
    assert (model.score_samples(padded)[:50] == 0).all()


def test_an_empty_row_gets_the_overall_mean_and_deviation():
    model, row = GaussianConditioner().fit(B), np.full((1, 6), np.nan)
    assert_allclose(model.transform(row)[0], B.mean(axis=0))
    assert_allclose(model.conditional_std(row)[0], B.std(axis=0), rtol=0.01)


@every_estimator
def test_an_empty_column_keeps_its_place(make):
    X = pd.DataFrame(BM, columns=NAMES).assign(c=np.nan)
    with pytest.warns(UserWarning, match="column 'c'"):
        model = make().fit(X)
    assert model.distribution_.mean[2] == 0
    later = model.transform(X.assign(c=5.0))
    if make is GaussianConditioner:
        assert (model.transform(X)[:, 2] == 0).all()
        assert (later[:, 2] == 5).all()
    else:
        assert_allclose(later, model.transform(X), atol=1e-9)


def test_columns_never_observed_together():
    for X in (B, B[:, :2]):
        holed = X.copy()
        holed[:150, 0] = holed[150:, 1] = np.nan
        by_mean = rmse(np.nanmean(holed, axis=0), X, holed)
        assert rmse(GaussianConditioner().fit_transform(holed), X, holed) <= by_mean * (1 + 1e-3)


def test_any_pattern_is_accepted_later():
    x = np.arange(8.0)
    assert_allclose(
        GaussianConditioner().fit(np.c_[x, 3 * x]).transform([[10, np.nan]]), [[10, 30]]
    )


def test_far_clusters_keep_their_own_spread():
    X = B[:, :2] + 1e4 * (np.arange(300) % 2)[:, None]
    for model in (MixtureReducer(2), GaussianConditioner(2)):
        assert_allclose(
            np.linalg.eigvalsh(model.fit(X).distribution_.covariances)[:, 1], 1.7, rtol=0.3
        )


def spellings(X):
    frame, missing = pd.DataFrame(X, columns=NAMES), np.isnan(X)
    return {
        "nullable": frame.astype({"a": "boolean", "b": "Int64", "c": "Float64"}),
        "arrow": frame.convert_dtypes(dtype_backend="pyarrow"),
        "None": frame.astype(object).where(~missing, None),
        "pd.NA": frame.astype(object).where(~missing, pd.NA),
        "object array": np.where(missing, pd.NA, X),
        "lists": np.where(missing, None, X).tolist(),
        "polars": pl.from_pandas(frame).cast(
            {"a": pl.Boolean, "b": pl.Int32, "c": pl.Decimal(9, 1)}
        ),
        "polars floats": pl.from_pandas(frame),
        "masked": np.ma.array(np.where(missing, np.inf, X), mask=missing),
        "Fortran": np.asfortranarray(X),
    }


DISCRETE = hide(np.c_[B[:, 0] > 0, np.round(3 * B[:, 1:])])


@every_estimator
@pytest.mark.parametrize("kind", list(spellings(DISCRETE)))
def test_every_spelling_of_missing(make, kind):
    assert_allclose(
        make().fit_transform(spellings(DISCRETE)[kind]), make().fit_transform(DISCRETE), atol=1e-6
    )


@every_estimator
@pytest.mark.parametrize("dtype", [bool, np.int8, np.float64])
def test_read_only_memory_maps_of_any_dtype(make, dtype, tmp_path):
    X = np.round(B).astype(dtype)
    np.save(tmp_path / "table.npy", X)
    mapped = np.load(tmp_path / "table.npy", mmap_mode="r")
    assert_allclose(make().fit_transform(mapped), make().fit_transform(X.astype(float)))


FRAME = pd.DataFrame(BM, columns=NAMES)


@every_estimator
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (FRAME.assign(d=np.inf), "infinity.*column 'd'"),
        (FRAME.assign(d=1e200), "too large.*column 'd'"),
        (FRAME.assign(d="1.5"), "column 'd' holds text"),
        (FRAME.assign(d=pd.Categorical(["x", "y"] * 150)), "column 'd' holds text"),
        (FRAME.assign(d=pd.Timestamp("2020-01-01")), "column 'd' holds text, dates"),
        (pl.from_pandas(FRAME).with_columns(d=pl.date(2020, 1, 1)), "column 'd' holds text, dates"),
        (sparse.csr_array(B), "Sparse"),
        (B[0], "2D"),
    ],
)
def test_bad_cells_are_named(make, X, message):
    fitted = make(2).fit(FRAME)
    # The imputer takes text and dates in `fit`, but not where it has seen numbers.
    is_fittable = make is GaussianConditioner and "holds text" in message
    for call in (
        fitted.score_samples if is_fittable else make(2).fit,
        fitted.transform,
        fitted.score,
    ):
        with pytest.raises((ValueError, TypeError), match=message):
            call(X)


@every_estimator
def test_changed_columns_are_named(make):
    model = make(2).fit(FRAME)
    with pytest.raises(ValueError, match="same order"):
        model.transform(FRAME[NAMES[::-1]])
    with pytest.raises(ValueError, match=r"unseen at fit time:\s+- z"):
        model.transform(FRAME.rename(columns={"a": "z"}))


@every_estimator
@pytest.mark.parametrize(
    ("weight", "message"), [(-1, "negative"), (0, "all zero"), (np.nan, "NaN")]
)
def test_bad_weights_are_named(make, weight, message):
    with pytest.raises(ValueError, match=message):
        make().fit(B, sample_weight=np.full(300, weight))


@every_estimator
def test_weights_that_sum_to_1_act_like_equal_counts(make):
    weighted = make().fit(BM, sample_weight=np.full(300, 1 / 300))
    assert_allclose(weighted.transform(BM), make().fit_transform(BM), atol=1e-6)


@every_estimator
def test_a_row_does_not_depend_on_its_neighbours(make):
    X = hide(curved(), 0.4)
    model = make()
    together = model.fit_transform(X)
    assert_array_equal(together, make().fit(X).transform(X))
    assert_allclose([model.transform([row])[0] for row in X[:30]], together[:30], atol=1e-9)
