"""The convolutional RBM, against enumeration of a tiny image."""

import itertools
import pickle
from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import correlate
from scipy.sparse import csr_array
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from skdbn import ConvolutionalRBM
from skdbn._backend import get_backend
from skdbn._core.learning.chains import Persistent
from skdbn._core.learning.contrastive import GradientOptions
from skdbn._core.learning.convolved import Convolved
from skdbn._core.learning.steps import Step
from skdbn._core.model.machine import Machine

from .helpers import assert_drawn_from, binary_states, hide, small

IMAGES = binary_states(9)


def planted(device="cpu"):
    """Return an RBM of 3 x 3 images, whose two filters each have one block of four places."""
    rbm = ConvolutionalRBM(2, filter_size=2, n_iter=1, device=device, random_state=0).fit(IMAGES)
    rng = np.random.default_rng(0)
    rbm.components_, rbm.intercept_hidden_ = rng.normal(size=(2, 4)), rng.normal(size=2)
    rbm.intercept_visible_ = np.array([-0.5])
    return rbm


def log_weights(rbm):
    """Sum exp(-energy) over the 25 hidden states that pooling allows, for each image."""
    windows = [IMAGES.reshape(-1, 3, 3)[:, y : y + 2, x : x + 2] for y, x in np.ndindex(2, 2)]
    fields = np.stack(
        [w.reshape(-1, 4) @ rbm.components_.T + rbm.intercept_hidden_ for w in windows]
    )
    fields = np.concatenate([fields, 0 * fields[:1]])  # or none is on
    terms = [fields[i, :, 0] + fields[j, :, 1] for i, j in itertools.product(range(5), repeat=2)]
    return logsumexp(terms, axis=0) + IMAGES.sum(axis=1) * rbm.intercept_visible_


def test_free_energy_log_z_and_samples(device):
    truth = log_weights(rbm := planted(device))
    assert_allclose(rbm.free_energy(IMAGES), -truth)
    assert_allclose(rbm.log_partition().value, logsumexp(truth))
    assert_allclose(rbm.log_partition(method="ais").value, logsumexp(truth), atol=0.05)
    assert_drawn_from(rbm.sample(5000, n_steps=30, random_state=0), IMAGES, truth)


@pytest.mark.parametrize("center", [False, True])
def test_the_gradient_is_that_of_the_likelihood(center):
    rbm, xp, picks = planted(), get_backend("cpu", float), [3, 77, 300, 511]
    machine = Machine(xp, rbm.model_.units, rbm.model_.parameters.pack(xp))
    chains, means = Persistent(machine, machine.new_states(5000), 2), [np.full(9, 0.4), np.zeros(8)]
    objective = Convolved(chains, means, GradientOptions(center))
    step, start, draws = Step(xp, machine.parameters), machine.parameters.flat.copy(), []
    for _ in range(40):
        objective.gradient((IMAGES[picks],), 1.0, step)
        draws.append(step.flat.copy())

    def likelihood(moved, size):
        step.flat[...], machine.parameters.flat[...] = 0, start
        step.flat[moved] = size
        objective.take(step)
        rbm.components_ = machine.weights[0].T
        rbm.intercept_visible_, rbm.intercept_hidden_ = machine.biases[0][:1], machine.biases[1][:2]
        return log_weights(rbm)[picks].mean() - logsumexp(log_weights(rbm))

    shared = [*np.arange(8)[:, None], np.arange(8, 17), np.arange(17, 25, 2), np.arange(18, 25, 2)]
    slopes = [(likelihood(moved, 1e-5) - likelihood(moved, -1e-5)) / 2e-5 for moved in shared]
    assert_allclose(np.mean(draws[10:], axis=0)[[moved[0] for moved in shared]], slopes, atol=0.02)


@pytest.mark.parametrize(
    "image, filters, pools, output",
    [((7, 9), (2, 3), (2, 3), (3, 2)), ((6, 6), (3, 3), (1, 1), (4, 4)), ((20,), (4,), (3,), (5,))],
)
def test_passes_up_and_down_for_any_shapes(image, filters, pools, output, device):
    X = np.random.default_rng(0).normal(3, 5, (30, np.prod(image) * 2))
    settings = {"image_shape": image, "filter_size": filters, "pool_size": pools, "device": device}
    rbm = small(ConvolutionalRBM, n_channels=2, **settings).fit(X)
    assert rbm.output_shape_ == output and rbm.visible_units_ == "gaussian"
    pixels = rbm.encode(X)[0].reshape(*image, 2)
    maps = [correlate(pixels, kernel.reshape(*filters, 2), "valid") for kernel in rbm.components_]
    odds = np.exp(np.concatenate(maps, axis=-1) + rbm.intercept_hidden_)
    blocks = [
        [slice(n * i, n * i + n) for i, n in zip(at, pools, strict=True)]
        for at in np.ndindex(output)
    ]
    totals = np.array([odds[*block].reshape(-1, 8).sum(axis=0) for block in blocks])
    assert_allclose(rbm.transform(X)[0], (totals / (1 + totals)).ravel(), rtol=1e-6)
    # A Gaussian's mean is where its energy is least.
    hidden = rbm.sample_hidden(X[:1])
    pooled = hidden.reshape(1, -1, np.prod(pools), 8).sum(axis=2).reshape(1, -1)
    even = np.repeat(pooled.reshape(1, -1, 1, 8) / np.prod(pools), np.prod(pools), 2).reshape(1, -1)
    mean = rbm.inverse_transform(pooled)
    assert_allclose(*(rbm.energy(mean + step, even) for step in (X[:1], -X[:1])), rtol=1e-6)


def test_two_layers_learn_from_pixels_of_any_scale(digits):
    (X, y), first = digits, ConvolutionalRBM(12, n_iter=20, random_state=0)
    second = ConvolutionalRBM(n_channels=12, filter_size=2, pool_size=1, random_state=0)
    pipeline = make_pipeline(first, second, LogisticRegression(alpha=0.1, max_iter=500))
    assert pipeline.fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.85
    for same in X[:200] * 16 - 100, csr_array(X[:200]):
        assert_allclose(clone(first).fit_transform(same), first.transform(X[:200]), atol=0.02)
    assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(X), pipeline.predict(X))


def test_gaps_streams_and_sparsity(digits):
    rbm = small(ConvolutionalRBM, sparsity_target=0.05)
    for _ in range(20):
        rbm.partial_fit(hide(digits[0]))
    assert_allclose(rbm.transform(digits[0]).mean(), 4 * 0.05, rtol=0.25)
    assert (
        np.corrcoef(*(rbm.transform(X).ravel() for X in (digits[0], hide(digits[0]))))[0, 1] > 0.8
    )


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"image_shape": (7, 9)}, r"64 feature.*\(7, 9\)"),
        ({"n_channels": 3}, "64 feature.*square.*n_channels=3"),
        ({"filter_size": 9}, "filter_size=9"),
        ({"filter_size": 7, "pool_size": 3}, "pool_size=3"),
    ],
)
def test_shapes_that_do_not_fit(settings, cause, digits):
    with pytest.raises(ValueError, match=cause):
        ConvolutionalRBM(**settings).fit(digits[0])


@estimator_checks.parametrize_with_checks(
    [small(ConvolutionalRBM)],
    expected_failed_checks=lambda model: {
        f"check_sample_weight_equivalence_on_{data}_data": "Weights set how often a row is drawn."
        for data in ("dense", "sparse")
    },
)
@pytest.mark.filterwarnings("default")
def test_estimator_checks(estimator, check, monkeypatch):
    """The checks' tables form no square, so each is read as a signal of its own length."""
    shapes = import_module(ConvolutionalRBM.__module__)._convolution

    def as_signal(rbm, n_features):
        return shapes(clone(rbm).set_params(image_shape=n_features), n_features)

    monkeypatch.setattr(f"{ConvolutionalRBM.__module__}._convolution", as_signal)
    check(estimator)
