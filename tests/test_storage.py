"""What users store keeps opening."""

import copy
import inspect
import io
import json
import pickle

import dask.array as da
import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skgauss
from skgauss._support.storage import FORMAT

from .stored import FOLDER, answers, examples
from .tables import ESTIMATORS, curved, hide


@pytest.fixture(scope="module")
def things():
    return examples()


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.pickle")), ids=lambda path: path.stem)
def test_stored_files_give_their_answers(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    assert_allclose(answers(pickle.loads(path.read_bytes())), expected, rtol=1e-9, atol=1e-12)


def test_every_public_class_has_a_file_in_the_current_format():
    classes = {name for name in skgauss.__all__ if isinstance(getattr(skgauss, name), type)}
    assert classes <= {path.stem for path in (FOLDER / f"format-{FORMAT}").glob("*.pickle")}


def test_pickles_name_only_public_classes_and_numpy(things):
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    nested = skgauss.GaussianConditioner(estimator=skgauss.MixtureReducer(2)).fit(hide(curved()))
    for thing in [*things.values(), nested.set_output(transform="pandas")]:
        Recorder(io.BytesIO(pickle.dumps(thing))).load()
    others = {pair for pair in named if pair[0].split(".")[0] != "numpy"}
    assert others <= {("skgauss", name) for name in skgauss.__all__}


def test_joblib_round_trip_with_memory_mapping(things, tmp_path):
    for name, thing in things.items():
        joblib.dump(thing, tmp_path / name)
        assert_allclose(answers(joblib.load(tmp_path / name, mmap_mode="r")), answers(thing))


def test_a_newer_format_is_refused(things):
    for thing in things.values():
        state = thing.__getstate__() | {"skgauss_format": FORMAT + 1}
        with pytest.raises(ValueError, match="Upgrade skgauss"):
            object.__new__(type(thing)).__setstate__(state)


def test_a_stored_seeded_sampler_continues_its_stream():
    X = hide(curved())
    model = skgauss.GaussianConditioner(sample_posterior=True, random_state=0).fit(X)
    first, twin = model.transform(X), pickle.loads(pickle.dumps(model))
    second = twin.transform(X)
    assert_array_equal(second, model.transform(X))
    assert (second != first)[np.isnan(X)].all()


@pytest.mark.parametrize("twin", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_copies_of_an_unseeded_sampler_draw_afresh(twin):
    X = hide(curved())
    model = skgauss.GaussianConditioner(1, sample_posterior=True).fit(X)
    assert (twin(model).transform(X) != twin(model).transform(X))[np.isnan(X)].all()
    lazy = model.transform(da.from_array(X, chunks=(200, 4)))
    assert_array_equal(lazy.compute(), lazy.compute())


def test_the_source_of_every_public_class_can_be_read(things):
    for thing in things.values():
        assert f"class {type(thing).__name__}(" in inspect.getsource(type(thing))


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_a_file_holds_no_private_path(things, protocol):
    for thing in things.values():
        stored = pickle.dumps(thing, protocol)
        assert b"skgauss._" not in stored
        assert type(pickle.loads(stored)) is type(thing)


class GaussianConditioner(skgauss.GaussianConditioner):
    """A user's subclass, which even has its parent's name."""


def test_a_subclass_is_stored_as_itself(tmp_path):
    X = hide(curved())
    model = GaussianConditioner(1).fit(X)
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model")
    assert type(loaded) is GaussianConditioner
    assert_array_equal(loaded.transform(X), model.transform(X))


def test_a_state_without_recorded_labels_still_opens():
    for labels in ([0, 1, 2, 3], list("abcd")):
        X = pd.DataFrame(hide(curved()), columns=labels)
        model, old = skgauss.GaussianConditioner(1).fit(X), skgauss.GaussianConditioner()
        state = model.__getstate__()
        for key in ("_schema", "feature_names_in_"):
            state.pop(key, None)
        old.__setstate__(state)
        assert_array_equal(old.transform(X), model.transform(X))


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.filterwarnings("ignore:Heywood")
def test_a_fitted_estimator_holds_no_rows(make):
    small, large = (make().fit(hide(curved(n))) for n in (6000, 60_000))
    # The ensemble keeps only the members that earn a vote, so the size is for each component.
    small, large = (len(pickle.dumps(each)) / each.n_components_ for each in (small, large))
    assert large < 1.2 * small
