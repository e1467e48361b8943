"""Measure wide sparse matrices, a 4 GB memory map, and streams of chunks."""

import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn import neural_network
from sklearn.linear_model import LogisticRegression

from skdbn import BernoulliRBM, DBNTransformer, GaussianRBM

from .data import load
from .defaults import report

REPEATS = 1


def cost(call, *arguments):
    """Return the seconds and the peak of allocated memory of a call."""
    tracemalloc.start()
    start = time.perf_counter()
    call(*arguments)
    figures = {"s": time.perf_counter() - start, "MB": tracemalloc.get_traced_memory()[1] / 1e6}
    tracemalloc.stop()
    return figures


def planted(n_rows, width, seed):
    """Draw 0.3 % ones; half of a row's are in the twentieth of the columns that its class owns."""
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 5
    own = rng.integers(width // 20, size=(n_rows, width * 3 // 2000)) + y[:, None] * (width // 20)
    columns = np.hstack([own, rng.integers(width, size=own.shape)]).ravel()
    rows = np.arange(n_rows).repeat(2 * own.shape[1])
    counts = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (n_rows, width))
    return (counts > 0).astype(np.float32), y


def clusters(seed, **ours):
    """Held-out accuracy in percent of logistic regression on the features of 1,000 x 20,000."""
    X, y = planted(1000, 20_000, seed)
    for label, settings in {
        "defaults": {},
        "rate 0.05, batch 10, 50 epochs": {"learning_rate": 0.05, "batch_size": 10, "n_iter": 50},
    }.items():
        H = BernoulliRBM(**settings, **ours).fit_transform(X)
        judge = LogisticRegression(max_iter=1000).fit(H[:700], y[:700])
        yield label, {"accuracy": 100 * judge.score(H[700:], y[700:])}


def wide(seed, **ours):
    """One epoch with 100 units on a 2,000 x 100,000 CSR matrix."""
    X, _ = planted(2000, 100_000, seed)
    for batch_size in (10, 100):
        settings = {"n_components": 100, "batch_size": batch_size, "n_iter": 1}
        for label, model in {
            "skdbn": BernoulliRBM(**settings, **ours),
            "scikit-learn": neural_network.BernoulliRBM(**settings),
        }.items():
            yield f"batch {batch_size}, {label}", cost(model.fit, X)


def memory_map(seed, **ours):
    """One epoch of DBNTransformer((32, 32)) on copies of MNIST in a uint8 file."""
    images = load("mnist")["X_train"]
    with tempfile.TemporaryDirectory() as folder:
        with open(path := Path(folder) / "pixels", "wb") as file:
            for _ in range(92):
                images.tofile(file)
        X = np.memmap(path, np.uint8, "r").reshape(-1, images.shape[1])
        for rows in X[: len(X) // 10], X:
            model = DBNTransformer((32, 32), n_iter=1, **ours)
            yield f"{rows.nbytes / 1e9:.1f} GB", cost(model.fit, rows)


def stream(seed, **ours):
    """The largest errors of samples, after 20,000 rows of two clusters through partial_fit."""
    rng = np.random.default_rng(seed)
    centers = np.where((rng.random((20_000, 1)) < 0.4) == np.arange(10) % 2, 0.9, 0.1)
    tables = {
        BernoulliRBM: rng.random(centers.shape) < centers,
        GaussianRBM: rng.normal(centers, 0.3),
    }
    for kind, X in tables.items():
        for size in (1, 7, 200, 5000):
            model = kind(16, **ours)
            for start in range(0, len(X), size):
                model.partial_fit(X[start : start + size])
            samples = model.sample(2000)
            yield (
                f"{kind.__name__}, chunks of {size}",
                {
                    "mean": abs(samples.mean(axis=0) - X.mean(axis=0)).max(),
                    "correlation": abs(np.corrcoef(samples.T) - np.corrcoef(X.T)).max(),
                },
            )


def run(names, device, n_seeds):
    report([clusters, wide, memory_map, stream], names, device, n_seeds)
