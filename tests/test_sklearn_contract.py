"""The estimators as scikit-learn sees them."""

import inspect
import threading

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn import config_context
from sklearn.callback import ProgressBar, ScoringMonitor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from skgauss import FactorAnalysisEM, GaussianConditioner, MixtureReducer

from .callbacks import AfterIteration
from .tables import ESTIMATORS, hide, two_factors

# The checks' tables are too small for a factor model to be regular.
pytestmark = pytest.mark.filterwarnings("ignore:Heywood", "ignore:.*can identify at most")


@estimator_checks.parametrize_with_checks(
    [
        *(make() for make in ESTIMATORS),
        FactorAnalysisEM(2, rotation="varimax", scores="bartlett"),
        GaussianConditioner(2, add_indicator=True, min_value="observed"),
        GaussianConditioner(estimator=FactorAnalysisEM(1)),
        MixtureReducer(2, method="runnalls"),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize(
    "name",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_global_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
        "check_dataframe_column_names_consistency",
    ],
)
def test_output_and_feature_name_checks(name, make):
    getattr(estimator_checks, name)(make.__name__, make())


@pytest.mark.parametrize("make", ESTIMATORS)
def test_grid_search_by_own_score_and_by_a_downstream_model(make):
    table = two_factors()
    X, y = hide(table), table[:, :3].sum(axis=1) - table[:, 3:].sum(axis=1)
    own = GridSearchCV(make(), {"n_components": [1, 2]}, cv=3, n_jobs=2, error_score="raise").fit(X)
    assert np.isfinite(own.best_score_)
    grid = {f"{make.__name__.lower()}__n_components": [1, 3]}
    search = GridSearchCV(make_pipeline(make(), Ridge()), grid, cv=3, n_jobs=2, error_score="raise")
    assert search.fit(X, y).best_score_ > 0.1


@pytest.mark.parametrize("make", ESTIMATORS)
def test_weights_are_routed(make):
    X, weights = hide(two_factors()), np.arange(300) % 3
    with config_context(enable_metadata_routing=True):
        model = make(2).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        score = make_pipeline(model).fit(X, sample_weight=weights).score(X, sample_weight=weights)
    direct = make(2).fit(X, sample_weight=weights).score(X.repeat(weights, axis=0))
    assert score == pytest.approx(direct)


@pytest.mark.parametrize(
    "model",
    [
        FactorAnalysisEM(0),
        FactorAnalysisEM("aic"),
        FactorAnalysisEM(rotation="simplimax"),
        FactorAnalysisEM(scores=None),
        FactorAnalysisEM(n_init=0),
        FactorAnalysisEM(tol=-1),
        GaussianConditioner(1.5),
        GaussianConditioner(shrinkage=2),
        GaussianConditioner(missing_values="?"),
        GaussianConditioner(min_value=[0, 1]),
        GaussianConditioner(min_value=1, max_value=0),
        GaussianConditioner(max_value="range"),
        GaussianConditioner(add_indicator="yes"),
        GaussianConditioner(n_jobs=0),
        MixtureReducer(None),
        MixtureReducer(method="west"),
        MixtureReducer(max_kl=0.1),
        MixtureReducer(max_iter=0),
        MixtureReducer(random_state="a"),
    ],
    ids=repr,
)
def test_an_invalid_parameter_is_named(model):
    defaults = type(model)().get_params()
    name = next(
        key for key, value in model.get_params().items() if repr(value) != repr(defaults[key])
    )
    with pytest.raises(ValueError, match=name):
        model.fit(two_factors())


@pytest.mark.parametrize("make", ESTIMATORS)
def test_callbacks_see_iterations_and_can_stop_the_fit(make):
    X, counter = hide(two_factors()), AfterIteration()
    assert make(2).set_callbacks(counter).fit(X).n_iter_ <= counter.count
    stopped = make(2).set_callbacks(AfterIteration(lambda count: True)).fit(X)
    assert (stopped.n_iter_, stopped.converged_) == (1, False)
    assert np.isfinite(stopped.transform(X)).all()


@pytest.mark.parametrize(
    "make", [*ESTIMATORS, lambda: GaussianConditioner(estimator=MixtureReducer(2))]
)
def test_progress_bars_alone_and_inside_meta_estimators(make, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    X = hide(two_factors(100))
    for model in (make(), make_pipeline(make()), GridSearchCV(make(), {"max_iter": [500]}, cv=2)):
        model.set_callbacks(ProgressBar(max_propagation_depth=None)).fit(X)
        printed = capsys.readouterr().out
        assert type(make()).__name__ in printed
        assert "100%" in printed


@pytest.mark.parametrize("make", ESTIMATORS)
def test_a_scoring_monitor_logs_the_finished_model(make):
    # scikit-learn 1.10 renames both the argument and the log.
    is_renamed = "scoring_train" in inspect.signature(ScoringMonitor).parameters
    keyword, log = ("scoring_train", "train_scores") if is_renamed else ("scoring", "data")
    X = hide(two_factors())
    monitor = ScoringMonitor(**{keyword: {"own": lambda m, X, y: m.score(X)}})
    model = make(2).set_callbacks(monitor).fit(X, np.zeros(len(X)))
    assert [row["own"] for row in getattr(monitor.get_logs(), log)] == [model.score(X)]


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize("wrap", [lambda model: model, make_pipeline])
def test_warnings_point_at_the_callers_line(make, wrap):
    X = np.c_[hide(two_factors()), np.full(300, np.nan)]
    model = wrap(make(2, max_iter=1))
    with pytest.warns((UserWarning, ConvergenceWarning)) as caught:
        model.fit_transform(X)
        model.transform(pd.DataFrame(X, columns=list("abcdefg")))
    for start in ("Nothing is observed", f"{make.__name__} did not converge", "X has feature"):
        assert [w.filename for w in caught if str(w.message).startswith(start)] == [__file__]


@pytest.mark.parametrize(
    ("config", "n_jobs"), [({"prefer": "processes"}, 2), ({"n_jobs": 2}, None)]
)
def test_joblib_configuration_gives_two_threads(config, n_jobs):
    X = hide(two_factors(60_000))
    model = GaussianConditioner(1).fit(X[:300]).set_params(n_jobs=n_jobs)
    expected, threads, both = model.transform(X), set(), threading.Barrier(2, timeout=60)

    def meet(frame, event, argument):
        # The first thread waits for the second, or it could take every chunk itself.
        is_ours = frame.f_globals.get("__name__", "").startswith("skgauss")
        if is_ours and threading.get_ident() not in threads:
            threads.add(threading.get_ident())
            both.wait()

    threading.setprofile(meet)
    try:
        with parallel_config(**config):
            filled = model.transform(X)
    finally:
        threading.setprofile(None)
    assert len(threads) == 2
    assert np.array_equal(filled, expected)
