"""Sparse matrices, memory maps and streams."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

from skdbn import (
    BernoulliRBM,
    BoltzmannMachine,
    DBMTransformer,
    DBNClassifier,
    DBNTransformer,
    MixedRBM,
)
from skdbn._backend.numpy_backend import NumpyBackend

from .helpers import every_estimator, small


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def planted_clusters(n_rows, width, n_words):
    """Half of a row's words come from the twentieth of the columns that its cluster owns."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 5
    own = rng.integers(width // 20, size=(n_rows, n_words // 2)) + y[:, None] * (width // 20)
    words = np.hstack([own, rng.integers(width, size=own.shape)])
    rows = np.arange(n_rows).repeat(n_words)
    return (sparse.csr_array((np.ones(words.size), (rows, words.ravel())), (n_rows, width)) > 0), y


@pytest.mark.slow
def test_very_sparse_rows_give_useful_features():
    X, y = planted_clusters(600, 5000, 30)
    H = BernoulliRBM(32, random_state=0).fit(X[:400]).transform(X)
    assert LogisticRegression().fit(H[:400], y[:400]).score(H[400:], y[400:]) > 0.95


@pytest.mark.parametrize(
    "settings",
    [{}, {"center": False}, {"sparsity_target": 0.1}, {"sampler": "pt"}, {"n_components": 128}],
    ids=str,
)
def test_very_sparse_rows_take_the_steps_that_dense_ones_do(settings):
    X = planted_clusters(95, 500, 4)[0] * np.linspace(0.8, 1, 500)
    settings = {"n_components": 8, "batch_size": 10, "n_iter": 2, "random_state": 0, **settings}
    thin, full = (BernoulliRBM(**settings).fit(rows) for rows in (X, X.toarray()))
    for name in "components_", "intercept_visible_", "intercept_hidden_":
        assert_allclose(getattr(thin, name), getattr(full, name), atol=1e-5)


@pytest.mark.parametrize(
    "kind, settings", [(DBNTransformer, {"up_down_n_iter": 2}), (DBMTransformer, {})]
)
def test_very_sparse_rows_give_the_deep_model_that_dense_ones_do(kind, settings):
    X = planted_clusters(95, 500, 4)[0]
    thin, full = (small(kind, **settings).fit(rows).transform(X) for rows in (X, X.toarray()))
    assert_allclose(thin, full, atol=1e-4)


@pytest.mark.slow
@every_estimator
def test_sparse_input_is_never_made_dense(kind, capsys):
    X, y = planted_clusters(6000, 4000, 4)
    X = X.astype(np.float32)
    epochs = {n: 1 for n in ("n_iter", "pretrain_n_iter", "joint_n_iter") if hasattr(kind, n)}
    if kind is BoltzmannMachine:
        pytest.skip("its couplings alone are as large as the dense matrix")

    def work():
        model = small(kind, verbose=1, batch_size=100, **epochs).fit(X, y)
        model.transform(X)
        if hasattr(model, "score"):
            model.score(X, y)

    assert peak_bytes(work) < 6000 * 4000 * 4 * 0.9


@pytest.mark.slow
@pytest.mark.parametrize("kind", [DBNTransformer, DBNClassifier, MixedRBM])
@pytest.mark.parametrize("dtype", ["uint8", ">i2", "float16"])
def test_a_memory_map_is_read_in_blocks(kind, dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(NumpyBackend, "cache_cells", lambda self: 10_000)
    monkeypatch.setattr(NumpyBackend, "block_cells", 2**14)
    values = np.random.default_rng(0).integers(2, size=(40_000, 400), dtype="uint8") * 200
    values.astype(dtype).tofile(tmp_path / "rows")
    X, y = np.memmap(tmp_path / "rows", dtype, "r", shape=values.shape), values[:, 0] // 200
    epochs = {name: 1 for name in ("n_iter", "pretrain_n_iter") if hasattr(kind, name)}
    model = small(kind, batch_size=50, **epochs)
    assert peak_bytes(lambda: model.fit(X, y).transform(X)) < 0.75 * values.size
    assert_allclose(model.transform(X[:9]), model.transform(values[:9]), atol=1e-6)


@pytest.mark.parametrize("chunk", [7, 5000])
def test_a_stream_of_mixed_chunks_learns_two_clusters(chunk):
    rng = np.random.default_rng(0)
    centers = np.where(rng.integers(2, size=(5000, 1)) == np.arange(4) % 2, 0.9, 0.1)
    X = np.hstack([rng.normal(centers, 0.3), rng.random(centers.shape) < centers])
    model = MixedRBM(10, random_state=0)
    for start in [*range(0, 5000, chunk)] * (2 if chunk < 10 else 4):
        model.partial_fit(X[start : start + chunk])
    samples = model.sample(4000)
    assert_allclose(samples.mean(axis=0), X.mean(axis=0), atol=0.1)
    assert_allclose(np.corrcoef(samples.T), np.corrcoef(X.T), atol=0.1)


def test_a_search_keeps_to_the_threads_that_joblib_allows(digits):
    def n_threads(model, X, y=None):
        import threading
        import time

        from skdbn._backend import get_backend

        def note(_):
            time.sleep(0.01)
            return threading.get_ident()

        blas = max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return blas * len(set(get_backend(model.device).map(note, range(8))))

    grid = {"n_iter": [1, 2]}
    search = GridSearchCV(small(BernoulliRBM), grid, scoring=n_threads, cv=2, n_jobs=-1)
    assert (search.fit(digits[0]).cv_results_["mean_test_score"] == 1).all()
