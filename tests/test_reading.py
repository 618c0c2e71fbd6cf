"""Every kind of table is read as the numbers and holes that it holds."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skgauss import GaussianConditioner, multiple_impute

from .tables import ESTIMATORS, hide, random_gaussian, two_factors

X, NAMES = hide(two_factors()), list("abcdef")
COLUMNS = dict(zip(NAMES, X.T, strict=True))
pytestmark = pytest.mark.filterwarnings("ignore:Heywood")


def in_pandas(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.parametrize(
    "convert", [pa.table, lambda table: table.to_batches()[0], pa.Table.to_pandas, in_pandas]
)
def test_a_null_in_a_dictionary_column_is_a_hole(convert):
    levels = pa.array([10, 20, None, 30, 10]).dictionary_encode()
    table = convert(pa.table({"level": levels, "x": [1.0, 2, 2, 3, 1]}))
    filled = GaussianConditioner(add_indicator=True).fit_transform(table)
    assert_array_equal(filled[:, 2], [0, 0, 1, 0, 0])
    assert filled[2, 0] == pytest.approx(20, abs=1)


def test_a_dictionary_column_may_have_no_levels():
    model = GaussianConditioner(1).fit(pa.table({"level": [10, 20, 30], "x": [1, 2, 3]}))
    row = pa.table({"level": pa.array([None], pa.int64()).dictionary_encode(), "x": [2]})
    assert_allclose(model.transform(row), [[20, 2]])


@pytest.mark.parametrize("wrap", [lambda array: array, lambda array: pa.chunked_array([array])])
def test_a_null_in_dictionary_weights_is_refused(wrap):
    weights = wrap(pa.array([1, 2, None] * 100).dictionary_encode())
    with pytest.raises(ValueError, match="NaN"):
        GaussianConditioner(1).fit(X, sample_weight=weights)


def record_batch(order):
    return pa.record_batch({NAMES[j]: X[:, j] for j in order})


def numpy_strings(order):
    return pd.DataFrame(X[:, order], columns=pd.Index([np.str_(NAMES[j]) for j in order], object))


def integers(order):
    return pd.DataFrame(X[:, order], columns=order)


def two_levels(order):
    return pd.DataFrame(X[:, order], columns=pd.MultiIndex.from_tuples([("x", j) for j in order]))


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize("frame", [record_batch, numpy_strings, integers, two_levels])
def test_swapped_columns_are_refused(make, frame):
    same, swapped = frame([0, 1, 2, 3, 4, 5]), frame([3, 1, 2, 0, 4, 5])
    model = pickle.loads(pickle.dumps(make(2).fit(same)))
    assert_allclose(model.transform(same), make(2).fit_transform(X), atol=1e-6)
    for method in (model.transform, model.score):
        with pytest.raises(ValueError, match="same order"):
            method(swapped)


def test_integer_labels_still_take_an_array_and_are_forgotten_by_the_next_fit():
    model = GaussianConditioner(1).fit(pd.DataFrame(X))
    assert_array_equal(model.transform(X), model.transform(pd.DataFrame(X)))
    model.fit(X).transform(integers([5, 4, 3, 2, 1, 0]))


def test_multiple_impute_gives_back_a_record_batch():
    (table,) = multiple_impute(GaussianConditioner(1), pa.record_batch(COLUMNS), 1)
    assert isinstance(table, pa.RecordBatch)
    assert table.column_names == NAMES


@pytest.mark.parametrize("other", [np.int64, np.float64])
@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        lambda columns: in_pandas(pa.table(columns)),
        lambda columns: pd.DataFrame(columns).astype({"a": "Float32"}),
    ],
)
def test_float32_markers_beside_wider_columns_are_holes(frame, other):
    def filled(marker):
        columns = {"a": np.nan_to_num(X[:, 0], nan=marker).astype(np.float32)}
        columns["n"] = np.arange(300).astype(other)
        return GaussianConditioner(1, missing_values=marker).fit_transform(frame(columns))

    assert_allclose(filled(-999.9), filled(np.nan))


def test_a_marker_is_not_rounded_for_wider_columns():
    frame = pd.DataFrame({"a": np.float32([1, 2, 3]), "n": [10**9, 0, 999_999_999]})
    model = GaussianConditioner(1, missing_values=999_999_999, add_indicator=True)
    assert_array_equal(model.fit_transform(frame)[:, 2], [0, 0, 1])


def test_a_column_may_be_named_column_names():
    names = ["column_names", "b", "columns"]
    gaussian, frame = random_gaussian(3, names=names), pd.DataFrame(X[:, :3], columns=names)
    assert_allclose(gaussian.logpdf(frame[names[::-1]]), gaussian.logpdf(X[:, :3]))
    assert GaussianConditioner(1).fit(frame).distribution_.names == tuple(names)


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_a_complex_column_is_named(make, dtype):
    with pytest.raises(ValueError, match="column 'z'"):
        make().fit(pd.DataFrame(COLUMNS | {"z": (np.arange(300) + 1j).astype(dtype)}))


def test_128_bit_integers_are_numbers():
    frame = pl.DataFrame({"n": pl.Series([1, 2, None, 4], dtype=pl.Int128), "x": [1.0, 2, 3, 5]})
    model = GaussianConditioner(1)
    assert_allclose(model.fit_transform(frame), model.fit_transform(frame.cast(pl.Float64)))


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize("convert", [pa.table, in_pandas, lambda table: table.to_batches()[0]])
def test_arrow_float32_gives_float32(make, convert):
    columns = {name: pa.array(x, pa.float32(), from_pandas=True) for name, x in COLUMNS.items()}
    assert make(2).fit_transform(convert(pa.table(columns))).dtype == np.float32


@pytest.mark.parametrize(
    ("labels", "key"), [(NAMES, "b"), (NAMES, 1), (None, 1), ([5, 4, 3, 2, 1, 0], 4)]
)
def test_a_dict_bounds_the_columns_that_it_names(labels, key):
    table = X if labels is None else pd.DataFrame(X, columns=labels)
    model = GaussianConditioner(1, min_value={key: 0}, max_value={key: 0.5})
    expected = GaussianConditioner(1).fit_transform(X)
    holes = np.isnan(X[:, 1])
    expected[holes, 1] = expected[holes, 1].clip(0, 0.5)
    assert_allclose(model.fit_transform(table), expected)


def test_a_series_of_bounds_follows_integer_labels():
    frame = pd.DataFrame(X)
    model = GaussianConditioner(1, min_value=frame.min()[::-1]).fit(frame)
    assert_array_equal(model.min_value_, frame.min())


@pytest.mark.parametrize("bounds", [{"budget": 0}, {"a": "low"}, {"a": [0, 1]}])
def test_a_bad_dict_of_bounds_is_named(bounds):
    with pytest.raises(ValueError, match="min_value must map columns"):
        GaussianConditioner(1, min_value=bounds).fit(pd.DataFrame(COLUMNS))


@pytest.mark.parametrize("make", ESTIMATORS)
def test_lazy_weights_of_unknown_length(make):
    weights = np.arange(300) % 3
    rows, lazy = da.from_array(X, chunks=(100, 6)), da.from_array(weights, chunks=100)
    model = make(1).fit(rows[lazy > 0], sample_weight=lazy[lazy > 0])
    assert_allclose(model.score(X), make(1).fit(X, sample_weight=weights).score(X), rtol=1e-6)
