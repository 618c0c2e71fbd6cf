"""What the imputer's and regressor's calls cost on a mixed table, through each interface."""

import numpy as np
import polars as pl
from mixed import codes, is_category, load
from sklearn.pipeline import make_pipeline
from timing import duration, race

from skgauss import ConditionalRegressor, GaussianConditioner

SIZES = 1, 2_000, 20_000


def as_polars(frame):
    return pl.DataFrame(frame.astype(object).where(frame.notna(), None).to_dict("list"))


def row(label, calls):
    times, _ = race(*calls, seconds=0.2)
    print(f"  {label:<40}", *(f"{duration(each):>10}" for each in times), flush=True)


def main():
    frame = load("ggplot2/diamonds").sample(max(SIZES), random_state=0).reset_index(drop=True)
    y = frame.pop("price").to_numpy(float)
    frame = frame.astype(dict.fromkeys(["cut", "color", "clarity"], "category"))
    holed = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.2)
    print(f"\n{'Diamonds, a fifth hidden; rows':<42}", *(f"{size:>10,}" for size in SIZES))
    for kind, convert, marked in [
        ("array", codes, np.flatnonzero(is_category(frame)).tolist()),
        ("pandas", lambda table: table, "from_dtype"),
        ("polars", as_polars, "from_dtype"),
    ]:
        whole = convert(holed)
        tables = [whole[:size] for size in SIZES]
        imputer = GaussianConditioner(categorical_features=marked)
        row(f"fit, {kind} (from 2,000)", [lambda X=X, m=imputer: m.fit(X) for X in tables[1:]])
        regressor = ConditionalRegressor(imputer).fit(tables[1], y[: SIZES[1]])
        imputer.fit(tables[1])
        for label, method in [
            ("transform", imputer.transform),
            ("transform in a pipeline", make_pipeline(imputer).transform),
            ("conditional_interval", imputer.conditional_interval),
            ("cell_pvalues", imputer.cell_pvalues),
            ("predict", regressor.predict),
        ]:
            row(f"{label}, {kind}", [lambda X=X, call=method: call(X) for X in tables])
