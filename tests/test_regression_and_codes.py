"""The nets with real outputs: the regressor and the autoencoder."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, make_friedman1, make_swiss_roll
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from skdbn import DBNAutoencoder, DBNRegressor

from .helpers import small


@pytest.mark.slow
def test_the_regressor_finds_what_a_line_cannot(device):
    X, y = make_friedman1(1200, random_state=0)
    models = DBNRegressor((64, 64), random_state=0, device=device), Ridge()
    ours, ridge = (model.fit(X[:900], y[:900]).score(X[900:], y[900:]) for model in models)
    assert ours > ridge + 0.1


def test_targets_of_any_scale_and_shape(wine):
    X, y = wine[0][:, 1:], wine[0][:, 0]
    plain = small(DBNRegressor).fit(X, y).predict(X)
    assert_allclose(
        small(DBNRegressor).fit(X, 1e6 * y + 1e12).predict(X), 1e6 * plain + 1e12, rtol=1e-11
    )
    assert_allclose(small(DBNRegressor).fit(X, y[:, None]).predict(X), plain[:, None])
    several = np.column_stack([y * 1e-9, X[:, 0] * 1e9, np.full(len(y), 7.0)])
    model = small(DBNRegressor, n_iter=100).fit(X, several)
    assert_allclose(model.predict(X)[:, 2], 7)
    assert model.score(X, several) > 0.6
    with pytest.raises(ValueError, match="y has 1 targets, but the model has 3"):
        model.partial_fit(X, y)


@pytest.mark.parametrize("data", ["digits", "wine"])
def test_the_autoencoder_starts_as_its_stack_unrolled(data, request):
    X = request.getfixturevalue(data)[0]
    model = small(DBNAutoencoder, n_iter=0).fit(X)
    lower, upper = model.rbms_
    codes = upper.transform(lower.transform(X))
    assert_allclose(codes, lower.transform(X) @ upper.components_.T + upper.intercept_hidden_)
    assert_allclose(model.transform(X), codes, atol=1e-5)
    decoded = lower.inverse_transform(upper.inverse_transform(codes))
    assert_allclose(model.inverse_transform(codes), decoded, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("seed", range(2))
def test_a_wide_code_is_put_to_use(seed):
    train, test = np.split(load_digits().data[:1400], [1000])
    model = DBNAutoencoder(random_state=seed).fit(train)
    assert -model.score(test) < 0.1 * test.var(axis=0).sum()


@pytest.mark.parametrize("hidden_units", ["bernoulli", "rectified"])
@pytest.mark.parametrize("pretrain_n_iter", ["auto", 0])
def test_a_deep_autoencoder_unrolls_a_swiss_roll(hidden_units, pretrain_n_iter):
    train, test = np.split(make_swiss_roll(600, random_state=0)[0], [400])
    settings = {"hidden_units": hidden_units, "pretrain_n_iter": pretrain_n_iter}
    model = DBNAutoencoder((64, 32, 16, 2), random_state=0, **settings).fit(train)
    assert -model.score(test) < 0.15 * test.var(axis=0).sum()  # PCA leaves 0.28


def test_codes_reconstruct_better_than_pca(digits, device):
    X = digits[0]
    model = DBNAutoencoder((64, 2), n_iter=150, random_state=0, device=device).fit(X)
    ours, pca = (
        ((each.inverse_transform(each.transform(X)) - X) ** 2).sum(axis=1).mean()
        for each in (model, PCA(2).fit(X))
    )
    assert ours < 0.8 * pca
    assert_allclose(model.score(X), -ours)


def test_a_first_step_that_overshoots_is_no_collapse(wine):
    model = DBNRegressor(
        n_iter=1, batch_size=200, learning_rate=0.03, pretrain_n_iter=0, random_state=0
    )
    assert model.fit(*wine).history_["loss"][0] > 11
