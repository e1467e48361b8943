"""A fitted model is what it learned: not later parameters, nor the calls made of it."""

from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from skdbn import (
    BernoulliRBM,
    DBMClassifier,
    DBMTransformer,
    DBNClassifier,
    DBNTransformer,
    DiscriminativeRBMClassifier,
)
from skdbn._core.inference.jumps import Offers

from .helpers import DENSITIES, every_estimator, hide, small
from .test_jumps import far_clusters

OTHER_VALUES = {
    "n_components": 3,
    "hidden_layer_sizes": (4,),
    "hidden_units": "rectified",
    "visible_units": "mixed",
    "column_types": {0: "count"},
    "input_range": (0, 3),
    "variance": 7.0,
    "objective": "discriminative",
    "dropout": 0.9,
    "missing_values": 1,
    "add_indicator": True,
    "random_state": 5,
}


def outputs(model, X):
    methods = [m for m in ("transform", "predict", "score_samples", "encode") if hasattr(model, m)]
    drawn = [model.sample(2, n_steps=2, random_state=0)] if hasattr(model, "sample") else []
    return [getattr(model, method)(X) for method in methods] + drawn


@every_estimator
def test_set_params_leaves_a_fitted_model_alone(kind, digits):
    X = hide(digits[0][:, 20:28] > 8, 0.1)
    model = small(kind).fit(X, digits[1])
    before = outputs(model, X)
    model.set_params(**{k: v for k, v in OTHER_VALUES.items() if k in model.get_params()})
    np.testing.assert_equal(outputs(model, X), before)


@pytest.mark.slow
@pytest.mark.parametrize("kind", DENSITIES)
def test_scoring_changes_neither_the_hash_nor_later_scores(kind, digits):
    X = digits[0][:, :24]
    sizes = (
        {"n_components": 21} if hasattr(kind, "n_components") else {"hidden_layer_sizes": (21, 21)}
    )
    model = small(kind, **sizes).fit(X)
    before, score = joblib.hash(model), model.score(X)
    model.log_partition(n_steps=5)
    assert model.score(X) == score and joblib.hash(model) == before


@pytest.mark.slow
@pytest.mark.parametrize("kind", [DBNTransformer, DBMTransformer, DBNClassifier])
@pytest.mark.parametrize("data", ["digits", "wine"])
def test_a_clone_of_an_inner_rbm_trains_as_the_original_did(kind, data, request):
    X, y = (part[:100] for part in request.getfixturevalue(data))
    for rbm in kind((8, 6), random_state=0).fit(X, y).rbms_:
        assert_allclose(clone(rbm).fit(X).components_, rbm.components_, atol=0.02)
        X = rbm.transform(X)


def test_a_clone_of_the_classifiers_machine_trains_as_the_original_did(digits):
    dbm = DBMClassifier((8, 6), n_iter=0, random_state=0).fit(*digits).dbm_
    assert_allclose(clone(dbm).fit(digits[0]).coefs_[1], dbm.coefs_[1], atol=1e-5)


def test_the_rbms_of_a_deep_machine_follow_the_equations_of_rbms(digits):
    V = digits[0] > 8
    for rbm in small(DBMTransformer).fit(V).rbms_:
        H = rbm.transform(V)
        assert_allclose(H, expit(V @ rbm.components_.T + rbm.intercept_hidden_), atol=1e-6)
        means = expit(H @ rbm.components_ + rbm.intercept_visible_)
        assert_allclose(rbm.inverse_transform(H), means, atol=1e-6)
        V = H


@pytest.mark.parametrize("sampler, offers", [("pcd", False), ("auto", True)])
def test_only_the_automatic_sampler_jumps_and_balances(sampler, offers, digits, monkeypatch):
    drawn, draw = [], Offers.draw
    monkeypatch.setattr(Offers, "draw", lambda *arguments: drawn.append(1) or draw(*arguments))
    small(BernoulliRBM, sampler=sampler, n_iter=10).fit(digits[0])
    assert bool(drawn) == offers


def test_the_stored_model_is_the_one_that_was_validated():
    train, test, _ = far_clusters(real=False, n_binary=600)
    rbm = BernoulliRBM(12, n_iter=20, early_stopping=True, random_state=0).fit(train, X_val=test)
    gap = rbm.free_energy(test).mean() - rbm.free_energy(train).mean()
    best = np.argmin(rbm.history_["validation_loss"])
    assert_allclose(rbm.history_["free_energy_gap"][best], gap, atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["discriminative", "hybrid", "generative"])
@pytest.mark.parametrize("target", [0.05, 0.6])
def test_a_sparsity_target_holds_under_every_objective(objective, target, digits):
    model = DiscriminativeRBMClassifier(32, objective=objective, sparsity_target=target)
    pulled = model.set_params(random_state=0).fit_transform(*digits).mean(axis=0)
    plain = model.set_params(sparsity_target=None).fit_transform(*digits).mean(axis=0)
    assert abs(pulled - target).mean() < abs(plain - target).mean() / 3


@pytest.mark.slow
@every_estimator
def test_threads_change_no_result(kind, digits):
    X = np.tile(hide(digits[0], 0.01), (70, 1))  # several blocks

    def result(_=None):
        return small(kind).fit(*digits).transform(X)

    alone = result()
    with threadpool_limits(2), ThreadPoolExecutor(2) as threads:
        for features in [result(), *threads.map(result, range(2))]:
            assert_allclose(features, alone, atol=1e-4)


def test_threads_change_no_sample_and_no_estimate(digits):
    def results():
        rbm = small(BernoulliRBM, n_components=200).fit(digits[0])
        return rbm.sample(2000, n_steps=3), rbm.log_partition(n_steps=20, n_chains=1000).value

    samples, log_z = results()
    with threadpool_limits(2):
        threaded = results()
    assert_array_equal(threaded[0], samples)
    assert_allclose(threaded[1], log_z)
