"""Weights come in and go out, and training rows do not."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp, softmax
from sklearn import neural_network

from skdbn import (
    BernoulliRBM,
    BoltzmannMachine,
    DBMClassifier,
    DBNClassifier,
    DBNTransformer,
    GaussianRBM,
    MixedRBM,
    RBMImputer,
)

from .helpers import binary_states, hide, small

WEIGHTS = "components_", "intercept_hidden_", "intercept_visible_"


def test_assigned_weights_make_a_model_that_goes_on_training(digits):
    X = digits[0][:, 26:36] > 8
    theirs, ours = neural_network.BernoulliRBM(30, random_state=0).fit(X), BernoulliRBM(30)
    for name in WEIGHTS:
        setattr(ours, name, getattr(theirs, name))
    ours = pickle.loads(pickle.dumps(ours))
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)
    assert_allclose(logsumexp(ours.score_samples(binary_states(10))), 0, atol=1e-6)
    assert ours.sample(3).shape == (3, 10)
    ours.set_params(learning_rate=1e-6).partial_fit(X)
    assert_allclose(ours.components_, theirs.components_, atol=1e-4)


def test_assigned_weights_of_unequal_shapes_are_named():
    rbm = BernoulliRBM()
    rbm.components_, rbm.intercept_hidden_ = np.zeros((3, 5)), np.zeros(5)
    with pytest.raises(ValueError, match=r"intercept_hidden_ has the shape \(5,\)"):
        rbm.transform(np.zeros((1, 5)))


@pytest.mark.parametrize("kind", [DBNClassifier, DBMClassifier])
@pytest.mark.parametrize("text", [False, True])
def test_the_weights_reproduce_the_predictions_from_encode(kind, text, wine):
    X = pd.DataFrame(hide(wine[0], 0.1)).add_prefix("x")
    X = X.assign(color=["red", "white"] * 89) if text else X
    model = small(kind).fit(X, wine[1])
    outputs = model.encode(X)
    for weights, bias in zip(model.coefs_, model.intercepts_, strict=True):
        outputs = expit(fields := outputs @ weights + bias)
    assert_allclose(model.predict_proba(X), softmax(fields, axis=1))


@pytest.mark.parametrize("kind", [BernoulliRBM, GaussianRBM, DBNTransformer])
@pytest.mark.parametrize("data", ["digits", "wine"])
def test_an_affine_coding_is_public(kind, data, request):
    X = request.getfixturevalue(data)[0]
    model = small(kind).fit(X)
    assert_allclose(model.encode(X), (X - model.input_shift_) / model.input_scale_, atol=1e-5)
    rbm = model.rbms_[0] if kind is DBNTransformer else model
    assert_allclose(
        rbm.transform(X), expit(model.encode(X) @ rbm.components_.T + rbm.intercept_hidden_)
    )
    assert not hasattr(small(MixedRBM).fit(X), "input_shift_")


def saved_matrices(value, width):
    """Yield every matrix with `width` columns in a saved model."""
    if isinstance(value, np.ndarray):
        yield from [value] if value.shape[1:] == (width,) else []
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from saved_matrices(part, width)


@pytest.mark.parametrize("kind", [MixedRBM, RBMImputer])
def test_a_saved_model_holds_no_code_of_a_training_row(kind):
    X = np.random.default_rng(0).choice(list("abcd"), (50, 12)).astype(object)
    model = kind(64, random_state=0).fit(X)
    rows = {tuple(row) for row in model.encode(X).reshape(50, 12, 4).argmax(axis=2)}
    states = np.vstack([*saved_matrices(model.__getstate__(), 64)])
    decoded = (
        (states @ model.components_ + model.intercept_visible_).reshape(-1, 12, 4).argmax(axis=2)
    )
    assert not rows & {*map(tuple, decoded)}


@pytest.mark.parametrize("sampler", ["auto", "cd"])
def test_a_saved_general_machine_holds_no_training_row(sampler):
    X = np.random.default_rng(0).integers(2, size=(50, 30))
    saved = BoltzmannMachine(4, sampler=sampler, random_state=0).fit(X).__getstate__()
    held = np.vstack([*saved_matrices(saved, 30), *(m[:, :30] for m in saved_matrices(saved, 34))])
    assert not {*map(tuple, X)} & {*map(tuple, held.round().astype(int))}
