"""Saved models open whole, today and in every later release."""

import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal

from skdbn import BernoulliRBM, ConvolutionalRBM

from .helpers import ESTIMATORS, every_estimator, partial_fit, small

STORED = Path(__file__).parent / "pickles"


def through_joblib(model):
    buffer = io.BytesIO()
    joblib.dump(model, buffer)
    return joblib.load(io.BytesIO(buffer.getvalue()))


def through_skops(model):
    data = skops.io.dumps(model)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


@every_estimator
@pytest.mark.parametrize(
    "round_trip", [lambda m: pickle.loads(pickle.dumps(m)), through_joblib, through_skops]
)
def test_a_round_trip_between_two_calls_changes_nothing(kind, round_trip, digits):
    model = partial_fit(small(kind).fit(*digits), *digits)
    twin = round_trip(model)
    for each in (model, twin):
        partial_fit(each, *digits).set_params(warm_start=True).fit(*digits)
    assert_array_equal(twin.transform(digits[0]), model.transform(digits[0]))
    assert twin.history_ == model.history_


@every_estimator
def test_a_pickle_names_no_private_class(kind, wine, torch_device):
    model = small(kind, device=torch_device).fit(*wine)
    if hasattr(model, "log_partition"):
        model.log_partition()
    found = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            found.add((module, name))
            return super().find_class(module, name)

    Spy(io.BytesIO(pickle.dumps(model))).load()
    ours = {(module, name) for module, name in found if not module.startswith("numpy")}
    assert ours <= {(public.__module__, public.__name__) for public in ESTIMATORS}
    assert not any("._" in module for module, _ in ours)


def test_a_newer_format_is_refused():
    state = {**BernoulliRBM().__getstate__(), "_format_version": 99}
    with pytest.raises(ValueError, match=r"format 99.*Upgrade skdbn"):
        BernoulliRBM().__setstate__(state)


@pytest.mark.parametrize("kind", [*ESTIMATORS, ConvolutionalRBM])
def test_stored_pickles_open_whole_and_go_on_training(kind):
    """Each file holds a model, data and results. Add files; never rewrite one."""
    paths = sorted(STORED.glob(f"format*-{kind.__name__}.pkl"))
    assert paths
    for path in paths:
        model, X, y, results = pickle.loads(path.read_bytes())
        assert set(model.get_params(deep=False)) <= set(vars(model))
        for method, expected in results.items():
            assert_allclose(getattr(model, method)(X), expected, rtol=1e-6)
        partial_fit(model, X, y, classes=set(y)).set_params(warm_start=True).fit(X, y)
        assert not np.allclose(model.transform(X), results["transform"])
