"""Stacks of RBMs, and the pretraining of a net."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV

from skdbn import BernoulliRBM, DBNClassifier, DBNRegressor, DBNTransformer, GaussianRBM
from skdbn._backend import get_backend
from skdbn._core.learning.net_starts import adjust_fields
from skdbn._core.model.parameters import Parameters
from skdbn._core.model.units import Bernoulli

from .helpers import small
from .test_training import rows_of


@pytest.mark.parametrize("data, first", [("digits", BernoulliRBM), ("wine", GaussianRBM)])
def test_a_stack_is_its_rbms_in_a_row(data, first, request):
    X = request.getfixturevalue(data)[0]
    dbn = small(DBNTransformer, variance="learn").fit(X)
    lower, upper = dbn.rbms_
    H1 = lower.transform(X)
    H2 = upper.transform(H1)
    assert (type(lower), type(upper)) == (first, BernoulliRBM)
    for layer, features, back in [
        (-1, H2, upper.inverse_transform(H2)),
        (0, H1, H1),
        ("all", np.hstack([H1, H2]), upper.inverse_transform(H2)),
    ]:
        assert_allclose(dbn.set_params(output_layer=layer).transform(X), features)
        assert_allclose(dbn.inverse_transform(features), lower.inverse_transform(back))
        assert len(dbn.get_feature_names_out()) == features.shape[1]


def unexplained_share(rbm, H):
    """Return the mean squared reconstruction error over the mean variance."""
    return ((rbm.inverse_transform(rbm.transform(H)) - H) ** 2).mean() / H.var(axis=0).mean()


@pytest.mark.parametrize("seed", range(3))
def test_faint_features_of_few_rows_reach_the_top_layer(seed, digits):
    X, rest = digits[0][:80], digits[0][80:]
    lower, upper = DBNTransformer(random_state=seed).fit(X).rbms_
    assert unexplained_share(upper, lower.transform(rest)) < 0.78


@pytest.mark.parametrize("data", ["digits", "wine"])
@pytest.mark.parametrize("factor", [5, 30])
def test_an_rbm_above_rectified_units_learns_at_their_scale(data, factor, request):
    X = request.getfixturevalue(data)[0]
    dbn = DBNTransformer((32, 32), hidden_units="rectified", n_iter=(30, 0), random_state=0).fit(X)
    del dbn.rbms_[1]
    dbn.rbms_[0].components_ *= factor
    lower, upper = dbn.set_params(n_iter=(0, 60), warm_start=True).fit(X).rbms_
    assert unexplained_share(upper, lower.transform(X)) < 0.7


def test_settings_that_are_given_reach_the_top_layer_as_they_are(digits):
    upper = DBNTransformer(learning_rate=0.05, weight_decay=0.02).fit(digits[0][:40]).rbms_[1]
    assert (upper.learning_rate_, upper.weight_decay_) == (0.05, 0.02)
    assert DBNTransformer(n_iter=7).fit(digits[0][:40]).rbms_[1].n_iter_ == 7


@pytest.mark.slow
@pytest.mark.parametrize("propagate", ["mean", "sample"])
@pytest.mark.parametrize("hidden_units", ["bernoulli", "rectified"])
def test_the_upper_layer_learns_the_lower_ones_features(propagate, hidden_units, digits, device):
    settings = {"propagate": propagate, "hidden_units": hidden_units, "device": device}
    lower, upper = small(DBNTransformer, n_iter=60, **settings).fit(digits[0]).rbms_
    assert unexplained_share(upper, lower.transform(digits[0])) < 0.8


def test_settings_for_each_layer(digits):
    dbn = small(DBNTransformer, n_iter=(4, 2), learning_rate=[0.1, 0.02]).fit(digits[0])
    assert [(rbm.n_iter_, rbm.learning_rate_) for rbm in dbn.rbms_] == [(4, 0.1), (2, 0.02)]
    with pytest.raises(ValueError, match="n_iter has 3 values for 2 layers"):
        dbn.set_params(n_iter=(1, 2, 3)).fit(digits[0])


def test_the_classifier_is_a_net_of_its_coefs(digits):
    X = digits[0] / 16
    model, features = small(DBNClassifier).fit(X, digits[1]), X
    for W, b in zip(model.coefs_[:-1], model.intercepts_[:-1], strict=True):
        features = expit(features @ W + b)
    assert_allclose(model.transform(X), features)
    scores = features @ model.coefs_[-1] + model.intercepts_[-1]
    assert_allclose(model.predict_proba(X), softmax(scores, axis=1))


def test_fine_tuning_starts_from_the_rbms_and_leaves_them_alone(wine):
    X, y = wine
    start, tuned = (
        small(DBNClassifier, n_iter=n_iter).set_params(pretrainer__variance="learn").fit(X, y)
        for n_iter in (0, 5)
    )
    pretrained = tuned.rbms_[1].transform(tuned.rbms_[0].transform(X))
    assert_allclose(start.transform(X), pretrained, atol=1e-6)
    assert not np.allclose(tuned.transform(X), pretrained)
    assert small(DBNClassifier, pretrain_n_iter=0).fit(X, y).rbms_ == []


def test_the_pretrainer_carries_settings_but_never_conflicts(digits):
    model = small(DBNClassifier).set_params(pretrainer__sampler="cd")
    assert [rbm.sampler for rbm in clone(model).fit(*digits).rbms_] == ["cd", "cd"]
    with pytest.raises(ValueError, match="pretrainer__n_iter=9 conflicts with pretrain_n_iter=2"):
        model.set_params(pretrainer__n_iter=9).fit(*digits)
    with pytest.raises(ValueError, match="Lower pretrain_learning_rate"):
        small(DBNClassifier, pretrain_learning_rate=1e4).fit(*digits)


def test_a_frozen_pretrainer_supplies_architecture_and_scaling(wine):
    X, y = wine
    stack = small(DBNTransformer).fit(X)
    model = clone(DBNClassifier(pretrainer=FrozenEstimator(stack), n_iter=0, learning_rate=0))
    model.fit(X[::5], y[::5]).partial_fit(X[:3] * 10, y[:3])
    assert_allclose(model.transform(X), stack.transform(X), atol=1e-6)
    with pytest.raises(ValueError, match="frozen pretrainer was fitted on"):
        model.fit(X[:, :4], y)
    with pytest.raises(ValueError, match="hidden_layer_sizes=5 conflicts"):
        model.set_params(hidden_layer_sizes=5).fit(X, y)


@pytest.mark.parametrize("random_state", [0, None])
def test_memory_pretrains_once_per_fold(random_state, wine, tmp_path, capsys):
    model = small(DBNClassifier, memory=tmp_path, verbose=1, random_state=random_state)
    grid = {
        "dropout": [0, 0.2],
        "class_weight": [None, "balanced"],
        "early_stopping": [False, True],
    }
    GridSearchCV(model, grid, cv=2, refit=False).fit(*wine)
    assert capsys.readouterr().out.count("layer 0, epoch 1") == 2


def test_a_cache_hit_equals_a_miss_and_other_settings_miss(wine, tmp_path):
    X, y = wine
    for settings in (
        {},
        {},
        {"random_state": 1},
        {"pretrain_n_iter": 3},
        {"visible_units": "bernoulli"},
    ):
        cached = small(DBNClassifier, memory=str(tmp_path), **settings).fit(X, y)
        plain = small(DBNClassifier, **settings).fit(X, y)
        assert_array_equal(cached.predict_proba(X), plain.predict_proba(X))


@pytest.mark.slow
@pytest.mark.parametrize("pretrain_n_iter", ["auto", 0])
def test_default_nets_learn_targets_that_have_no_linear_part(pretrain_n_iter):
    settings = {"pretrain_n_iter": pretrain_n_iter, "random_state": 0}
    X, y = make_circles(600, noise=0.06, random_state=0)
    assert DBNClassifier(**settings).fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.9
    x = np.random.default_rng(0).uniform(-6, 6, (600, 1))
    regressor = DBNRegressor(**settings).fit(x[:300], np.cos(x[:300, 0]))
    assert regressor.score(x[300:], np.cos(x[300:, 0])) > 0.85


def test_widening_keeps_each_units_direction_and_mean_field():
    rng, xp = np.random.default_rng(0), get_backend("cpu", float)
    X, W, b = rng.random((200, 3)), rng.normal(0, 0.3, (3, 20)), rng.normal(size=20)
    net = Parameters([W], [b])
    adjust_fields(net, [Bernoulli()], rows_of(xp, X), most_gain=np.inf)
    before, after = X @ W + b, X @ net.weights[0] + net.biases[0]
    gain = 1.5 / np.sqrt(before.var(axis=0).mean())
    assert gain > 2
    assert_allclose(net.weights[0], gain * W)
    assert_allclose(after.mean(axis=0), before.mean(axis=0))


def test_a_gentle_fine_tuning_stays_at_the_pretrained_weights(digits):
    model = small(DBNClassifier, learning_rate=1e-9).fit(*digits)
    for weights, rbm in zip(model.coefs_, model.rbms_, strict=False):
        assert_allclose(weights, rbm.components_.T, atol=1e-5)
