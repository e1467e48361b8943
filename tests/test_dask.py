"""Dask arrays, in Dask's threads and on a cluster of two worker processes."""

import os
import pickle

import dask
import dask.array as da
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.model_selection import GridSearchCV

from skdbn import (
    BernoulliRBM,
    DBNClassifier,
    DBNRegressor,
    DBNTransformer,
    DiscriminativeRBMClassifier,
    GaussianRBM,
)
from skdbn._data import chunks

from .helpers import every_estimator, hide, small

MAIN = [BernoulliRBM, GaussianRBM, DBNTransformer, DiscriminativeRBMClassifier, DBNClassifier]
N_ROWS = 3000


@pytest.fixture(scope="module")
def cluster():
    """On free ports, since tests run side by side; None would still take port 8787."""
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def small_arrays_stay_where_they_are(monkeypatch):
    monkeypatch.setattr(chunks, "FEW_CELLS", 0)


def prototypes(n_rows=N_ROWS, width=24, seed=0):
    """Draw noisy copies of four binary rows."""
    rng = np.random.default_rng(seed)
    centers, y = np.random.default_rng(0).random((4, width)) < 0.5, rng.integers(4, size=n_rows)
    return (centers[y] ^ (rng.random((n_rows, width)) < 0.15)).astype(np.float32), y


def chunked(X):
    return da.from_array(X, chunks=(N_ROWS // 4, *X.shape[1:]))


def quick(kind, **settings):
    return small(kind, **{"batch_size": 100, "n_iter": 15} | settings)


def quality(model):
    """Return the mean log-likelihood of new rows, or of their labels."""
    X, y = prototypes(seed=1)
    is_classifier = hasattr(model, "classes_")
    return (
        model.predict_log_proba(X)[np.arange(N_ROWS), y].mean() if is_classifier else model.score(X)
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", MAIN)
def test_a_cluster_learns_as_well_as_one_process(kind, client):
    X, y = prototypes()
    remote, local = quick(kind).fit(chunked(X), chunked(y)), quick(kind).fit(X, y)
    untrained = quality(quick(kind, n_iter=0).fit(X, y))
    assert quality(remote) - untrained > 0.85 * (quality(local) - untrained) > 0
    assert_array_equal(pickle.loads(pickle.dumps(remote)).transform(X), remote.transform(X))


def test_the_result_depends_on_neither_the_workers_nor_their_loss(client, monkeypatch, tmp_path):
    X, y = prototypes()
    with dask.config.set(scheduler="threads"):
        expected = quick(DBNClassifier, n_iter=3).fit(chunked(X), y)

    def learn_or_die(*arguments):
        from skdbn._fitting.cluster import _learn  # on the worker, the real one

        if arguments[5].rows_seen and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return _learn(*arguments)

    monkeypatch.setattr("skdbn._fitting.cluster._learn", learn_or_die)
    survivor = quick(DBNClassifier, n_iter=3).fit(chunked(X), y)
    assert (tmp_path / "died").exists()
    assert_allclose(survivor.predict_proba(X), expected.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("kind", MAIN)
def test_the_client_fetches_a_small_part_of_the_rows(kind, monkeypatch):
    (X, y), fetched, fetch = prototypes(80_000), [], chunks.Chunks.__getitem__
    monkeypatch.setattr(
        chunks.Chunks, "__getitem__", lambda *x: fetched.append(len(rows := fetch(*x))) or rows
    )
    small(kind, n_iter=2, batch_size=2000).fit(da.from_array(X, chunks=20_000), y)
    assert max(fetched) <= len(X) / 8  # what it holds at once
    assert sum(fetched) < len(X) / 2


def test_rows_that_are_sorted_by_class_are_learned_too():
    X, y = prototypes()
    order = y.argsort()
    remote = quick(DBNClassifier).fit(chunked(X[order]), y[order])
    assert quality(remote) > quality(quick(DBNClassifier).fit(X, y)) - 0.05


def test_chunks_that_are_alike_stay_where_they_are(monkeypatch):
    monkeypatch.setattr(chunks.Chunks, "shuffled", property(lambda _: pytest.fail("shuffled")))
    X, y = prototypes()
    assert quick(DBNClassifier, n_iter=1).fit(chunked(X), y).n_iter_ == 1


def test_statistics_are_those_of_all_rows_in_use():
    rng = np.random.default_rng(0)
    X, weights = hide(rng.normal(5, 3, (N_ROWS, 6))), rng.integers(3, size=N_ROWS)
    uneven = da.from_array(X, chunks=((1000, 0, 1, 1999), 4))
    remote, local = (quick(GaussianRBM, n_iter=1).fit(Z, None, weights) for Z in (uneven, X))
    assert_allclose(remote.model_.codec.scaling.shift, local.model_.codec.scaling.shift)
    assert_allclose(remote.model_.codec.scaling.scale, local.model_.codec.scaling.scale)


def test_weights_gaps_unlabeled_rows_and_the_search_reach_the_workers():
    X, y = prototypes()
    numbers = np.arange(N_ROWS)
    labels = np.where(numbers % 3 == 0, y, np.where(numbers % 3 == 1, -1, (y + 1) % 4))
    model = small(DBNClassifier, n_iter="auto", unlabeled=-1)
    model.fit(chunked(hide(X)), chunked(labels), chunked(numbers % 3 < 2))
    assert model.score(chunked(X), chunked(y)) > 0.9


@every_estimator
def test_every_estimator_takes_a_dask_array(kind):
    X, y = prototypes(1000)
    model = small(kind, n_iter=2, early_stopping=True).fit(chunked(X), y)
    model.set_params(warm_start=True).fit(chunked(X), y)
    assert_allclose(np.asarray(model.transform(chunked(X))), model.transform(X), atol=1e-5)


@pytest.mark.parametrize(
    "convert", [lambda X: X.map_blocks(csr_array), lambda X: X[X[:, 0] >= 0], lambda X: X > 0]
)
def test_sparse_chunks_unknown_sizes_and_bits_give_the_same_model(convert):
    X = prototypes()[0]
    plain, other = (quick(BernoulliRBM, n_iter=1).fit(Z) for Z in (chunked(X), convert(chunked(X))))
    assert_allclose(other.transform(convert(chunked(X))).compute(), plain.transform(X), atol=1e-4)


def test_pretraining_on_a_dask_array_is_cached(tmp_path, monkeypatch):
    X, y = prototypes()
    first = quick(DBNClassifier, n_iter=1, memory=tmp_path).fit(chunked(X), y)
    monkeypatch.setattr("skdbn.dbn._pretraining.train_layers", None)
    second = quick(DBNClassifier, n_iter=1, memory=tmp_path).fit(chunked(X), y)
    assert_array_equal(first.coefs_[0], second.coefs_[0])


def test_faults_in_a_chunk_are_named():
    X = prototypes()[0]
    with pytest.raises(ValueError, match="Lower learning_rate"):
        quick(GaussianRBM, learning_rate=1e6, covariance="diagonal").fit(chunked(X))
    X[-1, 3] = np.inf
    with pytest.raises(ValueError, match="infinity, in column 3"):
        quick(BernoulliRBM).fit(chunked(X))


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        (BernoulliRBM, "transform"),
        (DiscriminativeRBMClassifier, "transform"),
        (DBNClassifier, "predict"),
        (DBNClassifier, "predict_proba"),
        (DBNRegressor, "predict"),
    ],
)
def test_results_for_a_dask_array_are_lazy(kind, method):
    X, y = prototypes()
    model = quick(kind, n_iter=1).fit(X, y if kind is DBNRegressor else np.array([*"abcd"])[y])
    expected, rows = getattr(model, method)(X), da.from_array(X, chunks=((2000, 0, 1000), 10))
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        lazy = getattr(model, method)(rows)
        with pytest.raises(ValueError, match="features"):
            getattr(model, method)(rows[:, 1:])
    model.fit(X[:100], y[:100])
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    compare = assert_array_equal if expected.dtype.kind == "U" else assert_allclose
    compare(lazy.compute(), expected, **{} if expected.dtype.kind == "U" else {"atol": 1e-5})


@pytest.mark.parametrize("shape", [(), (2,)])
def test_the_deviations_of_a_dask_array_are_lazy(shape):
    X, y = prototypes()
    model = quick(DBNRegressor, n_iter=1).fit(X, np.multiply.outer(y, np.ones(shape)))
    rows = da.from_array(X, chunks=((2000, 0, 1000), 10))
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed")):
        lazy = model.predict(rows, return_std=False), *model.predict(rows, return_std=True)
    expected = model.predict(X), *model.predict(X, return_std=True)
    assert_allclose(dask.compute(*lazy), expected, atol=1e-5)


def test_a_grid_search_on_a_dask_cluster(client, digits):
    def search():
        return GridSearchCV(small(DBNClassifier), {"n_iter": [1, 20]}, cv=2, n_jobs=2).fit(*digits)

    with joblib.parallel_config("dask"):
        remote = search()
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    with joblib.parallel_config("sequential"):
        assert_allclose(
            remote.cv_results_["mean_test_score"], search().cv_results_["mean_test_score"]
        )


def test_training_over_the_chunks_of_a_dask_array(client, digits):
    X = digits[0]
    rows = da.from_array(X, chunks=(100, -1))
    local, pulled, sent = (small(DBNTransformer) for _ in range(3))
    for number, delayed in enumerate(rows.to_delayed().ravel()):
        local.partial_fit(X[100 * number :][:100])
        pulled.partial_fit(rows.blocks[number])
        sent = client.submit(DBNTransformer.partial_fit, sent, client.compute(delayed))
    for model in pulled, sent.result():
        features = rows.map_blocks(model.transform, chunks=(100, 6), meta=np.empty((0, 0)))
        assert_array_equal(features.compute(), local.transform(X))
