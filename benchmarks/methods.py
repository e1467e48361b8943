"""Time every public method beside scikit-learn's, or else beside the matrix products.

Names narrow the run down: estimators, methods, shapes, float32 or float64, dense or sparse.
"""

import itertools
import timeit
import tracemalloc
import warnings
from copy import deepcopy
from functools import cache, partial

import numpy as np
from scipy.sparse import csr_array
from sklearn import neural_network
from sklearn.base import BaseEstimator, clone

import skdbn

from .data import grey, load
from .speed import peak_rate

REPEATS = 3
ESTIMATORS = [n for n in skdbn.__all__ if issubclass(getattr(skdbn, n), BaseEstimator)]
SHAPES = {"1": 1, "10": 10, "150": 150, "60000": 60_000, "wide": 1000}
WIDE = 20_000
#: After this many rows a net's `partial_fit` stops training its RBM for gaps, which no peer has.
FITTED_ROWS = 2000
METHODS = [
    *("fit", "partial_fit", "transform", "inverse_transform", "predict", "predict_proba"),
    *("predict_log_proba", "score", "score_samples", "free_energy", "energy", "gibbs"),
    *("sample_hidden", "sample_visible", "sample", "pseudo_likelihood", "log_partition"),
    "encode",
]
#: One epoch of each phase, and the extras that the peers lack switched off where they cost work.
SETTINGS = {
    "n_components": 256,
    "hidden_layer_sizes": (256, 256),
    "batch_size": 100,
    **dict.fromkeys(["n_iter", "pretrain_n_iter", "joint_n_iter"], 1),
}
OWN_SETTINGS = {"BoltzmannMachine": {"n_components": 8}, "ConvolutionalRBM": {"n_components": 4}}
PLAIN_NET = {"pretrain_n_iter": 0, "dropout": 0, "input_dropout": 0}
NET = {"hidden_layer_sizes": (256, 256), "activation": "logistic", "batch_size": 100, "max_iter": 1}
PEERS = {
    "BernoulliRBM": neural_network.BernoulliRBM(256, batch_size=100, n_iter=1),
    "DBNClassifier": neural_network.MLPClassifier(**NET),
    "DBNRegressor": neural_network.MLPRegressor(**NET),
}


def rows(shape, dtype, container):
    """Return MNIST, or random words; at least enough rows to fit a model on."""
    n_rows = max(SHAPES[shape], FITTED_ROWS)
    if shape == "wide":
        X = np.random.default_rng(0).random((n_rows, WIDE), np.float32) < 0.003
    else:
        X = grey(load("mnist")["X_train"][:n_rows])
    X = X.astype(dtype)
    return csr_array(X) if container == "sparse" else X, np.arange(n_rows) % 10


@cache
def fitted(name, is_wide, dtype, device):
    """Return our model and any peer, and print the cost of a first score, which includes log Z."""
    model = getattr(skdbn, name)(device=device, random_state=0)
    settings = SETTINGS | (PLAIN_NET if name in PEERS else {}) | OWN_SETTINGS.get(name, {})
    settings |= {"image_shape": WIDE} if is_wide else {}
    model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})
    X, y = rows("wide" if is_wide else "1", dtype, "dense")
    models = [m.fit(X, y) for m in [model, *([clone(PEERS[name])] if name in PEERS else [])]]
    if hasattr(model, "log_partition"):
        seconds = timeit.timeit(model.log_partition, number=1)
        print(f"  {name + ', first log Z':46} {1000 * seconds:9.2f} ms")
    return models


def call(model, method, X, y):
    """Return a function that calls the method once, or None if that makes no sense."""
    one_class = len(y) == 1 and hasattr(model, "classes_")
    if not hasattr(model, method) or (method == "fit" and one_class):
        return None
    function = getattr(clone(model) if method == "fit" else model, method)
    if method in ("inverse_transform", "sample_visible", "energy"):
        is_of_features = method == "inverse_transform"  # pooling makes these fewer than the units
        H = model.transform(X) if is_of_features else model.sample_hidden(X)
        return partial(function, X, H) if method == "energy" else partial(function, H)
    if method == "sample":
        return partial(function, len(y), n_steps=2)
    if method == "log_partition":
        return partial(function, n_steps=20, n_chains=64)
    if method == "partial_fit":  # a user's loop keeps NumPy's BLAS busy as well
        square = np.ones((128, 128), np.float32)
        stream = deepcopy(model)
        if isinstance(model, skdbn.BernoulliRBM):  # scikit-learn's takes a chunk as one update
            stream.set_params(batch_size=len(y), n_chains=100)
        return lambda: (stream.partial_fit(X, y), square @ square)
    return partial(function, X, y) if method in ("fit", "score") else partial(function, X)


def costs(functions, n_rounds):
    """Return the first function's peak MB beyond its result, and the best seconds of each.

    They are timed in turn: a quick one many times over, and a slow one once, without its memory.
    """
    first = timeit.timeit(functions[0], number=1)
    if first > 5 and len(functions) == 1:
        return np.nan, [first]
    number = max(1, int(0.05 / first))
    rounds = [
        [timeit.timeit(f, number=number) / number for f in functions] for _ in range(n_rounds)
    ]
    return peak_megabytes(functions[0]), np.min(rounds, axis=0)


def peak_megabytes(function):
    tracemalloc.start()
    result = function()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return (peak - kept) / 1e6


def one_pass(model, X):
    """Count the multiply-adds of one pass up through the weights."""
    first, *upper = model.model_.upward_weights()
    cells = getattr(X, "nnz", X.size)
    return cells * first.shape[1] + X.shape[0] * sum(matrix.size for matrix in upper)


def run(names, device, n_rounds):
    warnings.simplefilter("ignore")
    axes = [[*SHAPES], ["float32", "float64"], ["dense", "sparse"], ESTIMATORS, METHODS]
    if unknown := set(names).difference(*axes):
        raise SystemExit(f"Unknown names: {sorted(unknown)}")
    *cases, estimators, methods = ([v for v in axis if v in names] or axis for axis in axes)
    rates = {dtype: peak_rate(device, dtype) for dtype in cases[1]}
    for shape, dtype, container in itertools.product(*cases):
        print(f"\n{shape} rows, {dtype}, {container}", flush=True)
        X, y = rows(shape, dtype, container)
        given = X[: SHAPES[shape]], y[: SHAPES[shape]]
        for name in estimators:
            if (name, shape) == ("BoltzmannMachine", "wide"):  # it would have 400 million weights
                continue
            models = fitted(name, shape == "wide", dtype, device)
            for method in methods:
                # scikit-learn's score_samples is another quantity.
                rivals = models[: 1 if method == "score_samples" else 2]
                if not (ours := call(models[0], method, *given)):
                    continue
                theirs = [f for f in (call(peer, method, *given) for peer in rivals[1:]) if f]
                megabytes, (seconds, *peer_seconds) = costs([ours, *theirs], n_rounds)
                limit = one_pass(models[0], given[0]) / rates[dtype]
                print(
                    f"  {name + '.' + method:46} {1000 * seconds:9.2f} ms",
                    f"{megabytes:6.1f} MB",
                    f"{limit / seconds:5.0%} of one pass at the limit",
                    *(f"{peer / seconds:6.2f}x scikit-learn" for peer in peer_seconds),
                    flush=True,
                )
