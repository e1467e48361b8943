"""How a fit behaves: seeds, weights, early stopping, going on, and failing."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.datasets import load_iris, load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score

from skdbn import (
    BernoulliRBM,
    DBNTransformer,
    DiscriminativeRBMClassifier,
    GaussianRBM,
    StackedAutoencoder,
)

from .helpers import (
    binary_states,
    every_classifier,
    every_estimator,
    every_learner,
    partial_fit,
    small,
)


@pytest.mark.slow
@every_learner
def test_a_seed_fixes_the_result_and_spares_the_global_generator(kind, digits, device):
    before = np.random.get_state()[1:3]  # noqa: NPY002
    first, second, other = (
        small(kind, random_state=seed, device=device, batch_size=4).fit_transform(*digits)
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, second)
    assert not np.allclose(first, other)
    np.testing.assert_equal(np.random.get_state()[1:3], before)  # noqa: NPY002


def test_textbook_cd1_with_the_extras_off():
    extras = {"center": False, "average": False, "weight_decay": 0, "sampler": "cd"}
    v, states = np.array([1.0, 0.0, 1.0]), binary_states(3)
    X = np.tile(v, (200_000, 1))
    rbm = BernoulliRBM(3, learning_rate=0.1, batch_size=len(X), n_iter=0, warm_start=True, **extras)
    rbm.set_params(random_state=0).fit(X)
    W, b, c = np.split(np.random.default_rng(0).normal(size=(5, 3)), [3, 4])
    rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_ = W.copy(), b[0], c[0]
    rbm.set_params(n_iter=1).fit(X)

    def probabilities(means):
        return np.where(states, means[:, None], 1 - means[:, None]).prod(axis=2)

    reconstructed = probabilities(expit(v @ W.T + c)) @ probabilities(expit(states @ W + b))
    negative = (expit(states @ W.T + c).T * reconstructed) @ states
    assert_allclose(
        rbm.components_, W + 0.1 * (np.outer(expit(v @ W.T + c), v) - negative), atol=5e-4
    )


def test_a_fixed_variance_stays_and_a_learned_one_is_right():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(2000, 1)) * [2.0, 2.0] + rng.normal(size=(2000, 2)) * [0.5, 1.0]
    assert_array_equal(small(GaussianRBM, variance=1).fit(X).variances_, 1)
    learned = small(GaussianRBM, n_components=1, n_iter=40).fit(X).variances_
    assert_allclose(learned * X.var(axis=0), [0.25, 1], rtol=0.15)


def test_rectified_gaussian_weights_keep_the_model_normalizable(wine):
    rbm = small(GaussianRBM, hidden_units="rectified", n_iter=60).fit(wine[0])
    assert 0.9 < np.linalg.norm(rbm.components_, 2) < 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", [BernoulliRBM, GaussianRBM])
def test_sparsity_target_and_weight_decay(kind, digits):
    X = digits[0]
    plain, thin, decayed = (
        small(kind, n_components=16, n_iter=100, **settings).fit(X)
        for settings in ({}, {"sparsity_target": 0.1}, {"weight_decay": 1.0})
    )
    assert abs(thin.transform(X).mean() - 0.1) < abs(plain.transform(X).mean() - 0.1) / 3
    assert abs(decayed.components_).mean() < abs(plain.components_).mean() / 2


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["cd", "pcd", "pt"])
@pytest.mark.parametrize("kind", [BernoulliRBM, GaussianRBM])
def test_every_sampler_raises_the_likelihood(kind, sampler, wine, device):
    X = wine[0] > np.median(wine[0], axis=0) if kind is BernoulliRBM else wine[0]
    independent = {"covariance": "diagonal"} if kind is GaussianRBM else {}
    scores = [
        small(kind, sampler=sampler, n_iter=n_iter, device=device, **independent).fit(X).score(X)
        for n_iter in (0, 40)
    ]
    assert scores[1] > scores[0] + 1


def test_sample_weights_set_the_models_proportions():
    X = np.repeat([[0.0], [1.0]], 100, axis=0) * np.ones(3)
    weights = np.repeat([1.0, 4.0], 100)
    fitted = small(BernoulliRBM, n_iter=100).fit(X, sample_weight=weights)
    streamed = small(BernoulliRBM)
    for row in np.random.default_rng(0).integers(200, size=(300, 10)):
        streamed.partial_fit(X[row], sample_weight=weights[row])
    for rbm in (fitted, streamed):
        assert_allclose(rbm.sample(5000).mean(), 0.8, atol=0.05)


@every_estimator
def test_rows_of_weight_zero_are_dropped_and_the_scale_of_weights_is_nothing(kind, wine):
    X, y = wine
    weights = np.arange(len(X)) % 3
    spoiled = np.where(weights[:, None], X, 1e6)
    kept = weights > 0
    assert_allclose(
        small(kind).fit(spoiled, y, weights * 1024).transform(X),
        small(kind).fit(X[kept], y[kept], weights[kept]).transform(X),
    )


@pytest.mark.slow
@every_classifier
def test_class_weight_moves_the_decision(kind):
    rng = np.random.default_rng(0)
    y = (np.arange(600) % 10 == 0).astype(int)
    X = rng.normal(size=(600, 2)) + y[:, None]
    plain, balanced, by_dict = (
        recall_score(y, small(kind, n_iter=30, class_weight=weight).fit(X, y).predict(X))
        for weight in (None, "balanced", {1: 9})
    )
    assert plain < 0.4 and balanced > 0.65 and by_dict > 0.65


@every_estimator
def test_history_has_a_value_per_epoch(kind, digits):
    X, y = digits
    model = small(kind, warm_start=True).fit(X, y).fit(X, y, X_val=X[:20], y_val=y[:20])
    assert partial_fit(model, X, y).n_iter_ == 7
    assert {len(values) for values in model.history_.values()} == {7}
    assert any(name.endswith("validation_loss") for name in model.history_)


@every_estimator
def test_early_stopping_ends_a_fit_that_can_only_overfit(kind):
    rng = np.random.default_rng(0)
    X, y = rng.integers(2, size=(60, 40)), rng.integers(2, size=60)
    model = small(kind, n_iter=400, early_stopping=True, validation_fraction=0.3)
    if kind is StackedAutoencoder:  # two corrupted layers are still learning by then
        model.set_params(hidden_layer_sizes=4)
    model.fit(X, y)
    assert 10 < model.n_iter_ < 400


@every_classifier
def test_early_stopping_keeps_the_best_epoch(kind, digits):
    X, y = digits[0], np.random.default_rng(0).integers(3, size=300)
    model = small(kind, n_iter=200, early_stopping=True, n_iter_no_change=4)
    losses = model.fit(X[:100], y[:100], X_val=X[100:], y_val=y[100:]).history_["validation_loss"]
    assert np.argmin(losses) == len(losses) - 5
    assert_allclose(log_loss(y[100:], model.predict_proba(X[100:])), min(losses), rtol=1e-5)


def test_the_free_energy_gap_is_that_of_the_public_method(digits):
    X, X_val = digits[0][:200], digits[0][200:]
    rbm = small(BernoulliRBM).fit(X, X_val=X_val)
    gap = rbm.free_energy(X_val).mean() - rbm.free_energy(X).mean()
    assert_allclose(rbm.history_["free_energy_gap"][-1], gap, atol=1e-4)


def test_warm_start_goes_on_from_cd_with_pcd(digits):
    X = digits[0] > 8
    rbm = small(BernoulliRBM, sampler="cd", n_iter=20).fit(X)
    before = rbm.score(X)
    rbm.set_params(sampler="pcd", n_chains=50, warm_start=True).fit(X)
    assert rbm.score(X) > max(before, small(BernoulliRBM, n_iter=20).fit(X).score(X))
    assert rbm.h_samples_.shape == (50, 8)


@every_estimator
def test_training_cannot_go_on_with_another_architecture(kind, digits):
    name = "n_components" if hasattr(kind, "n_components") else "hidden_layer_sizes"
    model = small(kind).fit(*digits).set_params(**{name: 5})
    with pytest.raises(ValueError, match=f"{name} has changed"):
        partial_fit(model, *digits)


@pytest.mark.slow
@pytest.mark.parametrize("chunk", [1, 7, 200, 4000])
@pytest.mark.parametrize("kind", [BernoulliRBM, GaussianRBM])
def test_partial_fit_is_right_for_chunks_of_any_size(kind, chunk):
    rng = np.random.default_rng(0)
    cluster = rng.random((4000, 1)) < 0.3
    X = cluster ^ (rng.random((4000, 4)) < 0.1)
    X = 5 * X + rng.normal(size=X.shape) if kind is GaussianRBM else X.astype(float)
    rbm = small(kind, n_components=12, batch_size=8)
    for start in range(0, 6000 if chunk == 1 else 24_000, chunk):
        rbm.partial_fit(X[start % 4000 :][:chunk])
    samples = rbm.sample(5000)
    assert_allclose(samples.mean(axis=0) / X.std(), X.mean(axis=0) / X.std(), atol=0.15)
    assert_allclose(np.corrcoef(samples.T), np.corrcoef(X.T), atol=0.12)


@pytest.mark.slow
@every_classifier
def test_a_classifier_learns_from_a_stream_that_begins_with_one_row(kind, wine):
    (X, y), scores = wine, []
    for stream in np.random.default_rng(0).integers(len(X), size=(3, 300, 20)):
        model = partial_fit(small(kind, learning_rate=0.01), X[:1], y[:1], classes=range(3))
        for rows in stream:
            model.partial_fit(X[rows], y[rows])
        scores.append(model.score(X, y))
    assert np.mean(scores) > 0.95
    with pytest.raises(ValueError, match=r"labels \[7\]"):
        model.partial_fit(X[:1], [7])


@every_estimator
@pytest.mark.parametrize("rate", [1e4, 1e38])
def test_divergence_names_the_rate_and_keeps_the_earlier_fit(kind, rate, digits, device):
    model = small(kind, device=device).fit(*digits)
    before = model.transform(digits[0])
    for warm_start in (False, True):
        with pytest.raises(ValueError, match="Lower learning_rate"):
            model.set_params(learning_rate=rate, warm_start=warm_start).fit(*digits)
        assert_array_equal(model.transform(digits[0]), before)


def test_a_stack_learns_from_a_stream(digits):
    X, dbn = digits[0], small(DBNTransformer, hidden_layer_sizes=(24, 16))
    for rows in np.random.default_rng(0).integers(300, size=(150, 300)):
        dbn.partial_fit(X[rows])
    assert ((dbn.inverse_transform(dbn.transform(X)) - X) ** 2).mean() < 0.6 * X.var(axis=0).mean()


def test_a_bernoulli_rbm_finds_features_in_columns_of_low_contrast(wine):
    H = BernoulliRBM(64, random_state=0).fit_transform(wine[0])
    assert LogisticRegression().fit(H, wine[1]).score(H, wine[1]) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("load", [load_iris, load_wine])
@pytest.mark.parametrize(
    ("objective", "accuracy", "distance"), [("hybrid", 0.95, 3), ("generative", 0.75, 1)]
)
def test_a_label_rbm_has_no_mode_far_from_a_few_real_columns(load, objective, accuracy, distance):
    X, y = load(return_X_y=True)
    model = DiscriminativeRBMClassifier(objective=objective, random_state=0).fit(X, y)
    model.model_ = replace(model.model_, spreads_samples=False)  # the hybrid would refuse
    samples = model.sample(100, n_steps=300, random_state=0)
    assert model.score(X, y) > accuracy
    assert (abs(samples.mean(axis=0) - X.mean(axis=0)) < distance * X.std(axis=0)).all()
