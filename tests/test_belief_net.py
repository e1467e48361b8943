"""The deep belief net as one generative model, against enumeration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logsumexp
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from skdbn import DBNTransformer, GenerativeDBNClassifier
from skdbn._backend import get_backend

from .helpers import (
    assert_drawn_from,
    binary_states,
    log_conditional,
    log_marginal,
    log_partition,
    small,
)

STATES, HIDDEN = binary_states(6), binary_states(4)


@pytest.fixture
def clusters():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=600)
    return np.eye(3).repeat(2, axis=1)[labels].astype(bool) ^ (rng.random((600, 6)) < 0.05), labels


def fitted(X, **settings):
    return small(DBNTransformer, hidden_layer_sizes=(4, 3), **settings).fit(X.astype(float))


def exact(dbn):
    """Return log p(v, h1) and log q(h1 | v), with a row for each v."""
    up, (down, top) = dbn.recognition_rbms_[0], dbn.generative_rbms_
    model = ("bernoulli",) * 2, [top.components_.T], [top.intercept_visible_, top.intercept_hidden_]
    prior = log_marginal(*model, [HIDDEN]) - log_partition(*model)
    joint = log_conditional(STATES, HIDDEN @ down.components_ + down.intercept_visible_).T + prior
    return joint, log_conditional(HIDDEN, STATES @ up.components_.T + up.intercept_hidden_)


@pytest.mark.parametrize("up_down_n_iter", [0, 10])
def test_the_bound_and_the_samples(up_down_n_iter, clusters, device):
    dbn = fitted(clusters[0], n_iter=10, up_down_n_iter=up_down_n_iter, device=device)
    joint, recognition = exact(dbn)
    likelihood = logsumexp(joint, axis=1)
    xp = get_backend(device, float)
    pairs = map(xp.asarray, [STATES.repeat(16, axis=0), np.tile(HIDDEN, (64, 1))])
    ratios = xp.to_numpy(dbn.model_.belief_net(xp).log_ratio(list(pairs))).reshape(64, 16)
    assert_allclose(ratios - dbn.log_partition().value, joint - recognition, atol=1e-6)
    bound = (np.exp(recognition) * (joint - recognition)).sum(axis=1)
    assert (dbn.score_samples(STATES) < likelihood + 0.05).all()  # the leeway of its draws
    assert_allclose(dbn.score_samples(STATES), bound, atol=0.1)
    assert_allclose(dbn.score_samples(STATES[::-1])[::-1], dbn.score_samples(STATES))
    assert_drawn_from(dbn.sample(5000), STATES, likelihood)
    samples, matching = dbn.sample(3000, given=[1, *[np.nan] * 5], n_steps=60), STATES[:, 0] == 1
    assert_drawn_from(samples, STATES[matching], likelihood[matching])


def test_up_down_raises_the_likelihood_and_goes_on(clusters):
    X = clusters[0]
    rows = X @ 2 ** np.arange(6)[::-1]

    def likelihood(dbn):
        return logsumexp(exact(dbn)[0], axis=1)[rows].mean()

    greedy = fitted(X, n_iter=3)
    dbn = fitted(X, n_iter=3, up_down_n_iter=30, up_down_learning_rate=0.02, warm_start=True)
    assert likelihood(dbn) > likelihood(greedy) + 0.3
    assert_array_equal(dbn.rbms_[0].components_, greedy.rbms_[0].components_)
    up = dbn.recognition_rbms_[0]
    hidden = dbn.set_params(output_layer=0).transform(X.astype(float))
    assert_allclose(hidden, expit(X @ up.components_.T + up.intercept_hidden_))
    assert len(dbn.fit(X).partial_fit(X).history_["up_down_reconstruction_error"]) == 61


def test_the_bound_on_real_data_is_in_the_users_units(wine):
    X = wine[0]
    scores = [small(DBNTransformer, up_down_n_iter=2).fit(X * f).score(X * f) for f in (1, 8)]
    assert_allclose(scores[0] - scores[1], 13 * np.log(8), atol=1e-3)
    single = small(DBNTransformer, hidden_layer_sizes=4).fit(X)
    assert single.score(X) == single.rbms_[0].score(X)


def test_up_down_needs_directed_binary_layers(clusters):
    for settings in ({"hidden_layer_sizes": 3}, {"hidden_units": "rectified"}):
        with pytest.raises(ValueError, match="up_down_n_iter needs"):
            small(DBNTransformer, up_down_n_iter=1, **settings).fit(clusters[0])
    assert not hasattr(DBNTransformer(hidden_units="rectified"), "sample")


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["generative", "hybrid"])
def test_the_classifier_draws_the_class_that_it_is_asked_for(objective, clusters, device):
    X, y = clusters
    settings = {"objective": objective, "pretrain_n_iter": 40, "device": device}
    model = small(GenerativeDBNClassifier, **settings).fit(X, y)
    assert model.score(X, y) > 0.95
    wanted = np.arange(300) % 3
    for given in (None, [np.nan] * 6):
        drawn = model.sample(y=wanted, given=given).reshape(300, 3, 2).sum(axis=2).argmax(axis=1)
        assert (drawn == wanted).mean() > 0.8
    lower, top = model.recognition_rbms_
    assert_allclose(model.predict_proba(X), top.predict_proba(lower.transform(X)), atol=1e-5)


@pytest.mark.parametrize(
    "kind, settings", [(DBNTransformer, {"up_down_n_iter": 1}), (GenerativeDBNClassifier, {})]
)
def test_samples_keep_the_scaling_of_the_first_fit(kind, settings, clusters):
    X, y = clusters
    model = small(kind, **settings).fit(4.0 * X, y).partial_fit(8.0 * X, y)
    assert set(np.unique(model.sample(20))) == {0, 4}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_classifier_of_three_layers_learns_from_few_rows(seed):
    X, y = load_digits(return_X_y=True)
    X, rest, y, labels = train_test_split(X, y, train_size=400, random_state=seed)
    model = GenerativeDBNClassifier((64, 64, 64), random_state=seed).fit(X, y)
    assert model.score(rest, labels) > 0.8
