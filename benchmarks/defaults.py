"""Measure what default settings reach, beside scikit-learn's nearest estimator."""

import subprocess
import sys
import time
import tracemalloc
import warnings

import numpy as np
from scipy.ndimage import shift
from scipy.special import logsumexp
from sklearn import datasets, neural_network
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler, minmax_scale

import skdbn
from skdbn import (
    BernoulliRBM,
    BoltzmannMachine,
    DBMClassifier,
    DBMTransformer,
    DBNClassifier,
    DiscriminativeRBMClassifier,
)

from .data import binary_split, grey, load, real_table
from .methods import ESTIMATORS

REPEATS = 1
FOLDS = {"n_splits": 5, "shuffle": True, "random_state": 0}


def table(name):
    if name == "95:5":
        return datasets.make_classification(2000, weights=[0.95], n_informative=5, random_state=0)
    return getattr(datasets, f"load_{name}")(return_X_y=True)


def timed(call, *arguments):
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def accuracy(model, X, y, scoring=None):
    return 100 * cross_val_score(model, X, y, cv=StratifiedKFold(**FOLDS), scoring=scoring).mean()


def tables(seed, **ours):
    """Five-fold accuracy in percent; balanced accuracy for the 95:5 table."""
    models = {
        "scaled MLP": make_pipeline(
            StandardScaler(), neural_network.MLPClassifier(random_state=seed)
        ),
        "DBNClassifier": DBNClassifier(**ours),
        "DBMClassifier": DBMClassifier(**ours),
        "DiscriminativeRBMClassifier": DiscriminativeRBMClassifier(**ours),
    }
    for name in ("iris", "wine", "breast_cancer", "digits", "95:5"):
        scoring = "balanced_accuracy" if name == "95:5" else None
        yield name, {key: accuracy(model, *table(name), scoring) for key, model in models.items()}


def units(seed, **ours):
    """Five-fold accuracy in percent of logistic regression on BernoulliRBM's features."""
    steps = BernoulliRBM(**ours), LogisticRegression(max_iter=1000)
    X, y = table("digits")
    model = make_pipeline(*steps)
    yield "digits", {"raw": accuracy(model, X, y), "over 16": accuracy(model, X / 16, y)}
    scaled = make_pipeline(MinMaxScaler(), *steps)
    yield (
        "wine",
        {"raw": accuracy(model, *table("wine")), "min-max": accuracy(scaled, *table("wine"))},
    )


def example(seed, **ours):
    """The settings of scikit-learn's RBM example, on digits shifted by a pixel each way."""
    X, y = table("digits")
    moves = (0, 0), (-1, 0), (0, -1), (0, 1), (1, 0)
    X = np.concatenate([shift(X.reshape(-1, 8, 8), (0, *move), order=0) for move in moves])
    X, y = minmax_scale(X.reshape(-1, 64).astype(np.float32)), np.tile(y, 5)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, random_state=0)
    for name, rbm in [
        ("scikit-learn", neural_network.BernoulliRBM(random_state=seed)),
        ("skdbn", BernoulliRBM(**ours)),
    ]:
        rbm.set_params(n_components=100, learning_rate=0.06, n_iter=10)
        H, seconds = timed(rbm.fit_transform, X_train)
        logistic = LogisticRegression(solver="newton-cg", C=6000).fit(H, y_train)
        yield (
            name,
            {"accuracy": 100 * logistic.score(rbm.transform(X_test), y_test), "RBM s": seconds},
        )


def images(seed, **ours):
    """Test error in percent with two layers of 500 units; the MLP gets at most 50 epochs."""
    for name in ("mnist", "fashion_mnist"):
        data = load(name)
        for model in (
            neural_network.MLPClassifier((500, 500), max_iter=50, random_state=seed),
            DBNClassifier((500, 500), **ours),
        ):
            _, seconds = timed(model.fit, grey(data["X_train"]), data["y_train"])
            error = 100 * (1 - model.score(grey(data["X_test"]), data["y_test"]))
            figures = {"error": error, "s": seconds, "epochs": model.n_iter_}
            yield f"{name}, {type(model).__name__}", figures


def raw_pixels(seed, **ours):
    """The DBN of `images` on MNIST in 0-255, and its peak memory beyond the input."""
    data = load("mnist")
    X, y = data["X_train"], data["y_train"]
    tracemalloc.start()
    model = DBNClassifier((500, 500), **ours).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    error = 100 * (1 - model.score(data["X_test"], data["y_test"]))
    yield "mnist", {"error": error, "MB": peak / 1e6}


def clusters(seed, **ours):
    """Test log-likelihood in nats, of far-apart clusters with shares of 20, 30 and 50 %."""
    rng, shares = np.random.default_rng(seed), [0.2, 0.3, 0.5]
    for width in (100, 784):
        rates = rng.choice([0.05, 0.95], (3, width))
        train, test = rng.random((2, 1500, width)) < rates[rng.choice(3, (2, 1500), p=shares)]
        by_cluster = test @ np.log(rates).T + ~test @ np.log1p(-rates).T
        truth = logsumexp(by_cluster, axis=1, b=shares).mean()
        score = BernoulliRBM(**ours).fit(train).score(test)
        yield f"{width} columns", {"truth": truth, "BernoulliRBM": score}


def likelihood(seed, **ours):
    """Test log-likelihood in nats, by forward and by reverse AIS."""

    def measure(rbm, name):
        train, test = binary_split(name)
        _, fit_seconds = timed(rbm.fit, train)
        log_z, ais_seconds = timed(rbm.log_partition)
        score = rbm.score(test)
        reverse = score + log_z.value - log_z.reverse
        return {"score": score, "reverse": reverse, "fit s": fit_seconds, "log Z s": ais_seconds}

    for name in ("dna", "mushrooms", "nips"):
        yield f"{name}, 200 units", measure(BernoulliRBM(200, **ours), name)
    yield "mnist, 500 units", measure(BernoulliRBM(500, **ours), "mnist")
    yield (
        "mnist, 100 units, 1 epoch",
        measure(BernoulliRBM(100, n_iter=1, batch_size=100, learning_rate=0.3, **ours), "mnist"),
    )
    theirs = neural_network.BernoulliRBM(500, learning_rate=0.02, batch_size=100, n_iter=10)
    _, seconds = timed(theirs.fit, binary_split("mnist")[0].astype(np.float32))
    yield "mnist, scikit-learn's 10 epochs", {"fit s": seconds}


def penguins(seed, **ours):
    """Five-fold accuracy in percent on the raw table, with its text and its gaps."""
    X = real_table("penguins")
    y = X.pop("species")
    kinds = DBNClassifier, DBMClassifier, DiscriminativeRBMClassifier
    yield "penguins", {kind.__name__: accuracy(kind(**ours), X, y) for kind in kinds}


def layers(seed, **ours):
    """Each DBM layer's mean activity, and the mean and least deviation of its units over rows."""
    for name in ("digits", "dna", "caltech_silhouettes"):
        X = table(name)[0] if name == "digits" else load(name)["X_train"]
        features = DBMTransformer(output_layer="all", **ours).fit_transform(X)
        for layer, H in enumerate(np.hsplit(features, 2)):
            spread = H.std(axis=0)
            yield (
                f"{name}, layer {layer}",
                {"mean": H.mean(), "deviation": spread.mean(), "least": spread.min()},
            )


def ising(seed, **ours):
    """Recovery of the couplings of a random 12-unit model from 50,000 exact samples."""
    rng, pairs = np.random.default_rng(seed), np.triu_indices(12, 1)
    states = np.arange(2**12)[:, None] >> np.arange(12) & 1
    for deviation in (0.5, 1):
        upper = np.triu(rng.normal(0, deviation, (12, 12)), 1)
        logits = ((states @ upper) * states).sum(axis=1) + states @ rng.normal(0, deviation, 12)
        X = rng.choice(states, 50_000, p=np.exp(logits - logsumexp(logits)))
        both = upper[pairs], BoltzmannMachine(0, **ours).fit(X).visible_couplings_[pairs]
        figures = {"% correlation": 100 * np.corrcoef(both)[0, 1], "slope": np.polyfit(*both, 1)[0]}
        yield f"parameters of deviation {deviation}", figures


def iris(seed, **ours):
    """Seconds for a default fit on iris, as the best of three, and their ratio to the MLP's."""

    def seconds(model):
        return min(timed(model.fit, *table("iris"))[1] for _ in range(3))

    peer = seconds(neural_network.MLPClassifier(random_state=seed))
    for name in ESTIMATORS:
        own = seconds(getattr(skdbn, name)(**ours))
        yield name, {"s": own, "ratio": own / peer}


def importing(seed, **ours):
    """Milliseconds that importing skdbn adds to importing scikit-learn."""
    for line in ("import skdbn", "from skdbn import BernoulliRBM", "from skdbn import *"):
        program = f"import sklearn, time; t = time.time(); {line}; print(time.time() - t)"
        runs = [subprocess.check_output([sys.executable, "-c", program]) for _ in range(5)]
        yield line, {"ms": 1000 * min(map(float, runs))}


def report(suites, names, device, n_seeds):
    """Run the named suites, or else all, and print their figures."""
    warnings.filterwarnings("ignore", module="sklearn")
    by_name = {suite.__name__: suite for suite in suites}
    for name in names or by_name:
        print(f"\n{name}: {by_name[name].__doc__}")
        for seed in range(n_seeds):
            for label, figures in by_name[name](seed, random_state=seed, device=device):
                print(
                    f"  {label}:", ", ".join(f"{k} {v:.2f}" for k, v in figures.items()), flush=True
                )


def run(names, device, n_seeds):
    classifiers = [tables, penguins, units, example, images, raw_pixels]
    densities = [likelihood, clusters, layers, ising]
    report([*classifiers, *densities, iris, importing], names, device, n_seeds)
