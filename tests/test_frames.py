"""Any table goes in as it is, and comes back with its cells, dtypes and index."""

import pickle
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from zoneinfo import ZoneInfo

import dask
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn import clone, config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skgauss import GaussianConditioner, multiple_impute

N = 48
RNG = np.random.default_rng(0)
GROUP = np.arange(N) % 3
SIGNAL = GROUP + RNG.normal(scale=0.3, size=N)
COUNTS = np.rint(20 * SIGNAL + RNG.normal(40, 4, N)).astype(int).tolist()
HOLES = [1, 5, 9, 14]
PARIS = ZoneInfo("Europe/Paris")
SIZES = ["small", "medium", "large"]


def by_group(*levels):
    return [levels[g] for g in GROUP]


def holed(cells):
    return [None if i in HOLES else cell for i, cell in enumerate(cells)]


WORDS = by_group(*SIZES)
FLAGS = by_group(True, False, False)
FLOATS = [k / 8 for k in COUNTS]
HUGE = [2**60 + 2**20 * k + 1 for k in COUNTS]
MONEY = [Decimal(k).scaleb(-2) for k in COUNTS]
DATES = [date(2024, 2, 1) + timedelta(k) for k in COUNTS]
MOMENTS = [datetime(2024, 2, 1) + timedelta(seconds=4001 * k) for k in COUNTS]
MIDNIGHTS = [datetime.combine(day, time(), PARIS) for day in DATES]
SPANS = [timedelta(minutes=k) for k in COUNTS]
TIMES = [time(k // 10, k % 10) for k in COUNTS]
BINS = by_group(*pd.interval_range(0, 3))

PANDAS = {
    "category": (WORDS, "category"),
    "ordered": (WORDS, pd.CategoricalDtype(["tiny", *SIZES], ordered=True)),
    "category of numbers": (by_group(10, 30, 20), pd.CategoricalDtype([30, 20, 10, 0])),
    "category of intervals": (BINS, "category"),
    "category of booleans": (FLAGS, "category"),
    "category of moments": (by_group(*MOMENTS[:3]), "category"),
    "str": (WORDS, "str"),
    "python string": (WORDS, "string[python]"),
    "boolean": (FLAGS, "boolean"),
    "Int16": (COUNTS, "Int16"),
    "UInt8": (COUNTS, "UInt8"),
    "huge": (HUGE, "Int64"),
    "huge unsigned": ([k + 2**63 for k in HUGE], "UInt64"),
    "float32": (FLOATS, "float32"),
    "Float32": (FLOATS, "Float32"),
    "sparse": (FLOATS, "Sparse[float]"),
    "seconds": (MOMENTS, "datetime64[s]"),
    "nanoseconds": ([pd.Timestamp(m) + pd.Timedelta(7) for m in MOMENTS], "datetime64[ns]"),
    "zoned": (MIDNIGHTS, "datetime64[ms, Europe/Paris]"),
    "duration": (SPANS, "timedelta64[s]"),
}
OBJECTS = {
    "text": WORDS,
    "booleans": FLAGS,
    "integers": COUNTS,
    "huge": HUGE,
    "floats": FLOATS,
    "decimals": MONEY,
    "dates": DATES,
    "moments": MOMENTS,
    "zoned": MIDNIGHTS,
    "durations": SPANS,
    "times": TIMES,
}
POLARS = {
    "categorical": (WORDS, pl.Categorical),
    "enum": (WORDS, pl.Enum(["tiny", *SIZES])),
    "UInt8": (COUNTS, pl.UInt8),
    "Int128": (HUGE, pl.Int128),
    "Float32": (FLOATS, pl.Float32),
    "nanoseconds": (MOMENTS, pl.Datetime("ns")),
    "milliseconds": (SPANS, pl.Duration("ms")),
} | {name: (cells, None) for name, cells in OBJECTS.items()}
ARROW = {
    "dictionary": (WORDS, pa.dictionary(pa.int8(), pa.string())),
    "dictionary of numbers": (by_group(10, 30, 20), pa.dictionary(pa.int8(), pa.int64())),
    "view": (WORDS, pa.string_view()),
    "uint8": (COUNTS, pa.uint8()),
    "float32": (FLOATS, pa.float32()),
    "date64": (DATES, pa.date64()),
    "seconds": (MOMENTS, pa.timestamp("s")),
    "time32": (TIMES, pa.time32("s")),
} | {name: (cells, None) for name, cells in OBJECTS.items()}


def in_pandas(cells, dtype):
    return pd.DataFrame({"x": SIGNAL, "y": pd.Series(holed(cells), dtype=dtype)})


def in_polars(cells, dtype):
    return pl.DataFrame({"x": SIGNAL, "y": pl.Series(holed(cells), dtype=dtype)})


def in_arrow(cells, dtype):
    return pa.table({"x": SIGNAL, "y": pa.array(holed(cells), dtype)})


def in_pandas_arrow(cells, dtype):
    return in_arrow(cells, dtype).to_pandas(types_mapper=pd.ArrowDtype)


def cases(make, columns):
    return [pytest.param(make, *case, id=f"{make.__name__}-{k}") for k, case in columns.items()]


def cells_of(frame, name="y"):
    column = frame[name]
    if isinstance(column, pl.Series) and column.dtype == pl.Datetime("ns"):
        # Python's datetimes have no nanoseconds.
        column = column.to_pandas()
    return column.to_pylist() if hasattr(column, "to_pylist") else column.to_list()


def dtypes_of(frame):
    return frame.schema.types if hasattr(frame, "column_names") else list(frame.dtypes)


def assert_completes(found, cells):
    found = list(found)
    assert not any(pd.isna(cell) for cell in found)
    assert holed(found) == holed(cells)
    if len(set(cells)) <= 3:
        assert set(found) == set(cells)
    else:
        # The midst of the column's own values, which a slip of unit or zone would miss.
        low, high = min(cells), max(cells)
        assert low <= sorted(found[i] for i in HOLES)[1] <= high


def conditioner(output=None, **parameters):
    """One Gaussian is quick to fit, and learned margins make its medians possible values."""
    return GaussianConditioner(1, margins="learned", **parameters).set_output(transform=output)


@cache
def _mixed():
    columns = {"size": WORDS, "flag": FLAGS, "count": COUNTS, "day": DATES, "span": SPANS}
    shifted = {
        name: [None if (i - 3 * j) % 16 == 0 else cell for i, cell in enumerate(cells)]
        for j, (name, cells) in enumerate(columns.items())
    }
    return pa.table({"x": SIGNAL, **shifted, "id": holed([f"row {i}" for i in range(N)])})


def mixed(library):
    table = _mixed()
    rows = [list(row.values()) for row in table.to_pylist()]
    return {
        "pandas": table.to_pandas,
        "nullable": lambda: table.to_pandas().convert_dtypes(),
        "pandas on Arrow": lambda: table.to_pandas(types_mapper=pd.ArrowDtype),
        "polars": lambda: pl.from_arrow(table),
        "table": lambda: pa.concat_tables([table[:7], table[7:]]),
        "batch": lambda: table.to_batches()[0],
        "objects": lambda: np.array(rows, object),
        "lists": lambda: rows,
    }[library]()


LIBRARIES = [
    "pandas",
    "nullable",
    "pandas on Arrow",
    "polars",
    "table",
    "batch",
    "objects",
    "lists",
]


@pytest.mark.parametrize(
    ("make", "cells", "dtype"),
    cases(in_pandas, PANDAS | {f"object {k}": (cells, object) for k, cells in OBJECTS.items()})
    + cases(in_polars, POLARS)
    + cases(in_arrow, ARROW)
    + cases(in_pandas_arrow, {k: case for k, case in ARROW.items() if k != "view"}),
)
def test_every_dtype_comes_back_with_its_observed_cells(make, cells, dtype):
    X = make(cells, dtype)
    (drawn,) = multiple_impute(conditioner(), X, 1, random_state=0)
    assert type(drawn) is type(X)
    assert dtypes_of(drawn) == dtypes_of(X)
    assert_completes(cells_of(drawn), cells)

    model = conditioner(strategy="median").fit(X)
    array = model.transform(X)
    if array.dtype == object:
        assert_completes(array[:, 1], cells)
    else:
        assert_completes(array[:, 1], [float(cell) for cell in cells])
    for library in ("pandas", "polars"):
        assert_completes(cells_of(model.set_output(transform=library).transform(X)), cells)
    assert [i for i, cell in enumerate(cells_of(X)) if pd.isna(cell)] == HOLES


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_library_gives_the_same_fills(library):
    expected = conditioner().fit_transform(mixed("table"))
    found = conditioner().fit_transform(mixed(library))
    assert_allclose(found[:, [0, 2, 3]].astype(float), expected[:, [0, 2, 3]].astype(float))
    assert found[:, [1, 4, 5]].tolist() == expected[:, [1, 4, 5]].tolist()
    assert found[:, 1].tolist() == WORDS
    assert [None if pd.isna(cell) else cell for cell in found[:, 6]] == cells_of(_mixed(), "id")


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_any_table_can_come_out_as_either_frame(library, output):
    model = conditioner(sample_posterior=True, add_indicator=True, random_state=0)
    with config_context(transform_output=output):
        found = model.fit_transform(mixed(library))
    assert type(found).__module__.startswith(output)
    assert list(found.columns) == model.get_feature_names_out().tolist()
    row = [cells_of(found, name)[0] for name in found.columns]
    assert row[1] in SIZES
    assert row[2:] == [FLAGS[0], COUNTS[0], DATES[0], SPANS[0], "row 0", 1, 0, 0, 0, 0, 0]
    assert type(row[2]) is bool


def test_a_record_batch_and_a_table_keep_their_schema():
    for library in ("batch", "table"):
        X = mixed(library).replace_schema_metadata({"source": "survey"})
        (found,) = multiple_impute(conditioner(), X, 1, random_state=0)
        assert type(found) is type(X)
        assert found.schema.equals(X.schema, check_metadata=True)


def test_ordered_levels_cross_between_libraries():
    found = conditioner("polars").fit_transform(in_pandas(*PANDAS["ordered"]))
    assert found["y"].dtype == POLARS["enum"][1]
    found = conditioner("pandas").fit_transform(in_polars(*POLARS["enum"]))
    assert found["y"].dtype == PANDAS["ordered"][1]


@pytest.mark.parametrize(
    ("make", "cells", "dtype", "expected"),
    [
        (in_pandas, COUNTS, "Int16", "Float64"),
        (in_pandas, COUNTS, object, "float64"),
        (in_pandas, FLAGS, "boolean", "Float64"),
        (in_pandas, FLAGS, object, "float64"),
        (in_pandas_arrow, COUNTS, None, "double[pyarrow]"),
        (in_polars, COUNTS, pl.UInt8, "Float64"),
        (in_polars, FLAGS, None, "Float64"),
    ],
)
def test_only_a_mean_fill_makes_a_column_float(make, cells, dtype, expected):
    X = make(cells, dtype)
    model = conditioner("polars" if make is in_polars else "pandas").fit(X)
    found = model.transform(X)
    assert str(found["y"].dtype) == expected
    assert holed(cells_of(found)) == holed(cells)
    assert dtypes_of(model.transform(X[20:])) == dtypes_of(X)


def test_fills_are_rounded_where_floats_would_change_observed_integers():
    model = conditioner("pandas").fit(in_pandas(COUNTS, "Int64"))
    X = pd.DataFrame({"x": [1.0, 1.0], "y": pd.array([2**60 + 1, None])})
    found = model.transform(X)["y"]
    assert found.dtype == "Int64"
    assert found[0] == 2**60 + 1


@pytest.mark.parametrize("make", [in_polars, in_arrow])
def test_decimals_too_short_for_a_fill_are_lengthened(make):
    X = make([Decimal(k * 50).scaleb(-2) for k in COUNTS], None)
    short = pa.table({"x": [0.0, 2.0], "y": pa.array([Decimal("1.25"), None], pa.decimal128(3, 2))})
    model = conditioner("polars").fit(X)
    found = model.transform(pl.from_arrow(short) if make is in_polars else short)["y"]
    assert found[0] == Decimal("1.25")
    assert 35 < found[1] < 45


def test_a_dtype_too_narrow_for_a_fill_is_widened():
    model = conditioner("pandas", strategy="median").fit(in_pandas(by_group(1, 300, 600), "Int64"))
    found = model.transform(pd.DataFrame({"x": [0.0, 2.2], "y": pd.array([1, None], "Int8")}))
    assert (found["y"].dtype, found["y"].tolist()) == ("Int64", [1, 600])


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["a", "b"] * (N // 2), name="key"),
        pd.RangeIndex(N, 0, -1),
        pd.MultiIndex.from_arrays([GROUP, WORDS]),
    ],
)
def test_any_index_and_integer_labels_are_kept(index):
    plain = mixed("pandas")
    X = plain.set_axis(index)
    expected = conditioner("pandas").fit_transform(plain).set_axis(index)
    assert_frame_equal(conditioner("pandas").fit_transform(X), expected)
    X = X.set_axis([7, 5, 3, 1, 0, 2, 4], axis=1)
    (found,) = multiple_impute(conditioner(), X, 1, random_state=0)
    assert found.index.identical(index)
    assert found.columns.identical(X.columns)


@pytest.mark.parametrize("library", ["pandas", "nullable"])
def test_a_frame_is_neither_written_to_nor_aliased(library):
    X = mixed(library).assign(plain=np.arange(N) % 7, truth=GROUP > 0, kind=pd.Categorical(WORDS))
    before = X.copy(deep=True)
    found = conditioner("pandas").fit_transform(X)
    assert dtypes_of(found)[-3:] == dtypes_of(X)[-3:]
    assert not np.shares_memory(found["plain"].to_numpy(), X["plain"].to_numpy())
    found.iloc[2], found.index.name = found.iloc[4], "changed"
    assert_frame_equal(X, before)


def test_an_array_is_neither_written_to_nor_aliased():
    X = mixed("objects")
    assert not np.shares_memory(conditioner().fit_transform(X), X)
    assert X.tolist() == mixed("lists")


@pytest.mark.parametrize("name", OBJECTS)
def test_the_hole_of_a_single_row_may_have_any_dtype(name):
    model = conditioner(strategy="median").fit(in_polars(OBJECTS[name], None))
    expected = model.transform(in_polars(OBJECTS[name], None))[HOLES[0], 1]
    x = SIGNAL[HOLES[:1]]
    rows = [pd.DataFrame({"x": x, "y": [hole]}) for hole in (None, np.nan, pd.NA, pd.NaT)]
    rows += [rows[0].astype({"y": dtype}) for dtype in ("str", "category", "Int64", "boolean")]
    dtypes = (pl.Null, pl.Float64, pl.String, pl.Int64, pl.Categorical)
    rows += [pl.DataFrame({"x": x, "y": pl.Series([None], dtype=dtype)}) for dtype in dtypes]
    rows += [pa.table({"x": x, "y": [None]})]
    if name == "decimals":
        expected = float(expected)
    for row in rows:
        assert model.set_output(transform="default").transform(row)[0, 1] == expected
        for library in ("pandas", "polars"):
            assert cells_of(model.set_output(transform=library).transform(row)) == [expected]


@pytest.mark.parametrize(
    ("make", "dtype"), [(in_pandas, "str"), (in_pandas, "category"), (in_polars, pl.Categorical)]
)
def test_an_unseen_level_is_kept_and_tells_nothing(make, dtype):
    model = conditioner("pandas").fit(make(WORDS, dtype))
    new = pd.DataFrame({"x": [np.nan, np.nan, 2.0], "y": pd.Series(["vast", None, None])})
    new = new.astype({"y": "str" if dtype == "str" else "category"})
    found = model.transform(pl.from_pandas(new) if make is in_polars else new)
    assert found["y"][[0, 2]].tolist() == ["vast", "large"]
    assert found["x"][0] == pytest.approx(found["x"][1])


def test_an_ordered_arrow_dictionary_keeps_its_order():
    X = pa.Table.from_pandas(in_pandas(*PANDAS["ordered"]))
    assert conditioner().fit(X).categories_["y"].tolist() == SIZES
    (found,) = multiple_impute(conditioner(), X, 1, random_state=0)
    assert found.schema == X.schema
    assert found["y"].chunk(0).dictionary.to_pylist() == ["tiny", *SIZES]


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_an_array_of_datetimes_stays_one(unit):
    X = np.array([holed(DATES), [day + timedelta(3) for day in DATES]], f"datetime64[{unit}]").T
    found = conditioner().fit_transform(X)
    assert found.dtype == X.dtype
    assert_array_equal(found[:, 0], np.array(DATES, X.dtype))
    assert conditioner("polars").fit_transform(X).null_count().row(0) == (0, 0)


def test_whole_days_are_those_of_the_time_zone():
    found = conditioner("pandas").fit_transform(in_pandas(*PANDAS["zoned"]))["y"]
    assert (found == found.dt.normalize()).all()


def test_a_marker_is_a_hole_in_any_dtype():
    marked = {"count": COUNTS, "code": by_group(1, 2, 3), "word": WORDS, "small": FLOATS}
    X = pd.DataFrame({k: [-99 if c is None else c for c in holed(v)] for k, v in marked.items()})
    X = X.astype({"code": "category", "small": "float32"}).assign(x=SIGNAL)
    model = conditioner("pandas", missing_values=-99, strategy="median")
    found = model.fit_transform(X)
    assert dtypes_of(found) == dtypes_of(X)
    assert model.categories_["code"].tolist() == [1, 2, 3]
    for name, cells in marked.items():
        assert_completes(found[name], cells)
        assert -99 not in found[name].tolist()


@pytest.mark.parametrize("library", ["pandas", "polars", "table", "lists"])
def test_intervals_and_probabilities(library):
    X = mixed(library)
    model = conditioner().fit(X)
    lower, upper = model.conditional_interval(X, 0.99)
    assert lower[9, 4] <= DATES[9] <= upper[9, 4]
    assert lower[12, 5] <= SPANS[12] <= upper[12, 5]
    assert lower[0, 4] == upper[0, 4] == DATES[0]
    assert np.isnan(lower[:, [1, 6]].astype(float)).all()
    assert model.categories_[1].tolist() == sorted(SIZES)
    assert model.categories_[1][model.conditional_proba(X, 1).argmax(axis=1)].tolist() == WORDS


@pytest.mark.parametrize("chosen", [["y"], [1], [False, True], np.array([-1])])
@pytest.mark.parametrize("cells", [by_group(10, 30, 20), by_group(*(2**60 + k for k in range(3)))])
def test_categorical_features_marks_codes(chosen, cells):
    X = in_pandas(cells, "Int64")
    model = conditioner("pandas", categorical_features=chosen).fit(X)
    assert model.categories_["y"].tolist() == sorted(set(cells))
    assert dtypes_of(model.transform(X)) == dtypes_of(X)
    assert_completes(cells_of(model.transform(X)), cells)


def test_without_categorical_features_only_text_has_levels():
    X = in_pandas(*PANDAS["category of numbers"]).assign(word=WORDS)
    model = conditioner("pandas", categorical_features=None).fit(X)
    assert list(model.categories_) == ["word"]
    assert_allclose(model.transform(X)["y"], by_group(10, 30, 20), atol=2)


def test_bounds_on_dates_are_dates():
    X, day = mixed("pandas"), date(2024, 6, 1)
    for bound in ({"day": day}, {4: np.datetime64(day)}, [None] * 4 + [day, None, None]):
        assert conditioner(min_value=bound).fit_transform(X)[9, 4] == day
    for bound in (day, {"x": day}, {"day": "2024-06-01"}, {"day": timedelta(1)}):
        with pytest.raises(ValueError, match=r"min_value.*its bound must be a (date|number)"):
            conditioner(min_value=bound).fit(X)


def test_a_column_that_changes_or_mixes_sorts_is_named():
    with pytest.raises(ValueError, match="'y' mixes number and text"):
        conditioner().fit(in_pandas(by_group(1, 2, "n/a"), object))
    with pytest.raises(ValueError, match="'y' held dates in fit"):
        conditioner().fit(in_pandas(DATES, object)).transform(in_pandas(WORDS, "str"))


def test_pickles_and_clones_give_the_same_frame():
    X = mixed("pandas").assign(bin=pd.Categorical(holed(BINS)), at=holed(MIDNIGHTS))
    model = conditioner("pandas").fit(X)
    assert_frame_equal(pickle.loads(pickle.dumps(model)).transform(X), model.transform(X))
    assert_frame_equal(clone(model).fit_transform(X), model.transform(X))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_pipelines_with_weights_and_threads(library):
    X = in_pandas(WORDS, "category") if library == "pandas" else in_polars(WORDS, pl.Categorical)
    encoder = make_column_transformer((OneHotEncoder(), ["y"]), remainder="passthrough")
    for steps in ([encoder], []):
        trees = HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=3)
        imputer = GaussianConditioner(n_jobs=2).set_output(transform=library)
        pipeline = make_pipeline(imputer, *steps, trees)
        pipeline.fit(X, GROUP, gaussianconditioner__sample_weight=1 + np.arange(N) % 2)
        assert pipeline.score(X, GROUP) > 0.9
    assert trees.is_categorical_.tolist() == [False, True]


def test_a_dask_array_of_codes_gets_the_fills_of_one_in_memory():
    X = np.array([SIGNAL, holed(by_group(10, 30, 20))], float).T
    with dask.config.set(scheduler="synchronous"):
        lazy = da.from_array(X, chunks=(20, 2))
        found = conditioner(categorical_features=[1]).fit_transform(lazy)
        assert isinstance(found, da.Array)
        assert_allclose(found.compute(), conditioner(categorical_features=[1]).fit_transform(X))


@pytest.mark.parametrize("library", ["pandas", "polars", "table"])
@pytest.mark.parametrize("name", ["dates", "moments", "zoned", "durations", "times", "decimals"])
def test_any_column_can_be_listed_as_categorical(name, library):
    cells = by_group(*sorted(set(OBJECTS[name]))[:3])
    X = {"pandas": in_pandas, "polars": in_polars, "table": in_arrow}[library](cells, None)
    (found,) = multiple_impute(conditioner(categorical_features=["y"]), X, 1, random_state=0)
    assert dtypes_of(found) == dtypes_of(X)
    assert_completes(cells_of(found), cells)


@pytest.mark.parametrize(
    ("make", "cells", "dtype"),
    cases(in_pandas, PANDAS)
    + cases(in_polars, POLARS)
    + cases(in_pandas_arrow, {"": (DATES, None)}),
)
def test_a_row_cut_from_a_frame_keeps_its_dtypes(make, cells, dtype):
    X = make(cells, dtype)
    model = conditioner("polars" if make is in_polars else "pandas", strategy="median").fit(X)
    found = model.transform(X[1:2])
    assert dtypes_of(found) == dtypes_of(X)
    assert cells_of(found) == cells_of(model.transform(X))[1:2]


@pytest.mark.parametrize("dtype", ["str", "category", "datetime64[s]", "Int64", object])
def test_a_column_with_nothing_observed_is_no_obstacle(dtype):
    X = in_pandas(WORDS, "str").assign(empty=pd.Series([None] * N, dtype=dtype))
    for output in ("default", "pandas", "polars"):
        with pytest.warns(UserWarning, match="Nothing is observed in column 'empty'"):
            assert conditioner(output).fit_transform(X).shape == X.shape


def test_masked_and_text_arrays():
    mask = np.zeros((N, 2), bool)
    mask[HOLES, 1] = True
    for cells in (np.array([WORDS, WORDS]), np.array([SIGNAL, WORDS], object)):
        found = conditioner().fit_transform(np.ma.array(cells.T, mask=mask))
        assert found[:, 1].tolist() == WORDS


def test_the_least_of_each_column_can_be_its_bound():
    X = in_pandas(MOMENTS, None).assign(word=WORDS)
    expected = conditioner(min_value="observed").fit(X).min_value_
    assert_allclose(conditioner(min_value=X.min()[::-1]).fit(X).min_value_, expected)
