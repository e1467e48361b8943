"""Stacked autoencoders, alone and as a pretrainer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.frozen import FrozenEstimator

from skdbn import DBMTransformer, DBNAutoencoder, DBNClassifier, DBNRegressor, StackedAutoencoder
from skdbn._backend import get_backend
from skdbn._core.learning.denoising import Denoising
from skdbn._core.learning.steps import Step
from skdbn._core.model.network import Network

from .helpers import small


def test_each_layer_climbs_its_own_likelihood_alone(digits):
    X, xp = digits[0][:9] / 16, get_backend("cpu", float)
    model = small(StackedAutoencoder).fit(digits[0]).model_
    parameters = model.parameters.pack(xp)
    step, (W, b) = Step(xp, parameters), (parameters.weights, parameters.biases)
    Denoising(Network(xp, model.units, parameters), 0, None, None).gradient((X,), 1.0, step)

    def likelihood(layer):
        inputs = expit(X @ W[0] + b[0]) if layer else X
        field = expit(inputs @ W[layer] + b[layer]) @ W[-1 - layer] + b[-1 - layer]
        return (inputs * field - np.logaddexp(0, field)).sum(axis=1).mean()

    for number, layer in enumerate([0, 1, 1, 0]):
        before = likelihood(layer)
        W[number][5, 3] += 1e-7
        assert_allclose(step.weights[number][5, 3], (likelihood(layer) - before) / 1e-7, atol=1e-4)


def test_a_tables_cells_are_corrupted_whole_by_draws_from_their_column():
    xp, model = get_backend("cpu"), small(StackedAutoencoder).fit(np.eye(3)).model_
    objective = Denoising(model.network(xp), 0.3, None, columns=np.array([0, 1, 1]))
    rows = np.arange(2000.0)[:, None] + [0, 0.5, 0.5]
    swapped = objective._swapped(rows)
    assert_allclose((swapped != rows).mean(axis=0), 0.3, atol=0.03)
    assert_array_equal(swapped % 1, rows % 1)
    assert_array_equal(swapped[:, 1], swapped[:, 2])


@pytest.mark.parametrize("layer", [0, -1])
def test_it_can_be_sparse_and_restores_its_input(layer, digits):
    X = digits[0]
    stack = StackedAutoencoder((64, 64), sparsity_target=0.1, output_layer=layer, random_state=0)
    features = stack.fit_transform(X)
    assert_allclose(features.mean(), 0.1, atol=0.04)
    features = stack.set_params(sparsity_target=None).fit_transform(X)
    assert np.mean((stack.inverse_transform(features) - X) ** 2) < 0.4 * X.var(axis=0).mean()


@pytest.mark.parametrize("kind", [DBNClassifier, DBNRegressor, DBNAutoencoder])
def test_it_pretrains_a_net(kind, digits, tmp_path):
    stack = small(StackedAutoencoder).fit(digits[0])
    frozen = kind(pretrainer=FrozenEstimator(stack), n_iter=0).fit(*digits)
    assert_allclose(frozen.transform(digits[0]), stack.transform(digits[0]), atol=1e-6)
    first, cached, other = (
        small(kind, pretrainer=StackedAutoencoder(corruption=share), memory=tmp_path).fit(*digits)
        for share in (0.1, 0.1, 0.5)
    )
    assert_array_equal(first.coefs_[0], cached.coefs_[0])
    assert not np.allclose(first.coefs_[0], other.coefs_[0])
    assert np.isfinite(first.transform(np.full((1, 64), np.nan))).all()


def test_a_machine_cannot_start_from_it(digits):
    with pytest.raises(ValueError, match="must be a DBNTransformer,"):
        DBMTransformer(pretrainer=StackedAutoencoder()).fit(digits[0])
