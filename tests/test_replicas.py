"""Replicas in threads: what they compute, and what becomes of BLAS's threads."""

import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from threadpoolctl import ThreadpoolController, threadpool_limits

from skdbn import DBNClassifier, DBNTransformer, GaussianRBM
from skdbn._backend import blas, get_backend, threads
from skdbn._core.learning.optimizers import Adam
from skdbn._core.learning.replicas import Replication, ThreadReplicas
from skdbn._core.learning.training import Pace, Problem, Trainer
from skdbn._core.model.parameters import Parameters
from skdbn._fitting import trainers

from .helpers import every_learner, small
from .test_training import Bowl, WrittenOut, rows_of


@pytest.fixture
def replicated(monkeypatch):
    """Let the smallest job have replicas, and list those that are made."""
    made = []
    for name in "_LEAST_WEIGHTS", "_LEAST_BATCH", "_LEAST_BATCHES":
        monkeypatch.setattr(trainers, name, 0)
    make = lambda *parts: made.append(ThreadReplicas(*parts)) or made[-1]  # noqa: E731
    monkeypatch.setattr(trainers, "ThreadReplicas", make)
    return made


def climbed(make, X):
    xp = get_backend("cpu", float)
    trainer = make(xp, Problem(Parameters([np.ones((1, 1))], [np.zeros(X.shape[1])]), objective))
    list(trainer.epochs(rows_of(xp, X), 2, len(X)))
    assert trainer.rows_seen == 2 * len(X)
    return trainer.result.flat


def objective(xp, parameters, share):
    class Flat(Bowl):
        def gradient(self, batch, scale, out):
            out.weights[0][...] = 0
            super().gradient(batch, scale, out)

    return Flat(xp, parameters)


@pytest.mark.parametrize("count", [2, 4])
def test_shares_of_each_batch_make_the_steps_of_whole_ones(count):
    X = np.tile([3.0, -1.0], (1000, 1))
    pace = Pace(WrittenOut, 20, 0.02, decays=True, horizon=2000, weight_decay=0.5, average=True)
    alone = climbed(lambda xp, p: Trainer(p.objective(xp, p.start.pack(xp), 1), pace), X)
    shared = climbed(lambda xp, p: ThreadReplicas(xp, Replication(p, pace, count)), X)
    assert_allclose(shared, alone)


@pytest.mark.parametrize(("count", "n_batches"), [(2, 1), (2, 2), (4, 1)])
def test_adam_goes_as_far_in_replicas_through_noisy_gradients(count, n_batches):
    X = np.random.default_rng(0).normal(1, 20, (8000, 200))
    pace = Pace(Adam, 20, 0.002, horizon=16_000, weight_decay=0.5)
    alone = climbed(lambda xp, p: Trainer(p.objective(xp, p.start.pack(xp), 1), pace), X)
    shared = climbed(lambda xp, p: ThreadReplicas(xp, Replication(p, pace, count, n_batches)), X)
    assert_allclose([shared[0], shared[1:].mean()], [alone[0], alone[1:].mean()], rtol=0.05)


@every_learner
def test_a_seed_gives_one_model_on_any_number_of_threads(kind, digits, replicated):
    def features(n_threads):
        with threadpool_limits(n_threads):
            return small(kind, n_iter=1).fit(*digits).transform(digits[0])

    assert_allclose(features(1), features(2), atol=1e-5)
    assert replicated


@pytest.mark.parametrize(
    ("model", "leeway"),
    [(DBNClassifier(32, n_iter=20), 0.02), (DBNTransformer(12, n_iter=20), 0.5)],
)
def test_replicas_learn_as_well_as_one_trainer(model, leeway, request):
    X, y = load_digits(return_X_y=True)
    alone = model.set_params(random_state=0).fit(X > 8, y).score(X > 8, y)
    made = request.getfixturevalue("replicated")
    assert model.fit(X > 8, y).score(X > 8, y) > alone - leeway
    assert made


def test_a_fit_that_diverges_gives_blas_its_threads_back(digits, replicated):
    with threadpool_limits(2), pytest.raises(ValueError, match="Lower learning_rate"):
        try:
            GaussianRBM(8, n_iter=5, learning_rate=1e6, covariance="diagonal").fit(digits[0])
        finally:
            assert threads.n_allowed() == 2


def test_each_thread_limits_its_own_blas(monkeypatch):
    limits, limit = {}, ThreadpoolController.limit

    def noted(self, **settings):
        limits[threading.get_ident()] = settings["limits"]
        return limit(self, **settings)

    monkeypatch.setattr(ThreadpoolController, "limit", noted)
    with threadpool_limits(4):
        workers = get_backend("cpu").map(lambda _: threading.get_ident(), range(2))
    assert threading.get_ident() not in workers
    assert {limits[worker] for worker in workers} == {2}


def test_a_blas_that_cannot_be_seen_leaves_us_its_threads(monkeypatch):
    monkeypatch.setattr(blas, "libraries", lambda: ThreadpoolController().select(prefix="none"))
    monkeypatch.setenv("VECLIB_MAXIMUM_THREADS", "3")
    meeting = threading.Barrier(3, timeout=10)
    assert sorted(get_backend("cpu").map(lambda _: meeting.wait(), range(3))) == [0, 1, 2]
